"""Finding the header and the first row of data among the top rows of a file or a sheet."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, islice, pairwise
from math import inf

import numpy as np
import polars as pl

from regtune.common.arrays import Indices
from regtune.common.wording import counted
from regtune.files.cells import as_text
from regtune.files.missing import MISSING_NUMBER
from regtune.files.names import check_width, loose, name_columns, positional_name
from regtune.files.records import Row
from regtune.files.table import NoRows, ReadOptions

_PROFILED_COLUMNS = 200
# Digits, with at most a few signs on either side, and no letter or other digits.
_NUMBER_LIKE = re.compile(
    r"(?i)[^\w\s#<>\[]{0,3} ?\d[\d.,'\s]*(e[-+]?\d+)?[^\w\s+:]{0,2}|[-+]?inf(inity)?"
)


def looks_like_number(cell: str) -> bool:
    """Tell whether one cell could be a number under some convention."""
    return _NUMBER_LIKE.fullmatch(cell.strip()) is not None


@dataclass(frozen=True)
class Layout:
    """Where the data starts, and the name of each field that is a column."""

    first_line: int
    names: dict[int, str]
    has_header: bool
    #: Those below the header that have been passed over so far.
    blank_lines: set[int]
    #: Whether what stands to the right of the last column is to be passed over.
    has_notes_beside: bool
    #: The header's first few cells that are words, by field.
    headings: dict[int, str]

    @property
    def row_names(self) -> str | None:
        """Return the first column if the header leaves it unnamed, as R and pandas do."""
        first, name = next(iter(self.names.items()))
        is_unnamed = name == positional_name(first) and first not in self.headings
        return name if self.has_header and is_unnamed else None

    def find_rows(self, field: Callable[[int], pl.Series], lines: Indices) -> np.ndarray:
        """Tell which records of a block are not blank, and refuse those that do not fit."""
        for index in sorted(range(max(self.names)) - self.names.keys()):
            if (filled := ~_is_blank(field(index))).any():
                raise ValueError(
                    f"line {lines[filled][0]} has a value in field {index + 1}, which has no name "
                    "in the header; name the column, or check --sep and --header-row"
                )
        self._refuse_second_header(field, lines)
        is_blank = np.ones(len(lines), dtype=bool)
        for index in self.names:
            is_blank &= _is_blank(field(index))
            if not is_blank.any():
                break
        self.blank_lines.update(lines[is_blank].tolist())
        return ~is_blank

    def _refuse_second_header(self, field: Callable[[int], pl.Series], lines: Indices) -> None:
        is_header = np.ones(len(lines), dtype=bool)
        for index, heading in self.headings.items():
            found = as_text(field(index)).str.contains(rf"^\s*{pl.escape_regex(heading)}\s*$")
            is_header &= found.fill_null(False).to_numpy()
            if not is_header.any():
                return
        if len(self.headings) > 1:
            raise ValueError(
                f"the header repeats on line {lines[is_header][0]}, so the file holds several "
                "tables; delete the repeats, or choose a table with --header-row and --skip-footer"
            )


def _is_blank(cells: pl.Series) -> np.ndarray:
    return as_text(cells).str.contains(r"^[\s\x1a]*$").fill_null(True).to_numpy()


def find_layout(
    rows: Sequence[Row], options: ReadOptions, notes: list[str], *, row_names: bool = False
) -> Layout:
    """Work out the layout from a file's first rows, whose cells are stripped of spaces.

    `row_names` allows a header that is one cell short, as R writes it.
    """
    blank_lines = {row.line for row in rows if not row.filled}
    rows = [row for row in rows if row.filled]
    if not rows:
        raise NoRows("the data is empty")
    check_width(max(len(row.cells) for row in rows))
    header, start = _locate(rows, options)
    body = rows[start:]
    if not body:
        raise NoRows("the data has a header but no rows")
    if options.header_row is None:
        notes += _skipping_notes(rows[:start], header, options)

    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    used = {index for row in body for index, cell in enumerate(row.cells[:width]) if cell}
    if header is None:
        cells = [""] * width
        kept = list(range(min(used, default=0), max(used, default=0) + 1))
    else:
        cells = header.cells
        if row_names and len(cells) == width - 1 and width - 1 in used:
            cells = ["", *cells]
        kept = [index for index, cell in enumerate(cells) if cell or index in used]
    aside = _beside_the_table(header and cells, body)
    if {loose(cells[k]) for k in aside if k < len(cells)} & set(map(loose, options.expected)):
        aside = frozenset()
    if aside:
        notes.append(
            f"Left out as notes beside the table: whatever stands from field {min(aside) + 1} on."
        )
        kept = [index for index in kept if index < min(aside) and (cells[index] or index in used)]
    names = name_columns(cells, notes)
    blank_lines -= set(range(header.line if header else body[0].line))
    columns = {index: names[index] for index in kept}
    words = (k for k in kept if cells[k] and not looks_like_number(cells[k]))
    headings = {k: cells[k] for k in islice(words, 3)}
    return Layout(body[0].line, columns, header is not None, blank_lines, bool(aside), headings)


def _beside_the_table(header: Sequence[str] | None, body: Sequence[Row]) -> frozenset[int]:
    """Find the fields, to the right of the table, that hold a codebook or remarks."""
    named = {index for index, cell in enumerate(header or ()) if cell}
    counts = Counter(index for row in body for index, cell in enumerate(row.cells) if cell)
    gap = next(k for k in count(max(named)) if k not in named and not counts[k]) if named else inf
    full = [index for index, n in counts.items() if 2 * n > len(body) and index < gap]
    end = next(k for k in count(max(full, default=max(counts)) + 1) if k not in named)
    rest = frozenset(index for index in (*counts, *named) if index >= end)
    if not rest or not full:
        return frozenset()
    first = min(rest)
    cells = [cell for row in body for cell in row.cells[first : first + 1] if cell]
    are_remarks = len(set(cells)) == len(cells) > 0 and not any(map(looks_like_number, cells))
    are_unnamed = bool(named) and not rest & named
    if first > end:
        return rest if are_remarks or are_unnamed else frozenset()
    # Without an empty column between, a field too many may as well be a row's stray separator.
    return rest if are_remarks and are_unnamed and first < len(header or ()) else frozenset()


def _skipping_notes(above: Sequence[Row], header: Row | None, options: ReadOptions) -> list[str]:
    notes = []
    if header is None and not options.no_header:
        notes.append(
            "No header was found, so the columns are column_1, column_2 and so on; "
            "--header-row N says that there is one."
        )
    if skipped := [row.line for row in above if row is not header]:
        where = "" if header is None else f"Line {header.line} is the header. "
        notes.append(
            f"{where}Skipped {counted(len(skipped), 'line')} of titles or units, from line "
            f"{skipped[0]}; --header-row changes that."
        )
    return notes


def _locate(rows: Sequence[Row], options: ReadOptions) -> tuple[Row | None, int]:
    """Return the header, if there is one, and the position of the first row of data."""
    if options.header_row is not None:
        for position, row in enumerate(rows):
            if row.line == options.header_row:
                return row, position + 1
        raise ValueError(f"--header-row {options.header_row}: that line is blank or absent")

    profile = _Profile(rows)
    top = next(position for position, row in enumerate(rows) if not profile.is_title(row))
    if options.no_header:
        return None, top
    if (named := _row_with_names(rows, options.expected)) is not None:
        top = named
    elif not profile.is_header(rows[top]):
        # A survey names only the first column of each question. A title does not reach as far.
        if top and profile.is_spanned_by(rows[top - 1]):
            return rows[top - 1], top
        return None, top
    start = top + 1
    while start < len(rows) - 1 and profile.continues_header(rows[start]):
        start += 1
    if named is not None:
        return rows[named], start
    # Codes and group names stand above the real names, and units, which repeat, below them.
    return max(reversed(rows[top:start]), key=_count_names), start


def _row_with_names(rows: Sequence[Row], expected: Sequence[str]) -> int | None:
    """Find the row that holds most of the names. A title may be one name alone."""
    wanted = {loose(name) for name in expected if not looks_like_number(name)}
    if not wanted:
        return None
    widest = max(len(row.filled) for row in rows)
    hits = [
        len(wanted.intersection(map(loose, row.filled))) if 2 * len(row.filled) > widest else 0
        for row in rows[:30]
    ]
    return hits.index(max(hits)) if max(hits) else None


def _count_names(row: Row) -> int:
    return len({cell for cell in row.filled if cell[0] not in "([（"})


def _is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_NUMBER


class _Profile:
    """What rows of data look like, judged from the lower half of a sample."""

    def __init__(self, rows: Sequence[Row]) -> None:
        body = rows[len(rows) // 2 :]
        self.filled = sorted(len(row.filled) for row in body)[len(body) // 2]
        self.width = sorted(len(row.cells) for row in body)[len(body) // 2]
        self.numeric: list[int] = []
        self.levels: dict[int, Counter[str]] = {}
        half = _PROFILED_COLUMNS // 2
        for index in sorted({*range(self.width)[:half], *range(self.width)[-half:]}):
            present = self._cells(body, index)
            if 2 * sum(map(looks_like_number, present)) > len(present):
                self.numeric.append(index)
                continue
            counts = Counter(self._cells(rows, index))
            if 2 * len(counts) < counts.total():
                self.levels[index] = counts
        self._last = rows[-1]

    @staticmethod
    def _cells(rows: Sequence[Row], index: int) -> list[str]:
        cells = (row.cells[index] for row in rows if index < len(row.cells))
        return [cell for cell in cells if not _is_missing(cell)]

    def _above_numbers(self, row: Row) -> tuple[list[str], list[str]]:
        """Split the row's cells in the number columns into numbers and words."""
        cells = [cell for index in self.numeric for cell in self._cells([row], index)]
        numbers = [cell for cell in cells if looks_like_number(cell)]
        return numbers, [cell for cell in cells if not looks_like_number(cell)]

    def _recurring(self, row: Row) -> int:
        """Count the row's cells that are levels of their category column."""
        return sum(
            counts[cell] > 1
            for index, counts in self.levels.items()
            for cell in self._cells([row], index)
        )

    def is_title(self, row: Row) -> bool:
        if 2 * len(row.filled) > self.filled and len(row.cells) >= min(self.width - 1, 3):
            return False
        # A row of data may be nearly empty too, but it has every field and no stray word.
        numbers, words = self._above_numbers(row)
        is_data = not words and (numbers or self._recurring(row))
        names_the_numbers = len(words) == len(self.numeric) > 1
        return not (len(row.cells) >= self.width and (is_data or names_the_numbers))

    def is_spanned_by(self, row: Row) -> bool:
        has_every_field = len(row.cells) == self.width
        return has_every_field and len(row.filled) > 1 and any(row.cells[self.width // 2 :])

    def is_header(self, row: Row) -> bool:
        numbers, words = self._above_numbers(row)
        if words and (len(words) >= len(numbers) or not self._recurring(row)):
            return True
        if not self.numeric:
            return 2 * self._recurring(row) <= len(self.levels)
        # Names may be numbers themselves: years, or the 0, 1, 2 of an unnamed matrix.
        if _counts_up(numbers) and not _counts_up(self._above_numbers(self._last)[0]):
            return True
        has_levels = any(self._cells([row], index) for index in self.levels)
        return has_levels and not self._recurring(row) and all(map(str.isdigit, numbers))

    def continues_header(self, row: Row) -> bool:
        numbers, words = self._above_numbers(row)
        if numbers or self._recurring(row):
            return False
        is_units = all(len(cell) <= 3 or cell[0] in "([（" for cell in row.filled)
        return len(words) >= 2 or (len(words) == 1 and is_units and "" in row.cells)


def _counts_up(cells: Sequence[str]) -> bool:
    if len(cells) < 3 or not all(cell.isdecimal() and len(cell) <= 6 for cell in cells):
        return False
    return all(int(after) == int(before) + 1 for before, after in pairwise(cells))
