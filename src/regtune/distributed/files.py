"""Many Parquet or CSV files with the same columns, as one Dask data frame.

Nothing is guessed beyond the format and the separator: files of this size are written by programs.
"""

import glob
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import pandas as pd

_PARTITION_SIZE = "32MiB"
_SAMPLE_ROWS = 1000
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")


@dataclass(frozen=True)
class Files:
    paths: list[str]
    #: Some first rows of CSV files, or just the columns of Parquet files.
    sample: pd.DataFrame
    #: For pandas's `read_csv`; empty for Parquet.
    csv_options: dict[str, Any] = field(default_factory=dict)

    def is_numeric(self, column: str) -> bool:
        return getattr(self.sample[column].dtype, "kind", "O") in "biuf"

    def read(self, columns: Sequence[str], as_text: Sequence[str] = ()) -> Any:
        if not self.csv_options:
            return _read_parquet(self.paths, list(columns))
        # Every type is named, since each partition would otherwise guess its own.
        numbers = [name for name in columns if self.is_numeric(name) and name not in as_text]
        kinds: dict[str, Any] = {
            name: float if name in numbers else str for name in self.sample.columns
        }
        kinds |= {name: "boolean" for name in numbers if self.sample[name].dtype == bool}
        size = None if self.paths[0].endswith(_COMPRESSED) else _PARTITION_SIZE
        return dd.read_csv(self.paths, size, dtype=kinds, **self.csv_options)[list(columns)]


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


def open_files(
    paths: list[str],
    separator: str | None = None,
    decimal: str | None = None,
    missing: Sequence[str] = (),
    has_header: bool = True,
) -> Files:
    are_parquet = list(map(_is_parquet, paths))
    if all(are_parquet):
        return Files(paths, dd.utils.make_meta(_read_parquet(paths, None)))
    if any(are_parquet):
        other = paths[are_parquet.index(False)]
        raise ValueError(f"{other} is not Parquet, as other files are; name them by a glob")

    options: dict[str, Any] = {"decimal": decimal or ".", "na_values": list(missing)}
    named = {"tab": "\t", "\\t": "\t", "space": r"\s+"}
    options["sep"] = named.get(separator, separator) if separator else _separator(paths[0])
    if not has_header:
        count = len(_head(paths[0], 1, options | {"header": None}).columns)
        options |= {"header": None, "names": [f"column_{k + 1}" for k in range(count)]}
    sample = _head(paths[0], _SAMPLE_ROWS, options)
    if pd.Series(pd.to_numeric(sample.columns, errors="coerce")).notna().all():
        raise ValueError(f"{paths[0]} starts with numbers, not column names; pass --no-header")
    # Dask reads the later parts of every file under the first file's header.
    for path in paths[1:]:
        if not _head(path, 1, options).columns.equals(sample.columns):
            raise ValueError(f"{path} does not have the columns of {paths[0]}, in the same order")
    return Files(paths, sample, options)


def _read_parquet(paths: list[str], columns: list[str] | None) -> Any:
    options = {"split_row_groups": "adaptive", "blocksize": _PARTITION_SIZE}
    return dd.read_parquet(paths, columns, parquet_file_extension=None, **options)


def _is_parquet(path: str) -> bool:
    with open(path, "rb") as file:
        if file.read(4) != b"PAR1":
            return False
        file.seek(-4, 2)
        return file.read(4) == b"PAR1"


def _separator(path: str) -> str:
    # A comma comes last, because it also occurs within names and numbers.
    marks = (mark for mark in "\t;|" if len(_head(path, 0, {"sep": mark}).columns) > 1)
    return next(marks, ",")


def _head(path: str, n_rows: int, options: dict[str, Any]) -> pd.DataFrame:
    try:
        # As text too: without this, pandas takes a surplus field for an index and shifts the rest.
        if n_rows:
            pd.read_csv(path, nrows=2, sep=options["sep"], header=None, dtype=str)
        return pd.read_csv(path, nrows=n_rows, **options)
    except ValueError as error:
        raise ValueError(f"{path} is neither Parquet nor plain UTF-8 CSV ({error})") from None
