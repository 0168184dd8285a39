"""CSV, TSV and whitespace-separated tables.

The file is read in blocks of lines. Polars parses a block in which every line is one well-formed
record of the right width. It would pad a short row in silence and cannot name a line, so any other
block goes to the standard library's slower reader, which is checked row by row.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from regtune.tables import textfile
from regtune.tables.layout import Layout, Row, find_layout
from regtune.tables.numbers import looks_like_number
from regtune.tables.separators import WHITESPACE, Dialect, find_dialect, split_rows
from regtune.tables.table import Grid, NoRows, ReadOptions, Table, line_numbers
from regtune.tables.textfile import TextFile
from regtune.tables.wording import counted

_SAMPLE_LINES = 400


class _Place(NamedTuple):
    offset: int
    line: int


def open_delimited(text: TextFile, options: ReadOptions, notes: list[str]) -> Table:
    head = text.head(_SAMPLE_LINES + (options.header_row or 0))
    if not head:
        raise NoRows("the data is empty")
    dialect = find_dialect(head, options, notes)
    separator = dialect.separator
    if re.match(r'"?sep=', head[0]):
        head[0] = "\n"
    end = _footer_line(text, separator, options.skip_footer) if options.skip_footer else None
    rows = [row for row in split_rows(head, dialect) if end is None or row.line < end]
    layout = find_layout(rows, options, notes, row_names=separator in (WHITESPACE, "\t"))

    def between(start: _Place, end: int | None) -> Table:
        grids = partial(_read_blocks, text, dialect, layout, start, end)
        return Table(
            description=f"{dialect}, {text.encoding}",
            columns=list(layout.names.values()),
            batches=lambda names: (grid.frame(names) for grid in grids()),
            grids=grids,
            has_header=layout.has_header,
            is_text=True,
            row_names=layout.row_names,
            separator=separator,
            encoding=text.code_page,
            blank_lines=layout.blank_lines,
            notes=notes,
        )

    def split(size: int) -> list[Table]:
        starts = [s for s in _record_starts(text, dialect, layout, size) if not end or s.line < end]
        ends = [*(start.line for start in starts[1:]), end]
        return [between(*span) for span in zip(starts, ends, strict=False)]

    return replace(between(_Place(0, 1), end), split=split, n_rows=text.estimate_count("\n"))


def _record_starts(text: TextFile, dialect: Dialect, layout: Layout, size: int) -> Iterator[_Place]:
    """Yield places about `size` characters apart that are outside quotation marks."""
    with text.open() as file:
        line = layout.first_line
        for _ in range(line - 1):
            file.readline()
        place = _Place(file.tell(), line)
        while part := file.read(size) + file.readline():
            yield place
            line, n_quotes = line + part.count("\n"), part.count(dialect.quote)
            # After a stray quotation mark, the count may never become even.
            for _ in range(_SAMPLE_LINES):
                if n_quotes % 2 == 0 or not (more := file.readline()):
                    break
                line, n_quotes = line + 1, n_quotes + more.count(dialect.quote)
            place = _Place(file.tell(), line)


def _footer_line(text: TextFile, separator: str, n_lines: int) -> int:
    """Return the number of the first of the last `n_lines` lines that are not blank."""
    with text.open() as file:
        filled = (n for n, line in enumerate(file, 1) if line.strip(f"{separator} \t\n"))
        return min(deque(filled, maxlen=n_lines), default=1)


def _read_blocks(
    text: TextFile, dialect: Dialect, layout: Layout, start: _Place, end: int | None
) -> Iterator[Grid]:
    with text.open() as file:
        file.seek(start.offset)
        line = max(start.line, layout.first_line)
        deque(islice(file, line - start.line), maxlen=0)
        while block := textfile.read_block(file)[: end and max(end - line, 0)]:
            parsed = _parse_regular(block, dialect, line, layout)
            yield layout.arrange(parsed or _parse_irregular(block, file, dialect, line, layout))
            line += len(block)


def _parse_regular(
    block: list[str], dialect: Dialect, first_line: int, layout: Layout
) -> Grid | None:
    """Return the block's fields, or None if a line needs a closer look."""
    separator, quote = dialect
    if separator == WHITESPACE:
        block = [" ".join(line.split()) for line in block]
    # Each quoted field becomes one NUL, which must then fill its field alone.
    field, other = f"{quote}([^{quote}]|{quote}{quote})*{quote}", rf"[^\x{ord(separator):02x}]"
    width = re.sub(field, "\0", next(filter(None, block), "")).count(separator) + 1
    # With the separator for a line end, every cell is a row, and a row of "\n" bounds each
    # record. The name "x" keeps Polars from taking the first bytes for a compression mark.
    padded = [line or separator * (width - 1) for line in block]
    text = f"{separator}\n{separator}".join(["x", *padded, ""])
    if "\0" in text or width <= max(layout.names):
        return None
    if quote in text:
        masked = pl.Series(block).str.replace_all(field, "\0")
        if (
            separator == WHITESPACE
            or masked.str.contains(rf"{quote}|{other}\x00|\x00{other}").any()
        ):
            return None
    cells = pl.read_csv(
        text.encode(), separator="\0", eol_char=separator, quote_char=quote, infer_schema=False
    ).to_series()
    starts = np.arange(len(block)) * (width + 1)
    if len(cells) != len(block) * (width + 1) + 1 or cells[starts].ne_missing("\n").any():
        return None
    lines = line_numbers(first_line, len(block))
    return Grid(cells.rechunk(), {k: k for k in range(width)}, starts + 1, lines)


def _parse_irregular(
    block: list[str], rest: Iterator[str], dialect: Dialect, first_line: int, layout: Layout
) -> Grid:
    """Parse row by row. `block` grows by the lines of `rest` that finish its last record."""
    width, n_read = max(layout.names) + 1, 0

    def lines() -> Iterator[str]:
        nonlocal n_read
        for n_read, line in enumerate(chain(block.copy(), rest), 1):
            if n_read > len(block):
                block.append(line)
            yield line.removesuffix("\n") + "\n"

    cells, numbers = [], []
    for row in split_rows(lines(), dialect, first_line):
        record = block[row.line - first_line : n_read]
        if len(record) > 1 or (n_read == len(block) and record[0].count(dialect.quote) % 2):
            # A stray quotation mark would swallow the rows below it.
            deque(split_rows(record, dialect, row.line, strict=True), maxlen=0)
        cells += _fit_to_width(row, width, layout.aside)
        numbers.append(row.line)
        if n_read == len(block):
            break
    texts = pl.Series(cells, dtype=pl.String).replace("", None)
    starts = np.arange(len(numbers)) * width
    return Grid(texts, {k: k for k in range(width)}, starts, pl.Series(numbers))


def _fit_to_width(row: Row, width: int, aside: frozenset[int]) -> list[str]:
    cells = row.cells
    is_remark = len(cells) == 1 and not looks_like_number(cells[0])
    is_long = any(cell and k not in aside for k, cell in enumerate(cells[width:], width))
    if is_long or (len(cells) < width and any(cells) and not is_remark):
        raise ValueError(
            f"line {row.line} has {counted(len(cells), 'field')} where the table has {width}; "
            "correct the line, or check --sep, --header-row and --skip-footer"
        )
    return cells[:width] + [""] * (width - len(cells))
