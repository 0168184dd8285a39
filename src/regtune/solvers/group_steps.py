"""Minimizing a quadratic plus a group penalty, by Newton's method on the groups in use.

    minimize over δ:   −cᵀδ + δᵀHδ / 2 + λ Ω(β + δ)

Away from 0 a group's norm is smooth: straight along the group's direction, and curved across it
by 1 / norm. A group that is pulled off 0 starts in the direction of the pull, and one that a step
would reverse is set to 0. A step that does not lower the objective is tried again with more
damping, as in Levenberg and Marquardt's method.

The linear systems are factored if H is stored, and else left to conjugate gradients.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from regtune.arrays import Floats, Indices, Mask
from regtune.penalties.grouped import GroupPenalty
from regtune.penalties.separable import Penalty
from regtune.solvers.certificate import quotient
from regtune.solvers.matrix_free import conjugate_gradients
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem
from regtune.solvers.quadratics import DAMPING, Quadratics

_MAX_STEPS = 100


class System(NamedTuple):
    """(H + diag(shift) − Σ axis axisᵀ over the groups) δ = force, for the coefficients in play."""

    in_play: Mask
    shift: Floats
    axis: Floats
    force: Floats


class Hessian(Protocol):
    penalty: GroupPenalty

    def times(self, vectors: Floats) -> Floats: ...

    def solve(self, system: System) -> Floats: ...


def _minimize(
    hessian: Hessian,
    diagonal: Floats,
    strength: Floats,
    coef: Floats,
    correlation: Floats,
    enough: Floats,
    going: Mask,
    halt: Mask,
) -> Floats:
    """Return the step, and update `coef` and `correlation` by it."""
    penalty, weight = hessian.penalty, strength[:, None]
    bound, ridge = weight * penalty.l1, weight * penalty.l2
    inverse_bound, diagonal = quotient(np.ones(bound.shape), bound), diagonal + ridge
    total, caution = np.zeros(coef.shape), np.zeros(len(coef))
    for _ in range(_MAX_STEPS):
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
        going = going & ((gap > enough) | (most[:, 0] > 1.001) | ~total.any(axis=1)) & force.any(1)
        if halt[0] or not going.any():
            break

        # An entering group bends as it would after a step of its own.
        stiffness = penalty.sums(diagonal * (heading * inverse_bound) ** 2) * (1 + caution[:, None])
        norms = np.where(enters, quotient(demand - 1, stiffness), norms)
        across = bound * penalty.spread(np.sqrt(quotient(np.ones(norms.shape), norms)))
        shift = ridge + (1 + DAMPING) * across**2 + (caution[:, None] + DAMPING) * diagonal
        step = hessian.solve(System(in_play & going[:, None], shift, across * heading, force))
        is_reversed = penalty.spread(penalty.sums(heading * bound * (coef + step))) < 0
        step = np.where(is_reversed, -coef, step)

        response, (_, slope, bend) = hessian.times(step), penalty.along(coef, step)
        change = np.vecdot(response / 2 - correlation, step) + strength * (slope + bend / 2)
        rounding = 1e-15 * np.vecdot(np.abs(correlation), np.abs(step))
        is_better = (going & (change <= rounding) & step.any(axis=1))[:, None]
        for array, move in ((coef, step), (total, step), (correlation, -response)):
            np.add(array, move, out=array, where=is_better)
        caution = np.where(is_better[:, 0], caution / 20, np.maximum(20 * caution, 1e-3))
        going = going & (caution < 1e8) & ~(is_better[:, 0] & (change > -rounding))
    return total


class GroupQuadratics(Quadratics):
    """With stored Hessians, which cover every coefficient."""

    penalty: GroupPenalty

    def minimize(
        self,
        strengths: Floats,
        coef: Floats,
        correlation: Floats,
        enough: Floats,
        lanes: Indices,
        halt: Mask,
    ) -> Floats:
        going, steps = (
            np.isin(np.arange(len(coef)), lanes),
            np.zeros((*strengths.shape, coef.shape[1])),
        )
        diagonal = self.hessians.diagonal(axis1=1, axis2=2) + self.damping / DAMPING * 1e-6
        for k, strength in enumerate(strengths.T):
            start = coef.copy()
            total = _minimize(self, diagonal, strength, coef, correlation, enough, going, halt)
            steps[:, k] = np.where(coef == 0, -start, total)
            np.add(start, steps[:, k], out=coef)
        return steps

    def times(self, vectors: Floats) -> Floats:
        return (self.hessians @ vectors[..., None])[..., 0]

    def solve(self, system: System) -> Floats:
        steps = np.zeros(system.force.shape)
        for lane in np.flatnonzero(system.in_play.any(axis=1)):
            chosen = system.in_play[lane].nonzero()[0]
            labels, axis = self.penalty.labels[chosen], system.axis[lane, chosen]
            matrix = self.hessians[lane].take(chosen, axis=0).take(chosen, axis=1)
            rows, columns = (labels[:, None] == labels).nonzero()
            matrix[rows, columns] += (rows == columns) * system.shift[lane, chosen[rows]] - axis[
                rows
            ] * axis[columns]
            _, solution, failure = lapack.dposv(
                matrix.T, system.force[lane, chosen], overwrite_a=True
            )
            steps[lane, chosen] = 0.0 if failure else solution
        return steps


class GroupSteps:
    """A stepper for Newton's method that needs only products with X and Xᵀ."""

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.penalty, GroupPenalty)
        self.problem, self.penalty = problem, problem.penalty
        self.curvature, self.passes = problem.loss.curvature, 0

    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        X, loss, control = self.problem.X, self.problem.loss, self.problem.control
        self.curvature, self.passes, coef = loss.curvature, 0, point.coef.copy()
        self.diagonal = X.correlate(loss.diagonal(self.curvature), squared=True)
        self.diagonal += 1e-6 * self.problem.norms
        enough = 0.3 * control.tol * point.size
        arguments = point.strength, coef, correlation, enough, point.busy, control.halt
        step = _minimize(self, self.diagonal, *arguments)
        return np.where(coef == 0, -point.coef, step)

    def times(self, vectors: Floats) -> Floats:
        self.passes += 2
        X = self.problem.X
        return X.correlate(self.problem.loss.curve(self.curvature, X.multiply(vectors)))

    def solve(self, system: System) -> Floats:
        (in_play, shift, axis, force), penalty = system, self.penalty
        inverse = in_play / (self.diagonal + shift)
        scaled_axis = inverse * axis
        # Sherman and Morrison's formula inverts each group's diagonal less its axis.
        gain = 1 / np.maximum(1 - penalty.sums(axis * scaled_axis), 1e-14)

        def apply(vectors: Floats) -> Floats:
            straight = axis * penalty.spread(penalty.sums(axis * vectors))
            return self.times(vectors) + shift * vectors - straight

        def precondition(vectors: Floats) -> Floats:
            along = penalty.spread(gain * penalty.sums(scaled_axis * vectors))
            return inverse * vectors + scaled_axis * along

        control = self.problem.control
        control = control._replace(budget=control.budget - self.passes)
        return conjugate_gradients(apply, precondition, force, in_play.any(axis=1), 1e-4, control)


def quadratics(hessians: Floats, penalty: Penalty) -> Quadratics:
    return (Quadratics if penalty.is_separable else GroupQuadratics)(hessians, penalty)
