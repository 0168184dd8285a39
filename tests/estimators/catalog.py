"""Every kind of model, seeded data for it, and its objective written out apart from the package."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn import linear_model
from sklearn.base import clone

import regtune

#: A gap bounds coefficients only to about its square root.
TIGHT = 1e-12

_TWINS = {
    regtune.Ridge: regtune.RidgeCV,
    regtune.Lasso: regtune.LassoCV,
    regtune.ElasticNet: regtune.ElasticNetCV,
    regtune.RidgeClassifier: regtune.RidgeClassifierCV,
    regtune.LogisticRegression: regtune.LogisticRegressionCV,
    regtune.LinearSVC: regtune.LinearSVCCV,
}
ESTIMATORS = [regtune.LinearRegression, *_TWINS, *_TWINS.values()]


@dataclass(frozen=True)
class Kind:
    name: str
    estimator: Any
    n_classes: int = 0

    def __call__(self, **parameters):
        return clone(self.estimator).set_params(**{"tol": TIGHT} | parameters)

    def twin(self, **parameters):
        twin, own = _TWINS[type(self.estimator)](tol=TIGHT), self.estimator.get_params()
        names = {"loss", "penalty", "l1_ratio"} & twin.get_params().keys()
        twin.set_params(**{name: own[name] for name in names})
        if isinstance(twin, regtune.LogisticRegressionCV):
            twin.set_params(l1_ratios=[own["l1_ratio"]])
        if "grid" in parameters:
            parameters[f"{self.parameter}s"] = parameters.pop("grid")
        return twin.set_params(**parameters)

    @property
    def parameter(self):
        return "C" if hasattr(self.estimator, "C") else "alpha"

    @property
    def loss(self):
        is_logistic = isinstance(self.estimator, regtune.LogisticRegression)
        return getattr(self.estimator, "loss", "logistic" if is_logistic else "squared")

    @property
    def l1_ratio(self):
        return getattr(self.estimator, "l1_ratio", getattr(self.estimator, "penalty", "") == "l1")

    @property
    def grid(self):
        """Three values, from the strongest, at which models of `data` are far from empty."""
        if self.parameter == "C":
            return [0.23, 0.91, 3.7]
        return [0.3, 0.05, 0.01] if self.l1_ratio else [30.0, 3.0, 0.3]

    def data(self, n_rows=60, n_features=5, seed=0):
        random = np.random.default_rng(seed)
        X = random.normal(size=(n_rows, n_features)) * np.geomspace(0.7, 2, n_features) + 0.3
        return X, self.target(X, seed)

    def target(self, X, seed=0):
        random = np.random.default_rng(seed + 1000)
        signal = X[:, :3] @ [1.5, -1.0, 0.5][: X.shape[1]]
        y = signal + 0.7 * signal.std() * random.normal(size=X.shape[0])
        if not self.n_classes:
            return y
        return np.digitize(y, np.quantile(y, [0.42] if self.n_classes == 2 else [0.27, 0.62]))


LEAST_SQUARES = Kind("least_squares", regtune.LinearRegression())
PENALIZED = [
    Kind("ridge", regtune.Ridge()),
    Kind("lasso", regtune.Lasso(0.05)),
    Kind("elastic_net", regtune.ElasticNet(0.05)),
    Kind("ridge_classifier", regtune.RidgeClassifier(), 2),
    Kind("ridge_classifier_3", regtune.RidgeClassifier(), 3),
    Kind("logistic_l2", regtune.LogisticRegression(), 2),
    Kind("logistic_l1", regtune.LogisticRegression(l1_ratio=1), 2),
    Kind("logistic_mixed", regtune.LogisticRegression(l1_ratio=0.5), 2),
    Kind("multinomial_l2", regtune.LogisticRegression(), 3),
    Kind("multinomial_l1", regtune.LogisticRegression(l1_ratio=1), 3),
    Kind("l2_squared_hinge", regtune.LinearSVC(), 2),
    Kind("l1_squared_hinge", regtune.LinearSVC("l1"), 2),
    Kind("l2_hinge", regtune.LinearSVC("l2", "hinge"), 2),
    Kind("l1_hinge", regtune.LinearSVC("l1", "hinge"), 2),
    Kind("one_vs_rest", regtune.LinearSVC(), 3),
]
EVERY = [LEAST_SQUARES, *PENALIZED]
KINDS = {kind.name: kind for kind in EVERY}
REGRESSORS = [kind for kind in PENALIZED if not kind.n_classes]
CLASSIFIERS = [kind for kind in PENALIZED if kind.n_classes]
WITH_C = [kind for kind in PENALIZED if kind.parameter == "C"]

#: For tests whose short grid is not meant to contain the best value.
any_edge = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")
no_warning = pytest.mark.filterwarnings("error")


def each(kinds):
    kinds = [KINDS[kind] if isinstance(kind, str) else kind for kind in kinds]
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.name)


def folds_of(membership):
    """The splits that hold out each value of `membership` in turn."""
    return [
        (np.flatnonzero(membership != k), np.flatnonzero(membership == k))
        for k in np.unique(membership)
    ]


def decisions(model, X):
    """Xβ + b, as (rows, outputs)."""
    return X @ np.atleast_2d(model.coef_).T + model.intercept_


def losses(kind, y, f):
    """Each row's loss, summed over outputs. Classes are 0, 1, …"""
    if kind.loss == "logistic" and kind.n_classes > 2:
        return special.logsumexp(f, axis=1) - f[np.arange(len(y)), y]
    if not kind.n_classes:
        return ((y.reshape(f.shape) - f) ** 2).sum(axis=1)
    margin = f * np.where(y[:, None] == np.arange(kind.n_classes)[-f.shape[1] :], 1, -1)
    return {
        "squared": (1 - margin) ** 2,
        "logistic": np.logaddexp(0, -margin),
        "squared_hinge": np.maximum(1 - margin, 0) ** 2,
        "hinge": np.maximum(1 - margin, 0),
    }[kind.loss].sum(axis=1)


def objective(kind, model, X, y):
    """Of a model without weights, factors or standardization."""
    loss, coef = losses(kind, y, decisions(model, X)).sum(), model.coef_
    penalty = kind.l1_ratio * np.abs(coef).sum() + (1 - kind.l1_ratio) * np.square(coef).sum() / 2
    if kind.parameter == "C":
        return model.C * loss + penalty
    if isinstance(model, regtune.ElasticNet):
        return loss / (2 * len(y)) + model.alpha * penalty
    return loss + 2 * getattr(model, "alpha", 0) * penalty


def assert_same_model(first, second, atol=1e-5):
    assert_allclose(first.coef_, second.coef_, rtol=0, atol=atol)
    assert_allclose(first.intercept_, second.intercept_, rtol=0, atol=atol)


def assert_same_tuning(first, second):
    assert_allclose(first.grid, second.grid, rtol=1e-8)
    assert_allclose(first.scores, second.scores, rtol=1e-5, atol=1e-6)
    assert_allclose(first.mean, second.mean, rtol=1e-5, atol=1e-6)
    assert_allclose([first.best, first.one_se], [second.best, second.one_se], rtol=1e-8)
    assert_same_model(first.estimator, second.estimator)


def skip_if_redesigned(name):
    """Where versions 1.9 and 1.10 of scikit-learn conflict, regtune follows the former."""
    if "Logistic" in name and "alpha" in linear_model.LogisticRegression().get_params():
        pytest.skip("scikit-learn 1.10 changed this part of its logistic regression")


def import_companion(name):
    """A package that builds on scikit-learn must be installed, but may lag behind its releases."""
    try:
        return import_module(name)
    except ImportError as error:
        if not (error.name or "").startswith("sklearn"):
            raise
        pytest.skip(f"{name} does not support this scikit-learn yet: {error}")
