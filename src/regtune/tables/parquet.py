"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from regtune.tables.names import name_columns
from regtune.tables.table import LINE, ReadOptions, Table
from regtune.tables.wording import listed

_BATCH_CELLS = 5_000_000


def open_parquet(path: Path, options: ReadOptions) -> Table:
    with _readable():
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        n_rows = scan.select(pl.len()).collect().item() - (options.skip_footer or 0)
    notes: list[str] = []
    names = name_columns(schema.names(), notes)
    usable = [not (dtype.is_nested() or dtype == pl.Binary) for dtype in schema.dtypes()]
    columns = [name for name, keep in zip(names, usable, strict=True) if keep]
    if others := [name for name, keep in zip(names, usable, strict=True) if not keep]:
        notes.append(f"Left out as lists, records or bytes: {listed(others)}.")
    if not columns or n_rows <= 0:
        raise ValueError("the data is empty")

    def batches() -> Iterator[pl.DataFrame]:
        step = max(_BATCH_CELLS // len(names), 1000)
        for start in range(0, n_rows, step):
            with _readable():
                block = scan.slice(start, min(step, n_rows - start)).collect()
            block.columns = names
            lines = pl.int_range(start + 1, start + 1 + len(block), eager=True).alias(LINE)
            yield pl.DataFrame([*(_number_or_text(block[name]) for name in columns), lines])

    return Table("Parquet", columns, batches, n_rows, notes=notes)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"the data is not a readable Parquet file ({reason})") from None


def _number_or_text(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Duration):
        return column.dt.total_seconds(fractional=True)
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if column.dtype.is_decimal():
        return column.cast(pl.Float64)
    return column if column.dtype.is_numeric() else column.cast(pl.String)
