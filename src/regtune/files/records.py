"""Delimited text as records of fields, each with its line and its width.

Polars parses RFC 4180 and nothing else, pads a short record in silence, names no line, and spends
kilobytes on each column. So lenient quoting is first put in that form, the lines and the widths are
counted beside it, and it is given the fields as one long column.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from regtune.common.arrays import Indices
from regtune.files.limits import MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS, too_long
from regtune.files.separators import WHITESPACE, Dialect
from regtune.files.textfile import Block

_HEADER = "field\n"


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class Records:
    """Record k starts on ``lines[k]``, and has ``widths[k]`` of the `fields` from ``starts[k]``."""

    #: Text, and null where a field is empty. At least one more null stands at the end.
    fields: pl.Series
    lines: Indices
    starts: Indices
    widths: Indices

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, kept: Any) -> Self:
        return type(self)(self.fields, self.lines[kept], self.starts[kept], self.widths[kept])

    def columns(self, positions: Sequence[int] | Indices) -> pl.Series:
        """Return those columns end to end, with nulls where a record is too short."""
        offsets = np.asarray(positions, np.uint32)[:, None]
        places = offsets + self.starts.astype(np.uint32)
        if (self.widths <= offsets.max(initial=0)).any():
            places[offsets >= self.widths] = len(self.fields) - 1
        return self.fields[pl.Series(places.ravel())]

    def rows(self) -> Iterator[Row]:
        fields = self.fields.fill_null("").str.strip_chars().to_list()
        for line, start, width in zip(self.lines.tolist(), self.starts, self.widths, strict=True):
            yield Row(line, fields[start : start + width])

    def filled_widths(self) -> Indices:
        """Count each record's fields up to the last that is not blank."""
        is_filled = (self.fields.str.strip_chars() != "").fill_null(False).to_numpy()
        ends = np.maximum.accumulate(is_filled * np.arange(1, len(is_filled) + 1))
        return (ends[self.starts + self.widths - 1] - self.starts).clip(0)


def read_records(
    blocks: Iterable[Block], dialect: Dialect, *, is_cut_short: bool = False
) -> Iterator[Records]:
    """Yield the records that end in each block. If `is_cut_short`, the last may never end."""
    begun = Block(0, "")
    for block in blocks:
        joined = Block(begun.line, begun.text + block.text) if begun.text else block
        strict = joined._replace(text=_in_strict_form(joined, dialect))
        records, begun = _parse(strict, dialect)
        if len(begun.text) > MAX_LINE_CHARACTERS:
            raise ValueError(f"{too_long(begun.line)}; its quotation marks may not be closed")
        if len(records):
            yield records
    if begun.text and not is_cut_short:
        raise _unclosed(begun.line)


def _parse(block: Block, dialect: Dialect) -> tuple[Records, Block]:
    """Return the records that end in the block, and the start of one that does not."""
    # The header keeps Polars from taking the first bytes for a compression mark.
    buffer = io.BytesIO(f"{_HEADER}{block.text}\n".encode())
    content = np.frombuffer(buffer.getbuffer(), np.uint8)[len(_HEADER) : -1]
    line_ends = np.flatnonzero(content == ord("\n"))
    is_field_end = content == ord(dialect.separator)
    is_field_end[line_ends] = True
    if dialect.quote in block.text:
        is_field_end &= ~np.logical_xor.accumulate(content == ord(dialect.quote))
    field_ends = np.flatnonzero(is_field_end)
    last_lines = np.flatnonzero(is_field_end[line_ends])
    # Each record's first byte, field and line, and last those of what follows the records.
    offsets = np.append(0, line_ends[last_lines] + 1)
    starts = np.searchsorted(field_ends, offsets)
    lines = block.line + np.append(0, last_lines + 1)
    rest = Block(int(lines[-1]), content[offsets[-1] :].tobytes().decode())

    content[field_ends] = ord("\n")
    content[offsets[-1] :] = ord("\n")
    del content  # While it is shared, the buffer would have to be copied.
    fields = pl.read_csv(
        buffer.getvalue(), separator=dialect.separator, quote_char=dialect.quote, infer_schema=False
    ).to_series()
    if offsets[-1] > MAX_CELL_CHARACTERS:
        for position in (fields.str.len_chars() > MAX_CELL_CHARACTERS).arg_true():
            raise too_long(lines[np.searchsorted(starts, position, side="right") - 1])
    return Records(fields.rechunk(), lines[:-1], starts[:-1], np.diff(starts)), rest


def _in_strict_form(block: Block, dialect: Dialect) -> str:
    """Take spaces off quoted fields, and quote the fields that hold a mark, as 5" does."""
    text = block.text
    quote = dialect.quote
    if dialect.separator == WHITESPACE:
        text = "\n".join(" ".join(filter(None, re.split("[ \t]+", s))) for s in text.split("\n"))
    if quote not in text:
        return text
    ends = rf"\x{ord(dialect.separator):02x}\n"
    opened = f"{quote}(?:[^{quote}]|{quote}{quote})*"
    strict = rf"\A(?:(?:{opened}{quote}|[^{quote}{ends}]*)[{ends}])*(?:{opened})?\z"
    if pl.Series([text]).str.contains(strict).item():
        return text
    spaces = "" if dialect.separator == WHITESPACE else " *"
    lenient = (
        rf"(?<![^{ends}])(?:{spaces}(?P<quoted>{opened}+(?:{quote}|\Z)){spaces}(?![^{ends}])"
        rf"|[^{quote}{ends}]*+{quote}[^{ends}]*)"
    )
    return re.sub(lenient, partial(_requote, quote=quote, first_line=block.line), text)


def _requote(field: re.Match[str], quote: str, first_line: int) -> str:
    if field["quoted"]:
        return field["quoted"]
    if field[0].lstrip().startswith(quote) and field[0].count(quote) == 1:
        raise _unclosed(first_line + field.string.count("\n", 0, field.start()))
    return quote + field[0].replace(quote, 2 * quote) + quote


def _unclosed(line: int) -> ValueError:
    return ValueError(f"line {line} opens a quotation mark that is not properly closed")
