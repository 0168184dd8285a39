"""Named terms, monotone curves, and rows unlike the training rows."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.isotonic import IsotonicRegression
from sklearn.pipeline import make_pipeline

from regtune import Lasso, Ridge, TableEncoder, fit, tune
from regtune.tables import encoder, matrix
from tests.terms.tables import bent, features, truth, unexplained

NEW = features(500, seed=99)


def along(model, name, values, rows=NEW[:30]):
    """The predictions of some rows, as (rows, values), with one column set to each value."""
    return np.column_stack(
        [model.predict(rows.with_columns(pl.lit(v).alias(name))) for v in values]
    )


@pytest.mark.parametrize("pairs", [[("kind", "tilt")], "kind:tilt", ["KIND:tilt"]])
def test_named_terms_are_the_only_ones(pairs):
    found = fit(bent(), "y", curves=["line"], pairs=pairs).to_dict()
    assert (found["curves"], found["pairs"]) == (["line"], ["kind × tilt"])


def test_an_unpenalized_column_stays_a_line():
    found = fit(bent(), "y", unpenalized="wave").to_dict()
    assert "wave" not in found["curves"]
    assert found["coef"]["wave"] == pytest.approx(
        np.polyfit(NEW["wave"], np.sin(2 * NEW["wave"]), 1)[0], abs=0.06
    )


@pytest.mark.parametrize(
    "options", [{}, {"terms": "pairs"}, {"model": "lasso"}, {"model": "ols"}], ids=str
)
@pytest.mark.parametrize(("direction", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_monotone_curve_never_turns_whatever_the_other_columns_hold(direction, sign, options):
    table = bent().with_columns(wave=pl.when(pl.int_range(pl.len()) % 20 > 0).then("wave"))
    model = fit(table, "y", **{direction: ["wave", "tilt"]}, **options).model
    for name in ("wave", "tilt"):
        assert (sign * np.diff(along(model, name, np.linspace(-5, 5, 60))) >= -1e-12).all()
    assert np.ptp(along(model, "wave", [-2, 0.5, 2])[0]) > 0.3


def test_a_monotone_curve_is_close_to_the_isotonic_regression():
    table = bent(4000).select(
        "wave", y=pl.col("y") - truth(bent(4000)) + (2 * pl.col("wave")).sin()
    )
    model = fit(table, "y", increasing="wave").model
    expected = IsotonicRegression().fit_transform(table["wave"], table["y"])
    assert unexplained(model.predict(table), expected) < 0.01
    assert_allclose(
        clone(model).fit(table, table["y"]).predict(table), model.predict(table), atol=1e-3
    )


def test_ordered_levels_and_two_classes_can_be_monotone():
    random = np.random.default_rng(0)
    sizes = random.choice(["S", "M", "L", "XL", None], 900)
    chances = {"S": 0.2, "M": 0.6, "L": 0.4, "XL": 0.8, None: 0.05}
    y = random.random(900) < [chances[size] for size in sizes]
    table = pl.DataFrame({"size": sizes.tolist(), "y": y})
    model = fit(table, "y", ordered="size=S,M,L,XL", increasing="size").model
    found = model.predict_proba({"size": [*chances]})[:, 1]
    assert found == pytest.approx([0.2, 0.5, 0.5, 0.8, 0.05], abs=0.07)
    assert found[1] <= found[2] + 1e-12


@pytest.mark.parametrize(
    "shape", [np.exp, np.square, np.tanh, lambda x: x**3 - 2 * x, lambda x: np.sin(2 * x)]
)
def test_beyond_the_range_a_curve_is_no_steeper_than_the_line(shape):
    table = bent().with_columns(line=pl.col("line") + pl.col("wave"))
    table = table.with_columns(
        y=pl.col("y") - truth(bent()) + shape(table["wave"].to_numpy()) + pl.col("line")
    )
    slope = fit(table, "y", model="ols").to_dict()["coef"]["wave"]
    model = fit(table, "y").model
    assert "wave" in model[0].basis_.curves
    for beyond in ([2, 102], [-102, -2]):
        assert np.abs(np.diff(along(model, "wave", beyond)) / 100).max() <= abs(slope)


def test_a_curve_that_is_nearly_straight_goes_on():
    table = bent().with_columns(y=pl.col("y") + 5 * pl.col("wave"))
    assert np.diff(along(fit(table, "y").model, "wave", [2, 12])).min() > 35


def test_gaps_and_unseen_levels_predict_as_typical_rows():
    table = bent()
    model = fit(table, "y").model
    at_median = along(model, "wave", [table["wave"].median()])
    assert_allclose(along(model, "wave", [None]), at_median)
    shares = [(table["kind"] == level).mean() for level in "abc"]
    with pytest.warns(UserWarning, match="not seen in training"):
        assert_allclose(along(model, "kind", ["new"])[:, 0], along(model, "kind", "abc") @ shares)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"curves": "wafe"}, "no column 'wafe' for --curves; closest: 'wave'"),
        ({"pairs": [("wave", "kid")]}, "no column 'kid' for --pairs"),
        ({"decreasing": "nope"}, "no column 'nope' for --decreasing"),
        ({"increasing": "kind"}, "'kind' holds levels without an order"),
        ({"curves": "kind"}, "'kind' holds levels without an order"),
        ({"curves": "y"}, "'y' can have no term, since it is the target"),
        ({"curves": "one"}, "left out as constant"),
        ({"pairs": ["wave", "line"]}, "two columns for each pair"),
        ({"pairs": [("wave", "line", "tilt")]}, "two columns for each pair"),
        ({"pairs": "wave:wave"}, "with itself"),
        ({"pairs": "wave:kind", "text": "kind"}, "'kind' holds text"),
        ({"increasing": "wave", "decreasing": "wave"}, "cannot be both"),
        ({"increasing": "wave", "pairs": "wave:line"}, "could turn it against --increasing"),
        ({"increasing": "wave", "target": "kind"}, "a number or two classes"),
        ({"increasing": "wave", "group_levels": True}, "--group-levels rules out"),
        ({"ordered": "kind=a,b"}, "no place to 'c'"),
        ({"ordered": "kind"}, "COL=LOW,...,HIGH"),
        ({"terms": "splines"}, "terms must be one of"),
        ({"terms": "curves", "no_standardize": True}, "applies to straight lines"),
        ({"curves": "date"}, "may have the day or the month first"),
    ],
)
def test_what_cannot_be_is_refused_by_name(options, message):
    table = bent(200).with_columns(one=1, date=pl.Series(["01/02/2024", "03/04/2024"] * 100))
    with pytest.raises(ValueError, match=message):
        fit(table, **{"target": "y"} | options)


def test_a_libsvm_file_has_no_terms(tmp_path):
    (tmp_path / "rows.svm").write_text("".join(f"{k} 1:{k} 2:{k % 3}\n" for k in range(20)))
    with pytest.raises(ValueError, match="--terms needs a table"):
        fit(tmp_path / "rows.svm", terms="curves")


@pytest.mark.parametrize("estimator", [Ridge(), Lasso(standardize="continuous")], ids=repr)
def test_the_encoder_takes_curves_and_pairs(estimator):
    table = bent()
    steps = make_pipeline(TableEncoder(curves=["wave"], pairs=[("tilt", "kind")]), estimator)
    model = tune(steps, table.drop("y"), table["y"]).estimator
    assert unexplained(model.predict(NEW), truth(NEW)) < 0.02
    assert {*model[0].get_feature_sources()} == {*NEW.columns, "tilt × kind"}


def test_a_ridge_on_the_encoders_curve_penalizes_differences():
    x = np.repeat([0.0, 1.0, 3.0, 7.0], [5, 1, 2, 4])
    y = np.random.default_rng(0).normal(size=12)
    model = make_pipeline(TableEncoder(curves="x"), Ridge(2.0)).fit({"x": x}, y)
    cells = (x[:, None] == np.unique(x)).astype(float)
    differences = np.diff(np.eye(4), axis=0)
    expected = np.linalg.solve(cells.T @ cells + 2 * differences.T @ differences, cells.T @ y)
    assert_allclose(model.predict({"x": np.unique(x)}), expected)


def test_the_encoder_stores_many_rows_as_a_band(monkeypatch):
    monkeypatch.setattr(encoder, "_BANDED_FROM", 0)
    monkeypatch.setattr(matrix, "_PART_ENTRIES", 1000)
    table = bent(3000).select("wave", "tilt", "y")
    steps = make_pipeline(
        TableEncoder(curves=["wave", "tilt"], pairs=[("wave", "tilt")]), Ridge(1e-3)
    )
    model = steps.fit(table.drop("y"), table["wave"] * table["tilt"])
    assert np.diff(model[0].transform(table).indptr).max() == 2 + 2 + 4
    assert unexplained(model.predict(NEW), (NEW["wave"] * NEW["tilt"]).to_numpy()) < 1e-3
