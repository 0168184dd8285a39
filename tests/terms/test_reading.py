"""The look-up tables, the shares of a prediction, the saved file and the report are the model."""

import json
import pickle
from pathlib import Path
from unittest.mock import create_autospec

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import regtune as library
from regtune import fit, load, plot, save
from regtune.tables import encoder
from regtune.tables.matrix import Layout
from tests.cli.test_report import Page
from tests.terms.tables import bent, look_up
from tests.terms.test_recovery import calendar_table

pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in training")


def untidy(n_rows, seed):
    """With gaps, an ordered category, and a second pair, of two numbers."""
    random = np.random.default_rng([seed, 2])
    size = random.integers(0, 4, n_rows)
    table = bent(n_rows, seed).with_columns(
        size=np.array(["S", "M", "L", "XL"])[size],
        y=pl.col("y") + size**0.5 + pl.col("wave") * pl.col("line") / 2,
    )
    names = ("wave", "line", "kind", "size")
    return table.with_columns(
        pl.when(pl.Series(random.random(n_rows) > 0.05)).then(name) for name in names
    )


TABLE = untidy(1000, 0)
#: Beyond the range, with new levels, and with gaps where training had none.
STRANGE = untidy(60, 1).with_columns(
    pl.col("wave", "line") * 3,
    pl.col("kind").replace("a", "new"),
    pl.col("size").replace("S", "XS"),
    pl.when(pl.col("tilt") > -1).then("tilt"),
)
ORDER = {"ordered": "size=S,M,L,XL"}
FITS = {
    "terms": lambda: fit(TABLE, "y", curves="size", terms="auto", **ORDER),
    "monotone": lambda: fit(TABLE, "y", increasing=["size", "line"], **ORDER),
    "lines": lambda: fit(TABLE, "y", model="lasso"),
    "logarithm": lambda: fit(TABLE.with_columns(pl.col("y").exp()), "y", log_target=True),
    "two classes": lambda: fit(TABLE.with_columns(pl.col("y") > 1), "y"),
}


def linear_score(name, model, rows):
    if name == "two classes":
        return model.decision_function(rows)
    return np.log(model.predict(rows)) if name == "logarithm" else model.predict(rows)


@pytest.fixture(scope="module")
def analysis():
    return FITS["terms"]()


@pytest.mark.parametrize("is_banded", [False, True])
@pytest.mark.parametrize("name", FITS)
def test_the_tables_the_shares_and_the_saved_model_predict_alike(
    name, is_banded, monkeypatch, tmp_path
):
    if is_banded:
        monkeypatch.setattr(encoder, "_BANDED_FROM", 0)
    analysis = FITS[name]()
    expected = linear_score(name, analysis.model, STRANGE)
    terms = analysis.terms()
    assert_allclose([look_up(terms, row) for row in STRANGE.iter_rows(named=True)], expected)
    assert_allclose(analysis.model.explain(STRANGE).sum_horizontal(), expected)
    if name in ("logarithm", "two classes"):
        assert_allclose(terms["ratio"], terms["effect"].exp())

    save(analysis.model, tmp_path / "model.json")
    for model in (load(tmp_path / "model.json"), pickle.loads(pickle.dumps(analysis)).model):
        assert_array_equal(linear_score(name, model, STRANGE), expected)
        assert model.schema == analysis.model.schema


def test_each_class_has_tables_of_its_own():
    table = TABLE.with_columns(
        y=np.array(["low", "mid", "high"])[np.digitize(TABLE["y"], [0.5, 1.5])]
    )
    analysis = fit(table, "y")
    expected = analysis.model.decision_function(STRANGE)
    shares = analysis.model.explain(STRANGE)
    for k, label in enumerate(analysis.model.classes_):
        terms = analysis.terms().filter(pl.col("class") == label)
        assert_allclose(
            [look_up(terms, row) for row in STRANGE.iter_rows(named=True)], expected[:, k]
        )
        assert_allclose(
            shares.select(pl.selectors.ends_with(f"[{label}]")).sum_horizontal(), expected[:, k]
        )


def test_the_command_writes_the_tables_and_explains_each_row(regtune):
    TABLE.with_columns(years=1 + pl.int_range(pl.len()) % 3, y=pl.col("y").exp().round()).write_csv(
        "train.csv"
    )
    STRANGE.with_columns(years=2).write_csv("new.csv")
    flags = "--exposure years --pairs tilt:kind,wave:line --curves wave"
    flags += " --ordered size=S,M,L,XL --increasing size"
    for _ in range(2):  # It may replace its own files.
        assert (
            regtune(f"fit train.csv --target y {flags} --out m.json --terms-table t.csv").status
            == 0
        )
        assert regtune("predict m.json new.csv --explain --out shares.csv").status == 0
    shares = pl.read_csv("shares.csv")
    assert {"effect_(intercept)", "effect_wave × line", "effect_(offset)"} < set(shares.columns)
    assert_allclose(shares.drop("prediction").sum_horizontal().exp(), shares["prediction"])
    terms = pl.read_csv("t.csv", infer_schema_length=None)
    rebuilt = [2 * np.exp(look_up(terms, row)) for row in STRANGE.iter_rows(named=True)]
    assert_allclose(rebuilt, shares["prediction"])


def test_the_tables_do_not_run_as_formulas_or_replace_the_data(regtune):
    bent().with_columns(pl.col("kind").replace("a", "=1+1")).rename({"tilt": "@x"}).write_csv(
        "t.csv"
    )
    assert "would replace an input" in regtune("fit t.csv --terms-table t.csv").error
    Path("mine.csv").write_text("a,b\n1,2\n")
    assert "--force replaces it" in regtune("fit t.csv --terms-table mine.csv").error
    assert regtune("fit t.csv --terms-table terms.csv").status == 0
    cells = (
        pl.read_csv("terms.csv", infer_schema=False).unpivot(value_name="cell")["cell"].drop_nulls()
    )
    assert "'=1+1" in cells
    assert not cells.str.contains("^[=@]").any()


def test_words_are_explained_and_a_bare_estimator_is_not(regtune):
    table = bent(200).with_columns(kind=pl.col("kind").replace({"a": "very good", "b": "very bad"}))
    table = table.with_columns(y=pl.col("y") + (pl.col("kind") == "very good"))
    model = fit(table, "y", text="kind", report="report.html").model
    assert_allclose(model.explain(table).sum_horizontal(), model.predict(table))
    save(library.Ridge().fit(table.select("wave"), table["y"]), "bare.json")
    table.write_csv("new.csv")
    assert "--explain needs" in regtune("predict bare.json new.csv --explain").error


def test_many_new_rows_are_encoded_in_parts(analysis, monkeypatch):
    expected = analysis.model.predict(TABLE)
    monkeypatch.setattr("regtune.tables.model._MOST_ENTRIES", 10_000)
    monkeypatch.setattr(
        Layout,
        "dense_matrix",
        watched := create_autospec(Layout.dense_matrix, side_effect=Layout.dense_matrix),
    )
    assert_allclose(analysis.model.predict(TABLE), expected)
    assert max(len(call.args[1]) for call in watched.call_args_list) < 100


def test_a_test_file_is_scored_with_the_terms():
    new = untidy(500, 2)
    analysis = fit(TABLE, "y", test=new)
    error = np.mean((analysis.model.predict(new) - new["y"].to_numpy()) ** 2)
    assert -analysis.test["neg_mean_squared_error"] == pytest.approx(error)


def test_calendar_terms_are_saved(regtune):
    table = calendar_table(1000)[0]
    table.with_columns(pl.col("when").dt.strftime("%d.%m.%Y %H:%M")).write_csv("days.csv")
    assert regtune("fit days.csv --time when --out m.json --report r.html").status == 0
    found = regtune("predict m.json days.csv").table["prediction"]
    assert_allclose(found, fit(table, "y", time="when").model.predict(table))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["terms", 0, "axes", 0, "column"], "other", "is no feature"),
        (["terms", 0, "axes"], [], "must be one or two"),
        (["terms", 0, "axes", 0, "knots"], [1.0, 0.0], "must be rising"),
        (["terms", 0, "axes", 0, "knots"], [0.0, 1.0], "wrong shape"),
        (["terms"], [], "do not fit the coefficients"),
        (["sizes", "noise"], -1.0, "must not be negative"),
    ],
)
def test_damaged_terms_are_reported(path, value, message, tmp_path):
    save(fit(bent(300), "y", curves="wave").model, tmp_path / "m.json")
    document = json.loads((tmp_path / "m.json").read_text())
    part = document["steps"][0]["basis"]
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "m.json")


def test_the_report_draws_the_terms_and_says_what_they_gained(analysis, tmp_path):
    analysis.report(tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    lines = fit(TABLE, "y", model="lasso").measures["RMSE"][0]
    saved = 1 - analysis.measures["RMSE"][0] / lines
    assert f"{saved:.0%} less if effects may also depend on each other" in text
    assert "depends on" in text
    assert "What each leading term adds" in text
    assert "wave~" not in text + repr(analysis)


def test_a_curve_is_drawn_in_its_columns_units_over_a_histogram(analysis):
    ax = plot.term(analysis, "wave", ax=Figure().subplots())
    x, y = ax.lines[0].get_data()
    table = analysis.terms().filter(pl.col("value").is_not_null(), term="wave")
    assert_allclose(y, np.interp(x, table["value"], table["effect"]))
    assert (round(x[0]), round(x[-1]), len(ax.collections)) == (-2, 2, 1)


def test_levels_are_bars_and_pairs_are_lines_or_a_heat_map(analysis):
    names = ["size", "tilt × kind", "wave × line"]
    bars, lines, heat = plot.terms(analysis, names, figure=Figure())
    assert_allclose(
        [bar.get_height() for bar in bars.patches], analysis.terms().filter(term="size")["effect"]
    )
    assert {text.get_text() for text in lines.get_legend().get_texts()} == {*"abc", "(missing)"}
    cells = heat.collections[0].get_array()
    assert min(cells[0, 0], cells[-1, -1]) > 1 > -1 > max(cells[0, -1], cells[-1, 0])
    with pytest.raises(ValueError, match="uses no term 'wafe'"):
        plot.term(analysis, "wafe")
