"""Phrases for notes and error messages."""

from collections.abc import Iterable


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def quoted(value: object, width: int = 60) -> str:
    """Quote a name or a cell, cut to a readable length."""
    text = str(value)
    return f"'{text}'" if len(text) <= width else f"'{text[: width - 3]}...'"


def listed(values: Iterable[object], most: int = 6) -> str:
    """Quote the first few values and count the others.

    >>> listed("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    values = list(values)
    shown = ", ".join(map(quoted, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"
