"""Two loops of splits, one within the other, which keep the same groups and order of time."""

import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from regtune.arrays import Indices
from regtune.data import inputs
from regtune.estimators.binding import Binding
from regtune.selection.splits import Splits, make_splits


@dataclass(frozen=True)
class Nesting:
    outer: Splits
    #: The `cv` of the inner loop. Splits that name rows are held as `Splits` of all the rows.
    inner: Any
    groups: Any
    seed: int | None

    @staticmethod
    def of(binding: Binding, X: Any, outer: Any, cv: Any, groups: Any, seed: Any) -> "Nesting":
        groups = inputs.check_groups(groups, len(binding.rows.weight))
        if isinstance(outer, str) and outer in ("gcv", "alo"):
            raise ValueError(
                f"outer={outer!r} comes from one fit on all the rows, so it cannot hold any out "
                "of the tuning. Use a number of folds, or 'loo'."
            )

        def split(given: Any, argument: str = "outer") -> Splits:
            with inputs.naming(argument):
                return split_rows(given, binding, X, groups, seed)

        if isinstance(outer, Integral) and not isinstance(cv, Integral | str):
            inner = split(cv, "cv")
            if runs_forward(inner, groups):
                outer = _forward_like(cv, int(outer))
            return Nesting(split(outer), inner if _names_rows(cv) else cv, groups, seed)
        splits = split(outer)
        if isinstance(cv, Integral) and runs_forward(splits, groups):
            cv = _forward_like(outer, int(cv))
        return Nesting(splits, split(cv, "cv") if _names_rows(cv) else cv, groups, seed)

    def options_within(self, rows: Indices) -> dict[str, Any]:
        """The arguments of `tune` that split these rows, given in rising order."""
        cv, groups = self.inner, None if self.groups is None else self.groups[rows]
        if isinstance(cv, Splits):
            pairs = ([np.flatnonzero(np.isin(rows, side)) for side in split] for split in cv)
            cv = [(train, test) for train, test in pairs if len(train) and len(test)]
            if not cv:
                raise ValueError("cv has no split that lies within this training set.")
        return {"cv": cv, "groups": groups, "random_state": self.seed}


def split_rows(cv: Any, binding: Binding, X: Any, groups: Any, seed: int | None) -> Splits:
    labels = binding.labels(binding.rows.y)
    return make_splits(cv, X, labels, binding.rows, groups, None, seed)


def runs_forward(splits: Splits, groups: Any) -> bool:
    """Whether the splits all test after they train: by row, or with the groups as times."""
    clocks = [np.arange(splits.n_rows)]
    if groups is not None:
        clocks.append(np.unique(groups, return_inverse=True)[1])
    # A single split may do so by chance.
    return len(splits) > 1 and any(
        all(time[train].max() < time[test].min() for train, test in splits) for time in clocks
    )


def _forward_like(cv: Any, count: int) -> Any:
    if isinstance(cv, TimeSeriesSplit):  # Its test_size need not fit the other loop.
        return TimeSeriesSplit(count, gap=cv.gap, max_train_size=cv.max_train_size)
    if not hasattr(cv, "n_splits"):
        return TimeSeriesSplit(count)
    splitter = copy.copy(cv)
    vars(splitter)["n_splits"] = count  # It may be frozen.
    return splitter


def _names_rows(cv: Any) -> bool:
    return isinstance(cv, PredefinedSplit) or (np.iterable(cv) and not isinstance(cv, str))
