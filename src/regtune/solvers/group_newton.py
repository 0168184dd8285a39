"""Newton's method for a quadratic plus a group penalty, where sweeps are too slow.

Away from 0 a group's norm is smooth: straight along the group's direction, and curved across it
by 1 / norm. A group that is pulled off 0 starts in the direction of the pull, and one that a step
would reverse is set to 0. A step that does not lower the objective is tried again with more
damping, as in Levenberg and Marquardt's method.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import lapack

from regtune.common.arrays import Floats, Mask, quotient
from regtune.penalties.grouped import GroupPenalty
from regtune.solvers.control import Control
from regtune.solvers.matrix_free import conjugate_gradients
from regtune.solvers.quadratics import DAMPING

#: Multiplies a vector in each lane by its H.
Times: TypeAlias = Callable[[Floats], Floats]


class System(NamedTuple):
    """(H + diag(shift) − Σ axis axisᵀ over the groups) δ = force, for the coefficients in play."""

    in_play: Mask
    shift: Floats
    axis: Floats
    force: Floats


def refine(
    penalty: GroupPenalty,
    times: Times,
    solve: Callable[[System], Floats],
    diagonal: Floats,
    strength: Floats,
    coef: Floats,
    correlation: Floats,
    enough: Floats,
    going: Mask,
    halt: Mask,
    most_steps: int = 100,
) -> None:
    """Update `coef` and `correlation` in the lanes that are `going`."""
    weight = strength[:, None]
    bound, ridge = weight * penalty.l1, weight * penalty.l2
    inverse_bound, diagonal = quotient(np.ones(bound.shape), bound), diagonal + ridge
    caution = np.zeros(len(coef))
    for count in range(most_steps):
        force, norms = correlation - ridge * coef, penalty.norms(bound * coef)
        is_used, demand = norms > 0, penalty.norms(force * inverse_bound)
        # Far from the optimum, most groups that are pulled are not needed.
        most = np.max(demand, axis=1, keepdims=True, where=~is_used, initial=0.0)
        enters = ~is_used & (demand > np.maximum(0.8 * most, 1 + 1e-13))
        length = np.where(is_used, norms, np.where(enters, demand, np.inf))
        heading = np.where(penalty.spread(is_used), bound * coef, force * inverse_bound)
        heading /= penalty.spread(length)
        in_play = (penalty.spread(is_used | enters) | ~penalty.selects) & ~penalty.is_bounded
        force = in_play * (force - bound * heading)
        # The dual point must shrink by the worst violation.
        gap = penalty.norms(force * inverse_bound).max(axis=1) * norms.sum(axis=1)
        going = going & ((gap > enough) | (most[:, 0] > 1.001) | (count == 0)) & force.any(1)
        if halt[0] or not going.any():
            break

        # An entering group bends as it would after a step of its own.
        stiffness = penalty.sums(diagonal * (heading * inverse_bound) ** 2) * (1 + caution[:, None])
        norms = np.where(enters, quotient(demand - 1, stiffness), norms)
        across = bound * penalty.spread(np.sqrt(quotient(np.ones(norms.shape), norms)))
        shift = ridge + (1 + DAMPING) * across**2 + (caution[:, None] + DAMPING) * diagonal
        step = solve(System(in_play & going[:, None], shift, across * heading, force))
        is_reversed = penalty.spread(penalty.sums(heading * bound * (coef + step))) < 0
        step = np.where(is_reversed, -coef, step)

        response = times(step)
        _, slope, bend = penalty.along(coef, step)
        change = np.vecdot(response / 2 - correlation, step) + strength * (slope + bend / 2)
        rounding = 1e-15 * np.vecdot(np.abs(correlation), np.abs(step))
        is_better = (going & (change <= rounding) & step.any(axis=1))[:, None]
        for array, move in ((coef, step), (correlation, -response)):
            np.add(array, move, out=array, where=is_better)
        caution = np.where(is_better[:, 0], caution / 20, np.maximum(20 * caution, 1e-3))
        going = going & (caution < 1e8) & ~(is_better[:, 0] & (change > -rounding))


def solve_by_factor(penalty: GroupPenalty, hessians: Floats, system: System) -> Floats:
    in_play, shift, axis, force = system
    steps = np.zeros(force.shape)
    for lane in np.flatnonzero(in_play.any(axis=1)):
        chosen = in_play[lane].nonzero()[0]
        labels, own = penalty.labels[chosen], axis[lane, chosen]
        matrix = hessians[lane].take(chosen, axis=0).take(chosen, axis=1)
        rows, columns = (labels[:, None] == labels).nonzero()
        bends = (rows == columns) * shift[lane, chosen[rows]] - own[rows] * own[columns]
        matrix[rows, columns] += bends
        _, solution, failure = lapack.dposv(matrix.T, force[lane, chosen], overwrite_a=True)
        steps[lane, chosen] = 0.0 if failure else solution
    return steps


def solve_by_products(
    penalty: GroupPenalty, times: Times, diagonal: Floats, control: Control, system: System
) -> Floats:
    in_play, shift, axis, force = system
    inverse = in_play / (diagonal + shift)
    scaled_axis = inverse * axis
    # Sherman and Morrison's formula inverts each group's diagonal less its axis.
    gain = 1 / np.maximum(1 - penalty.sums(axis * scaled_axis), 1e-14)

    def apply(vectors: Floats) -> Floats:
        straight = axis * penalty.spread(penalty.sums(axis * vectors))
        return times(vectors) + shift * vectors - straight

    def precondition(vectors: Floats) -> Floats:
        along = penalty.spread(gain * penalty.sums(scaled_axis * vectors))
        return inverse * vectors + scaled_axis * along

    lanes = np.count_nonzero(in_play, axis=1) > 0
    return conjugate_gradients(apply, precondition, force, lanes, 1e-4, control)
