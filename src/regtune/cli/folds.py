"""Which rows are held out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from regtune.selection.splits import Splits
from regtune.tables import Dataset

_LEAVE_ONE_OUT = {
    "loo": "leave-one-out",
    "gcv": "generalized cross-validation",
    "alo": "approximate leave-one-out",
}


@dataclass(frozen=True)
class ForwardSplit:
    """Cut time into `n_splits` + 1 periods, and test each after the first on all before it.

    The times come as `groups`. Periods have about equal numbers of rows, and equal times are
    never parted.

    >>> [test.tolist() for _, test in ForwardSplit(2).split(None, groups=[1, 1, 1, 2, 3, 3])]
    [[3], [4, 5]]
    """

    n_splits: int

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        _, rank, counts = np.unique(groups, return_inverse=True, return_counts=True)
        if len(counts) <= self.n_splits:
            raise ValueError(f"{len(counts)} different times are too few for {self.n_splits} folds")
        n_before, starts = np.cumsum(counts) - counts, [0]
        for k in range(1, self.n_splits + 1):
            nearest = int(np.abs(n_before - k * len(rank) / (self.n_splits + 1)).argmin())
            latest = len(counts) - 1 - (self.n_splits - k)
            starts.append(min(max(nearest, starts[-1] + 1), latest))
        for start, end in zip(starts[1:], [*starts[2:], len(counts)], strict=True):
            yield np.flatnonzero(rank < start), np.flatnonzero((start <= rank) & (rank < end))


def fold_labels(data: Dataset) -> np.ndarray | None:
    """What a splitter takes as its groups."""
    return data.groups if data.times is None else data.times


def choose_cv(cv: int | str, data: Dataset, has_classes: bool, seed: int, option: str) -> Any:
    """Return the `cv` of `tune`, or say in the command line's terms why the rows allow none."""
    if isinstance(cv, str):
        if data.times is not None or (data.groups is not None and cv != "loo"):
            other = "--group" if data.times is None else "--time"
            raise ValueError(f"--cv {cv} leaves out single rows, so {other} needs a count of folds")
        return cv
    labels = fold_labels(data)
    count = len(data.y) if labels is None else len(np.unique(labels))
    if count < (needed := cv + (data.times is not None)):
        unit = "rows" if labels is None else "groups" if data.times is None else "different times"
        raise ValueError(f"{option} {cv} needs at least {needed:,} {unit}, and there are {count:,}")
    if data.times is not None:
        return ForwardSplit(cv)
    plain, stratified = (
        (KFold, StratifiedKFold) if data.groups is None else (GroupKFold, StratifiedGroupKFold)
    )
    return (stratified if has_classes else plain)(cv, shuffle=True, random_state=seed)


def split_rows(count: int, data: Dataset, has_classes: bool, seed: int, option: str) -> Splits:
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    splitter = choose_cv(count, data, has_classes, seed, option)
    return Splits(splitter.split(data.y, data.y, fold_labels(data)), weights)


def describe_folds(cv: int | str, data: Dataset, seed: int) -> str:
    if isinstance(cv, str):
        return _LEAVE_ONE_OUT[cv] if data.groups is None else "leave-one-group-out"
    if data.times is not None:
        return f"{cv} folds, forward in time"
    return f"{cv} folds{'' if data.groups is None else ' of whole groups'}, seed {seed}"
