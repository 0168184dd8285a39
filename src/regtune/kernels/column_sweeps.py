"""Accelerated coordinate descent on a quadratic plus a separable penalty, on packed lanes.

    minimize over δ:   −pullᵀδ + (δᵀXᵀHXδ − (meanᵀδ)²) / 2 + λ Ω(β + δ)

Each sweep, forth and back, is followed by an exact minimization in the plane of its move and the
previous one. While the signs stay fixed that is conjugate gradients with a Gauss–Seidel
preconditioner, which needs the square root of the sweeps.

With several outputs, a row's H is diag(own) − common commonᵀ. A *move* is a change δ, followed by
its image: own · Xδ, then each row's commonᵀXδ, and last meanᵀδ.
"""

from typing import NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices, Mask
from regtune.kernels.compiler import callee, kernel
from regtune.kernels.products import Compressed
from regtune.kernels.simd import (
    Vector,
    any_positive,
    greater,
    if_positive,
    lesser,
    load,
    store,
    zeros_for,
)

#: Of two sweeps each. Newton's method then renews the model, and the next step keeps the momentum.
_MAX_ROUNDS = 20
#: Where the model has proved rough, a step cuts its gap only by this factor.
_ROUGH = 0.03


class Quadratic(NamedTuple):
    columns: Compressed
    own: Floats
    common: Floats  # Empty for one output.
    metric: Floats  # Two moves' images, multiplied with each other and by this, give δᵀXᵀHXδ′.
    coef: Floats
    pull: Floats
    mean: Floats
    diagonal: Floats
    bound: Floats  # λ l1
    ridge: Floats  # λ l2
    lower: Floats
    upper: Floats


@kernel
def minimize(
    model: Quadratic, order: Indices, moves: Floats, gauges: Floats, tol: float, halt: Mask
) -> int:
    """Leave the step in `moves[0]`, and return the number of sweeps.

    `gauges` holds each lane's objective, 0 if it is idle, and the gap that its last step at this
    strength began with. The first step, where that is infinite, hopes to be the last. A later one
    goes the further, the more the step before it achieved.
    """
    total, trial, latest, earlier = moves[0], moves[1], moves[2], moves[3]
    size, earlier_gap, zero = load(gauges, 0), load(gauges, 1), zeros_for(total)
    is_first, count = earlier_gap - 1e300, len(order)
    for i in range(len(total)):
        store(total, i, zero)
        store(earlier, i, zero)
    for j in order:
        _nudge(model, j, if_positive(is_first, 0.0, load(latest, j)), earlier)

    first_gap = zero
    for sweep in range(2 * _MAX_ROUNDS):
        is_back = sweep % 2 == 1
        if not is_back:
            for i in range(len(total)):
                store(latest, i, load(total, i))
        gap = _sweep(model, order[:count], total, trial, size, is_back)
        first_gap = gap if sweep == 0 else first_gap
        # A step after one that seemed enough must go on, since the estimate was too kind.
        goal = if_positive(is_first, 0.4 * tol * size, 0.1 * lesser(tol * size, first_gap))
        goal = greater(lesser(first_gap / earlier_gap, _ROUGH) * first_gap, goal)
        is_done = halt[0] or not any_positive(if_positive(size, gap - goal, 0.0))
        if is_back or is_done:
            for i in range(len(total)):
                store(latest, i, load(total, i) - load(latest, i))
        if is_done:
            break
        if is_back:
            _accelerate(model, total, trial, latest, earlier)
        else:
            count = _drop_idle(model, order[:count], total, trial, 10.0 * gap / (size + 1e-300))
    store(gauges, 1, first_gap)
    return sweep + 1


@callee
def _sweep(
    model: Quadratic, order: Indices, total: Floats, targets: Floats, size: Vector, is_back: bool
) -> Vector:
    """Update each coefficient once; return the duality gap that their violations would leave."""
    l1_norm = worst = others = zeros_for(total)
    for position in range(len(order)):
        j = order[len(order) - 1 - position if is_back else position]
        coef, diagonal = load(model.coef, j), load(model.diagonal, j)
        old, bound, ridge = coef + load(total, j), load(model.bound, j), load(model.ridge, j)
        target = load(model.pull, j) + diagonal * old - _response(model, j, total)
        store(targets, j, target)
        new = (greater(target - bound, 0.0) + lesser(target + bound, 0.0)) / (diagonal + ridge)
        new = lesser(greater(new, model.lower[j]), model.upper[j])
        l1_norm = l1_norm + bound * abs(new)
        violation = abs(new - old) * (diagonal + ridge)
        if any_positive(violation):
            _nudge(model, j, new - old, total)
            store(total, j, new - coef)
            if any_positive(ridge):
                others = others + if_positive(ridge, violation * violation / (2.0 * ridge), 0.0)
            elif any_positive(bound):  # The dual point must shrink by the worst of these.
                worst = greater(worst, if_positive(bound, violation / bound, 0.0))
            else:
                others = others + violation * abs(new)
    return worst * l1_norm + others


@callee
def _drop_idle(
    model: Quadratic, order: Indices, total: Floats, targets: Floats, margin: Vector
) -> int:
    """Keep the coefficients that are in use or within a margin of it; return their number."""
    count = 0
    for j in order:
        order[count] = j
        excess = abs(load(targets, j)) - (1.0 - margin) * load(model.bound, j)
        count += any_positive(greater(excess, abs(load(model.coef, j) + load(total, j))))
    return count


@callee
def _accelerate(
    model: Quadratic, total: Floats, trial: Floats, latest: Floats, earlier: Floats
) -> None:
    """Improve `total` in the plane of `latest` and `earlier`, which becomes the round's move."""
    width = len(model.coef)
    uu = uv = vv = pull_u = pull_v = zeros_for(total)
    for j in range(width):
        x, ridge, bound = (
            load(model.coef, j) + load(total, j),
            load(model.ridge, j),
            load(model.bound, j),
        )
        space = lesser(x - model.lower[j], model.upper[j] - x)
        space = if_positive(bound, lesser(space, abs(x)), space)
        _nudge(model, j, if_positive(space, 0.0, -load(latest, j)), latest)
        _nudge(model, j, if_positive(space, 0.0, -load(earlier, j)), earlier)
        u, v = load(latest, j), load(earlier, j)
        pull = load(model.pull, j) - ridge * x - if_positive(x, bound, -bound)
        uu, uv, vv = uu + ridge * u * u, uv + ridge * u * v, vv + ridge * v * v
        pull_u, pull_v = pull_u + pull * u, pull_v + pull * v
    for i in range(width, len(total)):
        u, v, metric = load(latest, i), load(earlier, i), load(model.metric, i - width)
        uu, uv, vv = uu + metric * u * u, uv + metric * u * v, vv + metric * v * v
        image = metric * load(total, i)
        pull_u, pull_v = pull_u - image * u, pull_v - image * v
    determinant = uu * vv - uv * uv
    is_plane = lesser(determinant - 1e-10 * uu * vv, vv)
    first = if_positive(uu, pull_u / uu, 0.0)
    first = if_positive(is_plane, (vv * pull_u - uv * pull_v) / determinant, first)
    second = if_positive(is_plane, (uu * pull_v - uv * pull_u) / determinant, 0.0)

    for attempt in range(3):
        for i in range(len(total)):
            store(trial, i, first * load(latest, i) + second * load(earlier, i))
        loss = _stop_at_kinks(model, total, trial)
        if attempt == 2 or not any_positive(loss):
            break
        first, second = (
            if_positive(loss, 0.3 * first, first),
            if_positive(loss, 0.3 * second, second),
        )
    for i in range(len(total)):
        move = if_positive(loss, 0.0, load(trial, i))
        store(earlier, i, load(latest, i) + move)
        store(total, i, load(total, i) + move)


@callee
def _stop_at_kinks(model: Quadratic, total: Floats, move: Floats) -> Vector:
    """Cut the move so that no coefficient crosses a kink; return what it adds to the objective."""
    width, change = len(model.coef), zeros_for(total)
    for j in range(width):
        x, ridge, bound = (
            load(model.coef, j) + load(total, j),
            load(model.ridge, j),
            load(model.bound, j),
        )
        wanted = x + load(move, j)
        new = lesser(greater(wanted, model.lower[j]), model.upper[j])
        new = if_positive(lesser(-new * x, bound), 0.0, new)
        _nudge(model, j, new - wanted, move)
        pull = load(model.pull, j) - if_positive(x, bound, -bound) - 0.5 * ridge * (x + new)
        change = change - load(move, j) * pull
    for i in range(width, len(total)):
        image = load(move, i)
        change = change + load(model.metric, i - width) * image * (load(total, i) + 0.5 * image)
    return change


@callee
def _response(model: Quadratic, j: int, move: Floats) -> Vector:
    """Entry j of the Hessian times the move."""
    values, rows, starts = model.columns
    column, first, own, common = _locate(model, j)
    k, stop, one = starts[column], starts[column + 1], np.uint64(1)
    even, odd = -load(model.mean, j) * load(move, len(move) - 1), zeros_for(move)
    while k + one < stop:  # Two sums, so that an addition need not wait for the one before.
        even = even + values[k] * load(move, own + rows[k])
        odd = odd + values[k + one] * load(move, own + rows[k + one])
        k += one + one
    if k < stop:
        even = even + values[k] * load(move, own + rows[k])
    if len(model.common):
        for k in range(starts[column], stop):
            coupling = load(model.common, first + rows[k])
            odd = odd - values[k] * coupling * load(move, common + rows[k])
    return even + odd


@callee
def _nudge(model: Quadratic, j: int, amount: Vector, move: Floats) -> None:
    if not any_positive(abs(amount)):
        return
    values, rows, starts = model.columns
    column, first, own, common = _locate(model, j)
    store(move, j, load(move, j) + amount)
    store(move, len(move) - 1, load(move, len(move) - 1) + amount * load(model.mean, j))
    for k in range(starts[column], starts[column + 1]):
        push = values[k] * amount * load(model.own, first + rows[k])
        store(move, own + rows[k], load(move, own + rows[k]) + push)
    if len(model.common):
        for k in range(starts[column], starts[column + 1]):
            push = values[k] * amount * load(model.common, first + rows[k])
            store(move, common + rows[k], load(move, common + rows[k]) + push)


@callee
def _locate(model: Quadratic, j: int) -> tuple[int, int, int, int]:
    """The coefficient's column, its output's first row, and where a move has its two images."""
    width, column, first = len(model.coef), int(j), 0
    if len(model.common):
        n_columns = len(model.columns[2]) - 1
        column, first = j % n_columns, j // n_columns * (len(model.own) * n_columns // width)
    return column, first, width + first, width + len(model.own)
