import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_iris

from benchmarks.datasets import correlated
from benchmarks.duality import Objective

C = 0.7
X, RESPONSE = correlated(60, 8, 3)
MODELS = [
    (loss, penalty) for loss in ("squared", "logistic", "squared_hinge") for penalty in ("l1", "l2")
]


def solve(objective):
    coef, intercept = cp.Variable(X.shape[1]), cp.Variable()
    f = X @ coef + intercept
    margin = cp.multiply(objective.y, f)
    losses = {
        "squared": cp.square(objective.y - f) / 2,
        "logistic": cp.logistic(-margin),
        "squared_hinge": cp.square(cp.pos(1 - margin)),
        "hinge": cp.pos(1 - margin),
    }
    penalized = cp.hstack([coef, intercept]) if objective.penalize_intercept else coef
    size = cp.norm1(penalized) if objective.penalty == "l1" else cp.sum_squares(penalized) / 2
    problem = cp.Problem(cp.Minimize(C * cp.sum(losses[objective.loss]) + size))
    problem.solve(cp.CLARABEL, tol_gap_rel=1e-11, tol_gap_abs=1e-11)
    return problem.value, coef.value, float(intercept.value)


@pytest.mark.parametrize("penalize_intercept", [False, True])
@pytest.mark.parametrize(("loss", "penalty"), [*MODELS, ("hinge", "l2")])
def test_the_bound_is_tight_at_the_optimum_and_true_anywhere(loss, penalty, penalize_intercept):
    y = RESPONSE + 1 if loss == "squared" else np.sign(RESPONSE + 1)
    objective = Objective(X, y, loss, penalty, penalize_intercept)
    optimum, coef, intercept = solve(objective)
    assert objective.primal(C, coef, intercept) == pytest.approx(optimum, rel=1e-8)
    assert objective.lower_bound(C, coef, intercept) == pytest.approx(optimum, rel=1e-5)

    rng = np.random.default_rng(0)
    for scale in np.logspace(-5, 1, 20):
        noise = scale * rng.standard_normal(len(coef) + 1)
        bound = objective.lower_bound(C, coef + noise[1:], intercept + noise[0])
        assert bound <= optimum * (1 + 1e-9)


def test_the_bound_is_tight_with_many_rows_on_the_kink():
    sepals, species = load_iris(return_X_y=True)
    objective = Objective(sepals[:, :2], np.where(species == 1, 1.0, -1.0), "hinge", "l2", True)
    optimum = 32.255062113304135, np.array([0, -2.5]), 6.75
    assert objective.lower_bound(*optimum) == pytest.approx(objective.primal(*optimum), rel=1e-8)
