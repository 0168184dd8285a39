"""Merging the columns that occur in only one row, as most words of a text do.

One column can stand for all the lone columns of a row. Under L2 they always move in proportion;
under L1 only the cheapest is ever needed. The smaller problem has the same objective, dual and
gap, and its coefficients fit in the processor's cache.
"""

from dataclasses import dataclass, replace

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.kernels.compiler import kernel
from regtune.kernels.penalty import Penalty
from regtune.kernels.sparse import Sparse
from regtune.solvers.problem import Problem, State, Trace


@dataclass(frozen=True)
class Merged:
    problem: Problem
    #: For each original coefficient: the merged one it belongs to, and its multiple of that one.
    place: Indices
    multiple: Floats
    #: For each original column: its multiple of the merged column.
    share: Floats

    def compress(self, state: State) -> State:
        """The point of the merged problem with the same predictions."""
        coef = np.bincount(self.place, self.share * state.coef, self.problem.X.shape[1])
        return State(coef.astype(np.float64), state.dual)

    def expand(self, features: Indices, trace: Trace) -> tuple[Indices, Trace]:
        """A stretch of the merged problem's path, on the original features."""
        position = np.full(self.problem.X.shape[1], -1)
        position[features], position[-1] = np.arange(len(features)), len(features)
        position = position[self.place]
        original = np.flatnonzero((position >= 0) & (self.multiple != 0))
        coefs = trace.coefs.take(position[original], axis=1)
        coefs *= self.multiple[original]
        return original[:-1], trace._replace(coefs=coefs)


def merge_lone_columns(problem: Problem) -> Merged | None:
    """None unless X is sparse, the penalty is pure L1 or L2, and half the columns would go."""
    X, (l1, l2, positive) = problem.X, problem.penalty
    if (
        not isinstance(X, Sparse)
        or problem.n_classes > 1
        or positive.any()
        or (l1.any() and l2.any())
    ):
        return None
    is_l1, cost = bool(l1.any()), l1 + l2
    counts = X.count_by_column(np.ones(X.shape[0]))[:-1]
    shared = np.flatnonzero((counts > 1) | (cost[:-1] == 0))
    n_rows, width = X.shape[0], len(shared) + X.shape[0]
    if 2 * width > X.n_features:
        return None

    place, multiple = np.zeros(len(cost), dtype=np.int64), np.zeros(len(cost))
    place[shared], place[-1] = np.arange(len(shared)), width
    multiple[shared] = multiple[-1] = 1.0
    share, room = multiple.copy(), int(counts[shared].sum()) + n_rows
    values, indices = np.empty(room), np.empty(room, dtype=np.int32)
    pointers = np.zeros(n_rows + 1, dtype=np.int64)
    _merge(X, cost, is_l1, len(shared), (place, multiple, share), (values, indices, pointers))
    cost = np.concatenate([cost[shared], np.ones(n_rows), cost[-1:]])
    penalty = Penalty(cost * is_l1, cost * (not is_l1), np.zeros(width + 1, dtype=bool))
    merged = Sparse.view(values, indices, pointers, width, X.constant)
    return Merged(replace(problem, X=merged, penalty=penalty), place, multiple, share)


@kernel
def _merge(
    X: Sparse,
    cost: Floats,
    is_l1: bool,
    n_shared: int,
    mapping: tuple[Indices, Floats, Floats],
    merged: tuple[Floats, Indices, Indices],
) -> None:
    """On entry, `mapping` is filled in for all but the lone columns, whose share is 0."""
    (place, multiple, share), (values, indices, ends), count = mapping, merged, 0
    for i in range(len(X.starts)):
        size, cheapest = 0.0, -1  # The size is the most that a unit of penalty can move the row.
        for k in range(X.starts[i], X.stops[i]):
            j, value = X.indices[k], X.values[k]
            if share[j] != 0.0:
                values[count], indices[count] = value, place[j]
                count += 1
            elif not is_l1:
                size += value * value / cost[j]
            elif abs(value) / cost[j] > size:
                size, cheapest = abs(value) / cost[j], j
        size = size if is_l1 else np.sqrt(size)
        for k in range(X.starts[i], X.stops[i]):
            j, value = X.indices[k], X.values[k]
            if share[j] == 0.0 and size > 0.0:
                place[j], share[j] = n_shared + i, value / size
                if j == cheapest or not is_l1:
                    multiple[j] = size / value if is_l1 else share[j] / cost[j]
        values[count], indices[count] = size, n_shared + i
        count += 1
        ends[i + 1] = count
