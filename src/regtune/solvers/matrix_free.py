"""Newton steps by conjugate gradients, which need only products with X and Xᵀ.

Chosen when the penalty is smooth and the coefficients are too many to factor a Hessian.
"""

from collections.abc import Callable

import numpy as np

from regtune.common.arrays import Floats, Mask, quotient
from regtune.solvers.control import Control
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem

_MAX_PRODUCTS = 500
#: By how much a step cuts the squared residual.
_REDUCTION = 1e-3
_DAMPING = 1e-10


class MatrixFreeSteps:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.damping = problem, _DAMPING * problem.norms
        self.curvature, self.passes = problem.loss.curvature, 0

    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        X, loss = self.problem.X, self.problem.loss
        self.curvature, self.passes = loss.curvature, 0
        ridge = point.strength[:, None] * self.problem.penalty.l2
        shift = ridge + self.damping
        inverse = 1 / (shift + X.correlate(loss.diagonal(self.curvature), squared=True))

        def apply(vectors: Floats) -> Floats:
            self.passes += 2
            response = X.correlate(loss.curve(self.curvature, X.multiply(vectors)))
            response += shift * vectors
            return response

        force, control = correlation - ridge * point.coef, self.problem.control
        return conjugate_gradients(apply, inverse.__mul__, force, point.busy, _REDUCTION, control)


def conjugate_gradients(
    apply: Callable[[Floats], Floats],
    precondition: Callable[[Floats], Floats],
    force: Floats,
    lanes: Mask,
    reduction: float,
    control: Control,
) -> Floats:
    """Solve a system in each of the lanes, until its squared residual has fallen by `reduction`."""
    solution, residual, direction = np.zeros(force.shape), force.copy(), precondition(force)
    size = np.vecdot(residual, direction)
    goal, going = reduction * size, lanes & (size > 0)
    for _ in range(int(min(_MAX_PRODUCTS, control.budget / 2))):
        if control.halt[0] or not going.any():
            break
        response = apply(direction)
        length = (going * quotient(size, np.vecdot(direction, response)))[:, None]
        residual -= np.multiply(response, length, out=response)
        solution += np.multiply(direction, length, out=response)
        scaled = precondition(residual)
        size, previous = np.vecdot(residual, scaled), size
        direction *= (going * quotient(size, previous))[:, None]
        direction += scaled
        going &= (size > goal) & (length[:, 0] > 0)
    return solution
