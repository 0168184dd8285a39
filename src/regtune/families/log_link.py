"""The common part of the families whose mean is exp f. Each loss is half a deviance."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from regtune.common.arrays import Floats, Mask
from regtune.families.family import LOG_OF_ZERO
from regtune.families.rowwise import Rowwise

#: Beyond this, exp goes on along its tangent: still convex and rising, and its square is finite.
LARGEST_EXPONENT = 250.0
_LEAST_EXPONENT = -700.0


class LogLink(Rowwise):
    #: The variance of y grows as its mean to this power.
    power: float

    def mean(self, f: Floats) -> Floats:
        return np.exp(f.clip(_LEAST_EXPONENT, LARGEST_EXPONENT))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean, out=np.full(mean.shape, LOG_OF_ZERO), where=mean > 0)

    def null_curvature(self, y: Floats, weight: Floats) -> float:
        mean = weight @ y / weight.sum()
        return float(self.derivatives(mean, self.link(mean)).hessian[0])

    def typical_offset(self, y: Floats, weight: Floats, offset: Floats) -> Floats:
        """Exact. At the mean offset, the largest ones would make the empty model's loss vast."""
        counts = np.where((weight * y).any(axis=-1, keepdims=True), weight * y, weight)
        rising = _log_mean_exp((2 - self.power) * offset, weight)
        return rising - _log_mean_exp((1 - self.power) * offset, counts)


def _log_mean_exp(values: Floats, weight: Floats) -> Floats:
    return logsumexp(values, axis=-1, b=weight / weight.sum(axis=-1, keepdims=True))


def refuse_rows(y: Floats, is_invalid: Mask, requirement: str) -> None:
    for row, column in np.argwhere(is_invalid)[:1]:
        raise ValueError(f"y must {requirement}; row {row} has {y[row, column]:g}.")


def log_or_zero(y: Floats) -> Floats:
    return np.log(np.where(y > 0, y, 1.0))


class Exponential(NamedTuple):
    value: Floats
    #: Over a given level.
    excess: Floats
    #: What the tangent adds past `LARGEST_EXPONENT`.
    tangent: Any


def exponential(exponent: Floats, level: Any, log_ratio: Floats) -> Exponential:
    """`log_ratio` is exponent − log(level), and anything if the level is 0.

    Near a large level the terms of a deviance cancel, and only expm1 leaves the rest its digits.
    """
    value = np.exp(exponent.clip(_LEAST_EXPONENT, LARGEST_EXPONENT))
    near = level * np.expm1(np.minimum(log_ratio, 1))
    excess = np.where((level > 0) & (log_ratio < 1), near, value - level)
    if exponent.max(initial=0) > LARGEST_EXPONENT:
        return Exponential(value, excess, value * np.maximum(exponent - LARGEST_EXPONENT, 0))
    return Exponential(value, excess, 0.0)
