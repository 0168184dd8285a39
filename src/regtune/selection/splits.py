"""Turning `cv` into one fixed list of splits, which every grid value then shares."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection

from regtune.arrays import Floats, Indices


class Split(NamedTuple):
    train: Indices
    test: Indices


class Splits(Sequence[Split]):
    """Splits with some test weight. A training set that is just the other rows is not stored."""

    def __init__(self, pairs: Any, weight: Floats) -> None:
        self.n_rows = len(weight)
        self._trains: list[Indices | None] = []
        self.tests: list[Indices] = []
        train_weight, times_tested = [], np.zeros(self.n_rows, dtype=np.int64)
        for train, test in pairs:
            train, test = self._check(train), self._check(test)
            if not weight[test].any():
                continue
            train_weight.append(weight[train].sum())
            if not train_weight[-1]:
                raise ValueError("cv has a split with no training rows of positive weight.")
            self._trains.append(None if self._is_complement(train, test) else train)
            self.tests.append(test)
            times_tested[test] += 1
        if not self.tests:
            raise ValueError(
                "cv gave no split with test rows of positive weight; a generator works only once."
            )
        self.train_weight = np.array(train_weight)
        self.test_weight = np.array([weight[test].sum() for test in self.tests])
        self.smallest_test = min(np.count_nonzero(weight[test]) for test in self.tests)
        times_tested = times_tested[weight > 0]
        disjoint = times_tested.max() <= 1
        self.overlap = 0.0 if disjoint else self.test_weight.sum() / self.train_weight.sum()
        #: Whether each training set is the union of the other test sets.
        self.is_partition = (times_tested == 1).all() and all(t is None for t in self._trains)

    def __len__(self) -> int:
        return len(self.tests)

    def __getitem__(self, k: Any) -> Any:
        train, test = self._trains[k], self.tests[k]
        return Split(np.delete(np.arange(self.n_rows), test) if train is None else train, test)

    def _is_complement(self, train: Indices, test: Indices) -> bool:
        if len(train) + len(test) != self.n_rows:
            return False
        return bool(np.bincount(np.concatenate([train, test])).max() == 1)

    def _check(self, rows: Any) -> Indices:
        rows = np.asarray(rows)
        if rows.dtype == bool and rows.shape == (self.n_rows,):
            return np.flatnonzero(rows)
        if rows.size and (rows.ndim != 1 or rows.dtype.kind not in "iu"):
            raise ValueError("cv must yield pairs of row indices (train, test).")
        if rows.size and not 0 <= rows.min() <= rows.max() < self.n_rows:
            raise ValueError(f"cv has a row index outside the {self.n_rows} rows of X.")
        return rows.astype(np.intp, copy=False)


def make_splits(
    cv: Any, X: Any, y: Any, weight: Floats, groups: Any, stratify: bool, seed: int | None
) -> Splits:
    if isinstance(cv, Integral):
        cv = _folds(int(cv), len(weight), groups, stratify, seed)
    elif isinstance(cv, str) and cv == "loo":
        return Splits(_leave_one_out(len(weight), groups), weight)
    if hasattr(cv, "split") and not isinstance(cv, str):
        return Splits(_explained(cv.split(X, y, groups)), weight)
    if isinstance(cv, str) or not np.iterable(cv):
        raise ValueError(
            "cv must be a number of folds, a splitter, an iterable of splits, 'loo', 'gcv' or "
            f"'alo'; got {cv!r}."
        )
    return Splits(cv, weight)


def as_seed(random_state: Any) -> int | None:
    """An integer, so that NumPy's global generator is never drawn from."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or (isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32):
        return None if random_state is None else int(random_state)
    raise ValueError(f"random_state must be None, a seed or a generator; got {random_state!r}.")


def choose_subsample(size: Any, weight: Floats, classes: Any, groups: Any, seed: int | None) -> Indices:
    """Rows to tune on, in their own order: whole groups, or each class in proportion."""
    rows = np.flatnonzero(weight)
    if isinstance(size, Integral) and 2 <= int(size) <= len(weight):
        count = int(size)
    elif isinstance(size, float | np.floating) and 0 < size <= 1:
        count = max(round(float(size) * len(rows)), 2)
    else:
        raise ValueError(
            f"subsample must be a fraction in (0, 1] or a count from 2 to {len(weight)}; "
            f"got {size!r}."
        )
    random = np.random.default_rng(seed or 0)
    if groups is not None:
        member = np.unique(groups[rows], return_inverse=True)[1]
        rank = random.permutation(member.max() + 1)[member]
        return rows[rank <= np.sort(rank)[min(count, len(rows)) - 1]]
    rows = random.permutation(rows)
    position = np.zeros(len(rows))
    if classes is not None:
        for label in np.unique(classes[rows]):
            members = classes[rows] == label
            position[members] = np.arange(members.sum()) / members.sum()
    return np.sort(rows[np.argsort(position, kind="stable")[:count]])


def _folds(count: int, n_rows: int, groups: Any, stratify: bool, seed: int | None) -> Any:
    available, unit = (n_rows, "rows") if groups is None else (len(np.unique(groups)), "groups")
    if count < 2:
        raise ValueError(f"cv must be at least 2 folds; got {count}.")
    if count > available:
        raise ValueError(
            f"cv={count} asks for more folds than there are {unit} (n_samples={available})."
        )
    if groups is None:
        kind = model_selection.StratifiedKFold if stratify else model_selection.KFold
    else:
        kind = model_selection.StratifiedGroupKFold if stratify else model_selection.GroupKFold
    return kind(count, shuffle=seed is not None, random_state=seed)


def _leave_one_out(n_rows: int, groups: Any) -> Iterator[Split]:
    member = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    for label in range(member.max() + 1):
        yield Split(np.flatnonzero(member != label), np.flatnonzero(member == label))


def _explained(splits: Any) -> Iterator[Any]:
    try:
        yield from splits
    except ValueError as error:
        raise ValueError(f"cv cannot split these rows: {error}") from error
