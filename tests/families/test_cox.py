"""Cox's loss and solvers, beside the partial likelihood written out term by term."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from regtune import CoxRegression
from regtune.data.matrices import Dense
from regtune.families.cox import Cox, concordance
from regtune.model import Model
from regtune.solvers.control import Control, new_halt
from regtune.solvers.feasibility import DualPoints
from regtune.solvers.problem import Problem
from tests.families.partial_likelihood import terms, written_out

KINDS = list(itertools.product([True, False], repeat=2))


def outcomes(random, n, late, n_times=25):
    """As the family takes them: event, stop, start, stratum."""
    stop = random.integers(1, n_times, n)
    start = np.where(late & (random.random(n) < 0.8), random.integers(0, stop), -np.inf)
    return np.column_stack([random.random(n) < 0.7, stop, start, random.integers(0, 2, n)])


def lanes(random, is_efron, late, n=60):
    y, weight = outcomes(random, n, late), random.integers(0, 4, (3, n)) / 2
    return y, weight, Cox(is_efron).loss(np.tile(y.T.ravel(), (3, 1)), weight)


@pytest.mark.parametrize("spread", [1, 30, 5000])
@pytest.mark.parametrize(("is_efron", "late"), KINDS)
def test_the_loss_and_its_derivatives_survive_any_spread_of_f(is_efron, late, spread):
    random = np.random.default_rng(spread)
    y, weights, loss = lanes(random, is_efron, late)
    f = np.where(weights > 0, spread * random.normal(size=weights.shape), 1e30)
    point = loss.at(f)
    for k, weight in enumerate(weights):
        assert point.value[k] == pytest.approx(written_out(y, weight, is_efron, f[k]), rel=1e-12)
        residual, hessian = weight * y[:, 0], np.zeros((60, 60))
        for mean, parts, _ in terms(y, weight, is_efron):
            p = parts * np.exp(np.minimum(f[k] - f[k, parts > 0].max(), 0))
            p /= p.sum()
            residual, hessian = residual - mean * p, hessian + mean * (np.diag(p) - np.outer(p, p))
        assert_allclose(-point.gradient[k], residual, atol=1e-11)
        assert_allclose(point.hessian.lane(k).times(np.eye(60)), hessian, atol=1e-11)


def runs_of_every_length(random, n):
    stop = random.integers(1, n, n)
    start = stop - np.ceil(n ** random.random(n))
    return np.column_stack([random.random(n) < 0.7, stop, start, random.integers(0, 2, n)])


@pytest.mark.parametrize("n", [40, 150, 900])
def test_a_row_is_at_risk_over_its_own_run_of_times_however_long(n):
    random = np.random.default_rng(n)
    y, weight, f = runs_of_every_length(random, n), random.random(n), random.normal(size=n)
    loss = Cox().loss(y.T.reshape(1, -1), weight[None])
    assert loss.at(f[None]).value[0] == pytest.approx(written_out(y, weight, True, f), rel=1e-12)


@pytest.mark.parametrize("n", [1000, 100_000])
def test_the_additions_for_each_row_do_not_grow_with_the_rows(n):
    y = runs_of_every_length(np.random.default_rng(n), n)
    loss = Cox().loss(y.T.reshape(1, -1), np.ones((1, n)))
    assert len(loss.network.edges.sources) < 11 * n


@pytest.mark.parametrize(("is_efron", "late"), KINDS)
def test_the_derivatives_match_finite_differences(is_efron, late):
    random = np.random.default_rng(1)
    *_, loss = lanes(random, is_efron, late)
    f, change = random.normal(size=(2, 3, 60))
    before, point, after = (loss.at(f + step * change) for step in (-1e-5, 0, 1e-5))
    product = point.hessian.times(change)
    assert_allclose(
        (after.value - before.value) / 2e-5, np.vecdot(point.gradient, change), atol=1e-7
    )
    assert_allclose((after.gradient - before.gradient) / 2e-5, product, atol=1e-7)
    assert_allclose(point.hessian.quadratic_form(change), np.vecdot(change, product))


@pytest.mark.parametrize("is_efron", [True, False])
def test_the_loss_falls_to_zero_where_f_foretells_every_event(is_efron):
    y, weight, loss = lanes(np.random.default_rng(2), is_efron, late=True)
    f = np.tile(100 * y[:, 0] - 1000 * y[:, 1], (len(weight), 1))
    assert_allclose(loss.at(f).value, 0, atol=1e-12)


@pytest.mark.parametrize("late", [True, False])
def test_the_concordance_counts_every_pair(late):
    random = np.random.default_rng(3)
    y, weight, f = outcomes(random, 200, late), random.integers(0, 4, 200) / 3, random.random(200)
    (event, stop, start, stratum), f = y.T, f.round(1)
    outlasts = (stop > stop[:, None]) | ((stop == stop[:, None]) & (event == 0))
    pairs = outlasts & (start < stop[:, None]) & (stratum == stratum[:, None])
    shares = (1 + np.sign(f[:, None] - f)) / 2
    expected = np.average(shares, weights=pairs * np.outer(weight * event, weight))
    assert concordance(y, weight, f) == pytest.approx(expected, rel=1e-12)


PENALTIES = {
    "ridge": {"l1_ratio": 0.0},
    "lasso": {"l1_ratio": 1.0},
    "free": {"l1_ratio": 1.0, "penalty_factors": np.array([0, 1, 2, 0, 1.0])},
    "bounded": {"l1_ratio": 0.5, "bounds": (np.full(5, -0.05), np.full(5, 0.1))},
}


@pytest.mark.parametrize("name", PENALTIES)
@pytest.mark.parametrize(("is_efron", "late"), [(True, True), (False, False)])
def test_the_optimum_is_that_of_a_convex_solver_and_the_gap_a_true_bound(is_efron, late, name):
    random, options, alpha = np.random.default_rng(4), PENALTIES[name], 0.03
    y, weight, offset = outcomes(random, 40, late, 8), random.uniform(0.5, 2, 40), random.random(40)
    X = random.normal(size=(40, 5)) * (random.random((40, 5)) < 0.6)
    coef, ratio, strength = cp.Variable(5), options["l1_ratio"], alpha * weight.sum()
    size = options.get("penalty_factors", np.ones(5)) @ (
        ratio * cp.abs(coef) + (1 - ratio) / 2 * cp.square(coef)
    )
    objective = (
        written_out(y, weight, is_efron, X @ coef + offset, cp.log_sum_exp) + strength * size
    )
    lower, upper = options.get("bounds", (-100, 100))
    least = cp.Problem(cp.Minimize(objective), [lower <= coef, coef <= upper]).solve(cp.CLARABEL)

    given = np.maximum(y[:, [2, 1, 0]], -1)
    for matrix in (X, sparse.csr_array(X)):
        fit = CoxRegression(alpha, ties="efron" if is_efron else "breslow", **options)
        coef.value = fit.fit(matrix, given, weight, offset=offset, strata=y[:, 3]).coef_
        assert fit.gap_ <= 1e-6
        assert objective.value == pytest.approx(least, rel=1e-6)

    penalty = Model(Cox(is_efron), fit_intercept=False, **options).penalty(np.ones(5))
    loss = Cox(is_efron).loss(y.T.reshape(1, -1), weight[None])
    design, control = Dense(np.vstack([X.T, np.zeros(40)])), Control(1e-6, 1, new_halt())
    dual_points = DualPoints(Problem(design, loss, offset[None], penalty, control, np.zeros(1)))
    for error in np.geomspace(1e-5, 10, 30):
        coef.value = np.clip(fit.coef_ + error * random.normal(size=5), lower, upper)
        wrong, dual = np.append(coef.value, 0)[None], random.normal(size=(1, 40))
        (gap,), _, (primal,), _ = dual_points.gap(np.array([strength]), wrong, dual)
        assert primal == pytest.approx(objective.value)
        assert primal * (1 - gap) <= least * (1 + 1e-7)
