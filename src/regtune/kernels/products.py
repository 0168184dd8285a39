"""Products with a sparse matrix, stored by rows, whose last column is an implicit constant.

Indices are unsigned, which spares the check for negative ones, and rise within each row.
"""

from typing import TypeAlias

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.kernels.compiler import kernel
from regtune.kernels.simd import load, store, zeros_for

#: Values, their indices, and where each row or column begins.
Compressed: TypeAlias = tuple[Floats, Indices, Indices]


@kernel
def multiply(X: Compressed, constant: float, coef: Floats, out: Floats) -> None:
    """out = X coef, on packed lanes."""
    (values, columns, starts), one = X, np.uint64(1)
    intercept = constant * load(coef, len(coef) - 1)
    for i in range(len(out)):
        # Two sums, so that an addition need not wait for the one before.
        k, stop, even, odd = starts[i], starts[i + 1], intercept, zeros_for(out)
        while k + one < stop:
            even = even + values[k] * load(coef, columns[k])
            odd = odd + values[k + one] * load(coef, columns[k + one])
            k += one + one
        if k < stop:
            even = even + values[k] * load(coef, columns[k])
        store(out, i, even + odd)


@kernel
def correlate(X: Compressed, constant: float, vectors: Floats, out: Floats) -> None:
    """out += Xᵀ vectors, on packed lanes."""
    (values, columns, starts), total = X, zeros_for(out)
    for i in range(len(vectors)):
        vector = load(vectors, i)
        total = total + vector
        for k in range(starts[i], starts[i + 1]):
            store(out, columns[k], load(out, columns[k]) + values[k] * vector)
    store(out, len(out) - 1, constant * total)


@kernel
def add_gram(X: Compressed, constant: float, rows: Indices, weight: Floats, gram: Floats) -> None:
    """Add Σₘ weight[m] x xᵀ, for x = X[rows[m]], to the lower triangle of `gram`."""
    (values, columns, starts), last = X, gram[len(gram) - 1]
    for m in range(len(rows)):
        start = starts[rows[m]]
        last[len(gram) - 1] += weight[m] * constant
        for k in range(start, starts[rows[m] + 1]):
            line, factor = gram[columns[k]], weight[m] * values[k]
            last[columns[k]] += factor * constant
            for other in range(start, k + np.uint64(1)):
                line[columns[other]] += factor * values[other]
