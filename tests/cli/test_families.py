"""The other models of `--model`, against scikit-learn or a closed form."""

import numpy as np
import polars as pl
import pytest
from sklearn import linear_model, metrics, svm
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import cross_val_predict, cross_val_score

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
        model.set_params(standardscaler="passthrough")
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
    printed = finished.out.split("side=b")[1].split()[2]
    assert float(printed) == pytest.approx(b / a, rel=2e-3)
    predicted = regtune("predict model.json claims.csv").table["prediction"]
    np.testing.assert_allclose(predicted, years * np.where(side == "a", a, b), rtol=2e-3)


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


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--strata side", "--strata applies to --model cox"),
        ("--model ridge --exposure area", "use --model poisson"),
        ("--model gamma --log-target", "already works on a logarithm"),
        ("--model poisson --power 1.5", "--power applies to --model tweedie"),
        ("--model svr --loss hinge", "epsilon_insensitive"),
    ],
)
def test_an_option_of_another_model_is_explained(regtune, homes, options, cause):
    assert cause in regtune(f"fit homes.csv {options}").error
