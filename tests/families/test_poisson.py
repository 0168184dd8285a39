"""Poisson regression through each entry point, against scikit-learn."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score

from regtune import PoissonRegressor, fit_path, tune

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 12))
Y = RANDOM.poisson(np.exp(X[:, :2] @ [0.5, -0.3])).astype(float)
GRID = [10, 0.1, 0.001]


def theirs(alpha):
    return linear_model.PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-12)


@pytest.fixture
def partitioned():
    with dask.config.set(scheduler="synchronous"):
        yield lambda values: da.from_array(values, chunks=(70, *values.shape[1:]))


def test_a_path_matches_scikit_learn():
    path = fit_path(PoissonRegressor(tol=1e-12), X, Y, grid=[*GRID, 0])
    for alpha in path.grid:
        ours, expected = path.at(alpha), theirs(alpha).fit(X, Y)
        assert_allclose(ours.predict(X), expected.predict(X), rtol=1e-5)
        assert ours.score(X, Y) == pytest.approx(expected.score(X, Y), rel=1e-5)


def test_tuning_matches_refits_by_scikit_learn():
    tuning = tune(PoissonRegressor(tol=1e-12), X, Y, grid=GRID, cv=KFold(4))
    options = {"cv": KFold(4), "scoring": "neg_mean_poisson_deviance"}
    expected = [cross_val_score(theirs(alpha), X, Y, **options) for alpha in GRID]
    assert_allclose(tuning.scores.T, expected, rtol=1e-6)


def test_dask_gives_the_same_path_and_tuning(partitioned):
    model = PoissonRegressor(l1_ratio=1, tol=1e-12)
    ours, expected = fit_path(model, partitioned(X), partitioned(Y)), fit_path(model, X, Y)
    assert_allclose(ours.grid, expected.grid)
    assert_allclose(ours.coef, expected.coef, atol=1e-5)
    ours, expected = tune(model, partitioned(X), partitioned(Y)), tune(model, X, Y)
    assert_allclose(ours.mean, expected.mean, rtol=1e-5)
    score = ours.estimator.score(partitioned(X), partitioned(Y))
    assert score == pytest.approx(expected.estimator.score(X, Y))


def test_a_negative_count_is_named(partitioned):
    y = np.where(np.arange(200) == 75, -2, Y)
    with pytest.raises(ValueError, match=r"not be negative.* row 75 has -2"):
        PoissonRegressor().fit(X, y)
    with pytest.raises(ValueError, match=r"partition 1.* row 5 has -2"):
        PoissonRegressor().fit(partitioned(X), partitioned(y))


def test_an_unpenalized_fit_with_zeros_and_more_columns_than_rows_warns_of_separation():
    random = np.random.default_rng(1)
    wide, counts = random.normal(size=(30, 60)), random.poisson(1.0, 30)
    with pytest.warns(ConvergenceWarning, match="separation"):
        PoissonRegressor(alpha=0).fit(wide, counts)
    fitted = PoissonRegressor(alpha=0).fit(wide, counts + 1)
    assert_allclose(fitted.predict(wide), counts + 1, rtol=1e-4)
