"""Proximal Newton's method along a path, for any loss and penalty.

At each strength: extrapolate from the last two solutions, then repeat: minimize a quadratic model
plus the penalty, search along that step, and bound the gap. How the model is minimized is left to
a *stepper*. All lanes take each step together, but a lane moves on as soon as it is certified.

The dual point is the residual that the quadratic model predicts after the step. It meets the
model's optimality conditions, so it is feasible under L1 too, and the gap shrinks with the square
of the error. One step per strength is often enough.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats, Indices, Mask
from regtune.kernels.vectors import add_scaled
from regtune.solvers.certificate import Certificate, relative_gap
from regtune.solvers.problem import Problem, Trace

#: Changes in the objective below this share of it are rounding.
_ROUNDING = 1e-15
#: Steps without progress after which the gap is as small as arithmetic allows.
_PATIENCE = 12
#: Newton steps within which a fit with a finite optimum ends, unless the damping holds it back.
_DAMPED_STEPS = 30


class Stepper(Protocol):
    #: The loss's curvature as the quadratic model has it, which may be a little stale.
    curvature: Floats
    #: Over X, in the latest proposal.
    passes: int

    def propose(self, point: "Iterate", correlation: Floats) -> Floats:
        """The step that minimizes the model, in the busy lanes. `correlation` is Xᵀ residual."""


def newton_path(make_stepper: Callable[[Problem], Stepper], problem: Problem, trace: Trace) -> None:
    control, stepper, point = problem.control, make_stepper(problem), Iterate(problem, trace)
    finished = point.busy.copy()
    while point.busy.any() and not control.halt[0]:
        if finished.any():
            point.begin(finished)
        finished = point.advance(stepper)
        if control.budget < np.inf:
            has_failed = (point.passes > control.budget) | finished
            if (point.busy & has_failed & ~(point.gap <= control.tol)).any():
                return
        if finished.any():
            trace.record(finished, point.strength, point.coef, point.dual, point.gap, point.n_iter)
            point.busy = trace.position < trace.length
            finished &= point.busy


def runaway_length(n_iter: Indices | int) -> Floats:
    """A step that gains nothing and moves a row this far is on its way to an optimum at infinity.

    Once the damping outweighs the curvature that is left, step k shrinks to about 1 / k.
    """
    return np.where(n_iter < _DAMPED_STEPS, 0.1, 0.3 / np.maximum(n_iter, 1))


class Iterate:
    """Each lane's coefficients, with the loss evaluated there, and its progress at its strength."""

    def __init__(self, problem: Problem, trace: Trace) -> None:
        self.problem, self.trace, self.loss = problem, trace, problem.loss
        self.may_lend = not routes.BOLD_STEPS.admits(problem.size)
        self.certificate = None if problem.is_plain else Certificate(problem)
        self.coef, self.dual = trace.coef.copy(), trace.dual
        self.f = problem.predict(self.coef)
        self.busy = trace.position < trace.length
        self.strength, self.gap, self.least_gap = np.ones((3, problem.n_lanes))
        self.size = problem.floor
        self.n_iter, self.passes, self.idle = np.zeros((3, problem.n_lanes), dtype=np.int64)
        self.loss.value_at(self.f)

    def begin(self, lanes: Mask) -> None:
        """Move these lanes to their next strength, along the trend."""
        trace, penalty = self.trace, self.problem.penalty
        self.strength[lanes] = trace.strengths[lanes, trace.position[lanes]]
        self.n_iter[lanes] = self.passes[lanes] = self.idle[lanes] = 0
        self.least_gap[lanes] = self.gap[lanes] = np.inf
        if self.loss.relax(self.dual, lanes, self.may_lend):
            self._evaluate(lanes)
        step = (lanes * trace.fall_to(self.strength))[:, None] * trace.trend
        if step.any():
            penalty.stop_at_kinks(self.coef, step)
            self._search_line(step, self.problem.X.multiply(step), lanes, 0.0, flat=0.5)
        self._measure()

    def advance(self, stepper: Stepper) -> Mask:
        """Take a step, and return the lanes that have finished with their strength."""
        X, loss, control = self.problem.X, self.loss, self.problem.control
        step = stepper.propose(self, X.correlate(loss.residual))
        change = X.multiply(step)
        self.dual = loss.foresee(stepper.curvature, change)
        self.n_iter += 1
        self.passes += stepper.passes + 4

        noise, flat = _ROUNDING * self.size, 0.1 if self.problem.family.is_piecewise else 0.3
        length, foreseen = self._search_line(step, change, self.busy, noise, flat)
        progressed, is_last = length * foreseen > 100 * noise, self.n_iter >= control.max_iter
        # A shortened step leaves coefficients just off their kinks, and the dual point far off.
        due = self.busy & ((length == 1.0) | ~progressed | is_last)
        if not due.any():
            return due
        gap, is_met = self._check(due, foreseen, progressed, change)
        self.gap[due] = gap[due]
        self.idle = np.where(progressed | (gap < 0.9 * self.least_gap), 0, self.idle + 1)
        np.fmin(self.least_gap, self.gap, out=self.least_gap)
        return due & (is_met | is_last | (self.idle >= _PATIENCE))

    def _check(
        self, due: Mask, foreseen: Floats, progressed: Mask, change: Floats
    ) -> tuple[Floats, Mask]:
        """The gap, and whether to stop."""
        problem, (primal, penalty) = self.problem, self._measure()
        if self.certificate is None:
            gap: Floats = np.abs(foreseen) / np.maximum(self.size, 1e-300)
            is_met = gap <= problem.control.tol * 1e-3
            if (
                problem.family.has_asymptote
                and (is_met | (self.n_iter >= problem.control.max_iter)).any()
            ):
                moves = np.abs(change).reshape(len(gap), problem.n_outputs, -1).max(axis=1)
                long = runaway_length(self.n_iter)[:, None]
                gap[((moves > long) & (problem.weight > 0)).any(axis=1)] = np.inf
            return gap, is_met
        bound, slack = self.certificate.lower_bound(self.strength, self.coef, self.dual, due)
        gap = relative_gap(primal, bound, problem.floor)
        is_met = gap <= problem.control.tol * np.where(self.idle > 3, 1, problem.strictness)
        if not problem.family.is_smooth:
            # When the smoothing accounts for most of the gap, more steps would not close it.
            is_blunt = due & ~is_met & ((2 * (penalty + slack) < primal - bound) | ~progressed)
            if is_blunt.any() and self.loss.tighten(is_blunt):
                self._evaluate(is_blunt)
        return gap, is_met

    def _measure(self) -> tuple[Floats, Floats]:
        """The objective and its penalty."""
        penalty = self.strength * self.problem.penalty.value(self.coef)
        primal = self.loss.value + penalty
        self.size = np.maximum(primal, self.problem.floor) * self.problem.strictness
        return primal, penalty

    def _evaluate(self, lanes: Mask) -> None:
        self.loss.derive(self.f, self.f, np.zeros(len(lanes)), lanes)

    def _search_line(
        self, step: Floats, change: Floats, lanes: Mask, noise: Floats | float, flat: float
    ) -> tuple[Floats, Floats]:
        """Move along the step, at most all the way; return the length and minus the first slope.

        It finds a root of the slope, which unlike the objective keeps its digits near the optimum,
        and ends when the share `flat` of the first slope is left.
        """
        _, penalty_slope, penalty_bend = self.strength * self.problem.penalty.along(self.coef, step)
        first = penalty_slope - np.vecdot(self.loss.residual, change)
        searching, enough = lanes & (first < noise), flat * np.abs(first) + noise
        earlier = np.full(len(first), np.inf)
        line = np.array([penalty_slope, penalty_bend, enough])
        length = self.loss.aim(self.f, change, line, searching)
        low, high = np.zeros(len(first)), np.ones(len(first))
        for attempt in range(60):
            pull, bend_of_loss = self.loss.derive(self.f, change, length, searching)
            slope = penalty_slope + length * penalty_bend - pull
            searching &= ~((slope <= noise) & ((length == 1.0) | (slope >= -enough)))
            if not searching.any():
                break
            bend = penalty_bend + bend_of_loss()
            # A small overshoot is fine only if the minimum is near, not far back across a plateau.
            searching &= ~((slope > 0) & (slope <= np.minimum(enough, flat * length * bend)))
            if attempt == 59 or not searching.any():
                break
            low, high = np.where(slope < 0, length, low), np.where(slope < 0, high, length)
            guess = length - slope / bend
            middle = np.where(low > 0, np.sqrt(low * high), high / 4.0 ** (1 + attempt // 2))
            # Down the side of an exponential, Newton's method gains only a factor of e a step.
            crawls = (earlier > 0) & (slope > 0.3 * earlier)
            guess = np.where((low < guess) & (guess < high) & ~crawls, guess, middle)
            length, earlier = np.where(searching, guess, length), slope
        add_scaled(self.coef, length, step)
        self.problem.penalty.confine(self.coef)
        add_scaled(self.f, length, change)
        return length, -first
