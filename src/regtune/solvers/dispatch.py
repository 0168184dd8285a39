"""The one place that picks a solver, from the problem's loss, shape, sparsity and conditioning.

The squared loss is solved from a factorization where one is in proportion to the data. Everything
else, and whatever that cannot certify, goes to the iterative `methods`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regtune import routes
from regtune.arrays import Floats, Mask
from regtune.data.rows import Rows
from regtune.kernels.interrupts import interruptibly
from regtune.model import Model
from regtune.solvers import batches
from regtune.solvers.control import Control, new_halt, stop_if_halted
from regtune.solvers.covariance import covariance_path
from regtune.solvers.direct.choice import direct_path, model_moments, uses_moments
from regtune.solvers.iterative import Formulation
from regtune.solvers.methods import first_that_converges, iterate
from regtune.solvers.problem import State
from regtune.solvers.solution import Solution, join_grids


def solve_path(
    model: Model, sample: Rows, strengths: Floats, halt: Mask, start: Solution | None = None
) -> Solution:
    """Fit at each strength, strongest first, resuming from the last point of `start`."""

    def solve() -> Solution:
        return _solve(model, sample, np.array(strengths, dtype=np.float64), halt, start)

    solution = solve() if routes.INSTANT.admits(sample.data.X.size) else interruptibly(solve)
    stop_if_halted(halt)
    if not np.isfinite(solution.intercept.sum() + solution.coef.sum()):
        raise ValueError("The fit overflowed: X or y holds values too large or small to square.")
    return solution


def solve_paths(
    model: Model,
    sets: Sequence[Rows],
    strengths: Floats,
    halt: Mask,
    starts: Sequence[Solution | None] | None = None,
) -> list[Solution]:
    """A path for each set of rows, along its own row of `strengths`. They advance in lockstep."""
    if starts is None or not any(starts):
        return list(batches.solve_paths(model, sets, strengths, halt, solve_path))
    each = zip(sets, strengths, starts, strict=True)
    return [solve_path(model, rows, grid, halt, start) for rows, grid, start in each]


def lockstep_size(model: Model, rows: Rows) -> int:
    """How many training sets like `rows` are best handed to `solve_paths` at once."""
    return 50 if batches.suits_batches(model, rows.data) else 1


def null_correlation(model: Model, sample: Rows, scales: Floats) -> Floats:
    """Xᵀθ at the model that uses only the unpenalized columns, as (outputs, features + 1)."""
    penalty = model.penalty(scales)
    free = np.flatnonzero(penalty.unpenalized[:-1])
    if not len(free) and uses_moments(model, len(sample.rows), sample):
        return np.pad(model_moments(model, sample).xy.T, ((0, 0), (0, 1)))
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


def _solve(
    model: Model, sample: Rows, strengths: Floats, halt: Mask, start: Solution | None
) -> Solution:
    scales = sample.scales(model)
    penalty, control = model.penalty(scales), Control(float(model.tol), int(model.max_iter), halt)
    sample = sample.with_class_weights(model)
    if model.intercept_scaling is None and penalty.unpenalized[:-1].all():
        strengths = 0 * strengths
    if not model.family.is_quadratic:
        return Formulation(model, sample, penalty, control).solve(iterate, strengths, start)

    parts, penalized = [], strengths[strengths > 0]
    if len(penalized):
        parts.append(_penalized_squares(model, sample, scales, penalized, control, start))
    if len(penalized) < len(strengths):
        plain = _plain_squares(model, sample, scales, control)
        parts += [plain] * (len(strengths) - len(penalized))
    return join_grids(parts)


def _plain_squares(model: Model, sample: Rows, scales: Floats, control: Control) -> Solution:
    if solution := direct_path(model, sample, scales, np.zeros(1)):
        return solution
    formulation = Formulation(model, sample, model.penalty(scales), control)
    return formulation.solve(iterate, np.zeros(1), None)


def _penalized_squares(
    model: Model,
    sample: Rows,
    scales: Floats,
    strengths: Floats,
    control: Control,
    start: Solution | None,
) -> Solution:
    penalty = model.penalty(scales)
    features, parts = np.arange(sample.data.n_features), []
    if model.is_ridge:
        if solution := direct_path(model, sample, scales, strengths):
            return solution
    elif uses_moments(model, len(sample.rows), sample):
        first = None if start is None else start[-1:].coef_for(features)[0]
        first = first.clip(0) if first is not None and model.positive else first
        moments = model_moments(model, sample)
        quick = covariance_path(moments, penalty.take(features), strengths, control, first)
        if quick.converged.all():
            return quick
        count = int(quick.converged.argmin())
        parts, strengths, start = [quick[:count]], strengths[count:], quick[count : count + 1]
    rest = Formulation(model, sample, penalty, control).solve(iterate, strengths, start)
    return join_grids([*parts, rest])
