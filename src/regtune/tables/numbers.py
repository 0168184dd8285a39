"""Reading the number columns of one file or frame."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from regtune.common.arrays import Floats
from regtune.common.levels import TRUTH
from regtune.common.wording import listed, quoted
from regtune.files.cells import MIXED
from regtune.files.frames import Frame
from regtune.tables.amounts import (
    is_number,
    number_text,
    parse,
    shown_mark,
    split_amounts,
    without_unit,
)
from regtune.tables.columns import Column

_MOST_FAULTS = 10
#: A bare number in a column of percentages is a fraction, up to so many times the largest known.
_FRACTION_ALLOWANCE = 2


class _Written(NamedTuple):
    """A column that is not all typed numbers."""

    #: NaN where a cell is not typed as a number.
    typed: Floats
    #: The other cells, ready for `parse`.
    text: pl.Series
    has_unit: np.ndarray
    #: The decimal mark that its own cells need.
    mark: str | None


@dataclass
class NumberReader:
    """It remembers what earlier columns and blocks have shown, and what it had to assume.

    A column's decimal mark is `decimal` if that is given; else the one that its own cells show;
    else one that other columns show against expectation; else the column's own; else `usual_mark`.
    """

    missing: Sequence[str] = ()
    decimal: str | None = None
    separator: str | None = None
    usual_mark: str | None = None
    #: By column, the mark that it was last read with, if anything spoke for one.
    marks: dict[str, str | None] = field(default_factory=dict)
    notes: dict[tuple[str, str], str] = field(default_factory=dict)
    _shown_marks: set[str] = field(default_factory=set)

    @property
    def file_mark(self) -> str | None:
        if self.decimal or len(self._shown_marks) > 1:
            return self.decimal
        return next(iter(self._shown_marks), self.usual_mark)

    @cached_property
    def _missing_codes(self) -> list[float]:
        if not self.missing:
            return []
        return pl.Series(self.missing).cast(pl.Float64, strict=False).drop_nulls().to_list()

    def read(self, frame: Frame, columns: Sequence[Column], *, lenient: bool = False) -> Floats:
        """Return finite numbers and NaN, or raise an error that names each column's first bad cell.

        If `lenient`, a bad cell is NaN too.
        """
        matrix = np.empty((len(frame), len(columns)), order="F")
        written: dict[int, _Written] = {}
        for position, column in enumerate(columns):
            if (typed := frame.typed_numbers(column.name)) is None:
                written[position] = self._written(frame, column)
            else:
                matrix[:, position] = typed
        faults: dict[str, str] = {}
        for position, column in enumerate(columns):
            try:
                if position in written:
                    matrix[:, position] = self._parse(frame, column, written[position], lenient)
                self._mark_gaps(matrix[:, position], column)
                if column.unit == "%" and not lenient:
                    has_unit = written[position].has_unit if position in written else np.False_
                    self._check_fractions(frame, column, matrix[:, position], ~has_unit)
            except ValueError as error:
                faults[column.name] = str(error)
        if faults:
            raise _one_error(faults)
        if not lenient:
            _refuse_infinite(frame, columns, matrix)
        return matrix

    def is_missing(self, frame: Frame, column: Column) -> np.ndarray:
        """Tell which cells `read` will make NaN, without judging the others."""
        is_nan = np.isnan(self.read(frame, [column], lenient=True)[:, 0])
        if frame.typed_numbers(column.name) is not None or not is_nan.any():
            return is_nan
        cells = self._written(frame, column)
        is_unread = np.isnan(self._parse(frame, column, cells, lenient=True))
        return is_nan & ~(is_unread & cells.text.is_not_null().to_numpy())

    def _written(self, frame: Frame, column: Column) -> _Written:
        cells = frame[column.name]
        typed = np.full(len(frame), np.nan)
        if cells.dtype == MIXED:
            numbers, texts = cells.struct.unnest()
            typed = numbers.to_numpy()
            cells = texts.set(numbers.is_not_null(), None)
        signed = number_text(cells.cast(pl.String), self.missing)
        text = without_unit(signed, column.unit)
        if (mark := shown_mark(text)) and mark != column.decimal:
            self._shown_marks.add(mark)
        return _Written(typed, text, text.ne_missing(signed).to_numpy(), mark)

    def _parse(self, frame: Frame, column: Column, cells: _Written, lenient: bool) -> Floats:
        mark = self.decimal or cells.mark
        if lenient:
            mark = mark or column.decimal
        else:
            mark = self.marks[column.name] = mark or self._assumed_mark(frame, column, cells.text)
        mark = mark or "."
        values = parse(cells.text, mark)
        if values.null_count() > cells.text.null_count():
            words = cells.text.str.to_lowercase()
            values = values.fill_null(words.replace_strict(TRUTH, default=None).cast(pl.Float64))
            if not lenient and (is_stray := values.is_null() & cells.text.is_not_null()).any():
                raise _stray_error(frame, column, cells.text, is_stray, mark)
        numbers = values.to_numpy()
        if column.unit == "%":
            numbers = np.where(cells.has_unit, numbers / 100, numbers)
        return np.where(np.isnan(cells.typed), numbers, cells.typed)

    def _assumed_mark(self, frame: Frame, column: Column, text: pl.Series) -> str | None:
        """For cells that are numbers under either mark."""
        has_switched = len(self._shown_marks) == 1
        mark = self.file_mark if has_switched else column.decimal or self.file_mark
        differs = (parse(text, ".") != parse(text, ",")).fill_null(False)
        if not differs.any():
            return mark
        line, _ = frame.first_where(differs, column.name)
        cell = text.filter(differs)[0]
        # Semicolons are the sign of a decimal comma, and commas between fields of a point.
        if mark is None and (self.separator == "," or (self.separator != ";" and "." in cell)):
            mark = "."
        if mark is None:
            raise ValueError(
                f"line {line}: {quoted(cell)} in column {quoted(column.name)} may have a decimal "
                "mark or a thousands separator; pass --decimal . or --decimal ,"
            )
        had_thousands = column.high is not None and column.high >= 1000
        if mark not in cell and not had_thousands:
            self.notes.setdefault(
                (column.name, "thousands"),
                f"{quoted(cell)} in column {quoted(column.name)} is read as "
                f"{re.sub('[.,]', '', cell)}, with a thousands separator; --decimal changes that.",
            )
        return mark

    def _mark_gaps(self, values: Floats, column: Column) -> None:
        """Numbers such as -999 stand for a missing value, however the file spells them."""
        for code in (*column.missing_codes, *self._missing_codes):
            values[values == code] = np.nan

    def _check_fractions(self, frame: Frame, column: Column, values: Floats, is_bare: Any) -> None:
        """A workbook stores 12.5% as 0.125, and a person may type it as 12.5."""
        sizes = np.where(is_bare, np.abs(values), 0)
        if column.low is None or column.high is None or not (sizes > 0).any():
            return
        if (is_large := sizes > _FRACTION_ALLOWANCE * max(-column.low, column.high)).any():
            line, cell = frame.first_where(is_large, column.name)
            raise ValueError(
                f"line {line}: column {quoted(column.name)} held percentages in training, and "
                f"{quoted(cell)} has no % sign; write the sign, or give a fraction"
            )
        self.notes.setdefault(
            (column.name, "fractions"),
            f"Column {quoted(column.name)} held percentages in training, so a number without the "
            "sign is read as a fraction: 0.5 is 50%.",
        )


def _stray_error(
    frame: Frame, column: Column, text: pl.Series, is_stray: pl.Series, mark: str
) -> ValueError:
    name = quoted(column.name)
    units = split_amounts(text)["unit"]
    has_other_unit = is_stray & (units != "").fill_null(False)
    if column.unit and has_other_unit.any():
        line, cell = frame.first_where(has_other_unit, column.name)
        rivals = units.filter(has_other_unit).unique(maintain_order=True)
        return ValueError(
            f"line {line}: column {name} mixes the units {listed([column.unit, *rivals])}, as in "
            f"{quoted(cell)}; convert them to one, or pass the column to --drop or --categorical"
        )
    line, cell = frame.first_where(is_stray, column.name)
    held = f"numbers in {quoted(column.unit)}" if column.unit else "numbers"
    others = f" (and {is_stray.sum() - 1:,} more)" if is_stray.sum() > 1 else ""
    fix = f"correct it, or pass --na={quoted(str(cell).strip())} to count it as missing"
    if is_number(text.filter(is_stray).head(1)).all():
        fix = f"the column's decimal mark is '{mark}' (see --decimal)"
    return ValueError(
        f"line {line}: column {name} holds {held}, but {quoted(cell)} is not one{others}; {fix}. "
        "If the column holds labels, fit with --categorical"
    )


def _refuse_infinite(frame: Frame, columns: Sequence[Column], matrix: Floats) -> None:
    for position in np.flatnonzero(np.isinf(matrix).any(axis=0)).tolist():
        name = columns[position].name
        line, cell = frame.first_where(np.isinf(matrix[:, position]), name)
        raise ValueError(
            f"line {line}: column {quoted(name)} holds {quoted(cell)}, which is not a finite "
            f"number; correct it, or pass --na={quoted(cell)} to count it as missing"
        )


def _one_error(faults: dict[str, str]) -> ValueError:
    messages = list(faults.values())[:_MOST_FAULTS]
    if others := list(faults)[_MOST_FAULTS:]:
        messages.append(f"{listed(others)} cannot be read either")
    return ValueError(". Also, ".join(messages))
