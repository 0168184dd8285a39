"""The logistic loss, log(1 + exp(−y f)), for y = ±1. A proportion p comes as y = 2p − 1.

The ends of the dual domain count the outcomes: `high` is a row's weight of successes, and `low`
minus that of its failures.
"""

import numpy as np
from scipy.special import entr

from regtune.common.arrays import Floats, Mask
from regtune.families.family import LOG_OF_ZERO, Derivatives, Evaluation, Loss
from regtune.families.hessian import Hessian
from regtune.families.rowwise import Rowwise, RowwiseLoss
from regtune.kernels.compiler import kernel
from regtune.kernels.elementary import exp_negative, log_sum


class Logistic(Rowwise):
    default_scoring = "neg_log_loss"
    has_probabilities = True
    has_asymptote = True
    ratio = "odds ratio"

    def loss(self, y: Floats, weight: Floats) -> Loss:
        return _LogisticLoss(self, y, weight)

    def dual_domain(self, y: Floats) -> tuple[Floats, Floats]:
        return (y - 1) / 2, (y + 1) / 2

    def total_deviance(self, y: Floats, weight: Floats, f: Floats) -> Floats:
        saturated = weight @ (entr((1 + y) / 2) + entr((1 - y) / 2)).sum(axis=1)
        return super().total_deviance(y, weight, f) - 2 * saturated


class _LogisticLoss(RowwiseLoss):
    def best_constant(self) -> Floats:
        successes = np.maximum(self.box.high.sum(axis=1), 1e-300)
        failures = np.maximum(-self.box.low.sum(axis=1), 1e-300)
        return np.clip(np.log(successes) - np.log(failures), LOG_OF_ZERO, -LOG_OF_ZERO)[:, None]

    def evaluate(self, point: Evaluation, lanes: Mask) -> None:
        _evaluate(self.box.low, self.box.high, point.f, lanes, point.arrays)

    def information(self, point: Evaluation) -> Hessian:
        """Under the canonical link, the Hessian does not depend on y."""
        return point.hessian

    def conjugate(self, dual: Floats, scale: Floats, point: Evaluation, lanes: Mask) -> Floats:
        out = np.zeros(len(dual))
        _negative_entropy(self.box.low, self.box.high, dual, scale, lanes, out)
        return out


@kernel
def _evaluate(low: Floats, high: Floats, f: Floats, lanes: Mask, out: Derivatives) -> None:
    """From the odds of the less likely outcome, which keep their digits."""
    for lane in range(len(f)):
        if not lanes[lane]:
            continue
        total = 0.0
        for i in range(f.shape[1]):
            logit = f[lane, i]
            weight = high[lane, i] - low[lane, i]
            odds = exp_negative(abs(logit))
            likelier = 1.0 / (1.0 + odds)
            # The signed weight of the outcomes that the logit speaks against.
            contrary = low[lane, i] if logit > 0.0 else high[lane, i]
            total += weight * log_sum(1.0, odds) - contrary * logit
            expected = weight * odds * likelier
            out.gradient[lane, i] = (-expected if logit > 0.0 else expected) - contrary
            out.hessian[lane, i] = expected * likelier
        out.value[lane] = total


@kernel
def _negative_entropy(
    low: Floats, high: Floats, dual: Floats, scale: Floats, lanes: Mask, out: Floats
) -> None:
    """Weighted, of the probabilities that θ implies. The smaller one has all its digits."""
    for lane in range(len(dual)):
        if not lanes[lane]:
            continue
        total = 0.0
        factor = scale[lane]
        for i in range(dual.shape[1]):
            successes = high[lane, i] - factor * dual[lane, i]
            failures = factor * dual[lane, i] - low[lane, i]
            fewer = successes if successes < failures else failures
            weight = high[lane, i] - low[lane, i]
            p = fewer / weight if fewer > 0.0 else 0.0
            total += weight * (p * log_sum(0.0, p) + (1.0 - p) * log_sum(1.0, -p))
        out[lane] = total
