"""The Cholesky factor L of a matrix whose rows come and go. Its diagonal is stored inverted.

`active` lists the rows of the whole matrix that the factor holds.
"""

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.kernels.compiler import callee, kernel


@kernel
def gather(matrix: Floats, active: Indices, shift: Floats, out: Floats) -> None:
    """For LAPACK to factor: the lower triangle, plus diag(shift), and the identity beyond."""
    for i in range(len(out)):
        row = out[i]
        entries = matrix[active[i] if i < len(active) else 0]
        for k in range(i + 1):
            row[k] = entries[np.uint64(active[k])] if i < len(active) else 0.0
        row[i] += shift[i] if i < len(active) else 1.0


@callee
def append_rows(
    factor: Floats,
    active: Indices,
    first: int,
    size: int,
    matrix: Floats,
    ridge: Floats,
    damping: Floats,
) -> None:
    """Those from `first` on. Reading the factor takes the time, so four share a reading."""
    for i in range(first, size):
        row = factor[i]
        entries = matrix[active[i]]
        for k in range(i + 1):
            row[k] = entries[active[k]]
    n_solved = 0
    for i in range(first, size):
        row = factor[i]
        pivot = factor[i, i]
        if (i - first) % 4 == 0:
            n_solved = i if i + 4 <= size else 0
            for k in range(n_solved):
                a = b = c = d = 0.0
                for m in range(k):
                    entry = factor[k, m]
                    a += entry * row[m]
                    b += entry * factor[i + 1, m]
                    c += entry * factor[i + 2, m]
                    d += entry * factor[i + 3, m]
                totals = a, b, c, d
                for m in range(4):
                    factor[i + m, k] = (factor[i + m, k] - totals[m]) * factor[k, k]
        _substitute_forward(factor, n_solved, i, row)
        for k in range(i):
            pivot -= row[k] * row[k]
        shift = ridge[active[i]] + damping[active[i]] + 1e-300
        row[i] = 1.0 / np.sqrt(shift + (pivot if pivot > 0.0 else 0.0))


@callee
def delete_row(
    factor: Floats, active: Indices, position: int, size: int, cosines: Floats, sines: Floats
) -> None:
    """Givens rotations remove the entries that this leaves above the diagonal."""
    for i in range(position, size):
        active[i] = active[i + 1]
        row = factor[i]
        below = factor[i + 1]
        for k in range(position):
            row[k] = below[k]
        carried = below[position]
        for k in range(np.uint64(position), np.uint64(i)):
            entry = below[k + np.uint64(1)]
            row[k] = cosines[k] * carried + sines[k] * entry
            carried = cosines[k] * entry - sines[k] * carried
        diagonal = 1.0 / below[i + 1]
        row[i] = 1.0 / np.sqrt(carried * carried + diagonal * diagonal)
        cosines[i] = carried * row[i]
        sines[i] = diagonal * row[i]


@callee
def solve(factor: Floats, size: int, vector: Floats) -> None:
    """vector ← (L Lᵀ)⁻¹ vector."""
    _substitute_forward(factor, 0, size, vector)
    for i in range(size - 1, -1, -1):
        value = vector[i] = vector[i] * factor[i, i]
        for k in range(i):
            vector[k] -= value * factor[i, k]


@callee
def _substitute_forward(factor: Floats, n_solved: int, size: int, vector: Floats) -> None:
    """vector ← L⁻¹ vector, of which the first entries are solved for already."""
    for i in range(n_solved, size):
        total = 0.0
        for k in range(i):
            total += factor[i, k] * vector[k]
        vector[i] = (vector[i] - total) * factor[i, i]
