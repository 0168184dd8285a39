"""The common part of the families that are a sum over rows, with one prediction each."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.families.family import Family, Loss
from regtune.kernels.compiler import callee, kernel

#: A shift can push θ out of its range, and confining it calls for another.
_MAX_SHIFTS = 4
Kernel: TypeAlias = Callable[..., None]
#: The value, the residual and the curvature; and along the change, the slope and the bend.
Outputs: TypeAlias = tuple[Floats, Floats, Floats, Floats]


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
    #: Whether the dual has a kink at θ = 0, where a row is then best left.
    sticks_at_zero = False

    def __init__(self, family: Rowwise, y: Floats, weight: Floats) -> None:
        super().__init__(y, weight)
        self.family = family
        self.low, self.high = (
            np.where(weight > 0, end, 0.0) * weight for end in family.dual_range(y)
        )

    def best_constant(self) -> Floats:
        return self.family.link(np.vecdot(self.weight, self.y) / self.total_weight)[:, None]

    def evaluate(self, f: Floats) -> None:
        values, slopes, bends = self.family.derivatives(self.y, f)
        self.value = np.vecdot(self.weight, values)
        np.multiply(self.weight, slopes, out=self.residual)
        np.multiply(self.weight, bends, out=self.curvature)

    def confine(self, dual: Floats) -> None:
        np.minimum(np.maximum(dual, self.low, out=dual), self.high, out=dual)

    def centre(self, dual: Floats, negligible: Floats, busy: Mask) -> bool:
        _centre(self.low, self.high, self.weight, self.sticks_at_zero, negligible, busy, dual)
        return True

    def dual_value(self, dual: Floats, scale: Floats, busy: Mask) -> Floats:
        theta = dual / np.maximum(self.weight, 1e-300)
        theta *= scale[:, None]
        return np.vecdot(self.weight, self.family.dual(self.y, theta))

    def room(self, dual: Floats) -> Floats:
        room = np.empty(dual.shape)
        _measure(self.low, self.high, self.weight, self.sticks_at_zero, dual, room)
        return room

    def reach(self, dual: Floats) -> Floats:
        reach = np.ones(len(dual))
        _reaches(self.low, self.high, dual, reach)
        return reach


class CompiledLoss(RowwiseLoss):
    """With kernels in the place of the family's `derivatives` and `dual`. Each takes what is
    `given` first."""

    def __init__(
        self, family: Rowwise, y: Floats, weight: Floats, derive: Kernel, least: Kernel
    ) -> None:
        super().__init__(family, y, weight)
        self._derive, self._least = derive, least
        self.given: Any = self.low, self.high

    def derive(self, f: Floats, change: Floats, length: Floats, busy: Mask) -> tuple[Floats, Any]:
        along, out = np.zeros((2, len(f))), (self.value, self.residual, self.curvature)
        self._derive(self.given, f, change, length, busy, (*out, along))
        return along[0], lambda: along[1]

    def dual_value(self, dual: Floats, scale: Floats, busy: Mask) -> Floats:
        out = np.zeros(len(dual))
        self._least(self.given, dual, scale, busy, out)
        return out


@kernel
def _centre(
    low: Floats,
    high: Floats,
    weight: Floats,
    sticks: bool,
    negligible: Floats,
    busy: Mask,
    dual: Floats,
) -> None:
    """Each row takes its share of the sum by its room. If that is too much, θ is scaled back in."""
    for lane in range(len(dual)):
        scale, floor, ceiling, theta = 1.0, low[lane], high[lane], dual[lane]
        for attempt in range(_MAX_SHIFTS + 1 if busy[lane] else 0):
            total = squares = room = 0.0
            for i in range(len(theta)):
                value = scale * theta[i]
                value = value if value > floor[i] else floor[i]
                value = theta[i] = value if value < ceiling[i] else ceiling[i]
                total, squares = total + value, squares + value * value
                room += _room(floor[i], ceiling[i], weight[lane, i], sticks, value)
            is_centred = total * total <= negligible[lane] * squares
            if is_centred | (attempt == _MAX_SHIFTS) | (not room > 0.0):
                break
            share, n_outside = total / room, 0
            for i in range(len(theta)):
                theta[i] -= share * _room(floor[i], ceiling[i], weight[lane, i], sticks, theta[i])
                n_outside += (theta[i] < floor[i]) | (theta[i] > ceiling[i])
            scale = _reach(floor, ceiling, theta) if n_outside else 1.0


@kernel
def _measure(
    low: Floats, high: Floats, weight: Floats, sticks: bool, dual: Floats, out: Floats
) -> None:
    for k in range(len(dual)):
        for i in range(dual.shape[1]):
            out[k, i] = _room(low[k, i], high[k, i], weight[k, i], sticks, dual[k, i])


@kernel
def _reaches(low: Floats, high: Floats, dual: Floats, out: Floats) -> None:
    for lane in range(len(dual)):
        out[lane] = _reach(low[lane], high[lane], dual[lane])


@callee
def _room(low: float, high: float, weight: float, sticks: bool, theta: float) -> float:
    """A row at an edge away from 0 keeps a little, since scaling θ can bring it back in."""
    size, room = abs(theta), theta - low if theta - low < high - theta else high - theta
    most = weight if (weight > size) & (not sticks) else size
    return most if room > most else (room if room > 1e-3 * size else 1e-3 * size)


@callee
def _reach(low: Floats, high: Floats, theta: Floats) -> float:
    reach = 1.0
    for i in range(len(theta)):
        edge = high[i] if theta[i] > 0.0 else low[i]
        if (edge != 0.0) & (abs(edge) < reach * abs(theta[i])):
            reach = edge / theta[i]
    return reach
