"""Default calls of regtune's tuned estimators, each beside its counterpart in scikit-learn."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.datasets import Data, by_sign, correlated, scattered


class DefaultCall(NamedTuple):
    n_rows: int
    data: Callable[[int, int], Data]  # of the number of rows, and a seed
    twin: str
    arguments: dict[str, Any]
    counterpart: Callable[[], Any]


def _classes(n_rows: int, n_classes: int, seed: int) -> Data:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 100))
    return X, np.argmax(X[:, :n_classes] + rng.standard_normal((n_rows, n_classes)), axis=1)


def _mixed_units(n_rows: int, seed: int) -> Data:
    X, y = correlated(n_rows, 5000, 40, seed)
    return np.exp(X) * 10 ** np.random.default_rng(seed).normal(0, 1.5, 5000), y


def _categories(n_rows: int, seed: int) -> Data:
    """Indicators of six categories, whose levels follow Zipf's law."""
    rng = np.random.default_rng(seed)
    odds = [1 / np.arange(1, n_levels + 1) for n_levels in (3, 5, 12, 50, 300, 1000)]
    levels = np.transpose([rng.choice(len(each), n_rows, p=each / each.sum()) for each in odds])
    X = OneHotEncoder().fit_transform(levels)
    signal = X[:, :40] @ rng.standard_normal(40)
    return by_sign((X, signal - signal.mean() + rng.normal(0, 0.7 * signal.std(), n_rows)))


def _searched_svm() -> GridSearchCV:
    return GridSearchCV(LinearSVC(), {"C": np.logspace(-4, 4, 10)})


_BALANCED = {"class_weight": "balanced"}

DEFAULT_CALLS = {
    "ridge-standardized": DefaultCall(
        4000,
        lambda n, seed: correlated(n, 50, 10, seed),
        "RidgeCV",
        {"standardize": True},
        lambda: make_pipeline(StandardScaler(), linear_model.RidgeCV()),
    ),
    "ridge-mixed-units": DefaultCall(1000, _mixed_units, "RidgeCV", {}, linear_model.RidgeCV),
    "ridge-balanced": DefaultCall(
        5000,
        lambda n, seed: _classes(n, 40, seed),
        "RidgeClassifierCV",
        _BALANCED,
        lambda: linear_model.RidgeClassifierCV(**_BALANCED),
    ),
    "logistic-dense": DefaultCall(
        5000,
        lambda n, seed: by_sign(correlated(n, 1000, 40, seed)),
        "LogisticRegressionCV",
        {},
        linear_model.LogisticRegressionCV,
    ),
    "logistic-20-classes": DefaultCall(
        1200,
        lambda n, seed: _classes(n, 20, seed),
        "LogisticRegressionCV",
        {},
        linear_model.LogisticRegressionCV,
    ),
    "svm-indicators": DefaultCall(10_000, _categories, "LinearSVCCV", {}, _searched_svm),
    "svm-sparse": DefaultCall(
        100_000,
        lambda n, seed: by_sign(scattered(n, 2 * n, 30, seed)),
        "LinearSVCCV",
        {},
        _searched_svm,
    ),
    "svm-dense": DefaultCall(
        500_000,
        lambda n, seed: by_sign(correlated(n, 100, 40, seed)),
        "LinearSVCCV",
        {},
        _searched_svm,
    ),
}
