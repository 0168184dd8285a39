"""Paths and cross-validation curves against glmnet's, which glmnet/make.R stored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regtune
from regtune import PoissonRegressor, tune

pytestmark = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")

FOLDER = Path(__file__).parent / "glmnet"
DATA, RESULTS = (pd.read_csv(FOLDER / name) for name in ("data.csv", "results.csv"))
X = DATA.filter(regex=r"^x\d")
LASSO = {"l1_ratio": 1, "standardize": True}
BY_ROW = {"sample_weight": DATA["weight"], "offset": DATA["offset"]}
SHAPED = {"l1_ratio": 0.5, "bounds": (-0.1, 0.6), "penalty_factors": [0, 2, 1, 1, 1, 0.5, 1.5, 1]}


def tuned(model, target, grid, **options):
    model.set_params(tol=1e-12)
    folds = {"cv": DATA["fold"].to_numpy(), "size_exponent": 1, "scoring": "neg_mean_deviance"}
    return tune(model, X, DATA[target], grid=np.array(grid), **folds, **options)


def assert_same(tuning, expected):
    assert_allclose(-tuning.mean, expected["cvm"], rtol=2e-5)
    assert_allclose(tuning.path.coef.reshape(len(expected), -1), expected[X.columns], atol=2e-5)
    assert_allclose(tuning.path.intercept.ravel(), expected["intercept"], atol=2e-5)


@pytest.mark.parametrize(
    ("case", "model", "target", "by_row"),
    [
        ("poisson", PoissonRegressor(**LASSO), "count", BY_ROW),
        ("poisson_shaped", PoissonRegressor(**SHAPED), "count", BY_ROW),
        ("gamma", regtune.GammaRegressor(l1_ratio=0.3, standardize=True), "amount", BY_ROW),
        ("tweedie", regtune.TweedieRegressor(1.4, **LASSO), "claim", BY_ROW),
        ("adaptive", PoissonRegressor(**LASSO, penalty_factors="adaptive"), "count", {}),
    ],
)
def test_a_generalized_linear_model(case, model, target, by_row):
    expected = RESULTS[RESULTS["case"] == case]
    assert_same(tuned(model, target, expected["lambda"], **by_row), expected)


def test_binomial_counts():
    expected = RESULTS[RESULTS["case"] == "binomial"]
    grid = 1 / (expected["lambda"] * (DATA["weight"] @ DATA["trials"]))
    model = regtune.LogisticRegression(**LASSO)
    assert_same(tuned(model, "successes", grid, trials=DATA["trials"], **BY_ROW), expected)


@pytest.mark.parametrize(
    ("case", "model", "target"),
    [
        ("relaxed_gaussian", regtune.ElasticNet(**LASSO), "number"),
        ("relaxed_poisson", PoissonRegressor(**LASSO), "count"),
    ],
)
def test_the_relaxed_lasso(case, model, target):
    expected = RESULTS[RESULTS["case"] == case]
    best = expected.loc[expected["cvm"].idxmin()]
    tuning = tuned(model, target, expected["lambda"].unique(), relax=True)
    assert (tuning.blend, tuning.best) == (best["gamma"], best["lambda"])
    assert tuning.blend < 1
    assert_allclose(-tuning.mean, expected["cvm"][expected["gamma"] == tuning.blend], rtol=1e-4)
    assert_allclose(tuning.estimator.coef_, best[X.columns].astype(float), atol=1e-4)
