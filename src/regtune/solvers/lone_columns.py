"""Merging the columns that occur in only one row, as most words of a text do.

One column can stand for all the lone columns of a row. Under L2 they always move in proportion;
under L1 only the cheapest is ever needed. The smaller problem has the same objective, dual and
gap, and its coefficients fit in the processor's cache.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from regtune.common import routes
from regtune.common.arrays import Floats, Indices
from regtune.data.matrices import Sparse
from regtune.penalties.separable import Penalty
from regtune.solvers.problem import Problem, Trace


@dataclass(frozen=True)
class Merged:
    problem: Problem
    #: For each original coefficient: the merged one it belongs to, and its multiple of that one.
    place: Indices
    multiple: Floats
    #: For each original column: its multiple of the merged column.
    share: Floats

    def compress(self, coef: Floats) -> Floats:
        """The point of the merged problem with the same predictions."""
        vectors, width = coef.reshape(-1, len(self.place)), self.problem.X.shape[1]
        merged = [np.bincount(self.place, self.share * vector, width) for vector in vectors]
        return np.reshape(merged, (len(coef), -1))

    def expand(self, features: Indices, trace: Trace) -> tuple[Indices, Trace]:
        """A stretch of the merged problem's path, on the original features."""
        position = np.full(self.problem.X.shape[1], -1)
        position[features], position[-1] = np.arange(len(features)), len(features)
        position = position[self.place]
        original = np.flatnonzero((position >= 0) & (self.multiple != 0))
        coefs = trace.coefs.reshape(-1, len(features) + 1).take(position[original], axis=1)
        coefs *= self.multiple[original]
        return original[:-1], replace(trace, coefs=coefs.reshape(*trace.gaps.shape, -1))


def merge_lone_columns(problem: Problem) -> Merged | None:
    """None unless X is sparse, all lanes have one pure L1 or L2 penalty, and many columns go."""
    penalty, (n_rows, width) = problem.penalty, problem.X.shape
    is_l1 = penalty.is_pure_l1 and penalty.is_separable and not penalty.is_bounded.any()
    if not isinstance(problem.X, Sparse) or not (is_l1 or penalty.is_smooth) or penalty.l1.ndim > 1:
        return None
    X, cost = problem.X.features, (penalty.l1 + penalty.l2)[:width]
    is_lone = (np.bincount(X.indices, minlength=width - 1) <= 1) & (cost[:-1] > 0)
    shared = (~is_lone).nonzero()[0]
    if not routes.MERGED_COLUMNS.admits((len(shared) + n_rows) / width):
        return None

    entries = (is_lone[X.indices] & (X.data != 0)).nonzero()[0]
    lone, values = X.indices[entries], X.data[entries].astype(np.float64)
    rows = np.searchsorted(X.indptr, entries, side="right") - 1
    size = np.zeros(n_rows)  # The most that a unit of penalty can move each row.
    place, multiple, share = np.zeros(width, dtype=np.int64), np.zeros(width), np.zeros(width)
    if is_l1:
        reach = np.abs(values) / cost[lone]
        np.maximum.at(size, rows, reach)
        best = (reach == size[rows]).nonzero()[0]
        best = best[np.unique(rows[best], return_index=True)[1]]
        multiple[lone[best]] = size[rows[best]] / values[best]
    else:
        size = np.sqrt(np.bincount(rows, values**2 / cost[lone], n_rows))
        multiple[lone] = values / size[rows] / cost[lone]
    place[lone], share[lone] = len(shared) + rows, values / size[rows]
    place[shared], place[-1] = np.arange(len(shared)), len(shared) + n_rows
    multiple[shared] = multiple[-1] = share[shared] = share[-1] = 1.0

    merged = sparse.hstack([X[:, shared], sparse.diags_array(size, format="csr")], format="csr")
    cost = np.concatenate([cost[shared], np.ones(n_rows), cost[-1:]])
    unbounded = np.full(len(cost), np.inf)
    penalty = Penalty(cost * is_l1, cost * (not is_l1), -unbounded, unbounded)
    X, penalty = Sparse(merged, problem.X.constant), penalty.for_outputs(problem.n_outputs)
    return Merged(replace(problem, X=X, penalty=penalty), place, multiple, share)
