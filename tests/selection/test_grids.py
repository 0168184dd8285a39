"""Grids from the data, their extension, and the warning at an edge."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer

import regtune
from regtune import GridEdgeWarning, Lasso, LogisticRegression, Ridge, fit_path, tune
from tests.estimators.catalog import KINDS, PENALIZED, decisions, each, no_warning

pytestmark = no_warning


@each([kind for kind in PENALIZED if kind.l1_ratio])
@pytest.mark.parametrize(
    "options", [{}, {"standardize": True}, {"fit_intercept": False}, {"positive": True}], ids=str
)
@pytest.mark.parametrize("seed", range(3))
def test_an_l1_grid_starts_where_the_model_is_just_empty(kind, options, seed):
    X, y = kind.data(seed=seed)
    path = fit_path(kind(tol=1e-6, **options), X, y, sample_weight=np.linspace(0.5, 2, 60))
    assert len(path.grid) == 100
    assert path.n_nonzero[0] == 0
    # The hinge's empty model has many dual solutions, and the one that is used bounds the start.
    assert path.n_nonzero[15 if kind.loss == "hinge" else 1] > 0


@each([kind for kind in PENALIZED if not kind.l1_ratio])
def test_an_l2_grid_runs_from_almost_empty_to_almost_unpenalized(kind):
    X, y = kind.data()
    path = fit_path(kind(tol=1e-9), X, y, grid=20)
    weaker = path.grid[-1] * (100 if kind.parameter == "C" else 0.01)
    unpenalized = decisions(kind(tol=1e-9, **{kind.parameter: weaker}).fit(X, y), X)
    assert decisions(path.estimator(0), X).std(axis=0).max() < 0.02 * unpenalized.std(axis=0).max()
    assert_allclose(decisions(path.estimator(-1), X), unpenalized, atol=0.1 * unpenalized.max())


def nearly_noiseless():
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 30))
    return X, X[:, :3].sum(axis=1) + 1e-4 * random.normal(size=60)


def test_a_grid_from_the_data_grows_past_the_best_value():
    X, y = nearly_noiseless()
    tuning, first = tune(Lasso(tol=1e-12), X, y, grid=31), fit_path(Lasso(), X, y, grid=31).grid
    assert tuning.grid[-1] < tuning.best < first[-1]
    assert not tuning.at_edge
    assert_allclose(tuning.grid, first[0] * 10 ** (-np.arange(len(tuning.grid)) / 10))
    given = tune(Lasso(tol=1e-12), X, y, grid=tuning.grid)
    assert_allclose(tuning.scores, given.scores, rtol=1e-4)
    assert_allclose(tuning.path.coef, given.path.coef, atol=1e-7)
    assert_allclose(tuning.selection_frequency, given.selection_frequency)


@pytest.mark.parametrize(("sign", "end"), [(1, -1), (-1, 0)], ids=["weak", "strong"])
def test_growth_stops_after_six_decades_with_a_warning(sign, end):
    def ever_better(model, X, y):
        return sign * np.log(np.abs(model.coef_).sum() if sign < 0 else 1 / error(model, X, y))

    def error(model, X, y):
        return np.abs(model.predict(X) - y).mean()

    X, _ = KINDS["ridge"].data()
    y = X.sum(axis=1)
    with pytest.warns(GridEdgeWarning) as caught:
        tuning = tune(Ridge(), X, y, grid=30, scoring=ever_better)
    assert len(caught) == 1
    growth = tuning.grid[end] / fit_path(Ridge(), X, y, grid=30).grid[end]
    assert_allclose(-sign * np.log10(growth), 6, atol=1)
    assert tuning.at_edge
    assert_allclose(tuning.scores, tune_quietly(X, y, tuning.grid, ever_better).scores, rtol=1e-3)


def tune_quietly(X, y, grid, scoring):
    with pytest.warns(GridEdgeWarning):
        return tune(Ridge(), X, y, grid=grid, scoring=scoring)


@pytest.mark.parametrize(
    ("name", "grid", "advice"),
    [
        ("ridge", [1e3, 1e2, 1e4], "alpha, 100, .* smaller values"),
        ("logistic_l2", [1e-4, 1e-3, 1e-2], "C, 0.01, .* larger values"),
        ("logistic_l2", [10, 30, 100], "C, 10, .* smaller values"),
    ],
)
def test_a_given_grid_is_not_extended_and_the_warning_says_which_way_to_go(name, grid, advice):
    with pytest.warns(GridEdgeWarning, match=advice) as caught:
        tuning = tune(KINDS[name](), *KINDS[name].data(), grid=grid)
    assert [warning.filename for warning in caught] == [__file__]
    assert sorted(tuning.grid) == sorted(grid)
    assert tuning.at_edge


@pytest.mark.parametrize("grid", [[100, 1e-5, 1e-6], [100, 0], [1.0]], ids=str)
def test_an_edge_with_nothing_to_gain_beyond_it_gives_no_warning(grid):
    X, _ = KINDS["ridge"].data()
    assert tune(Ridge(), X, X.sum(axis=1), grid=grid).at_edge


def test_nothing_lies_beyond_the_empty_model():
    X, _ = KINDS["ridge"].data(60, 20)
    tuning = tune(Lasso(), X, np.random.default_rng(7).normal(size=60), grid=[10, 0.01])
    assert (tuning.best, tuning.at_edge) == (10, True)


@pytest.mark.parametrize(
    ("name", "twin"),
    [("diabetes", twin) for twin in ("RidgeCV", "LassoCV", "ElasticNetCV")]
    + [
        (name, twin)
        for name in ("iris", "wine", "breast_cancer")
        for twin in ("RidgeClassifierCV", "LogisticRegressionCV", "LinearSVCCV")
    ]
    + [("digits", "RidgeClassifierCV"), ("digits", "LassoCV")],
)
def test_default_calls_on_ordinary_data_are_quiet_and_good(name, twin):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    model = getattr(regtune, twin)().fit(X, y)
    assert model.tuning_.max_gap <= 1e-6
    assert model.score(X, y) > (0.84 if hasattr(model, "classes_") else 0.5)


@pytest.mark.parametrize("name", ["wine", "breast_cancer"])
@each(["l1_squared_hinge", "l1_hinge"])
def test_accuracy_is_followed_past_its_plateaus_on_unscaled_columns(name, kind):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    very_wide = tune(kind(tol=1e-6), X, y, grid=np.logspace(-6, 3, 100))
    assert tune(kind(tol=1e-6), X, y).mean.max() > very_wide.mean.max() - 0.012


@pytest.mark.parametrize("twin", ["RidgeClassifierCV", "LogisticRegressionCV", "LinearSVCCV"])
def test_default_calls_on_text_are_quiet(twin, shared):
    files = sorted((shared / "data" / "text").glob("rt-polarity.*"))
    lines = [line for file in files for line in file.read_text("latin-1").split("\n")[:300]]
    model = getattr(regtune, twin)().fit(
        TfidfVectorizer().fit_transform(lines), np.arange(600) < 300
    )
    assert not model.tuning_.at_edge


def with_a_clock(span):
    """Three ordinary columns, and an epoch time that explains a little."""
    random = np.random.default_rng(0)
    clock, Z = random.random(900), random.normal(size=(900, 3))
    return np.column_stack([span * (50 + clock), Z]), 2 * clock + Z @ [2, -1, 0] - 1, random


@pytest.mark.parametrize(
    ("model", "span"),
    [
        (Ridge(), 3e10),
        (Lasso(), 3e7),
        (regtune.ElasticNet(), 3e7),
        (Ridge(penalty_factors=[1, 1e20, 1e20, 1]), 1),
        (Lasso(penalty_factors=[1, 1e8, 1e8, 1]), 1),
        (LogisticRegression(), 3e8),
        (LogisticRegression(l1_ratio=1), 3e7),
        (regtune.LinearSVC(), 3e8),
    ],
    ids=str,
)
def test_the_grid_reaches_columns_whatever_their_units_or_factors(model, span):
    X, f, random = with_a_clock(span)
    y = f + 0.3 * random.normal(size=900)
    y = y > 0 if hasattr(model, "C") else y
    assert tune(model, X[:300], y[:300], grid=20).estimator.score(X[300:], y[300:]) > 0.93
    path = fit_path(model, X, y, grid=20)
    assert len(path.grid) == 20
    assert path.score(X, y)[-1] > 0.93


def test_a_longer_lasso_grid_begins_with_the_usual_one_and_skips_the_plateau():
    X, y, _ = with_a_clock(3e7)
    y += np.random.default_rng(1).normal(size=900)
    grid = regtune.LassoCV(alphas=31).fit(X, y).alphas_
    strongest = np.abs((X - X.mean(axis=0)).T @ y).max() / 900
    assert_allclose(grid[:31], strongest * np.logspace(0, -3, 31))
    assert grid[31] < grid[30] / 100


def test_tuning_finds_what_the_untuned_model_does_between_two_large_columns():
    random = np.random.default_rng(0)
    start, length = 1e7 * random.random(300), random.random(300)
    X, y = np.column_stack([start, start + 100 * length]), length + 0.03 * random.normal(size=300)
    assert Ridge().fit(X, y).score(X, y) > 0.98
    assert regtune.RidgeCV().fit(X, y).score(X, y) > 0.98


def test_separable_classes_stop_the_grid_and_are_named():
    X = np.random.default_rng(0).normal(size=(60, 300))
    X[:, 0] += 3 * np.sign(X[:, 0])
    with pytest.warns(UserWarning, match="classes are separable") as caught:
        tuning = tune(LogisticRegression(l1_ratio=1), X, X[:, 0] > 0, grid=30)
    assert len(caught) == 1
    assert tuning.grid[-1] < 1e4 * tuning.grid[0] * 1.1
    assert "separable" in repr(tuning)


def test_a_ranking_score_that_every_value_ties_is_reported():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 1))
    y = 2 * X[:, 0] + random.logistic(size=300) > 1
    with pytest.warns(UserWarning, match="sees only the order"):
        tuning = tune(LogisticRegression(), X, y, grid=10, scoring="roc_auc")
    assert "flat" in repr(tuning)
    with pytest.warns(UserWarning, match="sees only the order"):
        tune(LogisticRegression(l1_ratio=1), X, y, grid=100, scoring="roc_auc")


@pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")
def test_a_value_whose_fits_did_not_converge_is_not_chosen():
    X, y = KINDS["logistic_l1"].data()
    with pytest.warns(ConvergenceWarning):
        tuning = tune(LogisticRegression(l1_ratio=1, max_iter=1), X, y, grid=[1e-4, 1])
    assert tuning.mean[1] > tuning.mean[0]
    assert tuning.path.gap[1] > 1e-6
    assert tuning.chosen == tuning.best == 1e-4
    assert "passed over" in tuning.notes[0]
