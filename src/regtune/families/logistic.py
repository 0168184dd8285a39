"""The logistic loss, log(1 + exp(−y f)), for y = ±1. A proportion p comes as y = 2p − 1."""

from typing import Any

import numpy as np
from scipy.special import entr

from regtune.common.arrays import Floats, Mask
from regtune.families.family import LOG_OF_ZERO, Loss
from regtune.families.rowwise import CompiledLoss, Outputs, Rowwise
from regtune.kernels.compiler import kernel
from regtune.kernels.elementary import exp_negative, log_sum


class Logistic(Rowwise):
    default_scoring = "neg_log_loss"
    has_probabilities = has_asymptote = True

    def loss(self, y: Floats, weight: Floats) -> Loss:
        return _LogisticLoss(self, y, weight, _derive, _entropy)

    def dual_range(self, y: Floats) -> tuple[Floats, Floats]:
        return (y - 1) / 2, (y + 1) / 2

    def total_deviance(self, y: Floats, weight: Floats, f: Floats) -> Floats:
        saturated = weight @ (entr((1 + y) / 2) + entr((1 - y) / 2)).sum(axis=1)
        return super().total_deviance(y, weight, f) - 2 * saturated


class _LogisticLoss(CompiledLoss):
    def best_constant(self) -> Floats:
        sides = np.maximum([self.high.sum(axis=1), -self.low.sum(axis=1)], 1e-300)
        return np.clip(np.log(sides[0]) - np.log(sides[1]), LOG_OF_ZERO, -LOG_OF_ZERO)[:, None]


# `high` is a row's weight of successes, and `low` minus that of its failures.


@kernel
def _derive(
    given: Any, f: Floats, change: Floats, length: Floats, busy: Mask, out: Outputs
) -> None:
    (low, high), (value, residual, curvature, along) = given, out
    for lane in range(len(f)):
        if busy[lane]:
            total, slope, bend, t = 0.0, 0.0, 0.0, length[lane]
            for i in range(f.shape[1]):
                at, weight = f[lane, i] + t * change[lane, i], high[lane, i] - low[lane, i]
                odds = exp_negative(abs(at))
                likelier, against = 1.0 / (1.0 + odds), low[lane, i] if at > 0.0 else high[lane, i]
                total += weight * log_sum(1.0, odds) - against * at
                pull = against + (weight if at > 0.0 else -weight) * odds * likelier
                bent, move = weight * odds * likelier * likelier, change[lane, i]
                residual[lane, i], curvature[lane, i] = pull, bent
                slope, bend = slope + pull * move, bend + bent * move * move
            value[lane], along[0, lane], along[1, lane] = total, slope, bend


@kernel
def _entropy(given: Any, dual: Floats, scale: Floats, busy: Mask, out: Floats) -> None:
    """Weighted, of the probabilities that θ implies. The smaller one has all its digits."""
    low, high = given
    for lane in range(len(dual)):
        if busy[lane]:
            total, s = 0.0, scale[lane]
            for i in range(dual.shape[1]):
                above, below = high[lane, i] - s * dual[lane, i], s * dual[lane, i] - low[lane, i]
                weight, least = high[lane, i] - low[lane, i], above if above < below else below
                p = least / weight if least > 0.0 else 0.0
                total -= weight * (p * log_sum(0.0, p) + (1.0 - p) * log_sum(1.0, -p))
            out[lane] = total
