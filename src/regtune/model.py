"""What is to be fitted, apart from the data and the strength.

Every estimator becomes: minimize Σᵢ wᵢ ℓ(yᵢ, xᵢ·β + b) + λ Ω(β), where λ is the *strength*.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from regtune.arrays import Floats
from regtune.families import hinge, logistic, multinomial, squared
from regtune.families.family import Family
from regtune.kernels.losses.hinge import Hinge
from regtune.kernels.losses.logistic import Logistic
from regtune.kernels.losses.protocol import Loss
from regtune.kernels.losses.squared import Squared
from regtune.kernels.losses.squared_hinge import SquaredHinge
from regtune.kernels.penalty import Penalty

LOSSES: dict[type, Callable[[Floats, Floats], Loss]] = {
    squared.Squared: Squared,
    logistic.Logistic: Logistic,
    multinomial.Multinomial: Logistic,
    hinge.SquaredHinge: SquaredHinge,
    hinge.Hinge: Hinge.of,
}


@dataclass(frozen=True, eq=False)
class Model:
    family: Family
    l1_ratio: float = 0.0
    fit_intercept: bool = True
    #: If set, the intercept is a penalized constant feature of this value.
    intercept_scaling: float | None = None
    standardize: bool = False
    positive: bool = False
    penalty_factors: Floats | None = None
    #: By class index.
    class_weight: Literal["balanced"] | Mapping[int, float] | None = None
    tol: float = 1e-6
    max_iter: int = 1000

    @property
    def free_intercept(self) -> bool:
        return self.fit_intercept and self.intercept_scaling is None

    @property
    def is_ridge(self) -> bool:
        return self.family.is_quadratic and self.l1_ratio == 0 and not self.positive

    def penalty(self, scale: Floats) -> Penalty:
        """The penalty on columns of the given scales, and then on the intercept."""
        size = len(scale) + 1
        factors, scales = np.ones(size), np.empty(size)
        if self.penalty_factors is not None:
            if len(self.penalty_factors) != len(scale):
                raise ValueError(
                    f"penalty_factors has {len(self.penalty_factors)} entries, but in one fold the "
                    f"pipeline gives {len(scale)} columns."
                )
            factors[:-1] = self.penalty_factors
        factors[-1] = not self.free_intercept
        scales[:-1], scales[-1] = scale, 1 / (self.intercept_scaling or 1.0)
        positive = np.full(size, self.positive)
        positive[-1] = False
        factors *= scales
        return Penalty(self.l1_ratio * factors, (1 - self.l1_ratio) * factors * scales, positive)
