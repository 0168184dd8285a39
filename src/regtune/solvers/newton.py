"""Proximal Newton's method along a path, for any loss and penalty.

At each strength: extrapolate from the last two solutions, then repeat: minimize a quadratic model
plus the penalty, search along that step, and bound the gap. How the model is minimized is left to
a *stepper* (`exact_steps`, `coordinate_steps`, `matrix_free`). The same source runs compiled when
the stepper is, which tiny problems need, and as Python otherwise.

The dual point is the residual that the quadratic model predicts after the step. It meets the
model's optimality conditions, so it is feasible under L1 too, and the gap shrinks with the square
of the error. One step per strength is often enough.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from regtune.arrays import Floats
from regtune.kernels.compiler import kernel, portable
from regtune.kernels.gap import Objective, lower_bound, relative_gap
from regtune.kernels.vectors import add_scaled, assign, combine, dot
from regtune.solvers.control import Control
from regtune.solvers.problem import Problem, State, Trace

#: A line search ends when this share of the first slope is left.
_FLAT = 0.1
#: Changes in the objective below this share of it are rounding.
_ROUNDING = 1e-15
#: Steps without progress after which the gap is as small as arithmetic allows.
_PATIENCE = 12


class Iterate(NamedTuple):
    """The current point and scratch space: first by coefficient, then by row."""

    coef: Floats
    earlier: Floats
    trend: Floats  # See `State`.
    step: Floats
    correlation: Floats  # Xᵀ residual.
    f: Floats
    change: Floats  # X step.
    residual: Floats
    curvature: Floats
    dual: Floats
    trial: Floats

    @staticmethod
    def at(start: State) -> "Iterate":
        point = Iterate(*np.zeros((5, len(start.coef))), *np.zeros((6, len(start.dual))))
        point.coef[:], point.dual[:] = start.coef, start.dual
        point.trend[:] = 0.0 if start.trend is None else start.trend
        return point


def newton_path(
    make_stepper: Callable[[Problem], Any],
    problem: Problem,
    strengths: Floats,
    start: State,
    keep_duals: bool,
) -> Trace:
    stepper, trace = make_stepper(problem), Trace.blank(len(strengths), start, keep_duals)
    follow = follow_compiled if isinstance(stepper, tuple) else _follow
    objective, point = problem.objective(), Iterate.at(start)
    follow(objective, stepper, point, start.strength, strengths, problem.control, trace)
    return trace


def _follow(
    objective: Objective,
    stepper: Any,
    point: Iterate,
    previous: float,
    strengths: Floats,
    control: Control,
    trace: Trace,
) -> None:
    """`previous` is the strength at which the point was optimal, or NaN."""
    objective.X.multiply(point.coef, point.f)
    for k in range(len(strengths)):
        strength = strengths[k]
        objective.loss.relax(point.dual)
        objective.loss.derive(point.f, point.residual, point.curvature)
        assign(point.earlier, point.coef)
        fall = np.log(previous / strength) if previous > strength > 0.0 else 0.0
        if _extrapolate(objective.penalty, point, fall):
            objective.X.multiply(point.step, point.change)
            _search_line(objective, point, strength, 0.0)
        trace.gaps[k], trace.n_iter[k] = _descend(objective, stepper, point, strength, control)
        assign(trace.coefs[k], point.coef)
        assign(trace.duals[k % len(trace.duals)], point.dual)
        if control.halt[0] or (control.gives_up and not trace.gaps[k] <= control.tol):
            return
        if strength != previous:
            _note_trend(point, fall)
        previous = strength


follow_compiled = kernel(_follow)


@kernel
def _extrapolate(penalty: Any, point: Iterate, fall: float) -> bool:
    """Set the step that continues the trend, stopping each coefficient at 0; say if it moves."""
    coef, step, moves = point.coef, point.step, False
    for j in range(len(coef)):
        step[j] = fall * point.trend[j]
        if penalty.has_kink(j) & (coef[j] * (coef[j] + step[j]) <= 0.0):
            step[j] = -coef[j]
        moves |= step[j] != 0.0
    return moves


@kernel
def _note_trend(point: Iterate, fall: float) -> None:
    for j in range(len(point.coef)):
        point.trend[j] = (point.coef[j] - point.earlier[j]) / fall if fall > 0.0 else 0.0


@portable
def _descend(
    objective: Objective, stepper: Any, point: Iterate, strength: float, control: Control
) -> tuple[float, int]:
    """Iterate at one strength; return the gap and the number of steps."""
    X, loss = objective.X, objective.loss
    primal = _primal(objective, point, strength)
    gap, least_gap, idle, n_iter = np.inf, np.inf, 0, 0
    while n_iter < control.max_iter and idle < _PATIENCE and not control.halt[0]:
        n_iter += 1
        size = max(primal, objective.floor)
        X.correlate(point.residual, point.correlation)
        stepper.propose(objective, point, strength, size, control)
        X.multiply(point.step, point.change)
        loss.curve(stepper.curvature, point.change, point.trial)
        combine(point.dual, point.residual, -1.0, point.trial)

        length, foreseen = _search_line(objective, point, strength, _ROUNDING * size)
        progressed = length * foreseen > 100 * _ROUNDING * size
        if length < 1.0 and progressed and n_iter < control.max_iter:
            continue

        primal = _primal(objective, point, strength)
        if strength == 0.0:
            gap = abs(foreseen) / size if size > 0.0 else 0.0
            if gap <= control.tol * 1e-3:
                break
        else:
            bound, slack = lower_bound(objective, strength, point.coef, point.dual, point.step)
            gap = relative_gap(primal, bound, objective.floor)
            if gap <= control.tol:
                break
            # When the smoothing accounts for most of the gap, more steps would not close it.
            if (2.0 * slack < primal - bound or not progressed) and loss.tighten(point.residual):
                loss.derive(point.f, point.residual, point.curvature)
        idle = 0 if progressed or gap < 0.9 * least_gap else idle + 1
        least_gap = min(least_gap, gap)
    return gap, n_iter


@portable
def _primal(objective: Objective, point: Iterate, strength: float) -> float:
    return objective.loss.value(point.f) + strength * objective.penalty.value(point.coef)


@portable
def _search_line(
    objective: Objective, point: Iterate, strength: float, noise: float
) -> tuple[float, float]:
    """Move along the step, at most all the way; return the length and minus the first slope.

    It finds a root of the slope, which unlike the objective keeps its digits near the optimum.
    """
    loss = objective.loss
    penalty_slope, penalty_bend = objective.penalty.along(point.coef, point.step)
    first = strength * penalty_slope - dot(point.residual, point.change)
    if not first < noise:
        return 0.0, -first
    enough = _FLAT * abs(first) + noise
    low, high, length = 0.0, 1.0, 1.0
    for attempt in range(60):
        combine(point.trial, point.f, length, point.change)
        loss.derive(point.trial, point.residual, point.curvature)
        slope = strength * (penalty_slope + length * penalty_bend)
        slope -= dot(point.residual, point.change)
        if slope <= noise and (length == 1.0 or slope >= -enough):
            break
        loss.curve(point.curvature, point.change, point.trial)
        bend = strength * penalty_bend + dot(point.change, point.trial)
        # A small overshoot is fine only if the minimum is near, not far back across a plateau.
        if attempt == 59 or 0.0 < slope <= min(enough, _FLAT * length * bend):
            break
        low, high = (length, high) if slope < 0.0 else (low, length)
        length -= slope / bend if bend > 0.0 else np.inf
        if not low < length < high:
            length = np.sqrt(low * high) if low > 0.0 else high / 4.0 ** (1 + attempt // 2)
    add_scaled(point.coef, length, point.step)
    add_scaled(point.f, length, point.change)
    return length, -first
