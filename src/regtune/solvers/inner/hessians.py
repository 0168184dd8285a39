"""Building Xᵀ ∇²L X for a stored solver: whole, or by the columns that come into play."""

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.data.matrices import Matrix
from regtune.families.hessian import Hessian
from regtune.kernels.vectors import moved_entries

#: Of the columns that are made dense at once.
_COLUMN_ENTRIES = 2**17


def build_whole(X: Matrix, hessian: Hessian, out: Floats) -> None:
    """From one lane's ∇²L, with a weighted Gram matrix for each pair of outputs."""
    n_rows, width = X.shape
    weights = _between_outputs(hessian, n_rows)[0]
    blocks = out.reshape(len(weights), width, len(weights), width)
    for k, other in zip(*np.triu_indices(len(weights)), strict=True):
        rows = weights[k, other].nonzero()[0]
        block = X.add_gram(rows, weights[k, other, rows], np.zeros((width, width)))
        blocks[k, :, other] = blocks[other, :, k] = block


def update_whole(X: Matrix, now: Floats, held: Floats, stale: float, out: Floats) -> None:
    """For a diagonal ∇²L: renew the rows at which `held` is off by more than the factor `stale`."""
    rows = np.empty(len(now), dtype=np.int64)
    changes = np.empty(len(now))
    count = moved_entries(now, held, stale, rows, changes)
    if 0 < 2 * count < np.count_nonzero(now > 0):
        X.add_gram(rows[:count], changes[:count], out)
        return
    # Starting again then costs little more, and sheds old rounding.
    out[:] = 0.0
    held[:] = now
    rows = (now > 0).nonzero()[0]
    X.add_gram(rows, now[rows], out)


class OuterProducts:
    """x xᵀ for each row of a small X, so that one matrix product builds every lane's whole."""

    def __init__(self, X: Matrix, n_outputs: int) -> None:
        columns = X.transposed()
        first, second = np.triu_indices(len(columns))
        self.products = (columns[first] * columns[second]).T.copy()
        pair = np.empty((len(columns),) * 2, dtype=np.int64)
        pair[first, second] = pair[second, first] = np.arange(len(first))
        blocks = len(first) * np.arange(n_outputs**2).reshape(n_outputs, 1, n_outputs, 1)
        self.places = (blocks + pair[:, None]).reshape(n_outputs * len(columns), -1)

    def build_all(self, hessian: Hessian, out: Floats) -> None:
        n_rows = len(self.products)
        sums = _between_outputs(hessian, n_rows).reshape(-1, n_rows) @ self.products
        sums.reshape(len(out), -1).take(self.places, 1, out, "clip")


def build_columns(X: Matrix, hessian: Hessian, some: Indices, others: Indices) -> Floats:
    """The block between two lists of coefficients, for one lane's ∇²L."""
    n_rows, width = X.shape
    block = np.empty((len(some), len(others)))
    count = 8 * max(_COLUMN_ENTRIES // n_rows // 8, 1)  # Whole vectors.
    if hessian.size == n_rows:
        for start in range(0, len(some), count):
            products = hessian.times(X.dense_columns(some[start : start + count]))
            block[start : start + count] = X.correlate_with(products, others)
        return block

    diagonal = hessian.diagonal().reshape(-1, n_rows)
    coupling = hessian.coupling()
    outputs, features = np.divmod(np.append(some, others), width)
    block[:] = 0.0
    for rows, columns in X.column_blocks(features):
        first = columns[: len(some)]
        second = columns[len(some) :]
        products = np.zeros(block.shape)
        if coupling is not None:
            coupled = coupling.reshape(diagonal.shape)[outputs, rows] * columns
            products = -coupled[: len(some)] @ coupled[len(some) :].T
        for k in np.unique(outputs[: len(some)]):
            own = np.flatnonzero(outputs[: len(some)] == k)
            theirs = np.flatnonzero(outputs[len(some) :] == k)
            products[np.ix_(own, theirs)] = (first[own] * diagonal[k, rows]) @ second[theirs].T
        block += products
    return block


def build_square(X: Matrix, hessian: Hessian, chosen: Indices, out: Floats) -> None:
    """The block among coefficients in rising order. Symmetric products take half the work."""
    if not hessian.is_by_row:
        out[:] = build_columns(X, hessian, chosen, chosen)
        return
    n_rows, width = X.shape
    roots = np.sqrt(hessian.diagonal()).reshape(-1, n_rows)
    coupling = hessian.coupling()
    ends = np.searchsorted(chosen, width * np.arange(len(roots) + 1))
    outputs = list(map(slice, ends, ends[1:]))
    out[:] = 0.0
    for rows, columns in X.column_blocks(chosen % width):
        if coupling is not None:
            coupled = coupling.reshape(roots.shape)[chosen // width, rows]
            coupled *= columns
            products = coupled @ coupled.T
            for own in outputs:
                products[own, own] = 0.0
            out -= products
        for own, root in zip(outputs, roots, strict=True):
            weighted = columns[own] * root[rows]
            out[own, own] += weighted @ weighted.T


def _between_outputs(hessian: Hessian, n_rows: int) -> Floats:
    """(lanes, outputs, outputs, rows): each row's second derivative for two outputs."""
    diagonal = hessian.diagonal().reshape(len(hessian.entries), -1, n_rows)
    n_outputs = diagonal.shape[1]
    if n_outputs == 1:
        return diagonal[:, None]
    coupling = hessian.coupling()
    coupling = np.zeros(diagonal.shape) if coupling is None else coupling.reshape(diagonal.shape)
    weights = -coupling[:, :, None] * coupling[:, None]
    weights[:, np.arange(n_outputs), np.arange(n_outputs)] = diagonal
    return weights
