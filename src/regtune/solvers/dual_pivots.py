"""The exact path of a loss with kinks under L2, by an active-set method on its dual.

    minimize over θ within its range:   θᵀQθ / 2 − λ y · θ + λ ε |θ|,   Q = X diag(1 / l2) Xᵀ

Q does not depend on λ, so one factor follows the whole path, at a pivot for each row that reaches
or leaves a kink. Unpenalized columns are treated as in `dual_descent`. Where Q has lost too many
digits, as on badly scaled columns, the rest is left to Newton's method.
"""

import numpy as np

from regtune.common import routes
from regtune.common.arrays import EPSILON, Floats, Mask, quotient
from regtune.families.piecewise import PiecewiseLoss
from regtune.penalties.separable import Penalty
from regtune.solvers.certificate import Certificate
from regtune.solvers.dual_descent import Multiplier
from regtune.solvers.problem import Problem, Trace
from regtune.solvers.quadratics import DAMPING, Quadratics

#: An unpenalized column's part of Q, over that of all the others. More would cost digits, and less
#: would call for more rounds.
_FREEDOM = 100.0
#: A strength is reached in falls of at most this factor. In a longer one, many rows would reach
#: their kinks only to leave again.
_LONGEST_FALL = 3.0
#: At one strength.
_MOST_ROUNDS = 40
#: In f, as a share of its typical distance from y.
_ROUNDING = 1e-12
#: Far more rows than columns lie at a kink only if the fit is degenerate, as when it is a constant.
#: Pivots then cost more than Newton's method.
_SPARE_MEMBERS = 150


def dual_pivots_path(problem: Problem, trace: Trace) -> None:
    together = routes.HESSIAN_ENTRIES.count(4 * _most_rows(problem) ** 2, problem.n_lanes)
    for start in range(0, problem.n_lanes, together):
        lanes = slice(start, start + together)
        if (trace.position[lanes] < trace.length).any():
            _Pivots(problem.lanes(lanes), trace.lanes(lanes)).follow()


def pivots_cost(problem: Problem) -> float:
    """Nanoseconds for a lane's whole path, roughly. It is infinite if Q cannot be factored."""
    n_rows = _most_rows(problem)
    if problem.n_outputs > 1 or not routes.LARGE_FACTOR.admits(n_rows):
        return np.inf
    return n_rows * (min(n_rows, problem.size) ** 2 / 4 + 30 * n_rows)


def _most_rows(problem: Problem) -> int:
    return int(np.count_nonzero(problem.weight, axis=1).max())


class _Pivots:
    """The quadratic of a lane covers only its `rows`, padded with some of weight 0."""

    def __init__(self, problem: Problem, trace: Trace) -> None:
        self.problem, self.trace, self.certificate = problem, trace, Certificate(problem)
        X, loss, norms = problem.X, problem.loss, problem.norms
        assert isinstance(loss, PiecewiseLoss)
        self.loss = loss
        rows = np.argsort(problem.weight == 0, axis=1, kind="stable")[:, : _most_rows(problem)]
        self.rows = rows + X.shape[0] * np.arange(len(rows))[:, None]

        self.free = problem.penalty.unpenalized.nonzero()[0]
        self.mobility = quotient(np.ones(norms.shape), problem.penalty.arrays[1])
        total = np.vecdot(norms, self.mobility)[:, None]
        self.mobility[:, self.free] = _FREEDOM * total / norms[:, self.free]
        self.free_sizes = problem.column_sizes[:, self.free]
        #: About where the rows begin to reach their kinks.
        self.strongest = total[:, 0] / loss.unit
        self.y = problem.y if problem.offset is None else problem.y - problem.offset

        epsilon = np.full(rows.shape[1], float(loss.family.epsilon))
        limits = Penalty(epsilon, 0 * epsilon, loss.low.take(self.rows), loss.high.take(self.rows))
        self.models = Quadratics(X.row_products(rows, self.mobility), limits)
        self.models.damping[:] = DAMPING * self.models.hessians.diagonal(axis1=1, axis2=2)

    def follow(self) -> None:
        trace, most_members = self.trace, 2 * self.problem.size + _SPARE_MEMBERS
        for point in range(trace.position.min(), trace.length):
            if (lanes := (trace.position == point) & (self.models.n_members <= most_members)).any():
                self._solve(trace.strengths[:, point].copy(), lanes)

    def _solve(self, strength: Floats, lanes: Mask) -> None:
        """Record the lanes that it certifies."""
        problem, trace, free = self.problem, self.trace, self.free
        dual, centre, control = trace.dual.copy(), np.zeros(trace.coef.shape), problem.control
        centre[:, free] = trace.coef[:, free]
        if (is_cold := np.isnan(trace.strength) & ~dual.any(axis=1)).any():
            dual[is_cold] = self._first_guess()[is_cold]
        earlier = np.fmax(np.where(is_cold, self.strongest, trace.strength), strength)
        fall = np.minimum(earlier / strength, 1 / EPSILON)
        n_rungs = int(np.log(fall[lanes].max(initial=1.0)) / np.log(_LONGEST_FALL))
        correlation = problem.X.correlate(dual)
        for rung in range(n_rungs, 0, -1):
            above = strength * fall ** (rung / (n_rungs + 1))
            self._pivot(above, lanes, centre, dual, correlation)
            correlation = problem.X.correlate(dual)

        mobility = self.mobility[:, free] / strength[:, None]
        multiplier = Multiplier(mobility, np.ones(mobility.shape), np.zeros(mobility.shape))
        last = min(n_rungs + _MOST_ROUNDS, control.max_iter)
        still = max(control.tol, _ROUNDING) * self.loss.unit
        for count in range(n_rungs + 1, last + 1):
            # θ itself is too coarse to put rows right on their kinks, so its steps are summed.
            step = self._pivot(strength, lanes, centre, dual, correlation)
            correlation += problem.X.correlate(step)
            coef = self._coef(strength, centre, correlation)
            # A centre still on its way leaves an error in f, of which the gap sees only the square.
            error = np.vecdot(np.abs(coef - centre)[:, free], self.free_sizes) / _FREEDOM
            is_met = lanes & ((error <= still) | (count == last))
            if is_met.any():
                gap, _ = self.certificate.gap(strength, coef, dual.copy())
                is_met &= gap <= control.tol * problem.strictness
                trace.record(is_met, strength, coef, dual, gap, count)
            lanes = lanes & ~is_met
            if control.halt[0] or not lanes.any():
                return
            moved = mobility * (correlation[:, free] - multiplier.imbalance)
            centre[:, free] += multiplier.step(moved)

    def _pivot(
        self, strength: Floats, lanes: Mask, centre: Floats, dual: Floats, correlation: Floats
    ) -> Floats:
        """Update θ, and return its step."""
        X, halt = self.problem.X, self.problem.control.halt
        error = self.y - X.multiply(self._coef(strength, centre, correlation))
        theta, pull = dual.take(self.rows), strength[:, None] * error.take(self.rows)
        start, step = (strength[:, None], theta, pull), np.zeros(dual.shape)
        step.put(self.rows, self.models.minimize(*start, 0 * strength, lanes.nonzero()[0], halt))
        dual.put(self.rows, theta)
        return step

    def _coef(self, strength: Floats, centre: Floats, correlation: Floats) -> Floats:
        return centre + self.mobility / strength[:, None] * correlation

    def _first_guess(self) -> Floats:
        """With every row at an end of its range, or at 0, so that the factor starts empty."""
        error = self.y - self.problem.X.multiply(self.trace.coef)
        is_outside = np.abs(error) >= self.loss.family.epsilon
        return np.where(error > 0, self.loss.high, self.loss.low) * is_outside
