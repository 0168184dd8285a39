"""What every reader of a tabular file takes and returns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

# The column of each row's line in the file. Names from files never hold a tab.
LINE = "\tline"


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
    # Column names that the caller will ask for. A row that holds them is the header.
    expected: tuple[str, ...] = ()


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
    blank_lines: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
