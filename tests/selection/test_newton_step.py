"""Approximate leave-one-out against the Newton step that defines it, taken row by row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from regtune.common import routes
from regtune.data.rows import Data
from regtune.families.poisson import Poisson
from regtune.families.squared import Squared
from regtune.model import Model
from regtune.selection.leave_one_out import LeftOut, OutOfReach, needs_refits
from regtune.solvers.control import new_halt


def counts(n_features):
    random = np.random.default_rng(1)
    X, offset = random.normal(size=(30, n_features)), random.normal(0, 0.5, (30, 1))
    y = random.poisson(np.exp(1 + offset + X[:, :2] @ [[0.5], [-0.5]])).astype(float)
    return Data(X, y, random.uniform(0.5, 2, 30), offset=offset)


def predict(model, data, strength=3.0):
    rows = data.sample()
    task = LeftOut("alo", model, rows, rows, 0.0, new_halt())
    path, fit, (tile,) = task.predict(np.array([strength]), None, True)
    return path, fit, tile().f[:, 0, 0]


@pytest.mark.parametrize(("n_features", "l1_ratio"), [(6, 0.0), (6, 0.7), (50, 0.0)])
@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
def test_poisson_with_offsets_bounds_and_an_excluded_column(n_features, l1_ratio, storage):
    data, upper = counts(n_features), np.full(n_features, 0.1)
    factors = np.where(np.arange(n_features) == 3, np.inf, 1.0)
    options = {"bounds": (-10 * upper, upper), "penalty_factors": factors, "tol": 1e-12}
    stored = Data(storage(data.X), data.y, data.weight, offset=data.offset)
    path, _, held_out = predict(Model(Poisson(), l1_ratio, **options), stored)

    coef = path.coef_for(np.arange(n_features))[0, 0]
    assert coef[0] == pytest.approx(0.1)
    f = data.X @ coef + path.intercept[0, 0] + data.offset[:, 0]
    A = np.column_stack([data.X[:, (coef != 0) & (coef < 0.1 - 1e-9)], np.ones(30)])
    ridge = np.diag(np.append(np.full(A.shape[1] - 1, 3 * (1 - l1_ratio)), 0))
    for i in range(30):
        hessian = A.T * (data.weight * np.exp(f) * (np.arange(30) != i)) @ A + ridge
        step = np.linalg.solve(hessian, A[i] * data.weight[i] * (np.exp(f[i]) - data.y[i]))
        assert_allclose(held_out[i], f[i] + A[i] @ step, atol=1e-6)


def test_a_row_that_is_refitted_keeps_its_offset_and_reports_its_gap(monkeypatch):
    data, model = counts(6), Model(Squared(), 0.01, tol=1e-12)
    stepped = predict(model, data, 0.1)[2]  # Exact, as no sign changes.
    monkeypatch.setattr(routes.LEVERAGE_ODDS, "limit", -np.inf)
    assert_allclose(predict(model, data, 0.1)[2], stepped, atol=1e-3)
    path, fit, _ = predict(Model(Poisson(), 0.5, tol=1e-2), data)
    assert fit.gap > path.gap
    monkeypatch.setattr(routes.APPROXIMATE_REFITS, "limit", 29)
    assert np.isnan(predict(model, data)[2]).all()


def test_what_one_step_cannot_do_is_refused_by_name(monkeypatch):
    class Ranking(Squared):
        couples_rows = True

    data = counts(6)
    for model, cause in [
        (Model(Ranking(), 1.0), "the Ranking loss ties rows"),
        (Model(Poisson(), 1.0, groups=np.arange(6) // 2), "penalty on groups"),
        (Model(Squared(), 0.5, group_outputs=True), "penalty on groups"),
    ]:
        with pytest.raises(ValueError, match=cause):
            needs_refits("alo", model, data.sample(), 0.0, has_groups=False, has_pipeline=False)
    monkeypatch.setattr(routes.LARGE_FACTOR, "limit", 6)
    with pytest.raises(OutOfReach, match="order 7"):
        predict(Model(Poisson()), data)
