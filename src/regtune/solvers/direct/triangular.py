"""The QR factor of the centred, weighted rows: a square root of XᵀX with all of X's digits."""

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from regtune.common import routes
from regtune.common.arrays import EPSILON, Floats
from regtune.data.moments import centre


@dataclass(frozen=True)
class Triangle:
    """A few rows (R, z) with the same least-squares solutions as the rows they stand for."""

    n_rows: int
    total_weight: float
    x_mean: Floats
    y_mean: Floats
    R: Floats  # (at most features, features)
    z: Floats  # (at most features, targets)

    def __add__(self, other: "Triangle") -> "Triangle":
        total = self.total_weight + other.total_weight
        share = other.total_weight / total
        dx = other.x_mean - self.x_mean
        dy = other.y_mean - self.y_mean
        between = np.sqrt(self.total_weight * share)
        R, z = _compress(
            np.vstack([self.R, other.R, between * dx]), np.vstack([self.z, other.z, between * dy])
        )
        x_mean = self.x_mean + share * dx
        y_mean = self.y_mean + share * dy
        return Triangle(self.n_rows + other.n_rows, total, x_mean, y_mean, R, z)

    @property
    def tolerance(self) -> float:
        return rank_tolerance(self.n_rows, self.R.shape[1])


def triangularize(blocks: Iterable[tuple[Floats, Floats, Floats]], centred: bool) -> Triangle:
    """From dense float64 blocks of (X, targets, weight), which are overwritten."""
    return functools.reduce(operator.add, (_block_triangle(*block, centred) for block in blocks))


def rank_tolerance(n_rows: int, n_features: int) -> float:
    """The share of a column's norm below which what is left of it is rounding."""
    return 10 * EPSILON * max(n_features, np.sqrt(n_rows))


def reveal_rank(A: Floats, tolerance: float, norms: Floats | None = None) -> tuple[Floats, Floats]:
    """A = Q S, with orthonormal Q and S of full row rank.

    Pivoting on columns of equal norm makes the rank independent of their units.
    """
    norms = np.linalg.norm(A, axis=0) if norms is None else norms
    norms = np.where(norms > 0, norms, 1.0)
    Q, R, order = linalg.qr(A / norms, mode="economic", pivoting=True, check_finite=False)
    rank = int((np.abs(np.diag(R)) > tolerance).sum())
    R = R[:rank, np.argsort(order)]
    # The rounding of a large column would otherwise pass for a trace of a small one.
    return Q[:, :rank], np.where(np.abs(R) > tolerance / 10, R, 0.0) * norms


def pseudo_inverse(S: Floats) -> Floats:
    """Of a matrix of full row rank, accurate however its columns are scaled."""
    inverse = np.zeros(S.T.shape)
    sizes = np.abs(S).max(axis=0, initial=0.0)
    order = np.argsort(-sizes)[: np.count_nonzero(sizes)]
    if len(order) == len(S):  # Square, so the answer does not depend on the scaling.
        inverse[order] = np.linalg.inv(S[:, order] / sizes[order]) / sizes[order, None]
    else:  # Householder QR is stable row by row when the large rows come first.
        Q, R, pivots = linalg.qr(S[:, order].T, mode="economic", pivoting=True)
        inverse[np.ix_(order, pivots)] = linalg.solve_triangular(R, Q.T).T
    return inverse


def graded_svd(S: Floats) -> tuple[Floats, Floats, Floats]:
    """S = left · diag(singular) · rightᵀ, for S of full row rank, with nine digits in each value.

    Jacobi's method keeps them however the columns are scaled, but takes several times as long.
    """
    norms = np.linalg.norm(S, axis=0)
    order = np.argsort(-norms)
    limit = routes.PLAIN_SVD
    if not len(S) or limit.admits(norms[order[0]] / norms[order[len(S) - 1]]):
        right, singular, left = np.linalg.svd(S.T[order], full_matrices=False)
        if not len(S) or limit.admits(singular[0] / max(singular[-1], 1e-100 * singular[0])):
            return left.T, singular, right[np.argsort(order)]
    singular, right, left, work, _, failed = linalg.lapack.dgejsv(
        S.T, joba=2, jobr=0, jobt=0, jobp=0
    )
    if failed:
        raise np.linalg.LinAlgError("The singular value decomposition of X did not converge.")
    singular *= work[1] / work[0]
    # Rounding leaves traces of the large directions in the small ones, which S would magnify.
    traces = np.triu(left.T @ (S @ right), 1) / np.maximum(singular, 1e-300)[:, None]
    return left, singular, right - right @ traces


def _block_triangle(X: Floats, y: Floats, weight: Floats, centred: bool) -> Triangle:
    x_mean = centre(X, weight) if centred else np.zeros(X.shape[1])
    y_mean = centre(y, weight) if centred else np.zeros(y.shape[1])
    root = np.sqrt(weight)[:, None]
    return Triangle(len(X), float(weight.sum()), x_mean, y_mean, *_compress(X * root, y * root))


def _compress(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    n_rows, n_features = X.shape
    if n_rows <= n_features:
        return X, y
    if y.shape[1] > n_features:
        Q, R = np.linalg.qr(X)
        return R, Q.T @ y
    both = np.asarray(np.linalg.qr(np.hstack([X, y]), mode="r"))[:n_features]
    return both[:, :n_features], both[:, n_features:]
