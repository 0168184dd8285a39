"""Turning `cv` into one fixed list of splits, which every grid value then shares."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils.metadata_routing import get_routing_for_object

from regtune.common.arrays import Indices
from regtune.data.inputs import take_rows
from regtune.data.rows import Data
from regtune.selection.dependence import NEVER, Dependence
from regtune.selection.splits import AllBut, Split, Splits, check_split


def make_splits(
    cv: Any,
    X: Any,
    y: Any,
    data: Data,
    dependence: Dependence,
    rows: Indices | None = None,
    repeats: int = 1,
) -> Splits:
    """The splits that `cv` stands for, of the given rows or of all. X and y are as given."""
    n_rows = len(data.weight)
    if isinstance(cv, Splits) and rows is None:
        return cv
    pairs: Iterator[Any]
    if is_count(cv):
        classes = data.class_indices
        if rows is None:
            return Splits(dependence.split(cv, n_rows, classes, repeats), data.weight)
        classes = None if classes is None else classes[rows]
        dependence = dependence.take(rows)
        pairs = dependence.split(dependence.count_within(cv), len(rows), classes, repeats)
        return Splits(_among(rows, pairs), data.weight)

    groups = dependence.groups
    if names_rows(cv):
        pairs = _given_splits(cv, n_rows)
        if rows is not None:
            pairs = (_cut_down(_both_sides(pair, n_rows), rows) for pair in pairs)
    elif rows is None:
        pairs = _run(_splitter(cv, groups), X, y, groups)
    else:
        part = take_rows(X, rows), y[rows], dependence.take(rows).groups
        pairs = _among(rows, _run(_splitter(cv, groups), *part))
    splits = Splits(pairs, data.weight)
    if groups is not None and not (isinstance(cv, str) or _asks_for_groups(cv)):
        _refuse_parted_groups(splits, groups)
    return splits


def is_count(cv: Any) -> bool:
    """Whether the splits are ours to make. None stands for the default count."""
    return isinstance(cv, Integral | None)


def read_once(cv: Any) -> Any:
    """A generator as a list, which can be read again."""
    return list(cv) if isinstance(cv, Iterator) else cv


def names_rows(cv: Any) -> bool:
    """Whether it refers to all the rows by position, so that it cannot split a part of them."""
    is_listed = np.iterable(cv) and not isinstance(cv, str) and not hasattr(cv, "split")
    return is_listed or isinstance(cv, model_selection.PredefinedSplit)


def numbers_folds(cv: Any) -> bool:
    """Whether it gives each row's fold."""
    if isinstance(cv, model_selection.PredefinedSplit):
        return True
    is_sized = hasattr(cv, "__len__") and not hasattr(cv, "split")  # A generator must not be read.
    return is_sized and isinstance(next(iter(cv), None), Real)


def _given_splits(cv: Any, n_rows: int) -> Iterator[Any]:
    if not numbers_folds(cv):
        return iter(cv)
    numbers = np.asarray(getattr(cv, "test_fold", cv))
    if numbers.shape != (n_rows,) or numbers.dtype.kind not in "iuf" or (numbers % 1 != 0).any():
        raise ValueError(
            "cv must yield pairs of row indices (train, test), or hold a whole fold number for "
            f"each of the {n_rows} rows."
        )
    return (AllBut(np.flatnonzero(numbers == k)) for k in np.unique(numbers) if k != NEVER)


def _splitter(cv: Any, groups: Any) -> Any:
    if isinstance(cv, str) and cv == "loo":
        return (
            model_selection.LeaveOneOut() if groups is None else model_selection.LeaveOneGroupOut()
        )
    if isinstance(cv, str) or not hasattr(cv, "split"):
        raise ValueError(
            "cv must be a number of folds, a fold number for each row, a splitter, an iterable of "
            f"splits, 'loo', 'gcv' or 'alo'; got {cv!r}."
        )
    return cv


def _run(splitter: Any, X: Any, y: Any, groups: Any) -> Iterator[Any]:
    try:
        yield from splitter.split(X, y, groups)
    except ValueError as error:
        raise ValueError(f"cv cannot split these rows: {error}") from error


def _both_sides(pair: Any, n_rows: int) -> Split:
    if isinstance(pair, AllBut):
        return Split(np.delete(np.arange(n_rows), pair.test), pair.test)
    return check_split(pair, n_rows)


def _among(rows: Indices, pairs: Iterator[Any]) -> Iterator[Split]:
    """From positions among some rows to those among all."""
    return (Split(*(rows[side] for side in _both_sides(pair, len(rows)))) for pair in pairs)


def _cut_down(split: Split, rows: Indices) -> Split:
    return Split(*(side[np.isin(side, rows)] for side in split))


def _asks_for_groups(cv: Any) -> bool:
    """A splitter that requests them knows what it does with them."""
    return hasattr(cv, "get_metadata_routing") and bool(
        get_routing_for_object(cv).consumes("split", ["groups"])
    )


def _refuse_parted_groups(splits: Splits, groups: Any) -> None:
    labels, member = np.unique(groups, return_inverse=True)
    for number, (train, test) in enumerate(splits):
        for group in np.intersect1d(member[train], member[test])[:1]:
            raise ValueError(
                f"cv ignores groups: split {number} has rows of group {labels.tolist()[group]!r} "
                "on both sides. Pass a number of folds, or a splitter such as GroupKFold."
            )
