"""Choosing among fits that are equally good, so that rounding does not. The gaps still hold."""

from dataclasses import replace

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.data.rows import Rows
from regtune.families.family import LOG_OF_ZERO
from regtune.families.piecewise import KinkedLoss
from regtune.penalties.penalty import Penalty
from regtune.solvers.problem import Problem
from regtune.solvers.solution import Solution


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
