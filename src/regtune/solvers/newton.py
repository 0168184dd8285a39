"""Proximal Newton's method along a path (Lee, Sun and Saunders 2014), for any loss and penalty.

    minimize over β:   L(Xβ + offset) + λ Ω(β)

At each strength it extrapolates from the last two solutions, and then repeats three things: an
inner solver minimizes the loss's quadratic model plus the penalty, a line search moves along that
step, and the certificate bounds the gap. One step per strength is often enough. All lanes take
each step together, but a lane moves on as soon as it is certified.

The rows may be in memory or on Dask; the `Objective` hides which.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Mask, quotient
from regtune.kernels.vectors import move_along
from regtune.penalties.penalty import Chord
from regtune.solvers.inner.interface import InnerSolver, Iterate, Step
from regtune.solvers.line_search import Line, Search, search_line
from regtune.solvers.objective import Objective
from regtune.solvers.trace import Trace

#: Changes in the objective below this share of it are rounding.
_ROUNDING = 1e-15
#: A step has made progress if it gains so many times that, or cuts the least gap to this share.
_REAL_GAIN = 100
_REAL_CUT = 0.9
#: Steps without progress after which `tol` itself is enough, and after which the gap is as small as
#: arithmetic allows.
_STRICT_PATIENCE = 3
_PATIENCE = 12
#: Over X, in each step, beside those of the inner solver.
_PASSES_PER_STEP = 4
#: Without a gap to go by, the predicted gain must fall to this share of `tol`.
_UNCERTIFIED_SHARE = 1e-3
#: Steps within which a fit with a finite optimum ends, unless the damping holds it back.
_UNDAMPED_STEPS = 30
#: Wolfe's constant for the extrapolation, which need not be exact.
_PREDICTOR_WOLFE = 0.5
#: Of the tolerance, what aiming inside the ball may use up; and of the strength, the most inset.
_INSET_SHARE = 0.5
_MOST_INSET = 1e-3


class NewtonSettings(NamedTuple):
    #: The line search ends when this share of the first slope is left.
    wolfe: float
    #: False for a smooth loss without a penalty, which has no duality gap.
    is_certified: bool
    #: Whether such a fit may have no finite optimum.
    may_diverge: bool
    #: Whether the dual is linear in θ's scale, as for a loss with kinks under a norm.
    has_linear_dual: bool
    #: Whether θ can only be −∇L, which costs the gap any share by which it is scaled into the
    #: norm's ball. Steps then aim at a slightly weaker strength, whose θ lies inside.
    aims_inside: bool


def newton_path(
    objective: Objective, inner: InnerSolver, settings: NewtonSettings, trace: Trace
) -> None:
    """Advance every lane to the end of its path, unless the budget runs out."""
    newton = _Newton(objective, inner, settings, trace)
    iterate = newton.iterate
    control = objective.control
    starting = iterate.active.copy()
    while iterate.active.any() and not control.halt[0]:
        if starting.any():
            newton.start_next_strength(starting)
        finished = newton.take_step()
        if control.budget < np.inf:
            has_given_up = finished | (newton.passes > control.budget)
            if (iterate.active & has_given_up & ~(newton.gap <= control.tol)).any():
                return
        if finished.any():
            trace.record(
                finished, newton.strength, iterate.coef, objective.dual, newton.gap, iterate.n_iter
            )
            iterate.active = trace.is_unfinished
        starting = finished & iterate.active


class _Newton:
    """The iterate, and each lane's progress at its strength."""

    def __init__(
        self, objective: Objective, inner: InnerSolver, settings: NewtonSettings, trace: Trace
    ) -> None:
        self.objective = objective
        self.inner = inner
        self.settings = settings
        self.trace = trace
        n_lanes = len(trace.coef)
        self.iterate = Iterate(
            coef=trace.coef.copy(),
            strength=np.ones(n_lanes),
            scale=objective.floor,
            tolerance=objective.floor,
            n_iter=np.zeros(n_lanes, dtype=np.int64),
            active=trace.is_unfinished,
        )
        #: Those of the fits. The iterate's own are what the steps aim at.
        self.strength = np.ones(n_lanes)
        self.gap = np.ones(n_lanes)
        self.least_gap = np.ones(n_lanes)
        self.passes = np.zeros(n_lanes, dtype=np.int64)
        self.n_stalled = np.zeros(n_lanes, dtype=np.int64)

    def start_next_strength(self, lanes: Mask) -> None:
        """The predictor: move along the trend of the path."""
        iterate = self.iterate
        trace = self.trace
        self.strength[lanes] = trace.strengths[lanes, trace.position[lanes]]
        iterate.strength[lanes] = self.strength[lanes]
        iterate.n_iter[lanes] = self.passes[lanes] = self.n_stalled[lanes] = 0
        self.least_gap[lanes] = self.gap[lanes] = np.inf
        self.objective.restart(lanes)
        direction = (lanes * trace.fall_to(self.strength))[:, None] * trace.trend
        if direction.any():
            self.objective.penalty.stop_at_kinks(iterate.coef, direction)
            line = self.objective.line(Step(direction))
            self._move(line, direction, lanes, noise=0.0, wolfe=_PREDICTOR_WOLFE)
        self._measure()

    def take_step(self) -> Mask:
        """One Newton step. Returns the lanes that have finished with their strength."""
        iterate = self.iterate
        objective = self.objective
        step = self.inner.step(iterate, objective.model(iterate.active))
        line = objective.line(step)
        noise = _ROUNDING * iterate.scale
        search = self._move(line, step.direction, iterate.active, noise, self.settings.wolfe)
        iterate.n_iter += 1
        self.passes += step.passes + _PASSES_PER_STEP

        has_progressed = search.length * search.predicted_gain > _REAL_GAIN * noise
        is_last = iterate.n_iter >= objective.control.max_iter
        # A shortened step leaves coefficients just off their kinks, and the dual point far off.
        due = iterate.active & ((search.length == 1.0) | ~has_progressed | is_last)
        if not step.may_be_last:
            due &= is_last
        if not due.any():
            return due
        if self.settings.is_certified:
            gap, is_met = self._certify(due, has_progressed)
        else:
            gap, is_met = self._judge_by_gain(search, line, is_last)
        self.gap[due] = gap[due]
        has_progressed |= gap < _REAL_CUT * self.least_gap
        self.n_stalled = np.where(has_progressed, 0, self.n_stalled + 1)
        np.fmin(self.least_gap, self.gap, out=self.least_gap)
        return due & (is_met | is_last | (self.n_stalled >= _PATIENCE))

    def _move(
        self, line: Line, direction: Floats, lanes: Mask, noise: Floats | float, wolfe: float
    ) -> Search:
        coef = self.iterate.coef
        penalty = self.objective.penalty
        chord = Chord(*(self.iterate.strength * part for part in penalty.chord(coef, direction)))
        search = search_line(line, chord, lanes, noise, wolfe)
        move_along(coef, search.length, direction, coef)
        penalty.project(coef)
        return search

    def _certify(self, lanes: Mask, has_progressed: Mask) -> tuple[Floats, Mask]:
        """The relative duality gap, and whether it is small enough."""
        iterate = self.iterate
        objective = self.objective
        dual = objective.dual_point(iterate.coef, lanes)
        gap = objective.certificate.gap(self.strength, iterate.coef, objective.loss_value, dual)
        self._measure()
        strictness = np.where(self.n_stalled > _STRICT_PATIENCE, 1, objective.strictness)
        is_met = gap.relative <= objective.control.tol * strictness
        # Where the loss accounts for most of the gap, that is the error of its smoothing.
        is_stuck = lanes & ~is_met & ((2 * gap.of_penalty < gap.absolute) | ~has_progressed)
        if is_stuck.any():
            objective.sharpen(is_stuck)
        return gap.relative, is_met

    def _judge_by_gain(self, search: Search, line: Line, is_last: Mask) -> tuple[Floats, Mask]:
        """Newton's decrement in place of the gap, or infinity if there seems to be no optimum."""
        iterate = self.iterate
        self._measure()
        decrement = np.abs(search.predicted_gain) / np.maximum(iterate.scale, 1e-300)
        is_met = decrement <= _UNCERTIFIED_SHARE * self.objective.control.tol
        if self.settings.may_diverge and (is_met | is_last).any():
            # A step that gains nothing and still moves a row far is on its way to infinity. Once
            # the damping outweighs the curvature that is left, step k shrinks to about 1 / k.
            far = np.where(iterate.n_iter < _UNDAMPED_STEPS, 0.1, 0.3 / iterate.n_iter)
            decrement[line.largest_change() > far] = np.inf
        return decrement, is_met

    def _measure(self) -> None:
        iterate = self.iterate
        objective = self.objective
        penalty = self.strength * objective.penalty.value(iterate.coef)
        primal = objective.loss_value + penalty
        iterate.scale = np.maximum(primal, objective.floor) * objective.strictness
        # Shrinking θ by a share costs the model that share of the penalty, but a linear dual that
        # share of the whole objective.
        at_stake = (
            penalty * objective.strictness if self.settings.has_linear_dual else iterate.scale
        )
        iterate.tolerance = objective.control.tol * at_stake
        if self.settings.aims_inside:  # That share of the penalty goes to the gap.
            inset = np.minimum(quotient(_INSET_SHARE * iterate.tolerance, penalty), _MOST_INSET)
            iterate.strength = self.strength * (1 - inset)
