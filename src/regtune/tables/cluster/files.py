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
import numpy as np
import pandas as pd

from regtune.common.wording import counted, listed
from regtune.files.sources import open_data
from regtune.files.table import NoRows, ReadOptions, Table
from regtune.tables.columns import Column
from regtune.tables.dataset import Dataset, read_table
from regtune.tables.reading import Reader
from regtune.tables.roles import Roles
from regtune.tables.targets import rows_with_target
from regtune.tables.totals import refuse_sums
from regtune.tables.values import of_kind

_PART_BYTES = 1 << 25


@dataclass(frozen=True)
class Files:
    """How to read the files. `roles.features` names the columns in use."""

    paths: list[str]
    options: ReadOptions
    header: list[str]
    roles: Roles
    #: What the first block of rows says of the columns, without those rows.
    sample: Dataset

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
        names = [*self.roles.features, *self.roles.special()]
        labels = self.roles.labels()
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
        roles = self.roles
        target = self.sample.target
        empty = self._no_rows()
        reader = Reader.of_table(table, self.options)
        # A column with a decimal comma must not be typed by a reader that knows nothing of it.
        written = {c.name for c in (*self.sample.columns, target) if c.decimal == ","}
        whole = table.read(list(empty.columns), roles.labels() | written)
        is_fitted = rows_with_target(whole, target, reader)
        frame = whole.filter(is_fitted)
        numbers = of_kind([*self.sample.columns, target], "number")
        labels = of_kind([target], "category")
        if self.options.skip_footer is None:
            refuse_sums(whole, numbers, reader.numbers, is_fitted)
        if roles.weight:
            numbers.append(Column(roles.weight, "number", decimal=target.decimal))
        if roles.group:
            labels.append(Column(roles.group, "category"))
        matrix = reader.numbers.read(frame, numbers)
        found: dict[str, np.ndarray] = {c.name: matrix[:, k] for k, c in enumerate(numbers)}
        found |= {column.name: reader.labels(frame, column) for column in labels}
        # Rows without a target are kept, as empty ones, to be counted.
        padded = pd.DataFrame(found).reindex(index=range(len(whole)), columns=empty.columns)
        return padded.astype(empty.dtypes)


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
            roles = roles.resolve(table, notes)
            return _settle_columns(paths, table, options, roles, notes)
    raise ValueError("the data has no rows")


def _settle_columns(
    paths: list[str], table: Table, options: ReadOptions, roles: Roles, notes: list[str]
) -> Files:
    first = replace(table, blocks=lambda *which: islice(table.blocks(*which), 1), n_rows=0)
    sample = read_table(first, options, roles, notes, is_sample=True)
    if others := [column.name for column in sample.columns if column.kind != "number"]:
        raise ValueError(
            f"--cluster takes columns of numbers, unlike {listed(others)}; leave them out with "
            "--drop, or see --decimal and --na"
        )
    labels = [sample.target.name] if sample.target.kind != "number" else []
    roles = replace(roles, features=sample.X.columns, categorical=labels)
    description = f"{counted(len(paths), 'file')}, {table.description}, on a cluster"
    sample = replace(sample, X=None, y=sample.y[:0], description=description)
    return Files(paths, options, table.columns, roles, sample)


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
