"""Exact minimization of a quadratic plus a separable penalty, by an active-set method.

    minimize over δ:   −cᵀδ + δᵀHδ / 2 + λ Ω(β + δ)

The penalty has kinks: at the bounds, and at 0 under L1. For the *members*, the coefficients that
lie between two kinks, this is one linear system. One that reaches a kink leaves, one that is pulled
off its kink enters, and a Cholesky factor follows. Unlike that of coordinate descent, the cost
does not depend on the conditioning.

A trace of damping keeps the factor definite, also for dependent columns. Along a flat direction
the step is then huge, and is cut where a coefficient reaches a kink, which is a simplex pivot.
"""

from typing import Any

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.kernels.compiler import callee, kernel

#: The rows of scratch space that `minimize` needs.
N_WORK = 13


@kernel
def minimize(
    hessians: Floats,
    factors: Floats,
    layout: Indices,
    diagonals: Floats,
    penalty: Any,
    strengths: Floats,
    coefs: Floats,
    correlations: Floats,
    steps: Floats,
    enough: Floats,
    lanes: Indices,
    halt: Mask,
    work: Floats,
) -> None:
    """For each of a lane's strengths in turn: write δ to `steps`, and update β and c by it.

    A lane's H covers only some coefficients, its *slots*. `layout` holds the slots, the members,
    and the two counts; `diagonals` the damping, and the ridge that each member was factored with.
    That may exceed the present one, and δ is then refined until it would gain less than `enough`.
    """
    l1, l2, lowers, uppers = penalty
    x, step, pull, slope, floor, ceiling = work[0], work[1], work[2], work[3], work[4], work[5]
    direction, scratch, urge, rest, inside = work[6], work[7], work[8], work[9], work[10]
    recent, earlier = work[11], work[12]  # The part of δ since `rest` was whole, and that `rest`.
    for job in range(len(lanes) * strengths.shape[1]):
        lane, point = lanes[job // strengths.shape[1]], job % strengths.shape[1]
        hessian, factor, strength = hessians[lane], factors[lane], strengths[lane, point]
        slots, members, counts = layout[lane, 0], layout[lane, 1], layout[lane, 2]
        coef, correlation, damping = coefs[lane], correlations[lane], diagonals[lane, 0]
        count, size, own, factored = counts[0], counts[1], lane % len(l1), diagonals[lane, 1]
        lower, upper = lowers[lane % len(lowers)], uppers[lane % len(lowers)]
        for j in range(count):
            step[j] = recent[j] = inside[j] = 0.0
            x[j] = coef[slots[j]]
            rest[j] = earlier[j] = correlation[slots[j]]
        for position in range(size):
            inside[members[position]] = 1.0

        is_first, is_blocked, moved, room = True, False, True, 0
        for _ in range(200 + 8 * count):
            if not is_blocked:  # Find the face that each coefficient is on, or is pulled to.
                regret = largest = 0.0
                for j in range(count):
                    bound, ridge = strength * l1[own, slots[j]], strength * l2[own, slots[j]]
                    force = rest[j] - ridge * x[j] - damping[j] * step[j]
                    is_up = (x[j] > 0.0) | ((x[j] == 0.0) & (force > 0.0))
                    slope[j] = bound if is_up else -bound
                    floor[j] = 0.0 if is_up & (bound > 0.0) else lower[slots[j]]
                    ceiling[j] = upper[slots[j]] if is_up | (bound == 0.0) else 0.0
                    pull[j] = force = force - slope[j]
                    space = ceiling[j] - x[j] if force > 0.0 else x[j] - floor[j]
                    urge[j] = 0.0
                    if (floor[j] < x[j]) & (x[j] < ceiling[j]):
                        urge[j] = np.inf if inside[j] == 0.0 else 0.0
                        if factored[j] > ridge > 0.0:
                            regret += force * force / ridge
                    else:
                        inside[j] = 0.0
                        # Ignoring an excess this small keeps tied columns out.
                        if (space > 0.0) & (abs(force) > 1e-13 * bound):
                            urge[j] = force * force / (damping[j] + 1e-300)
                    largest = urge[j] if urge[j] > largest else largest
                is_settled = (largest == 0.0) & (regret <= enough[lane])
                if halt[0] | (not moved) | (is_settled & (not is_first)):
                    break
                # At first the members have yet to move, so the pull on the others means little.
                room, moved = 0 if is_first else 8 + size // 4, is_first
                is_first = False

            for position in range(size - 1, -1, -1):
                if inside[members[position]] == 0.0:
                    size -= 1
                    _remove(factor, members, position, size, direction, scratch)
            n_factored = size
            while not is_blocked:
                best = 0
                for j in range(count):
                    if urge[j] > urge[best]:
                        best = j
                        if urge[j] == np.inf:
                            break
                room -= urge[best] < np.inf
                if (urge[best] == 0.0) | (room < 0):
                    break
                urge[best], inside[best], members[size] = 0.0, 1.0, best
                factored[best] = strength * l2[own, slots[best]]
                size += 1
            _extend(factor, members, n_factored, size, hessian, factored, damping)

            for position in range(size):
                direction[position] = pull[members[position]]
            _solve(factor, size, direction)
            length, blocker = 1.0, -1
            for position in range(size):
                j, move = members[position], direction[position]
                distance = (ceiling[j] if move > 0.0 else floor[j]) - x[j]
                if length * abs(move) > abs(distance):
                    length, blocker = abs(distance / move), j
            for position in range(size):
                j, move = members[position], direction[position]
                step[j], recent[j] = step[j] + length * move, recent[j] + length * move
                rest[j] -= length * (pull[j] - (factored[j] + damping[j]) * move)
                x[j], pull[j] = coef[slots[j]] + step[j], (1.0 - length) * pull[j]
                kink = ceiling[j] if move > 0.0 else floor[j]
                if (j == blocker) | ((move != 0.0) & ((kink - x[j]) * np.sign(move) <= 0.0)):
                    x[j], step[j], inside[j] = kink, kink - coef[slots[j]], 0.0
            is_blocked, moved = blocker >= 0, moved | (length > 0.0)
            if not is_blocked:
                _update_rest(hessian, recent, inside, count, size, earlier, rest)
        counts[1] = size
        for j in range(count):
            steps[lane, point, slots[j]] = step[j]
            coef[slots[j]], correlation[slots[j]] = x[j], rest[j]


@callee
def _update_rest(
    hessian: Floats,
    step: Floats,
    inside: Floats,
    count: int,
    size: int,
    earlier: Floats,
    rest: Floats,
) -> None:
    """rest ← c − Hδ. The members know theirs from their equations, so if most are, skip them."""
    are_most = 2 * size > count
    for j in range(count):
        amount = step[j]
        if are_most & (inside[j] == 0.0):
            total = earlier[j]
            for k in range(count):
                total -= hessian[j, k] * step[k]
            rest[j] = total
        elif (not are_most) & (amount != 0.0):
            for k in range(count):
                earlier[k] -= amount * hessian[j, k]
    for j in range(count):
        rest[j] = earlier[j] = rest[j] if are_most else earlier[j]
        step[j] = 0.0


@kernel
def gather(hessian: Floats, members: Indices, shift: Floats, out: Floats) -> None:
    """The lower triangle of the members' H + diag(shift), and of the identity beyond."""
    for i in range(len(out)):
        row, entries = out[i], hessian[members[i] if i < len(members) else 0]
        for k in range(i + 1):
            row[k] = entries[np.uint64(members[k])] if i < len(members) else 0.0
        row[i] += shift[i] if i < len(members) else 1.0


# The factor L is lower triangular, with its diagonal inverted.


@callee
def _extend(
    factor: Floats,
    members: Indices,
    first: int,
    size: int,
    hessian: Floats,
    ridge: Floats,
    damping: Floats,
) -> None:
    """Add the rows from `first` on. Reading the factor takes the time, so four share a reading."""
    for i in range(first, size):
        row, entries = factor[i], hessian[members[i]]
        for k in range(i + 1):
            row[k] = entries[members[k]]
    done = 0
    for i in range(first, size):
        row, pivot = factor[i], factor[i, i]
        if (i - first) % 4 == 0:
            done = i if i + 4 <= size else 0
            for k in range(done):
                a = b = c = d = 0.0
                for m in range(k):
                    entry = factor[k, m]
                    a, b = a + entry * row[m], b + entry * factor[i + 1, m]
                    c, d = c + entry * factor[i + 2, m], d + entry * factor[i + 3, m]
                totals = a, b, c, d
                for m in range(4):
                    factor[i + m, k] = (factor[i + m, k] - totals[m]) * factor[k, k]
        _forward(factor, done, i, row)
        for k in range(i):
            pivot -= row[k] * row[k]
        shift = ridge[members[i]] + damping[members[i]] + 1e-300
        row[i] = 1.0 / np.sqrt(shift + (pivot if pivot > 0.0 else 0.0))


@callee
def _remove(
    factor: Floats, members: Indices, position: int, size: int, cosines: Floats, sines: Floats
) -> None:
    """Delete a row, and rotate away the entries that this leaves above the diagonal."""
    for i in range(position, size):
        members[i], row, below = members[i + 1], factor[i], factor[i + 1]
        for k in range(position):
            row[k] = below[k]
        carried = below[position]
        for k in range(np.uint64(position), np.uint64(i)):
            entry = below[k + np.uint64(1)]
            row[k] = cosines[k] * carried + sines[k] * entry
            carried = cosines[k] * entry - sines[k] * carried
        diagonal = 1.0 / below[i + 1]
        row[i] = 1.0 / np.sqrt(carried * carried + diagonal * diagonal)
        cosines[i], sines[i] = carried * row[i], diagonal * row[i]


@callee
def _forward(factor: Floats, done: int, size: int, vector: Floats) -> None:
    """vector ← L⁻¹ vector, of which the first entries are done."""
    for i in range(done, size):
        total = 0.0
        for k in range(i):
            total += factor[i, k] * vector[k]
        vector[i] = (vector[i] - total) * factor[i, i]


@callee
def _solve(factor: Floats, size: int, vector: Floats) -> None:
    """vector ← (L Lᵀ)⁻¹ vector."""
    _forward(factor, 0, size, vector)
    for i in range(size - 1, -1, -1):
        value = vector[i] = vector[i] * factor[i, i]
        for k in range(i):
            vector[k] -= value * factor[i, k]
