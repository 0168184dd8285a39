"""Accelerated coordinate descent on a quadratic plus a separable penalty, on packed lanes.

    minimize over δ:   Σⱼ faceⱼ(δⱼ) + (δᵀXᵀHXδ − (meanᵀδ)² + Σⱼ ridgeⱼ δⱼ²) / 2

where faceⱼ falls with the slope `up` above the kink, and `down` below it. The caller has cancelled
the large terms and scaled the objective to 1, so that single precision can serve.

Each sweep, forth and back, is followed by an exact minimization in the plane of its move and the
previous one. While the signs stay fixed that is conjugate gradients with a Gauss–Seidel
preconditioner, which needs the square root of the sweeps.

With several outputs, a row's H is diag(own) − common commonᵀ. A *move* is a change δ, followed by
its image: own · Xδ, then each row's commonᵀXδ, and last meanᵀδ.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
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

#: Newton's method then renews the model, and the next step keeps the momentum.
_MAX_SWEEPS = 40
#: Where the model has proved rough, a step cuts its gap only by this factor.
_ROUGH = 0.03
#: Once a gap has fallen by this factor, rounding in the move so far would mislead the acceleration.
_RESOLVED = 3e-3


class Quadratic(NamedTuple):
    columns: Compressed
    own: Floats
    common: Floats  # Empty for one output.
    metric: Floats  # Two moves' images, multiplied with each other and by this, give δᵀXᵀHXδ′.
    up: Floats
    down: Floats
    kink: Floats
    ridge: Floats
    mean: Floats  # `_measure` fills in these two, and the first part of `metric`.
    diagonal: Floats
    floor: Floats  # These two are empty if there are no bounds.
    ceiling: Floats


@kernel
def minimize(
    model: Quadratic, orders: Indices, moves: Floats, gauges: Floats, tol: float, halt: Mask
) -> int:
    """Leave the step in `moves[0]`, and the kinks as seen from there; return the number of sweeps.

    The other `moves` are 0 at first, and carry the momentum to the next call.

    `orders` lists the coefficients to visit, twice. `gauges[0]` has the gap that each lane's last
    step at this strength began with. The first step, where that is infinite, hopes to be the last.
    A later one goes the further, the more the step before it achieved. The rest is for `_measure`.
    """
    step, total, trial, latest, earlier = moves[0], moves[1], moves[2], moves[3], moves[4]
    earlier_gap, zero = load(gauges, 0), zeros_for(total)
    is_first, start, gap, first_gap, mark = earlier_gap - 1e30, 0, zero, zero, zero
    for i in range(len(total)):
        store(step, i, zero)
        store(latest, i, load(earlier, i))
        store(earlier, i, zero)
    _measure(model, orders[0], load(gauges, 1), load(gauges, 2), load(gauges, 3))
    for j in orders[0]:
        _nudge(model, j, if_positive(is_first, 0.0, load(latest, j)), earlier)

    for sweep in range(_MAX_SWEEPS):
        is_back = sweep % 2 == 1
        if not is_back:
            for i in range(len(total)):
                store(latest, i, load(total, i))
        gap, n_dropped = _sweep(model, orders[1, start:], total, 10.0 * gap, is_back)
        start, first_gap = start + n_dropped, gap if sweep == 0 else first_gap
        # A step after one that seemed enough must go on, since the estimate was too kind.
        goal = if_positive(is_first, 0.4 * tol, 0.1 * lesser(first_gap, tol))
        goal = greater(lesser(first_gap / earlier_gap, _ROUGH) * first_gap, goal)
        is_done = halt[0] | (sweep == _MAX_SWEEPS - 1) | (not any_positive(gap - goal))
        if is_back & (not is_done):
            for i in range(len(total)):
                store(latest, i, load(total, i) - load(latest, i))
            _accelerate(model, orders[0], total, trial, latest, earlier)
        mark = gap if sweep == 0 else mark
        if is_done | (is_back & any_positive(_RESOLVED * mark - gap)):
            _recentre(model, orders[0], total, step, not is_done)
            mark = gap
        if is_done:
            break
    store(gauges, 0, first_gap)
    return sweep + 1


@callee
def _recentre(model: Quadratic, order: Indices, total: Floats, step: Floats, goes_on: bool) -> None:
    """Add `total` to the step, and state the model about that point."""
    for j in order:
        move = load(total, j)
        if goes_on:
            force = load(model.ridge, j) * move + _response(model, j, total)
            store(model.up, j, load(model.up, j) - force)
            store(model.down, j, load(model.down, j) - force)
        store(step, j, load(step, j) + move)
        store(model.kink, j, load(model.kink, j) - move)
        if len(model.floor):
            store(model.floor, j, load(model.floor, j) - move)
            store(model.ceiling, j, load(model.ceiling, j) - move)
    store(step, len(step) - 1, load(step, len(step) - 1) + load(total, len(step) - 1))
    for i in range(len(total)):
        store(total, i, zeros_for(total))


@callee
def _measure(
    model: Quadratic, order: Indices, lift: Vector, centring: Vector, damping: Vector
) -> None:
    """`centring` is 1 / ‖1‖ in the metric of H, or 0 to leave the columns as they are, and `lift`
    is that times the pull on the intercept."""
    values, rows, starts = model.columns
    for i in range(len(model.own)):
        store(model.metric, i, 1.0 / greater(load(model.own, i), 1e-20))
    for j in order:
        column, first, _, _ = _locate(model, j)
        mean = squares = coupled = zeros_for(model.own)
        for k in range(starts[column], starts[column + 1]):
            weighted = values[k] * load(model.own, first + rows[k])
            mean, squares = mean + weighted, squares + values[k] * weighted
            if len(model.common):
                coupling = values[k] * load(model.common, first + rows[k])
                coupled = coupled + coupling * coupling
        mean = centring * mean
        spread = greater(squares - coupled - mean * mean, 1e-6 * squares)  # Above its rounding.
        store(model.mean, j, mean)
        store(model.diagonal, j, spread + damping + load(model.ridge, j))
        store(model.up, j, load(model.up, j) - lift * mean)
        store(model.down, j, load(model.down, j) - lift * mean)


@callee
def _sweep(
    model: Quadratic, order: Indices, total: Floats, margin: Vector, is_back: bool
) -> tuple[Vector, int]:
    """Update each coefficient once; return the duality gap that their violations would leave.

    Going back, it drops those that are not within a margin of being used, and counts them.
    """
    l1_norm = worst = others = zeros_for(total)
    n_dropped = 0
    for position in range(len(order)):
        j = order[len(order) - 1 - position if is_back else position]
        old, kink, diagonal = load(total, j), load(model.kink, j), load(model.diagonal, j)
        up, down, ridge = load(model.up, j), load(model.down, j), load(model.ridge, j)
        give, bound = 1.0 / diagonal, 0.5 * (down - up)
        force = ridge * old + _response(model, j, total)
        above, below = old + (up - force) * give, old + (down - force) * give
        new = _within_bounds(model, j, lesser(greater(kink, above), below))
        l1_norm, violation = l1_norm + bound * abs(new - kink), abs(new - old) * diagonal
        _nudge(model, j, new - old, total)
        store(total, j, new)
        if any_positive(ridge):
            others = others + if_positive(ridge, violation * violation / (2.0 * ridge), 0.0)
        elif any_positive(bound):  # The dual point must shrink by the worst of these.
            worst = greater(worst, if_positive(bound, violation / bound, 0.0))
        else:
            others = others + violation * abs(new - kink)
        if is_back:
            order[len(order) - 1 - position + n_dropped] = j
            nearness = greater(above - kink, kink - below) + margin * bound * give
            n_dropped += not any_positive(greater(nearness, violation))
    return worst * l1_norm + others, n_dropped


@callee
def _accelerate(
    model: Quadratic, order: Indices, total: Floats, trial: Floats, latest: Floats, earlier: Floats
) -> None:
    """Improve `total` in the plane of `latest` and `earlier`, which becomes the round's move."""
    width = len(model.kink)
    uu = uv = vv = pull_u = pull_v = zeros_for(total)
    for j in order:
        at, ridge = load(total, j), load(model.ridge, j)
        up, down, kink = load(model.up, j), load(model.down, j), load(model.kink, j)
        space = if_positive(down - up, abs(at - kink), 1.0)
        if len(model.floor):
            space = lesser(space, lesser(at - load(model.floor, j), load(model.ceiling, j) - at))
        _nudge(model, j, if_positive(space, 0.0, -load(latest, j)), latest)
        _nudge(model, j, if_positive(space, 0.0, -load(earlier, j)), earlier)
        u = load(latest, j)
        v = load(earlier, j)
        pull = if_positive(at - kink, up, down) - ridge * at
        uu, uv, vv = uu + ridge * u * u, uv + ridge * u * v, vv + ridge * v * v
        pull_u, pull_v = pull_u + pull * u, pull_v + pull * v
    for i in range(width, len(total)):
        u, v, metric = load(latest, i), load(earlier, i), load(model.metric, i - width)
        uu, uv, vv = uu + metric * u * u, uv + metric * u * v, vv + metric * v * v
        image = metric * load(total, i)
        pull_u, pull_v = pull_u - image * u, pull_v - image * v
    overlap = if_positive(uu, uv / uu, 0.0)
    rest = vv - overlap * uv
    second = if_positive(lesser(rest - 1e-4 * vv, vv), (pull_v - overlap * pull_u) / rest, 0.0)
    first = if_positive(uu, pull_u / uu - overlap * second, 0.0)

    for attempt in range(3):
        for i in range(len(total)):
            store(trial, i, first * load(latest, i) + second * load(earlier, i))
        loss = _stop_at_kinks(model, order, total, trial)
        if attempt == 2 or not any_positive(loss):
            break
        shrink = if_positive(loss, 0.3, 1.0)
        first, second = shrink * first, shrink * second
    for i in range(len(total)):
        move = if_positive(-loss, load(trial, i), 0.0)
        store(earlier, i, load(latest, i) + move)
        store(total, i, load(total, i) + move)


@callee
def _stop_at_kinks(model: Quadratic, order: Indices, total: Floats, move: Floats) -> Vector:
    """Cut the move so that no coefficient crosses a kink; return what it adds to the objective."""
    width, change = len(model.kink), zeros_for(total)
    for j in order:
        at = load(total, j)
        up = load(model.up, j)
        down = load(model.down, j)
        kink = load(model.kink, j)
        wanted = at + load(move, j)
        on_face = if_positive(at - kink, greater(wanted, kink), lesser(wanted, kink))
        new = _within_bounds(model, j, if_positive(down - up, on_face, wanted))
        _nudge(model, j, new - wanted, move)
        pull = if_positive(at - kink, up, down) - 0.5 * load(model.ridge, j) * (at + new)
        change = change - load(move, j) * pull
    for i in range(width, len(total)):
        image = load(move, i)
        change = change + load(model.metric, i - width) * image * (load(total, i) + 0.5 * image)
    return change


@callee
def _within_bounds(model: Quadratic, j: int, value: Vector) -> Vector:
    if not len(model.floor):
        return value
    return lesser(greater(value, load(model.floor, j)), load(model.ceiling, j))


@callee
def _response(model: Quadratic, j: int, move: Floats) -> Vector:
    """Entry j of the Hessian times the move."""
    values, rows, starts = model.columns
    column, first, own, common = _locate(model, j)
    k, stop, one = starts[column], starts[column + 1], np.uint64(1)
    even = odd = zeros_for(move)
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
    return even + odd - load(model.mean, j) * load(move, len(move) - 1)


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
    width, column, first = len(model.kink), int(j), 0
    if len(model.common):
        n_columns = len(model.columns[2]) - 1
        column, first = j % n_columns, j // n_columns * (len(model.own) * n_columns // width)
    return column, first, width + first, width + len(model.own)
