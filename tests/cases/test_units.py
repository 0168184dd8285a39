"""The default grid suits the data, whatever their units and however much noise they hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from regtune import LinearRegression, tune
from tests.estimators.catalog import PENALIZED, REGRESSORS, decisions, each, no_warning

pytestmark = no_warning


@each([kind for kind in PENALIZED if kind.l1_ratio in (0, 1)])
def test_units_of_X_do_not_change_the_predictions(kind):
    X, y = kind.data()
    expected = decisions(kind.twin(grid=12).fit(X, y), X)
    for unit in (1e4, 1e-4):
        model = kind.twin(grid=12).fit(unit * X, y)
        assert_allclose(decisions(model, unit * X), expected, atol=1e-5)


@each(["ridge", "lasso"])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1e8), (1, 1e-8), (1e4, 1), (1e-4, 1)])
def test_default_call_predicts_the_same_in_new_units(kind, x_unit, y_unit):
    X, y = kind.data()
    model = kind.twin(tol=1e-6).fit(x_unit * X, y_unit * y)
    expected = kind.twin(tol=1e-6).fit(X, y).predict(X)
    assert_allclose(model.predict(x_unit * X) / y_unit, expected, atol=1e-8)


@each(REGRESSORS)
@pytest.mark.parametrize("cv", [5, "alo"])
def test_noiseless_y_gets_a_tiny_penalty(kind, cv):
    X, _ = kind.data()
    coef = np.array([1.0, -2.0, 0.0, 3.0, 0.5])
    tuning = tune(kind(tol=1e-6), X, X @ coef + 7, cv=cv)
    assert tuning.chosen < 1e-4 * tuning.grid[0]
    assert_allclose(tuning.estimator.coef_, coef, atol=1e-3)


@each([kind for kind in PENALIZED if kind.n_classes == 2])
def test_noiseless_classes_are_learned_without_a_warning(kind):
    X, _ = kind.data()
    y = X[:, 0] > 0.3
    X[:, 0] += y
    assert tune(kind(tol=1e-6), X, y, grid=20).estimator.score(X, y) == 1


@each(PENALIZED)
def test_pure_noise_gets_an_almost_empty_model_under_1se(kind):
    X, y = kind.data(200, 10)
    y = np.random.default_rng(2).permutation(y)
    model = tune(kind(tol=1e-6), X, y, grid=20, rule="1se").estimator
    overfitted = LinearRegression().fit(X, np.where(y == 1, 1, -1) if kind.n_classes else y)
    assert decisions(model, X).std(axis=0).max() < 0.1 * overfitted.predict(X).std()


@each(REGRESSORS)
@pytest.mark.parametrize("cv", [5, "loo", "alo"])
@pytest.mark.parametrize("constant", [0.0, 0.1, 1e8])
def test_constant_y_gives_the_constant(kind, cv, constant):
    X, _ = kind.data(20)
    weight = np.random.default_rng(0).uniform(0.5, 2, 20)
    model = kind.twin(cv=cv).fit(X, np.full(20, constant), weight)
    assert not model.coef_.any()
    assert model.intercept_ == constant
