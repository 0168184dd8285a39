"""Folds keep their rows apart, and awkward ones still give a score."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import get_scorer, make_scorer, mean_absolute_error, r2_score
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regtune import Ridge, RidgeCV, tune
from tests.estimators.catalog import (
    CLASSIFIERS,
    KINDS,
    PENALIZED,
    REGRESSORS,
    any_edge,
    each,
    folds_of,
)

pytestmark = any_edge


def unscaled(kind):
    """The `size_exponent` that fits every fold with the grid's own values."""
    return int(kind.parameter == "alpha" and kind.l1_ratio > 0)


def loop_scores(kind, make_model, X, y, splits):
    def score(value, train, test):
        model = make_model(kind(**{kind.parameter: value}))
        return model.fit(X[train], y[train]).score(X[test], y[test])

    return [[score(value, *split) for value in kind.grid] for split in splits]


def tune_by_own_score(kind, model, X, y, **options):
    scoring = "accuracy" if kind.n_classes else "r2"
    options |= {"grid": kind.grid, "scoring": scoring, "size_exponent": unscaled(kind)}
    return tune(model, X, y, **options)


@each(PENALIZED)
@pytest.mark.parametrize("offset", [-2.0, 0.0], ids=["loss", "auc"])
@pytest.mark.parametrize("order", [1, -1])
def test_rules_on_a_table_worked_out_by_hand(kind, offset, order):
    # Means 0.70, 0.78, 0.80, and a standard error of 0.05 / √3 = 0.029 at the best.
    table = np.array([[0.70, 0.78, 0.75], [0.70, 0.78, 0.80], [0.70, 0.78, 0.85]]) + offset
    X, y = kind.data()
    fold = np.arange(60) % 3
    X[:, -1], calls = fold, [0, 0, 0]

    def look_up(model, X, y):
        k = int(X[0, -1])
        calls[k] += 1
        return table[k, calls[k] - 1]

    options = {"cv": folds_of(fold), "scoring": look_up, "rule": "1se"}
    tuning = tune(kind(), X, y, grid=kind.grid[::order], **options)
    assert (tuning.best, tuning.one_se, tuning.chosen) == (kind.grid[2], *[kind.grid[1]] * 2)
    assert getattr(tuning.estimator, kind.parameter) == kind.grid[1]


def fold_models(kind, X, y, splits):
    seen = []

    def record(model, X, y):
        seen.append(np.append(model.coef_, model.intercept_))
        return 0.0

    tune(kind(standardize=True), X, y, grid=kind.grid, cv=splits, scoring=record)
    return np.reshape(seen, (len(splits), len(kind.grid), -1))


@each(PENALIZED)
def test_an_outlier_in_a_held_out_row_does_not_reach_its_fold(kind):
    X, y = kind.data()
    spoiled, splits = X.copy(), folds_of(np.arange(60) % 3)
    spoiled[0, 1] = 1e6
    assert_allclose(
        fold_models(kind, spoiled, y, splits)[0], fold_models(kind, X, y, splits)[0], atol=1e-6
    )
    tuning = tune_by_own_score(kind, kind(standardize=True), spoiled, y, cv=splits)
    expected = loop_scores(kind, lambda m: make_pipeline(StandardScaler(), m), spoiled, y, splits)
    assert_allclose(tuning.scores, expected, rtol=1e-4, atol=1e-6)


@each(CLASSIFIERS)
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_class_absent_from_a_training_fold_leaves_finite_scores(kind, class_weight):
    X, y = kind.data()
    names = np.array(["ash", "birch", "cedar"])[: kind.n_classes]
    splits = folds_of(np.where(y == 0, 0, np.arange(60) % 3))
    model = kind(class_weight=class_weight)
    tuning = tune(model, X, names[y], grid=kind.grid, cv=splits)
    assert np.isfinite(tuning.scores).all()
    assert_array_equal(tuning.estimator.classes_, names)

    def share_of_ash(model, X, y):
        assert_array_equal(model.classes_, names)
        return np.mean(model.predict(X) == "ash")

    shares = tune(model, X, names[y], grid=kind.grid, cv=splits, scoring=share_of_ash).scores
    assert not shares[0].any()


@pytest.mark.parametrize(
    ("name", "scoring"), [("l2_hinge", "roc_auc"), ("multinomial_l2", "roc_auc_ovr")]
)
def test_a_score_that_needs_every_class_names_the_absent_one(name, scoring, forbid_fitting):
    kind = KINDS[name]
    X, y = kind.data()
    splits = folds_of(np.where(y == 0, 0, np.arange(60) % 3))
    with pytest.raises(ValueError, match="lack class 'ash'"):
        tune(kind(), X, np.array(["ash", "birch", "cedar"])[y], cv=splits, scoring=scoring)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_a_scorer_object_that_needs_every_class_names_the_absent_one():
    kind = KINDS["logistic_l2"]
    X, y = kind.data()
    splits = folds_of(np.where(y == 0, 0, np.arange(60) % 3))
    with pytest.raises(ValueError, match="lack class 0"):
        tune(kind(), X, y, grid=[1], cv=splits, scoring=get_scorer("roc_auc"))


@each(["ridge", "logistic_l1"])
def test_nan_never_wins(kind):
    def undefined_unless_shrunk(model, X, y):
        return np.nan if np.abs(model.coef_).sum() > limit else np.abs(model.coef_).sum()

    X, y = kind.data()
    limit = np.abs(kind().fit(X, y).coef_).sum() / 2
    tuning = tune(kind(), X, y, grid=10, scoring=undefined_unless_shrunk)
    assert np.isnan(tuning.mean[-1])
    assert tuning.mean[tuning.grid == tuning.chosen] == np.nanmax(tuning.mean)


@each(PENALIZED)
def test_no_subject_is_on_both_sides(kind):
    X, y = kind.data(100)
    subject = np.random.default_rng(0).permutation(np.arange(100) // 5)
    X[:, -1], tested = subject, []

    def record(model, X, y):
        tested.append(X[:, -1])
        return 0.0

    kind.twin(grid=kind.grid, cv=4, scoring=record).fit(X, y, groups=subject)
    assert len(tested) == 4 * 3
    for k in range(0, 12, 3):
        assert (np.unique(tested[k], return_counts=True)[1] == 5).all()
        assert_array_equal(tested[k : k + 3], [tested[k]] * 3)
    assert_array_equal(np.sort(np.concatenate(tested[::3])), np.sort(subject))


@each(PENALIZED)
def test_a_one_shot_generator_of_time_ordered_splits_serves_every_value(kind):
    X, y = kind.data()
    tuning = tune_by_own_score(kind, kind(), X, y, cv=TimeSeriesSplit(2).split(X))
    expected = loop_scores(kind, lambda model: model, X, y, TimeSeriesSplit(2).split(X))
    assert_allclose(tuning.scores, expected, atol=1e-5)


def test_a_one_shot_generator_outlasts_several_ratios_and_a_growing_grid():
    kind = KINDS["elastic_net"]
    X, _ = kind.data()
    y = X @ np.arange(5)
    once, listed = (
        kind.twin(cv=cv, l1_ratio=[0.5, 1], grid=10).fit(X, y)
        for cv in (KFold(3).split(X), KFold(3))
    )
    assert once.alphas_.shape[1] > 10
    assert_array_equal(once.mse_path_, listed.mse_path_)


@pytest.mark.parametrize("n_features", [4, 40])
def test_ridge_leave_one_out_equals_25_refits(n_features):
    random = np.random.default_rng(0)
    X, weight = random.normal(size=(25, n_features)), random.uniform(0.2, 5, 25)
    y = 1000 + X[:, :2] + random.normal(size=(25, 2))
    alphas, scorer = [10, 1, 0.01], make_scorer(mean_absolute_error, greater_is_better=False)
    model = RidgeCV(alphas, scoring=scorer, store_cv_results=True).fit(X, y, weight)
    for k, alpha in enumerate(alphas):
        options = {"cv": LeaveOneOut(), "params": {"sample_weight": weight}}
        refits = cross_val_predict(Ridge(alpha), X, y, **options)
        assert_allclose(model.cv_results_[:, :, k], refits, rtol=0, atol=1e-9)
        assert_allclose(
            -model.tuning_.mean[k], mean_absolute_error(y, refits, sample_weight=weight)
        )


@each(REGRESSORS)
@pytest.mark.parametrize("cv", ["loo", LeaveOneOut(), 15])
def test_r2_on_one_row_folds_is_pooled(kind, cv):
    X, y = kind.data(15)
    tuning = tune(kind(), X, y, grid=kind.grid, cv=cv, scoring="r2")
    refits = [cross_val_predict(kind(alpha=a), X, y, cv=LeaveOneOut()) for a in kind.grid]
    assert_allclose(tuning.mean, [r2_score(y, f) for f in refits], atol=1e-6)
    assert np.isnan(tuning.se).all()
    with pytest.raises(ValueError, match="rule='1se' needs a standard error"):
        tune(kind(), X, y, cv=cv, scoring="r2", rule="1se")
