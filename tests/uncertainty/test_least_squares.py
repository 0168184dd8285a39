"""`LinearRegression.summary` against the textbook formulas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from regtune import LinearRegression
from tests.estimators.catalog import KINDS

X, Y = KINDS["ridge"].data()
WEIGHT = np.arange(60) % 4


def test_one_column_agrees_with_linregress():
    summary, line = LinearRegression().fit(X[:, :1], Y).summary(), stats.linregress(X[:, 0], Y)
    assert_allclose(summary.se, [line.intercept_stderr, line.stderr])
    assert_allclose([summary.p[1], summary.r2], [line.pvalue, line.rvalue**2])


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("weights", "count"), [("frequency", 90), ("precision", 45)])
def test_a_weighted_fit_agrees_with_the_normal_equations(store, fit_intercept, weights, count):
    model = LinearRegression(fit_intercept=fit_intercept).fit(store(X), Y, WEIGHT)
    summary = model.summary(0.9, weights=weights)
    A = np.insert(X, 0, 1, axis=1) if fit_intercept else X
    inverse, df = np.linalg.inv(A.T * WEIGHT @ A), count - A.shape[1]
    coef = inverse @ A.T @ (WEIGHT * Y)
    variance = WEIGHT @ (Y - A @ coef) ** 2 / df
    se = np.sqrt(variance * np.diag(inverse))
    total = WEIGHT @ (Y - fit_intercept * np.average(Y, weights=WEIGHT)) ** 2
    assert summary.df_residual == df
    assert_allclose([summary.coef, summary.se, summary.t], [coef, se, coef / se])
    assert_allclose(summary.p, 2 * stats.t.sf(abs(coef / se), df))
    assert_allclose(summary.interval.T, stats.t.interval(0.9, df, coef, se))
    assert_allclose(summary.adjusted_r2, 1 - variance * (count - fit_intercept) / total)


def test_dependent_terms_have_no_standard_error_and_leave_the_others_alone():
    levels, times = np.eye(3)[np.arange(60) % 3], 1.7e9 + X[:, :1]
    trapped = LinearRegression().fit(np.hstack([times, levels]), Y).summary()
    coded = LinearRegression().fit(np.hstack([times, levels[:, 1:]]), Y).summary()
    assert_array_equal(np.isnan(trapped.se), [True, False, True, True, True])
    assert np.isfinite(coded.se).all()
    assert_allclose([trapped.se[1], trapped.df_residual], [coded.se[1], 56])
    assert "depends on the others" in repr(trapped)


def test_each_target_gets_its_own_named_rows():
    frame, targets = pd.DataFrame(X, columns=list("abcde")), np.column_stack([Y, X[:, 0] ** 2])
    table = LinearRegression().fit(frame, targets).summary().to_frame()
    for k, y in enumerate(targets.T):
        alone = LinearRegression().fit(frame, y).summary().to_frame()
        own = table[table["target"] == k].drop(columns="target").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, alone)
        assert list(alone["feature"]) == ["intercept", *"abcde"]


def test_a_summary_that_would_mislead_is_refused():
    with pytest.raises(ValueError, match="positive=True"):
        LinearRegression().fit(X, Y).set_params(positive=True).fit(X, Y).summary()
    with pytest.raises(ValueError, match="more observations than independent terms; got 4 and 4"):
        LinearRegression().fit(X[:4], Y[:4]).summary()
    with pytest.raises(ValueError, match="leave out weights='frequency'"):
        LinearRegression().fit(X, Y, np.full(60, 1 / 60)).summary(weights="frequency")


def test_standard_errors_do_not_depend_on_the_scale_of_the_weights():
    weight = np.linspace(0.5, 1.5, 60)
    small, large = (LinearRegression().fit(X, Y, k * weight).summary() for k in (0.01, 1000))
    np.testing.assert_allclose(small.se, large.se)
    assert small.df_residual == large.df_residual == 60 - len(small.terms)
