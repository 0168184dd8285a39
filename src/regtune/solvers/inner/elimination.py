"""Newton steps for a loss with kinks under L2, by sparse elimination (Tinney and Walker 1967).

    solve:   (Xᵀ ∇²L X + λ ∇²Ω) δ = −(g + λ ∇Ω)

Only the rows near a kink have curvature, so on a sparse X the Hessian is far sparser than XᵀX. Most
of its unknowns can be eliminated for next to nothing, which leaves LAPACK a small dense system.
"""

import numpy as np
from scipy.linalg import lapack

from regtune.common.arrays import Floats
from regtune.data.matrices import Sparse
from regtune.kernels import elimination
from regtune.solvers.inner.interface import DAMPING, Iterate, QuadraticModel, Step
from regtune.solvers.problem import Problem

#: An unknown's neighbours, as a share of those not yet eliminated. Beyond it LAPACK is quicker.
_MOST_FILL = 0.2


class EliminationSteps:
    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.X, Sparse)
        self.problem = problem
        self.equations = NormalEquations(problem.X, _MOST_FILL)

    def step(self, iterate: Iterate, model: QuadraticModel) -> Step:
        face = self.problem.penalty.face(iterate.coef, iterate.strength)
        damping = DAMPING * model.hessian.typical_entry()[:, None] * self.problem.squared_norms
        shift = face.diagonal + damping
        direction = iterate.active[:, None] * -(model.gradient + face.gradient)
        for lane in iterate.active.nonzero()[0]:
            self.equations.solve(model.hessian.diagonal()[lane], shift[lane], direction[lane])
        return Step(direction, model.hessian)


class NormalEquations:
    def __init__(self, X: Sparse, most_fill: float) -> None:
        self.X = X
        self.most_fill = most_fill
        self.system = elimination.System.empty(X.shape[1])
        self.dense_part = np.empty(X.shape[1] ** 2)

    def solve(self, weight: Floats, shift: Floats, vector: Floats) -> None:
        """vector ← (Xᵀ diag(weight) X + diag(shift))⁻¹ vector."""
        system = self.system
        system.pattern[:] = 0
        elimination.assemble(self.X.compressed, self.X.constant, weight, system)
        n_left = elimination.eliminate(system, shift, vector, self.most_fill, self.dense_part)
        if n_left:
            left = system.order[-n_left:]
            matrix = self.dense_part[: n_left**2].reshape(n_left, n_left)
            _, solution, failure = lapack.dposv(matrix.T, vector[left], overwrite_a=True)
            vector[left] = 0.0 if failure else solution
        elimination.substitute(system, len(vector) - n_left, vector)
