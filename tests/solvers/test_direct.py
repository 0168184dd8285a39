"""Least squares and ridge against closed forms."""

import numpy as np
import pytest
from scipy import optimize, sparse

from regtune import LinearRegression, Ridge, fit_path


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
