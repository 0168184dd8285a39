"""The duality gap: a proof of how far a fit can be from the optimum.

For P(β) = L(Xβ + offset) + λ Ω(β), every θ gives the lower bound (Fenchel's duality)

    D(θ) = −L*(−θ) − θ · offset − (λ Ω)*(Xᵀθ).

It is finite only if θ lies in the loss's domain, has no correlation with any unpenalized column,
and has Xᵀθ in the penalty's domain. Whoever holds the rows sees to the first and tries for the
second. The certificate checks the second and enforces the third by scaling θ, as in Fercoq,
Gramfort and Salmon (2015), so a faulty solver shows as a large gap and not as a false proof.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import EPSILON, Floats, Mask, quotient
from regtune.penalties.penalty import Penalty

#: The gap is relative to the objective, but to no less than this share of the empty model's.
NULL_SHARE = 1e-8
#: Of ‖x‖ ‖θ‖: the usual rounding of a correlation.
_USUAL_ROUNDING = 16 * EPSILON


class DualPoint(NamedTuple):
    """What the certificate needs of a θ in the loss's domain, in each lane."""

    correlation: Floats  # Xᵀθ
    norm: Floats
    #: From a scale s between 0 and 1 to a lower bound on −L*(−s θ) − s θ · offset.
    value: Callable[[Floats], Floats]


class Gap(NamedTuple):
    relative: Floats
    absolute: Floats
    primal: Floats
    #: The part of `absolute` that is owed to the penalty, and not to the loss.
    of_penalty: Floats


def sum_rounding(n_rows: int) -> float:
    """Of ‖x‖ ‖θ‖: the worst rounding of a correlation.

    A sum over rows that are sorted by class errs in one direction, so it grows with their number.
    """
    return EPSILON * max(n_rows, 50)


class Certificate:
    """`column_norms` and a dual point's norm are those whose product bounds a correlation."""

    def __init__(
        self, penalty: Penalty, column_norms: Floats, rounding: float, floor: Floats, tol: float
    ) -> None:
        self.penalty = penalty
        self.column_norms = column_norms
        self.floor = floor
        self.tol = tol
        self.free = penalty.unpenalized.nonzero()[0]
        self.free_penalty = penalty.take(self.free)
        #: Per unit of ‖θ‖, the correlation with each unpenalized column that counts as none.
        self.negligible = rounding * column_norms[:, self.free]

    def gap(self, strength: Floats, coef: Floats, loss: Floats, dual: DualPoint) -> Gap:
        """For a fit in each lane, whose loss has this value."""
        penalty = strength * self.penalty.value(coef)
        primal = loss + penalty

        # What is left of a correlation that should vanish is charged to the gap.
        free_coef = coef[:, self.free]
        imbalance = self.imbalance(dual.correlation[:, self.free], free_coef)
        is_orthogonal = is_within(imbalance, self.negligible * dual.norm[:, None])
        charge = np.vecdot(np.abs(imbalance), np.abs(free_coef))
        correlation = dual.correlation
        if self.penalty.is_norm and self._may_round_off(strength, dual.norm):
            forgiven = self._rounding_excess(correlation, strength, dual.norm)
            correlation = correlation - forgiven
            charge += np.vecdot(np.abs(forgiven), np.abs(coef))

        scale, conjugate = self.penalty.conjugate(correlation, coef, strength)
        value = dual.value(scale)
        bound = np.where(is_orthogonal, value - conjugate - scale * charge, 0.0)
        bound = np.fmax(bound, 0.0)  # No objective is negative.

        # A θ that had to shrink much is far from optimal, however little the penalty weighs.
        shrinkage = np.abs(value) * (1 - scale) ** 2 / scale
        fenchel_young = penalty + conjugate - scale * np.vecdot(correlation, coef)
        of_penalty = np.where(is_orthogonal, fenchel_young + shrinkage, np.inf)
        return Gap(relative_gap(primal, bound, self.floor), primal - bound, primal, of_penalty)

    def imbalance(self, correlation: Floats, coef: Floats) -> Floats:
        """Of the unpenalized columns: their correlations, but for those that a bound absorbs."""
        if not self.free_penalty.has_bounds:
            return correlation
        return np.where(self.free_penalty.is_held(correlation, coef), 0.0, correlation)

    def _may_round_off(self, strength: Floats, norm: Floats) -> bool:
        """In large units, such as a timestamp's, rounding alone can exceed a column's L1 weight."""
        return not (_USUAL_ROUNDING * norm * self._coarsest < 0.1 * self.tol * strength).all()

    def _rounding_excess(self, correlation: Floats, strength: Floats, norm: Floats) -> Floats:
        """The part of each correlation that is outside the domain, as far as it may be rounding."""
        dual_norms = self.penalty.dual_norms(correlation)
        share = quotient((dual_norms - strength[:, None]).clip(0), dual_norms)
        noise = _USUAL_ROUNDING * norm[:, None] * self.column_norms
        return (share * correlation).clip(-noise, noise)

    @cached_property
    def _coarsest(self) -> Floats:
        return self.penalty.dual_norms(self.column_norms).max(axis=1)


def relative_gap(primal: Floats, bound: Floats, floor: Floats) -> Floats:
    return np.maximum(primal - bound, 0.0) / np.maximum(np.maximum(primal, floor), 1e-300)


def is_within(imbalance: Floats, negligible: Floats) -> Mask:
    """In each lane. NaN never is."""
    return np.logical_and.reduce(np.abs(imbalance) <= negligible, axis=1)
