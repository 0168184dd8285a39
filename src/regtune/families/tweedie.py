"""Half the Tweedie deviance of a power between 1 and 2, for y ≥ 0 and μ = exp f.

With a = 2 − power, b = power − 1 and u = f − log y, it is

    ℓ = yᵃ ((exp(a u) − 1) / a + (exp(−b u) − 1) / b),    or μᵃ / a where y = 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regtune.common.arrays import Floats
from regtune.families.log_link import LogLink, exp_and_excess, log_or_zero, refuse_rows

#: A Newton step this short leaves its square in u, and its fourth power in the dual value.
_LAST_STEP = 1e-4


@dataclass(frozen=True)
class Tweedie(LogLink):
    default_scoring = "neg_mean_tweedie_deviance"
    has_asymptote = True

    power: float

    def check(self, y: Floats) -> None:
        refuse_rows(y, y < 0, f"not be negative in a Tweedie regression of power {self.power:g}")

    def derivatives(self, y: Floats, f: Floats) -> tuple[Floats, Floats, Floats]:
        a, b, log_y = 2 - self.power, self.power - 1, log_or_zero(y)
        level, miss, falling = np.exp(a * log_y) * (y > 0), f - log_y, (log_y - b * f) * (y > 0)
        rising, rise, above = exp_and_excess(a * f, level, a * miss)
        falling, fall, below = exp_and_excess(falling, level, -b * miss)
        falling, fall = falling * (y > 0), fall * (y > 0)
        return (rise + above) / a + (fall + below) / b, fall - rise, a * rising + b * falling

    def dual(self, y: Floats, theta: Floats) -> Floats:
        a, is_positive = 2 - self.power, y > 0
        f = np.log(np.maximum(-theta, 1e-300)) / a  # Where y = 0.
        values = theta * (f - 1 / a)
        y, theta = y[is_positive], theta[is_positive]
        log_y = np.log(y)
        f = log_y + self._miss_with_residual(theta * np.exp(-a * log_y))
        values[is_positive] = self.derivatives(y, f)[0] + theta * f
        return values

    def dual_range(self, y: Floats) -> tuple[Any, Any]:
        return -np.inf, np.where(y > 0, np.inf, 0.0)

    def _miss_with_residual(self, residual: Floats) -> Floats:
        """The u at which exp(−b u) − exp(a u) is `residual`. It has no closed form.

        For v = |u|, c v − log(|residual| + exp(−(1 − c) v)) is then 0, with c = a or b by the sign.
        That is concave and rising, so Newton's method climbs to its root from any v below it.
        """
        size, c = np.abs(residual), np.where(residual < 0, 2 - self.power, self.power - 1)
        v = np.log(np.maximum(size, 1)) / c
        for _ in range(100):
            other = np.exp((c - 1) * v)
            total = size + other
            step = (np.log(total) - c * v) / (c + (1 - c) * other / total)
            v += step
            if not step.max(initial=0) > _LAST_STEP:
                break
        return -np.copysign(v, residual)
