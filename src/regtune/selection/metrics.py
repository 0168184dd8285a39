"""Common metrics, for the whole grid at once. Higher is better.

Each takes the truth and the linear predictions f, of shape (rows, grid, outputs). The truth is
(rows, outputs) for regression and class indices otherwise. Results keep an axis for the targets.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, softmax

from regtune.common.arrays import EPSILON, Floats
from regtune.data.moments import Moments
from regtune.families.family import Family
from regtune.families.survival_curves import added_brier_score
from regtune.solvers.solution import Solution

#: The cross-products give a squared error while their rounding is below this share of it.
_ENOUGH_DIGITS = 1e-7
#: The score of a prediction that overflows. It loses to any other, and its square is finite.
_WORST = -1e100


class Metric(NamedTuple):
    """Either a score for each row, to be averaged, or a function of all the rows."""

    by_row: Callable[[Any, Floats], Floats] | None = None
    overall: Callable[[Any, Floats, Floats], Floats] | None = None
    #: For a metric that needs only the mean squared error and the variance of y.
    from_squares: Callable[[Floats, Floats], Floats] | None = None
    #: Where rows have no score apart from others: the sum that a test set adds to the training
    #: rows', of y, both sets' weights, the training rows' alone, and f. Any `overall` is a sum too.
    added: Callable[[Any, Floats, Floats, Floats], Floats] | None = None
    #: Whether it is NaN on rows of which no two can be compared. Such a test set has no say.
    needs_pairs: bool = False

    @property
    def is_joint(self) -> bool:
        return self.added is not None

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
    """The chance that a positive row ranks above a negative one, with half for a tie."""
    order = np.argsort(scores := np.ascontiguousarray(f[:, :, 0].T))
    ranked = np.take_along_axis(scores, order, 1)
    positive = (weight * (classes == 1))[order]
    negative = (weight * (classes == 0))[order]
    through = negative.cumsum(axis=1)
    rises = np.diff(ranked, prepend=-np.inf, append=np.inf) > 0
    below = np.maximum.accumulate(np.where(rises[:, :-1], through - negative, 0), axis=1)
    up_to = np.minimum.accumulate(np.where(rises[:, 1:], through, through[:, -1:])[:, ::-1], 1)
    pairs = positive[0].sum() * through[0, -1] or np.nan
    return np.vecdot(positive, below + up_to[:, ::-1])[:, None] / (2 * pairs)


def _share_of_hits(
    alarms: float, misses: float, positive: int, classes: Any, f: Floats, weight: Floats
) -> Floats:
    """Of true positives, beside so much of the false positives and of the false negatives."""
    predicted = (f[:, :, 0] > 0) == positive
    actual = weight * (classes == positive)
    hits = actual @ predicted
    total = hits + alarms * ((weight - actual) @ predicted) + misses * (actual @ ~predicted)
    return (hits / np.where(total > 0, total, 1))[:, None]


def of_positive_class(name: str, positive: int) -> Metric:
    return Metric(overall=partial(_share_of_hits, *HIT_RATES[name], positive))


def _skill(by_row: Any, classes: Any, f: Floats, weight: Floats) -> Floats:
    """The share of the loss that is gone, beside predicting the test rows' own proportions."""
    logs = np.log(np.bincount(classes, weight, max(f.shape[2], 2)).clip(1e-300))
    constant = np.tile(logs if f.shape[2] > 1 else logs[1] - logs[0], (len(f), 1, 1))
    null = average(by_row(classes, constant), weight)
    return 1 - average(by_row(classes, f), weight) / np.where(null < -EPSILON, null, np.nan)


def deviance(family: Family) -> Metric:
    """Minus the family's own deviance, for each unit of weight."""

    def total(y: Floats, f: Floats, weight: Floats) -> Floats:
        return -family.total_deviance(y, weight, f)[:, None]

    def by_row(y: Floats, f: Floats) -> Floats:
        width = f.shape[2] if family.couples_outputs else 1  # Each row is a lane of its own.
        lanes = np.broadcast_to(y[:, None], f.shape).reshape(-1, width).copy()
        loss = family.loss(lanes, np.ones((len(lanes), 1)))
        values = loss.at(f.reshape(-1, width).copy()).value
        return -family.deviance_per_loss * values.reshape(*f.shape[:2], -1).sum(2, keepdims=True)

    def added(y: Floats, weight: Floats, before: Floats, f: Floats) -> Floats:
        return -family.added_deviance(y, weight, before, f)[:, None]

    if family.couples_rows:
        return Metric(overall=total, added=added)
    return _finite(Metric(by_row, lambda y, f, weight: total(y, f, weight / weight.sum())))


def _added_brier(y: Floats, weight: Floats, before: Floats, f: Floats) -> Floats:
    return -added_brier_score(y, weight, before, f[:, :, 0])[:, None]


#: Of survival curves, whose baseline hazard comes from the training rows.
CENSORED_BRIER = Metric(added=_added_brier)


def ranking(score: Callable[[Floats, Floats, Floats], float]) -> Metric:
    """One of a family's `rankings`."""
    return Metric(overall=partial(_rank_each, score), needs_pairs=True)


def _rank_each(score: Any, y: Floats, f: Floats, weight: Floats) -> Floats:
    return np.array([[score(y, weight, each)] for each in f[:, :, 0].T])


def on_means(metric: Metric, family: Family) -> Metric:
    """The same metric of the family's predictions, which a link may set apart from f."""
    by_row: Any = metric.by_row
    return _finite(
        Metric(
            by_row and (lambda y, f: by_row(y, family.mean(f))),
            lambda y, f, weight: metric.of(y, family.mean(f), weight),
        )
    )


def on_shares(metric: Metric) -> Metric:
    """A metric of two classes, where y is 2p − 1 for a row with a share p of successes."""
    by_class: Any = metric.by_row

    def overall(y: Floats, f: Floats, weight: Floats) -> Floats:
        weight = np.concatenate([weight * (1 - y[:, 0]), weight * (1 + y[:, 0])]) / 2
        kept = np.flatnonzero(weight)
        return metric.of(kept // len(y), f[kept % len(y)], weight[kept])

    def by_row(y: Floats, f: Floats) -> Floats:
        failure, success = (by_class(np.full(len(y), k), f) for k in (0, 1))
        return failure + (success - failure) * (1 + y[:, None]) / 2

    return Metric(by_class and by_row, overall)


def without_overflow(score: Callable[..., Floats], *arguments: Any) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.fmax(score(*arguments), _WORST)


def _finite(metric: Metric) -> Metric:
    by_row, overall = (score and partial(without_overflow, score) for score in metric[:2])
    return Metric(by_row, overall)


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
SKILL_METRICS = {
    "d2_log_loss_score": Metric(overall=partial(_skill, _log_likelihood)),
    "d2_brier_score": Metric(overall=partial(_skill, _neg_brier)),
}
HIT_RATES = {"precision": (1, 0), "recall": (0, 1), "f1": (0.5, 0.5), "jaccard": (1, 1)}
BINARY_METRICS = {"roc_auc": Metric(overall=_area_under_roc)}
