"""A sparse design matrix, stored by rows.

It views a CSR array's data in place: the constant column is implicit, and a subset of rows is a
subset of `starts` and `stops`. Indices are unsigned, which spares the check for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from regtune.arrays import Floats, Indices
from regtune.kernels.compiler import exact_kernel, kernel, record
from regtune.kernels.vectors import fill


@record
class Sparse(NamedTuple):
    """See `regtune.kernels.matrix.Matrix`. Indices rise within each row."""

    values: Floats
    indices: Indices
    starts: Indices
    stops: Indices
    n_features: int
    constant: float

    @staticmethod
    def view(
        values: Floats, indices: Indices, pointers: Indices, n_features: int, constant: float
    ) -> "Sparse":
        """Wrap CSR arrays in the one set of types that the kernels are compiled for."""
        values = np.ascontiguousarray(values).view()
        indices = np.ascontiguousarray(indices, dtype=np.int32).view(np.uint32)
        values.flags.writeable = indices.flags.writeable = False
        pointers = pointers.astype(np.uint64)
        return Sparse(values, indices, pointers[:-1], pointers[1:], int(n_features), constant)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts), self.n_features + 1

    @property
    def n_stored(self) -> int:
        return int((self.stops - self.starts).sum()) + len(self.starts)

    @kernel
    def row_dot(self, i: int, coef: Floats) -> float:
        total = _gathered_dot(self.values, self.indices, self.starts[i], self.stops[i], coef)
        return total + self.constant * coef[self.n_features]

    @kernel
    def multiply(self, coef: Floats, out: Floats) -> None:
        for i in range(len(out)):
            out[i] = self.row_dot(i, coef)

    @kernel
    def correlate(self, vector: Floats, out: Floats) -> None:
        fill(out, 0.0)
        total = 0.0
        for i in range(len(vector)):
            factor = vector[i]
            if factor != 0.0:
                total += factor
                for k in range(self.starts[i], self.stops[i]):
                    out[self.indices[k]] += factor * self.values[k]
        out[self.n_features] = total * self.constant

    def correlate_many(self, vectors: Floats) -> Floats:
        out = np.empty((len(vectors), self.n_features + 1))
        for vector, row in zip(vectors, out, strict=True):
            self.correlate(vector, row)
        return out

    @kernel
    def square_norms(self, weight: Floats, out: Floats) -> None:
        fill(out, 0.0)
        for i in range(len(weight)):
            if weight[i] != 0.0:
                out[self.n_features] += weight[i] * self.constant
                for k in range(self.starts[i], self.stops[i]):
                    out[self.indices[k]] += weight[i] * self.values[k] * self.values[k]

    @kernel
    def add_gram(self, rows: Indices, weight: Floats, gram: Floats) -> None:
        last = self.n_features
        for m in range(len(rows)):
            start, stop = self.starts[rows[m]], self.stops[rows[m]]
            gram[last, last] += weight[m] * self.constant
            for k in range(start, stop):
                j, factor = self.indices[k], weight[m] * self.values[k]
                gram[last, j] += factor * self.constant
                for other in range(start, k + np.uint64(1)):
                    gram[j, self.indices[other]] += factor * self.values[other]

    def count_by_column(self, weight: Floats) -> Indices:
        """The entries of each column, in the rows whose weight is not 0."""
        counts = np.zeros(self.n_features + 1, dtype=np.int64)
        self._count(weight, counts)
        return counts

    @kernel
    def _count(self, weight: Floats, counts: Indices) -> None:
        for i in range(len(weight)):
            if weight[i] != 0.0:
                counts[self.n_features] += 1
                for k in range(self.starts[i], self.stops[i]):
                    counts[self.indices[k]] += 1

    def as_sparse(self) -> "Sparse":
        return self

    def transposed(self, scales: Floats) -> csr_array:
        """(diag(scales) X)ᵀ, for SciPy."""
        columns = self.by_columns()
        order = columns.rescale(scales)
        pointers = np.append(0, columns.stops[order].astype(np.int64))
        entries = columns.values[: pointers[-1]], columns.rows[: pointers[-1]].astype(np.int32)
        return csr_array((*entries, pointers), shape=self.shape[::-1])[np.argsort(order)]

    def by_columns(self) -> "SparseColumns":
        (n_rows, width), room = self.shape, self.n_stored
        values, rows = np.empty(room), np.empty(room, dtype=np.uint32)
        starts, stops = np.empty((2, width), dtype=np.uint64)
        order = np.empty(width, dtype=np.int64)
        return SparseColumns(self, np.full(n_rows, np.nan), values, rows, starts, stops, order)

    def take_rows(self, rows: Indices) -> "Sparse":
        return self._replace(starts=self.starts[rows], stops=self.stops[rows])

    def take_columns(self, columns: Indices, constant: bool = True) -> "Sparse":
        pointers = np.zeros(len(self.starts) + 1, dtype=np.int64)
        room = self.n_stored if len(columns) else 0
        values, indices = np.empty(room, self.values.dtype), np.empty(room, np.int32)
        if len(columns):
            position = np.full(self.n_features, -1, dtype=np.int32)
            position[columns] = np.arange(len(columns))
            self._gather(position, values, indices, pointers)
        return Sparse.view(values, indices, pointers, len(columns), self.constant * constant)

    @kernel
    def _gather(self, position: Indices, values: Floats, indices: Indices, ends: Indices) -> None:
        count = 0
        for i in range(len(self.starts)):
            for k in range(self.starts[i], self.stops[i]):
                # Always write, then keep or overwrite: a branch here would be unpredictable.
                values[count], indices[count] = self.values[k], position[self.indices[k]]
                count += indices[count] >= 0
            ends[i + 1] = count


@record
class SparseColumns(NamedTuple):
    """See `regtune.kernels.matrix.Columns`: a transposed copy, without the rows of scale 0."""

    X: Sparse
    scales: Floats
    values: Floats
    rows: Indices
    starts: Indices
    stops: Indices
    order: Indices

    def rescale(self, scales: Floats) -> Indices:
        earlier, order = self.scales.copy(), self.order
        self.scales[:] = scales
        if np.array_equal(np.sign(scales), np.sign(earlier)):  # The same rows keep their places.
            self._scale_rows(scales / np.where(scales != 0, earlier, 1.0))
            return order
        # Sorted by length, the columns' loops end where the branch predictor expects.
        counts = self.X.count_by_column(scales)
        order[:] = np.argsort(np.minimum(counts, 255).astype(np.uint8), kind="stable")
        self.starts[order] = self.stops[order] = counts[order].cumsum() - counts[order]
        self._transpose()
        return order

    @kernel
    def _scale_rows(self, factors: Floats) -> None:
        for k in range(self.stops[self.order[-1]]):
            self.values[k] *= factors[self.rows[k]]

    @kernel
    def _transpose(self) -> None:
        X = self.X
        for i in range(len(self.scales)):
            if self.scales[i] != 0.0:
                for k in range(X.starts[i], X.stops[i]):
                    self._append(X.indices[k], i, X.values[k])
                self._append(X.n_features, i, X.constant)

    @kernel
    def _append(self, j: int, i: int, value: float) -> None:
        end = self.stops[j]
        self.values[end], self.rows[end] = self.scales[i] * value, i
        self.stops[j] = end + np.uint64(1)

    @kernel
    def measure(self, j: int) -> tuple[float, float]:
        squares = overlap = 0.0
        for k in range(self.starts[j], self.stops[j]):
            squares += self.values[k] * self.values[k]
            overlap += self.values[k] * self.scales[self.rows[k]]
        return squares, overlap

    @kernel
    def column_dot(self, j: int, vector: Floats) -> float:
        return _gathered_dot(self.values, self.rows, self.starts[j], self.stops[j], vector)

    @kernel
    def add_column(self, j: int, factor: float, out: Floats) -> None:
        for k in range(self.starts[j], self.stops[j]):
            out[self.rows[k]] += factor * self.values[k]


@exact_kernel
def _gathered_dot(values: Floats, indices: Indices, start: Any, stop: Any, vector: Floats) -> float:
    """In two scalar sums, which beats the gather instructions that vectorizing would bring."""
    one, even, odd = np.uint64(1), 0.0, 0.0
    while start + one < stop:
        even += values[start] * vector[indices[start]]
        odd += values[start + one] * vector[indices[start + one]]
        start += one + one
    if start < stop:
        even += values[start] * vector[indices[start]]
    return even + odd
