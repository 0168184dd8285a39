"""The terms that made a table are found again, in every family, and the others leave."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from regtune import Ridge, fit
from regtune.tables import encoder
from regtune.workflow import contest
from tests.terms.tables import bent, features, truth, unexplained

NEW = features(2000, seed=99)


def linear_score(model, table, **offset):
    return model[-1]._decide(model[0].transform(table), offset.get("offset"))[:, 0]


def test_the_default_finds_the_curve_and_the_pair_and_keeps_the_line():
    analysis = fit(bent(), "y")
    found = analysis.to_dict()
    assert "wave" in found["curves"]
    assert found["pairs"][0] == "tilt × kind"
    assert found["coef"]["line"] == pytest.approx(0.5, abs=0.03)
    assert abs(found["coef"]["noise"]) < 0.02
    assert unexplained(analysis.model.predict(NEW), truth(NEW)) < 0.01
    assert analysis.measures["RMSE"][0] == pytest.approx(0.3, rel=0.08)


def test_straight_lines_win_where_they_are_true():
    for seed in range(10):
        table = features(400, seed)
        errors = np.random.default_rng([seed, 1]).normal(size=400)
        table = table.with_columns(y=pl.col("line") - pl.col("wave") + errors)
        analysis = fit(table, "y")
        assert analysis.to_dict()["coef"] == fit(table, "y", model="lasso").to_dict()["coef"]


def test_curves_win_where_there_is_no_interaction():
    table = bent().with_columns(y=pl.col("y") - truth(bent()) + pl.col("wave") ** 2)
    found = fit(table, "y").to_dict()
    assert ("wave" in found["curves"], found["pairs"]) == (True, [])


def outcomes(kind, f, random):
    if kind == "number":
        return {"y": f + random.normal(0, 0.5, len(f))}
    if kind == "classes":
        return {"y": random.random(len(f)) < expit(f)}
    if kind == "counts":
        return {"y": random.poisson(np.exp(f) * random.gamma(10, 0.1, len(f)))}
    if kind == "amounts":
        return {"y": np.exp(f) * random.gamma(5, 0.2, len(f))}
    time = random.exponential(np.exp(-f))
    return {"y": np.minimum(time, 2), "died": time < 2}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *(("number", {"model": name}) for name in ("ols", "ridge", "lasso", "elasticnet")),
        *(("number", {"model": name}) for name in ("quantile", "svr")),
        ("number", {"model": "quantile", "quantile": 0.8, "penalty": "l2"}),
        ("classes", {}),
        ("classes", {"penalty": "l1"}),
        ("classes", {"model": "svm", "class_weight": "balanced"}),
        ("classes", {"model": "svm", "loss": "hinge"}),
        ("classes", {"model": "ridge", "categorical": "y"}),
        *(("counts", {"model": name}) for name in ("poisson", "negbin", "tweedie")),
        ("amounts", {"model": "gamma"}),
        ("amounts", {"log_target": True}),
        ("times", {"event": "died", "strata": "ward"}),
    ],
    ids=str,
)
def test_every_family_recovers_the_terms_with_weights_and_an_offset(kind, options):
    random = np.random.default_rng(1)
    table = features(1500).with_columns(
        known=random.normal(0, 0.3, 1500), w=random.integers(0, 4, 1500)
    )
    table = table.with_columns(**outcomes(kind, truth(table) + table["known"].to_numpy(), random))
    if "strata" in options:
        table = table.with_columns(ward=random.choice(["x", "y"], 1500))
    analysis = fit(table, "y", terms="pairs", weight="w", offset="known", cv=3, **options)
    effects = analysis.model.explain(NEW, offset=0.0).sum_horizontal().to_numpy()
    # Straight lines reach 0.55. A support vector machine has a scale of its own.
    assert np.corrcoef(effects, truth(NEW))[0, 1] > 0.9
    assert options.get("model") == "ols" or max(analysis.gap, analysis.tuning.max_gap) <= 1e-6
    assert analysis.model[0].basis_.pairs[0] == "tilt × kind"


def test_each_of_several_classes_gets_its_own_curve():
    table = features(1500)
    wave = table["wave"].to_numpy()
    chances = softmax(np.column_stack([2 * np.sin(2 * wave), wave**2 - 1, 0 * wave]), axis=1)
    draws = np.random.default_rng(1).random((1500, 1))
    analysis = fit(
        table.with_columns(y=(draws > chances.cumsum(axis=1)).sum(axis=1)),
        model="logistic",
        terms="auto",
    )
    assert np.abs(analysis.model.predict_proba(table) - chances).mean() < 0.04


def test_the_fit_is_the_ridge_on_its_own_features():
    table = bent()
    model = fit(table, "y").model
    X = model[0].transform(table)
    X = X - X.mean(axis=0)
    expected = np.linalg.solve(
        X.T @ X + model[-1].alpha * np.eye(X.shape[1]), X.T @ table["y"].to_numpy()
    )
    assert_allclose(model[-1].coef_, expected, atol=1e-6)


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e7)])
def test_units_do_not_matter(scale, shift):
    table = bent()
    expected = fit(table, "y", terms="pairs").model.predict(table)
    moved = table.with_columns(pl.col("y", "wave", "tilt") * scale + shift)
    found = fit(moved, "y", terms="pairs").model.predict(moved)
    assert_allclose((found - shift) / scale, expected, atol=0.02)


def test_a_target_without_noise_is_followed_closely():
    analysis = fit(bent(spread=0), "y")
    assert unexplained(analysis.model.predict(NEW), truth(NEW)) < 1e-3


def test_an_outlier_at_a_rare_level_does_not_free_that_level():
    table = bent().with_columns(pool=pl.Series(["rare"] + ["no", "yes"] * 599 + ["no"]))
    table = table.with_columns(y=pl.col("y") + 8 * (pl.col("pool") == "rare"))
    assert abs(fit(table, "y").to_dict()["coef"]["pool=rare"]) < 0.8


def test_a_large_effect_in_a_few_rows_is_not_taken_for_outliers():
    table = bent(3000)
    spike = 20 * ((pl.col("noise") > 1.8) & (pl.col("kind") == "a"))
    model = fit(table.with_columns(y=pl.col("y") + spike), "y").model
    rows = NEW.with_columns(noise=1.95, kind=pl.lit("a"))
    assert np.mean(model.predict(rows) - truth(rows)) > 15


@pytest.mark.parametrize("spread", [0, 1])
def test_hundreds_of_levels_stay_only_if_they_matter(spread):
    random = np.random.default_rng(3)
    shop = random.integers(0, 400, 2000)
    effects = random.normal(0, spread, 400)
    table = bent(2000).with_columns(shop=shop, y=pl.col("y") + effects[shop])
    coef = fit(table, "y", categorical="shop").to_dict()["coef"]
    found = np.array([coef.get(f"shop={k}", 0.0) for k in range(400)])
    assert np.sqrt(np.mean((found - effects) ** 2)) <= 0.25 * spread


@pytest.mark.parametrize("options", [{}, {"terms": "pairs"}, {"model": "poisson"}], ids=str)
def test_a_target_that_is_nearly_always_0_still_gets_a_model(options):
    table = features(3000).with_columns(
        y=np.isin(np.arange(3000), [5, 900, 2000]) * np.arange(3000)
    )
    predicted = fit(table, "y", **options).model.predict(table)
    assert predicted.mean() == pytest.approx(table["y"].mean(), rel=1e-3)


def test_a_rare_level_is_shrunk_more_than_a_common_one():
    table = bent()
    shop = np.random.default_rng(2).choice(list("abcdefgh"), len(table)).astype(object)
    shop[:2] = "rare"
    shop[2:202] = "common"
    bonus = 0.1 * np.isin(shop, list("abcd")) + 0.3 * np.isin(shop, ["rare", "common"])
    table = table.with_columns(shop=pl.Series(shop.tolist()), y=pl.col("y") + bonus)
    table = table.with_columns(
        y=pl.when(pl.Series(shop == "rare")).then(truth(table) + 0.3).otherwise("y")
    )
    coef = fit(table, "y").to_dict()["coef"]
    assert 0 < coef["shop=rare"] < coef["shop=common"] / 2


@pytest.mark.parametrize("source", ["pandas", "polars", "option"])
def test_ordered_levels_borrow_from_their_neighbours(source):
    random = np.random.default_rng(0)
    order = [str(name) for name in random.permutation(list("abcdefghijklmnopqrstuvwxyz"))]
    rank = random.integers(0, 26, 300)
    table = pd.DataFrame(
        {"grade": np.array(order)[rank], "y": np.sin(rank / 5) + random.normal(size=300)}
    )
    ordered = {
        "pandas": table.assign(grade=pd.Categorical(table["grade"], order, ordered=True)),
        "polars": pl.DataFrame(
            {
                "grade": pl.Series(table["grade"].tolist(), dtype=pl.Enum(order)),
                "y": table["y"].to_numpy(),
            }
        ),
        "option": table,
    }[source]
    options = {"ordered": {"grade": order}} if source == "option" else {}
    analysis = fit(ordered, "y", terms="curves", **options)
    errors = [
        unexplained(model.predict({"grade": order}), np.sin(np.arange(26) / 5))
        for model in (analysis.model, fit(table, "y", terms="curves").model)
    ]
    assert errors[0] < errors[1] / 2
    assert list(analysis.terms()["level"])[1:] == order


def test_bins_and_ordered_numbers_keep_their_order():
    table = pd.DataFrame(bent(300).to_dict(as_series=False))
    table["wave"] = pd.cut(table["wave"], [-2, -1, 0, 1, 2])
    table["tilt"] = pd.Categorical(table["tilt"].round(), [2, 1, 0, -1, -2], ordered=True)
    schema = fit(table, "y", increasing=["wave", "tilt"]).model.schema
    assert schema["wave"].order == ("(-2, -1]", "(-1, 0]", "(0, 1]", "(1, 2]")
    assert schema["tilt"].order == ("2", "1", "0", "-1", "-2")


def calendar_table(n_rows=3000):
    random = np.random.default_rng(0)
    hours = np.sort(random.choice(24 * 1200, n_rows, replace=False))
    times = pl.Series([datetime(2021, 1, 1) + timedelta(hours=int(each)) for each in hours])
    is_weekend = times.dt.weekday().to_numpy() > 5
    f = (
        2.0 * is_weekend
        + np.cos(times.dt.month().to_numpy() / 2)
        + (times.dt.hour().to_numpy() > 17)
    )
    columns = {"when": times, "x": random.normal(size=n_rows)}
    return pl.DataFrame(columns | {"y": f + random.normal(0, 0.3, n_rows)}), f


@pytest.mark.parametrize(
    "options",
    [{}, {"time": "when"}, {"features": "when"}, {"drop": "x"}, {"curves": "when"}],
    ids=str,
)
def test_a_date_gives_its_weekday_month_and_hour(options):
    table, f = calendar_table()
    analysis = fit(table, "y", **options)
    assert {"when (weekday)", "when (month)", "when (hour)"} <= set(analysis.to_dict()["curves"])
    assert unexplained(analysis.model.predict(table), f) < 0.01
    assert not any("Left out" in note for note in analysis.notes)
    weekdays = analysis.terms().filter(term="when (weekday)")
    assert weekdays.filter(pl.col("effect") > 1)["level"].to_list() == ["Sat", "Sun"]


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y%m%d", "%Y年%m月%d日", "serial"]
)
def test_written_dates_give_the_model_of_typed_ones(form, tmp_path):
    table = calendar_table(1000)[0].select("x", "y", date=pl.col("when").dt.date())
    date = pl.col("date")
    written = table.with_columns(
        date.cast(pl.Int32) + 25_569 if form == "serial" else date.dt.strftime(form)
    )
    written.write_csv(tmp_path / "table.csv")
    expected = fit(table, "y").model.predict(table)
    model = fit(tmp_path / "table.csv", "y").model
    # By itself, the first row could have the day or the month first.
    for rows in (written, written[:1], table, table.with_columns(date.cast(pl.String))):
        assert_allclose(model.predict(rows), expected[: len(rows)])


def test_a_column_keeps_its_name_against_a_term():
    table = calendar_table()[0]
    table = table.rename({"x": "when (month)"}).with_columns(y=pl.col("y") + pl.col("when (month)"))
    assert fit(table, "y").to_dict()["coef"]["when (month)"] == pytest.approx(1, abs=0.05)


def test_features_keeps_the_time_out_of_the_model():
    analysis = fit(calendar_table(500)[0], "y", time="when", features="x")
    assert analysis.to_dict()["curves"] == []


def test_a_useless_date_is_not_needed_to_predict():
    table = bent().with_columns(date=np.datetime64("2020-01-01") + np.arange(1200))
    analysis = fit(table, "y")
    assert analysis.model.schema["date"].reason == "dates"
    assert len(analysis.model.predict(table.drop("date"))) == 1200


@pytest.mark.parametrize("options", [{}, {"time": "ordered"}, {"event": "arrived"}], ids=str)
def test_the_date_of_the_outcome_does_not_give_it_away(options):
    random = np.random.default_rng(1)
    ordered = np.datetime64("2024-01-01") + random.integers(0, 90, 1000)
    days = random.integers(1, 60, 1000)
    columns = {"ordered": ordered, "delivered": ordered + days, "days": days}
    table = features(1000).with_columns(**columns, arrived=random.random(1000) < 0.8)
    analysis = fit(table, "days", **options)
    assert analysis.model.schema["delivered"].reason == "dates"
    (model, constant), *_ = analysis.measures.values()
    assert model == pytest.approx(constant, rel=0.1)
    named = fit(table, "days", curves=["ordered", "delivered"], independent=True)
    assert named.measures["R²"][0] > 0.95


def test_a_date_that_many_rows_lack_is_not_taken_for_a_feature():
    table = bent().with_columns(closed=np.datetime64("2020-01-01") + np.arange(1200))
    table = table.with_columns(closed=pl.when(pl.col("y") > 0).then("closed"))
    assert fit(table, "y").model.schema["closed"].reason == "dates"


@pytest.mark.parametrize("is_banded", [False, True])
@pytest.mark.parametrize("options", [{}, {"increasing": "line", "unpenalized": "noise"}], ids=str)
def test_many_rows_are_searched_on_a_sample_and_fitted_whole(monkeypatch, is_banded, options):
    monkeypatch.setattr(contest, "_MOST_ROWS", 1000)
    if is_banded:
        monkeypatch.setattr(encoder, "_BANDED_FROM", 10**6)
    table = bent(20_000)
    analysis = fit(table, "y", **options)
    assert len(analysis.predictions()) == 1000
    assert any("1,000 of the rows" in note for note in analysis.notes)
    models = analysis.model, analysis.tuning.estimator
    of_all, of_sample = (unexplained(model.predict(NEW), truth(NEW)) for model in models)
    assert of_all < 0.7 * of_sample < 0.01
    X = analysis.model[0].transform(table)
    assert isinstance(X, np.ndarray) != is_banded
    if is_banded and not options:
        assert np.diff(X.indptr).max() < X.shape[1] / 4
        refit = Ridge(analysis.model[-1].alpha).fit(X.toarray(), table["y"])
        assert_allclose(analysis.model.predict(table), refit.predict(X), atol=1e-6)


def test_terms_stand_beside_words_and_more_columns_than_rows():
    random = np.random.default_rng(0)
    table = bent(300).hstack(pl.DataFrame(random.normal(size=(300, 400))))
    is_good = random.random(300) < 0.5
    table = table.with_columns(
        remark=np.where(is_good, "very good", "very bad"), y=pl.col("y") + is_good
    )
    analysis = fit(table, "y", text="remark", curves="wave", pairs=[("tilt", "kind")])
    assert analysis.measures["RMSE"][0] < 0.55
    assert fit(table, "y", text="remark").measures["RMSE"][0] > 0.9
