"""The design of a model with one score per class: X repeated along the diagonal."""

from typing import NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.kernels.compiler import kernel, record
from regtune.kernels.matrix import Matrix
from regtune.kernels.sparse import SparseColumns


class Stacked(NamedTuple):
    """Acts on vectors that hold one class after another."""

    block: Matrix
    n_classes: int

    def multiply(self, coef: Floats, out: Floats) -> None:
        for part, result in self._by_class(coef, out):
            self.block.multiply(part, result)

    def correlate(self, vector: Floats, out: Floats) -> None:
        for part, result in self._by_class(vector, out):
            self.block.correlate(part, result)

    def square_norms(self, weight: Floats, out: Floats) -> None:
        for part, result in self._by_class(weight, out):
            self.block.square_norms(part, result)

    def _by_class(self, vector: Floats, out: Floats) -> "zip[tuple[Floats, Floats]]":
        return zip(vector.reshape(self.n_classes, -1), out.reshape(self.n_classes, -1), strict=True)


@record
class CoupledColumns(NamedTuple):
    """`Columns` for the multinomial Hessian, whose block for a row is w (diag p − p pᵀ).

    A column has entries x √(w p) among the rows of its class. After all the classes come rows with
    entries x p √w, whose products count negatively.
    """

    columns: SparseColumns
    weight: Floats
    own: Floats  # √(w p), (classes, rows)
    common: Floats  # p √w

    @staticmethod
    def of(X: Matrix, weight: Floats, n_classes: int) -> "CoupledColumns":
        columns = X.as_sparse().by_columns()
        columns.rescale(np.sign(weight))
        return CoupledColumns(columns, weight, *np.empty((2, n_classes, len(weight))))

    def rescale(self, scales: Floats) -> Indices:
        """`scales` are √p."""
        self.own[:] = scales.reshape(self.own.shape) * np.sqrt(self.weight)
        self.common[:] = scales.reshape(self.own.shape) * self.own
        order, width = self.columns.order, len(self.columns.order)
        return (order[:, None] + width * np.arange(len(self.own))).ravel()

    @kernel
    def measure(self, j: int) -> tuple[float, float]:
        columns, squares = self.columns, 0.0
        label, j = divmod(int(j), len(columns.starts))
        for k in range(columns.starts[j], columns.stops[j]):
            own, common = self.own[label, columns.rows[k]], self.common[label, columns.rows[k]]
            squares += columns.values[k] * columns.values[k] * (own * own - common * common)
        return squares, 0.0

    @kernel
    def column_dot(self, j: int, vector: Floats) -> float:
        columns, total = self.columns, 0.0
        label, j = divmod(int(j), len(columns.starts))
        own, common = vector[label * len(self.weight) :], vector[self.own.size :]
        for k in range(columns.starts[j], columns.stops[j]):
            i = columns.rows[k]
            total += columns.values[k] * (
                self.own[label, i] * own[i] - self.common[label, i] * common[i]
            )
        return total

    @kernel
    def add_column(self, j: int, factor: float, out: Floats) -> None:
        columns = self.columns
        label, j = divmod(int(j), len(columns.starts))
        own, common = out[label * len(self.weight) :], out[self.own.size :]
        for k in range(columns.starts[j], columns.stops[j]):
            i, amount = columns.rows[k], factor * columns.values[k]
            own[i] += amount * self.own[label, i]
            common[i] += amount * self.common[label, i]
