"""Columns that come with a type: those of pandas and Polars frames, and of binary files."""

import io
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from regtune.tables.names import name_columns
from regtune.tables.table import EXACT, SHOWN, Table, line_numbers
from regtune.tables.wording import listed, quoted


class Frame:
    """A pandas or Polars frame under tidy names, whose columns are converted on demand."""

    def __init__(self, frame: Any, notes: list[str] | None = None) -> None:
        self._frame = frame
        labels = [str(label) for label in frame.columns]
        self.names = name_columns(labels, [] if notes is None else notes)
        self._positions = {name: position for position, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self._frame)

    def __getitem__(self, name: str) -> pl.Series:
        position = self._positions[name]
        if isinstance(self._frame, pl.DataFrame):
            column = self._frame.to_series(position)
            return column if column.name == name else column.alias(name)
        return _from_pandas(self._frame.iloc[:, position]).alias(name)

    def flat_names(self, notes: list[str]) -> list[str]:
        """Return the names of the columns that hold one value a row."""
        if not isinstance(self._frame, pl.DataFrame):
            return self.names
        return flat_columns(dict(zip(self.names, self._frame.dtypes, strict=True)), notes)


def is_frame(data: object) -> bool:
    return isinstance(data, pl.DataFrame) or (hasattr(data, "iloc") and hasattr(data, "columns"))


def open_frame(data: Any, description: str, notes: list[str]) -> Table:
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if not is_frame(data):
        raise ValueError(
            f"the data must be a path, or a pandas or Polars DataFrame, not {type(data).__name__}"
        )
    frame = Frame(data, notes)
    if not (len(frame) and frame.names):
        raise ValueError("the data is empty")

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        columns = [with_codes_as_levels(frame[name]) for name in names]
        yield pl.DataFrame([*columns, line_numbers(1, len(frame))])

    row_names = frame.names[0] if str(data.columns[0]) == "" else None
    flat = frame.flat_names(notes)
    opaque = sorted({*frame.names} - {*flat})
    return Table(description, flat, batches, notes=notes, opaque=opaque, row_names=row_names)


def flat_columns(dtypes: dict[str, pl.DataType], notes: list[str]) -> list[str]:
    """Return the columns that hold one value a row, and name the others in a note."""
    others = [name for name, dtype in dtypes.items() if dtype.is_nested() or dtype == pl.Binary]
    if others:
        notes.append(f"Left out as lists, records or bytes: {listed(others)}.")
    return [name for name in dtypes if name not in others]


def with_codes_as_levels(column: pl.Series) -> pl.Series:
    """Whole numbers that someone chose to keep as text, such as postal codes, are a category."""
    if column.dtype == pl.String and column.str.contains("^[0-9]+$").all():
        return column.cast(pl.Categorical)
    return column


def as_cells(column: pl.Series, *, as_text: bool = False) -> pl.Series:
    """Reduce a column of any type to numbers, to a category, or to text that is yet to be read.

    With `as_text`, decimals keep all their digits.

    >>> as_cells(pl.Series([True, None])).to_list()
    ['true', None]
    """
    dtype = column.dtype
    if dtype in (pl.Float64, pl.String):
        return column
    if isinstance(dtype, pl.Struct) and EXACT in column.struct.fields:
        return column.struct.field(SHOWN if as_text else EXACT).alias(column.name)
    if isinstance(dtype, pl.BaseExtension):
        return as_cells(_from_extension(column), as_text=as_text)
    if dtype.is_nested():
        raise ValueError(f"column {quoted(column.name)} holds lists or records, not single values")
    if dtype == pl.Binary:
        uuid = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
        return column.bin.encode("hex").str.replace(uuid, "$1-$2-$3-$4-$5")
    if dtype.is_decimal():
        return column.cast(pl.String if as_text else pl.Float64)
    if dtype.is_numeric() or isinstance(dtype, pl.Categorical):
        return column
    if isinstance(dtype, pl.Enum):
        return column.cast(pl.Categorical)
    if isinstance(dtype, pl.Duration):
        return column.dt.total_seconds(fractional=True)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        column = column.to_physical().cast(pl.Datetime(dtype.time_unit))  # UTC
    if dtype == pl.Object:
        return _as_text(column.name, column.to_list(), column.is_null())
    return column.cast(pl.String)


def as_copied(column: pl.Series) -> pl.Series:
    """Return a column as it should be written out again: with all its digits, and in its zone."""
    if isinstance(dtype := column.dtype, pl.Datetime):
        if not re.fullmatch(r"[+-]\d\d:\d\d", dtype.time_zone or ""):
            return column
        # Polars knows zones only by name.
        shift = datetime.strptime(str(dtype.time_zone), "%z").utcoffset()
        local = column.to_physical().cast(pl.Datetime(dtype.time_unit)) + shift
        return local.dt.to_string(f"%FT%T%.f{dtype.time_zone}")
    cells = as_cells(column, as_text=True)
    return cells if cells.dtype.is_numeric() else cells.cast(pl.String)


def _from_extension(column: pl.Series) -> pl.Series:
    """What pandas stores for a period or an interval means nothing without pandas."""
    if not column.dtype.ext_name().startswith("pandas."):  # type: ignore[attr-defined]
        return column.ext.storage()
    try:
        import pandas as pd

        buffer = io.BytesIO()
        column.to_frame().write_parquet(buffer)
        return _from_pandas(pd.read_parquet(buffer).iloc[:, 0]).alias(column.name)
    except ImportError:
        raise ValueError(
            f"column {quoted(column.name)} needs pandas and PyArrow; install them, or use --drop"
        ) from None


def _from_pandas(column: Any) -> pl.Series:
    """Polars's own conversion needs PyArrow, and refuses mixed objects and some time zones."""
    absent = column.isna().to_numpy()
    if column.dtype == "category":
        levels = as_cells(_from_pandas(column.cat.categories.to_series())).cast(pl.String)
        codes = pl.Series(column.cat.codes.to_numpy()).set(pl.Series(absent), None)
        return levels.gather(codes).cast(pl.Categorical)
    if column.dtype == object:
        column = column.convert_dtypes()
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    kind = getattr(column.dtype, "kind", "O")
    if kind in "mM":
        return pl.Series(column.to_numpy().astype(f"{kind}8[us]"))
    if kind == "f":
        return pl.Series(column.to_numpy(np.float64, na_value=np.nan), nan_to_null=True)
    if kind in "biu":
        values = column.to_numpy(bool if kind == "b" else f"{kind}8", na_value=0)
        return pl.Series(values).set(pl.Series(absent), None)
    return _as_text("", column.tolist(), absent)


def _as_text(name: str, cells: Sequence[object], absent: Any) -> pl.Series:
    return pl.Series(name, list(map(str, cells)), pl.String).set(pl.Series(absent), None)
