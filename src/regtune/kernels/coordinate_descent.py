"""Accelerated coordinate descent on a quadratic plus a separable penalty, on packed lanes.

    minimize over δ:   Σⱼ linearⱼ(δⱼ) + (δᵀXᵀHXδ − (meanᵀδ)² + Σⱼ ridgeⱼ δⱼ²) / 2

where linearⱼ, the gradient's term plus the L1 penalty, has one slope above its kink and another
below. The caller has cancelled the large terms and scaled the objective to 1, so that single
precision can serve.

Each symmetric sweep, forth and back, is followed by an exact minimization in the plane of its move
and the previous one. While the signs stay fixed that is conjugate gradients with a Gauss–Seidel
preconditioner, which needs the square root of the sweeps.

With several outputs, a row's H is diag(diagonal) − coupling couplingᵀ. A *move* is a change δ,
followed by its image: diagonal · Xδ, then each row's couplingᵀXδ, and last meanᵀδ.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.kernels.compiler import callee, kernel
from regtune.kernels.products import Compressed
from regtune.kernels.simd import (
    Vector,
    any_positive,
    clip,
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
#: A coefficient at 0 is still visited if its slack is within this many times the gap.
_SHRINKING_MARGIN = 10.0
#: An accelerated move that kinks have spoiled is shortened by this factor, so many times.
_BACKTRACK = 0.3
_MAX_BACKTRACKS = 2


class Columns(NamedTuple):
    """X and the loss's Hessian, as the loops over one column need them."""

    X: Compressed
    diagonal: Floats
    coupling: Floats  # Empty for one output.
    mean: Floats  # `_measure` fills it in.


class Terms(NamedTuple):
    """For each coefficient. The kink and the bounds are values of δ."""

    slope_above: Floats
    slope_below: Floats
    kink: Floats
    ridge: Floats
    curvature: Floats  # `_measure` fills it in.
    lower: Floats  # These two are empty if there are no bounds.
    upper: Floats


class Moves(NamedTuple):
    """All are 0 at first. `earlier` carries the momentum to the next call."""

    #: The result.
    step: Floats
    #: What has yet to be added to it.
    pending: Floats
    trial: Floats
    latest: Floats
    earlier: Floats
    #: Two moves' images, multiplied with each other and by this, give δᵀXᵀHXδ′.
    metric: Floats


class Settings(NamedTuple):
    """Each is one vector."""

    #: The gap that the last Newton step at this strength began with, or infinity; then this one's.
    first_gap: Floats
    #: 1 / ‖1‖ in the metric of H to eliminate a free intercept, and else 0.
    centring: Floats
    #: The intercept's gradient, times that.
    intercept_gradient: Floats
    damping: Floats


@kernel
def minimize(
    columns: Columns,
    terms: Terms,
    chosen: Indices,
    unshrunk: Indices,
    moves: Moves,
    settings: Settings,
    tol: float,
    halt: Mask,
) -> int:
    """Leave the step, and the kinks as seen from its end; return the number of sweeps.

    Only the `chosen` coefficients move, and `unshrunk` is a copy of that list to work on. The
    first Newton step at a strength hopes to be the last. A later one goes the further, the more
    the step before it achieved.
    """
    step, pending, trial, latest, earlier, metric = moves
    earlier_gap = load(settings.first_gap, 0)
    is_first = earlier_gap - 1e30
    zero = zeros_for(pending)
    for i in range(len(pending)):
        store(step, i, zero)
        store(latest, i, load(earlier, i))
        store(earlier, i, zero)
    _measure(columns, terms, chosen, settings, metric)
    for j in chosen:
        _add_column(columns, j, if_positive(is_first, 0.0, load(latest, j)), earlier)

    n_shrunk = 0
    gap = first_gap = recentred_gap = zero
    for sweep in range(_MAX_SWEEPS):
        is_back = sweep % 2 == 1
        if not is_back:
            for i in range(len(pending)):
                store(latest, i, load(pending, i))
        margin = _SHRINKING_MARGIN * gap
        gap, n_dropped = _sweep(columns, terms, unshrunk[n_shrunk:], pending, margin, is_back)
        n_shrunk += n_dropped
        if sweep == 0:
            first_gap = recentred_gap = gap
        # A step after one that seemed enough must go on, since the estimate was too kind.
        goal = if_positive(is_first, 0.4 * tol, 0.1 * lesser(first_gap, tol))
        goal = greater(lesser(first_gap / earlier_gap, _ROUGH) * first_gap, goal)
        is_done = halt[0] | (sweep == _MAX_SWEEPS - 1) | (not any_positive(gap - goal))
        if is_back & (not is_done):
            for i in range(len(pending)):
                store(latest, i, load(pending, i) - load(latest, i))
            _accelerate(columns, terms, chosen, pending, trial, latest, earlier, metric)
        if is_done | (is_back & any_positive(_RESOLVED * recentred_gap - gap)):
            _recentre(columns, terms, chosen, pending, step, not is_done)
            recentred_gap = gap
        if is_done:
            break
    store(settings.first_gap, 0, first_gap)
    return sweep + 1


@callee
def _recentre(
    columns: Columns, terms: Terms, chosen: Indices, pending: Floats, step: Floats, goes_on: bool
) -> None:
    """Add the pending move to the step, and state the model about that point."""
    for j in chosen:
        move = load(pending, j)
        if goes_on:
            change = load(terms.ridge, j) * move + _product(columns, j, pending)
            store(terms.slope_above, j, load(terms.slope_above, j) + change)
            store(terms.slope_below, j, load(terms.slope_below, j) + change)
        store(step, j, load(step, j) + move)
        store(terms.kink, j, load(terms.kink, j) - move)
        if len(terms.lower):
            store(terms.lower, j, load(terms.lower, j) - move)
            store(terms.upper, j, load(terms.upper, j) - move)
    last = len(step) - 1
    store(step, last, load(step, last) + load(pending, last))
    for i in range(len(pending)):
        store(pending, i, zeros_for(pending))


@callee
def _measure(
    columns: Columns, terms: Terms, chosen: Indices, settings: Settings, metric: Floats
) -> None:
    """Each column's mean and curvature in the metric of H, and its slopes once it is centred."""
    values, rows, starts = columns.X
    for i in range(len(columns.diagonal)):
        store(metric, i, 1.0 / greater(load(columns.diagonal, i), 1e-20))
    for j in chosen:
        column, first_row = _locate(columns, j)
        mean = squares = coupled = zeros_for(metric)
        for k in range(starts[column], starts[column + 1]):
            weighted = values[k] * load(columns.diagonal, first_row + rows[k])
            mean = mean + weighted
            squares = squares + values[k] * weighted
            if len(columns.coupling):
                coupling = values[k] * load(columns.coupling, first_row + rows[k])
                coupled = coupled + coupling * coupling
        mean = load(settings.centring, 0) * mean
        spread = greater(squares - coupled - mean * mean, 1e-6 * squares)  # Above its rounding.
        store(columns.mean, j, mean)
        store(terms.curvature, j, spread + load(settings.damping, 0) + load(terms.ridge, j))
        absorbed = load(settings.intercept_gradient, 0) * mean
        store(terms.slope_above, j, load(terms.slope_above, j) - absorbed)
        store(terms.slope_below, j, load(terms.slope_below, j) - absorbed)


@callee
def _sweep(
    columns: Columns, terms: Terms, order: Indices, pending: Floats, margin: Vector, is_back: bool
) -> tuple[Vector, int]:
    """Update each coefficient once; return the duality gap that their violations would leave.

    Going back, it drops those that are not within a margin of leaving 0, and counts them.
    """
    l1_norm = worst_violation = gap = zeros_for(pending)
    n_dropped = 0
    for position in range(len(order)):
        j = order[len(order) - 1 - position if is_back else position]
        old = load(pending, j)
        kink = load(terms.kink, j)
        curvature = load(terms.curvature, j)
        slope_above = load(terms.slope_above, j)
        slope_below = load(terms.slope_below, j)
        ridge = load(terms.ridge, j)
        step_size = 1.0 / curvature
        l1 = 0.5 * (slope_above - slope_below)

        # The soft threshold: the kink, unless the minimum of one side's parabola is on that side.
        change = ridge * old + _product(columns, j, pending)
        above = old - (slope_above + change) * step_size
        below = old - (slope_below + change) * step_size
        new = clip(kink, above, below)
        if len(terms.lower):
            new = clip(new, load(terms.lower, j), load(terms.upper, j))
        _add_column(columns, j, new - old, pending)
        store(pending, j, new)

        l1_norm = l1_norm + l1 * abs(new - kink)
        violation = abs(new - old) * curvature
        if any_positive(ridge):
            gap = gap + if_positive(ridge, violation * violation / (2.0 * ridge), 0.0)
        elif any_positive(l1):  # The dual point must shrink by the worst of these.
            worst_violation = greater(worst_violation, if_positive(l1, violation / l1, 0.0))
        else:
            gap = gap + violation * abs(new - kink)
        if is_back:
            order[len(order) - 1 - position + n_dropped] = j
            nearness = greater(above - kink, kink - below) + margin * l1 * step_size
            n_dropped += not any_positive(greater(nearness, violation))
    return worst_violation * l1_norm + gap, n_dropped


@callee
def _accelerate(
    columns: Columns,
    terms: Terms,
    chosen: Indices,
    pending: Floats,
    trial: Floats,
    u: Floats,
    v: Floats,
    metric: Floats,
) -> None:
    """Minimize in the plane of the latest move u and the earlier v, which becomes the sum made."""
    width = len(terms.kink)
    uu = uv = vv = slope_u = slope_v = zeros_for(pending)
    for j in chosen:
        at = load(pending, j)
        ridge = load(terms.ridge, j)
        slope_above = load(terms.slope_above, j)
        slope_below = load(terms.slope_below, j)
        kink = load(terms.kink, j)
        # A coefficient at a kink stays there.
        distance = if_positive(slope_above - slope_below, abs(at - kink), 1.0)
        if len(terms.lower):
            to_bound = lesser(at - load(terms.lower, j), load(terms.upper, j) - at)
            distance = lesser(distance, to_bound)
        _add_column(columns, j, if_positive(distance, 0.0, -load(u, j)), u)
        _add_column(columns, j, if_positive(distance, 0.0, -load(v, j)), v)
        u_j = load(u, j)
        v_j = load(v, j)
        slope = if_positive(at - kink, slope_above, slope_below) + ridge * at
        uu = uu + ridge * u_j * u_j
        uv = uv + ridge * u_j * v_j
        vv = vv + ridge * v_j * v_j
        slope_u = slope_u + slope * u_j
        slope_v = slope_v + slope * v_j
    for i in range(width, len(pending)):
        u_i = load(u, i)
        v_i = load(v, i)
        weight = load(metric, i - width)
        uu = uu + weight * u_i * u_i
        uv = uv + weight * u_i * v_i
        vv = vv + weight * v_i * v_i
        image = weight * load(pending, i)
        slope_u = slope_u + image * u_i
        slope_v = slope_v + image * v_i

    # The two normal equations, by Gram and Schmidt. A v that is nearly along u is left out.
    overlap = if_positive(uu, uv / uu, 0.0)
    across = vv - overlap * uv
    is_independent = lesser(across - 1e-4 * vv, vv)
    length_v = if_positive(is_independent, (overlap * slope_u - slope_v) / across, 0.0)
    length_u = if_positive(uu, -slope_u / uu - overlap * length_v, 0.0)

    for attempt in range(_MAX_BACKTRACKS + 1):
        for i in range(len(pending)):
            store(trial, i, length_u * load(u, i) + length_v * load(v, i))
        rise = _stop_at_kinks(columns, terms, chosen, pending, trial, metric)
        if attempt == _MAX_BACKTRACKS or not any_positive(rise):
            break
        length_u = length_u * if_positive(rise, _BACKTRACK, 1.0)
        length_v = length_v * if_positive(rise, _BACKTRACK, 1.0)
    for i in range(len(pending)):
        move = if_positive(-rise, load(trial, i), 0.0)
        store(v, i, load(u, i) + move)
        store(pending, i, load(pending, i) + move)


@callee
def _stop_at_kinks(
    columns: Columns, terms: Terms, chosen: Indices, pending: Floats, move: Floats, metric: Floats
) -> Vector:
    """Cut the move so that no coefficient crosses a kink; return what it adds to the objective."""
    width = len(terms.kink)
    rise = zeros_for(pending)
    for j in chosen:
        at = load(pending, j)
        slope_above = load(terms.slope_above, j)
        slope_below = load(terms.slope_below, j)
        kink = load(terms.kink, j)
        wanted = at + load(move, j)
        on_face = if_positive(at - kink, greater(wanted, kink), lesser(wanted, kink))
        new = if_positive(slope_above - slope_below, on_face, wanted)
        if len(terms.lower):
            new = clip(new, load(terms.lower, j), load(terms.upper, j))
        _add_column(columns, j, new - wanted, move)
        slope = if_positive(at - kink, slope_above, slope_below)
        rise = rise + load(move, j) * (slope + 0.5 * load(terms.ridge, j) * (at + new))
    for i in range(width, len(pending)):
        image = load(move, i)
        rise = rise + load(metric, i - width) * image * (load(pending, i) + 0.5 * image)
    return rise


@callee
def _product(columns: Columns, j: int, move: Floats) -> Vector:
    """Entry j of the Hessian times the move."""
    values, rows, starts = columns.X
    column, first_row = _locate(columns, j)
    image = len(columns.mean) + first_row
    k = starts[column]
    stop = starts[column + 1]
    one = np.uint64(1)
    even = odd = zeros_for(move)
    while k + one < stop:  # Two sums, so that an addition need not wait for the one before.
        even = even + values[k] * load(move, image + rows[k])
        odd = odd + values[k + one] * load(move, image + rows[k + one])
        k += one + one
    if k < stop:
        even = even + values[k] * load(move, image + rows[k])
    if len(columns.coupling):
        shared = len(columns.mean) + len(columns.diagonal)
        for k in range(starts[column], stop):
            coupling = load(columns.coupling, first_row + rows[k])
            odd = odd - values[k] * coupling * load(move, shared + rows[k])
    return even + odd - load(columns.mean, j) * load(move, len(move) - 1)


@callee
def _add_column(columns: Columns, j: int, amount: Vector, move: Floats) -> None:
    """Add to δⱼ, and to the image."""
    if not any_positive(abs(amount)):
        return
    values, rows, starts = columns.X
    column, first_row = _locate(columns, j)
    image = len(columns.mean) + first_row
    last = len(move) - 1
    store(move, j, load(move, j) + amount)
    store(move, last, load(move, last) + amount * load(columns.mean, j))
    for k in range(starts[column], starts[column + 1]):
        change = values[k] * amount * load(columns.diagonal, first_row + rows[k])
        store(move, image + rows[k], load(move, image + rows[k]) + change)
    if len(columns.coupling):
        shared = len(columns.mean) + len(columns.diagonal)
        for k in range(starts[column], starts[column + 1]):
            change = values[k] * amount * load(columns.coupling, first_row + rows[k])
            store(move, shared + rows[k], load(move, shared + rows[k]) + change)


@callee
def _locate(columns: Columns, j: int) -> tuple[int, int]:
    """The coefficient's column of X, and the first row of its output."""
    if not len(columns.coupling):
        return int(j), 0
    n_columns = len(columns.X.starts) - 1
    n_rows = len(columns.diagonal) * n_columns // len(columns.mean)
    return j % n_columns, j // n_columns * n_rows
