"""Working sets for L1 problems with many columns, of which few are active.

A stretch of the path is solved on the columns most likely to matter in any lane. Matrix products
then check all its dual points against every column, which costs little more than checking one.
Where no other column exceeds its bound, the dual point is feasible for the whole problem, and the
gap of the small problem is the true gap. A lane resumes from its first point that fails.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regtune.arrays import Floats, Indices, Mask
from regtune.data.matrices import Dense
from regtune.solvers.control import stop_if_halted
from regtune.solvers.problem import Method, Problem, Trace

_MAX_POINTS = 16
#: A stretch ends at no less than this share of its first strength. A long one needs more columns,
#: but a dense X checks many points almost as quickly as one.
_SPARSE_REACH, _DENSE_REACH = 0.78, 0.55
_SPARE_COLUMNS = 100


def screened_path(
    problem: Problem, strengths: Floats, coef: Floats, dual: Floats, solve: Method
) -> Iterator[tuple[Indices, Trace]]:
    """Yield consecutive stretches, each with the features that its coefficients belong to."""
    problem.loss.value_at(problem.predict(coef))
    demand, _ = _check(problem, problem.loss.residual[:, None], strengths[:, :1], np.arange(0))
    always = ~problem.penalty.selects[: len(demand)]
    reach = _DENSE_REACH if isinstance(problem.X, Dense) else _SPARSE_REACH
    features: Indices = np.arange(len(demand))
    trace = Trace.starting(strengths[:, :0], coef, dual)
    while strengths.size:
        most = min(_MAX_POINTS, 1 + max(problem.X.n_stored, 2**21) // dual.size)
        count = np.count_nonzero(strengths[0, :most] >= reach * strengths[0, 0])
        stretch, strengths = strengths[:, :count], strengths[:, count:]
        fresh = Trace.starting(stretch, trace.coef, trace.dual, keep_duals=True)
        trace = replace(fresh, strength=trace.strength, trend=trace.trend)
        required, is_used = always.copy(), _used_features(trace, features)
        required[features] |= is_used.any(axis=0)
        while (trace.position < count).any():  # The set only grows, so this ends.
            spare = _SPARE_COLUMNS + int(_used_features(trace, features).sum(axis=1).max())
            chosen = _working_set(problem, required, spare, demand)
            trace, features = _moved(trace, features, chosen), chosen
            first = trace.position.min()
            solve(problem.take(features), trace)
            stop_if_halted(problem.control.halt)
            if len(features) < len(demand):
                unchecked = trace.duals[:, first:], stretch[:, first:]
                demand, fails = _check(problem, *unchecked, features)
                lanes = np.flatnonzero(fails.any(axis=1))
                _rewind(trace, lanes, first + fails[lanes].argmax(axis=1))
                required[features] = True
        yield features, trace


def _used_features(trace: Trace, features: Indices) -> Mask:
    """(lanes, features)."""
    return (trace.coef != 0).reshape(len(trace.coef), -1, len(features) + 1)[..., :-1].any(axis=1)


def _check(
    problem: Problem, duals: Floats, strengths: Floats, features: Indices
) -> tuple[Floats, Mask]:
    """How near each feature is to entering, in any lane; and which points need another one."""
    width, fails = problem.X.shape[1], np.zeros(strengths.shape, dtype=bool)
    demand = np.zeros(width)
    for k, correlation in enumerate(_correlations(problem, duals)):
        strength, each = strengths[:, k], problem.penalty.demand(correlation)
        if problem.n_outputs > 1:
            each = each.reshape(len(each), -1, width).max(axis=1)
        is_last = k == strengths.shape[1] - 1
        if is_last:
            np.maximum(demand, (each / strength[:, None]).max(axis=0), out=demand)
        each[:, features] = each[:, -1] = 0.0
        fails[:, k] = each.max(axis=1) > strength
        if fails[:, k].any() and not is_last:
            np.maximum(demand, (each / strength[:, None]).max(axis=0), out=demand)
    return demand[:-1], fails


def _correlations(problem: Problem, duals: Floats) -> Iterator[Floats]:
    """Point by point. With a dense X, a larger product is a faster one."""
    together = 4 if isinstance(problem.X, Dense) else 1
    for start in range(0, duals.shape[1], together):
        product = problem.X.correlate(np.ascontiguousarray(duals[:, start : start + together]))
        yield from product.reshape(len(duals), -1, problem.size).swapaxes(0, 1)


def _working_set(problem: Problem, required: Mask, spare: int, demand: Floats) -> Indices:
    if np.count_nonzero(required) + spare >= len(demand):
        return np.arange(len(demand))
    chosen = required.copy()
    chosen[np.argpartition(np.where(required, -np.inf, demand), -spare)[-spare:]] = True
    return problem.penalty.completed(chosen).nonzero()[0]


def _rewind(trace: Trace, lanes: Indices, points: Indices) -> None:
    trace.position[lanes], trace.strength[lanes] = points, trace.strengths[lanes, points]
    trace.coef[lanes], trace.dual[lanes] = trace.coefs[lanes, points], trace.duals[lanes, points]


def _moved(trace: Trace, old: Indices, new: Indices) -> Trace:
    """The same path, on other features."""
    _, source, target = np.intersect1d(old, new, assume_unique=True, return_indices=True)
    source, target = np.append(source, -1), np.append(target, -1)

    def move(vectors: Floats, is_blank: bool = False) -> Floats:
        by_output = vectors.reshape(-1, len(old) + 1)
        out = np.zeros((len(by_output), len(new) + 1))
        if not is_blank:
            out[:, target] = by_output[:, source]
        return out.reshape(*vectors.shape[:-1], -1)

    coefs = move(trace.coefs, is_blank=not trace.n_iter.any())
    return replace(trace, coefs=coefs, coef=move(trace.coef), trend=move(trace.trend))
