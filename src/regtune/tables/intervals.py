"""Prediction intervals from held-out errors, by conformal prediction.

Each error is divided by its *scale*, a small model of how large the errors of such rows are. The
quantiles of those ratios are then kept for each bin of the predictions, since their shape changes
too: small counts are mostly 0, and large ones are nearly normal. These are the normalized and the
Mondrian scores of Vovk, Gammerman and Shafer (2005), with the errors of cross-validation.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from regtune.common.arrays import Floats, Indices, side_by_side
from regtune.data.rows import Data, Rows
from regtune.evaluation.controls import ForwardSelection, fit_columns
from regtune.families.gamma import Gamma
from regtune.model import Model

#: So many rows settle a bin's coverage to about 3 points.
_ROWS_PER_BIN = 100
_MOST_BINS = 12
#: Evenly spaced in the logit of their probabilities, so that the tails have as many as the middle.
N_QUANTILES = 61
#: The scale gets a feature for so many rows.
_ROWS_PER_FEATURE = 100
_MOST_FEATURES = 12
#: The chance that a feature enters the scale although the errors do not depend on it.
_CHANCE = 0.05
#: Of the mean size of the errors. It keeps one of 0 within the Gamma family's range.
_LEAST_ERROR = 1e-3
#: An error is capped at this multiple of this quantile, or a mistyped row would set the scale.
_OUTLYING = 10
_USUAL_QUANTILE = 0.99
#: Errors often level off where the predictions are small. The shifts that are tried for that are 0
#: and these quantiles of the positive predictions.
_SHIFTS = (0.05, 0.25, 0.5, 0.9)
#: The standard deviation of Student's t at the usual five periods, which is all that shows a drift.
_NEXT_DRIFT = 1.3
#: So that the highest level that the errors allow is not itself refused.
_ROUNDING = 1e-9
_GAMMA = Model(Gamma())


class Predictions(NamedTuple):
    """For held-out rows, whose weights are positive."""

    y: Floats
    predicted: Floats
    weight: Floats
    #: The numbers of the rows that depend on each other, and of those that one fit has forecast.
    clusters: Indices | None = None
    periods: Indices | None = None


@dataclass(frozen=True)
class Scale:
    """The mean size of a row's error: exp(intercept + slope · size + X[:, features] · coef).

    X has the plain features, since a column may move the errors and not the prediction.
    `size` is the prediction or, for a target that is never negative, log(prediction + `shift`).
    """

    intercept: float
    slope: float
    shift: float | None
    features: Indices
    coef: Floats
    #: The range of the held-out predictions, and that of the exponent.
    predictions: Floats
    exponents: Floats

    @staticmethod
    def of(held: Predictions, X: Any) -> "Scale":
        """By a Gamma regression of the errors' sizes, on the features that clearly matter."""
        is_amount = held.y.min() >= 0 and held.predicted.max() > 0
        predicted = np.maximum(held.predicted, 0.0) if is_amount else held.predicted
        ends = np.array([predicted.min(), predicted.max()])
        errors = np.abs(held.y - held.predicted)
        errors = np.minimum(errors, _OUTLYING * np.quantile(errors, _USUAL_QUANTILE))
        typical = np.average(errors, weights=held.weight) or np.finfo(float).tiny
        target = errors[:, None] / typical + _LEAST_ERROR

        def on(drivers: Any) -> Rows:
            return Data(drivers, target, held.weight).sample()

        shift = None
        if is_amount:
            shifts = [*np.quantile(predicted[predicted > 0], _SHIFTS)]
            if predicted.min() > 0:
                shifts.insert(0, 0.0)
            shift = float(min(shifts, key=lambda each: _deviance(on(_size(predicted, each)))))
        rows = on(side_by_side(_size(predicted, shift), X))
        selection = ForwardSelection(
            model=_GAMMA,
            rows=rows,
            treatments=np.array([], np.intp),
            candidates=np.arange(rows.data.n_features) > 0,
            clusters=held.clusters,
        )
        most = min(len(errors) // _ROWS_PER_FEATURE, _MOST_FEATURES)
        used = selection.run(np.array([0]), _CHANCE, most)
        narrow, fit = fit_columns(_GAMMA, rows, used)
        coef = fit.coef_for(np.arange(len(used)))[0, 0]
        exponents = fit.decide(narrow.data.X) + np.log(typical)
        return Scale(
            intercept=float(fit.intercept[0, 0] + np.log(typical)),
            slope=float(coef[0]),
            shift=shift,
            features=used[1:] - 1,
            coef=coef[1:],
            predictions=ends,
            exponents=np.array([exponents.min(), exponents.max()]),
        )

    @property
    def is_of_amounts(self) -> bool:
        return self.shift is not None

    def at(self, predicted: Floats, X: Any) -> Floats:
        """Beyond the held-out predictions it grows at most in proportion to them."""
        size = _size(predicted.clip(*self.predictions), self.shift)[:, 0]
        exponent = self.intercept + self.slope * size + X[:, self.features] @ self.coef
        scale = np.exp(exponent.clip(*self.exponents))
        if not self.is_of_amounts:
            return scale
        return scale * np.maximum(predicted / self.predictions[1], 1.0) ** np.clip(self.slope, 0, 1)


@dataclass(frozen=True)
class Errors:
    """What a model keeps of its held-out errors."""

    scale: Scale
    #: The predictions between the bins.
    edges: Floats
    #: Of the scaled errors, as (bins, probabilities), which run from `tail` to 1 − `tail`.
    quantiles: Floats
    tail: float
    #: For each bin, the share of its targets that are 0, if none is negative.
    zeros: Floats

    @staticmethod
    def of(held: Predictions, X: Any) -> "Errors":
        scale = Scale.of(held, X)
        sizes = scale.at(held.predicted, X)
        scaled = (held.y - held.predicted) / sizes
        versions = scaled[None] if held.periods is None else _with_any_drift(scaled, held.periods)
        edges = _edges(held.predicted)
        bins = np.searchsorted(edges, held.predicted)
        tail = 1 / (len(scaled) + 1)
        probabilities = _probabilities(tail)
        pooled = _quantiles(versions, held.weight, probabilities)
        quantiles = []
        for k in range(len(edges) + 1):
            is_own = bins == k
            own = _quantiles(versions[:, is_own], held.weight[is_own], probabilities)
            # Only all the rows together show errors that are rarer than one in a bin.
            is_rare = np.minimum(probabilities, 1 - probabilities) * (is_own.sum() + 1) < 1
            outer = np.where(probabilities < 0.5, np.minimum(own, pooled), np.maximum(own, pooled))
            quantiles.append(np.where(is_rare, outer, own))
        is_zero = (held.y == 0) & scale.is_of_amounts
        zeros = np.bincount(bins, held.weight * is_zero) / np.bincount(bins, held.weight)
        return Errors(scale, edges, np.array(quantiles), float(tail), zeros)

    def interval(self, predicted: Floats, X: Any, level: float) -> Floats:
        """Each side misses equally often, unless the zeros alone are more than its share."""
        miss = (1 - level) / 2
        if miss < self.tail * (1 - _ROUNDING):
            highest = np.floor(1000 * (1 - 2 * self.tail)) / 1000
            raise ValueError(
                f"level must be at most {highest:g} for this model: it has too few held-out errors "
                f"to tell how large the rarest are; got {level:g}"
            )
        starts_at_zero = self.zeros >= max(miss, np.finfo(float).tiny)
        lower = np.where(starts_at_zero, -np.inf, self._at(miss))
        upper = np.where(starts_at_zero, self._at(level), self._at(1 - miss))
        upper[self.zeros >= level] = 0.0  # From 0 to the prediction.
        steps = np.column_stack([lower, upper])[np.searchsorted(self.edges, predicted)]
        scale = self.scale.at(predicted, X)
        ends = predicted[:, None] + scale[:, None] * steps
        return np.maximum(ends, 0.0) if self.scale.is_of_amounts else ends

    def _at(self, probability: float) -> Floats:
        known = logit(_probabilities(self.tail))
        return np.array([np.interp(logit(probability), known, own) for own in self.quantiles])


def _size(predicted: Floats, shift: float | None) -> Floats:
    return (predicted if shift is None else np.log(predicted + shift))[:, None]


def _deviance(rows: Rows) -> float:
    narrow, fit = fit_columns(_GAMMA, rows, np.array([0]))
    f = fit.decide(narrow.data.X)
    return float(_GAMMA.family.total_deviance(rows.data.y, rows.weight, f)[0])


def _with_any_drift(errors: Floats, periods: Indices) -> Floats:
    """Twice each error: a period's own errors share a drift, and the next may go either way."""
    drift = (np.bincount(periods, errors) / np.bincount(periods).clip(1))[periods]
    return errors - drift + np.outer([-_NEXT_DRIFT, _NEXT_DRIFT], drift)


def _edges(predicted: Floats) -> Floats:
    """Of bins with about equally many rows. Equal predictions stay together."""
    count = int(np.clip(len(predicted) // _ROWS_PER_BIN, 1, _MOST_BINS))
    ordered = np.sort(predicted)
    edges = np.unique(ordered[np.arange(1, count) * len(ordered) // count - 1])
    while len(edges):
        sizes = np.bincount(edges.searchsorted(ordered), minlength=len(edges) + 1)
        if sizes.min() >= _ROWS_PER_BIN / 2:
            break
        edges = np.delete(edges, max(int(sizes.argmin()) - 1, 0))
    return edges


def _probabilities(tail: float) -> Floats:
    return expit(np.linspace(logit(tail), -logit(tail), N_QUANTILES))


def _quantiles(values: Floats, weight: Floats, probabilities: Floats) -> Floats:
    """Of (versions, rows). A new value falls below the k-th of n with the chance k / (n + 1)."""
    order = np.argsort(values, axis=None)
    share = np.tile(weight, len(values))[order] / weight.mean()
    ranks = np.cumsum(share) + (1 - share) / 2
    return np.interp(probabilities, ranks / (values.size + 1), values.ravel()[order])
