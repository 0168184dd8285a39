"""The manual's unit conversions, checked on each other library's own objective."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn import linear_model

from regtune import ElasticNet, Lasso, LinearSVC, LogisticRegression, Ridge
from tests.estimators.catalog import KINDS, TIGHT, assert_same_model

LAMBDA = 0.07


def minimize(loss, X, l1, l2):
    """loss(Xβ + b) + l1 ‖β‖₁ + l2 ‖β‖² / 2, with β split into two parts that are at least 0."""
    p = X.shape[1]

    def objective(z):
        coef = z[:p] - z[p:-1]
        return loss(X @ coef + z[-1]) + l1 * z[:-1].sum() + l2 * coef @ coef / 2

    bounds, options = [(0, None)] * 2 * p + [(None, None)], {"ftol": 1e-16, "gtol": 1e-10}
    z = optimize.minimize(
        objective, np.zeros(2 * p + 1), jac="cs", bounds=bounds, options=options
    ).x
    return z[:p] - z[p:-1], z[-1]


@pytest.mark.parametrize("mix", [0, 0.3, 1])
def test_glmnet_gaussian(mix):
    X, y = KINDS["ridge"].data()
    sd = y.std()
    # glmnet scales X and y to unit variance, and divides lambda by the scale of y.
    penalties = LAMBDA / sd * np.array([mix, 1 - mix])
    coef, _ = minimize(lambda f: np.mean((y / sd - f) ** 2) / 2, X / X.std(axis=0), *penalties)
    share = mix + (1 - mix) / sd
    models = [ElasticNet(LAMBDA * share, mix / share)]
    models += {0: [Ridge(len(y) * LAMBDA / sd)], 1: [Lasso(LAMBDA)]}.get(mix, [])
    for model in models:
        model.set_params(standardize=True, tol=TIGHT).fit(X, y)
        assert_allclose(model.coef_, coef * sd / X.std(axis=0), atol=1e-6)


@pytest.mark.parametrize("mix", [0, 0.3, 1])
def test_glmnet_binomial(mix):
    X, y = KINDS["logistic_l2"].data()
    penalties = LAMBDA * np.array([mix, 1 - mix])
    coef, _ = minimize(
        lambda f: np.mean(np.log(1 + np.exp(f)) - y * f), X / X.std(axis=0), *penalties
    )
    model = LogisticRegression(1 / (len(y) * LAMBDA), mix, standardize=True, tol=TIGHT).fit(X, y)
    assert_allclose(model.coef_[0], coef / X.std(axis=0), atol=1e-5)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_liblinear_logistic_with_a_bias_column(l1_ratio):
    X, y = KINDS["logistic_l2"].data()
    options = {"C": 0.6, "l1_ratio": l1_ratio, "tol": 1e-10, "random_state": 0}
    expected = linear_model.LogisticRegression(
        solver="liblinear", intercept_scaling=2, **options
    ).fit(X, y)
    model = LogisticRegression(0.6, l1_ratio, fit_intercept=False, tol=1e-14)
    model.fit(np.column_stack([X, np.full(len(y), 2)]), y)
    assert_allclose(model.coef_[0], [*expected.coef_[0], *expected.intercept_ / 2], atol=1e-5)


def test_liblinear_svm_with_a_bias_column():
    X, y = KINDS["l2_hinge"].data()
    model = LinearSVC(penalize_intercept=True, intercept_scaling=2, tol=TIGHT).fit(X, y)
    expected = LinearSVC(fit_intercept=False, tol=TIGHT).fit(np.column_stack([X, [2] * len(y)]), y)
    assert_allclose(model.coef_[0], expected.coef_[0, :-1], atol=1e-5)
    assert_allclose(model.intercept_, 2 * expected.coef_[0, -1], atol=1e-5)


def test_ridge_is_an_elastic_net_without_the_mean():
    X, y = KINDS["ridge"].data()
    assert_same_model(Ridge(len(y) * LAMBDA).fit(X, y), ElasticNet(LAMBDA, 0).fit(X, y), 1e-12)
