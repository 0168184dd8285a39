"""A level is a value, not a spelling: True matches 1, "01" matches 1, and midnight its date."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import cached_property

TRUTH = {"true": True, "false": False}
_TRUTH_SPELLINGS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# Python refuses to convert thousands of digits, and no code is that long.
_WHOLE = re.compile(r"([+-]?[0-9]{1,100})(\.0+)?")
_FRACTION = re.compile(r"[+-]?([0-9]*\.[0-9]+|[0-9](\.[0-9]+)?e[+-][0-9]+)")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def tidy(text: str) -> str:
    """Compose accents, and collapse spaces and control characters."""
    if text.isascii() and text.isalnum():
        return text
    return _BLANKS.sub(" ", unicodedata.normalize("NFC", text)).strip()


def spell(value: object) -> str:
    """Return the name of a value as a level, whichever program wrote it.

    >>> [spell(value) for value in (3.0, "3.0", "03", "TRUE", " New  York", datetime(2024, 1, 5))]
    ['3', '3', '03', 'true', 'New York', '2024-01-05']
    """
    if isinstance(value, datetime):
        value = in_utc(value)
        if value.time() == time():
            value = value.date()
    text = tidy(str(value))
    if "." in text and (whole := _WHOLE.fullmatch(text)):
        return whole[1]
    return _TRUTH_SPELLINGS.get(text, text)


def in_utc(moment: datetime) -> datetime:
    """Return the time without a zone, so that it compares with any other."""
    return moment if moment.tzinfo is None else moment.astimezone(UTC).replace(tzinfo=None)


def _value_of(name: str) -> Hashable:
    if whole := _WHOLE.fullmatch(name):
        return int(whole[1])
    if _FRACTION.fullmatch(name):
        # Either side may have been stored in single precision.
        return f"{float(name):.6e}"
    if _ISO_DATE.match(name):
        with suppress(ValueError, OverflowError):
            return in_utc(datetime.fromisoformat(name))
    return TRUTH.get(name, name)


class Levels:
    """Finds a level by its name, or else by its value if no other level has that value.

    >>> levels = Levels(["01", "true", "7", "007"])
    >>> [levels.find(value) for value in (True, "007", 7.0, "07", 1)]
    [1, 3, 2, None, None]
    """

    def __init__(self, levels: Iterable[object]) -> None:
        levels = list(levels)
        self._by_name = {spell(level): k for k, level in enumerate(levels)}
        # Levels that differ only in how they are written still find themselves.
        self._by_name |= {level: k for k, level in enumerate(levels) if isinstance(level, str)}

    @cached_property
    def _by_value(self) -> dict[Hashable, int | None]:
        positions: dict[Hashable, int | None] = {}
        for name, position in self._by_name.items():
            value = _value_of(spell(name))
            positions[value] = position if positions.get(value, position) == position else None
        return positions

    def find(self, value: object) -> int | None:
        """Return the position of the level, or None if there is none."""
        if isinstance(value, str) and value in self._by_name:
            return self._by_name[value]
        name = spell(value)
        if name in self._by_name:
            return self._by_name[name]
        return self._by_value.get(_value_of(name))
