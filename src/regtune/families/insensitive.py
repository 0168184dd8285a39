"""The loss of support vector regression, max(0, |y − f| − ε), and its square."""

from dataclasses import dataclass

import numpy as np

from regtune.common.arrays import Floats
from regtune.families.piecewise import Piecewise


@dataclass(frozen=True)
class Insensitive(Piecewise):
    default_scoring = "neg_mean_squared_error"

    epsilon: float = 0.0

    def dual_domain(self, y: Floats) -> tuple[float, float]:
        return -1.0, 1.0


class SquaredInsensitive(Insensitive):
    is_smooth = True
    smoothing = 0.5

    def dual_domain(self, y: Floats) -> tuple[float, float]:
        return -np.inf, np.inf


class SquaredInPieces(SquaredInsensitive):
    """The squared loss, (y − f)² / 2, for a method that takes only piecewise ones."""

    smoothing = 1.0
