"""Measures are of rows that had no say in their model, beside a constant that is treated alike."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from sklearn import linear_model, metrics
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import regtune
from regtune import fit
from regtune.common import notices, routes
from regtune.workflow import scores
from tests.cli.test_report import Page
from tests.workflow.test_answers import is_called_noise

FOLDS = KFold(5, shuffle=True, random_state=0)


def gaussian(n_rows, n_columns, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    return random, X, pl.DataFrame(X)


def survival(n_rows, size, seed):
    random, X, frame = gaussian(n_rows, 6, seed)
    time, end = random.exponential(np.exp(-size * X[:, 0])), random.exponential(1.3, n_rows)
    return frame.with_columns(y=np.minimum(time, end), died=1 * (time < end))


@pytest.mark.parametrize("is_kept", [True, False])
def test_on_many_rows_each_fold_is_scored_at_the_others_choice(monkeypatch, is_kept):
    monkeypatch.setattr(scores, "_NESTED_ROWS", 0)
    monkeypatch.setattr(routes, "KEPT_PREDICTIONS", routes.Route(10**6 * is_kept))
    random, X, frame = gaussian(100, 30)
    y, grid = X[:, :10].sum(axis=1) / 3 + random.normal(size=100), np.geomspace(1, 300, 40)
    analysis = fit(frame.with_columns(y=y), model="ridge", grid=grid, no_standardize=True)

    f = np.array([cross_val_predict(linear_model.Ridge(a), X, y, cv=FOLDS) for a in grid])
    expected, choices = np.empty(100), set()
    for others, own in FOLDS.split(X):
        choices.add(best := np.square(f - y)[:, others].mean(axis=1).argmin())
        expected[own] = f[best, own]
    assert len(choices) > 1
    np.testing.assert_allclose(analysis.predictions()["predicted"], expected)


@pytest.mark.parametrize("options", [{"repeats": 2}, {"relax": True}, {"subsample": 0.5}])
def test_that_holds_each_row_out_once(monkeypatch, homes, options):
    monkeypatch.setattr(scores, "_NESTED_ROWS", 0)
    analysis = fit(homes, grid=10, **options)
    assert analysis.predictions()["line"].n_unique() == 90 * options.get("subsample", 1)
    assert analysis.measures["RMSE"][0] ** 2 == pytest.approx(-analysis._verdict.score.mean)
    assert analysis.measures["RMSE"][1] ** 2 == pytest.approx(-analysis._verdict.baseline)


def test_on_few_rows_the_accuracy_on_noise_is_that_of_chance():
    tuned, reported = [], []
    for seed in range(30):
        frame = gaussian(40, 30, seed)[2].with_columns(y=np.arange(40) % 2)
        analysis = fit(frame, model="svm", penalty="l1", cv=5, grid=20)
        tuned.append(analysis.score.mean)
        reported.append(analysis.measures["accuracy"][0])
    assert abs(np.mean(reported) - 0.5) < 0.03 < np.mean(tuned) - 0.5


def test_a_drift_in_the_base_rate_is_no_auc():
    random, _, frame = gaussian(3000, 3)
    time = np.arange(3000)
    frame = frame.with_columns(t=time, y=random.logistic(size=3000) < time / 600 - 3)
    analysis = fit(frame, "y", time="t", grid=5)
    pooled = analysis.predictions()
    assert metrics.roc_auc_score(pooled["actual"], pooled["f"]) > 0.7
    assert analysis.measures["AUC"] == pytest.approx((0.5, 0.5), abs=0.04)


def test_the_constant_keeps_the_offset(tmp_path):
    random, _, frame = gaussian(1500, 3)
    frame = frame.with_columns(known=2 * random.normal(size=1500))
    classes = frame.with_columns(y=random.logistic(size=1500) < frame["known"].to_numpy())
    analysis = fit(classes, offset="known", grid=5, report=tmp_path / "report.html")
    alone = metrics.roc_auc_score(classes["y"], classes["known"])
    assert analysis.measures["AUC"] == pytest.approx((alone, alone), abs=0.01)
    assert "where the offset alone has" in Page(tmp_path / "report.html").text
    times = frame.with_columns(y=random.exponential(np.exp(-frame["known"])), died=1)
    model, constant = fit(times, "y", event="died", offset="known", grid=5).measures["concordance"]
    assert 0.8 < constant == pytest.approx(model, abs=0.01)


def test_folds_without_an_event_have_no_say_in_the_concordance():
    x = np.random.default_rng(2).normal(size=200)
    frame = pl.DataFrame({"x": x, "days": np.exp(-x), "died": x >= np.sort(x)[-6]})
    analysis = fit(frame, "days", event="died", alpha=0.1)
    assert analysis.measures["concordance"] == pytest.approx((1, 0.5))
    assert analysis.metrics["concordance"] == pytest.approx(1)


def test_cox_signals_are_told_from_noise():
    def count(size):
        analyses = (fit(survival(200, size, k), "y", event="died", grid=10) for k in range(10))
        return sum(map(is_called_noise, analyses))

    assert count(0.6) <= 1
    assert count(0.0) >= 9


def test_a_cox_test_set_is_scored_by_what_it_adds_to_the_training_rows():
    frame = survival(400, 1.0, 0).select("column_0", "y", "died")
    analysis = fit(frame[:300], "y", event="died", alpha=0.1, test=frame[300:])

    def deviance(rows):
        f, time = analysis.model.predict(rows), rows["y"].to_numpy()
        at_risk = np.log((time >= time[:, None]) @ np.exp(f))
        return 2 * rows["died"].to_numpy() @ (at_risk - f)

    expected = -(deviance(frame) - deviance(frame[:300])) / 100
    assert analysis.test["neg_partial_likelihood_deviance"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"cv": "loo", "alpha": 1e6},
        {"cv": "alo", "alpha": 1e6},
        {"cv": "gcv", "model": "ridge", "alpha": 1e14},
        {"cv": "loo", "model": "logistic", "penalty": "l1", "C": 1e-6, "target": "side"},
        {"subsample": 40, "alpha": 1e6},
    ],
    ids=str,
)
def test_an_empty_model_scores_as_the_constant_does(homes, options):
    analysis = fit(homes, **options)
    assert analysis.score.mean == pytest.approx(analysis.baseline)
    for model, constant in analysis.measures.values():
        assert model == pytest.approx(constant, abs=1e-6)


def test_balanced_classes_with_a_signal_are_not_called_noise():
    random, X, frame = gaussian(1200, 3)
    signal, noise = (random.logistic(size=1200) < size * X[:, 0] - 3.5 for size in (1.5, 0))
    assert not is_called_noise(fit(frame.with_columns(y=signal), class_weight="balanced", grid=5))
    assert is_called_noise(fit(frame.with_columns(y=noise), class_weight="balanced", grid=5))


def test_counts_that_tie_with_their_quantile_are_covered():
    random = np.random.default_rng(0)
    kind = random.integers(3, size=600)
    y = random.poisson(np.array([0.5, 2.3, 6.4])[kind])
    frame = pl.DataFrame({"kind": np.array(["a", "b", "c"])[kind], "y": y})
    analysis = fit(frame, model="quantile", alpha=1e-3)
    expected = (y <= analysis.predictions()["predicted"].to_numpy().round()).mean()
    assert analysis.measures["rows at or below"][0] == pytest.approx(expected)


@pytest.mark.parametrize("spread", [lambda x: 1, lambda x: 0.3 + 0.5 * (x > 0)])
def test_a_log_target_predicts_the_mean_but_a_quantile_stays_one(spread, tmp_path):
    random, X, frame = gaussian(4000, 1)
    y = np.exp(3 + X[:, 0] / 2 + spread(X[:, 0]) * random.normal(size=4000))
    frame = frame.with_columns(y=y)
    analysis = fit(frame, log_target=True, test=frame, out=tmp_path / "model.json")
    predicted = regtune.load(tmp_path / "model.json").predict(frame)
    assert predicted.sum() == pytest.approx(y.sum(), rel=0.01)
    np.testing.assert_allclose(analysis.predictions()["predicted"], predicted)
    median = fit(frame, log_target=True, model="quantile", alpha=1e-4).model.predict(frame)
    assert (y < median).mean() == pytest.approx(0.5, abs=0.01)


def test_a_rare_level_is_shrunk_more_than_a_common_one():
    """Under a ridge, a level of n rows keeps n / (n + alpha / 4) of its difference."""
    sizes = {"common": 400, "other": 400, "rare": 4}
    zone = np.repeat([*sizes], [*sizes.values()])
    frame = pl.DataFrame({"zone": zone, "y": np.where(zone == "other", -1.0, 1.0)})
    found = fit(frame, model="ridge", alpha=48).to_dict()
    for level, n in sizes.items():
        difference = (-1 if level == "other" else 1) - found["intercept"]
        assert found["coef"][f"zone={level}"] == pytest.approx(difference * n / (n + 12))


def test_levels_ratios_divide_to_the_ratio_of_their_predictions():
    random = np.random.default_rng(0)
    level = random.choice(3, 900, p=[0.2, 0.5, 0.3])
    frame = pl.DataFrame({"zone": np.array(["a", "b", "c"])[level], "y": random.poisson(2**level)})
    analysis = fit(frame, model="poisson", penalty="l1", alpha=0.01)
    ratios = dict(analysis.coefficients()["feature", "rate_ratio"].rows())
    predicted = analysis.model.predict(pl.DataFrame({"zone": ["a", "b", "c"]}))
    assert [ratios[f"zone={k}"] for k in "abc"] == pytest.approx(predicted / predicted[1])


def test_a_log_link_is_not_advised_where_it_would_bend_a_straight_line():
    random, X, _ = gaussian(300, 2)
    people = np.exp(10 + 1.5 * X[:, 0]).round()
    births = random.poisson(0.007 * people) * (np.arange(300) > 1)
    assert "skewed" not in " ".join(fit(pl.DataFrame({"people": people, "births": births})).advice)
    logs = pl.DataFrame({"log people": np.log(people), "births": births})
    assert "--model poisson" in " ".join(fit(logs).advice)


def test_the_first_card_names_a_leak(homes, tmp_path):
    leaky = homes.with_columns(paid=pl.col("price") > 200, price=pl.col("price") > 200)
    fit(leaky, "price", grid=10, report=tmp_path / "report.html")
    first_card = Page(tmp_path / "report.html").text.split("What drives it?")[0]
    assert "mostly through 'paid'" in first_card


def test_separation_is_mentioned_once():
    X = gaussian(40, 200)[1]
    X[:20, :20] += 3
    y = np.arange(40) < 20
    notes = fit(pl.DataFrame(X).with_columns(y=y), nested=5, grid=10).notes
    assert sum("separable" in note for note in notes) == 1
    with pytest.warns(UserWarning, match="separable") as caught:
        regtune.assess(regtune.LogisticRegression(), X, y, grid=10)
    assert sum("separable" in str(each.message) for each in caught) == 1


def test_a_fit_takes_only_its_own_threads_warnings_and_leaves_the_filters_alone(homes, monkeypatch):
    original, before = scores._validate_constant, (list(warnings.filters), warnings.showwarning)

    def interrupted(*arguments, **keywords):
        assert (warnings.filters, warnings.showwarning) == before
        with ThreadPoolExecutor(1) as other, pytest.warns(UserWarning, match="elsewhere"):
            other.submit(notices.warn, "elsewhere", UserWarning).result()
        notices.warn("here", UserWarning)
        return original(*arguments, **keywords)

    monkeypatch.setattr(scores, "_validate_constant", interrupted)
    notes = fit(homes, grid=3).notes
    assert "here" in notes
    assert "elsewhere" not in notes


def test_a_class_without_weight_is_never_predicted(homes):
    weighted = homes.with_columns(w=1.0 * (pl.col("side") != "south"))
    rows = fit(weighted, "side", weight="w", grid=3).predictions()
    assert set(rows["predicted"]) == set(rows["actual"]) == {"north", "west"}


@pytest.mark.parametrize("grid", [1, 5])
def test_a_handful_of_rows_still_gets_measures(homes, grid):
    assert len(fit(homes[:6], scoring="r2", grid=grid).predictions()) == 6


def test_default_nesting_learns_medians_on_the_outer_training_rows_and_keeps_settings(homes):
    table = homes.with_columns(pl.when(pl.int_range(pl.len()) % 3 > 0).then("area"))
    options = {"unpenalized": "area", "grid": [1e5, 1e6]}
    predicted = fit(table, **options).predictions()["predicted"]
    peer = make_pipeline(SimpleImputer(strategy="median"), linear_model.LinearRegression())
    expected = cross_val_predict(peer, table[["area"]].to_numpy(), table["price"], cv=FOLDS)
    np.testing.assert_allclose(predicted, expected, rtol=1e-6)


def test_advice_is_tried_on_as_many_folds_as_the_groups_allow(homes):
    skewed = homes.with_columns((pl.col("price") / 60).exp(), street=np.arange(90) % 3)
    assert "--log-target" in " ".join(fit(skewed, "price", group="street", cv=3).advice)
