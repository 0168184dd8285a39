"""A data set that stays in its partitions, each of which a pass sees as an ordinary `Data`."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import delayed

from regtune.common.arrays import Indices
from regtune.data import inputs
from regtune.data.rows import Data, Rows
from regtune.distributed import census
from regtune.distributed.dealing import Dealer
from regtune.distributed.partitions import Cutter, blank_rows, whole_rows
from regtune.distributed.passes import Sums, add_up, run_pass
from regtune.families.family import Family

#: From a partition and the fold of each of its rows.
Measure = Callable[[Data, Indices], Sums]

MAX_COLUMNS = 5000


class PartitionedRows:
    """Making one takes the census, and has the estimator `read` a few rows like these."""

    def __init__(
        self,
        read: Callable[..., Data],
        has_classes: bool,
        X: Any,
        y: Any,
        sample_weight: Any,
        offset: Any = None,
        trials: Any = None,
        **by_row: Any,
    ) -> None:
        for name in by_row:
            raise ValueError(f"{name} is not supported on Dask collections.")
        X = whole_rows(X)
        self.n_features = blank_rows(X, 0).shape[1]
        if not 0 < self.n_features <= MAX_COLUMNS:
            raise ValueError(
                f"X has {self.n_features:,} columns, and on Dask it needs 1 to {MAX_COLUMNS:,}, "
                "because each pass sums a square matrix. Fit wider data in memory, as a sparse "
                "matrix if need be."
            )
        if y is None or np.isscalar(y):
            raise ValueError(f"A fit requires y to be passed, but the target y is {y!r}.")
        self._cutter = Cutter(X)
        self._y = self._cutter.like_X(y, "y")
        self._weight = self._cutter.like_X(sample_weight, "sample_weight")
        self._offset = self._cutter.like_X(offset, "offset")
        self.has_offset = offset is not None
        self._groups = self._cutter.like_X(None, "groups")
        if trials is not None:
            given = self._y, self._cutter.like_X(trials, "trials"), self._weight
            pairs = map(delayed(census.read_successes, nout=2), *given)
            self._y, self._weight = map(list, zip(*pairs, strict=True))
            has_classes = False
        self.dealer: Dealer | None = None
        #: The family's check of each partition's targets. The census comes before it is known.
        self.check: Callable[[Any], None] = Family().check

        count = partial(census.count_partition, has_classes)
        pieces = list(zip(range(len(self._y)), self._y, self._weight, self._offset, strict=True))
        entries: list[census.Entry] = run_pass("counting rows and classes", count, pieces)
        if not entries:
            raise ValueError("y has no rows: every partition is empty.")
        self.total_weight = float(sum(entry.weights.sum() for entry in entries))
        y, weight, part = _of_classes(entries) if has_classes else _of_numbers(entries)
        by_row = {"offset": part} if self.has_offset else {}
        if trials is not None:
            y = (y.clip(-1, 1) + 1) / 2
            by_row["trials"] = 1
        self.miniature = miniature = read(blank_rows(X, len(y)), y, weight, **by_row)
        self.n_classes = miniature.n_classes
        self.n_outputs = miniature.n_outputs
        self.classes: Any = np.unique(y[weight > 0]) if has_classes else None
        self._fingerprints = {entry.number: entry.fingerprint for entry in entries}

        self._counts = np.zeros((len(self._y), max(self.n_classes, 1)), dtype=np.int64)
        appearances = []
        for entry in entries:
            appearances += (classes := _positions(entry.labels, self.classes)).tolist()
            np.add.at(self._counts[entry.number], classes, entry.counts)
        self._class_order = list(dict.fromkeys(appearances))
        self.n_rows = int(self._counts.sum())
        self.steps = sum(entry.steps for entry in entries)

    def checked_by(self, family: Family) -> "PartitionedRows":
        """The same rows, whose passes refuse targets that the family cannot take."""
        rows = copy.copy(self)
        rows.check = family.check
        return rows

    def list_groups(self, groups: Any) -> pd.DataFrame | None:
        """Take on the groups. If they are few, return each `key` with each `label` of y in it."""
        if isinstance(groups, Integral | float):
            raise ValueError(f"groups must hold one label per row; got {groups!r}.")
        self._groups = self._cutter.like_X(groups, "groups")
        measure = partial(census.list_groups, self.classes is not None)
        parts = run_pass("listing groups", measure, list(zip(self._y, self._groups, strict=True)))
        if any(part is None for part in parts):
            return None
        pairs = pd.concat(parts).drop_duplicates()
        return pairs if pairs["key"].nunique() <= census.MOST_LISTED_GROUPS else None

    def split(self, count: int, seed: int | None, listed: pd.Series | None) -> None:
        """Give every row a fold in the passes that follow."""
        sizes = self._counts.sum(axis=0)
        order = self._class_order
        starts = np.zeros_like(sizes)
        starts[order] = np.cumsum(sizes[order]) - sizes[order]
        self.dealer = Dealer(count, seed, sizes, starts, listed)

    def add_up(self, purpose: str, measure: Callable[[Rows], Any]) -> Any:
        """The sum of a function of each partition's rows, whatever their folds."""
        return self.total(purpose, partial(_of_all_rows, measure))[None]

    def total(self, purpose: str, measure: Measure) -> Sums:
        """One pass."""
        visit = _Visit(
            measure, self.check, self.classes, self.dealer, self._counts, self._fingerprints
        )
        by_row = self._y, self._weight, self._offset, self._groups
        pieces = range(len(self._y)), self._cutter.pieces, *by_row
        return run_pass(purpose, visit, list(zip(*pieces, strict=True)))


@dataclass(frozen=True)
class _Visit:
    """What a worker does with one partition."""

    measure: Measure
    check: Callable[[Any], None]
    classes: Any
    dealer: Dealer | None
    counts: Indices  # (partitions, classes)
    fingerprints: dict[int, float]

    def __call__(self, number: int, X: Any, y: Any, weight: Any, offset: Any, groups: Any) -> Sums:
        census.check_same_rows(inputs.count_rows(X), len(y), "X")
        _require_unchanged(len(y) == self.counts[number].sum())
        if not len(y):
            return Sums()
        targets = census.Targets.read(y, weight, self.classes is not None)
        fingerprint, rounding = targets.fingerprint()
        _require_unchanged(abs(fingerprint - self.fingerprints[number]) <= rounding)

        X = inputs.check_features(X)
        if self.classes is None:
            classes = np.zeros(len(y), dtype=np.intp)
            data = Data(X, targets.y.reshape(len(y), -1), targets.weight)
        else:
            classes = _positions(targets.labels, self.classes)[targets.y]
            data = Data(X, classes, targets.weight, len(self.classes))
        with inputs.naming(f"partition {number}"):
            self.check(data.y)
        if offset is not None:
            data.offset = census.read_offset(offset, len(y), data.n_outputs, bool(data.n_classes))

        if self.dealer is None:
            return self.measure(data, np.zeros_like(classes))
        if groups is None:
            before = self.counts[:number].sum(axis=0)
            return self.measure(data, self.dealer.of_rows(classes, before))
        census.check_same_rows(len(groups), len(y), "groups")
        return self.measure(data, self.dealer.of_groups(groups))


def _of_all_rows(measure: Callable[[Rows], Any], data: Data, folds: Indices) -> Sums:
    return Sums({None: measure(data.sample())})


def _require_unchanged(holds: bool) -> None:
    if not holds:
        raise ValueError(
            "The rows of y changed between two passes, as they may after a shuffle or an unseeded "
            "sample. Call .persist() on the data, or write it to Parquet, first."
        )


def _positions(labels: Any, classes: Any) -> Indices:
    """As in memory, a label that has no weight anywhere takes a neighbour's place."""
    if classes is None:
        return np.zeros(1, dtype=np.intp)
    return np.searchsorted(classes, labels).clip(max=len(classes) - 1)


def _of_classes(entries: list[census.Entry]) -> tuple[Any, Any, Any]:
    """A few labels, their weights and an offset, with the same classes as y."""
    weights = Sums()
    for entry in entries:
        weights += Sums(zip(entry.labels.tolist(), entry.weights, strict=True))
        census.check_class_count(len(weights))
    kind = np.result_type(*{entry.labels.dtype for entry in entries})
    # Repeated, or scikit-learn would warn that so many classes suggest a regression.
    return np.array(list(weights), kind).repeat(3), np.repeat(list(weights.values()), 3), 0.0


def _of_numbers(entries: list[census.Entry]) -> tuple[Any, Any, Any]:
    """Two targets, their weights and their offsets, with the mean and the variance of all.

    A single y keeps its least value too, so that a family accepts the two if it accepts all.
    """
    entries = [entry for entry in entries if entry.spread is not None]
    if not entries:
        raise ValueError("sample_weight must not be zero for every row.")
    spread = add_up(entry.spread for entry in entries)
    lowest = min(e.lowest for e in entries)
    sd = np.sqrt(spread.variance)
    is_single = len(spread.mean) == 2
    has_room = is_single and sd[0] and spread.mean[0] > lowest
    below = (spread.mean[0] - lowest) / sd[0] if has_room else 1.0
    y, rest = np.hsplit(spread.mean + np.outer([-below, 1 / below], sd), 2)
    y[0] = lowest if is_single else y[0]
    return y[:, 0] if entries[0].is_flat else y, np.array([1, below**2]), y - rest
