"""pandas and Polars frames in place of a file."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from regtune.tables import ReadOptions, Roles, load_dataset


def load(frame, **roles):
    notes = []
    data = load_dataset(frame, ReadOptions(), Roles(**roles), notes)
    return replace(data, X=data.X.to_frame()), " ".join(notes)


@pytest.mark.parametrize(
    "read_csv", [pd.read_csv, partial(pl.read_csv, infer_schema_length=None), Path]
)
@pytest.mark.parametrize(("name", "target"), [("Auto", "mpg"), ("titanic_train", "Survived")])
def test_a_frame_gives_what_its_file_gives(shared, read_csv, name, target):
    path = shared / "data" / "tables" / f"{name}.csv"
    data, expected = (load(source, target=target)[0] for source in (read_csv(path), str(path)))
    assert str(data.schema) == str(expected.schema)
    assert data.X.equals(expected.X)
    np.testing.assert_array_equal(data.y, expected.y)


def test_every_type_of_pandas_keeps_its_meaning():
    frame = pd.DataFrame(
        {
            "rate": [1.234, 2.345, np.nan, 4.567],
            "count": pd.array([3, None, 1, 8], dtype="Int64"),
            "flag": pd.array([True, False, None, True], dtype="boolean"),
            "grade": pd.Categorical([2, 1, None, 2]),
            "zip": ["02134", "10001", "02134", "10001"],
            "wait": pd.to_timedelta([1, 2, None, 4], unit="min"),
            "day": pd.date_range("2024-01-01", periods=4, tz="+05:30"),
            7: np.array([1.5, None, 2, 3], dtype=object),
            "y": pd.Categorical([0, 1, 1, 0]),
        },
        index=[9, 3, 5, 1],
    )
    data, notes = load(frame)
    assert data.X.to_dict(as_series=False) == {
        "rate": [1.234, 2.345, None, 4.567],
        "count": [3, None, 1, 8],
        "flag": ["true", "false", None, "true"],
        "grade": ["2", "1", None, "2"],
        "zip": ["02134", "10001", "02134", "10001"],
        "wait": [60, 120, None, 240],
        "7": [1.5, None, 2, 3],
    }
    assert data.y.tolist() == [0, 1, 1, 0]
    assert data.target.kind == "category"
    assert "dates: 'day'" in notes


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["1.5", "2"])])
def test_a_polars_category_of_numbers_is_a_category(dtype):
    frame = pl.DataFrame({"c": pl.Series(["1.5", "2", "2"], dtype=dtype), "y": [1, 2, 4]})
    assert load(frame.lazy())[0].X["c"].to_list() == ["1.5", "2", "2"]


def test_what_is_no_table_is_refused():
    with pytest.raises(ValueError, match=r"pandas or Polars DataFrame, .* not ndarray"):
        load(np.eye(3))
    with pytest.raises(ValueError, match="empty"):
        load(pd.DataFrame({"y": []}))
