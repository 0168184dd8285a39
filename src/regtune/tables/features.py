"""Choosing and reading the feature columns of a training table."""

import re
from collections.abc import Sequence

import polars as pl

from regtune.tables.cells import first_where
from regtune.tables.columns import (
    Column,
    infer_column,
    read_columns,
    why_not_a_feature,
    why_unusable,
)
from regtune.tables.dates import may_be_serial_days
from regtune.tables.limits import MAX_LEVELS
from regtune.tables.names import loose
from regtune.tables.numbers import NumberReader, is_number
from regtune.tables.roles import Roles
from regtune.tables.table import LINE
from regtune.tables.wording import counted, listed, quoted

_ADVICE = {
    "identifiers": " --features or --categorical keeps such a column.",
    "free text": " --text uses its words.",
    "dates": " --time validates in their order.",
}


def declare_column(cells: pl.Series, roles: Roles, missing: Sequence[str]) -> Column:
    """Return the kind that the user gave a column, or else the one that it appears to have."""
    if cells.name in roles.text:
        return Column(cells.name, "text")
    if cells.name in roles.categorical:
        return Column(cells.name, "category")
    return infer_column(cells, missing)


def read_features(
    frame: pl.DataFrame,
    candidates: Sequence[Column],
    roles: Roles,
    reader: NumberReader,
    notes: list[str],
    row_names: str | None,
    is_sample: bool,
) -> tuple[tuple[Column, ...], pl.DataFrame, dict[str, str]]:
    """Return the candidates that are features, their values, and why each other one is not.

    Numbers that are constant in a sample may vary elsewhere, and are kept.
    """
    declared, wanted = {*roles.categorical, *roles.text}, set(roles.features)
    kept: dict[Column, pl.Series] = {}
    left_out: dict[str, list[str]] = {}
    for column, values in zip(candidates, read_columns(frame, candidates, reader), strict=True):
        reason = why_unusable(values)
        if reason and is_sample and column.kind == "number":
            reason = None
        elif reason is None and column.name not in declared:
            reason = why_not_a_feature(values, is_unnamed=column.name == row_names)
            if reason and frame[column.name].dtype == pl.Categorical:
                reason = None if values.is_duplicated().any() else reason
            if column.name in wanted or (len(candidates) == 1 and column.kind == "number"):
                _refuse_dates(column, reason)
                reason = None
        if reason is None:
            kept[column] = values
        else:
            left_out.setdefault(reason, []).append(column.name)

    reasons = [
        f"Left out as {reason}: {listed(names)}.{_ADVICE.get(reason, '')}"
        for reason, names in left_out.items()
    ]
    if not kept:
        why = " ".join(reasons) or "If the file has more columns, name its separator with --sep."
        raise ValueError(f"no column is left to be a feature. {why}")
    notes += reasons
    for column, values in kept.items():
        if column.kind == "category":
            _check_levels(values)
            notes += spelling_notes(values)
            if column.name not in declared and frame[column.name].dtype == pl.String:
                notes += _mixture_notes(values, frame[LINE])
        elif column.unit:
            how = "as fractions" if column.unit == "%" else f"in {quoted(column.unit)}"
            notes.append(f"Column {quoted(column.name)} is read as numbers, {how}.")
        elif column.kind == "number" and column.name not in wanted and may_be_serial_days(values):
            notes.append(
                f"Column {quoted(column.name)} is read as numbers, but could be a spreadsheet's "
                "dates; if so, pass it to --time or --drop."
            )
    features = pl.DataFrame(list(kept.values()))
    return tuple(kept), features, {name: why for why, names in left_out.items() for name in names}


def missing_notes(counts: dict[str, int]) -> list[str]:
    """Say how many numbers were missing in which columns."""
    names = [name for name, count in counts.items() if count]
    if not names:
        return []
    missing = counted(sum(counts.values()), "missing number")
    return [f"The training median stands in for {missing} in {listed(names)}."]


def spelling_notes(levels: pl.Series) -> list[str]:
    """Name the levels that differ only in case, width, or the marks between and after words."""
    spellings: dict[str, list[str]] = {}
    for level in levels.drop_nulls().unique().sort().head(MAX_LEVELS):
        key = re.sub(r"(?<=[^\W\d])([ _-](?=[^\W\d])|\.$)", "", loose(level))
        spellings.setdefault(key, []).append(level)
    if not (alike := [listed(group) for group in spellings.values() if len(group) > 1]):
        return []
    more = f"; and {len(alike) - 3:,} more sets" if len(alike) > 3 else ""
    return [
        f"Column {quoted(levels.name)} has levels that are spelled almost alike, and are kept "
        f"apart: {'; '.join(alike[:3])}{more}. If they mean the same, correct the data."
    ]


def _refuse_dates(column: Column, reason: str | None) -> None:
    if reason == "dates" and column.kind == "category":
        raise ValueError(
            f"--features: column {quoted(column.name)} holds dates; use it with --time, or name "
            "it in --categorical to make each date a level"
        )


def _check_levels(values: pl.Series) -> None:
    if (n_levels := values.n_unique()) > MAX_LEVELS:
        raise ValueError(
            f"column {quoted(values.name)} has {n_levels:,} levels and the limit is "
            f"{MAX_LEVELS:,}; pass it to --drop or --text"
        )


def _mixture_notes(levels: pl.Series, lines: pl.Series) -> list[str]:
    numeric = is_number(levels)
    if 2 * numeric.sum() < levels.count() or numeric.sum() == levels.count():
        return []
    line, word = first_where(~numeric & levels.is_not_null(), levels, lines)
    return [
        f"Column {quoted(levels.name)} mixes numbers with words such as {quoted(word)} on line "
        f"{line}, and is read as categories; --na makes a word a missing number."
    ]
