"""What every reader of a tabular file takes and returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

# The column of each row's line in the file. Names from files never hold a tab.
LINE = "\tline"
# The fields of a workbook's column of numbers: as labels, and as numbers.
SHOWN, EXACT = "\tshown", "\texact"


def line_numbers(first: int, count: int) -> pl.Series:
    return pl.Series(LINE, np.arange(first, first + count))


class NoRows(ValueError):
    """The file is empty, or has only a header."""


@dataclass(frozen=True)
class ReadOptions:
    """What the user knows about a file. Whatever is None is detected."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    no_header: bool = False
    skip_footer: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    date_format: str | None = None
    quote: str | None = None
    first_index: int | None = None
    # The code page to take, if the file is not in Unicode.
    code_page: str | None = None
    # Column names that the caller will ask for. A row that holds them is the header.
    expected: tuple[str, ...] = ()


@dataclass(frozen=True)
class Grid:
    """A block of text cells in one series, so that a wide table costs what a tall one does."""

    cells: pl.Series
    #: By name or number. A cell stands at its column's position plus its row's start.
    positions: dict[Any, int]
    starts: np.ndarray
    lines: pl.Series

    def stacked(self, names: Sequence[Any]) -> pl.Series:
        """Return the named columns, end to end."""
        offsets = np.array([self.positions[name] for name in names], dtype=np.uint32)
        return self.cells[pl.Series(np.add.outer(offsets, self.starts.astype(np.uint32)).ravel())]

    def frame(self, names: Sequence[str]) -> pl.DataFrame:
        cells, n_rows = self.stacked(names), len(self.lines)
        columns = [cells.slice(k * n_rows, n_rows).alias(name) for k, name in enumerate(names)]
        return pl.DataFrame([*columns, self.lines.alias(LINE)])

    def filter(self, kept: np.ndarray) -> Self:
        return replace(self, starts=self.starts[kept], lines=self.lines.filter(kept))

    @classmethod
    def of(cls, columns: Mapping[Any, pl.Series], lines: pl.Series) -> Self:
        positions = {name: k * len(lines) for k, name in enumerate(columns)}
        cells = pl.concat(columns.values(), rechunk=True)
        return cls(cells, positions, np.arange(len(lines)), lines)


@dataclass(frozen=True)
class Table:
    """An open table, whose cells are not yet interpreted.

    Each call of `batches` reads the rows afresh, as frames of the named columns and `LINE`. A
    column is text unless the format has types. Readers add to `notes`, and to `blank_lines`, which
    hold no rows.
    """

    description: str
    columns: list[str]
    batches: Callable[[Sequence[str]], Iterator[pl.DataFrame]]
    #: Roughly, for a file that is not yet in memory.
    n_rows: float = 0
    has_header: bool = True
    #: Whether the format is one that people lay out, with titles and totals.
    is_text: bool = False
    separator: str | None = None
    encoding: str | None = None
    blank_lines: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    #: The decimal mark to assume if no text shows one.
    decimal: str | None = None
    #: Columns of lists, records or bytes, which options may name but which are no features.
    opaque: Sequence[str] = ()
    #: A first column that the header leaves unnamed.
    row_names: str | None = None
    #: The same rows as `batches`, from a file that has nothing but text.
    grids: Callable[[], Iterator[Grid]] | None = None
    #: Cuts the table into parts of about so many bytes, which other processes can read.
    split: Callable[[int], list["Table"]] | None = None
