"""The hinge, max(0, 1 − y f), and its square, for y = ±1."""

import numpy as np

from regtune.common.arrays import Floats
from regtune.families.piecewise import Piecewise


class Hinge(Piecewise):
    default_scoring = "accuracy"

    def dual_domain(self, y: Floats) -> tuple[Floats, Floats]:
        return np.minimum(y, 0.0), np.maximum(y, 0.0)

    def typical_distance(self, y: Floats, weight: Floats) -> Floats:
        return np.ones(len(y))


class SquaredHinge(Hinge):
    is_smooth = True
    smoothing = 0.5

    def dual_domain(self, y: Floats) -> tuple[Floats, Floats]:
        return np.where(y > 0, 0.0, -np.inf), np.where(y > 0, np.inf, 0.0)
