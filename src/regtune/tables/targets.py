"""The target column: which rows have one, and its values in their own type."""

from dataclasses import replace

import numpy as np
import polars as pl

from regtune.common.wording import counted, quoted
from regtune.files.frames import Frame
from regtune.files.limits import MAX_CLASSES, MAX_LEVELS
from regtune.tables.columns import Column
from regtune.tables.kinds import FEW_LEVELS
from regtune.tables.learning import with_levels, with_ranges
from regtune.tables.reading import Reader
from regtune.tables.values import are_none

_LONGEST_AMOUNT = 30
#: Digits beside a currency sign, at the start, set off from words, or with two decimals.
_WITH_AN_AMOUNT = (
    r"\p{Sc} ?[0-9]|[0-9] ?\p{Sc}|^[1-9][0-9.,]+|[ (~][0-9][0-9.,]+ ?[^0-9.,]|[0-9][.,][0-9]{2}"
)


def rows_with_target(
    frame: Frame, target: Column, reader: Reader, notes: list[str] | None = None
) -> np.ndarray:
    """Tell which rows have a target, and count the others in a note if notes are kept."""
    if target.kind == "date":
        raise ValueError(
            f"the target {quoted(target.name)} holds dates; name another with --target"
        )
    if target.kind != "number" and frame[target.name].n_unique() > MAX_LEVELS:
        raise ValueError(
            f"the target {quoted(target.name)} has too many different values, such as "
            f"{quoted(frame[target.name].drop_nulls()[0])}: the limit is {MAX_CLASSES:,} classes; "
            "correct them, or name another with --target"
        )
    if target.kind == "number":
        is_absent = reader.numbers.is_missing(frame, target)
    else:
        is_absent = are_none(reader.labels(frame, target))
    if notes is not None and is_absent.any():
        where = without_target(target, frame.lines[is_absent][0])
        note_dropped(int(is_absent.sum()), len(frame), where, notes)
    return ~is_absent


def without_target(target: Column, first_line: int) -> str:
    return f"a value of {quoted(target.name)}, the first on line {first_line}"


def note_dropped(n_dropped: int, n_rows: int, what: str, notes: list[str]) -> None:
    if n_dropped == n_rows:
        raise ValueError("the target is missing in every row")
    notes.append(f"Dropped {counted(n_dropped, 'row')} without {what}.")


def learn_target(
    frame: Frame, target: Column, reader: Reader, gaps: float
) -> tuple[Column, np.ndarray]:
    """Return the column and y. `gaps` is the share of the rows that were dropped for lack of it."""
    if target.kind == "number":
        y = read_target(frame, target, reader)
        target = with_ranges([target], y[:, None], reader)[0]
    else:
        target = with_levels(frame, target, reader)
        y = read_target(frame, target, reader)
    return replace(target, gaps=gaps), y


def refuse_amounts(target: Column) -> None:
    """Prices that could not be read as numbers would become one class each."""
    levels = pl.Series(target.levels, dtype=pl.String)
    amounts = levels.str.contains(_WITH_AN_AMOUNT) & (levels.str.len_chars() <= _LONGEST_AMOUNT)
    if len(amounts) > FEW_LEVELS and 2 * amounts.sum() > len(amounts):
        example = target.levels[amounts.arg_true()[0]]
        raise ValueError(
            f"the target {quoted(target.name)} has {len(amounts):,} different values such as "
            f"{quoted(example)}, which are not read as numbers; correct them, or name the target "
            "in --categorical if they are classes"
        )


def read_target(frame: Frame, target: Column, reader: Reader) -> np.ndarray:
    """Return floats, booleans or strings, for rows that all have a target."""
    if target.kind == "number":
        return reader.numbers.read(frame, [target])[:, 0]
    return target.typed(reader.labels(frame, target))
