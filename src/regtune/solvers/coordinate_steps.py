"""Newton steps under L1 by accelerated coordinate descent on the quadratic model.

Chosen when the active columns are too many to factor. Each sweep, forth and back, is followed by an
exact minimization in the plane of its move and the previous one. While the signs stay fixed that is
conjugate gradients with a Gauss–Seidel preconditioner, which needs the square root of the sweeps.

A free intercept is eliminated, which centres the columns without touching them.
"""

from typing import Any, NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.kernels.compiler import kernel
from regtune.kernels.gap import Objective
from regtune.kernels.penalty import Penalty
from regtune.kernels.stacked import CoupledColumns
from regtune.kernels.vectors import assign, combine, dot, fill
from regtune.solvers.control import Control
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem

#: Of two sweeps each. Newton's method then renews the model, and the next step keeps the momentum.
_MAX_ROUNDS = 20
#: Where the model has proved rough, a step cuts its gap only by this factor.
_ROUGH = 0.03
_DAMPING = 1e-10


class Quadratic(NamedTuple):
    """−pullᵀδ + (‖Aδ‖² − (meanᵀδ)²) / 2 + λ Ω(β + δ), for A = diag(√curvature) X."""

    columns: Any  # A
    n_plus: int  # In a multinomial model, the squares of the rows beyond these count negatively.
    penalty: Penalty
    strength: float
    coef: Floats
    pull: Floats
    mean: Floats
    diagonal: Floats
    target: Floats  # The pull on each coefficient if it were 0, as of the last sweep.


class Moves(NamedTuple):
    """Each is a change δ of the coefficients, followed by Aδ and then by meanᵀδ."""

    total: Floats
    trial: Floats
    latest: Floats
    earlier: Floats


class CoordinateSteps:
    def __init__(self, problem: Problem) -> None:
        self.norms, self.curvature = problem.norms(), np.zeros(problem.loss.y.size)
        n_rows, width = len(self.curvature), len(self.norms)
        self.columns: Any = problem.X.by_columns()
        self.centres = bool(problem.penalty.unpenalized[-1] and self.norms[-1] > 0)
        if problem.n_classes > 1:
            self.columns = CoupledColumns.of(problem.X, problem.loss.weight, problem.n_classes)
            self.centres, n_rows = False, n_rows + problem.X.shape[0]
        self.fields = np.zeros((4, width))
        self.moves = Moves(*np.zeros((4, width + n_rows + 1)))
        self.strength = self.first_gap = np.nan

    def propose(
        self, objective: Objective, point: Iterate, strength: float, size: float, control: Control
    ) -> None:
        self.curvature[:] = point.curvature
        order = self.columns.rescale(np.sqrt(self.curvature)).astype(np.uint32)
        root = np.inf
        if self.centres:
            order = order[order < len(order) - 1]
            root = np.sqrt(self.curvature.sum() + _DAMPING * self.norms[-1])
        n_plus = len(self.curvature)
        model = Quadratic(
            self.columns, n_plus, objective.penalty, strength, point.coef, *self.fields
        )
        _expand(model, point.correlation, self.norms, root)
        earlier_gap = self.first_gap if strength == self.strength else np.inf
        self.first_gap = _minimize(model, order, self.moves, earlier_gap, size, control)
        self.strength = strength
        point.step[:] = self.moves.total[: len(point.step)]
        point.step[-1] += (point.correlation[-1] / root - self.moves.total[-1]) / root


@kernel
def _expand(model: Quadratic, correlation: Floats, norms: Floats, root: float) -> None:
    """`root` is the norm of A's constant column, or infinite to leave that column in."""
    for j in range(len(correlation)):
        squares, overlap = model.columns.measure(j)
        mean = model.mean[j] = overlap / root
        model.pull[j] = correlation[j] - mean * correlation[-1] / root
        model.diagonal[j] = max(squares - mean * mean, 0.0) + _DAMPING * norms[j] + 1e-300


@kernel
def _minimize(
    model: Quadratic,
    order: Indices,
    moves: Moves,
    earlier_gap: float,
    size: float,
    control: Control,
) -> float:
    """Leave the step in `moves.total`, and return the gap that the model began with.

    The first step at a strength hopes to be the last. A later one goes the further, the more the
    step before it achieved from its `earlier_gap`.
    """
    total, latest, earlier, is_first = (
        moves.total,
        moves.latest,
        moves.earlier,
        earlier_gap == np.inf,
    )
    fill(earlier, 0.0)
    for j in range(0 if is_first else len(model.coef)):
        _nudge(model, j, latest[j], earlier)
    fill(total, 0.0)
    first_gap = 0.0
    for round_ in range(_MAX_ROUNDS):
        assign(moves.trial, total)
        gap = _sweep(model, order, total, size, False)
        first_gap = first_gap if round_ else gap
        reduction = min(_ROUGH, first_gap / earlier_gap)
        # A step after one that seemed enough must go on, since the estimate was too kind.
        goal = 0.4 * control.tol * size if is_first else 0.1 * min(control.tol * size, first_gap)
        enough = max(reduction * first_gap, goal)
        if gap <= enough or control.halt[0]:
            break
        order = order[: _drop_idle(model, order, total, 10.0 * gap / size)]
        if _sweep(model, order, total, size, True) <= enough:
            break
        combine(latest, total, -1.0, moves.trial)
        _accelerate(model, moves)
        assign(earlier, latest)
    return first_gap


@kernel
def _sweep(model: Quadratic, order: Indices, total: Floats, size: float, back: bool) -> float:
    """Update each coefficient once; return the duality gap that their violations would leave."""
    penalty, strength, image = model.penalty, model.strength, total[len(model.coef) : -1]
    shift, l1_norm, worst, others = total[-1], 0.0, 0.0, 0.0
    for position in range(len(order)):
        j = order[len(order) - 1 - position if back else position]
        old, diagonal = model.coef[j] + total[j], model.diagonal[j]
        bound, ridge = strength * penalty.l1[j], strength * penalty.l2[j]
        target = model.pull[j] + diagonal * old - model.columns.column_dot(j, image)
        target = model.target[j] = target + model.mean[j] * shift
        least = 0.0 if penalty.positive[j] else min(target + bound, 0.0)
        new = (max(target - bound, 0.0) + least) * (1.0 / (diagonal + ridge))
        l1_norm += bound * abs(new)
        if new != old:
            total[j], shift = new - model.coef[j], shift + model.mean[j] * (new - old)
            model.columns.add_column(j, new - old, image)
            violation = abs(new - old) * (diagonal + ridge)
            if ridge > 0.0:
                others += violation * violation / (2.0 * ridge)
            elif bound == 0.0:
                others += violation * np.sqrt(size / diagonal)
            elif violation > worst * bound:  # The dual point must shrink by the worst of these.
                worst = violation / bound
    total[-1] = shift
    return worst * l1_norm + others


@kernel
def _drop_idle(model: Quadratic, order: Indices, total: Floats, margin: float) -> int:
    """Keep the coefficients that are in use or within a margin of it; return their number."""
    count, threshold = 0, (1.0 - margin) * model.strength
    for j in order:
        order[count] = j
        is_used = model.coef[j] + total[j] != 0.0
        count += is_used | (abs(model.target[j]) >= threshold * model.penalty.l1[j])
    return count


@kernel
def _accelerate(model: Quadratic, moves: Moves) -> None:
    """Improve `total`, and `latest` with it, within the plane of `latest` and `earlier`."""
    (total, trial, latest, earlier), penalty = moves, model.penalty
    for j in range(len(model.coef)):
        if (model.coef[j] + total[j] == 0.0) & ((latest[j] != 0.0) | (earlier[j] != 0.0)):
            _nudge(model, j, -latest[j], latest)
            _nudge(model, j, -earlier[j], earlier)
    first, second = _best_in_plane(model, total, latest, earlier)

    value = _value(model, total)
    for length in (1.0, 0.3, 0.1):
        for i in range(len(total)):
            trial[i] = total[i] + length * (first * latest[i] + second * earlier[i])
        for j in range(len(model.coef)):
            new = model.coef[j] + trial[j]
            if new * (model.coef[j] + total[j]) < 0.0 and penalty.has_kink(j):
                _nudge(model, j, -new, trial)
                trial[j] = -model.coef[j]
        if _value(model, trial) <= value + 1e-12 * abs(value):
            for i in range(len(total)):
                latest[i], total[i] = latest[i] + trial[i] - total[i], trial[i]
            return


@kernel
def _best_in_plane(model: Quadratic, total: Floats, u: Floats, v: Floats) -> tuple[float, float]:
    """The multiples of the moves u and v that minimize the model, with the signs fixed."""
    width, penalty = len(model.coef), model.penalty
    uu = uv = vv = pull_u = pull_v = 0.0
    for j in range(width):
        coef, ridge = model.coef[j] + total[j], model.strength * penalty.l2[j]
        pull = model.pull[j] - ridge * coef - np.copysign(model.strength * penalty.l1[j], coef)
        uu, uv, vv = uu + ridge * u[j] * u[j], uv + ridge * u[j] * v[j], vv + ridge * v[j] * v[j]
        pull_u, pull_v = pull_u + pull * u[j], pull_v + pull * v[j]
    total, u, v = total[width:], u[width:], v[width:]
    for i in range(len(total)):
        sign = 1.0 if i < model.n_plus else -1.0
        uu, uv, vv = uu + sign * u[i] * u[i], uv + sign * u[i] * v[i], vv + sign * v[i] * v[i]
        pull_u, pull_v = pull_u - sign * total[i] * u[i], pull_v - sign * total[i] * v[i]
    determinant = uu * vv - uv * uv
    if determinant > 1e-10 * uu * vv > 0.0:
        return (vv * pull_u - uv * pull_v) / determinant, (uu * pull_v - uv * pull_u) / determinant
    return (pull_u / uu if uu > 0.0 else 0.0), 0.0


@kernel
def _nudge(model: Quadratic, j: int, amount: float, move: Floats) -> None:
    move[j] += amount
    move[-1] += amount * model.mean[j]
    model.columns.add_column(j, amount, move[len(model.coef) : -1])


@kernel
def _value(model: Quadratic, move: Floats) -> float:
    step, image = move[: len(model.coef)], move[len(model.coef) :]
    plus, minus = image[: model.n_plus], image[model.n_plus :]
    slope, bend = model.penalty.along(model.coef, step)
    squares = dot(plus, plus) - dot(minus, minus)
    return model.strength * (slope + bend / 2) - dot(model.pull, step) + squares / 2
