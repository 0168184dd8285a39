"""Column names: made from header cells, and found from what a user typed."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

from regtune.common.wording import listed, quoted
from regtune.files.limits import MAX_COLUMNS


def positional_name(index: int) -> str:
    return f"column_{index + 1}"


def loose(name: str) -> str:
    """Reduce a name to what stays when case, character width and spacing change."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"the table has {n_columns:,} columns and the limit is {MAX_COLUMNS:,}; "
            "wider data belongs in a LIBSVM file"
        )


def name_columns(cells: Sequence[str], notes: list[str]) -> list[str]:
    """Turn header cells into distinct, printable names.

    >>> name_columns([" a ", "", "a"], [])
    ['a', 'column_2', 'a_2']
    """
    check_width(len(cells))
    wanted = [_tidy(cell) or positional_name(index) for index, cell in enumerate(cells)]
    names = distinct_names(wanted)
    if renamed := [name for name, stem in zip(names, wanted, strict=True) if name != stem]:
        notes.append(f"Columns that repeat an earlier name are called {listed(renamed)}.")
    return names


def distinct_names(wanted: Sequence[str]) -> list[str]:
    """Number the names that repeat an earlier one."""
    taken = set(wanted)
    copies: dict[str, int] = {}
    names = []
    for stem in wanted:
        name = stem
        if stem in copies:
            while name in taken:
                copies[stem] += 1
                name = f"{stem}_{copies[stem]}"
            taken.add(name)
        copies.setdefault(stem, 1)
        names.append(name)
    return names


def _tidy(cell: str) -> str:
    if cell.isascii() and (cell.isalnum() or cell.isidentifier()):
        return cell
    name = re.sub(r"[\x00-\x20\x7f-\xa0\ufeff]+", " ", unicodedata.normalize("NFC", cell)).strip()
    # Polars would take these two forms for patterns that select other columns.
    return f"{name}_" if re.fullmatch(r"\*|\^.*\$", name) else name


class NameIndex:
    """Finds a table's columns: by the exact name, else by the only one that is loosely equal."""

    def __init__(self, columns: Sequence[str], advice: str = "") -> None:
        self._columns = dict.fromkeys(columns)
        self._advice = advice

    @cached_property
    def _by_loose_name(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for column in self._columns:
            index.setdefault(loose(column), []).append(column)
        return index

    def get(self, name: str) -> str | None:
        if name in self._columns:
            return name
        matches = self._by_loose_name.get(loose(name), [])
        return matches[0] if len(matches) == 1 else None

    def find(self, name: str, wanted_by: str) -> str:
        """Return the column, or raise an error that suggests the closest names."""
        if (column := self.get(name)) is not None:
            return column
        close = difflib.get_close_matches(loose(name), self._by_loose_name, cutoff=0.6)
        advice = (
            f"closest: {listed(column for key in close for column in self._by_loose_name[key])}"
            if close
            else f"the columns are {listed(self._columns, most=12)}"
        )
        message = f"the data has no column {quoted(name)} for {wanted_by}; {advice}"
        raise ValueError(f"{message}. {self._advice}" if self._advice else message)

    def find_all(self, lists: Iterable[str], wanted_by: str) -> list[str]:
        """Find the columns of comma-separated lists. A whole name may itself hold commas."""
        names = (name for item in lists for name in ([item] if self.get(item) else item.split(",")))
        return list(dict.fromkeys(self.find(name, wanted_by) for name in names if name.strip()))
