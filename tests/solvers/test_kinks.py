"""Single methods for a loss with kinks, with no other to take over, against CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes

from regtune.data.matrices import Dense, Sparse
from regtune.families.insensitive import Insensitive
from regtune.families.quantile import Quantile
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.solvers import plan, smoothing
from regtune.solvers.control import Control, new_halt
from regtune.solvers.dual.descent import dual_descent_path
from regtune.solvers.dual.pivots import dual_pivots_path
from regtune.solvers.problem import Problem
from regtune.solvers.trace import Trace


def make_problem(matrix, loss, l1, l2, tol, max_iter=1000, offset=None):
    penalty, control = ElasticNetPenalty.unbounded(l1, l2), Control(tol, max_iter, new_halt())
    return Problem(matrix, loss, offset, penalty, control, floor=np.zeros(len(loss.y)))


def test_a_fit_at_the_greatest_sharpness_still_moves_along_a_nearly_flat_edge(monkeypatch):
    """As a fit is, now and then, before its last pivot."""
    monkeypatch.setattr(smoothing, "FIRST_SIGMA", 1e9)
    X, y = (part[:332] for part in load_diabetes(return_X_y=True))
    X, l1 = np.c_[X, np.ones(len(X))], np.append(np.ones(10), 0.0)
    strengths = np.geomspace(1, 1e-3, 100)
    trace = Trace.starting(strengths[None], np.zeros((1, 11)), np.zeros((1, len(y))))

    loss = Quantile(0.5).loss(y[None], np.ones((1, len(y))))
    problem = make_problem(Dense(X.T.copy()), loss, l1, 0 * l1, tol=1e-6)
    (newton,) = plan.choose_methods(problem, trace).methods
    with np.errstate(all="ignore"):  # As every fit runs.
        newton.run(problem, trace)

    assert trace.gaps.max() <= 1e-6
    coef = cp.Variable(11)
    objective = cp.norm1(y - X @ coef) / 2 + strengths[-1] * cp.norm1(coef[:-1])
    optimum = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    coef.value = trace.coefs[0, -1]
    assert objective.value == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("storage", ["dense", "sparse", "very sparse"])
@pytest.mark.parametrize("shape", [(120, 40), (50, 300)])
@pytest.mark.parametrize("n_free", [0, 1, 2])
def test_pivots_alone_follow_each_lanes_own_path(storage, shape, n_free):
    rng, (n_rows, width) = np.random.default_rng(0), shape
    X = rng.normal(size=shape) * (rng.random(shape) < (0.03 if storage == "very sparse" else 0.5))
    X, y = np.c_[X, np.ones(n_rows)], X[:, :9].sum(axis=1) + rng.normal(3, size=(3, n_rows))
    matrix = Dense(X.T.copy()) if storage == "dense" else Sparse(sparse.csr_array(X[:, :-1]), 1.0)
    weight, offset = rng.integers(0, 4, y.shape) / 2, rng.normal(size=y.shape)
    l2 = rng.uniform(0.5, 2, (3, width + 1))
    l2[:, [-1, 0][:n_free]] = 0.0
    strengths = np.array([[1.0], [0.8], [1.3]]) * [1e3, 500, 2, 1, 0.02]
    trace = Trace.starting(strengths, np.zeros(l2.shape), np.zeros(y.shape))

    loss = Insensitive(0.2).loss(y, weight)
    dual_pivots_path(make_problem(matrix, loss, 0 * l2, l2, tol=1e-8, offset=offset), trace)

    assert (trace.position == 5).all()
    for lane, point in [(0, 0), (1, 2), (2, 4)]:
        coef = cp.Variable(width + 1)
        loss = weight[lane] @ cp.pos(cp.abs(y[lane] - offset[lane] - X @ coef) - 0.2)
        objective = loss + strengths[lane, point] / 2 * l2[lane] @ cp.square(coef)
        optimum = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
        coef.value = trace.coefs[lane, point]
        assert objective.value == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("strength", [1e-2, 1e-4])
@pytest.mark.parametrize("seed", range(5))
def test_pivots_alone_give_the_shortest_interpolant_to_the_tolerance(strength, seed):
    rng = np.random.default_rng(seed)
    X, y, l2 = rng.random((20, 60)), rng.normal(size=20), np.append(np.ones(60), 0.0)
    trace = Trace.starting(np.array([[strength]]), np.zeros((1, 61)), np.zeros((1, 20)))

    matrix = Dense(np.r_[X.T, np.ones((1, 20))])
    loss = Insensitive(0.0).loss(y[None], np.ones((1, 20)))
    dual_pivots_path(make_problem(matrix, loss, 0 * l2, l2, tol=1e-8), trace)

    coef = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ y
    assert trace.coefs[0, 0] == pytest.approx([*coef, np.mean(y - X @ coef)], abs=1e-7)


@pytest.mark.parametrize("intercept_l2", [0.0, 1.0])
def test_dual_descent_alone_finishes_with_about_as_many_columns_as_rows(intercept_l2):
    rng, n_rows, length = np.random.default_rng(0), 600, 12
    words = (n_rows * rng.random(n_rows * length) ** 2).astype(int)
    places = np.arange(n_rows).repeat(length), words
    X = sparse.csr_array((rng.random(len(words)) / 2, places), (n_rows, n_rows))
    y = rng.normal(size=(1, n_rows))
    l2 = np.append(np.ones(n_rows), intercept_l2)
    strengths = np.geomspace(10, 0.03, 8)
    trace = Trace.starting(strengths[None], np.zeros((1, len(l2))), np.zeros(y.shape))

    loss = Insensitive(0.1).loss(y, np.ones(y.shape))
    # That is 2,000 passes at each strength. Without momentum the last needs up to 9,000.
    problem = make_problem(Sparse(X, 1.0), loss, 0 * l2, l2, tol=1e-6, max_iter=200)
    dual_descent_path(problem, trace)

    assert trace.position == len(strengths)
    coef = cp.Variable(len(l2))
    loss = cp.sum(cp.pos(cp.abs(y[0] - X @ coef[:-1] - coef[-1]) - 0.1))
    objective = loss + strengths[-1] / 2 * l2 @ cp.square(coef)
    optimum = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    coef.value = trace.coefs[0, -1]
    assert objective.value == pytest.approx(optimum, rel=1e-6)
