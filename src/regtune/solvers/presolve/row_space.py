"""Under L2 the coefficients lie in the span of the rows, so a wide X shrinks to a square one.

With X / √l2 = RᵀQᵀ, the problem on Rᵀ has the same objective, dual and gap, and β = Q γ / √l2.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from regtune.common.arrays import Floats, Indices
from regtune.data.matrices import Dense
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.solvers.problem import Problem
from regtune.solvers.trace import Trace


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
        vectors = trace.coefs.reshape(-1, len(features) + 1)
        rank = len(self.basis)
        coefs = vectors[:, :rank] @ (self.basis / self.roots)
        coefs[:, self.kept] = vectors[:, rank:]
        coefs = coefs.reshape(*trace.gaps.shape, -1)
        return np.arange(len(self.roots) - 1), replace(trace, coefs=coefs)


def rotate_to_rows(problem: Problem) -> Rotated:
    """Under a ridge that all lanes share."""
    columns = problem.X.transposed()
    l2 = problem.penalty.ridge_curvature().ravel()[: len(columns)]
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
    penalty = ElasticNetPenalty.unbounded(np.zeros(len(l2)), l2).for_outputs(problem.n_outputs)
    smaller = replace(problem, X=Dense(np.vstack([R, columns[kept]])), penalty=penalty, memo={})
    return Rotated(smaller, basis, roots, kept)
