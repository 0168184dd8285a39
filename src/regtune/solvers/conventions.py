"""Choosing among fits that are equally good, so that rounding does not. The gaps still hold."""

from dataclasses import replace

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.data.rows import Rows
from regtune.families.family import LOG_OF_ZERO
from regtune.families.piecewise import KinkedLoss
from regtune.penalties.penalty import Penalty
from regtune.solvers.certificate import relative_gap
from regtune.solvers.problem import Problem
from regtune.solvers.solution import Solution
from regtune.solvers.trace import Trace

#: Of a typical distance between y and f. Coefficients that move f less are tried at 0: first all
#: below the largest of these, and if that costs too much, fewer.
_NEGLIGIBLE = (1e-4, 1e-5, 1e-6, 1e-7, 1e-10)


def prune_negligible(problem: Problem, trace: Trace) -> None:
    """Under a loss with kinks, zero the tiny coefficients of each fit that stays certified so.

    At a degenerate vertex, as with indicators and tied targets, a coefficient that should be 0 is
    pinned there by rows and not by the penalty, and so keeps the error of the solver.
    """
    loss = problem.loss
    assert isinstance(loss, KinkedLoss)
    sizes = problem.column_sizes / loss.typical_distance[:, None]
    effects = np.where(problem.penalty.selects, np.abs(trace.coefs) * sizes[:, None], np.inf)
    effects[effects == 0] = np.inf
    for k in np.flatnonzero((effects < _NEGLIGIBLE[0]).any(axis=(0, 2))):
        coef = trace.coefs[:, k].copy()
        primal = problem.objective(trace.strengths[:, k], coef)
        bound = primal - trace.gaps[:, k] * np.maximum(primal, problem.floor)
        allowed = np.maximum(trace.gaps[:, k], problem.control.tol * problem.strictness)
        is_open = np.ones(len(coef), dtype=bool)
        for limit in _NEGLIGIBLE:
            is_tiny = is_open[:, None] & (effects[:, k] < limit)
            if not is_tiny.any():
                break
            pruned = np.where(is_tiny, 0.0, coef)
            gap = relative_gap(
                problem.objective(trace.strengths[:, k], pruned), bound, problem.floor
            )
            is_kept = is_open & (gap <= allowed)
            trace.coefs[is_kept, k] = pruned[is_kept]
            trace.gaps[is_kept, k] = gap[is_kept]
            is_open &= ~is_kept


def shifts_to_midpoint(problem: Problem, coefs: Floats) -> Floats:
    """(lanes, grid): what moves a free intercept to the middle of its interval, if it has one."""
    assert isinstance(problem.loss, KinkedLoss)
    points = (problem.predict(np.ascontiguousarray(coefs[:, k])) for k in range(coefs.shape[1]))
    return np.column_stack([problem.loss.shift_to_midpoint(f) for f in points])


def centre_classes(solution: Solution, penalty: Penalty) -> None:
    """Where nothing is penalized, a term common to all classes has no effect: remove it."""
    is_free = penalty.unpenalized & ~penalty.is_bounded
    if is_free[solution.columns].any():
        solution.coef[:] -= is_free[solution.columns] * solution.coef.mean(axis=1, keepdims=True)
    solution.intercept[:] -= is_free[-1] * solution.intercept.mean(axis=1, keepdims=True)


def fold_constants_into_intercept(solution: Solution, rows: Rows, shift: Floats) -> None:
    """Make a constant column's coefficient exactly 0, keeping the predictions."""
    if rows.data.is_sparse and rows.data.longest_column < len(rows.rows) and not shift.any():
        return
    value = rows.first_row()
    suspects = solution.columns[((value != 0) | (shift != 0))[solution.columns]]
    if len(constant := rows.constant_among(suspects)):
        positions = np.searchsorted(solution.columns, constant)
        solution.intercept[:] += solution.coef[:, :, positions] @ value[constant]
        solution.coef[:, :, positions] = 0.0


def with_absent_classes(part: Solution, present: Indices, n_classes: int) -> Solution:
    if len(present) == n_classes:
        return part
    shape = len(part), n_classes
    coef = np.zeros((*shape, len(part.columns)))
    intercept = np.full(shape, LOG_OF_ZERO)
    coef[:, present] = part.coef
    intercept[:, present] = part.intercept
    return replace(part, coef=coef, intercept=intercept)


def constant_path(intercept: float, length: int) -> Solution:
    return Solution.exact(np.zeros((length, 1, 0)), np.full((length, 1), intercept))
