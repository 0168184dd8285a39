"""Half the Tweedie deviance of a power between 1 and 2, for y ≥ 0 and μ = exp f.

With a = 2 − power, b = power − 1 and u = f − log y, it is

    ℓ = yᵃ ((exp(a u) − 1) / a + (exp(−b u) − 1) / b),    or μᵃ / a where y = 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regtune.common.arrays import Floats
from regtune.families.family import Derivatives
from regtune.families.log_link import LogLink, exponential, log_or_zero, refuse_rows

#: A Newton step this short leaves its square in u, and its fourth power in the conjugate.
_LAST_STEP = 1e-4
_MAX_STEPS = 100


@dataclass(frozen=True)
class Tweedie(LogLink):
    default_scoring = "neg_mean_tweedie_deviance"
    has_asymptote = True

    power: float

    def check(self, y: Floats) -> None:
        refuse_rows(y, y < 0, f"not be negative in a Tweedie regression of power {self.power:g}")

    def derivatives(self, y: Floats, f: Floats) -> Derivatives:
        a = 2 - self.power
        b = self.power - 1
        is_positive = y > 0
        log_y = log_or_zero(y)
        level = np.exp(a * log_y) * is_positive
        u = f - log_y
        rising = exponential(a * f, level, a * u)
        falling = exponential((log_y - b * f) * is_positive, level, -b * u)
        fall = falling.excess * is_positive
        return Derivatives(
            value=(rising.excess + rising.tangent) / a + (fall + falling.tangent) / b,
            gradient=rising.excess - fall,
            hessian=a * rising.value + b * falling.value * is_positive,
        )

    def conjugate(self, y: Floats, theta: Floats) -> Floats:
        a = 2 - self.power
        f = np.log(np.maximum(-theta, 1e-300)) / a  # The best f where y = 0.
        values = theta * (1 / a - f)
        is_positive = y > 0
        y = y[is_positive]
        theta = theta[is_positive]
        log_y = np.log(y)
        f = log_y + self._invert_residual(theta * np.exp(-a * log_y))
        values[is_positive] = -theta * f - self.derivatives(y, f).value
        return values

    def dual_domain(self, y: Floats) -> tuple[Any, Any]:
        return -np.inf, np.where(y > 0, np.inf, 0.0)

    def _invert_residual(self, residual: Floats) -> Floats:
        """The u at which exp(−b u) − exp(a u) is `residual`. It has no closed form.

        For v = |u|, c v − log(|residual| + exp(−(1 − c) v)) is then 0, with c = a or b by the sign.
        That is concave and rising, so Newton's method climbs to its root from any v below it.
        """
        size = np.abs(residual)
        c = np.where(residual < 0, 2 - self.power, self.power - 1)
        v = np.log(np.maximum(size, 1)) / c
        for _ in range(_MAX_STEPS):
            other = np.exp((c - 1) * v)
            total = size + other
            step = (np.log(total) - c * v) / (c + (1 - c) * other / total)
            v += step
            if not step.max(initial=0) > _LAST_STEP:
                break
        return -np.copysign(v, residual)
