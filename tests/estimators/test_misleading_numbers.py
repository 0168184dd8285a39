"""Scores against the right null model, times in the right unit, and optima that do not exist."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, LeaveOneOut

import regtune
from regtune import CoxRegression, Ridge, fit_path, tune
from tests.estimators.catalog import any_edge

pytestmark = any_edge

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 2))
DAYS, DIED = np.ceil(RANDOM.exponential(8 * np.exp(-X[:, 0]))), RANDOM.random(300) < 0.7


@pytest.mark.parametrize("power", [0, 1, 1.5, 2])
def test_d2_is_against_the_intercept_and_the_offset(power):
    offset, weight = X[:, 1], 1.0 + DIED
    y = DAYS * np.exp(offset)
    path = fit_path(
        regtune.TweedieRegressor(power=power, tol=1e-12),
        X[:, :1],
        y,
        grid=[1e12, 0.01],
        offset=offset,
        sample_weight=weight,
    )
    scores = path.score(X[:, :1], y, weight, offset=offset)
    assert_allclose(scores, path.deviance_explained, atol=1e-6)
    assert_allclose(scores[0], 0, atol=1e-6)


def test_the_default_cox_model_hardly_shrinks():
    y = np.c_[DAYS, DIED]
    assert_allclose(CoxRegression().fit(X, y).coef_, CoxRegression(0).fit(X, y).coef_, atol=2e-3)


def test_coxs_standard_error_is_that_of_the_gain_on_the_empty_model():
    tuning = tune(CoxRegression(l1_ratio=1), X, np.c_[DAYS, DIED], grid=[10, 0.01], cv=KFold(5))
    gains = tuning.scores[:, 1] - tuning.scores[:, 0]
    assert_allclose(tuning.se, [0, gains.std(ddof=1) / 5**0.5], atol=1e-12)


def as_records(unit):
    y = np.zeros(300, [("event", "?"), ("time", f"m8[{unit}]")])
    y["event"], y["time"] = DIED, DAYS.astype(int).astype("m8[D]")
    return y


@pytest.mark.parametrize(
    "y",
    [
        as_records("ns"),
        as_records("h"),
        pd.DataFrame({"time": pd.to_timedelta(DAYS, "D"), "event": DIED}),
        pl.DataFrame({"time": as_records("ms")["time"].copy(), "event": DIED}),
    ],
    ids=["nanoseconds", "hours", "pandas", "polars"],
)
def test_durations_count_in_days(y, tmp_path):
    plain = CoxRegression().fit(X, np.c_[DAYS, DIED])
    regtune.save(regtune.CoxRegressionCV([1e-4]).fit(X, y), tmp_path / "model.json")
    model = regtune.load(tmp_path / "model.json")
    for times in [5, 10], np.array([120, 240], "m8[h]"), [timedelta(5), timedelta(10)]:
        assert_allclose(
            model.predict_survival(X, times), plain.predict_survival(X, [5, 10]), 0, 1e-3
        )
    assert model.score(X, y) == pytest.approx(plain.score(X, np.c_[DAYS, DIED]), abs=1e-3)


def test_times_of_an_unknown_unit_are_refused():
    with pytest.raises(ValueError, match="times holds durations, but y held numbers"):
        CoxRegression().fit(X, np.c_[DAYS, DIED]).predict_survival(X, np.array([5], "m8[D]"))
    with pytest.raises(ValueError, match="y holds dates"):
        CoxRegression().fit(X, pd.DataFrame({"end": pd.to_datetime(DAYS, unit="D"), "event": DIED}))


@pytest.mark.parametrize("call", [lambda model, X, y: model.fit(X, y), fit_path, tune])
@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (CoxRegression, np.c_[DAYS, DIED]),
        (regtune.PoissonRegressor, DAYS * DIED),
        (regtune.LogisticRegression, DIED),
    ],
)
def test_an_unpenalized_column_whose_rows_have_no_event_gets_a_warning(kind, y, call):
    model = kind(penalty_factors=[1, 0])
    call(model, X, y)  # The suite makes an error of such a warning.
    with pytest.warns(ConvergenceWarning, match="unpenalized columns separate"):
        call(model, np.c_[X[:, 0], ~DIED & (X[:, 1] > 0)], y)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_continuous_scaling_gives_every_indicator_the_scale_of_an_even_one(l1_ratio):
    mixed = np.c_[5 * X[:, 0], X[:, 1] > 1.5, DIED, 3 * DIED * (X[:, 0] > 0)]
    scales = np.array([mixed[:, 0].std(), 0.5, 0.5, mixed[:, 3].std()])
    options = {"alpha": 0.05, "l1_ratio": l1_ratio, "tol": 1e-12}
    found = regtune.ElasticNet(standardize="continuous", **options).fit(mixed, DAYS)
    expected = regtune.ElasticNet(**options).fit(mixed / scales, DAYS).coef_ / scales
    assert_allclose(found.coef_, expected, rtol=1e-5)


def test_leave_one_out_under_continuous_scaling_equals_refits():
    mixed, model = np.c_[5 * X[:60, 0], X[:60, 1] > 1, DIED[:60]], Ridge(standardize="continuous")
    quick, slow = (
        tune(model, mixed, DAYS[:60], grid=[1, 30], cv=cv) for cv in ("loo", LeaveOneOut())
    )
    assert_allclose(quick.scores, slow.scores, rtol=1e-7)
