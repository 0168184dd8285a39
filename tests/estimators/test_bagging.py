"""Bagging weighs the rows by a resample, which may miss every row of a rare outcome."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.ensemble import BaggingClassifier, BaggingRegressor

import regtune

X = np.random.default_rng(0).normal(size=(120, 4))
IS_RARE = X[:, 0] >= np.sort(X[:, 0])[-2]
MISSED = "any weight.*so nothing else is predicted"


@pytest.mark.parametrize("name", ["LogisticRegression", "LinearSVC", "RidgeClassifier"])
@pytest.mark.parametrize("rare", [0, 1])
def test_a_rare_class_is_still_ranked_first(name, rare):
    y = np.where(IS_RARE, rare, 1 - rare)
    with pytest.warns(UserWarning, match=MISSED):
        bag = BaggingClassifier(getattr(regtune, name)(), 40, random_state=0).fit(X, y)
    f = bag.decision_function(X) * (1 if rare else -1)
    assert np.isfinite(f).all()
    assert f[IS_RARE].min() > np.quantile(f, 0.9)


def test_the_bags_probabilities_are_scikit_learns():
    theirs = BaggingClassifier(linear_model.LogisticRegression(tol=1e-10), 40, random_state=0)
    ours = BaggingClassifier(regtune.LogisticRegression(tol=1e-10), 40, random_state=0)
    with pytest.warns(UserWarning, match=MISSED):
        ours.fit(X, IS_RARE)
    expected = theirs.fit(X, IS_RARE).predict_proba(X)
    np.testing.assert_allclose(ours.predict_proba(X), expected, atol=1e-5)


def test_a_resample_of_zero_counts_predicts_zero():
    with pytest.warns(UserWarning, match=MISSED):
        bag = BaggingRegressor(regtune.PoissonRegressor(), 40, random_state=0).fit(X, 3 * IS_RARE)
    for model, rows in zip(bag.estimators_, bag.estimators_samples_, strict=True):
        # The score equation of the intercept.
        assert model.predict(X[rows]).mean() == pytest.approx(3 * IS_RARE[rows].mean(), 1e-2, 1e-9)


@pytest.mark.parametrize("model", ["logistic", "poisson"])
def test_a_table_whose_weights_leave_one_outcome_is_refused(model):
    table = pd.DataFrame({"x": X[:, 1], "w": 1.0 * (X[:, 0] < 0), "y": 1 * (X[:, 0] > 0)})
    with pytest.raises(ValueError, match="any weight"):
        regtune.fit(table, "y", model=model, weight="w")
