"""An objective whose steps read X in single precision, which halves their time.

Only changes go through the rough products: that of f along a step, and that of the gradient. Their
rounding therefore shrinks with the steps, as in iterative refinement. Before each certificate, f is
computed anew in double precision, so the proof owes nothing to them.
"""

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.solvers.certificate import DualPoint
from regtune.solvers.inner.interface import QuadraticModel, Step
from regtune.solvers.line_search import Line
from regtune.solvers.objective import RowObjective
from regtune.solvers.problem import Problem

#: Added to a change of gradient, because some processors are very slow on subnormal numbers.
_LEAST_CHANGE = 1e-25


class MixedPrecisionObjective(RowObjective):
    def __init__(self, problem: Problem, coef: Floats, dual: Floats) -> None:
        super().__init__(problem, coef, dual)
        self.rough = problem.X.in_single_precision()
        #: Xᵀ∇L, and the ∇L that it is of.
        self.gradient: Floats = np.zeros(coef.shape)
        self.row_gradient = np.zeros(self.point.gradient.shape)
        self.has_moved = np.ones(len(coef), dtype=bool)

    def model(self, lanes: Mask) -> QuadraticModel:
        now = self.point.gradient
        if self.has_moved.any():
            change = np.empty(now.shape, self.rough.dtype)
            np.subtract(now, self.row_gradient, out=change, casting="same_kind")
            change += _LEAST_CHANGE
            some = _some(self.has_moved)
            self.gradient[some] += self.rough.correlate(change[some])
        np.copyto(self.row_gradient, now)
        self.has_moved[:] = False
        return QuadraticModel(self.gradient, self.point.hessian)

    def line(self, step: Step) -> Line:
        is_moving = np.count_nonzero(step.direction, axis=1) > 0
        self.has_moved |= is_moving
        change = np.zeros(self.point.f.shape)
        if is_moving.any():
            some = _some(is_moving)
            change[some] = self.rough.multiply(step.direction[some].astype(self.rough.dtype))
        return self.line_of(change)

    def dual_point(self, coef: Floats, lanes: Mask) -> DualPoint:
        self.point.f[:] = self.problem.predict(coef)
        self.loss.evaluate(self.point, np.ones(len(coef), dtype=bool))
        self.dual = -self.point.gradient
        self.has_moved[:] = True
        return super().dual_point(coef, lanes)

    def sharpen(self, lanes: Mask) -> None:
        """Shed the rounding that the gradient has gathered."""
        self.gradient = self.problem.X.correlate(self.point.gradient)
        np.copyto(self.row_gradient, self.point.gradient)


def _some(lanes: Mask) -> Mask | slice:
    return slice(None) if lanes.all() else lanes
