"""A dense design matrix, stored by columns so that every inner loop runs down the rows."""

from typing import NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.kernels.compiler import kernel, record
from regtune.kernels.vectors import add_scaled, dot, fill

_GRAM_BLOCK = 128  # Rows gathered at a time: a few columns of them stay in the first-level cache.


@record
class Dense(NamedTuple):
    """See `regtune.kernels.matrix.Matrix`."""

    columns: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.columns.shape[1], self.columns.shape[0]

    @property
    def n_stored(self) -> int:
        return self.columns.size

    @kernel
    def multiply(self, coef: Floats, out: Floats) -> None:
        fill(out, 0.0)
        for j in range(len(coef)):
            if coef[j] != 0.0:
                add_scaled(out, coef[j], self.columns[j])

    @kernel
    def correlate(self, vector: Floats, out: Floats) -> None:
        for j in range(len(out)):
            out[j] = dot(self.columns[j], vector)

    def correlate_many(self, vectors: Floats) -> Floats:
        if self.columns.dtype == np.float64:
            return (self.columns @ vectors.T).T
        # In blocks, because the product converts float32 columns to float64.
        blocks = np.array_split(self.columns, 1 + self.columns.size // 2**18)
        return np.concatenate([block @ vectors.T for block in blocks]).T

    @kernel
    def square_norms(self, weight: Floats, out: Floats) -> None:
        for j in range(len(out)):
            column = self.columns[j]
            total = 0.0
            for i in range(len(weight)):
                total += weight[i] * column[i] * column[i]
            out[j] = total

    @kernel
    def add_gram(self, rows: Indices, weight: Floats, gram: Floats) -> None:
        columns = self.columns
        if len(columns) > 8 and len(rows) > 8:
            for start in range(0, len(rows), _GRAM_BLOCK):
                stop = start + _GRAM_BLOCK
                _add_gram_block(columns, rows[start:stop], weight[start:stop], gram)
            return
        for j in range(len(columns)):
            for k in range(j + 1):
                total = 0.0
                for m in range(len(rows)):
                    total += weight[m] * columns[j, rows[m]] * columns[k, rows[m]]
                gram[j, k] += total

    def take_columns(self, columns: Indices, constant: bool = True) -> "Dense":
        taken = self.columns.take(np.append(columns, -1), axis=0)
        taken[-1] *= constant
        return Dense(taken)


@kernel
def _add_gram_block(columns: Floats, rows: Indices, weight: Floats, gram: Floats) -> None:
    """Works in 2 × 4 tiles, so that each value loaded serves several products."""
    size, n_rows = len(columns), len(rows)
    plain, weighted = np.zeros((size + 3, n_rows)), np.zeros((size + 3, n_rows))
    for j in range(size):
        for m in range(n_rows):
            plain[j, m] = columns[j, rows[m]]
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
