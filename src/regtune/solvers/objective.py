"""What Newton's method asks of an objective, and the one whose rows are in memory."""

from typing import Any

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.families.family import Evaluation, Loss
from regtune.kernels.vectors import move_along
from regtune.penalties.penalty import Penalty
from regtune.solvers.certificate import Certificate, DualPoint
from regtune.solvers.control import Control
from regtune.solvers.feasibility import DualPoints
from regtune.solvers.inner.interface import QuadraticModel, Step
from regtune.solvers.line_search import Line
from regtune.solvers.problem import Problem


class Objective:
    """L(Xβ + offset) + λ Ω(β) in each lane, with the loss evaluated at the current iterate."""

    penalty: Penalty
    control: Control
    #: A gap is relative to the objective, but to no less than this.
    floor: Floats
    #: Each lane aims at this share of `tol`.
    strictness: Floats
    #: The loss's value.
    loss_value: Floats
    #: The latest guess at θ, to resume from. It is empty if the rows are elsewhere.
    dual: Floats
    certificate: Certificate

    def model(self, lanes: Mask) -> QuadraticModel:
        """The loss's gradient and Hessian with respect to β."""
        raise NotImplementedError

    def line(self, step: Step) -> Line:
        """The loss along a step. That of an inner solver also gives the next guess at θ."""
        raise NotImplementedError

    def dual_point(self, coef: Floats, lanes: Mask) -> DualPoint:
        """From the latest guess."""
        raise NotImplementedError

    # Only an objective that approximates its loss has anything to do for these two.

    def restart(self, lanes: Mask) -> None:
        """Prepare for a new strength."""

    def sharpen(self, lanes: Mask) -> None:
        """More steps would not close the gap in these lanes."""


class RowObjective(Objective):
    def __init__(
        self, problem: Problem, coef: Floats, dual: Floats, loss: Loss | None = None
    ) -> None:
        """The derivatives are those of `loss`, if it is given in place of the problem's."""
        self.problem = problem
        self.penalty = problem.penalty
        self.control = problem.control
        self.floor = problem.floor
        self.strictness = problem.strictness
        self.loss = loss or problem.loss
        self.point = self.loss.at(problem.predict(coef))
        self.loss_value = self.point.value
        self.dual = dual
        self.dual_points = DualPoints(problem)
        self.certificate = self.dual_points.certificate

    def model(self, lanes: Mask) -> QuadraticModel:
        return QuadraticModel(self.problem.X.correlate(self.point.gradient), self.point.hessian)

    def line(self, step: Step) -> Line:
        """The guess at θ is minus the gradient that the inner solver's model predicts after the
        step. It meets that model's optimality conditions, so it is feasible under L1 too, and the
        gap shrinks with the square of the error."""
        change = self.problem.X.multiply(step.direction)
        if step.hessian is not None:
            self.dual = self.problem.loss.predict_dual(self.point, step.hessian, change)
        return self.line_of(change)

    def line_of(self, change: Floats) -> Any:
        return RowLine(self.loss, self.point, change)

    def dual_point(self, coef: Floats, lanes: Mask) -> DualPoint:
        return self.dual_points.make(self.dual, coef, self.point, lanes)


class RowLine:
    """L(f + t · change). Each trial is evaluated into the buffers of `point`."""

    def __init__(self, loss: Loss, point: Evaluation, change: Floats) -> None:
        self.loss = loss
        self.point = point
        self.change = change
        self.origin = point.f.copy()
        self.initial_slope = np.vecdot(point.gradient, change)

    def slope(self, length: Floats, lanes: Mask) -> Floats:
        move_along(self.origin, length, self.change, self.point.f)
        self.loss.evaluate(self.point, lanes)
        return np.vecdot(self.point.gradient, self.change)

    def curvature(self) -> Floats:
        return self.point.hessian.quadratic_form(self.change)

    def accept(self, length: Floats) -> None:
        pass

    def largest_change(self) -> Floats:
        weight = self.loss.weight
        changes = np.abs(self.change).reshape(len(weight), -1, weight.shape[1])
        return changes.max(axis=(1, 2), where=weight[:, None] > 0, initial=0.0)
