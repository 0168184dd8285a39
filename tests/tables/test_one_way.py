"""A seeded property: one table gives one set of predictions, however it travels."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from regtune import fit, load
from regtune.cli import main

N_ROWS = 60
DAY = datetime.date(2024, 1, 1)

#: By kind of column: the values that a row's number from 0 to 1 selects.
COLUMNS = {
    "float": lambda u: round(2000 * u - 1000, 5),
    "thousandths": lambda u: round(1 + 8 * u, 3),
    "integer": lambda u: int(90 * u),
    "flag": lambda u: u > 0.5,
    "town": lambda u: ["Köln", "New York, NY", 'the "Hub"', "東京"][int(4 * u)],
    "code": lambda u: ["01", "02", "10"][int(3 * u)],
    "class": lambda u: ["1", "2", "2A", "3B"][int(4 * u)],
    "price": lambda u: f"R$ {5000 * u:,.2f}",
    "area": lambda u: f"{30 + 90 * u:.1f} m2",
    "rate": lambda u: f"{40 * u:.1f}%",
    "day": lambda u: DAY + datetime.timedelta(int(3 * u)),
}
TARGETS = {
    "number": lambda f: f.round(6).tolist(),
    "boolean": lambda f: (f > np.median(f)).tolist(),
    "integer": lambda f: (5 * np.digitize(f, np.quantile(f, [0.3, 0.7]))).tolist(),
    "text": lambda f: np.where(f > np.median(f), "high", "low").tolist(),
    "count": lambda f: np.exp(1 + f / f.std() / 2).round().astype(int).tolist(),
}
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "semicolons": lambda table, path: table.write_csv(path, separator=";"),
    "parquet": pl.DataFrame.write_parquet,
    "pandas parquet": lambda table, path: table.to_pandas().to_parquet(path),
    "book.xlsx": pl.DataFrame.write_excel,
}


def random_table(seed):
    """Return the table, and the options to fit it with."""
    rng, target = np.random.default_rng(seed), list(TARGETS)[seed % len(TARGETS)]
    kinds = ["float", *rng.choice(list(COLUMNS)[1:], 5, replace=False).tolist()]
    draws = rng.random((len(kinds), N_ROWS))
    columns = {}
    for kind, row in zip(kinds, draws.tolist(), strict=True):
        share = rng.choice([0, 0.15])
        columns[kind] = [None if rng.random() < share else COLUMNS[kind](u) for u in row]
    f = rng.normal(size=len(kinds)) @ (draws - 0.5) + rng.normal(0, 0.2, N_ROWS)
    columns |= {"years": rng.uniform(1, 3, N_ROWS).round(2), "y": TARGETS[target](f)}
    options = {
        "number": {"model": "ridge", "alpha": 1, "offset": "years"},
        "count": {"model": "poisson", "alpha": 0.1, "exposure": "years"},
    }.get(target, {"model": "logistic", "C": 1})
    return pl.DataFrame(columns), options | ({"categorical": "day"} if "day" in kinds else {})


def assert_same(found, expected):
    assert found.dtype == expected.dtype
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)
    else:
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(10))
def test_every_source_and_every_way_gives_the_same_predictions(seed, tmp_path):
    table, options = random_table(seed)
    options |= {"independent": True, "cv": 2}
    files = {name: tmp_path / name for name in WRITERS}
    for name, write in WRITERS.items():
        write(table, files[name])
    in_memory = [table, table.to_pandas(), table.to_dicts(), table.to_dict(as_series=False)]
    in_memory += [pd.read_csv(files["csv"]), pd.read_csv(files["csv"], dtype=str)]

    model = fit(table, "y", **options).model
    expected = model.predict(table)
    assert len(set(expected.tolist())) > 1
    assert expected.dtype.kind == ("f" if "alpha" in options else table["y"].to_numpy().dtype.kind)

    saved, out = tmp_path / "model.json", tmp_path / "out.csv"
    flags = [f"--{name}={value}" for name, value in options.items() if name != "independent"]
    for source in (table.to_pandas(), *files.values()):
        models = [fit(source, "y", out=saved, **options).model, load(saved)]
        if source is files["csv"]:
            assert main(["fit", str(source), "--independent", f"--out={saved}", *flags]) == 0
            models.append(load(saved))
        for each in models:
            for rows in in_memory:
                assert_same(each.predict(rows), expected)
            assert_same(each.predict(table.row(7, named=True)), expected[7:8])
        for path in files.values():
            assert main(["predict", str(saved), str(path), "--out", str(out)]) == 0
            assert_same(pl.read_csv(out)["prediction"].to_numpy(), expected)
