"""Two forms of the Hessian Xᵀ diag(h) X that the active-set method can factor.

Both let the row curvatures h go a little stale. That costs Newton's method almost nothing, and
saves most of the work of rebuilding and refactoring.
"""

from typing import Any, NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.kernels.cholesky import Cholesky
from regtune.kernels.compiler import kernel, record
from regtune.kernels.dense import Dense
from regtune.kernels.vectors import add_scaled, assign, dot, fill

#: A row's curvature is refreshed once it is off by this share.
STALE = 0.2


@kernel
def _is_stale(held: float, current: float) -> bool:
    return abs(held - current) > STALE * max(held, current)


@record
class StoredHessian(NamedTuple):
    """The whole matrix, updated only for the rows whose curvature has moved. For few columns."""

    matrix: Floats
    curvature: Floats
    rows: Indices
    amounts: Floats

    @staticmethod
    def of(matrix: Floats, n_rows: int = 0) -> "StoredHessian":
        return StoredHessian(
            matrix, np.zeros(n_rows), np.empty(n_rows, np.uint32), np.empty(n_rows)
        )

    @kernel
    def refresh(self, X: Any, curvature: Floats) -> bool:
        """Catch up with `curvature`, and say whether anything changed."""
        held, matrix = self.curvature, self.matrix
        n_stale = n_curved = 0
        for i in range(len(held)):
            n_stale += _is_stale(held[i], curvature[i])
            n_curved += curvature[i] > 0.0
        if n_stale == 0:
            return False
        if 2 * n_stale >= n_curved:  # Starting again costs little more, and sheds old rounding.
            fill(held, 0.0)
            for j in range(len(matrix)):
                fill(matrix[j], 0.0)
        count = 0
        for i in range(len(held)):
            if _is_stale(held[i], curvature[i]):
                self.rows[count], self.amounts[count] = i, curvature[i] - held[i]
                held[i] = curvature[i]
                count += 1
        X.add_gram(self.rows[:count], self.amounts[:count], matrix)
        for j in range(len(matrix)):
            for k in range(j):
                matrix[k, j] = matrix[j, k]
        return True

    @kernel
    def entries(self, j: int, factor: Cholesky, out: Floats) -> None:
        """Row j, against the factor's members and then itself."""
        size = factor.size[0]
        for k in range(size):
            out[k] = self.matrix[j, factor.members[k]]
        out[size] = self.matrix[j, j]

    @kernel
    def subtract_product(self, step: Floats, out: Floats) -> None:
        for j in range(len(step)):
            if step[j] != 0.0:
                add_scaled(out, -step[j], self.matrix[j])


@record
class ImplicitHessian(NamedTuple):
    """Entries computed on demand. For short dense columns, of which few will ever be active."""

    X: Dense
    curvature: Floats
    scratch: Floats

    @staticmethod
    def of(X: Dense) -> "ImplicitHessian":
        return ImplicitHessian(X, np.zeros(X.shape[0]), np.empty(X.shape[0]))

    @kernel
    def refresh(self, X: Any, curvature: Floats) -> bool:
        n_stale = 0
        for i in range(len(curvature)):
            n_stale += _is_stale(self.curvature[i], curvature[i])
        if n_stale:
            assign(self.curvature, curvature)
        return n_stale > 0

    @kernel
    def entries(self, j: int, factor: Cholesky, out: Floats) -> None:
        store, places, weighted, size = self.X.store, self.X.places, self.scratch, factor.size[0]
        column = store[places[j]]
        for i in range(len(weighted)):
            weighted[i] = self.curvature[i] * column[i]
        for k in range(size):
            out[k] = dot(store[places[factor.members[k]]], weighted)
        out[size] = dot(column, weighted)

    @kernel
    def subtract_product(self, step: Floats, out: Floats) -> None:
        change = self.scratch
        self.X.multiply(step, change)
        for i in range(len(change)):
            change[i] *= self.curvature[i]
        for j in range(len(out)):
            out[j] -= dot(self.X.store[self.X.places[j]], change)
