"""Ridge regression for every strength and target from one decomposition.

In a basis where both XᵀX and the penalty are diagonal, ridge divides each component by its
eigenvalue plus λ. The basis comes from the smaller of XᵀX and XXᵀ when the weakest λ leaves that
well conditioned, and otherwise from QR and a Jacobi SVD, which keeps the relative accuracy of
small singular values when columns differ in scale.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from regtune.arrays import Features, Floats
from regtune.data.moments import Moments, centre
from regtune.data.rows import Rows
from regtune.solvers.direct.triangular import Triangle, pseudo_inverse, reveal_rank
from regtune.solvers.solution import Solution

#: Squaring the data is allowed while it leaves about nine digits.
_MAX_CONDITION = 1e7
_BLOCK_ENTRIES = 2**20


def _well_conditioned(eigenvalues: Floats, strength: float) -> bool:
    if not len(eigenvalues):
        return True
    return bool(eigenvalues[-1] + strength <= _MAX_CONDITION * (eigenvalues[0] + strength))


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
        moments: Moments, l2: Floats, strength: float, fit_intercept: bool
    ) -> "Spectrum | None":
        """None if XᵀX is too ill-conditioned at `strength`, or a column is unpenalized."""
        varying = np.flatnonzero(np.diag(moments.xx) > 0)
        if not l2[varying].all():
            return None
        units = l2[varying] ** -0.5
        gram = moments.xx[np.ix_(varying, varying)] * np.outer(units, units)
        eigenvalues, vectors = np.linalg.eigh(gram)
        if not _well_conditioned(eigenvalues, strength):
            return None
        basis = np.zeros((len(l2), len(varying)))
        basis[varying] = units[:, None] * vectors
        means = moments.x_mean, moments.y_mean, fit_intercept / moments.total_weight
        ones = np.ones(len(varying))
        return Spectrum(basis, np.maximum(eigenvalues, 0), ones, basis.T @ moments.xy, *means)

    @staticmethod
    def from_triangle(triangle: Triangle, l2: Floats, fit_intercept: bool) -> "Spectrum":
        R, free = triangle.R, l2 == 0
        free_Q, free_S = reveal_rank(R[:, free], triangle.tolerance)
        free_basis, overlap = pseudo_inverse(free_S), free_Q.T @ R[:, ~free]
        norms = np.linalg.norm(R[:, ~free], axis=0)
        Q, S = reveal_rank(R[:, ~free] - free_Q @ overlap, triangle.tolerance, norms)
        units = l2[~free] ** -0.5
        left, singular, right = jacobi_svd(S * units)

        n_free = len(free_S)
        basis = np.zeros((len(l2), n_free + len(singular)))
        basis[~free, n_free:] = (units * S.any(axis=0))[:, None] * right
        basis[free] = np.hstack([free_basis, -free_basis @ overlap @ basis[~free, n_free:]])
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
        coef = np.empty((len(strengths), self.projected.shape[1], len(self.basis)))
        for k, gain in enumerate(self._gains(strengths).T):
            np.matmul(self.projected.T * gain, self.basis.T, out=coef[k])
        intercept = self.y_mean - coef @ self.x_mean
        return Solution.exact(coef, intercept, self.degrees_of_freedom(strengths))

    def degrees_of_freedom(self, strengths: Floats) -> Floats:
        return self.eigenvalues @ self._gains(strengths)

    def residuals(self, sample: Rows, strengths: Floats) -> tuple[Floats, Floats]:
        """y − f as (rows, grid, targets), and 1 − leverage as (rows, grid)."""
        gains = self._gains(strengths)
        coef = (gains[:, :, None] * self.projected[:, None, :]).reshape(len(gains), -1)
        residual = np.empty((len(sample.rows), len(strengths), self.projected.shape[1]))
        slack, start = np.empty(residual.shape[:2]), 0
        for X, y, weight in sample.blocks(dense=True):
            X -= self.x_mean
            Z, rows = X @ self.basis, slice(start, start + len(X))
            residual[rows] = (y - self.y_mean)[:, None] - (Z @ coef).reshape(residual[rows].shape)
            slack[rows] = 1 - weight[:, None] * (
                np.square(Z, out=Z) @ gains + self.intercept_leverage
            )
            start = rows.stop
        return residual, np.where(slack > 1e-7, slack, np.nan)  # Smaller ones are mostly rounding.

    def _gains(self, strengths: Floats) -> Floats:
        return 1 / (self.eigenvalues[:, None] + self.penalized[:, None] * strengths)


class KernelSpectrum:
    """The same services from XXᵀ, for more columns than rows. Every column must be penalized."""

    def __init__(self, sample: Rows, l2: Floats, fit_intercept: bool) -> None:
        self.sample, self.root = sample, np.sqrt(sample.weight)
        y = sample.data.targets(sample.rows)
        self.units = l2**-0.5
        self.x_mean: Floats = np.zeros(len(l2))
        self.y_mean: Floats = np.zeros(y.shape[1])
        if fit_intercept:
            self.x_mean, variance = sample.mean_and_variance()
            self.units *= variance > 0
            self.y_mean = centre(y, sample.weight)
        kernel = np.zeros((len(y), len(y)))
        for _, block in self._column_blocks():
            product = block @ block.T
            kernel += product.toarray() if sample.data.is_sparse else product
        kernel *= self.root
        kernel *= self.root[:, None]
        self.eigenvalues, self.vectors = _eigenpairs(kernel, self.root if fit_intercept else None)
        self.vectors *= self.root[:, None]
        self.projected = self.vectors.T @ y

    def is_accurate(self, strength: float) -> bool:
        return _well_conditioned(self.eigenvalues, strength)

    def solve(self, strengths: Floats) -> Solution:
        duals = self._duals(strengths).reshape(len(self.root), -1)
        coef = np.empty((duals.shape[1], len(self.units)))
        for columns, block in self._column_blocks():
            coef[:, columns] = (duals.T @ block) * self.units[columns]
        by_point = coef.reshape(len(strengths), -1, len(self.units))
        intercept = self.y_mean - by_point @ self.x_mean
        return Solution.exact(by_point, intercept, self.degrees_of_freedom(strengths))

    def degrees_of_freedom(self, strengths: Floats) -> Floats:
        return self.eigenvalues @ self._gains(strengths)

    def residuals(self, sample: Rows, strengths: Floats) -> tuple[Floats, Floats]:
        shrink = strengths / sample.weight[:, None]
        slack = shrink * (self.vectors**2 @ self._gains(strengths))
        return shrink[:, :, None] * self._duals(strengths), np.where(slack > 0, slack, np.nan)

    def _gains(self, strengths: Floats) -> Floats:
        return 1 / (self.eigenvalues[:, None] + strengths)

    def _duals(self, strengths: Floats) -> Floats:
        scaled = self._gains(strengths)[:, :, None] * self.projected[:, None, :]
        return np.tensordot(self.vectors, scaled, axes=1)

    def _column_blocks(self) -> Iterator[tuple[slice, Features]]:
        """Scaled columns, shifted where that is cheap; `_eigenpairs` removes the rest."""
        X, rows = self.sample.data.X, self.sample.rows
        if self.sample.data.is_sparse:
            X = X[rows].astype(np.float64, copy=False)
            full = np.bincount(X.indices, minlength=X.shape[1]) == len(rows)
            X.data = (X.data - (full * self.x_mean)[X.indices]) * self.units[X.indices]
            yield slice(None), X
            return
        width = max(_BLOCK_ENTRIES // len(rows), 256)
        for start in range(0, X.shape[1], width):
            columns = slice(start, start + width)
            yield columns, (X[rows, columns] - self.x_mean[columns]) * self.units[columns]


def _eigenpairs(matrix: Floats, excluded: Floats | None) -> tuple[Floats, Floats]:
    """Of a symmetric matrix, which is overwritten, on the complement of a positive vector.

    Excluding the constant leaves no null direction to divide by. A Householder reflection takes it
    to the first axis, which is then dropped.
    """
    if excluded is None:
        return np.linalg.eigh(matrix)
    mirror = excluded / np.linalg.norm(excluded)
    mirror[0] += 1
    mirror /= np.sqrt(mirror[0])
    matrix -= np.outer(mirror, mirror @ matrix)
    matrix -= np.outer(matrix @ mirror, mirror)
    eigenvalues, inner = np.linalg.eigh(matrix[1:, 1:])
    vectors = np.outer(-mirror, mirror[1:] @ inner)
    vectors[1:] += inner
    return eigenvalues, vectors


def jacobi_svd(S: Floats) -> tuple[Floats, Floats, Floats]:
    """S = left · diag(singular) · rightᵀ, for S of full row rank."""
    if not len(S):
        return np.empty((0, 0)), np.empty(0), np.empty((S.shape[1], 0))
    singular, right, left, work, _, failed = lapack.dgejsv(S.T, joba=2, jobr=0, jobt=0, jobp=0)
    if failed:
        raise np.linalg.LinAlgError("The singular value decomposition of X did not converge.")
    return left, singular * (work[1] / work[0]), right
