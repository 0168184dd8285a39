"""The pinball loss of a quantile q: q (y − f) where y is above f, and (1 − q) (f − y) below."""

from dataclasses import dataclass

from regtune.common.arrays import Floats
from regtune.families.piecewise import Piecewise


@dataclass(frozen=True)
class Quantile(Piecewise):
    default_scoring = "neg_mean_pinball_loss"

    quantile: float

    def dual_domain(self, y: Floats) -> tuple[float, float]:
        return self.quantile - 1, self.quantile
