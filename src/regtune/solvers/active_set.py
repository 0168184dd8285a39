"""Exact minimization of a quadratic plus the penalty, by an active-set method.

    minimize over δ:   −cᵀδ + δᵀHδ / 2 + λ Ω(β + δ)

With the signs of the active coefficients fixed, this is one linear system. A coefficient that
reaches 0 leaves; one that is pulled harder than its L1 bound enters; a Cholesky factor follows.
Unlike coordinate descent, the cost does not depend on the conditioning. It solves every step of
Newton's method on few columns, and the tall lasso outright.

A trace of damping keeps the factor definite. Along a flat direction the step is then huge, and is
cut where a coefficient reaches 0, which is a simplex pivot.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from regtune.arrays import Floats, Mask
from regtune.kernels.cholesky import Cholesky
from regtune.kernels.compiler import kernel
from regtune.kernels.penalty import Penalty
from regtune.solvers.control import Control

#: Relative to the Hessian's diagonal, just above its rounding.
DAMPING = 1e-12
_TINY = 1e-300
_LARGE = 150


class ActiveSet(NamedTuple):
    """Kept from one call to the next. Set `factor.size` to 0 when H or the damping changes."""

    factor: Cholesky
    inside: Mask
    damping: Floats
    ridge: Floats  # The λ · l2 that each member entered the factor with.
    sign: Floats
    pull: Floats  # Minus the gradient of the smooth part.
    direction: Floats  # By position in the factor.
    scratch: Floats

    @staticmethod
    def empty(size: int) -> "ActiveSet":
        return ActiveSet(Cholesky.empty(size), np.zeros(size, dtype=bool), *np.zeros((6, size)))


def factor_support(
    matrix: Floats, active: ActiveSet, penalty: Penalty, strength: float, coef: Floats
) -> None:
    """If a large factor is due to be rebuilt, let LAPACK do it, which is far quicker."""
    factor, ridge = active.factor, strength * penalty.l2
    members = factor.members[: factor.size[0]]
    if len(coef) < _LARGE or (len(members) and (active.ridge[members] == ridge[members]).all()):
        return
    support = np.flatnonzero((coef != 0) | ~((penalty.l1 > 0) | penalty.positive))
    block, diagonal = matrix.take(support, 0).take(support, 1), np.diag_indices(len(support))
    block[diagonal] += (ridge + active.damping + _TINY)[support]
    upper, failed = lapack.dpotrf(block.T, overwrite_a=True, clean=False)
    if not failed:  # Else rounding has made it indefinite, which entering one by one copes with.
        upper[diagonal] = 1 / upper[diagonal]
        factor.lower[: len(support), : len(support)] = upper.T
        factor.members[: len(support)], factor.size[0] = support, len(support)
        active.ridge[:] = ridge


@kernel
def minimize_quadratic(
    hessian: Any,
    active: ActiveSet,
    penalty: Penalty,
    strength: float,
    coef: Floats,
    correlation: Floats,
    step: Floats,
    control: Control,
) -> None:
    """Write the minimizing δ to `step`."""
    factor, pull = active.factor, active.pull
    _keep_support(active, penalty, strength, coef)
    for j in range(len(coef)):
        step[j] = 0.0
        pull[j] = correlation[j] - strength * penalty.l2[j] * coef[j]
        active.sign[j] = 1.0 if coef[j] > 0.0 else -1.0
        if not active.inside[j] and (coef[j] != 0.0 or not penalty.has_kink(j)):
            _enter(hessian, active, j, strength * penalty.l2[j])

    # An excess this small costs next to nothing, and ignoring it keeps tied columns out.
    threshold = strength * (1.0 + 1e-3 * min(control.tol, 1e-6))
    for round_ in range(100 + 2 * len(coef)):
        moved = _descend_face(active, penalty, strength, coef, step)
        if factor.size[0] == len(coef) or control.halt[0] or (round_ > 0 and not moved):
            return
        for j in range(len(coef)):
            shrinkage = strength * penalty.l2[j] * (coef[j] + step[j])
            pull[j] = correlation[j] - shrinkage - active.damping[j] * step[j]
        hessian.subtract_product(step, pull)
        before = factor.size[0]
        for _ in range(8 + before // 4):
            j = _worst_violator(active, penalty, threshold)
            if j < 0:
                break
            active.sign[j] = 1.0 if pull[j] > 0.0 else -1.0
            _enter(hessian, active, j, strength * penalty.l2[j])
        if factor.size[0] == before:
            return


@kernel
def _keep_support(active: ActiveSet, penalty: Penalty, strength: float, coef: Floats) -> None:
    """Keep what is still valid of the last call's factor."""
    factor = active.factor
    for position in range(factor.size[0] - 1, -1, -1):
        j = factor.members[position]
        if active.ridge[j] != strength * penalty.l2[j]:
            factor.size[0] = position
        elif coef[j] == 0.0 and penalty.has_kink(j):
            factor.remove(position, active.direction, active.scratch)
    for j in range(len(coef)):
        active.inside[j] = False
    for position in range(factor.size[0]):
        active.inside[factor.members[position]] = True


@kernel
def _enter(hessian: Any, active: ActiveSet, j: int, ridge: float) -> None:
    hessian.entries(j, active.factor, active.scratch)
    shift = ridge + active.damping[j] + _TINY
    active.factor.append(j, active.scratch, shift, shift)
    active.inside[j], active.ridge[j] = True, ridge


@kernel
def _worst_violator(active: ActiveSet, penalty: Penalty, strength: float) -> int:
    worst, largest = -1, 0.0
    for j in range(len(active.pull)):
        pull = active.pull[j] if penalty.positive[j] else abs(active.pull[j])
        excess = pull - strength * penalty.l1[j]
        if excess > 0.0 and not active.inside[j]:
            gain = excess * excess / (active.damping[j] + _TINY)
            if gain > largest:
                worst, largest = j, gain
    return worst


@kernel
def _descend_face(
    active: ActiveSet, penalty: Penalty, strength: float, coef: Floats, step: Floats
) -> bool:
    """Minimize over the members, dropping each one that reaches 0. Say whether δ moved."""
    factor, pull, sign, direction = active.factor, active.pull, active.sign, active.direction
    members, moved = factor.members, False
    for position in range(factor.size[0]):
        j = members[position]
        pull[j] -= strength * penalty.l1[j] * sign[j]
    while True:
        size = factor.size[0]
        for position in range(size):
            direction[position] = pull[members[position]]
        factor.solve(direction)

        length, blocker = 1.0, -1
        for position in range(size):
            j = members[position]
            retreat, distance = -sign[j] * direction[position], abs(coef[j] + step[j])
            if length * retreat > distance and penalty.has_kink(j):
                length, blocker = distance / retreat, j
        moved |= length > 0.0
        for position in range(size):
            j = members[position]
            step[j] += length * direction[position]
            pull[j] *= 1.0 - length
            spent = sign[j] * (coef[j] + step[j]) <= 0.0 and sign[j] * direction[position] < 0.0
            if j == blocker or (spent and penalty.has_kink(j)):
                step[j], active.inside[j] = -coef[j], False
        for position in range(size - 1, -1, -1):
            if not active.inside[members[position]]:
                factor.remove(position, direction, active.scratch)
        if blocker < 0:
            return moved
