"""Dates: recognizing them, and reading them."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from regtune.common.arrays import Floats, Indices
from regtune.common.wording import quoted
from regtune.tables.calendar import SECONDS_A_DAY, as_times
from regtune.tables.columns import Column

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d{2}(:\d{2}(\.\d+)?)?( ?[ap]m)?"
# These apply once `_standardized` has removed the weekday and the signs of other scripts.
_DAYS = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
    r"\d{1,2}[-/.]\d{1,2}[-/.](\d{4}|\d{2})",
    r"(19|20)\d{2}[-/](0?[1-9]|1[0-2])",
    r"(0?[1-9]|1[0-2])/(19|20)\d{2}",
    r"(19|20)\d{2}[- ]?q[1-4]",
    rf"(\d{{1,2}}\.?[- /]?)?{_MONTH}[- /]?(\d{{4}}|\d{{2}})",
    rf"{_MONTH} \d{{1,2}},? \d{{4}}",
    r"\d{1,2}\.?[- ](de )?\pL{3,10}\.?[- ](de )?(19|20)\d{2}",  # a month in any language
)
_DATE = (
    rf"(?i)^(({'|'.join(_DAYS)})((,? |T){_CLOCK} ?(Z|UTC|GMT|[+-]\d{{2}}(:?\d{{2}})?)?)?|{_CLOCK})$"
)
_WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? | ?\(\pL{1,9}\)| ?\p{Han}曜日?"
#: The year before the first of each Japanese era, by its name and its letter.
_ERAS = {"令和": 2018, "R": 2018, "平成": 1988, "H": 1988, "昭和": 1925, "S": 1925}
_ERA_DATE = r"^(?P<era>令和|平成|昭和|[RHS]) ?(?P<year>\d{1,2}|元)(?P<rest>年.*|[./]\d+[./]\d+.*)$"
#: A day without a year is put in a leap year.
_ANY_YEAR = 2000
_REWRITES = {
    r"^(\d{4})(\d{2})(\d{2})[T ](\d{2}):?(\d{2}):?(\d{2})": "${1}-${2}-${3} ${4}:${5}:${6}",
    r"^(\d{4}) ?[年년] ?(\d{1,2}) ?[月월] ?(\d{1,2}) ?[日일]": "${1}-${2}-${3}",
    r"^(\d{4}) ?[年년] ?(\d{1,2}) ?[月월]$": "${1}-${2}",
    r"^(\d{1,2}) ?[月월] ?(\d{1,2}) ?[日일]": f"{_ANY_YEAR}-${{1}}-${{2}}",
}
_SAMPLE = 1_000

DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datum|fecha)($|[\W_]))|[a-z]Date$|日付|年月日")
_NUMBERED_DAYS = ((20_000, 60_000), (19_000_101, 21_001_231))  # spreadsheet serials; YYYYMMDD
_RECENT_DAYS = (36_526, 50_000)

# The formats apply to text whose date separators have all been turned into spaces.
DAY_ORDERS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %B %Y", "%d %B %y", "%B %d %Y", "%Y %m", "%m %Y", "%B %Y"),
)
#: In place of an order, for a spreadsheet's count of days.
SERIAL = "serial"
_SERIAL_OF_1970 = 25_569
_DAYS_A_CENTURY = 36_525
_FIRST_MONTHS = {"Q1": "1", "Q2": "4", "Q3": "7", "Q4": "10"}
_CLOCK_FORMATS = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z")


def holds_dates(text: pl.Series, counts: pl.Series | None = None) -> bool:
    """Tell whether most cells of tidy text, each so often, are dates or times of day."""
    text = text.head(_SAMPLE)
    sizes = text.is_not_null() if counts is None else counts.head(_SAMPLE)
    if not text.str.contains(r"\d\D+\d|\d\d\D|\D\d\d").any():  # Most columns end here, quickly.
        return False
    return 2 * sizes.filter(_standardized(text).str.contains(_DATE)).sum() > sizes.sum()


def holds_numbered_dates(name: str, numbers: Floats) -> bool:
    """Tell whether a number column is named as a date and its values could be days."""
    if not DATE_NAME.search(name):
        return False
    return any(not ((numbers < low) | (numbers > high)).any() for low, high in _NUMBERED_DAYS)


def may_be_serial_days(numbers: Floats) -> bool:
    """Tell whether numbers are all what a spreadsheet stores for days from 2000 to 2036."""
    low, high = _RECENT_DAYS
    if numbers[0] < low or numbers[0] > high:
        return False
    present = numbers[~np.isnan(numbers)]
    return bool(len(present) and (present == present.round().clip(low, high)).all())


def read_dates(text: pl.Series, lines: Indices, date_format: str | None = None) -> pl.Series:
    """Read tidy text without gaps.

    Several formats may fit, as day-first and month-first do for 01/02/2024. That is an error
    only if they disagree about the order.

    >>> dates = read_dates(pl.Series(["2/1/2024", "31/12/2023"]), lines=np.array([2, 3]))
    >>> dates.dt.month().to_list()
    [1, 12]
    """
    is_first = text.is_first_distinct()  # Parsing is slow, and most dates come many times.
    distinct = text.filter(is_first)
    found = _read_distinct(distinct, lines[is_first.to_numpy()], date_format)
    return text.replace_strict(distinct, found)


def _read_distinct(text: pl.Series, lines: Indices, date_format: str | None) -> pl.Series:
    readings = [
        _in_one_span(times) if "%y" in each else times
        for each, times in _readings(text, lines, date_format).items()
    ]
    _refuse_ambiguous(text, lines, [times.rank("dense") for times in readings])
    return readings[0]


def _readings(text: pl.Series, lines: Indices, date_format: str | None) -> dict[str, pl.Series]:
    """By each format that fits all the cells."""
    if date_format:
        parsed = {date_format: _strptime(text, date_format)}
    else:
        spaced = _with_spaces(_standardized(text))
        parsed = {each: _parse_day(spaced, each) for each in DAY_ORDERS}
    _refuse_unread(text, lines, min(parsed.values(), key=pl.Series.null_count))
    return {each: times for each, times in parsed.items() if not times.has_nulls()}


def _refuse_unread(text: pl.Series, lines: Indices, times: pl.Series) -> None:
    for row in times.is_null().arg_true():
        raise ValueError(
            f"line {lines[row]}: cannot read {quoted(text[row])} in column {quoted(text.name)} as "
            "a date; correct it, or give the format, as in --date-format %d/%m/%Y"
        )


def _refuse_ambiguous(text: pl.Series, lines: Indices, readings: list[pl.Series]) -> None:
    for other in readings[1:]:
        for row in (other != readings[0]).arg_true():
            raise ValueError(
                f"line {lines[row]}: {quoted(text[row])} in column {quoted(text.name)} may have "
                "the day or the month first; give the format, as in --date-format %d/%m/%Y or "
                "%m/%d/%Y"
            )


def learn_date(text: pl.Series, lines: Indices, date_format: str | None) -> Column:
    """Return a column that says how its dates are written, from tidy text without gaps."""
    column = Column(text.name, "date")
    if date_format and not _strptime(text.head(_SAMPLE), date_format).has_nulls():
        return replace(column, date_format=date_format)
    if not (numbers := text.cast(pl.Float64, strict=False)).has_nulls():
        _, last_serial = _NUMBERED_DAYS[0]
        if numbers[0] <= last_serial:
            return replace(column, day_order=SERIAL)
        return replace(column, date_format="%Y%m%d")
    rows = text.is_first_distinct().arg_true().to_numpy()
    rows = rows[:: 1 + len(rows) // _SAMPLE]
    readings = _readings(text[rows], lines[rows], None)
    _refuse_ambiguous(text[rows], lines[rows], [*readings.values()])
    return replace(column, day_order=next(iter(readings)))


def read_days(text: pl.Series, lines: Indices, column: Column) -> Floats:
    """Read tidy text without gaps as the column's training rows were read, or else as ISO 8601."""
    if not (column.date_format or column.day_order):  # The training rows had typed dates.
        column = learn_date(text, lines, None)
    is_first = text.is_first_distinct()
    distinct = text.filter(is_first)
    times = _parse_as(distinct, column)
    if times.has_nulls():
        times = times.fill_null(_parse_as(distinct, Column("", "date", day_order=DAY_ORDERS[0])))
    _refuse_unread(distinct, lines[is_first.to_numpy()], times)
    return as_days(text.replace_strict(distinct, times))


def has_typed_dates(cells: pl.Series) -> bool:
    return cells.dtype in (pl.Date, pl.Datetime)


def as_days(times: pl.Series) -> Floats:
    """Return typed dates as days since 1970, with NaN for a gap."""
    return times.dt.epoch("s").to_numpy() / SECONDS_A_DAY


def _parse_as(text: pl.Series, column: Column) -> pl.Series:
    if column.day_order == SERIAL:
        days = text.cast(pl.Float64, strict=False).to_numpy() - _SERIAL_OF_1970
        return pl.Series(as_times(days).astype("M8[us]"))
    if column.date_format:
        times = _strptime(text, column.date_format)
    else:
        times = _parse_day(_with_spaces(_standardized(text)), str(column.day_order))
    if "%y" not in str(column.date_format or column.day_order):
        return times
    if column.low is None or column.high is None:
        return _in_one_span(times)
    # Years of two digits take the century that is nearest to the training rows.
    centuries = ((column.low + column.high) / 2 - as_days(times)) / _DAYS_A_CENTURY
    years = pl.Series(100 * np.nan_to_num(centuries).round().astype(int)).cast(pl.String)
    return times.dt.offset_by(years + "y")


def _standardized(text: pl.Series) -> pl.Series:
    """Drop the weekday, and write compact, East Asian and era dates as year-month-day.

    >>> _standardized(pl.Series(["20240105T093000", "令和6年1月5日(金)", "H31.4.30"])).to_list()
    ['2024-01-05 09:30:00', '2024-1-5', '2019.4.30']
    """
    text = text.str.normalize("NFKC").str.replace(_WEEKDAY, "")
    era, year, rest = text.str.extract_groups(_ERA_DATE).struct.unnest()
    if era.count():
        year_of_era = year.replace("元", "1").cast(pl.Int64, strict=False)
        years = era.replace_strict(_ERAS, default=None) + year_of_era
        text = (years.cast(pl.String) + rest).fill_null(text)
    for pattern, rewritten in _REWRITES.items():
        text = text.str.replace(pattern, rewritten)
    return text


def _with_spaces(text: pl.Series) -> pl.Series:
    return (
        text.str.replace(r"(?i)^(\d{4})[- ]?q([1-4])$", "${1} Q${2}")
        .str.replace_many(_FIRST_MONTHS)
        .str.replace(r"^(\w+?)[-/.] ?(\w+?)[-/.] ?(\d+)", "${1} ${2} ${3}")
        .str.replace(r"^(\w+?)[-/](\d+)$", "${1} ${2}")
        .str.replace(r"(\d)T(\d)", "${1} ${2}")
        .str.replace(r" ?(Z|UTC|GMT)$", "+00:00")
        .str.replace_all(",", "")
    )


def _parse_day(text: pl.Series, day_format: str) -> pl.Series:
    """Parse with one order of day, month and year, and any form of the time of day."""
    if "%d" not in day_format:
        text = text + " 1"
        day_format = day_format + " %d"
    times = pl.Series([None] * len(text), dtype=pl.Datetime("us"))
    for clock_format in _CLOCK_FORMATS:
        if times.has_nulls():
            times = times.fill_null(_strptime(text, day_format + clock_format))
    # %Y also accepts one or two digits, which would make 01/02/24 a day in the year 1.
    return times.set((times.dt.year() < 1000).fill_null(False), None)


def _strptime(text: pl.Series, date_format: str) -> pl.Series:
    try:
        times = text.str.to_datetime(date_format, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"--date-format {date_format} is not a usable format") from error
    return times.dt.replace_time_zone(None)


def _in_one_span(times: pl.Series) -> pl.Series:
    """Give years of two digits the century that keeps them closest together: 68 is before 75."""
    years = times.dt.year().drop_nulls().unique().sort().to_numpy()
    if len(years) < 2:
        return times
    steps = np.diff(years)
    if steps.max() <= years[0] + 100 - years[-1]:
        return times
    is_early = (times.dt.year() > years[steps.argmax()]).fill_null(False)
    return times.dt.offset_by("-100y").zip_with(is_early, times)
