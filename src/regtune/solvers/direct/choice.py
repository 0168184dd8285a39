"""Which factorization solves the squared loss, if any is in proportion to the data."""

from regtune import routes
from regtune.arrays import Floats
from regtune.data.moments import Moments
from regtune.data.rows import Rows
from regtune.model import Model
from regtune.solvers.direct.least_squares import iterative_least_squares, qr_least_squares
from regtune.solvers.direct.spectral import KernelSpectrum, Spectrum
from regtune.solvers.direct.triangular import triangularize
from regtune.solvers.solution import Solution, join_grids

#: The largest order of a square matrix that is formed where no iterative method would do.
MAX_REQUIRED_ORDER = 12_000
SMALL_ORDER, MAX_ORDER = 300, 4000


def uses_moments(model: Model, n_rows: int, sample: Rows) -> bool:
    """Whether a fit to this many of the sample's rows starts from XᵀX."""
    order = sample.data.n_features
    if not model.family.is_quadratic or order > (
        n_rows if model.is_ridge else max(n_rows, SMALL_ORDER)
    ):
        return False
    is_tall = not model.is_ridge and routes.TALL_MOMENTS.admits(order) and n_rows >= 4 * order
    return is_tall or _can_factor(order, sample)


def shares_moments(model: Model, n_train: int, whole: Rows, n_folds: int) -> bool:
    """Whether to keep each fold's XᵀX, so that one pass over the rows serves all training sets."""
    data = whole.data
    size = n_folds * data.n_features * (data.n_features + data.n_outputs)
    route = routes.SHARED_SPARSE_MOMENTS if data.is_sparse else routes.SHARED_MOMENTS
    return uses_moments(model, n_train, whole) and (route.admits(size) or 3 * size <= data.X.size)


def ridge_decomposition(
    model: Model, sample: Rows, l2: Floats, weakest: float
) -> Spectrum | KernelSpectrum | None:
    """One that is accurate down to the strength `weakest`, or None if the data are too large."""
    n_rows, n_features = len(sample.rows), sample.data.n_features
    if uses_moments(model, n_rows, sample):
        moments = model_moments(model, sample)
        if spectrum := Spectrum.from_moments(moments, l2, weakest, model.fit_intercept):
            return spectrum
    elif n_rows < n_features and l2.all() and _can_factor(n_rows, sample):
        kernel = KernelSpectrum(sample, l2, model.fit_intercept)
        if kernel.is_accurate(weakest):
            return kernel
    if can_triangularize(sample):
        triangle = triangularize(sample.blocks(dense=True), model.fit_intercept)
        return Spectrum.from_triangle(triangle, l2, model.fit_intercept)
    return None


def required_decomposition(model: Model, sample: Rows, weakest: float) -> Spectrum | KernelSpectrum:
    """For leave-one-out, which has no iterative way, and so accepts a much larger matrix."""
    l2, sample = model.penalty(sample.scales(model)).l2[:-1], sample.with_class_weights(model)
    if spectrum := ridge_decomposition(model, sample, l2, weakest):
        return spectrum
    n_rows, n_features = len(sample.rows), sample.data.n_features
    if n_rows < min(n_features, MAX_REQUIRED_ORDER) and l2.all():
        kernel = KernelSpectrum(sample, l2, model.fit_intercept)
        if kernel.is_accurate(1e3 * weakest):  # Six digits, which is enough to rank the scores.
            return kernel
    elif n_features <= MAX_REQUIRED_ORDER:
        moments = model_moments(model, sample)
        if spectrum := Spectrum.from_moments(moments, l2, 1e3 * weakest, model.fit_intercept):
            return spectrum
    raise ValueError(
        f"cv: leave-one-out on {n_rows:,} rows and {n_features:,} columns needs a matrix too "
        "large, or at the weakest penalty too ill-conditioned, to factor. Use a number of folds."
    )


def can_triangularize(sample: Rows) -> bool:
    order = sample.data.n_features
    return _can_factor(order if sample.data.is_sparse else min(order, len(sample.rows)), sample)


def _can_factor(order: int, sample: Rows) -> bool:
    """Whether a square matrix of this order is in proportion to the data."""
    return order <= 3 * SMALL_ORDER or (order <= MAX_ORDER and order**2 <= 4 * sample.data.X.size)


def model_moments(model: Model, sample: Rows) -> Moments:
    return sample.moments() if model.fit_intercept else sample.moments().about_zero()


def direct_path(model: Model, sample: Rows, scales: Floats, strengths: Floats) -> Solution | None:
    """Ridge, or with strengths of 0 least squares; None to leave it to Newton's method.

    `sample` carries the class weights.
    """
    if strengths[0] > 0:
        l2 = model.penalty(scales).l2[:-1]
        spectrum = model.is_ridge and ridge_decomposition(model, sample, l2, strengths[-1])
        return spectrum.solve(strengths) if spectrum else None
    if can_triangularize(sample):
        return join_grids([qr_least_squares(model, sample, scales)[0]] * len(strengths))
    if model.positive:
        return None
    return join_grids([iterative_least_squares(model, sample, scales)] * len(strengths))
