"""Half the Gamma deviance, log(μ / y) + y / μ − 1, for y > 0 and μ = exp f."""

from typing import Any

import numpy as np

from regtune.common.arrays import Floats
from regtune.families.log_link import LogLink, exp_and_excess, refuse_rows


class Gamma(LogLink):
    default_scoring = "neg_mean_gamma_deviance"
    power = 2.0

    def check(self, y: Floats) -> None:
        advice = "to allow zeros, use a Tweedie power between 1 and 2"
        refuse_rows(y, y <= 0, f"be positive in a Gamma regression ({advice})")

    def derivatives(self, y: Floats, f: Floats) -> tuple[Floats, Floats, Floats]:
        miss = np.log(y) - f
        ratio, excess, beyond = exp_and_excess(miss, 1.0, miss)
        return excess - miss + beyond, excess, ratio

    def dual(self, y: Floats, theta: Floats) -> Floats:
        """The least of ℓ + θ f lies at y / μ = 1 + θ."""
        return theta * (1 + np.log(y)) - (1 + theta) * np.log1p(np.maximum(theta, 1e-16 - 1))

    def dual_range(self, y: Floats) -> tuple[Any, Any]:
        return -1.0, np.inf
