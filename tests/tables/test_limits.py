"""Limits are checked wherever in a file they are passed, and reading leaves no trace."""

import csv
import gzip
import os

import polars as pl
import pytest

ROWS = "".join(f"a{n % 3},{n * 7 % 11},{n * 5 % 13}\n" for n in range(600))


@pytest.fixture
def small_limits(monkeypatch, small_blocks):
    monkeypatch.setattr("regtune.files.records.MAX_CELL_CHARACTERS", 100)
    for module in ("records", "textfile"):
        monkeypatch.setattr(f"regtune.files.{module}.MAX_LINE_CHARACTERS", 500)


@pytest.mark.parametrize("cell", ["b" * 101, f'"{"b" * 101}"', '"' + "b\n" * 60 + '"', "b" * 5000])
@pytest.mark.parametrize(("before", "line"), [("", 2), (ROWS, 602)], ids=["first", "last"])
def test_a_long_cell_is_refused_with_its_line(read, small_limits, cell, before, line):
    content = f"t,x,y\n{before}{cell},1,2\n{ROWS}".encode()
    with pytest.raises(ValueError, match=f"^line {line} is too long: the limit [^;]*$"):
        read(gzip.compress(content))


def test_a_cell_at_the_limit_is_read(read, small_limits):
    assert read(f"t,x,y\n{ROWS}{'b' * 100},1,2\n")[0].X["t"][-1] == "b" * 100


def test_a_quotation_mark_that_stays_open_does_not_take_the_whole_file(read, small_limits):
    with pytest.raises(ValueError, match=r"line 602 is too long.*may not be closed"):
        read(f't,x,y\n{ROWS}"b,1,2\n{ROWS}')


def test_a_sparse_arff_file_is_measured_before_it_is_read(read, monkeypatch):
    monkeypatch.setattr("arff.load", lambda _: pytest.fail("it was read"))
    attributes = "".join(f"@attribute a{k} numeric\n" for k in range(50))
    content = f"@relation r\n{attributes}@data\n" + "{0 1}\n" * 100
    monkeypatch.setattr("regtune.files.memory.memory_limit", lambda: 50_000)
    with pytest.raises(ValueError, match="too large for memory"):
        read(content)
    monkeypatch.setattr("regtune.files.names.MAX_COLUMNS", 49)
    with pytest.raises(ValueError, match="50 columns and the limit is 49"):
        read(content)


def test_reading_leaves_the_process_as_it_was(read, tmp_path):
    before = dict(os.environ), csv.field_size_limit()
    read(f"t,x,y\n{ROWS}")
    pl.read_csv(tmp_path / "data").write_parquet(tmp_path / "table")
    read((tmp_path / "table").read_bytes())
    assert (dict(os.environ), csv.field_size_limit()) == before


def test_a_target_with_a_label_for_each_row_is_refused_at_once(read, monkeypatch):
    monkeypatch.setattr("regtune.tables.targets.MAX_LEVELS", 2)
    with pytest.raises(ValueError, match="too many different values, such as 'a0'"):
        read(f"t,x,y\n{ROWS}", target="t")
