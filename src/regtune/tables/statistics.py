"""Means, medians and standard deviations, in which a weight of k counts as k rows."""

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.utils.sparsefuncs import mean_variance_axis


def median(values: pl.Series, weights: np.ndarray | None) -> float:
    """Return the median of the values that are present, or 0 if none is. Weights are positive.

    >>> median(pl.Series([1.0, None, 5.0, 9.0]), np.array([2, 7, 1, 1]))
    3.0
    """
    if not values.count():
        return 0.0
    if weights is None:
        return float(values.median())  # type: ignore[arg-type]
    present = values.drop_nulls().to_numpy()
    order = np.argsort(present)
    reached = np.cumsum(weights[values.is_not_null().to_numpy()][order])
    middle = np.searchsorted(reached, reached[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(present[order[middle]].mean())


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
