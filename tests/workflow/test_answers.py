"""The three questions of the report, against scikit-learn doing the same steps by hand."""

import numpy as np
import polars as pl
import pytest
from sklearn import linear_model, metrics
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)

from regtune import fit
from tests.cli.test_fit import FOLDS, MSE, by_hand
from tests.cli.test_report import Page


def errors(y, predicted):
    return {
        "RMSE": metrics.root_mean_squared_error(y, predicted),
        "MAE": metrics.mean_absolute_error(y, predicted),
        "R²": metrics.r2_score(y, predicted),
    }


def side(analysis, k):
    return {name: pair[k] for name, pair in analysis.measures.items()}


def test_errors_are_held_out(homes):
    analysis, y = fit(homes, model="ridge", alpha=3), homes["price"].to_numpy()
    for k, model in enumerate([by_hand(linear_model.Ridge(3)), DummyRegressor()]):
        predicted = cross_val_predict(model, homes, y, cv=FOLDS)
        assert side(analysis, k) == pytest.approx(errors(y, predicted))


def test_errors_of_a_logarithm_are_of_means_that_the_other_folds_scale(homes):
    analysis, y = fit(homes, model="ridge", alpha=3, log_target=True), homes["price"].to_numpy()
    for k, model in enumerate([by_hand(linear_model.Ridge(3)), DummyRegressor()]):
        medians, predicted = np.exp(cross_val_predict(model, homes, np.log(y), cv=FOLDS)), 0 * y
        for others, own in FOLDS.split(y):
            centred = medians[others] * np.exp(np.log(y / medians)[others].mean())
            factor = y[others].sum() / centred.clip(y[others].min(), y[others].max()).sum()
            predicted[own] = factor * medians[own]
        assert side(analysis, k) == pytest.approx(errors(y, predicted))


def test_outer_folds_and_then_a_test_file_take_precedence(homes):
    options = {"model": "ridge", "grid": [0.1, 1, 10], "cv": 3, "nested": 3}
    folds, y = KFold(3, shuffle=True, random_state=0), homes["price"].to_numpy()
    search = GridSearchCV(
        by_hand(linear_model.Ridge()), {"ridge__alpha": [0.1, 1, 10]}, cv=folds, scoring=MSE
    )
    expected = errors(y, cross_val_predict(search, homes, y, cv=folds))
    assert side(fit(homes, **options), 0) == pytest.approx(expected)

    analysis = fit(homes[:60], test=homes[60:], **options)
    assert side(analysis, 0) == pytest.approx(errors(y[60:], analysis.model.predict(homes[60:])))
    assert side(analysis, 1) == pytest.approx(errors(y[60:], np.full(30, y[:60].mean())))


@pytest.mark.parametrize("edges", [[200], [150, 230]])
def test_classes_get_accuracy_auc_and_recall(homes, edges):
    y = np.array(["a", "b", "c"])[np.digitize(homes["price"], edges)]
    analysis = fit(homes.with_columns(price=y), C=0.1)
    model = by_hand(linear_model.LogisticRegression(C=0.1, tol=1e-10))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    proba = cross_val_predict(model, homes, y, cv=folds, method="predict_proba")
    predicted = np.unique(y)[proba.argmax(axis=1)]
    auc = cross_val_score(model, homes, y, cv=folds, scoring="roc_auc_ovr").mean()
    expected = [(predicted == y).mean(), auc, *metrics.recall_score(y, predicted, average=None)]
    assert list(side(analysis, 0).values())[: len(expected)] == pytest.approx(expected, abs=1e-3)


def test_predictions_name_their_rows_after_sorting_and_dropping(homes):
    known = pl.when(pl.int_range(pl.len()) != 4).then("price")
    table = fit(homes.with_columns(known), "price", time="age", model="ridge").predictions()
    assert 60 < len(table) < 89
    assert table["actual"].to_list() == homes["price"][table["line"] - 1].to_list()
    assert table["predicted"].is_finite().all()


def test_importance_takes_a_columns_levels_together(homes):
    analysis = fit(homes.to_pandas(), model="ridge")
    coefficients = analysis.coefficients().set_index("feature")["coefficient"]
    of_side = coefficients["side=" + homes["side"].to_numpy()].std(ddof=0)
    of_area = abs(coefficients["area"]) * homes["area"].std(ddof=0)
    found = analysis.importance().set_index("column")["importance"]
    assert found.index.tolist() == ["area", "age", "side"]
    assert [found["area"], found["side"]] == pytest.approx([of_area, of_side])
    assert [bar.get_width() for bar in analysis.plot().patches] == found.tolist()


def test_a_levels_odds_ratio_is_against_the_commonest():
    table = pl.DataFrame({"sex": ["f"] * 40 + ["m"] * 60})
    table = table.with_columns(y=pl.Series([1] * 30 + [0] * 10 + [1] * 12 + [0] * 48))
    ratios = dict(fit(table, C=1e6).coefficients()["feature", "odds_ratio"].rows())
    assert ratios == pytest.approx({"sex=f": (30 / 10) / (12 / 48), "sex=m": 1}, rel=1e-3)


def test_the_tuning_speaks_of_the_table_in_the_users_unit(homes):
    analysis = fit(homes, model="elasticnet")
    tuning, expected = analysis.tuning, analysis.model.predict(homes)
    for model in (tuning.estimator, tuning.estimator_at("best"), tuning.path.at(tuning.chosen)):
        np.testing.assert_allclose(model.predict(homes), expected)
        assert model[-1].alpha == pytest.approx(analysis.model[-1].alpha)
    assert tuning.coefficients()["feature"][0] == "area"


def noise(seed, slope=0.0, n_rows=100):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 10))
    return pl.DataFrame(X).with_columns(y=slope * X[:, 0] + rng.normal(size=n_rows))


def is_called_noise(analysis):
    return any("coefficients may be noise" in note for note in analysis.notes)


def test_noise_is_called_noise_and_signal_is_not(tmp_path):
    assert sum(is_called_noise(fit(noise(seed))) for seed in range(10)) >= 9
    assert not any(is_called_noise(fit(noise(seed, 1.0))) for seed in range(5))
    analysis = fit(noise(0), model="ridge")
    analysis.report(tmp_path / "report.html")
    assert "within the noise of a constant" in analysis.advice[0]
    assert "Nothing that can be trusted" in Page(tmp_path / "report.html").text


@pytest.mark.parametrize(
    ("target", "advice", "cure"),
    [
        ((pl.col("price") / 60).exp(), "--log-target", {"log_target": True}),
        (pl.col("price") > 310, "is rare", {"class_weight": "balanced"}),
    ],
)
def test_advice_stops_once_it_is_taken(homes, target, advice, cure):
    table = homes.with_columns(target)
    assert advice in " ".join(fit(table).advice)
    assert advice not in " ".join(fit(table, **cure).advice)
    assert fit(homes).advice == []


def test_a_row_that_makes_most_of_the_error_is_named(homes):
    mistyped = homes.with_columns(homes["age"].scatter(11, 4.0), homes["price"].scatter(11, -300))
    assert "on line 12, makes" in " ".join(fit(mistyped).advice)


def test_the_report_names_the_strongest_words(tmp_path):
    table = pl.DataFrame(
        {"review": ["a fine film", "a dull film"] * 15, "is": ["good", "bad"] * 15}
    )
    fit(table, text="review", C=1, report=tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    assert "words for 'good' are 'fine'" in text
    assert "words against 'good' are 'dull'" in text


def test_the_report_opens_with_its_answers_and_says_how_columns_were_read(homes, tmp_path):
    table = homes.with_columns(
        pl.when(pl.int_range(pl.len()) > 2).then("area"),
        key=pl.format("<i>{}", pl.int_range(pl.len())),
        price=pl.col("price") > 200,
    )
    analysis = fit(table, "price", C=1, report=tmp_path / "report.html", figures=tmp_path)
    page, odds = Page(tmp_path / "report.html"), analysis.coefficients()["odds_ratio"][0]
    parts = [
        *("Is it any good?", f"it gets {analysis.measures['accuracy'][0]:.1%} right"),
        *("What drives it?", "Mostly 'area'", f"by {odds**10:.3g}.", "What next?", "odds ratio"),
        *("How each column was read", "3.3%", "3 levels: 'north'", "left out as identifiers"),
    ]
    positions = [page.text.index(part) for part in parts]
    assert positions == sorted(positions)
    figures = {path.stem for path in tmp_path.glob("*.png")}
    assert figures == {"confusion-matrix", "roc-curve", "calibration", "terms"}
