"""The one place that picks a solver, from the problem's properties, shape and conditioning.

The squared loss is solved from a factorization where one is in proportion to the data. Everything
else, and whatever that cannot certify, goes to the iterative `methods`.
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
from regtune.penalties.separable import Penalty
from regtune.solvers.control import Control, new_halt, stop_if_halted
from regtune.solvers.covariance import covariance_paths
from regtune.solvers.direct.choice import direct_path, model_moments, uses_moments
from regtune.solvers.formulation import Formulation, fitted_outputs, lane_capacity
from regtune.solvers.row_space import is_worth_rotating
from regtune.solvers.solution import Solution, join_grids, join_outputs

#: Training sets. More would gain nothing, and delay the report of progress.
_MOST_IN_LOCKSTEP = 128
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
    grids, solutions = np.array(strengths, dtype=np.float64), dict[int, Solution]()

    def solve() -> None:
        alike = defaultdict(list)
        for k, rows in enumerate(sets):
            start = starts[k] if starts else None
            fit = _Fit(rows.with_class_weights(model), rows.scales(model), grids[k], start)
            kind = id(rows.data), fitted_outputs(model, fit.rows), np.count_nonzero(grids[k])
            alike[kind if _can_share(model, rows) else k].append((k, fit))
        for places, fits in (zip(*group, strict=True) for group in alike.values()):
            solutions.update(zip(places, _solve(model, fits, control), strict=True))

    is_instant = routes.INSTANT.admits(sets[0].data.X.size)
    quietly = np.errstate(all="ignore")(solve)  # The gap, not a warning, tells how a fit went.
    quietly() if is_instant else interruptibly(quietly)
    stop_if_halted(halt)
    for solution in solutions.values():
        if not np.isfinite(solution.intercept.sum() + solution.coef.sum()):
            raise ValueError(_OVERFLOW)
    return [solutions[k] for k in range(len(sets))]


def lockstep_size(model: Model, rows: Rows) -> int:
    """How many training sets like `rows` are best handed to `solve_paths` at once."""
    data = rows.data
    is_factored = model.is_ridge and routes.LARGE_FACTOR.admits(min(data.X.shape))
    if is_factored or not _can_share(model, rows):
        return 1
    if not model.group_outputs and uses_moments(model, len(rows.rows), rows):
        # These share no products, only the cost of calls, and do better near the cache.
        return routes.HESSIAN_ENTRIES.count(64 * data.n_features**2, _MOST_IN_LOCKSTEP)
    entries = data.X.shape[0] * (data.n_outputs if model.is_joint else 1)
    return lane_capacity(entries, data.X.size, _MOST_IN_LOCKSTEP)


def null_correlation(model: Model, rows: Rows, scales: Floats) -> Floats:
    """Xᵀθ at the model that uses only the unpenalized columns, as (outputs, features + 1).

    `rows` carries the class weights.
    """
    penalty = model.penalty(scales)
    if not penalty.unpenalized[:-1].any() and uses_moments(model, len(rows.rows), rows):
        return np.pad(model_moments(model, rows).xy.T, ((0, 0), (0, 1)))
    formulation = Formulation(
        model, [rows], penalty, Control(model.tol, model.max_iter, new_halt())
    )
    with np.errstate(all="ignore"):
        return formulation.null_correlation()


@dataclass(frozen=True)
class _Fit:
    rows: Rows  # With the class weights.
    scales: Floats
    strengths: Floats
    start: Solution | None


def _can_share(model: Model, rows: Rows) -> bool:
    """Whether these rows do well as a lane among others, and not on a copy of their own."""
    X, has_own_ridge = rows.data.X, model.standardize and model.l1_ratio == 0
    if has_own_ridge and not rows.data.is_sparse and is_worth_rotating(*X.shape):
        return False
    return routes.LEFT_OUT.admits((1 - len(rows.rows) / X.shape[0]) * min(X.size / 2**14, 1))


def _penalty(model: Model, fits: Sequence[_Fit]) -> Penalty:
    is_shared = len(fits) == 1 or not model.standardize
    return model.penalty(fits[0].scales if is_shared else np.stack([fit.scales for fit in fits]))


def _solve(model: Model, fits: Sequence[_Fit], control: Control) -> list[Solution]:
    """For fits that can share lanes. All points without a penalty are one."""
    penalty, length = _penalty(model, fits), len(fits[0].strengths)
    is_penalized = ~penalty.unpenalized & (penalty.lower < penalty.upper)
    is_penalized[-1] &= model.intercept_scaling is not None
    count = np.count_nonzero(fits[0].strengths) * is_penalized.any()
    parts = []
    if count:
        penalized = [replace(fit, strengths=fit.strengths[:count]) for fit in fits]
        parts.append(_by_best_route(model, penalized, penalty, control))
        if any(np.isnan(solution.gap).any() for solution in parts[0]):
            raise ValueError(_OVERFLOW)
        fits = [replace(fit, start=path) for fit, path in zip(fits, parts[0], strict=True)]
    if count < length:
        plain = [replace(fit, strengths=np.zeros(1)) for fit in fits]
        parts += [_by_best_route(model, plain, penalty, control)] * (length - count)
    return [join_grids(path) for path in zip(*parts, strict=True)]


def _by_best_route(
    model: Model, fits: Sequence[_Fit], penalty: Penalty, control: Control
) -> list[Solution]:
    is_plain, rows = fits[0].strengths[0] == 0, fits[0].rows
    if model.family.is_quadratic and (model.is_ridge or is_plain):
        paths = [direct_path(model, fit.rows, fit.scales, fit.strengths) for fit in fits]
        rest = [fit for fit, path in zip(fits, paths, strict=True) if path is None]
        iterated = iter(_iterate(model, rest, control) if rest else [])
        return [path or next(iterated) for path in paths]
    if not model.group_outputs and uses_moments(model, len(rows.rows), rows):
        quick = zip(fits, _from_moments(model, fits, penalty, control), strict=True)
        return [_completed(model, fit, path, control) for fit, path in quick]
    return _iterate(model, fits, control)


def _iterate(model: Model, fits: Sequence[_Fit], control: Control) -> list[Solution]:
    formulation = Formulation(model, [fit.rows for fit in fits], _penalty(model, fits), control)
    return formulation.solve(np.stack([fit.strengths for fit in fits]), [fit.start for fit in fits])


def _from_moments(
    model: Model, fits: Sequence[_Fit], penalty: Penalty, control: Control
) -> list[Solution]:
    data, moments = fits[0].rows.data, [model_moments(model, fit.rows) for fit in fits]
    features, strengths = np.arange(data.n_features), np.stack([fit.strengths for fit in fits])
    guesses = np.zeros((data.n_outputs, len(fits), len(features)))
    for k, fit in enumerate(fits):
        if fit.start:
            guesses[:, k] = fit.start[-1:].coef_for(features)[0]
    targets = [
        covariance_paths(moments, target, penalty.take(features), strengths, coef, control)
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
