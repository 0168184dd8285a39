"""Typing the columns of a text file that can only be numbers.

Text takes several times the memory of the numbers it spells, so this is done block by block. All
columns are parsed end to end, so that a wide table costs what a tall one does. Whatever needs a
second look, such as 01002, $5 or 2,5, stays text.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from regtune.common.arrays import Floats, Indices
from regtune.files.missing import is_missing_number
from regtune.files.records import Records
from regtune.files.table import ReadOptions

_FIRST_ROWS = 20
_LEADING_ZERO = r"^\s*0[0-9]+\s*$"
_MAYBE_THOUSANDS = r"^\s*[+-]?[1-9][0-9]{0,2}\.[0-9]{3}\s*$"
#: One number that is no number under a decimal point: 2,5 and 0,125 and 1.234,567, but not 1,234.
_DECIMAL_COMMA = r"^\D*([0-9. ]+,([0-9]{1,2}|[0-9]{4,})|0,[0-9]+|[0-9]+\.[0-9]{3}[.,][0-9.,]+)\D*$"


def plain_numbers(
    records: Records, positions: dict[str, int], separator: str, options: ReadOptions
) -> dict[str, Floats]:
    """Return the numbers, NaN where missing, of those of the named columns that are plain."""
    columns = np.array(list(positions.values()), dtype=int)
    # The first rows rule out most columns of words, which are slow to tell from missing values.
    _, starts_with_words = _Stack.of(records[:_FIRST_ROWS], columns).parse(options.missing)
    names = list(compress(positions, ~starts_with_words))
    cells = _Stack.of(records, columns[~starts_with_words])
    matrix, has_words = cells.parse(options.missing)
    is_plain = ~has_words
    # A column with no number at all may hold labels such as "+" and "-", or "None".
    lacks_numbers = np.isnan(matrix).all(axis=1)
    is_plain[lacks_numbers] &= ~cells.take(lacks_numbers).matches(".").any(axis=1)
    is_whole = ~(np.floor(matrix) < matrix).any(axis=1)
    is_plain[is_whole] &= ~cells.take(is_whole).matches(_LEADING_ZERO).any(axis=1)

    if options.decimal == ",":
        is_plain &= ~cells.matches(r"\.").any(axis=1)
    elif options.decimal is None:
        others = _Stack.of(records, columns[starts_with_words]), cells.take(has_words)
        if any(each.matches(_DECIMAL_COMMA).any() for each in others):
            # Whole numbers too stay text, so that the column's other blocks are read again.
            is_plain &= cells.shows_point()
        elif separator == ";":  # It is the sign of a decimal comma.
            is_plain &= cells.shows_point() | ~cells.matches(r"\.").any(axis=1)

    return dict(compress(zip(names, matrix, strict=True), is_plain))


class _Stack(NamedTuple):
    """Columns of text, end to end. A result has a row for each of them."""

    cells: pl.Series
    n_rows: int

    @classmethod
    def of(cls, records: Records, positions: Indices) -> Self:
        return cls(records.columns(positions), len(records))

    def take(self, kept: np.ndarray) -> Self:
        cells = self.cells.filter(kept.repeat(self.n_rows)) if kept.any() else self.cells.clear()
        return type(self)(cells, self.n_rows)

    def matches(self, pattern: str) -> np.ndarray:
        if self.cells.is_empty():
            return np.zeros((0, self.n_rows), dtype=bool)
        return self._by_column(self.cells.str.contains(pattern).fill_null(False))

    def shows_point(self) -> np.ndarray:
        """Tell which columns have a point that cannot separate thousands."""
        return (self.matches(r"\.[0-9]") & ~self.matches(_MAYBE_THOUSANDS)).any(axis=1)

    def parse(self, missing: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers, and which columns have a cell that is neither one nor missing."""
        values = self.cells.cast(pl.Float64, strict=False)
        has_words = np.zeros(len(values) // self.n_rows, dtype=bool)
        if values.null_count() > self.cells.null_count():
            values = self.cells.str.strip_chars().cast(pl.Float64, strict=False)
            unread = (values.is_null() & self.cells.is_not_null()).arg_true()
            words = unread.filter(~is_missing_number(self.cells[unread], missing))
            has_words[words.to_numpy() // self.n_rows] = True
        return self._by_column(values), has_words

    def _by_column(self, values: pl.Series) -> np.ndarray:
        return values.to_numpy().reshape(-1, self.n_rows)
