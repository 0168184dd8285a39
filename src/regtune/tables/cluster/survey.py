"""One pass over a table, for what the command line must know before it picks a model."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regtune.data.spread import Spread
from regtune.distributed.census import MAX_CLASSES
from regtune.distributed.passes import Sums, run_pass


@dataclass(frozen=True)
class Survey:
    """Of the rows that have a target. The spreads are absent if no row has weight."""

    n_rows: int
    n_without_target: int
    #: By column: how many cells are missing.
    n_gaps: dict[str, int]
    #: The weight of each value of the target: of them all, or of more than `MAX_CLASSES`.
    values: dict[Any, float]
    n_not_positive: int
    features: Spread | None
    #: Of a numeric target, and of the logarithm of a positive one.
    target: Spread | None
    #: By column of numbers, its least and its greatest.
    ranges: dict[str, "Range"]


class Range(NamedTuple):
    low: float
    high: float

    def __add__(self, other: Any) -> Any:
        return Range(min(self.low, other.low), max(self.high, other.high))


class _Values(Sums):
    def __add__(self, other: Sums) -> "_Values":
        return self if len(self) > MAX_CLASSES else _Values(super().__add__(other))


def survey(table: Any, features: Sequence[str], target: str, weight: str | None) -> Survey:
    measure = partial(_measure, list(features), target, weight)
    pieces = [(piece,) for piece in table.to_delayed(optimize_graph=False)]
    sums = run_pass("checking the columns", measure, pieces)
    return Survey(
        sums["rows"],
        sums["without target"],
        {name: int(n) for name, n in zip(table.columns, sums["gaps"], strict=True) if n},
        dict(sums["values"]),
        sums.get("not positive", 0),
        sums.get("features"),
        sums.get("target"),
        dict(sums["ranges"]),
    )


def _measure(features: list[str], target: str, weight: str | None, table: Any) -> Sums:
    n_read = len(table)
    table = table.dropna(subset=[target])
    gaps = table.isna().sum().to_numpy()
    sums = Sums({"rows": len(table), "without target": n_read - len(table), "gaps": gaps})
    sums["values"] = _Values()
    sums["ranges"] = Sums()
    weights = np.ones(len(table)) if weight is None else table[weight].to_numpy(float, na_value=0)
    if (weights < 0).any():
        raise ValueError(f"the weights in column {weight!r} must not be negative")
    if gaps.any() or not weights.any():
        return sums

    numbers = table.select_dtypes(float)
    ends = zip(numbers.min().tolist(), numbers.max().tolist(), strict=True)
    sums["ranges"] = Sums(zip(numbers.columns, itertools.starmap(Range, ends), strict=True))
    y = table[target]
    kept = weights > 0
    codes, labels = y[kept].factorize()
    pairs = zip(labels[: MAX_CLASSES + 1].tolist(), np.bincount(codes, weights[kept]), strict=False)
    sums["values"] = _Values(pairs)
    sums["features"] = Spread.of(table[features].to_numpy(float)[kept], weights[kept])
    if getattr(y.dtype, "kind", "O") in "biuf":
        y = y.to_numpy(float)
        sums["not positive"] = int((y <= 0).sum())
        both = np.column_stack([y, np.log(np.where(y > 0, y, 1.0))])
        sums["target"] = Spread.of(both[kept], weights[kept])
    return sums
