"""The least-squares gradient in twice the working precision, from error-free transformations."""

from regtune.common.arrays import Floats
from regtune.kernels.compiler import exact_callee, exact_kernel


@exact_kernel
def add_gradient(
    X: Floats, y: Floats, weight: Floats, coef: Floats, centre: Floats, high: Floats, low: Floats
) -> None:
    """Add (X − centre)ᵀ diag(weight) (y − X coef) to the unevaluated sum high + low."""
    for i in range(len(y)):
        residual = y[i]
        residual_error = 0.0
        for j in range(len(coef)):
            product, product_error = _two_product(X[i, j], coef[j])
            residual, sum_error = _two_sum(residual, -product)
            residual_error += sum_error - product_error
        residual, residual_error = _two_sum(residual, residual_error)
        force, force_error = _two_product(weight[i], residual)
        force_error += weight[i] * residual_error
        for j in range(len(coef)):
            x, x_error = _two_sum(X[i, j], -centre[j])
            product, product_error = _two_product(x, force)
            high[j], sum_error = _two_sum(high[j], product)
            low[j] += sum_error + product_error + x * force_error + x_error * force


@exact_callee
def _two_sum(a: float, b: float) -> tuple[float, float]:
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


@exact_callee
def _two_product(a: float, b: float) -> tuple[float, float]:
    product = a * b
    a_high, a_low = _split(a)
    b_high, b_low = _split(b)
    return product, a_low * b_low - (product - a_high * b_high - a_low * b_high - a_high * b_low)


@exact_callee
def _split(a: float) -> tuple[float, float]:
    """Two halves of 26 bits, whose products are exact."""
    spread = 134217729.0 * a
    high = spread - (spread - a)
    return high, a - high
