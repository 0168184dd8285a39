"""Accelerated block coordinate descent on a quadratic plus a group penalty, in one lane.

    minimize over β:   −pullᵀδ + δᵀHδ / 2 + Σⱼ ridgeⱼ βⱼ² / 2 + Σ ‖bound · β‖₂,   δ = β − start

A group's block of H is replaced by a multiple of its diagonal, the *stiffness*, which rises
whenever a move meets more curvature than it allowed for. After each sweep, Anderson's method mixes
the latest few. The sweeps are then about as few as if each block were solved exactly.

H is either stored, or Xᵀ (diag(own) − common commonᵀ) X. The *image* of δ is Hδ in the first case,
and in the second own · Xδ, followed by each row's commonᵀXδ. For a dense X, all that runs over the
rows is packed, with neighbouring rows in the place of lanes.

Most of this is compiled as exact code, since vectorizing a loop over one group would slow it down.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.kernels.compiler import callee, exact_callee, exact_kernel
from regtune.kernels.simd import greater, load, store, summed, zeros_for

#: The sweeps that are mixed.
MEMORY = 8
#: A move may meet this many times the curvature that it allowed for. Below 2 it still descends.
_OVERSHOOT = 1.5
#: The gap that the best lengths will leave, over a sweep's estimate of it, with a margin.
_ACROSS = 3.0
#: A bound that no pull overcomes.
IMMOVABLE = 1e100
#: The entries of a coefficient's `terms`.
START, PULL, BOUND, RIDGE, DIAGONAL = range(5)


class Columns(NamedTuple):
    """X, and the curvature in its rows. Indices are unsigned."""

    values: Floats
    rows: Indices  # Empty for a dense X.
    #: For each coefficient: where its column starts and stops, and the first row of its output.
    places: Indices
    own: Floats
    common: Floats  # Empty unless outputs are coupled.


@exact_kernel
def pose(
    order: Indices,
    coef: Floats,
    pull: Floats,
    weights: Floats,
    diagonal: Floats,
    strength: float,
    units: tuple[float, float],
    terms: Floats,
) -> None:
    """Fill in the `terms`, with the objective and the curvature divided by their `units`.

    The `weights` are each coefficient's l1, l2, damping (a ridge about `coef`), and the size of its
    column, which becomes 1. An infinite l1 excludes it.
    """
    value, bend = np.sqrt(units[0]), np.sqrt(units[1])
    per_size, per_force, per_bend = bend / value, 1.0 / (value * bend), 1.0 / units[1]
    for j in range(len(order)):
        k = order[j]
        size, inverse = weights[3, k], 1.0 / weights[3, k]
        to_force, to_bend = per_force * inverse, per_bend * inverse * inverse
        start, damping = coef[k] * (size * per_size), weights[2, k] * to_bend
        bound = strength * weights[0, k] * to_force
        terms[j, START], terms[j, PULL] = start, pull[k] * to_force + damping * start
        terms[j, BOUND] = bound if weights[0, k] < np.inf else IMMOVABLE
        terms[j, RIDGE] = strength * weights[1, k] * to_bend + damping
        terms[j, DIAGONAL] = diagonal[k] * to_bend + damping


@exact_kernel
def read_step(
    order: Indices,
    terms: Floats,
    new: Floats,
    coef: Floats,
    sizes: Floats,
    units: tuple[float, float],
    step: Floats,
) -> None:
    """From `coef` to the `new` solution of what was posed. A 0 is reached exactly."""
    unit = np.sqrt(units[0]) / np.sqrt(units[1])
    for j in range(len(order)):
        k = order[j]
        step[k] = -coef[k] if new[j] == 0.0 else (new[j] - terms[j, START]) * unit / sizes[k]


@exact_kernel
def sweep(
    X: Columns | None,
    H: Floats | None,
    terms: Floats,
    order: Indices,
    starts: Indices,
    stiffness: Floats,
    coefs: Floats,
    images: Floats,
    moves: Floats,
    products: Floats,
    slack: Floats,
    goal: tuple[float, float, bool, bool, int],
    halt: Mask,
) -> int:
    """Leave β and its image in the last rows of `coefs` and `images`; return the count of sweeps.

    One of X and H is given. All else has the coefficients in `order`, where each group begins at
    its place in `starts`. The goal is: a gap that is enough, the relative error of an image,
    whether there is a ridge, whether `group_lengths` will finish the work, and the most sweeps.
    """
    (enough, noise, has_ridge, is_rough, most), coef, image = goal, coefs[MEMORY], images[MEMORY]
    for group in range(len(slack)):
        demand, is_used = 0.0, False
        for j in range(starts[group], starts[group + 1]):
            coef[j], ratio = terms[j, START], terms[j, PULL] / terms[j, BOUND]
            demand += ratio * ratio
            is_used |= (coef[j] != 0.0) | (terms[j, BOUND] == 0.0)
        slack[group] = -np.inf if is_used else 1.0 - np.sqrt(demand)

    n_kept, drift, largest, before = 0, 0.0, 0.0, moves[MEMORY]
    for count in range(1, most + 1):
        move, worst, norms, squares, across = moves[n_kept % MEMORY], 0.0, 0.0, 0.0, 0.0
        for j in range(len(move)):
            move[j] = 0.0
        for group in range(len(slack)):
            # A group at 0 rests until the others may have moved enough to disturb it.
            slack[group] -= drift
            first, stop, is_due = starts[group], starts[group + 1], slack[group] <= 0.0
            while is_due:
                stiff, allowed, met, violation = stiffness[group], 0.0, 0.0, 0.0
                for j in range(first, stop):
                    before[j] = response_of(X, H, order[j], image)
                norm, demand = _best_norm(terms, first, stop, coef, before, stiff)
                for j in range(first, stop):
                    diagonal, bound, ridge = terms[j, DIAGONAL], terms[j, BOUND], terms[j, RIDGE]
                    target = stiff * diagonal * coef[j] + terms[j, PULL] - before[j]
                    weight = stiff * diagonal + ridge
                    new = target * norm / (weight * norm + bound * bound)
                    amount, coef[j] = new - coef[j], new
                    if amount != 0.0:
                        response = _nudge(X, H, order[j], amount, image)
                        met += amount * (2.0 * (response - before[j]) + diagonal * amount)
                        allowed += diagonal * amount * amount
                        move[j] += amount * np.sqrt(weight)
                        square = amount * weight * amount * weight
                        violation += square / (bound * bound) if bound > 0.0 else 0.0
                        squares += square / (ridge if has_ridge & (bound > 0.0) else weight)
                worst, largest = larger(worst, violation), larger(largest, allowed)
                norms += norm if terms[first, BOUND] > 0.0 else 0.0
                across += norm * violation
                is_resting = (norm == 0.0) & (slack[group] > -np.inf)
                slack[group] = 1.0 - demand if is_resting else -np.inf
                is_due = (met > _OVERSHOOT * stiff * allowed) & (allowed > noise * largest)
                is_due &= stiff < stop - first
                if is_due:
                    stiffness[group] = met / allowed
        # Without a ridge, the dual point must shrink by the worst violation. With the best
        # lengths, only the violations across the groups count, and by their squares.
        drift = np.sqrt(worst)
        shrinkage = _ACROSS * across if is_rough else drift * norms
        gap = squares / 2.0 + (0.0 if has_ridge else shrinkage)
        if count == 1:
            enough = larger(enough, gap * (noise * noise if has_ridge else noise))
        if halt[0] | (not gap > enough) | (count == most):
            return count

        latest = n_kept % MEMORY
        mix(coefs, images, moves, products, latest, n_kept + 1 if n_kept < MEMORY else MEMORY)
        rise = _rise(X, H, terms, order, starts, slack, coefs, images, latest, noise)
        n_kept = n_kept + 1 if rise <= 0.0 else 0
        if n_kept == 0:
            copy_point(coefs, images, latest, MEMORY)
    return 0


@exact_callee
def larger(a: float, b: float) -> float:
    return a if a > b else b


@exact_callee
def _best_norm(
    terms: Floats, first: int, stop: int, coef: Floats, response: Floats, stiffness: float
) -> tuple[float, float]:
    """The group's ‖bound · β‖ after its move, and its demand, which is at most 1 if that is 0.

    Newton's method finds it from an equation that is linear if the group's columns are alike.
    """
    if terms[first, BOUND] == 0.0:
        return 1.0, np.inf
    norm = demand = 0.0
    for j in range(first, stop):
        target = stiffness * terms[j, DIAGONAL] * coef[j] + terms[j, PULL] - response[j]
        part, ratio = terms[j, BOUND] * coef[j], target / terms[j, BOUND]
        norm, demand = norm + part * part, demand + ratio * ratio
    if demand <= 1.0:
        return 0.0, np.sqrt(demand)
    norm = np.sqrt(norm)
    for _ in range(50):
        total = slope = 0.0
        for j in range(first, stop):
            bend, bound = stiffness * terms[j, DIAGONAL], terms[j, BOUND]
            give = 1.0 / ((bend + terms[j, RIDGE]) * norm + bound * bound)
            part = (bend * coef[j] + terms[j, PULL] - response[j]) * bound * give
            total += part * part
            slope += part * part * give * (bend + terms[j, RIDGE])
        change = total * (np.sqrt(total) - 1.0) / slope
        norm = larger(norm + change, 0.0)
        if not abs(change) > 1e-3 * norm:
            break
    return norm, np.inf


@callee
def mix(
    coefs: Floats, images: Floats, moves: Floats, products: Floats, latest: int, count: int
) -> None:
    """Keep the latest sweep, and go to the mixture of those kept whose moves best cancel."""
    copy_point(coefs, images, MEMORY, latest)
    for a in range(count):
        product = 0.0
        for j in range(moves.shape[1]):
            product += moves[a, j] * moves[latest, j]
        products[0, a, latest] = products[0, latest, a] = product
    system, image = products[1], images[MEMORY]
    total = _shares(products[0], system, count)
    for a in range(count):
        share, other, own = system[a, count] / total, images[a], images[latest]
        for j in range(coefs.shape[1]):
            coefs[MEMORY, j] += share * (coefs[a, j] - coefs[latest, j])
        for i in range(len(image)):
            store(image, i, load(image, i) + share * (load(other, i) - load(own, i)))


@exact_callee
def _shares(products: Floats, system: Floats, count: int) -> float:
    """Solve products · x = 1 by Gauss and Jordan's method, into column `count`. Returns Σ x."""
    for a in range(count):
        for b in range(count + 1):
            system[a, b] = products[a, b] * (1.0 + 1e-10 * (a == b)) if b < count else 1.0
    total = 0.0
    for a in range(count):
        for b in range(count):
            factor = system[b, a] / system[a, a] if a != b else 0.0
            for c in range(a, count + 1):
                system[b, c] -= factor * system[a, c]
    for a in range(count):
        system[a, count] /= system[a, a]
        total += system[a, count]
    return total


@exact_callee
def copy_point(coefs: Floats, images: Floats, source: int, target: int) -> None:
    for j in range(coefs.shape[1]):
        coefs[target, j] = coefs[source, j]
    old, new = images[source], images[target]
    for i in range(len(new)):
        store(new, i, load(old, i))


@exact_callee
def _rise(
    X: Columns | None,
    H: Floats | None,
    terms: Floats,
    order: Indices,
    starts: Indices,
    slack: Floats,
    coefs: Floats,
    images: Floats,
    latest: int,
    noise: float,
) -> float:
    """Twice what mixing has added to the objective, less what may be rounding."""
    coef, image, old, old_image = coefs[MEMORY], images[MEMORY], coefs[latest], images[latest]
    rise = 0.0
    if X is not None:
        total = zeros_for(image)
        for i in range(len(image)):
            new, was = load(image, i), load(old_image, i)
            growth = (new - was) * (new + was) - noise * was * was
            if i < len(X.own):
                total = total + growth / greater(load(X.own, i), 1e-30)
            else:
                total = total - growth
        rise = summed(total)
    for group in range(len(slack)):
        if not slack[group] < 0.0:
            continue
        now = then = 0.0
        for j in range(starts[group], starts[group + 1]):
            square = terms[j, BOUND] * terms[j, BOUND]
            now, then = now + square * coef[j] * coef[j], then + square * old[j] * old[j]
            slope = terms[j, RIDGE] * (coef[j] + old[j]) - 2.0 * terms[j, PULL]
            if H is not None:
                slope += image[order[j]] + old_image[order[j]]
            rise += slope * (coef[j] - old[j])
        rise += 2.0 * (np.sqrt(now) - (1.0 + 1e-14) * np.sqrt(then))
    return rise


@exact_callee
def response_of(X: Columns | None, H: Floats | None, j: int, image: Floats) -> float:
    """Entry j of Hδ."""
    response = 0.0
    if X is not None:
        (values, _, places, own, common), even = X, zeros_for(image)
        start, stop, first, odd = places[j, 0], places[j, 1], places[j, 2], even
        for k in range(start, stop):  # Two sums, so that an addition need not wait for the last.
            even, odd = odd, even + load(values, k) * load(image, first + row_of(X, start, k))
        if len(common):
            for k in range(start, stop):
                row = row_of(X, start, k)
                shared = load(image, len(own) + row)
                odd = odd - load(values, k) * load(common, first + row) * shared
        response = summed(even + odd)
    if H is not None:
        response = image[j]
    return response


@exact_callee
def _nudge(X: Columns | None, H: Floats | None, j: int, amount: float, image: Floats) -> float:
    """Add to δⱼ. Returns entry j of Hδ as it was before, which costs little more."""
    response = 0.0
    if X is not None:
        (values, _, places, own, common), even = X, zeros_for(image)
        start, stop, first, odd = places[j, 0], places[j, 1], places[j, 2], even
        for k in range(start, stop):
            i, value = first + row_of(X, start, k), load(values, k)
            even, odd = odd, even + value * load(image, i)
            store(image, i, load(image, i) + amount * value * load(own, i))
        if len(common):
            for k in range(start, stop):
                row = row_of(X, start, k)
                i, value = len(own) + row, load(values, k) * load(common, first + row)
                odd = odd - value * load(image, i)
                store(image, i, load(image, i) + amount * value)
        response = summed(even + odd)
    if H is not None:
        response = image[j]
        for i in range(len(image)):
            image[i] += amount * H[j, i]
    return response


@exact_callee
def row_of(X: Columns, start: int, k: int) -> int:
    """Of entry k, in the column that begins at `start`."""
    return X.rows[k] if X.values.ndim == 1 else k - start
