"""The squared loss, (y − f)² / 2."""

from regtune.common.arrays import Floats
from regtune.families.rowwise import Rowwise


class Squared(Rowwise):
    default_scoring = "neg_mean_squared_error"
    is_quadratic = True

    def derivatives(self, y: Floats, f: Floats) -> tuple[Floats, Floats, float]:
        error = y - f
        return 0.5 * error * error, error, 1.0

    def dual(self, y: Floats, theta: Floats) -> Floats:
        return theta * (y - 0.5 * theta)
