"""Half the negative binomial deviance, for y ≥ 0, μ = exp f and variance μ + dispersion · μ².

With the size r = 1 / dispersion, it is

    ℓ = y log(y / μ) − (y + r) log((y + r) / (μ + r))

The dispersion is fixed, which keeps ℓ convex. `best_dispersion` estimates it for given means.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from regtune.common.arrays import Floats, Mask
from regtune.families.family import Derivatives, Evaluation, Loss
from regtune.families.log_link import LARGEST_EXPONENT, LogLink, log_or_zero, refuse_rows
from regtune.families.rowwise import RowwiseLoss
from regtune.kernels.compiler import kernel
from regtune.kernels.elementary import SERIES_RANGE, exp_beyond_tangent, exp_negative, log_sum

#: It stands for 0, and gives the Poisson loss to the last digit.
_LEAST_DISPERSION = 1e-30
#: An estimate ends here. Only counts that are 0 almost everywhere ask for more.
_MOST_DISPERSION = 1e6
#: An estimate that adds less than this share to every row's variance is 0.
_NEGLIGIBLE = 1e-4
#: The logarithm of the factor by which an estimate moves until it has passed the maximum.
_BRACKET = np.log(4)


@dataclass(frozen=True)
class NegativeBinomial(LogLink):
    default_scoring = "neg_mean_negative_binomial_deviance"
    has_asymptote = True
    ratio = "rate ratio"
    #: That of small means. It only places the first guess at an intercept.
    power = 1.0

    dispersion: float

    @property
    def size(self) -> float:
        return 1 / max(self.dispersion, _LEAST_DISPERSION)

    def check(self, y: Floats) -> None:
        refuse_rows(y, y < 0, "not be negative in a negative binomial regression")

    def loss(self, y: Floats, weight: Floats) -> Loss:
        return _NegativeBinomialLoss(self, y, weight)

    def dual_domain(self, y: Floats) -> tuple[Any, Any]:
        return -self.size, y

    def null_curvature(self, y: Floats, weight: Floats) -> float:
        mean = self.mean(self.link(weight @ y / weight.sum()))[0]
        return float(mean / (1 + self.dispersion * mean))

    def log_likelihood(self, y: Floats, weight: Floats, f: Floats) -> float:
        """In full, so that it can be compared between dispersions. All three are vectors."""
        size = self.size
        log_binomial = -special.betaln(y + 1, size) - np.log(y + size)
        saturated = log_binomial + special.xlogy(y, y / (y + size)) - size * np.log1p(y / size)
        return float(weight @ saturated - self.loss(y[None], weight[None]).at(f[None]).value[0])


class _Counts(NamedTuple):
    y: Floats
    log_y: Floats
    weight: Floats
    size: float


class _NegativeBinomialLoss(RowwiseLoss):
    def __init__(self, family: NegativeBinomial, y: Floats, weight: Floats) -> None:
        super().__init__(family, y, weight)
        y = np.where(weight > 0, y, 0.0)
        self.counts = _Counts(y, log_or_zero(y), weight, family.size)

    def evaluate(self, point: Evaluation, lanes: Mask) -> None:
        _evaluate(self.counts, point.f, lanes, point.arrays)

    def conjugate(self, dual: Floats, scale: Floats, point: Evaluation, lanes: Mask) -> Floats:
        out = np.zeros(len(dual))
        _conjugate(self.counts, dual, scale, lanes, out)
        return out


@kernel
def _evaluate(counts: _Counts, f: Floats, lanes: Mask, out: Derivatives) -> None:
    """With m the smaller of y and r, and u = log(μ / y) if that is y and log(y / μ) if it is r,

        ℓ = (y + r) log(1 + m (exp u − 1) / (y + r)) − m u

    About the larger of the two, the terms would cancel. Where y = 0, ℓ = r log(1 + μ / r).
    """
    size = counts.size
    log_size = np.log(size)
    for lane in range(len(f)):
        if not lanes[lane]:
            continue
        value = 0.0
        for i in range(f.shape[1]):
            y = counts.y[lane, i]
            weight = counts.weight[lane, i]
            total = y + size
            smaller = y if y < size else size
            sign = 1.0 if y < size else -1.0
            u = sign * (f[lane, i] - (counts.log_y[lane, i] if y > 0.0 else log_size))
            capped = u if u < LARGEST_EXPONENT else LARGEST_EXPONENT
            ratio = exp_negative(-capped)
            expm1 = u + exp_beyond_tangent(u) if abs(u) < SERIES_RANGE else ratio - 1.0
            growth = expm1 if y > 0.0 else ratio
            excess = growth * (smaller / total if y > 0.0 else 1.0)
            row = total * (log_sum(1.0, excess) + (u - capped)) - smaller * u
            value += weight * row if weight > 0.0 else 0.0
            slope = weight * size * (y / total if y > 0.0 else 1.0) / (1.0 + excess)
            out.gradient[lane, i] = sign * slope * growth
            out.hessian[lane, i] = slope * ratio / (1.0 + excess)
        out.value[lane] = value


@kernel
def _conjugate(counts: _Counts, dual: Floats, scale: Floats, lanes: Mask, out: Floats) -> None:
    """The greatest of −θ f − ℓ lies at μ = r (y − θ) / (r + θ), and is

    (y − θ) log(y − θ) − y log y + (r + θ) log(1 + θ / r)
    """
    size = counts.size
    for lane in range(len(dual)):
        if not lanes[lane]:
            continue
        total = 0.0
        for i in range(dual.shape[1]):
            y = counts.y[lane, i]
            weight = counts.weight[lane, i]
            theta = scale[lane] * dual[lane, i] / (weight if weight > 0.0 else 1.0)
            theta = y if theta > y else (-size if theta < -size else theta)
            fall = -theta / (y if y > 0.0 else 1.0)
            rise = theta / size
            log_of_count = log_sum(1.0 if y > 0.0 else 0.0, fall if fall > -1.0 else -1.0)
            log_of_size = log_sum(1.0, rise if rise > -1.0 else -1.0)
            of_count = (y - theta) * log_of_count - theta * counts.log_y[lane, i]
            total += weight * (of_count + (size + theta) * log_of_size)
        out[lane] = total


def best_dispersion(y: Floats, weight: Floats, mean: Floats, guess: float) -> float:
    """By maximum likelihood, for counts of these means. It is 0 unless they are overdispersed."""
    counts, positions = np.unique(y, return_inverse=True)
    weight_of_count = np.bincount(positions, weight)

    def slope(log_dispersion: float) -> float:
        """Of the log likelihood, up to a positive factor."""
        size = np.exp(-log_dispersion)
        of_means = np.log1p(mean / size) + (y - mean) / (mean + size)
        of_counts = special.digamma(counts + size) - special.digamma(size)
        return float(weight @ of_means - weight_of_count @ of_counts)

    least = np.log(_NEGLIGIBLE / mean.max())
    low = high = np.log(guess or 1.0)
    while slope(low) <= 0:
        if low < least:
            return 0.0
        high = low
        low -= _BRACKET
    while slope(high) > 0:
        if high > np.log(_MOST_DISPERSION):
            return _MOST_DISPERSION
        low = high
        high += _BRACKET
    return float(np.exp(optimize.brentq(slope, low, high)))
