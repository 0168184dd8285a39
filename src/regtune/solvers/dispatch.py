"""The one place that picks a solver, from the problem's loss, shape, sparsity and conditioning.

The squared loss is solved from a factorization where one is in proportion to the data. Everything
else, and whatever that cannot certify, goes to the iterative `methods`.
"""

from dataclasses import replace

import numpy as np

from regtune.arrays import Floats, Mask
from regtune.kernels.interrupts import interruptibly
from regtune.kernels.penalty import Penalty
from regtune.solvers.control import Control, new_halt, stop_if_halted
from regtune.solvers.covariance import covariance_path
from regtune.solvers.data import Sample
from regtune.solvers.iterative import Formulation
from regtune.solvers.least_squares import iterative_least_squares, qr_least_squares
from regtune.solvers.methods import MAX_ORDER, SMALL_ORDER, first_that_converges, iterate
from regtune.solvers.model import Model
from regtune.solvers.moments import Moments
from regtune.solvers.problem import State
from regtune.solvers.solution import Solution, join_grids
from regtune.solvers.spectral import KernelSpectrum, Spectrum
from regtune.solvers.triangular import triangularize

#: The largest order of a square matrix that is formed where no iterative method would do.
MAX_REQUIRED_ORDER = 12_000
#: Below this many entries, a path ends before anyone could press Ctrl-C.
_INSTANT = 5000


def solve_path(
    model: Model, sample: Sample, strengths: Floats, halt: Mask, start: Solution | None = None
) -> Solution:
    """Fit at each strength, strongest first, resuming from the last point of `start`."""

    def solve() -> Solution:
        return _solve(model, sample, np.array(strengths, dtype=np.float64), halt, start)

    solution = solve() if sample.data.X.size < _INSTANT else interruptibly(solve)
    stop_if_halted(halt)
    if not np.isfinite(solution.intercept.sum() + solution.coef.sum()):
        raise ValueError("The fit overflowed: X or y holds values too large or small to square.")
    return solution


def null_correlation(model: Model, sample: Sample, scales: Floats) -> Floats:
    """Xᵀθ at the model that uses only the unpenalized columns, as (outputs, features + 1)."""
    penalty = model.penalty(scales)
    free = np.flatnonzero(penalty.unpenalized[:-1])
    if not len(free) and uses_moments(model, len(sample.rows), sample):
        return np.pad(_moments(model, sample).xy.T, ((0, 0), (0, 1)))
    formulation = Formulation(model, sample, penalty, Control(1e-13, 200, new_halt()))
    correlations: list[Floats] = [np.zeros((1, len(scales) + 1))]
    for task in formulation.tasks():
        problem, start = task.problem.take(free), formulation.first_state(task)
        coef = start.coef.reshape(problem.n_classes, -1)[:, np.append(free, -1)]
        # A penalized intercept is held at 0, like everything else that is penalized.
        problem = replace(problem, X=task.problem.X.take_columns(free, model.free_intercept))
        trace = first_that_converges(problem, np.ones(1), State(coef.ravel(), start.dual), False)
        correlations.append(formulation.X.correlate_many(trace.duals.reshape(len(coef), -1)))
    return np.vstack(correlations)


def uses_moments(model: Model, n_rows: int, sample: Sample) -> bool:
    """Whether a fit to this many of the sample's rows starts from XᵀX."""
    order = sample.data.n_features
    if model.loss != "squared" or order > (n_rows if model.is_ridge else max(n_rows, SMALL_ORDER)):
        return False
    return _can_factor(order, sample)


def ridge_decomposition(
    model: Model, sample: Sample, l2: Floats, weakest: float
) -> Spectrum | KernelSpectrum | None:
    """One that is accurate down to the strength `weakest`, or None if the data are too large."""
    n_rows, n_features = len(sample.rows), sample.data.n_features
    if uses_moments(model, n_rows, sample):
        moments = _moments(model, sample)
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


def required_decomposition(
    model: Model, sample: Sample, weakest: float
) -> Spectrum | KernelSpectrum:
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
        moments = _moments(model, sample)
        if spectrum := Spectrum.from_moments(moments, l2, 1e3 * weakest, model.fit_intercept):
            return spectrum
    raise ValueError(
        f"cv: leave-one-out on {n_rows:,} rows and {n_features:,} columns needs a matrix too "
        "large, or at the weakest penalty too ill-conditioned, to factor. Use a number of folds."
    )


def can_triangularize(sample: Sample) -> bool:
    order = sample.data.n_features
    return _can_factor(order if sample.data.is_sparse else min(order, len(sample.rows)), sample)


def _can_factor(order: int, sample: Sample) -> bool:
    """Whether a square matrix of this order is in proportion to the data."""
    return order <= 3 * SMALL_ORDER or (order <= MAX_ORDER and order**2 <= 4 * sample.data.X.size)


def _moments(model: Model, sample: Sample) -> Moments:
    return sample.moments() if model.fit_intercept else sample.moments().about_zero()


def _solve(
    model: Model, sample: Sample, strengths: Floats, halt: Mask, start: Solution | None
) -> Solution:
    scales = sample.scales(model)
    penalty, control = model.penalty(scales), Control(float(model.tol), int(model.max_iter), halt)
    sample = sample.with_class_weights(model)
    if model.intercept_scaling is None and penalty.unpenalized[:-1].all():
        strengths = 0 * strengths
    if model.loss != "squared":
        return Formulation(model, sample, penalty, control).solve(iterate, strengths, start)

    parts, penalized = [], strengths[strengths > 0]
    if len(penalized):
        parts.append(_penalized_squares(model, sample, penalty, penalized, control, start))
    if len(penalized) < len(strengths):
        plain = _plain_squares(model, sample, scales, control)
        parts += [plain] * (len(strengths) - len(penalized))
    return join_grids(parts)


def _plain_squares(model: Model, sample: Sample, scales: Floats, control: Control) -> Solution:
    if can_triangularize(sample):
        return qr_least_squares(model, sample, scales)[0]
    if not model.positive:
        return iterative_least_squares(model, sample, scales)
    formulation = Formulation(model, sample, model.penalty(scales), control)
    return formulation.solve(iterate, np.zeros(1), None)


def _penalized_squares(
    model: Model,
    sample: Sample,
    penalty: Penalty,
    strengths: Floats,
    control: Control,
    start: Solution | None,
) -> Solution:
    features, parts = np.arange(sample.data.n_features), []
    if model.is_ridge:
        if spectrum := ridge_decomposition(model, sample, penalty.l2[:-1], strengths[-1]):
            return spectrum.solve(strengths)
    elif uses_moments(model, len(sample.rows), sample):
        first = None if start is None else start[-1:].coef_for(features)[0]
        first = first.clip(0) if first is not None and model.positive else first
        moments = _moments(model, sample)
        quick = covariance_path(moments, penalty.take(features), strengths, control, first)
        if quick.converged.all():
            return quick
        count = int(quick.converged.argmin())
        parts, strengths, start = [quick[:count]], strengths[count:], quick[count : count + 1]
    rest = Formulation(model, sample, penalty, control).solve(iterate, strengths, start)
    return join_grids([*parts, rest])
