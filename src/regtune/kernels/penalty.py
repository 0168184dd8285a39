"""The elastic-net penalty, with a weight of each kind per coefficient.

Penalty factors, standardization and a free intercept are all expressed in these weights, so X is
never rescaled and the solvers know nothing of them.
"""

from typing import NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices, Mask
from regtune.kernels.compiler import kernel, record


@record
class Penalty(NamedTuple):
    """Σⱼ l1ⱼ |βⱼ| + l2ⱼ βⱼ² / 2, with βⱼ ≥ 0 where `positive`. A strength multiplies it."""

    l1: Floats
    l2: Floats
    positive: Mask

    @property
    def unpenalized(self) -> Mask:
        return (self.l1 == 0) & (self.l2 == 0)

    @property
    def is_smooth(self) -> bool:
        return not (self.l1.any() or self.positive.any())

    @property
    def is_pure_l1(self) -> bool:
        return bool(self.l1.any() and not self.l2.any())

    def take(self, columns: Indices) -> "Penalty":
        return Penalty(self.l1[columns], self.l2[columns], self.positive[columns])

    def pull(self, correlation: Floats) -> Floats:
        """How hard each correlation draws its coefficient from 0, in a direction it may take."""
        return np.where(self.positive, correlation, np.abs(correlation))

    @kernel
    def has_kink(self, j: int) -> bool:
        return (self.l1[j] > 0.0) | self.positive[j]

    @kernel
    def value(self, coef: Floats) -> float:
        total = 0.0
        for j in range(len(coef)):
            total += self.l1[j] * abs(coef[j]) + 0.5 * self.l2[j] * coef[j] * coef[j]
        return total

    @kernel
    def along(self, coef: Floats, step: Floats) -> tuple[float, float]:
        """Slope and curvature of a bound on the penalty at coef + t · step, for 0 ≤ t ≤ 1.

        The L1 part is replaced by its chord, which is exact at both ends and has no kinks.
        """
        slope = curvature = 0.0
        for j in range(len(coef)):
            same_side = coef[j] * (coef[j] + step[j]) > 0.0
            onward = step[j] if coef[j] > 0.0 else -step[j]
            growth = onward if same_side else abs(coef[j] + step[j]) - abs(coef[j])
            slope += self.l1[j] * growth + self.l2[j] * coef[j] * step[j]
            curvature += self.l2[j] * step[j] * step[j]
        return slope, curvature

    @kernel
    def conjugate(self, correlation: Floats, strength: float, scale: float) -> tuple[float, float]:
        """Shrink `scale` until the conjugate at scale · correlation is finite; return both.

        Unpenalized columns are skipped: the caller must make their correlations vanish.
        """
        for j in range(len(correlation)):
            pull = correlation[j] if self.positive[j] else abs(correlation[j])
            bound = strength * self.l1[j]
            if (scale * pull > bound) & (self.l2[j] == 0.0) & (bound > 0.0):
                scale = bound / pull
        total = 0.0
        for j in range(len(correlation)):
            pull = correlation[j] if self.positive[j] else abs(correlation[j])
            excess = scale * pull - strength * self.l1[j]
            term = excess * excess / self.l2[j]
            total += 0.0 if (excess <= 0.0) | (self.l2[j] == 0.0) else term
        return scale, 0.5 * total / strength
