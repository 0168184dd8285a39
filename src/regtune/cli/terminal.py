"""What the terminal shows: results on standard output, notes and errors on standard error."""

import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple, TypeVar

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

Item = TypeVar("Item")

# Control characters would reach the terminal as commands, and direction marks reorder its text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Section(NamedTuple):
    """A part of a summary: labelled facts or, with a `header`, a table of numbers."""

    title: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()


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


def print_sections(sections: Sequence[Section]) -> None:
    console = Console(soft_wrap=True)
    for position, section in enumerate(sections):
        console.print(Text("\n" * bool(position) + printable(section.title), style="bold"))
        for line in _aligned(section):
            console.print(Text(line))


def _aligned(section: Section) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in (section.header, *section.rows) if row]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for position, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if section.header and position else cell + padding)
        yield ("  " + "  ".join(cells)).rstrip()


def print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        print(f"note: {printable(note)}", file=sys.stderr)


def print_error(message: str) -> None:
    print(f"error: {printable(' '.join(message.splitlines()))}", file=sys.stderr)


def wants_progress() -> bool:
    return sys.stderr.isatty()


def tracked(items: Sequence[Item], label: str) -> Iterable[Item]:
    """Iterate, with a progress bar if a person is watching."""
    from rich.progress import track

    return track(items, label, console=Console(stderr=True)) if wants_progress() else items


def working(label: str) -> AbstractContextManager[object]:
    """Show a spinner during work of unknown length, if a person is watching."""
    return Console(stderr=True).status(label) if wants_progress() else nullcontext()


@contextmanager
def noting() -> Iterator[list[str]]:
    """Collect notes, warnings among them, and print them at the end: they may explain an error."""
    notes: list[str] = []

    def note_warning(message: Warning | str, *_: object, **__: object) -> None:
        if (note := " ".join(str(message).split())) not in notes:
            notes.append(note)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = note_warning
        try:
            yield notes
        finally:
            print_notes(notes)
