"""Gaussian elimination on a sparse Xᵀ diag(weight) X, for as long as it stays sparse.

The pivot is always the unknown with the fewest neighbours (Tinney and Walker's minimum degree).
Entries lie in the lower triangle of a square array, and `pattern` has a bit for each that may be
other than 0, in both its rows. Whatever is used up is set to 0, so the array never needs clearing.
"""

from typing import Any, NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.kernels.compiler import callee, kernel
from regtune.kernels.products import Compressed

_ONE = np.uint64(1)
#: The degree of an unknown that has been eliminated.
_GONE = 2**30


class System(NamedTuple):
    matrix: Floats
    #: With one more row, as scratch space.
    pattern: Indices
    degrees: Indices
    #: The pivots in turn, and then the unknowns that are left.
    order: Indices
    # Scratch space.
    neighbours: Indices
    entries: Floats

    @staticmethod
    def empty(size: int) -> "System":
        return System(
            matrix=np.zeros((size, size)),
            pattern=np.zeros((size + 1, -(-size // 64)), np.uint64),
            degrees=np.zeros(size, np.int32),
            order=np.zeros(size, np.uint32),
            neighbours=np.zeros(size, np.uint32),
            entries=np.zeros(size),
        )


@kernel
def assemble(X: Compressed, constant: float, weight: Floats, system: System) -> None:
    values, columns, starts = X
    matrix = system.matrix
    pattern = system.pattern
    last = np.uint64(len(matrix) - 1)
    marks = pattern[len(matrix)]
    for i in range(len(weight)):
        if weight[i] > 0.0:
            start = starts[i]
            stop = starts[i + 1]
            for word in range(len(marks)):
                marks[word] = 0
            _flip(marks, last)
            matrix[last, last] += weight[i] * constant
            for k in range(start, stop):
                line = matrix[columns[k]]
                factor = weight[i] * values[k]
                _flip(marks, np.uint64(columns[k]))
                matrix[last, columns[k]] += factor * constant
                for other in range(start, k + _ONE):
                    line[columns[other]] += factor * values[other]
            for k in range(start, stop + _ONE):
                bits = pattern[np.uint64(columns[k]) if k < stop else last]
                for word in range(len(marks)):
                    bits[word] |= marks[word]


@kernel
def eliminate(system: System, shift: Floats, vector: Floats, most_fill: float, rest: Floats) -> int:
    """Solve forward, with `shift` on the diagonal, until every unknown has more than the share
    `most_fill` of the others as neighbours. Returns how many are left; `rest` gets their matrix."""
    matrix, pattern, degrees, order, neighbours, entries = system
    for i in range(len(matrix)):
        matrix[i, i] += shift[i]
        degrees[i] = _count(pattern[i])
    left = len(matrix)
    while left:
        least = np.int32(_GONE)
        for i in range(len(degrees)):
            least = degrees[i] if degrees[i] < least else least
        if least > most_fill * left:
            break
        j = np.uint64(0)
        while degrees[j] != least:
            j += _ONE
        degrees[j] = _GONE
        order[len(matrix) - left] = j
        left = left - 1
        count = _row(system, j)
        own = pattern[j]
        pivot = matrix[j, j] if matrix[j, j] > shift[j] else shift[j]
        matrix[j, j] = pivot
        for k in range(count):
            line = matrix[neighbours[k]]
            bits = pattern[neighbours[k]]
            factor = entries[k] / pivot
            vector[neighbours[k]] -= factor * vector[j]
            for other in range(k + 1):
                line[neighbours[other]] -= factor * entries[other]
            for word in range(len(bits)):
                bits[word] |= own[word]
            _flip(bits, j)
            degrees[neighbours[k]] = _count(bits)

    others = order[len(matrix) - left :]
    count = 0
    for i in range(len(matrix)):
        if degrees[i] < _GONE:
            others[count] = i
            line = matrix[i]
            out = rest[count * left :]
            count += 1
            for k in range(count):
                out[k] = line[others[k]]
                line[others[k]] = 0.0
    return left


@kernel
def substitute(system: System, n_pivots: int, vector: Floats) -> None:
    """Solve backward, from the solution for the unknowns that were left."""
    matrix = system.matrix
    for place in range(n_pivots - 1, -1, -1):
        j = np.uint64(system.order[place])
        for k in range(_row(system, j)):
            other = np.uint64(system.neighbours[k])
            vector[j] -= system.entries[k] * vector[other]
            matrix[j if j > other else other, other if j > other else j] = 0.0
        vector[j] = vector[j] / matrix[j, j]
        matrix[j, j] = 0.0


@callee
def _row(system: System, j: Any) -> int:
    """List j's neighbours and its entries for them; return their count."""
    matrix = system.matrix
    pattern = system.pattern
    count = 0
    for word in range(pattern.shape[1]):
        bits = pattern[j, word]
        while bits:
            other = np.uint64(64 * word + _ones(~bits & (bits - _ONE)))
            system.neighbours[count] = other
            system.entries[count] = matrix[j if j > other else other, other if j > other else j]
            count = count + (other != j)
            bits = bits & (bits - _ONE)
    return count


@callee
def _flip(bits: Indices, j: Any) -> None:
    bits[j >> np.uint64(6)] ^= _ONE << (j & np.uint64(63))


@callee
def _count(bits: Indices) -> int:
    total = 0
    for word in range(len(bits)):
        total += _ones(bits[word])
    return total


@callee
def _ones(word: Any) -> int:
    """The compiler knows this loop as one instruction."""
    count = 0
    while word:
        count = count + 1
        word = word & (word - _ONE)
    return count
