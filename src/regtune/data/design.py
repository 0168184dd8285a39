"""Turning the user's X into the matrix that the iterative solvers work on."""

from typing import NamedTuple

import numpy as np

from regtune.arrays import Features, Floats, Indices
from regtune.kernels.dense import Dense
from regtune.kernels.sparse import Sparse

_PROBE_ROWS = 33
_TILE = 256
#: Up to this many entries, a fold copies its rows rather than carry the others at no weight.
_SMALL = 2**17


class Design(NamedTuple):
    """X − shift, with the constant column."""

    matrix: Dense | Sparse
    shift: Floats

    def covering(self, rows: Indices) -> tuple[Dense | Sparse, Indices]:
        """A matrix that holds at least the given rows, and the rows that it holds."""
        matrix, n_rows = self.matrix, self.matrix.shape[0]
        is_cheap = isinstance(matrix, Sparse) or len(rows) * matrix.shape[1] <= _SMALL
        if len(rows) < n_rows and is_cheap:
            return matrix.take_rows(rows), rows
        return matrix, np.arange(n_rows)


def build_design(X: Features, weight: Floats, fit_intercept: bool, free_intercept: bool) -> Design:
    n_rows, n_features = X.shape
    if isinstance(X, np.ndarray):
        shift = _offsets(X[_probe(weight)]) if free_intercept else np.zeros(n_features, X.dtype)
        columns = np.empty((n_features + 2, n_rows), dtype=X.dtype)
        for start in range(0, n_rows, _TILE):  # Transposing in strips stays within the cache.
            strip = slice(start, start + _TILE)
            columns[:-2, strip] = X[strip].T
        shifted = np.flatnonzero(shift)
        for j in shifted:
            columns[j] -= shift[j]
        columns[-2], columns[-1] = fit_intercept, 0
        return Design(Dense.of(columns), shift.astype(np.float64))

    shift, values = np.zeros(n_features, X.dtype), X.data
    full = np.flatnonzero(np.bincount(X.indices, minlength=n_features) == n_rows)
    if free_intercept and len(full):  # Only a column without zeros can shift and stay sparse.
        shift[full] = _offsets(X[_probe(weight)][:, full].data.reshape(-1, len(full)))
        values = values - shift[X.indices] if shift.any() else values
    matrix = Sparse.view(values, X.indices, X.indptr, n_features, float(fit_intercept))
    return Design(matrix, shift.astype(np.float64))


def _probe(weight: Floats) -> Indices:
    rows = np.flatnonzero(weight)
    return rows[:: 1 + len(rows) // _PROBE_ROWS]


def _offsets(probe: Floats) -> Floats:
    """A typical value of each column that lies far from 0, and 0 for the others.

    Such a column is almost a copy of the constant, which would ruin the Hessian. Subtracting a
    value that close is exact, and a free intercept absorbs it.
    """
    ordered = np.sort(probe, axis=0)
    low, middle, high = ordered[len(probe) * np.array([1, 2, 3]) // 4]
    return np.where(np.abs(middle) > 8 * (high - low), middle, 0)
