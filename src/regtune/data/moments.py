"""Weighted means and centred cross-products: all that the squared loss needs from the rows.

Blocks are centred on their own means and merged by Chan's formula, so a large mean costs no
digits and a constant column has a sum of squares of exactly 0.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from regtune.common import routes
from regtune.common.arrays import EPSILON, Features, Floats
from regtune.data.matrices import Sparse

#: `Rows.blocks` cuts a small X into about 16, which then are one.
_JOINED_BLOCKS = 20


@dataclass(frozen=True)
class Moments:
    total_weight: float
    x_mean: Floats  # (features,)
    y_mean: Floats  # (targets,)
    xx: Floats  # (features, features)
    xy: Floats  # (features, targets)
    yy: Floats  # (targets,)

    def __add__(self, other: "Moments") -> "Moments":
        return _merge([self, other], np.add(self.xx, other.xx, order="C"))

    def __mul__(self, factor: float) -> "Moments":
        """Of the same rows, with every weight multiplied."""
        sums = self.xx * factor, self.xy * factor, self.yy * factor
        return Moments(self.total_weight * factor, self.x_mean, self.y_mean, *sums)

    def about_zero(self) -> "Moments":
        """The cross-products of a model without an intercept."""
        total = self.total_weight
        x = self.x_mean
        y = self.y_mean
        xx = self.xx + np.outer(total * x, x)
        xy = self.xy + np.outer(total * x, y)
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
    blocks = iter(blocks)
    first = next(blocks)
    blocks = itertools.chain([first], blocks)
    is_sparse = sparse.issparse(first[0]) and routes.SPARSE_PRODUCT.admits(
        first[0].nnz / max(np.prod(first[0].shape), 1)
    )
    if is_sparse:
        measured = itertools.starmap(_sparse_moments, _joined(blocks))
    else:
        measured = itertools.starmap(_dense_moments, blocks)
    parts = [next(measured)]
    xx = parts[0].xx
    for part in measured:
        xx += part.xx
        parts.append(replace(part, xx=xx))
    return _merge(parts, xx) if len(parts) > 1 else parts[0]


def _joined(
    blocks: Iterator[tuple[Features, Floats, Floats]],
) -> Iterator[tuple[Features, Floats, Floats]]:
    """A sparse block has few entries for the size of its XᵀX, so several are taken together."""
    for first in blocks:
        more = itertools.islice(blocks, _JOINED_BLOCKS - 1)
        X, y, weight = zip(first, *more, strict=True)
        joined = sparse.vstack(X, format="csr") if len(X) > 1 else X[0]
        yield joined, np.vstack(y), np.concatenate(weight)


def fold_moments(parts: Sequence[Moments]) -> tuple[Sequence[Moments], Moments]:
    """For each part the sum of the others, made anew on each access; and the sum of all."""
    xx = parts[0].xx.copy()
    for part in parts[1:]:
        xx += part.xx
    total = _merge(parts, xx)
    return _Complements(list(parts), total), total


@dataclass(frozen=True)
class _Complements(Sequence[Moments]):
    parts: list[Moments]
    total: Moments

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, k: Any) -> Any:
        others = self.parts.copy()
        total = self.total
        part = others.pop(k)
        rest, between = _pool(others, np.subtract(total.xx, part.xx, order="C"))
        apart = rest.total_weight * part.total_weight / total.total_weight
        _add_squares(rest.xx, np.sqrt(apart) * (part.x_mean - rest.x_mean)[None], -1.0)
        # Little is left of a column whose spread lay in this part, and that is mostly rounding.
        before = total.xx.diagonal()
        after = rest.xx.diagonal()
        is_sound = routes.SUBTRACTED_MOMENTS.admits(before / np.where(after > 0, after, np.nan))
        lost = np.flatnonzero((before > 0) & ~is_sound)
        if len(lost):
            anew = sum((other.xx[lost] for other in others), between[:, lost].T @ between)
            rest.xx[lost] = anew
            rest.xx[:, lost] = anew.T
        return rest


def centre(values: Floats, weight: Floats) -> Floats:
    """Subtract the weighted mean of each column in place, exactly for a constant; return it."""
    first = values[0].copy()
    values -= first
    rest = weight @ values / weight.sum()
    values -= rest
    return first + rest


def shift_full_columns(X: Features, shift: Floats) -> Floats:
    """Subtract `shift` in place from the sparse columns without zeros; return what was subtracted.

    Only such a column can have a mean far beyond its spread.
    """
    shift = shift * (np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0])
    if shift.any():
        X.data -= shift[X.indices]
    return shift


def _dense_moments(X: Features, y: Floats, weight: Floats) -> Moments:
    X = X if isinstance(X, np.ndarray) else X.toarray()
    total = float(weight.sum())
    # One pass over X centres it up to rounding, and a constant column exactly.
    shift = weight @ X / total
    y_mean = centre(y, weight)
    shift = np.where(np.abs(shift - X[0]) <= 2 * len(X) * EPSILON * np.abs(shift), X[0], shift)
    X -= shift
    rest = weight @ X / total
    if (weight != 1).any():
        root = np.sqrt(weight)[:, None]
        X *= root
        y *= root
    xx = _add_squares(X.T @ X, np.sqrt(total) * rest[None], -1.0)
    return Moments(total, shift + rest, y_mean, xx, X.T @ y, np.einsum("it,it->t", y, y))


def _sparse_moments(X: Features, y: Floats, weight: Floats) -> Moments:
    total = float(weight.sum())
    root = np.sqrt(weight)
    y_mean = centre(y, weight)
    shift = shift_full_columns(X, X[:1].toarray()[0])
    X.data *= np.repeat(root, np.diff(X.indptr))
    y *= root[:, None]
    rest = X.T @ root / total
    gram = np.zeros((X.shape[1] + 1,) * 2)
    Sparse(X, constant=0.0).add_gram(np.arange(len(y)), np.ones(len(y)), gram)
    xx = _add_squares(gram[:-1, :-1].copy(), np.sqrt(total) * rest[None], -1.0)
    return Moments(total, shift + rest, y_mean, xx, X.T @ y, np.einsum("it,it->t", y, y))


def _merge(parts: Sequence[Moments], xx: Floats) -> Moments:
    """`xx` is the sum of the parts' own, and becomes the result's."""
    pooled, between = _pool(parts, xx)
    _add_squares(xx, between, 1.0)
    return pooled


def _pool(parts: Sequence[Moments], xx: Floats) -> tuple[Moments, Floats]:
    """The parts together, but with `xx` as given; and rows that stand for their means' spread."""
    weight = np.array([part.total_weight for part in parts])
    x = np.array([part.x_mean for part in parts])
    y = np.array([part.y_mean for part in parts])
    means = (centre(x, weight), centre(y, weight))
    root = np.sqrt(weight)[:, None]
    x = x * root
    y = y * root
    xy = sum((part.xy for part in parts), x.T @ y)
    yy = sum((part.yy for part in parts), np.einsum("it,it->t", y, y))
    return Moments(float(weight.sum()), *means, xx, xy, yy), x


def _add_squares(xx: Floats, rows: Floats, sign: float) -> Floats:
    """Add ± rowsᵀ rows in place to a symmetric matrix in C order, with no temporary as large."""
    if xx.size:
        blas.dgemm(sign, rows.T, rows.T, 1.0, xx.T, trans_b=True, overwrite_c=True)
    return xx
