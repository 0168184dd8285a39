"""Choosing the features among a training table's columns, and saying what was made of them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from regtune.common.arrays import Floats
from regtune.common.levels import spell
from regtune.common.notices import warn
from regtune.common.wording import counted, listed, quoted
from regtune.files.cells import MIXED
from regtune.files.frames import Frame
from regtune.files.names import loose
from regtune.files.table import opaque_columns
from regtune.tables.amounts import is_number
from regtune.tables.columns import LEFT_OUT, Column
from regtune.tables.dates import holds_numbered_dates, may_be_serial_days
from regtune.tables.identifiers import are_keys, count_the_rows, why_no_category
from regtune.tables.kinds import FEW_LEVELS, guess_column, uses_types
from regtune.tables.learning import (
    learn_dates,
    learn_values,
    missing_code_notes,
    with_missing_codes,
)
from regtune.tables.reading import Reader
from regtune.tables.roles import Roles
from regtune.tables.values import Values, of_kind

#: Why such a column is left out of a model of straight lines.
DATES = "dates"
_ADVICE = {
    "identifiers": " --features or --categorical keeps such a column.",
    "row numbers": " --features keeps such a column.",
    "free text": " --text uses its words.",
    DATES: " --time validates in their order.",
}


@dataclass(frozen=True)
class Training:
    """The training rows, and what the user and their source say of them."""

    frame: Frame
    reader: Reader
    roles: Roles
    #: Whether the source could have stored numbers as such.
    has_types: bool
    #: A first column that the header leaves unnamed.
    row_names: str | None = None
    #: Only the first rows of many, in which a number may be constant by chance.
    is_sample: bool = False
    #: By column, the levels that its source has in an order.
    orders: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    date_format: str | None = None

    def column(self, name: str) -> Column:
        """Return the kind that the user gave a column, or else the one that it appears to have."""
        if name in self.roles.text:
            return Column(name, "text")
        if name in self.orders:
            return Column(name, "category", order=tuple(map(spell, self.orders[name])))
        if name in self.roles.categorical:
            return Column(name, "category")
        return guess_column(self.frame, name, self.reader, self.has_types)


def learn_features(
    training: Training, names: Sequence[str], notes: list[str]
) -> tuple[Values, list[Column]]:
    """Return the values of the columns that are features, and the columns that are left out."""
    candidates = [training.column(name) for name in names]
    reasons = {c.name: _why_not(c, training) for c in candidates if c.kind != "number"}
    usable = [column for column in candidates if not reasons.get(column.name)]
    values = learn_values(training.frame, usable, training.reader)
    is_alone = len(candidates) == 1
    for column, numbers in values.each("number"):
        reasons[column.name] = _why_not_number(column, numbers, training, is_alone)
    left_out = [
        replace(column, role=LEFT_OUT, reason=str(reasons[column.name]))
        for column in candidates
        if reasons[column.name]
    ]
    values = values.drop_numbers({column.name for column in left_out})

    dated = [column.name for column in left_out if column.reason == DATES]
    if values.features or training.is_sample:
        dated = [name for name in dated if name in training.roles.features]
    dates = learn_dates(training.frame, dated, training.reader, training.date_format)
    left_out = [column for column in left_out if column.name not in dated]

    explanations = left_out_notes(left_out)
    if not (values.features or dated):
        why = (
            " ".join(explanations) or "If the file has more columns, name its separator with --sep."
        )
        raise ValueError(f"no column is left to be a feature. {why}")
    notes += explanations
    if training.is_sample:  # A cluster cannot fill gaps, so it must not make any.
        notes += missing_code_notes(values)
    else:
        values = with_missing_codes(values, training.reader, notes)
    for column in of_kind(values.features, "category"):
        notes += spelling_notes(column) + _category_notes(column, training)
    for column, numbers in values.each("number"):
        notes += _number_notes(column, numbers, training)
    return values.with_dates(dates, dated), left_out


def learn_all_features(
    frame: Frame,
    reader: Reader,
    categorical: Sequence[str],
    text: Sequence[str],
    in_terms: Collection[str],
) -> Values:
    """For a step of a pipeline, which was given its columns: it leaves out only what it must."""
    roles = Roles(
        categorical=frame.index.find_all(np.atleast_1d(categorical).tolist(), "categorical"),
        text=frame.index.find_all(np.atleast_1d(text).tolist(), "text"),
    )
    notes: list[str] = []
    orders = frame.level_orders()
    opaque = opaque_columns({name: frame.stored(name).dtype for name in frame.names}, notes)
    training = Training(frame, reader, roles, has_types=uses_types(frame), orders=orders)
    columns = []
    dated = []
    left_out = []
    for column in (training.column(name) for name in frame.names if name not in opaque):
        reason = None if column.kind == "number" else _why_not(column, training)
        # A short table may name each level once, which does not make the levels identifiers.
        if reason in ("identifiers", "free text") and frame[column.name].n_unique() <= FEW_LEVELS:
            reason = None
        if reason == DATES and column.name in in_terms:
            dated.append(column.name)
        elif reason in (DATES, "identifiers"):
            left_out.append(column.name)
        else:
            columns.append(replace(column, kind="text") if reason == "free text" else column)
    if left_out:
        notes.append(
            f"Left out as dates or identifiers: {listed(left_out)}. "
            "TableEncoder(categorical=...) keeps such a column."
        )
    if not (columns or dated):
        raise ValueError(f"no column of X can be a feature. {' '.join(notes)}".strip())
    values = with_missing_codes(learn_values(frame, columns, reader), reader, notes)
    for note in notes:
        warn(note, UserWarning)
    return values.with_dates(learn_dates(frame, dated, reader), dated)


def _why_not(column: Column, training: Training) -> str | None:
    """Return why a column of labels, text or dates is no feature."""
    name = column.name
    roles = training.roles
    cells = training.frame[column.name]
    if column.kind == "date":
        return DATES
    text = training.reader.text(cells)
    if not text.count():
        return "empty"
    if text.n_unique() == 1:
        return "constant"
    is_typed_so = cells.dtype != pl.String and not cells.dtype.is_numeric()
    if name in (*roles.features, *roles.categorical, *roles.text):
        return None
    return None if is_typed_so and text.is_duplicated().any() else why_no_category(text)


def _why_not_number(
    column: Column, numbers: Floats, training: Training, is_alone: bool
) -> str | None:
    if column.low is None:
        return None if training.is_sample else "empty"
    # With gaps it is not constant: whether the number is there may be all that it says.
    if column.low == column.high and not column.gaps:
        return None if training.is_sample else "constant"
    if is_alone or column.name in training.roles.features:
        return None
    if holds_numbered_dates(column.name, numbers):
        return DATES
    if are_keys(column.name, numbers, column.name == training.row_names):
        return "identifiers"
    return "row numbers" if count_the_rows(numbers) else None


def names_by_reason(left_out: Iterable[Column]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for column in left_out:
        names.setdefault(column.reason, []).append(column.name)
    return names


def left_out_notes(left_out: Sequence[Column]) -> list[str]:
    names = names_by_reason(left_out)
    return [f"Left out as {why}: {listed(names[why])}.{_ADVICE.get(why, '')}" for why in names]


def spelling_notes(column: Column) -> list[str]:
    """Name the levels that differ only in case, width, or the marks between and after words."""
    spellings: dict[str, list[str]] = {}
    for level in column.levels:
        key = re.sub(r"(?<=[^\W\d])([ _-](?=[^\W\d])|\.$)", "", loose(level))
        spellings.setdefault(key, []).append(level)
    if not (alike := [listed(group) for group in spellings.values() if len(group) > 1]):
        return []
    more = f"; and {len(alike) - 3:,} more sets" if len(alike) > 3 else ""
    return [
        f"Column {quoted(column.name)} has levels that are spelled almost alike, and are kept "
        f"apart: {'; '.join(alike[:3])}{more}. If they mean the same, correct the data."
    ]


def _category_notes(column: Column, training: Training) -> list[str]:
    """Say so where a column that looks like numbers was taken for a category."""
    name = column.name
    cells = training.frame[column.name]
    if name in training.roles.categorical or cells.dtype in (pl.Categorical, pl.Boolean):
        return []
    numeric = is_number(pl.Series(column.levels, dtype=pl.String))
    if numeric.all() and cells.dtype != MIXED:
        example = quoted(column.levels[0])
        return [f"Column {quoted(name)} holds codes such as {example}, and is read as categories."]
    if numeric.all() or not numeric.any():
        return []
    text = training.reader.text(cells)
    is_word = ~is_number(text) & text.is_not_null()
    if 2 * is_word.sum() > text.count():
        return []
    line, word = training.frame.first_where(is_word, name)
    return [
        f"Column {quoted(name)} mixes numbers with words such as {quoted(word)} on line {line}, "
        "and is read as categories; --na makes a word a missing number."
    ]


def _number_notes(column: Column, numbers: Floats, training: Training) -> list[str]:
    name = quoted(column.name)
    frame = training.frame
    if column.unit:
        how = "as fractions" if column.unit == "%" else f"in {quoted(column.unit)}"
        return [f"Column {name} is read as numbers, {how}."]
    is_mixed = not frame.is_numeric(column.name) and frame[column.name].dtype == MIXED
    if is_mixed and len(labelled := frame[column.name].struct.unnest().drop_nulls().unique()):
        pairs = listed(f"{code:g} = {label}" for code, label in sorted(labelled.rows()))
        return [
            f"Column {name} is read as numbers, since only some have labels: {pairs}. "
            "--na makes a code missing."
        ]
    if column.name not in training.roles.features and may_be_serial_days(numbers):
        return [
            f"Column {name} is read as numbers, but could be a spreadsheet's dates; if so, pass it "
            "to --time or --drop."
        ]
    return []


def gap_notes(counts: dict[str, int]) -> list[str]:
    """Say how many numbers were missing in which columns."""
    if not (names := [name for name, count in counts.items() if count]):
        return []
    missing = counted(sum(counts.values()), "missing number")
    return [
        f"The training median stands in for {missing} in {listed(names)}. A column that had gaps "
        "in training also has an indicator of them."
    ]


def count_gaps(values: Values) -> dict[str, int]:
    names = [column.name for column in of_kind(values.features, "number")]
    return dict(zip(names, np.isnan(values.numbers).sum(axis=0).tolist(), strict=True))
