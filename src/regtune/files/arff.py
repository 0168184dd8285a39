"""Weka's ARFF files, dense or sparse."""

import re
from collections.abc import Iterator

import arff
import polars as pl

from regtune.files.memory import check_memory
from regtune.files.names import check_width
from regtune.files.table import Table, open_frame
from regtune.files.textfile import TextFile

_TYPES = {"STRING": pl.String}
_ATTRIBUTE = r"""(?i)^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)"""
# liac-arff takes no dates, and would cut 0.64 to 0 where Weka takes an integer for any number.
_RETYPED = {
    re.compile(rf"{_ATTRIBUTE}date\b.*"): "string",
    re.compile(rf"{_ATTRIBUTE}integer\b"): "numeric",
}
_QUOTED_OR_PHRASE = re.compile(
    r"""(['"])(?:\\.|.)*?\1|(?:^|(?<=[{,])) *([^\s,{}'"@]+(?: +[^\s,{}'"]+)+)(?= *(?:[,}]|$))"""
)


def is_arff(text: TextFile) -> bool:
    return next(_statements(text), "").startswith("@relation")


def open_arff(text: TextFile, notes: list[str]) -> Table:
    _check_size(text)
    try:
        document = arff.load(map(_in_strict_form, text.lines()))
    except arff.ArffException as error:
        raise ValueError(f"the data is not a readable ARFF file: {error}") from None
    schema = [
        (name, pl.Categorical if isinstance(kind, list) else _TYPES.get(kind, pl.Float64))
        for name, kind in document["attributes"]
    ]
    return open_frame(pl.DataFrame(document["data"], schema, orient="row"), "ARFF", notes)


def _statements(text: TextFile) -> Iterator[str]:
    lines = map(str.strip, text.lines())
    return (line.lower() for line in lines if line and not line.startswith("%"))


def _check_size(text: TextFile) -> None:
    """A sparse file is small, but is read as a dense table."""
    n_columns = n_rows = 0
    for statement in _statements(text):
        n_columns += statement.startswith("@attribute")
        n_rows += not statement.startswith("@")
    check_width(n_columns)
    check_memory(n_rows * n_columns)


def _in_strict_form(line: str) -> str:
    """liac-arff takes no tab after a keyword, and no level of several bare words."""
    for pattern, kind in _RETYPED.items():
        line = pattern.sub(rf"\1{kind}", line)
    line = re.sub(r"^\s*(@\w+)\s+", r"\1 ", line)
    if " " not in line or line.lstrip().startswith(("{", "%")):
        return line
    return _QUOTED_OR_PHRASE.sub(lambda found: f"'{found[2]}'" if found[2] else found[0], line)
