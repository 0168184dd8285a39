"""Fits whose last digits are hard to get: uneven units, and degenerate vertices."""

import numpy as np
import pytest

import regtune


def test_a_multi_task_path_is_certified_in_uneven_units_far_from_zero():
    random = np.random.default_rng(1)
    X = random.normal(size=(600, 30))
    Y = np.outer(X[:, :8].mean(axis=1), [2, -30, 0.2]) + random.normal(size=(600, 3))
    X = (X + random.choice([0, 5, 1000], 30)) * 10.0 ** random.integers(-3, 6, 30)
    assert regtune.MultiTaskElasticNetCV(fit_intercept=False).fit(X, Y).tuning_.max_gap <= 1e-6


def levels(n_rows, seed):
    """Indicators of three factors with five levels each, and a mean that two levels raise."""
    random = np.random.default_rng(seed)
    X = np.eye(5)[random.integers(5, size=(n_rows, 3))].reshape(n_rows, 15)
    return X, np.exp(X[:, 1] + X[:, 7] / 2), random


def test_a_quantile_path_is_certified_with_levels_in_groups():
    X, mean, random = levels(2000, seed=0)
    model = regtune.QuantileRegressor(0.9, feature_groups=np.arange(15) // 5)
    assert regtune.tune(model, X, random.gamma(2, mean), grid=30).max_gap <= 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_a_median_of_counts_has_no_coefficient_of_rounding_size(seed):
    X, mean, random = levels(800, seed)
    coef = regtune.QuantileRegressor(0.5, alpha=0.003).fit(X, random.poisson(mean)).coef_
    assert coef.any()
    assert np.abs(coef[coef != 0]).min() > 1e-9
