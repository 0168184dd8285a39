"""Under L2 the coefficients lie in the span of the rows, so a wide X shrinks to a square one.

With X / √l2 = RᵀQᵀ, the problem on Rᵀ has the same objective, dual and gap, and β = Q γ / √l2.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from regtune.common import routes
from regtune.common.arrays import Floats, Indices
from regtune.data.matrices import Dense
from regtune.penalties.separable import Penalty
from regtune.solvers.problem import Problem, Trace


@dataclass(frozen=True)
class Rotated:
    """The unpenalized columns and the constant are `kept` as they are, after the new ones."""

    problem: Problem
    basis: Floats  # Qᵀ, with zeros for the kept columns.
    roots: Floats  # √l2, or 1 for those.
    kept: Indices

    def compress(self, coef: Floats) -> Floats:
        vectors = coef.reshape(-1, len(self.roots))
        rotated = (vectors * self.roots) @ self.basis.T
        return np.hstack([rotated, vectors[:, self.kept]]).reshape(len(coef), -1)

    def expand(self, features: Indices, trace: Trace) -> tuple[Indices, Trace]:
        vectors, rank = trace.coefs.reshape(-1, len(features) + 1), len(self.basis)
        coefs = vectors[:, :rank] @ (self.basis / self.roots)
        coefs[:, self.kept] = vectors[:, rank:]
        return np.arange(len(self.roots) - 1), replace(
            trace, coefs=coefs.reshape(*trace.gaps.shape, -1)
        )


def is_worth_rotating(n_rows: int, width: int) -> bool:
    return routes.ROTATED_ROWS.admits(n_rows * max(1 / width, 1 / 4000))


def rotate_to_rows(problem: Problem) -> Rotated | None:
    """None unless X is dense and wide, and all lanes have one L2 penalty."""
    X, penalty = problem.X, problem.penalty
    is_ridge = penalty.is_smooth and penalty.l2.ndim == 1 and penalty.l2[: X.shape[1] - 1].any()
    if not (isinstance(X, Dense) and is_ridge and is_worth_rotating(*X.shape)):
        return None
    l2, columns = penalty.l2[: X.shape[1]], X.transposed()
    kept = np.append(np.flatnonzero(l2[:-1] == 0), len(l2) - 1)
    roots = np.sqrt(l2)
    roots[kept] = 1.0
    scaled = columns / roots[:, None]
    # Largest first, so that a column in large units cannot round away the others.
    order = np.setdiff1d(np.argsort(-np.vecdot(scaled, scaled)), kept, assume_unique=True)
    Q, R = linalg.qr(scaled[order], mode="economic", check_finite=False)
    basis = np.zeros((len(R), len(l2)))
    basis[:, order] = Q.T
    l2 = np.append(np.ones(len(R)), l2[kept])
    unbounded = np.full(len(l2), np.inf)
    penalty = Penalty(0 * l2, l2, -unbounded, unbounded).for_outputs(problem.n_outputs)
    X = Dense(np.vstack([R, columns[kept]]))
    return Rotated(replace(problem, X=X, penalty=penalty), basis, roots, kept)
