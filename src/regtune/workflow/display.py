"""Results as text, for a terminal, a notebook or a page. Nothing heavy is imported here."""

import re
import sys
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.console import Console

from regtune.common.notices import diverting

# Control characters would reach the terminal as commands, and direction marks reorder its text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CAPTION_WIDTH = 100


class Section(NamedTuple):
    """A part of a summary: labelled facts or, with a `header`, a table of numbers."""

    title: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    #: For a page: a remark under the table, and a bar from 0 to 1 for each row.
    caption: str = ""
    bars: Sequence[float] = ()
    #: For a page only: the table has a header, but holds no numbers.
    is_text: bool = False
    #: Whether the table could be misread without its caption, so that a terminal needs it too.
    prints_caption: bool = False

    def __str__(self) -> str:
        return "\n".join([printable(self.title), *self.lines()])

    def lines(self) -> Iterator[str]:
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows) if row]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            cells = []
            for position, (cell, width) in enumerate(zip(row, widths, strict=True)):
                padding = " " * (width - cell_len(cell))
                cells.append(padding + cell if self.header and position else cell + padding)
            yield ("  " + "  ".join(cells)).rstrip()
        if self.prints_caption:
            yield from textwrap.wrap(
                printable(self.caption), _CAPTION_WIDTH, initial_indent="  ", subsequent_indent="  "
            )


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey.

    >>> print(printable("\\x1b[31mred"))
    \\x1b[31mred
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def number(value: float) -> str:
    """Write a number with four significant digits, and large whole numbers in full.

    >>> number(0.123456), number(12345.6), number(3e-9)
    ('0.1235', '12,346', '3e-09')
    """
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0:.4g}"


def amount(value: float, unit: str) -> str:
    """Write a number in the unit of its column.

    >>> amount(21400, "$"), amount(0.125, "%"), amount(84.6, "m2"), amount(5, "$…/kg")
    ('$21,400', '12.5%', '84.6 m2', '$5/kg')
    """
    if unit == "%":
        return f"{number(100 * value)}%"
    if "…" in unit:
        return unit.replace("…", number(value))
    is_currency = bool(unit) and unicodedata.category(unit[-1]) == "Sc"
    return unit + number(value) if is_currency else f"{number(value)} {unit}".rstrip()


def ratio(value: float) -> str:
    """Write a ratio with enough digits to tell it from 1.

    >>> ratio(1.000241234), ratio(0.52341)
    ('1.00024', '0.5234')
    """
    return f"{1 + float(f'{value - 1:.2g}'):.12g}" if abs(value - 1) < 0.01 else number(value)


def wants_progress() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def working(label: str, is_shown: bool) -> AbstractContextManager[object]:
    """Show a spinner during work of unknown length."""
    return Console(stderr=True).status(label) if is_shown else nullcontext()


@contextmanager
def noting(only: type[Warning] = Warning, also_shown: Any = ()) -> Iterator[list[str]]:
    """Collect notes, our warnings among them. An error carries them, since they may explain it."""
    notes: list[str] = []

    def take_note(message: str, category: type[Warning]) -> bool:
        if not issubclass(category, only):
            return False
        if message not in notes:
            notes.append(message)
        return not issubclass(category, also_shown)

    with diverting(take_note):
        try:
            yield notes
        except Exception as error:
            for note in notes * (only is Warning):
                error.add_note(note)
            raise
