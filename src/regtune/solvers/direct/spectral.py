"""Ridge regression for every strength and target from one decomposition.

In a basis where both XᵀX and the penalty are diagonal, ridge divides each component by its
eigenvalue plus λ. The basis holds the eigenvectors of XᵀX when the weakest λ leaves that well
conditioned. Otherwise it comes from the SVD of a triangular factor, which keeps the small values'
digits when columns differ in scale. A column's weight `l2` is 0 if free, and infinite if excluded.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from regtune.common import routes
from regtune.common.arrays import Floats
from regtune.data.moments import Moments
from regtune.data.rows import Rows
from regtune.solvers.direct.triangular import Triangle, graded_svd, pseudo_inverse, reveal_rank
from regtune.solvers.solution import Solution


def is_well_conditioned(eigenvalues: Floats, strength: float) -> bool:
    least = eigenvalues.min(initial=np.inf) + strength
    most = eigenvalues.max(initial=0) + strength
    return bool(least > 0) and routes.SQUARED_CONDITION.admits(most / least)


def unless_cancelled(slack: Floats, minuend: Floats | float) -> Floats:
    """1 − leverage; or NaN where it is so small a part of the minuend as to be mostly rounding."""
    slack = np.where(slack > 0, slack, np.nan)
    return np.where(routes.LEVERAGE_ODDS.admits(minuend / slack), slack, np.nan)


def left_to_explain(sample: Rows) -> Floats:
    """The targets less the offset."""
    y = sample.data.targets(sample.rows)
    offset = sample.data.offset
    return y if offset is None else y - offset[sample.rows]


@dataclass(frozen=True)
class Spectrum:
    """Z = (X − x_mean) basis has orthogonal columns of squared norm `eigenvalues`."""

    basis: Floats  # (features, components)
    eigenvalues: Floats
    penalized: Floats  # 1, or 0 for a component made of unpenalized columns.
    projected: Floats  # Zᵀy, (components, targets)
    x_mean: Floats
    y_mean: Floats
    intercept_leverage: float  # Per unit of weight.

    @staticmethod
    def from_moments(
        moments: Moments, l2: Floats, strength: float, fit_intercept: bool, leeway: float = 1.0
    ) -> "Spectrum | None":
        """None if XᵀX is too ill-conditioned at `strength` × `leeway`, in any units."""
        used = np.flatnonzero((moments.xx.diagonal() > 0) & (l2 < np.inf))
        gram = moments.xx[np.ix_(used, used)]
        means = (moments.x_mean, moments.y_mean)
        if l2[used].all() and is_well_conditioned(gram.diagonal() / l2[used], leeway * strength):
            units = l2[used] ** -0.5
            eigenvalues, vectors = np.linalg.eigh(gram * units * units[:, None])
            if is_well_conditioned(eigenvalues, leeway * strength):
                basis = np.zeros((len(l2), len(used)))
                basis[used] = units[:, None] * vectors
                parts = basis, np.maximum(eigenvalues, 0), np.ones(len(used)), basis.T @ moments.xy
                return Spectrum(*parts, *means, fit_intercept / moments.total_weight)

        # Cholesky's accuracy does not depend on units. Adding the penalty makes up for lost rank.
        gram[np.diag_indices(len(used))] += strength * l2[used]
        norms = np.sqrt(gram.diagonal())
        factor, failed = linalg.lapack.dpotrf(gram / norms / norms[:, None])
        if failed or not len(used):
            return None
        least = linalg.lapack.dpocon(factor, 1.0)[0]
        if not is_well_conditioned(np.array([leeway * least, 1.0]), 0.0):
            return None
        R = np.zeros((len(used), len(l2)))
        z = moments.xy[used] / norms[:, None]
        R[:, used] = factor * norms
        z = linalg.solve_triangular(factor, z, trans="T")
        triangle = Triangle(len(R), moments.total_weight, *means, R, z)
        shifted = Spectrum.from_triangle(triangle, l2, fit_intercept)
        eigenvalues = np.maximum(shifted.eigenvalues - strength * shifted.penalized, 0)
        return replace(shifted, eigenvalues=eigenvalues)

    @staticmethod
    def from_triangle(triangle: Triangle, l2: Floats, fit_intercept: bool) -> "Spectrum":
        R = triangle.R
        free = l2 == 0
        held = (l2 > 0) & (l2 < np.inf)
        free_Q, free_S = reveal_rank(R[:, free], triangle.tolerance)
        free_basis = pseudo_inverse(free_S)
        overlap = free_Q.T @ R[:, held]
        norms = np.linalg.norm(R[:, held], axis=0)
        Q, S = reveal_rank(R[:, held] - free_Q @ overlap, triangle.tolerance, norms)
        units = l2[held] ** -0.5
        left, singular, right = graded_svd(S * units)

        n_free = len(free_S)
        basis = np.zeros((len(l2), n_free + len(singular)))
        basis[held, n_free:] = (units * S.any(axis=0))[:, None] * right
        basis[free] = np.hstack([free_basis, -free_basis @ overlap @ basis[held, n_free:]])
        return Spectrum(
            basis,
            np.append(np.ones(n_free), singular**2),
            np.append(np.zeros(n_free), np.ones(len(singular))),
            np.vstack([free_Q.T @ triangle.z, (left * singular).T @ (Q.T @ triangle.z)]),
            triangle.x_mean,
            triangle.y_mean,
            fit_intercept / triangle.total_weight,
        )

    def solve(self, strengths: Floats) -> Solution:
        scaled = self.gains(strengths).T[:, None] * self.projected.T
        coef = np.tensordot(scaled, self.basis.T, axes=1)
        intercept = self.y_mean - coef @ self.x_mean
        return Solution.exact(coef, intercept, self.degrees_of_freedom(strengths))

    def degrees_of_freedom(self, strengths: Floats) -> Floats:
        return self.eigenvalues @ self.gains(strengths)

    def residuals(self, part: Rows, strengths: Floats) -> tuple[Floats, Floats]:
        """y − f as (rows, grid, targets), and 1 − leverage as (rows, grid), NaN if lost."""
        Z = self.scores(part)
        gains = self.gains(strengths)
        residual = np.tensordot(Z, gains[:, :, None] * self.projected[:, None], axes=1)
        np.subtract((left_to_explain(part) - self.y_mean)[:, None], residual, out=residual)
        slack = 1 - part.weight[:, None] * (np.square(Z, out=Z) @ gains + self.intercept_leverage)
        return residual, unless_cancelled(slack, 1.0)

    def scores(self, part: Rows) -> Floats:
        """The given rows of Z."""
        X = part.data.X[part.rows].astype(np.float64, copy=False)
        X = X.toarray() if part.data.is_sparse else X
        return np.subtract(X, self.x_mean, out=X) @ self.basis

    def loadings(self, l2: Floats) -> tuple[Floats, Floats]:
        """The basis for √l2 · β, and the squared norms that make its columns those of XᵀX."""
        return np.sqrt(np.where(l2 < np.inf, l2, 0))[:, None] * self.basis, self.eigenvalues

    def gains(self, strengths: Floats) -> Floats:
        return 1 / (self.eigenvalues[:, None] + self.penalized[:, None] * strengths)
