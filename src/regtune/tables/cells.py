"""Text cells: their tidy form, and the spellings of a missing value."""

from collections.abc import Sequence

import polars as pl

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
MISSING_TEXT = (
    *("", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"),
    *_SPREADSHEET_ERRORS,
)
# Among numbers case does not matter, and words count that could be real labels elsewhere.
MISSING_NUMBER = (
    *dict.fromkeys(spelling.lower() for spelling in MISSING_TEXT),
    *("none", "nil", "missing", "n.a.", "-nan", ".", "..", "...", "…", "-", "--", "–", "—", "－"),
)


def tidy_text(cells: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Compose accents, collapse spaces and control characters, and make missing values null.

    >>> tidy_text(pl.Series([" New  York", "N/A", "None"])).to_list()
    ['New York', None, 'None']
    """
    composed = cells.cast(pl.String).str.normalize("NFC")
    text = composed.str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars()
    return text.set(text.is_in([*MISSING_TEXT, *missing]).fill_null(False), None)


def as_labels(cells: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Read cells as labels, among which 3 and 3.0 are the same.

    >>> as_labels(pl.Series([3.0, 3.5, None])).to_list()
    ['3', '3.5', None]
    """
    text = cells.cast(pl.String)
    distinct = text.drop_nulls().unique()
    labels = tidy_text(distinct, missing).str.replace(r"^(-?[0-9]+)\.0+$", "${1}")
    return text.replace(distinct, labels)


def as_levels(cells: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Read cells as the levels of a category. Each program has its own case for true and false."""
    spellings = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
    return as_labels(cells, missing).replace(spellings)


def is_missing_number(cells: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Tell which text cells say that a number is missing."""
    spellings = [*MISSING_NUMBER, *(spelling.lower() for spelling in missing)]
    return cells.str.strip_chars().str.to_lowercase().is_in(spellings).fill_null(True)


def first_where(mask: pl.Series, cells: pl.Series, lines: pl.Series) -> tuple[int, object]:
    """Return the line and the value of the first cell that the mask marks."""
    row = int(mask.arg_true()[0])
    return lines[row], cells[row]
