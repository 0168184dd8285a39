"""One suite of properties for every loss."""

import pickle

import numpy as np
import pytest
from scipy.special import kl_div, logsumexp, xlogy

from regtune.families import (
    gamma,
    hinge,
    insensitive,
    logistic,
    multinomial,
    negative_binomial,
    poisson,
    quantile,
    squared,
    tweedie,
)
from regtune.solvers.objective import RowLine
from regtune.solvers.smoothing import AugmentedLagrangian, _SmoothedLine

N_LANES, N_ROWS = 3, 37
EVERY = np.ones(N_LANES, dtype=bool)


def signs(random):
    return random.choice([-1.0, 1.0], (1, N_ROWS), p=[0.3, 0.7])


def numbers(random):
    return random.normal(1, 2, (1, N_ROWS))


def claims(random):
    return random.gamma(2, size=(1, N_ROWS)) * random.poisson(1, N_ROWS)


def half_tweedie(p):
    def loss(y, f):
        terms = y ** (2 - p) / (1 - p) / (2 - p), y * np.exp((1 - p) * f) / (p - 1)
        return sum(terms) + np.exp((2 - p) * f) / (2 - p)

    return tweedie.Tweedie(p), claims, loss


def half_negative_binomial(dispersion):
    def loss(y, f):
        size = 1 / dispersion
        return xlogy(y, y) - y * f - (y + size) * np.log((y + size) / (np.exp(f) + size))

    return negative_binomial.NegativeBinomial(dispersion), claims, loss


#: The family, a draw of its (columns, rows) targets, and its loss for each row.
FAMILIES = {
    "squared": (squared.Squared(), signs, lambda y, f: (y - f) ** 2 / 2),
    "logistic": (logistic.Logistic(), signs, lambda y, f: np.logaddexp(0, -y * f)),
    "proportions": (
        logistic.Logistic(),
        lambda random: random.integers(5, size=(1, N_ROWS)) / 2 - 1,
        lambda y, f: (1 + y) / 2 * np.logaddexp(0, -f) + (1 - y) / 2 * np.logaddexp(0, f),
    ),
    "poisson": (
        poisson.Poisson(),
        lambda random: random.poisson(1.5, (1, N_ROWS)) / 2,
        lambda y, f: kl_div(y, np.exp(f)),
    ),
    "gamma": (
        gamma.Gamma(),
        lambda random: random.gamma(2, size=(1, N_ROWS)),
        lambda y, f: f - np.log(y) + y * np.exp(-f) - 1,
    ),
    **{f"tweedie_{power}": half_tweedie(power) for power in (1.02, 1.5, 1.98)},
    **{f"negative_binomial_{each}": half_negative_binomial(each) for each in (0.01, 0.7, 30)},
    "quantile": (
        quantile.Quantile(0.8),
        numbers,
        lambda y, f: np.maximum(0.8 * (y - f), 0.2 * (f - y)),
    ),
    "insensitive": (
        insensitive.Insensitive(0.7),
        numbers,
        lambda y, f: np.maximum(abs(y - f) - 0.7, 0),
    ),
    "squared_insensitive": (
        insensitive.SquaredInsensitive(0.7),
        numbers,
        lambda y, f: np.maximum(abs(y - f) - 0.7, 0) ** 2,
    ),
    "squared_hinge": (hinge.SquaredHinge(), signs, lambda y, f: np.maximum(1 - y * f, 0) ** 2),
    "hinge": (hinge.Hinge(), signs, lambda y, f: np.maximum(1 - y * f, 0)),
    "multinomial": (
        multinomial.Multinomial(),
        lambda random: 2 * np.eye(3)[:, random.integers(3, size=N_ROWS)] - 1,
        lambda y, f: logsumexp(f, axis=0) - ((y > 0) * f).sum(axis=0),
    ),
}
every_loss = pytest.mark.parametrize("name", FAMILIES)


def make_loss(name):
    (family, draw, _), random = FAMILIES[name], np.random.default_rng(0)
    y = np.array([draw(random).ravel() for _ in range(N_LANES)])
    loss = family.loss(y, random.choice([0, 0.5, 2], (N_LANES, N_ROWS)))
    return loss, *random.normal(0, 2, (2, *y.shape))


def defined_value(name, loss, f):
    y, f = (array.reshape(N_LANES, -1, N_ROWS) for array in (loss.y, f))
    losses = [FAMILIES[name][2](*lane).ravel() for lane in zip(y, f, strict=True)]
    return np.vecdot(loss.weight, losses)


def differentiable(loss):
    """The loss, or what Newton's method takes in its place."""
    if loss.family.is_smooth:
        return loss
    smoothed = AugmentedLagrangian(loss)
    smoothed.sigma[:] = 1.0  # So that many rows are curved.
    return smoothed


@every_loss
@pytest.mark.parametrize("scale", [1, 10])
def test_the_value_follows_the_definition(name, scale):
    loss, f, _ = make_loss(name)
    expected = defined_value(name, loss, scale * f)
    for each in (loss, differentiable(loss)):
        np.testing.assert_allclose(each.at(scale * f).value, expected, rtol=1e-13)


@every_loss
def test_a_loss_has_no_state(name):
    loss, f, dual = make_loss(name)
    before = {key: pickle.dumps(value) for key, value in vars(loss).items()}
    point = loss.at(f)
    loss.project(dual, point)
    loss.conjugate(dual, np.ones(N_LANES), point, EVERY)
    assert {key: pickle.dumps(vars(loss)[key]) for key in before} == before


@every_loss
def test_far_out_everything_is_finite_and_a_row_without_weight_has_no_effect(name):
    loss, f, _ = make_loss(name)
    is_idle = np.tile(loss.weight == 0, f.shape[1] // N_ROWS)
    for each in (loss, differentiable(loss)):
        np.testing.assert_array_equal(
            each.at(np.where(is_idle, 1e6 * f, f)).value, each.at(f).value
        )
        far = each.at(1e3 * f)
        assert np.isfinite([far.gradient, far.hessian.entries]).all()
        assert (far.value >= np.minimum(defined_value(name, loss, 10 * f), 1e100)).all()


@every_loss
def test_the_derivatives_match_finite_differences(name):
    loss, f, direction = make_loss(name)
    step = 1e-6 * direction
    before, point, after = map(differentiable(loss).at, (f - step, f, f + step))
    change = (after.gradient - before.gradient) / 2
    np.testing.assert_allclose(point.hessian.times(step), change, rtol=1e-7, atol=1e-13)
    rise = (defined_value(name, loss, f + step) - defined_value(name, loss, f - step)) / 2
    np.testing.assert_allclose(np.vecdot(loss.at(f).gradient, step), rise, rtol=1e-6)


@every_loss
def test_a_line_search_is_told_the_slope_and_the_curvature_along_its_line(name):
    loss, f, change = make_loss(name)
    is_smooth, loss, length = loss.family.is_smooth, differentiable(loss), np.array([0, 0.3, 1])
    there = loss.at(f + length[:, None] * change)
    start = loss, loss.at(f), change
    line = RowLine(*start) if is_smooth else _SmoothedLine(*start, damping=None)
    np.testing.assert_allclose(line.slope(length, EVERY), np.vecdot(there.gradient, change))
    np.testing.assert_allclose(line.curvature(), np.vecdot(change, there.hessian.times(change)))


@every_loss
def test_any_projected_dual_point_gives_a_lower_bound_and_the_gradient_a_tight_one(name):
    loss, f, dual = make_loss(name)
    value, point = defined_value(name, loss, f), loss.at(f)
    loss.project(dual, point)
    np.testing.assert_allclose(loss.feasible_scale(dual), 1)
    for scale in (1.0, 0.3):
        bound = -loss.conjugate(dual, np.full(N_LANES, scale), point, EVERY)
        assert (bound <= value + scale * np.vecdot(dual, f)).all()
    bound = -loss.conjugate(-point.gradient, np.ones(N_LANES), point, EVERY)
    np.testing.assert_allclose(bound, value - np.vecdot(point.gradient, f), rtol=1e-12)


@every_loss
def test_no_constant_beats_the_best_constant(name):
    loss, _, nudges = make_loss(name)
    best = loss.best_constant()
    least = defined_value(name, loss, best.repeat(N_ROWS, axis=1))
    for k in range(12):
        other = best + 0.01 * nudges[:, k : k + best.shape[1]]
        assert (least <= defined_value(name, loss, other.repeat(N_ROWS, axis=1)) + 1e-12).all()
