"""Reading a whole table into memory.

Text takes several times the memory of the numbers it spells, so a column of plain numbers becomes
floats block by block. The other columns stay text, for the slower rules of `numbers`.
"""

from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
import polars as pl

from regtune.tables.cells import is_missing_number
from regtune.tables.frames import as_cells
from regtune.tables.memory import check_memory
from regtune.tables.numbers import NumberReader
from regtune.tables.table import LINE, Grid, NoRows, Table

_MAYBE_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_MAYBE_DECIMAL_COMMA = r",[0-9]|\.[0-9]{3}\."


def load_columns(
    table: Table, names: Sequence[str], as_text: Collection[str], reader: NumberReader
) -> pl.DataFrame:
    """Return the named columns and `LINE`. Those in `as_text` keep their spelling."""
    check_memory(table.n_rows * len(names))
    plain = PlainNumbers(set(names) - set(as_text), reader)

    # A column may turn out not to be plain after the text of its first blocks is gone.
    while True:
        numbers, others, verdicts = _Columns(table.n_rows), [], set()
        for block in table.batches(names) if table.grids is None else table.grids():
            if isinstance(block, Grid):
                numbers.extend(plain.parse(block, names))
                block = block.frame([name for name in names if name not in plain.names])
            else:
                block = plain.convert(typed_cells(block, as_text))
            if len(block):
                others.append(block)
                verdicts.add(plain.verdict())
        if not others:
            raise NoRows("the data has a header but no rows")
        if len(verdicts) == 1:
            parsed = [name for name in names if name in plain.names] if table.grids else []
            rest = pl.concat(others, rechunk=False)
            return _as_frame(numbers.values(), parsed).hstack(rest) if parsed else rest


class _Columns:
    """Columns of floats that grow in place. Joining blocks at the end would double the memory."""

    def __init__(self, expected_rows: float) -> None:
        self._room, self._n_rows = int(1.1 * expected_rows), 0
        self._matrix = np.empty((0, 0))

    def extend(self, block: np.ndarray) -> None:
        start, end = self._n_rows, self._n_rows + block.shape[1]
        if end > self._matrix.shape[1]:
            larger = np.empty((len(block), max(self._room, end + start)))
            if start:
                larger[:, :start] = self._matrix[: len(block), :start]
            self._matrix = larger
        # A block with fewer columns than the first makes the whole reading void.
        self._matrix[: len(block), start:end], self._n_rows = block, end

    def values(self) -> np.ndarray:
        return self._matrix[:, : self._n_rows]


def _as_frame(matrix: np.ndarray, names: Sequence[str]) -> pl.DataFrame:
    """Each row of the matrix becomes a column, in place."""
    return (
        pl.DataFrame(matrix.T, names, orient="row", nan_to_null=True) if names else pl.DataFrame()
    )


def typed_cells(block: pl.DataFrame, as_text: Collection[str] = ()) -> pl.DataFrame:
    """Reduce every column to numbers, a category or text."""
    if set(block.dtypes) <= {pl.String, pl.Float64, pl.Int64}:
        return block
    return pl.DataFrame([as_cells(column, as_text=column.name in as_text) for column in block])


class PlainNumbers:
    """Converts columns to floats for as long as they hold nothing but unmistakable numbers."""

    def __init__(self, candidates: Collection[str], reader: NumberReader) -> None:
        #: The columns that have been plain so far.
        self.names = set(candidates)
        self._with_decimal_point: set[str] = set()
        self._reader = reader
        self._may_show_commas = reader.usual_mark == ","

    def verdict(self) -> tuple[int, bool]:
        """Return what changes whenever blocks that were converted earlier are in doubt."""
        return len(self.names), self._may_show_commas

    def convert(self, block: pl.DataFrame) -> pl.DataFrame:
        """Return the block with floats in place of its plain columns."""
        texts = {cells.name: cells for cells in block if cells.dtype == pl.String}
        if not texts:
            return block
        matrix = self.parse(Grid.of(texts, block[LINE]), list(texts))
        floats = _as_frame(matrix, [name for name in texts if name in self.names])
        return pl.DataFrame([floats.get_column(cells.name, default=cells) for cells in block])

    def parse(self, grid: Grid, names: Sequence[str]) -> np.ndarray:
        """Return a row for each of the named columns that is still plain, with NaN for missing."""
        names = [name for name in names if name in self.names]
        if not (names and len(grid.lines)):
            return np.empty((len(names), len(grid.lines)))
        if not (self._may_show_commas or "." in self._reader.shown_marks):
            self._may_show_commas = grid.cells.str.contains(_MAYBE_DECIMAL_COMMA).any()
        values, is_plain = self._parse(grid.stacked(names), names)
        self.names.difference_update(compress(names, ~is_plain))
        matrix = values.to_numpy().reshape(len(names), -1)
        return matrix if is_plain.all() else matrix[is_plain]

    def _parse(self, cells: pl.Series, names: list[str]) -> tuple[pl.Series, np.ndarray]:
        """Return the cells as floats, and for each column whether that is their only reading."""
        reader, n_rows = self._reader, len(cells) // len(names)

        def columns_at(positions: pl.Series) -> np.ndarray:
            return np.bincount(positions.to_numpy() // n_rows, minlength=len(names)) > 0

        values = cells.cast(pl.Float64, strict=False)
        is_plain = np.ones(len(names), dtype=bool)
        if values.null_count() > cells.null_count():
            cells = cells.str.strip_chars()
            values = cells.cast(pl.Float64, strict=False)
            unread = (values.is_null() & cells.is_not_null()).arg_true()
            is_plain = ~columns_at(unread.filter(~is_missing_number(cells[unread], reader.missing)))
            # A column with no number at all may hold labels such as "+" and "-", or "None".
            is_plain &= ~columns_at(unread) | columns_at(values.is_not_null().arg_true())
        is_open = is_plain & [name not in self._with_decimal_point for name in names]
        if is_open.any():
            dotted = (cells.str.contains(".", literal=True) & values.is_not_null()).arg_true()
            dotted = dotted.filter(is_open[dotted.to_numpy() // n_rows])
            has_point = columns_at(dotted.filter(~cells[dotted].str.contains(_MAYBE_THOUSANDS)))
            has_point &= reader.decimal != ","
            self._with_decimal_point.update(compress(names, has_point))
            if has_point.any():
                reader.shown_marks.add(".")
            if not self._takes_points():
                is_plain &= has_point | ~columns_at(dotted)
        return values, is_plain

    def _takes_points(self) -> bool:
        """Tell whether 1.234 is a fraction whatever else the file holds."""
        reader = self._reader
        if reader.decimal:
            return reader.decimal == "."
        return reader.separator != ";" and ("." in reader.shown_marks or not self._may_show_commas)
