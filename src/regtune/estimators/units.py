"""The units in which users state a penalty, and their conversion to the strength λ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regtune.common.arrays import Floats
from regtune.estimators.arguments import as_array


@dataclass(frozen=True)
class Unit:
    name: str
    #: The `size_exponent` that applies unless one is given.
    default_exponent: float
    is_inverse: bool = False
    #: Whether the objective averages the loss, so that λ is the value times the total weight.
    is_per_weight: bool = False

    @property
    def unpenalized(self) -> float:
        return np.inf if self.is_inverse else 0.0

    def to_strength(self, value: Any, total_weight: Any) -> Floats:
        value = np.asarray(value, dtype=np.float64)
        return 1 / value if self.is_inverse else value * total_weight**self.is_per_weight

    def from_strength(self, strength: Any, total_weight: Any) -> Floats:
        return inverse(strength) if self.is_inverse else strength / total_weight**self.is_per_weight

    def check(self, values: Any, argument: str) -> Floats:
        """The values as floats, if each states a penalty: C = inf and alpha = 0 both mean none."""
        given = as_array(values)
        if given.dtype.kind not in "iuf" or given.ndim > 1 or given.size == 0:
            raise ValueError(f"{argument} must hold one or more numbers; got {values!r}.")
        valid = given > 0 if self.is_inverse else (given >= 0) & (given < np.inf)
        if not valid.all():
            allowed = "positive" if self.is_inverse else "finite and at least 0"
            raise ValueError(f"{argument} must be {allowed}; got {given[~valid].flat[0]}.")
        return given.astype(np.float64)

    def locate(self, value: Any, grid: Floats) -> tuple[int, float]:
        """The first position k at or past the value, and its share of the way back to k − 1."""
        if self.check(value, "value").ndim:
            raise ValueError(f"value must be one number; got {value!r}.")
        strengths = self.to_strength(grid, 1.0)
        strength = self.to_strength(value, 1.0)
        if (is_close := np.isclose(strengths, strength, rtol=1e-12, atol=0)).any():
            return int(is_close.argmax()), 0.0
        if not strengths[-1] < strength < strengths[0]:
            raise ValueError(
                f"{self.name} = {value:g} lies outside the grid, which runs from "
                f"{grid[0]:g} to {grid[-1]:g}."
            )
        k = int(np.searchsorted(-strengths, -strength))
        return k, float((strength - strengths[k]) / (strengths[k - 1] - strengths[k]))


def inverse(value: Any) -> Floats:
    """1 / value, which takes C to λ and back, with 1 / 0 = inf."""
    with np.errstate(divide="ignore"):
        return 1 / np.asarray(value, dtype=np.float64)


RIDGE_ALPHA = Unit("alpha", default_exponent=0)
LASSO_ALPHA = Unit("alpha", default_exponent=1, is_per_weight=True)
LOGISTIC_C = Unit("C", default_exponent=0, is_inverse=True)
SVM_C = Unit("C", default_exponent=1, is_inverse=True)
