"""Merging the columns that occur in only one row, as most words of a text do.

One column can stand for all the lone columns of a row. Under L2 they always move in proportion;
under L1 only the cheapest is ever needed. The smaller problem has the same objective, dual and
gap, and its coefficients fit in the processor's cache.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from regtune.common.arrays import Mask
from regtune.data.matrices import Sparse
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.solvers.presolve.merged import Merged
from regtune.solvers.problem import Problem


def find_lone_columns(problem: Problem) -> Mask:
    """The penalized features of a sparse X that occur in one row, or in none."""
    assert isinstance(problem.X, Sparse)
    n_features = problem.X.shape[1] - 1
    counts = np.bincount(problem.X.features.indices, minlength=n_features)
    return (counts <= 1) & ~problem.penalty.unpenalized[:n_features]


def merge_lone_columns(problem: Problem, is_lone: Mask, is_lasso: bool) -> Merged:
    """Under a lasso or a ridge that all lanes share. Each row gets a new column, of unit cost."""
    assert isinstance(problem.X, Sparse)
    assert isinstance(problem.penalty, ElasticNetPenalty)
    X = problem.X.features
    n_rows, width = problem.X.shape
    cost = problem.penalty.unit_costs()[:width]
    entries = (is_lone[X.indices] & (X.data != 0)).nonzero()[0]
    lone = X.indices[entries]
    values = X.data[entries].astype(np.float64)
    rows = np.searchsorted(X.indptr, entries, side="right") - 1

    # A new column's entry is the most that a unit of penalty can move its row.
    multiple = np.zeros(width)
    if is_lasso:
        per_cost = np.abs(values) / cost[lone]
        merged = np.zeros(n_rows)
        np.maximum.at(merged, rows, per_cost)
        best = (per_cost == merged[rows]).nonzero()[0]
        best = best[np.unique(rows[best], return_index=True)[1]]
        multiple[lone[best]] = merged[rows[best]] / values[best]
    else:
        merged = np.sqrt(np.bincount(rows, values**2 / cost[lone], n_rows))
        multiple[lone] = values / merged[rows] / cost[lone]

    kept = (~is_lone).nonzero()[0]
    place = np.zeros(width, dtype=np.int64)
    place[kept] = np.arange(len(kept))
    place[lone] = len(kept) + rows
    place[-1] = len(kept) + n_rows
    share = np.zeros(width)
    share[lone] = values / merged[rows]
    multiple[kept] = multiple[-1] = share[kept] = share[-1] = 1.0

    columns = sparse.hstack([X[:, kept], sparse.diags_array(merged, format="csr")], format="csr")
    cost = np.concatenate([cost[kept], np.ones(n_rows), cost[-1:]])
    if is_lasso:
        penalty = ElasticNetPenalty.unbounded(l1=cost, l2=np.zeros(cost.shape))
    else:
        penalty = ElasticNetPenalty.unbounded(l1=np.zeros(cost.shape), l2=cost)
    smaller = replace(
        problem,
        X=Sparse(columns, problem.X.constant),
        penalty=penalty.for_outputs(problem.n_outputs),
        memo={},
    )
    return Merged(smaller, place, multiple, share)
