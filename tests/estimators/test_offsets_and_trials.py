"""Offsets and binomial trials."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from sklearn import config_context
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regtune import Lasso, LogisticRegression, Ridge, fit_path
from tests.estimators.catalog import KINDS, TIGHT, assert_same_model, decisions, each, losses

RANDOM = np.random.default_rng(5)
OFFSETS = RANDOM.normal(size=(60, 3))
TRIALS = RANDOM.integers(0, 6, 60)
X = KINDS["ridge"].data()[0]
SUCCESSES = RANDOM.binomial(TRIALS, special.expit(X[:, 0]))


@each(["least_squares", "ridge", "lasso"])
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_an_offset_in_a_regression_is_taken_off_y(kind, store):
    (X, y), offset = kind.data(), OFFSETS[:, 0]
    model, shifted = kind().fit(store(X), y, offset=offset), kind().fit(X, y - offset)
    assert_same_model(model, shifted)
    assert_allclose(model.predict(X, offset=offset), shifted.predict(X) + offset, atol=1e-5)
    assert model.score(X, y, offset=offset) == pytest.approx(
        1 - (y - offset - shifted.predict(X)).var() / y.var()
    )


@each(["logistic_l2", "multinomial_l2", "l2_squared_hinge", "one_vs_rest"])
def test_a_classifier_minimizes_its_objective_with_the_offset(kind):
    (X, y), offset = kind.data(), OFFSETS[:, : 1 if kind.n_classes == 2 else 3]

    def objective(flat):
        coef = flat.reshape(-1, 6)
        f = X @ coef[:, :5].T + coef[:, 5] + offset
        return losses(kind, y, f).sum() + np.square(coef[:, :5]).sum() / 2

    model = kind().fit(X, y, offset=offset)
    best = optimize.minimize(objective, np.zeros(offset.shape[1] * 6))
    assert objective(np.column_stack([model.coef_, model.intercept_])) == pytest.approx(best.fun)
    f = model.decision_function(X, offset=offset)
    assert_allclose(f.reshape(offset.shape), decisions(model, X) + offset)


@each(["lasso", "logistic_l2"])
def test_a_path_takes_the_offset_through_a_pipeline(kind):
    (X, y), offset, weight = kind.data(), OFFSETS[:, 0], np.arange(60) % 3
    pipeline = make_pipeline(StandardScaler(), kind())
    path = fit_path(pipeline, X, y, grid=kind.grid, sample_weight=weight, offset=offset)
    model = kind(standardize=True, **{kind.parameter: kind.grid[1]})
    expected = model.fit(X, y, weight, offset=offset).predict(X, offset=offset)
    assert_allclose(path.predict(X, offset=offset)[1], expected, atol=1e-5)
    assert_allclose(path.estimator(1).predict(X, offset=offset), expected, atol=1e-5)
    with pytest.raises(ValueError, match="fitted with an offset"):
        path.predict(X)


def test_an_offset_is_routed_on_request():
    y, offset = KINDS["ridge"].data()[1], OFFSETS[:, 0]
    with config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(offset=True).set_predict_request(offset=True)
        pipeline = make_pipeline(StandardScaler(), ridge).fit(X, y, offset=offset)
        found = pipeline.predict(X, offset=offset)
    assert_allclose(found, Ridge(standardize=True).fit(X, y - offset).predict(X) + offset)


@pytest.mark.parametrize("method", ["predict", "decision_function", "predict_proba"])
def test_only_a_model_fitted_with_an_offset_needs_one(method):
    y = KINDS["logistic_l2"].data()[1]
    model = LogisticRegression().fit(X, y, offset=OFFSETS[:, 0])
    with pytest.raises(ValueError, match="fitted with an offset"):
        getattr(model, method)(X)
    assert len(getattr(model, method)(X, offset=0)) == len(getattr(model.fit(X, y), method)(X))


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_counts_and_proportions_equal_a_row_for_each_trial(l1_ratio):
    model = LogisticRegression(l1_ratio=l1_ratio, standardize=True, tol=TIGHT)
    counts = np.concatenate([SUCCESSES, TRIALS - SUCCESSES])
    rows, labels = np.vstack([X, X]).repeat(counts, axis=0), np.repeat([1, 0], 60).repeat(counts)
    expected, accuracy = model.fit(rows, labels).predict_proba(X), model.score(rows, labels)
    assert_allclose(model.fit(X, SUCCESSES, trials=TRIALS).predict_proba(X), expected, atol=1e-6)
    assert model.score(X, SUCCESSES, trials=TRIALS) == pytest.approx(accuracy)
    model.fit(X, SUCCESSES / TRIALS.clip(1), TRIALS, trials=1)
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)
    path = fit_path(model, X, SUCCESSES, trials=TRIALS, grid=5)
    assert_allclose(path.grid, fit_path(model, rows, labels, grid=5).grid)


@pytest.mark.parametrize(
    ("model", "y", "by_row", "message"),
    [
        (Lasso(), X[:, 0], {"offset": np.ones(59)}, "X and offset have inconsistent"),
        (Lasso(), X[:, 0], {"offset": np.full(60, -np.inf)}, "offset contains infinity"),
        (Lasso(), X[:, 0], {"trials": 3}, "trials is not supported by Lasso"),
        (Lasso(), X[:, 0], {"strata": TRIALS}, "strata is not supported by Lasso"),
        (LogisticRegression(), TRIALS % 3, {"offset": X[:, 0]}, "a column for each row of coef_"),
        (LogisticRegression(), np.arange(60), {"trials": 6}, "row 7 has 7 of 6"),
        (LogisticRegression(), -SUCCESSES, {"trials": 6}, "y must not be negative"),
        (LogisticRegression(), TRIALS, {"trials": TRIALS}, "both successes and failures"),
        (LogisticRegression(class_weight="balanced"), SUCCESSES, {"trials": 6}, "class_weight"),
    ],
)
def test_a_bad_argument_by_row_is_named(model, y, by_row, message):
    with pytest.raises(ValueError, match=message):
        fit_path(model, X, y, **by_row)
