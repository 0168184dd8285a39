"""Exact minimization of a quadratic plus a separable penalty, by an active-set method.

    minimize over δ:   gᵀδ + δᵀHδ / 2 + λ Ω(β + δ)

The penalty has kinks: at the bounds, and at 0 under L1. For the *active* coefficients, those that
lie between two kinks, this is one linear system. One that reaches a kink leaves, one that violates
its optimality condition enters, and a Cholesky factor follows (Osborne, Presnell and Turlach 2000).
Unlike that of coordinate descent, the cost does not depend on the conditioning.

A trace of damping keeps the factor definite, also for dependent columns. Along a flat direction
the step is then huge, and is cut where a coefficient reaches a kink, which is a simplex pivot.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.kernels import cholesky
from regtune.kernels.compiler import callee, kernel
from regtune.kernels.weights import Weights

#: Of a coefficient's L1 weight. Ignoring so small a violation keeps tied columns out.
_TIE = 1e-13
#: The priority of a coefficient that lies between its kinks but is not in the factor.
_REQUIRED = np.inf


class Factorizations(NamedTuple):
    """With an entry for each lane. H covers only some coefficients, its *variables*."""

    hessian: Floats
    variables: Indices
    n_variables: Indices
    damping: Floats
    #: Of the active variables' H + ridge + damping, in the form of `regtune.kernels.cholesky`.
    factor: Floats
    active: Indices
    n_active: Indices
    #: As it was when a variable was factored. It may exceed the present one.
    ridge: Floats


class Request(NamedTuple):
    lanes: Indices
    strengths: Floats  # (lanes, points)
    #: These two end up as the quadratic predicts after the last point.
    coef: Floats
    gradient: Floats
    steps: Floats  # (lanes, points, size), each from the point before.
    #: With a stale ridge in the factor, δ is refined until it would gain less than this.
    tolerance: Floats


class Scratch(NamedTuple):
    """For each variable."""

    coef: Floats
    step: Floats
    #: Of the quadratic.
    gradient: Floats
    #: Of the whole objective, on the face between `lower` and `upper`.
    slope: Floats
    lower: Floats
    upper: Floats
    priority: Floats
    is_active: Floats
    #: The gradient when all of it was last up to date, and the part of δ since.
    old_gradient: Floats
    new_step: Floats
    # For each row of the factor.
    direction: Floats
    sines: Floats


@kernel
def minimize(
    models: Factorizations, weights: Weights, request: Request, work: Scratch, halt: Mask
) -> None:
    n_points = request.strengths.shape[1]
    for job in range(len(request.lanes) * n_points):
        lane = request.lanes[job // n_points]
        point = job % n_points
        strength = request.strengths[lane, point]
        start = request.coef[lane]
        hessian = models.hessian[lane]
        variables = models.variables[lane]
        count = models.n_variables[lane]
        damping = models.damping[lane]
        factor = models.factor[lane]
        active = models.active[lane]
        size = models.n_active[lane]
        factored_ridge = models.ridge[lane]
        l1 = weights.l1[lane % len(weights.l1)]
        l2 = weights.l2[lane % len(weights.l2)]
        lower = weights.lower[lane % len(weights.lower)]
        upper = weights.upper[lane % len(weights.upper)]
        for j in range(count):
            work.step[j] = work.new_step[j] = work.is_active[j] = 0.0
            work.coef[j] = start[variables[j]]
            work.gradient[j] = work.old_gradient[j] = request.gradient[lane, variables[j]]
        for position in range(size):
            work.is_active[active[position]] = 1.0

        is_first = has_moved = True
        is_blocked = False
        may_enter = 0
        for _ in range(200 + 8 * count):
            # Pricing: find the face that each variable is on or would enter, and its violation.
            if not is_blocked:
                suboptimality = top_priority = 0.0
                for j in range(count):
                    x = work.coef[j]
                    threshold = strength * l1[variables[j]]
                    ridge = strength * l2[variables[j]]
                    slope = work.gradient[j] + ridge * x + damping[j] * work.step[j]
                    is_positive = (x > 0.0) | ((x == 0.0) & (slope < 0.0))
                    slope += threshold if is_positive else -threshold
                    low = 0.0 if is_positive & (threshold > 0.0) else lower[variables[j]]
                    high = upper[variables[j]] if is_positive | (threshold == 0.0) else 0.0
                    priority = 0.0
                    if (low < x) & (x < high):
                        priority = _REQUIRED if work.is_active[j] == 0.0 else 0.0
                        if factored_ridge[j] > ridge > 0.0:
                            suboptimality += slope * slope / ridge
                    else:
                        work.is_active[j] = 0.0
                        can_move = x < high if slope < 0.0 else x > low
                        if can_move & (abs(slope) > _TIE * threshold):
                            priority = slope * slope / (damping[j] + 1e-300)
                    work.slope[j] = slope
                    work.lower[j] = low
                    work.upper[j] = high
                    work.priority[j] = priority
                    top_priority = priority if priority > top_priority else top_priority
                is_optimal = (top_priority == 0.0) & (suboptimality <= request.tolerance[lane])
                if halt[0] | (not has_moved) | (is_optimal & (not is_first)):
                    break
                # At first the active ones have yet to move, so the others' violations mean little.
                may_enter = 0 if is_first else 8 + size // 4
                has_moved = is_first
                is_first = False

            # Update the factor: out with those at a kink, and in with the worst violators.
            for position in range(size - 1, -1, -1):
                if work.is_active[active[position]] == 0.0:
                    size -= 1
                    cholesky.delete_row(factor, active, position, size, work.direction, work.sines)
            n_factored = size
            while not is_blocked:
                best = _argmax(work.priority, count)
                may_enter -= work.priority[best] < _REQUIRED
                if (work.priority[best] == 0.0) | (may_enter < 0):
                    break
                work.priority[best] = 0.0
                work.is_active[best] = 1.0
                factored_ridge[best] = strength * l2[variables[best]]
                active[size] = best
                size += 1
            cholesky.append_rows(factor, active, n_factored, size, hessian, factored_ridge, damping)

            # Newton's step on the face, as far as the ratio test allows.
            for position in range(size):
                work.direction[position] = -work.slope[active[position]]
            cholesky.solve(factor, size, work.direction)
            length = 1.0
            blocker = -1
            for position in range(size):
                j = active[position]
                move = work.direction[position]
                distance = (work.upper[j] if move > 0.0 else work.lower[j]) - work.coef[j]
                if length * abs(move) > abs(distance):
                    length = abs(distance / move)
                    blocker = j
            for position in range(size):
                j = active[position]
                move = work.direction[position]
                shift = factored_ridge[j] + damping[j]
                work.step[j] += length * move
                work.new_step[j] += length * move
                work.gradient[j] -= length * (work.slope[j] + shift * move)
                work.slope[j] *= 1.0 - length
                work.coef[j] = start[variables[j]] + work.step[j]
                kink = work.upper[j] if move > 0.0 else work.lower[j]
                is_past = (move != 0.0) & ((kink - work.coef[j]) * np.sign(move) <= 0.0)
                if (j == blocker) | is_past:
                    work.coef[j] = kink
                    work.step[j] = kink - start[variables[j]]
                    work.is_active[j] = 0.0
            is_blocked = blocker >= 0
            has_moved |= length > 0.0
            if not is_blocked:
                _update_gradient(
                    hessian,
                    work.new_step,
                    work.is_active,
                    count,
                    size,
                    work.old_gradient,
                    work.gradient,
                )

        models.n_active[lane] = size
        for j in range(count):
            request.steps[lane, point, variables[j]] = work.step[j]
            request.gradient[lane, variables[j]] = work.gradient[j]
            start[variables[j]] = work.coef[j]


@callee
def _argmax(priority: Floats, count: int) -> int:
    best = 0
    for j in range(count):
        if priority[j] > priority[best]:
            best = j
            if priority[j] == _REQUIRED:
                break
    return best


@callee
def _update_gradient(
    hessian: Floats,
    step: Floats,
    is_active: Floats,
    count: int,
    n_active: int,
    old_gradient: Floats,
    gradient: Floats,
) -> None:
    """gradient ← g + Hδ. The active ones know theirs from their equations, so if most are active,
    only the rows of the others are read."""
    by_rows = 2 * n_active > count
    for j in range(count):
        amount = step[j]
        if by_rows & (is_active[j] == 0.0):
            total = old_gradient[j]
            for k in range(count):
                total += hessian[j, k] * step[k]
            gradient[j] = total
        elif (not by_rows) & (amount != 0.0):
            for k in range(count):
                old_gradient[k] += amount * hessian[j, k]
    for j in range(count):
        gradient[j] = old_gradient[j] = gradient[j] if by_rows else old_gradient[j]
        step[j] = 0.0
