"""X as the iterative solvers see it: dense or sparse, multiplied with many lanes at once.

The last column is a constant, 1 to fit an intercept and else 0. To a solver the intercept is
therefore one more coefficient, with a penalty of its own. A lane may hold several vectors, one
after another, as for the classes of a multinomial model.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from regtune.common import routes
from regtune.common.arrays import Floats, Indices, Mask, as_argument, quotient
from regtune.kernels import products, simd

_BLOCK_ENTRIES = 2**17


@dataclass(frozen=True, eq=False)
class Dense:
    columns: Floats  # Xᵀ, with the constant.

    @property
    def shape(self) -> tuple[int, int]:
        return self.columns.shape[1], self.columns.shape[0]

    @property
    def n_stored(self) -> int:
        return self.columns.size

    @property
    def dtype(self) -> Any:
        """Of the vectors that it multiplies soonest."""
        return self.columns.dtype

    def in_single_precision(self) -> "Dense":
        return Dense(self.columns.astype(np.float32, copy=False))

    def multiply(self, coef: Floats) -> Floats:
        """X coef, in the precision of `coef`."""
        vectors = coef.reshape(-1, self.shape[1])
        if self.columns.dtype == vectors.dtype:
            return (vectors @ self.columns).reshape(len(coef), -1)
        return np.hstack([vectors @ block for _, block in self._blocks()]).reshape(len(coef), -1)

    def correlate(self, vectors: Floats, squared: bool = False) -> Floats:
        """Xᵀ vectors, or the same with the squares of X."""
        flat = vectors.reshape(-1, self.shape[0])
        if self.columns.dtype == flat.dtype and not squared:
            return (flat @ self.columns.T).reshape(len(vectors), -1)
        blocks = self._blocks()
        parts = (flat[:, rows] @ (block * block if squared else block).T for rows, block in blocks)
        return functools.reduce(np.add, parts).reshape(len(vectors), -1)

    def correlate_with(self, vectors: Floats, columns: Indices) -> Floats:
        """Those entries of Xᵀ vectors. If they are most, all cost less than a copy of these."""
        if 2 * len(columns) > self.shape[1]:
            return self.correlate(vectors)[:, columns]
        return vectors @ self.dense_columns(columns).T

    def dense_columns(self, columns: Indices) -> Floats:
        """A copy of those rows of Xᵀ."""
        return self.columns[columns].astype(np.float64, copy=False)

    def column_blocks(self, columns: Indices) -> Iterator[tuple[slice, Floats]]:
        """The same copy, by a few rows of X at a time."""
        for rows in _row_blocks(self.shape[0], len(columns)):
            yield rows, self.columns[columns, rows].astype(np.float64, copy=False)

    def add_gram(self, rows: Indices, weight: Floats, gram: Floats) -> Floats:
        """Add Σₘ weight[m] x xᵀ, for x = X[rows[m]], to a symmetric matrix, and return that."""
        size = max(_BLOCK_ENTRIES // self.shape[1], 512)
        # The product of a matrix with its own transpose takes half the work.
        for side, add in ((weight > 0, np.add), (weight < 0, np.subtract)):
            some = rows[side]
            roots = np.sqrt(np.abs(weight[side]))
            for start in range(0, len(some), size):
                block = self.columns.take(some[start : start + size], axis=1)
                block = block.astype(np.float64, copy=False)
                block *= roots[start : start + size]
                add(gram, block @ block.T, out=gram)
        return gram

    def row_products(self, rows: Indices, weights: Floats) -> Floats:
        """X diag(weights) Xᵀ among some rows. Both arguments have a row for each lane."""
        size = max(rows.shape[1], 256)
        roots = np.sqrt(weights[:, None])
        parts = (slice(start, start + size) for start in range(0, self.shape[1], size))
        blocks = (self.columns[part].T[rows] * roots[..., part] for part in parts)
        return functools.reduce(np.add, (block @ block.swapaxes(1, 2) for block in blocks))

    def take_rows(self, rows: Indices) -> "Dense":
        return Dense(self.columns.take(rows, axis=1))

    def take_features(self, features: Indices, constant: bool = True) -> "Dense":
        """The given columns, in rising order, and then the constant (or 0 in its place)."""
        if constant and len(features) == self.shape[1] - 1:
            return self
        columns = self.columns[np.append(features, -1)].astype(np.float64, copy=False)
        columns[-1] *= constant
        return Dense(columns)

    def are_equal(self, some: Indices, others: Indices) -> Mask:
        """Whether each pair of features is."""
        equal = [
            (self.columns[j] == self.columns[k]).all() for j, k in zip(some, others, strict=True)
        ]
        return np.array(equal, dtype=bool)

    def has_entries(self) -> Mask:
        """Whether each feature may be other than 0."""
        return np.ones(self.shape[1] - 1, dtype=bool)

    def transposed(self) -> Floats:
        return self.columns.astype(np.float64, copy=False)

    def by_columns(self) -> Any:
        return sparse.csr_array(self.columns).T

    def by_rows(self) -> "Sparse":
        """A copy that stores every entry, which is far quicker to make than one without zeros."""
        values = np.ascontiguousarray(self.columns[:-1].T)
        indices = np.tile(np.arange(values.shape[1], dtype=np.int32), len(values))
        starts = np.arange(len(values) + 1) * values.shape[1]
        features = sparse.csr_array((values.ravel(), indices, starts), values.shape)
        return Sparse(features, float(self.columns[-1, 0]))

    def _blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Of rows, in float64, and small enough to copy."""
        size = max(_BLOCK_ENTRIES // self.shape[1], 64)
        for start in range(0, self.shape[0], size):
            rows = slice(start, start + size)
            yield rows, self.columns[:, rows].astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class Sparse:
    """The same services from a CSR array, which it views in place."""

    features: Any
    constant: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.features.shape[0], self.features.shape[1] + 1

    @property
    def n_stored(self) -> int:
        return int(self.features.nnz) + self.shape[0]

    @functools.cached_property
    def compressed(self) -> products.Compressed:
        return compressed(self.features)

    @functools.cached_property
    def squares(self) -> "Sparse":
        X = self.features
        values = np.square(X.data, dtype=np.float64)
        return Sparse(sparse.csr_array((values, X.indices, X.indptr), X.shape), self.constant)

    @property
    def dtype(self) -> Any:
        return np.dtype(np.float64)

    def in_single_precision(self) -> "Sparse":
        """Its products wait for the indices, so they would gain nothing."""
        return self

    def multiply(self, coef: Floats) -> Floats:
        return self._apply(products.multiply, coef, *self.shape[::-1])

    def correlate(self, vectors: Floats, squared: bool = False) -> Floats:
        return (self.squares if squared else self)._apply(products.correlate, vectors, *self.shape)

    def correlate_with(self, vectors: Floats, columns: Indices) -> Floats:
        return self.correlate(vectors)[:, columns]

    def dense_columns(self, columns: Indices) -> Floats:
        return self._by_columns[:, columns].T.toarray("C")

    def column_blocks(self, columns: Indices) -> Iterator[tuple[slice, Floats]]:
        chosen = self._by_columns[:, columns].tocsr()
        for rows in _row_blocks(self.shape[0], len(columns)):
            yield rows, chosen[rows].T.toarray("C")

    @functools.cached_property
    def _by_columns(self) -> Any:
        return self.by_columns()

    def add_gram(self, rows: Indices, weight: Floats, gram: Floats) -> Floats:
        products.add_gram(self.compressed, self.constant, rows, weight, gram)
        return gram

    def row_products(self, rows: Indices, weights: Floats) -> Floats:
        if not routes.SPARSE_PRODUCT.admits(self.n_stored / np.prod(self.shape)):
            return Dense(self.transposed()).row_products(rows, weights)
        gram = np.empty((*rows.shape, rows.shape[1]))
        for some, weight, out in zip(rows, weights, gram, strict=True):
            X = self.features[some]
            (X @ sparse.diags_array(weight[:-1]) @ X.T).toarray(out=out)
            out += self.constant * weight[-1]
        return gram

    def take_rows(self, rows: Indices) -> "Matrix":
        return Sparse(self.features[rows], self.constant)

    def take_features(self, features: Indices, constant: bool = True) -> "Matrix":
        if not len(features):
            return Dense(np.full((1, self.shape[0]), self.constant * constant))
        is_all = len(features) == self.shape[1] - 1
        return as_matrix(
            self.features if is_all else self.features[:, features], self.constant * constant
        )

    def are_equal(self, some: Indices, others: Indices) -> Mask:
        differences = self._by_columns[:, some] != self._by_columns[:, others]
        return differences.sum(axis=0) == 0

    def has_entries(self) -> Mask:
        return np.bincount(self.features.indices, minlength=self.shape[1] - 1) > 0

    def transposed(self) -> Floats:
        return np.vstack([self.features.T.toarray("C"), np.full(self.shape[0], self.constant)])

    def by_columns(self) -> Any:
        constant = sparse.csc_array(np.full((self.shape[0], 1), self.constant))
        return sparse.hstack([self.features.tocsc(), constant], format="csc")

    def by_rows(self) -> "Sparse":
        return self

    def _apply(self, product: Callable[..., None], lanes: Floats, size: int, result: int) -> Floats:
        vectors = as_argument(lanes).reshape(-1, size)
        out = np.empty((len(vectors), result))
        for group in simd.lane_groups(len(vectors)):
            packed = simd.packed(self.shape[1], len(out[group]))
            product(self.compressed, self.constant, vectors[group], packed, out[group])
        return out.reshape(len(lanes), -1)


Matrix: TypeAlias = Dense | Sparse


class RoughColumns:
    """Products with dense columns at unit length in single precision, which halves their time."""

    def __init__(self, columns: Floats) -> None:
        self.columns = columns
        self.lengths = np.sqrt(np.einsum("ji,ji->j", columns, columns, dtype=np.float64))
        #: The most that rounding can change a cosine by.
        self.error = (columns.shape[1] + 4) * float(np.finfo(np.float32).eps)

    def most_correlation(self, vectors: Floats) -> Floats:
        """An upper bound on |Xᵀ vectors|, over their first axis. Rows are the last."""
        lengths = np.sqrt(np.vecdot(vectors, vectors)).max(axis=0)
        flat = _directions(vectors, lengths).reshape(-1, vectors.shape[-1])
        most = np.empty((lengths.size, len(self.lengths)))
        size = max(2**18 // max(flat.shape), 256)
        for part in (slice(start, start + size) for start in range(0, len(self.lengths), size)):
            directions = _directions(self.columns[part], self.lengths[part])
            cosines = (flat @ directions.T).reshape(len(vectors), lengths.size, -1)
            most[:, part] = np.abs(cosines, out=cosines).max(axis=0)
        most += self.error
        most *= self.lengths
        most *= lengths.reshape(-1, 1)
        return most


def _row_blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Each has rows enough for its products to outweigh the adding up."""
    size = max(_BLOCK_ENTRIES // max(n_columns, 1), 1024)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def _directions(vectors: Floats, lengths: Floats) -> Floats:
    inverse = quotient(np.ones(lengths.shape), lengths)
    out = np.empty(vectors.shape, np.float32)
    return np.multiply(vectors, inverse[..., None], out=out, casting="same_kind")


def as_matrix(X: Any, constant: float) -> Matrix:
    """A CSR array, in the form that is quicker to multiply."""
    matrix = Sparse(X, constant)
    is_full = routes.DENSE_COPY.admits((np.prod(matrix.shape) - 2**14) / matrix.n_stored)
    return Dense(matrix.transposed()) if is_full else matrix


def compressed(X: Any) -> products.Compressed:
    """The arrays of a CSR or CSC array, in the one set of types that kernels are compiled for."""
    values = np.ascontiguousarray(X.data).view()
    indices = np.ascontiguousarray(X.indices, dtype=np.int32).view(np.uint32)
    values.flags.writeable = indices.flags.writeable = False
    return products.Compressed(values, indices, X.indptr.astype(np.uint64))
