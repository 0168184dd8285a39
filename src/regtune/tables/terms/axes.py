"""The knots or levels at which a term has its values, and where each row lies among them."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from regtune.common.arrays import Floats, Indices
from regtune.tables import calendar
from regtune.tables.columns import Column
from regtune.tables.statistics import column_median
from regtune.tables.values import Values, count_levels


class Hats(NamedTuple):
    """Linear B-splines, or indicators, as a band: each row has weights on a few of `size` cells."""

    cells: Indices
    weights: Floats
    size: int

    def __mul__(self, other: "Hats") -> "Hats":  # type: ignore[override]
        """The tensor product, row by row."""
        cells = other.size * self.cells[:, :, None] + other.cells[:, None, :]
        weights = self.weights[:, :, None] * other.weights[:, None, :]
        shape = len(cells), -1
        return Hats(cells.reshape(shape), weights.reshape(shape), self.size * other.size)

    def matrix(self) -> sp.csr_array:
        n_rows, width = self.cells.shape
        starts = np.arange(0, n_rows * width + 1, width, dtype=np.int32)
        entries = self.weights.ravel(), self.cells.ravel().astype(np.int32), starts
        return sp.csr_array(entries, shape=(n_rows, self.size))

    def shares(self, weights: Floats | None) -> Floats:
        """Each cell's share of the rows that have one."""
        weighted = self.weights if weights is None else self.weights * weights[:, None]
        totals = np.bincount(self.cells.ravel(), weighted.ravel(), self.size)
        return totals / totals.sum()


@dataclass(frozen=True)
class Knots:
    """A number or a date. A term is linear between its knots."""

    column: str
    knots: tuple[float, ...]
    #: What stands in for a gap.
    median: float
    #: Beyond the knots, a term goes on at this share of its slope from the first to the last.
    tail: float = 0.0
    is_ordered: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return self.column

    def __len__(self) -> int:
        return len(self.knots)

    def hats(self, values: Values) -> Hats:
        return self.hats_at(values.of(self.column)[1])

    def hats_at(self, numbers: Floats) -> Hats:
        filled = np.where(np.isnan(numbers), self.median, numbers)
        place = np.interp(filled, self.knots, np.arange(len(self)))
        left = np.minimum(place.astype(np.intp), len(self) - 2)
        share = place - left
        cells = np.column_stack([left, left + 1])
        if self.tail:
            low = self.knots[0]
            high = self.knots[-1]
            beyond = filled - filled.clip(low, high)
            cells[beyond != 0] = 0, len(self) - 1
            share += self.tail * beyond / (high - low)
        return Hats(cells, np.column_stack([1 - share, share]), len(self))


@dataclass(frozen=True)
class Levels:
    """A category, or a `part` of a date. A term is 0, its average, at any other level."""

    column: str
    #: None is a gap.
    levels: tuple[str | None, ...]
    is_ordered: bool = False
    part: str = ""

    @property
    def name(self) -> str:
        return f"{self.column} ({self.part})" if self.part else self.column

    def __len__(self) -> int:
        return len(self.levels)

    def hats(self, values: Values) -> Hats:
        names, codes = _coded(values, self.column, self.part)
        positions = {level: k for k, level in enumerate(self.levels)}
        # The codes of an unseen level and of a gap count from the end.
        found = [*(positions.get(name, -1) for name in names), -1, positions.get(None, -1)]
        cells = np.array(found)[codes, None]
        return Hats(cells.clip(0), (cells >= 0).astype(float), len(self))


Axis: TypeAlias = Knots | Levels


def _coded(values: Values, name: str, part: str) -> tuple[tuple[str, ...], Indices]:
    column, cells = values.of(name)
    if part:
        return calendar.PARTS[part], calendar.codes_of(cells, part)
    return column.levels, cells


def make_axes(values: Values, name: str, weights: Floats | None, most: int) -> list[Axis]:
    """Return the column's axes that vary in these rows, with about `most` knots or levels each."""
    column, cells = values.of(name)
    axes: list[Axis] = []
    if column.kind == "category":
        axes.append(_levels(values, column, "", most))
    elif column.kind != "text" and not np.isnan(cells).all():
        axes.append(_knots(column.name, cells, weights, most))
    if column.kind == "date":
        parts = (_levels(values, column, part, most) for part in calendar.parts_shown_by(cells))
        axes += [axis for axis in parts if axis.name not in values.columns]
    return [axis for axis in axes if len(axis) > 1]


def _knots(name: str, numbers: Floats, weights: Floats | None, most: int) -> Knots:
    """At quantiles, which crowd a little toward the tails, where they lie furthest apart."""
    median = float(column_median(numbers[:, None], weights)[0])
    is_known = ~np.isnan(numbers)
    knots = np.unique(numbers[is_known])
    if len(knots) > most:
        even = np.linspace(0, 1, most)
        shares = (even + np.sin(np.pi / 2 * even) ** 2) / 2
        known = None if weights is None else weights[is_known]
        # A value that many rows share would take many of the knots, and leave few to the others.
        of_rows = np.quantile(numbers[is_known], shares, method="inverted_cdf", weights=known)
        n_spare = most - len(np.unique(of_rows))
        of_values = np.quantile(knots, np.linspace(0, 1, n_spare // 2 + 2), method="inverted_cdf")
        knots = np.union1d(of_rows, of_values)
    return Knots(name, tuple(knots.tolist()), median)


def _levels(values: Values, column: Column, part: str, most: int) -> Levels:
    """All the levels that occur, if they have an order, and else the commonest."""
    names, codes = _coded(values, column.name, part)
    counts = count_levels(codes, len(names))
    present = {level: n for level, n in zip([*names, None], counts.tolist(), strict=True) if n}
    if order := names if part else column.order:
        return Levels(column.name, tuple(filter(present.get, order)), is_ordered=True, part=part)
    commonest = sorted(present, key=present.__getitem__, reverse=True)
    return Levels(column.name, tuple(commonest[:most]))
