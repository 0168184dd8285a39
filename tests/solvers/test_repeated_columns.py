"""Merged copies of a column give the optimum of the problem as it was posed."""

import logging

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tests.estimators.catalog import no_warning
from tests.solvers.oracle import Oracle, make_data, make_estimator

pytestmark = no_warning


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("loss", ["squared", "logistic", "multinomial"])
def test_copies_are_merged_and_near_copies_are_not(loss, l1_ratio, standardize, store, caplog):
    X, y = make_data(loss, "wide", "dense")
    X = X[:, :110][:, np.tile(np.arange(110), 3)]
    X[:, 112] *= 1 + 1e-10
    factors = np.ones(330)
    factors[[111, 3, 113]] = 0.5, 0, 0
    model = make_estimator(loss, l1_ratio, 1.0, standardize=standardize, penalty_factors=factors)
    with caplog.at_level(logging.INFO, "regtune.plan"):
        model.fit(store(X), y)
    assert "repeated columns are merged" in caplog.text

    coef = np.atleast_2d(model.coef_)
    oracle = Oracle(model, X, y)
    oracle.coef.value, oracle.intercept.value = coef.T, np.reshape(model.intercept_, (1, -1))
    assert 1 - oracle.optimum / oracle.objective.value <= model.gap_ + 1e-7 <= 1.1e-6
    first, second, third = coef.reshape(len(coef), 3, 110)[..., 4:].swapaxes(0, 1)
    assert first.any()
    assert_allclose(second, 0 if l1_ratio == 1 else first)
    assert_allclose(third, second)
