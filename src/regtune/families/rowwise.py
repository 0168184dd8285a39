"""The common part of the families that are a sum over rows, with one prediction each."""

from typing import Any

import numpy as np

from regtune.arrays import Floats, Mask
from regtune.families.family import Family, Loss


class Rowwise(Family):
    """Σ w ℓ(y, f). A subclass states ℓ and its conjugate for a row of weight 1."""

    def loss(self, y: Floats, weight: Floats) -> Loss:
        return RowwiseLoss(self, y, weight)

    def link(self, mean: Floats) -> Floats:
        """The inverse of `mean`."""
        return mean

    def derivatives(self, y: Floats, f: Floats) -> tuple[Floats, Floats, Any]:
        """ℓ, −ℓ′ and ℓ″, finite for every f."""
        raise NotImplementedError

    def dual(self, y: Floats, theta: Floats) -> Floats:
        """−ℓ*(−θ), which is the least of ℓ + θ f."""
        raise NotImplementedError

    def dual_range(self, y: Floats) -> tuple[Any, Any]:
        """Where that is finite."""
        return -np.inf, np.inf


class RowwiseLoss(Loss):
    def __init__(self, family: Rowwise, y: Floats, weight: Floats) -> None:
        super().__init__(y, weight)
        self.family, has_weight = family, weight > 0
        self.low, self.high = (
            np.multiply(end, weight, out=np.zeros(y.shape), where=has_weight)
            for end in family.dual_range(y)
        )

    def best_constant(self) -> Floats:
        return self.family.link(np.vecdot(self.weight, self.y) / self.weight.sum(axis=1))[:, None]

    def evaluate(self, f: Floats) -> None:
        values, slopes, bends = self.family.derivatives(self.y, f)
        self.value = np.vecdot(self.weight, values)
        np.multiply(self.weight, slopes, out=self.residual)
        np.multiply(self.weight, bends, out=self.curvature)

    def confine(self, dual: Floats) -> None:
        np.minimum(np.maximum(dual, self.low, out=dual), self.high, out=dual)

    def dual_value(self, dual: Floats, scale: Floats, busy: Mask) -> Floats:
        theta = dual / np.maximum(self.weight, 1e-300)
        theta *= scale[:, None]
        return np.vecdot(self.weight, self.family.dual(self.y, theta))

    def room(self, dual: Floats) -> Floats:
        # A row at an edge away from 0 keeps a little room, since scaling θ can bring it back in.
        room, size = dual - self.low, np.abs(dual)
        np.minimum(room, self.high - dual, out=room)
        np.maximum(room, 1e-3 * size, out=room)
        return np.minimum(room, np.maximum(self.weight, size, out=size), out=room)

    def reach(self, dual: Floats) -> Floats:
        reach = np.ones(len(dual))
        lanes, rows = ((dual > self.high) | (dual < self.low)).nonzero()
        theta = dual[lanes, rows]
        shares = np.where(theta > 0, self.high[lanes, rows], self.low[lanes, rows]) / theta
        np.minimum.at(reach, lanes[shares > 0], shares[shares > 0])
        return reach
