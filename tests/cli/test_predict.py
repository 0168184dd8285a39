from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import dump_svmlight_file

import regtune as library


@pytest.fixture
def fitted(regtune, homes):
    return regtune("fit homes.csv --alpha 0.1 --out model.json --json").json


def by_formula(result, table):
    coef = result["coef"]
    sides = [coef.get(f"side={side}", 0) for side in table["side"]]
    linear = coef["area"] * table["area"] + coef["age"] * table["age"]
    return result["intercept"] + linear.to_numpy() + sides


def test_columns_are_matched_by_name_block_by_block(regtune, homes, fitted, monkeypatch):
    monkeypatch.setattr("regtune.files.textfile.BLOCK_CHARACTERS", 200)
    codes = [f"{row:04}" for row in range(90)]
    new = homes.select("side", code=pl.Series(codes), AGE="age", area="area")
    new.write_csv("new.csv", separator=";", decimal_comma=True)
    assert regtune("predict model.json new.csv --keep code --name guess --out out.csv").out == ""
    written = pl.read_csv("out.csv", schema={"code": pl.String, "guess": pl.Float64})
    assert written["code"].to_list() == codes
    np.testing.assert_allclose(written["guess"], by_formula(fitted, homes))


def test_a_missing_number_gets_the_median_and_an_unseen_level_the_average(regtune, homes, fitted):
    Path("new.csv").write_text("area,age,side\n?,10,east\n80,20,north\n")
    finished = regtune("predict model.json new.csv")
    filled = {"area": [homes["area"].median(), 80], "age": [10, 20], "side": ["east", "north"]}
    expected = by_formula(fitted, pl.DataFrame(filled, strict=False))
    expected[0] += np.mean([fitted["coef"][f"side={side}"] for side in homes["side"]])
    np.testing.assert_allclose(finished.table["prediction"], expected)
    assert "not seen in training in 1 row, such as 'east'" in finished.err
    assert "1 missing number in 'area'" in finished.err


def test_blank_lines_that_shift_the_rows_are_counted(regtune, fitted):
    Path("new.csv").write_text("area,age,side\n,,\n50,10,west\n\nNA,,\n80,20,north\n\n,,\n")
    finished = regtune("predict model.json new.csv")
    assert len(finished.table) == 3
    assert "Skipped 2 blank lines among the rows, from line 2" in finished.err


@pytest.mark.parametrize(
    ("footer", "note"),
    [("Total,130,30,", "Line 4 looks like a row of totals"), ("Draft", "in 1 row, from line 4")],
)
def test_a_footer_is_pointed_out(regtune, fitted, footer, note):
    Path("new.csv").write_text(f"code,area,age,side\na,50,10,west\nb,80,20,north\n{footer}\n")
    assert note in regtune("predict model.json new.csv").err
    assert len(regtune("predict model.json new.csv --skip-footer 1").table) == 2


def test_the_logarithm_is_undone(regtune, homes):
    result = regtune("fit homes.csv --log-target --out model.json --json").json
    predictions = regtune("predict model.json homes.csv").table["prediction"]
    np.testing.assert_allclose(predictions, np.exp(by_formula(result, homes)))
    assert predictions.log().mean() > homes["price"].log().mean() + 1e-3  # The mean lies higher.

    Path("new.csv").write_text("area,age,side\n50,10,west\n1e9,10,west\n")
    assert "line 3: the prediction is too large" in regtune("predict model.json new.csv").error


def test_labels_never_become_formulas(regtune, homes):
    homes.with_columns(side="=" + pl.col("side")).write_csv("homes.csv")
    regtune("fit homes.csv --target side --C 1 --out model.json")
    table = regtune("predict model.json homes.csv --proba --keep side").table
    probabilities = table.drop("side", "prediction").to_numpy()
    labels = np.array(["'=north", "'=south", "'=west"])
    assert table["prediction"].to_list() == labels[probabilities.argmax(axis=1)].tolist()
    assert set(table["side"]) == set(labels)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_a_model_from_a_file_without_a_header_takes_columns_in_order(regtune, homes, fitted):
    homes.write_csv("bare.csv", include_header=False)
    regtune("fit bare.csv --alpha 0.1 --out model.json")
    homes.drop("price").write_csv("bare.csv", include_header=False)
    predictions = regtune("predict model.json bare.csv").table["prediction"]
    np.testing.assert_allclose(predictions, by_formula(fitted, homes))


def test_libsvm_rows_may_be_narrower_or_wider_than_the_training_file(regtune):
    Path("train.svm").write_text("+1 1:1 3:1\n-1 2:1\n" * 6)
    Path("new.svm").write_text("0 1:2\n0 2:2 9:50\n")
    regtune("fit train.svm --model svm --C 1 --out model.json")
    finished = regtune("predict model.json new.svm")
    assert finished.table["prediction"].to_list() == [1, -1]
    assert "'9'" in finished.err


def test_a_model_saved_from_python_predicts_from_a_file(regtune, homes):
    X = homes[["age", "area"]]
    model = library.Ridge().fit(X, homes["price"])
    library.save(model, "model.json")
    predictions = regtune("predict model.json homes.csv").table["prediction"]
    np.testing.assert_allclose(predictions, model.predict(X), rtol=1e-14)


def test_a_late_bad_cell_leaves_the_old_output_in_place(regtune, homes, fitted, monkeypatch):
    monkeypatch.setattr("regtune.files.textfile.BLOCK_CHARACTERS", 200)
    Path("new.csv").write_text(homes.write_csv() + "big,1,west,1\n")
    Path("out.csv").write_text("prediction\n1\n")
    assert "line 92: column 'area'" in regtune("predict model.json new.csv --out out.csv").error
    assert Path("out.csv").read_text() == "prediction\n1\n"
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("model.json sample:iris", "no column 'area'"),
        ("model.json homes.csv --proba", "needs a logistic model"),
        ("model.json homes.csv --keep age --name age", "two columns called 'age'"),
        ("model.json homes.csv --out model.json", "would replace an input file"),
        ("homes.csv model.json", "homes.csv is not a regtune model"),
    ],
)
def test_bad_input_is_explained(regtune, fitted, arguments, cause):
    assert cause in regtune(f"predict {arguments}").error


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_columns_are_never_shifted(regtune, homes, first):
    X = np.random.default_rng(0).normal(size=(20, 3))
    model = library.Ridge().fit(X, X @ [1, 10, 100])
    library.save(model, "model.json")
    dump_svmlight_file(X, X[:, 0], "new.svm", zero_based=not first, query_id=np.arange(20))
    finished = regtune("predict model.json new.svm")
    np.testing.assert_allclose(finished.table["prediction"], model.predict(X))
    assert "qid" in finished.err

    X[:, [0, 2]] = 0
    dump_svmlight_file(X, X[:, 0], "new.svm", zero_based=not first)
    assert "--first-index" in regtune("predict model.json new.svm").error
    finished = regtune(f"predict model.json new.svm --first-index {first}")
    np.testing.assert_allclose(finished.table["prediction"], model.predict(X))


def test_an_index_0_that_training_lacked_needs_the_option(regtune):
    Path("train.svm").write_text("5 1:1\n-5 2:1\n" * 6)
    Path("new.svm").write_text("0 0:1\n0 1:1\n")
    regtune("fit train.svm --model ridge --alpha 1e-9 --out model.json")
    assert "--first-index" in regtune("predict model.json new.svm").error
    shifted = regtune("predict model.json new.svm --first-index 0").table["prediction"]
    np.testing.assert_allclose(shifted, [5, -5])


@pytest.mark.parametrize(
    ("options", "save"),
    [
        ("--sep :", lambda text: text.replace(",", ":").encode()),
        ("--header-row 2", lambda text: ("area,age,side,what\n" + text).encode()),
        ("--encoding mac_roman", lambda text: text.encode("mac_roman")),
    ],
)
def test_a_model_remembers_how_its_file_was_read(regtune, homes, fitted, options, save):
    text = homes.write_csv().replace("north", "nörth")
    Path("odd.csv").write_bytes(save(text))
    Path("plain.csv").write_bytes(text.encode())
    regtune(f"fit odd.csv --alpha 0.1 --out odd.json {options}")
    for name in ("odd.csv", "plain.csv"):
        predictions = regtune(f"predict odd.json {name}").table["prediction"]
        np.testing.assert_allclose(predictions, by_formula(fitted, homes))


KEYS = {
    "decimal": (pa.array([Decimal(10**25 + n) for n in range(90)]), f"{10**25 + 1}"),
    "zone": (pd.date_range("2024-01-01", periods=90, tz="Asia/Tokyo"), "2024-01-02T00:00:00"),
    "offset": (pd.date_range("2024-01-01", periods=90, tz="+05:30"), "2024-01-02T00:00:00+05:30"),
    "period": (pd.period_range("2024-01", periods=90, freq="M"), "2024-02"),
    "uuid": (pa.array([UUID(int=n).bytes for n in range(90)], pa.uuid()), str(UUID(int=1))),
    "json": (pa.array([f"[{n}]" for n in range(90)], pa.json_()), "[1]"),
}


@pytest.mark.parametrize("kind", KEYS)
def test_parquet_keys_are_dropped_grouped_and_copied_unchanged(regtune, homes, fitted, kind):
    keys, second = KEYS[kind]
    if isinstance(keys, pd.Index):
        keys = pa.Table.from_pandas(pd.DataFrame({"key": keys}))["key"]
    pq.write_table(homes.to_arrow().add_column(0, "key", keys), "keys.parquet")
    assert regtune("fit keys.parquet --alpha 0.1 --drop key --json").json["coef"] == fitted["coef"]
    assert "there are 90" in regtune("fit keys.parquet --group key --cv 91").error
    assert regtune("predict model.json keys.parquet --keep key").out.split()[2].startswith(second)
