"""A twin is `tune` behind the estimator interface."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

from regtune import (
    ElasticNet,
    ElasticNetCV,
    LassoCV,
    LogisticRegressionCV,
    Ridge,
    RidgeClassifierCV,
    RidgeCV,
    tune,
)
from tests.estimators.catalog import (
    KINDS,
    PENALIZED,
    any_edge,
    assert_same_model,
    assert_same_tuning,
    each,
)

pytestmark = any_edge


@each(PENALIZED)
def test_a_twin_hands_every_option_to_tune(kind):
    X, y = kind.data()
    settings = {"standardize": True, "penalty_factors": [1, 2, 1, 3, 1], "positive": True}
    options = {"grid": 6, "cv": 3, "rule": "1se", "size_exponent": 0.5, "subsample": 0.8}
    options |= {"random_state": 2, "scoring": "balanced_accuracy" if kind.n_classes else "r2"}
    rows = {"sample_weight": np.linspace(0.5, 2, 60), "groups": np.arange(60) // 2}
    twin = kind.twin(**settings, **options).fit(X, y, **rows)
    expected = tune(kind(**settings), X, y, **options, **rows)
    assert_same_tuning(twin.tuning_, expected)
    assert_same_model(twin, expected.estimator)
    assert getattr(twin, f"{kind.parameter}_") == expected.one_se
    assert_array_equal(getattr(twin, f"{kind.parameter}s_"), expected.grid)


def test_ratios_are_compared_on_the_same_shuffled_folds():
    X, y = KINDS["lasso"].data(60, 20)
    ratios, generator = [0.1, 1, 0.5], np.random.RandomState
    options = {"l1_ratio": ratios, "alphas": [1, 0.3, 0.1], "rule": "1se"}
    twin = ElasticNetCV(random_state=generator(0), **options).fit(X, y)
    alone = [
        tune(ElasticNet(l1_ratio=ratio), X, y, grid=twin.alphas, random_state=generator(0))
        for ratio in ratios
    ]
    assert_allclose(twin.mse_path_, [-tuning.scores.T for tuning in alone])
    winner = np.argmax([tuning.mean.max() for tuning in alone])
    assert (twin.l1_ratio_, twin.alpha_) == (ratios[winner], alone[winner].one_se)


def test_each_logistic_ratio_gets_the_grid_that_it_gets_alone():
    X, y = KINDS["logistic_l2"].data(60, 200)
    twin = LogisticRegressionCV(10, l1_ratios=[0, 1], tol=1e-12).fit(X, y)
    for k, name in enumerate(["logistic_l2", "logistic_l1"]):
        alone = tune(KINDS[name](), X, y, grid=10, cv=5)
        assert_allclose(twin.grids_[k, -len(alone.grid) :], alone.grid)
        assert_allclose(
            twin.scores_[:, k], tune(KINDS[name](), X, y, grid=twin.grids_[k], cv=5).scores, 1e-5
        )
    assert_array_equal(twin.Cs_, twin.grids_[int(twin.l1_ratio_)])


@pytest.mark.parametrize(
    "options", [{}, {"cv": "gcv"}, {"cv": 4}, {"rule": "1se"}, {"standardize": True}], ids=str
)
def test_an_alpha_for_each_target_equals_tuning_each_alone(options):
    X, y = KINDS["ridge"].data(30)
    y = np.column_stack([y, X[:, 0], np.random.default_rng(5).normal(size=30)])
    alphas = np.logspace(-2, 4, 13)
    joint = RidgeCV(alphas, alpha_per_target=True, **options).fit(X, y)
    alone = [RidgeCV(alphas, **options).fit(X, target) for target in y.T]
    for name in ("alpha_", "best_score_", "coef_", "intercept_"):
        assert_allclose(getattr(joint, name), [getattr(each, name) for each in alone], atol=1e-12)


def test_several_lasso_targets_share_one_alpha():
    X, y = KINDS["lasso"].data()
    y = np.column_stack([y, X[:, 4]])
    joint = LassoCV([1, 0.1, 0.01]).fit(X, y)
    alone = [LassoCV([1, 0.1, 0.01]).fit(X, target).mse_path_ for target in y.T]
    assert_allclose(joint.mse_path_, np.mean(alone, axis=0))


def test_a_lone_float_is_a_ridge_grid_of_one_value():
    X, y = KINDS["ridge"].data()
    assert_same_model(RidgeCV(7.0).fit(X, y), Ridge(7).fit(X, y))


def test_a_refit_drops_the_attributes_that_no_longer_apply():
    X, y = KINDS["lasso"].data()
    twin = LassoCV().fit(X, y)
    assert hasattr(twin, "mse_path_")
    assert not hasattr(twin.set_params(scoring="r2").fit(X, y), "mse_path_")


@each(["lasso", "logistic_l1"])
def test_a_twin_hands_on_the_options_of_choosing(kind):
    X, y = kind.data(80, 8)
    options = {"grid": 8, "cv": 3, "repeats": 2, "rule": "smooth", "relax": True}
    options |= {"stop_early": True, "keep_predictions": True}
    twin, expected = kind.twin(**options).fit(X, y), tune(kind(), X, y, **options)
    assert_same_tuning(twin.tuning_, expected)
    assert_same_model(twin, expected.estimator)
    assert_array_equal(twin.tuning_.predictions, expected.predictions)


def test_a_logistic_grid_of_alphas_is_that_of_their_inverses():
    X, y = KINDS["logistic_l2"].data()
    by_C = LogisticRegressionCV([0.1, 1, 10]).fit(X, y)
    by_alpha = LogisticRegressionCV(alphas=[10, 1, 0.1]).fit(X, y)
    for name in ("C_", "Cs_", "alpha_", "alphas_", "scores_", "coef_"):
        assert_allclose(getattr(by_alpha, name), getattr(by_C, name))
    assert (by_alpha.alpha_, by_alpha.solver_) == (1 / by_C.C_, "auto")
    with pytest.raises(ValueError, match="either alphas or Cs"):
        LogisticRegressionCV(3, alphas=3).fit(X, y)


@each(["logistic_l2", "multinomial_l2"])
def test_without_a_refit_the_model_is_the_mean_of_each_splits_best(kind):
    X, y = kind.data(90)
    options = {"Cs": [0.03, 0.3, 3, 30], "refit": False, "cv": 3, "scoring": "neg_log_loss"}
    options |= {"tol": 1e-10, "l1_ratios": (0,), "use_legacy_attributes": False}
    ours, theirs = LogisticRegressionCV(**options), linear_model.LogisticRegressionCV(**options)
    for name in ("C_", "coef_", "intercept_"):
        assert_allclose(getattr(ours.fit(X, y), name), getattr(theirs.fit(X, y), name), atol=1e-4)
    assert np.isnan(ours.gap_)


def test_metadata_reaches_the_scorer_and_the_splitter_that_request_it():
    X, y = KINDS["ridge"].data()
    cost, site = np.linspace(0.1, 3, 60), np.arange(60) % 4
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(mean_squared_error, greater_is_better=False)
        options = {"scoring": scorer.set_score_request(sample_weight="cost")}
        options |= {"alphas": [1.0, 10], "cv": GroupKFold(2).set_split_request(groups="site")}
        theirs = linear_model.RidgeCV(**options).fit(X, y, cost=cost, site=site)
        ours = make_pipeline(RidgeCV(**options)).fit(X, y, cost=cost, site=site)[0]
    assert_allclose(ours.best_score_, theirs.best_score_)
    with pytest.raises(ValueError, match="'cost', which neither cv nor scoring requests"):
        RidgeCV().fit(X, y, cost=cost)


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_a_ridge_classifier_is_tuned_on_several_labels(scoring):
    X, _ = KINDS["ridge"].data()
    y, options = (X[:, :3] + X[:, 3:4] > 0.5).astype(int), {"alphas": [0.1, 10, 1000]}
    ours = RidgeClassifierCV(scoring=scoring, **options).fit(X, y)
    assert_array_equal(
        ours.predict(X), linear_model.RidgeClassifier(ours.alpha_).fit(X, y).predict(X)
    )
    assert ours.alpha_ < 1000


def test_the_path_of_the_lasso_twin_is_the_lassos():
    X, y = KINDS["lasso"].data()
    expected = linear_model.LassoCV.path(X, y, alphas=[0.3, 0.1], tol=1e-12)[1]
    assert_allclose(LassoCV.path(X, y, alphas=[0.3, 0.1], tol=1e-12)[1], expected, atol=1e-6)


def test_legacy_attributes_leave_out_a_class_without_weight():
    X, y = KINDS["multinomial_l2"].data()
    twin = LogisticRegressionCV([1.0], use_legacy_attributes=True).fit(X, y, y != 1)
    assert list(twin.coefs_paths_) == list(twin.scores_) == [2]
