"""The working model of a loss: the weighted least squares that approximates it around some f."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from regtune.common.arrays import Floats
from regtune.data.rows import Rows
from regtune.families.family import Family
from regtune.solvers.constant import fit_constant

#: The width over which a quantile's kink is rounded, as a share of the targets' spread.
_BANDWIDTH = 0.1


def count_free(n_outputs: int) -> int:
    """The scores of k classes have k − 1 directions that matter."""
    return max(n_outputs - 1, 1)


class Working(NamedTuple):
    loss: float
    #: Minus the gradient, as (outputs, rows).
    residuals: Floats
    #: The second derivative, which all the outputs share.
    weights: Floats
    #: The variance of the residuals, for each unit of weight.
    dispersion: float


class WorkingModel(Protocol):
    #: The f of the empty model, as (outputs, rows).
    start: Floats
    has_fixed_weights: bool
    #: Classes and events have no variance but that which their probabilities give them.
    has_free_dispersion: bool

    def at(self, f: Floats) -> Working: ...


class SmoothWorkingModel:
    """That of Newton's method, with the Hessian's diagonal."""

    def __init__(self, family: Family, rows: Rows) -> None:
        data = rows.data
        self.has_fixed_weights = family.is_quadratic
        self.has_free_dispersion = not (data.n_classes or family.couples_rows)
        self._weight = rows.weight
        self._loss = family.loss(data.targets(rows.rows).T.reshape(1, -1), rows.weight[None])
        offset = np.zeros((len(rows.rows), 1)) if data.offset is None else data.offset[rows.rows]
        self.start: Floats = np.ascontiguousarray((offset + fit_constant(family, rows).intercept).T)

    def at(self, f: Floats) -> Working:
        point = self._loss.at(f.reshape(1, -1))
        residuals = -point.gradient.reshape(f.shape)
        curvature = point.hessian.diagonal().reshape(f.shape).sum(axis=0)
        is_free = self.has_free_dispersion
        variance = np.square(residuals).sum() if is_free else self._weight @ curvature
        weights = curvature / count_free(len(f))
        return Working(float(point.value[0]), residuals, weights, variance / curvature.sum())


class QuantileWorkingModel:
    """The pinball loss has no curvature, so it is convolved with a logistic kernel."""

    def __init__(self, quantile: float, rows: Rows) -> None:
        data = rows.data
        self.has_fixed_weights = False
        self.has_free_dispersion = True
        self._quantile = quantile
        self._weight = rows.weight
        self._y = data.targets(rows.rows).T
        if data.offset is not None:
            self._y = self._y - data.offset[rows.rows].T
        self.start = np.full(self._y.shape, np.quantile(self._y, quantile))
        self._width = _BANDWIDTH * (np.abs(self._y - self.start).mean() or 1.0)

    def at(self, f: Floats) -> Working:
        errors = (self._y - f) / self._width
        below = expit(-errors)
        loss = self._width * (self._quantile * errors + np.logaddexp(0, -errors)) @ self._weight
        residuals = self._weight * (self._quantile - below)
        # The density of the errors at 0 is pooled, since one row says nothing of it.
        density = np.average(below[0] * (1 - below[0]), weights=self._weight) / self._width
        weights = density * self._weight
        return Working(
            float(loss[0]), residuals, weights, np.square(residuals).sum() / weights.sum()
        )
