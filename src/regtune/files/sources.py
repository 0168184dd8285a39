"""Opening data: a file in any supported format, standard input, or a sample."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xopen import xopen

from regtune.files.arff import is_arff, open_arff
from regtune.files.delimited import open_delimited
from regtune.files.excel import open_workbook
from regtune.files.labelled import open_statistics, statistics_format
from regtune.files.libsvm import LibsvmFile, is_libsvm
from regtune.files.memory import CLUSTER_ADVICE
from regtune.files.parquet import open_parquet
from regtune.files.samples import open_sample
from regtune.files.table import ReadOptions, Table, open_frame
from regtune.files.textfile import open_text

#: A path, ``-``, ``sample:NAME``, or a pandas or Polars frame.
Source = Any

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKUP = ('{"', "[{", "{\n", "[\n", "<?xml", "<!DOCTYPE", "<html")


@contextmanager
def open_data(
    source: Source, options: ReadOptions, preferred: ReadOptions | None = None
) -> Iterator[Table | LibsvmFile]:
    """Open data, whose format is told from its content and never from its name.

    Parameters
    ----------
    source : str, path or DataFrame
        A path, ``-`` for standard input, ``sample:NAME``, or a pandas or Polars frame.
    options : ReadOptions
        Whatever should not be detected.
    preferred : ReadOptions, optional
        Used in their place if they reveal the columns that are expected.

    Examples
    --------
    >>> with open_data("sample:iris-sepal", ReadOptions()) as table:
    ...     table.columns
    ['sepal_length', 'sepal_width', 'species']
    """
    if not isinstance(source, str | os.PathLike):
        yield open_frame(source, "data frame", [])
        return
    source = os.fsdecode(source)
    if source.startswith("sample:"):
        yield open_sample(source.removeprefix("sample:"))
        return
    with _plain_file(source) as path:
        opened = None
        if preferred is not None and preferred != options:
            with suppress(ValueError):
                opened = _open_file(path, preferred)
        if not isinstance(opened, Table) or not all(map(opened.index.get, options.expected)):
            opened = _open_file(path, options)
        if isinstance(opened, Table) and path != Path(source):
            opened = replace(opened, split=None)  # No other process can count on the copy.
        yield opened


def _open_file(path: Path, options: ReadOptions) -> Table | LibsvmFile:
    with path.open("rb") as file:
        mark = file.read(16)
    if mark.startswith(_WORKBOOK_MARKS):
        return open_workbook(path, options)
    if options.sheet is not None:
        raise ValueError("--sheet applies only to a workbook, and the data is not one")
    if mark.startswith(b"PAR1") and not mark[4:5].isalnum() and mark[4:5] not in b",;\t_ ":
        return open_parquet(path, options)
    if kind := statistics_format(mark):
        return open_statistics(path, kind, options.encoding)
    notes: list[str] = []
    text = open_text(path, options, notes)
    if is_arff(text):
        return open_arff(text, notes)
    head = text.head(100)
    if options.separator is None and is_libsvm(head):
        return LibsvmFile(text)
    if head and head[0].lstrip().startswith(_MARKUP):
        raise ValueError("the data is JSON, XML or HTML; save the table as CSV, Excel or Parquet")
    return open_delimited(text, options, notes)


@contextmanager
def _plain_file(source: str) -> Iterator[Path]:
    """Yield an uncompressed file that can be read more than once, which a pipe cannot."""
    path = Path(source)
    if source != "-" and (path.is_dir() or ("*" in source and not path.exists())):
        raise ValueError(f"{source} is not one file; for several, {CLUSTER_ADVICE}")
    with ExitStack() as stack:
        raw: Any
        if source == "-":
            raw = sys.stdin.buffer
        else:
            # Opened by its number, a file has no name whose ending xopen would trust.
            named = stack.enter_context(path.open("rb"))
            raw = stack.enter_context(open(named.fileno(), "rb", closefd=False))
        stream = xopen(raw, "rb", threads=0)
        if source == "-" or stream is not raw or not path.is_file():
            path = Path(stack.enter_context(TemporaryDirectory(prefix="regtune-")), "plain")
            try:
                with path.open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
            except Exception as error:  # Each codec has its own.
                raise ValueError(f"cannot decompress or copy the data: {error}") from None
        yield path
