"""A fixed list of training and test sets, and the summary of scores over them."""

from collections.abc import Sequence
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.data.rows import Data, Rows
from regtune.model import Model
from regtune.selection.rules import mean_and_se


class Split(NamedTuple):
    train: Indices
    test: Indices


class AllBut(NamedTuple):
    """A split of our own making, which trains on all the other rows and needs no check."""

    test: Indices


class Splits(Sequence[Split]):
    """Splits with some test weight. A training set that is just the other rows is not stored."""

    def __init__(self, pairs: Any, weight: Floats) -> None:
        self.n_rows = len(weight)
        self._weight = weight
        self._trains: list[Indices | None] = []
        self.tests: list[Indices] = []
        sizes = []
        total = weight.sum()
        n_weighted = np.count_nonzero(weight)
        for pair in pairs:
            train, test = (None, pair.test) if isinstance(pair, AllBut) else self._read(pair)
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
        return cls(map(AllBut, np.arange(len(test_weight))[:, None]), test_weight)

    def __len__(self) -> int:
        return len(self.tests)

    def __getitem__(self, k: Any) -> Any:
        train = self._trains[k]
        test = self.tests[k]
        return Split(np.delete(np.arange(self.n_rows), test) if train is None else train, test)

    def rows_of(self, k: int, data: Data) -> tuple[Rows, Rows]:
        """Those of split k that have weight: for training, and for testing."""
        train = self._trains[k]
        test = data.sample(self.tests[k])
        if train is not None:
            return data.sample(train), test
        is_kept = data.weight > 0
        is_kept[test.rows] = False
        return Rows(data, is_kept.nonzero()[0], data.weight[is_kept]), test

    def first_round(self) -> Self:
        """The splits before the first that tests a row again, as a repeat does."""
        is_tested = np.zeros(self.n_rows, dtype=bool)
        count = 0
        while count < len(self) and not is_tested[self.tests[count]].any():
            is_tested[self.tests[count]] = True
            count += 1
        return self if count == len(self) else type(self)(islice(self, count), self._weight)

    def summarize(self, scores: Floats) -> tuple[Floats, Floats]:
        """The mean over splits and its standard error."""
        return mean_and_se(scores, self.test_weight, self.overlap)

    def _read(self, pair: Any) -> tuple[Indices | None, Indices]:
        train, test = check_split(pair, self.n_rows)
        is_rest = len(train) + len(test) == self.n_rows
        return None if is_rest and np.bincount(np.append(train, test)).max() == 1 else train, test

    def _times_tested(self, tests: list[Indices], weight: Floats) -> Indices:
        return np.bincount(np.concatenate(tests), minlength=self.n_rows)[weight > 0]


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


def check_split(pair: Any, n_rows: int) -> Split:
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


class Fold(NamedTuple):
    """The rows of one split, as the solvers and the scorers get them."""

    train: Rows
    test: Rows
    #: Where the folds' columns differ, as after a vectorizer: what each is called, and the table's
    #: column that it comes from.
    names: Any = None
    sources: Any = None
    #: The data frame, if any, that the test rows' X was read from.
    frame: Any = None
    #: Where a setting depends on the training rows, as adaptive penalty factors do.
    model: Model | None = None
