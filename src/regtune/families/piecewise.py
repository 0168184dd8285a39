"""The common part of the losses that are linear or quadratic in pieces.

    ℓ(y, f) = the most of θ (y − f) − ε |θ| − softness θ² / 2, over θ in `dual_range`

With softness 0 the loss has kinks. Its value and its dual are then exact, but its derivatives are
those of the augmented Lagrangian, which rounds each kink into a parabola of curvature σ, placed
according to multipliers. Minimizing that, taking the residual as the new multipliers and raising
σ converges to the true optimum, so Newton's method needs no special case.

A direction that no curved row holds gets a huge step, which the line search cuts for all. So the
rows whose kinks a whole step would have met are *lent* some of the curvature that they showed
along it, which fades over the next steps.
"""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.families.family import Loss
from regtune.families.rowwise import CompiledLoss, Outputs, Rowwise
from regtune.kernels.compiler import callee, kernel

_FIRST_SHARPNESS = 30.0
#: σ doubles while rows still change sides, which costs Newton steps, and then grows faster.
_SETTLED_SHARPNESS = 1e4
_MAX_SHARPNESS = 1e9  # Rounding in f reaches the multipliers σ times as large.
#: A distance this many times the typical one is an outlier's.
_OUTLYING = 30.0
#: Of a typical distance. An interval of best intercepts this close to the fit is a point.
_NEAR = 1e-5
#: The share of a row's curvature along a step that it is lent, and of a loan that outlasts a step.
_LENT, _KEPT = 0.7, 0.25
#: The least share of σ that is worth a row's update.
_FAINT = 1e-3


class Piecewise(Rowwise):
    is_piecewise, is_smooth, deviance_per_loss = True, False, 1.0
    softness: ClassVar[float] = 0.0
    epsilon: float = 0.0

    def loss(self, y: Floats, weight: Floats) -> Loss:
        return PiecewiseLoss(self, y, weight)

    def stiffness(self, y: Floats, weight: Floats) -> float:
        return 1.0 if self.is_smooth else float(1 / self.unit(y.T, weight[None])[0])

    def unit(self, y: Floats, weight: Floats) -> Floats:
        """For each lane, a typical distance between f and y, which outliers hardly change."""
        distance = np.abs(y - _medians(y, weight))
        limit = _OUTLYING * _medians(distance, weight * (distance > 0))
        spread = np.vecdot(weight, np.minimum(distance, limit)) / weight.sum(axis=1)
        return np.where(spread > 0, spread, 1.0)


class PiecewiseLoss(CompiledLoss):
    family: Piecewise

    def __init__(self, family: Piecewise, y: Floats, weight: Floats) -> None:
        super().__init__(family, y, weight, _derive, _dual_value)
        self.multipliers, self.loans = np.zeros((2, *y.shape))
        self.sharpness = np.full(len(y), 1 / (family.softness or 1.0))  # Until `relax` sets it.
        self.sticks_at_zero, self.lends = family.epsilon > 0, False
        by_row = y, weight, self.low, self.high, self.multipliers, self.loans
        self.given = by_row, self.sharpness, (float(family.epsilon), family.softness)

    @cached_property
    def unit(self) -> Floats:
        return self.family.unit(self.y, self.weight)

    def telling_share(self) -> Floats:
        if self.family.is_smooth or np.ptp(self.y) <= _OUTLYING * self.unit.min():
            return super().telling_share()
        ordinary = _OUTLYING * self.unit * self.total_weight
        distance = np.vecdot(self.weight, np.abs(self.y - _medians(self.y, self.weight)))
        return ordinary / np.maximum(distance, ordinary)

    def best_constant(self) -> Floats:
        if not self.family.is_smooth:
            return np.mean(self._best_shifts(self.y, self.low, self.high), axis=0)[:, None]
        best, epsilon = super().best_constant(), self.family.epsilon
        for k in range(1, 20 if epsilon else 0):  # It lies within ε of the mean: bisect.
            error = self.y - best
            pull = np.vecdot(self.weight, error - error.clip(-epsilon, epsilon))
            best += np.sign(pull)[:, None] * epsilon / 2**k
        return best

    def aim(self, f: Floats, change: Floats, line: Floats, busy: Mask) -> Floats:
        """Among sharp kinks a search takes many tries, which cost less in a kernel."""
        length = busy * 1.0
        if not self.family.is_smooth:
            _search(self.given, f, change, line, length)
        if self.lends:
            _lend(self.given, f, change, self.residual, busy, _LENT * (length < 1))
        return length

    def typical_curvature(self, curvature: Floats) -> Floats:
        return self.sharpness

    def relax(self, dual: Floats, lanes: Mask, may_lend: bool) -> bool:
        if not self.family.is_smooth:
            self.multipliers[lanes], self.loans[lanes], self.lends = dual[lanes], 0.0, may_lend
            self.sharpness[lanes] = _FIRST_SHARPNESS / self.unit[lanes]
        return not self.family.is_smooth

    def tighten(self, lanes: Mask) -> bool:
        if not self.family.is_smooth:
            self.multipliers[lanes] = self.residual[lanes]
            level = self.sharpness * self.unit
            raised = np.minimum(level * np.where(level < _SETTLED_SHARPNESS, 2, 4), _MAX_SHARPNESS)
            # The damping grows with σ, and can hold back a move along a nearly flat edge for ever.
            raised[level > 0.99 * _MAX_SHARPNESS] = _SETTLED_SHARPNESS
            np.copyto(self.sharpness, raised / self.unit, where=lanes)
        return not self.family.is_smooth

    def settle(self, f: Floats) -> Floats:
        """With balanced classes and a small C, say, rounding would otherwise pick it."""
        error, near, shifts = self.y - f, _NEAR * self.unit[:, None], np.zeros(len(f))
        # Usually the loss rises at once on both sides, which saves the sort.
        edge, rounding = self.family.epsilon, 1e-9 * self.high.sum(axis=1)
        below, above = (
            np.vecdot(self.high, error > edge + by) + np.vecdot(self.low, error < by - edge)
            for by in (-near, near)
        )
        is_flat = (below <= rounding) | (above >= -rounding)
        if (lanes := is_flat & self.low.any(axis=1) & self.high.any(axis=1)).any():
            first, last = self._best_shifts(error[lanes], self.low[lanes], self.high[lanes])
            shifts[lanes] = np.where(first < last, (first + last) / 2, 0.0)
        return shifts

    def _best_shifts(self, kinks: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The ends of the interval in which the slope, which rises at each kink, is 0."""
        rises, epsilon = high - low, self.family.epsilon
        if epsilon:
            kinks, rises = np.hstack([kinks - epsilon, kinks + epsilon]), np.hstack([high, -low])
        order = kinks.argsort(axis=1)
        passed = np.take_along_axis(rises, order, axis=1).cumsum(axis=1)
        slopes = (passed - high.sum(axis=1, keepdims=True)) / passed[:, -1:]
        level, lanes = 1e-15 * max(kinks.shape[1], 1000), np.arange(len(kinks))  # Their rounding.
        first = ((slopes >= -level) & (passed > 0)).argmax(axis=1)
        last = np.maximum(first, (slopes > level).argmax(axis=1))
        return kinks[lanes, order[lanes, first]], kinks[lanes, order[lanes, last]]


def _medians(values: Floats, weight: Floats) -> Floats:
    """Weighted, as (lanes, 1)."""
    order = values.argsort(axis=1)
    passed = np.take_along_axis(weight, order, axis=1).cumsum(axis=1)
    middle = (passed >= (0.5 - 1e-9) * passed[:, -1:]).argmax(axis=1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, axis=1), axis=1)


@kernel
def _derive(
    given: Any, f: Floats, change: Floats, length: Floats, busy: Mask, out: Outputs
) -> None:
    (y, weight, low, high, multipliers, loans), sharpness, (epsilon, softness) = given
    value, residual, curvature, along = out
    for lane in range(len(f)):
        if busy[lane]:
            total, slope, bend, t, sigma = 0.0, 0.0, 0.0, length[lane], sharpness[lane]
            for i in range(f.shape[1]):
                move, floor, ceiling = change[lane, i], low[lane, i], high[lane, i]
                error, stiffness = y[lane, i] - f[lane, i] - t * move, sigma * weight[lane, i]
                theta, bent = _respond(
                    multipliers[lane, i], stiffness, error, epsilon, floor, ceiling
                )
                loan = loans[lane, i] if loans[lane, i] > _FAINT * stiffness else 0.0
                residual[lane, i], curvature[lane, i] = theta, bent if bent > 0.0 else loan
                force = 0.5 * theta if softness > 0.0 else (ceiling if error > 0.0 else floor)
                total += abs(force) * (abs(error) - epsilon) if abs(error) > epsilon else 0.0
                slope += theta * move
                bend += bent * move * move
            value[lane], along[0, lane], along[1, lane] = total, slope, bend


@kernel
def _search(given: Any, f: Floats, change: Floats, line: Floats, length: Floats) -> None:
    """Newton's method on the slope, within a bracket, from a `length` of 1."""
    (y, weight, low, high, multipliers, _), sharpness, (epsilon, _) = given
    for lane in range(len(f)):
        t, near, far, sigma = length[lane], 0.0, 1.0, sharpness[lane]
        for attempt in range(40 if t > 0.0 else 0):
            slope, bend = line[0, lane] + t * line[1, lane], line[1, lane]
            for i in range(f.shape[1]):
                move, floor, ceiling = change[lane, i], low[lane, i], high[lane, i]
                error, stiffness = y[lane, i] - f[lane, i] - t * move, sigma * weight[lane, i]
                theta, bent = _respond(
                    multipliers[lane, i], stiffness, error, epsilon, floor, ceiling
                )
                slope -= theta * move
                bend += bent * move * move
            is_flat = (abs(slope) <= line[2, lane]) & (slope <= 0.1 * t * bend)
            if is_flat | ((t == 1.0) & (slope < 0.0)):
                break
            near, far = (t, far) if slope < 0.0 else (near, t)
            t -= slope / bend
            if not near < t < far:
                t = np.sqrt(near * far) if near > 0.0 else far / (4 << attempt)
        length[lane] = t


@kernel
def _lend(
    given: Any, f: Floats, change: Floats, residual: Floats, busy: Mask, lent: Floats
) -> None:
    (y, weight, low, high, multipliers, loans), sharpness, (epsilon, _) = given
    for lane in range(len(f)):
        sigma, share = sharpness[lane], lent[lane]
        for i in range(f.shape[1] if busy[lane] else 0):
            move, floor, ceiling = change[lane, i], low[lane, i], high[lane, i]
            error, stiffness = y[lane, i] - f[lane, i] - move, sigma * weight[lane, i]
            theta, _ = _respond(multipliers[lane, i], stiffness, error, epsilon, floor, ceiling)
            shown = abs(theta - residual[lane, i]) / (abs(move) + 1e-300)
            new, old = share * (shown if shown < stiffness else stiffness), _KEPT * loans[lane, i]
            loans[lane, i] = new if new > old else old


@kernel
def _dual_value(given: Any, dual: Floats, scale: Floats, busy: Mask, out: Floats) -> None:
    (y, weight, _, _, _, _), _, (epsilon, softness) = given
    for lane in range(len(dual)):
        linear = squares = 0.0
        for i in range(dual.shape[1] if busy[lane] else 0):
            theta = dual[lane, i]
            linear += theta * y[lane, i] - epsilon * abs(theta)
            squares += theta * (theta / (weight[lane, i] + 1e-300)) if softness > 0.0 else 0.0
        out[lane] = scale[lane] * (linear - scale[lane] * softness / 2 * squares)


@callee
def _respond(
    multiplier: float, stiffness: float, error: float, epsilon: float, low: float, high: float
) -> tuple[float, float]:
    """A row's residual and curvature."""
    pull, dead = multiplier + stiffness * error, stiffness * epsilon
    free = pull - dead if pull > dead else (pull + dead if pull < -dead else 0.0)
    is_curved = (low < free) & (free < high) & (abs(pull) >= dead)
    return high if free > high else (low if free < low else free), stiffness if is_curved else 0.0
