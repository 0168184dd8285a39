"""Many files with the same columns, as one Dask data frame.

The first block of rows settles what each column is. Every part is then read by those rules, as new
rows are for a model, so a later cell that does not fit them is an error.
"""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import polars as pl

from regtune.tables.cells import as_labels
from regtune.tables.columns import Column, read_columns
from regtune.tables.dataset import origin_of, read_target, rows_with_target
from regtune.tables.features import declare_column, read_features
from regtune.tables.loading import load_columns
from regtune.tables.numbers import NumberReader
from regtune.tables.origin import Origin
from regtune.tables.roles import Roles
from regtune.tables.sources import open_data
from regtune.tables.table import LINE, NoRows, ReadOptions, Table
from regtune.tables.totals import refuse_sums, refuse_totals, subtotal_notes
from regtune.tables.wording import counted, listed

_PART_BYTES = 1 << 25


@dataclass(frozen=True)
class Files:
    """How to read the files. `roles.features` names the `columns`."""

    paths: list[str]
    options: ReadOptions
    header: list[str]
    roles: Roles
    columns: tuple[Column, ...]
    target: Column
    origin: Origin
    description: str

    def read(self) -> Any:
        """Return the features, the target, the weights and the groups; a missing value is NaN."""
        rules = dask.delayed(replace(self, paths=[]), traverse=False)
        parts = dask.compute(*(dask.delayed(Files._split)(rules, path) for path in self.paths))
        pieces = [
            dask.delayed(Files._read_part)(rules, path, dask.delayed(part, traverse=False))
            for path, tables in zip(self.paths, parts, strict=True)
            for part in tables
        ]
        return dd.from_delayed(pieces, meta=self._no_rows(), verify_meta=False)

    def _no_rows(self) -> pd.DataFrame:
        labels = (self.roles.group, None if self.target.kind == "number" else self.target.name)
        names = [*self.roles.features, *self.roles.special()]
        return pd.DataFrame({n: pd.Series(dtype=object if n in labels else float) for n in names})

    def _split(self, path: str) -> Sequence[Table | None]:
        """None stands for a file that is read whole."""
        with suppress(NoRows), _opened(path, self.options) as table:
            if table.columns != self.header:
                raise ValueError(
                    "it does not have the columns of the first file, in the same order"
                )
            return [None] if table.split is None else table.split(_PART_BYTES)
        return []

    def _read_part(self, path: str, part: Table | None) -> pd.DataFrame:
        with suppress(NoRows), _naming(path) if part else _opened(path, self.options) as whole:
            return self._interpret(part or whole)
        return self._no_rows()

    def _interpret(self, table: Table) -> pd.DataFrame:
        options, roles = self.options, self.roles
        reader = NumberReader(
            options.decimal, options.missing, table.separator, self.origin.decimal
        )
        labels = roles.labels() | ({self.target.name} if self.target.kind != "number" else set())
        cells = load_columns(table, [*roles.features, *roles.special()], labels, reader)
        present = rows_with_target(cells, self.target, reader)
        n_rows, cells = len(cells), cells.filter(present)
        weight = [Column(roles.weight, "number")] if roles.weight else []
        values = read_columns(cells, [*self.columns, *weight], reader)
        values.append(read_target(cells, self.target, reader))
        if options.skip_footer is None and len(cells):
            refuse_sums([v for v in values if v.dtype == pl.Float64], cells[LINE])
        if roles.group:
            values.append(as_labels(cells[roles.group], options.missing))
        frame = pd.DataFrame({v.name: v.to_numpy() for v in values})
        # Rows without a target are kept, as empty ones, to be counted.
        empty = self._no_rows()
        return frame.reindex(index=range(n_rows), columns=empty.columns).astype(empty.dtypes)


def find_paths(source: str) -> list[str]:
    """The files of a folder or a glob, in order. Absolute, since a worker has its own folder."""
    if Path(source).is_dir():
        inside = (path.relative_to(source) for path in Path(source).rglob("*"))
        found = [Path(source, p) for p in inside if not any(n[0] in "._" for n in p.parts)]
    else:
        found = [Path(source)] if Path(source).exists() else list(map(Path, glob.glob(source)))
    paths = sorted(str(path.absolute()) for path in found if path.is_file())
    if not paths:
        raise ValueError(f"no Parquet or CSV file is found at {source}")
    return paths


def open_files(paths: list[str], options: ReadOptions, roles: Roles, notes: list[str]) -> Files:
    options = replace(options, expected=roles.names())
    for path in paths:
        with suppress(NoRows), _opened(path, options) as table:
            notes += table.notes
            roles = roles.resolve(table.columns, notes, table.opaque)
            return _settle_columns(paths, table, options, roles, notes)
    raise ValueError("the data has no rows")


def _settle_columns(
    paths: list[str], table: Table, options: ReadOptions, roles: Roles, notes: list[str]
) -> Files:
    names, target_name = roles.candidates(table.columns), str(roles.target)
    reader = NumberReader(options.decimal, options.missing, table.separator, table.decimal)
    first = replace(
        table, batches=lambda names: islice(table.batches(names), 1), grids=None, n_rows=0
    )
    cells = load_columns(first, [*names, *roles.special()], roles.labels(), reader)
    target = declare_column(cells[target_name], roles, options.missing)
    cells = cells.filter(rows_with_target(cells, target, reader, []))
    if options.skip_footer is None:
        refuse_totals(cells)
        notes += subtotal_notes(cells)
    reader.observe(cells[target_name], target.unit)
    candidates = [declare_column(cells[name], roles, options.missing) for name in names]
    columns, _, _ = read_features(
        cells, candidates, roles, reader, notes, table.row_names, is_sample=True
    )
    if others := [column.name for column in columns if column.kind != "number"]:
        raise ValueError(
            f"--cluster takes columns of numbers, unlike {listed(others)}; leave them out with "
            "--drop, or see --decimal and --na"
        )
    notes += reader.notes()
    return Files(
        paths,
        options,
        table.columns,
        replace(roles, features=[column.name for column in columns]),
        columns,
        target,
        origin_of(table, options, roles, reader),
        f"{counted(len(paths), 'file')}, {table.description}",
    )


@contextmanager
def _opened(path: str, options: ReadOptions) -> Iterator[Table]:
    with _naming(path), open_data(path, options) as table:
        if not isinstance(table, Table):
            raise ValueError("--cluster takes tables, not LIBSVM files")
        yield table


@contextmanager
def _naming(path: str) -> Iterator[Any]:
    try:
        yield None
    except ValueError as error:
        kind = NoRows if isinstance(error, NoRows) else ValueError
        raise kind(f"{path}: {error}") from None
