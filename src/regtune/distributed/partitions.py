"""Cutting X, and what goes with it, into partitions that hold the same rows."""

import itertools
from numbers import Real
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import delayed

from regtune.common.arrays import is_partitioned
from regtune.data.inputs import check_length, count_rows
from regtune.distributed.passes import opaque, run_pass


def whole_rows(X: Any) -> Any:
    """X with all the columns of a row in one partition, if it is a table of numbers."""
    if isinstance(X, dd.DataFrame):
        others = [
            name for name, kind in X.dtypes.items() if getattr(kind, "kind", "O") not in "biuf"
        ]
        if others:
            raise ValueError(
                f"X has columns that are not numbers: {others[:5]}. Drop them, or encode them, as "
                "dask.dataframe.get_dummies does."
            )
        return X
    if not is_partitioned(X):
        raise ValueError(
            "y or sample_weight is a Dask collection, but X is in memory. Call .compute() on it."
        )
    if not isinstance(X, da.Array) or X.ndim != 2 or np.isnan(X.shape[1]):
        raise ValueError(
            "X must be a Dask data frame, or a two-dimensional Dask array with a known number of "
            f"columns; got {type(X).__name__} of shape {getattr(X, 'shape', None)}."
        )
    return _join_columns(X)


def blank_rows(X: Any, count: int) -> Any:
    """Rows of zeros in memory, with the columns of X, for an estimator to check or remember."""
    if isinstance(X, dd.DataFrame):
        return pd.DataFrame(np.zeros((count, len(X.columns))), columns=X.columns)
    return np.zeros((count, X.shape[1]))


class Cutter:
    """Gives the pieces of other columns, cut at the same rows as X."""

    def __init__(self, X: Any) -> None:
        self.pieces = _pieces(X)
        self._lengths = _known_lengths(X)

    def like_X(self, values: Any, name: str) -> list[Any]:
        if values is None or isinstance(values, Real):
            return [values] * len(self.pieces)
        if not is_partitioned(values):
            values = np.atleast_1d(values)
            check_length(values, name, sum(self._measured_lengths()))
            return list(map(opaque, np.split(values, np.cumsum(self._measured_lengths())[:-1])))
        if not isinstance(values, da.Array | dd.Series | dd.DataFrame) or values.ndim not in (1, 2):
            raise ValueError(f"{name} must be a Dask array, series or data frame, with a row each.")
        pieces = _pieces(values)
        lengths = _known_lengths(values)
        is_unknown = lengths is None or self._lengths is None
        # Columns of one frame line up. Every pass checks that, which saves one to count the rows.
        if len(pieces) == len(self.pieces) and (is_unknown or lengths == self._lengths):
            return pieces
        lengths = lengths or _measure_lengths(pieces)
        check_length(range(sum(lengths)), name, sum(self._measured_lengths()))
        return _recut(pieces, lengths, self._measured_lengths())

    def _measured_lengths(self) -> list[int]:
        self._lengths = self._lengths or _measure_lengths(self.pieces)
        return self._lengths


def _join_columns(array: Any) -> Any:
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array


def _pieces(values: Any) -> list[Any]:
    # Optimized apart, X and y would each read the files, and might be partitioned differently.
    if isinstance(values, da.Array):
        return list(_join_columns(values).to_delayed(optimize_graph=False).ravel())
    return list(values.to_delayed(optimize_graph=False))


def _known_lengths(values: Any) -> list[int] | None:
    is_known = isinstance(values, da.Array) and not np.isnan(values.shape[0])
    return list(values.chunks[0]) if is_known else None


def _measure_lengths(pieces: list[Any]) -> list[int]:
    return run_pass("counting rows", _length_of, [(piece,) for piece in pieces])


def _length_of(piece: Any) -> list[int]:
    return [count_rows(piece)]


def _recut(pieces: list[Any], lengths: list[int], wanted: list[int]) -> list[Any]:
    starts = np.cumsum([0, *lengths])
    edges = np.cumsum([0, *wanted])
    cut = []
    for low, high in itertools.pairwise(edges):
        first = min(int(np.searchsorted(starts, low, "right")), len(pieces)) - 1
        last = max(int(np.searchsorted(starts, high)), first + 1)
        cut.append(delayed(_take)(low - starts[first], high - low, *pieces[first:last]))
    return cut


def _take(start: int, count: int, *pieces: Any) -> Any:
    filled = [piece for piece in pieces if len(piece)] or pieces
    return np.concatenate([np.asarray(piece) for piece in filled])[start : start + count]
