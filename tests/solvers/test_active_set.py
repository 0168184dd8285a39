import numpy as np
import pytest
from scipy import optimize

from regtune.common import routes
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.solvers.control import new_halt
from regtune.solvers.inner.active_set import ActiveSetSolver
from regtune.solvers.inner.interface import DAMPING


@pytest.mark.parametrize("rowwise", [-np.inf, np.inf])
@pytest.mark.parametrize("n_rows", [12, 60])
def test_one_factor_follows_members_that_come_and_go(n_rows, rowwise, monkeypatch):
    monkeypatch.setattr(routes.ROWWISE_FACTOR, "limit", rowwise)
    random = np.random.default_rng(0)
    X, coef, limits = random.normal(size=(n_rows, 20)), np.zeros((1, 20)), random.random((2, 20))
    penalty = ElasticNetPenalty(np.zeros(20), np.zeros(20), -0.1 * limits[0], 0.2 * limits[1])
    models = ActiveSetSolver((X.T @ X)[None], penalty)
    models.damping[:] = DAMPING * np.square(X).sum(axis=0)
    for y in random.normal(size=(8, n_rows)):
        gradient, one = (coef @ X.T - y) @ X, np.ones(1)
        models.minimize(one[None], coef, gradient, 0 * one, np.arange(1), new_halt())
        best = optimize.lsq_linear(X, y, (penalty.lower, penalty.upper), "bvls", tol=1e-14)
        assert np.square(y - X @ coef[0]).sum() / 2 == pytest.approx(best.cost, rel=1e-9)
        np.testing.assert_allclose(gradient, (coef @ X.T - y) @ X, atol=1e-12)
