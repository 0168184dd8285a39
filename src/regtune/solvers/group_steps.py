"""Minimizing a quadratic plus a group penalty.

    minimize over δ:   −cᵀδ + δᵀHδ / 2 + λ Ω(β + δ)

The block coordinate descent of `kernels.group_sweeps` serves both a stored H and one that is known
only through X. Over X, `kernels.group_lengths` takes over once the groups' directions are good
enough. Where the sweeps are slow, or cannot apply H, `group_newton` finishes their work.
"""

from functools import partial
from typing import Any

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.matrices import Dense, compressed
from regtune.kernels import group_lengths, group_sweeps, simd
from regtune.penalties.grouped import GroupPenalty
from regtune.penalties.separable import Penalty
from regtune.solvers.group_newton import refine, solve_by_factor, solve_by_products
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem
from regtune.solvers.quadratics import DAMPING, Quadratics

#: Rows of a dense X in one vector.
_PACKED = 16
#: Lengths this many times less exact than is wanted already settle the pulls across the groups.
_FIRST_LOOK = 10


class _Sweeps:
    """The kernel and its scratch space, which the lanes use in turn."""

    def __init__(
        self, penalty: GroupPenalty, damping: Floats, sizes: Floats | float, images: Floats
    ) -> None:
        order, starts, _ = penalty.layout
        # Each output's coefficient of a free column has a length of its own.
        starts = np.union1d(starts, np.flatnonzero(~penalty.selects[order]))
        self.order, self.images, kept = order, images, group_sweeps.MEMORY
        self.groups = order.astype(np.uint64), np.append(starts, len(order)).astype(np.uint64)
        self.selects, self.stiffness = penalty.selects, np.ones((len(damping), len(starts)))
        self.traits = 30 * float(np.finfo(images.dtype).eps), bool(penalty.l2.any())
        self.coefs, moves = np.zeros((2, kept + 1, len(order)))
        self.scratch = moves, np.zeros((2, kept, kept + 1)), np.zeros(len(starts))
        l1 = np.where(penalty.is_bounded, np.inf, penalty.l1)
        self.weights = np.stack(np.broadcast_arrays(l1, penalty.l2, damping, sizes), axis=1)
        self.terms = np.zeros((len(order), 5))

    def are_empty(self, coef: Floats) -> Mask:
        """Such lanes are swept to the end: a group that enters before the free columns have
        settled must have time to leave again."""
        return ~((coef != 0) & self.selects).any(axis=1)

    def pose(
        self,
        lane: int,
        coef: Floats,
        pull: Floats,
        diagonal: Floats,
        strength: float,
        units: tuple[float, float] = (1.0, 1.0),
    ) -> None:
        model = coef[lane], pull[lane], self.weights[lane], diagonal[lane]
        group_sweeps.pose(self.groups[0], *model, strength, units, self.terms)

    def hold_groups(self) -> None:
        self.terms[self.selects[self.order], group_sweeps.BOUND] = group_sweeps.IMMOVABLE

    def run(
        self,
        X: Any,
        H: Any,
        lane: int,
        enough: float,
        most: int,
        halt: Mask,
        is_rough: bool = False,
    ) -> int:
        """Returns the number of sweeps."""
        self.images[-1] = 0.0
        model = X, H, self.terms, *self.groups, self.stiffness[lane]
        goal = enough, *self.traits, is_rough, most
        return group_sweeps.sweep(*model, self.coefs, self.images, *self.scratch, goal, halt)


class _Lengths:
    """What finishes rough sweeps over X, and its scratch space."""

    def __init__(self, sweeps: _Sweeps) -> None:
        self.sweeps, n_groups = sweeps, sweeps.stiffness.shape[1]
        self.columns = simd.aligned((n_groups, *sweeps.images.shape[1:]), np.float32)
        self.images = simd.aligned(sweeps.images.shape, np.float32)
        self.headings, self.members = np.zeros(len(sweeps.order)), np.zeros(n_groups, np.uint64)
        self.lasso = np.zeros((n_groups, 5))

    def run(self, X: group_sweeps.Columns, enough: float, most: int, halt: Mask) -> int:
        """Returns the number of sweeps over the collapsed columns."""
        sweeps, roots, headings, members = self.sweeps, np.sqrt(X.own), self.headings, self.members
        (_, products, slack), coef, image = sweeps.scratch, sweeps.coefs[-1], sweeps.images[-1]
        model = X, sweeps.terms, *sweeps.groups, image, headings, members
        size = group_lengths.collapse(*model, self.lasso, coef, slack, roots, self.columns)
        if not size:
            return 0
        lasso, (changes, moves) = self.lasso[:size], np.zeros((2, len(self.images), size))
        self.images[-1], noise = 0.0, sweeps.traits[0]
        space = self.columns, lasso, changes, self.images, moves, products
        count = group_lengths.sweep_lengths(*space, (_FIRST_LOOK * enough, noise, most), halt)
        image += roots * self.images[-1]
        left = max(enough - group_lengths.make_room(*model, lasso), 0.3 * enough)
        count += group_lengths.sweep_lengths(*space, (left, noise, most), halt)
        group_lengths.stretch(lasso, changes[-1], members, sweeps.groups[1], headings, coef)
        return count


class GroupSteps:
    """A stepper for Newton's method that sweeps over X, in single precision.

    In the kernel's units the objective, the largest curvature and each column have size 1.
    """

    #: For one step. Newton's method then renews the model.
    most_sweeps = 150

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.penalty, GroupPenalty)
        self.problem, self.curvature, self.passes = problem, problem.loss.curvature, 0
        X, (n_rows, width) = problem.X, problem.X.shape
        self.total_weight = problem.weight.sum(axis=1, keepdims=True)
        self.sizes = problem.column_sizes.max(axis=0)
        self.has_free_features = problem.penalty.unpenalized[: width - 1].any()
        self.diagonal: Floats = np.zeros(0)
        rows: Indices
        starts: Indices
        if isinstance(X, Dense):
            height = -(-n_rows // _PACKED)
            values = self._by_rows(X.columns, 1 / self.sizes[:width, None]).reshape(-1, _PACKED)
            rows, starts = np.arange(0), height * np.arange(width + 1)
        else:
            height = n_rows
            values, rows, starts = compressed(X.by_columns())
            values = values / self.sizes[:width].repeat(np.diff(starts).astype(np.int64))
        outputs, features = np.divmod(np.arange(problem.size), width)
        places = np.column_stack([starts[features], starts[features + 1], outputs * height])
        self.columns = (
            values.astype(np.float32, copy=False),
            rows.astype(np.uint32),
            places.astype(np.uint64),
        )
        n_image = n_rows * (problem.n_outputs + problem.family.couples_outputs)
        images = self._by_rows(np.zeros((group_sweeps.MEMORY + 1, n_image)))
        self.sweeps = _Sweeps(problem.penalty, 1e-10 * problem.norms, self.sizes, images)
        self.shrinkage = n_rows * len(problem.penalty.layout[1]) / X.n_stored
        is_coupled = problem.family.couples_outputs or problem.family.couples_rows
        collapses = problem.penalty.is_pure_l1 and not is_coupled
        collapses = collapses and routes.COLLAPSED_ROWS.admits(self.shrinkage)
        self.lengths = _Lengths(self.sweeps) if collapses else None

    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        problem, loss, control = self.problem, self.problem.loss, self.problem.control
        self.curvature, self.passes = loss.curvature, 0
        own, common = loss.diagonal(self.curvature), loss.common(self.curvature)
        if not (self.diagonal.size and problem.family.is_quadratic):
            self.diagonal = problem.X.correlate(own, squared=True)
        own = own if common is None else own + common * common
        largest = np.maximum(
            own.max(axis=1, keepdims=True), 1e-10 * self.total_weight / own.shape[1]
        )
        is_felt = own > 1e-20 * largest  # Arithmetic on far smaller numbers is slow.
        owns = self._by_rows(is_felt * own / largest)
        commons = (
            owns[:, :0] if common is None else self._by_rows(is_felt * common / np.sqrt(largest))
        )

        sweeps, size = self.sweeps, np.maximum(point.size, 1e-300)
        step, are_empty = np.zeros(point.coef.shape), sweeps.are_empty(point.coef)
        for lane in point.busy.nonzero()[0].tolist():
            X = group_sweeps.Columns(*self.columns, owns[lane], commons[lane])
            units = size[lane], largest[lane, 0]
            sweeps.pose(lane, point.coef, correlation, self.diagonal, point.strength[lane], units)
            if are_empty[lane] and self.has_free_features and point.n_iter[lane] == 0:
                # The free columns settle first, or rounding would leave groups barely off 0.
                sweeps.hold_groups()
            # A step after one that seemed enough must go on, since the estimate was too kind.
            enough = control.tol * 0.3 ** min(point.n_iter[lane], 4)
            enough, lengths = (0.0, None) if are_empty[lane] else (enough, self.lengths)
            goal = enough, self.most_sweeps, control.halt
            # And after many, rough sweeps are no longer trusted.
            is_rough = lengths is not None and bool(point.n_iter[lane] < 10)
            count = sweeps.run(X, None, lane, *goal, is_rough)
            if lengths is not None:
                count += 2 + int(self.shrinkage * lengths.run(X, *goal))
            self.passes = max(self.passes, count)
            solution = sweeps.groups[0], sweeps.terms, sweeps.coefs[-1]
            group_sweeps.read_step(*solution, point.coef[lane], self.sizes, units, step[lane])
        return step

    def _by_rows(self, vectors: Floats, factors: Floats | float = 1.0) -> Floats:
        """In single precision, and for a dense X with each output's rows packed."""
        if not isinstance(self.problem.X, Dense):
            return (vectors * factors).astype(np.float32)
        flat = vectors.reshape(-1, n_rows := self.problem.X.shape[0])
        out = simd.packed(len(flat) * -(-n_rows // _PACKED), _PACKED, np.float32)
        padded = out.reshape(len(flat), -1)
        np.multiply(flat, factors, out=padded[:, :n_rows], casting="same_kind")
        padded[:, n_rows:] = 0.0
        return out.reshape(len(vectors), -1, _PACKED)


class CoupledGroupSteps(GroupSteps):
    """For coupled rows. The sweeps know only each row's own curvature, so they fall short; they
    find the groups, and conjugate gradients go on with the true curvature."""

    most_sweeps = 5

    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        step, penalty = super().propose(point, correlation), self.problem.penalty
        assert isinstance(penalty, GroupPenalty)
        control, diagonal = self.problem.control, self.diagonal + 1e-6 * self.problem.norms
        solve = partial(solve_by_products, penalty, self._times, diagonal, control)
        coef, enough = point.coef + step, 0.3 * control.tol * point.size
        start = point.strength, coef, correlation - self._times(step), enough, point.busy
        refine(penalty, self._times, solve, diagonal, *start, control.halt, most_steps=2)
        return coef - point.coef

    def _times(self, vectors: Floats) -> Floats:
        self.passes += 2
        X = self.problem.X
        return X.correlate(self.problem.loss.curve(self.curvature, X.multiply(vectors)))


class GroupQuadratics(Quadratics):
    """With stored Hessians, which cover every coefficient."""

    penalty: GroupPenalty

    def __init__(self, hessians: Floats, penalty: GroupPenalty) -> None:
        super().__init__(hessians, penalty)
        images = np.zeros((group_sweeps.MEMORY + 1, hessians.shape[1]))
        self.sweeps = _Sweeps(penalty, self.damping, 1.0, images)

    def minimize(
        self,
        strengths: Floats,
        coef: Floats,
        correlation: Floats,
        enough: Floats,
        lanes: Indices,
        halt: Mask,
    ) -> Floats:
        sweeps, steps = self.sweeps, np.zeros((*strengths.shape, coef.shape[1]))
        diagonal = self.hessians.diagonal(axis1=1, axis2=2).copy()
        sweeps.weights[:, 2] = self.damping
        most = routes.GROUP_SWEEPS.count(1, 10_000)
        for k, strength in enumerate(strengths.T):
            start, is_slow = coef.copy(), np.zeros(len(coef), dtype=bool)
            goals = np.where(sweeps.are_empty(coef), 0.0, enough)
            for lane in lanes.tolist():
                sweeps.pose(lane, coef, correlation, diagonal, strength[lane])
                count = sweeps.run(None, self.hessians[lane], lane, goals[lane], most, halt)
                coef[lane, sweeps.order] = sweeps.coefs[-1]
                correlation[lane] -= sweeps.images[-1]
                is_slow[lane] = count == most
            if is_slow.any():
                solve = partial(solve_by_factor, self.penalty, self.hessians)
                model = self.penalty, self._times, solve, diagonal + self.damping / DAMPING * 1e-6
                refine(*model, strength, coef, correlation, enough, is_slow, halt)
            steps[:, k] = coef - start
            np.add(start, steps[:, k], out=coef)
        return steps

    def _times(self, vectors: Floats) -> Floats:
        return (self.hessians @ vectors[..., None])[..., 0]


def quadratics(hessians: Floats, penalty: Penalty) -> Quadratics:
    if isinstance(penalty, GroupPenalty):
        return GroupQuadratics(hessians, penalty)
    return Quadratics(hessians, penalty)
