"""How text says that a value is missing."""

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


def is_missing_number(text: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Tell which cells say that a number is missing. `missing` holds the user's own spellings."""
    spellings = [*MISSING_NUMBER, *(spelling.lower() for spelling in missing)]
    return text.str.strip_chars().str.to_lowercase().is_in(spellings).fill_null(True)
