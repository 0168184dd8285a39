"""Numbers as people write them: decimal commas, thousands separators, units."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from regtune.tables.cells import first_where, is_missing_number
from regtune.tables.wording import listed, quoted

_CURRENCY = "$€£¥￥₹₩"
_PLAIN_FORMS = dict(zip("０１２３４５６７８９．，＋－−％’", "0123456789.,+--%'", strict=True))
_DIGITS = r"[+-]?[.,]?[0-9](?:[0-9.,' ]*[0-9])?"
_WITH_UNIT = (
    rf"^(?:[+-]?([{_CURRENCY}]) ?{_DIGITS}|{_DIGITS} ?([\p{{L}}%°℃㎡²³/{_CURRENCY}]{{1,8}}))$"
)
_AMOUNT = rf"[{_CURRENCY}]?[.,]?[0-9][0-9.,' ]*[%{_CURRENCY}]?"
_ACCOUNTING_NEGATIVE = rf"^(?:\(({_AMOUNT})\)|({_AMOUNT})-)$"
# Thousands come in threes, or in the Indian twos before a last three.
_GROUPED = {
    ".": r"^[+-]?[1-9][0-9]{0,2}((,[0-9]{2})*(,[0-9]{3})+|([ '][0-9]{3})+)(\.[0-9]*)?$",
    ",": r"^[+-]?[1-9][0-9]{0,2}((\.[0-9]{3})+|([ '][0-9]{3})+)(,[0-9]*)?$",
}
_FIRST_CELLS = 100
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER_LIKE = re.compile(
    rf"[-+−]?[{_CURRENCY}]?[-+]?[.,]?\d[\d.,'\s]*(e[-+]?\d+)?\s?[%{_CURRENCY}]?|[-+]?inf(inity)?",
    re.IGNORECASE,
)


def looks_like_number(cell: str) -> bool:
    """Tell whether one cell could be a number under some convention."""
    signed = re.sub(_ACCOUNTING_NEGATIVE, r"-\1\2", cell.strip())
    return _NUMBER_LIKE.fullmatch(signed) is not None


def parse(text: pl.Series, mark: str) -> pl.Series:
    """Parse text with the given decimal mark; what is no number becomes null.

    >>> parse(pl.Series(["1.234,5", "1 234", "1.5"]), ",").to_list()
    [1234.5, 1234.0, None]
    """
    if (values := _parse_ungrouped(text, mark)) is not None:
        return values
    cell = pl.first()
    ungrouped = cell.str.replace_all(f"[{_OTHER_MARK[mark]} ']", "")
    digits = pl.when(cell.str.contains(_GROUPED[mark])).then(ungrouped).otherwise(cell)
    if mark == ",":
        digits = digits.str.replace_many({",": ".", ".": ","})
    return text.to_frame().select(digits.cast(pl.Float64, strict=False)).to_series()


def _parse_ungrouped(text: pl.Series, mark: str) -> pl.Series | None:
    """The common case, many times as fast: every cell is a number, without separators."""
    if text.str.contains(_OTHER_MARK[mark], literal=True).any():
        return None
    dotted = text if mark == "." else text.str.replace(",", ".", literal=True)
    values = dotted.cast(pl.Float64, strict=False)
    return values if values.null_count() == text.null_count() else None


def shown_mark(text: pl.Series) -> str | None:
    """Return the decimal mark that more cells need, or None if no cell needs either."""
    first = text.head(_FIRST_CELLS)
    if len(first) < len(text):
        mark = shown_mark(first)
        if mark and _parse_ungrouped(text, mark) is not None:
            return mark
    balance = parse(text, ",").null_count() - parse(text, ".").null_count()
    return None if balance == 0 else "." if balance > 0 else ","


def is_number(text: pl.Series) -> pl.Series:
    """Tell which cells are numbers under either decimal mark."""
    return parse(text, ".").is_not_null() | parse(text, ",").is_not_null()


def number_text(cells: pl.Series, missing: Sequence[str] = (), unit: str = "") -> pl.Series:
    """Prepare text for `parse`: ASCII digits, a leading sign, no unit, null where missing.

    >>> number_text(pl.Series(["($1,200)", "$3-", "$４", "?"]), unit="$").to_list()
    ['-1,200', '-3', '4', None]
    """
    if not (missing or unit) and cells.str.contains(r"^-?[0-9][0-9.,]*$").all():
        return cells
    text = cells.set(is_missing_number(cells, missing), None)
    text = text.str.replace_many(_PLAIN_FORMS).str.replace_all(r"[\s\x00]+", " ").str.strip_chars()
    text = text.str.replace(_ACCOUNTING_NEGATIVE, "-${1}${2}")
    if unit:
        text = text.str.replace(
            rf"^([+-]?){pl.escape_regex(unit)} ?| ?{pl.escape_regex(unit)}$", "${1}"
        )
    return text


def units_of(text: pl.Series) -> pl.Series:
    """Return the currency sign or unit of each cell that is a number with one."""
    return text.filter(text.str.contains(_WITH_UNIT)).str.replace(_WITH_UNIT, "${1}${2}")


def shared_unit(text: pl.Series) -> str:
    """Return the currency sign or unit that a column's numbers carry, or "".

    >>> shared_unit(pl.Series(["12 kg", "7.5 kg"])), shared_unit(pl.Series(["1st", "2nd"]))
    ('kg', '')
    """
    text = text.drop_nulls()
    units = units_of(text)
    if 2 * len(units) <= len(text):
        return ""
    unit = str(units.mode().sort()[0])
    if 2 * (units == unit).sum() <= len(text):
        return ""
    # Beside "5k" or "5%" a bare 800 is on another scale; beside "$5" it is not.
    has_bare_numbers = (parse(text, ".") != 0).any()
    return "" if has_bare_numbers and unit not in _CURRENCY else unit


@dataclass
class NumberReader:
    """Reads the number columns of one file.

    A column's decimal mark is `decimal` if that is given, else the one that its own cells show,
    else the one that the file's other columns show, else `usual_mark`.
    """

    decimal: str | None = None
    missing: Sequence[str] = ()
    separator: str | None = None
    usual_mark: str | None = None
    shown_marks: set[str] = field(default_factory=set)
    # Columns whose cells would also have been valid, with other values, under the other mark.
    assumed: dict[str, str] = field(default_factory=dict)

    @property
    def file_mark(self) -> str | None:
        if self.decimal or len(self.shown_marks) > 1:
            return self.decimal
        return next(iter(self.shown_marks), self.usual_mark)

    def observe(self, cells: pl.Series, unit: str = "") -> None:
        """Learn from a number column which decimal mark the file uses."""
        if cells.dtype == pl.String and (
            mark := shown_mark(number_text(cells, self.missing, unit))
        ):
            self.shown_marks.add(mark)

    def read(self, cells: pl.Series, lines: pl.Series, unit: str = "") -> pl.Series:
        """Return finite floats and nulls, or raise an error that names the first bad cell."""
        if cells.dtype.is_numeric():
            values = cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)
        else:
            values = self._read_text(cells.cast(pl.String), lines, unit)
        for code in self._missing_codes():
            values = values.replace(code, None)
        # The quickest test of all: a sum is finite only if every term is.
        if math.isfinite(values.sum()):
            return values
        if (infinite := values.is_infinite()).any():
            line, cell = first_where(infinite, cells, lines)
            raise ValueError(
                f"line {line}: column {quoted(cells.name)} holds {quoted(cell)}, which is not a "
                f"finite number; correct it, or pass --na={quoted(cell)} to count it as missing"
            )
        return values.fill_nan(None)

    def is_missing(self, cells: pl.Series) -> pl.Series:
        """Tell which cells `read` will make null."""
        cells = cells if cells.dtype.is_numeric() else cells.cast(pl.String)
        values = cells.cast(pl.Float64, strict=False)
        coded = (values.is_nan() | values.is_in(self._missing_codes())).fill_null(False)
        if cells.dtype == pl.String:
            return coded | is_missing_number(cells, self.missing)
        return coded | cells.is_null()

    def _missing_codes(self) -> list[float]:
        """Numbers such as -999 that stand for a missing value, however the file spells them."""
        if not self.missing:
            return []
        return pl.Series(self.missing).cast(pl.Float64, strict=False).drop_nulls().to_list()

    def _read_text(self, cells: pl.Series, lines: pl.Series, unit: str) -> pl.Series:
        text = number_text(cells, self.missing, unit)
        mark = self.decimal or shown_mark(text) or self._mark_without_evidence(text, lines)
        values = parse(text, mark)
        if (stray := values.is_null() & text.is_not_null()).any():
            line, cell = first_where(stray, cells, lines)
            if unit and len(rivals := units_of(text.filter(stray))):
                line, cell = first_where(stray & text.str.contains(_WITH_UNIT), cells, lines)
                raise ValueError(
                    f"line {line}: column {quoted(cells.name)} mixes the units "
                    f"{listed([unit, *rivals.unique(maintain_order=True)])}, as in {quoted(cell)}; "
                    "convert them to one, or pass the column to --drop or --categorical"
                )
            held = f"numbers in {quoted(unit)}" if unit else "numbers"
            others = f" (and {stray.sum() - 1:,} more)" if stray.sum() > 1 else ""
            fix = (
                f"the column's decimal mark is '{mark}' (see --decimal)"
                if is_number(text.filter(stray).head(1)).all()
                else f"correct it, or pass --na={quoted(str(cell).strip())} to count it as missing"
            )
            raise ValueError(
                f"line {line}: column {quoted(cells.name)} holds {held}, but {quoted(cell)} is "
                f"not one{others}; {fix}. If the column holds labels, fit with --categorical"
            )
        if unit == "%":
            return (values / 100).zip_with(cells.str.contains("[%％]").fill_null(False), values)
        return values

    def _mark_without_evidence(self, text: pl.Series, lines: pl.Series) -> str:
        differs = parse(text, ".") != parse(text, ",")
        if not differs.any():
            return self.file_mark or "."
        line, cell = first_where(differs, text, lines)
        mark = self.file_mark
        # Semicolons are the sign of a decimal comma, and commas between fields of a point.
        if mark is None and (self.separator == "," or (self.separator != ";" and "." in str(cell))):
            mark = "."
        if mark is None:
            raise ValueError(
                f"line {line}: {quoted(cell)} in column {quoted(text.name)} may have a decimal "
                "mark or a thousands separator; pass --decimal . or --decimal ,"
            )
        if mark not in str(cell):
            self.assumed.setdefault(text.name, str(cell))
        return mark

    def notes(self) -> list[str]:
        return [
            f"{quoted(cell)} in column {quoted(name)} is read as {re.sub('[.,]', '', cell)}, with "
            "a thousands separator; --decimal changes that."
            for name, cell in self.assumed.items()
        ]
