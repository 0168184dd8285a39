"""Half the Poisson deviance, y log(y / μ) − y + μ, for y ≥ 0 and μ = exp f."""

from typing import Any

import numpy as np

from regtune.arrays import Floats
from regtune.families.log_link import LogLink, exp_and_excess, log_or_zero, refuse_rows


class Poisson(LogLink):
    default_scoring = "neg_mean_poisson_deviance"
    has_asymptote, power = True, 1.0

    def check(self, y: Floats) -> None:
        refuse_rows(y, y < 0, "not be negative in a Poisson regression")

    def derivatives(self, y: Floats, f: Floats) -> tuple[Floats, Floats, Floats]:
        miss = f - log_or_zero(y)
        mean, excess, beyond = exp_and_excess(f, y, miss)
        return excess - y * miss + beyond, -excess, mean

    def dual(self, y: Floats, theta: Floats) -> Floats:
        """The least of ℓ + θ f lies at μ = y − θ."""
        mean = y - theta
        anchor = np.where(y > 0, y, np.maximum(mean, 1e-300))
        growth = np.maximum(np.where(y > 0, -theta, 0) / anchor, 1e-16 - 1)
        return theta * (np.log(anchor) - 1) - mean * np.log1p(growth)

    def dual_range(self, y: Floats) -> tuple[Any, Any]:
        return -np.inf, y
