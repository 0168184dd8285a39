"""The elastic net within bounds: Σⱼ l1ⱼ |βⱼ| + l2ⱼ βⱼ² / 2. The lasso and ridge are its ends."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.kernels.compiler import kernel
from regtune.kernels.weights import Weights
from regtune.penalties.penalty import AT_BOUND, Chord, Conjugate, Face, Penalty


@dataclass(frozen=True, eq=False)
class ElasticNetPenalty(Penalty):
    is_separable = True

    @classmethod
    def unbounded(cls, l1: Floats, l2: Floats) -> Self:
        limit = np.full(l1.shape[-1], np.inf)
        return cls(l1, l2, -limit, limit)

    @classmethod
    def bounds_of(cls, penalty: Penalty) -> Self:
        """What is left of a penalty at a strength of 0."""
        return cls(np.zeros(penalty.size), np.zeros(penalty.size), penalty.lower, penalty.upper)

    def chord(self, coef: Floats, step: Floats) -> Chord:
        chord = Chord(*np.empty((3, len(coef))))
        _measure_chord(self.weights.l1, self.weights.l2, coef, step, chord)
        return chord

    def prox(self, point: Floats, strength: Floats, metric: Floats) -> Floats:
        weight = strength[:, None]
        shrunk = soft_threshold(metric * point, weight * self.l1)
        return np.clip(shrunk / (metric + weight * self.l2), self.lower, self.upper)

    def dual_norms(self, correlation: Floats) -> Floats:
        if self.has_bounds:  # A bound at 0 blocks one direction.
            size = np.maximum(correlation * (self.upper > 0), -correlation * (self.lower < 0))
        else:
            size = np.abs(correlation)
        size *= self._inverse_l1
        return size

    def subgradient(self, coef: Floats, target: Floats) -> Floats:
        return np.where(coef == 0, np.clip(target, -self.l1, self.l1), self.l1 * np.sign(coef))

    def conjugate(self, correlation: Floats, coef: Floats, strength: Floats) -> Conjugate:
        conjugate = Conjugate(*np.empty((2, len(coef))))
        _conjugate(self.weights, self._has_bare_l1, correlation, coef, strength, conjugate)
        return conjugate

    def face(self, coef: Floats, strength: Floats) -> Face:
        ridge = strength[:, None] * self.l2
        if self.is_smooth:
            return Face(np.ones(coef.shape, dtype=bool), ridge * coef, ridge)
        gradient = ridge * coef + strength[:, None] * self.l1 * np.sign(coef)
        return Face(self.is_between_kinks(coef), gradient, ridge)

    def is_between_kinks(self, coef: Floats) -> Mask:
        return (self.lower < coef) & (coef < self.upper) & ((coef != 0) | ~self.selects)

    def stop_at_kinks(self, coef: Floats, step: Floats) -> None:
        if not self.is_smooth:
            _stop_at_kinks(self.weights, coef, step)

    def unit_costs(self) -> Floats:
        """Of a lasso or a ridge that all lanes share: Ω's slope at a coefficient of 1."""
        return self.weights.l1[0] + self.weights.l2[0]

    def are_alike(self, some: Indices, others: Indices) -> Mask:
        """Whether each pair of coefficients has one weight in every lane, but for rounding."""
        weights = np.vstack([self.weights.l1, self.weights.l2])
        return np.isclose(weights[:, some], weights[:, others], rtol=1e-12, atol=0).all(axis=0)

    def of_equal_parts(self, counts: Indices) -> Self:
        """For coefficients that are each the sum of so many equal ones."""
        return replace(self, l2=self.l2 / counts)

    def domain(self) -> tuple[Floats, Floats]:
        """The least and the greatest coefficients at which Ω is finite."""
        return self.lower, self.upper

    @cached_property
    def _inverse_l1(self) -> Floats:
        return np.divide(1.0, self.l1, out=np.zeros(self.l1.shape), where=self.selects)

    @cached_property
    def _has_bare_l1(self) -> bool:
        return bool((self.selects & (self.weights.l2[0] == 0)).any())


def soft_threshold(values: Floats, threshold: Floats) -> Floats:
    return values - np.clip(values, -threshold, threshold)


@kernel
def _stop_at_kinks(weights: Weights, coef: Floats, step: Floats) -> None:
    for lane in range(len(coef)):
        for j in range(coef.shape[1]):
            x = coef[lane, j]
            down = weights.lower[0, j] - x
            up = weights.upper[0, j] - x
            move = step[lane, j]
            move = -x if (weights.l1[0, j] > 0.0) & (x * (x + move) <= 0.0) else move
            move = down if move < down else (up if move > up else move)
            step[lane, j] = move if (down < 0.0) & (up > 0.0) else 0.0


@kernel
def _measure_chord(l1: Floats, l2: Floats, coef: Floats, step: Floats, out: Chord) -> None:
    for lane in range(len(coef)):
        row = lane % len(l1)
        value = slope = curvature = 0.0
        for j in range(coef.shape[1]):
            x = coef[lane, j]
            move = step[lane, j]
            # Where the sign stays, the change of |x| has all its digits.
            outward = move if x > 0.0 else -move
            growth = outward if x * (x + move) > 0.0 else abs(x + move) - abs(x)
            value += l1[row, j] * abs(x) + 0.5 * l2[row, j] * x * x
            slope += l1[row, j] * growth + l2[row, j] * x * move
            curvature += l2[row, j] * move * move
        out.value[lane] = value
        out.slope[lane] = slope
        out.curvature[lane] = curvature


@kernel
def _conjugate(
    weights: Weights,
    has_bare_l1: bool,
    correlation: Floats,
    coef: Floats,
    strength: Floats,
    out: Conjugate,
) -> None:
    """Σⱼ the greatest of (|c| − λ l1) b − λ l2 b² / 2, for b from 0 to the bound on c's side."""
    lower = weights.lower[0]
    upper = weights.upper[0]
    for lane in range(len(coef)):
        l1 = weights.l1[lane % len(weights.l1)]
        l2 = weights.l2[lane % len(weights.l2)]
        weight = strength[lane]
        scale = 1.0
        for j in range(coef.shape[1] if has_bare_l1 else 0):
            c = correlation[lane, j]
            if (scale * abs(c) > weight * l1[j]) & (l2[j] == 0.0) & (l1[j] > 0.0):
                bound = upper[j] if c > 0.0 else -lower[j]
                if abs(coef[lane, j]) < AT_BOUND * bound:
                    scale = weight * l1[j] / abs(c)

        total = 0.0
        for j in range(coef.shape[1]):
            c = correlation[lane, j]
            ridge = weight * l2[j]
            least = lower[j]
            most = upper[j]
            bound = most if c > 0.0 else -least
            excess = scale * abs(c) - weight * l1[j]
            without_ridge = bound if abs(coef[lane, j]) >= AT_BOUND * bound else 0.0
            with_ridge = excess / ridge if excess < ridge * bound else bound
            best = with_ridge if ridge > 0.0 else without_ridge
            total += best * (excess - 0.5 * ridge * best) if excess > 0.0 else 0.0
        out.scale[lane] = scale
        out.value[lane] = total
