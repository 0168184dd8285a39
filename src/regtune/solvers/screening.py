"""Working sets for L1 problems with many columns, of which few are active.

A stretch of the path is solved on the columns most likely to matter in any lane. Matrix products
then check all its dual points against every column, which costs little more than checking one.
Where no other column exceeds its bound, the dual point is feasible for the whole problem, and the
gap of the small problem is the true gap. A lane resumes from its first point that fails. For a
dense X, a bound in single precision first clears all but a few columns.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.matrices import Dense, RoughColumns
from regtune.penalties.separable import Penalty
from regtune.solvers.control import stop_if_halted
from regtune.solvers.problem import Method, Problem, Trace

_MAX_POINTS = 16
#: A stretch ends at no less than this share of its first strength. A long one needs more columns,
#: but a dense X checks many points almost as quickly as one.
_SPARSE_REACH, _DENSE_REACH = 0.78, 0.6
_SPARE_COLUMNS = 100


def screened_path(
    problem: Problem, strengths: Floats, coef: Floats, dual: Floats, solve: Method
) -> Iterator[tuple[Indices, Trace]]:
    """Yield consecutive stretches, each with the features that its coefficients belong to."""
    problem.loss.value_at(problem.predict(coef))
    rough = RoughColumns(problem.X.columns) if isinstance(problem.X, Dense) else None
    first_guess = problem.loss.residual[:, None], strengths[:, :1]
    demand, _ = _check(problem, rough, *first_guess, np.arange(0))
    always = ~problem.penalty.selects[: len(demand)]
    reach = _SPARSE_REACH if rough is None else _DENSE_REACH
    features: Indices = np.arange(len(demand))
    trace = Trace.starting(strengths[:, :0], coef, dual)
    while strengths.size:
        most = min(_MAX_POINTS, 1 + max(problem.X.n_stored, 2**21) // dual.size)
        # Once every column is in, more points need no more of them.
        is_whole = trace.length > 0 and len(features) == len(demand)
        weakest = strengths[0, 0] * reach ** (4 if is_whole else 1)
        count = np.count_nonzero(strengths[0, :most] >= weakest)
        stretch, strengths = strengths[:, :count], strengths[:, count:]
        fresh = Trace.starting(stretch, trace.coef, trace.dual, keep_duals=not is_whole)
        trace = replace(fresh, strength=trace.strength, trend=trace.trend)
        required, is_used = always.copy(), _used_features(trace, features)
        required[features] |= is_used.any(axis=0) | is_whole
        is_first = True
        while (trace.position < count).any():  # The set only grows, so this ends.
            most_used = _used_features(trace, features).sum(axis=1).max()
            spare = int(_SPARE_COLUMNS + most_used + required.sum() // 2)
            chosen = _working_set(problem, required, spare, demand)
            trace, features = _moved(trace, features, chosen), chosen
            first, lanes = trace.position.min(), (trace.position < count).nonzero()[0]
            solve(problem.take(features), trace)
            stop_if_halted(problem.control.halt)
            if len(features) < len(demand):
                unchecked = trace.duals[lanes, first:], stretch[lanes, first:]
                latest, fails = _check(problem.lanes(lanes), rough, *unchecked, features)
                demand = latest if is_first else np.maximum(demand, latest)
                failed = fails.any(axis=1)
                _rewind(trace, lanes[failed], first + fails[failed].argmax(axis=1))
                required[features], is_first = True, False
        yield features, trace


def _used_features(trace: Trace, features: Indices) -> Mask:
    """(lanes, features)."""
    return (trace.coef != 0).reshape(len(trace.coef), -1, len(features) + 1)[..., :-1].any(axis=1)


def _check(
    problem: Problem,
    rough: RoughColumns | None,
    duals: Floats,
    strengths: Floats,
    features: Indices,
) -> tuple[Floats, Mask]:
    """How near each feature is to entering, in any lane; and which points need another one."""
    suspects = np.arange(problem.X.shape[1] - 1)
    is_outside, nearness = np.isin(suspects, features, invert=True), np.zeros(len(suspects))
    X, penalty, n_outputs = problem.X, problem.penalty, problem.n_outputs
    if rough is not None:
        relative = (duals / strengths[..., None]).reshape(*strengths.shape, n_outputs, -1)
        most = rough.most_correlation(relative.swapaxes(0, 1)).reshape(len(duals), -1)
        for signed in (most, -most) if penalty.is_bounded.any() else (most,):
            nearness = np.maximum(nearness, _by_feature(penalty, signed, n_outputs).max(axis=0))
        suspects = penalty.completed(is_outside & ~(nearness <= 1)).nonzero()[0]
        X, penalty = X.take_features(suspects), penalty.take(problem.positions(suspects))
    fails, nearness[suspects] = np.zeros(strengths.shape, dtype=bool), 0.0
    for k, strength in enumerate(strengths.T if len(suspects) else ()):
        demand = _by_feature(penalty, X.correlate(duals[:, k]), n_outputs)
        demand /= strength[:, None]
        largest = demand.max(axis=0)
        fails[:, k] = (demand[:, (largest > 1) & is_outside[suspects]] > 1).any(axis=1)
        if fails[:, k].any() or k == strengths.shape[1] - 1:
            nearness[suspects] = np.maximum(nearness[suspects], largest)
    return nearness, fails


def _by_feature(penalty: Penalty, correlation: Floats, n_outputs: int) -> Floats:
    """The greatest demand of each feature's coefficients, as (lanes, features)."""
    demand = penalty.demand(correlation).reshape(len(correlation), n_outputs, -1)
    return (demand[:, 0] if n_outputs == 1 else demand.max(axis=1))[:, :-1]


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
