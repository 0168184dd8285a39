"""The default search, against the fine grid that is solved in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regtune
from regtune import Lasso, LinearSVC, LogisticRegression, Ridge, tune
from regtune.common import routes
from regtune.selection.validation import CrossValidation
from tests.estimators.catalog import no_warning

pytestmark = no_warning


def numbers(f, random):
    return f + random.normal(size=len(f))


def labels(f, random):
    return 2 * f + random.logistic(size=len(f)) > 0


def classes(f, random):
    return np.digitize(2 * f + random.logistic(size=len(f)), [-1, 1])


def counts(f, random):
    return random.poisson(np.exp(f / 2))


def amounts(f, random):
    return random.gamma(3, np.exp(f / 2))


def survival(f, random):
    time = random.exponential(np.exp(-f))
    return np.column_stack([np.minimum(time, 2), time < 2])


def tasks(f, random):
    return np.column_stack([numbers(f, random), numbers(-f, random)])


def svm(loss):
    return lambda l1_ratio: LinearSVC("l1" if l1_ratio else "l2", loss)


def of(kind, **parameters):
    return lambda l1_ratio: kind(l1_ratio=l1_ratio, **parameters)


FAMILIES = {
    "squared": (of(regtune.ElasticNet), numbers),
    "multi-task": (of(regtune.MultiTaskElasticNet), tasks),
    "logistic": (of(LogisticRegression), labels),
    "multinomial": (of(LogisticRegression), classes),
    "hinge": (svm("hinge"), labels),
    "squared hinge": (svm("squared_hinge"), classes),
    "Poisson": (of(regtune.PoissonRegressor), counts),
    "negative binomial": (of(regtune.NegativeBinomialRegressor, dispersion=0.3), counts),
    "Gamma": (of(regtune.GammaRegressor), amounts),
    "Tweedie": (of(regtune.TweedieRegressor, power=1.5), counts),
    "quantile": (of(regtune.QuantileRegressor), numbers),
    "SVR": (of(regtune.LinearSVR, epsilon=0.1), numbers),
    "squared SVR": (of(regtune.LinearSVR, loss="squared_epsilon_insensitive"), numbers),
    "Cox": (of(regtune.CoxRegression), survival),
}


def make_data(target, n_rows, n_columns, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns)) + 0.5 * random.normal(size=(n_rows, 1))
    return X, target(X[:, :4] @ [0.8, -0.7, 0.5, -0.4], random)


@pytest.fixture
def solved(monkeypatch):
    """The strengths of each round, and whether it was loose."""
    rounds, assess = [], CrossValidation.assess

    def noting(self, strengths, before=None):
        rounds.append((strengths, self.procedure.tol > 0))
        return assess(self, strengths, before)

    monkeypatch.setattr(CrossValidation, "assess", noting)
    return rounds


@pytest.fixture
def descending(monkeypatch):
    """Small data take the way of large data."""
    monkeypatch.setattr(routes.CHEAP_COEFFICIENTS, "limit", 0)
    monkeypatch.setattr(routes.CHEAP_WEAK_END, "limit", 0)


@pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")
@pytest.mark.parametrize("shape", [(400, 10), (160, 50)], ids=str)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("family", FAMILIES)
def test_it_chooses_as_well_as_a_fine_grid(family, l1_ratio, shape, request):
    if shape[1] > 10:
        request.getfixturevalue("descending")
    make, target = FAMILIES[family]
    X, y = make_data(target, *shape)
    found = tune(make(l1_ratio), X, y, cv=5)
    fine = tune(make(l1_ratio), X, y, cv=5, grid=100)
    assert found.max_gap <= 1e-6
    assert len(found.grid) >= 12
    assert_array_equal(found.grid[0], fine.grid[0])

    # An L1 curve wiggles as columns enter, and one that counts rows far more. The fine grid's best
    # is then the luckiest of many.
    top, se = fine.mean.max(), fine.se[fine.mean.argmax()]
    is_stepped = found.scoring == "accuracy"
    assert found.mean.max() >= top - (0.5 if is_stepped else 0.2 if l1_ratio else 0.05) * se
    if not is_stepped:
        assert abs(np.log(found.one_se / fine.one_se)) < np.log(1.25)


@pytest.mark.parametrize("model", [Lasso(), LogisticRegression(l1_ratio=1)], ids=str)
def test_the_weak_end_of_a_wide_path_is_never_solved(model, solved):
    X, y = make_data(numbers if isinstance(model, Lasso) else labels, 120, 600)
    tuning = tune(model, X, y, cv=5)
    strengths = np.concatenate([values for values, _ in solved])
    assert len(strengths) < 20
    assert strengths.min() > strengths.max() / 50
    best = tuning.mean.argmax()
    assert max(tuning.best / tuning.grid[-1], tuning.grid[-1] / tuning.best) >= 2
    assert tuning.mean[-1] < tuning.mean[best]


@pytest.mark.usefixtures("descending")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("model", "unit"),
    [(Lasso(), 1e-2), (Ridge(), 1e-2), (Lasso(), 1e-6), (LogisticRegression(), 1e-2)],
    ids=str,
)
def test_a_second_peak_is_found_behind_a_clear_dip(model, unit, seed, solved):
    """One large column helps a little, sixty overfit, and then two in small units help a lot."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 63))
    f = X[:, 0] + 1.5 * (X[:, -1] - X[:, -2])
    X[:, -2:] *= unit
    y = labels(f, random) if isinstance(model, LogisticRegression) else numbers(f, random)
    tuning = tune(model, X, y, cv=5)
    assert any(is_loose for _, is_loose in solved)
    fine = tune(model, X, y, cv=5, grid=100)
    first_peak = np.flatnonzero(np.diff(fine.mean) < 0)[0]
    assert fine.mean[first_peak] < 1.2 * fine.mean.max()
    assert tuning.mean.max() == pytest.approx(fine.mean.max(), rel=0.01)
    assert tuning.max_gap <= 1e-6


@pytest.mark.usefixtures("descending")
def test_a_plateau_does_not_hide_the_difference_of_two_large_columns():
    random = np.random.default_rng(0)
    start, length = 1e7 * random.random(300), random.random(300)
    X, y = np.column_stack([start, start + 100 * length]), length + 0.03 * random.normal(size=300)
    y += start / 1e7
    assert tune(Ridge(), X, y).estimator.score(X, y) > 0.98


@pytest.mark.usefixtures("descending")
@pytest.mark.parametrize("seed", range(5))
def test_accuracy_is_followed_across_the_plateau_of_a_nearly_empty_model(seed):
    random = np.random.default_rng(seed)
    X = sparse.random_array((600, 1500), density=0.02, rng=random, format="csr")
    f = X @ random.normal(size=1500)
    y = f > np.quantile(f, 0.6)
    fine = tune(LinearSVC(), X, y, cv=5, grid=100)
    assert tune(LinearSVC(), X, y, cv=5).mean.max() > fine.mean.max() - 0.015


@pytest.mark.usefixtures("descending")
@pytest.mark.parametrize("checkpoints", [0, np.inf])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (Lasso(tol=1e-12), {"relax": True}),
        (Lasso(tol=1e-12), {"scoring": ["r2", "neg_mean_absolute_error"], "n_jobs": 2}),
        (make_pipeline(StandardScaler(), Ridge()), {}),
        (Ridge(), {"cv": "loo"}),
        (regtune.ElasticNet(tol=1e-12), {"cv": "alo"}),
    ],
    ids=str,
)
def test_everything_reported_is_what_those_values_give_as_a_grid(
    model, options, checkpoints, monkeypatch
):
    monkeypatch.setattr(routes.CHECKPOINTS, "limit", checkpoints)
    X, y = make_data(numbers, 100, 40)
    found = tune(model, X, y, keep_predictions=True, **options)
    given = tune(model, X, y, keep_predictions=True, grid=found.grid, **options)
    assert len(found.grid) < 30
    assert (found.chosen, found.blend) == (given.chosen, given.blend)
    for name in ("grid", "scores", "se", "predictions", "selection_frequency"):
        assert_allclose(getattr(found, name), getattr(given, name), rtol=1e-4, atol=1e-6)
    assert_allclose(found.path.coef, given.path.coef, atol=1e-5)
    assert_allclose([*found.metrics.values()], [*given.metrics.values()], rtol=1e-4, atol=1e-6)


def test_the_folds_paths_of_a_twin_stay_in_the_order_of_its_grid():
    X, y = make_data(labels, 100, 60)
    found = regtune.LogisticRegressionCV(tol=1e-12).fit(X, y)
    given = regtune.LogisticRegressionCV(found.Cs_, tol=1e-12).fit(X, y)
    assert_allclose(found.coefs_paths_, given.coefs_paths_, atol=1e-5)


def test_a_count_is_solved_in_full():
    X, y = make_data(numbers, 60, 400)
    assert len(tune(Lasso(), X, y, grid=100).grid) == 100


def test_each_target_gets_its_own_best_however_far_apart():
    X, y = make_data(numbers, 80, 60)
    Y = np.column_stack([100 * np.random.default_rng(1).normal(size=80), X[:, 0], y])
    found, fine = (regtune.RidgeCV(each, alpha_per_target=True).fit(X, Y) for each in (None, 100))
    assert_array_equal(found.alpha_, fine.alpha_)


def test_ridge_leaves_one_out_only_where_one_decomposition_serves():
    random = np.random.default_rng(0)
    X = sparse.random_array((950, 1000), density=0.005, rng=random, format="csr")
    y = numbers(X @ random.normal(size=1000), random)
    assert len(regtune.RidgeCV().fit(X[:200], y[:200]).tuning_.scores) == 200
    by_folds = regtune.RidgeCV().fit(X, y).tuning_
    assert_array_equal(by_folds.scores, tune(Ridge(), X, y, cv=5).scores)
    assert len(regtune.RidgeCV([1.0, 3.0, 10.0, 1e-3]).fit(X, y).tuning_.scores) == 950
    assert len(regtune.RidgeCV(positive=True).fit(X[:200, :5], y[:200]).tuning_.scores) == 5


def test_the_bar_counts_the_values(capsys):
    X, y = make_data(numbers, 60, 400)
    tuning = tune(Lasso(), X, y, progress=True)
    assert f" {len(tuning.grid)} values" in capsys.readouterr().err
    tune(Lasso(), X, y, grid=23, progress=True)
    assert "23 of 23 values" in capsys.readouterr().err
