"""The types that a column may have, and how Python's values and other libraries' get there.

A column of *cells* is a Polars series of numbers, booleans, dates, times, text or categories, or is
`MIXED`. Each cell of a mixed column has a number, a text or both: a workbook mixes the first two,
and a code with its value label has both.
"""

import io
import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from regtune.common.levels import in_utc, spell
from regtune.common.wording import quoted

MIXED = pl.Struct({"number": pl.Float64, "text": pl.String})
#: A float holds every whole number up to this one.
EXACT_INTEGERS = 2**53
_PLAIN_TYPES = frozenset({str, int, bool, type(None)})


def mixed(name: str, numbers: Any, texts: Any) -> pl.Series:
    parts = {"number": numbers, "text": texts}
    return pl.DataFrame(parts, schema=MIXED.to_schema()).to_struct(name)


def plain_value(value: Any) -> Any:
    """Return one of Python's own values, and None for any library's mark of a missing one."""
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | tuple | dict | np.ndarray):
        return str(value)
    if (value == value) is not True:  # NaN, NaT and pandas' NA
        return None
    return value.total_seconds() if isinstance(value, timedelta) else value


def from_values(name: str, values: Iterable[Any]) -> pl.Series:
    """Return the narrowest column that holds the values.

    >>> from_values("x", [1, float("nan"), 2.5]).to_list()
    [1.0, None, 2.5]
    >>> from_values("x", [1.5, "n/a"]).to_list()
    [{'number': 1.5, 'text': None}, {'number': None, 'text': 'n/a'}]
    """
    cells = [plain_value(value) for value in values]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(name, cells, pl.String)
    if kinds in ({bool}, {date}, {time}):
        return pl.Series(name, cells)
    if all(issubclass(kind, date) for kind in kinds):
        moments = [in_utc(cell) if isinstance(cell, datetime) else cell for cell in cells]
        return pl.Series(name, np.array(moments, "M8[us]"))
    numbers = [float(cell) if _is_float(cell) else None for cell in cells]
    texts = [None if cell is None or _is_float(cell) else _as_text(cell) for cell in cells]
    if texts.count(None) == len(cells):
        return pl.Series(name, numbers, pl.Float64).cast(pl.Int64 if kinds == {int} else pl.Float64)
    if numbers.count(None) == len(cells):
        return pl.Series(name, texts, pl.String)
    return mixed(name, numbers, texts)


def _is_float(value: object) -> bool:
    """Tell whether it is a number that a float holds, as a long key is not."""
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        return -EXACT_INTEGERS <= value <= EXACT_INTEGERS
    return isinstance(value, float)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else spell(value)


def from_pandas(name: str, column: Any) -> pl.Series:
    """Polars's own conversion needs PyArrow, and refuses mixed objects and some time zones."""
    if column.dtype == "category":
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return as_category(from_values(name, column.cat.categories)).gather(codes)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy())
    return from_values(name, column.to_numpy(object))


def as_category(cells: pl.Series) -> pl.Series:
    """Mark a column as a category. Numbers stay numbers, each with its own name as its label."""
    if cells.dtype == pl.Boolean:
        return cells
    if cells.dtype.is_numeric() and (cells.abs() <= EXACT_INTEGERS).all():
        return mixed(cells.name, cells.cast(pl.Float64), as_text(cells))
    return as_text(cells).cast(pl.Categorical)


def as_cells(column: pl.Series) -> pl.Series:
    """Reduce a Polars column of any type to one of the types of cells."""
    dtype = column.dtype
    if dtype.is_numeric() or dtype in (pl.String, MIXED):
        return column
    if isinstance(dtype, pl.BaseExtension):
        return as_cells(_from_extension(column))
    if dtype.is_nested():
        raise ValueError(f"column {quoted(column.name)} holds lists or records, not single values")
    if dtype == pl.Binary:
        uuid = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
        return column.bin.encode("hex").str.replace(uuid, "$1-$2-$3-$4-$5")
    if isinstance(dtype, pl.Duration):
        return column.dt.total_seconds(fractional=True)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return column.to_physical().cast(pl.Datetime(dtype.time_unit))  # UTC
    if dtype in (pl.Object, pl.Null):
        return from_values(column.name, column.to_list())
    return column.cast(pl.Categorical) if isinstance(dtype, pl.Enum) else column


def as_text(cells: pl.Series) -> pl.Series:
    """Return each cell's text, or else its value as text.

    >>> as_text(pl.Series([3.0, 3.5, float("nan")])).to_list()
    ['3', '3.5', None]
    """
    if cells.dtype == MIXED:
        numbers, texts = cells.struct.unnest()
        return texts.fill_null(as_text(numbers)).alias(cells.name)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


def as_copied(column: pl.Series) -> pl.Series:
    """Return a column as it should be written out again: with all its digits, and in its zone."""
    if isinstance(dtype := column.dtype, pl.Datetime):
        if not re.fullmatch(r"[+-]\d\d:\d\d", dtype.time_zone or ""):
            return column
        # Polars knows zones only by name.
        shift = datetime.strptime(str(dtype.time_zone), "%z").utcoffset()
        local = column.to_physical().cast(pl.Datetime(dtype.time_unit)) + shift
        return local.dt.to_string(f"%FT%T%.f{dtype.time_zone}")
    cells = as_cells(column)
    return cells if cells.dtype.is_numeric() else as_text(cells)


def _from_extension(column: pl.Series) -> pl.Series:
    """What pandas stores for a period or an interval means nothing without pandas."""
    if not column.dtype.ext_name().startswith("pandas."):  # type: ignore[attr-defined]
        return column.ext.storage()
    try:
        import pandas as pd

        buffer = io.BytesIO()
        column.to_frame().write_parquet(buffer)
        return from_pandas(column.name, pd.read_parquet(buffer).iloc[:, 0])
    except ImportError:
        raise ValueError(
            f"column {quoted(column.name)} needs pandas and PyArrow; install them, or use --drop"
        ) from None
