"""Weighted means and centred cross-products: all that the squared loss needs from the rows.

Blocks are centred on their own means and merged by Chan's formula, so a large mean costs no
digits and a constant column has a sum of squares of exactly 0.
"""

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from regtune.arrays import Features, Floats


@dataclass(frozen=True)
class Moments:
    total_weight: float
    x_mean: Floats  # (features,)
    y_mean: Floats  # (targets,)
    xx: Floats  # (features, features)
    xy: Floats  # (features, targets)
    yy: Floats  # (targets,)

    def __add__(self, other: "Moments") -> "Moments":
        total = self.total_weight + other.total_weight
        share = other.total_weight / total
        dx, dy = other.x_mean - self.x_mean, other.y_mean - self.y_mean
        between = self.total_weight * share
        xx = np.outer(between * dx, dx)
        xx += self.xx
        xx += other.xx
        return Moments(
            total,
            self.x_mean + share * dx,
            self.y_mean + share * dy,
            xx,
            self.xy + other.xy + np.outer(between * dx, dy),
            self.yy + other.yy + between * dy**2,
        )

    def about_zero(self) -> "Moments":
        """The cross-products of a model without an intercept."""
        total, x, y = self.total_weight, self.x_mean, self.y_mean
        xx, xy = self.xx + np.outer(total * x, x), self.xy + np.outer(total * x, y)
        return Moments(total, 0 * x, 0 * y, xx, xy, self.yy + total * y**2)

    def mean_squared_error(self, coef: Floats, intercept: Floats) -> Floats:
        """(grid, targets), for `coef` of shape (grid, targets, features)."""
        flat = coef.reshape(-1, coef.shape[-1])
        explained = np.einsum("gtp,gtp->gt", (flat @ self.xx).reshape(coef.shape), coef)
        squares = self.yy - 2 * np.einsum("gtp,pt->gt", coef, self.xy) + explained
        bias = self.y_mean - coef @ self.x_mean - intercept
        return np.maximum(squares, 0.0) / self.total_weight + bias**2


def measure_moments(blocks: Iterable[tuple[Features, Floats, Floats]]) -> Moments:
    """From float64 blocks of (X, targets, weight), which are overwritten."""
    return functools.reduce(operator.add, (_block_moments(*block) for block in blocks))


def centre(values: Floats, weight: Floats) -> Floats:
    """Subtract the weighted mean of each column in place, exactly for a constant; return it."""
    first = values[0].copy()
    values -= first
    rest = weight @ values / weight.sum()
    values -= rest
    return first + rest


def _block_moments(X: Features, y: Floats, weight: Floats) -> Moments:
    total, root = float(weight.sum()), np.sqrt(weight)[:, None]
    y_mean = centre(y, weight)
    y *= root
    if isinstance(X, np.ndarray):
        x_mean = centre(X, weight)
        if (weight != 1).any():
            X *= root
        xx, xy = X.T @ X, X.T @ y
    else:
        # Only a column without zeros can have a mean far beyond its spread; shift those.
        full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
        first = X[:1].toarray()[0] * full
        X.data -= first[X.indices]
        rest = weight @ X / total
        X.data *= np.repeat(root, np.diff(X.indptr))
        x_mean, xx, xy = first + rest, (X.T @ X).toarray() - np.outer(total * rest, rest), X.T @ y
    return Moments(total, x_mean, y_mean, xx, xy, np.einsum("it,it->t", y, y))
