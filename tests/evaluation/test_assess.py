import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import linear_model
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import load_diabetes, load_iris
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline

from regtune import Lasso, LassoCV, LogisticRegression, Ridge, RidgeClassifier, assess, tune

pytestmark = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")

X, Y = (each[:120] for each in load_diabetes(return_X_y=True))
GRID = [0.01, 0.1, 1.0]
SQUARED = "neg_mean_squared_error"


def test_it_equals_a_grid_search_inside_cross_validation():
    search = GridSearchCV(linear_model.Ridge(), {"alpha": GRID}, cv=3, scoring=SQUARED)
    expected = cross_validate(search, X, Y, cv=4, scoring=SQUARED, return_estimator=True)
    found = assess(Ridge(), X, Y, outer=4, cv=3, grid=GRID)
    np.testing.assert_allclose(found.scores, expected["test_score"])
    assert list(found.chosen) == [fit.best_params_["alpha"] for fit in expected["estimator"]]
    np.testing.assert_allclose(found.predictions, cross_val_predict(search, X, Y, cv=4))
    np.testing.assert_array_equal(found.predicted, found.predictions)
    assert found.mean == pytest.approx(expected["test_score"].mean())
    assert found.se == pytest.approx(expected["test_score"].std(ddof=1) / 2)
    constant = cross_val_score(DummyRegressor(), X, Y, cv=4, scoring=SQUARED)
    np.testing.assert_allclose(found.baseline_scores, constant)


def test_classes_get_held_out_labels_and_probabilities():
    X, y = load_iris(return_X_y=True)
    y = np.array(["a", "b", "c"])[y]
    found = assess(LogisticRegression(tol=1e-12), X, y, outer=3, cv=2, grid=[1.0])
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10)
    expected = cross_val_predict(peer, X, y, cv=3, method="predict_proba")
    np.testing.assert_allclose(found.probabilities, expected, atol=1e-4)
    np.testing.assert_array_equal(found.predicted, found.classes[expected.argmax(axis=1)])
    assert found.mean == pytest.approx(-log_loss(y, expected), rel=1e-4)
    constant = cross_val_score(DummyClassifier(), X, y, cv=3, scoring="neg_log_loss")
    assert found.baseline == pytest.approx(constant.mean(), rel=1e-5)


def test_groups_and_weights_reach_both_loops():
    random = np.random.default_rng(0)
    groups, weight = random.integers(15, size=len(Y)), random.uniform(0.2, 3, len(Y))
    found = assess(Lasso(), X, Y, outer=3, cv=3, grid=20, groups=groups, sample_weight=weight)
    for k, (train, test) in enumerate(GroupKFold(3).split(X, Y, groups)):
        by_row = {"groups": groups[train], "sample_weight": weight[train]}
        tuning = tune(Lasso(), X[train], Y[train], cv=3, grid=20, **by_row)
        errors = (tuning.estimator.predict(X[test]) - Y[test]) ** 2
        assert found.chosen[k] == tuning.chosen
        assert found.scores[k] == pytest.approx(-np.average(errors, weights=weight[test]))


def splits_seen(**options):
    """The rows that each fit was trained and then scored on; column 0 holds the row's number."""
    seen = []

    class Spy(TransformerMixin, BaseEstimator):
        def fit(self, X, y):
            self.rows_ = X[:, 0].astype(int)
            return self

        def transform(self, X):
            return np.column_stack([X, np.isin(np.arange(len(Y)), self.rows_) + 0 * X[:, :1]])

    def scorer(model, X, y):
        if model.coef_.any():  # Not the baseline.
            seen.append((np.flatnonzero(X[0, -len(Y) :]), X[:, 0].astype(int)))
        return 0.0

    numbered = np.column_stack([np.arange(len(Y)), X])
    assess(make_pipeline(Spy(), Ridge()), numbered, Y, grid=[1.0], scoring=scorer, **options)
    return seen


@pytest.mark.parametrize(
    "options",
    [
        {"outer": TimeSeriesSplit(3, gap=2), "cv": 2},
        {"outer": 3, "cv": TimeSeriesSplit(2, gap=2)},
        {"outer": TimeSeriesSplit(3, gap=2, test_size=30), "cv": 2, "random_state": 0},
    ],
)
def test_time_order_reaches_both_loops(options):
    seen = splits_seen(**options)
    assert len(seen) == 3 * (2 + 1)
    assert all(train.max() + 2 < test.min() for train, test in seen)


def test_given_inner_splits_refer_to_all_the_rows():
    label = np.arange(len(Y)) % 4
    pairs = [(np.flatnonzero(label != k), np.flatnonzero(label == k)) for k in range(4)]
    seen = splits_seen(outer=iter(pairs), cv=iter(pairs))
    assert len(seen) == 4 * (3 + 1)
    assert all(len(set(label[test])) == 1 for _, test in seen)
    assert not any(np.isin(label[test], label[train]).any() for train, test in seen)


def test_rows_that_are_never_held_out_have_no_prediction():
    found = assess(Ridge(), X, Y, outer=TimeSeriesSplit(3), grid=GRID)
    assert np.isnan(found.predictions[:30]).all()
    assert list(np.flatnonzero(found.held_out)) == list(range(30, 120))
    assert len(found.predicted) == 90


def test_selecting_columns_from_noise_gains_nothing():
    noise, y = np.random.default_rng(0).normal(size=(60, 1000)), np.arange(60) % 2
    model = make_pipeline(SelectKBest(k=10), RidgeClassifier())
    leaky = SelectKBest(k=10).fit_transform(noise, y)
    assert tune(RidgeClassifier(), leaky, y, grid=GRID, scoring="accuracy").mean.max() > 0.8
    found = assess(model, noise, y, cv=2, grid=GRID, scoring="accuracy")
    assert found.baseline == 0.5
    assert found.mean < 0.65


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
def test_a_class_that_a_training_set_lacks_counts_as_missed(model):
    X, y = load_iris(return_X_y=True)
    X, y = X[49:], y[49:]
    outer = KFold(3, shuffle=True, random_state=0)
    found = assess(model, X, y, outer=outer, cv=outer, grid=[1.0], scoring="accuracy")
    expected = cross_val_predict(model, X, y, cv=outer)
    np.testing.assert_array_equal(found.predicted, expected)
    assert found.mean == pytest.approx(np.mean(expected == y))


def test_a_score_that_needs_several_rows_is_pooled_over_single_ones():
    y = np.median(Y[:16]) < Y[:16]
    found = assess(RidgeClassifier(), X[:16], y, outer="loo", cv=2, grid=[1.0], scoring="roc_auc")
    assert found.scores.shape == found.chosen.shape == (16,)
    assert found.mean == pytest.approx(roc_auc_score(y, found.predictions))
    assert found.baseline == 0.5


def test_a_scorer_of_ones_own_reads_the_frame():
    def bias_in_one_sex(model, frame, y):
        return -abs((model.predict(frame) - y)[frame["sex"] > 0].mean())

    frame = load_diabetes(as_frame=True).data[:120]
    found = assess(Ridge(), frame, Y, outer=3, grid=[0.1], scoring=bias_in_one_sex)
    for scores, peer in [(found.scores, Ridge(0.1)), (found.baseline_scores, DummyRegressor())]:
        expected = cross_val_score(peer, frame, Y, cv=3, scoring=bias_in_one_sex)
        np.testing.assert_allclose(scores, expected)


def test_repeated_training_rows_count_as_weights():
    train, test = np.r_[0:80, 0:40], np.arange(80, 120)
    found = assess(Ridge(), X, Y, outer=[(train, test)], grid=[0.1])
    expected = linear_model.Ridge(0.1).fit(X[train], Y[train]).predict(X[test])
    np.testing.assert_allclose(found.predicted, expected)


def test_several_targets():
    targets = np.column_stack([Y, X[:, 0]])
    found = assess(Ridge(), X, targets, outer=3, grid=[0.1])
    expected = cross_val_predict(linear_model.Ridge(0.1), X, targets, cv=3)
    np.testing.assert_allclose(found.predictions, expected, atol=1e-9)


def test_the_result_shows_itself():
    frame = pd.DataFrame(X, index=np.arange(120)[::-1])
    found = assess(Ridge(), frame, pd.Series(Y, frame.index), outer=3, grid=GRID)
    found = pickle.loads(pickle.dumps(found))
    assert f"mean squared error: {-found.mean:.4g} ±" in repr(found)
    assert "mean squared error" in found._repr_html_()
    assert found.to_frame()["score"].to_list() == list(found.scores)
    assert list(found.plot(Figure().subplots()).lines[0].get_ydata()) == list(-found.scores)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (LassoCV(), {}, "one of regtune's penalized estimators"),
        (Ridge(), {"outer": "gcv"}, "cannot hold any out"),
        (Ridge(), {"outer": 1}, "Invalid outer"),
        (
            Ridge(),
            {"groups": np.arange(120) % 5, "cv": 5},
            "outer split 0: .*more folds than there are",
        ),
        (Ridge(), {"sample_weight": np.ones(7)}, r"shape \(120,\)"),
    ],
)
def test_bad_input_is_named(model, options, message):
    with pytest.raises(ValueError, match=message):
        assess(model, X, Y, **options)


def test_an_offset_reaches_both_loops_and_the_baseline():
    offset, options = 400 * X[:, 2], {"outer": 3, "cv": 3, "grid": GRID}
    found, shifted = (
        assess(Lasso(), X, Y, offset=offset, **options),
        assess(Lasso(), X, Y - offset, **options),
    )
    np.testing.assert_array_equal(found.chosen, shifted.chosen)
    np.testing.assert_allclose(found.predictions, shifted.predictions + offset, rtol=1e-3)
    np.testing.assert_allclose(found.scores, shifted.scores, rtol=1e-3)
    np.testing.assert_allclose(found.baseline_scores, shifted.baseline_scores)


def test_trials_give_what_a_row_for_each_trial_does():
    random, fold = np.random.default_rng(0), np.arange(len(Y)) % 3
    trials = random.integers(1, 5, len(Y))
    successes = random.binomial(trials, Y / 400)
    row = np.repeat(np.arange(len(Y)), trials)
    outcomes = np.concatenate([np.arange(n) < k for n, k in zip(trials, successes, strict=True)])
    model = LogisticRegression(tol=1e-12)
    found = assess(model, X, successes, trials=trials, outer=fold, cv=fold, grid=[1, 100])
    spread = assess(model, X[row], outcomes, outer=fold[row], cv=fold[row], grid=[1, 100])
    np.testing.assert_allclose(found.probabilities[row], spread.probabilities, atol=1e-5)
    np.testing.assert_allclose(found.scores, spread.scores, rtol=1e-5)
    assert found.baseline == pytest.approx(spread.baseline)


def test_the_options_of_tune_and_further_scores():
    options = {"cv": 3, "grid": 10, "relax": True, "repeats": 2, "random_state": 0}
    scoring, (train, test) = [SQUARED, "r2"], np.split(np.arange(120), [90])
    found = assess(Lasso(), X, Y, outer=[(train, test)], scoring=scoring, **options)
    expected = tune(Lasso(), X[train], Y[train], **options).estimator.score(X[test], Y[test])
    assert found.metrics == {SQUARED: found.mean, "r2": pytest.approx(expected)}
    with pytest.raises(TypeError, match="Unknown option 'repeat'"):
        assess(Lasso(), X, Y, repeat=2)
