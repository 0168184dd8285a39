"""Reading a whole table into memory.

Text takes several times the memory of the numbers it spells, so a column of plain numbers becomes
floats block by block. The other columns stay text, for the slower rules of `numbers`.
"""

from collections.abc import Collection, Sequence

import polars as pl

from regtune.tables.cells import is_missing_number
from regtune.tables.frames import as_cells
from regtune.tables.memory import check_memory
from regtune.tables.numbers import NumberReader
from regtune.tables.table import Table

_MAYBE_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"


def load_columns(
    table: Table, names: Sequence[str], as_text: Collection[str], reader: NumberReader
) -> pl.DataFrame:
    """Return the named columns and `LINE`. Those in `as_text` keep their spelling."""
    check_memory(table.n_rows * len(names))
    plain = PlainNumbers(set(names) - set(as_text), reader)

    def read() -> list[pl.DataFrame]:
        return [plain.convert(typed_cells(block, as_text)) for block in table.batches(names)]

    blocks = read()
    if not any(map(len, blocks)):
        raise ValueError("the data has a header but no rows")
    if blocks[0].schema != blocks[-1].schema:
        # A column turned out not to be plain after the text of its first blocks was gone.
        blocks.clear()
        blocks = read()
    return pl.concat(blocks, rechunk=False)


def typed_cells(block: pl.DataFrame, as_text: Collection[str] = ()) -> pl.DataFrame:
    """Reduce every column to numbers, a category or text."""
    if set(block.dtypes) <= {pl.String, pl.Float64, pl.Int64}:
        return block
    return pl.DataFrame([as_cells(column, as_text=column.name in as_text) for column in block])


class PlainNumbers:
    """Converts columns to floats for as long as they hold nothing but unmistakable numbers."""

    def __init__(self, candidates: Collection[str], reader: NumberReader) -> None:
        self._candidates = set(candidates)
        self._with_decimal_point: set[str] = set()
        self._reader = reader

    def convert(self, block: pl.DataFrame) -> pl.DataFrame:
        texts = [
            cells for cells in block if cells.name in self._candidates and cells.dtype == pl.String
        ]
        floats = pl.DataFrame(texts).cast(pl.Float64, strict=False)
        converted = {}
        for cells, values in zip(texts, floats, strict=True):
            if values.null_count() > cells.null_count():
                cells = cells.str.strip_chars()
                values = cells.cast(pl.Float64, strict=False)
            if self._is_plain(cells, values):
                converted[cells.name] = values
            else:
                self._candidates.remove(cells.name)
        return pl.DataFrame([converted.get(cells.name, cells) for cells in block])

    def _is_plain(self, cells: pl.Series, values: pl.Series) -> bool:
        if values.null_count() > cells.null_count():
            unread = cells.filter(values.is_null())
            # A column with no number at all may hold labels such as "+" and "-", or "None".
            if not values.count() or not is_missing_number(unread, self._reader.missing).all():
                return False
            cells = cells.filter(values.is_not_null())
        if cells.name in self._with_decimal_point:
            return True
        dotted = cells.filter(cells.str.contains(".", literal=True))
        if dotted.is_empty():
            return True
        if self._reader.decimal == "," or dotted.str.contains(_MAYBE_THOUSANDS).all():
            return self._reader.decimal == "."
        self._with_decimal_point.add(cells.name)
        self._reader.shown_marks.add(".")
        return True
