"""What separates and quotes the fields of a line."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from regtune.files.names import loose
from regtune.files.table import ReadOptions

WHITESPACE = " "
ONE_COLUMN = "\x1f"  # a separator that text does not hold
# Spaces that align columns or group thousands would mislead the sniffer, which also refuses NUL.
_SPACES = re.compile(r"(?<= ) +|(?<=\d) (?=\d{3},\d)|\0")
_NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", WHITESPACE: "space"}


class Dialect(NamedTuple):
    separator: str
    quote: str

    def __str__(self) -> str:
        if self.separator == ONE_COLUMN:
            return "text"
        return f"{_NAMES.get(self.separator, repr(self.separator))}-separated text"


def find_dialect(lines: Sequence[str], options: ReadOptions, notes: list[str]) -> Dialect:
    """Sniff whatever neither the options nor the file's first line declare.

    >>> find_dialect(["a;b", "1,5;2,5"], ReadOptions(), []).separator
    ';'
    """
    import clevercsv  # A quarter of a second, which a data frame need not wait for.

    separator = options.separator and _check_separator(options.separator)
    if declared := re.fullmatch(r'"?sep=([,;|\t])"?\s*', lines[0]):
        separator = separator or declared[1]
    lines = lines[(options.header_row or 1) - 1 :] or lines
    if _heads_the_only_column(lines, options.expected):
        separator = separator or ONE_COLUMN
    tidy = (_SPACES.sub("", line[:2000]).strip(" \n") for line in lines[:100])
    found = clevercsv.Sniffer().sniff("\n".join(filter(None, tidy)), separator or _NAMES)
    quote = options.quote or ("'" if found and found.quotechar == "'" else '"')
    if quote == "'" and not options.quote:
        notes.append("Cells are taken to be in single quotes; --quote changes that.")
    return Dialect(separator or (found and found.delimiter) or ONE_COLUMN, quote)


def _heads_the_only_column(lines: Sequence[str], expected: Sequence[str]) -> bool:
    """Tell whether the one name that is wanted is line 1, and no title above a header."""
    below = (cell for line in lines[1:6] for cell in re.split('[,;|\t\n"]', line))
    names = [loose(lines[0].strip('"\n'))]
    return list(map(loose, expected)) == names and names[0] not in map(loose, below)


def _check_separator(typed: str) -> str:
    """Accept a character or its name."""
    by_name = {name: separator for separator, name in _NAMES.items()}
    separator = (by_name | {"\\t": "\t", "whitespace": WHITESPACE}).get(typed, typed)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise ValueError(f"--sep must be one ASCII character, 'tab' or 'space', not {typed!r}")
    return separator
