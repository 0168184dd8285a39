"""exp and log, accurate to a few ulps. The C library's would keep a loop from vectorizing."""

import numpy as np

from regtune.kernels.compiler import callee

_LN2 = 0.6931471805599453
#: For a smaller |r|, exp(r) − 1 cancels, and `exp_beyond_tangent` keeps its digits.
SERIES_RANGE = 0.3


@callee
def exp_negative(x: float) -> float:
    """exp(−x) for x ≥ −700, as 2ᵏ times a Taylor polynomial on |r| ≤ ln 2 / 2."""
    x = -x if x < 700.0 else -700.0
    k = np.floor(x * (1.0 / _LN2) + 0.5)
    r = x - k * _LN2
    power = np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)
    return (1.0 + r + exp_beyond_tangent(r)) * power


@callee
def exp_beyond_tangent(r: float) -> float:
    """exp(r) − 1 − r, for |r| ≤ ln 2 / 2."""
    series = 1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600)))
    series = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * series)))
    return r * r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * series)))


@callee
def log_sum(base: float, x: float) -> float:
    """log(base + x) for a base of 0 or 1, keeping the digits of a tiny x; finite at 0."""
    # The offset is the bit pattern of √½, so that the mantissa lands in [√½, √2).
    exponent = (np.float64(base + x).view(np.int64) - 0x3FE6A09E667F3BCD) >> 52
    mantissa = np.int64(np.float64(base + x).view(np.int64) - (exponent << 52)).view(np.float64)
    excess = x if (exponent == 0) & (base == 1.0) else mantissa - 1.0
    s = excess / (2.0 + excess)  # The mantissa's logarithm is 2 artanh s, and |s| ≤ 0.172.
    z = s * s
    series = 1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19))))
    series = 1.0 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * series))))
    return np.float64(np.int32(exponent)) * _LN2 + 2.0 * s * series
