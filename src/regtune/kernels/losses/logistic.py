"""The logistic loss, log(1 + exp(−y f)), for y = ±1."""

import numpy as np

from regtune.arrays import Floats
from regtune.kernels.compiler import kernel, record
from regtune.kernels.losses.protocol import Boxed, Observed
from regtune.kernels.vectors import exp_negative, log_sum


@record
class Logistic(Boxed, Observed):
    """See `regtune.kernels.losses.protocol.Loss`."""

    def best_constant(self) -> float:
        return float(np.log((self.weight @ (self.y > 0)) / (self.weight @ (self.y < 0))))

    @kernel
    def value(self, f: Floats) -> float:
        total = 0.0
        for i in range(len(f)):
            margin = self.y[i] * f[i]
            total += self.weight[i] * (log_sum(1.0, exp_negative(abs(margin))) - min(margin, 0.0))
        return total

    @kernel
    def derive(self, f: Floats, residual: Floats, curvature: Floats) -> None:
        for i in range(len(f)):
            margin = self.y[i] * f[i]
            odds = exp_negative(abs(margin))
            likelier = 1.0 / (1.0 + odds)
            wrong = likelier * (odds if margin > 0.0 else 1.0)
            residual[i] = self.weight[i] * self.y[i] * wrong
            curvature[i] = self.weight[i] * odds * likelier * likelier

    @kernel
    def dual_value(self, dual: Floats, scale: float) -> float:
        """The weighted entropy of the probabilities that θ gives the wrong class."""
        total = 0.0
        for i in range(len(dual)):
            wrong = min(scale * abs(dual[i]) / self.weight[i], 1.0) if dual[i] != 0.0 else 0.0
            entropy = wrong * log_sum(0.0, wrong) + (1.0 - wrong) * log_sum(1.0, -wrong)
            total -= self.weight[i] * entropy
        return total
