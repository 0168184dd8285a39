"""Exact Newton steps for a loss with kinks under L2, on a sparse X.

Only the rows near a kink have curvature, so the Hessian is far sparser than XᵀX. Most of its
unknowns can be eliminated for next to nothing, which leaves LAPACK a small dense system.
"""

import numpy as np
from scipy.linalg import lapack

from regtune import routes
from regtune.arrays import Floats
from regtune.data.matrices import Sparse
from regtune.kernels import elimination
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem
from regtune.solvers.quadratics import DAMPING


def is_eliminated(problem: Problem) -> bool:
    X, is_kinked = problem.X, not problem.family.is_smooth and problem.n_outputs == 1
    is_sparse = isinstance(X, Sparse) and routes.SPARSE_HESSIAN.admits(X.n_stored / np.prod(X.shape))
    return is_kinked and is_sparse and problem.penalty.is_smooth


class EliminationSteps:
    passes = 0

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.X, Sparse)
        self.problem, self.X, self.curvature = problem, problem.X, problem.loss.curvature
        self.system, self.rest = elimination.System.empty(problem.size), np.empty(problem.size**2)

    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        loss, ridge = self.problem.loss, point.strength[:, None] * self.problem.penalty.l2
        self.curvature = loss.curvature
        damping = DAMPING * loss.typical_curvature(self.curvature)[:, None] * self.problem.norms
        steps = point.busy[:, None] * (correlation - ridge * point.coef)
        for lane in point.busy.nonzero()[0]:
            self._solve(self.curvature[lane], ridge[lane] + damping[lane], steps[lane])
        return steps

    def _solve(self, curvature: Floats, shift: Floats, vector: Floats) -> None:
        system, most_fill = self.system, float(routes.ELIMINATED_FILL.limit)
        system.pattern[:] = 0
        elimination.assemble(self.X.compressed, self.X.constant, curvature, system)
        if left := elimination.eliminate(system, shift, vector, most_fill, self.rest):
            others, rest = system.order[-left:], self.rest[: left**2].reshape(left, left)
            _, solution, failure = lapack.dposv(rest.T, vector[others], overwrite_a=True)
            vector[others] = 0.0 if failure else solution
        elimination.substitute(system, len(vector) - left, vector)
