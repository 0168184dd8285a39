"""Dual coordinate ascent over the rows of a sparse X, on packed lanes.

Each θᵢ in turn maximizes θ (y − f) − ε |θ| − give θ² / 2 over [low, high], where the coefficients
follow θ, and so f moves by the row's `stiffness` per unit. As in Nesterov's method, a pass starts
from a little further along the move of the one before.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.kernels.compiler import callee, kernel
from regtune.kernels.products import Compressed
from regtune.kernels.simd import (
    any_positive,
    greater,
    if_positive,
    lesser,
    load,
    prefetch,
    store,
    zeros_for,
)

#: Rows ahead, at which a row's own numbers are fetched, and then its coefficients.
_FAR, _NEAR = 8, 2


class Duals(NamedTuple):
    theta: Floats
    velocity: Floats  # The move of θ in the latest pass.
    y: Floats
    low: Floats
    high: Floats
    give: Floats
    stiffness: Floats


class State(NamedTuple):
    coef: Floats
    earlier: Floats  # The coefficients before the latest pass.
    momentum: Floats
    gap: Floats  # The rows' shares of the duality gap, as they were met.


@kernel
def sweep(
    X: Compressed,
    constant: float,
    duals: Duals,
    epsilon: float,
    margin: float,
    rows: Indices,
    mobility: Floats,
    state: State,
) -> int:
    """One pass, which moves the rows still in play to the front; return their count.

    A coefficient moves by its `mobility` per unit of correlation. If that has two entries, they
    are for every feature and for the constant.
    """
    coef, earlier, momentum = state.coef, state.earlier, load(state.momentum, 0)
    for j in range(len(coef)):
        now = load(coef, j)
        store(coef, j, now + momentum * (now - load(earlier, j)))
        store(earlier, j, now)
    values, columns, starts = X
    stride, last, one = len(mobility) == len(coef), len(coef) - 1, np.uint64(1)
    intercept, intercept_mobility = load(coef, last), constant * load(mobility, len(mobility) - 1)
    count, total = 0, zeros_for(coef)
    for place, i in enumerate(rows):
        if place + _FAR < len(rows):
            _fetch(X, duals, coef, rows[place + _FAR], rows[place + _NEAR])
        k, stop, f, odd = starts[i], starts[i + 1], constant * intercept, zeros_for(coef)
        while k + one < stop:
            f = f + values[k] * load(coef, columns[k])
            odd = odd + values[k + one] * load(coef, columns[k + one])
            k += one + one
        if k < stop:
            f = f + values[k] * load(coef, columns[k])
        error, old = load(duals.y, i) - (f + odd), load(duals.theta, i)
        velocity = load(duals.velocity, i)
        theta = old + momentum * velocity
        low, high, give = load(duals.low, i), load(duals.high, i), load(duals.give, i)
        stiffness = load(duals.stiffness, i)
        pull = error + stiffness * theta
        pull = greater(pull - epsilon, 0.0) + lesser(pull + epsilon, 0.0)
        best = lesser(greater(pull / (stiffness + give + 1e-300), low), high)
        move = best - theta
        unrest = abs(move) + abs(velocity)
        if any_positive(unrest):
            theta = lesser(greater(theta, low), high)
            excess = greater(error - epsilon, 0.0) + lesser(error + epsilon, 0.0)
            ideal = lesser(greater(excess / (give + 1e-300), low), high)
            total = total + (ideal - theta) * (error - 0.5 * give * (ideal + theta))
            total = total - epsilon * (abs(ideal) - abs(theta))
            store(duals.theta, i, best)
            store(duals.velocity, i, best - old)
            intercept = intercept + move * intercept_mobility
            for k in range(starts[i], stop):
                push = values[k] * move * load(mobility, columns[k] * stride)
                store(coef, columns[k], load(coef, columns[k]) + push)
        nearness = if_positive(high - low, margin - abs(abs(error) - epsilon), 0.0)
        rows[count] = i
        count += any_positive(greater(unrest, nearness))
    store(coef, last, intercept)
    store(state.gap, 0, total)
    return count


@callee
def _fetch(X: Compressed, duals: Duals, coef: Floats, far: int, near: int) -> None:
    """The processor cannot foresee shuffled rows, and would spend half a pass waiting for them."""
    values, columns, starts = X
    for field in duals:
        prefetch(field, far)
    for offset in range(0, 32, 8):  # It finds the rest of a longer row by itself.
        prefetch(values, starts[far] + np.uint64(offset))
        prefetch(columns, starts[far] + np.uint64(offset))
    for k in range(starts[near], starts[near + 1]):
        prefetch(coef, columns[k])


@kernel
def shuffle(rows: Indices, seed: int) -> None:
    """Fisher and Yates, on a linear congruential generator: any disorder serves here."""
    state = seed
    for i in range(len(rows) - 1, 0, -1):
        state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
        other = state * (i + 1) >> 32
        rows[i], rows[other] = rows[other], rows[i]
