"""Means, medians and standard deviations, in which a weight of k counts as k rows."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils.sparsefuncs import mean_variance_axis

_SORTED_ENTRIES = 1 << 20


def column_median(matrix: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return the median of each column's values beside NaN, or 0. Weights are positive.

    >>> column_median(np.array([[1.0], [np.nan], [5.0], [9.0]]), np.array([2, 7, 1, 1])).tolist()
    [3.0]
    """
    step = max(_SORTED_ENTRIES // len(matrix), 1)
    parts = (matrix[:, start : start + step] for start in range(0, matrix.shape[1], step))
    return np.concatenate([[], *(_medians(part, weights) for part in parts)])


def _medians(matrix: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    is_present = ~np.isnan(matrix)
    if weights is None and is_present.all():  # Selection is several times as quick as sorting.
        half = len(matrix) // 2
        parted = np.partition(matrix, half, axis=0)
        return (parted[: len(matrix) - half].max(axis=0) + parted[half]) / 2
    if weights is None:
        ordered = np.sort(matrix, axis=0)
        counts = is_present.sum(axis=0)
        middle = [(counts - 1) // 2, counts // 2]
    else:
        order = np.argsort(matrix, axis=0)
        ordered = np.take_along_axis(matrix, order, axis=0)
        reached = np.cumsum(weights[order] * ~np.isnan(ordered), axis=0)
        middle = [(reached < reached[-1] / 2 * side).sum(axis=0) for side in (1 - 1e-12, 1 + 1e-12)]
    return np.nan_to_num(np.take_along_axis(ordered, np.array(middle), axis=0).mean(axis=0))


def column_mean(matrix: np.ndarray | sp.csr_array, weights: np.ndarray | None) -> np.ndarray:
    return _shares(matrix.shape[0], weights) @ matrix


def _shares(n_rows: int, weights: np.ndarray | None) -> np.ndarray:
    return np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()


@np.errstate(over="ignore", invalid="ignore")
def column_spread(matrix: np.ndarray | sp.csr_array, weights: np.ndarray | None) -> np.ndarray:
    """Return each column's standard deviation, without a second matrix in memory."""
    shares = _shares(matrix.shape[0], weights)
    if isinstance(matrix, np.ndarray):
        mean = shares @ matrix
        variance = np.array([shares @ (x - m) ** 2 for x, m in zip(matrix.T, mean, strict=True)])
    else:
        mean, variance = mean_variance_axis(matrix, axis=0, weights=shares)
    spread = np.sqrt(variance.clip(0))
    # The mean of a constant column is inexact, which must not pass for variation.
    return np.where(spread <= 1e-12 * np.abs(mean), 0.0, spread)
