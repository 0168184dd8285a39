"""Preconditioned conjugate gradients (Hestenes and Stiefel 1952), for A x = b in each lane."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Mask, as_argument, quotient
from regtune.kernels.vectors import move_along


class Result(NamedTuple):
    solution: Floats
    residual: Floats
    is_unsolved: Mask


def conjugate_gradients(
    times: Callable[[Floats], Floats],
    precondition: Callable[[Floats], Floats],
    b: Floats,
    lanes: Mask,
    max_iter: int,
    halt: Mask,
    reduction: Floats | float = 0.0,
    is_solved: Callable[[Floats], Mask] | None = None,
) -> Result:
    """Until the squared residual, in the preconditioner's norm, has fallen by `reduction`, or the
    residual `is_solved`. A is symmetric and semidefinite."""
    solution = np.zeros(b.shape)
    residual = b.copy()
    direction = as_argument(precondition(b))
    square = np.vecdot(residual, direction)
    goal = reduction * square
    is_unsolved = lanes & (square > 0)
    for _ in range(max_iter):
        if halt[0] or not is_unsolved.any():
            break
        product = as_argument(times(direction))
        length = is_unsolved * quotient(square, np.vecdot(direction, product))
        move_along(residual, -length, product, residual)
        move_along(solution, length, direction, solution)
        preconditioned = as_argument(precondition(residual))
        previous = square
        square = np.vecdot(residual, preconditioned)
        move_along(preconditioned, is_unsolved * quotient(square, previous), direction, direction)
        is_unsolved &= (square > goal) & (length > 0)
        if is_solved is not None:
            is_unsolved &= ~is_solved(residual)
    return Result(solution, residual, is_unsolved)
