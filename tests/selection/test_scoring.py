"""Scores along the grid equal scikit-learn's scorers on each fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, ShuffleSplit

from regtune import tune
from tests.estimators.catalog import KINDS, any_edge

pytestmark = any_edge

FOR_REGRESSION = [
    *("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"),
    *("neg_mean_absolute_percentage_error", "explained_variance"),
]
FOR_CLASSES = ["accuracy", "balanced_accuracy", "f1_macro"]
FOR_PROBABILITIES = [*FOR_CLASSES, "neg_log_loss", "neg_brier_score"]


def assert_equals_the_scorer(kind, scoring, X, y, cv):
    weight = np.random.default_rng(0).uniform(0.2, 3, len(y))
    options = {"cv": cv, "scoring": scoring, "sample_weight": weight, "size_exponent": 0}
    tuning = tune(kind(), X, y, grid=kind.grid, **options)
    for scores, (train, test) in zip(tuning.scores, cv.split(X), strict=True):
        for score, value in zip(scores, kind.grid, strict=True):
            model = kind(**{kind.parameter: value}).fit(X[train], y[train], weight[train])
            expected = get_scorer(scoring)(model, X[test], y[test], sample_weight=weight[test])
            assert_allclose(score, expected, rtol=1e-5)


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
