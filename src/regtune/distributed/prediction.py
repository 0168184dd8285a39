"""Lazy predictions: an estimator's method, applied to each partition when it is computed."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta
from dask.delayed import delayed

from regtune.distributed.census import check_same_rows
from regtune.distributed.partitions import Cutter, blank_rows, whole_rows
from regtune.distributed.passes import run_pass


def map_rows(estimator: Any, method: str, X: Any, offset: Any = None) -> Any:
    """A Dask array for an array; for a data frame, a series or a data frame with its index."""
    X = whole_rows(X)
    # One row now reveals the result's form, and any fault in the model or the columns.
    empty = getattr(estimator, method)(blank_rows(X, 1), offset=None if offset is None else 0)[:0]
    apply = _Apply(_snapshot(estimator), method, empty)
    if offset is not None:
        cutter = Cutter(X)
        is_array = isinstance(X, da.Array)
        call = delayed(apply.to_array if is_array else apply.to_frame)
        parts = list(map(call, cutter.pieces, cutter.like_X(offset, "offset")))
        if not is_array:
            return dd.from_delayed(parts, meta=apply.to_frame(make_meta(X)))
        shaped = zip(parts, X.chunks[0], strict=True)
        return da.concatenate(
            [da.from_delayed(p, (n, *empty.shape[1:]), meta=empty) for p, n in shaped]
        )
    if not isinstance(X, da.Array):
        meta = apply.to_frame(make_meta(X))
        return X.map_partitions(apply.to_frame, meta=meta)
    if empty.ndim == 1:
        return X.map_blocks(apply.to_array, drop_axis=1, meta=empty)
    return X.map_blocks(apply.to_array, chunks=(X.chunks[0], empty.shape[1:]), meta=empty)


def gather_scored(estimator: Any, X: Any, y: Any, weight: Any, offset: Any) -> list[Any]:
    """f, y, the weights and the offset, in memory.

    One pass takes them all. After a shuffle, another pass could bring the rows in another order.
    """
    X = whole_rows(X)
    estimator._decide(blank_rows(X, 1), None if offset is None else 0)  # It checks the columns.
    cutter = Cutter(X)
    by_row = {"y": y, "sample_weight": weight, "offset": offset}
    pieces = [cutter.like_X(values, name) for name, values in by_row.items()]
    decide = partial(_decide_beside, _snapshot(estimator))
    parts = run_pass("predictions", decide, list(zip(cutter.pieces, *pieces, strict=True)))
    if not parts:
        raise ValueError("X has no rows: every partition is empty.")
    columns = zip(*parts, strict=True)
    return [np.concatenate(each) if np.ndim(each[0]) else each[0] for each in columns]


def _decide_beside(estimator: Any, X: Any, y: Any, weight: Any, offset: Any) -> list[Any]:
    """A list, so that a pass concatenates them."""
    check_same_rows(X.shape[0], len(y), "X")
    return [(estimator._decide(X, offset), y, weight, offset)] if len(y) else []


def _snapshot(estimator: Any) -> Any:
    """A copy that a later `fit` leaves alone, without the bulky record of its tuning."""
    light = copy.copy(estimator)
    for name in ("tuning_", "_fold_paths", "cv_results_", "_dual"):
        vars(light).pop(name, None)
    return light


@dataclass(frozen=True)
class _Apply:
    estimator: Any
    method: str
    empty: np.ndarray

    def to_array(self, X: Any, offset: Any = None) -> Any:
        return getattr(self.estimator, self.method)(X, offset=offset) if X.shape[0] else self.empty

    def to_frame(self, X: Any, offset: Any = None) -> Any:
        values = self.to_array(X, offset)
        if values.ndim == 1:
            return pd.Series(values, X.index, name=self.method)
        return pd.DataFrame(values, X.index, getattr(self.estimator, "classes_", None))
