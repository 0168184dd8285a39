"""What is to be fitted, apart from the data and the strength.

Every estimator becomes: minimize Σᵢ wᵢ ℓ(yᵢ, xᵢ·β + b + offsetᵢ) + λ Ω(β), for a *strength* λ.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.families.family import Family
from regtune.penalties.grouped import GroupPenalty
from regtune.penalties.separable import Penalty


@dataclass(frozen=True, eq=False)
class Model:
    family: Family
    l1_ratio: float = 0.0
    fit_intercept: bool = True
    #: If set, the intercept is a penalized constant feature of this value.
    intercept_scaling: float | None = None
    standardize: bool | Literal["continuous"] = False
    positive: bool = False
    #: An infinite one excludes its column.
    penalty_factors: Floats | None = None
    #: By class index.
    class_weight: Literal["balanced"] | Mapping[int, float] | None = None
    tol: float = 1e-6
    max_iter: int = 1000
    #: The least and the greatest coefficient of each column.
    bounds: tuple[Floats, Floats] | None = None
    #: A label for each column. Columns that share one enter together.
    groups: Indices | None = None
    #: Whether a column enters for all outputs together.
    group_outputs: bool = False

    @property
    def free_intercept(self) -> bool:
        """Whether adding a constant to f costs nothing, as where rows are only compared."""
        return (self.fit_intercept and self.intercept_scaling is None) or self.family.couples_rows

    @property
    def is_joint(self) -> bool:
        """Whether the outputs make one problem, and not one each."""
        return self.family.couples_outputs or self.group_outputs

    @property
    def is_ridge(self) -> bool:
        is_bounded = self.positive or self.bounds is not None
        return self.family.is_quadratic and self.l1_ratio == 0 and not is_bounded

    def penalty(self, scale: Floats) -> Penalty:
        """The penalty on columns of these scales (a row for each lane), and on the intercept."""
        size = scale.shape[-1] + 1
        factors, scales = np.ones(size), np.empty((*scale.shape[:-1], size))
        lower, upper = np.full(size, -np.inf), np.full(size, np.inf)
        if self.bounds is not None:
            lower[:-1], upper[:-1] = self.bounds
        if self.positive:
            lower[:-1] = 0.0
        if self.penalty_factors is not None:
            if len(self.penalty_factors) != size - 1:
                raise ValueError(
                    f"penalty_factors has {len(self.penalty_factors)} entries, but in one fold the "
                    f"pipeline gives {size - 1} columns."
                )
            factors[:-1] = self.penalty_factors
            excluded = factors == np.inf
            factors[excluded], lower[excluded], upper[excluded] = 1.0, 0.0, 0.0
        factors[-1] = not self.free_intercept
        scales[..., :-1], scales[..., -1] = scale, 1 / (self.intercept_scaling or 1.0)
        unit = factors * scales
        penalty = Penalty(self.l1_ratio * unit, (1 - self.l1_ratio) * unit * scales, lower, upper)
        if (self.groups is None and not self.group_outputs) or not penalty.selects.any():
            return penalty
        if self.positive or self.bounds is not None:
            raise ValueError(
                "bounds and positive are not supported with a group penalty: feature_groups, "
                "group_classes or a multi-task model."
            )
        return GroupPenalty.over(penalty, self.groups, self.group_outputs)
