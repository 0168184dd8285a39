"""Default calls of regtune's tuned estimators, each beside what a user of scikit-learn would run.

Both sides train on three quarters of the rows, and are judged on the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale
from sklearn.svm import LinearSVC, LinearSVR

from benchmarks import datasets, everyday
from benchmarks.datasets import Data, by_sign, correlated, scattered
from benchmarks.job import Answer
from benchmarks.source import Source

#: The mean loss, from y and the (rows, outputs) linear predictions.
TestLoss = Callable[[np.ndarray, np.ndarray], float]


@dataclass(frozen=True)
class DefaultCall:
    data: Callable[[Source], Data]
    twin: str
    counterpart: Any
    loss: TestLoss
    arguments: dict[str, Any] = field(default_factory=dict)

    def split(self, source: Source) -> tuple[Data, Data]:
        """The training rows and the test rows."""
        X, y = self.data(source)
        rows = np.random.default_rng(source.seed).permutation(len(y))
        rows = rows[: max(source.shrunk(len(y)), 400)]
        train, test = np.split(rows, [3 * len(rows) // 4])
        return (X[train], y[train]), (X[test], y[test])

    def test_loss(self, test: Data, fit: Answer) -> float:
        X, y = test
        return self.loss(y, X @ np.reshape(fit.coef, (-1, X.shape[1])).T + fit.intercept)


def squared_error(y: np.ndarray, f: np.ndarray) -> float:
    return np.mean((y.reshape(f.shape) - f) ** 2)


def absolute_error(y: np.ndarray, f: np.ndarray) -> float:
    return np.mean(np.abs(y - f[:, 0]))


def poisson_deviance(y: np.ndarray, f: np.ndarray) -> float:
    return 2 * np.mean(special.kl_div(y, np.exp(f[:, 0])))


def log_loss(y: np.ndarray, f: np.ndarray) -> float:
    return -np.mean(special.log_softmax(_by_class(f), axis=1)[np.arange(len(y)), y.astype(int)])


def error_rate(y: np.ndarray, f: np.ndarray) -> float:
    return np.mean(_by_class(f).argmax(axis=1) != y)


def _by_class(f: np.ndarray) -> np.ndarray:
    return np.column_stack([np.zeros(len(f)), f]) if f.shape[1] == 1 else f


def _reviews(source: Source) -> Data:
    return everyday.reviews(source.public_folder())


def _a9a(source: Source) -> Data:
    return datasets.libsvm(source.public_folder(), "a9a")


def _houses(source: Source) -> Data:
    X, y = everyday.houses(source.public_folder())
    return scale(X), y


def _mnist(source: Source) -> Data:
    return everyday.mnist(source.public_folder(), step=1)


def _embeddings(source: Source) -> Data:
    return datasets.embeddings(10_000, 30, source.seed)


def _topics(source: Source) -> Data:
    return datasets.topics(5_000, 50, source.seed)


def _classes(n_rows: int, n_classes: int, seed: int) -> Data:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 100))
    return X, np.argmax(X[:, :n_classes] + rng.standard_normal((n_rows, n_classes)), axis=1)


def _mixed_units(source: Source) -> Data:
    X, y = correlated(1_334, 5000, 40, source.seed)
    return np.exp(X) * 10 ** np.random.default_rng(source.seed).normal(0, 1.5, 5000), y


def _indicators(source: Source) -> Data:
    """Of six categories, whose levels follow Zipf's law, and a response of variance about 1."""
    rng = np.random.default_rng(source.seed)
    n_rows = 17_334
    odds = [1 / np.arange(1, n_levels + 1) for n_levels in (3, 5, 12, 50, 300, 850)]
    levels = np.transpose([rng.choice(len(each), n_rows, p=each / each.sum()) for each in odds])
    X = OneHotEncoder().fit_transform(levels)
    return X, scale(scale(X @ rng.standard_normal(X.shape[1])) + rng.standard_normal(n_rows))


def _indicator_counts(source: Source) -> Data:
    X, y = _indicators(source)
    return X, np.random.default_rng(source.seed).poisson(np.exp(y / 2)).astype(float)


def _tasks(source: Source) -> Data:
    """A hundred targets, which depend on the same 20 of 100 columns."""
    rng = np.random.default_rng(source.seed)
    X, _ = correlated(2_667, 100, 20, source.seed)
    signal = X[:, :20] @ rng.standard_normal((20, 100))
    return X, signal + rng.normal(0, signal.std(), signal.shape)


def _searched(model: Any, name: str = "C", low: float = 1e-3, high: float = 1e3) -> GridSearchCV:
    return GridSearchCV(model, {name: np.geomspace(low, high, 10)})


_SVM = _searched(LinearSVC())
_HINGE = _searched(LinearSVC(loss="hinge"))
_SVR = _searched(LinearSVR())
_RIDGE_CLASSIFIER = _searched(linear_model.RidgeClassifier(), "alpha")
_MEDIAN = _searched(linear_model.QuantileRegressor(), "alpha", 1e-4, 1)
_POISSON = _searched(linear_model.PoissonRegressor(), "alpha")
_LOGISTIC = linear_model.LogisticRegressionCV(scoring="neg_log_loss")

_PLAIN_HINGE = {"loss": "hinge"}
_BALANCED = {"class_weight": "balanced"}

#: Ordinary jobs, from which the headline figures come.
DEFAULT_CALLS = {
    "reviews-svm": DefaultCall(_reviews, "LinearSVCCV", _SVM, error_rate),
    "reviews-hinge": DefaultCall(_reviews, "LinearSVCCV", _HINGE, error_rate, _PLAIN_HINGE),
    "reviews-logistic": DefaultCall(_reviews, "LogisticRegressionCV", _LOGISTIC, log_loss),
    "reviews-ridge": DefaultCall(_reviews, "RidgeClassifierCV", _RIDGE_CLASSIFIER, error_rate),
    "reviews-regression": DefaultCall(_reviews, "LinearSVRCV", _SVR, absolute_error),
    "reviews-lasso": DefaultCall(_reviews, "LassoCV", linear_model.LassoCV(), squared_error),
    "adult-hinge": DefaultCall(_a9a, "LinearSVCCV", _HINGE, error_rate, _PLAIN_HINGE),
    "houses-median": DefaultCall(_houses, "QuantileRegressorCV", _MEDIAN, absolute_error),
    "mnist-logistic": DefaultCall(_mnist, "LogisticRegressionCV", _LOGISTIC, log_loss),
    "mnist-svm": DefaultCall(_mnist, "LinearSVCCV", _SVM, error_rate),
    "embeddings": DefaultCall(_embeddings, "LogisticRegressionCV", _LOGISTIC, log_loss),
    "topics-svm": DefaultCall(_topics, "LinearSVCCV", _SVM, error_rate),
}

#: Synthetic shapes and options that are hard for regtune, or easy for the peer.
MORE_CALLS = {
    "topics-ridge": DefaultCall(_topics, "RidgeClassifierCV", _RIDGE_CLASSIFIER, error_rate),
    "tasks": DefaultCall(
        _tasks, "MultiTaskLassoCV", linear_model.MultiTaskLassoCV(), squared_error
    ),
    "indicators-poisson": DefaultCall(
        _indicator_counts, "PoissonRegressorCV", _POISSON, poisson_deviance
    ),
    "indicators-svr": DefaultCall(_indicators, "LinearSVRCV", _SVR, absolute_error),
    "indicators-svm": DefaultCall(
        lambda source: by_sign(_indicators(source)), "LinearSVCCV", _SVM, error_rate
    ),
    "ridge-standardized": DefaultCall(
        lambda source: correlated(5_334, 50, 10, source.seed),
        "RidgeCV",
        make_pipeline(StandardScaler(), linear_model.RidgeCV()),
        squared_error,
        {"standardize": True},
    ),
    "ridge-mixed-units": DefaultCall(
        _mixed_units, "RidgeCV", linear_model.RidgeCV(), squared_error
    ),
    "ridge-balanced": DefaultCall(
        lambda source: _classes(6_667, 40, source.seed),
        "RidgeClassifierCV",
        linear_model.RidgeClassifierCV(**_BALANCED),
        error_rate,
        _BALANCED,
    ),
    "logistic-dense": DefaultCall(
        lambda source: by_sign(correlated(6_667, 1000, 40, source.seed)),
        "LogisticRegressionCV",
        _LOGISTIC,
        log_loss,
    ),
    "logistic-20-classes": DefaultCall(
        lambda source: _classes(1_600, 20, source.seed), "LogisticRegressionCV", _LOGISTIC, log_loss
    ),
    "svm-sparse": DefaultCall(
        lambda source: by_sign(scattered(133_334, 200_000, 30, source.seed)),
        "LinearSVCCV",
        _SVM,
        error_rate,
    ),
    "svm-dense": DefaultCall(
        lambda source: by_sign(correlated(666_667, 100, 40, source.seed)),
        "LinearSVCCV",
        _SVM,
        error_rate,
    ),
}

CALLS = DEFAULT_CALLS | MORE_CALLS
