"""The quadratic of `group_sweeps`, minimized over the lengths of the groups alone.

Without a ridge the gap is of first order in the pull along a group's direction, but of second order
in the pull across it. So the directions are soon good enough, and most sweeps would only refine the
lengths. With its direction u fixed, a group *collapses* into the one column X u, and what is left
is a lasso. Coordinate descent with the same mixing solves that, on far fewer numbers.
"""

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.kernels.compiler import exact_callee, exact_kernel
from regtune.kernels.group_sweeps import (
    BOUND,
    MEMORY,
    PULL,
    RIDGE,
    Columns,
    copy_point,
    larger,
    mix,
    response_of,
    row_of,
)
from regtune.kernels.simd import load, store, summed, zeros_for

#: A group at 0 takes part if its demand is this near to 1.
_NEAR = 0.02
#: With more, a direction is far from settled, and making room would only distort the step.
_MOST_EXCESS = 1e-3
#: The entries of a collapsed column's `lasso`. It gives by the inverse of its curvature.
_LENGTH, _PULL, _BOUND, _RIDGE, _GIVE = range(5)


@exact_kernel
def collapse(
    X: Columns,
    terms: Floats,
    order: Indices,
    starts: Indices,
    image: Floats,
    headings: Floats,
    members: Indices,
    lasso: Floats,
    coef: Floats,
    slack: Floats,
    roots: Floats,
    columns: Floats,
) -> int:
    """Pose the lasso about `coef`, and return its size. `roots` are those of `X.own`.

    A heading u has ‖bound · u‖ = 1; that of a group at 0 is the one in which it would enter.
    """
    count = 0
    for group in range(len(slack)):
        if slack[group] > _NEAR:
            continue
        first, stop, column = starts[group], starts[group + 1], columns[count]
        is_free, length = terms[first, BOUND] == 0.0, 0.0
        for j in range(first, stop):
            headings[j] = 1.0 if is_free else coef[j]
            length += (terms[j, BOUND] * coef[j]) * (terms[j, BOUND] * coef[j])
        norm = 1.0 if is_free else length
        for j in range(first, stop if norm == 0.0 else first):
            ratio = (terms[j, PULL] - response_of(X, None, order[j], image)) / terms[j, BOUND]
            headings[j], norm = ratio / terms[j, BOUND], norm + ratio * ratio
        if (length == 0.0) & (not np.sqrt(norm) > 1.0 - _NEAR):
            continue

        for i in range(len(column)):
            store(column, i, zeros_for(column))
        inverse, pull, ridge = 1.0 / np.sqrt(norm), 0.0, 0.0
        for j in range(first, stop):
            heading = headings[j] = headings[j] * inverse
            pull += heading * (terms[j, PULL] - terms[j, RIDGE] * coef[j])
            ridge += heading * heading * terms[j, RIDGE]
            start, end, top = X.places[order[j], 0], X.places[order[j], 1], X.places[order[j], 2]
            for k in range(start, end):
                i = top + row_of(X, start, k)
                store(column, i, load(column, i) + heading * load(X.values, k))
        response = square = zeros_for(column)
        for i in range(len(column)):
            value = load(column, i) * load(roots, i)
            response, square = response + load(column, i) * load(image, i), square + value * value
            store(column, i, value)
        entry, members[count] = lasso[count], group
        entry[_LENGTH], entry[_RIDGE] = np.sqrt(length), ridge
        entry[_PULL] = pull - summed(response)
        entry[_BOUND], entry[_GIVE] = 0.0 if is_free else 1.0, 1.0 / (summed(square) + ridge)
        count += 1
    return count


@exact_kernel
def make_room(
    X: Columns,
    terms: Floats,
    order: Indices,
    starts: Indices,
    image: Floats,
    headings: Floats,
    members: Indices,
    lasso: Floats,
) -> float:
    """Lower each bound by what the pull across its group adds to the demand.

    The gap then grows by the mean of that excess, which is returned, and not by the worst.
    """
    across = 0.0
    for k in range(len(lasso)):
        first, along, demand = starts[members[k]], 0.0, 0.0
        for j in range(first, starts[members[k] + 1] if lasso[k, _BOUND] > 0.0 else first):
            pull = terms[j, PULL] - response_of(X, None, order[j], image)
            ratio = pull / terms[j, BOUND]
            along, demand = along + headings[j] * pull, demand + ratio * ratio
        excess = np.sqrt(demand) - abs(along)
        lasso[k, _BOUND] -= excess if excess < _MOST_EXCESS else 0.0
        across += lasso[k, _LENGTH] * excess
    return across


@exact_kernel
def sweep_lengths(
    columns: Floats,
    lasso: Floats,
    changes: Floats,
    images: Floats,
    moves: Floats,
    products: Floats,
    goal: tuple[float, float, int],
    halt: Mask,
) -> int:
    """Leave the changes of length in the last row of `changes`; return the count of sweeps."""
    (enough, noise, most), change, image = goal, changes[MEMORY], images[MEMORY]
    n_kept = 0
    for count in range(1, most + 1):
        move, worst, norms, squares, amount = moves[n_kept % MEMORY], 0.0, 0.0, 0.0, 0.0
        for k in range(len(lasso)):
            response = _add_then_dot(image, amount, columns[k - 1 if k else 0], columns[k])
            length, give = lasso[k, _LENGTH] + change[k], lasso[k, _GIVE]
            target = length + give * (lasso[k, _PULL] - lasso[k, _RIDGE] * change[k] - response)
            bound = give * lasso[k, _BOUND]
            new = larger(target - bound, 0.0) - larger(-target - bound, 0.0)
            amount = new - length
            change[k] = new - lasso[k, _LENGTH]
            move[k], violation = amount / np.sqrt(give), abs(amount) / give
            worst = larger(worst, violation * lasso[k, _BOUND])
            squares += move[k] * move[k]
            norms += abs(new) * lasso[k, _BOUND]
        _add_then_dot(image, amount, columns[len(lasso) - 1], columns[0])
        gap = squares / 2.0 + worst * norms
        if count == 1:
            enough = larger(enough, gap * noise)
        if halt[0] | (not gap > enough) | (count == most):
            return count

        latest = n_kept % MEMORY
        mix(changes, images, moves, products, latest, n_kept + 1 if n_kept < MEMORY else MEMORY)
        n_kept = n_kept + 1 if _rise(lasso, changes, images, latest, noise) <= 0.0 else 0
        if n_kept == 0:
            copy_point(changes, images, latest, MEMORY)
    return 0


@exact_callee
def _add_then_dot(image: Floats, amount: float, added: Floats, column: Floats) -> float:
    """One pass finishes a move and begins the next."""
    even = odd = zeros_for(image)
    for i in range(len(image)):
        value = load(image, i) + amount * load(added, i)
        store(image, i, value)
        even, odd = odd, even + value * load(column, i)
    return summed(even + odd)


@exact_callee
def _rise(lasso: Floats, changes: Floats, images: Floats, latest: int, noise: float) -> float:
    """Twice what mixing has added to the objective, less what may be rounding."""
    image, old_image = images[MEMORY], images[latest]
    total = zeros_for(image)
    for i in range(len(image)):
        new, was = load(image, i), load(old_image, i)
        total = total + (new - was) * (new + was) - noise * was * was
    rise = summed(total)
    for k in range(len(lasso)):
        now, then, length = changes[MEMORY, k], changes[latest, k], lasso[k, _LENGTH]
        rise += (now - then) * (lasso[k, _RIDGE] * (now + then) - 2.0 * lasso[k, _PULL])
        rise += 2.0 * lasso[k, _BOUND] * (abs(length + now) - (1.0 + 1e-14) * abs(length + then))
    return rise


@exact_kernel
def stretch(
    lasso: Floats, change: Floats, members: Indices, starts: Indices, headings: Floats, coef: Floats
) -> None:
    for k in range(len(lasso)):
        is_gone = (lasso[k, _LENGTH] + change[k] == 0.0) & (lasso[k, _BOUND] > 0.0)
        for j in range(starts[members[k]], starts[members[k] + 1]):
            coef[j] = 0.0 if is_gone else coef[j] + change[k] * headings[j]
