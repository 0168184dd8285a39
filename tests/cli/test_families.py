"""The other models of `--model`, against scikit-learn or a closed form."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn import linear_model, metrics, svm
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import cross_val_predict, cross_val_score

from regtune import CoxRegression, load
from tests.cli.test_fit import FOLDS, by_hand

EXACT = {"alpha": 0.1, "tol": 1e-10, "max_iter": 10_000}


@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ("poisson --alpha 0.1", linear_model.PoissonRegressor(**EXACT)),
        ("gamma --alpha 0.1", linear_model.GammaRegressor(**EXACT)),
        ("tweedie --power 1.3 --alpha 0.1", linear_model.TweedieRegressor(power=1.3, **EXACT)),
        (
            "quantile --quantile 0.75 --alpha 0.1",
            linear_model.QuantileRegressor(quantile=0.75, alpha=0.1),
        ),
        (
            "svr --C 0.1 --epsilon 5 --loss squared_epsilon_insensitive --penalize-intercept "
            "--no-standardize",
            svm.LinearSVR(C=0.1, epsilon=5, loss="squared_epsilon_insensitive", tol=1e-12),
        ),
    ],
)
def test_each_model_predicts_as_scikit_learns_does(regtune, homes, options, peer):
    command = f"fit homes.csv --test homes.csv --out model.json --json --model {options}"
    result, model = regtune(command).json, by_hand(peer)
    if "--no-standardize" in options:
        model.set_params(numberscaler="passthrough")
    expected = model.fit(homes, homes["price"]).predict(homes)
    predicted = regtune("predict model.json homes.csv").table["prediction"]
    np.testing.assert_allclose(predicted, expected, rtol=2e-3)
    assert result["test"]["r2"] == pytest.approx(metrics.r2_score(homes["price"], predicted))
    assert result["score"]["mean"] > result["baseline"]


def test_an_exposure_gives_rates(regtune):
    rng = np.random.default_rng(0)
    years, side = rng.uniform(0.1, 5, 200), rng.choice(["a", "b"], 200)
    claims = rng.poisson(years * np.where(side == "a", 1, 3))
    pl.DataFrame({"side": side, "years": years, "claims": claims}).write_csv("claims.csv")
    finished = regtune("fit claims.csv --exposure years --alpha 1e-9 --out model.json")
    a, b = (claims[side == k].sum() / years[side == k].sum() for k in "ab")
    assert "rate ratio" in finished.out
    # A gap of 1e-6 leaves about 1e-3 in the coefficients.
    printed = {k: float(finished.out.split(f"side={k}")[1].split()[2]) for k in "ab"}
    assert printed["b"] / printed["a"] == pytest.approx(b / a, rel=2e-3)
    predicted = regtune("predict model.json claims.csv").table["prediction"]
    np.testing.assert_allclose(predicted, years * np.where(side == "a", a, b), rtol=2e-3)


@pytest.mark.parametrize("flags", ["", "--dispersion 0.3"])
def test_overdispersed_counts_are_scored_at_one_dispersion(regtune, flags):
    rng = np.random.default_rng(0)
    years, age = rng.uniform(0.5, 5, 300), rng.normal(size=300)
    claims = rng.poisson(years * np.exp(age) * rng.gamma(1.25, 0.8, 300))
    pl.DataFrame({"age": age, "years": years, "claims": claims}).write_csv("c.csv")
    command = "fit c.csv --model negbin --exposure years --alpha 1e-9 --test c.csv --out m.json"
    result = regtune(f"{command} --json {flags}").json

    design = sm.add_constant(age)
    dispersion = sm.NegativeBinomial(claims, design, exposure=years).fit(disp=0).params[-1]
    family = sm.families.NegativeBinomial(alpha=0.3 if flags else dispersion)
    assert load("m.json")[-1].dispersion_ == pytest.approx(family.alpha, 1e-4)
    expected = sm.GLM(claims, design, family, exposure=years).fit()
    predicted = regtune("predict m.json c.csv").table["prediction"]
    np.testing.assert_allclose(predicted, expected.mu, 2e-3)
    score = result["test"]["neg_mean_negative_binomial_deviance"]
    assert score == pytest.approx(-expected.deviance / 300, 1e-4)
    # The constant's own dispersion would be far greater, and its deviance far smaller.
    assert result["baseline"] == pytest.approx(-expected.null_deviance / 300, 0.03)


def test_a_quantile_reports_how_many_rows_it_covers(regtune, homes):
    result = regtune("fit homes.csv --model quantile --quantile 0.8 --alpha 0.01 --json").json
    peer, y = linear_model.QuantileRegressor(quantile=0.8, alpha=0.01), homes["price"].to_numpy()
    expected = (y <= cross_val_predict(by_hand(peer), homes, y, cv=FOLDS)).mean()
    assert result["held_out"]["rows at or below"]["model"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "name", "strategy"),
    [("lasso", "neg_mean_absolute_error", "median"), ("svr", "neg_mean_squared_error", "mean")],
)
def test_the_constant_is_the_best_for_the_score(regtune, homes, model, name, strategy):
    constant = DummyRegressor(strategy=strategy)
    expected = cross_val_score(constant, homes, homes["price"], cv=FOLDS, scoring=name).mean()
    found = regtune(f"fit homes.csv --model {model} --grid 1:2:2 --scoring {name} --json").json[
        "baseline"
    ]
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("strata", ["", "--strata ward"])
def test_an_event_gives_a_cox_model(regtune, strata):
    rng = np.random.default_rng(0)
    age, ward = rng.normal(size=120), np.arange(120) % 2
    days, died = rng.exponential(np.exp(-age)) * (1 + 9 * ward), rng.random(120) < 0.7
    pl.DataFrame({"age": age, "ward": ward, "died": died, "days": days}).write_csv("wards.csv")
    options = f"--features age --event died {strata} --alpha 0.01 --test wards.csv --out m.json"
    result = regtune(f"fit wards.csv {options} --report r.html --json").json
    y, by_row = np.column_stack([days, died]), {"strata": ward.astype(str)} if strata else {}
    expected = CoxRegression(0.01, standardize=True).fit(age[:, None], y, **by_row)
    assert result["coef"]["age"] == pytest.approx(expected.coef_[0])
    predicted = regtune("predict m.json wards.csv").table["prediction"].to_numpy()
    np.testing.assert_allclose(predicted, expected.predict(age[:, None]), rtol=1e-6)
    is_pair = died[:, None] & (days[:, None] < days) & ((ward[:, None] == ward) | (not strata))
    concordance = (predicted[:, None] > predicted)[is_pair].mean()
    assert result["held_out"]["concordance"]["model"] == pytest.approx(concordance)
    assert result["score"]["mean"] > result["baseline"]
    curves = (
        m.predict_survival(age[:2, None], [1, 2], **{k: v[:2] for k, v in by_row.items()})
        for m in (load("m.json")[-1], expected)
    )
    np.testing.assert_allclose(*curves, rtol=1e-6)


def test_concordance_does_not_depend_on_where_a_column_starts(regtune):
    rng = np.random.default_rng(0)
    year = rng.normal(size=150)
    table = pl.DataFrame({"year": year, "died": 1, "days": rng.exponential(np.exp(-year))})
    found = []
    for start in (0, 2000):
        table.with_columns(pl.col("year") + start).write_csv("years.csv")
        result = regtune("fit years.csv --event died --alpha 0.01 --json").json
        found.append(result["held_out"]["concordance"]["model"])
    assert found[0] == pytest.approx(found[1])
    assert found[0] > 0.7


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model cox", "needs --event"),
        ("--strata side", "--strata applies to --model cox"),
        ("--model ridge --exposure area", "use --model poisson"),
        ("--model gamma --log-target", "already works on a logarithm"),
        ("--model poisson --power 1.5", "--power applies to --model tweedie"),
        ("--model svr --loss hinge", "epsilon_insensitive"),
    ],
)
def test_an_option_of_another_model_is_explained(regtune, homes, options, cause):
    assert cause in regtune(f"fit homes.csv {options}").error
