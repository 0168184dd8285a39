"""Each regression family is a full member: optimal, certified, and at home in every entry point."""

import warnings
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model, metrics, svm
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import check_estimator

import regtune
from regtune import fit_path, tune
from regtune.common import routes
from regtune.estimators.binding import Binding
from regtune.solvers.control import Control, new_halt
from regtune.solvers.feasibility import DualPoints
from regtune.solvers.formulation import Formulation
from tests.routes.models import negative_binomial

pytestmark = pytest.mark.filterwarnings("error", "ignore::regtune.GridEdgeWarning")

N_ROWS, RANDOM = 120, np.random.default_rng(0)
X = RANDOM.normal(size=(N_ROWS, 6)) * (RANDOM.random((N_ROWS, 6)) < 0.7) * [1, 1, 3, 0.3, 1, 1]
SIGNAL = X[:, :2] @ [0.8, -0.5] + 0.3
COUNTS = RANDOM.poisson(np.exp(SIGNAL)).astype(float)
AMOUNTS = RANDOM.gamma(2, np.exp(SIGNAL))
NUMBERS = SIGNAL + RANDOM.standard_t(3, N_ROWS)
WEIGHT, OFFSET = RANDOM.integers(4, size=N_ROWS) / 2, RANDOM.normal(0, 0.5, N_ROWS)
SQUARED = "squared_epsilon_insensitive"


@dataclass(frozen=True)
class Member:
    estimator: Any
    y: Any
    #: Of each row, as a CVXPY expression of y and f.
    loss: Any

    def __call__(self, strength=0.02, **parameters):
        """The model that minimizes the mean loss plus `strength` times the penalty."""
        model = clone(self.estimator).set_params(**{"tol": 1e-10} | parameters)
        if hasattr(model, "alpha"):
            return model.set_params(alpha=strength)
        return model.set_params(C=1 / (strength * N_ROWS) if strength else np.inf)

    def twin(self, **parameters):
        kind, own = type(self.estimator), self.estimator.get_params()
        twin = getattr(regtune, f"{kind.__name__}CV")()
        names = {"power", "dispersion", "quantile", "epsilon", "loss"} & own.keys()
        return twin.set_params(**{name: own[name] for name in names} | parameters)


def half_tweedie(y, f):
    return y**0.7 / (-0.3 * 0.7) + cp.multiply(y, cp.exp(-0.3 * f)) / 0.3 + cp.exp(0.7 * f) / 0.7


MEMBERS = {
    "poisson": Member(
        regtune.PoissonRegressor(),
        COUNTS,
        lambda y, f: cp.exp(f) - cp.multiply(y, f) - y + y * np.log(np.maximum(y, 1e-300)),
    ),
    "negbin": Member(regtune.NegativeBinomialRegressor(dispersion=0.5), COUNTS, negative_binomial),
    "gamma": Member(
        regtune.GammaRegressor(), AMOUNTS, lambda y, f: f - np.log(y) + cp.exp(np.log(y) - f) - 1
    ),
    "tweedie": Member(regtune.TweedieRegressor(1.3), COUNTS * AMOUNTS, half_tweedie),
    "normal": Member(regtune.TweedieRegressor(0), NUMBERS, lambda y, f: cp.square(y - f) / 2),
    "quantile": Member(
        regtune.QuantileRegressor(0.8), NUMBERS, lambda y, f: cp.maximum(0.8 * (y - f), (f - y) / 5)
    ),
    "tied_median": Member(regtune.QuantileRegressor(), COUNTS, lambda y, f: cp.abs(y - f) / 2),
    "svr": Member(
        regtune.LinearSVR(epsilon=0.3), NUMBERS, lambda y, f: cp.pos(cp.abs(y - f) - 0.3)
    ),
    "squared_svr": Member(
        regtune.LinearSVR(epsilon=0.3, loss=SQUARED),
        NUMBERS,
        lambda y, f: cp.square(cp.pos(cp.abs(y - f) - 0.3)),
    ),
}
TWEEDIES = ("poisson", "gamma", "tweedie")
LOG_LINKED = (*TWEEDIES, "negbin")


def each(*names):
    names = names or tuple(MEMBERS)
    return pytest.mark.parametrize("member", [MEMBERS[name] for name in names], ids=names)


class Oracle:
    """The objective in CVXPY. The weights sum to the number of rows."""

    def __init__(self, member, model, strength, X=X, weight=None, offset=0.0):
        weight, y = np.ones(len(X)) if weight is None else weight, member.y[: len(X)]
        self.coef, self.intercept = cp.Variable(X.shape[1]), cp.Variable()
        scales = np.sqrt(np.cov(X.T, aweights=weight, ddof=0).diagonal()) ** model.standardize
        factors = np.ones(X.shape[1]) if model.penalty_factors is None else model.penalty_factors
        scaled, ratio = cp.multiply(scales, self.coef), model.l1_ratio
        penalty = factors @ (ratio * cp.abs(scaled) + (1 - ratio) / 2 * cp.square(scaled))
        losses = member.loss(y, X @ self.coef + self.intercept + offset)
        self.objective = weight @ losses / N_ROWS + strength * penalty
        limits = [] if model.fit_intercept else [self.intercept == 0]
        if model.bounds:
            limits += [self.coef >= model.bounds[0], self.coef <= model.bounds[1]]
        accuracy = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-8)
        self.least = cp.Problem(cp.Minimize(self.objective), limits).solve("CLARABEL", **accuracy)

    def at(self, coef, intercept):
        self.coef.value, self.intercept.value = coef, np.ravel(intercept)[0]
        return self.objective.value


SETTINGS = {
    "l2": (0.02, {"l1_ratio": 0}),
    "l1": (0.02, {"l1_ratio": 1, "standardize": True}),
    "bounded": (0.02, {"l1_ratio": 0.5, "bounds": (-0.2, 0.6), "fit_intercept": False}),
    "factors": (0.05, {"l1_ratio": 1, "penalty_factors": np.array([1, 0, 2, 0, 1, 0.5])}),
    "unpenalized": (0, {}),
}


@each()
@pytest.mark.parametrize("setting", SETTINGS)
def test_the_optimum_is_that_of_a_convex_solver(member, setting):
    (strength, parameters), weight = SETTINGS[setting], WEIGHT / WEIGHT.mean()
    model = member(strength, **parameters)
    oracle = Oracle(member, model, strength, X, weight, OFFSET)
    for stored in (X, sparse.csc_array(X)):
        model.fit(stored, member.y, weight, offset=OFFSET)
        assert oracle.at(model.coef_, model.intercept_) == pytest.approx(oracle.least, rel=1e-7)


@each("quantile", "svr")
@pytest.mark.parametrize("limit", [-np.inf, np.inf])
def test_wide_data_have_one_optimum_by_the_dual_and_by_newton(member, limit, monkeypatch):
    monkeypatch.setattr(routes.DENSE_DUAL, "limit", limit)
    monkeypatch.setattr(routes.FACTORING_COST, "limit", -np.inf)
    wide, model = np.random.default_rng(1).normal(size=(N_ROWS, 150)), member(l1_ratio=0)
    oracle = Oracle(member, model.fit(wide, member.y), 0.02, wide)
    assert oracle.at(model.coef_, model.intercept_) == pytest.approx(oracle.least, rel=1e-7)


@each()
@pytest.mark.parametrize("setting", ["l2", "l1", "bounded", "factors"])
def test_the_gap_is_a_true_bound_at_wrong_coefficients(member, setting):
    (strength, parameters), random = SETTINGS[setting], np.random.default_rng(1)
    model = member(strength, **parameters).fit(X, member.y, offset=OFFSET)
    oracle = Oracle(member, model, strength, offset=OFFSET)
    bound = Binding.of(model, X, member.y, None, offset=OFFSET)
    penalty = bound.model.penalty(bound.whole.scales(bound.model))
    formulation = Formulation(bound.model, [bound.whole], penalty, Control(0.0, 1, new_halt()))
    problem, _, level = formulation.lanes(np.zeros(1, int), penalty)
    solution, gaps = bound.solve(np.array([strength * N_ROWS])), []
    for error in (1e-4, 1e-2, 1.0):
        coef = (model.coef_ + error * random.normal(size=6)).clip(*model.bounds or (-9, 9))
        intercept = np.ravel(model.intercept_)[0] + error * model.fit_intercept
        point = np.append(coef, intercept + coef @ formulation.shift - level)[None]
        gradient = problem.loss.at(problem.predict(point)).gradient
        guesses = [-gradient, random.normal(size=(1, N_ROWS)), solution.dual]
        truth = 1 - oracle.least / oracle.at(coef, intercept)
        for dual in (guess.copy() for guess in guesses if guess is not None):
            with np.errstate(all="ignore"):
                gap = DualPoints(problem).gap(np.array([strength * N_ROWS]), point, dual).relative
            assert gap[0] >= truth - 1e-7
            gaps.append(gap[0])
    assert min(gaps) < 0.05


@each()
def test_the_grid_starts_at_the_empty_model_and_soon_leaves_it(member):
    path = fit_path(member(l1_ratio=1, tol=1e-6), X, member.y, grid=40, sample_weight=WEIGHT)
    assert path.n_nonzero[0] == 0 < path.n_nonzero[3]
    assert path.deviance_explained[0] == 0 < path.deviance_explained[-1]


@each("poisson", "gamma", "tweedie", "quantile")
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_default_grid_suits_targets_in_any_units(member, l1_ratio, unit):
    model = member(l1_ratio=l1_ratio, tol=1e-6)
    scores = [
        tune(model, X, factor * member.y, grid=30, cv=3).estimator.score(X, factor * member.y)
        for factor in (1, unit)
    ]
    assert scores[1] == pytest.approx(scores[0], abs=0.08)


@each("poisson", "quantile")
def test_adaptive_factors_ignore_the_units_of_y(member):
    twin = member.twin(alphas=10, cv=3, l1_ratio=1, penalty_factors="adaptive", tol=1e-10)
    plain, large = (twin.fit(X, unit * member.y).predict(X) / unit for unit in (1, 1e6))
    assert_allclose(large, plain, atol=1e-3)


@each()
def test_a_twin_scores_as_refits_do_and_survives_saving(member, tmp_path):
    plain = member()
    name = "alpha" if hasattr(plain, "alpha") else "C"
    options = {f"{name}s": [0.3, 0.01], "cv": 3, "size_exponent": int(name == "alpha")}
    twin = member.twin(tol=1e-12, l1_ratio=0.5, **options).fit(X, member.y, WEIGHT, offset=OFFSET)
    for k, (train, test) in enumerate(KFold(3).split(X)):
        plain.set_params(**{name: twin.tuning_.grid[1]}, l1_ratio=0.5, tol=1e-12)
        plain.fit(X[train], member.y[train], WEIGHT[train], offset=OFFSET[train])
        rows = member.y[test], plain.predict(X[test], offset=OFFSET[test])
        if hasattr(plain, "quantile"):
            error = metrics.mean_pinball_loss(
                *rows, sample_weight=WEIGHT[test], alpha=plain.quantile
            )
        elif hasattr(plain, "dispersion"):
            halves = member.loss(rows[0], cp.Constant(np.log(rows[1]))).value
            error = 2 * np.average(halves, weights=WEIGHT[test])
        else:
            power = getattr(plain, "power", 0)
            error = metrics.mean_tweedie_deviance(*rows, sample_weight=WEIGHT[test], power=power)
        assert twin.tuning_.scores[k, 1] == pytest.approx(-error, rel=1e-4)
    regtune.save(twin, tmp_path / "model.json")
    loaded = regtune.load(tmp_path / "model.json")
    assert (loaded.predict(X, offset=OFFSET) == twin.predict(X, offset=OFFSET)).all()
    with pytest.raises(ValueError, match="fitted with an offset"):
        loaded.predict(X)


@each(*(name for name in MEMBERS if name != "negbin"))  # scikit-learn has no such class.
def test_export_keeps_predictions_and_scores(member):
    for model in (member(), member.twin(cv=2, l1_ratio=1)):
        theirs = regtune.to_sklearn(model.fit(X, member.y))
        assert type(theirs).__name__ == type(member.estimator).__name__
        assert_allclose(theirs.predict(X), model.predict(X), rtol=1e-12)
        assert theirs.score(X, member.y, WEIGHT) == pytest.approx(model.score(X, member.y, WEIGHT))


@each("poisson", "negbin", "quantile", "svr")
def test_studies_assessments_and_plots_take_it(member):
    model = member(l1_ratio=1, tol=1e-6)
    study = regtune.scaling_study(model, X, member.y, grid=8, n_splits=4)
    assessment = regtune.assess(model, X, member.y, outer=3, cv=3, grid=8)
    assert assessment.mean > assessment.baseline
    for result in (study, tune(model, X, member.y, grid=8), fit_path(model, X, member.y, grid=8)):
        assert np.ravel(result.plot())[0] is not None
    pytest.importorskip("matplotlib.pyplot").close("all")


@each(*LOG_LINKED, "normal", "squared_svr")
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_dask_gives_the_same_tuning(member, l1_ratio):
    arrays = {"X": X, "y": 1e4 * member.y, "sample_weight": WEIGHT, "offset": OFFSET}
    cut = {name: da.from_array(a, chunks=(70, *a.shape[1:])) for name, a in arrays.items()}
    model = member(l1_ratio=l1_ratio)
    with dask.config.set(scheduler="synchronous"):
        ours = tune(model, **cut, grid=5, cv=2)
    expected = tune(model, **arrays, grid=5, cv=2)
    assert_allclose(ours.grid, expected.grid, rtol=1e-6)
    assert_allclose(ours.mean, expected.mean, rtol=1e-4)


@each(*LOG_LINKED)
@pytest.mark.parametrize("on_dask", [False, True])
def test_a_newton_step_that_overshoots_by_far_is_shortened(member, on_dask):
    rare, y = np.column_stack([np.arange(N_ROWS) == 0, X]), np.append(1e7, member.y[1:])
    arrays = [da.from_array(each) if on_dask else each for each in (rare, y)]
    with dask.config.set(scheduler="synchronous"):
        model = member(1e-6, tol=1e-6).fit(*arrays)
    assert model.predict(rare[:1]) == pytest.approx(1e7, rel=0.05)
    assert model.n_iter_ < 60


@each(*LOG_LINKED)
@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error", "neg_mean_poisson_deviance"])
def test_a_held_out_row_that_would_overflow_loses_without_a_nan(member, scoring):
    far, split = X.copy(), [(np.arange(80), np.arange(80, N_ROWS))] * 2
    far[-2:, 0] = 1e6, -1e6
    model, grid = member(l1_ratio=1, tol=1e-6), [1e12, 0.1, 0.01]
    tuning = tune(model, far, member.y, grid=grid, cv=split, scoring=scoring)
    assert np.isfinite([tuning.mean, tuning.se]).all()
    assert tuning.best == tuning.one_se == 1e12


@each(*TWEEDIES)
@pytest.mark.parametrize("on_dask", [False, True])
def test_offsets_far_apart_leave_the_gap_meaningful(member, on_dask):
    offset = np.resize(np.linspace(0, 200, 30), N_ROWS)  # An exposure without its logarithm.
    arrays = [da.from_array(each, 60) if on_dask else each for each in (X, member.y + 1, offset)]
    with dask.config.set(scheduler="synchronous"):
        model = member(1e100, tol=1e-12).fit(*arrays[:2], offset=arrays[2])
    mean = model.predict(X, offset=offset)
    balance = (member.y + 1) @ mean ** (1 - model.power) / np.sum(mean ** (2 - model.power))
    assert balance == pytest.approx(1, abs=1e-4)


@each("poisson", "tweedie", "negbin")
def test_folds_without_counts_have_finite_scores(member):
    y = np.where(np.arange(N_ROWS) < 10, member.y, 0)
    tuning = tune(member(l1_ratio=1, tol=1e-6), X, y, grid=10)
    assert np.isfinite(tuning.scores).all()
    assert np.ptp(tuning.scores[0]) == 0  # Its training rows say only that counts are rare.


@each("quantile", "svr")
@pytest.mark.parametrize("strength", [0, 0.02])
@pytest.mark.parametrize("X", [X, sparse.hstack([X, sparse.csr_array((N_ROWS, 900))], "csr")])
def test_how_wild_an_outlier_is_makes_no_difference(member, strength, X):
    is_wild = np.arange(N_ROWS) % 20 == 0
    mild, wild = (
        member(strength, tol=1e-6).fit(X, np.where(is_wild, size, member.y)) for size in (1e2, 1e9)
    )
    assert_allclose(wild.coef_, mild.coef_, atol=0.01)


def test_large_counts_keep_their_digits():
    y = np.random.default_rng(0).poisson(1e12 * np.exp(SIGNAL))
    model = regtune.PoissonRegressor(alpha=1e-3).fit(X, y)
    assert model.gap_ <= 1e-6
    assert_allclose(model.coef_, [0.8, -0.5, 0, 0, 0, 0], atol=1e-6)


NEWTON = {"solver": "newton-cholesky", "tol": 1e-12, "alpha": 0.1}
LIBLINEAR = {"C": 0.1, "epsilon": 0.3, "intercept_scaling": 2, "tol": 1e-10, "max_iter": 10**6}


@pytest.mark.parametrize(
    ("theirs", "y"),
    [
        (linear_model.GammaRegressor(**NEWTON), AMOUNTS),
        *((linear_model.TweedieRegressor(power=p, **NEWTON), AMOUNTS) for p in (0, 1, 1.7, 2)),
        (linear_model.QuantileRegressor(quantile=0.23, alpha=0.01), NUMBERS),
        (linear_model.QuantileRegressor(quantile=0.23, alpha=0, fit_intercept=False), NUMBERS),
        (svm.LinearSVR(**LIBLINEAR, random_state=0), NUMBERS),
        (svm.LinearSVR(**LIBLINEAR, loss=SQUARED), NUMBERS),
    ],
)
def test_a_shared_name_takes_the_same_parameters_and_gives_the_same_fit(theirs, y):
    ours = getattr(regtune, type(theirs).__name__)(**theirs.get_params() | {"tol": 1e-12})
    if isinstance(theirs, svm.LinearSVR):
        ours.set_params(penalize_intercept=True)
    ours.fit(X, y, WEIGHT + 1), theirs.fit(X, y, WEIGHT + 1)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5, strict=True)


@each("poisson", "gamma", "tweedie", "normal", "quantile", "svr")
@pytest.mark.parametrize("is_tuned", [False, True])
def test_check_estimator(member, is_tuned):
    warnings.simplefilter("ignore")  # Some checks expect them, and others provoke them.
    model = member(0.01)
    if is_tuned:
        model = member.twin(cv=3, tol=1e-10, **{"alphas" if hasattr(model, "alpha") else "Cs": 3})
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


def with_row(y, value):
    return np.where(np.arange(N_ROWS) == 7, value, y)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (regtune.GammaRegressor(), with_row(AMOUNTS, 0), r"positive in a Gamma.* row 7 has 0"),
        (regtune.TweedieRegressor(1.5), with_row(COUNTS, -1), r"negative.* row 7 has -1"),
        (regtune.PoissonRegressorCV(), with_row(COUNTS, -1), r"negative.* row 7 has -1"),
        (regtune.QuantileRegressor(), with_row(NUMBERS, np.nan), "NaN, first in row 7"),
        (regtune.PoissonRegressor(), 0 * COUNTS, "y is 0 in every row"),
        (regtune.PoissonRegressor(), np.abs(X[:, :2]), "1d array"),
        (regtune.TweedieRegressor(3), AMOUNTS, r"power=3 is not supported.* not convex"),
        (regtune.TweedieRegressor(-1), AMOUNTS, r"power=-1 is not supported.* not convex"),
        (regtune.TweedieRegressorCV(0.5), AMOUNTS, r"power=0.5 .* no distribution"),
        (regtune.TweedieRegressor(link="log"), AMOUNTS, "link='log' is not supported with power=0"),
        (regtune.TweedieRegressor(2, link="identity"), AMOUNTS, "link='identity' is not supported"),
        (regtune.QuantileRegressor(1), NUMBERS, "quantile must lie strictly between 0 and 1"),
        (regtune.LinearSVR(epsilon=-1), NUMBERS, "epsilon must be"),
        (regtune.LinearSVR(loss="hinge"), NUMBERS, "loss must be one of"),
    ],
)
def test_bad_input_is_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@each("quantile", "svr")
def test_a_kink_is_refused_on_dask(member):
    with (
        dask.config.set(scheduler="synchronous"),
        pytest.raises(ValueError, match="insensitive loss is not supported on Dask"),
    ):
        member().fit(da.from_array(X), da.from_array(member.y))
