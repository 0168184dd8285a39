"""The common part of the losses that are linear or quadratic in pieces.

    ℓ(y, f) = the greatest of θ (y − f) − ε |θ| − smoothing θ² / 2, over θ in `dual_domain`

Without smoothing the loss has kinks, and no Hessian to speak of. Newton's method then works on the
augmented Lagrangian of `regtune.solvers.smoothing`.
"""

from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.families.family import Derivatives, Evaluation, Loss
from regtune.families.hessian import Hessian, StepHessian
from regtune.families.rowwise import Box, Rowwise, RowwiseLoss
from regtune.kernels.compiler import callee, kernel

#: A distance this many times the typical one is an outlier's.
_OUTLYING = 30.0
#: Of a typical distance. An interval of best intercepts this close to the fit is a point.
_NEAR = 1e-5
_BISECTIONS = 19


class Piecewise(Rowwise):
    is_piecewise = True
    is_smooth = False
    deviance_per_loss = 1.0
    smoothing: ClassVar[float] = 0.0
    epsilon: float = 0.0

    def loss(self, y: Floats, weight: Floats) -> Loss:
        return (_SquaredLoss if self.is_smooth else KinkedLoss)(self, y, weight)

    def null_curvature(self, y: Floats, weight: Floats) -> float:
        return 1.0 if self.is_smooth else float(1 / self.typical_distance(y.T, weight[None])[0])

    def typical_distance(self, y: Floats, weight: Floats) -> Floats:
        """Between f and y, in each lane. Outliers hardly change it."""
        distance = np.abs(y - _medians(y, weight))
        limit = _OUTLYING * _medians(distance, weight * (distance > 0))
        spread = np.vecdot(weight, np.minimum(distance, limit)) / weight.sum(axis=1)
        return np.where(spread > 0, spread, 1.0)


class Pieces(NamedTuple):
    """A piecewise loss, as a kernel reads it."""

    y: Floats
    weight: Floats
    low: Floats
    high: Floats
    epsilon: float


class PiecewiseLoss(RowwiseLoss):
    family: Piecewise

    def __init__(self, family: Piecewise, y: Floats, weight: Floats) -> None:
        super().__init__(family, y, weight)
        self.epsilon = float(family.epsilon)
        self.box: Box = self.box._replace(has_kink_at_zero=self.epsilon > 0)
        self.pieces = Pieces(y, weight, self.box.low, self.box.high, self.epsilon)

    @cached_property
    def typical_distance(self) -> Floats:
        return self.family.typical_distance(self.y, self.weight)

    def conjugate(
        self,
        dual: Floats,
        scale: Floats,
        point: Evaluation | None = None,
        lanes: Mask | None = None,
    ) -> Floats:
        conjugate = -np.vecdot(dual, self.y)
        if self.epsilon:
            conjugate += self.epsilon * np.abs(dual).sum(axis=1)
        if self.family.smoothing:
            squares = np.vecdot(dual, dual * self._inverse_weight)
            conjugate += scale * self.family.smoothing / 2 * squares
        return scale * conjugate

    @cached_property
    def _inverse_weight(self) -> Floats:
        return 1 / (self.weight + 1e-300)

    def _beyond_margin(self, f: Floats) -> Floats:
        """y − f, soft-thresholded by ε."""
        error = self.y - f
        return error - error.clip(-self.epsilon, self.epsilon) if self.epsilon else error


class KinkedLoss(PiecewiseLoss):
    def evaluate(self, point: Evaluation, lanes: Mask) -> None:
        excess = self._beyond_margin(point.f)
        theta = self.box.high * (excess > 0) + self.box.low * (excess < 0)
        np.vecdot(theta, excess, out=point.value)
        np.negative(theta, out=point.gradient)
        point.hessian.entries[:] = 0.0

    def best_constant(self) -> Floats:
        first, last = self._best_shifts(self.y, self.box.low, self.box.high)
        return (first + last)[:, None] / 2

    def reducible_share(self) -> Floats:
        """An outlier adds a constant to a loss with linear tails, and so to what `tol` allows."""
        if np.ptp(self.y) <= _OUTLYING * self.typical_distance.min():
            return super().reducible_share()
        ordinary = _OUTLYING * self.typical_distance * self.total_weight
        total = np.vecdot(self.weight, np.abs(self.y - _medians(self.y, self.weight)))
        return ordinary / np.maximum(total, ordinary)

    def shift_to_midpoint(self, f: Floats) -> Floats:
        """For each lane's optimal f, a shift to the middle of the equally good intercepts.

        With balanced classes and a small C, say, rounding would otherwise pick one.
        """
        error = self.y - f
        low = self.box.low
        high = self.box.high

        def slope(shift: Floats) -> Floats:
            above = np.vecdot(high, error > shift + self.epsilon)
            return -above - np.vecdot(low, error < shift - self.epsilon)

        # Usually the loss rises at once on both sides, which saves the sort.
        near = _NEAR * self.typical_distance[:, None]
        rounding = 1e-9 * high.sum(axis=1)
        is_flat = (slope(-near) >= -rounding) | (slope(near) <= rounding)
        lanes = is_flat & low.any(axis=1) & high.any(axis=1)
        shifts = np.zeros(len(f))
        if lanes.any():
            first, last = self._best_shifts(error[lanes], low[lanes], high[lanes])
            shifts[lanes] = np.where(first < last, (first + last) / 2, 0.0)
        return shifts

    def _best_shifts(self, kinks: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The ends of the interval in which the slope, which rises at each kink, is 0."""
        rises = high - low
        if self.epsilon:
            kinks = np.hstack([kinks - self.epsilon, kinks + self.epsilon])
            rises = np.hstack([high, -low])
        order = kinks.argsort(axis=1)
        passed = np.take_along_axis(rises, order, axis=1).cumsum(axis=1)
        slopes = (passed - high.sum(axis=1, keepdims=True)) / passed[:, -1:]
        rounding = 1e-15 * max(kinks.shape[1], 1000)
        first = ((slopes >= -rounding) & (passed > 0)).argmax(axis=1)
        last = np.maximum(first, (slopes > rounding).argmax(axis=1))
        lanes = np.arange(len(kinks))
        return kinks[lanes, order[lanes, first]], kinks[lanes, order[lanes, last]]


class _SquaredLoss(PiecewiseLoss):
    def evaluate(self, point: Evaluation, lanes: Mask) -> None:
        _evaluate_squared(self.pieces, 1 / self.family.smoothing, point.f, lanes, point.arrays)

    def new_hessian(self) -> Hessian:
        height = np.full(len(self.y), 1 / self.family.smoothing)
        return StepHessian(np.empty(self.y.shape), self.total_weight, height)

    def best_constant(self) -> Floats:
        """It lies within ε of the mean, where bisection finds it."""
        best = super().best_constant()
        if self.epsilon:
            for k in range(1, _BISECTIONS + 1):
                slope = -np.vecdot(self.weight, self._beyond_margin(best))
                best -= np.sign(slope)[:, None] * self.epsilon / 2**k
        return best


def _medians(values: Floats, weight: Floats) -> Floats:
    """Weighted, as (lanes, 1)."""
    order = values.argsort(axis=1)
    passed = np.take_along_axis(weight, order, axis=1).cumsum(axis=1)
    middle = (passed >= (0.5 - 1e-9) * passed[:, -1:]).argmax(axis=1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, axis=1), axis=1)


@kernel
def _evaluate_squared(
    pieces: Pieces, height: float, f: Floats, lanes: Mask, out: Derivatives
) -> None:
    for lane in range(len(f)):
        if not lanes[lane]:
            continue
        total = 0.0
        for i in range(f.shape[1]):
            error = pieces.y[lane, i] - f[lane, i]
            curvature = height * pieces.weight[lane, i]
            theta, is_curved = dual_prox(
                curvature * error,
                curvature * pieces.epsilon,
                pieces.low[lane, i],
                pieces.high[lane, i],
            )
            total += 0.5 * abs(theta) * (abs(error) - pieces.epsilon)
            out.gradient[lane, i] = -theta
            out.hessian[lane, i] = curvature if is_curved else 0.0
        out.value[lane] = total


@callee
def dual_prox(theta: float, threshold: float, low: float, high: float) -> tuple[float, bool]:
    """Soft-threshold θ and clip it to the domain. Also says whether the result moves with θ."""
    above = theta - threshold if theta > threshold else 0.0
    shrunk = theta + threshold if theta < -threshold else above
    is_moving = (low < shrunk) & (shrunk < high) & (abs(theta) >= threshold)
    return high if shrunk > high else (low if shrunk < low else shrunk), is_moving
