"""Parquet files."""

import json
import math
import os
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from regtune.files.cells import as_category
from regtune.files.frames import Frame
from regtune.files.names import name_columns
from regtune.files.table import NoRows, ReadOptions, Table, opaque_columns

_BLOCK_CELLS = 5_000_000
# Without it, Polars refuses the whole file for one column in a zone such as +05:30.
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_ENVIRONMENT_LOCK = threading.Lock()


def open_parquet(path: Path, options: ReadOptions) -> Table:
    with _scanning(path) as scan:
        schema = scan.collect_schema()
        n_rows = scan.select(pl.len()).collect().item() - (options.skip_footer or 0)
        of_pandas = _PandasMetadata.read(path)
    notes: list[str] = []
    names = dict(zip(schema.names(), name_columns(schema.names(), notes), strict=True))
    opaque = opaque_columns({names[field]: dtype for field, dtype in schema.items()}, notes)
    opaque += [names[field] for field in names if field.startswith("__index_level_")]
    # pandas stores its index last, where the target is expected.
    in_order = sorted(names, key=lambda field: field not in of_pandas.index)
    columns = [names[field] for field in in_order if names[field] not in opaque]
    if not columns or n_rows <= 0:
        raise NoRows("the data is empty")
    positions = {name: position for position, name in enumerate(names.values())}
    categories = {names[field] for field in of_pandas.categories if field in names}

    orders = {names[k]: list(v.categories) for k, v in schema.items() if isinstance(v, pl.Enum)}

    def between(rows: range) -> Table:
        blocks = _Part(path, positions, categories, rows).blocks
        return Table(
            "Parquet", columns, blocks, len(rows), notes=notes, opaque=opaque, orders=orders
        )

    def split(size: int) -> list[Table]:
        n_parts = math.ceil(8 * len(columns) * n_rows / size)
        bounds = (k * n_rows // n_parts for k in range(n_parts + 1))
        return [between(range(*span)) for span in pairwise(bounds)]

    return replace(between(range(n_rows)), split=split)


@dataclass(frozen=True)
class _PandasMetadata:
    """The fields that were a frame's index, and those that were its categoricals."""

    index: list[object]
    categories: list[str]

    @classmethod
    def read(cls, path: Path) -> "_PandasMetadata":
        stored = json.loads(pl.read_parquet_metadata(path).get("pandas", "{}"))
        columns = stored.get("columns", [])
        categories = [c.get("field_name") for c in columns if c.get("pandas_type") == "categorical"]
        return cls(stored.get("index_columns", []), categories)


@dataclass(frozen=True)
class _Part:
    path: Path
    positions: dict[str, int]
    categories: set[str]
    rows: range

    def blocks(self, names: Sequence[str], as_text: Collection[str]) -> Iterator[Frame]:
        step = max(_BLOCK_CELLS // len(names), 1000)
        for start in self.rows[::step]:
            with _scanning(self.path) as scan:
                chosen = scan.select(pl.nth([self.positions[name] for name in names]))
                block = chosen.slice(start, min(step, self.rows.stop - start)).collect()
            columns = dict(zip(names, block.get_columns(), strict=True))
            for name in self.categories.intersection(names):
                if columns[name].dtype.is_numeric():  # Parquet knows only categories of text.
                    columns[name] = as_category(columns[name])
            yield Frame(columns, start + 1 + np.arange(len(block)))


@contextmanager
def _scanning(path: Path) -> Iterator[pl.LazyFrame]:
    try:
        with _accepting_any_zone():
            yield pl.scan_parquet(path, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, json.JSONDecodeError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"the data is not a readable Parquet file ({reason})") from None


@contextmanager
def _accepting_any_zone() -> Iterator[None]:
    with _ENVIRONMENT_LOCK:
        was_set = _ANY_ZONE in os.environ
        os.environ.setdefault(_ANY_ZONE, "1")
        try:
            yield
        finally:
            if not was_set:
                del os.environ[_ANY_ZONE]
