"""A piecewise linear loss under L1, which is a linear program, by HiGHS's interior-point method.

    maximize θ · y − ε ‖θ‖₁   over low ≤ θ ≤ high,   with |xⱼ · θ| ≤ λ l1ⱼ for each column j

The coefficients are the constraints' multipliers, and a bound on one is the price at which its
constraint may be exceeded. It cannot start from an earlier solution, so it is chosen only where too
many columns are active to factor. The gap is checked like any other.
"""

from typing import Any

import numpy as np
from scipy import optimize, sparse

from regtune.families.piecewise import PiecewiseLoss
from regtune.solvers.certificate import Certificate
from regtune.solvers.problem import Problem, Trace


def linear_program_path(problem: Problem, trace: Trace) -> None:
    columns = problem.X.by_columns().T
    for lane in range(problem.n_lanes):
        _follow(problem.lanes(slice(lane, lane + 1)), columns, trace.lanes(slice(lane, lane + 1)))


def _follow(problem: Problem, columns: Any, trace: Trace) -> None:
    loss = problem.loss
    assert isinstance(loss, PiecewiseLoss)
    penalty, certificate, control = problem.penalty, Certificate(problem), problem.control
    y = (problem.y if problem.offset is None else problem.y - problem.offset)[0]
    # The variables are the positive and the negative part of θ, where those have any room.
    room = np.append(loss.high, -loss.low)
    signs, rows = 1 - 2 * (room.nonzero()[0] // len(y)), room.nonzero()[0] % len(y)
    room, pulls = room[room > 0], sparse.csr_array(columns[:, rows] * signs)
    reach, l1 = abs(pulls) @ room, penalty.arrays[0][0]
    for strength in trace.strengths[0, trace.position[0] :]:
        is_reached = reach > strength * l1
        up, down = (is_reached & (penalty.upper > 0)), (is_reached & (penalty.lower < 0))
        prices = np.append(penalty.upper[up], -penalty.lower[down])
        excess = -sparse.eye_array(len(prices), format="csc")[:, prices < np.inf]
        most = np.append(room, np.full(excess.shape[1], np.inf))
        result = optimize.linprog(
            np.append(loss.family.epsilon - signs * y[rows], prices[prices < np.inf]),
            A_ub=sparse.hstack([sparse.vstack([pulls[up], -pulls[down]]), excess]),
            b_ub=strength * np.append(l1[up], l1[down]),
            bounds=np.column_stack([np.zeros(len(most)), most]),
            method="highs-ipm",
        )
        coef, dual = np.zeros((1, problem.size)), np.zeros((1, len(y)))
        if result.success:
            coef[0, up] -= result.ineqlin.marginals[: up.sum()]
            coef[0, down] += result.ineqlin.marginals[up.sum() :]
            dual[0] = np.bincount(rows, signs * result.x[: len(rows)], len(y))
            penalty.confine(coef)
        gap, _ = certificate.gap(np.array([strength]), coef, dual)
        if control.halt[0] or (control.budget < np.inf and not gap[0] <= control.tol):
            return
        trace.record(np.ones(1, dtype=bool), np.array([strength]), coef, dual, gap, 1)
