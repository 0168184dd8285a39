"""Half the Poisson deviance, y log(y / μ) − y + μ, for y ≥ 0 and μ = exp f."""

from typing import Any, NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.families.family import Derivatives, Evaluation, Loss
from regtune.families.log_link import LARGEST_EXPONENT, LogLink, log_or_zero, refuse_rows
from regtune.families.rowwise import Rowwise, RowwiseLoss
from regtune.kernels.compiler import kernel
from regtune.kernels.elementary import SERIES_RANGE, exp_beyond_tangent, exp_negative, log_sum


class Poisson(LogLink):
    default_scoring = "neg_mean_poisson_deviance"
    has_asymptote = True
    ratio = "rate ratio"
    power = 1.0

    def check(self, y: Floats) -> None:
        refuse_rows(y, y < 0, "not be negative in a Poisson regression")

    def loss(self, y: Floats, weight: Floats) -> Loss:
        return _PoissonLoss(self, y, weight)

    def dual_domain(self, y: Floats) -> tuple[Any, Any]:
        return -np.inf, y

    def null_curvature(self, y: Floats, weight: Floats) -> float:
        return float(self.mean(self.link(weight @ y / weight.sum()))[0])


class _Counts(NamedTuple):
    observed: Floats  # w y
    weight: Floats
    log_y: Floats


class _PoissonLoss(RowwiseLoss):
    def __init__(self, family: Rowwise, y: Floats, weight: Floats) -> None:
        super().__init__(family, y, weight)
        self.counts = _Counts(self.box.high, weight, log_or_zero(y))

    def evaluate(self, point: Evaluation, lanes: Mask) -> None:
        _evaluate(self.counts, point.f, lanes, point.arrays)

    def conjugate(self, dual: Floats, scale: Floats, point: Evaluation, lanes: Mask) -> Floats:
        out = np.zeros(len(dual))
        _conjugate(self.counts, dual, scale, lanes, out)
        return out


@kernel
def _evaluate(counts: _Counts, f: Floats, lanes: Mask, out: Derivatives) -> None:
    for lane in range(len(f)):
        if not lanes[lane]:
            continue
        total = 0.0
        for i in range(f.shape[1]):
            observed = counts.observed[lane, i]
            exponent = f[lane, i] if f[lane, i] < LARGEST_EXPONENT else LARGEST_EXPONENT
            expected = counts.weight[lane, i] * exp_negative(-exponent)
            log_ratio = f[lane, i] - counts.log_y[lane, i]
            is_near = (observed > 0.0) & (abs(log_ratio) < SERIES_RANGE)
            series = observed * exp_beyond_tangent(log_ratio)
            gradient = observed * log_ratio + series if is_near else expected - observed
            tangent = expected * (f[lane, i] - exponent)
            total += series if is_near else gradient - observed * log_ratio + tangent
            out.gradient[lane, i] = gradient
            out.hessian[lane, i] = expected
        out.value[lane] = total


@kernel
def _conjugate(counts: _Counts, dual: Floats, scale: Floats, lanes: Mask, out: Floats) -> None:
    """The greatest of −θ f − ℓ lies at w μ = w y − θ."""
    for lane in range(len(dual)):
        if not lanes[lane]:
            continue
        total = 0.0
        factor = scale[lane]
        for i in range(dual.shape[1]):
            theta = factor * dual[lane, i]
            observed = counts.observed[lane, i]
            excess = -theta / (observed if observed > 0.0 else counts.weight[lane, i] + 1e-300)
            log_ratio = log_sum(1.0 if observed > 0.0 else 0.0, excess if excess > -1.0 else -1.0)
            total += (observed - theta) * log_ratio - theta * (counts.log_y[lane, i] - 1.0)
        out[lane] = total
