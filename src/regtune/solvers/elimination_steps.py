"""Exact Newton steps for a loss with kinks under L2, on a sparse X.

Only the rows near a kink have curvature, so the Hessian is far sparser than XᵀX. Most of its
unknowns can be eliminated for next to nothing, which leaves LAPACK a small dense system.
"""

import numpy as np
from scipy.linalg import lapack

from regtune.common import routes
from regtune.common.arrays import Floats
from regtune.data.matrices import Sparse
from regtune.kernels import elimination
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem
from regtune.solvers.quadratics import DAMPING

#: For each coefficient, as is usual with the rows that are lent curvature.
_CURVED_ROWS = 3
#: An unknown's neighbours, as a share of those not yet eliminated. Beyond it LAPACK is quicker.
_MOST_FILL = 0.2


def is_eliminated(problem: Problem) -> bool:
    X, is_kinked = problem.X, not problem.family.is_smooth and problem.n_outputs == 1
    is_sparse = isinstance(X, Sparse) and routes.SPARSE_HESSIAN.admits(
        X.n_stored / np.prod(X.shape)
    )
    return is_kinked and is_sparse and problem.penalty.is_smooth


def elimination_cost(problem: Problem) -> float:
    """Nanoseconds for one step, roughly. A column that many curved rows share is left to LAPACK."""
    X, n_rows = problem.X, problem.X.shape[0]
    assert isinstance(X, Sparse)
    n_curved = min(_CURVED_ROWS * problem.size, n_rows)
    left = np.count_nonzero(np.bincount(X.features.indices) * n_curved / n_rows > 10)
    return float(n_curved * (X.n_stored / n_rows) ** 2 + left**3 / 80 + 6 * left**2)


class EliminationSteps:
    passes = 0

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.X, Sparse)
        self.problem, self.curvature = problem, problem.loss.curvature
        self.equations = NormalEquations(problem.X, _MOST_FILL)

    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        loss, ridge = self.problem.loss, point.strength[:, None] * self.problem.penalty.l2
        self.curvature = loss.curvature
        damping = DAMPING * loss.typical_curvature(self.curvature)[:, None] * self.problem.norms
        steps = point.busy[:, None] * (correlation - ridge * point.coef)
        for lane in point.busy.nonzero()[0]:
            self.equations.solve(self.curvature[lane], ridge[lane] + damping[lane], steps[lane])
        return steps


class NormalEquations:
    def __init__(self, X: Sparse, most_fill: float) -> None:
        self.X, self.most_fill, size = X, most_fill, X.shape[1]
        self.system, self.rest = elimination.System.empty(size), np.empty(size**2)

    def solve(self, weight: Floats, shift: Floats, vector: Floats) -> None:
        """vector ← (Xᵀ diag(weight) X + diag(shift))⁻¹ vector."""
        system = self.system
        system.pattern[:] = 0
        elimination.assemble(self.X.compressed, self.X.constant, weight, system)
        if left := elimination.eliminate(system, shift, vector, self.most_fill, self.rest):
            others, rest = system.order[-left:], self.rest[: left**2].reshape(left, left)
            _, solution, failure = lapack.dposv(rest.T, vector[others], overwrite_a=True)
            vector[others] = 0.0 if failure else solution
        elimination.substitute(system, len(vector) - left, vector)
