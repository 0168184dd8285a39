"""Newton's method for a loss with kinks, by the augmented Lagrangian (Rockafellar 1976).

For multipliers m and a penalty parameter σ, the loss is replaced by

    the greatest of θ (y − f) − ε |θ| − (θ − m)² / 2σw, over θ in the conjugate's domain,

which rounds each kink into a parabola of curvature σ. Minimizing that, taking the maximizing θ as
the new multipliers and raising σ converges to the true optimum. It is the semismooth Newton method
of Li, Sun and Toh (2018), and serves the hinge, the pinball and the ε-insensitive loss.

A direction in which no row has curvature gets a huge step, which the line search cuts for all. So
with many coefficients, the rows whose kinks a whole step would have crossed get some *damping*: a
share of their mean curvature along it, which fades over the next steps.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.families.family import Derivatives, Evaluation, Loss
from regtune.families.hessian import Hessian, StepHessian
from regtune.families.piecewise import KinkedLoss, Pieces, dual_prox
from regtune.kernels.compiler import callee, kernel
from regtune.kernels.vectors import move_along
from regtune.solvers.inner.interface import QuadraticModel
from regtune.solvers.objective import RowLine, RowObjective
from regtune.solvers.problem import Problem

# Values of σ, times a typical distance between y and f.
FIRST_SIGMA = 30.0
#: σ doubles while rows still change sides, which costs Newton steps, and then grows faster.
_SETTLED_SIGMA = 1e4
#: Rounding in f reaches the multipliers σ times as large.
_MAX_SIGMA = 1e9

#: The share of a row's curvature along a step that it gets as damping, and that outlasts a step.
_DAMPED_SHARE = 0.7
_DECAY = 0.25
#: The least share of σ that is worth an update of the Hessian for a row.
_FAINT = 1e-3


class _Lagrangian(NamedTuple):
    pieces: Pieces
    multipliers: Floats
    sigma: Floats


class AugmentedLagrangian(Loss):
    """The smoothed loss's gradient and Hessian, beside the true loss's value."""

    def __init__(self, loss: KinkedLoss) -> None:
        super().__init__(loss.family, loss.y, loss.weight)
        self.unit = loss.typical_distance
        self.multipliers = np.zeros(loss.y.shape)
        self.sigma = FIRST_SIGMA / self.unit
        self.arrays = _Lagrangian(loss.pieces, self.multipliers, self.sigma)

    def evaluate(self, point: Evaluation, lanes: Mask) -> None:
        _evaluate(self.arrays, point.f, lanes, point.arrays)

    def new_hessian(self) -> Hessian:
        return StepHessian(np.empty(self.y.shape), self.total_weight, height=self.sigma)

    def reset(self, multipliers: Floats, lanes: Mask) -> None:
        self.multipliers[lanes] = multipliers[lanes]
        self.sigma[lanes] = FIRST_SIGMA / self.unit[lanes]

    def update(self, gradient: Floats, lanes: Mask) -> None:
        """The step of the method of multipliers, from the gradient at the smoothed optimum."""
        self.multipliers[lanes] = -gradient[lanes]
        sigma = self.sigma * self.unit
        raised = np.minimum(sigma * np.where(sigma < _SETTLED_SIGMA, 2, 4), _MAX_SIGMA)
        # An inner solver's damping grows with σ, and can hold back a move along a nearly flat
        # edge for ever.
        raised[sigma > 0.99 * _MAX_SIGMA] = _SETTLED_SIGMA
        np.copyto(self.sigma, raised / self.unit, where=lanes)


class SmoothedObjective(RowObjective):
    loss: AugmentedLagrangian

    def __init__(self, problem: Problem, coef: Floats, dual: Floats, is_damped: bool) -> None:
        assert isinstance(problem.loss, KinkedLoss)
        problem.loss.project(dual)
        super().__init__(problem, coef, dual, AugmentedLagrangian(problem.loss))
        self.damping = np.zeros(dual.shape) if is_damped else None

    def model(self, lanes: Mask) -> QuadraticModel:
        gradient, hessian = super().model(lanes)
        if self.damping is not None:
            hessian = replace(hessian, entries=np.maximum(hessian.entries, self.damping))
        return QuadraticModel(gradient, hessian)

    def line_of(self, change: Floats) -> "_SmoothedLine":
        return _SmoothedLine(self.loss, self.point, change, self.damping)

    def restart(self, lanes: Mask) -> None:
        if self.damping is not None:
            self.damping[lanes] = 0.0
        self.loss.reset(self.dual, lanes)
        self.loss.evaluate(self.point, lanes)

    def sharpen(self, lanes: Mask) -> None:
        self.loss.update(self.point.gradient, lanes)
        self.loss.evaluate(self.point, lanes)


class _SmoothedLine(RowLine):
    """Among sharp kinks a search takes many trials, so these only read."""

    loss: AugmentedLagrangian

    def __init__(
        self, loss: AugmentedLagrangian, point: Evaluation, change: Floats, damping: Floats | None
    ) -> None:
        super().__init__(loss, point, change)
        self.damping = damping
        self.slopes = np.zeros(len(change))
        self.curvatures = np.zeros(len(change))

    def slope(self, length: Floats, lanes: Mask) -> Floats:
        arrays = self.loss.arrays
        _differentiate(
            arrays, self.origin, self.change, length, lanes, self.slopes, self.curvatures
        )
        return self.slopes

    def curvature(self) -> Floats:
        return self.curvatures

    def accept(self, length: Floats) -> None:
        if self.damping is not None:
            gradient = self.point.gradient
            _update_damping(
                self.loss.arrays, self.origin, self.change, gradient, length, self.damping
            )
        move_along(self.origin, length, self.change, self.point.f)
        self.loss.evaluate(self.point, length > 0)


@kernel
def _evaluate(lagrangian: _Lagrangian, f: Floats, lanes: Mask, out: Derivatives) -> None:
    y, weight, low, high, epsilon = lagrangian.pieces
    for lane in range(len(f)):
        if not lanes[lane]:
            continue
        total = 0.0
        sigma = lagrangian.sigma[lane]
        for i in range(f.shape[1]):
            error = y[lane, i] - f[lane, i]
            least = low[lane, i]
            most = high[lane, i]
            theta, curvature = _maximizer(
                lagrangian.multipliers[lane, i],
                sigma * weight[lane, i],
                error,
                epsilon,
                least,
                most,
            )
            out.gradient[lane, i] = -theta
            out.hessian[lane, i] = curvature
            excess = abs(error) - epsilon
            total += (most if error > 0.0 else -least) * excess if excess > 0.0 else 0.0
        out.value[lane] = total


@kernel
def _differentiate(
    lagrangian: _Lagrangian,
    f: Floats,
    change: Floats,
    length: Floats,
    lanes: Mask,
    slopes: Floats,
    curvatures: Floats,
) -> None:
    y, weight, low, high, epsilon = lagrangian.pieces
    for lane in range(len(f)):
        if not lanes[lane]:
            continue
        first = second = 0.0
        sigma = lagrangian.sigma[lane]
        t = length[lane]
        for i in range(f.shape[1]):
            move = change[lane, i]
            theta, curvature = _maximizer(
                lagrangian.multipliers[lane, i],
                sigma * weight[lane, i],
                y[lane, i] - f[lane, i] - t * move,
                epsilon,
                low[lane, i],
                high[lane, i],
            )
            first -= theta * move
            second += curvature * move * move
        slopes[lane] = first
        curvatures[lane] = second


@kernel
def _update_damping(
    lagrangian: _Lagrangian,
    f: Floats,
    change: Floats,
    gradient: Floats,
    length: Floats,
    damping: Floats,
) -> None:
    y, weight, low, high, epsilon = lagrangian.pieces
    for lane in range(len(f)):
        if length[lane] == 0.0:
            continue
        sigma = lagrangian.sigma[lane]
        share = _DAMPED_SHARE if length[lane] < 1.0 else 0.0
        for i in range(f.shape[1]):
            move = change[lane, i]
            full = sigma * weight[lane, i]
            theta, _ = _maximizer(
                lagrangian.multipliers[lane, i],
                full,
                y[lane, i] - f[lane, i] - move,
                epsilon,
                low[lane, i],
                high[lane, i],
            )
            secant = abs(theta + gradient[lane, i]) / (abs(move) + 1e-300)
            new = share * (secant if secant < full else full)
            old = _DECAY * damping[lane, i]
            larger = new if new > old else old
            damping[lane, i] = larger if larger > _FAINT * full else 0.0


@callee
def _maximizer(
    multiplier: float, sigma: float, error: float, epsilon: float, low: float, high: float
) -> tuple[float, float]:
    """A row's θ, which is minus its gradient, and its second derivative."""
    theta, is_curved = dual_prox(multiplier + sigma * error, sigma * epsilon, low, high)
    return theta, sigma if is_curved else 0.0
