"""The columns that say something about a row without being a feature or the target."""

from typing import Any

import numpy as np
import polars as pl

from regtune.tables.cells import as_labels, first_where, tidy_text
from regtune.tables.columns import infer_column
from regtune.tables.dates import time_ranks
from regtune.tables.numbers import NumberReader
from regtune.tables.roles import Roles
from regtune.tables.table import LINE
from regtune.tables.wording import listed, quoted

_EVENTS = ("1", "true", "t", "yes", "y", "dead", "died", "death", "deceased", "event", "failed")
_CENSORED = ("0", "false", "f", "no", "n", "alive", "living", "survived", "censored")


def read_special(
    cells: pl.DataFrame, roles: Roles, reader: NumberReader, date_format: str | None = None
) -> dict[str, Any]:
    """Return the fields of a `Dataset` that these roles fill."""
    return {
        "lines": cells[LINE].to_numpy(),
        "weights": _weights(cells, roles.weight, reader) if roles.weight else None,
        "groups": _labels(cells, roles.group, reader, "--group").rank("dense").to_numpy()
        if roles.group
        else None,
        "strata": _labels(cells, roles.strata, reader, "--strata").to_numpy()
        if roles.strata
        else None,
        "times": _times(cells, roles.time, reader, date_format) if roles.time else None,
        "events": _events(cells, roles.event, reader) if roles.event else None,
        "offsets": read_offsets(cells, reader, roles.offset, roles.exposure),
    }


def read_offsets(
    cells: pl.DataFrame,
    reader: NumberReader,
    offset: str | None = None,
    exposure: str | None = None,
) -> np.ndarray | None:
    """Return the offset plus the logarithm of the exposure."""
    if offset is None and exposure is None:
        return None
    total = np.zeros(len(cells))
    if offset is not None:
        total += _numbers(cells, offset, reader, "--offset").to_numpy()
    if exposure is not None:
        values = _numbers(cells, exposure, reader, "--exposure")
        if (is_bad := values <= 0).any():
            line, value = first_where(is_bad, values, cells[LINE])
            raise ValueError(
                f"line {line}: the exposure in {quoted(exposure)} must be above 0, not {value}"
            )
        total += np.log(values.to_numpy())
    return total


def _weights(cells: pl.DataFrame, name: str, reader: NumberReader) -> np.ndarray:
    weights = _numbers(cells, name, reader, "--weight")
    if (negative := weights < 0).any():
        line, weight = first_where(negative, weights, cells[LINE])
        raise ValueError(f"line {line}: the weight in {quoted(name)} is negative ({weight})")
    if weights.sum() == 0:
        raise ValueError(f"every weight in {quoted(name)} is zero")
    return weights.to_numpy(writable=True)


def _events(cells: pl.DataFrame, name: str, reader: NumberReader) -> np.ndarray:
    labels = _labels(cells, name, reader, "--event")
    words = labels.str.to_lowercase()
    if (is_other := ~words.is_in([*_EVENTS, *_CENSORED])).any():
        line, _ = first_where(is_other, labels, cells[LINE])
        raise ValueError(
            f"line {line}: --event needs 1 for an event and 0 for a censored time (or true and "
            f"false, yes and no, dead and alive), but {quoted(name)} holds "
            f"{listed(labels.unique().sort())}"
        )
    return words.is_in(_EVENTS).cast(pl.Float64).to_numpy()


def _times(
    cells: pl.DataFrame, name: str, reader: NumberReader, date_format: str | None
) -> np.ndarray:
    if cells[name].dtype.is_numeric() and not date_format:
        _numbers(cells, name, reader, "--time")
        return cells[name].rank("dense").to_numpy()
    text = _complete(tidy_text(cells[name], reader.missing), cells[LINE], "--time")
    if date_format or infer_column(text).kind != "number":
        return time_ranks(text, cells[LINE], date_format).to_numpy()
    return _complete(reader.read(text, cells[LINE]), cells[LINE], "--time").rank("dense").to_numpy()


def _numbers(cells: pl.DataFrame, name: str, reader: NumberReader, option: str) -> pl.Series:
    return _complete(reader.read(cells[name], cells[LINE]), cells[LINE], option)


def _labels(cells: pl.DataFrame, name: str, reader: NumberReader, option: str) -> pl.Series:
    return _complete(as_labels(cells[name], reader.missing), cells[LINE], option)


def _complete(values: pl.Series, lines: pl.Series, option: str) -> pl.Series:
    if values.has_nulls():
        line, _ = first_where(values.is_null(), values, lines)
        raise ValueError(f"line {line} has no value in {quoted(values.name)}, which {option} needs")
    return values
