"""Formats that declare their categories: ARFF, Stata and SPSS."""

import re
from pathlib import Path
from typing import Any

import arff
import polars as pl

from regtune.tables.frames import open_frame
from regtune.tables.table import Table
from regtune.tables.textfile import TextFile
from regtune.tables.wording import listed, quoted

# Before release 117, a Stata file starts with its release, its byte order and a 1.
_MARKS = {"Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "SPSS": rb"\$FL[23]@"}
_TYPES = {"STRING": pl.String}
_DATE_ATTRIBUTE = re.compile(r"""(?i)^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)date\b.*""")
_QUOTED_OR_PHRASE = re.compile(
    r"""(['"])(?:\\.|.)*?\1|(?:^|(?<=[{,])) *([^\s,{}'"@]+(?: +[^\s,{}'"]+)+)(?= *(?:[,}]|$))"""
)


def is_arff(text: TextFile) -> bool:
    with text.open() as file:
        lines = (line for line in map(str.strip, file) if line and not line.startswith("%"))
        return next(lines, "").lower().startswith("@relation")


def open_arff(text: TextFile, notes: list[str]) -> Table:
    with text.open() as file:
        try:
            document = arff.load(map(_in_strict_form, file))
        except arff.ArffException as error:
            raise ValueError(f"the data is not a readable ARFF file: {error}") from None
    schema = [
        (name, pl.Categorical if isinstance(kind, list) else _TYPES.get(kind, pl.Float64))
        for name, kind in document["attributes"]
    ]
    return open_frame(pl.DataFrame(document["data"], schema, orient="row"), "ARFF", notes)


def _in_strict_form(line: str) -> str:
    """liac-arff takes no dates, no tab after a keyword, and no level of several bare words."""
    line = re.sub(r"^\s*(@\w+)\s+", r"\1 ", _DATE_ATTRIBUTE.sub(r"\1string", line))
    if " " not in line or line.lstrip().startswith(("{", "%")):
        return line
    return _QUOTED_OR_PHRASE.sub(lambda found: f"'{found[2]}'" if found[2] else found[0], line)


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
        frame, about = read(path, encoding=encoding, output_format="polars")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise ValueError(f"the data is not a readable {kind} file ({error})") from None
    notes: list[str] = []
    labels = about.variable_value_labels
    columns = [_labelled(codes, labels.get(codes.name, {}), notes) for codes in frame]
    return open_frame(pl.DataFrame(columns), kind, notes)


def _labelled(codes: pl.Series, labels: dict[Any, str], notes: list[str]) -> pl.Series:
    """Return a category of the labels, unless they mark only some points of a scale."""
    present = codes.drop_nulls().unique().sort().to_list() if labels else []
    if not (used := [code for code in present if code in labels]):
        return codes
    if len(used) < len(present) and codes.dtype.is_numeric():
        notes.append(
            f"Column {quoted(codes.name)} is read as numbers, since only some have labels: "
            f"{listed(f'{code:g} = {labels[code]}' for code in used)}. --na makes a code missing."
        )
        return codes
    names = [labels.get(code, code) for code in present]
    return codes.replace_strict(present, names, return_dtype=pl.String).cast(pl.Categorical)
