"""∇²L(f), the Hessian of a loss with respect to the predictions, in each lane."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from regtune.common.arrays import Floats


@dataclass(frozen=True, eq=False)
class Hessian:
    """A diagonal one. A loss that couples outputs or rows has a subclass with other `entries`."""

    #: Whether `diagonal` and `coupling` describe all of it.
    is_by_row: ClassVar[bool] = True

    entries: Floats
    total_weight: Floats

    @property
    def size(self) -> int:
        """Of the vectors that it multiplies."""
        return self.entries.shape[1]

    def lane(self, lane: int) -> Self:
        """A view of one lane, which can multiply many vectors at once."""
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **{name: each[lane : lane + 1] for name, each in arrays.items()})

    def zeros(self) -> Self:
        return replace(self, entries=np.zeros(self.entries.shape))

    def times(self, vectors: Floats) -> Floats:
        return self.entries * vectors

    def quadratic_form(self, vectors: Floats) -> Floats:
        return np.vecdot(vectors, self.times(vectors))

    def diagonal(self) -> Floats:
        """Or an upper bound on it, where rows are coupled."""
        return self.entries

    def coupling(self) -> Floats | None:
        """If outputs are coupled: c, such that a row has −cₖ cₗ between its outputs k and l."""
        return None

    def typical_entry(self) -> Floats:
        """For a row of weight 1. It sets the scale of the damping in Newton's method."""
        return self.diagonal().sum(axis=1) / self.total_weight


@dataclass(frozen=True, eq=False)
class StepHessian(Hessian):
    """That of a piecewise quadratic loss: for each row, its weight times `height`, or 0."""

    height: Floats

    def typical_entry(self) -> Floats:
        return self.height
