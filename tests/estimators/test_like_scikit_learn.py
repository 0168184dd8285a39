"""A shared name has scikit-learn's objective, parameters, attributes and shapes."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.base import is_classifier

import regtune
from tests.estimators.catalog import (
    ESTIMATORS,
    KINDS,
    TIGHT,
    any_edge,
    assert_same_model,
    skip_if_redesigned,
)

pytestmark = [any_edge, pytest.mark.filterwarnings("ignore::FutureWarning")]

SHARED_NAMES = [kind.__name__ for kind in ESTIMATORS if kind is not regtune.LinearSVCCV]
X, Y = KINDS["ridge"].data()
TARGETS = {"flat": Y, "column": Y[:, None], "two": np.column_stack([Y, X[:, 4] - Y])}
LABELS = {"two": KINDS["logistic_l2"].data()[1], "three": KINDS["multinomial_l2"].data()[1]}
WEIGHT = np.linspace(0.3, 3, 60)


def theirs(name):
    return svm.LinearSVC if name == "LinearSVC" else getattr(linear_model, name)


@pytest.mark.parametrize("name", SHARED_NAMES)
def test_every_parameter_is_accepted_and_only_the_documented_defaults_differ(name):
    ours, reference = getattr(regtune, name)().get_params(), theirs(name)().get_params()
    assert reference.keys() <= ours.keys()
    settled = {
        key: value for key, value in reference.items() if value not in ("warn", "deprecated")
    }
    documented = {"tol", "max_iter", "cv", "alphas", "Cs", "precompute", "l1_ratios"}
    if name.startswith("Logistic"):  # From version 1.10, alpha=1 stands in for C=1.
        documented |= {"alpha", "solver"}
    assert {key for key, value in settled.items() if ours[key] != value} <= documented


@pytest.mark.parametrize("name", sorted(set(SHARED_NAMES) - {"LogisticRegression"}))
def test_positional_parameters_come_in_the_same_order(name):
    def positional(kind):
        parameters = inspect.signature(kind).parameters.values()
        return [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]

    expected = positional(theirs(name))
    assert positional(getattr(regtune, name))[: len(expected)] == expected


def shape_of(value):
    if isinstance(value, dict):
        return {key: np.shape(entry) for key, entry in value.items()}
    return np.shape(value)


def assert_same_shapes(ours, reference):
    for name, value in vars(reference).items():
        if name.endswith("_") and not name.startswith("_"):
            assert value is None or shape_of(getattr(ours, name)) == shape_of(value), name
    for method in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
        assert hasattr(ours, method) == hasattr(reference, method)
        if hasattr(ours, method):
            assert getattr(ours, method)(X).shape == getattr(reference, method)(X).shape


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SHARED_NAMES)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_attributes_and_predictions_have_the_same_shapes(name, fit_intercept):
    options = {"fit_intercept": fit_intercept} | {
        "LassoCV": {"alphas": [1, 0.1]},
        "ElasticNetCV": {"alphas": [1, 0.1], "l1_ratio": [0.5, 0.7, 1]},
        "RidgeCV": {"alphas": [1, 0.1], "store_cv_results": True},
        "RidgeClassifierCV": {"alphas": [1, 0.1], "store_cv_results": True},
        "LogisticRegressionCV": {"Cs": [1, 2], "l1_ratios": [0], "use_legacy_attributes": False},
    }.get(name, {})
    for kind, y in (LABELS if is_classifier(theirs(name)()) else TARGETS).items():
        if kind != "two" or name not in ("LassoCV", "ElasticNetCV"):
            ours, reference = getattr(regtune, name)(**options), theirs(name)(**options)
            assert_same_shapes(ours.fit(X, y), reference.fit(X, y))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("ratios", [{}, {"l1_ratios": [0.2, 0.5, 0.8], "solver": "saga"}])
def test_logistic_cv_has_the_legacy_shapes_on_request(labels, ratios):
    skip_if_redesigned("LogisticRegressionCV")
    options, y = {"Cs": [0.1, 1], "use_legacy_attributes": True} | ratios, LABELS[labels]
    assert_same_shapes(
        regtune.LogisticRegressionCV(**options).fit(X, y),
        linear_model.LogisticRegressionCV(**options).fit(X, y),
    )


@pytest.mark.parametrize("targets", TARGETS)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LinearRegression", {}),
        ("LinearRegression", {"positive": True}),
        ("Ridge", {"alpha": 7.0, "solver": "svd", "copy_X": True}),
        ("Ridge", {"alpha": 7.0, "positive": True}),
        ("Ridge", {"alpha": 7.0, "fit_intercept": False}),
        ("Lasso", {"alpha": 0.1, "precompute": True, "selection": "random", "random_state": 0}),
        ("Lasso", {"alpha": 0.1, "positive": True}),
        ("ElasticNet", {"alpha": 0.1, "l1_ratio": 0.3}),
        ("ElasticNet", {"alpha": 0.1, "fit_intercept": False}),
    ],
    ids=str,
)
def test_regressions_fit_the_same_model(name, options, targets):
    ours, reference = (
        kind(tol=TIGHT, **options).fit(X, TARGETS[targets], WEIGHT)
        for kind in (getattr(regtune, name), theirs(name))
    )
    assert_same_model(ours, reference)
    assert_allclose(ours.predict(X), reference.predict(X), atol=1e-5)


def test_ridge_takes_an_alpha_for_each_target():
    ours, reference = (
        kind([0.5, 40.0]).fit(X, TARGETS["two"]) for kind in (regtune.Ridge, linear_model.Ridge)
    )
    assert_same_model(ours, reference, atol=1e-12)


def test_least_squares_reports_the_same_rank_and_singular_values():
    copied = np.column_stack([X, X[:, 0]])
    ours = regtune.LinearRegression().fit(copied, Y, WEIGHT)
    reference = linear_model.LinearRegression().fit(copied, Y, WEIGHT)
    assert ours.rank_ == reference.rank_ == 5
    assert_allclose(ours.singular_, reference.singular_, atol=1e-12)


@pytest.mark.filterwarnings("ignore:Inconsistent values")
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RidgeClassifier", {"alpha": 7.0, "class_weight": {0: 3}}),
        ("LogisticRegression", {"C": 0.3, "solver": "newton-cg"}),
        ("LogisticRegression", {"class_weight": "balanced", "solver": "newton-cg"}),
        ("LogisticRegression", {"C": np.inf, "solver": "newton-cg"}),
        ("LogisticRegression", {"penalty": None, "fit_intercept": False, "solver": "newton-cg"}),
        ("LogisticRegression", {"C": 0.3, "penalty": "l1", "solver": "saga"}),
        ("LogisticRegression", {"C": 0.3, "l1_ratio": 0.4, "solver": "saga"}),
        ("LinearSVC", {"C": 0.3, "intercept_scaling": 3}),
        ("LinearSVC", {"C": 0.3, "loss": "hinge"}),
        ("LinearSVC", {"C": 0.3, "penalty": "l1", "dual": False}),
        ("LinearSVC", {"C": 0.3, "fit_intercept": False}),
    ],
    ids=str,
)
def test_classifiers_fit_the_same_model(name, options, labels):
    if "penalty" in options:
        skip_if_redesigned(name)
    y, options = LABELS[labels], options | {"max_iter": 10**6, "random_state": 0}
    liblinear = {"penalize_intercept": True} if name == "LinearSVC" else {}
    ours = getattr(regtune, name)(tol=1e-14, **options, **liblinear).fit(X, y, WEIGHT)
    reference = theirs(name)(tol=1e-10, **options).fit(X, y, WEIGHT)
    assert_same_model(ours, reference)
    assert_array_equal(ours.predict(X), reference.predict(X))
    if name == "LogisticRegression":
        assert_allclose(ours.predict_proba(X), reference.predict_proba(X), atol=1e-5)
        assert_allclose(ours.predict_log_proba(X), reference.predict_log_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [{}, {"l1_ratio": 1, "alphas": 7, "eps": 0.1}, {"alphas": [0.1, 1], "positive": True}],
    ids=str,
)
def test_the_static_path_is_the_same(options):
    ours = regtune.Lasso.path(X, Y, tol=TIGHT, **options)
    reference = linear_model.Lasso.path(X, Y, tol=TIGHT, **options)
    for found, expected in zip(ours, reference, strict=True):
        assert_allclose(found, expected, atol=1e-5, strict=True)


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_labels", [2, 3])
def test_the_ridge_classifier_takes_several_labels_for_each_row(store, n_labels):
    labels = (X[:, :n_labels] + Y[:, None] > 0).astype(int)
    ours = regtune.RidgeClassifier(3.0).fit(X, store(labels), WEIGHT)
    reference = linear_model.RidgeClassifier(3.0).fit(X, labels, WEIGHT)
    assert_same_model(ours, reference, atol=1e-10)
    assert_array_equal(ours.predict(X), reference.predict(X), strict=True)
    assert ours.score(X, labels) == reference.score(X, labels)


def test_alpha_of_logistic_regression_is_the_inverse_of_c():
    y, logistic = LABELS["three"], regtune.LogisticRegression
    assert_same_model(logistic(alpha=4).fit(X, y), logistic(C=0.25).fit(X, y), atol=0)
    path = regtune.fit_path(logistic(alpha=1), X, y, grid=[4])
    assert path.parameter == "alpha"
    assert_same_model(path.estimator(0), logistic(C=0.25).fit(X, y), atol=1e-12)
    with pytest.raises(ValueError, match="either alpha or C"):
        logistic(C=2, alpha=2).fit(X, y)
