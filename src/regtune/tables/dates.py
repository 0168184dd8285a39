"""Dates: recognizing them, and putting rows in their order."""

import re
from typing import Any

import polars as pl

from regtune.tables.cells import first_where
from regtune.tables.wording import quoted

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d{2}(:\d{2}(\.\d+)?)?( ?[ap]m)?"
_DAYS = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
    r"\d{1,2}[-/.]\d{1,2}[-/.](\d{4}|\d{2})",
    r"(19|20)\d{2}[-/](0?[1-9]|1[0-2])",
    r"(0?[1-9]|1[0-2])/(19|20)\d{2}",
    r"(19|20)\d{2}[- ]?q[1-4]",
    r"\d{4}年\d{1,2}月(\d{1,2}日)?",
    rf"(\d{{1,2}}\.?[- /]?)?{_MONTH}[- /]?(\d{{4}}|\d{{2}})",
    rf"{_MONTH} \d{{1,2}},? \d{{4}}",
)
_DATE = (
    rf"(?i)^(((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_DAYS)})"
    rf"((,? |T){_CLOCK} ?(Z|UTC|GMT|[+-]\d{{2}}(:?\d{{2}})?)?)?|{_CLOCK})$"
)
DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datum|fecha)($|[\W_]))|[a-z]Date$|日付|年月日")
_NUMBERED_DAYS = ((20_000, 60_000), (19_000_101, 21_001_231))  # spreadsheet serials; YYYYMMDD
_RECENT_DAYS = (36_526, 50_000)

# The formats apply to text whose date separators have all been turned into spaces.
_DAY_FORMATS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %B %Y", "%d %B %y", "%B %d %Y", "%Y %m", "%m %Y", "%B %Y"),
)
_CLOCK_FORMATS = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z")


def holds_dates(text: pl.Series) -> bool:
    """Tell whether a column of tidy text is mostly dates or times of day."""
    return 2 * text.str.contains(_DATE).sum() > text.count()


def holds_numbered_dates(values: pl.Series) -> bool:
    """Tell whether a number column is named as a date and its values could be days."""
    return DATE_NAME.search(values.name) is not None and any(
        values.is_between(low, high).all() for low, high in _NUMBERED_DAYS
    )


def may_be_serial_days(values: pl.Series) -> bool:
    """Tell whether numbers are all what a spreadsheet stores for days from 2000 to 2036."""
    low, high = _RECENT_DAYS
    least: Any = values.min()
    return low <= (least or 0) <= high and values.is_between(low, high).all() and is_whole(values)


def is_whole(values: pl.Series) -> bool:
    return (values == values.floor()).all()


def time_ranks(text: pl.Series, lines: pl.Series, date_format: str | None = None) -> pl.Series:
    """Rank dates from the earliest, equal times equally.

    Several formats may fit, as day-first and month-first do for 01/02/2024. That is an error
    only if they disagree about the order.

    >>> days = pl.Series(["2/1/2024", "31/12/2023", "2/1/2024"])
    >>> time_ranks(days, lines=pl.Series([2, 3, 4])).to_list()
    [2, 1, 2]
    """
    is_first = text.is_first_distinct()  # Parsing is slow, and most dates come many times.
    distinct = text.filter(is_first)
    return text.replace_strict(distinct, _ranks(distinct, lines.filter(is_first), date_format))


def _ranks(text: pl.Series, lines: pl.Series, date_format: str | None) -> pl.Series:
    if date_format:
        readings = [_parse(text, date_format)]
    else:
        spaced = _with_spaces(text)
        readings = [_parse_day(spaced, day_format) for day_format in _DAY_FORMATS]
    best = min(readings, key=pl.Series.null_count)
    if best.has_nulls():
        line, cell = first_where(best.is_null(), text, lines)
        raise ValueError(
            f"line {line}: cannot read {quoted(cell)} in column {quoted(text.name)} as a date; "
            "correct it, or give the format, as in --date-format %d/%m/%Y"
        )
    ranks = best.rank("dense")
    for reading in readings:
        if not reading.has_nulls() and (differs := reading.rank("dense") != ranks).any():
            line, cell = first_where(differs, text, lines)
            raise ValueError(
                f"line {line}: {quoted(cell)} in column {quoted(text.name)} may have the day or "
                "the month first; give the format, as in --date-format %d/%m/%Y or %m/%d/%Y"
            )
    return ranks


def _with_spaces(text: pl.Series) -> pl.Series:
    return (
        text.str.replace(r"(?i)^(\d{4})[- ]?q([1-4])$", "${1} ${2}")  # quarters sort as months do
        .str.replace(r"^(\w+?)[-/.年] ?(\w+?)[-/.月] ?(\d+)日?", "${1} ${2} ${3}")
        .str.replace(r"^(\w+?)[-/年](\d+)月?$", "${1} ${2}")
        .str.replace(r"(\d)T(\d)", "${1} ${2}")
        .str.replace(r" ?(Z|UTC|GMT)$", "+00:00")
        .str.replace_all(",", "")
    )


def _parse_day(text: pl.Series, day_format: str) -> pl.Series:
    """Parse with one order of day, month and year, and any form of the time of day."""
    if "%d" not in day_format:
        text, day_format = text + " 1", day_format + " %d"
    times = pl.Series([None] * len(text), dtype=pl.Datetime("us"))
    for clock_format in _CLOCK_FORMATS:
        if times.has_nulls():
            times = times.fill_null(_parse(text, day_format + clock_format))
    # %Y also accepts one or two digits, which would make 01/02/24 a day in the year 1.
    return times.set((times.dt.year() < 1000).fill_null(False), None)


def _parse(text: pl.Series, date_format: str) -> pl.Series:
    try:
        times = text.str.to_datetime(date_format, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"--date-format {date_format} is not a usable format") from error
    return times.dt.replace_time_zone(None)
