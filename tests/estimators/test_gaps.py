"""What `gap_` and `dual_gap_` promise."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from regtune import Lasso, LogisticRegression
from tests.estimators.catalog import KINDS, PENALIZED, each, objective


@each([kind for kind in PENALIZED if kind.name != "one_vs_rest"])
def test_a_loose_fit_is_within_its_gap_of_the_optimum(kind):
    X, y = kind.data(60, 400)
    loose, tight = kind(tol=0.03).fit(X, y), kind(tol=1e-10).fit(X, y)
    excess = objective(kind, loose, X, y) - objective(kind, tight, X, y)
    assert excess <= (loose.gap_ + 1e-14) * objective(kind, loose, X, y)
    assert loose.gap_ <= 0.03


@each(["lasso", "elastic_net"])
def test_dual_gap_bounds_the_excess_in_the_units_of_the_objective(kind):
    X, y = kind.data(60, 400)
    loose, tight = kind(tol=0.03).fit(X, y), kind(tol=1e-10).fit(X, y)
    assert objective(kind, loose, X, y) - objective(kind, tight, X, y) <= loose.dual_gap_ + 1e-14
    assert loose.dual_gap_ == pytest.approx(loose.gap_ * y.var() / 2)


def test_a_direct_solve_has_gap_0_and_an_unpenalized_iterative_one_none():
    X, y = KINDS["logistic_l2"].data()
    direct = KINDS["least_squares"](), KINDS["ridge"](), KINDS["ridge_classifier"](), Lasso(0)
    assert [model.fit(X, y).gap_ for model in direct] == [0] * 4
    assert np.isnan(LogisticRegression(np.inf).fit(X, y).gap_)


@each(["multinomial_l1", "one_vs_rest"])
def test_a_fit_that_misses_tol_warns_once_with_its_gap(kind):
    with pytest.warns(ConvergenceWarning, match="raise max_iter") as caught:
        model = kind(C=100, max_iter=1).fit(*kind.data())
    assert len(caught) == 1
    assert f"gap reached is {model.gap_:.1e}" in str(caught[0].message)
