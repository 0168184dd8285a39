"""Turning the user's X into the matrix that the iterative solvers work on."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from regtune.common import routes
from regtune.common.arrays import Features, Floats, Indices
from regtune.data.matrices import Dense, Matrix, as_matrix

_PROBE_ROWS = 33
#: Transposing so many at a time keeps both sides in the cache.
_TILE_ROWS = 256


class Design(NamedTuple):
    """X − shift, with the constant column."""

    matrix: Matrix
    shift: Floats


def build_design(X: Features, weight: Floats, fit_intercept: bool, free_intercept: bool) -> Design:
    n_rows, n_features = X.shape
    shift = np.zeros(n_features, X.dtype)
    if isinstance(X, np.ndarray) and routes.SPARSE_COPY.admits(_density(X, weight)):
        X = sparse.csr_array(X)
    if isinstance(X, np.ndarray):
        shift = _offsets(X[_probe(weight)]) if free_intercept else shift
        columns = np.empty((n_features + 1, n_rows), dtype=X.dtype)
        for start in range(0, n_rows, _TILE_ROWS):
            rows = slice(start, start + _TILE_ROWS)
            columns[:-1, rows] = X[rows].T
        columns[shift.nonzero()] -= shift[shift.nonzero()][:, None]
        columns[-1] = fit_intercept
        return Design(Dense(columns), shift.astype(np.float64))

    # Only a column without zeros, in the rows that count, can shift and stay sparse.
    counted = X.indices if weight.all() else X.indices[np.repeat(weight > 0, np.diff(X.indptr))]
    full = np.flatnonzero(np.bincount(counted, minlength=n_features) == np.count_nonzero(weight))
    if free_intercept and len(full):
        shift[full] = _offsets(X[_probe(weight)][:, full].toarray())
    if shift.any():
        X = sparse.csr_array((X.data - shift[X.indices], X.indices, X.indptr), X.shape)
    return Design(as_matrix(X, float(fit_intercept)), shift.astype(np.float64))


def _probe(weight: Floats) -> Indices:
    rows = np.flatnonzero(weight)
    return rows[:: 1 + len(rows) // _PROBE_ROWS]


def _density(X: Floats, weight: Floats) -> float:
    return float(np.mean(X[_probe(weight)] != 0))


def _offsets(probe: Floats) -> Floats:
    """A typical value of each column that lies far from 0, and 0 for the others.

    Such a column is almost a copy of the constant, which would ruin the Hessian. Subtracting a
    value that close is exact, and a free intercept absorbs it.
    """
    ordered = np.sort(probe, axis=0)
    low, middle, high = ordered[len(probe) * np.array([1, 2, 3]) // 4]
    return np.where(np.abs(middle) > 8 * (high - low), middle, 0)
