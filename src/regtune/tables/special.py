"""The columns that say something about a row without being a feature or the target."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from regtune.common.arrays import Floats, Indices
from regtune.common.wording import listed, quoted
from regtune.files.frames import Frame
from regtune.tables.columns import Column
from regtune.tables.dates import read_dates
from regtune.tables.features import Training
from regtune.tables.kinds import DIGITS, guess_column
from regtune.tables.learning import with_levels, with_ranges
from regtune.tables.reading import Reader
from regtune.tables.roles import SPECIAL
from regtune.tables.values import are_none

_EVENTS = ("1", "true", "t", "yes", "y", "dead", "died", "death", "deceased", "event", "failed")
_CENSORED = ("0", "false", "f", "no", "n", "alive", "living", "survived", "censored")


def learn_special(training: Training, date_format: str | None) -> list[Column]:
    """Return a column for each role that was given."""
    named = ((role, getattr(training.roles, role)) for role in SPECIAL)
    return [_learn(training, role, name, date_format) for role, name in named if name]


def _learn(training: Training, role: str, name: str, date_format: str | None) -> Column:
    frame = training.frame
    reader = training.reader
    if role == "group":  # Their names are of no use to a model, and may be private.
        return Column(name, "category", role=role, gaps=0.0)
    if role in ("event", "strata"):
        return replace(with_levels(frame, Column(name, "category", role=role), reader), gaps=0.0)
    guess = guess_column(frame, name, reader, has_types=False)
    if role == "time" and (date_format or not _counts_time(frame[name], guess, reader)):
        return Column(name, "date", role=role, date_format=date_format, gaps=0.0)
    column = Column(name, "number", guess.unit, role=role)
    return with_ranges([column], _numbers(frame, column, reader)[:, None], reader)[0]


def _counts_time(cells: pl.Series, guess: Column, reader: Reader) -> bool:
    """Periods such as 01 are numbers here, though they would be codes elsewhere."""
    return guess.kind == "number" or reader.text(cells).str.contains(DIGITS).all()


def read_special(frame: Frame, columns: Iterable[Column], reader: Reader) -> dict[str, Any]:
    """Return the fields of a `Dataset` that these columns fill."""
    fields: dict[str, Any] = {}
    for column in columns:
        field, read = _READERS[column.role]
        values = read(frame, column, reader)
        fields[field] = fields[field] + values if field in fields else values
    return fields


def _weights(frame: Frame, column: Column, reader: Reader) -> Floats:
    weights = _numbers(frame, column, reader)
    name = quoted(column.name)
    if (weights < 0).any():
        line, weight = frame.first_where(weights < 0, column.name)
        raise ValueError(f"line {line}: the weight in {name} is negative ({weight})")
    if not weights.any():
        raise ValueError(f"every weight in {name} is zero")
    return weights


def _log_exposures(frame: Frame, column: Column, reader: Reader) -> Floats:
    exposures = _numbers(frame, column, reader)
    if (exposures <= 0).any():
        line, value = frame.first_where(exposures <= 0, column.name)
        raise ValueError(
            f"line {line}: the exposure in {quoted(column.name)} must be above 0, not {value}"
        )
    return np.log(exposures)


def _events(frame: Frame, column: Column, reader: Reader) -> Floats:
    labels = pl.Series(_labels(frame, column, reader).tolist())
    words = labels.str.to_lowercase()
    if (is_other := ~words.is_in([*_EVENTS, *_CENSORED])).any():
        line, _ = frame.first_where(is_other, column.name)
        raise ValueError(
            f"line {line}: --event needs 1 for an event and 0 for a censored time (or true and "
            f"false, yes and no, dead and alive), but {quoted(column.name)} holds "
            f"{listed(labels.unique().sort())}"
        )
    return words.is_in(_EVENTS).cast(pl.Float64).to_numpy()


def _groups(frame: Frame, column: Column, reader: Reader) -> Indices:
    keys = reader.keys(frame[column.name])
    _refuse_gaps(frame, column, keys.is_null().to_numpy())
    return keys.rank("dense").to_numpy()


def _time_ranks(frame: Frame, column: Column, reader: Reader) -> Indices:
    times = frame[column.name]
    if column.kind == "number":
        numbers = _numbers(frame, column, reader)
        # Nanoseconds have more digits than a float.
        return (times if times.dtype.is_integer() else pl.Series(numbers)).rank("dense").to_numpy()
    is_typed = times.dtype.is_temporal()
    times = times if is_typed else reader.text(times)
    _refuse_gaps(frame, column, times.is_null().to_numpy())
    if not is_typed:
        times = read_dates(times, frame.lines, column.date_format)
    return times.rank("dense").to_numpy()


def _numbers(frame: Frame, column: Column, reader: Reader) -> Floats:
    numbers = reader.numbers.read(frame, [column])[:, 0]
    _refuse_gaps(frame, column, np.isnan(numbers))
    return numbers


def _labels(frame: Frame, column: Column, reader: Reader) -> np.ndarray:
    labels = reader.labels(frame, column)
    _refuse_gaps(frame, column, are_none(labels))
    return labels


def _refuse_gaps(frame: Frame, column: Column, is_gap: np.ndarray) -> None:
    if is_gap.any():
        raise ValueError(
            f"line {frame.lines[is_gap][0]} has no value in {quoted(column.name)}, which "
            f"--{column.role} needs"
        )


#: By role: the field that it fills, and how. An offset and an exposure add up.
_READERS: dict[str, tuple[str, Any]] = {
    "weight": ("weights", _weights),
    "group": ("groups", _groups),
    "time": ("times", _time_ranks),
    "offset": ("offsets", _numbers),
    "exposure": ("offsets", _log_exposures),
    "event": ("events", _events),
    "strata": ("strata", _labels),
}
