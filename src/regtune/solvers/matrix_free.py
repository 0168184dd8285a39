"""Newton steps by conjugate gradients, which need only products with X and Xᵀ.

Chosen when the penalty is smooth and the coefficients are too many to factor a Hessian.
"""

import numpy as np

from regtune.arrays import Floats
from regtune.kernels.gap import Objective
from regtune.kernels.vectors import add_scaled, combine, dot
from regtune.solvers.control import Control
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem

_MAX_PRODUCTS = 500
#: By how much a step cuts the squared residual.
_REDUCTION = 1e-3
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
        point.step[:] = self._solve(point.correlation - ridge * point.coef)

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

    def _solve(self, force: Floats) -> Floats:
        preconditioner = self.preconditioner
        solution, residual = np.zeros(len(force)), force.copy()
        direction = preconditioner * residual
        first = size = dot(residual, direction)
        for _ in range(_MAX_PRODUCTS):
            if not size > _REDUCTION * first or self.problem.control.halt[0]:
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
