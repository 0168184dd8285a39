"""Constant, copied, unpenalized and badly scaled columns."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning

from regtune import Ridge, fit_path, tune
from tests.estimators.catalog import (
    EVERY,
    PENALIZED,
    WITH_C,
    any_edge,
    decisions,
    each,
    folds_of,
    losses,
    objective,
)

either_storage = pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])


@either_storage
@pytest.mark.parametrize("shape", [(80, 30), (30, 80)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_agrees_with_an_svd_down_to_no_penalty(shape, fit_intercept, store):
    random = np.random.default_rng(0)
    X = random.normal(size=shape)
    y, alphas = X @ random.normal(size=shape[1]), [1, 1e-3, 1e-6, 1e-9, 1e-12, 1e-15, 0]
    U, s, Vt = np.linalg.svd(X - fit_intercept * X.mean(axis=0), full_matrices=False)
    U, s, Vt = U[:, s > 1e-10], s[s > 1e-10], Vt[s > 1e-10]
    path = fit_path(Ridge(fit_intercept=fit_intercept), store(X), y, grid=alphas)
    for alpha, coef, df in zip(alphas, path.coef, path.df, strict=True):
        expected = Vt.T @ (s / (s**2 + alpha) * (U.T @ y))
        alone = Ridge(alpha, fit_intercept=fit_intercept).fit(store(X), y)
        assert_allclose([coef, alone.coef_], [expected] * 2, atol=1e-10)
        assert_allclose(df, np.sum(s**2 / (s**2 + alpha)))


@each([kind for kind in WITH_C if kind.n_classes == 2])
@either_storage
def test_at_a_tiny_C_the_intercept_is_the_best_constant(kind, store):
    X, _ = kind.data(100)
    model = kind(C=1e-9, tol=1e-9).fit(store(X), np.arange(100) >= 10)
    expected = {"logistic": np.log(9), "squared_hinge": 0.8, "hinge": 1}[kind.loss]
    assert_allclose(model.intercept_, expected, atol=1e-5)


@each(EVERY)
@either_storage
@pytest.mark.parametrize("standardize", [False, True])
def test_constant_columns_get_exactly_zero(kind, store, standardize):
    X, y = kind.data()
    weight = np.random.default_rng(0).uniform(0.1, 3, 60)
    padded = np.hstack([np.tile([0, 0.1, 1e8], (60, 1)), X])
    model = kind(standardize=standardize).fit(store(padded), y, weight)
    expected = kind(standardize=standardize).fit(X, y, weight)
    assert not model.coef_[..., :3].any()
    assert_allclose(model.coef_[..., 3:], expected.coef_, atol=1e-5)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-5)


@each(PENALIZED)
@pytest.mark.parametrize("standardize", [False, True])
def test_constant_columns_do_not_move_the_grid(kind, standardize):
    X, y = kind.data()
    options = {"grid": 2, "sample_weight": np.random.default_rng(0).uniform(0.1, 3, 60)}
    padded, model = np.hstack([np.tile([0, 0.1, 1e8], (60, 1)), X]), kind(standardize=standardize)
    expected = fit_path(model, X, y, **options).grid
    assert_allclose(fit_path(model, padded, y, **options).grid, expected)


@any_edge
@each(PENALIZED)
@either_storage
@pytest.mark.parametrize("constant", [0, 0.1, 1e8])
def test_a_column_constant_in_one_fold_is_unused_there(kind, store, constant):
    X, y = kind.data()
    fold, weight = np.arange(60) % 3, np.random.default_rng(0).uniform(0.1, 3, 60)
    padded = np.column_stack([X, constant + (fold == 0) * X[:, 0] ** 2])
    options = {"grid": kind.grid, "cv": folds_of(fold), "sample_weight": weight}
    tuning = tune(kind(standardize=True), store(padded), y, **options)
    assert tuning.selection_frequency[-1] <= 2 / 3
    expected = tune(kind(standardize=True), X, y, **options).scores[0]
    assert_allclose(tuning.scores[0], expected, atol=1e-5)


def with_copies(X):
    return np.column_stack([X, X[:, 0], -X[:, 1]])


@each([kind for kind in PENALIZED if kind.l1_ratio == 1])
@either_storage
def test_copied_columns_leave_l1_predictions_alone(kind, store):
    X, y = kind.data()
    model, expected = kind().fit(store(with_copies(X)), y), kind().fit(X, y)
    assert_allclose(decisions(model, with_copies(X)), decisions(expected, X), atol=1e-5)
    assert_allclose(objective(kind, model, with_copies(X), y), objective(kind, expected, X, y))


@each([kind for kind in EVERY if kind.l1_ratio < 1])
@either_storage
def test_copied_columns_share_the_weight_evenly(kind, store):
    X, y = kind.data()
    coef = np.atleast_2d(kind().fit(store(with_copies(X)), y).coef_)
    assert np.abs(coef[:, :2]).max() > 0.1
    assert_allclose(coef[:, 5:], coef[:, :2] * [1, -1], atol=1e-5)


def assert_certified_or_warned_once(fit):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        gap = fit()
    assert [each.category for each in caught] == [ConvergenceWarning] * (not gap <= 1e-6)


@each(WITH_C)
@either_storage
def test_separable_classes_along_a_long_path(kind, store):
    X, y = kind.data()
    X[np.arange(60), y] += 12

    def fit():
        path = fit_path(kind(tol=1e-6), store(X), y, grid=np.logspace(-4, 10, 50))
        assert (path.predict(X)[-1] == y).all()
        return path.gap.max()

    assert_certified_or_warned_once(fit)


@each(WITH_C)
@either_storage
def test_columns_in_very_different_units_at_large_C(kind, store):
    X, y = kind.data()
    scaled = X * [1e-3, 1, 1e3, 1e6, 1e-6]
    model = kind(C=1e6, tol=1e-6)
    assert_certified_or_warned_once(lambda: model.fit(store(scaled), y).gap_)
    # Any other coefficients bound the optimum from above; these come from an easy problem.
    rival = kind(C=1e6, tol=1e-6).fit(X[:, :4], y)
    rival.coef_ = np.pad(rival.coef_, ((0, 0), (0, 1))) / [1e-3, 1, 1e3, 1e6, 1]
    reached = objective(kind, model, scaled, y)
    assert reached * (1 - model.gap_) <= objective(kind, rival, scaled, y)


def least_loss(kind, X, y):
    """Without a penalty, by SciPy's general solvers."""
    A = np.column_stack([X, np.ones(len(y))])
    if kind.loss == "hinge":
        margins, slack = (2 * y[:, None] - 1) * A, np.eye(len(y))
        cost = np.append(np.zeros(A.shape[1]), np.ones(len(y)))
        bounds = [(None, None)] * A.shape[1] + [(0, None)] * len(y)
        return optimize.linprog(
            cost, -np.hstack([margins, slack]), -np.ones(len(y)), bounds=bounds
        ).fun
    start = np.zeros(A.shape[1] * (3 if kind.n_classes == 3 else 1))
    return optimize.minimize(
        lambda b: losses(kind, y, A @ b.reshape(A.shape[1], -1)).sum(), start
    ).fun


@each([kind for kind in PENALIZED if kind.l1_ratio > 0])
@either_storage
def test_the_path_starts_at_the_fit_on_the_unpenalized_columns(kind, store):
    X, y = kind.data()
    path = fit_path(kind(penalty_factors=[1, 0, 1, 0, 2]), store(X), y, grid=20)
    first, free = path.estimator(0), X[:, [1, 3]]
    assert not first.coef_[..., [0, 2, 4]].any()
    assert path.n_nonzero[1] > 2
    loose = fit_path(kind(penalty_factors=[1, 0, 1, 0, 2], tol=1e-6), store(X), y, grid=1)
    assert loose.n_nonzero[0] == 2
    assert_allclose(losses(kind, y, decisions(first, X)).sum(), least_loss(kind, free, y), 1e-9)
