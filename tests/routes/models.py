"""The models under test, each with its documented loss and default score.

To add a family, add a row to `MODELS`. Losses are CVXPY expressions of f, (rows, outputs), summed
with the weights. A score is computed in NumPy, from the fit's f on all the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cvxpy as cp
import numpy as np
from scipy import special

import regtune
from tests.families.partial_likelihood import written_out

PENALIZED_INTERCEPT = {"penalize_intercept": [False, True]}


def signs(y, n_outputs):
    """One-vs-rest targets of ±1. Two classes have one output, for the second."""
    return np.where(y[:, None] == (np.arange(n_outputs) if n_outputs > 1 else 1), 1.0, -1.0)


def columns(y, f):
    return y.reshape(f.shape)


def weighted(by_row):
    return lambda y, f, weight: cp.sum(weight @ by_row(y, f))


def held_out(by_row):
    def score(y, f, weight, train, test):
        values = by_row(y[test], f[test]).reshape(len(test), -1).mean(axis=1)
        return np.average(values, weights=weight[test])

    return score


def slack(y, f):
    return cp.pos(1 - cp.multiply(signs(y, f.shape[1]), f))


def softmax_loss(y, f):
    return cp.log_sum_exp(f, axis=1) - cp.sum(cp.multiply(np.eye(f.shape[1])[y], f), axis=1)


def log_probability(y, f):
    f = np.column_stack([0 * f, f]) if f.shape[1] == 1 else f
    # The log loss clips probabilities, as scikit-learn's does.
    return np.maximum(special.log_softmax(f, axis=1)[np.arange(len(y)), y], np.log(2.0**-52))


def is_right(y, f):
    return y == (f[:, 0] > 0 if f.shape[1] == 1 else f.argmax(axis=1))


def classes(*cuts):
    return lambda signal, random: np.digitize(signal, np.quantile(signal, cuts))


def two_targets(signal, random):
    return np.column_stack([signal, 3 + random.normal(size=len(signal)) - signal / 2])


@dataclass(frozen=True)
class Model:
    estimator: Callable  # of the l1_ratio and other parameters
    loss: Callable
    score: Callable
    unit: str  # "C", "alpha" against the mean loss, or "ridge" against the sum
    target: Callable = lambda signal, random: signal + 2
    n_outputs: int = 1
    l1_ratios: tuple = (0, 0.5, 1)
    is_classifier: bool = False
    is_curved: bool = True  # Then f is unique on the training rows, and the score is continuous.
    joins_outputs: bool = False  # Whether a column is in or out for all the outputs together.
    options: dict = field(default_factory=dict)  # Its own choices, beside or in place of OPTIONS.

    def strength(self, value, total_weight):
        """The weight of the penalty against the summed loss."""
        return {"C": 1 / value, "alpha": value * total_weight, "ridge": value}[self.unit]


def with_ratio(name, **fixed):
    return lambda ratio, **given: getattr(regtune, name)(l1_ratio=ratio, **fixed, **given)


def without_ratio(name, **fixed):
    return lambda ratio, **given: getattr(regtune, name)(**fixed, **given)


def svm(loss, power, target, n_outputs):
    return Model(
        lambda ratio, **given: regtune.LinearSVC("l1" if ratio else "l2", loss, **given),
        weighted(lambda y, f: slack(y, f) ** power),
        held_out(is_right),
        "C",
        target,
        n_outputs,
        l1_ratios=(0, 1),
        is_classifier=True,
        is_curved=False,
        options=PENALIZED_INTERCEPT,
    )


SQUARES = weighted(lambda y, f: cp.square(columns(y, f) - f) / 2)
ERROR = held_out(lambda y, f: -((columns(y, f) - f) ** 2))
TWO, THREE = classes(0.4), classes(0.3, 0.7)


def ridge_classifier(target, n_outputs):
    return Model(
        without_ratio("RidgeClassifier"),
        weighted(lambda y, f: cp.square(signs(y, n_outputs) - f) / 2),
        held_out(lambda y, f: -((signs(y, f.shape[1]) - f) ** 2)),
        "ridge",
        target,
        n_outputs,
        l1_ratios=(0,),
        is_classifier=True,
    )


def by_deviance(estimator, half_deviance, target):
    return Model(
        estimator,
        weighted(lambda y, f: half_deviance(columns(y, f), f)),
        held_out(lambda y, f: -2 * half_deviance(columns(y, f), cp.Constant(f)).value),
        "alpha",
        target,
    )


def poisson(y, f):
    return cp.exp(f) - cp.multiply(y, f) + special.xlogy(y, y) - y


def gamma(y, f):
    return f - np.log(y) + cp.multiply(y, cp.exp(-f)) - 1


def tweedie(y, f):
    """For a power of 1.5."""
    return 2 * cp.multiply(y, cp.exp(-f / 2)) + 2 * cp.exp(f / 2) - 4 * np.sqrt(y)


def negative_binomial(y, f):
    """For a dispersion of 0.5."""
    constant = special.xlogy(y, y) - (y + 2) * np.log(y / 2 + 1)
    return cp.multiply(y + 2, cp.logistic(f - np.log(2))) - cp.multiply(y, f) + constant


def pinball(quantile):
    return lambda y, f: cp.abs(columns(y, f) - f) / 2 + (quantile - 0.5) * (columns(y, f) - f)


def beyond(epsilon, power):
    return weighted(lambda y, f: cp.pos(cp.abs(columns(y, f) - f) - epsilon) ** power)


def svr(loss, power):
    estimator, options = with_ratio("LinearSVR", loss=loss, epsilon=0.3), PENALIZED_INTERCEPT
    return Model(estimator, beyond(0.3, power), ERROR, "C", is_curved=False, options=options)


def amounts(signal, random):
    return np.exp(signal / 3)


def claims(signal, random):
    return amounts(signal, random) * (random.random(len(signal)) < 0.7)


def counts(signal, random):
    return random.poisson(np.exp(1 + signal / 3)).astype(float)


def spells(signal, random):
    """Start, stop and event, with ties."""
    stop = np.digitize(-signal, np.quantile(-signal, np.arange(10) / 10))
    start = random.integers(stop) * (random.random(len(stop)) < 0.3)
    return np.column_stack([start, stop, random.random(len(stop)) < 0.5])


def efron(y, f, weight, log_sum=cp.log_sum_exp):
    columns = np.zeros((len(y), 4)) - [0, 0, np.inf, 0]
    columns[:, : y.shape[1]] = y[:, ::-1]
    return written_out(columns, weight, True, f[:, 0], log_sum)


def added_deviance(y, f, weight, train, test):
    before, after = (
        efron(y[rows], f[rows], weight[rows], special.logsumexp)
        for rows in (train, np.append(train, test))
    )
    return 2 * (before - after) / weight[test].sum()


MODELS = {
    "ridge": Model(without_ratio("Ridge"), SQUARES, ERROR, "ridge", l1_ratios=(0,)),
    "ridge-targets": Model(without_ratio("Ridge"), SQUARES, ERROR, "ridge", two_targets, 2, (0,)),
    "ridge-classifier": ridge_classifier(TWO, 1),
    "ridge-classes": ridge_classifier(THREE, 3),
    "elastic-net": Model(with_ratio("ElasticNet"), SQUARES, ERROR, "alpha"),
    "lasso-targets": Model(without_ratio("Lasso"), SQUARES, ERROR, "alpha", two_targets, 2, (1,)),
    "logistic": Model(
        with_ratio("LogisticRegression"),
        weighted(lambda y, f: cp.logistic(-cp.multiply(signs(y, 1), f))),
        held_out(log_probability),
        "C",
        TWO,
        is_classifier=True,
    ),
    "multinomial": Model(
        with_ratio("LogisticRegression"),
        weighted(softmax_loss),
        held_out(log_probability),
        "C",
        THREE,
        n_outputs=3,
        is_classifier=True,
    ),
    "squared-hinge": svm("squared_hinge", 2, TWO, 1),
    "squared-hinge-classes": svm("squared_hinge", 2, THREE, 3),
    "hinge": svm("hinge", 1, TWO, 1),
    "hinge-classes": svm("hinge", 1, THREE, 3),
    "poisson": by_deviance(with_ratio("PoissonRegressor"), poisson, counts),
    "negative-binomial": by_deviance(
        with_ratio("NegativeBinomialRegressor", dispersion=0.5), negative_binomial, counts
    ),
    "gamma": by_deviance(with_ratio("GammaRegressor"), gamma, amounts),
    "tweedie": by_deviance(with_ratio("TweedieRegressor", power=1.5), tweedie, claims),
    "cox": Model(
        lambda ratio, fit_intercept, **given: regtune.CoxRegression(l1_ratio=ratio, **given),
        efron,
        added_deviance,
        "alpha",
        spells,
        options={"fit_intercept": [False]},
    ),
    "quantile": Model(
        with_ratio("QuantileRegressor", quantile=0.3),
        weighted(pinball(0.3)),
        held_out(lambda y, f: -pinball(0.3)(y, cp.Constant(f)).value),
        "alpha",
        is_curved=False,
    ),
    "svr": svr("epsilon_insensitive", 1),
    "squared-svr": svr("squared_epsilon_insensitive", 2),
}


def grouped(name, **more):
    options = MODELS[name].options | {"groups": [True], "limits": [None]} | more
    return replace(MODELS[name], l1_ratios=(1, 0.5), options=options)


def joined(name, estimator):
    changes = {"l1_ratios": (1, 0.5), "joins_outputs": True, "options": {"limits": [None]}}
    return replace(MODELS[name], estimator=estimator, **changes)


MODELS |= {
    "grouped-squares": grouped("elastic-net"),
    "grouped-logistic": grouped("logistic"),
    "sparse-grouped-squares": grouped("elastic-net", within_groups=[0.3, 0.95]),
    "sparse-grouped-logistic": grouped("logistic", within_groups=[0.3, 0.95]),
    "multi-task": joined("lasso-targets", with_ratio("MultiTaskElasticNet")),
    "joined-classes": joined("multinomial", with_ratio("LogisticRegression", group_classes=True)),
}
