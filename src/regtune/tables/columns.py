"""What kind of feature a column is, and which columns are no features at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import polars as pl

from regtune.tables.cells import as_levels, tidy_text
from regtune.tables.dates import holds_dates, holds_numbered_dates, is_whole
from regtune.tables.limits import MAX_LEVELS
from regtune.tables.numbers import NumberReader, is_number, number_text, shared_unit, units_of
from regtune.tables.table import LINE
from regtune.tables.wording import listed

Kind = Literal["number", "category", "text"]

_FEW_VALUES = 10
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid))$|[a-z]I[dD]$|(?i:^id_)|[^\x00-\x7f]ID$")
# These may also name a quantity, so they identify only where hardly a value repeats.
_ROW_NUMBER_NAME = re.compile(
    r"(?i)index|#|(s[rl]?\W*)?n[or]\.?|unnamed: 0(\.\d)?|__index.*|\.\.\.1|seqn"
    r"|(row|obs|observation|record|case|serial|sample|respondent|subject|participant|patient|user"
    r"|customer|client|member|employee|student|account|order|invoice)"
    r"([ _.]?(id|names?|n[or]\.?|num|number|code|key))*"
)


@dataclass(frozen=True)
class Column:
    """A column that a model uses. A number column may carry a `unit` in each cell."""

    name: str
    kind: Kind
    unit: str = ""

    def __sklearn_clone__(self) -> Self:
        """It is immutable, so the encoders of all the folds can share it."""
        return self


def infer_column(cells: pl.Series, missing: Sequence[str] = ()) -> Column:
    """Decide between numbers and categories.

    A few words among numbers leave the column a number, so that reading it reports them.

    >>> infer_column(pl.Series("price", ["$1,200", "?", "$950"]))
    Column(name='price', kind='number', unit='$')
    """
    if cells.dtype != pl.String:
        return Column(cells.name, "number" if cells.dtype.is_numeric() else "category")
    first = number_text(cells.head(10_000), missing).drop_nulls()
    unit = shared_unit(first)
    if rival := _commonest_of_mixed_units(first):
        return Column(cells.name, "number", rival)
    counts = number_text(cells, missing, unit).drop_nulls().alias("text").value_counts()
    numeric = is_number(counts["text"])
    numbers, words = counts.filter(numeric)["count"], counts.filter(~numeric)["count"]
    is_numeric = not numbers.is_empty() and (
        numbers.sum() >= 9 * words.sum()
        or (words.sum() <= 2 and numbers.sum() > words.sum())
        or (len(words) <= 3 and len(numbers) > _FEW_VALUES)
    )
    return Column(cells.name, "number", unit) if is_numeric else Column(cells.name, "category")


def _commonest_of_mixed_units(text: pl.Series) -> str | None:
    """Many different amounts in a few units are no labels, though 12A and 21st are."""
    units = units_of(text)
    if 10 * len(units) < 9 * len(text) or not 1 < units.n_unique() <= 5:
        return None
    unit = str(units.mode().sort()[0])
    is_label = unit in ("st", "nd", "rd", "th") or (len(unit) == 1 and unit.isalpha())
    return None if is_label or text.n_unique() <= 2 * _FEW_VALUES else unit


def read_columns(
    frame: pl.DataFrame, columns: Sequence[Column], reader: NumberReader
) -> list[pl.Series]:
    """Interpret cells: numbers become floats, the rest tidy text, and missing values null."""
    lines, found = frame[LINE], {cells.name: cells for cells in frame}
    for column in columns:
        if column.kind == "number":
            reader.observe(found[column.name], column.unit)

    values, faults = [], []
    for column in columns:
        cells = found[column.name]
        if column.kind != "number":
            tidy = as_levels if column.kind == "category" else tidy_text
            values.append(tidy(cells, reader.missing))
            continue
        try:
            values.append(reader.read(cells, lines, column.unit))
        except ValueError as error:
            faults.append((column.name, str(error)))
    if faults:
        messages = [message for _, message in faults[:_FEW_VALUES]]
        if others := [name for name, _ in faults[_FEW_VALUES:]]:
            messages.append(f"{listed(others)} cannot be read either")
        raise ValueError(". Also, ".join(messages))
    return values


def why_unusable(values: pl.Series) -> str | None:
    """Return why nothing can be learned from a column, whatever the user asked for."""
    if values.count() == 0:
        return "empty"
    is_constant = values.min() == values.max() and (
        values.dtype.is_numeric() or not values.has_nulls()
    )
    return "constant" if is_constant else None


def why_not_a_feature(values: pl.Series, *, is_unnamed: bool = False) -> str | None:
    """Return why a column is probably not meant as a feature."""
    if values.dtype != pl.String:
        if holds_numbered_dates(values):
            return "dates"
        are_row_names = is_unnamed and is_whole(values) and 2 * values.n_unique() >= len(values)
        return "identifiers" if are_row_names or _is_numeric_identifier(values) else None
    if holds_dates(values):
        return "dates"
    present = values.drop_nulls()
    distinct = present.n_unique()
    if distinct < len(present) and (distinct <= 2 * _FEW_VALUES or 2 * distinct <= len(present)):
        return None
    words_per_cell = present.str.count_matches(" ", literal=True).sum() / len(present) + 1
    if words_per_cell >= 2.5:
        return "free text"
    # Towns and brands have a long tail of levels that occur once. One common value may be a filler.
    counts = present.unique_counts()
    common = counts.filter(counts >= _FEW_VALUES)
    has_levels = len(common) > 1 and 10 * common.sum() >= len(present) and distinct < MAX_LEVELS
    return None if has_levels else "identifiers"


def _is_numeric_identifier(values: pl.Series) -> bool:
    is_named_so = IDENTIFIER_NAME.search(values.name) is not None
    is_row_number = _ROW_NUMBER_NAME.fullmatch(values.name) is not None
    if is_named_so or is_row_number:
        needed = min(_FEW_VALUES + 1, len(values)) if is_named_so else 0.9 * len(values)
        return is_whole(values) and values.n_unique() >= needed
    first, n_rows = values[0], len(values)
    if first not in (0, 1) or n_rows <= _FEW_VALUES or values[-1] != first + n_rows - 1:
        return False
    return not values.has_nulls() and (values.diff() == 1).all()
