"""One suite for every storage format, against NumPy."""

import numpy as np
import pytest
from scipy import sparse

from regtune.common import routes
from regtune.data.design import build_design
from regtune.data.matrices import RoughColumns, Sparse


@pytest.fixture(params=[np.asarray, sparse.csr_array])
def storage(request, monkeypatch):
    for route in (routes.DENSE_COPY, routes.SPARSE_COPY):
        monkeypatch.setattr(route, "limit", -np.inf)
    return request.param


@pytest.fixture(params=[(1, np.float64), (4, np.float32), (13, np.float64)])
def pair(request, storage):
    """A matrix cut down to some rows and columns, and the array that it stands for."""
    (n_features, dtype), random = request.param, np.random.default_rng(0)
    X = (random.normal(size=(300, 20)) * (random.random((300, 20)) < 0.3)).astype(dtype)
    rows, columns = np.arange(5, 290, 2), np.sort(random.permutation(20)[:n_features])
    matrix = build_design(storage(X), np.ones(300), True, False).matrix
    matrix = matrix.take_rows(rows).take_features(columns)
    assert isinstance(matrix, Sparse) == (storage is sparse.csr_array)
    return matrix, np.column_stack([X[rows][:, columns], np.ones(len(rows))])


@pytest.mark.parametrize("n_lanes", [1, 2, 8, 9, 16, 17])
def test_products(pair, n_lanes):
    (matrix, X), random = pair, np.random.default_rng(1)
    coef, vectors = random.normal(size=(n_lanes, X.shape[1])), random.normal(size=(n_lanes, len(X)))
    assert matrix.shape == X.shape
    np.testing.assert_allclose(matrix.multiply(coef), coef @ X.T, atol=1e-12)
    np.testing.assert_allclose(matrix.correlate(vectors), vectors @ X, atol=1e-12)
    np.testing.assert_allclose(matrix.correlate(vectors, squared=True), vectors @ X**2, atol=1e-12)


def test_a_nan_shows_in_its_own_lane_only(pair):
    matrix, X = pair
    vectors = np.zeros((3, len(X)))
    vectors[1, 5] = np.nan
    np.testing.assert_array_equal(np.isnan(matrix.correlate(vectors)).all(axis=1), [0, 1, 0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rough_columns_bound_the_correlations_closely_in_any_units(dtype):
    random = np.random.default_rng(2)
    units = np.append(0, np.logspace(-25, 25, 699))[:, None]
    columns = (units * random.normal(3, 1, (700, 200))).astype(dtype)
    vectors = random.normal(size=(5, 3, 200)) * np.array([1e-60, 1, 1e60])[:, None]
    exact = np.abs(vectors @ columns.T).max(axis=0)
    bound = RoughColumns(columns).most_correlation(vectors)
    assert (bound >= exact).all()
    np.testing.assert_allclose(bound, exact, rtol=0.02)


def test_the_gram_matrix_of_some_rows(pair):
    matrix, X = pair
    rows = np.arange(3, len(X))
    expected = X[rows].T @ (np.cos(rows)[:, None] * X[rows])
    np.testing.assert_allclose(
        matrix.add_gram(rows, np.cos(rows), np.ones(expected.shape)), 1 + expected, atol=1e-12
    )


def test_other_forms(pair):
    matrix, X = pair
    np.testing.assert_array_equal(matrix.transposed(), X.T)
    np.testing.assert_array_equal(matrix.by_columns().toarray(), X)


@pytest.mark.parametrize("share", [0.2, 1])
def test_some_columns(pair, share):
    (matrix, X), random = pair, np.random.default_rng(0)
    columns = random.permutation(X.shape[1])[: int(np.ceil(share * X.shape[1]))]
    vectors = random.normal(size=(3, len(X)))
    np.testing.assert_array_equal(matrix.dense_columns(columns), X.T[columns])
    np.testing.assert_allclose(
        matrix.correlate_with(vectors, columns), vectors @ X[:, columns], atol=1e-12
    )
