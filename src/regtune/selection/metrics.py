"""Common metrics, for the whole grid at once. Higher is better.

Each takes the truth and the linear predictions f, of shape (rows, grid, outputs). The truth is
(rows, outputs) for regression and class indices otherwise. Results keep an axis for the targets.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, softmax

from regtune.arrays import EPSILON, Floats
from regtune.data.moments import Moments
from regtune.solvers.solution import Solution

#: The cross-products give a squared error while their rounding is below this share of it.
_ENOUGH_DIGITS = 1e-7


class Metric(NamedTuple):
    """Either a score for each row, to be averaged, or a function of all the rows."""

    by_row: Callable[[Any, Floats], Floats] | None = None
    overall: Callable[[Any, Floats, Floats], Floats] | None = None
    #: For a metric that needs only the mean squared error and the variance of y.
    from_squares: Callable[[Floats, Floats], Floats] | None = None

    def of(self, truth: Any, f: Floats, weight: Floats) -> Floats:
        if self.overall is not None:
            return self.overall(truth, f, weight)
        assert self.by_row is not None
        return average(self.by_row(truth, f), weight)


def error_from_moments(test: Moments, path: Solution) -> Floats | None:
    """The mean squared error as (grid, targets), unless too much of it would be rounding."""
    coef = path.coef_for(np.arange(len(test.xx)))
    error = test.mean_squared_error(coef, path.intercept)
    rounding = EPSILON * (np.abs(coef) @ np.sqrt(test.xx.diagonal())) ** 2 / test.total_weight
    return error if (rounding <= _ENOUGH_DIGITS * error).all() else None


def average(values: Floats, weight: Floats) -> Floats:
    """The weighted mean over the first axis."""
    return (weight @ values.reshape(len(weight), -1)).reshape(values.shape[1:]) / weight.sum()


def _squared_errors(y: Floats, f: Floats) -> Floats:
    errors = y[:, None] - f
    errors *= errors
    return errors


def _of_squares(score: Callable[[Floats, Floats], Floats]) -> Metric:
    def overall(y: Floats, f: Floats, weight: Floats) -> Floats:
        spread = y - y[0]
        variance = average((spread - average(spread, weight)) ** 2, weight)
        return score(average(_squared_errors(y, f), weight), variance)

    return Metric(overall=overall, from_squares=score)


def _r2(error: Floats, variance: Floats) -> Floats:
    # Of a constant y: 1 if it is predicted exactly and else 0, as in scikit-learn.
    return np.where(variance > 0, 1 - error / np.where(variance > 0, variance, 1), error == 0)


def _is_right(classes: Any, f: Floats) -> Floats:
    predicted = f[:, :, 0] > 0 if f.shape[2] == 1 else f.argmax(axis=2)
    return (predicted == classes[:, None]).astype(np.float64)[:, :, None]


def _balanced_accuracy(classes: Any, f: Floats, weight: Floats) -> Floats:
    return average(_is_right(classes, f), weight / np.bincount(classes, weight)[classes])


def _log_likelihood(classes: Any, f: Floats) -> Floats:
    if f.shape[2] == 1:
        margin = np.where(classes == 1, 1.0, -1.0)[:, None, None] * f
        likelihood = np.minimum(margin, 0) - np.log1p(np.exp(-np.abs(margin)))
    else:
        true = np.take_along_axis(f, classes[:, None, None], axis=2)
        likelihood = true - logsumexp(f, axis=2, keepdims=True)
    return np.maximum(likelihood, np.log(EPSILON))  # scikit-learn's clipping.


def _neg_brier(classes: Any, f: Floats) -> Floats:
    if f.shape[2] == 1:
        return -((expit(f) - classes[:, None, None]) ** 2)
    errors = softmax(f, axis=2) - np.eye(f.shape[2])[classes, None]
    return -np.square(errors).sum(axis=2, keepdims=True)


def _area_under_roc(classes: Any, f: Floats, weight: Floats) -> Floats:
    positive, negative = weight * (classes == 1), weight * (classes == 0)
    area = np.full(f.shape[1:], np.nan)
    for k in range(len(area) if positive.any() and negative.any() else 0):
        level = np.unique(f[:, k, 0], return_inverse=True)[1]
        negatives = np.bincount(level, negative)
        area[k] = np.bincount(level, positive) @ (negatives.cumsum() - negatives / 2)
    return area / (positive.sum() * negative.sum() or 1.0)


REGRESSION_METRICS = {
    "neg_mean_squared_error": Metric(
        by_row=lambda y, f: -_squared_errors(y, f), from_squares=lambda error, _: -error
    ),
    "neg_mean_absolute_error": Metric(by_row=lambda y, f: -np.abs(y[:, None] - f)),
    "neg_mean_absolute_percentage_error": Metric(
        by_row=lambda y, f: -np.abs(y[:, None] - f) / np.maximum(np.abs(y[:, None]), EPSILON)
    ),
    "neg_root_mean_squared_error": _of_squares(lambda error, _: -np.sqrt(error)),
    "r2": _of_squares(_r2),
}
CLASSIFICATION_METRICS = {
    "accuracy": Metric(by_row=_is_right),
    "balanced_accuracy": Metric(overall=_balanced_accuracy),
}
PROBABILITY_METRICS = {
    "neg_log_loss": Metric(by_row=_log_likelihood),
    "neg_brier_score": Metric(by_row=_neg_brier),
}
BINARY_METRICS = {"roc_auc": Metric(overall=_area_under_roc)}
