"""CSV for a spreadsheet, in which the user's text stays text."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from regtune.persistence.files import atomic_write


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    with atomic_write(path) as file:
        file.write(csv_header(frame.columns))
        file.write(as_csv(frame.fill_nan(None).get_columns()))


def csv_header(names: Sequence[str]) -> bytes:
    return as_csv([pl.Series([name]) for name in names])


def as_csv(columns: Sequence[pl.Series]) -> bytes:
    """The rows alone, without a header."""
    frame = pl.DataFrame({str(k): as_literal(column) for k, column in enumerate(columns)})
    return frame.write_csv(include_header=False).encode()


def as_literal(cells: pl.Series) -> pl.Series:
    """Make text harmless to a terminal, and keep a spreadsheet from running it as a formula.

    >>> as_literal(pl.Series(["=1+1", "@home", "-2.5", "-", "<=50K"])).to_list()
    ["'=1+1", "'@home", '-2.5', '-', '<=50K']
    """
    if cells.dtype != pl.String:
        return cells
    text = cells.str.replace_all(r"[\p{Cc}--[\t\n]]", " ")
    is_formula = text.str.contains(r"^\s*[-=+@－＝＋＠]") & ~text.str.contains(
        r"^\s*[-+][0-9.,]*([0-9][eE][-+]?[0-9]+)?\s*$"
    )
    return ("'" + text).zip_with(is_formula.fill_null(False), text)
