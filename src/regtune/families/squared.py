"""The squared loss, (y − f)² / 2."""

from regtune.common.arrays import Floats
from regtune.families.family import Derivatives
from regtune.families.rowwise import Rowwise


class Squared(Rowwise):
    default_scoring = "neg_mean_squared_error"
    is_quadratic = True
    fixes_variance = False

    def derivatives(self, y: Floats, f: Floats) -> Derivatives:
        error = f - y
        return Derivatives(value=0.5 * error * error, gradient=error, hessian=1.0)

    def conjugate(self, y: Floats, theta: Floats) -> Floats:
        return theta * (0.5 * theta - y)
