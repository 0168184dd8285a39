"""The squared loss: the in-memory solvers, run on merged sums.

The cross-products serve the whole grid. Where forming them has lost too many digits, and where
there is no penalty, one more pass merges QR factors, which keep them all.
"""

from dataclasses import replace

import numpy as np

from regtune.arrays import Floats, Mask
from regtune.data.moments import Moments
from regtune.data.rows import Data
from regtune.distributed.samples import SummedSample
from regtune.model import Model
from regtune.solvers.control import Control, new_halt
from regtune.solvers.covariance import covariance_path
from regtune.solvers.direct.least_squares import LeastSquares
from regtune.solvers.direct.spectral import Spectrum
from regtune.solvers.direct.triangular import Triangle
from regtune.solvers.dispatch import solve_path
from regtune.solvers.solution import Solution, join_grids


def squares_path(
    model: Model, sample: SummedSample, strengths: Floats, halt: Mask, start: Solution | None
) -> Solution:
    scales, sample = sample.scales(model), sample.with_class_weights(model)
    penalized = strengths[(strengths > 0) & ~model.penalty(scales).unpenalized[:-1].all()]
    parts = []
    if len(penalized) and model.is_ridge:
        parts.append(spectrum(model, sample, scales, penalized[-1]).solve(penalized))
    elif len(penalized):
        parts.append(_lasso(model, sample, scales, penalized, halt, start))
    if count := len(strengths) - len(penalized):
        parts += [LeastSquares(sample.triangle(), scales).solve(model.positive)] * count
    return join_grids(parts)


def null_correlation(model: Model, sample: SummedSample, scales: Floats) -> Floats:
    """Xᵀθ at the model that uses only the unpenalized columns, as (outputs, features + 1)."""
    moments, penalty = _moments(model, sample.with_class_weights(model)), model.penalty(scales)
    correlation, free = moments.xy, np.flatnonzero(penalty.unpenalized[:-1])
    if len(free):
        xx, x_mean = moments.xx[np.ix_(free, free)], moments.x_mean[free]
        few = replace(moments, x_mean=x_mean, xx=xx, xy=moments.xy[free])
        fit = covariance_path(few, penalty.take(free), np.ones(1), Control(1e-13, 200, new_halt()))
        correlation = correlation - moments.xx[:, free] @ fit.coef[0].T
    return np.pad(correlation.T, ((0, 0), (0, 1)))


def spectrum(model: Model, sample: SummedSample, scales: Floats, weakest: float) -> Spectrum:
    """One that is accurate down to the strength `weakest`. `sample` carries the class weights."""
    l2, has_intercept = model.penalty(scales).l2[:-1], model.fit_intercept
    quick = Spectrum.from_moments(_moments(model, sample), l2, weakest, has_intercept)
    return quick or Spectrum.from_triangle(sample.triangle(), l2, has_intercept)


def _moments(model: Model, sample: SummedSample) -> Moments:
    return sample.known_moments if model.fit_intercept else sample.known_moments.about_zero()


def _lasso(
    model: Model,
    sample: SummedSample,
    scales: Floats,
    strengths: Floats,
    halt: Mask,
    start: Solution | None,
) -> Solution:
    features = np.arange(len(scales))
    first = None if start is None else start[-1:].coef_for(features)[0]
    first = first.clip(0) if first is not None and model.positive else first
    penalty, control = (
        model.penalty(scales).take(features),
        Control(model.tol, model.max_iter, halt),
    )
    quick = covariance_path(_moments(model, sample), penalty, strengths, control, first)
    if quick.converged.all():
        return quick
    count = int(quick.converged.argmin())
    rest = _from_triangle(model, sample.triangle(), scales, strengths[count:], halt)
    return join_grids([quick[:count], rest])


def _from_triangle(
    model: Model, triangle: Triangle, scales: Floats, strengths: Floats, halt: Mask
) -> Solution:
    """Fit the factor's few rows in memory.

    Their objective lacks a constant, the residual that no column explains, so their relative gap
    is never below the true one.
    """
    rows = Data(triangle.R / scales, triangle.z, np.ones(len(triangle.R))).sample()
    plain = replace(model, fit_intercept=False, standardize=False, class_weight=None)
    fit = solve_path(plain, rows, strengths, halt)
    coef = fit.coef / scales[fit.columns]
    intercept = triangle.y_mean - coef @ triangle.x_mean[fit.columns]
    return replace(fit, coef=coef, intercept=intercept, dual=None)
