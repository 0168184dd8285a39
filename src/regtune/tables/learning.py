"""What the training rows add to the columns: levels, decimal marks, ranges and shares of gaps."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from regtune.common.arrays import Floats
from regtune.common.levels import TRUTH, spell, tidy
from regtune.common.wording import quoted
from regtune.files.frames import Frame
from regtune.files.limits import MAX_LEVELS
from regtune.files.missing import MISSING_TEXT
from regtune.tables.columns import FEATURE, Column, label_type_of
from regtune.tables.dates import has_typed_dates, learn_date
from regtune.tables.reading import Reader
from regtune.tables.values import GAP, Values, are_none, of_kind

_TEXT_TYPES = (pl.String, pl.Categorical)
#: A code lies further from the real values than so many times their range.
_SPANS_APART = 2
_MISSING_CODE = re.compile(r"-9|-?9{2,}(\.9+)?")


def learn_values(frame: Frame, columns: Sequence[Column], reader: Reader) -> Values:
    """Read training rows. The result's `features` are the columns with what the rows showed."""
    features = tuple(_with_checked_levels(frame, column, reader) for column in columns)
    values = reader.values(frame, features)
    numbers = with_ranges(of_kind(features, "number"), values.numbers, reader)
    others = [*of_kind(features, "category"), *of_kind(features, "text")]
    is_gap = np.hstack([values.codes == GAP, are_none(values.texts)])
    gaps = is_gap.mean(axis=0).tolist()
    others = [replace(column, gaps=share) for column, share in zip(others, gaps, strict=True)]
    learned = {column.name: column for column in (*numbers, *others)}
    return replace(values, features=tuple(learned[column.name] for column in features))


def learn_dates(
    frame: Frame, names: Sequence[str], reader: Reader, date_format: str | None = None
) -> Values:
    """Read columns of dates as features."""
    columns = []
    for name in names:
        column = Column(name, "date")
        if not has_typed_dates(frame[name]):
            text = reader.keys(frame[name], MISSING_TEXT)
            lines = frame.lines[text.is_not_null().to_numpy()]
            column = learn_date(text.drop_nulls(), lines, date_format)
        columns.append(column)
    values = learn_values(frame, columns, reader)
    return replace(values, features=tuple(replace(c, decimal=None) for c in values.features))


def _with_checked_levels(frame: Frame, column: Column, reader: Reader) -> Column:
    if column.kind != "category":
        return column
    column = with_levels(frame, column, reader)
    if column.order:
        column = _in_order(column)
    if len(column.levels) > MAX_LEVELS:
        raise ValueError(
            f"column {quoted(column.name)} has {len(column.levels):,} levels and the limit is "
            f"{MAX_LEVELS:,}; pass it to --drop or --text"
        )
    return column


def _in_order(column: Column) -> Column:
    """Return it with an order of just its levels, or with none unless that places them all."""
    found = dict.fromkeys(map(column.find_level, column.order))
    order = tuple(column.levels[position] for position in found if position is not None)
    return replace(column, order=order if len(order) == len(column.levels) else ())


def with_levels(frame: Frame, column: Column, reader: Reader) -> Column:
    """Return a category with the levels that the rows have, and their type."""
    cells = frame.distinct(column.name).values
    named = [(cell, name) for cell in cells if (name := reader.name_of(cell)) is not None]
    levels = {name: name for _, name in named}
    if column.role != FEATURE:  # A predicted label is written as the file wrote it.
        levels |= {name: tidy(cell) for cell, name in named if name in TRUTH and type(cell) is str}
    codes = {
        spell(cell["number"]): name
        for cell, name in named
        if isinstance(cell, dict) and cell["number"] is not None and spell(cell["number"]) != name
    }
    is_text = reader.has_types and frame[column.name].dtype in _TEXT_TYPES
    return replace(
        column,
        levels=tuple(sorted(levels.values())),
        value_labels=tuple(sorted(codes.items())) or column.value_labels,
        label_type="text" if is_text or column.role == FEATURE else label_type_of([*levels]),
        shares=(),
        gaps=None,
    )


def with_ranges(columns: Sequence[Column], matrix: Floats, reader: Reader) -> list[Column]:
    """Return number columns with their decimal marks, their ranges and their shares of gaps."""
    lows, highs = (
        np.where(np.isnan(ends), np.array(None), ends).tolist()
        for ends in (np.fmin.reduce(matrix, axis=0), np.fmax.reduce(matrix, axis=0))
    )
    gaps = np.isnan(matrix).mean(axis=0).tolist()
    marks = reader.numbers.marks
    # A file has one way to write numbers. A frame's columns may come from anywhere.
    usual = reader.numbers.file_mark if reader.is_laid_out else reader.numbers.decimal
    return [
        replace(
            column,
            decimal=marks.get(column.name) or column.decimal or usual,
            low=low,
            high=high,
            gaps=share,
        )
        for column, low, high, share in zip(columns, lows, highs, gaps, strict=True)
    ]


def missing_code_of(column: Column, numbers: Floats) -> float | None:
    """Return a run of nines that recurs, and is the only negative value or far from the others.

    >>> ages = np.array([5, 44, 30, -999, 17, -999])
    >>> missing_code_of(Column("age", "number", low=-999.0, high=44.0), ages)
    -999.0
    """
    for code in column.low, column.high:
        if code is None or not _MISSING_CODE.fullmatch(f"{code:.12g}"):
            continue
        rest = np.unique(numbers[(numbers != code) & ~np.isnan(numbers)])
        if len(rest) < 2 or np.count_nonzero(numbers == code) < 2:
            continue
        if code < 0 <= rest[0] or np.abs(rest - code).min() > _SPANS_APART * np.ptp(rest):
            return code
    return None


def missing_code_notes(values: Values) -> list[str]:
    return [
        f"{_stands_apart(column, code)}; if it marks a missing number, fill those in first."
        for column, numbers in values.each("number")
        if (code := missing_code_of(column, numbers)) is not None
    ]


def _stands_apart(column: Column, code: float) -> str:
    return f"In column {quoted(column.name)}, {code:.12g} stands apart from the other values"


def with_missing_codes(values: Values, reader: Reader, notes: list[str]) -> Values:
    """Make gaps of codes such as -999, in place. The gap's indicator keeps what they may mean."""
    changed = {}
    for column, numbers in values.each("number"):
        while (code := missing_code_of(column, numbers)) is not None:
            numbers[numbers == code] = np.nan
            column = replace(column, missing_codes=(*column.missing_codes, code))
            column = changed[column.name] = with_ranges([column], numbers[:, None], reader)[0]
            notes.append(f"{_stands_apart(column, code)}, and is read as a missing number.")
    return replace(values, features=tuple(changed.get(c.name, c) for c in values.features))
