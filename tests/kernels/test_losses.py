"""One suite of properties for every loss."""

import numpy as np
import pytest
from scipy.special import logsumexp

from regtune.kernels.losses.multinomial import Multinomial
from regtune.kernels.vectors import exp_negative, log_sum
from regtune.model import LOSSES

DEFINITIONS = {
    "squared": lambda y, f: (y - f) ** 2 / 2,
    "logistic": lambda y, f: np.logaddexp(0, -y * f),
    "squared_hinge": lambda y, f: np.maximum(1 - y * f, 0) ** 2,
    "hinge": lambda y, f: np.maximum(1 - y * f, 0),
    "multinomial": lambda y, f: logsumexp(f := f.reshape(y.shape), axis=0) - (y * f).sum(axis=0),
}
every_loss = pytest.mark.parametrize("name", [*LOSSES, "multinomial"])


def make_loss(name):
    random = np.random.default_rng(0)
    weight = random.choice([0, 0.5, 2], 37)
    if name == "multinomial":
        loss = Multinomial(np.eye(3)[:, random.integers(3, size=37)], weight)
    else:
        loss = LOSSES[name](random.choice([-1.0, 1.0], 37, p=[0.3, 0.7]), weight)
    return loss, *random.normal(0, 2, (2, loss.y.size))


def derive(loss, f):
    residual, curvature = np.empty((2, len(f)))
    loss.derive(f, residual, curvature)
    return residual, curvature


@every_loss
@pytest.mark.parametrize("scale", [1, 1e3])
def test_the_value_follows_the_definition(name, scale):
    loss, f, _ = make_loss(name)
    expected = loss.weight @ DEFINITIONS[name](loss.y, scale * f)
    assert loss.value(scale * f) == pytest.approx(expected, rel=1e-13)


@every_loss
def test_the_derivatives_match_finite_differences(name):
    loss, f, direction = make_loss(name)
    (residual, curvature), step = derive(loss, f), 1e-6 * direction
    bent = np.empty(len(f))
    loss.curve(curvature, step, bent)
    change = (derive(loss, f - step)[0] - derive(loss, f + step)[0]) / 2
    np.testing.assert_allclose(bent, change, atol=1e-13)
    if name != "hinge":  # Its derivatives are those of a smoothed hinge.
        fall = (loss.value(f - step) - loss.value(f + step)) / 2
        assert residual @ step == pytest.approx(fall, rel=1e-6)


@every_loss
def test_any_confined_dual_point_gives_a_lower_bound_and_the_residual_a_tight_one(name):
    loss, f, dual = make_loss(name)
    loss.confine(dual)
    assert loss.reach(dual) == pytest.approx(1)
    for scale in (1.0, 0.3):
        assert loss.dual_value(dual, scale) <= loss.value(f) + scale * dual @ f
    residual = loss.weight * loss.y * (loss.y * f < 1) if name == "hinge" else derive(loss, f)[0]
    assert loss.dual_value(residual, 1.0) == pytest.approx(loss.value(f) + residual @ f, rel=1e-12)


@every_loss
def test_no_constant_beats_the_best_constant(name):
    loss, _, nudges = make_loss(name)
    best = np.atleast_1d(loss.best_constant())
    for nudge in 0.01 * nudges[:12].reshape(-1, len(best)):
        assert loss.value(best.repeat(37)) <= loss.value((best + nudge).repeat(37))


def test_the_vectorizable_exp_and_log_are_accurate():
    x = np.geomspace(1e-200, 690, 500)
    np.testing.assert_allclose([exp_negative(each) for each in x.tolist()], np.exp(-x), rtol=1e-13)
    np.testing.assert_allclose([log_sum(1.0, each) for each in x.tolist()], np.log1p(x), rtol=1e-14)
    np.testing.assert_allclose([log_sum(0.0, each) for each in x.tolist()], np.log(x), rtol=1e-14)
