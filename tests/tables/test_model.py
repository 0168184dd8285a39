"""The model of a table takes what it was fitted on, and reads it as it did then."""

import datetime
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from sklearn import linear_model
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from regtune import fit, load, save
from regtune.cli import main

RNG = np.random.default_rng(0)
N = 200
X, NOISE, YEARS = RNG.normal(size=N), RNG.normal(size=N), RNG.uniform(1, 3, N)
LEVEL = RNG.choice(3, N, p=[0.7, 0.2, 0.1])


def exact(table, **options):
    """A model that gives back a target without noise."""
    return fit(pd.DataFrame(table), "y", model="ols", independent=True, **options).model


def test_a_decimal_comma_is_read_as_in_training_unless_the_cells_rule_that_out():
    y = 1 + 8 * YEARS / 3
    model = exact({"w": [f"{v:.3f}".replace(".", ",") for v in y], "y": y.round(3)}, decimal=",")
    for cell, value in [("2,546", 2.546), (2.546, 2.546), ("2.5", 2.5), ("1.234,5", 1234.5)]:
        assert model.predict({"w": cell}) == pytest.approx([value])


def test_a_percentage_without_its_sign_is_a_fraction_or_is_refused():
    y = (13 * YEARS).round(1)
    model = exact({"rate": [f"{v}%" for v in y], "y": y})
    assert model.predict({"rate": ["12.5 %", "0"]}) == pytest.approx([12.5, 0], abs=1e-9)
    with pytest.warns(UserWarning, match="read as a fraction"):
        assert model.predict({"rate": 0.125}) == pytest.approx([12.5])
    for cell in (12.5, "12.5"):
        with pytest.raises(ValueError, match=r"percentages in training, and '12\.5' has no % sign"):
            model.predict({"rate": cell})


MIDNIGHTS = [datetime.datetime(2024, 1, day) for day in (1, 2, 3)]


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        ([False, True, True], [0, 1, 1.0]),
        ([False, True, True], ["FALSE", "True", "1"]),
        (["01", "02", "10"], [1, 2, 10]),
        ([1, 2, 10], ["01", "2.0", " 10"]),
        ([0.1, 0.2, 0.3], np.float32([0.1, 0.2, 0.3])),
        ([day.date() for day in MIDNIGHTS], MIDNIGHTS),
        (MIDNIGHTS, ["2024-01-01", "2024-01-02T00:00:00", "2024-01-03 00:00"]),
        (["1", "01", "true"], ["1", "01", True]),
    ],
)
@pytest.mark.parametrize("few_rows", [0, 100])
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_level_is_a_value_and_not_a_spelling(trained, new, few_rows, monkeypatch):
    monkeypatch.setattr("regtune.files.frames.FEW_ROWS", few_rows)
    effects = np.array([3.0 * trained.index(level) for level in trained])
    table = {"c": [trained[k] for k in LEVEL], "x": X, "y": effects[LEVEL] + X}
    model = exact(table, categorical="c")
    for rows in (pd.DataFrame({"c": new, "x": 0.0}), [{"c": cell, "x": 0} for cell in new]):
        assert model.predict(rows) == pytest.approx(effects, abs=1e-9)


def test_a_value_that_two_levels_share_is_neither():
    model = exact({"c": np.array(["01", "001", "2"])[LEVEL], "y": LEVEL + 0.0})
    with pytest.warns(UserWarning, match="not seen in training"):
        assert model.predict({"c": 1}) == pytest.approx([LEVEL.mean()])


def test_a_number_of_0_and_1_takes_booleans():
    model = exact({"member": (X > 0) * 1, "x": NOISE, "y": 3.0 * (X > 0) + NOISE})
    for cells in ([True, False], ["TRUE", "false"]):
        assert model.predict({"member": cells, "x": [0, 0]}) == pytest.approx([3, 0], abs=1e-9)


@pytest.mark.parametrize("most_entries", [2, 10_000_000])
@pytest.mark.parametrize("sparse_from", [0, 5])
def test_an_unseen_level_predicts_as_the_average_row_with_one_warning(
    most_entries, sparse_from, monkeypatch
):
    monkeypatch.setattr("regtune.tables.model._MOST_ENTRIES", most_entries)
    monkeypatch.setattr("regtune.workflow.plan._SPARSE_FROM", sparse_from)
    levels = {"c": np.array(["a", "b", "c"])[LEVEL], "d": np.where(X > 0, "up", "down")}
    y = 100.0 * LEVEL + 10 * (X > 0)
    model = exact(levels | {"w": YEARS, "base": NOISE, "y": y + NOISE}, weight="w", offset="base")
    rows = {"c": ["z", None, "b", "z"], "d": ["up", "up", "up", "flat"], "base": [0, 0, 0, 7]}
    with pytest.warns(UserWarning, match="'c' .* in 3 rows, such as 'z'.* 'd' .* 1 row") as caught:
        predicted = model.predict(rows)
    average = np.average(100 * LEVEL, weights=YEARS)
    expected = [average + 10, average + 10, 110, np.average(y, weights=YEARS) + 7]
    assert predicted == pytest.approx(expected)
    assert len(caught) == 1


def test_held_out_rows_with_a_level_of_their_own_are_scored_as_the_model_treats_them():
    town = np.where(np.arange(N) < 180, "big", np.arange(N).astype(str))
    table = pd.DataFrame({"town": town, "y": 100.0 * (town != "big") + NOISE})
    rows = fit(table, "y", categorical="town", model="ridge", alpha=0.01).predictions()
    assert rows["predicted"][180:].to_numpy() == pytest.approx(10, abs=3)


def test_a_gap_in_a_number_has_an_indicator():
    is_gap = LEVEL == 1
    table = pd.DataFrame({"x": np.where(is_gap, np.nan, X), "y": np.where(is_gap, 5, X)})
    analysis = fit(table, "y", model="ols")
    assert analysis.model.predict({"x": [None, 2]}) == pytest.approx([5, 2])
    assert set(analysis.coefficients()["feature"]) == {"x", "x=(missing)"}
    assert list(analysis.importance()["column"]) == ["x"]


def test_a_code_for_a_missing_number_is_a_gap_in_new_rows_too():
    age = np.where(LEVEL == 2, -999, 10 * YEARS)
    model = exact({"age": age, "y": np.where(LEVEL == 2, 7, 2 * age)})
    assert model.predict({"age": [-999, None, 20]}) == pytest.approx([7, 7, 40])


def test_the_exposure_is_found_by_name_and_may_be_overruled(tmp_path):
    table = pd.DataFrame({"x": X, "years": YEARS, "y": RNG.poisson(YEARS * np.exp(X))})
    analysis = fit(table, "y", exposure="years", alpha=0, out=tmp_path / "model.json")
    peer = linear_model.PoissonRegressor(alpha=0, tol=1e-10)
    rates = peer.fit(table[["x"]], table.y / YEARS, sample_weight=YEARS).predict(table[["x"]])
    stored = load(tmp_path / "model.json"), pickle.loads(pickle.dumps(analysis.model))
    refitted = clone(analysis.model).fit(table, table.y)
    for model in (analysis.model, analysis.tuning.estimator, *stored, refitted):
        np.testing.assert_allclose(model.predict(table), rates * YEARS, rtol=1e-4)
        np.testing.assert_allclose(model.predict(table[["x"]], offset=0), rates, rtol=1e-4)
    matrix, last = analysis.model[0].transform(table), analysis.model[-1]
    assert analysis.model.score(table, table.y) == last.score(matrix, table.y, offset=np.log(YEARS))
    with pytest.raises(ValueError, match="no column 'years' for the model's exposure"):
        analysis.model.predict(table[["x"]])


def test_strata_are_found_by_name_and_by_value(tmp_path):
    table = pd.DataFrame({"x": X, "site": LEVEL, "days": YEARS / np.exp(X), "died": NOISE < 1})
    fit(table, "days", event="died", strata="site", alpha=0.01, out=tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    own = type(model[-1])(alpha=0.01, standardize=True)
    own.fit(X[:, None], table[["days", "died"]].to_numpy(float), strata=LEVEL)
    expected = own.predict_survival(X[:, None], [1, 2], strata=LEVEL)
    np.testing.assert_allclose(model.predict_survival(table, [1, 2]), expected, atol=1e-4)
    for strata in (table.site, table.site.astype(str), table.site.astype(float)):
        found = model[-1].predict_survival(model[0].transform(table), [1, 2], strata=strata)
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert len(model.predict(table[["x"]])) == N


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True, True]),
        np.array([2, 10, 1]),
        np.array([0.5, 1.0, 10.5]),
        np.array(["NA", "EU", "?"], object),
        np.array(["1", "2", "10"], object),
    ],
)
@pytest.mark.parametrize("as_type", [pd.Series, pd.Categorical])
def test_labels_come_back_in_the_targets_own_type(labels, as_type, tmp_path):
    table = pd.DataFrame({"x": LEVEL + NOISE / 100, "y": as_type(labels[LEVEL])})
    analysis = fit(table, "y", model="logistic", C=1e4, test=table, out=tmp_path / "model.json")
    assert analysis.test["accuracy"] == 1
    for model in (analysis.model, load(tmp_path / "model.json")):
        np.testing.assert_array_equal(model.predict(table), labels[LEVEL], strict=True)


def test_the_command_writes_a_label_as_the_training_file_did(tmp_path, capsys):
    data, model = str(tmp_path / "rows.csv"), str(tmp_path / "model.json")
    pd.DataFrame({"x": X, "y": np.where(X > 0, "TRUE", "FALSE")}).to_csv(data, index=False)
    assert fit(data, C=100, out=model).model.predict({"x": 2}).tolist() == [True]
    assert main(["predict", model, data, "--proba"]) == 0
    header, first, *_ = capsys.readouterr().out.splitlines()
    assert header == "prediction,probability_FALSE,probability_TRUE"
    assert first.startswith("TRUE,")


def test_value_labels_are_matched_by_label_or_else_by_code(tmp_path, capsys):
    def write(name, codes, labels, **more):
        table = pd.DataFrame({"edu": np.array(codes, float), **more})
        pyreadstat.write_sav(table, tmp_path / name, variable_value_labels={"edu": labels})
        return str(tmp_path / name)

    labels, path = {0: "low", 1: "mid", 2: "high"}, str(tmp_path / "model.json")
    fit(write("a.sav", LEVEL, labels, y=10.0 * LEVEL), "y", model="ols", out=path)
    assert load(path).predict({"edu": [2, "mid"]}) == pytest.approx([20, 10])
    recoded = write("b.sav", [1, 2, 9], {1: "high", 2: "low"})
    assert main(["predict", path, recoded]) == 0
    predicted = list(map(float, capsys.readouterr().out.split()[1:]))
    assert predicted == pytest.approx([20, 0, 10 * LEVEL.mean()], abs=1e-9)


def test_the_parts_of_the_model_work_as_a_pipelines_do():
    table = pl.DataFrame({"x": X, "c": np.array(["a", "b", "c"])[LEVEL], "y": X + LEVEL})
    model = fit(table, "y", alpha=0.01).model
    assert isinstance(model, Pipeline)
    np.testing.assert_array_equal(model[:-1].transform(table), model["table"].transform(table))
    np.testing.assert_array_equal(
        model[-1].predict(model[0].transform(table)), model.predict(table)
    )
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"x": [1, 2], "c": "a"}, "one value for each column, or columns of equal length"),
        ({"x": 1}, "no column 'c' for the model"),
        ([{"x": 1, "c": "a"}, {"x": "many", "c": "a"}], "line 2: column 'x' .* 'many'"),
        ({"x": np.inf, "c": "a"}, "not a finite number"),
        ([[1, "a"]], "DataFrame, a dict or a list of dicts, not list"),
        ({"x": [], "c": []}, "no rows"),
    ],
)
def test_bad_rows_are_explained(rows, message):
    model = exact({"x": X, "c": np.array(["a", "b", "c"])[LEVEL], "y": X + LEVEL})
    with pytest.raises(ValueError, match=message):
        model.predict(rows)


def test_the_schema_prints_and_is_saved(tmp_path):
    table = {
        "key": [f"K{k}" for k in range(N)],
        "price": [None if k < 10 else f"{k},50 €" for k in range(N)],
        "c": np.array(["a", "b", "c"])[LEVEL],
        "w": np.where(X > 0, 2, 0.5),
        "y": LEVEL - 1.0,
    }
    model = exact(table, weight="w")
    assert [" ".join(line.split()) for line in str(model.schema).splitlines()] == [
        "Schema of 5 columns",
        "column role read as values gaps",
        "y target a number -1 to 1 0%",
        "w weight a number 0.5 to 2 0%",
        "price feature a number in '€', with a decimal comma 10.5 to 199.5 5%",
        "c feature a category 3 levels: 'a', 'b', 'c' 0%",
        "key left out as identifiers",
    ]
    assert model.schema.to_frame()["gaps"].to_list() == [0, 0, 0.05, 0, None]
    with warnings.catch_warnings(action="error"):
        save(model, tmp_path / "model.json")
    assert load(tmp_path / "model.json").schema == model.schema


def test_vowel_signs_stay_in_their_words():
    table = {"t": np.where(X > 0, "यह किताब ठीक है", "यह किताब बुरी है"), "y": 1.0 * (X > 0)}
    words = exact(table, text="t")[0].words_["t"]
    assert words == sorted(["यह", "किताब", "ठीक", "बुरी", "है"])


def test_thousands_get_a_warning_only_where_training_had_none():
    tables = ({"w": [f"{v:,} kg" for v in w], "y": w} for w in (LEVEL, 900 * LEVEL))
    small, large = (exact(table, decimal=".") for table in tables)
    with pytest.warns(UserWarning, match="'2,546' in column 'w' is read as 2546"):
        assert small.predict({"w": "2,546 kg"}) == pytest.approx([2546])
    with warnings.catch_warnings(action="error"):
        assert large.predict({"w": "2,546 kg"}) == pytest.approx([2546])
