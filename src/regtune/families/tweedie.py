"""Half the Tweedie deviance of a power between 1 and 2, for y ≥ 0 and μ = exp f.

With a = 2 − power, b = power − 1 and u = f − log y, it is

    ℓ = yᵃ ((exp(a u) − 1) / a + (exp(−b u) − 1) / b),    or μᵃ / a where y = 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regtune.common.arrays import Floats, as_argument
from regtune.families.family import Derivatives
from regtune.families.log_link import LARGEST_EXPONENT, LogLink, refuse_rows
from regtune.kernels.compiler import callee, kernel
from regtune.kernels.elementary import SERIES_RANGE, exp_beyond_tangent, exp_negative, log_sum

#: A Newton step this short leaves its square in u, and its fourth power in the conjugate.
_LAST_STEP = 1e-4
_MAX_STEPS = 100


@dataclass(frozen=True)
class Tweedie(LogLink):
    default_scoring = "neg_mean_tweedie_deviance"
    has_asymptote = True
    fixes_variance = False
    ratio = "factor"

    power: float

    def check(self, y: Floats) -> None:
        refuse_rows(y, y < 0, f"not be negative in a Tweedie regression of power {self.power:g}")

    def derivatives(self, y: Floats, f: Floats) -> Derivatives:
        y, f = np.broadcast_arrays(y, f)
        out = np.empty((3, f.size))
        _differentiate(float(self.power), _flat(y), _flat(f), Derivatives(*out))
        return Derivatives(*out.reshape(3, *f.shape))

    def conjugate(self, y: Floats, theta: Floats) -> Floats:
        y, theta = np.broadcast_arrays(y, theta)
        best = np.empty(theta.size)
        _invert_gradient(float(self.power), _flat(y), _flat(theta), np.empty(theta.size), best)
        f = best.reshape(theta.shape)
        return -theta * f - self.derivatives(y, f).value

    def dual_domain(self, y: Floats) -> tuple[Any, Any]:
        return -np.inf, np.where(y > 0, np.inf, 0.0)


def _flat(values: Floats) -> Floats:
    return as_argument(values).ravel()


@kernel
def _differentiate(power: float, y: Floats, f: Floats, out: Derivatives) -> None:
    a = 2.0 - power
    b = power - 1.0
    for i in range(len(f)):
        is_positive = y[i] > 0.0
        log_y = log_sum(0.0, y[i] if is_positive else 1.0)
        level = exp_negative(-a * log_y) if is_positive else 0.0
        u = f[i] - log_y
        rising, rise, above = _exponential(a * f[i], level, a * u)
        falling, fall, below = _exponential(log_y - b * f[i], level, -b * u)
        out.value[i] = (rise + above) / a + ((fall + below) / b if is_positive else 0.0)
        out.gradient[i] = rise - (fall if is_positive else 0.0)
        out.hessian[i] = a * rising + (b * falling if is_positive else 0.0)


@callee
def _exponential(exponent: float, level: float, log_ratio: float) -> tuple[float, float, float]:
    """The three parts of `log_link.exponential`, for one row."""
    capped = exponent if exponent < LARGEST_EXPONENT else LARGEST_EXPONENT
    value = exp_negative(-capped)
    is_near = (level > 0.0) & (abs(log_ratio) < SERIES_RANGE)
    excess = level * (log_ratio + exp_beyond_tangent(log_ratio)) if is_near else value - level
    return value, excess, value * (exponent - capped)


@kernel
def _invert_gradient(power: float, y: Floats, theta: Floats, sizes: Floats, f: Floats) -> None:
    """The f at which ℓ′ = −θ. Where y > 0 it has no closed form.

    There exp(−b u) − exp(a u) = r, for r = θ / yᵃ. So for v = |u|, c v − log(|r| + exp(−(1 − c) v))
    is 0, with c = a or b by the sign. That is concave and rising, so Newton's method climbs to its
    root from any v below it. Until the end, `f` holds v.
    """
    a = 2.0 - power
    b = power - 1.0
    for i in range(len(f)):
        size = abs(theta[i]) * exp_negative(a * log_sum(0.0, y[i])) if y[i] > 0.0 else 0.0
        sizes[i] = size
        f[i] = log_sum(0.0, size if size > 1.0 else 1.0) / (a if theta[i] < 0.0 else b)
    for _ in range(_MAX_STEPS):
        n_moving = 0
        for i in range(len(f)):
            c = a if theta[i] < 0.0 else b
            other = exp_negative((1.0 - c) * f[i])
            total = sizes[i] + other
            step = (log_sum(0.0, total) - c * f[i]) / (c + (1.0 - c) * other / total)
            f[i] += step
            n_moving += step > _LAST_STEP
        if n_moving == 0:
            break
    for i in range(len(f)):
        at_zero = log_sum(0.0, -theta[i] if theta[i] < -1e-300 else 1e-300) / a
        u = f[i] if theta[i] < 0.0 else -f[i]
        f[i] = log_sum(0.0, y[i]) + u if y[i] > 0.0 else at_zero
