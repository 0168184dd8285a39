"""Projected Newton's method (Bertsekas 1982) on a quadratic plus any penalty.

    minimize over δ:   gᵀδ + δᵀHδ / 2 + λ Ω(β + δ)

Off its kinks the penalty is smooth, so the coefficients there take a Newton step, which is cut off
at the kinks. Those that violate their optimality conditions join them, in the direction of a
proximal gradient step. A step that does not lower the objective is tried again with more damping,
as in Levenberg and Marquardt's method.

It finishes the work of coordinate or block descent, where that is slow or knows only part of H.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from regtune.common.arrays import Floats, Mask
from regtune.penalties.penalty import Face, Penalty
from regtune.solvers.inner.interface import (
    DAMPING,
    LEAST_CURVATURE,
    InnerSolver,
    Iterate,
    QuadraticModel,
    Step,
)
from regtune.solvers.inner.matrix_free import ImplicitSystem
from regtune.solvers.problem import Problem

#: Far from the optimum most violators are not needed, so only those with this share of the worst
#: dual norm enter.
_ENTERING_SHARE = 0.8
#: Of λ. Ignoring so small a violation keeps tied columns out.
_TIE = 1e-13
#: Of λ. With a greater violation at 0, the gap says too little of how far the optimum is.
_NEARLY_FEASIBLE = 1e-3
#: Levenberg and Marquardt's damping: its first value, the factor it changes by, and its limit.
_FIRST_DAMPING = 1e-3
_DAMPING_FACTOR = 20
_MAX_DAMPING = 1e8


class System(Protocol):
    """H, in each lane."""

    diagonal: Floats

    def times(self, vectors: Floats) -> Floats: ...

    def solve(self, face: Face, damping: Floats, b: Floats, lanes: Mask) -> Floats:
        """With the face's Hessian and the damping added, among the face's free coefficients."""


class StoredSystem:
    def __init__(self, hessians: Floats) -> None:
        self.hessians = hessians
        self.diagonal = hessians.diagonal(axis1=1, axis2=2)

    def times(self, vectors: Floats) -> Floats:
        return (self.hessians @ vectors[..., None])[..., 0]

    def solve(self, face: Face, damping: Floats, b: Floats, lanes: Mask) -> Floats:
        solutions = np.zeros(b.shape)
        for lane in lanes.nonzero()[0].tolist():
            free = face.is_free[lane].nonzero()[0]
            matrix = self.hessians[lane].take(free, axis=0).take(free, axis=1)
            matrix[np.diag_indices(len(free))] += damping[lane, free]
            face.add_to(matrix, lane, free)
            _, solution, failure = lapack.dposv(matrix.T, b[lane, free], overwrite_a=True)
            solutions[lane, free] = 0.0 if failure else solution
        return solutions


def projected_newton(
    system: System,
    least_curvature: Floats,
    penalty: Penalty,
    strength: Floats,
    coef: Floats,
    gradient: Floats,
    tolerance: Floats,
    lanes: Mask,
    halt: Mask,
    max_steps: int,
) -> None:
    """Update `coef` and the quadratic's `gradient`, until the gap is about `tolerance`."""
    diagonal = system.diagonal + least_curvature
    damping = np.zeros(len(coef))
    for count in range(max_steps):
        violation = penalty.violation(coef, gradient, strength)
        relative = penalty.dual_norms(-violation) / strength[:, None]
        is_free = penalty.face(coef, strength).is_free
        worst_at_kink = relative.max(axis=1, where=~is_free, initial=0.0)
        # The dual point must shrink by the worst violation.
        gap = relative.max(axis=1) * strength * penalty.value(coef)
        is_open = (count == 0) | (gap > tolerance) | (worst_at_kink > _NEARLY_FEASIBLE)
        lanes = lanes & is_open & violation.any(axis=1)
        if halt[0] or not lanes.any():
            break

        # The penalty is expanded about a point at which the entering coefficients have left 0.
        least = np.maximum(_ENTERING_SHARE * (1 + worst_at_kink) - 1, _TIE)
        enters = ~is_free & (relative > least[:, None])
        centre = coef
        if enters.any():
            metric = diagonal * (1 + damping[:, None])
            centre = np.where(
                enters, penalty.prox(coef - gradient / metric, strength, metric), coef
            )
        face = penalty.face(centre, strength)
        offset = coef - centre
        b = face.is_free * -(gradient + face.gradient + face.times(offset))
        step = offset + system.solve(
            face, (damping[:, None] + DAMPING) * diagonal, b, lanes & b.any(axis=1)
        )
        penalty.stop_at_kinks(centre, step)
        step = np.where(centre + step == 0, -coef, step - offset)

        product = system.times(step)
        chord = penalty.chord(coef, step)
        rise = np.vecdot(gradient + product / 2, step)
        rise += strength * (chord.slope + chord.curvature / 2)
        rounding = 1e-15 * np.vecdot(np.abs(gradient), np.abs(step))
        is_accepted = lanes & (rise <= rounding) & step.any(axis=1)
        np.add(coef, step, out=coef, where=is_accepted[:, None])
        np.add(gradient, product, out=gradient, where=is_accepted[:, None])
        raised = np.maximum(damping * _DAMPING_FACTOR, _FIRST_DAMPING)
        damping = np.where(is_accepted, damping / _DAMPING_FACTOR, raised)
        lanes = lanes & (damping < _MAX_DAMPING) & ~(is_accepted & (rise > -rounding))


class ContinuedSteps:
    """For a loss that couples rows, as Cox's does.

    Coordinate or block descent knows only each row's own curvature, which overstates the loss's, so
    its step falls short. It does find the face. Projected Newton steps go on from there.
    """

    _MAX_STEPS = 2

    def __init__(self, make_first: Callable[[Problem], InnerSolver], problem: Problem) -> None:
        self.first = make_first(problem)
        self.problem = problem

    def step(self, iterate: Iterate, model: QuadraticModel) -> Step:
        problem = self.problem
        first = self.first.step(iterate, model)
        system = ImplicitSystem(problem, model.hessian)
        coef = iterate.coef + first.direction
        projected_newton(
            system,
            LEAST_CURVATURE * problem.squared_norms,
            problem.penalty,
            iterate.strength,
            coef,
            gradient=model.gradient + system.times(first.direction),
            tolerance=0.3 * problem.control.tol * iterate.scale,
            lanes=iterate.active,
            halt=problem.control.halt,
            max_steps=self._MAX_STEPS,
        )
        return Step(coef - iterate.coef, model.hessian, first.passes + system.passes)
