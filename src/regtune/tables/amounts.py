"""Numbers as people write them: decimal commas, thousands separators, signs and units.

An amount is a number with the same prefix or suffix in every cell, whatever that is.
"""

from collections.abc import Sequence

import polars as pl

from regtune.files.missing import is_missing_number
from regtune.tables.columns import NUMBER_PLACE

# Japanese accounts write a triangle for a minus.
_PLAIN_FORMS = dict(zip("０１２３４５６７８９．，＋－−▲△％’", "0123456789.,+----%'", strict=True))
_BARE = r"^-?[0-9][0-9.,]*$"
_ACCOUNTING_NEGATIVE = r"^(?:\(([^()]*[0-9][^()]*)\)|(\D*[0-9][^-]*)-)$"
_AMOUNT = (
    r"^[+-]?(?P<prefix>(?:\pL\.|[^0-9.,+-]){0,12})[+-]?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?(?:[eE][+-]?[0-9]+)?)"
    r" ?(?P<suffix>(?:[^0-9.,:/\s-]|/\D).{0,11})?$"
)
# Thousands come in threes, or in the Indian twos before a last three.
_GROUPED = {
    ".": r"^[+-]?[1-9][0-9]{0,2}((,[0-9]{2})*(,[0-9]{3})+|([ '][0-9]{3})+)(\.[0-9]*)?$",
    ",": r"^[+-]?[1-9][0-9]{0,2}((\.[0-9]{3})+|([ '][0-9]{3})+)(,[0-9]*)?$",
}
_FIRST_CELLS = 100
_OTHER_MARK = {".": ",", ",": "."}


def number_text(cells: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Return text with ASCII digits and a leading sign, and null where the number is missing.

    >>> number_text(pl.Series(["($1,200)", "$3-", "▲４", "?"])).to_list()
    ['-$1,200', '-$3', '-4', None]
    """
    if not missing and cells.str.contains(_BARE).all():
        return cells
    text = cells.set(is_missing_number(cells, missing), None)
    text = text.str.replace_many(_PLAIN_FORMS).str.replace_all(r"[\s\x00]+", " ").str.strip_chars()
    return text.str.replace(_ACCOUNTING_NEGATIVE, "-${1}${2}")


def split_amounts(text: pl.Series) -> pl.DataFrame:
    """Return each cell's ``prefix``, ``digits``, ``suffix`` and ``unit``; null if it has no digits.

    >>> split_amounts(pl.Series(["R$ 846,00", "84.6m2", "$5/kg", "12", "n/a"]))["unit"].to_list()
    ['R$', 'm2', '$…/kg', '', None]
    """
    prefix = pl.col("prefix").str.strip_chars()
    suffix = pl.col("suffix").fill_null("")
    place = (
        pl.when((prefix != "") & (suffix != "")).then(pl.lit(NUMBER_PLACE)).otherwise(pl.lit(""))
    )
    parts = text.str.extract_groups(_AMOUNT).struct.unnest()
    return parts.with_columns(suffix, unit=prefix + place + suffix)


def without_unit(text: pl.Series, unit: str) -> pl.Series:
    """Take the unit off the cells that have it, at whichever end."""
    for part in filter(None, unit.split(NUMBER_PLACE)):
        escaped = pl.escape_regex(part)
        text = text.str.replace(rf"^([+-]?){escaped} ?| ?{escaped}$", "${1}")
    return text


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
