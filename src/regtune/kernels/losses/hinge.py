"""The hinge, max(0, 1 − y f), for y = ±1.

Its value and its dual are exact. Its derivatives are those of the augmented Lagrangian, which
rounds the kink into a parabola of curvature σ, placed according to multipliers a in [0, w]: the
slope is clip(a + σ w (1 − y f), 0, w). Minimizing that, taking the slopes as the new multipliers
and raising σ converges to the true optimum, so Newton's method needs no special case.
"""

from typing import NamedTuple

import numpy as np

from regtune.arrays import Floats
from regtune.kernels.compiler import kernel, record
from regtune.kernels.losses.protocol import Boxed

_FIRST_SHARPNESS = 30.0
#: σ doubles while rows still change sides, which costs Newton steps, and then grows faster.
_SETTLED_SHARPNESS = 1e4
_MAX_SHARPNESS = 1e9  # Rounding in f reaches the multipliers σ times as large.


class _Smoothed(NamedTuple):
    y: Floats
    weight: Floats
    multipliers: Floats
    sharpness: Floats  # σ, in an array so that it can change.


@record
class Hinge(Boxed, _Smoothed):
    """See `regtune.kernels.losses.protocol.Loss`."""

    @staticmethod
    def of(y: Floats, weight: Floats) -> "Hinge":
        return Hinge(y, weight, np.zeros(len(y)), np.array([_FIRST_SHARPNESS]))

    def best_constant(self) -> float:
        return float(np.sign(self.weight @ self.y))

    def best_shift(self, f: Floats) -> Floats:
        """For each row of predictions, the middle of the interval of best shifts, if there is one.

        With balanced classes and a small C the intercept is not unique, and without this rule
        rounding would pick it. The slope is the weight of the kinks passed, less that of class 1.
        """
        kinks, positive, total = self.y - f, self.weight @ (self.y > 0), self.weight.sum()
        order, points = kinks.argsort(axis=1), np.arange(len(f))
        slopes = (self.weight[order].cumsum(axis=1) - positive) / total
        low, high = (slopes >= -1e-12).argmax(axis=1), (slopes > 1e-12).argmax(axis=1)
        middle = (kinks[points, order[points, low]] + kinks[points, order[points, high]]) / 2
        return np.where((low < high) & (positive > 0), middle, 0.0)

    @kernel
    def value(self, f: Floats) -> float:
        total = 0.0
        for i in range(len(f)):
            total += self.weight[i] * max(1.0 - self.y[i] * f[i], 0.0)
        return total

    @kernel
    def derive(self, f: Floats, residual: Floats, curvature: Floats) -> None:
        sharpness = self.sharpness[0]
        for i in range(len(f)):
            y, weight = self.y[i], self.weight[i]
            slope = self.multipliers[i] + sharpness * weight * (1.0 - y * f[i])
            residual[i] = y * min(max(slope, 0.0), weight)
            curvature[i] = sharpness * weight if (slope > 0.0) & (slope < weight) else 0.0

    @kernel
    def dual_value(self, dual: Floats, scale: float) -> float:
        total = 0.0
        for i in range(len(dual)):
            total += abs(dual[i])
        return scale * total

    @kernel
    def relax(self, dual: Floats) -> None:
        self.tighten(dual)
        self.sharpness[0] = _FIRST_SHARPNESS

    @kernel
    def tighten(self, dual: Floats) -> bool:
        for i in range(len(dual)):
            self.multipliers[i] = abs(dual[i])
        growth = 2.0 if self.sharpness[0] < _SETTLED_SHARPNESS else 4.0
        self.sharpness[0] = min(growth * self.sharpness[0], _MAX_SHARPNESS)
        return True

    @kernel
    def best_dual(self, i: int, theta: float, f: float, stiffness: float) -> float:
        """The best θᵢ with the rest fixed, when f moves by `stiffness` per unit of θᵢ."""
        y = self.y[i]
        size = y * theta + (1.0 - y * f) / stiffness if stiffness > 0.0 else self.weight[i]
        return y * min(max(size, 0.0), self.weight[i])

    @kernel
    def row_gap(self, i: int, theta: float, f: float) -> float:
        """Row i's share of the duality gap."""
        slack = 1.0 - self.y[i] * f
        return self.weight[i] * max(slack, 0.0) - abs(theta) * slack
