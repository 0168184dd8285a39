"""Newton steps that minimize the quadratic model exactly, with a factored Hessian.

Chosen whenever the coefficients in play are few enough to factor: no scaling of the columns or
size of C can slow it down. The Hessian may go a little stale, which costs Newton's method few
steps and saves most of the work of building and factoring it.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.matrices import Dense
from regtune.kernels.vectors import moved_entries, relative_distance
from regtune.solvers.elimination_steps import EliminationSteps, elimination_cost, is_eliminated
from regtune.solvers.group_steps import quadratics
from regtune.solvers.newton import Iterate, newton_path
from regtune.solvers.problem import Problem, Trace
from regtune.solvers.quadratics import DAMPING

#: A row's curvature is stale once it is off by this factor.
_STALE = 1.25
#: The same for a smoothed kink. Doubling its sharpness must count, but a loan need not be exact.
_STALE_KINK = 1.9
#: A Hessian is renewed once this share of the curvature has moved.
_DRIFT = 0.25
#: A coefficient gets a slot once its demand is this share of the strength.
_NEAR = 0.96
#: Of the columns that are made dense at once.
_PROBED_ENTRIES = 2**17


def exact_path(problem: Problem, trace: Trace) -> None:
    if is_eliminated(problem):
        newton_path(EliminationSteps, problem, trace)
        return
    n_rows, width = problem.X.shape
    stepper: type[_ExactSteps] = _RowSteps
    is_short = isinstance(problem.X, Dense) and routes.PARTIAL_HESSIAN.admits(n_rows / width)
    if problem.family.couples_rows:
        stepper = _ProbedSteps
    elif routes.STORED_PRODUCTS.admits(n_rows * problem.size**2 / problem.n_outputs):
        stepper = _ProductSteps
    elif (is_short and problem.penalty.selects.any() and problem.penalty.is_separable) or (
        problem.n_outputs > 1 and routes.STACKED_OUTPUTS.admits(n_rows * problem.size)
    ):
        stepper = _ColumnSteps
    order = expected_order(problem, trace) if issubclass(stepper, _ColumnSteps) else problem.size
    together = routes.HESSIAN_ENTRIES.count(order**2, problem.n_lanes)
    for start in range(0, problem.n_lanes, together):
        lanes = slice(start, start + together)
        newton_path(partial(stepper, order=order), problem.lanes(lanes), trace.lanes(lanes))


def expected_order(problem: Problem, trace: Trace) -> int:
    """About how many coefficients of a lane will be in play."""
    if not (problem.penalty.selects.any() and problem.penalty.is_separable):
        return problem.size
    n_used = np.count_nonzero(trace.coef[:, problem.penalty.selects], axis=1)
    if (np.isnan(trace.strength) & (n_used == 0)).any():  # A cold start, at any strength.
        # Under L1 alone, no more are active than there are rows.
        most = trace.dual.shape[1] if problem.penalty.is_pure_l1 else problem.size
        return min(problem.size, most)
    return min(problem.size, 30 + int(1.5 * np.count_nonzero(trace.coef, axis=1).max()))


def renewal_cost(problem: Problem, order: Any) -> Any:
    """Nanoseconds to build and factor one Hessian, roughly."""
    X = problem.X
    if is_eliminated(problem):
        return elimination_cost(problem)
    if problem.family.couples_rows:
        products = X.n_stored / (20 if isinstance(X, Dense) else 2)
        return order * (3 * X.shape[0] + products) + order**3 / 80 + 4 * order**2
    if isinstance(X, Dense):
        # Where the curvature is constant in pieces, only the rows that change sides are added.
        n_rows = X.shape[0] / (8 if problem.family.is_piecewise and problem.family.is_smooth else 1)
        return n_rows * order * (order / 40 + 2) + order**3 / 80 + 4 * order**2
    pairs = (X.n_stored * problem.n_outputs) ** 2 / X.shape[0]
    return pairs / 2 + order**3 / 80 + 5 * problem.size**2


class _ExactSteps:
    passes = 0

    def __init__(self, problem: Problem, order: int) -> None:
        self.problem, self.loss = problem, problem.loss
        hessians = np.zeros((problem.n_lanes, order, order))
        self.models = quadratics(hessians, problem.penalty)
        self.curvature: Floats = np.zeros(self.loss.curvature.shape)
        self.is_new = np.ones(problem.n_lanes, dtype=bool)
        self.wasted = np.zeros(problem.n_lanes)

    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        self.update(point, correlation)
        control, lanes = self.problem.control, point.busy.nonzero()[0]
        enough = 1e-2 * control.tol * point.size
        start = point.strength[:, None].copy(), point.coef.copy(), correlation
        return self.models.minimize(*start, enough, lanes, control.halt)[:, 0]

    def update(self, point: Iterate, correlation: Floats) -> None:
        raise NotImplementedError

    def due_for_renewal(self, point: Iterate) -> Indices:
        """The lanes whose stale Hessian has cost as much in extra steps as a new one would."""
        problem, loss, is_due = self.problem, self.loss, self.is_new
        if problem.family.is_quadratic:
            pass
        elif problem.family.is_piecewise or problem.is_plain:
            is_due = is_due | (loss.curvature != self.curvature).any(axis=1)
        else:
            order = self.models.n_members
            step_cost = (problem.X.n_stored / 2 + 25 * problem.X.shape[0]) * problem.n_outputs
            self.wasted += (point.n_iter > 0) * (step_cost + 2 * order**2)
            now, held = loss.diagonal(loss.curvature), loss.diagonal(self.curvature)
            drift = relative_distance(now, held)
            is_costly = self.wasted > renewal_cost(problem, self.models.n_slots)
            is_due = is_due | is_costly | (drift > _DRIFT) | (point.n_iter >= 4)
        due = (is_due & point.busy).nonzero()[0]
        self.is_new[due], self.wasted[due] = False, 0.0
        return due

    def pair_weights(self, lanes: slice) -> Floats:
        """(lanes, outputs, outputs, rows): each row's curvature between two outputs."""
        count, n_rows = self.problem.n_outputs, self.problem.X.shape[0]
        diagonal = self.loss.diagonal(self.curvature, lanes).reshape(-1, count, n_rows)
        if count == 1:
            return diagonal[:, None]
        common = self.loss.common(self.curvature, lanes)
        common = 0 * diagonal if common is None else common.reshape(diagonal.shape)
        weights = -common[:, :, None] * common[:, None]
        weights[:, np.arange(count), np.arange(count)] = diagonal
        return weights

    def damp(self, lanes: Indices) -> None:
        """After renewing these lanes' whole Hessians."""
        self.models.n_members[lanes] = 0
        self.models.damping[lanes] = self.damping()[lanes]

    def damping(self) -> Floats:
        typical = np.maximum(self.loss.typical_curvature(self.curvature), 1e-100)
        return DAMPING * typical[:, None] * self.problem.norms


class _ProductSteps(_ExactSteps):
    """For a small X: one matrix product with the rows' outer products renews every lane."""

    def __init__(self, problem: Problem, order: int) -> None:
        super().__init__(problem, order)
        columns, (first, second) = problem.X.transposed(), np.triu_indices(problem.X.shape[1])
        self.products = (columns[first] * columns[second]).T.copy()
        pair = np.empty((len(columns),) * 2, dtype=np.int64)
        pair[first, second] = pair[second, first] = np.arange(len(first))
        blocks = len(first) * np.arange(problem.n_outputs**2).reshape(-1, 1, problem.n_outputs, 1)
        self.places = (blocks + pair[:, None]).reshape(problem.size, problem.size)

    def update(self, point: Iterate, correlation: Floats) -> None:
        self.curvature = self.loss.curvature
        sums = self.pair_weights(slice(None)).reshape(-1, len(self.products)) @ self.products
        sums.reshape(len(correlation), -1).take(self.places, 1, self.models.hessians, "clip")
        self.models.n_members[:], self.models.damping[:] = 0, self.damping()


class _RowSteps(_ExactSteps):
    """For a tall or sparse X: the whole Hessian, updated for the rows whose curvature has moved."""

    def update(self, point: Iterate, correlation: Floats) -> None:
        due = self.due_for_renewal(point)
        for lane in due:
            (self._update_rows if self.problem.n_outputs == 1 else self._build_blocks)(lane)
        if len(due):
            self.damp(due)

    def _update_rows(self, lane: int) -> None:
        now, held = self.loss.curvature[lane], self.curvature[lane]
        hessian = self.models.hessians[lane]
        rows, moves = np.empty(len(now), dtype=np.int64), np.empty(len(now))
        stale = _STALE if self.problem.family.is_smooth else _STALE_KINK
        count = moved_entries(now, held, stale, rows, moves)
        rows, moves = rows[:count], moves[:count]
        # Starting again then costs little more, and sheds old rounding.
        if not count or 2 * count >= np.count_nonzero(now > 0):
            hessian[:], held[:], rows = 0.0, now, (now > 0).nonzero()[0]
            moves = now[rows]
        self.problem.X.add_gram(rows, moves, hessian)

    def _build_blocks(self, lane: int) -> None:
        X, count = self.problem.X, self.problem.n_outputs
        self.curvature[lane] = self.loss.curvature[lane]
        rows = self.problem.weight[lane].nonzero()[0]
        weights = self.pair_weights(slice(lane, lane + 1))[0]
        blocks = self.models.hessians[lane].reshape(count, X.shape[1], count, X.shape[1])
        for k, other in zip(*np.triu_indices(count), strict=True):
            some = rows[weights[k, other, rows] != 0]
            block = X.add_gram(some, weights[k, other, some], np.zeros((X.shape[1],) * 2))
            blocks[k, :, other] = blocks[other, :, k] = block


class _ColumnSteps(_ExactSteps):
    """For a short X: the part of the Hessian for the coefficients in play."""

    def __init__(self, problem: Problem, order: int) -> None:
        super().__init__(problem, order)
        self.has_slot: Mask = np.zeros((problem.n_lanes, problem.size), dtype=bool)

    @cached_property
    def columns(self) -> Floats:
        return self.problem.X.transposed()

    def update(self, point: Iterate, correlation: Floats) -> None:
        models, penalty, due = self.models, self.problem.penalty, self.due_for_renewal(point)
        self.curvature[due], self.has_slot[due] = self.loss.curvature[due], False
        models.n_slots[due] = models.n_members[due] = 0
        demand = penalty.demand(correlation)
        demand[(point.coef != 0) | ~(penalty.selects & penalty.is_separable)] = np.inf
        demand[self.has_slot] = 0.0
        growing = point.busy & (demand.max(axis=1) > (1 + _NEAR) / 2 * point.strength)
        damping = self.damping() if growing.any() else demand
        for lane in growing.nonzero()[0]:
            new = (demand[lane] > _NEAR * point.strength[lane]).nonzero()[0]
            # Far from the optimum, most that seem wanted are not.
            most = (
                30 + np.count_nonzero(demand[lane] == np.inf) * 3 // 2 + models.n_slots[lane] // 2
            )
            if len(new) > most:
                new = np.sort(new[np.argpartition(demand[lane, new], -most)[-most:]])
            self._add_slots(lane, new, damping[lane])

    def _add_slots(self, lane: int, new: Indices, damping: Floats) -> None:
        models, first = self.models, self.models.n_slots[lane]
        count = models.n_slots[lane] = first + len(new)
        models.reserve(count)
        models.slots[lane, first:count], models.damping[lane, first:count] = new, damping[new]
        self.has_slot[lane, new] = True
        one, slots = slice(lane, lane + 1), models.slots[lane, :count]
        if first:
            block = models.hessians[lane, first:count, :count] = self._between(one, new, slots)
            models.hessians[lane, :first, first:count] = block[:, :first].T
        else:
            self._build(one, slots, models.hessians[lane, :count, :count])

    def _between(self, lane: slice, some: Indices, others: Indices) -> Floats:
        (width, n_rows), block = self.columns.shape, np.empty((len(some), len(others)))
        changes = np.zeros((len(some), self.problem.n_outputs, n_rows))
        changes[np.arange(len(some)), some // width] = self.columns[some % width]
        pushes = self.loss.curve(self.curvature, changes.reshape(len(some), -1), lane)
        for output, push in enumerate(pushes.reshape(changes.shape).swapaxes(0, 1)):
            own = others // width == output
            block[:, own] = push @ self.columns[others[own] % width].T
        return block

    def _build(self, lane: slice, slots: Indices, out: Floats) -> None:
        """For slots in rising order, from symmetric products, which take half the work."""
        width, n_rows = self.columns.shape
        roots = np.sqrt(self.loss.diagonal(self.curvature, lane)).reshape(-1, n_rows)
        common, columns = self.loss.common(self.curvature, lane), self.columns[slots % width]
        ends, blocks = np.searchsorted(slots, width * np.arange(len(roots) + 1)), []
        for output, own in enumerate(map(slice, ends, ends[1:])):
            weighted = columns[own] * roots[output]
            blocks.append((own, weighted @ weighted.T))
            if common is not None:
                columns[own] *= common.reshape(roots.shape)[output]
        if common is not None:
            np.negative(columns @ columns.T, out=out)
        for own, block in blocks:
            out[own, own] = block


class _ProbedSteps(_ColumnSteps):
    """For coupled rows: from the loss's products with a few columns at a time."""

    def _between(self, lane: slice, some: Indices, others: Indices) -> Floats:
        X, block = self.problem.X, np.empty((len(some), len(others)))
        count = 8 * max(_PROBED_ENTRIES // X.shape[0] // 8, 1)
        for part in (slice(start, start + count) for start in range(0, len(some), count)):
            if isinstance(X, Dense):
                columns = X.columns[some[part]]
            else:
                columns = X.multiply(1.0 * (some[part, None] == np.arange(X.shape[1])))
            block[part] = X.correlate(self.loss.curve(self.curvature, columns, lane))[:, others]
        return block

    def _build(self, lane: slice, slots: Indices, out: Floats) -> None:
        out[:] = self._between(lane, slots, slots)
