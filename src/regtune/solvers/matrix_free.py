"""Newton steps by conjugate gradients, which need only products with X and Xᵀ.

Chosen when too many coefficients are in play to factor a Hessian. Under L1, conjugate gradients
run with the signs fixed, and the result is projected back onto that orthant.
"""

import numpy as np

from regtune.arrays import Floats, Mask
from regtune.kernels.gap import Objective
from regtune.kernels.vectors import add_scaled, combine, dot
from regtune.solvers.control import Control
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem


class MatrixFreeSteps:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.norms = problem.norms()
        self.curvature: Floats = np.zeros(problem.loss.y.size)
        self.change, self.push = np.empty((2, problem.loss.y.size))

    def propose(
        self, objective: Objective, point: Iterate, strength: float, size: float, control: Control
    ) -> None:
        self.objective, self.control = objective, control
        self.curvature[:] = point.curvature
        penalty = objective.penalty
        self.ridge = strength * penalty.l2
        self._prepare()
        pull = point.correlation - self.ridge * point.coef
        if penalty.is_smooth:
            point.step[:] = self._solve(pull, None, 1e-3)
            return
        bound = strength * penalty.l1
        kinked = (penalty.l1 > 0) | penalty.positive
        target = point.coef.copy()
        first = None
        for _ in range(20):
            sign = np.where(target != 0, np.sign(target), np.sign(pull))
            free = (target != 0) | ~kinked | (penalty.pull(pull) > bound)
            force = (pull - bound * sign) * free
            norm = dot(force, force * self.inverse)
            first = norm if first is None else first
            if norm <= 1e-4 * first:
                break
            direction = self._solve(force, free, 1e-2)
            length = 1.0
            while length > 1e-12:
                move = length * direction
                move = np.where(kinked & (sign * (target + move) < 0), -target, move)
                response = self._product(move)
                if dot(force, move) > 0.5 * dot(move, response):
                    break
                length /= 2
            else:
                break
            target += move
            pull -= response
        point.step[:] = target - point.coef

    def _prepare(self) -> None:
        diagonal = np.empty(len(self.norms))
        bend = self.curvature
        if self.problem.n_classes > 1:
            bend = bend * (1 - bend) * np.tile(self.problem.loss.weight, self.problem.n_classes)
        self.objective.X.square_norms(bend, diagonal)
        self.damping = 1e-10 * self.norms
        self.shift = self.ridge + self.damping
        self.inverse = 1 / (self.shift + np.where(self.ridge > 0, 0.01, 1.0) * diagonal + 1e-300)

    def _product(self, vector: Floats) -> Floats:
        out = np.empty(len(vector))
        self.objective.X.multiply(vector, self.change)
        self.objective.loss.curve(self.curvature, self.change, self.push)
        self.objective.X.correlate(self.push, out)
        out += self.shift * vector
        return out

    def _solve(self, force: Floats, free: Mask | None, reduction: float) -> Floats:
        inverse = self.inverse if free is None else self.inverse * free
        solution, residual = np.zeros(len(force)), force.copy()
        direction = inverse * residual
        first = norm = dot(residual, direction)
        for _ in range(500):
            if not norm > reduction * first or self.control.halt[0]:
                break
            response = self._product(direction)
            length = norm / dot(direction, response)
            add_scaled(solution, length, direction)
            add_scaled(residual, -length, response)
            scaled = inverse * residual
            norm, previous = dot(residual, scaled), norm
            combine(direction, scaled, norm / previous, direction)
        return solution
