"""Dual coordinate ascent over the rows of a sparse X, on packed lanes.

Each θᵢ in turn maximizes θ (y − f) − ε |θ| − smoothing θ² / 2 over [low, high], where the
coefficients follow θ, and so f moves by the row's `curvature` per unit. As in Nesterov's method, a
pass starts from a little further along the move of the one before.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.kernels.compiler import callee, kernel
from regtune.kernels.products import Compressed
from regtune.kernels.simd import (
    any_positive,
    clip,
    greater,
    if_positive,
    load,
    prefetch,
    soft_threshold,
    store,
    zeros_for,
)

#: Rows ahead, at which a row's own numbers are fetched, and then its coefficients.
_FAR = 8
_NEAR = 2


class Duals(NamedTuple):
    """For each row."""

    theta: Floats
    velocity: Floats  # The move of θ in the latest pass.
    y: Floats
    low: Floats
    high: Floats
    smoothing: Floats
    curvature: Floats


class Primal(NamedTuple):
    coef: Floats
    earlier: Floats  # The coefficients before the latest pass.
    #: By how much a coefficient moves per unit of correlation. If there are two entries, they are
    #: for every feature and for the constant.
    inverse_ridge: Floats
    momentum: Floats
    gap: Floats  # The rows' shares of the duality gap, as they were met.


@kernel
def sweep(
    X: Compressed,
    constant: float,
    duals: Duals,
    primal: Primal,
    epsilon: float,
    margin: float,
    rows: Indices,
) -> int:
    """One pass. Rows that moved, or are within the margin of a kink, go to the front; it returns
    their count."""
    values, columns, starts = X
    coef = primal.coef
    momentum = load(primal.momentum, 0)
    for j in range(len(coef)):
        now = load(coef, j)
        store(coef, j, now + momentum * (now - load(primal.earlier, j)))
        store(primal.earlier, j, now)

    inverse_ridge = primal.inverse_ridge
    stride = len(inverse_ridge) == len(coef)
    intercept = load(coef, len(coef) - 1)
    intercept_rate = constant * load(inverse_ridge, len(inverse_ridge) - 1)
    one = np.uint64(1)
    n_kept = 0
    gap = zeros_for(coef)
    for place, i in enumerate(rows):
        if place + _FAR < len(rows):
            _fetch(X, duals, coef, rows[place + _FAR], rows[place + _NEAR])
        k = starts[i]
        stop = starts[i + 1]
        even = constant * intercept
        odd = zeros_for(coef)
        while k + one < stop:
            even = even + values[k] * load(coef, columns[k])
            odd = odd + values[k + one] * load(coef, columns[k + one])
            k += one + one
        if k < stop:
            even = even + values[k] * load(coef, columns[k])
        error = load(duals.y, i) - (even + odd)

        old = load(duals.theta, i)
        velocity = load(duals.velocity, i)
        theta = old + momentum * velocity
        low = load(duals.low, i)
        high = load(duals.high, i)
        smoothing = load(duals.smoothing, i)
        curvature = load(duals.curvature, i)
        target = soft_threshold(error + curvature * theta, epsilon)
        best = clip(target / (curvature + smoothing + 1e-300), low, high)
        move = best - theta
        motion = abs(move) + abs(velocity)
        if any_positive(motion):
            theta = clip(theta, low, high)
            ideal = clip(soft_threshold(error, epsilon) / (smoothing + 1e-300), low, high)
            gap = gap + (ideal - theta) * (error - 0.5 * smoothing * (ideal + theta))
            gap = gap - epsilon * (abs(ideal) - abs(theta))
            store(duals.theta, i, best)
            store(duals.velocity, i, best - old)
            intercept = intercept + move * intercept_rate
            for k in range(starts[i], stop):
                change = values[k] * move * load(inverse_ridge, columns[k] * stride)
                store(coef, columns[k], load(coef, columns[k]) + change)
        nearness = if_positive(high - low, margin - abs(abs(error) - epsilon), 0.0)
        rows[n_kept] = i
        n_kept += any_positive(greater(motion, nearness))
    store(coef, len(coef) - 1, intercept)
    store(primal.gap, 0, gap)
    return n_kept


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
