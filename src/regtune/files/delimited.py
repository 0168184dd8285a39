"""CSV, TSV and whitespace-separated tables, read in blocks of lines."""

import re
import sys
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from regtune.common.wording import counted
from regtune.files.frames import Frame
from regtune.files.layout import Layout, find_layout, looks_like_number
from regtune.files.names import check_width
from regtune.files.plain import plain_numbers
from regtune.files.records import Records, Row, read_records
from regtune.files.separators import WHITESPACE, Dialect, find_dialect
from regtune.files.table import NoRows, ReadOptions, Table
from regtune.files.textfile import START, Block, Place, TextFile, read_lines

_SAMPLE_LINES = 400


def open_delimited(text: TextFile, options: ReadOptions, notes: list[str]) -> Table:
    head = text.head(_SAMPLE_LINES + (options.header_row or 0))
    if not head:
        raise NoRows("the data is empty")
    dialect = find_dialect(head, options, notes)
    separator = dialect.separator
    if re.match(r'"?sep=', head[0]):
        head[0] = "\n"
    end = _footer_line(text, separator, options.skip_footer) if options.skip_footer else None
    rows = _first_rows(head if end is None else head[: end - 1], dialect)
    layout = find_layout(rows, options, notes, row_names=separator in (WHITESPACE, "\t"))
    whole = _Part(text, dialect, layout, options, START, end)

    def table_of(part: _Part) -> Table:
        return Table(
            description=f"{dialect}, {text.encoding}",
            columns=list(layout.names.values()),
            blocks=part.blocks,
            has_header=layout.has_header,
            is_laid_out=True,
            row_names=layout.row_names,
            separator=separator,
            code_page=text.code_page,
            advice=text.advice,
            blank_lines=layout.blank_lines,
            notes=notes,
        )

    def split(size: int) -> list[Table]:
        return list(map(table_of, whole.split(size)))

    return replace(table_of(whole), split=split, n_rows=text.estimate_count("\n"))


def _first_rows(head: Sequence[str], dialect: Dialect) -> list[Row]:
    rows: list[Row] = []
    for records in read_records([Block(1, "".join(head))], dialect, is_cut_short=True):
        check_width(records.widths.max())
        rows += records.rows()
    return rows


def _column(records: Records, position: int) -> pl.Series:
    return records.columns([position])


def _footer_line(text: TextFile, separator: str, n_lines: int) -> int:
    """Return the number of the first of the last `n_lines` lines that are not blank."""
    filled = (n for n, line in enumerate(text.lines(), 1) if line.strip(f"{separator} \t\n"))
    return min(deque(filled, maxlen=n_lines), default=1)


@dataclass(frozen=True)
class _Part:
    """The rows from `start` up to the line `end`."""

    text: TextFile
    dialect: Dialect
    layout: Layout
    options: ReadOptions
    start: Place
    end: int | None

    def blocks(self, names: Sequence[str], as_text: Collection[str]) -> Iterator[Frame]:
        positions = {name: position for position, name in self.layout.names.items()}
        numeric = {name: positions[name] for name in names if name not in as_text}
        lines = range(self.layout.first_line, self.end or sys.maxsize)
        for records in read_records(self.text.blocks(self.start, lines), self.dialect):
            self._check_widths(records)
            rows = records[self.layout.find_rows(partial(_column, records), records.lines)]
            if len(rows):
                numbers = plain_numbers(rows, numeric, self.dialect.separator, self.options)
                columns = {
                    name: numbers[name] if name in numbers else _column(rows, positions[name])
                    for name in names
                }
                yield Frame(columns, rows.lines)

    def _check_widths(self, records: Records) -> None:
        """A blank line, a remark and separators at the end of a line are no faults."""
        width = max(self.layout.names) + 1
        if not len(odd := records[records.widths != width]):
            return
        filled = odd.filled_widths()
        is_long = (filled > width) & (not self.layout.has_notes_beside)
        is_short = (odd.widths < width) & (filled > 0)
        for k in np.flatnonzero(is_long | is_short):
            if odd.widths[k] > 1 or looks_like_number(odd.fields[int(odd.starts[k])]):
                raise ValueError(
                    f"line {odd.lines[k]} has {counted(odd.widths[k], 'field')} where the table "
                    f"has {width}; correct the line, or check --sep, --header-row and --skip-footer"
                )

    def split(self, size: int) -> list["_Part"]:
        starts = [s for s in self._record_starts(size) if not self.end or s.line < self.end]
        ends = [*(start.line for start in starts[1:]), self.end]
        return [
            replace(self, start=start, end=end) for start, end in zip(starts, ends, strict=False)
        ]

    def _record_starts(self, size: int) -> Iterator[Place]:
        """Yield places about `size` characters apart that are outside quotation marks."""
        with self.text.open() as file:
            line = self.layout.first_line
            for _ in range(line - 1):
                file.readline()
            place = Place(file.tell(), line)
            while part := read_lines(file, size, line):
                yield place
                line += part.count("\n")
                n_quotes = part.count(self.dialect.quote)
                # After a stray quotation mark, the count may never become even.
                for _ in range(_SAMPLE_LINES):
                    if n_quotes % 2 == 0 or not (more := read_lines(file, 0, line)):
                        break
                    line += 1
                    n_quotes += more.count(self.dialect.quote)
                place = Place(file.tell(), line)
