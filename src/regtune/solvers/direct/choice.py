"""Which factorization solves the squared loss, if any is in proportion to the data."""

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats
from regtune.data.moments import Moments
from regtune.data.rows import Rows
from regtune.model import Model
from regtune.solvers.direct.least_squares import iterative_least_squares, qr_least_squares
from regtune.solvers.direct.spectral import Spectrum, is_well_conditioned
from regtune.solvers.direct.triangular import triangularize
from regtune.solvers.direct.wide import WideSpectrum
from regtune.solvers.solution import Solution, join_grids


class OutOfReach(ValueError):
    """Leave-one-out would need a matrix that cannot be factored. Folds can take its place."""


def uses_moments(model: Model, n_rows: int, sample: Rows) -> bool:
    """Whether a fit to this many of the sample's rows starts from XᵀX."""
    order, is_lasso = sample.data.n_features, not model.is_ridge
    if not model.family.is_quadratic:
        return False
    if order > n_rows:
        return is_lasso and routes.WIDE_MOMENTS.admits(order)
    is_tall = is_lasso and routes.TALL_MOMENTS.admits(order) and n_rows >= 4 * order
    return is_tall or _can_factor(order, sample)


def shares_moments(model: Model, n_train: int, whole: Rows, n_folds: int) -> bool:
    """Whether to keep each fold's XᵀX, so that one pass over the rows serves all training sets."""
    data = whole.data
    size = n_folds * data.n_features * (data.n_features + data.n_outputs)
    route = routes.SHARED_SPARSE_MOMENTS if data.is_sparse else routes.SHARED_MOMENTS
    return uses_moments(model, n_train, whole) and (route.admits(size) or 3 * size <= data.X.size)


def model_moments(model: Model, sample: Rows) -> Moments:
    return sample.moments() if model.fit_intercept else sample.moments().about_zero()


def ridge_weights(model: Model, scales: Floats) -> Floats:
    """Of each column's squared coefficient: 0 if it is free, and infinite if it is excluded."""
    return np.where(_usable(model), model.penalty(scales).l2[:-1], np.inf)


def direct_path(model: Model, sample: Rows, scales: Floats, strengths: Floats) -> Solution | None:
    """Ridge, or with strengths of 0 least squares; None to leave it to Newton's method.

    `sample` carries the class weights.
    """
    if strengths[0] > 0:
        l2 = ridge_weights(model, scales)
        spectrum = model.is_ridge and ridge_decomposition(model, sample, l2, strengths[-1])
        return spectrum.solve(strengths) if spectrum else None
    if model.bounds is not None:
        return None
    scales = np.where(_usable(model), scales, np.inf)
    if can_triangularize(sample):
        return join_grids([qr_least_squares(model, sample, scales)[0]] * len(strengths))
    if model.positive:
        return None
    return join_grids([iterative_least_squares(model, sample, scales)] * len(strengths))


def ridge_decomposition(
    model: Model, sample: Rows, l2: Floats, weakest: float, required: bool = False
) -> Spectrum | WideSpectrum | None:
    """One that is accurate down to the strength `weakest`, or None if the data are too large."""
    n_rows, n_features = len(sample.rows), sample.data.n_features
    if _can_factor(min(n_rows, n_features), sample, required):
        # Where X itself is costly to factor, six digits are enough to rank scores.
        leeway = 1e3 if required and not can_triangularize(sample) else 1.0
        if n_features <= n_rows:
            moments = model_moments(model, sample)
            if spectrum := Spectrum.from_moments(moments, l2, weakest, model.fit_intercept, leeway):
                return spectrum
        elif np.count_nonzero(l2 == 0) < n_rows:
            wide = WideSpectrum(sample, l2, weakest, model.fit_intercept)
            if is_well_conditioned(wide.eigenvalues, leeway * weakest):
                return wide
    if can_triangularize(sample, required):
        triangle = triangularize(sample.blocks(dense=True), model.fit_intercept)
        return Spectrum.from_triangle(triangle, l2, model.fit_intercept)
    return None


def can_triangularize(sample: Rows, required: bool = False) -> bool:
    order = sample.data.n_features
    order = order if sample.data.is_sparse else min(order, len(sample.rows))
    return _can_factor(order, sample, required)


def _can_factor(order: int, sample: Rows, required: bool = False) -> bool:
    """Whether a square matrix of this order is in proportion to the data, or to the need."""
    if routes.SMALL_FACTOR.admits(order) or (required and routes.REQUIRED_FACTOR.admits(order)):
        return True
    growth = order**2 / max(sample.data.X.size, 1)
    return routes.LARGE_FACTOR.admits(order) and routes.FACTOR_TO_DATA.admits(growth)


def _usable(model: Model) -> np.ndarray | bool:
    return model.penalty_factors is None or np.isfinite(model.penalty_factors)
