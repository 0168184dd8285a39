"""Half the Poisson deviance, y log(y / μ) − y + μ, for y ≥ 0 and μ = exp f."""

from typing import Any

import numpy as np

from regtune.arrays import Floats
from regtune.families.family import LOG_OF_ZERO
from regtune.families.rowwise import Rowwise

#: Beyond this, exp goes on along its tangent: still convex and rising, and its square is finite.
_LARGEST_EXPONENT = 250.0


class Poisson(Rowwise):
    default_scoring = "neg_mean_poisson_deviance"
    has_asymptote = True

    def check(self, y: Floats) -> None:
        for row, column in np.argwhere(y < 0)[:1]:
            raise ValueError(
                f"y must not be negative in a Poisson regression; row {row} has {y[row, column]:g}."
            )

    def mean(self, f: Floats) -> Floats:
        return np.exp(np.minimum(f, _LARGEST_EXPONENT))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean, out=np.full(mean.shape, LOG_OF_ZERO), where=mean > 0)

    def derivatives(self, y: Floats, f: Floats) -> tuple[Floats, Floats, Floats]:
        mean, miss = self.mean(f), f - np.log(np.where(y > 0, y, 1.0))
        # Near y, the terms of a large count cancel, and only expm1 leaves the rest its digits.
        excess = np.where((y > 0) & (miss < 1), y * np.expm1(np.minimum(miss, 1)), mean - y)
        beyond = mean * np.maximum(f - _LARGEST_EXPONENT, 0)
        return excess - y * miss + beyond, -excess, mean

    def dual(self, y: Floats, theta: Floats) -> Floats:
        """The least of ℓ + θ f lies at μ = y − θ."""
        mean = y - theta
        anchor = np.where(y > 0, y, np.maximum(mean, 1e-300))
        growth = np.maximum(np.where(y > 0, -theta, 0) / anchor, 1e-16 - 1)
        return theta * (np.log(anchor) - 1) - mean * np.log1p(growth)

    def dual_range(self, y: Floats) -> tuple[Any, Any]:
        return -np.inf, y
