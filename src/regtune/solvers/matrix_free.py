"""Newton steps by conjugate gradients, which need only products with X and Xᵀ.

Chosen when the penalty is smooth and the coefficients are too many to factor a Hessian.
"""

import numpy as np

from regtune.arrays import Floats
from regtune.solvers.certificate import quotient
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
        self.problem, self.damping = problem, _DAMPING * problem.norms
        self.share = np.where(problem.penalty.unpenalized, 1.0, _DIAGONAL_SHARE)
        self.curvature, self.passes = problem.loss.curvature, 0

    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        X, loss, control = self.problem.X, self.problem.loss, self.problem.control
        self.curvature, ridge = loss.curvature, point.strength[:, None] * self.problem.penalty.l2
        shift = ridge + self.damping
        diagonal = X.correlate(loss.diagonal(self.curvature), squared=True)
        preconditioner = 1 / (shift + self.share * diagonal)

        step, residual = np.zeros(correlation.shape), correlation - ridge * point.coef
        direction = preconditioner * residual
        size = np.vecdot(residual, direction)
        goal, going, self.passes = _REDUCTION * size, point.busy & (size > 0), 0
        while going.any() and self.passes < min(2 * _MAX_PRODUCTS, control.budget):
            response = X.correlate(loss.curve(self.curvature, X.multiply(direction)))
            response += shift * direction
            length = (going * quotient(size, np.vecdot(direction, response)))[:, None]
            step += length * direction
            response *= length
            residual -= response
            scaled = np.multiply(preconditioner, residual, out=response)
            size, previous = np.vecdot(residual, scaled), size
            direction *= (going * quotient(size, previous))[:, None]
            direction += scaled
            going &= (size > goal) & (length[:, 0] > 0) & ~control.halt
            self.passes += 2
        return step
