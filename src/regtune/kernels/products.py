"""Products with a sparse matrix, stored by rows, whose last column is an implicit constant.

Indices are unsigned, which spares the check for negative ones, and rise within each row.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.kernels.compiler import kernel
from regtune.kernels.simd import any_positive, gather, load, scatter, store, zeros_for


class Compressed(NamedTuple):
    """A CSR or CSC array."""

    values: Floats
    indices: Indices
    #: Where each row, or column, begins.
    starts: Indices


@kernel
def multiply(X: Compressed, constant: float, coef: Floats, packed: Floats, out: Floats) -> None:
    """out = X coef, in each lane. `packed` has room for the coefficients."""
    values, columns, starts = X
    one = np.uint64(1)
    for j in range(len(packed)):
        store(packed, j, gather(packed, j, coef))
    intercept = constant * load(packed, len(packed) - 1)
    for i in range(out.shape[1]):
        # Two sums, so that an addition need not wait for the one before.
        k = starts[i]
        stop = starts[i + 1]
        even = intercept
        odd = zeros_for(packed)
        while k + one < stop:
            even = even + values[k] * load(packed, columns[k])
            odd = odd + values[k + one] * load(packed, columns[k + one])
            k += one + one
        if k < stop:
            even = even + values[k] * load(packed, columns[k])
        scatter(out, i, even + odd)


@kernel
def correlate(X: Compressed, constant: float, vectors: Floats, packed: Floats, out: Floats) -> None:
    """out = Xᵀ vectors, in each lane."""
    values, columns, starts = X
    total = zeros_for(packed)
    for j in range(len(packed)):
        store(packed, j, total)
    for i in range(vectors.shape[1]):
        vector = gather(packed, i, vectors)
        total = total + vector
        if any_positive(abs(vector)):
            for k in range(starts[i], starts[i + 1]):
                store(packed, columns[k], load(packed, columns[k]) + values[k] * vector)
    store(packed, len(packed) - 1, constant * total)
    for j in range(len(packed)):  # A row of NaN was skipped, but must show.
        scatter(out, j, load(packed, j) + 0.0 * total)


@kernel
def add_gram(X: Compressed, constant: float, rows: Indices, weight: Floats, gram: Floats) -> None:
    """Add Σₘ weight[m] x xᵀ, for x = X[rows[m]], to the symmetric `gram`."""
    values, columns, starts = X
    last = gram[len(gram) - 1]
    for m in range(len(rows)):
        start = starts[rows[m]]
        last[len(gram) - 1] += weight[m] * constant
        for k in range(start, starts[rows[m] + 1]):
            line = gram[columns[k]]
            factor = weight[m] * values[k]
            last[columns[k]] += factor * constant
            for other in range(start, k + np.uint64(1)):
                line[columns[other]] += factor * values[other]
    for first in range(0, len(gram), 8):  # A cache line of each lower row at a time.
        for i in range(first + 1, len(gram)):
            for j in range(first, first + 8 if first + 8 < i else i):
                gram[j, i] = gram[i, j]
