"""Parquet files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from regtune.tables.frames import flat_columns
from regtune.tables.names import name_columns
from regtune.tables.table import LINE, ReadOptions, Table

_BATCH_CELLS = 5_000_000


def open_parquet(path: Path, options: ReadOptions) -> Table:
    # Polars would otherwise refuse the whole file for one column in a zone such as +05:30.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    with _readable():
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        n_rows = scan.select(pl.len()).collect().item() - (options.skip_footer or 0)
    notes: list[str] = []
    names = name_columns(schema.names(), notes)
    columns = flat_columns(dict(zip(names, schema.dtypes(), strict=True)), notes)
    positions = {name: position for position, name in enumerate(names)}
    if not columns or n_rows <= 0:
        raise ValueError("the data is empty")

    def batches(wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
        chosen = scan.select(pl.nth([positions[name] for name in wanted]))
        step = max(_BATCH_CELLS // len(wanted), 1000)
        for start in range(0, n_rows, step):
            with _readable():
                block = chosen.slice(start, min(step, n_rows - start)).collect()
            block.columns = list(wanted)
            yield block.hstack(
                [pl.int_range(start + 1, start + 1 + len(block), eager=True).alias(LINE)]
            )

    return Table(
        "Parquet", columns, batches, n_rows, notes=notes, opaque=sorted({*names} - {*columns})
    )


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"the data is not a readable Parquet file ({reason})") from None
