"""Calibration, the Gini index, the last known value and the measures' intervals, by hand."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn import metrics

from regtune import fit, load
from regtune.families.survival_curves import Status
from regtune.workflow import measures
from regtune.workflow.risks import outcomes, risk_groups

FEATURES = ["a", "b"]
MODELS = {
    "label": {"C": 1e4},
    "claims": {"exposure": "years", "alpha": 1e-6},
    "time": {"event": "died", "alpha": 1e-6, "ties": "breslow"},
}


def cohort(n_rows, seed, level=0.0, slope=1.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 2))
    f = level + slope * (X @ [0.8, -0.5]) - 2
    years = random.uniform(0.2, 5, n_rows)
    time, censoring = random.exponential(np.exp(-f)), random.exponential(8, n_rows)
    return pd.DataFrame(X, columns=FEATURES).assign(
        label=random.random(n_rows) < expit(f - 1),
        years=years,
        claims=random.poisson(years * np.exp(f)),
        time=np.minimum(time, censoring),
        died=time < censoring,
    )


TRAIN, TEST = cohort(3000, 0), cohort(3000, 1, level=0.7)


def fitted(target, train=TRAIN, **options):
    return fit(train, target, features=FEATURES, **MODELS[target] | options)


def calibration_notes(analysis):
    return [note for note in analysis.notes if note.startswith("Calibration is off")]


def test_the_calibration_of_probabilities():
    analysis = fitted("label", test=TEST)
    y, f = TEST["label"], analysis.model.decision_function(TEST)
    slope = sm.GLM(y, sm.add_constant(f), sm.families.Binomial()).fit(cov_type="HC0")
    found = {name: pair[0] for name, pair in analysis.measures.items()}
    assert found["Brier score"] == pytest.approx(metrics.brier_score_loss(y, expit(f)))
    assert found["observed / expected"] == pytest.approx(y.sum() / expit(f).sum())
    assert found["calibration slope"] == pytest.approx(slope.params.iloc[1], rel=1e-4)
    assert_allclose(analysis.intervals["calibration slope"], slope.conf_int().iloc[1], rtol=0.01)


def test_a_tariff_by_decile_and_its_gini_index():
    analysis = fitted("claims", test=TEST)
    rows = TEST.assign(expected=analysis.model.predict(TEST))
    rows = rows.iloc[(rows["expected"] / rows["years"]).argsort()]
    lorenz = [np.append(0, rows[name].cumsum() / rows[name].sum()) for name in ("claims", "years")]
    assert analysis.measures["Gini index"] == pytest.approx((1 - 2 * np.trapezoid(*lorenz), 0))

    totals = rows.groupby((10 * lorenz[1][:-1]).astype(int))[["years", "claims", "expected"]].sum()
    assert_allclose(analysis.calibration()[["exposure", "actual", "expected"]], totals)
    scores = sm.add_constant(np.log(rows["expected"] / rows["years"]))
    slope = sm.GLM(rows["claims"], scores, sm.families.Poisson(), exposure=rows["years"]).fit()
    assert analysis.measures["calibration slope"][0] == pytest.approx(slope.params.iloc[1], 1e-4)


def test_skewed_amounts_get_a_gini_index_under_any_model():
    rows = TRAIN.assign(cost=np.exp(TRAIN["a"]) + TRAIN["claims"])
    assert fit(rows, "cost", features=FEATURES, model="ridge").measures["Gini index"][0] > 0.3
    assert "Gini index" not in fit(rows, "a", features="cost", model="ridge").measures


def test_survival_is_judged_at_the_stated_time_allowing_for_censoring():
    analysis = fitted("time", test=TEST, horizon=3)
    time, died = TEST["time"].to_numpy(), TEST["died"].to_numpy()
    risk = 1 - analysis.model.predict_survival(TEST, [3])[:, 0]
    survival = stats.ecdf(stats.CensoredData.right_censored(time, ~died)).sf
    uncensored = stats.ecdf(stats.CensoredData.right_censored(time, died)).sf
    weight = (died | (time > 3)) / uncensored.evaluate(np.minimum(time, 3))
    found = {name: pair[0] for name, pair in analysis.measures.items()}
    assert found["Brier score"] == pytest.approx(np.mean(weight * ((time <= 3) - risk) ** 2))
    assert found["observed / expected"] == pytest.approx((1 - survival.evaluate(3)) / risk.mean())
    slope = sm.PHReg(time, analysis.model.predict(TEST)[:, None], died).fit().params[0]
    assert found["calibration slope"] == pytest.approx(slope, rel=1e-4)
    assert analysis.horizon == analysis.to_dict()["horizon"] == 3
    assert "with risks up to 'time' = 3" in repr(analysis)

    groups = risk_groups(analysis._held_out)
    top = risk > np.quantile(risk, 2 / 3)
    highest = stats.ecdf(stats.CensoredData.right_censored(time[top], ~died[top])).sf
    assert_allclose(groups.observed[2, :20], highest.evaluate(groups.times[:20]))
    expected = analysis.model.predict_survival(TEST[top], groups.times).mean(axis=0)
    assert_allclose(groups.predicted[2], expected)


def test_held_out_risks_are_near_those_of_refits_whatever_the_columns_level():
    rows = TRAIN.assign(a=TRAIN["a"] + 2000, site=np.where(TRAIN.index % 2, "x", "y"))
    rows = rows.assign(time=rows["time"] * (1 + rows.index % 2), fold=rows.index % 3)
    analysis = fitted("time", rows, foldid="fold", strata="site")
    expected = np.empty(len(rows))
    for fold in range(3):
        is_own = rows["fold"] == fold
        model = fitted("time", rows[~is_own], strata="site").model
        expected[is_own] = 1 - model.predict_survival(rows[is_own], [analysis.horizon])[:, 0]
    assert analysis.horizon == 3 <= rows["time"].median() < 4
    y = outcomes(analysis._held_out.data)
    has_event, weight = (each[:, 0] for each in Status.at(np.array([3]), y, np.ones(len(y))))
    brier_score = np.mean(weight * (has_event - expected) ** 2)
    assert analysis.measures["Brier score"][0] == pytest.approx(brier_score, rel=0.01)


def test_a_study_that_ends_at_the_horizon_keeps_its_survivors():
    rows = TRAIN.assign(time=TRAIN["time"].clip(upper=1), died=TRAIN["died"] & (TRAIN["time"] < 1))
    analysis = fitted("time", rows)
    assert analysis.horizon == 1
    assert analysis.measures["observed / expected"][0] == pytest.approx(1, abs=0.03)
    risk = analysis.calibration()["actual"].sum() / len(rows)
    assert analysis.measures["Brier score"][1] == pytest.approx(risk * (1 - risk), rel=0.02)


@pytest.mark.parametrize("target", MODELS)
def test_a_note_says_when_calibration_is_off_and_only_then(target):
    assert not calibration_notes(fitted(target))
    assert not calibration_notes(fitted(target, test=cohort(3000, 2)))
    assert "observed / expected" in calibration_notes(fitted(target, test=TEST))[0]
    assert "too far apart" in calibration_notes(fitted(target, test=cohort(3000, 2, slope=0.5)))[-1]


def test_the_note_is_of_the_rarer_class_and_of_plain_numbers_too():
    def outcome(rows):
        return rows.assign(label=np.where(rows["label"], "died", "lived"), b=rows["b"] + 10)

    analysis = fitted("label", outcome(TRAIN), test=outcome(TEST))
    ratio = TEST["label"].sum() / analysis.model.predict_proba(outcome(TEST))[:, 0].sum()
    assert f"for 'died' is {ratio:.2f}" in calibration_notes(analysis)[0]
    doubled = outcome(TEST).assign(b=2 * (TEST["b"] + 10))
    assert "is 1.99" in calibration_notes(fit(outcome(TRAIN), "b", features="a", test=doubled))[0]


def test_survival_curves_come_from_the_command_with_their_strata(regtune):
    rows = TRAIN.assign(site=np.where(TRAIN.index % 2, "x", "y"))
    rows.to_csv("rows.csv", index=False)
    fitted("time", rows, strata="site", scoring="neg_brier_score", test=rows, out="model.json")
    run = regtune("predict model.json rows.csv --times 0.5,2 --times 999")
    expected = load("model.json").predict_survival(rows, [0.5, 2, 999])
    assert_allclose(run.table["survival_0.5", "survival_2", "survival_999"], expected)
    assert "the curves stay level after it" in run.err
    assert "such as 365,730, not '1y'" in regtune("predict model.json rows.csv --times 1y").error
    rows.drop(columns="site").to_csv("rows.csv", index=False)
    assert "'site'" in regtune("predict model.json rows.csv --times 1").error
    fitted("label", out="model.json")
    assert "needs a model of survival" in regtune("predict model.json rows.csv --times 1").error


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ("time", {"horizon": 1e6}, "within the follow-up, which in the data ends"),
        ("time", {"horizon": 5, "test": TEST[TEST["time"] < 4]}, "which in these rows ends"),
        ("label", {"horizon": 1}, "applies to --model cox"),
    ],
)
def test_a_horizon_that_cannot_be_judged_is_refused(target, options, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(target, **options)


def walks(n_stores):
    random = np.random.default_rng(0)
    sales = random.normal(size=(60, n_stores)).cumsum(axis=0) + 50 * np.arange(1, n_stores + 1)
    week, store = np.divmod(np.arange(sales.size), n_stores)
    rows = {"week": week, "shop": [f"s{k}" for k in store], "x": random.normal(size=sales.size)}
    return pd.DataFrame(rows).assign(sales=sales.ravel()).sample(frac=1, random_state=0)


@pytest.mark.parametrize(("n_stores", "options"), [(1, {}), (6, {}), (6, {"group": "shop"})])
def test_under_time_the_last_value_of_each_series_is_a_baseline(n_stores, options):
    rows = walks(n_stores).reset_index(drop=True)
    analysis = fit(rows, "sales", time="week", **options)
    steps = rows.sort_values("week").groupby("shop")["sales"].diff()
    expected = steps[analysis.predictions()["line"] - 1].abs().mean()
    assert analysis.last_known["MAE"] == pytest.approx(expected)
    assert analysis.to_dict()["held_out"]["MAE"]["last_known"] == pytest.approx(expected)
    assert "last known" in repr(analysis)
    assert any("last known value predicts better" in note for note in analysis.advice)


def test_an_identifier_names_the_series_where_no_two_rows_share_a_time():
    rows = walks(30).sort_index().rename(columns={"shop": "shop_id"})
    rows = rows.assign(week=np.arange(len(rows)), shop_id=rows.index % 30)
    assert fit(rows, "sales", time="week", features="x").last_known["MAE"] < 1


def test_the_last_value_is_a_rate_or_a_class_and_may_lose():
    rows = TRAIN.assign(day=TRAIN.index)
    analysis = fitted("claims", rows, time="day")
    tested = analysis.predictions()["line"] - 1
    carried = (rows["claims"] / rows["years"]).shift() * rows["years"]
    assert analysis.last_known["MAE"] == pytest.approx(
        (rows["claims"] - carried)[tested].abs().mean()
    )
    assert not any("last known" in note for note in analysis.notes)
    is_same = rows["label"] == rows["label"].shift()
    assert fitted("label", rows, time="day").last_known["accuracy"] == is_same[tested].mean()
    assert not fitted("label").last_known


def test_the_interval_of_a_mean_is_the_textbooks_when_each_row_is_a_block(monkeypatch):
    monkeypatch.setattr(measures, "_BLOCKS", (300, 300))
    analysis = fit(TRAIN, "a", features="b", model="ridge", test=TEST[:300])
    errors = (TEST["a"] - analysis.model.predict(TEST))[:300].abs()
    reach = stats.t.ppf(0.975, 299) * stats.sem(errors) / errors.mean()
    assert_allclose(analysis.intervals["MAE"], errors.mean() * np.exp([-reach, reach]))


def test_the_measures_intervals_cover_and_widen_with_groups():
    population = cohort(50_000, 0, level=2)
    covered = []
    for seed in range(100):
        analysis = fitted("label", cohort(1500, seed + 1, level=2))
        truth = metrics.roc_auc_score(
            population["label"], analysis.model.decision_function(population)
        )
        lower, upper = analysis.intervals["AUC"]
        covered.append(lower < truth < upper)
    assert np.mean(covered) >= 0.9

    copies = TRAIN[:100].loc[np.repeat(np.arange(100), 25)].assign(key=np.arange(2500) // 25)
    widths = [
        np.diff(fit(copies, "a", features="b", model="ridge", **options).intervals["RMSE"])
        for options in ({"group": "key"}, {"independent": True})
    ]
    assert widths[0] > 3 * widths[1]
