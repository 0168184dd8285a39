"""A dense design matrix, stored by columns so that every inner loop runs down the rows."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from regtune.arrays import Floats, Indices
from regtune.kernels.compiler import allocating_kernel, kernel, record
from regtune.kernels.sparse import Sparse
from regtune.kernels.vectors import add_scaled, dot, fill

_GRAM_BLOCK = 128  # Rows gathered at a time: a few columns of them stay in the first-level cache.


@record
class Dense(NamedTuple):
    """See `regtune.kernels.matrix.Matrix`.

    `store` holds the features, the constant and a column of zeros, and is shared by every subset
    of the columns: a subset is only a list of `places` in it.
    """

    store: Floats
    places: Indices

    @staticmethod
    def of(store: Floats) -> "Dense":
        return Dense(store, np.arange(len(store) - 1, dtype=np.uint32))

    @property
    def shape(self) -> tuple[int, int]:
        return self.store.shape[1], len(self.places)

    @property
    def n_stored(self) -> int:
        return self.store.shape[1] * len(self.places)

    @kernel
    def multiply(self, coef: Floats, out: Floats) -> None:
        fill(out, 0.0)
        for j in range(len(coef)):
            if coef[j] != 0.0:
                add_scaled(out, coef[j], self.store[self.places[j]])

    @kernel
    def correlate(self, vector: Floats, out: Floats) -> None:
        for j in range(len(out)):
            out[j] = dot(self.store[self.places[j]], vector)

    def correlate_many(self, vectors: Floats) -> Floats:
        if self.store.dtype == np.float64:
            product = vectors @ self.store.T
        else:  # In blocks, because the product converts float32 columns to float64.
            blocks = np.array_split(self.store, 1 + self.store.size // 2**18)
            product = np.hstack([vectors @ block.T for block in blocks])
        return product.take(self.places, axis=1)

    @kernel
    def square_norms(self, weight: Floats, out: Floats) -> None:
        for j in range(len(out)):
            column = self.store[self.places[j]]
            total = 0.0
            for i in range(len(weight)):
                total += weight[i] * column[i] * column[i]
            out[j] = total

    @kernel
    def add_gram(self, rows: Indices, weight: Floats, gram: Floats) -> None:
        store, places = self.store, self.places
        if len(places) > 8 and len(rows) > 8:
            for start in range(0, len(rows), _GRAM_BLOCK):
                stop = start + _GRAM_BLOCK
                _add_gram_block(store, places, rows[start:stop], weight[start:stop], gram)
            return
        for j in range(len(places)):
            for k in range(j + 1):
                left, right, total = store[places[j]], store[places[k]], 0.0
                for m in range(len(rows)):
                    total += weight[m] * left[rows[m]] * right[rows[m]]
                gram[j, k] += total

    def take_rows(self, rows: Indices) -> "Dense":
        return Dense(self.store.take(rows, axis=1), self.places)

    def take_columns(self, columns: Indices, constant: bool = True) -> "Dense":
        places = np.empty(len(columns) + 1, dtype=np.uint32)
        places[:-1] = self.places[columns]
        places[-1] = self.places[-1] if constant else len(self.store) - 1
        return Dense(self.store, places)

    def as_sparse(self) -> Sparse:
        X, constant = csr_array(self.store[self.places[:-1]].T), self.store[self.places[-1], 0]
        return Sparse.view(X.data, X.indices, X.indptr, X.shape[1], float(constant))

    def by_columns(self) -> "DenseColumns":
        return DenseColumns(self.store, self.places, np.empty(self.shape[0]))


@record
class DenseColumns(NamedTuple):
    """See `regtune.kernels.matrix.Columns`."""

    store: Floats
    places: Indices
    scales: Floats

    def rescale(self, scales: Floats) -> Indices:
        self.scales[:] = scales
        return np.arange(len(self.places))

    @kernel
    def measure(self, j: int) -> tuple[float, float]:
        column, squares, overlap = self.store[self.places[j]], 0.0, 0.0
        for i in range(len(column)):
            entry = self.scales[i] * column[i]
            squares, overlap = squares + entry * entry, overlap + entry * self.scales[i]
        return squares, overlap

    @kernel
    def column_dot(self, j: int, vector: Floats) -> float:
        column, total = self.store[self.places[j]], 0.0
        for i in range(len(vector)):
            total += self.scales[i] * column[i] * vector[i]
        return total

    @kernel
    def add_column(self, j: int, factor: float, out: Floats) -> None:
        column = self.store[self.places[j]]
        for i in range(len(out)):
            out[i] += factor * self.scales[i] * column[i]


@allocating_kernel
def _add_gram_block(
    store: Floats, places: Indices, rows: Indices, weight: Floats, gram: Floats
) -> None:
    """Works in 2 × 4 tiles, so that each value loaded serves several products."""
    size, n_rows = len(places), len(rows)
    plain, weighted = np.zeros((size + 3, n_rows)), np.zeros((size + 3, n_rows))
    for j in range(size):
        for m in range(n_rows):
            plain[j, m] = store[places[j], rows[m]]
            weighted[j, m] = plain[j, m] * weight[m]
    for j in range(0, size, 2):
        for k in range(0, j + 2, 4):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
            for m in range(n_rows):
                a, b = weighted[j, m], weighted[j + 1, m]
                x0, x1, x2, x3 = plain[k, m], plain[k + 1, m], plain[k + 2, m], plain[k + 3, m]
                a0, a1, a2, a3 = a0 + a * x0, a1 + a * x1, a2 + a * x2, a3 + a * x3
                b0, b1, b2, b3 = b0 + b * x0, b1 + b * x1, b2 + b * x2, b3 + b * x3
            first, second = (a0, a1, a2, a3), (b0, b1, b2, b3)
            for offset in range(min(4, size - k)):
                gram[j, k + offset] += first[offset]
                if j + 1 < size:
                    gram[j + 1, k + offset] += second[offset]
