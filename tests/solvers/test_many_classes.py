"""L-BFGS in the eigenbasis, against a convex solver and against exact Newton steps."""

import logging

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import regtune
from regtune.common import routes
from regtune.solvers.inner import eigenbasis
from tests.estimators.catalog import no_warning
from tests.solvers.oracle import Oracle

pytestmark = no_warning


@pytest.fixture
def quasi_newton_first(monkeypatch):
    monkeypatch.setattr(routes.FACTORING_COST, "limit", -np.inf)
    monkeypatch.setattr(routes.EIGENBASIS_COST, "limit", np.inf)


@pytest.fixture
def only_quasi_newton(quasi_newton_first, monkeypatch):
    """No other method may finish what it leaves."""
    monkeypatch.setattr(routes.DENSE_COPY, "limit", -np.inf)
    monkeypatch.setattr("regtune.solvers.plan._LEAST_BUDGET", 4000)
    for name in ("WholeSteps", "MatrixFreeSteps"):
        monkeypatch.setattr(f"regtune.solvers.plan.{name}", small_only(name))


def small_only(name):
    original = getattr(regtune.solvers.plan, name)

    def make(problem, **options):
        assert not problem.penalty.has_ridge, f"{name} took over."
        return original(problem, **options)

    return make


def make_data(n_classes, n_rows=240, units=1.0):
    """Correlated columns, away from 0."""
    random = np.random.default_rng(0)
    Z = random.normal(size=(n_rows, 12))
    X = (Z @ (np.eye(12) + 2 * random.random((12, 12))) + 3) * units
    scores = Z @ random.normal(size=(12, n_classes)) + random.gumbel(size=(n_rows, n_classes))
    return X.astype(np.float32).astype(float), scores.argmax(axis=1)


@pytest.mark.usefixtures("only_quasi_newton")
@pytest.mark.parametrize("store", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [{}, {"standardize": True}, {"fit_intercept": False}, {"penalty_factors": np.arange(12.0)}],
    ids=lambda options: "".join(options),
)
@pytest.mark.parametrize(
    ("kind", "n_classes"), [(regtune.LogisticRegression, 3), (regtune.LinearSVC, 2)]
)
def test_it_finds_the_optimum_in_any_units(kind, n_classes, options, store):
    X, y = make_data(n_classes, units=np.logspace(-2, 2, 12))
    weight = np.linspace(0.5, 2, len(y))
    model = kind(**options).fit(store(X), y, sample_weight=weight)
    oracle = Oracle(model, X, y, weight)
    oracle.coef.value, oracle.intercept.value = model.coef_.T, np.reshape(model.intercept_, (1, -1))
    assert model.gap_ <= 1e-6
    assert abs(1 - oracle.optimum / oracle.objective.value) <= model.gap_ + 1e-7


@pytest.mark.parametrize("twin", [regtune.LogisticRegressionCV, regtune.LinearSVCCV])
def test_one_decomposition_serves_every_fold_class_and_round(twin, request, monkeypatch):
    X, y = make_data(20, 600)
    calls, eigh = [], eigenbasis.linalg.eigh
    with monkeypatch.context() as patch:
        patch.setattr(routes.FACTORING_COST, "limit", np.inf)
        exact = twin(tol=1e-10).fit(X, y).tuning_
    request.getfixturevalue("quasi_newton_first")
    monkeypatch.setattr(
        eigenbasis.linalg, "eigh", lambda a, b, **k: calls.append(len(a)) or eigh(a, b, **k)
    )
    found = twin(tol=1e-10).fit(np.float32(X), y).tuning_
    assert calls.count(13) == 1
    assert found.max_gap <= 1e-10
    assert_allclose(found.grid, exact.grid, rtol=1e-6)
    assert_allclose(found.path.coef, exact.path.coef, atol=1e-3)


@pytest.mark.usefixtures("quasi_newton_first")
@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_beyond_the_range_of_single_precision_another_method_takes_over(unit):
    X, y = make_data(3)
    expected = regtune.LogisticRegression().fit(X, y).predict_proba(X)
    model = regtune.LogisticRegression(C=unit**-2).fit(X * unit, y)
    assert_allclose(model.predict_proba(X * unit), expected, atol=2e-3)


def test_it_is_the_plan_for_many_classes(caplog):
    X, y = make_data(40, 2000)
    with caplog.at_level(logging.INFO, "regtune.plan"):
        regtune.LogisticRegression().fit(X, y)
    assert "coefficients: L-BFGS" in caplog.text
