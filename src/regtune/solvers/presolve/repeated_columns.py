"""Merging columns that are exact copies, as many indicators and chemical fingerprints are.

Only the sum of their coefficients reaches the loss. Under a lasso the first takes all of it, and
with any ridge they take equal parts, so the smaller problem has the same objective, dual and gap.
Left in, the copies would tie at every step, and make each factor singular.
"""

from dataclasses import replace

import numpy as np

from regtune.common.arrays import Indices
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.solvers.presolve.merged import Merged
from regtune.solvers.problem import Problem

#: The sums of two copies may differ by this share, since they are not added in the same order.
_ROUNDING = 1e-9


def guess_originals(problem: Problem) -> Indices:
    """For each feature, the first that has the same product with a random vector."""
    n_rows, width = problem.X.shape
    sums = problem.X.correlate(np.random.default_rng(0).random((1, n_rows)))[0, :-1]
    order = sums.argsort()
    is_new = np.append(True, np.diff(sums[order]) > _ROUNDING * np.abs(sums[order[1:]]))
    firsts = np.minimum.reduceat(order, np.flatnonzero(is_new))
    originals = np.empty(width - 1, dtype=np.int64)
    originals[order] = firsts[is_new.cumsum() - 1]
    return originals


def merge_repeated_columns(problem: Problem, guesses: Indices) -> Merged:
    """Those that do equal their guessed original, and have its penalty, in every lane."""
    penalty = problem.penalty
    assert isinstance(penalty, ElasticNetPenalty)
    originals = np.arange(problem.X.shape[1])
    copies = np.flatnonzero((guesses != originals[:-1]) & ~penalty.unpenalized[: len(guesses)])
    copies = copies[penalty.are_alike(copies, guesses[copies])]
    copies = copies[problem.X.are_equal(copies, guesses[copies])]
    originals[copies] = guesses[copies]

    kept, place, counts = np.unique(originals, return_inverse=True, return_counts=True)
    multiple = np.ones(len(place))
    if penalty.has_ridge:
        multiple /= counts[place]
    else:
        multiple[copies] = 0.0
    smaller = problem.take(kept[:-1])
    assert isinstance(smaller.penalty, ElasticNetPenalty)
    of_sums = smaller.penalty.of_equal_parts(np.tile(counts, problem.n_outputs))
    return Merged(replace(smaller, penalty=of_sums, memo={}), place, multiple, np.ones(len(place)))
