"""The units in which users state a penalty, and their conversion to the strength λ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regtune.arrays import Floats
from regtune.estimators.arguments import as_array


@dataclass(frozen=True)
class Unit:
    name: str
    #: The `size_exponent` that applies unless one is given.
    default_exponent: float
    is_inverse: bool = False
    #: Whether the objective averages the loss, so that λ is the value times the total weight.
    is_per_weight: bool = False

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


def inverse(value: Any) -> Floats:
    """1 / value, which takes C to λ and back, with 1 / 0 = inf."""
    with np.errstate(divide="ignore"):
        return 1 / np.asarray(value, dtype=np.float64)


RIDGE_ALPHA = Unit("alpha", default_exponent=0)
LASSO_ALPHA = Unit("alpha", default_exponent=1, is_per_weight=True)
LOGISTIC_C = Unit("C", default_exponent=0, is_inverse=True)
SVM_C = Unit("C", default_exponent=1, is_inverse=True)
