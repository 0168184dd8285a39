"""Turning `cv` into one fixed list of splits, which every grid value then shares."""

from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import model_selection

from regtune.arrays import Floats, Indices
from regtune.data.rows import Data, Rows
from regtune.selection.rules import mean_and_se


class Split(NamedTuple):
    train: Indices
    test: Indices


class Splits(Sequence[Split]):
    """Splits with some test weight. A training set that is just the other rows is not stored."""

    def __init__(self, pairs: Any, weight: Floats) -> None:
        self.n_rows = len(weight)
        self._trains: list[Indices | None] = []
        self.tests: list[Indices] = []
        sizes, total, n_weighted = [], weight.sum(), np.count_nonzero(weight)
        for pair in pairs:
            train, test = (None, pair.test) if isinstance(pair, _AllBut) else self._read(pair)
            tested = weight[test]
            if not (count := np.count_nonzero(tested)):
                continue
            if count == n_weighted if train is None else not weight[train].any():
                raise ValueError("cv has a split with no training rows of positive weight.")
            part = tested.sum()
            sizes.append((total - part if train is None else weight[train].sum(), part, count))
            self._trains.append(train)
            self.tests.append(test)
        if not self.tests:
            raise ValueError(
                "cv gave no split with test rows of positive weight; a generator works only once."
            )
        self.train_weight, self.test_weight, counts = np.array(sizes).T
        self.smallest_test = int(counts.min())
        most = self._times_tested(self.tests, weight).max()
        self.overlap = 0.0 if most == 1 else self.test_weight.sum() / self.train_weight.sum()
        #: If not 0, each training set is the union of the other test sets in a run of so many.
        self.round_size = size = len(self) // most
        runs = (self.tests[k : k + size] for k in range(0, len(self), size or 1))
        if any(train is not None for train in self._trains) or any(
            (self._times_tested(run, weight) != 1).any() for run in runs
        ):
            self.round_size = 0

    @classmethod
    def of_weights(cls, test_weight: Floats) -> Self:
        """Folds whose rows are not at hand: each has one row here, with the weight of them all."""
        return cls(map(_AllBut, np.arange(len(test_weight))[:, None]), test_weight)

    def __len__(self) -> int:
        return len(self.tests)

    def __getitem__(self, k: Any) -> Any:
        train, test = self._trains[k], self.tests[k]
        return Split(np.delete(np.arange(self.n_rows), test) if train is None else train, test)

    def rows_of(self, k: int, data: Data) -> tuple[Rows, Rows]:
        """Those of split k that have weight: for training, and for testing."""
        train, test = self._trains[k], data.sample(self.tests[k])
        if train is not None:
            return data.sample(train), test
        is_kept = data.weight > 0
        is_kept[test.rows] = False
        return Rows(data, is_kept.nonzero()[0], data.weight[is_kept]), test

    def summarize(self, scores: Floats) -> tuple[Floats, Floats]:
        """The mean over splits and its standard error."""
        return mean_and_se(scores, self.test_weight, self.overlap)

    def _read(self, pair: Any) -> tuple[Indices | None, Indices]:
        train, test = _check_split(pair, self.n_rows)
        is_rest = len(train) + len(test) == self.n_rows
        return None if is_rest and np.bincount(np.append(train, test)).max() == 1 else train, test

    def _times_tested(self, tests: list[Indices], weight: Floats) -> Indices:
        return np.bincount(np.concatenate(tests), minlength=self.n_rows)[weight > 0]


class _AllBut(NamedTuple):
    """A split of our own making, which needs no check."""

    test: Indices


def make_splits(
    cv: Any,
    X: Any,
    y: Any,
    data: Data,
    groups: Any,
    rows: Indices | None,
    seed: int | None,
    repeats: int = 1,
) -> Splits:
    """The splits that `cv` stands for, of the given rows or of all. X and y are as given."""
    n_rows, stratify = len(data.weight), bool(data.n_classes)
    if isinstance(cv, str) and cv == "loo":
        cv = model_selection.LeaveOneOut() if groups is None else model_selection.LeaveOneGroupOut()
    elif isinstance(cv, str) or not (
        hasattr(cv, "split") or np.iterable(cv) or isinstance(cv, Integral)
    ):
        raise ValueError(
            "cv must be a number of folds, a fold number for each row, a splitter, an iterable of "
            f"splits, 'loo', 'gcv' or 'alo'; got {cv!r}."
        )
    elif _holds_numbers(cv):
        numbers = _check_fold_numbers(cv, n_rows)
        if rows is None:
            tests = (np.flatnonzero(numbers == k) for k in np.unique(numbers) if k != -1)
            return Splits(map(_AllBut, tests), data.weight)
        cv = model_selection.PredefinedSplit(numbers)
    if rows is None:
        is_plain = isinstance(cv, Integral) and not stratify and groups is None and repeats == 1
        if is_plain and 2 <= cv <= n_rows:
            return Splits(_k_fold(int(cv), n_rows, seed), data.weight)
        return Splits(_pairs(cv, X, y, groups, stratify, seed, repeats), data.weight)
    if np.iterable(cv) or isinstance(cv, model_selection.PredefinedSplit):  # It refers to all rows.
        pairs: Any = (_check_split(pair, n_rows) for pair in _pairs(cv, X, y, groups, False, seed))
        return Splits(([side[np.isin(side, rows)] for side in pair] for pair in pairs), data.weight)
    groups = None if groups is None else groups[rows]
    pairs = _pairs(cv, rows[:, None], y[rows], groups, stratify, seed, repeats)
    return Splits(((rows[train], rows[test]) for train, test in pairs), data.weight)


def _k_fold(count: int, n_rows: int, seed: int | None) -> Iterator[_AllBut]:
    """scikit-learn's `KFold`, which on a small table takes as long as the fits."""
    rows = np.arange(n_rows) if seed is None else np.random.RandomState(seed).permutation(n_rows)
    return (_AllBut(np.sort(test)) for test in np.array_split(rows, count))


def _holds_numbers(cv: Any) -> bool:
    is_listed = hasattr(cv, "__len__") and not hasattr(cv, "split")  # A generator must not be read.
    return is_listed and isinstance(next(iter(cv), None), Real)


def _check_fold_numbers(cv: Any, n_rows: int) -> Indices:
    numbers = np.asarray(cv)
    if numbers.shape != (n_rows,) or numbers.dtype.kind not in "iuf" or (numbers % 1 != 0).any():
        raise ValueError(
            "cv must yield pairs of row indices (train, test), or hold a whole fold number for "
            f"each of the {n_rows} rows."
        )
    return numbers.astype(np.intp)


def shuffle_splits(
    weight: Floats, share: float, count: int, test_size: Any, groups: Any, seed: int
) -> Splits:
    kind = model_selection.ShuffleSplit if groups is None else model_selection.GroupShuffleSplit
    splitter = kind(count, train_size=float(share), test_size=test_size, random_state=seed)
    culprit = f"fractions ({share:g}) and test_size ({test_size!r})"
    return Splits(_explained(splitter, culprit, weight, None, groups), weight)


def as_seed(random_state: Any) -> int | None:
    """An integer, so that NumPy's global generator is never drawn from."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or (
        isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32
    ):
        return None if random_state is None else int(random_state)
    raise ValueError(f"random_state must be None, a seed or a generator; got {random_state!r}.")


def choose_subsample(
    size: Any, weight: Floats, classes: Any, groups: Any, seed: int | None
) -> Indices:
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


def _pairs(
    cv: Any, X: Any, y: Any, groups: Any, stratify: bool, seed: int | None, repeats: int = 1
) -> Iterator[Any]:
    # One generator shuffles every repeat in turn, as in scikit-learn's RepeatedKFold.
    random: Any = seed if repeats == 1 else np.random.RandomState(seed or 0)
    for _ in range(repeats):
        each = _folds(int(cv), y, groups, stratify, random) if isinstance(cv, Integral) else cv
        yield from _explained(each, "cv", X, y, groups) if hasattr(each, "split") else each


def _folds(count: int, y: Any, groups: Any, stratify: bool, seed: Any) -> Any:
    available, unit = (len(y), "rows") if groups is None else (len(np.unique(groups)), "groups")
    if count < 2:
        raise ValueError(f"cv must be at least 2 folds; got {count}.")
    if count > available:
        raise ValueError(
            f"cv={count} asks for more folds than there are {unit} (n_samples={available})."
        )
    # scikit-learn cannot stratify when every class is smaller than the number of folds.
    if stratify and np.unique(y, return_counts=True)[1].max() < count:
        stratify = False
        if groups is None:
            order = (
                np.arange(len(y))
                if seed is None
                else np.random.default_rng(as_seed(seed)).random(len(y))
            )
            return model_selection.PredefinedSplit(np.lexsort((order, y)).argsort() % count)
    if groups is None:
        kind = model_selection.StratifiedKFold if stratify else model_selection.KFold
    else:
        kind = model_selection.StratifiedGroupKFold if stratify else model_selection.GroupKFold
    return kind(count, shuffle=seed is not None, random_state=seed)


def _explained(splitter: Any, culprit: str, X: Any, y: Any, groups: Any) -> Iterator[Any]:
    try:
        yield from splitter.split(X, y, groups)
    except ValueError as error:
        raise ValueError(f"{culprit} cannot split these rows: {error}") from error


def _check_split(pair: Any, n_rows: int) -> Split:
    if not np.iterable(pair) or len(sides := tuple(pair)) != 2:
        raise ValueError("cv must yield pairs of row indices (train, test).")
    return Split(*(_check_rows(np.asarray(side), n_rows) for side in sides))


def _check_rows(rows: Any, n_rows: int) -> Indices:
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if rows.size and (rows.ndim != 1 or rows.dtype.kind not in "iu"):
        raise ValueError("cv must yield pairs of row indices (train, test).")
    if rows.size and not 0 <= rows.min() <= rows.max() < n_rows:
        raise ValueError(f"cv has a row index outside the {n_rows} rows of X.")
    return rows.astype(np.intp, copy=False)
