"""The common part of the families that are a sum over rows, with one prediction each."""

from typing import Any, NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.families.family import Derivatives, Evaluation, Family, Loss
from regtune.families.hessian import Hessian
from regtune.kernels.compiler import callee, kernel

#: A shift can push θ out of the domain, and projecting it calls for another.
_MAX_SHIFTS = 4
#: Of its size, how freely θ moves on a boundary away from 0. Scaling can bring it back in.
_BOUNDARY_MARGIN = 1e-3


class Rowwise(Family):
    """Σ w ℓ(y, f). A subclass states ℓ and its conjugate for a row of weight 1."""

    def loss(self, y: Floats, weight: Floats) -> Loss:
        return RowwiseLoss(self, y, weight)

    def link(self, mean: Floats) -> Floats:
        """The inverse of `mean`."""
        return mean

    def derivatives(self, y: Floats, f: Floats) -> Derivatives:
        """ℓ, ℓ′ and ℓ″, finite for every f."""
        raise NotImplementedError

    def conjugate(self, y: Floats, theta: Floats) -> Floats:
        """ℓ*(−θ), the greatest of −θ f − ℓ(y, f)."""
        raise NotImplementedError

    def dual_domain(self, y: Floats) -> tuple[Any, Any]:
        """The least and the greatest θ at which that is finite."""
        return -np.inf, np.inf


class Box(NamedTuple):
    """The conjugate's domain, low ≤ θ ≤ high, with the weights multiplied in."""

    low: Floats
    high: Floats
    weight: Floats
    #: Whether the conjugate has a kink at 0, where a row is then best left.
    has_kink_at_zero: bool = False


class RowwiseLoss(Loss):
    family: Rowwise

    def __init__(self, family: Rowwise, y: Floats, weight: Floats) -> None:
        super().__init__(family, y, weight)
        low, high = (np.where(weight > 0, end, 0.0) * weight for end in family.dual_domain(y))
        self.box = Box(low, high, weight, False)

    def best_constant(self) -> Floats:
        return self.family.link(np.vecdot(self.weight, self.y) / self.total_weight)[:, None]

    def evaluate(self, point: Evaluation, lanes: Mask) -> None:
        rows = self.family.derivatives(self.y, point.f)
        np.vecdot(self.weight, rows.value, out=point.value)
        np.multiply(self.weight, rows.gradient, out=point.gradient)
        np.multiply(self.weight, rows.hessian, out=point.hessian.entries)

    def information(self, point: Evaluation) -> Hessian:
        """A likelihood's Hessian is linear in y, so its expectation is its value at the mean."""
        if self.family.is_piecewise:
            return point.hessian
        return self.family.loss(self.family.mean(point.f), self.weight).at(point.f).hessian

    def conjugate(self, dual: Floats, scale: Floats, point: Evaluation, lanes: Mask) -> Floats:
        theta = dual / np.maximum(self.weight, 1e-300)
        theta *= scale[:, None]
        return np.vecdot(self.weight, self.family.conjugate(self.y, theta))

    def project(self, dual: Floats, point: Evaluation | None = None) -> None:
        np.maximum(dual, self.box.low, out=dual)
        np.minimum(dual, self.box.high, out=dual)

    def project_to_zero_sum(self, dual: Floats, rounding: Floats, lanes: Mask) -> bool:
        _project_to_zero_sum(self.box, rounding, lanes, dual)
        return True

    def feasible_scale(self, dual: Floats) -> Floats:
        boundary = np.where(dual > 0, self.box.high, self.box.low)
        is_beyond = (boundary != 0) & (np.abs(dual) > np.abs(boundary))
        return np.divide(boundary, dual, out=np.ones(dual.shape), where=is_beyond).min(axis=1)

    def dual_metric(self, dual: Floats) -> Hessian:
        margins = np.empty(dual.shape)
        _measure_margins(self.box, dual, margins)
        return Hessian(margins, self.total_weight)


@kernel
def _project_to_zero_sum(box: Box, rounding: Floats, lanes: Mask, dual: Floats) -> None:
    """Each row takes its share of the sum by its margin. If that is too much, θ is scaled back."""
    for lane in range(len(dual)):
        if not lanes[lane]:
            continue
        theta = dual[lane]
        low = box.low[lane]
        high = box.high[lane]
        weight = box.weight[lane]
        scale = 1.0
        for attempt in range(_MAX_SHIFTS + 1):
            total = squares = margins = 0.0
            for i in range(len(theta)):
                value = scale * theta[i]
                value = value if value > low[i] else low[i]
                value = value if value < high[i] else high[i]
                theta[i] = value
                total += value
                squares += value * value
                margins += _margin(low[i], high[i], weight[i], box.has_kink_at_zero, value)
            is_zero = abs(total) <= rounding[lane] * np.sqrt(squares)
            if is_zero | (attempt == _MAX_SHIFTS) | (not margins > 0.0):
                break

            n_outside = 0
            for i in range(len(theta)):
                margin = _margin(low[i], high[i], weight[i], box.has_kink_at_zero, theta[i])
                theta[i] -= total / margins * margin
                n_outside += (theta[i] < low[i]) | (theta[i] > high[i])
            scale = 1.0
            for i in range(len(theta) if n_outside else 0):
                boundary = high[i] if theta[i] > 0.0 else low[i]
                if (boundary != 0.0) & (abs(boundary) < scale * abs(theta[i])):
                    scale = boundary / theta[i]


@kernel
def _measure_margins(box: Box, dual: Floats, out: Floats) -> None:
    for k in range(len(dual)):
        for i in range(dual.shape[1]):
            out[k, i] = _margin(
                box.low[k, i], box.high[k, i], box.weight[k, i], box.has_kink_at_zero, dual[k, i]
            )


@callee
def _margin(low: float, high: float, weight: float, has_kink_at_zero: bool, theta: float) -> float:
    """The distance from θ to the nearer boundary, within limits."""
    size = abs(theta)
    distance = theta - low if theta - low < high - theta else high - theta
    most = weight if (weight > size) & (not has_kink_at_zero) else size
    least = _BOUNDARY_MARGIN * size
    return most if distance > most else (distance if distance > least else least)
