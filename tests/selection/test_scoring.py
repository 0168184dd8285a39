"""Scores along the grid equal scikit-learn's scorers on each fit."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, get_scorer, mean_poisson_deviance
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regtune import PoissonRegressor, tune
from tests.estimators.catalog import KINDS, any_edge

pytestmark = any_edge

FOR_REGRESSION = [
    *("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"),
    *("neg_mean_absolute_percentage_error", "explained_variance"),
]
FOR_CLASSES = ["accuracy", "balanced_accuracy", "f1_macro"]
FOR_PROBABILITIES = [*FOR_CLASSES, "neg_log_loss", "neg_brier_score"]


def assert_equals_the_scorer(kind, scoring, X, y, cv, atol=0):
    weight = np.random.default_rng(0).uniform(0.2, 3, len(y))
    options = {"cv": cv, "scoring": scoring, "sample_weight": weight, "size_exponent": 0}
    tuning = tune(kind(), X, y, grid=kind.grid, **options)
    for scores, (train, test) in zip(tuning.scores, cv.split(X), strict=True):
        for score, value in zip(scores, kind.grid, strict=True):
            model = kind(**{kind.parameter: value}).fit(X[train], y[train], weight[train])
            expected = get_scorer(scoring)(model, X[test], y[test], sample_weight=weight[test])
            assert_allclose(score, expected, rtol=1e-5, atol=atol)


@pytest.mark.parametrize("scoring", FOR_REGRESSION)
@pytest.mark.parametrize("cv", [KFold(2), ShuffleSplit(2, random_state=0)], ids=["folds", "random"])
def test_regression_metrics_average_the_targets(scoring, cv):
    X, y = KINDS["ridge"].data()
    assert_equals_the_scorer(KINDS["ridge"], scoring, X, np.column_stack([y, 9 + y**2]), cv)


@pytest.mark.parametrize(
    ("name", "scoring"),
    [("logistic_l2", scoring) for scoring in [*FOR_PROBABILITIES, "roc_auc"]]
    + [("multinomial_l2", scoring) for scoring in [*FOR_PROBABILITIES, "roc_auc_ovr"]]
    + [("one_vs_rest", scoring) for scoring in FOR_CLASSES]
    + [("ridge_classifier", scoring) for scoring in [*FOR_CLASSES, "roc_auc"]],
)
def test_classification_metrics_on_text_labels_with_tied_rows(name, scoring):
    X, y = KINDS[name].data()
    # scikit-learn's Brier score does not take two text labels.
    labels = y if scoring == "neg_brier_score" else np.array(["oak", "elm", "fir"])[y]
    assert_equals_the_scorer(KINDS[name], scoring, (X[:, :2] > 0.3) + 0.0, labels, KFold(2))


@pytest.mark.parametrize(
    ("name", "scoring"),
    [
        ("lasso", "neg_mean_squared_error"),
        ("ridge_classifier", "neg_mean_squared_error"),
        ("logistic_l1", "neg_log_loss"),
        ("l2_hinge", "accuracy"),
    ],
)
def test_default_scores(name, scoring):
    assert tune(KINDS[name](), *KINDS[name].data(), grid=[1]).scoring == scoring


def test_a_scorer_without_weights_says_that_it_ignores_them():
    kind = KINDS["ridge"]
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        tune(kind(), *kind.data(), grid=[1], scoring=lambda m, X, y: 0, sample_weight=2)


@pytest.mark.parametrize(
    ("name", "scoring", "cause"),
    [
        ("ridge", "accuracy", "is for classifiers"),
        ("ridge", "f1_macro", "is for classifiers"),
        ("l2_hinge", "neg_log_loss", "needs probabilities"),
        ("multinomial_l2", "roc_auc", "is for two classes"),
        ("multinomial_l2", "f1", "is for two classes"),
        ("ridge", lambda model, X, y: np.nan, "is undefined"),
    ],
)
def test_a_score_that_does_not_apply_is_refused(name, scoring, cause):
    with pytest.raises(ValueError, match=f"scoring=.* {cause}"):
        tune(KINDS[name](), *KINDS[name].data(), grid=[1], scoring=scoring)


@pytest.mark.parametrize("name", ["logistic_l2", "multinomial_l2"])
def test_the_share_of_the_log_loss_explained(name):
    # It is 1 minus a ratio of losses, and near 0.
    assert_equals_the_scorer(KINDS[name], "d2_log_loss_score", *KINDS[name].data(), KFold(2), 1e-6)


@pytest.mark.parametrize("scoring", ["f1", "precision", "recall", "jaccard", "average_precision"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_the_second_class_is_positive_unless_the_first_is_1(scoring):
    kind = KINDS["logistic_l2"]
    X, y = kind.data()
    for labels in (y, y + 1):
        assert_equals_the_scorer(kind, scoring, X, labels, KFold(2))
    options = {"grid": kind.grid, "scoring": scoring}
    named = tune(kind(), X, np.array(["no", "yes"])[y], **options)
    assert_allclose(named.scores, tune(kind(), X, y, **options).scores)


@pytest.mark.parametrize("metric", [accuracy_score, lambda y_true, y_pred, sample_weight=None: 0])
def test_a_metric_in_place_of_a_scorer_is_named(metric):
    with pytest.raises(ValueError, match=r"scoring must be a scorer.*make_scorer"):
        tune(KINDS["logistic_l2"](), *KINDS["logistic_l2"].data(), scoring=metric)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("is_scaled", [False, True])
def test_a_scorer_is_handed_the_data_frame(library, is_scaled):
    def by_name(model, X, y):
        return -np.average((model.predict(X) - y) ** 2, weights=np.abs(np.array(X["b"])))

    def by_position(model, X, y):
        return -np.average((model.predict(X) - y) ** 2, weights=np.abs(X[:, 1]))

    def model(output):
        scaler = StandardScaler().set_output(transform=output)
        return make_pipeline(scaler, KINDS["ridge"]()) if is_scaled else KINDS["ridge"]()

    X, y = KINDS["ridge"].data()
    frame = library.DataFrame(dict(zip("abcde", X.T, strict=True)))
    found = tune(model(library.__name__), frame, y, grid=[1, 10], scoring=by_name)
    assert_allclose(
        found.scores, tune(model("default"), X, y, grid=[1, 10], scoring=by_position).scores
    )


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error", "r2"])
def test_a_prediction_that_overflows_loses_without_a_nan(scoring):
    X = np.random.default_rng(0).normal(size=(60, 1))
    y = np.random.default_rng(1).poisson(np.exp(X[:, 0]))
    X[0] = 1e4
    tuning = tune(PoissonRegressor(), X, y, grid=[1e6, 1e-3], scoring=scoring)
    assert np.isfinite([*tuning.scores.ravel(), *tuning.se]).all()
    assert tuning.chosen == 1e6


def test_the_deviance_of_single_rows_adds_up_to_scikit_learns():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = np.random.default_rng(1).poisson(np.exp(X[:, 0]))
    for cv in (4, "alo"):
        tuning = tune(PoissonRegressor(), X, y, grid=[0.1], cv=cv, keep_predictions=True)
        assert_allclose(-tuning.mean, mean_poisson_deviance(y, np.exp(tuning.predictions)))
