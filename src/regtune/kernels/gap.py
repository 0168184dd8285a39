"""The duality gap: a proof of how far a fit can be from the optimum.

For P(β) = L(Xβ) + λ Ω(β), every θ gives the lower bound D(θ) = −L*(−θ) − (λ Ω)*(Xᵀθ). It is
finite only if θ lies in the loss's domain, has no correlation with any unpenalized column, and
respects the L1 bounds. `lower_bound` takes any guess at θ and enforces the three in that order,
so the bound holds whatever a solver hands it.
"""

from typing import Any, NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.kernels.compiler import kernel, portable
from regtune.kernels.penalty import Penalty
from regtune.kernels.vectors import add_scaled, dot, fill

#: The gap is relative to the objective, but to no less than this share of the empty model's.
NULL_SHARE = 1e-8
#: A cosine between θ and an unpenalized column that counts as 0: the rounding of the product.
_ORTHOGONAL = 1e-14


class FreeColumns(NamedTuple):
    """The unpenalized columns of a problem, and space to work on them."""

    X: Any
    positions: Indices  # Where each sits among the problem's coefficients.
    inverse_norms: Floats  # 1 / Σ w x², or 0 for a column to ignore.
    mean_weight: float
    imbalance: Floats
    direction: Floats
    room: Floats
    change: Floats
    push: Floats


class Objective(NamedTuple):
    """L(Xβ) + λ Ω(β) for any strength λ, in the form that compiled code takes."""

    X: Any
    loss: Any
    penalty: Penalty
    free: FreeColumns
    floor: float  # NULL_SHARE times the empty model's objective.


@portable
def relative_gap(primal: float, bound: float, floor: float) -> float:
    bound = max(bound, 0.0)  # No objective is negative.
    if primal <= bound:
        return 0.0
    return (primal - bound) / max(primal, floor)


def certify(
    objective: Objective, strength: float, coef: Floats, dual: Floats
) -> tuple[float, float]:
    """The gap and the objective of a fit. `dual` is made feasible in place."""
    f = np.empty(len(dual))
    objective.X.multiply(coef, f)
    primal = objective.loss.value(f) + strength * objective.penalty.value(coef)
    bound, _ = lower_bound(objective, strength, coef, dual, np.empty(len(coef)))
    return relative_gap(primal, bound, objective.floor), primal


@portable
def lower_bound(
    objective: Objective, strength: float, coef: Floats, dual: Floats, correlation: Floats
) -> tuple[float, float]:
    """Make `dual` feasible in place; return D(θ), and the penalty's share of the gap.

    `correlation` is scratch space.
    """
    X, loss, penalty = objective.X, objective.loss, objective.penalty
    loss.confine(dual)
    scale = loss.reach(dual) if _balance(objective, coef, dual) else 0.0
    X.correlate(dual, correlation)
    scale, conjugate = penalty.conjugate(correlation, strength, scale)
    if not scale > 0.0:
        fill(dual, 0.0)
        return 0.0, np.inf
    bound = loss.dual_value(dual, scale) - conjugate
    if scale < 1.0:
        add_scaled(dual, scale - 1.0, dual)
    return bound, strength * penalty.value(coef) + conjugate - scale * dot(correlation, coef)


@portable
def _balance(objective: Objective, coef: Floats, dual: Floats) -> bool:
    """Remove θ's correlation with the unpenalized columns, moving the rows that have room.

    Conjugate gradients: one step for an intercept alone, and none after a Newton step.
    """
    free, loss = objective.free, objective.loss
    if not free.mean_weight > 0.0:
        return True
    negligible = _ORTHOGONAL**2 * len(free.positions) * dot(dual, dual) / free.mean_weight
    previous = np.inf
    for round_ in range(5 * len(free.positions) + 5):
        free.X.correlate(dual, free.imbalance)
        size = _next_direction(free, objective.penalty, coef, previous)
        if size <= negligible:
            return True
        if round_ == 0:
            loss.room(dual, free.room)
        free.X.multiply(free.direction, free.change)
        loss.curve(free.room, free.change, free.push)
        response = dot(free.change, free.push)
        if not response > 0.0:
            break
        add_scaled(dual, -dot(free.imbalance, free.direction) / response, free.push)
        previous = size
    return False


@kernel
def _next_direction(free: FreeColumns, penalty: Penalty, coef: Floats, previous: float) -> float:
    size = 0.0
    for k in range(len(free.positions)):
        j = free.positions[k]
        if penalty.positive[j] and coef[j] == 0.0:  # At its bound, only a pull inwards counts.
            free.imbalance[k] = max(free.imbalance[k], 0.0)
        size += free.imbalance[k] * free.imbalance[k] * free.inverse_norms[k]
    for k in range(len(free.positions)):
        momentum = size / previous * free.direction[k] if previous < np.inf else 0.0
        free.direction[k] = free.imbalance[k] * free.inverse_norms[k] + momentum
    return size
