"""What the order of the rows says: that they were sorted by the target, or that it is time.

Unshuffled folds of sorted rows each test a range of y that they never trained on. Shuffled folds
of rows in time order leak. A rising series is both, and only its columns tell the two apart.
"""

from typing import Any

import numpy as np
from scipy import sparse

from regtune.common.arrays import Floats, Indices
from regtune.data.inputs import count_steps
from regtune.data.rows import Rows

#: Fewer rows may be in order by chance.
_FEWEST_ROWS = 10
#: Sorted rows step so many times more often one way than the other, as a few may be astray.
_STEP_RATIO = 10
#: A row is compared with the next, and with the one so many rows on.
_FAR = 8
_MOST_ROWS = 500
_MOST_COLUMNS = 256
#: Standard deviations of the sign test. Independent rows exceed it once in several hundred times.
_BEYOND_CHANCE = 3.0


def is_by_target(rows: Any) -> bool:
    """Whether the rows, in memory or on Dask, are sorted by a target and not by time."""
    data = rows.data
    rises, falls = count_steps(data.y[rows.rows]) if isinstance(rows, Rows) else data.steps
    is_monotone = _STEP_RATIO * np.minimum(rises, falls) < np.maximum(rises, falls)
    if len(rows.rows) < _FEWEST_ROWS or not is_monotone.any():
        return False
    if isinstance(rows, Rows):
        return not _are_alike(_signs_beside_target(rows))
    return not _are_alike(data.add_up("the order of the rows", _signs_beside_target))


def neighbours_are_alike(rows: Rows) -> bool:
    """Whether X changes little from row to row, as in time or within a patient."""
    return _are_alike(_neighbour_signs(rows.data.X, rows.rows))


def _signs_beside_target(rows: Rows) -> Indices:
    y = rows.data.y[rows.rows]
    # The start of a survival time is -inf where there is none.
    return _neighbour_signs(rows.data.X, rows.rows, y[:, np.isfinite(y).all(axis=0)])


def _neighbour_signs(X: Any, rows: Indices, y: Floats | None = None) -> Indices:
    """How many rows are closer to the next than to a later one, and how many are farther.

    A sorted `y` makes neighbours alike too, so its part of X is taken out. Ties in it may have
    been left in any order, and do not count.
    """
    first = np.arange(len(rows) - _FAR)
    if y is not None:
        first = first[(y[first] != y[first + 1]).any(axis=1)]
    if not len(first):
        return np.zeros(2, dtype=np.intp)
    first = first[:: -(-len(first) // _MOST_ROWS)]
    positions = np.concatenate([first, first + 1, first + _FAR])
    block = X[rows[positions]]
    filled = np.ravel((block != 0).sum(axis=0))
    block = block[:, np.argsort(-filled, stable=True)[:_MOST_COLUMNS]]
    block = _standardized(block.toarray() if sparse.issparse(block) else block)
    if y is not None:
        targets = _standardized(y[positions])
        block -= targets @ np.linalg.lstsq(targets, block)[0]
    own, near, far = np.split(block, 3)
    # Rounding must not decide between equal distances.
    excess = (np.square(far - own) - np.square(near - own)).sum(axis=1).round(9)
    return np.array([np.count_nonzero(excess > 0), np.count_nonzero(excess < 0)])


def _are_alike(signs: Indices) -> bool:
    """By a sign test."""
    closer, farther = signs
    return bool(closer - farther > _BEYOND_CHANCE * np.sqrt(closer + farther))


def _standardized(values: Any) -> Floats:
    centred = np.subtract(values, values[0], dtype=np.float64)
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)  # Squares must not overflow.
    centred -= centred.mean(axis=0)
    return centred / np.maximum(centred.std(axis=0), 1e-300)
