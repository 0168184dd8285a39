"""Ridge regression from the eigenvectors of XXᵀ, for more columns than rows.

Unpenalized columns have no place in that matrix, and very large ones would round the others away.
Both kinds are kept apart, and brought back at each strength by Woodbury's identity.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from regtune.common import routes
from regtune.common.arrays import Features, Floats
from regtune.data.moments import centre, shift_full_columns
from regtune.data.rows import Rows
from regtune.solvers.direct.spectral import Spectrum, left_to_explain, unless_cancelled
from regtune.solvers.direct.triangular import triangularize
from regtune.solvers.solution import Solution

_BLOCK_ENTRIES = 2**20


class WideSpectrum:
    """The services of a `Spectrum`."""

    def __init__(self, sample: Rows, l2: Floats, weakest: float, fit_intercept: bool) -> None:
        self.sample = sample
        root = np.sqrt(sample.weight)
        y = left_to_explain(sample)
        mean, variance = sample.mean_and_variance()
        self.x_mean, squares = (mean, variance) if fit_intercept else (0 * mean, variance + mean**2)
        self.y_mean = centre(y, sample.weight) if fit_intercept else np.zeros(y.shape[1])
        self.units = (squares > 0) * np.where(l2 > 0, l2, np.inf) ** -0.5
        sizes = sample.total_weight * squares * self.units**2
        ranked = -np.sort(-sizes)
        least = weakest + ranked[len(y) :].sum() / len(y)  # A guess at the least eigenvalue.
        is_dominant = ~routes.DOMINANT_COLUMNS.admits(sizes / (least or 1.0))
        self.apart = np.flatnonzero(is_dominant & (sizes > ranked[len(y) // 2]) | (l2 == 0))
        self.units[self.apart] = 0

        kernel = np.zeros((len(y), len(y)))
        for _, block in self._column_blocks():
            product = block @ block.T
            kernel += product.toarray() if sparse.issparse(product) else product
        kernel *= root
        kernel *= root[:, None]
        self.eigenvalues, self.vectors = _eigenpairs(kernel, root if fit_intercept else None)
        self.vectors *= root[:, None]
        self.projected = self.vectors.T @ y
        if len(self.apart):
            X = sample.data.X[:, self.apart][sample.rows].astype(np.float64)
            X = X.toarray() if sample.data.is_sparse else X
            triangle = triangularize([(X, y, sample.weight)], fit_intercept)  # This centres X.
            self.narrow = Spectrum.from_triangle(triangle, l2[self.apart], fit_intercept)
            self.narrow_scores = self.vectors.T @ (X @ self.narrow.basis)

    def solve(self, strengths: Floats) -> Solution:
        duals = self.gains(strengths)[:, :, None] * self.projected[:, None]
        coef = np.zeros((*duals.shape[1:], len(self.units)))
        for run, update, inverse_root in self._updates(strengths):
            explained = update @ self.projected
            duals[:, run] -= (update.mT @ explained).swapaxes(0, 1)
            coef[run, :, self.apart] = explained.mT @ inverse_root @ self.narrow.basis.T
        duals = self.vectors @ duals.reshape(len(duals), len(coef) * coef.shape[1])
        flat = coef.reshape(duals.shape[1], -1)
        for columns, block in self._column_blocks():
            flat[:, columns] += duals.T @ block * self.units[columns]
        return Solution.exact(
            coef, self.y_mean - coef @ self.x_mean, self.degrees_of_freedom(strengths)
        )

    def degrees_of_freedom(self, strengths: Floats) -> Floats:
        df = self.eigenvalues @ self.gains(strengths)
        for run, update, _ in self._updates(strengths):
            df[run] += strengths[run] * np.square(update).sum(axis=(1, 2))
        return df

    def residuals(self, part: Rows, strengths: Floats) -> tuple[Floats, Floats]:
        Z = self.scores(part)
        gains = self.gains(strengths)
        residual = np.tensordot(Z, gains[:, :, None] * self.projected[:, None], axes=1)
        slack = Z**2 @ gains
        minuend = slack.copy()
        for run, update, _ in self._updates(strengths):
            shares = np.tensordot(Z, update, (1, 2))
            residual[:, run] -= (shares.swapaxes(0, 1) @ (update @ self.projected)).swapaxes(0, 1)
            slack[:, run] -= np.vecdot(shares, shares)
        residual *= strengths[:, None]
        scale = part.weight[:, None] * strengths
        return residual, unless_cancelled(scale * slack, scale * minuend)

    def scores(self, part: Rows) -> Floats:
        return self.vectors[np.searchsorted(self.sample.rows, part.rows)] / part.weight[:, None]

    def loadings(self, l2: Floats) -> tuple[Floats, Floats]:
        """Only if no column is kept apart."""
        loadings = np.vstack([block.T @ self.vectors for _, block in self._column_blocks()])
        return loadings, np.ones(len(self.eigenvalues))

    def gains(self, strengths: Floats) -> Floats:
        return 1 / (self.eigenvalues[:, None] + strengths)

    def _updates(self, strengths: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """For runs of strengths: F, such that diag(gains) − FᵀF allows for the columns kept apart;
        and the inverse Cholesky factor of their Schur complement."""
        size = max(len(self.vectors) // (2 * len(self.apart) + 1), 1)
        for start in range(0, len(strengths) if len(self.apart) else 0, size):
            run = slice(start, start + size)
            scaled = self.gains(strengths[run]).T[:, None] * self.narrow_scores.T
            schur = scaled @ self.narrow_scores + np.diag(self.narrow.penalized)
            units = np.diagonal(schur, axis1=1, axis2=2)[:, None] ** -0.5
            inverse_root = np.linalg.inv(np.linalg.cholesky(schur * units * units.mT)) * units
            yield run, inverse_root @ scaled, inverse_root

    def _column_blocks(self) -> Iterator[tuple[slice, Features]]:
        """Scaled columns, shifted where that is cheap; `_eigenpairs` removes the rest."""
        X = self.sample.data.X
        rows = self.sample.rows
        if self.sample.data.is_sparse:
            X = X[rows].astype(np.float64, copy=False)
            shift_full_columns(X, self.x_mean)
            X.data *= self.units[X.indices]
            yield slice(None), X
            return
        width = max(_BLOCK_ENTRIES // len(rows), 256)
        for start in range(0, X.shape[1], width):
            columns = slice(start, start + width)
            block = X[rows, columns].astype(np.float64, copy=False)
            block -= self.x_mean[columns]
            yield columns, np.multiply(block, self.units[columns], out=block)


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
