"""Medians and standard deviations, in which a weight of k counts as k rows."""

import numpy as np
import polars as pl
import scipy.sparse as sp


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


@np.errstate(over="ignore", invalid="ignore")
def column_spread(matrix: np.ndarray | sp.csr_array, weights: np.ndarray | None) -> np.ndarray:
    """Return each column's standard deviation, without a second matrix in memory."""
    n_rows, width = matrix.shape
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    mean = shares @ matrix
    if isinstance(matrix, np.ndarray):
        variance = np.array([shares @ (matrix[:, j] - mean[j]) ** 2 for j in range(width)])
    else:
        columns, entry_shares = matrix.indices, np.repeat(shares, np.diff(matrix.indptr))
        variance = np.bincount(columns, entry_shares * (matrix.data - mean[columns]) ** 2, width)
        has_zeros = np.bincount(columns, minlength=width) < n_rows
        share_of_zeros = has_zeros * (1 - np.bincount(columns, entry_shares, width)).clip(0)
        variance = variance + share_of_zeros * mean**2
    spread = np.sqrt(variance)
    # The mean of a constant column is inexact, which must not pass for variation.
    return np.where(spread <= 1e-12 * np.abs(mean), 0.0, spread)
