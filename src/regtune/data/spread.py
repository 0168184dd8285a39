"""The mean and variance of each column, in a form that merges without losing digits."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from regtune.common.arrays import Features, Floats, Mask
from regtune.data.moments import centre, shift_full_columns

#: The standard deviation of an indicator that is 1 in half the rows.
INDICATOR_SCALE = 0.5


@dataclass(frozen=True)
class Spread:
    """The diagonal of `Moments`, for those who have no use for the rest."""

    total_weight: float
    mean: Floats
    squares: Floats

    @staticmethod
    def of(X: Features, weight: Floats) -> "Spread":
        """X is overwritten. A constant column has no squares at all."""
        total = float(weight.sum())
        if isinstance(X, np.ndarray):
            return Spread(total, centre(X, weight), weight @ np.square(X, out=X))
        sums = partial(np.bincount, X.indices, minlength=X.shape[1])
        first: Any = np.bincount(X.indices[: X.indptr[1]], X.data[: X.indptr[1]], X.shape[1])
        shift = shift_full_columns(X, first)
        entry_weight = np.repeat(weight, np.diff(X.indptr))
        mean = sums(entry_weight * X.data) / total
        of_zeros = (sums() < len(weight)) * np.maximum(total - sums(entry_weight), 0.0)
        stored = sums(entry_weight * (X.data - mean[X.indices]) ** 2)
        return Spread(total, shift + mean, stored + of_zeros * mean**2)

    @property
    def variance(self) -> Floats:
        return self.squares / self.total_weight

    def __add__(self, other: "Spread") -> "Spread":
        total = self.total_weight + other.total_weight
        share = other.total_weight / total
        difference = other.mean - self.mean
        between = self.total_weight * share * difference**2
        return Spread(total, self.mean + share * difference, self.squares + other.squares + between)


def are_indicators(mean: Floats, variance: Floats) -> Mask:
    """Whether each column holds just 0 and 1, which its first two moments show."""
    return np.isclose(variance, mean * (1 - mean), rtol=1e-8, atol=0)


def standard_scales(mean: Floats, variance: Floats, standardize: bool | str) -> Floats:
    """Each column's standard deviation. Under "continuous", an indicator has a fixed scale.

    Its own standard deviation would penalize a level less the rarer it is, and so leave the level
    with the least evidence the freest.
    """
    scales = np.sqrt(np.where(variance > 0, variance, 1.0))
    if standardize == "continuous":
        scales[are_indicators(mean, variance)] = INDICATOR_SCALE
    return scales


def all_but_each(parts: Sequence[Any]) -> list[Any]:
    """For each part, the sum of the others. Subtracting it from the total would lose digits."""
    before = list(itertools.accumulate(parts[:-1], operator.add))
    after = list(itertools.accumulate(parts[:0:-1], operator.add))[::-1]
    return [after[0], *map(operator.add, before[:-1], after[1:]), before[-1]]
