"""Least squares without a penalty.

Pivoted QR gives the minimum-norm solution. It is then refined on the normal equations, with the
gradient computed in twice the working precision and R as the preconditioner, which recovers the
digits that conditioning and a large residual take away. Sparse data with too many columns to
factor takes LSQR, which also converges to the minimum norm.
"""

import numpy as np
from scipy import optimize
from scipy.sparse.linalg import LinearOperator, lsqr

from regtune.arrays import Floats
from regtune.data.moments import centre
from regtune.data.rows import Rows
from regtune.kernels.compensated import add_gradient
from regtune.model import Model
from regtune.solvers.direct.triangular import Triangle, pseudo_inverse, reveal_rank, triangularize
from regtune.solvers.solution import Solution, join_outputs

_MAX_REFINEMENTS = 4


class LeastSquares:
    """The minimum-norm solution, where the norm is that of coef × scales."""

    def __init__(self, triangle: Triangle, scales: Floats) -> None:
        self.triangle = triangle
        Q, self.root = reveal_rank(triangle.R, triangle.tolerance)
        self.inverse = pseudo_inverse(self.root / scales) / scales[:, None]
        self.z = Q.T @ triangle.z

    def solve(self, positive: bool = False) -> Solution:
        coef = (self.inverse @ self.z).T
        if positive and len(self.root):
            norms = np.linalg.norm(self.root, axis=0)
            norms[norms == 0] = 1.0
            limit = 30 * len(norms)
            fits = [optimize.nnls(self.root / norms, z, maxiter=limit)[0] for z in self.z.T]
            coef = np.array(fits) / norms
        intercept = self.triangle.y_mean - coef @ self.triangle.x_mean
        return Solution.exact(np.ascontiguousarray(coef)[None], intercept[None])

    def refine(self, solution: Solution, sample: Rows, fit_intercept: bool) -> None:
        triangle, coef, intercept = self.triangle, solution.coef[0], solution.intercept[0]
        for _ in range(_MAX_REFINEMENTS):
            gradient = _gradient(sample, np.column_stack([coef, intercept]), triangle.x_mean)
            step = gradient[:, :-1] @ self.inverse @ self.inverse.T
            coef += step
            if fit_intercept:
                intercept += gradient[:, -1] / triangle.total_weight - step @ triangle.x_mean
            if (np.abs(step) <= 1e-10 * np.abs(coef)).all():
                return


def qr_least_squares(model: Model, sample: Rows, scales: Floats) -> tuple[Solution, Floats]:
    """The solution, and a matrix of full row rank with the singular values of X."""
    fit = LeastSquares(triangularize(sample.blocks(dense=True), model.fit_intercept), scales)
    solution = fit.solve(model.positive)
    if not model.positive:
        fit.refine(solution, sample, model.fit_intercept)
    return solution, fit.root


def _gradient(sample: Rows, coef: Floats, x_mean: Floats) -> Floats:
    high, low = np.zeros((2, *coef.shape))
    centres = np.append(x_mean, 0.0)
    for X, targets, weight in sample.blocks(dense=True):
        rows = np.ones((len(X), len(centres)))
        rows[:, :-1] = X
        for t, y in enumerate(np.ascontiguousarray(targets.T)):
            add_gradient(rows, y, weight, coef[t], centres, high[t], low[t])
    return high + low


def iterative_least_squares(model: Model, sample: Rows, scales: Floats) -> Solution:
    X, root = sample.data.X[sample.rows], np.sqrt(sample.weight)
    targets = sample.data.targets(sample.rows)
    x_mean: Floats = np.zeros(X.shape[1])
    y_mean: Floats = np.zeros(targets.shape[1])
    units = 1 / scales
    if model.fit_intercept:
        (x_mean, variance), y_mean = sample.mean_and_variance(), centre(targets, sample.weight)
        units *= variance > 0
    operator = LinearOperator(
        X.shape,
        matvec=lambda coef: root * (X @ (units * coef) - x_mean @ (units * coef)),
        rmatvec=lambda residual: units * ((root * residual) @ X - x_mean * (root @ residual)),
        dtype=np.float64,
    )
    precision, limit = min(model.tol, 1e-10), max(model.max_iter, 10 * min(X.shape))
    parts = []
    for y, mean in zip(targets.T, y_mean, strict=True):
        coef, reason, n_iter = lsqr(operator, root * y, 0, precision, precision, 0, limit)[:3]
        coef = (units * coef)[None, None]
        gap, converged = np.array([np.nan]), np.array([reason < 6])
        columns, intercept = np.arange(X.shape[1]), mean - coef @ x_mean
        parts.append(Solution(columns, coef, intercept, gap, converged, np.array([n_iter])))
    return join_outputs(parts)
