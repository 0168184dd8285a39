"""Every tuned model at its default settings, on real data as stored and shuffled.

The sets that come with scikit-learn, and two small public ones, run with the other tests.
`make check-real` adds the data of all the everyday benchmarks.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from sklearn import datasets, linear_model
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, check_cv

import regtune
from benchmarks.everyday import EVERYDAY
from tests.real import solver
from tests.real.solver import Kinked, Smooth
from tests.routes.models import MODELS, beyond

pytestmark = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")


class Twin(NamedTuple):
    name: str
    arguments: dict
    model: str  # of `MODELS`, for its unit and its score
    l1_ratio: float
    solver: object


SQUARED, LOGISTIC = Smooth(solver.squared), Smooth(solver.logistic)
SQUARED_HINGE = Smooth(solver.squared_hinge)
QUANTILE, POISSON = Kinked(MODELS["quantile"].loss), Smooth(solver.poisson)
REGRESSORS = {
    "ridge": Twin("RidgeCV", {}, "ridge", 0, SQUARED),
    "lasso": Twin("LassoCV", {}, "elastic-net", 1, SQUARED),
    "elastic-net": Twin("ElasticNetCV", {}, "elastic-net", 0.5, SQUARED),
    "quantile": Twin("QuantileRegressorCV", {"quantile": 0.3}, "quantile", 1, QUANTILE),
    "svr": Twin("LinearSVRCV", {}, "svr", 0, Kinked(beyond(0, 1))),
}
CLASSIFIERS = {
    "ridge": Twin("RidgeClassifierCV", {}, "ridge-classifier", 0, Smooth(solver.squared_on_signs)),
    "logistic": Twin("LogisticRegressionCV", {}, "logistic", 0, LOGISTIC),
    "logistic-l1": Twin("LogisticRegressionCV", {"l1_ratios": [1]}, "logistic", 1, LOGISTIC),
    "svm": Twin("LinearSVCCV", {}, "squared-hinge", 0, SQUARED_HINGE),
    "svm-l1": Twin("LinearSVCCV", {"penalty": "l1"}, "squared-hinge", 1, SQUARED_HINGE),
    "hinge": Twin("LinearSVCCV", {"loss": "hinge"}, "hinge", 0, solver.Hinge(MODELS["hinge"].loss)),
}
COUNTS = {
    "poisson": Twin("PoissonRegressorCV", {}, "poisson", 0, POISSON),
    "poisson-l1": Twin("PoissonRegressorCV", {"l1_ratio": 1}, "poisson", 1, POISSON),
}
SURVIVAL = {
    "cox": Twin("CoxRegressionCV", {}, "cox", 0, Smooth(solver.cox)),
    "cox-l1": Twin("CoxRegressionCV", {"l1_ratio": 1}, "cox", 1, Smooth(solver.cox)),
}
TWINS = {
    "cox": SURVIVAL,
    "squared": REGRESSORS,
    "logistic": CLASSIFIERS,
    "multinomial": CLASSIFIERS,
    "poisson": COUNTS,
}

BUNDLED = {
    "diabetes": (lambda: datasets.load_diabetes(return_X_y=True, scaled=False), "squared"),
    "breast-cancer": (lambda: datasets.load_breast_cancer(return_X_y=True), "logistic"),
    "iris": (lambda: datasets.load_iris(return_X_y=True), "multinomial"),
}
QUICK = [*BUNDLED, "prostate", "heart"]
KINDS = {name: kind for name, (_, kind) in BUNDLED.items()} | {
    name: real.loss for name, real in EVERYDAY.items() if name != "houses-mix"
}
RUNS = [
    pytest.param(name, twin, id=f"{name}-{label}", marks=[] if name in QUICK else pytest.mark.slow)
    for name, kind in KINDS.items()
    for label, twin in TWINS.get(kind, {}).items()
    # On the other sets, a hundred values of these take from minutes to hours.
    if label not in ("quantile", "svr") or name in (*QUICK, "houses")
]


@cache
def read(name, folder):
    X, y = EVERYDAY[name].read(folder) if folder else BUNDLED[name][0]()
    return X, y.astype(int if KINDS[name] in ("logistic", "multinomial") else float)


@pytest.mark.parametrize("order", ["stored", "shuffled"])
@pytest.mark.parametrize(("name", "twin"), RUNS)
def test_the_tuning_is_certified_and_agrees_with_another_solver(name, twin, order, request):
    X, y = read(name, None if name in BUNDLED else request.getfixturevalue("shared") / "data")
    if (name, twin.model) == ("mnist", "hinge"):  # Ten of these on all the rows take many minutes.
        X, y = X[::3], y[::3]
    if order == "shuffled":
        rows = np.random.default_rng(0).permutation(len(y))
        X, y = X[rows], y[rows]
    fitted = getattr(regtune, twin.name)(**twin.arguments).fit(X, y)
    tuning, model, coef = fitted.tuning_, MODELS[twin.model], np.atleast_2d(fitted.coef_).T

    assert tuning.max_gap <= 1e-6
    if twin.l1_ratio:
        assert tuning.path.n_nonzero[0] == 0 < tuning.path.n_nonzero[-1]

    def solve(rows):
        strength = model.strength(tuning.chosen, len(y))
        strength *= (len(rows) / len(y)) ** tuning.size_exponent
        return solver.solve(twin.solver, X[rows], y[rows], coef.shape[1], strength, twin.l1_ratio)

    def objective(coef, intercept):
        size = model.strength(tuning.chosen, len(y)) * solver.penalty(coef, twin.l1_ratio)
        return twin.solver.value(y, X @ coef + intercept) + size

    scores = tuning.scores[:, list(tuning.grid).index(tuning.chosen)]
    if len(scores) == len(y) and min(X.shape) > 5000:  # The peer would take as many minutes again.
        signs, ridge = 2 * y - 1, linear_model.Ridge(tuning.chosen, tol=1e-12)
        for row in (0, len(y) // 2, len(y) - 1):
            others = np.arange(len(y)) != row
            error = signs[row] - ridge.fit(X[others], signs[others]).predict(X[[row]])[0]
            assert scores[row] == pytest.approx(-(error**2), 1e-6)
        return
    if len(scores) == len(y):
        peer = linear_model.RidgeClassifierCV if is_classifier(fitted) else linear_model.RidgeCV
        assert scores.mean() == pytest.approx(peer([tuning.chosen]).fit(X, y).best_score_, 1e-6)
        return

    ours, theirs = objective(coef, getattr(fitted, "intercept_", 0)), solve(np.arange(len(y)))
    assert -1e-3 <= 1 - objective(*theirs) / ours <= 1e-6
    is_sorted = y.ndim == 1 and not is_classifier(fitted) and (np.diff(y) >= 0).all()
    cv = KFold(5, shuffle=True, random_state=0) if is_sorted else 5
    splits = list(check_cv(cv, y, classifier=is_classifier(fitted)).split(X, y))
    # The first and last folds are the least like the rest, where the rows are sorted.
    for k in range(5) if name in QUICK else (0, 4):
        train, test = splits[k]
        theirs, intercept = solve(train)
        expected = model.score(y, X @ theirs + intercept, np.ones(len(y)), train, test)
        # A row at the boundary may fall either way, and an L1 optimum need not be unique.
        rows_in_doubt = max(1.01 / len(test), 2e-3) if tuning.scoring == "accuracy" else 0
        assert scores[k] == pytest.approx(expected, rel=5e-3, abs=rows_in_doubt), f"fold {k}"


def test_several_targets_are_tuned_as_scikit_learn_tunes_them():
    X, y = datasets.load_linnerud(return_X_y=True)
    tuning = regtune.MultiTaskLassoCV().fit(X, y).tuning_
    peer = linear_model.MultiTaskLassoCV(alphas=tuning.grid, tol=1e-10, max_iter=100_000).fit(X, y)
    assert tuning.max_gap <= 1e-6
    assert tuning.path.n_nonzero[0] == 0
    np.testing.assert_allclose(-tuning.scores, peer.mse_path_.T, 5e-3)
