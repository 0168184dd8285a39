"""The time to predict one row of 80 columns, against a pipeline of scikit-learn's.

The table has 40 numbers, some with gaps, and 40 categories. Both models fill the gaps, add their
indicators and encode the levels. Each time is the median of many calls.
"""

import argparse
import statistics
import timeit
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import regtune
from benchmarks.markdown import number, table
from benchmarks.options import count

N_ROWS = 1_000
NUMBERS = [f"x{j}" for j in range(40)]
CATEGORIES = [f"c{j}" for j in range(40)]


def make_table() -> pl.DataFrame:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((N_ROWS, len(NUMBERS))).round(4)
    y = X.sum(axis=1)
    X[:, :5][rng.random((N_ROWS, 5)) < 0.1] = np.nan
    levels = {name: rng.choice(list("abcdef"), N_ROWS) for name in CATEGORIES}
    return pl.DataFrame(X, NUMBERS, nan_to_null=True).with_columns(**levels, y=y)


def milliseconds(model: Any, row: Any, calls: int) -> float:
    return 1000 * statistics.median(
        timeit.repeat(partial(model.predict, row), number=1, repeat=calls)
    )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.one_row", description=__doc__)
    parser.add_argument("--calls", type=count, default=500, metavar="N")
    calls = parser.parse_args(arguments).calls

    data = make_table()
    features = data.drop("y")
    ours = regtune.fit(data, "y", model="ridge", alpha=1).model
    encoder = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), CATEGORIES),
    )
    peer = make_pipeline(encoder, Ridge()).fit(features.to_pandas(), data["y"])

    row = features[:1]
    as_dict = row.row(0, named=True)
    forms = {
        "A pandas frame": row.to_pandas(),
        "A Polars frame": row,
        "A dict": as_dict,
        "A dict of text": {
            name: "" if cell is None else str(cell) for name, cell in as_dict.items()
        },
    }
    theirs = milliseconds(peer, row.to_pandas(), calls)
    times = {name: milliseconds(ours, form, calls) for name, form in forms.items()}
    rows = [[name, number(time), number(theirs / time, "×")] for name, time in times.items()]
    print(table(["One row as", "Milliseconds", "scikit-learn on pandas / regtune"], rows))


if __name__ == "__main__":
    main()
