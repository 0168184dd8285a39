"""Every solver against Clarabel: it reaches the optimum, and its gap bounds the distance to it."""

import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

from regtune import Lasso, LinearSVC, fit_path, tune
from regtune.common import routes
from regtune.solvers import plan
from tests.solvers.oracle import LOSSES, Oracle, make_data, make_estimator

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")

MODELS = [
    (loss, ratio) for loss in LOSSES for ratio in (0, 0.5, 1) if ratio != 0.5 or "hinge" not in loss
]
every_model = pytest.mark.parametrize(("loss", "l1_ratio"), MODELS)
every_storage = pytest.mark.parametrize("storage", ["dense", "sparse"])


def check_certificates(estimator, X, y, weight=None):
    oracle = Oracle(estimator, X, y, weight)
    fitted = clone(estimator).fit(X, y, weight)
    assert fitted.gap_ <= 1e-6
    assert -1e-6 <= oracle.excess(fitted) <= fitted.gap_ + 1e-12
    for early_stop in ({"tol": 0.05}, {"max_iter": 1}):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            rough = clone(estimator).set_params(**early_stop).fit(X, y, weight)
        assert oracle.excess(rough) <= rough.gap_ + 1e-12


@every_model
@pytest.mark.parametrize(
    ("shape", "storage"),
    [
        ("tall", "dense"),
        ("tall", "sparse"),
        ("wide", "dense"),
        ("wide", "sparse"),
        ("words", "sparse"),
    ],
)
def test_the_gap_bounds_the_distance_to_the_optimum(loss, l1_ratio, shape, storage):
    check_certificates(make_estimator(loss, l1_ratio, 0.3), *make_data(loss, shape, storage))


@every_model
@every_storage
@pytest.mark.parametrize("positive", [False, True])
def test_also_with_weights_scaling_and_unpenalized_columns(loss, l1_ratio, storage, positive):
    X, y = make_data(loss, "tall", storage, seed=1)
    weight = np.random.default_rng(1).integers(0, 4, len(y)) * 0.7
    options = {"penalty_factors": np.array([0, 0, 1, 2, 0.5, 1]), "positive": positive}
    check_certificates(make_estimator(loss, l1_ratio, 2, standardize=True, **options), X, y, weight)


@every_model
def test_also_without_an_intercept(loss, l1_ratio):
    estimator = make_estimator(loss, l1_ratio, 1, fit_intercept=False)
    check_certificates(estimator, *make_data(loss, "tall", "dense"))


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize(("shape", "storage"), [("tall", "dense"), ("words", "sparse")])
def test_also_with_a_penalized_intercept(loss, penalty, shape, storage):
    estimator = LinearSVC(penalty, loss, penalize_intercept=True, intercept_scaling=0.5)
    check_certificates(estimator, *make_data(loss, shape, storage))


@every_model
@every_storage
def test_the_methods_for_large_problems_need_no_rescue(loss, l1_ratio, storage, monkeypatch):
    """On data this small, factoring would otherwise be chosen, or mend their faults unseen."""
    methods = plan._methods
    monkeypatch.setattr(plan, "_methods", lambda *arguments: methods(*arguments)[:1])
    for route in (routes.LARGE_FACTOR, routes.DENSE_COPY, routes.ROTATED_ROWS):
        monkeypatch.setattr(route, "limit", -np.inf)
    X, y = make_data(loss, "wide", storage, seed=2)
    factors = np.random.default_rng(2).uniform(0.5, 2, X.shape[1]) * (np.arange(X.shape[1]) > 0)
    check_certificates(make_estimator(loss, l1_ratio, 1, penalty_factors=factors), X, y)


@every_model
def test_large_factors_need_no_rescue_either(loss, l1_ratio, monkeypatch):
    monkeypatch.setattr(routes.FACTORING_COST, "limit", np.inf)
    monkeypatch.setattr(routes.PIVOTED_COLUMNS, "limit", np.inf)
    monkeypatch.setattr(routes.DENSE_COPY, "limit", -np.inf)
    X, y = make_data(loss, "wide", "sparse", seed=4)
    estimator = make_estimator(loss, l1_ratio, 0.05)
    fitted = estimator.fit(X, y)
    assert Oracle(estimator, X, y).excess(fitted) <= fitted.gap_ + 1e-12 <= 1e-6


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "squared_hinge", "hinge"])
def test_a_wide_ridge_keeps_its_digits_in_the_span_of_the_rows(loss, monkeypatch):
    X, y = make_data(loss, "wide", "dense", seed=5)
    X[:, 7] *= 1e6
    factors = np.random.default_rng(5).uniform(0.5, 2, X.shape[1]) * (np.arange(X.shape[1]) != 1)
    estimator = make_estimator(loss, 0, 1, penalty_factors=factors, tol=1e-10)
    rotated = clone(estimator).fit(X, y)
    monkeypatch.setattr(routes.ROTATED_ROWS, "limit", -np.inf)
    np.testing.assert_allclose(rotated.coef_, estimator.fit(X, y).coef_, atol=1e-5)


def test_a_hinge_intercept_that_is_not_unique_is_the_middle_of_its_interval():
    X, y = np.array([[0.0], [1.0], [2.0], [7.0]]), np.array([0, 0, 1, 1])
    fitted = LinearSVC(loss="hinge", C=1e-3, tol=1e-12).fit(X, y)
    # Every row is inside the margin, so β = C Σ y x, and b may lie in [−1, 1 − 7β].
    assert (fitted.coef_.item(), fitted.intercept_.item()) == pytest.approx((0.008, -0.028))


@every_model
@pytest.mark.parametrize(("shape", "storage"), [("wide", "dense"), ("words", "sparse")])
def test_a_long_path_is_optimal_in_the_middle_and_at_the_end(loss, l1_ratio, shape, storage):
    X, y = make_data(loss, shape, storage, seed=3)
    path = fit_path(make_estimator(loss, l1_ratio, 1), X, y, grid=40)
    assert path.gap.max() <= 1e-6
    for k in (20, 39):
        assert Oracle(path.estimator(k), X, y).excess(path.estimator(k)) <= path.gap[k] + 1e-12


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_svms_converge_on_unscaled_columns_at_large_c(loss, penalty):
    X, y = make_data(loss, "tall", "dense")
    X = X * [1, 1e3, 1e-2, 1, 30, 1] + [0, 0, 5, 200, 0, 0]
    fitted = LinearSVC(penalty, loss, C=1e4).fit(X, y)
    assert Oracle(fitted, X, y).excess(fitted) <= fitted.gap_ + 1e-12 <= 1e-6


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_column_in_huge_units_does_not_defeat_the_l1_certificate(loss):
    """Its penalty is negligible, so the same column in small units, left free, is the oracle."""
    X, y = make_data(loss, "tall", "dense")
    free = make_estimator(loss, 1, 0.05, penalty_factors=np.array([0, 1, 1, 1, 1, 1]))
    fitted = make_estimator(loss, 1, 0.05).fit(X * [1e12, 1, 1, 1, 1, 1], y)
    fitted.coef_[..., 0] *= 1e12
    assert Oracle(free, X, y).excess(fitted) <= fitted.gap_ + 1e-12 <= 1e-6


def test_missing_tol_gives_one_warning_with_the_gap_and_a_remedy():
    X, y = make_data("hinge", "tall", "dense")
    with pytest.warns(ConvergenceWarning, match=r"gap reached is \d.*raise max_iter") as caught:
        path = fit_path(LinearSVC(loss="hinge", max_iter=2), X, y, grid=10)
    assert len(caught) == 1
    assert f"{path.gap.max():.1e}" in str(caught[0].message)


@pytest.mark.parametrize("bounds", [(-np.inf, 0), (0, np.inf)])
def test_screening_misses_no_column_that_may_move_only_one_way(bounds, monkeypatch):
    random = np.random.default_rng(3)
    X = random.normal(size=(60, 2000))
    y = X[:, :40] @ random.normal(size=40)
    screened = fit_path(Lasso(bounds=bounds), X, y, grid=4)
    monkeypatch.setattr(routes.UNSCREENED, "limit", np.inf)
    whole = fit_path(Lasso(bounds=bounds), X, y, grid=4)
    assert whole.n_nonzero[-1] > 40
    np.testing.assert_allclose(screened.coef, whole.coef, atol=1e-4)


@pytest.mark.parametrize("seed", [1, 2])
def test_an_l1_hinge_converges_from_afar_on_unscaled_columns_at_a_large_c(seed):
    X, y = load_breast_cancer(return_X_y=True)
    tuning = tune(LinearSVC("l1", "hinge"), X, y, grid=np.logspace(-6, 3, 100), random_state=seed)
    assert tuning.max_gap <= 1e-6
