"""What is to be fitted, apart from the data and the strength.

Every estimator becomes: minimize Σᵢ wᵢ ℓ(yᵢ, xᵢ·β + b + offsetᵢ) + λ Ω(β), for a *strength* λ.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.families.family import Family
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.penalties.group import GroupPenalty
from regtune.penalties.penalty import Penalty
from regtune.penalties.sparse_group import SparseGroupPenalty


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
    #: The share of the norm on groups that goes to their single coefficients.
    within_groups: float = 0.0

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

    @property
    def is_grouped(self) -> bool:
        """Whether the penalty ties coefficients together."""
        has_groups = self.groups is not None or self.group_outputs
        return has_groups and self.l1_ratio > 0 and self.within_groups < 1

    @property
    def is_usable(self) -> Mask | bool:
        """Of each column, or of all: whether it is not excluded."""
        return self.penalty_factors is None or np.isfinite(self.penalty_factors)

    def penalty(self, scale: Floats) -> Penalty:
        """The penalty on columns of these scales (a row for each lane), and on the intercept."""
        penalty = self.elastic_net(scale)
        if not self.is_grouped or not penalty.selects.any():
            return penalty
        if self.positive or self.bounds is not None:
            raise ValueError(
                "bounds and positive are not supported with a group penalty: feature_groups, "
                "group_classes or a multi-task model."
            )
        groups = GroupPenalty.over(penalty, self.groups, self.group_outputs)
        if self.within_groups == 0:
            return groups
        return SparseGroupPenalty.within(groups, self.within_groups)

    def ridge_weights(self, scale: Floats) -> Floats:
        """Of each column's squared coefficient: 0 if it is free, and infinite if it is excluded."""
        return np.where(self.is_usable, self.elastic_net(scale).l2[:-1], np.inf)

    def elastic_net(self, scale: Floats) -> ElasticNetPenalty:
        """The same without any groups."""
        size = scale.shape[-1] + 1
        lower = np.full(size, -np.inf)
        upper = np.full(size, np.inf)
        if self.bounds is not None:
            lower[:-1], upper[:-1] = self.bounds
        if self.positive:
            lower[:-1] = 0.0

        factors = np.ones(size)
        if self.penalty_factors is not None:
            if len(self.penalty_factors) != size - 1:
                raise ValueError(
                    f"penalty_factors has {len(self.penalty_factors)} entries, but in one fold the "
                    f"pipeline gives {size - 1} columns."
                )
            factors[:-1] = self.penalty_factors
            is_excluded = factors == np.inf
            factors[is_excluded] = 1.0
            lower[is_excluded] = upper[is_excluded] = 0.0
        factors[-1] = not self.free_intercept

        scales = np.empty((*scale.shape[:-1], size))
        scales[..., :-1] = scale
        scales[..., -1] = 1 / (self.intercept_scaling or 1.0)
        unit = factors * scales
        l1 = self.l1_ratio * unit
        l2 = (1 - self.l1_ratio) * unit * scales
        return ElasticNetPenalty(l1, l2, lower, upper)
