"""The way in: a model, sets of rows and strengths go in, and certified paths come out.

Sets that can share lanes are solved together, by the approach that `plan` chooses. Whatever a
direct one cannot certify is left to iteration.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats, Mask
from regtune.data.rows import Rows
from regtune.kernels.interrupts import interruptibly
from regtune.model import Model
from regtune.penalties.penalty import Penalty
from regtune.solvers import plan
from regtune.solvers.control import Control, new_halt, stop_if_halted
from regtune.solvers.covariance import covariance_paths
from regtune.solvers.direct.least_squares import iterative_least_squares, qr_least_squares
from regtune.solvers.direct.ridge import decompose
from regtune.solvers.formulation import Formulation, fitted_outputs
from regtune.solvers.plan import Approach
from regtune.solvers.solution import Solution, join_grids, join_outputs

_OVERFLOW = "The fit overflowed: X or y holds values too large or small to square."


def solve_path(
    model: Model, rows: Rows, strengths: Floats, halt: Mask, start: Solution | None = None
) -> Solution:
    """Fit at each strength, strongest first, resuming from the last point of `start`."""
    return solve_paths(model, [rows], np.array([strengths]), halt, [start])[0]


def solve_paths(
    model: Model,
    sets: Sequence[Rows],
    strengths: Floats,
    halt: Mask,
    starts: Sequence[Solution | None] | None = None,
) -> list[Solution]:
    """A path for each set of rows, along its own row of `strengths`. They advance in lockstep."""
    control = Control(float(model.tol), int(model.max_iter), halt)
    grids = np.array(strengths, dtype=np.float64)
    solutions: dict[int, Solution] = {}

    @np.errstate(all="ignore")  # The gap, not a warning, tells how a fit went.
    def solve() -> None:
        alike: dict[object, dict[int, _Fit]] = defaultdict(dict)
        for k, rows in enumerate(sets):
            start = starts[k] if starts else None
            fit = _Fit(rows.with_class_weights(model), rows.scales(model), grids[k], start)
            kind = id(rows.data), fitted_outputs(model, fit.rows), np.count_nonzero(grids[k])
            alike[kind if plan.can_share_lanes(model, rows) else k][k] = fit
        for fits in alike.values():
            solutions.update(zip(fits, _solve(model, [*fits.values()], control), strict=True))

    if routes.INSTANT.admits(sets[0].data.X.size):
        solve()
    else:
        interruptibly(solve)
    stop_if_halted(halt)
    for solution in solutions.values():
        if not np.isfinite(solution.intercept.sum() + solution.coef.sum()):
            raise ValueError(_OVERFLOW)
    return [solutions[k] for k in range(len(sets))]


def null_correlation(model: Model, rows: Rows, scales: Floats) -> Floats:
    """Xᵀθ at the model that uses only the unpenalized columns, as (outputs, features + 1).

    `rows` carries the class weights.
    """
    penalty = model.penalty(scales)
    if not penalty.unpenalized[:-1].any() and plan.uses_moments(model, len(rows.rows), rows):
        return np.pad(rows.model_moments(model).xy.T, ((0, 0), (0, 1)))
    control = Control(model.tol, model.max_iter, new_halt())
    with np.errstate(all="ignore"):
        return Formulation(model, [rows], penalty, control).null_correlation()


def count_penalized(model: Model, penalty: Penalty, strengths: Floats) -> int:
    """How many points of a grid have a penalty in force. The rest are all one fit."""
    is_penalized = ~penalty.unpenalized & ~penalty.is_excluded
    is_penalized[-1] &= model.intercept_scaling is not None
    return int(np.count_nonzero(strengths)) if is_penalized.any() else 0


@dataclass(frozen=True)
class _Fit:
    rows: Rows  # With the class weights.
    scales: Floats
    strengths: Floats
    start: Solution | None


def _penalty(model: Model, fits: Sequence[_Fit]) -> Penalty:
    is_shared = len(fits) == 1 or not model.standardize
    return model.penalty(fits[0].scales if is_shared else np.stack([fit.scales for fit in fits]))


def _solve(model: Model, fits: Sequence[_Fit], control: Control) -> list[Solution]:
    """For fits that can share lanes."""
    penalty = _penalty(model, fits)
    length = len(fits[0].strengths)
    count = count_penalized(model, penalty, fits[0].strengths)
    parts = []
    if count:
        penalized = [replace(fit, strengths=fit.strengths[:count]) for fit in fits]
        parts.append(_solve_as_planned(model, penalized, penalty, control))
        if any(np.isnan(solution.gap).any() for solution in parts[0]):
            raise ValueError(_OVERFLOW)
        fits = [replace(fit, start=path) for fit, path in zip(fits, parts[0], strict=True)]
    if count < length:
        unpenalized = [replace(fit, strengths=np.zeros(1)) for fit in fits]
        parts += [_solve_as_planned(model, unpenalized, penalty, control)] * (length - count)
    return [join_grids(path) for path in zip(*parts, strict=True)]


def _solve_as_planned(
    model: Model, fits: Sequence[_Fit], penalty: Penalty, control: Control
) -> list[Solution]:
    approach = plan.choose_approach(model, fits[0].rows, is_penalized=fits[0].strengths[0] > 0)
    if approach is Approach.ITERATION:
        return _iterate(model, fits, control)
    if approach is Approach.COVARIANCE:
        paths = zip(fits, _from_moments(model, fits, penalty, control), strict=True)
        return [_completed(model, fit, path, control) for fit, path in paths]
    if approach is Approach.SPECTRUM:
        ridges = [_ridge(model, fit) for fit in fits]
        rest = [fit for fit, path in zip(fits, ridges, strict=True) if path is None]
        iterated = iter(_iterate(model, rest, control) if rest else [])
        return [path or next(iterated) for path in ridges]
    return [_least_squares(model, fit, approach) for fit in fits]


def _iterate(model: Model, fits: Sequence[_Fit], control: Control) -> list[Solution]:
    formulation = Formulation(model, [fit.rows for fit in fits], _penalty(model, fits), control)
    return formulation.solve(np.stack([fit.strengths for fit in fits]), [fit.start for fit in fits])


def _ridge(model: Model, fit: _Fit) -> Solution | None:
    l2 = model.ridge_weights(fit.scales)
    spectrum = decompose(model, fit.rows, l2, fit.strengths[-1], plan.factorizations(fit.rows))
    return spectrum.solve(fit.strengths) if spectrum else None


def _least_squares(model: Model, fit: _Fit, approach: Approach) -> Solution:
    scales = np.where(model.is_usable, fit.scales, np.inf)
    if approach is Approach.QR:
        return qr_least_squares(model, fit.rows, scales)[0]
    return iterative_least_squares(model, fit.rows, scales)


def _from_moments(
    model: Model, fits: Sequence[_Fit], penalty: Penalty, control: Control
) -> list[Solution]:
    data = fits[0].rows.data
    moments = [fit.rows.model_moments(model) for fit in fits]
    strengths = np.stack([fit.strengths for fit in fits])
    features = np.arange(data.n_features)
    penalty = penalty.take(features)
    guesses = np.zeros((data.n_outputs, len(fits), len(features)))
    for k, fit in enumerate(fits):
        if fit.start:
            guesses[:, k] = fit.start[-1:].coef_for(features)[0]
    solver = plan.stored_solver(penalty)
    targets = [
        covariance_paths(moments, target, penalty, solver, strengths, coef, control)
        for target, coef in enumerate(guesses)
    ]
    return [join_outputs(paths) for paths in zip(*targets, strict=True)]


def _completed(model: Model, fit: _Fit, path: Solution, control: Control) -> Solution:
    """The path, with Newton's method on X itself from the first point that is not certified."""
    if path.converged.all():
        return path
    count = int(path.converged.argmin())
    rest = replace(fit, strengths=fit.strengths[count:], start=path[count : count + 1])
    return join_grids([path[:count], *_iterate(model, [rest], control)])
