"""Parquet files."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import polars as pl

from regtune.tables.frames import flat_columns
from regtune.tables.names import name_columns
from regtune.tables.table import NoRows, ReadOptions, Table, line_numbers

_BATCH_CELLS = 5_000_000


def open_parquet(path: Path, options: ReadOptions) -> Table:
    with _scanning(path) as scan:
        schema = scan.collect_schema()
        n_rows = scan.select(pl.len()).collect().item() - (options.skip_footer or 0)
    notes: list[str] = []
    names = name_columns(schema.names(), notes)
    columns = flat_columns(dict(zip(names, schema.dtypes(), strict=True)), notes)
    if not columns or n_rows <= 0:
        raise NoRows("the data is empty")

    def between(rows: range) -> Table:
        batches = partial(_read_rows, path, names, rows)
        opaque = sorted({*names} - {*columns})
        return Table("Parquet", columns, batches, len(rows), notes=notes, opaque=opaque)

    def split(size: int) -> list[Table]:
        n_parts = math.ceil(8 * len(columns) * n_rows / size)
        bounds = (k * n_rows // n_parts for k in range(n_parts + 1))
        return [between(range(*span)) for span in pairwise(bounds)]

    return replace(between(range(n_rows)), split=split)


def _read_rows(
    path: Path, names: Sequence[str], rows: range, wanted: Sequence[str]
) -> Iterator[pl.DataFrame]:
    positions = {name: position for position, name in enumerate(names)}
    step = max(_BATCH_CELLS // len(wanted), 1000)
    for start in rows[::step]:
        with _scanning(path) as scan:
            chosen = scan.select(pl.nth([positions[name] for name in wanted]))
            block = chosen.slice(start, min(step, rows.stop - start)).collect()
        block.columns = list(wanted)
        yield block.hstack([line_numbers(start + 1, len(block))])


@contextmanager
def _scanning(path: Path) -> Iterator[pl.LazyFrame]:
    # Polars would otherwise refuse the whole file for one column in a zone such as +05:30.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    try:
        yield pl.scan_parquet(path, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"the data is not a readable Parquet file ({reason})") from None
