"""On seeded random problems and settings, changes that should not matter do not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tests.estimators.catalog import EVERY, LEAST_SQUARES, PENALIZED, assert_same_model, each

seeds = pytest.mark.parametrize("seed", range(5))


def random_problem(kind, seed):
    random = np.random.default_rng([seed, EVERY.index(kind)])
    n_rows, n_features = random.integers(30, 80), random.choice([1, 4, 15, 90])
    X = kind.data(n_rows, n_features, seed)[0]
    y = kind.target(X, seed)
    X[:, 1:] *= random.random((n_rows, n_features - 1)) < random.uniform(0.3, 1)
    flags = ["fit_intercept", "standardize", *["positive"] * (kind is not LEAST_SQUARES)]
    settings = {flag: bool(random.integers(2)) for flag in flags}
    if kind is not LEAST_SQUARES:
        settings[kind.parameter] = kind.grid[1] * np.exp(random.normal())
        settings["penalty_factors"] = random.uniform(0.3, 3, n_features)
    if kind.n_classes:
        settings["class_weight"] = [None, "balanced", {1: 2.5}][random.integers(3)]
    if "hinge" in kind.loss:
        settings["penalize_intercept"] = bool(random.integers(2))
    return X, y, random.integers(0, 5, n_rows), settings, random


def assert_same_fit(first, second):
    assert_same_model(first, second, atol=1e-4)


@each(EVERY)
@seeds
def test_weights_storage_and_order_do_not_matter(kind, seed):
    X, y, weight, settings, random = random_problem(kind, seed)
    expected = kind(**settings).fit(X, y, weight)

    copies = np.repeat(np.arange(len(y)), weight)
    assert_same_fit(kind(**settings).fit(X[copies], y[copies]), expected)
    assert_same_fit(kind(**settings).fit(sparse.csr_array(X), y, weight), expected)

    rows, columns = random.permutation(len(y)), random.permutation(X.shape[1])
    assert_same_fit(kind(**settings).fit(X[rows], y[rows], weight[rows]), expected)
    if "penalty_factors" in settings:
        settings["penalty_factors"] = settings["penalty_factors"][columns]
    expected.coef_ = expected.coef_[..., columns]
    assert_same_fit(kind(**settings).fit(X[:, columns], y, weight), expected)


@each(PENALIZED)
def test_standardize_penalizes_columns_of_unit_weighted_variance(kind):
    X, y = kind.data()
    weight = np.linspace(0.2, 4, 60)
    scale = np.sqrt(np.cov(X.T, aweights=weight, ddof=0).diagonal())
    expected = kind().fit(X / scale, y, weight)
    expected.coef_ /= scale
    assert_same_model(kind(standardize=True).fit(X, y, weight), expected)


@each([kind for kind in PENALIZED if kind.l1_ratio in (0, 1)])
def test_a_penalty_factor_is_a_change_of_the_columns_unit(kind):
    X, y = kind.data()
    factors = np.array([0.2, 1, 3, 7, 0.5])
    scale = factors if kind.l1_ratio else np.sqrt(factors)
    expected = kind().fit(X / scale, y)
    expected.coef_ /= scale
    assert_same_model(kind(penalty_factors=factors).fit(X, y), expected)


@each(["elastic_net", "logistic_mixed"])
def test_penalty_factors_act_on_the_whole_penalty_and_are_not_normalized(kind):
    X, y = kind.data()
    tripled = {"alpha": 0.15} if kind.parameter == "alpha" else {"C": 1 / 3}
    assert_same_model(kind(penalty_factors=[3] * 5).fit(X, y), kind(**tripled).fit(X, y))


@each([kind for kind in PENALIZED if kind.n_classes])
def test_class_weights_are_row_weights_on_both_sides_of_every_problem(kind):
    X, y = kind.data()
    balanced = 60 / kind.n_classes / np.bincount(y)
    for class_weight, weight in [({0: 3}, np.where(y == 0, 3, 1)), ("balanced", balanced[y])]:
        assert_same_model(kind(class_weight=class_weight).fit(X, y), kind().fit(X, y, weight))


@each([kind for kind in EVERY if kind.n_classes != 3])
def test_positive_drops_the_column_that_wants_a_negative_coefficient(kind):
    X, y = kind.data(200, 2)
    model, expected = kind(positive=True).fit(X, y), kind().fit(X[:, :1], y)
    assert_allclose(model.coef_.ravel(), [expected.coef_.item(), 0], rtol=1e-5)
