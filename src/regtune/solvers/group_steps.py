"""Minimizing a quadratic plus a group penalty.

    minimize over δ:   −cᵀδ + δᵀHδ / 2 + λ Ω(β + δ)

The block coordinate descent of `kernels.group_sweeps` serves both a stored H and one that is known
only through X. Where H is stored and the sweeps are slow, Newton's method finishes their work.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from regtune import routes
from regtune.arrays import Floats, Indices, Mask
from regtune.data.matrices import Dense, compressed
from regtune.kernels import group_sweeps, simd
from regtune.penalties.grouped import GroupPenalty
from regtune.penalties.separable import Penalty
from regtune.solvers.certificate import quotient
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem
from regtune.solvers.quadratics import DAMPING, Quadratics

_MAX_STEPS = 100
#: For one step on X. Newton's method then renews the model.
_MAX_SWEEPS = 150
#: Rows of a dense X in one vector.
_PACKED = 16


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
        self.terms = np.zeros((n_lanes, len(order), 5))

    def pose(self, coef: Floats, pull: Floats, bound: Floats, *bends: Floats) -> None:
        """`bends` are the ridge, the diagonal of H, and the damping, a ridge about `coef`."""
        (ridge, diagonal, damping), bound = bends, np.where(self.is_excluded, 1e100, bound)
        terms = coef, pull + damping * coef, bound, ridge + damping, diagonal + damping
        for k, term in enumerate(terms):
            self.terms[..., k] = term.take(self.order, axis=1)

    def run(self, X: Any, H: Any, lane: int, enough: float, most: int, halt: Mask) -> int:
        """Returns the number of sweeps."""
        self.images[-1] = 0.0
        model = X, H, self.terms[lane], *self.groups, self.stiffness[lane]
        space, goal = (self.coefs, self.images, *self.scratch), (enough, *self.traits, most)
        return group_sweeps.sweep(*model, *space, goal, halt)


class GroupSteps:
    """A stepper for Newton's method that sweeps over X, in single precision.

    In the kernel's units the objective, the largest curvature and each column have size 1.
    """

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
        to_force, to_bend, start = (
            1 / (size * scale),
            1 / (largest * self.sizes**2),
            point.coef * scale,
        )
        forces = correlation * to_force, strength * problem.penalty.l1 * to_force
        bends = strength * problem.penalty.l2, self.diagonal, 1e-10 * problem.norms
        self.sweeps.pose(start, *forces, *(bend * to_bend for bend in bends))
        coef = start.copy()
        for lane in point.busy.nonzero()[0].tolist():
            X = group_sweeps.Columns(*self.columns, owns[lane], commons[lane])
            # A step after one that seemed enough must go on, since the estimate was too kind.
            enough = control.tol * 0.3 ** min(point.n_iter[lane], 4)
            count = self.sweeps.run(X, None, lane, enough, _MAX_SWEEPS, control.halt)
            self.passes, coef[lane, self.sweeps.order] = (
                max(self.passes, count),
                self.sweeps.coefs[-1],
            )
        return np.where(coef == 0, -point.coef, (coef - start) / scale)

    def _by_rows(self, vectors: Floats) -> Floats:
        """In single precision, and for a dense X with each output's rows packed."""
        if not isinstance(self.problem.X, Dense):
            return vectors.astype(np.float32)
        flat = vectors.reshape(-1, n_rows := self.problem.X.shape[0])
        out = simd.packed(len(flat) * -(-n_rows // _PACKED), _PACKED, np.float32)
        out.reshape(len(flat), -1)[:, :n_rows] = flat
        return out.reshape(len(vectors), -1, _PACKED)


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
        diagonal, most = (
            self.hessians.diagonal(axis1=1, axis2=2),
            routes.GROUP_SWEEPS.count(1, 10_000),
        )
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
                self._finish(strength, coef, correlation, enough, is_slow, halt)
            steps[:, k] = coef - start
            np.add(start, steps[:, k], out=coef)
        return steps

    def _finish(
        self,
        strength: Floats,
        coef: Floats,
        correlation: Floats,
        enough: Floats,
        going: Mask,
        halt: Mask,
    ) -> None:
        """Newton's method on the groups in use, which no conditioning can slow down.

        Away from 0 a group's norm is smooth: straight along the group's direction, and curved
        across it by 1 / norm. A group that is pulled off 0 starts in the direction of the pull, and
        one that a step would reverse is set to 0. A step that does not lower the objective is tried
        again with more damping, as in Levenberg and Marquardt's method.
        """
        penalty, weight = self.penalty, strength[:, None]
        diagonal = self.hessians.diagonal(axis1=1, axis2=2) + self.damping / DAMPING * 1e-6
        bound, ridge = weight * penalty.l1, weight * penalty.l2
        inverse_bound, diagonal = quotient(np.ones(bound.shape), bound), diagonal + ridge
        caution = np.zeros(len(coef))
        for count in range(_MAX_STEPS):
            force, norms = correlation - ridge * coef, penalty.norms(bound * coef)
            is_used, demand = norms > 0, penalty.norms(force * inverse_bound)
            # Far from the optimum, most groups that are pulled are not needed.
            most = np.max(demand, axis=1, keepdims=True, where=~is_used, initial=0.0)
            enters = ~is_used & (demand > np.maximum(0.8 * most, 1 + 1e-13))
            length = np.where(is_used, norms, np.where(enters, demand, np.inf))
            heading = np.where(penalty.spread(is_used), bound * coef, force * inverse_bound)
            heading /= penalty.spread(length)
            in_play = (penalty.spread(is_used | enters) | ~penalty.selects) & ~penalty.is_bounded
            force = in_play * (force - bound * heading)
            # The dual point must shrink by the worst violation.
            gap = penalty.norms(force * inverse_bound).max(axis=1) * norms.sum(axis=1)
            going = going & ((gap > enough) | (most[:, 0] > 1.001) | (count == 0)) & force.any(1)
            if halt[0] or not going.any():
                break

            # An entering group bends as it would after a step of its own.
            stiffness = penalty.sums(diagonal * (heading * inverse_bound) ** 2) * (
                1 + caution[:, None]
            )
            norms = np.where(enters, quotient(demand - 1, stiffness), norms)
            across = bound * penalty.spread(np.sqrt(quotient(np.ones(norms.shape), norms)))
            shift = ridge + (1 + DAMPING) * across**2 + (caution[:, None] + DAMPING) * diagonal
            step = self._solve(in_play & going[:, None], shift, across * heading, force)
            is_reversed = penalty.spread(penalty.sums(heading * bound * (coef + step))) < 0
            step = np.where(is_reversed, -coef, step)

            response = (self.hessians @ step[..., None])[..., 0]
            _, slope, bend = penalty.along(coef, step)
            change = np.vecdot(response / 2 - correlation, step) + strength * (slope + bend / 2)
            rounding = 1e-15 * np.vecdot(np.abs(correlation), np.abs(step))
            is_better = (going & (change <= rounding) & step.any(axis=1))[:, None]
            for array, move in ((coef, step), (correlation, -response)):
                np.add(array, move, out=array, where=is_better)
            caution = np.where(is_better[:, 0], caution / 20, np.maximum(20 * caution, 1e-3))
            going = going & (caution < 1e8) & ~(is_better[:, 0] & (change > -rounding))

    def _solve(self, in_play: Mask, shift: Floats, axis: Floats, force: Floats) -> Floats:
        """(H + diag(shift) − Σ axis axisᵀ over the groups) δ = force, for those in play."""
        steps = np.zeros(force.shape)
        for lane in np.flatnonzero(in_play.any(axis=1)):
            chosen = in_play[lane].nonzero()[0]
            labels, own = self.penalty.labels[chosen], axis[lane, chosen]
            matrix = self.hessians[lane].take(chosen, axis=0).take(chosen, axis=1)
            rows, columns = (labels[:, None] == labels).nonzero()
            bends = (rows == columns) * shift[lane, chosen[rows]] - own[rows] * own[columns]
            matrix[rows, columns] += bends
            _, solution, failure = lapack.dposv(matrix.T, force[lane, chosen], overwrite_a=True)
            steps[lane, chosen] = 0.0 if failure else solution
        return steps


def quadratics(hessians: Floats, penalty: Penalty) -> Quadratics:
    if isinstance(penalty, GroupPenalty):
        return GroupQuadratics(hessians, penalty)
    return Quadratics(hessians, penalty)
