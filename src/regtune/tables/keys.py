"""The columns that say whose a row is, or when it was recorded. They show which rows are related.

Leaving such a column out of the model does not make the rows independent, so a dropped one counts.
"""

import re
from collections.abc import Iterable

import polars as pl

from regtune.files.missing import MISSING_TEXT
from regtune.tables.dates import DATE_NAME, holds_dates, holds_numbered_dates
from regtune.tables.kinds import IDENTIFIER_NAME
from regtune.tables.reading import Reader

_PEOPLE = "respondent|subject|subj|participant|patient|individual|customer|client|employee|student"
#: These may also count something, as the size of a household does.
_OTHER_SUBJECTS = "person|user|member|account|household"
_KEY = r"[ _.]?(id|n[or]\.?|num|number|code|key)"
_SURE_NAME = re.compile(rf"(?i)({_PEOPLE})({_KEY})?|({_OTHER_SUBJECTS}){_KEY}")
_SUBJECT_NAME = re.compile(rf"(?i)({_PEOPLE}|{_OTHER_SUBJECTS})({_KEY})?")
_TIME_NAME = re.compile(r"(?i)t|(date_?)?time(_?stamp)?|day|week|month|quarter|year|yr|period")
#: It orders the subjects by age, and not the rows by when they became known.
BIRTH_NAME = re.compile(
    r"(?i)birth|born|geburt|naissance|nacimiento|生年月日|(^|[\W_])dob($|[\W_])"
)
#: A column such as `status_id` with so few values holds the codes of a category.
_MOST_CODES = 10
#: Even one called `patient` may just say whether the row is one.
_MOST_OF_A_FLAG = 3
#: A few years or months are a category too.
_FEWEST_PERIODS = 20


def keys_by_name(names: Iterable[str]) -> list[str]:
    """Return those of the columns that are worth reading even if they are no features."""
    return [name for name in names if _is_named_as_identifier(name) or _is_named_as_date(name)]


def identifiers_among(
    columns: Iterable[pl.Series], left_out: dict[str, str], reader: Reader
) -> pl.DataFrame | None:
    """Return the labels of the columns that identify something, and repeat."""
    found = []
    for cells in columns:
        is_known = left_out.get(cells.name) == "identifiers"
        if not (is_known or _is_named_as_identifier(cells.name)):
            continue
        labels = reader.keys(cells, MISSING_TEXT)  # Two rows that say "NA" are not related by that.
        distinct = labels.drop_nulls().unique()
        is_numbered = _SURE_NAME.fullmatch(cells.name) and distinct.str.contains(r"\d").all()
        is_many = len(distinct) > (_MOST_OF_A_FLAG if is_numbered else _MOST_CODES)
        is_quantity = distinct.str.contains(r"^-?\d*\.\d+$").any()
        if (is_known or (is_many and not is_quantity)) and len(distinct) < labels.count():
            found.append(labels)
    return pl.DataFrame(found) if found else None


def dates_among(
    columns: Iterable[pl.Series], left_out: dict[str, str], reader: Reader
) -> pl.DataFrame | None:
    """Return the columns of dates, as tidy text unless they are typed."""
    found = []
    for cells in columns:
        is_known = left_out.get(cells.name) == "dates"
        if BIRTH_NAME.search(cells.name) or not (is_known or _is_named_as_date(cells.name)):
            continue
        if cells.dtype.is_temporal():
            found.append(cells)
            continue
        text = reader.keys(cells, MISSING_TEXT)
        numbers = text.cast(pl.Float64, strict=False)
        is_numbered = numbers.count() and (
            holds_numbered_dates(cells.name, numbers.to_numpy()) or _count_periods(numbers)
        )
        if is_known or is_numbered or holds_dates(text):
            found.append(text)
    return pl.DataFrame(found) if found else None


def _count_periods(numbers: pl.Series) -> bool:
    """Tell whether they go up by 1 with about equally many rows each, as durations do not."""
    counts = numbers.drop_nulls().alias("number").value_counts().sort("number")
    steps = counts["number"].diff().drop_nulls()
    sizes = counts["count"].to_numpy()
    return len(sizes) >= _FEWEST_PERIODS and (steps == 1).all() and sizes.max() <= 2 * sizes.mean()


def _is_named_as_identifier(name: str) -> bool:
    return bool(_SUBJECT_NAME.fullmatch(name) or IDENTIFIER_NAME.search(name))


def _is_named_as_date(name: str) -> bool:
    return bool(DATE_NAME.search(name) or _TIME_NAME.fullmatch(name))
