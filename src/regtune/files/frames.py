"""Rows in memory: a block of a file, a pandas or Polars frame, or dictionaries."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from regtune.common.arrays import Floats, Indices
from regtune.files.cells import MIXED, as_cells, from_pandas, from_values, plain_value
from regtune.files.names import NameIndex, name_columns

#: Up to this many rows, a library's cost for each call exceeds that of Python's for each cell.
FEW_ROWS = 100
#: Nothing, or a number that reads the same under any decimal mark, as 1.234 does not.
_PLAIN_NUMBER = re.compile(r"|-?(?![1-9][0-9]{0,2}\.[0-9]{3}$)[0-9]+(\.[0-9]+)?")
_NUMBER_TYPES = frozenset({float, int, bool, type(None)})


class _Chunks(NamedTuple):
    """A column of floats in the blocks that it was read in. Joining all would double the memory."""

    parts: list[Floats]


_ARRAYS = (np.ndarray, _Chunks)


class Distinct(NamedTuple):
    """Row k has ``values[positions[k]]``. A missing value is None, and a mixed cell a dict."""

    values: list[Any]
    positions: Sequence[int] | Indices


class Frame:
    """Columns by name, which become Polars series only when they are asked for as such.

    Parameters
    ----------
    columns : dict
        Polars series, pandas series, arrays of floats, or lists of Python's own values.
    lines : ndarray
        Where each row stands in its file, or from 1 in its frame.
    """

    def __init__(self, columns: dict[str, Any], lines: Indices) -> None:
        self._columns = columns
        self.lines = lines

    @classmethod
    def concatenate(cls, blocks: Sequence[Self]) -> Self:
        """Join the blocks of a file, whose columns of floats are arrays."""
        if len(blocks) == 1:
            return blocks[0]
        columns: dict[str, Any] = {}
        for name in blocks[0].names:
            parts = [block._columns[name] for block in blocks]
            is_array = isinstance(parts[0], np.ndarray)
            columns[name] = _Chunks(parts) if is_array else pl.concat(parts, rechunk=False)
        return cls(columns, np.concatenate([block.lines for block in blocks]))

    @classmethod
    def of(cls, data: Any, notes: list[str] | None = None) -> Self:
        """Wrap a data frame, one row as a dict, a list of such rows, or a dict of columns."""
        if isinstance(data, pl.LazyFrame):
            data = data.collect()
        if isinstance(data, pl.DataFrame):
            return cls._named(data.columns, data.get_columns(), notes)
        if is_frame(data):
            return cls._named(data.columns.tolist(), [each for _, each in data.items()], notes)
        if not is_records(data):
            raise ValueError(
                "the data must be a pandas or Polars DataFrame, a dict or a list of dicts, "
                f"not {type(data).__name__}"
            )
        columns = _columns_of_records(data)
        return cls._named([*columns], [[*map(plain_value, c)] for c in columns.values()], notes)

    @classmethod
    def of_new_rows(cls, data: Any) -> Self:
        """Like `of`, and quicker for a few rows of pandas, but the columns' types are not kept."""
        is_pandas = is_frame(data) and not isinstance(data, pl.DataFrame)
        if not is_pandas or len(data) > FEW_ROWS:
            return cls.of(data)
        table = data.to_numpy(object, na_value=None)
        columns = [[*map(plain_value, cells)] for cells in table.T.tolist()]
        return cls._named(data.columns.tolist(), columns, None)

    @classmethod
    def _named(cls, labels: Sequence[Any], columns: Sequence[Any], notes: list[str] | None) -> Self:
        names = name_columns(list(map(str, labels)), [] if notes is None else notes)
        n_rows = len(columns[0]) if columns else 0
        return cls(dict(zip(names, columns, strict=True)), np.arange(1, n_rows + 1))

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(self.names)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> pl.Series:
        """Return a column as cells."""
        return as_cells(self.stored(name))

    def stored(self, name: str) -> pl.Series:
        """Return a column in the type that its source gave it."""
        column = self._columns[name]
        if isinstance(column, _ARRAYS):
            return pl.Series(name, self.typed_numbers(name), nan_to_null=True)
        if isinstance(column, list):
            column = from_values(name, column)
        elif not isinstance(column, pl.Series):
            column = from_pandas(name, column)
        elif column.name != name:
            column = column.alias(name)
        self._columns[name] = column
        return column

    def level_orders(self) -> dict[str, list[Any]]:
        """Return the levels of each ordered category. Reading a column forgets pandas' order."""
        dtypes = {name: getattr(column, "dtype", None) for name, column in self._columns.items()}
        return {
            name: [*map(plain_value, dtype.categories)]  # type: ignore[union-attr]
            for name, dtype in dtypes.items()
            if isinstance(dtype, pl.Enum) or getattr(dtype, "ordered", False)
        }

    def is_numeric(self, name: str) -> bool:
        return isinstance(self._columns[name], _ARRAYS) or self.stored(name).dtype.is_numeric()

    def typed_numbers(self, name: str) -> Any:
        """Return a column of numbers or booleans as a sequence, and None for any other."""
        column = self._columns[name]
        if isinstance(column, np.ndarray):
            return column
        if isinstance(column, _Chunks):
            return np.concatenate(column.parts)
        if isinstance(column, list):
            return _numbers_in(column)
        column = self[name]
        if column.dtype.is_decimal() or column.dtype in (pl.Boolean, pl.Int128):
            column = column.cast(pl.Float64)
        return column.to_numpy() if column.dtype.is_numeric() else None

    def distinct(self, name: str) -> Distinct:
        column = self._columns[name]
        if isinstance(column, list) and len(self) <= FEW_ROWS:
            return Distinct(column, range(len(self)))
        cells = self[name]
        if len(self) <= FEW_ROWS:
            return Distinct([*map(_present, cells.to_list())], range(len(self)))
        rows = cells.struct.unnest() if cells.dtype == MIXED else cells.to_frame("cell")
        values = rows.unique(maintain_order=True)
        numbered = values.with_row_index("position")
        matched = rows.join(numbered, rows.columns, nulls_equal=True, maintain_order="left")
        found = values.to_dicts() if cells.dtype == MIXED else values.to_series().to_list()
        return Distinct([*map(_present, found)], matched["position"].to_numpy())

    def select(self, names: Iterable[str]) -> Self:
        return type(self)({name: self._columns[name] for name in names}, self.lines)

    def renamed(self, sources: Mapping[str, str]) -> Self:
        """Return some columns, each under a new name."""
        return type(self)({name: self._columns[old] for name, old in sources.items()}, self.lines)

    def update(self, other: Self) -> None:
        """Replace some columns by those of another frame of the same rows."""
        self._columns |= other._columns

    def filter(self, kept: np.ndarray) -> Self:
        if kept.all():
            return self
        mask = pl.Series(kept)
        columns = {
            name: self.typed_numbers(name)[kept]
            if isinstance(column, _ARRAYS)
            else self.stored(name).filter(mask)
            for name, column in list(self._columns.items())
        }
        return type(self)(columns, self.lines[kept])

    def first_where(self, mask: Any, name: str) -> tuple[int, Any]:
        """Return the line and the value of the column's first cell that the mask marks."""
        row = int(np.argmax(np.asarray(mask, dtype=bool)))
        cell = self[name][row]
        if isinstance(cell, dict):
            cell = cell["number"] if cell["text"] is None else cell["text"]
        return int(self.lines[row]), cell


def is_frame(data: object) -> bool:
    return isinstance(data, pl.DataFrame) or (hasattr(data, "iloc") and hasattr(data, "columns"))


def is_records(data: object) -> bool:
    """Tell whether it is a dict, or a list of dicts."""
    if isinstance(data, list | tuple):
        return bool(data) and all(isinstance(row, Mapping) for row in data)
    return isinstance(data, Mapping) and not hasattr(data, "tocsr")  # A DOK matrix is a dict too.


def _columns_of_records(data: Any) -> Mapping[Any, Any]:
    if not isinstance(data, Mapping):
        names = dict.fromkeys(name for row in data for name in row)
        return {name: [row.get(name) for row in data] for name in names}
    lengths = {len(cells) if _is_column(cells) else None for cells in data.values()}
    if len(lengths) > 1:
        raise ValueError("a dict must hold one value for each column, or columns of equal length")
    return {name: [cell] for name, cell in data.items()} if None in lengths else data


def _is_column(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def _numbers_in(cells: list[Any]) -> list[Any] | None:
    """A form sends its numbers as text, which is taken here if it has only one reading."""
    if _NUMBER_TYPES.issuperset(map(type, cells)):
        return cells
    if all(isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell) for cell in cells):
        return [float(cell or "nan") for cell in cells]
    return None


def _present(value: Any) -> Any:
    return None if isinstance(value, float) and value != value else value
