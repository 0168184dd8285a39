"""Stata and SPSS files, whose codes may have value labels."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from regtune.files.cells import mixed
from regtune.files.memory import check_memory
from regtune.files.names import check_width
from regtune.files.table import Table, open_frame

# Before release 117, a Stata file starts with its release, its byte order and a 1.
_MARKS = {"Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "SPSS": rb"\$FL[23]@"}


def statistics_format(mark: bytes) -> str | None:
    """Return "Stata" or "SPSS" if a file's first bytes are theirs."""
    return next((name for name, pattern in _MARKS.items() if re.match(pattern, mark)), None)


def open_statistics(path: Path, kind: str, encoding: str | None) -> Table:
    try:
        import pyreadstat
    except ModuleNotFoundError:
        raise ValueError(f"a {kind} file needs pyreadstat: pip install 'regtune[stats]'") from None
    read = pyreadstat.read_dta if kind == "Stata" else pyreadstat.read_sav
    try:
        _, about = read(path, encoding=encoding, output_format="polars", metadataonly=True)
        check_width(len(about.column_names))
        check_memory((about.number_rows or 0) * len(about.column_names))
        frame, about = read(path, encoding=encoding, output_format="polars")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise ValueError(f"the data is not a readable {kind} file ({error})") from None
    labels = about.variable_value_labels
    columns = [_with_labels(codes, labels.get(codes.name, {})) for codes in frame]
    return open_frame(pl.DataFrame(columns), kind, [])


def _with_labels(codes: pl.Series, labels: dict[Any, str]) -> pl.Series:
    """Numbers are kept beside their labels, since only a model knows which of them it reads."""
    present = codes.drop_nulls().unique().to_list() if labels else []
    if not (used := {code: labels[code] for code in present if code in labels}):
        return codes
    if not codes.dtype.is_numeric():
        return codes.cast(pl.String).replace(used).cast(pl.Categorical)
    texts = codes.replace_strict(used, default=None, return_dtype=pl.String)
    return mixed(codes.name, codes.cast(pl.Float64), texts)
