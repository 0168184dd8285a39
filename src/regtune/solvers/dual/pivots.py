"""The exact path of a loss with kinks under L2, by an active-set method on its dual.

    minimize over θ within its domain:   θᵀQθ / 2 − λ y · θ + λ ε ‖θ‖₁,   Q = X diag(1 / l2) Xᵀ

Q does not depend on λ, so one factor follows the whole path, at a pivot for each row that reaches
or leaves a kink, as in Hastie, Rosset, Tibshirani and Zhu (2004). Unpenalized columns are left to
`multipliers`.

Chosen for up to a few thousand rows. Where Q has lost too many digits, as on badly scaled columns,
it leaves the rest to Newton's method.
"""

import numpy as np

from regtune.common.arrays import EPSILON, Floats, Mask
from regtune.families.piecewise import KinkedLoss
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.solvers.dual.multipliers import Multipliers
from regtune.solvers.feasibility import DualPoints
from regtune.solvers.inner.active_set import ActiveSetSolver
from regtune.solvers.inner.interface import DAMPING
from regtune.solvers.problem import Problem
from regtune.solvers.trace import Trace

#: An unpenalized column's part of Q, over that of all the others. More would cost digits, and less
#: would call for more rounds.
_FREE_SHARE = 100.0
#: A strength is reached by continuation, in falls of at most this factor. In a longer one, many
#: rows would reach their kinks only to leave again.
_LONGEST_FALL = 3.0
#: Of the method of multipliers, at one strength.
_MAX_ROUNDS = 40
#: In f, as a share of its typical distance from y.
_ROUNDING = 1e-12
#: Far more rows than columns lie at a kink only if the fit is degenerate, as when it is a constant.
#: Pivots then cost more than Newton's method.
_SPARE_ROWS = 150


def dual_pivots_path(problem: Problem, trace: Trace) -> None:
    pivots = _Pivots(problem, trace)
    most_active = 2 * problem.size + _SPARE_ROWS
    for point in range(trace.position.min(), trace.length):
        lanes = (trace.position == point) & (pivots.solver.models.n_active <= most_active)
        if lanes.any():
            pivots.solve(trace.strengths[:, point].copy(), lanes)


def most_rows(problem: Problem) -> int:
    """The order of Q."""
    return int(np.count_nonzero(problem.weight, axis=1).max())


class _Pivots:
    """The quadratic of a lane covers only its `rows`, padded with some of weight 0."""

    def __init__(self, problem: Problem, trace: Trace) -> None:
        assert isinstance(problem.loss, KinkedLoss)
        self.problem = problem
        self.loss = problem.loss
        self.trace = trace
        self.dual_points = DualPoints(problem)
        self.y = self.loss.y if problem.offset is None else self.loss.y - problem.offset
        self.loss.project(trace.dual)
        rows = np.argsort(problem.weight == 0, axis=1, kind="stable")[:, : most_rows(problem)]
        #: As positions in a flattened (lanes, rows) array.
        self.rows = rows + problem.X.shape[0] * np.arange(len(rows))[:, None]

        # At λ = 1.
        norms = problem.squared_norms
        self.free = problem.penalty.unpenalized.nonzero()[0]
        self.free_sizes = problem.column_sizes[:, self.free]
        self.inverse_ridge = problem.penalty.inverse_curvature() * np.ones(norms.shape)
        total = np.vecdot(norms, self.inverse_ridge)
        self.inverse_ridge[:, self.free] = _FREE_SHARE * total[:, None] / norms[:, self.free]
        #: About where the rows begin to reach their kinks.
        self.strongest = total / self.loss.typical_distance

        on_theta = ElasticNetPenalty(
            l1=np.full(rows.shape[1], self.loss.epsilon),
            l2=np.zeros(rows.shape[1]),
            lower=self.loss.box.low.take(self.rows),
            upper=self.loss.box.high.take(self.rows),
        )
        self.solver = ActiveSetSolver(problem.X.row_products(rows, self.inverse_ridge), on_theta)
        self.solver.damping[:] = DAMPING * self.solver.hessians.diagonal(axis1=1, axis2=2)

    def solve(self, strength: Floats, lanes: Mask) -> None:
        """Record the lanes that it certifies."""
        problem = self.problem
        control = problem.control
        trace = self.trace
        free = self.free
        centre = np.zeros(trace.coef.shape)
        centre[:, free] = trace.coef[:, free]
        dual = trace.dual.copy()
        is_cold = np.isnan(trace.strength) & ~dual.any(axis=1)
        if is_cold.any():
            dual[is_cold] = self._first_guess()[is_cold]

        earlier = np.fmax(np.where(is_cold, self.strongest, trace.strength), strength)
        fall = np.minimum(earlier / strength, 1 / EPSILON)
        n_stages = int(np.log(fall[lanes].max(initial=1.0)) / np.log(_LONGEST_FALL))
        correlation = problem.X.correlate(dual)
        for stage in range(n_stages, 0, -1):
            above = strength * fall ** (stage / (n_stages + 1))
            self._pivot(above, lanes, centre, dual, correlation)
            correlation = problem.X.correlate(dual)

        inverse_ridge = self.inverse_ridge[:, free] / strength[:, None]
        shape = inverse_ridge.shape
        multipliers = Multipliers(inverse_ridge, np.ones(shape), np.zeros(shape))
        last = min(n_stages + _MAX_ROUNDS, control.max_iter)
        negligible = max(control.tol, _ROUNDING) * self.loss.typical_distance
        for count in range(n_stages + 1, last + 1):
            # θ itself is too coarse to put rows right on their kinks, so its steps are summed.
            step = self._pivot(strength, lanes, centre, dual, correlation)
            correlation += problem.X.correlate(step)
            coef = self._coef(strength, centre, correlation)
            # A centre still on its way leaves an error in f, of which the gap sees only the square.
            error = np.vecdot(np.abs(coef - centre)[:, free], self.free_sizes) / _FREE_SHARE
            is_met = lanes & ((error <= negligible) | (count == last))
            if is_met.any():
                gap = self.dual_points.gap(strength, coef, dual.copy()).relative
                is_met &= gap <= control.tol * problem.strictness
                trace.record(is_met, strength, coef, dual, gap, count)
            lanes = lanes & ~is_met
            if control.halt[0] or not lanes.any():
                return
            moved = inverse_ridge * (correlation[:, free] - multipliers.correlation)
            centre[:, free] += multipliers.step(moved)

    def _pivot(
        self, strength: Floats, lanes: Mask, centre: Floats, dual: Floats, correlation: Floats
    ) -> Floats:
        """Update θ, and return its step."""
        error = self.problem.X.multiply(self._coef(strength, centre, correlation)) - self.y
        theta = dual.take(self.rows)
        steps = self.solver.minimize(
            strength[:, None],
            theta,
            gradient=strength[:, None] * error.take(self.rows),
            tolerance=np.zeros(len(strength)),
            lanes=lanes.nonzero()[0],
            halt=self.problem.control.halt,
        )
        dual.put(self.rows, theta)
        step = np.zeros(dual.shape)
        step.put(self.rows, steps)
        return step

    def _coef(self, strength: Floats, centre: Floats, correlation: Floats) -> Floats:
        return centre + self.inverse_ridge / strength[:, None] * correlation

    def _first_guess(self) -> Floats:
        """With every row at an end of its domain, or at 0, so that the factor starts empty."""
        error = self.y - self.problem.X.multiply(self.trace.coef)
        is_outside = np.abs(error) >= self.loss.epsilon
        return np.where(error > 0, self.loss.box.high, self.loss.box.low) * is_outside
