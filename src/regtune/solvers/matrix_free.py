"""Newton steps by conjugate gradients, which need only products with X and Xᵀ.

Chosen when too many coefficients are in play to factor a Hessian, and the penalty is smooth or the
loss couples the classes. Under L1, conjugate gradients run with the signs fixed, and the result is
projected back onto that orthant.
"""

import numpy as np

from regtune.arrays import Floats, Mask
from regtune.kernels.gap import Objective
from regtune.kernels.vectors import add_scaled, combine, dot
from regtune.solvers.control import Control
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem

_MAX_PRODUCTS = 500
_MAX_FACES = 20
#: By how much the squared residual falls: in a smooth step, on one face, and over all faces.
_SMOOTH_REDUCTION, _FACE_REDUCTION, _TOTAL_REDUCTION = 1e-3, 1e-2, 1e-4
#: Where a ridge bounds the spectrum, mostly ignoring the data's diagonal keeps it clustered.
_DIAGONAL_SHARE = 0.01
_DAMPING = 1e-10


class MatrixFreeSteps:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.objective = problem, problem.objective()
        self.damping = _DAMPING * problem.norms()
        self.curvature: Floats = np.zeros(problem.loss.y.size)
        self.change, self.push = np.empty((2, problem.loss.y.size))

    def propose(
        self, objective: Objective, point: Iterate, strength: float, size: float, control: Control
    ) -> None:
        self.curvature[:] = point.curvature
        ridge = strength * objective.penalty.l2
        self.shift = ridge + self.damping
        diagonal = self.shift + np.where(ridge > 0, _DIAGONAL_SHARE, 1.0) * self._diagonal()
        self.preconditioner = np.divide(1.0, diagonal, out=diagonal, where=diagonal > 0)
        pull = point.correlation - ridge * point.coef
        if objective.penalty.is_smooth:
            point.step[:] = self._solve(pull, True, _SMOOTH_REDUCTION)
        else:
            point.step[:] = self._descend_faces(point.coef.copy(), pull, strength) - point.coef

    def _descend_faces(self, coef: Floats, pull: Floats, strength: float) -> Floats:
        penalty = self.objective.penalty
        bound, kinked = strength * penalty.l1, (penalty.l1 > 0) | penalty.positive
        enough = 0.0
        for _ in range(_MAX_FACES):
            sign = np.sign(np.where(coef != 0, coef, pull))
            free = (coef != 0) | ~kinked | (penalty.pull(pull) > bound)
            force = (pull - bound * sign) * free
            size = dot(force, force * self.preconditioner)
            enough = enough or _TOTAL_REDUCTION * size
            if size <= enough:
                break
            direction = self._solve(force, free, _FACE_REDUCTION)
            for length in 0.5 ** np.arange(40):
                move = length * direction
                move = np.where(kinked & (sign * (coef + move) < 0), -coef, move)
                response = self._product(move)
                if dot(force, move) > 0.5 * dot(move, response):
                    coef, pull = coef + move, pull - response
                    break
            else:
                break
        return coef

    def _diagonal(self) -> Floats:
        bend, diagonal = self.curvature, np.empty(len(self.damping))
        if self.problem.n_classes > 1:
            bend = bend * (1 - bend) * np.tile(self.problem.loss.weight, self.problem.n_classes)
        self.objective.X.square_norms(bend, diagonal)
        return diagonal

    def _product(self, vector: Floats) -> Floats:
        out = np.empty(len(vector))
        self.objective.X.multiply(vector, self.change)
        self.objective.loss.curve(self.curvature, self.change, self.push)
        self.objective.X.correlate(self.push, out)
        out += self.shift * vector
        return out

    def _solve(self, force: Floats, free: Mask | bool, reduction: float) -> Floats:
        preconditioner = self.preconditioner * free
        solution, residual = np.zeros(len(force)), force.copy()
        direction = preconditioner * residual
        first = size = dot(residual, direction)
        for _ in range(_MAX_PRODUCTS):
            if not size > reduction * first or self.problem.control.halt[0]:
                break
            response = self._product(direction)
            bend = dot(direction, response)
            if not bend > 0:
                break
            add_scaled(solution, size / bend, direction)
            add_scaled(residual, -size / bend, response)
            scaled = preconditioner * residual
            size, previous = dot(residual, scaled), size
            combine(direction, scaled, size / previous, direction)
        return solution
