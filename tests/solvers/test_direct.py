"""Least squares and ridge against closed forms."""

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning

from regtune import ElasticNet, LinearRegression, Ridge, RidgeCV, fit_path, tune
from regtune.common import routes


def centred_problem(n_rows, n_features, seed=0):
    random = np.random.default_rng(seed)
    X, y = random.normal(2, 1, (n_rows, n_features)), random.normal(size=n_rows)
    weight = random.uniform(0.5, 2, n_rows)
    root = np.sqrt(weight)
    A, b = root[:, None] * (X - np.average(X, 0, weight)), root * (y - np.average(y, 0, weight))
    return X, y, weight, A, b


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(40, 8), (8, 40)])
def test_a_deficient_rank_gives_the_minimum_norm_in_the_original_units(shape, storage):
    X, y, weight, A, b = centred_problem(*shape)
    X[:, 0], A[:, 0] = 100 * X[:, 1] - X[:, 2], 100 * A[:, 1] - A[:, 2]
    model = LinearRegression().fit(storage(X), y, weight)
    np.testing.assert_allclose(model.coef_, np.linalg.pinv(A, 1e-10) @ b, atol=1e-10)
    assert model.rank_ == 7


def test_the_rank_does_not_depend_on_the_units():
    X, y, *_ = centred_problem(30, 4)
    units = np.array([1e-12, 1, 1e12, 1e5])
    model = LinearRegression().fit(X * units, y)
    assert model.rank_ == 4
    np.testing.assert_allclose(model.coef_ * units, LinearRegression().fit(X, y).coef_, rtol=1e-10)


def test_positive_least_squares_is_nnls():
    X, y, weight, A, b = centred_problem(40, 8)
    model = LinearRegression(positive=True).fit(X, y, weight)
    np.testing.assert_allclose(model.coef_, optimize.nnls(A, b)[0], atol=1e-10)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(60, 10), (10, 60), (20, 20)])
def test_the_ridge_path_follows_the_svd_down_to_no_penalty(shape, storage):
    X, y, weight, A, b = centred_problem(*shape)
    path = fit_path(Ridge(), storage(X), y, grid=[1e3, 1, 1e-6, 1e-14, 0], sample_weight=weight)
    left, singular, right = np.linalg.svd(A, full_matrices=False)
    kept = singular > 1e-10
    for alpha, coef in zip(path.grid, path.coef, strict=True):
        gains = singular[kept] / (singular[kept] ** 2 + alpha)
        np.testing.assert_allclose(coef, right[kept].T @ (gains * (b @ left[:, kept])), atol=1e-8)


@pytest.mark.parametrize("alpha", [0.0, 1.0])
def test_sparse_data_too_large_to_factor_are_solved_iteratively(alpha):
    X = sparse.random_array((1500, 1000), density=0.01, format="csr", rng=0)
    y = np.random.default_rng(0).normal(size=1500)
    A = X.toarray() - X.mean(axis=0)
    expected = np.linalg.solve(A.T @ A + alpha * np.eye(1000), A.T @ y)
    np.testing.assert_allclose(Ridge(alpha, tol=1e-12).fit(X, y).coef_, expected, atol=1e-5)


def indicators_and_units(n_rows=600, n_levels=40):
    random = np.random.default_rng(0)
    levels = np.sort(random.integers(0, n_levels, n_rows))
    raw = random.normal(size=(n_rows, 3))
    X = np.column_stack([raw * [3e10, 1e8, 1e-9] + [1.7e12, 0, 0], np.eye(n_levels)[levels]])
    return X, raw.sum(axis=1) + np.sin(levels) + random.normal(size=n_rows)


@pytest.fixture
def no_factors(monkeypatch):
    def forbid():
        for route in (routes.SMALL_FACTOR, routes.FACTOR_TO_DATA):
            monkeypatch.setattr(route, "limit", -np.inf)

    return forbid


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
def test_iterative_least_squares_reaches_columns_in_any_units(
    fit_intercept, standardize, no_factors
):
    (X, y), weight = indicators_and_units(), np.arange(600) % 4 / 10
    model = LinearRegression(fit_intercept=fit_intercept, standardize=standardize)
    fitted, coef = model.fit(X, y, weight).predict(X), model.coef_
    no_factors()
    assert not hasattr(model.fit(sparse.csr_array(X), y, weight), "rank_")
    np.testing.assert_allclose(model.predict(X), fitted, atol=1e-6)
    scales = np.sqrt(np.cov(X.T, aweights=weight).diagonal()[3:]) ** standardize
    norm, reference = (np.linalg.norm(scales * b[3:]) for b in (model.coef_, coef))
    assert norm <= reference * (1 + 1e-6)  # The indicators' coefficients are not unique.


def test_iterative_least_squares_says_when_it_falls_short(no_factors):
    no_factors()
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 60)) * np.geomspace(1, 1e-9, 60) @ random.normal(size=(60, 60))
    with pytest.warns(ConvergenceWarning):
        LinearRegression().fit(sparse.csr_array(X), random.normal(size=80))


@pytest.mark.parametrize("shape", [(40, 8), (8, 40)])
@pytest.mark.parametrize("order", [np.inf, 7])
def test_elastic_net_degrees_of_freedom_are_the_trace_of_its_smoother(shape, order, monkeypatch):
    monkeypatch.setattr(routes.TRACE_ORDER, "limit", order)
    monkeypatch.setattr(routes.WIDE_MOMENTS, "limit", 0)
    X, y, weight, A, _ = centred_problem(*shape)
    factors = np.append(0.0, np.ones(shape[1] - 1))
    model = ElasticNet(l1_ratio=0.1, penalty_factors=factors)
    path = fit_path(model, X, y, grid=[3, 1, 0.01], sample_weight=weight)
    for alpha, coef, df in zip(path.grid, path.coef, path.df, strict=True):
        gram = A[:, coef != 0].T @ A[:, coef != 0]
        ridge = np.diag(0.9 * alpha * weight.sum() * factors[coef != 0])
        trace = np.trace(np.linalg.solve(gram + ridge, gram))
        np.testing.assert_allclose(df, trace if min(len(gram), len(y)) <= order else np.nan)


def test_ridge_on_constant_columns_predicts_the_mean():
    y = np.random.default_rng(0).normal(5, 1, 22)
    for X in (np.ones((22, 3)), np.ones((22, 30)), sparse.csr_array((22, 3))):
        for options in ({}, {"cv": "gcv"}, {"standardize": True}):
            np.testing.assert_allclose(RidgeCV(**options).fit(X, y).predict(X), y.mean())


@pytest.mark.parametrize("standardize", [False, True])
def test_many_sorted_rows_give_the_same_in_any_order_and_storage(standardize):
    X, y = indicators_and_units(60_000, 70)
    X[:, 2], weight = 0.1, np.where(np.arange(60_000) % 7, 0.1, 0.0)
    rows, columns = (
        np.random.default_rng(0).permutation(np.flatnonzero(weight)),
        slice(None, None, -1),
    )
    forms = [(X, y, weight), (sparse.csr_array(X), y, weight), (X[rows, columns], y[rows], 0.1)]
    results = []
    for (A, b, w), seen in zip(forms, [X[::500], X[::500], X[::500, columns]], strict=True):
        model = Ridge(standardize=standardize)
        tuning = tune(model, A, b, grid=[1e3, 1, 1e-3], cv="loo", sample_weight=w)
        plain = LinearRegression(standardize=standardize).fit(A, b, w)
        results.append([*tuning.mean, *tuning.path.df, plain.rank_, *plain.predict(seen)])
    np.testing.assert_allclose(results[1:], results[:1] * 2, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("is_factored", [True, False])
@pytest.mark.parametrize("shape", [(40, 8), (8, 40)])
def test_an_excluded_column_is_as_if_absent_and_an_offset_as_if_subtracted(
    shape, is_factored, no_factors
):
    X, y, weight, *_ = centred_problem(*shape)
    offset, factors = np.sin(np.arange(len(y))), np.append(np.inf, np.ones(shape[1] - 1))
    options = {"grid": [1, 0], "sample_weight": weight}
    expected = fit_path(Ridge(), X[:, 1:], y - offset, **options)
    if not is_factored:
        no_factors()
    model = Ridge(penalty_factors=factors, tol=1e-12)
    path = fit_path(model, sparse.csr_array(X), y, offset=offset, **options)
    np.testing.assert_allclose(path.coef, np.pad(expected.coef, ((0, 0), (1, 0))), atol=1e-5)
    np.testing.assert_allclose(path.intercept, expected.intercept, atol=1e-5)


def test_bounded_least_squares_counts_only_free_coefficients():
    X, y, weight, A, b = centred_problem(40, 8)
    path = fit_path(Ridge(bounds=(-0.05, 0.1), tol=1e-12), X, y, grid=[0], sample_weight=weight)
    expected = optimize.lsq_linear(A, b, (-0.05, 0.1), "bvls")
    np.testing.assert_allclose(path.coef[0], expected.x, atol=1e-6)
    assert 0 < path.df[0] == pytest.approx(np.sum(expected.active_mask == 0))
