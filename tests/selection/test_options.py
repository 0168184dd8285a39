"""The options of `tune` against loops written out by hand."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, sparse
from sklearn import linear_model
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.model_selection import (
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

import regtune
from regtune import Lasso, LogisticRegression, Ridge, RidgeCV, tune
from regtune.common import routes
from regtune.data.rows import Data
from regtune.families.squared import Squared
from regtune.model import Model
from regtune.selection import relaxing
from regtune.selection.runner import Runner
from regtune.solvers.solution import Solution
from tests.estimators.catalog import KINDS, any_edge, assert_same_tuning, each

pytestmark = any_edge

X, Y = KINDS["ridge"].data()


def sparse_truth(n_rows=80, n_columns=30, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    return X, X[:, :3] @ [3, -2, 2] + random.normal(size=n_rows)


@each(["lasso", "logistic_l2"])
@pytest.mark.parametrize("seed", [None, 3])
def test_repeats_are_scikit_learns_repeated_folds(kind, seed):
    splitter = RepeatedStratifiedKFold if kind.n_classes else RepeatedKFold
    cv = splitter(n_splits=4, n_repeats=3, random_state=seed or 0)
    found = tune(kind(), *kind.data(), grid=kind.grid, cv=4, repeats=3, random_state=seed)
    assert found.scores.shape[0] == 12
    assert_same_tuning(found, tune(kind(), *kind.data(), grid=kind.grid, cv=cv))


def test_repeated_folds_that_share_cross_products_score_as_refits_do():
    found = tune(Ridge(), X, Y, grid=[3.0], cv=4, repeats=2, random_state=0)
    cv = RepeatedKFold(n_splits=4, n_repeats=2, random_state=0)
    fits = ((linear_model.Ridge(3).fit(X[a], Y[a]), b) for a, b in cv.split(X))
    assert_allclose(-found.scores[:, 0], [np.mean((m.predict(X[b]) - Y[b]) ** 2) for m, b in fits])


@pytest.mark.parametrize("seed", [None, 5])
def test_a_count_gives_scikit_learns_folds(seed):
    cv = KFold(7, shuffle=seed is not None, random_state=seed)
    assert_same_tuning(tune(Lasso(), X, Y, cv=7, random_state=seed), tune(Lasso(), X, Y, cv=cv))


@pytest.mark.parametrize("form", [np.array, list, pd.Series, np.float64])
@pytest.mark.parametrize(("first", "subsample"), [(1, None), (-1, None), (1, 0.7)])
def test_fold_numbers(form, first, subsample):
    numbers = first + np.arange(60) ** 2 % 7
    found = tune(Lasso(), X, Y, grid=5, cv=form(numbers), subsample=subsample)
    expected = tune(Lasso(), X, Y, grid=5, cv=PredefinedSplit(numbers), subsample=subsample)
    assert_same_tuning(found, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": np.arange(59)}, "fold number for each of the 60 rows"),
        ({"cv": np.linspace(0, 1, 60)}, "whole fold number"),
        ({"cv": np.ones(60)}, "no training rows"),
        ({"cv": KFold(), "repeats": 2}, "repeats needs cv to be a number"),
        ({"repeats": 0}, "repeats must be"),
        ({"scoring": []}, "at least one score"),
        ({"size_exponent": "measured"}, "size_exponent must be"),
        ({"relax": True}, "needs a penalty with an L1 part"),
        ({"stop_early": "yes"}, "stop_early must be"),
        ({"strata": np.arange(60)}, "strata is not supported by Ridge"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tune(Ridge(), X, Y, **options)


@pytest.mark.parametrize("cv", [4, "loo", KFold(60)], ids=str)
def test_the_first_of_several_scores_chooses(cv):
    names = ["neg_mean_absolute_error", "r2", "neg_mean_squared_error"]
    found = tune(Ridge(), X, Y, grid=[1, 10, 100], cv=cv, scoring=names)
    alone = [tune(Ridge(), X, Y, grid=[1, 10, 100], cv=cv, scoring=name) for name in names]
    assert_same_tuning(found, alone[0])
    assert list(found.metrics) == names
    assert_allclose(list(found.metrics.values()), [tuning.mean for tuning in alone])
    assert found.to_frame().columns == ["alpha", "mean", "se", *names[1:], "nonzero"]


@pytest.mark.parametrize("limit", [0, np.inf], ids=["fitted again", "kept"])
@pytest.mark.parametrize(
    ("model", "cv"),
    [
        (Ridge(), "loo"),
        (Lasso(tol=1e-12), RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)),
        (make_pipeline(StandardScaler(), Ridge()), TimeSeriesSplit(3)),
    ],
    ids=["loo", "repeated", "pipeline"],
)
def test_kept_predictions_are_those_of_the_held_out_rows(model, cv, limit, monkeypatch):
    monkeypatch.setattr(routes.KEPT_PREDICTIONS, "limit", limit)
    tuning = tune(model, X, Y, grid=5, cv=cv, keep_predictions=True)
    total, count = np.zeros(60), np.zeros(60)
    for train, test in (KFold(60) if cv == "loo" else cv).split(X):
        total[test] += clone(tuning.estimator).fit(X[train], Y[train]).predict(X[test])
        count[test] += 1
    assert_allclose(tuning.predictions, total / np.where(count, count, np.nan), atol=1e-5)
    assert tune(model, X, Y, grid=5, cv=cv).predictions is None


def test_the_smooth_rule_takes_the_peak_of_a_gaussian_average():
    kind = KINDS["l2_squared_hinge"]
    grid = np.logspace(-6, 4, 41)
    tuning = tune(kind(tol=1e-6), *kind.data(100, 20), grid=grid, rule="smooth")
    blurred, mass = (
        ndimage.gaussian_filter1d(v, 2, mode="constant") for v in (tuning.mean, 1 + 0 * grid)
    )
    assert tuning.chosen == grid[np.argmax(blurred / mass)] != tuning.best
    assert tuning.chosen == tuning.estimator.C


@pytest.mark.parametrize(
    "model", [Lasso(), Ridge(), make_pipeline(StandardScaler(), Lasso())], ids=str
)
def test_stopping_early_shortens_the_grid_and_keeps_the_choice(model):
    X, y = sparse_truth(60, 45)
    grid = np.logspace(3, -5, 60)
    full, short = (tune(model, X, y, grid=grid, cv=10, stop_early=stop) for stop in (False, True))
    assert short.chosen == full.chosen > short.grid[-1] > grid[-1]
    assert_array_equal(short.grid, grid[: len(short.grid)])
    assert_allclose(short.mean, full.mean[: len(short.grid)], rtol=1e-2)


@each(["lasso", "logistic_l2", "one_vs_rest"])
def test_a_grid_solved_in_stretches_gives_the_same(kind, monkeypatch):
    X, y = kind.data(60, 3)
    options = {"grid": np.logspace(-2, 1, 25), "keep_predictions": True}
    at_once = tune(kind(), X, y, **options)
    monkeypatch.setattr(routes.PATH_ENTRIES, "limit", 0)
    found = tune(kind(), X, y, **options)
    assert_allclose(found.scores, at_once.scores, atol=1e-5)
    assert_allclose(found.path.coef, at_once.path.coef, atol=1e-5)
    assert_allclose(found.predictions, at_once.predictions, atol=1e-5)


def test_auto_carries_the_strength_as_the_data_call_for():
    # With Gaussian coefficients, the best alpha of a ridge is the same at any size: γ = 0.
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 60))
    y = X @ random.normal(size=(60, 30)) + 10 * random.normal(size=(1500, 30))
    options = {"grid": np.logspace(0, 5, 41), "subsample": 0.1}
    found = tune(Ridge(), X, y, size_exponent="auto", **options)
    assert 0 <= found.size_exponent < 0.25
    assert_allclose(found.chosen, 100, rtol=0.8)
    assert_same_tuning(found, tune(Ridge(), X, y, size_exponent=found.size_exponent, **options))
    assert tune(Lasso(), X[:50], y[:50, 0], grid=3, size_exponent="auto").size_exponent == 1


def relaxed(X, y, alpha, blend):
    lasso = linear_model.Lasso(alpha, tol=1e-12).fit(X, y)
    if (used := lasso.coef_ != 0).any():
        plain = linear_model.LinearRegression().fit(X[:, used], y)
        lasso.coef_[used] += (1 - blend) * (plain.coef_ - lasso.coef_[used])
        lasso.intercept_ += (1 - blend) * (plain.intercept_ - lasso.intercept_)
    return lasso


@pytest.mark.parametrize("limit", [0, 1e7], ids=["by QR", "by the normal equations"])
def test_relax_tunes_a_blend_with_the_least_squares_refit(limit, monkeypatch):
    monkeypatch.setattr(routes.SQUARED_CONDITION, "limit", limit)
    X, y = sparse_truth()
    grid, blends = [5, 1, 0.5, 0.1], [1, 0.75, 0.5, 0.25, 0]
    errors = np.array(
        [
            [
                [
                    np.mean((relaxed(X[a], y[a], alpha, blend).predict(X[b]) - y[b]) ** 2)
                    for alpha in grid
                ]
                for a, b in KFold(4).split(X)
            ]
            for blend in blends
        ]
    )
    best = errors.mean(axis=1).min(axis=1).argmin()
    tuning = tune(Lasso(tol=1e-12), X, y, grid=grid, cv=4, relax=True, keep_predictions=True)
    assert tuning.blend == blends[best] < 1
    assert_allclose(-tuning.scores, errors[best], rtol=1e-5)
    assert_allclose(
        tuning.estimator.coef_, relaxed(X, y, tuning.chosen, tuning.blend).coef_, atol=1e-6
    )
    assert_allclose(np.mean((tuning.predictions - y) ** 2), -tuning.mean.max())
    assert np.isnan(tuning.estimator.gap_)
    assert tuning.max_gap <= 1e-12


def test_a_refit_without_an_optimum_is_never_chosen():
    X, f = sparse_truth(60, 100)
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", regtune.GridEdgeWarning)
        tuning = tune(LogisticRegression(l1_ratio=1), X, f > 0, grid=12, cv=3, relax=True)
    assert np.abs(tuning.estimator.coef_).max() < 30


def test_an_offset_follows_its_rows():
    offset = np.random.default_rng(0).normal(size=60)
    for model, cv in [
        (Lasso(tol=1e-12), 4),
        (Ridge(), "loo"),
        (make_pipeline(StandardScaler(), Ridge()), 3),
    ]:
        for scoring in (None, "explained_variance"):
            found = tune(
                model,
                X,
                Y + offset,
                grid=5,
                cv=cv,
                offset=offset,
                keep_predictions=True,
                scoring=["neg_mean_squared_error", scoring],
            )
            expected = tune(model, X, Y, grid=5, cv=cv, keep_predictions=True)
            assert_allclose(found.scores, expected.scores, rtol=1e-5)
            assert_allclose(found.predictions, expected.predictions + offset, atol=1e-5)


@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc", "f1", "matthews_corrcoef"])
def test_trials_score_as_the_rows_that_they_stand_for(scoring):
    random = np.random.default_rng(0)
    trials, folds = random.integers(1, 5, 60), np.arange(60) % 3
    successes = random.binomial(trials, 1 / (1 + np.exp(-X[:, 0])))
    rows = np.repeat(np.arange(60), trials)
    y = np.arange(len(rows)) - np.searchsorted(rows, rows) < successes[rows]
    model, options = LogisticRegression(tol=1e-12), {"grid": [0.1, 1], "scoring": scoring}
    found = tune(model, X, successes, trials=trials, cv=folds, **options)
    assert_same_tuning(found, tune(model, X[rows], y, cv=folds[rows], **options))


def test_adaptive_factors_come_from_each_folds_own_rows():
    X, y = sparse_truth(60, 10)
    model = Lasso(0.05, penalty_factors="adaptive", tol=1e-12)
    errors = [
        np.mean((clone(model).fit(X[a], y[a]).predict(X[b]) - y[b]) ** 2)
        for a, b in KFold(3).split(X)
    ]
    assert_allclose(-tune(model, X, y, grid=[0.05], cv=3).scores[:, 0], errors, rtol=1e-6)


def test_leave_one_out_that_is_out_of_reach_uses_folds_and_says_so(monkeypatch):
    monkeypatch.setattr(routes.REQUIRED_FACTOR, "limit", 2)
    with pytest.warns(UserWarning, match="5 shuffled folds were used"):
        model = RidgeCV(cv="loo").fit(X, Y)
    assert_same_tuning(model.tuning_, tune(Ridge(), X, Y, random_state=0))
    assert "out of reach" in repr(model.tuning_)


def test_the_results_of_a_tuning_by_name():
    frame = pd.DataFrame(X, columns=list("abcde"))
    tuning = tune(Lasso(), frame, Y, grid=20)
    assert tuning.estimator_at("best").alpha == tuning.best
    assert tuning.estimator_at("1se").alpha == tuning.one_se
    assert np.isnan(tuning.estimator_at(tuning.grid[3:5].mean()).gap_)
    with pytest.raises(ValueError, match="value must be one of 'best', '1se'"):
        tuning.estimator_at("min")
    table = tuning.coefficients().set_index("feature").loc[list("abcde")]
    assert_allclose(table["effect_per_sd"], tuning.estimator.coef_ * X.std(axis=0))
    assert_array_equal(tuning.to_frame()["mean"], tuning.mean)
    assert "<table>" in tuning._repr_html_()


def test_threads_keep_scikit_learns_configuration():
    seen = []

    class Spy(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            seen.append(sklearn.get_config()["working_memory"])
            return self

        def transform(self, X):
            return X

    with sklearn.config_context(working_memory=77):
        tune(make_pipeline(Spy(), Ridge()), X, Y, grid=[1], n_jobs=2)
    assert seen == [77] * 6


@pytest.mark.parametrize("cap", [1, 3])
def test_a_cap_on_blas_threads_is_never_raised_and_always_restored(cap, monkeypatch):
    def limits():
        """The greatest, since some solvers bring a BLAS without threads."""
        return max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

    monkeypatch.setattr("regtune.selection.runner.cpu_count", lambda: 4)
    with threadpool_limits(cap, "blas"):
        first, second = (Runner(2, False).map(limits, [(), ()]) for _ in range(2))
        assert next(first) == next(second) == min(cap, 2)
        assert len([*first, *second]) == 2  # The first to begin is the first to end.
        assert limits() == cap


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("limit", [0, np.inf])
def test_each_fold_is_standardized_by_its_own_rows(form, limit, monkeypatch):
    monkeypatch.setattr(routes.SHARED_SPREADS, "limit", limit)
    X, y = KINDS["logistic_l2"].data()
    # Constant outside the first fold, far from 0, and mostly 0.
    X = np.column_stack([0.1 + (np.arange(60) < 5), 1e6 + X[:, 0], X[:, 1:] * (X[:, 1:] > 0.5)])
    options = {"grid": [0.1, 10], "cv": KFold(4), "sample_weight": np.linspace(0.2, 3, 60)}
    found = tune(LogisticRegression(standardize=True, tol=1e-12), form(X), y, **options)
    scaled = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-12))
    assert_allclose(found.scores, tune(scaled, X, y, **options).scores, rtol=1e-5)


def test_a_relaxed_logistic_fit_is_a_blend_with_the_unpenalized_one():
    X, f = sparse_truth(200, 30)
    y = f + np.random.default_rng(1).logistic(size=200) > 0
    model = LogisticRegression(l1_ratio=1, tol=1e-12)
    tuning = tune(model, X, y, grid=[0.05, 0.1], relax=True)
    shrunk = clone(model).set_params(C=tuning.chosen).fit(X, y).coef_[0]
    plain = linear_model.LogisticRegression(C=1e12, tol=1e-10).fit(X[:, shrunk != 0], y).coef_[0]
    assert tuning.blend < 1
    expected = tuning.blend * shrunk[shrunk != 0] + (1 - tuning.blend) * plain
    assert_allclose(tuning.estimator.coef_[0, shrunk != 0], expected, rtol=1e-4)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_refit_on_dependent_columns_has_the_least_norm(standardize):
    X, y = sparse_truth(80, 4)
    X = np.column_stack([X, X[:, 0] - 3 * X[:, 1], 2 * X[:, 2]])
    model, rows = (
        Model(Squared(), standardize=standardize),
        Data(X, y[:, None], np.ones(80)).sample(),
    )
    rows.moments()
    found = relaxing.refit(model, rows, Solution.exact(np.ones((1, 1, 6)), np.zeros((1, 1))), None)
    units = X.std(axis=0) if standardize else 1
    expected = np.linalg.lstsq((X - X.mean(axis=0)) / units, y, 1e-10)[0] / units
    assert_allclose(found.coef[0, 0], expected)
