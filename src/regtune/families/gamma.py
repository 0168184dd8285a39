"""Half the Gamma deviance, log(μ / y) + y / μ − 1, for y > 0 and μ = exp f."""

from typing import Any

import numpy as np

from regtune.common.arrays import Floats
from regtune.families.family import Derivatives
from regtune.families.log_link import LogLink, exponential, refuse_rows


class Gamma(LogLink):
    default_scoring = "neg_mean_gamma_deviance"
    fixes_variance = False
    ratio = "factor"
    power = 2.0

    def check(self, y: Floats) -> None:
        advice = "to allow zeros, use a Tweedie power between 1 and 2"
        refuse_rows(y, y <= 0, f"be positive in a Gamma regression ({advice})")

    def derivatives(self, y: Floats, f: Floats) -> Derivatives:
        log_ratio = np.log(y) - f
        ratio = exponential(log_ratio, 1.0, log_ratio)
        return Derivatives(
            value=ratio.excess - log_ratio + ratio.tangent,
            gradient=-ratio.excess,
            hessian=ratio.value,
        )

    def conjugate(self, y: Floats, theta: Floats) -> Floats:
        """The greatest of −θ f − ℓ lies at y / μ = 1 + θ."""
        return (1 + theta) * np.log1p(np.maximum(theta, 1e-16 - 1)) - theta * (1 + np.log(y))

    def dual_domain(self, y: Floats) -> tuple[Any, Any]:
        return -1.0, np.inf
