"""A piecewise linear loss under L1, which is a linear program, by HiGHS's interior-point method.

    maximize θ · y − ε ‖θ‖₁   over low ≤ θ ≤ high,   with |xⱼ · θ| ≤ λ l1ⱼ for each column j

The coefficients are the constraints' multipliers, and a bound on one is the price at which its
constraint may be exceeded (Koenker and Ng 2005). It cannot start from an earlier solution, so it is
chosen only where too many columns are active to factor. The gap is checked like any other.
"""

from typing import Any

import numpy as np
from scipy import optimize, sparse

from regtune.common.arrays import Floats
from regtune.families.piecewise import KinkedLoss
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.solvers.feasibility import DualPoints
from regtune.solvers.problem import Problem
from regtune.solvers.trace import Trace


def linear_program_path(problem: Problem, trace: Trace) -> None:
    columns = problem.X.by_columns().T
    for lane in (slice(k, k + 1) for k in range(problem.n_lanes)):
        _follow(problem.lanes(lane), columns, trace.lanes(lane))


def _follow(problem: Problem, columns: Any, trace: Trace) -> None:
    control = problem.control
    program = _Program(problem, columns)
    dual_points = DualPoints(problem)
    for strength in trace.strengths[0, trace.position[0] :, None]:
        coef, dual = program.solve(strength[0])
        gap = dual_points.gap(strength, coef, dual).relative
        if control.halt[0] or (control.budget < np.inf and not gap[0] <= control.tol):
            return
        trace.record(np.ones(1, dtype=bool), strength, coef, dual, gap, 1)


class _Program:
    """Of one lane. Its variables are the positive and the negative parts of θ that can be nonzero,
    and the excess of each constraint that has a price."""

    def __init__(self, problem: Problem, columns: Any) -> None:
        loss = problem.loss
        assert isinstance(loss, KinkedLoss)
        assert isinstance(problem.penalty, ElasticNetPenalty)
        self.penalty = problem.penalty
        y = (loss.y if problem.offset is None else loss.y - problem.offset)[0]
        self.n_rows = len(y)
        limits = np.append(loss.box.high, -loss.box.low)
        is_negative, self.rows = np.divmod(limits.nonzero()[0], len(y))
        self.signs = 1 - 2 * is_negative
        self.limits = limits[limits > 0]
        self.costs = loss.epsilon - self.signs * y[self.rows]
        self.constraints = sparse.csr_array(columns[:, self.rows] * self.signs)
        self.largest_correlations = abs(self.constraints) @ self.limits

    def solve(self, strength: float) -> tuple[Floats, Floats]:
        """β and θ, which are 0 if HiGHS fails."""
        thresholds = strength * self.penalty.unit_costs()
        lower, upper = self.penalty.domain()
        can_bind = self.largest_correlations > thresholds
        up = can_bind & (upper > 0)
        down = can_bind & (lower < 0)
        prices = np.append(upper[up], -lower[down])
        excess = -sparse.eye_array(len(prices), format="csc")[:, prices < np.inf]
        limits = np.append(self.limits, np.full(excess.shape[1], np.inf))
        constraints = sparse.vstack([self.constraints[up], -self.constraints[down]])
        result = optimize.linprog(
            np.append(self.costs, prices[prices < np.inf]),
            A_ub=sparse.hstack([constraints, excess]),
            b_ub=np.append(thresholds[up], thresholds[down]),
            bounds=np.column_stack([np.zeros(len(limits)), limits]),
            method="highs-ipm",
        )
        coef = np.zeros((1, self.penalty.size))
        dual = np.zeros((1, self.n_rows))
        if result.success:
            coef[0, up] -= result.ineqlin.marginals[: up.sum()]
            coef[0, down] += result.ineqlin.marginals[up.sum() :]
            self.penalty.project(coef)
            dual[0] = np.bincount(self.rows, self.signs * result.x[: len(self.rows)], self.n_rows)
        return coef, dual
