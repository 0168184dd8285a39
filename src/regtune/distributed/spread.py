"""The mean and variance of each column, in a form that merges without losing digits."""

from dataclasses import dataclass

import numpy as np

from regtune.arrays import Floats
from regtune.data.moments import centre


@dataclass(frozen=True)
class Spread:
    """The diagonal of `Moments`, for those who have no use for the rest."""

    total_weight: float
    mean: Floats
    squares: Floats

    @staticmethod
    def of(values: Floats, weight: Floats) -> "Spread":
        """`values` is overwritten."""
        mean = centre(values, weight)
        return Spread(float(weight.sum()), mean, weight @ np.square(values, out=values))

    @property
    def variance(self) -> Floats:
        return self.squares / self.total_weight

    def __add__(self, other: "Spread") -> "Spread":
        total = self.total_weight + other.total_weight
        share, difference = other.total_weight / total, other.mean - self.mean
        between = self.total_weight * share * difference**2
        return Spread(total, self.mean + share * difference, self.squares + other.squares + between)
