"""On the same grid and folds, the twins get the scores of scikit-learn's converged classes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.model_selection import GridSearchCV, KFold

import regtune
from tests.estimators.catalog import KINDS, TIGHT, any_edge, assert_same_model, skip_if_redesigned

pytestmark = any_edge

CONVERGED = {"tol": TIGHT, "max_iter": 10**6}
ALPHAS = [3.0, 0.03, 300.0, 30.0]


def both(name, **options):
    return getattr(regtune, name)(**options), getattr(linear_model, name)(**options)


def split_scores(search):
    return [search.cv_results_[f"split{k}_test_score"] for k in range(search.n_splits_)]


@pytest.mark.parametrize("weight", [None, np.tile([0.5, 1, 3], 20)], ids=["plain", "weighted"])
@pytest.mark.parametrize("layout", ["tall", "wide", "sparse"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LassoCV", {}),
        ("LassoCV", {"positive": True, "fit_intercept": False}),
        ("ElasticNetCV", {"l1_ratio": [0.2, 0.9]}),
    ],
    ids=str,
)
def test_lasso_and_elastic_net(name, options, layout, weight):
    X, y = KINDS["lasso"].data(60, 90 if layout == "wide" else 12)
    X = sparse.csc_array(X * (X > 0)) if layout == "sparse" else X
    grid = np.geomspace(0.02, 2, 8)
    ours, reference = (m.fit(X, y, weight) for m in both(name, alphas=grid, **options, **CONVERGED))
    assert_allclose(ours.alphas_, reference.alphas_)
    assert_allclose(ours.mse_path_, reference.mse_path_, rtol=1e-5)
    assert ours.alpha_ == reference.alpha_
    assert getattr(ours, "l1_ratio_", 1) == getattr(reference, "l1_ratio_", 1)
    assert_same_model(ours, reference)


@pytest.mark.parametrize(
    ("name", "options"), [("LassoCV", {"eps": 1e-2}), ("ElasticNetCV", {"l1_ratio": [0.2, 0.9]})]
)
def test_the_grid_from_the_data_is_the_same_until_it_has_to_grow(name, options):
    X, y = KINDS["lasso"].data(60, 12)
    ours, reference = (m.fit(X, y) for m in both(name, alphas=20, **options, **CONVERGED))
    assert_allclose(ours.alphas_, reference.alphas_)
    assert_allclose(ours.alpha_, reference.alpha_)


@pytest.mark.parametrize("n_features", [12, 90])
@pytest.mark.parametrize("weight", [None, np.tile([0.5, 1, 1.5], 20)], ids=["plain", "weighted"])
@pytest.mark.parametrize("kind", ["ridge", "ridge_classifier", "ridge_classifier_3"])
def test_ridge_leave_one_out(kind, n_features, weight):
    X, y = KINDS[kind].data(60, n_features)
    name = "RidgeCV" if kind == "ridge" else "RidgeClassifierCV"
    ours, reference = (
        m.fit(X, y, weight) for m in both(name, alphas=ALPHAS, store_cv_results=True)
    )
    assert_allclose(ours.cv_results_, reference.cv_results_, rtol=1e-7, atol=1e-12)
    assert ours.alpha_ == reference.alpha_
    assert_allclose(ours.best_score_, reference.best_score_)
    assert_same_model(ours, reference, atol=1e-9)


@pytest.mark.parametrize("scoring", [None, "r2", "neg_median_absolute_error"])
def test_ridge_with_an_alpha_for_each_target(scoring):
    X, y = KINDS["ridge"].data(60, 12)
    y = np.column_stack([y, X[:, 0], np.random.default_rng(5).normal(size=60)])
    options = {"alphas": ALPHAS, "alpha_per_target": True, "scoring": scoring}
    ours, reference = (model.fit(X, y) for model in both("RidgeCV", **options))
    assert len(set(ours.alpha_)) > 1
    assert_allclose(ours.alpha_, reference.alpha_)
    assert_allclose(ours.best_score_, reference.best_score_)
    assert_same_model(ours, reference, atol=1e-9)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_squared_error"])
def test_ridge_on_folds(scoring):
    X, y = KINDS["ridge"].data(60, 12)
    options = {"cv": KFold(5, shuffle=True, random_state=0), "scoring": scoring}
    ours, reference = (model.fit(X, y) for model in both("RidgeCV", alphas=ALPHAS, **options))
    search = GridSearchCV(linear_model.Ridge(), {"alpha": ours.alphas_}, **options).fit(X, y)
    assert_allclose(ours.tuning_.scores, split_scores(search))
    assert ours.alpha_ == reference.alpha_
    assert_allclose(ours.best_score_, reference.best_score_)


@pytest.mark.parametrize("kind", ["logistic_l2", "multinomial_l2"])
@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratios": [0], "solver": "newton-cg", "scoring": "neg_log_loss"},
        {"l1_ratios": [0], "solver": "newton-cg", "scoring": "accuracy", "class_weight": {0: 2}},
        {"l1_ratios": [0.3, 1], "solver": "saga", "scoring": "neg_log_loss"},
    ],
    ids=str,
)
@pytest.mark.parametrize("weight", [None, np.tile([0.5, 1, 1.5], 20)], ids=["plain", "weighted"])
def test_logistic_regression(kind, options, weight):
    if "class_weight" in options:
        skip_if_redesigned("LogisticRegressionCV")
    X, y = KINDS[kind].data()
    options = options | {"Cs": [0.4, 1.5, 6], "cv": KFold(4), "use_legacy_attributes": False}
    ours, reference = both("LogisticRegressionCV", **options, **CONVERGED)
    ours.fit(X, y, weight)
    reference.set_params(tol=1e-9, random_state=0).fit(X, y, weight)
    assert_allclose(ours.scores_, reference.scores_, atol=1e-5)
    assert_allclose(ours.coefs_paths_, reference.coefs_paths_, atol=1e-4)
    assert_allclose(*(m.score(X, y, sample_weight=weight) for m in (ours, reference)), atol=1e-5)
    assert (ours.C_, ours.l1_ratio_) == (reference.C_, reference.l1_ratio_)
    assert_same_model(ours, reference)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_svm_equals_a_grid_search_of_liblinear(loss):
    X, y = KINDS["one_vs_rest"].data()
    grid, options = [0.01, 0.1, 1], {"penalize_intercept": True, "size_exponent": 0}
    ours = regtune.LinearSVCCV(loss=loss, Cs=grid, **options, **CONVERGED).fit(X, y)
    reference = svm.LinearSVC(loss=loss, tol=1e-9, max_iter=10**6, random_state=0)
    search = GridSearchCV(reference, {"C": grid}).fit(X, y)
    assert_allclose(ours.tuning_.scores, split_scores(search))
    assert_same_model(ours, search.best_estimator_)
