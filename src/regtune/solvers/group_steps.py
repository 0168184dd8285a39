"""Minimizing a quadratic plus a group penalty.

    minimize over δ:   −cᵀδ + δᵀHδ / 2 + λ Ω(β + δ)

The block coordinate descent of `kernels.group_sweeps` serves both a stored H and one that is known
only through X. Where they are slow, or cannot apply H, `group_newton` finishes their work.
"""

from functools import partial
from typing import Any

import numpy as np

from regtune import routes
from regtune.arrays import Floats, Indices, Mask
from regtune.data.matrices import Dense, compressed
from regtune.kernels import group_sweeps, simd
from regtune.penalties.grouped import GroupPenalty
from regtune.penalties.separable import Penalty
from regtune.solvers.group_newton import refine, solve_by_factor, solve_by_products
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem
from regtune.solvers.quadratics import DAMPING, Quadratics

#: Rows of a dense X in one vector.
_PACKED = 16
#: A bound that no pull overcomes.
_IMMOVABLE = 1e100


class _Sweeps:
    """The kernel and its scratch space, for any number of lanes."""

    def __init__(self, penalty: GroupPenalty, n_lanes: int, images: Floats) -> None:
        order, starts, _ = penalty.layout
        self.order, self.images, kept = order, images, group_sweeps.MEMORY
        self.groups = order.astype(np.uint64), np.append(starts, len(order)).astype(np.uint64)
        self.is_excluded, self.stiffness = penalty.is_bounded, np.ones((n_lanes, len(starts)))
        self.traits = 30 * float(np.finfo(images.dtype).eps), bool(penalty.l2.any())
        self.coefs, moves = np.zeros((2, kept + 1, len(order)))
        self.scratch = moves, np.zeros((2, kept, kept + 1)), np.zeros(len(starts))
        self.selects, self.is_empty = penalty.selects, np.zeros(n_lanes, dtype=bool)
        self.terms = np.zeros((n_lanes, len(order), 5))

    def pose(self, coef: Floats, pull: Floats, bound: Floats, *bends: Floats) -> None:
        """`bends` are the ridge, the diagonal of H, and the damping, a ridge about `coef`."""
        (ridge, diagonal, damping), bound = bends, np.where(self.is_excluded, _IMMOVABLE, bound)
        terms = coef, pull + damping * coef, bound, ridge + damping, diagonal + damping
        self.is_empty[:] = ~(coef * self.selects).any(axis=1)
        for k, term in enumerate(terms):
            self.terms[..., k] = term.take(self.order, axis=1)

    def run(self, X: Any, H: Any, lane: int, enough: float, most: int, halt: Mask) -> int:
        """Returns the number of sweeps."""
        # A group that enters before the free columns have settled must have time to leave again.
        self.images[-1], enough = 0.0, 0.0 if self.is_empty[lane] else enough
        model = X, H, self.terms[lane], *self.groups, self.stiffness[lane]
        space, goal = (self.coefs, self.images, *self.scratch), (enough, *self.traits, most)
        return group_sweeps.sweep(*model, *space, goal, halt)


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
        self.sizes = np.sqrt((problem.norms / self.total_weight).max(axis=0))
        self.diagonal: Floats = np.zeros(0)
        rows: Indices
        starts: Indices
        if isinstance(X, Dense):
            height = -(-n_rows // _PACKED)
            values = self._by_rows(X.columns / self.sizes[:width, None]).reshape(-1, _PACKED)
            rows, starts = np.tile(np.arange(height), width), height * np.arange(width + 1)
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
        self.sweeps = _Sweeps(problem.penalty, problem.n_lanes, images)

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

        size = np.maximum(point.size[:, None], 1e-300)
        scale, strength = self.sizes * np.sqrt(largest / size), point.strength[:, None]
        to_force, to_bend = 1 / (size * scale), 1 / (largest * self.sizes**2)
        start = point.coef * scale
        bound = strength * problem.penalty.l1 * to_force
        if problem.penalty.unpenalized[: problem.X.shape[1] - 1].any():
            # The free columns settle first, or rounding would leave groups barely off 0.
            is_first = (point.n_iter == 0) & ~(start * bound).any(axis=1)
            bound[is_first[:, None] & problem.penalty.selects] = _IMMOVABLE
        bends = strength * problem.penalty.l2, self.diagonal, 1e-10 * problem.norms
        self.sweeps.pose(start, correlation * to_force, bound, *(bend * to_bend for bend in bends))
        coef = start.copy()
        for lane in point.busy.nonzero()[0].tolist():
            X = group_sweeps.Columns(*self.columns, owns[lane], commons[lane])
            # A step after one that seemed enough must go on, since the estimate was too kind.
            enough = control.tol * 0.3 ** min(point.n_iter[lane], 4)
            count = self.sweeps.run(X, None, lane, enough, self.most_sweeps, control.halt)
            self.passes = max(self.passes, count)
            coef[lane, self.sweeps.order] = self.sweeps.coefs[-1]
        return np.where(coef == 0, -point.coef, (coef - start) / scale)

    def _by_rows(self, vectors: Floats) -> Floats:
        """In single precision, and for a dense X with each output's rows packed."""
        if not isinstance(self.problem.X, Dense):
            return vectors.astype(np.float32)
        flat = vectors.reshape(-1, n_rows := self.problem.X.shape[0])
        out = simd.packed(len(flat) * -(-n_rows // _PACKED), _PACKED, np.float32)
        padded = out.reshape(len(flat), -1)
        padded[:, :n_rows], padded[:, n_rows:] = flat, 0.0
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
        self.sweeps = _Sweeps(
            penalty, len(hessians), np.zeros((group_sweeps.MEMORY + 1, hessians.shape[1]))
        )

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
        diagonal = self.hessians.diagonal(axis1=1, axis2=2)
        most = routes.GROUP_SWEEPS.count(1, 10_000)
        for k, strength in enumerate(strengths.T):
            start, is_slow = coef.copy(), np.zeros(len(coef), dtype=bool)
            bound, ridge = strength[:, None] * self.penalty.l1, strength[:, None] * self.penalty.l2
            sweeps.pose(coef, correlation, bound, ridge, diagonal, self.damping)
            for lane in lanes.tolist():
                count = sweeps.run(None, self.hessians[lane], lane, enough[lane], most, halt)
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
