"""What every reader of a tabular file takes and returns."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from regtune.common.wording import listed
from regtune.files.cells import MIXED
from regtune.files.frames import Frame
from regtune.files.memory import check_memory
from regtune.files.names import NameIndex

Blocks = Callable[[Sequence[str], Collection[str]], Iterator[Frame]]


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
class Table:
    """An open table. Readers add to `notes`, and to `blank_lines`, which hold no rows."""

    description: str
    columns: list[str]
    #: Reads the rows afresh, as blocks of the named columns, none empty. A format without types
    #: gives text, or numbers where that is all a column can be. The second argument names the
    #: columns that must keep their spelling.
    blocks: Blocks
    #: Roughly, for a file that is not yet in memory.
    n_rows: float = 0
    has_header: bool = True
    #: Whether people type into the format, with titles and totals, and with "NA" for a gap.
    is_laid_out: bool = False
    #: The separator of a text file. Only such a file has no types.
    separator: str | None = None
    #: That of a text file that is not in Unicode.
    code_page: str | None = None
    #: What to add to the message about a name that is not found.
    advice: str = ""
    blank_lines: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    #: Columns such as lists and bytes, which options may name but which are no features.
    opaque: Sequence[str] = ()
    #: A first column that the header leaves unnamed.
    row_names: str | None = None
    #: By column, the levels of an ordered category.
    orders: dict[str, list[Any]] = field(default_factory=dict)
    #: Cuts the table into parts of about so many bytes, which other processes can read.
    split: Callable[[int], list["Table"]] | None = None

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex([*self.columns, *self.opaque], self.advice)

    def read(self, names: Sequence[str], as_text: Collection[str] = ()) -> Frame:
        """Return all the rows of the named columns."""
        check_memory(self.n_rows * len(names))
        if not (blocks := list(self.blocks(names, as_text))):
            raise NoRows("the data has a header but no rows")
        # A column may turn out to hold more than numbers after the text of earlier blocks is gone.
        if unlike := [name for name in names if len({b.is_numeric(name) for b in blocks}) > 1]:
            for block, texts in zip(blocks, self.blocks(unlike, set(unlike)), strict=False):
                block.update(texts)
        return Frame.concatenate(blocks)


def in_one_block(frame: Frame) -> Blocks:
    return lambda names, as_text: iter([frame.select(names)] if len(frame) else [])


def open_frame(data: Any, description: str, notes: list[str]) -> Table:
    frame = Frame.of(data, notes)
    if not len(frame):
        raise NoRows("the data is empty")
    dtypes = data.dtypes if isinstance(data, pl.DataFrame) else ()
    opaque = opaque_columns(dict(zip(frame.names, dtypes, strict=False)), notes)
    is_unnamed = hasattr(data, "dtypes") and str(data.columns[0]) == ""
    return Table(
        description,
        [name for name in frame.names if name not in opaque],
        in_one_block(frame),
        notes=notes,
        opaque=opaque,
        row_names=frame.names[0] if is_unnamed else None,
        orders=frame.level_orders(),
    )


def opaque_columns(dtypes: dict[str, pl.DataType], notes: list[str]) -> list[str]:
    """Return the columns that do not hold one value a row, and name them in a note."""
    names = [
        name
        for name, dtype in dtypes.items()
        if (dtype.is_nested() and dtype != MIXED) or dtype == pl.Binary
    ]
    if names:
        notes.append(f"Left out as lists, records or bytes: {listed(names)}.")
    return names
