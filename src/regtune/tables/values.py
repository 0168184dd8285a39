"""Rows in canonical form, with nothing left in them of how a file spelled them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from regtune.common.arrays import Floats, Indices
from regtune.tables.columns import Column, Kind

#: The codes of a category that are no position among its levels.
GAP = -1
UNSEEN = -2


def of_kind(columns: Sequence[Column], kind: Kind) -> list[Column]:
    """A date is held as a number, that of its days since 1970."""
    kinds = ("number", "date") if kind == "number" else (kind,)
    return [column for column in columns if column.kind in kinds]


def count_levels(codes: Indices, n_levels: int, weights: Floats | None = None) -> np.ndarray:
    """Return the rows, or their weight, at each level and last at a gap."""
    return np.bincount(np.where(codes == GAP, n_levels, codes), weights, n_levels + 1)


def are_none(cells: np.ndarray) -> np.ndarray:
    """Tell where an array of objects has a gap."""
    return np.equal(cells, np.array(None))


@dataclass(frozen=True, eq=False)
class Values:
    """The `features` of some rows. Each array has a column for each feature of its kind.

    It has the `shape`, the `columns` and the row indexing of a frame, so a pipeline can take it.
    """

    features: tuple[Column, ...]
    #: NaN is a gap.
    numbers: Floats
    #: Positions among a category's levels, `GAP` or `UNSEEN`.
    codes: Indices
    #: Strings, and None for a gap.
    texts: np.ndarray

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self.features]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.features)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.features, self.numbers[rows], self.codes[rows], self.texts[rows])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        arrays = ([getattr(part, name) for part in parts] for name in ("numbers", "codes", "texts"))
        return cls(parts[0].features, *map(np.concatenate, arrays))

    def each(self, kind: Kind) -> Iterator[tuple[Column, np.ndarray]]:
        """Yield each feature of a kind with its numbers, codes or texts, as a view."""
        array = {"number": self.numbers, "category": self.codes, "text": self.texts}[kind]
        return zip(of_kind(self.features, kind), array.T, strict=True)

    def of(self, name: str) -> tuple[Column, np.ndarray]:
        """Return one feature with its numbers, codes or texts."""
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, tuple[Column, np.ndarray]]:
        pairs = (*self.each("number"), *self.each("category"), *self.each("text"))
        return {column.name: (column, cells) for column, cells in pairs}

    def with_dates(self, dates: Self, names: Collection[str]) -> Self:
        """Return the values with those columns of the same rows' dates."""
        added = [column for column in dates.features if column.name in names]
        if not added:
            return self
        numbers = np.column_stack([self.numbers, *(dates.of(column.name)[1] for column in added)])
        return replace(self, features=(*self.features, *added), numbers=numbers)

    def are_empty(self) -> np.ndarray:
        """Tell which rows have a gap in every column."""
        gaps = np.isnan(self.numbers), self.codes == GAP, are_none(self.texts)
        return np.all([each.all(axis=1) for each in gaps], axis=0)

    def with_levels_of(self, features: tuple[Column, ...]) -> Self:
        """Return the same rows, coded by other levels of the same columns."""
        if features is self.features:
            return self
        codes = self.codes.copy(order="F")
        pairs = zip(of_kind(self.features, "category"), of_kind(features, "category"), strict=True)
        for own, (old, new) in zip(codes.T, pairs, strict=True):
            if old.levels != new.levels:
                positions = {level: k for k, level in enumerate(new.levels)}
                recoded = [positions.get(level, UNSEEN) for level in old.levels]
                own[:] = np.array([*recoded, UNSEEN, GAP])[own]  # Those two count from the end.
        return replace(self, features=features, codes=codes)

    def drop_numbers(self, names: Collection[str]) -> Self:
        """Return the values without those columns. It moves the others in place, to save memory."""
        kept = [k for k, c in enumerate(of_kind(self.features, "number")) if c.name not in names]
        for new, old in enumerate(kept):
            if new != old:
                self.numbers[:, new] = self.numbers[:, old]
        features = tuple(column for column in self.features if column.name not in names)
        return replace(self, features=features, numbers=self.numbers[:, : len(kept)])

    def to_frame(self) -> pl.DataFrame:
        """Return floats and text, with nulls for gaps and for unseen levels."""
        names = [column.name for column in of_kind(self.features, "number")]
        columns = []
        if names:
            numbers = pl.DataFrame(self.numbers, names, orient="row", nan_to_null=True)
            columns += numbers.get_columns()
        for column, codes in self.each("category"):
            columns.append(pl.Series(column.name, [*column.levels, None, None], pl.String)[codes])
        for column, texts in self.each("text"):
            columns.append(pl.Series(column.name, texts.tolist(), pl.String))
        by_name = {each.name: each for each in columns}
        return pl.DataFrame([by_name[name] for name in self.columns])
