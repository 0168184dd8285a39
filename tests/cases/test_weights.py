"""A weight is a number of copies of its row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from regtune import fit_path, tune
from tests.estimators.catalog import (
    CLASSIFIERS,
    EVERY,
    KINDS,
    PENALIZED,
    WITH_C,
    assert_same_model,
    assert_same_tuning,
    each,
    folds_of,
)


def assert_tunes_like_repeated_rows(kind, seed=0, **parameters):
    X, y = kind.data(80, seed=seed)
    weight, fold = np.random.default_rng(seed + 1).integers(0, 5, 80), np.arange(80) % 3
    copies, model = np.repeat(np.arange(80), weight), kind(**parameters)
    weighted = tune(model, X, y, grid=8, cv=folds_of(fold), sample_weight=weight)
    repeated = tune(model, X[copies], y[copies], grid=8, cv=folds_of(fold[copies]))
    assert_same_tuning(weighted, repeated)


@each(PENALIZED)
@pytest.mark.parametrize("standardize", [False, True])
def test_integer_weights_tune_like_repeated_rows(kind, standardize):
    assert_tunes_like_repeated_rows(kind, standardize=standardize)


@each(CLASSIFIERS)
@pytest.mark.parametrize("standardize", [False, True])
def test_balanced_classes_count_the_weights(kind, standardize):
    assert_tunes_like_repeated_rows(kind, standardize=standardize, class_weight="balanced")


@each(["l2_hinge", "l1_hinge", "l1_squared_hinge"])
def test_balanced_classes_leave_no_tie_for_rounding_to_break(kind):
    # Under a strong penalty the best intercept is then 0, or for the hinge a whole interval.
    for seed in range(1, 7):
        assert_tunes_like_repeated_rows(kind, seed, class_weight="balanced", tol=1e-10)


@each(["ridge", "ridge_classifier_3"])
def test_leave_one_out_removes_every_copy_of_a_row(kind):
    X, y = kind.data(30)
    weight = np.random.default_rng(1).integers(0, 5, 30)
    copies = np.repeat(np.arange(30), weight)
    assert_same_tuning(
        tune(kind(), X, y, grid=8, cv="loo", sample_weight=weight),
        tune(kind(), X[copies], y[copies], grid=8, cv="loo", groups=copies),
    )


def with_mislabelled_rows(kind, X, y):
    wrong = (y[:30] + 1) % kind.n_classes if kind.n_classes else 1e3 - y[:30]
    return np.vstack([X, 50 * X[:30]]), np.append(y, wrong), np.repeat([1.0, 0.0], [len(y), 30])


@each(PENALIZED)
def test_mislabelled_rows_without_weight_change_no_tuning(kind):
    X, y = kind.data()
    more_X, more_y, weight = with_mislabelled_rows(kind, X, y)
    model, fold = kind(standardize=True), np.arange(90) % 3
    assert_same_tuning(
        tune(model, more_X, more_y, grid=8, cv=folds_of(fold), sample_weight=weight),
        tune(model, X, y, grid=8, cv=folds_of(fold[:60])),
    )


@each(EVERY)
def test_mislabelled_rows_without_weight_change_no_fit(kind):
    X, y = kind.data()
    assert_same_model(kind().fit(*with_mislabelled_rows(kind, X, y)), kind().fit(X, y))


@pytest.mark.parametrize(
    ("name", "cv"), [("ridge", "loo"), ("ridge", "gcv"), ("lasso", "alo"), ("logistic_l2", "alo")]
)
def test_leave_one_out_skips_rows_without_weight(name, cv):
    kind = KINDS[name]
    X, y = kind.data()
    more_X, more_y, weight = with_mislabelled_rows(kind, X, y)
    assert_same_tuning(
        tune(kind(), more_X, more_y, grid=8, cv=cv, sample_weight=weight),
        tune(kind(), X, y, grid=8, cv=cv),
    )


@each(WITH_C)
def test_data_stacked_twice_at_half_the_C_give_the_same_model(kind):
    X, y = kind.data()
    assert_same_model(kind(C=0.35).fit(np.vstack([X, X]), np.tile(y, 2)), kind(C=0.7).fit(X, y))


@pytest.mark.parametrize(
    ("name", "factor"),
    [("ridge", 2), ("ridge_classifier", 2), ("lasso", 1), ("elastic_net", 1)],
)
def test_data_stacked_twice_need_twice_the_alpha_unless_the_loss_is_a_mean(name, factor):
    kind = KINDS[name]
    X, y = kind.data()
    once = fit_path(kind(), X, y, grid=kind.grid)
    twice = fit_path(kind(), np.vstack([X, X]), np.tile(y, 2), grid=factor * once.grid)
    assert_allclose(twice.coef, once.coef, atol=1e-6)
