"""What every penalty promises a solver, against its definition in CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from regtune.families.squared import Squared
from regtune.model import Model

GROUPS = np.array([0, 1, 0, 2, 1, 0, 2, 0])
SCALES = np.array([1, 3, 0.5, 1, 1, 2, 1, 0.2])
FACTORS = np.array([1, 2, 1, 1, 0.5, 1, 1, 1])
STRENGTH = np.array([0.7])
NORMS = {
    "lasso": {},
    "groups": {"groups": GROUPS},
    "sparse groups": {"groups": GROUPS, "within_groups": 0.4},
    "nearly a lasso": {"groups": GROUPS, "within_groups": 0.99},
}


@pytest.fixture(params=NORMS)
def norm(request):
    return NORMS[request.param]


def penalty_of(norm, l1_ratio):
    """On the columns alone, without the intercept."""
    model = Model(Squared(), l1_ratio, penalty_factors=FACTORS, **norm)
    return model.penalty(SCALES).take(np.arange(8))


def defined(norm, l1_ratio, coef):
    weighted = cp.multiply(FACTORS * SCALES, coef)
    share = norm.get("within_groups", 0) if norm else 1
    members = [g == GROUPS for g in range(3)]
    groups = sum(np.sqrt(each.sum()) * cp.norm(weighted[each]) for each in members)
    ridge = FACTORS @ cp.square(cp.multiply(SCALES, coef)) / 2
    return l1_ratio * (share * cp.norm1(weighted) + (1 - share) * groups) + (1 - l1_ratio) * ridge


def solve(objective, *constraints):
    return cp.Problem(objective, constraints).solve("CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9)


@pytest.mark.parametrize("l1_ratio", [1, 0.6])
@pytest.mark.parametrize("seed", range(3))
def test_the_prox_its_optimality_and_the_conjugate(norm, l1_ratio, seed):
    random = np.random.default_rng(seed)
    penalty = penalty_of(norm, l1_ratio)
    point = random.normal(0, 1.2, (1, 8))
    metric = random.uniform(0.3, 3, (1, 8))
    variable = cp.Variable(8)
    omega = defined(norm, l1_ratio, variable)
    solve(cp.Minimize(STRENGTH[0] * omega + metric[0] @ cp.square(variable - point[0]) / 2))
    coef = penalty.prox(point, STRENGTH, metric)
    assert_allclose(coef[0], variable.value, atol=1e-4)
    variable.value = coef[0]
    assert penalty.value(coef)[0] == pytest.approx(omega.value)

    gradient = metric * (coef - point)
    assert_allclose(penalty.violation(coef, gradient, STRENGTH), 0, atol=1e-5)
    assert np.abs(penalty.violation(0.9 * coef, 1.1 * gradient, STRENGTH)).max() > 0.01
    # Fenchel and Young's inequality is tight at the optimum.
    conjugate = penalty.conjugate(-gradient, coef, STRENGTH)
    assert conjugate.scale[0] == pytest.approx(1, abs=1e-5)
    assert conjugate.value + STRENGTH * omega.value == pytest.approx(-gradient @ coef[0], 1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_dual_norm_is_the_support_function_of_the_unit_ball(norm, seed):
    correlation = np.random.default_rng(seed).normal(size=(1, 8))
    variable = cp.Variable(8)
    expected = solve(cp.Maximize(correlation[0] @ variable), defined(norm, 1, variable) <= 1)
    assert penalty_of(norm, 1).dual_norms(correlation).max() == pytest.approx(expected, 1e-7)


def test_under_a_ridge_the_conjugate_is_an_upper_bound_at_any_point(norm):
    correlation, coef = np.random.default_rng(0).normal(0, 2, (2, 1, 8))
    variable = cp.Variable(8)
    omega = defined(norm, 0.6, variable)
    exact = solve(cp.Maximize(correlation[0] @ variable - STRENGTH[0] * omega))
    assert penalty_of(norm, 0.6).conjugate(correlation, coef, STRENGTH).value >= exact - 1e-7


def test_the_face_has_the_gradient_and_the_hessian_off_the_kinks(norm):
    penalty = penalty_of(norm, 0.6)
    coef, direction = np.random.default_rng(0).normal(size=(2, 1, 8))
    coef[0, [0, 3, 6]] = 0
    face = penalty.face(coef, STRENGTH)
    step = 1e-4 * direction * face.is_free
    below, at, above = (STRENGTH * penalty.value(coef + k * step) for k in (-1, 0, 1))
    assert (above - below) / 2 == pytest.approx(np.vecdot(face.gradient, step), 1e-6)
    assert above - 2 * at + below == pytest.approx(np.vecdot(face.times(step), step), 1e-4)
