"""Splitting lines into fields with the standard library, and finding what separates them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from regtune.tables.layout import Row
from regtune.tables.limits import MAX_CELL_CHARACTERS
from regtune.tables.names import loose
from regtune.tables.numbers import looks_like_number

WHITESPACE = " "
ONE_COLUMN = "\x1f"  # a separator that text does not hold
# In order of preference: a comma may be a decimal mark, and the others hardly occur by chance.
_CANDIDATES = ("\t", ";", "|", ",")
_NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", WHITESPACE: "space"}


def describe_separator(separator: str) -> str:
    if separator == ONE_COLUMN:
        return "text"
    return f"{_NAMES.get(separator, repr(separator))}-separated text"


def check_separator(typed: str) -> str:
    """Accept a character or its name."""
    by_name = {name: separator for separator, name in _NAMES.items()}
    separator = (by_name | {"\\t": "\t", "whitespace": WHITESPACE}).get(typed, typed)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise ValueError(f"--sep must be one ASCII character, 'tab' or 'space', not {typed!r}")
    return separator


def split_rows(
    lines: Iterable[str], separator: str, first_line: int = 1, *, strict: bool = False
) -> Iterator[Row]:
    """Yield each record with the number of its first line. A record may span lines."""
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for cells in reader:
            yield Row(line, [cell.strip() for cell in cells])
            line = first_line + reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"line {line} opens a quotation mark that is not properly closed ({error})"
        ) from None


class _Trial(NamedTuple):
    """How well one separator explains a sample."""

    separator: str
    misfits: int  # rows without the commonest number of fields
    share: float  # the share of the rows below any titles that do have it
    numeric: float  # the share of cells that are numbers


def detect_separator(lines: Sequence[str], expected: Sequence[str] = ()) -> str:
    """Return the separator that splits most lines into the same number of fields.

    >>> detect_separator(["a;b", "1,5;2,5"])
    ';'
    """
    if declared := re.fullmatch(r'"?sep=([,;|\t])"?\s*', lines[0]):
        return declared[1]
    if len(expected) == 1 and loose(lines[0].strip('"\n')) == loose(expected[0]):
        below = _best_delimiter(lines[1:])
        if below is None or below.misfits or len(lines) < 3:
            return ONE_COLUMN
    best, spaces = _best_delimiter(lines), _try(lines, WHITESPACE)
    if best is None:
        is_table = spaces.share >= 0.9 or (spaces.share > 0.5 and spaces.numeric > 0.5)
        return WHITESPACE if is_table else ONE_COLUMN
    if spaces.misfits <= best.misfits and spaces.numeric > max(best.numeric, 0.5):
        return WHITESPACE
    return best.separator


def _best_delimiter(lines: Sequence[str]) -> _Trial | None:
    trials = [_try(lines, separator) for separator in _CANDIDATES]
    plausible = [trial for trial in trials if trial.share >= 0.5]
    return min(plausible, key=lambda trial: trial.misfits, default=None)


def _try(lines: Sequence[str], separator: str) -> _Trial:
    records = [row.cells for row in split_rows(lines, separator) if row.filled]
    rows = list(dropwhile(lambda cells: len(cells) == 1, records))
    if not rows:
        return _Trial(separator, len(records), 0.0, 0.0)
    width = Counter(len(cells) for cells in rows if len(cells) > 1).most_common(1)[0][0]
    agreeing = [cells for cells in rows if len(cells) == width]
    sample = [cell for cells in agreeing[-20:] for cell in cells[:50] if cell]
    numeric = sum(
        looks_like_number(cell) and cell[-1].isdigit() and " " not in cell for cell in sample
    )
    misfits, share = len(records) - len(agreeing), len(agreeing) / len(rows)
    return _Trial(separator, misfits, share, numeric / max(len(sample), 1))
