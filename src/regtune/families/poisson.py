"""Half the Poisson deviance, y log(y / μ) − y + μ, for y ≥ 0 and μ = exp f."""

from typing import Any

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.families.family import Loss
from regtune.families.log_link import LARGEST_EXPONENT, LogLink, log_or_zero, refuse_rows
from regtune.families.rowwise import CompiledLoss, Outputs
from regtune.kernels.compiler import kernel
from regtune.kernels.elementary import exp_beyond_tangent, exp_negative, log_sum


class Poisson(LogLink):
    default_scoring = "neg_mean_poisson_deviance"
    has_asymptote, power = True, 1.0

    def check(self, y: Floats) -> None:
        refuse_rows(y, y < 0, "not be negative in a Poisson regression")

    def loss(self, y: Floats, weight: Floats) -> Loss:
        loss = CompiledLoss(self, y, weight, _derive, _least)
        loss.given = loss.high, weight, log_or_zero(y)
        return loss

    def dual_range(self, y: Floats) -> tuple[Any, Any]:
        return -np.inf, y

    def stiffness(self, y: Floats, weight: Floats) -> float:
        return float(self.mean(self.link(weight @ y / weight.sum()))[0])


# `counts` is w y.


@kernel
def _derive(
    given: Any, f: Floats, change: Floats, length: Floats, busy: Mask, out: Outputs
) -> None:
    (counts, weight, log_y), (value, residual, curvature, along) = given, out
    for lane in range(len(f)):
        if busy[lane]:
            total, slope, bend, t = 0.0, 0.0, 0.0, length[lane]
            for i in range(f.shape[1]):
                at, count = f[lane, i] + t * change[lane, i], counts[lane, i]
                exponent = at if at < LARGEST_EXPONENT else LARGEST_EXPONENT
                mean, miss = weight[lane, i] * exp_negative(-exponent), at - log_y[lane, i]
                # Near a large count the terms of the deviance cancel.
                is_near, rest = (count > 0.0) & (abs(miss) < 0.3), count * exp_beyond_tangent(miss)
                excess = count * miss + rest if is_near else mean - count
                total += rest if is_near else excess - count * miss + mean * (at - exponent)
                residual[lane, i], curvature[lane, i] = -excess, mean
                slope -= excess * change[lane, i]
                bend += mean * change[lane, i] * change[lane, i]
            value[lane], along[0, lane], along[1, lane] = total, slope, bend


@kernel
def _least(given: Any, dual: Floats, scale: Floats, busy: Mask, out: Floats) -> None:
    """Of the loss + θ f, which lies at w μ = w y − θ."""
    counts, weight, log_y = given
    for lane in range(len(dual)):
        if busy[lane]:
            total, s = 0.0, scale[lane]
            for i in range(dual.shape[1]):
                theta, count = s * dual[lane, i], counts[lane, i]
                ratio = -theta / (count if count > 0.0 else weight[lane, i] + 1e-300)
                growth = log_sum(1.0 if count > 0.0 else 0.0, ratio if ratio > -1.0 else -1.0)
                total += theta * (log_y[lane, i] - 1.0) - (count - theta) * growth
            out[lane] = total
