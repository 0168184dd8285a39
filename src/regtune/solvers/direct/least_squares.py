"""Least squares without a penalty.

Pivoted QR gives the minimum-norm solution. It is then refined on the normal equations, with the
gradient computed in twice the working precision and R as the preconditioner, which recovers the
digits that conditioning and a large residual take away. Sparse data with too many columns to
factor takes LSQR, whose answer counts only if its residual is orthogonal to every column.
"""

import numpy as np
from scipy import optimize
from scipy.sparse.linalg import LinearOperator, lsqr

from regtune.common.arrays import Features, Floats
from regtune.data.moments import centre, shift_full_columns
from regtune.data.rows import Rows
from regtune.kernels.compensated import add_gradient
from regtune.model import Model
from regtune.solvers.direct.spectral import left_to_explain
from regtune.solvers.direct.triangular import Triangle, pseudo_inverse, reveal_rank, triangularize
from regtune.solvers.solution import Solution, join_outputs

_MAX_REFINEMENTS = 4
#: LSQR keeps the columns' own units, which the least norm depends on, within this factor of the
#: median. It would not notice smaller columns, or any beside larger ones.
_SPREAD = 1e3


class LeastSquares:
    """The solution with the least norm of coef × scales. An infinite scale excludes."""

    def __init__(self, triangle: Triangle, scales: Floats) -> None:
        self.triangle = triangle
        Q, self.root = reveal_rank(triangle.R * np.isfinite(scales), triangle.tolerance)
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
        triangle = self.triangle
        coef = solution.coef[0]
        intercept = solution.intercept[0]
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
    X = sample.data.X[sample.rows].astype(np.float64, copy=False)
    y = left_to_explain(sample)
    x_mean, squares = sample.mean_and_variance()
    y_mean = centre(y, sample.weight) if model.fit_intercept else np.zeros(y.shape[1])
    if not model.fit_intercept:
        squares = squares + x_mean**2
        x_mean = 0 * x_mean
    rest = x_mean - shift_full_columns(X, x_mean) if sample.data.is_sparse else x_mean
    norms = np.sqrt(sample.total_weight * squares)
    root = np.sqrt(sample.weight)
    is_used = (norms > 0) & (scales < np.inf)
    to_unit_norm = is_used / np.where(is_used, norms, 1.0)
    sizes = norms / scales
    sizes = np.clip(sizes / np.median(sizes[is_used] if is_used.any() else 1), 1 / _SPREAD, _SPREAD)
    equal = _centred_operator(X, rest, root, to_unit_norm)
    precision = min(max(model.tol, 1e-13), 1e-10)
    limit = max(model.max_iter, 10 * min(X.shape))

    def solve(b: Floats, mean: float) -> Solution:
        coef = 0 * norms
        residual = b
        n_iter = 0
        for size in (sizes, 1.0):  # Columns of equal norm finish what the first run leaves.
            operator = _centred_operator(X, rest, root, size * to_unit_norm)
            step, reason, count = lsqr(operator, residual, 0, precision, precision, 0, limit)[:3]
            coef = coef + size * step
            n_iter = n_iter + count
            residual = b - equal @ coef
            allowed = 100 * precision * np.linalg.norm(b)
            if converged := reason < 6 and np.abs(equal.T @ residual).max() <= allowed:
                break
        coef = (to_unit_norm * coef)[None, None]
        outcome = np.array([np.nan]), np.array([converged]), np.array([n_iter])
        return Solution(np.arange(len(norms)), coef, mean - coef @ x_mean, *outcome)

    return join_outputs([solve(root * b, mean) for b, mean in zip(y.T, y_mean, strict=True)])


def _centred_operator(X: Features, mean: Floats, root: Floats, units: Floats) -> LinearOperator:
    return LinearOperator(
        X.shape,
        matvec=lambda coef: root * (X @ (units * coef) - mean @ (units * coef)),
        rmatvec=lambda residual: units * ((root * residual) @ X - mean * (root @ residual)),
        dtype=np.float64,
    )
