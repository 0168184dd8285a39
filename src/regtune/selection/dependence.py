"""How the rows depend on each other. Every split that regtune makes comes from this.

A split leaks if it parts rows that share their noise: a patient's visits, copies of a row, or the
days on both sides of a tested one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import model_selection

from regtune.common.arrays import Floats, Indices, numbered
from regtune.common.notices import warn
from regtune.selection.splits import AllBut, Split, Splits

DEFAULT_FOLDS = 5
#: A row of this fold is never held out.
NEVER = -1
#: So many groups balance the classes by chance, and scikit-learn's search for that balance takes
#: longer than the fits.
_MANY_GROUPS = 100
#: With fewer, all pairs of halves would be much the same.
_FEWEST_UNITS = 4


@dataclass(frozen=True, eq=False)
class Dependence:
    """Each array has an entry for each row. Where there is none, the rows are independent."""

    #: Labels. The rows of a group stay on one side of every split.
    groups: Any = None
    #: The user's own folds, numbered. They stay whole, since they may keep related rows together.
    folds: Indices | None = None
    #: Ranks in time. A split trains only on rows that are earlier than those it tests.
    times: Indices | None = None
    #: Without one, folds are runs of rows, so that neighbours stay together.
    seed: int | None = None

    def take(self, rows: Indices) -> Self:
        by_row = {name: getattr(self, name) for name in ("groups", "folds", "times")}
        return replace(self, **{k: v[rows] for k, v in by_row.items() if v is not None})

    def revealed_by(self, splits: Splits, as_folds: bool) -> Self:
        """With what the user's own splits show: the order of time, if each tests after it trains.

        Otherwise, `as_folds` makes a fold of each set of rows that they always test together.
        """
        if len(splits) < 2:  # A single split may run forward by chance.
            return self
        for clock in self._clocks(splits):
            if all(clock[train].max() < clock[test].min() for train, test in splits):
                return replace(self, times=clock)
        if not as_folds:
            return self
        folds = np.zeros(splits.n_rows, dtype=np.intp)
        for test in splits.tests:
            folds[test] = folds.max() + 1 + numbered(folds[test])
        return replace(self, folds=np.where(folds > 0, folds, NEVER))

    def most_folds(self, n_rows: int) -> int:
        """How many folds `split` can make."""
        if self._n_given_folds > 1:
            return self._n_given_folds
        if self._is_timed:
            return int(numbered(self.times).max())
        return n_rows if self.groups is None else len(np.unique(self.groups))

    def count_within(self, cv: Any) -> Any:
        """`cv` for a part of the rows, which may have too few groups left for the default count."""
        if cv is not None or self.groups is None:
            return cv
        n_groups = len(np.unique(self.groups))
        return n_groups if 1 < n_groups < DEFAULT_FOLDS else None

    def split(
        self, count: int | None, n_rows: int, classes: Any = None, repeats: int = 1
    ) -> Iterator[Split | AllBut]:
        """`count` folds, or fewer if the given folds or the times allow no more.

        Those two leave nothing to shuffle, so they are not repeated.
        """
        count = DEFAULT_FOLDS if count is None else count
        if count < 2:
            raise ValueError(f"cv must be at least 2 folds; got {count}.")
        if self._n_given_folds > 1:
            yield from map(AllBut, self._unions_of_folds(count, classes))
        elif self._is_timed:
            yield from self._forward(count)
        else:
            # One generator shuffles every repeat in turn, as in scikit-learn's RepeatedKFold.
            is_shuffled = self.seed is not None or repeats > 1
            random = np.random.RandomState(self.seed or 0) if is_shuffled else None
            for _ in range(repeats):
                yield from map(AllBut, self._k_fold(count, n_rows, classes, random))

    def subsample(self, size: Any, weight: Floats, classes: Any) -> Indices:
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
        random = np.random.default_rng(self.seed or 0)
        if self.groups is not None:
            member = numbered(self.groups[rows])
            rank = random.permutation(member.max() + 1)[member]
            return rows[rank <= np.sort(rank)[min(count, len(rows)) - 1]]
        rows = random.permutation(rows)
        position = np.zeros(len(rows))
        if classes is not None:
            for label in np.unique(classes[rows]):
                members = classes[rows] == label
                position[members] = np.arange(members.sum()) / members.sum()
        return np.sort(rows[np.argsort(position, kind="stable")[:count]])

    def halves(self, rows: Indices, classes: Any, n_pairs: int) -> Iterator[Split]:
        """Complementary halves of these rows, each of which trains in turn."""
        name, units = self.take(rows)._units(len(rows))
        if (count := units.max() + 1) < _FEWEST_UNITS:
            raise ValueError(f"Halves need at least {_FEWEST_UNITS} {name}; there are {count}.")
        random = np.random.default_rng(self.seed or 0)
        for _ in range(n_pairs):
            side = deal(2, units, None if classes is None else classes[rows], random) == 0
            yield Split(rows[side], rows[~side])
            yield Split(rows[~side], rows[side])

    def shuffle_splits(self, weight: Floats, share: float, count: int, test_size: Any) -> Splits:
        """Random training sets with that share of the rows, or of the groups."""
        is_grouped = self.groups is not None
        kind = model_selection.GroupShuffleSplit if is_grouped else model_selection.ShuffleSplit
        sizes = {"train_size": float(share), "test_size": test_size}
        splitter = kind(count, random_state=self.seed or 0, **sizes)
        try:
            return Splits(splitter.split(weight, None, self.groups), weight)
        except ValueError as error:
            culprit = f"fractions ({share:g}) and test_size ({test_size!r})"
            raise ValueError(f"{culprit} cannot split these rows: {error}") from error

    @property
    def _n_given_folds(self) -> int:
        return 0 if self.folds is None else len(np.unique(self.folds[self.folds != NEVER]))

    @property
    def _is_timed(self) -> bool:
        return self.times is not None and bool(np.ptp(self.times))

    def _units(self, n_rows: int) -> tuple[str, Indices]:
        """What stays together where a split has no direction, and each row's number among those."""
        if self.folds is not None:
            return "folds", numbered(self.folds)
        if self.times is not None:
            return "blocks of time", blocks_of_time(self.times)
        if self.groups is not None:
            return "groups", numbered(self.groups)
        return "rows", np.arange(n_rows)

    def _clocks(self, splits: Splits) -> Iterator[Indices]:
        """What may be the time: the order of the rows or of the groups, or that of the splits."""
        if self.groups is None:
            yield np.arange(splits.n_rows)
        else:
            _, first, member = np.unique(self.groups, return_index=True, return_inverse=True)
            yield member
            yield first[member]
        first_trained = np.full(splits.n_rows, len(splits))
        for k, number in reversed(list(enumerate(np.argsort(splits.train_weight, stable=True)))):
            first_trained[splits[number].train] = k
        yield first_trained

    def _unions_of_folds(self, count: int, classes: Any) -> Iterator[Indices]:
        assert self.folds is not None
        rows = np.flatnonzero(self.folds != NEVER)
        if self._n_given_folds <= count:
            return _rows_by_value(self.folds[rows], rows)
        as_groups = Dependence(groups=self.folds[rows], seed=self.seed)
        splits = as_groups.split(count, len(rows), None if classes is None else classes[rows])
        return (rows[split.test] for split in splits)

    def _forward(self, count: int) -> Iterator[Split]:
        """Test each period on all before it.

        A group that lasts would always be on both sides. So each period tests the groups that are
        new in it and, in turn, a share of the others, whose earlier rows do not train.
        """
        period = periods(self.times, count + 1)
        member = np.arange(len(period)) if self.groups is None else numbered(self.groups)
        turn = deal(count, member, None, np.random.default_rng(self.seed or 0))
        for k in range(1, period.max() + 1):
            is_new = ~np.isin(member, member[period < k])
            test = (period == k) & (is_new | (turn == k - 1))
            train = (period < k) & ~np.isin(member, member[test])
            if train.any():
                yield Split(np.flatnonzero(train), np.flatnonzero(test))

    def _k_fold(self, count: int, n_rows: int, classes: Any, random: Any) -> Iterator[Indices]:
        """The test sets: scikit-learn's, wherever it can make them."""
        units = np.arange(n_rows) if self.groups is None else numbered(self.groups)
        available = units.max() + 1
        check_enough(count, available, "rows" if self.groups is None else "groups")
        if classes is None and self.groups is None:
            # `KFold` itself takes as long as the fits of a small table.
            rows = units if random is None else random.permutation(n_rows)
            return map(np.sort, np.array_split(rows, count))
        sizes = [count] if classes is None else np.unique(classes, return_counts=True)[1]
        is_rare = min(sizes) < count
        is_many = self.groups is not None and classes is not None and available > _MANY_GROUPS
        if max(sizes) < count or (random is not None and (is_many or is_rare)):
            if is_rare and max(sizes) >= count:
                warn(f"The rarest class has fewer rows than the {count} folds.", UserWarning)
            return _rows_by_value(deal(count, units, classes, random), np.arange(n_rows))
        if self.groups is None:
            kind = model_selection.StratifiedKFold
        elif classes is None:
            kind = model_selection.GroupKFold
        else:
            kind = model_selection.StratifiedGroupKFold
        splitter = kind(count, shuffle=random is not None, random_state=random)
        return (test for _, test in splitter.split(units, classes, self.groups))


def check_enough(count: int, available: int, name: str) -> None:
    if count > available:
        raise ValueError(
            f"cv={count} asks for more folds than there are {name} (n_samples={available})."
        )


def deal(count: int, units: Indices, classes: Any, random: Any) -> Indices:
    """Each row's fold, when the numbered units are dealt out like cards, class after class.

    A unit goes with the rarest of its classes. Without a generator, the units keep their order.
    """
    n_units = units.max() + 1
    suit = np.full(n_units, len(units))
    if classes is not None:
        codes = numbered(classes)
        np.minimum.at(suit, units, np.bincount(codes).argsort(stable=True).argsort()[codes])
    order = np.arange(n_units) if random is None else random.random(n_units)
    return (np.lexsort((order, suit)).argsort() % count)[units]


def periods(times: Any, count: int) -> Indices:
    """Each row's period, of up to `count` with about equally many rows. Equal times stay together.

    >>> periods([1, 1, 1, 2, 3, 3], 3).tolist()
    [0, 0, 0, 1, 2, 2]
    """
    _, rank, sizes = np.unique(times, return_inverse=True, return_counts=True)
    count = min(count, len(sizes))
    n_before = np.cumsum(sizes) - sizes
    starts = [0]
    for k in range(1, count):
        nearest = int(np.abs(n_before - k * len(rank) / count).argmin())
        latest = len(sizes) - (count - k)
        starts.append(min(max(nearest, starts[-1] + 1), latest))
    return np.searchsorted(starts, rank, side="right") - 1


def blocks_of_time(times: Any) -> Indices:
    """Periods that grow both in length and in number, so that they are nearly independent."""
    return periods(times, max(int(np.sqrt(len(np.unique(times)))), _FEWEST_UNITS))


def _rows_by_value(values: Indices, rows: Indices) -> Iterator[Indices]:
    return (rows[values == value] for value in np.unique(values))
