"""Working sets for L1 problems with many columns, of which few are active.

A part of the path is solved on the columns most likely to matter in any lane, as under the strong
rules of Tibshirani et al. (2012). Matrix products then check the optimality (KKT) conditions of all
its points against every column, which costs little more than checking one. Where no other column
violates them, the dual point is feasible for the whole problem, and the gap of the small problem is
the true gap. A lane resumes from its first point that fails. For a dense X, a bound in single
precision first clears all but a few columns.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.matrices import Dense, RoughColumns
from regtune.penalties.penalty import Penalty
from regtune.solvers.control import stop_if_halted
from regtune.solvers.problem import Problem
from regtune.solvers.trace import PathSolver, Trace

_MAX_POINTS = 16
#: Entries of the dual points that are kept for one check, unless X has more.
_DUAL_ENTRIES = 2**21
#: A part ends at no less than this share of its first strength. A long one needs more columns, but
#: a dense X checks many points almost as quickly as one.
_SPARSE_FALL = 0.78
_DENSE_FALL = 0.6
_SPARE_COLUMNS = 100


def screened_path(
    problem: Problem, strengths: Floats, coef: Floats, dual: Floats, solve: PathSolver
) -> Iterator[tuple[Indices, Trace]]:
    """Yield consecutive parts of the path, each with the features that its coefficients are of."""
    checker = _Checker(problem)
    n_features = problem.X.shape[1] - 1
    residual = -problem.loss.at(problem.predict(coef)).gradient
    every = np.arange(problem.n_lanes)
    priority = checker.check(every, residual[:, None], strengths[:, :1], np.arange(0)).priority
    features: Indices = np.arange(n_features)
    trace = Trace.starting(strengths[:, :0], coef, dual)
    while strengths.size:
        # Once every column is in, more points need no more of them.
        is_whole = trace.length > 0 and len(features) == n_features
        count = _count_points(problem, strengths[0], dual.size, is_whole)
        fresh = Trace.starting(strengths[:, :count], trace.coef, trace.dual, not is_whole)
        trace = replace(fresh, strength=trace.strength, trend=trace.trend)
        strengths = strengths[:, count:]
        required = ~problem.penalty.selects[:n_features]
        required[features] |= _used_features(trace, features).any(axis=0) | is_whole

        is_first = True
        while trace.is_unfinished.any():  # The set only grows, so this ends.
            most_used = _used_features(trace, features).sum(axis=1).max()
            n_spare = int(_SPARE_COLUMNS + most_used + required.sum() // 2)
            chosen = _working_set(problem.penalty, required, n_spare, priority)
            trace = _moved(trace, features, chosen)
            features = chosen
            first = trace.position.min()
            lanes = trace.is_unfinished.nonzero()[0]
            solve(problem.take(features), trace)
            stop_if_halted(problem.control.halt)
            if len(features) < n_features:
                duals = trace.duals[lanes, first:]
                check = checker.check(lanes, duals, trace.strengths[lanes, first:], features)
                priority = check.priority if is_first else np.maximum(priority, check.priority)
                failed = check.fails.any(axis=1)
                _rewind(trace, lanes[failed], first + check.fails[failed].argmax(axis=1))
                required[features] = True
                is_first = False
        yield features, trace


class _Check(NamedTuple):
    #: Each feature's dual norm over λ, at its greatest in any lane. Above 1 it would enter.
    priority: Floats
    #: (lanes, points): whether a feature outside the working set would.
    fails: Mask


class _Checker:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.rough = RoughColumns(problem.X.columns) if isinstance(problem.X, Dense) else None

    def check(self, lanes: Indices, duals: Floats, strengths: Floats, features: Indices) -> _Check:
        """Of the (lanes, points) dual points that were found on some features."""
        X = self.problem.X
        penalty = self.problem.penalty.lanes(lanes)
        suspects = np.arange(X.shape[1] - 1)
        is_outside = np.isin(suspects, features, invert=True)
        priority: Floats = np.zeros(len(suspects))
        if self.rough is not None:
            priority = self._upper_bounds(self.rough, penalty, duals / strengths[..., None])
            suspects = penalty.whole_groups(is_outside & ~(priority <= 1)).nonzero()[0]
            priority[suspects] = 0.0
            X = X.take_features(suspects)
            penalty = penalty.take(self.problem.positions(suspects))

        fails = np.zeros(strengths.shape, dtype=bool)
        for k, strength in enumerate(strengths.T if len(suspects) else ()):
            ratios = self._by_feature(penalty, X.correlate(duals[:, k]))
            ratios /= strength[:, None]
            largest = ratios.max(axis=0)
            fails[:, k] = (ratios[:, (largest > 1) & is_outside[suspects]] > 1).any(axis=1)
            if fails[:, k].any() or k == strengths.shape[1] - 1:
                priority[suspects] = np.maximum(priority[suspects], largest)
        return _Check(priority, fails)

    def _upper_bounds(self, rough: RoughColumns, penalty: Penalty, duals: Floats) -> Floats:
        by_output = duals.reshape(*duals.shape[:2], self.problem.n_outputs, -1)
        most = rough.most_correlation(by_output.swapaxes(0, 1)).reshape(len(duals), -1)
        bounds = self._by_feature(penalty, most).max(axis=0)
        if penalty.has_bounds:  # A column may be free to move in one direction only.
            bounds = np.maximum(bounds, self._by_feature(penalty, -most).max(axis=0))
        return bounds

    def _by_feature(self, penalty: Penalty, correlation: Floats) -> Floats:
        """The greatest dual norm of each feature's coefficients, as (lanes, features)."""
        n_outputs = self.problem.n_outputs
        norms = penalty.dual_norms(correlation).reshape(len(correlation), n_outputs, -1)
        return (norms[:, 0] if n_outputs == 1 else norms.max(axis=1))[:, :-1]


def _count_points(problem: Problem, strengths: Floats, dual_size: int, is_whole: bool) -> int:
    """How many of the strengths make the next part."""
    most = min(_MAX_POINTS, 1 + max(problem.X.n_stored, _DUAL_ENTRIES) // dual_size)
    fall = _DENSE_FALL if isinstance(problem.X, Dense) else _SPARSE_FALL
    weakest = strengths[0] * fall ** (4 if is_whole else 1)
    return int(np.count_nonzero(strengths[:most] >= weakest))


def _used_features(trace: Trace, features: Indices) -> Mask:
    """(lanes, features)."""
    return (trace.coef != 0).reshape(len(trace.coef), -1, len(features) + 1)[..., :-1].any(axis=1)


def _working_set(penalty: Penalty, required: Mask, n_spare: int, priority: Floats) -> Indices:
    if np.count_nonzero(required) + n_spare >= len(priority):
        return np.arange(len(priority))
    chosen = required.copy()
    chosen[np.argpartition(np.where(required, -np.inf, priority), -n_spare)[-n_spare:]] = True
    return penalty.whole_groups(chosen).nonzero()[0]


def _rewind(trace: Trace, lanes: Indices, points: Indices) -> None:
    trace.position[lanes] = points
    trace.strength[lanes] = trace.strengths[lanes, points]
    trace.coef[lanes] = trace.coefs[lanes, points]
    trace.dual[lanes] = trace.duals[lanes, points]


def _moved(trace: Trace, old: Indices, new: Indices) -> Trace:
    """The same path, on other features."""
    _, source, target = np.intersect1d(old, new, assume_unique=True, return_indices=True)
    source = np.append(source, -1)
    target = np.append(target, -1)

    def move(vectors: Floats, is_blank: bool = False) -> Floats:
        by_output = vectors.reshape(-1, len(old) + 1)
        out = np.zeros((len(by_output), len(new) + 1))
        if not is_blank:
            out[:, target] = by_output[:, source]
        return out.reshape(*vectors.shape[:-1], -1)

    coefs = move(trace.coefs, is_blank=not trace.n_iter.any())
    return replace(trace, coefs=coefs, coef=move(trace.coef), trend=move(trace.trend))
