"""The sparse-group lasso (Simon, Friedman, Hastie and Tibshirani 2013) and its elastic net.

    N(β) = s ‖β‖₁ + (1 − s) Σ √(size of g) ‖β_g‖₂,    0 < s < 1

It is a lasso plus a group lasso, and most of what a solver asks is answered by those two parts.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask, as_argument
from regtune.kernels.blocks import Blocks, Subproblem
from regtune.kernels.compiler import exact_callee, exact_kernel
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.penalties.group import GroupPenalty, block_soft_threshold, weighted_length
from regtune.penalties.penalty import Chord, Face

_MAX_NEWTON_STEPS = 100
#: Newton's method converges quadratically, so a step of this share leaves only rounding.
_LAST_STEP = 1e-12


@dataclass(frozen=True, eq=False)
class SparseGroupPenalty(GroupPenalty):
    """`l1` has the group lasso's weights, of which each part takes its share."""

    #: For each coefficient, s / √(size of its group).
    lasso_shares: Floats
    #: 1 − s.
    group_share: float

    @classmethod
    def within(cls, groups: GroupPenalty, share: float) -> Self:
        """With that share of a group penalty moved to the single coefficients."""
        sizes = np.bincount(groups.labels)[groups.labels]
        return cls(
            l1=groups.l1,
            l2=groups.l2,
            lower=groups.lower,
            upper=groups.upper,
            labels=groups.labels,
            joins_outputs=groups.joins_outputs,
            lasso_shares=share / np.sqrt(sizes),
            group_share=1 - share,
        )

    @cached_property
    def norm(self) -> Any:
        return _SparseGroupNorm(self.lasso_shares[self.blocks.order], self.group_share)

    def chord(self, coef: Floats, step: Floats) -> Chord:
        parts = self._lasso.chord(coef, step), self._groups.chord(coef, step)
        return Chord(*np.add(*parts))

    def dual_norms(self, correlation: Floats) -> Floats:
        magnitudes = as_argument(np.abs(correlation) * self.inverse_l1)
        norms = np.empty((len(magnitudes), len(self.blocks.starts) - 1))
        _measure_dual_norms(self.norm, self.blocks, magnitudes, norms)
        return self.spread(norms)

    def subgradient(self, coef: Floats, target: Floats) -> Floats:
        """The lasso takes all that it can of the target, as it does in the prox."""
        of_lasso = self._lasso.subgradient(coef, target)
        return of_lasso + self._groups.subgradient(coef, target - of_lasso)

    def is_between_kinks(self, coef: Floats) -> Mask:
        return self._lasso.is_between_kinks(coef)

    def face(self, coef: Floats, strength: Floats) -> Face:
        """Between its kinks the lasso is linear, so all the curvature is the groups'."""
        of_lasso = self._lasso.face(coef, strength)
        of_groups = self._groups.face(coef, strength)
        gradient = of_lasso.gradient + of_groups.gradient
        return replace(of_groups, is_free=of_lasso.is_free, gradient=gradient)

    def stop_at_kinks(self, coef: Floats, step: Floats) -> None:
        self._lasso.stop_at_kinks(coef, step)

    def take(self, coefficients: Indices) -> Self:
        return replace(super().take(coefficients), lasso_shares=self.lasso_shares[coefficients])

    @cached_property
    def _lasso(self) -> ElasticNetPenalty:
        no_ridge = np.zeros(self.l2.shape)
        return ElasticNetPenalty(self.lasso_shares * self.l1, no_ridge, self.lower, self.upper)

    @cached_property
    def _groups(self) -> GroupPenalty:
        """It has the ridge too."""
        l1 = self.group_share * self.l1
        return GroupPenalty(l1, self.l2, self.lower, self.upper, self.labels, self.joins_outputs)


class _SparseGroupNorm(NamedTuple):
    #: In the order of the groups.
    lasso_shares: Floats
    group_share: float

    def value(self, l1: Floats, coef: Floats, first: int, stop: int) -> float:
        of_group = self.group_share * weighted_length(l1, coef, first, stop)
        return of_group + _weighted_sum(self.lasso_shares, l1, coef, first, stop)

    def slack(self, l1: Floats, target: Floats, first: int, stop: int) -> float:
        squares = 0.0
        for j in range(first, stop):
            excess = abs(target[j]) / l1[j] - self.lasso_shares[j]
            squares += excess * excess if excess > 0.0 else 0.0
        return self.group_share - np.sqrt(squares)

    def prox(self, problem: Subproblem, first: int, stop: int) -> float:
        """A soft threshold of each coefficient, and then one of the group."""
        l1, curvature, target, coef = problem
        guess = self.group_share * weighted_length(l1, coef, first, stop)
        for j in range(first, stop):
            excess = abs(target[j]) - self.lasso_shares[j] * l1[j]
            coef[j] = np.copysign(excess, target[j]) if excess > 0.0 else 0.0
        thresholded = Subproblem(l1, curvature, coef, coef)
        of_group = block_soft_threshold(thresholded, self.group_share, guess, first, stop)
        if of_group == 0.0:  # Its weights may be infinite.
            return 0.0
        return of_group + _weighted_sum(self.lasso_shares, l1, coef, first, stop)


@exact_callee
def _weighted_sum(shares: Floats, l1: Floats, coef: Floats, first: int, stop: int) -> float:
    total = 0.0
    for j in range(first, stop):
        total += shares[j] * l1[j] * abs(coef[j])
    return total


@exact_kernel
def _measure_dual_norms(
    norm: _SparseGroupNorm, blocks: Blocks, magnitudes: Floats, out: Floats
) -> None:
    """For each group, the λ at which ‖(magnitudes − λ lasso_shares)₊‖₂ = λ group_share.

    The difference of the two sides is convex and falling, so Newton's method climbs to its root
    from below. It starts at the root of the largest magnitude alone.
    """
    for lane in range(len(magnitudes)):
        for group in range(len(blocks.starts) - 1):
            first = blocks.starts[group]
            stop = blocks.starts[group + 1]
            root = 0.0
            for j in range(first, stop):
                alone = magnitudes[lane, blocks.order[j]] / (
                    norm.lasso_shares[j] + norm.group_share
                )
                root = alone if (alone > root) | np.isnan(alone) else root
            for _ in range(_MAX_NEWTON_STEPS):
                squares = products = 0.0
                for j in range(first, stop):
                    excess = magnitudes[lane, blocks.order[j]] - root * norm.lasso_shares[j]
                    if excess > 0.0:
                        squares += excess * excess
                        products += excess * norm.lasso_shares[j]
                if squares == 0.0:
                    break
                length = np.sqrt(squares)
                step = (length - root * norm.group_share) / (products / length + norm.group_share)
                root += step
                if not step > _LAST_STEP * root:
                    break
            out[lane, group] = root
