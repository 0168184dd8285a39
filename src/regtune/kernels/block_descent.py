"""Accelerated block coordinate descent on a quadratic plus a group penalty, in one lane.

    minimize over β:   gᵀδ + δᵀHδ / 2 + Σⱼ l2ⱼ βⱼ² / 2 + Σ N(l1 · β),   δ = β − start

Each group takes a proximal gradient step in the metric of H's diagonal. Its Lipschitz constant is
found by backtracking: it rises whenever a step meets more curvature than it allowed for. With
Anderson acceleration after each sweep, the sweeps are about as few as with exact block solves.

H is either stored or implicit in X, and is kept up to date through the *image* of δ.
Most of this is compiled as exact code, since vectorizing a loop over one group would slow it down.
"""

from typing import Any, NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.kernels import blocks
from regtune.kernels.anderson import CURRENT, MEMORY, History, copy_iterate, extrapolate
from regtune.kernels.blocks import Blocks, Subproblem
from regtune.kernels.compiler import exact_callee, exact_kernel, polymorphic
from regtune.kernels.simd import greater, load, store, summed, zeros_for

#: A step may meet this many times the curvature that it allowed for. Below 2 it still descends.
_OVERSHOOT = 1.5
#: The slack of a group that is in use, so that every sweep visits it.
_IN_USE = -np.inf


class StoredHessian(NamedTuple):
    """The image of δ is Hδ."""

    matrix: Floats

    def entry(self, j: int, image: Floats) -> float:
        return image[j]

    def add_column(self, j: int, amount: float, image: Floats) -> float:
        before = image[j]
        for i in range(len(image)):
            image[i] += amount * self.matrix[j, i]
        return before

    def growth(self, order: Indices, history: History, old: int, _: float) -> float:
        coefs = history.coefs
        total = 0.0
        for j in range(len(order)):
            both = history.images[CURRENT, order[j]] + history.images[old, order[j]]
            total += both * (coefs[CURRENT, j] - coefs[old, j])
        return total


class ImplicitHessian(NamedTuple):
    """Xᵀ (diag(diagonal) − coupling couplingᵀ) X, where the coupling joins the outputs of a row.

    The image of δ is diagonal · Xδ, followed by each row's couplingᵀXδ. For a dense X, all that
    runs over the rows is packed, with neighbouring rows in the place of lanes.
    """

    values: Floats
    rows: Indices  # Empty for a dense X.
    #: For each coefficient: its column's run in `values`, and the first row of its output.
    starts: Indices
    stops: Indices
    first_rows: Indices
    diagonal: Floats
    coupling: Floats  # Empty unless outputs are coupled.

    def entry(self, j: int, image: Floats) -> float:
        start = self.starts[j]
        first = self.first_rows[j]
        even = odd = zeros_for(image)
        # Two sums, so that an addition need not wait for the last.
        for k in range(start, self.stops[j]):
            i = first + _row(self.values, self.rows, start, k)
            even, odd = odd, even + load(self.values, k) * load(image, i)
        if len(self.coupling):
            for k in range(start, self.stops[j]):
                row = _row(self.values, self.rows, start, k)
                value = load(self.values, k) * load(self.coupling, first + row)
                odd = odd - value * load(image, len(self.diagonal) + row)
        return summed(even + odd)

    def add_column(self, j: int, amount: float, image: Floats) -> float:
        start = self.starts[j]
        first = self.first_rows[j]
        even = odd = zeros_for(image)
        for k in range(start, self.stops[j]):
            i = first + _row(self.values, self.rows, start, k)
            value = load(self.values, k)
            even, odd = odd, even + value * load(image, i)
            store(image, i, load(image, i) + amount * value * load(self.diagonal, i))
        if len(self.coupling):
            for k in range(start, self.stops[j]):
                row = _row(self.values, self.rows, start, k)
                shared = len(self.diagonal) + row
                value = load(self.values, k) * load(self.coupling, first + row)
                odd = odd - value * load(image, shared)
                store(image, shared, load(image, shared) + amount * value)
        return summed(even + odd)

    def growth(self, _: Indices, history: History, old: int, noise: float) -> float:
        image = history.images[CURRENT]
        old_image = history.images[old]
        total = zeros_for(image)
        for i in range(len(image)):
            now = load(image, i)
            then = load(old_image, i)
            change = (now - then) * (now + then) - noise * then * then
            if i < len(self.diagonal):
                total = total + change / greater(load(self.diagonal, i), 1e-30)
            else:
                total = total - change
        return summed(total)


@polymorphic
def entry(hessian: Any, j: int, image: Floats) -> float:
    """Entry j of Hδ."""
    return hessian.entry(j, image)


@polymorphic
def add_column(hessian: Any, j: int, amount: float, image: Floats) -> float:
    """Add to δⱼ. Returns entry j of Hδ as it was before, which costs little more."""
    return hessian.add_column(j, amount, image)


@polymorphic
def growth(hessian: Any, order: Indices, history: History, old: int, noise: float) -> float:
    """Of δᵀHδ from an old iterate to the current one, less what may be rounding."""
    return hessian.growth(order, history, old, noise)


class Terms(NamedTuple):
    """Of the objective, in the order of the groups, with the damping folded into the others."""

    start: Floats
    gradient: Floats
    l1: Floats
    l2: Floats
    diagonal: Floats


class Scratch(NamedTuple):
    # For each coefficient of the group that is being updated.
    product: Floats
    curvature: Floats
    target: Floats
    new: Floats
    #: For each group at 0, how far its gradient may still move before it needs a visit.
    slack: Floats


class Stopping(NamedTuple):
    gap: float
    #: The relative error of an image.
    noise: float
    has_ridge: bool
    max_sweeps: int


@exact_kernel
def minimize(
    hessian: Any,
    norm: Any,
    groups: Blocks,
    terms: Terms,
    lipschitz: Floats,
    history: History,
    scratch: Scratch,
    stopping: Stopping,
    halt: Mask,
) -> int:
    """Leave β and its image as the current iterate of `history`; return the number of sweeps."""
    order, starts = groups
    coef = history.coefs[CURRENT]
    image = history.images[CURRENT]
    slack = scratch.slack
    subproblem = Subproblem(terms.l1, scratch.curvature, scratch.target, scratch.new)
    for group in range(len(slack)):
        is_used = terms.l1[starts[group]] == 0.0
        for j in range(starts[group], starts[group + 1]):
            coef[j] = terms.start[j]
            is_used |= coef[j] != 0.0
        at_zero = blocks.slack(norm, terms.l1, terms.gradient, starts[group], starts[group + 1])
        slack[group] = _IN_USE if is_used else at_zero

    n_kept = 0
    goal = stopping.gap
    worst_violation = largest_step = 0.0
    for n_sweeps in range(1, stopping.max_sweeps + 1):
        latest = n_kept % MEMORY
        residual = history.residuals[latest]
        for j in range(len(residual)):
            residual[j] = 0.0
        drift = worst_violation
        worst_violation = norms = gap = 0.0
        for group in range(len(slack)):
            # A group at 0 rests until the others may have moved enough to disturb it.
            slack[group] -= drift
            first = starts[group]
            stop = starts[group + 1]
            is_due = slack[group] <= 0.0
            while is_due:
                for j in range(first, stop):
                    metric = lipschitz[group] * terms.diagonal[j]
                    scratch.product[j] = entry(hessian, order[j], image)
                    scratch.curvature[j] = metric + terms.l2[j]
                    scratch.target[j] = metric * coef[j] - terms.gradient[j] - scratch.product[j]
                    scratch.new[j] = coef[j]
                value = blocks.solve_block(norm, subproblem, first, stop)
                norms += value
                if (value == 0.0) & (slack[group] > _IN_USE):
                    slack[group] = blocks.slack(norm, terms.l1, scratch.target, first, stop)
                else:
                    slack[group] = _IN_USE

                allowed = met = violation = 0.0
                for j in range(first, stop):
                    step = scratch.new[j] - coef[j]
                    if step == 0.0:
                        continue
                    coef[j] = scratch.new[j]
                    product = add_column(hessian, order[j], step, image)
                    met += step * (2.0 * (product - scratch.product[j]) + terms.diagonal[j] * step)
                    allowed += terms.diagonal[j] * step * step
                    residual[j] += step * np.sqrt(scratch.curvature[j])
                    square = (step * scratch.curvature[j]) * (step * scratch.curvature[j])
                    is_penalized = terms.l1[j] > 0.0
                    violation += square / (terms.l1[j] * terms.l1[j]) if is_penalized else 0.0
                    has_ridge = stopping.has_ridge & is_penalized
                    gap += 0.5 * square / (terms.l2[j] if has_ridge else scratch.curvature[j])
                worst_violation = _larger(worst_violation, np.sqrt(violation))
                largest_step = _larger(largest_step, allowed)
                is_due = met > _OVERSHOOT * lipschitz[group] * allowed
                # The group's size is always enough, and a tiny step measures only rounding.
                is_due &= lipschitz[group] < stop - first
                is_due &= allowed > stopping.noise * largest_step
                if is_due:
                    lipschitz[group] = met / allowed

        if not stopping.has_ridge:  # The dual point must shrink by the worst violation.
            gap += worst_violation * norms
        if n_sweeps == 1:
            resolution = stopping.noise * (stopping.noise if stopping.has_ridge else 1.0)
            goal = _larger(goal, gap * resolution)
        if halt[0] | (not gap > goal) | (n_sweeps == stopping.max_sweeps):
            return n_sweeps

        copy_iterate(history.coefs, history.images, CURRENT, latest)
        extrapolate(history, latest, n_kept + 1 if n_kept < MEMORY else MEMORY)
        rise = growth(hessian, order, history, latest, stopping.noise) / 2.0
        rise += _rise_of_terms(norm, starts, terms, slack, coef, history.coefs[latest])
        n_kept = n_kept + 1 if rise <= 0.0 else 0
        if n_kept == 0:
            copy_iterate(history.coefs, history.images, latest, CURRENT)
    return 0


@exact_callee
def _rise_of_terms(
    norm: Any, starts: Indices, terms: Terms, slack: Floats, coef: Floats, old: Floats
) -> float:
    """Of the objective without δᵀHδ / 2, from the old coefficients, less what may be rounding."""
    rise = 0.0
    for group in range(len(slack)):
        if slack[group] < 0.0:
            first = starts[group]
            stop = starts[group + 1]
            for j in range(first, stop):
                slope = terms.gradient[j] + 0.5 * terms.l2[j] * (coef[j] + old[j])
                rise += slope * (coef[j] - old[j])
            before = blocks.value(norm, terms.l1, old, first, stop)
            rise += blocks.value(norm, terms.l1, coef, first, stop) - (1.0 + 1e-14) * before
    return rise


@exact_callee
def _larger(a: float, b: float) -> float:
    return a if a > b else b


@exact_callee
def _row(values: Floats, rows: Indices, start: int, k: int) -> int:
    """Of entry k, in the column that begins at `start`."""
    return rows[k] if values.ndim == 1 else k - start
