"""One suite of properties for every loss."""

import numpy as np
import pytest
from scipy.special import kl_div, logsumexp

from regtune.families import (
    gamma,
    hinge,
    insensitive,
    logistic,
    multinomial,
    poisson,
    quantile,
    squared,
    tweedie,
)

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


def derive(loss, f):
    loss.value_at(f)
    return loss.residual.copy(), loss.curvature.copy()


@every_loss
@pytest.mark.parametrize("scale", [1, 10])
def test_the_value_follows_the_definition(name, scale):
    loss, f, _ = make_loss(name)
    expected = defined_value(name, loss, scale * f)
    np.testing.assert_allclose(loss.value_at(scale * f), expected, rtol=1e-13)


@every_loss
def test_far_out_everything_is_finite_and_a_row_without_weight_has_no_effect(name):
    loss, f, _ = make_loss(name)
    value = loss.value_at(f).copy()
    is_idle = np.tile(loss.weight == 0, f.shape[1] // N_ROWS)
    np.testing.assert_array_equal(loss.value_at(np.where(is_idle, 1e6 * f, f)), value)
    assert np.isfinite(derive(loss, 1e3 * f)).all()
    assert (loss.value >= np.minimum(defined_value(name, loss, 10 * f), 1e100)).all()


@every_loss
def test_the_derivatives_match_finite_differences(name):
    loss, f, direction = make_loss(name)
    (residual, curvature), step = derive(loss, f), 1e-6 * direction
    change = (derive(loss, f - step)[0] - derive(loss, f + step)[0]) / 2
    np.testing.assert_allclose(loss.curve(curvature, step), change, rtol=1e-7, atol=1e-13)
    if FAMILIES[name][0].is_smooth:  # The derivatives of the others are those of a smoothed loss.
        fall = (defined_value(name, loss, f - step) - defined_value(name, loss, f + step)) / 2
        np.testing.assert_allclose(np.vecdot(residual, step), fall, rtol=1e-6)


@every_loss
def test_a_line_search_is_told_the_slope_and_the_curvature_along_its_line(name):
    loss, f, change = make_loss(name)
    length = np.array([0.0, 0.3, 1.0])
    residual, curvature = derive(loss, f + length[:, None] * change)
    pull, bend = loss.derive(f, change, length, EVERY)
    np.testing.assert_allclose(pull, np.vecdot(residual, change))
    np.testing.assert_allclose(bend(), np.vecdot(change, loss.curve(curvature, change)))


@every_loss
def test_any_confined_dual_point_gives_a_lower_bound_and_the_residual_a_tight_one(name):
    loss, f, dual = make_loss(name)
    value = defined_value(name, loss, f)
    loss.confine(dual)
    np.testing.assert_allclose(loss.reach(dual), 1)
    for scale in (1.0, 0.3):
        bound = loss.dual_value(dual, np.full(N_LANES, scale), EVERY)
        assert (bound <= value + scale * np.vecdot(dual, f)).all()
    is_smooth = FAMILIES[name][0].is_smooth
    residual = derive(loss, f)[0] if is_smooth else subgradient(name, loss, f)
    bound = loss.dual_value(residual, np.ones(N_LANES), EVERY)
    np.testing.assert_allclose(bound, value + np.vecdot(residual, f), rtol=1e-12)


def subgradient(name, loss, f):
    """Of a loss that is linear in pieces with slopes of few digits, away from its kinks."""
    define = FAMILIES[name][2]
    return loss.weight * np.round((define(loss.y, f - 1e-6) - define(loss.y, f + 1e-6)) / 2e-6, 4)


@every_loss
def test_no_constant_beats_the_best_constant(name):
    loss, _, nudges = make_loss(name)
    best = loss.best_constant()
    least = defined_value(name, loss, best.repeat(N_ROWS, axis=1))
    for k in range(12):
        other = best + 0.01 * nudges[:, k : k + best.shape[1]]
        assert (least <= defined_value(name, loss, other.repeat(N_ROWS, axis=1)) + 1e-12).all()
