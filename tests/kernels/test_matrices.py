"""One suite for every storage format, against NumPy."""

import numpy as np
import pytest
from scipy import sparse

from regtune.data.design import build_design
from regtune.kernels.cholesky import Cholesky


@pytest.fixture(params=[np.asarray, sparse.csr_array])
def storage(request):
    return request.param


@pytest.fixture(params=[(1, np.float64), (4, np.float32), (13, np.float64)])
def pair(request, storage):
    """A matrix cut down to some rows and columns, and the array that it stands for."""
    (n_features, dtype), random = request.param, np.random.default_rng(0)
    X = (random.normal(size=(300, 20)) * (random.random((300, 20)) < 0.3)).astype(dtype)
    rows, columns = np.arange(5, 290, 2), np.sort(random.permutation(20)[:n_features])
    matrix = build_design(storage(X), np.ones(300), True, False).matrix
    expected = np.column_stack([X[rows][:, columns], np.ones(len(rows))])
    return matrix.take_rows(rows).take_columns(columns), expected


def test_products(pair):
    matrix, X = pair
    coef, vectors = np.arange(X.shape[1]) - 1.0, np.sin(np.arange(2 * len(X))).reshape(2, -1)
    by_row, (by_column, norms) = np.empty(len(X)), np.empty((2, X.shape[1]))
    matrix.multiply(coef, by_row)
    matrix.correlate(vectors[0], by_column)
    matrix.square_norms(vectors[1], norms)
    assert matrix.shape == X.shape
    np.testing.assert_allclose(by_row, X @ coef, atol=1e-12)
    np.testing.assert_allclose(by_column, vectors[0] @ X, atol=1e-12)
    np.testing.assert_allclose(norms, vectors[1] @ X**2, atol=1e-12)
    np.testing.assert_allclose(matrix.correlate_many(vectors), vectors @ X, atol=1e-12)


def test_the_gram_matrix_of_some_rows(pair):
    matrix, X = pair
    rows, gram = np.arange(3, len(X), dtype=np.uint32), np.ones((X.shape[1],) * 2)
    matrix.add_gram(rows, np.cos(rows), gram)
    expected = 1 + X[rows].T @ (np.cos(rows)[:, None] * X[rows])
    np.testing.assert_allclose(np.tril(gram), np.tril(expected), atol=1e-12)


@pytest.mark.parametrize("earlier_scales", [None, (0, 3, 1e-9), (1, 0, 1)])
def test_access_by_columns(pair, earlier_scales):
    matrix, X = pair
    scales, columns = np.arange(len(X)) % 3 * 0.5, matrix.by_columns()
    if earlier_scales:
        columns.rescale(np.resize(np.array(earlier_scales, dtype=float), len(X)))
    assert sorted(columns.rescale(scales)) == list(range(X.shape[1]))
    for j, expected in enumerate(X.T * scales):
        total = np.ones(len(X))
        assert columns.measure(j) == pytest.approx((expected @ expected, expected @ scales))
        assert columns.column_dot(j, total) == pytest.approx(expected.sum())
        columns.add_column(j, 2.0, total)
        np.testing.assert_allclose(total, 1 + 2 * expected, atol=1e-12)


def test_a_cholesky_factor_follows_members_that_come_and_go():
    root = np.random.default_rng(0).normal(size=(20, 8))
    A, factor = root.T @ root, Cholesky.empty(8)
    for member in (3, 0, 7, 5, 1, 2):
        factor.append(member, A[member, [*factor.members[: factor.size[0]], member]], 0.0, 0.0)
    for position in (1, 4, 0):
        factor.remove(position, np.empty(8), np.empty(8))
    solution = np.array([1.0, 2.0, 3.0])
    factor.solve(solution)
    np.testing.assert_allclose(A[np.ix_([7, 5, 1], [7, 5, 1])] @ solution, [1, 2, 3])
