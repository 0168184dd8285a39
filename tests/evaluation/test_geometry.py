import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from regtune import Ridge, hat_matrix, ridge_spectrum

TALL = np.random.default_rng(0).normal(size=(12, 4)) + 1
MATRICES = {
    "tall": TALL,
    "wide": TALL.T,
    "deficient": np.column_stack([TALL[:, 0], -TALL[:, 0], 0 * TALL[:, 0], TALL]),
    "zero": 0 * TALL,
}
every_matrix = pytest.mark.parametrize("X", MATRICES.values(), ids=MATRICES)


@every_matrix
@pytest.mark.parametrize("alpha", [0, 2.5])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_the_hat_matrix_follows_its_definition(X, alpha, store):
    H, y = hat_matrix(store(X), alpha), np.arange(len(X))
    expected = X @ np.linalg.pinv(X.T @ X + alpha * np.eye(X.shape[1]), 1e-12) @ X.T
    assert isinstance(H, LinearOperator)
    assert_allclose([H @ np.eye(len(X)), H.T @ np.eye(len(X))], [expected] * 2, atol=1e-12)
    assert_allclose(H.diagonal(), np.diag(expected), atol=1e-12)
    assert_allclose(H @ y, Ridge(alpha, fit_intercept=False).fit(X, y).predict(X), atol=1e-12)
    assert_allclose(H.diagonal().sum(), ridge_spectrum(store(X), alpha).df)


@every_matrix
def test_q_and_r_factor_x(X):
    H = pickle.loads(pickle.dumps(hat_matrix(X)))
    assert_allclose(H.Q.T @ H.Q, np.eye(np.linalg.matrix_rank(X)), atol=1e-14)
    assert_allclose(H.Q @ H.R, X, atol=1e-13)
    assert not np.tril(H.R, -1).any()


def test_the_projection_does_not_depend_on_the_columns_units():
    scaled = hat_matrix(TALL * [1e-12, 1, 1e12, 1])
    assert_allclose(scaled.diagonal(), hat_matrix(TALL).diagonal())


def test_the_hat_matrix_of_many_rows_is_never_formed():
    assert_allclose(hat_matrix(np.ones((300_000, 1))).diagonal(), 1 / 300_000)


@every_matrix
def test_the_spectrum_follows_its_definition(X):
    spectrum, eigenvalues = ridge_spectrum(X, 2.5), np.linalg.eigvalsh(X.T @ X)[::-1]
    assert_allclose(spectrum.eigenvalues, eigenvalues, atol=1e-12)
    assert_allclose(spectrum.shifted, eigenvalues + 2.5)
    assert_allclose(spectrum.shrinkage, eigenvalues / (eigenvalues + 2.5), atol=1e-12)
    assert_allclose(spectrum.condition_after, np.linalg.cond(X.T @ X + 2.5 * np.eye(X.shape[1])))
    assert_allclose(spectrum.condition_before, np.linalg.cond(X) ** 2 if X is TALL else np.inf)


def test_small_eigenvalues_keep_their_digits():
    singular = np.array([1e6, 1, 1e-6, 1e-12])
    spectrum = ridge_spectrum(np.linalg.qr(TALL)[0] * singular, 1)
    assert_allclose(spectrum.eigenvalues, singular**2, rtol=1e-12)


def test_a_spectrum_is_immutable_prints_and_pickles():
    spectrum = pickle.loads(pickle.dumps(ridge_spectrum(TALL, 1)))
    with pytest.raises(ValueError, match="read-only"):
        spectrum.shifted[0] = 0
    assert f"df {spectrum.df:.4g}" in repr(spectrum)
    assert f"df {spectrum.df:.4g}" in spectrum._repr_html_()
    assert spectrum.to_frame()["shifted"].to_list() == spectrum.shifted.tolist()


@pytest.mark.parametrize("function", [hat_matrix, ridge_spectrum])
def test_bad_input_is_named(function):
    with pytest.raises(ValueError, match="alpha must be a finite number of at least 0"):
        function(TALL, -1)
    with pytest.raises(ValueError, match="X contains NaN"):
        function(np.nan * TALL, 1)
