"""All the rows, or those outside one fold, known only by their sums.

Each kind of sum takes one pass, when it is first needed, for all the folds at once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.data.moments import Moments
from regtune.data.rows import Data, Rows
from regtune.data.spread import Spread, all_but_each
from regtune.distributed.passes import Sums, add_up
from regtune.distributed.rows import PartitionedRows
from regtune.model import Model
from regtune.solvers.direct.triangular import Triangle, triangularize

#: The most that one partition may contribute to a pass.
_MAX_GIBIBYTES = 2


def _cells(data: Data, folds: Indices, by_class: bool) -> Iterator[tuple[int, int, Rows]]:
    """A partition's rows of positive weight, by fold and then by class, or with class 0."""
    width = data.n_classes if by_class else 1
    cell = np.where(data.weight > 0, folds * width + (data.y if by_class else 0), -1)
    for number in np.flatnonzero(np.bincount(cell + 1)[1:]).tolist():
        rows = np.flatnonzero(cell == number)
        yield *divmod(number, width), Rows(data, rows, data.weight[rows])


class FoldSums:
    """One kind of sum, each time by class: for every fold, for its complement, and for all."""

    def __init__(self, by_fold: dict[int, Sums]) -> None:
        self.tests: dict[Any, Sums] = dict(sorted(by_fold.items()))

    @cached_property
    def trains(self) -> dict[int | None, Sums]:
        """By the fold that is held out, which is None for all the rows."""
        tests = list(self.tests.values())
        if len(tests) == 1:
            return {None: tests[0]}
        others = all_but_each(tests)
        return {None: tests[0] + others[0], **dict(zip(self.tests, others, strict=True))}


class Ledger:
    """The sums gathered so far. `model` decides only their form, so its variants can share them."""

    def __init__(self, rows: PartitionedRows, model: Model) -> None:
        if not model.family.is_smooth:
            raise ValueError(
                "A hinge, quantile or epsilon-insensitive loss is not supported on Dask "
                "collections, because its solver keeps a multiplier for every row. Use a smooth "
                "one, such as loss='squared_hinge' or 'squared_epsilon_insensitive', or fit in "
                "memory."
            )
        self.rows = rows.checked_by(model.family)
        self.model = model
        needs_totals = not model.family.is_quadratic or model.class_weight is not None
        self.by_class = needs_totals and rows.n_classes > 0

    def serves(self, model: Model) -> bool:
        """Whether another model's sums would have the same form."""
        return (
            model.family == self.model.family
            and model.fit_intercept == self.model.fit_intercept
            and (model.class_weight is None) == (self.model.class_weight is None)
        )

    @cached_property
    def moments(self) -> FoldSums:
        return self._gather("cross-products", Rows.moments)

    @cached_property
    def triangles(self) -> FoldSums:
        return self._gather("QR factors", partial(_triangle, self.model.fit_intercept))

    @cached_property
    def spreads(self) -> FoldSums:
        if not self.model.family.is_quadratic:
            return self._gather("means and variances", Rows.spread)
        return FoldSums({fold: _diagonals(each) for fold, each in self.moments.tests.items()})

    def average(self, measure: Callable[[int, Rows], Floats], by_class: bool) -> list[Floats]:
        """For each fold, in one pass, a mean over its rows; or the mean of its classes' means."""
        sums = self.rows.total("scores", partial(_by_fold, partial(_weighed, measure), by_class))
        return [
            np.mean([cell["sum"] / cell["weight"] for cell in cells.values()], axis=0)
            for _, cells in sorted(sums.items())
        ]

    def _check_size(self) -> None:
        """Refuse, before X is read, matrices that a worker could not hold."""
        rows = self.rows
        family = self.model.family
        count = 1 if rows.dealer is None else rows.dealer.count + 1
        order = rows.n_features
        if family.couples_outputs:
            order *= rows.n_outputs
        elif self.by_class:
            count *= rows.n_classes if family.is_quadratic else rows.n_outputs
        if (size := 8 * count * order**2 / 2**30) > _MAX_GIBIBYTES:
            raise ValueError(
                f"Each pass would sum {count:,} matrices of order {order:,}, which take "
                f"{size:,.1f} GiB; the limit on Dask is {_MAX_GIBIBYTES} GiB. Use fewer folds, "
                "columns or classes."
            )

    def _gather(self, purpose: str, summarize: Callable[[Rows], Any]) -> FoldSums:
        self._check_size()
        measure = partial(_by_fold, lambda _, rows: summarize(rows), self.by_class)
        return FoldSums(self.rows.total(purpose, measure))


@dataclass(frozen=True, eq=False)
class SummedRows:
    """Stands in for a `Rows` wherever no single row is needed."""

    ledger: Ledger
    held_out: int | None = None
    #: The weight of each class, if it has been applied.
    factors: Floats | None = None
    #: Whether these are the rows that are held out, and not the others.
    is_test: bool = False

    @property
    def data(self) -> PartitionedRows:
        return self.ledger.rows

    @property
    def rows(self) -> range:
        """As many as the whole data set has."""
        return range(self.data.n_rows)

    @property
    def total_weight(self) -> float:
        if self.held_out is None and self.factors is None:
            return self.data.total_weight
        return float(self._merged(self.ledger.spreads).total_weight)

    @property
    def known_moments(self) -> Moments:
        return self._merged(self.ledger.moments)

    def for_model(self, model: Model) -> "SummedRows":
        """The same rows, with the sums gathered so far if they serve this model too."""
        return self if self.ledger.serves(model) else SummedRows(Ledger(self.data, model))

    def triangle(self) -> Triangle:
        return self._merged(self.ledger.triangles)

    def class_totals(self) -> Floats:
        totals = np.zeros(self.data.n_classes)
        for k, spread in self.ledger.spreads.trains[self.held_out].items():
            totals[k] = spread.total_weight
        return totals if self.factors is None else totals * self.factors

    def by_class(self) -> Rows:
        """A sample in memory without columns, in which one row stands for each class."""
        totals = self.class_totals()
        count = len(totals)
        return Data(np.empty((count, 0)), np.arange(count), totals, count).sample()

    def with_class_weights(self, model: Model) -> "SummedRows":
        if model.class_weight is None or self.factors is not None:
            return self
        weighted = self.by_class().with_class_weights(model)
        factors = np.zeros(self.data.n_classes)
        factors[weighted.rows] = weighted.weight / self.class_totals()[weighted.rows]
        return replace(self, factors=factors)

    def mean_and_variance(self) -> tuple[Floats, Floats]:
        spread = self._merged(self.ledger.spreads)
        return spread.mean, spread.variance

    def typical_targets(self) -> tuple[Floats, Floats]:
        """A few, with the mean and the variance of all."""
        return self.data.miniature.sample().typical_targets()

    def scales(self, model: Model) -> Floats:
        return Rows.scales(self, model)  # type: ignore[arg-type]

    def _merged(self, sums: FoldSums) -> Any:
        by_class = (sums.tests if self.is_test else sums.trains)[self.held_out]
        if (factors := self.factors) is None:
            return add_up(by_class.values())
        return add_up(_times(each, factors[k]) for k, each in by_class.items() if factors[k])


def _by_fold(
    summarize: Callable[[int, Rows], Any], by_class: bool, data: Data, folds: Indices
) -> Sums:
    sums = Sums()
    for fold, k, sample in _cells(data, folds, by_class):
        sums.setdefault(fold, Sums())[k] = summarize(fold, sample)
    return sums


def _weighed(measure: Callable[[int, Rows], Floats], fold: int, rows: Rows) -> Sums:
    return Sums(sum=rows.total_weight * measure(fold, rows), weight=rows.total_weight)


def _triangle(centred: bool, sample: Rows) -> Triangle:
    return triangularize(sample.blocks(dense=True), centred)


def _diagonals(by_class: Sums) -> Sums:
    return Sums({k: Spread(m.total_weight, m.x_mean, np.diag(m.xx)) for k, m in by_class.items()})


def _times(sums: Any, factor: float) -> Any:
    """The sums of the same rows, with every weight multiplied."""
    powers = {
        Spread: {"squares": 1.0},
        Moments: {"xx": 1.0, "xy": 1.0, "yy": 1.0},
        Triangle: {"R": 0.5, "z": 0.5},
    }[type(sums)] | {"total_weight": 1.0}
    return replace(sums, **{name: getattr(sums, name) * factor**p for name, p in powers.items()})
