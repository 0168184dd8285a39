"""Projected Newton's method (Bertsekas 1982) on a quadratic plus any penalty.

    minimize over δ:   gᵀδ + δᵀHδ / 2 + λ Ω(β + δ)

Off its kinks the penalty is smooth, so the coefficients there take a Newton step, which is cut off
at the kinks. Those that violate their optimality conditions join them, in the direction of a
proximal gradient step. A step that does not lower the objective is solved for again without the
coefficients that were cut off, and then halved. If no length will do, the next step has more
damping, as in Levenberg and Marquardt's method.

It finishes the work of coordinate or block descent, where that is slow or knows only part of H.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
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

_MAX_STEPS = 100
#: Further solves without the coefficients that were cut off. More gain nothing.
_MAX_REDUCED_SOLVES = 2
_MAX_HALVINGS = 9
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
            matrix.flat[:: len(free) + 1] += damping[lane, free]
            face.add_to(matrix, lane, free)
            _, solution, failure = lapack.dposv(matrix.T, b[lane, free], overwrite_a=True)
            solutions[lane, free] = 0.0 if failure else solution
        return solutions


class ProjectedNewton:
    """It updates `coef` and the quadratic's `gradient` in place.

    `least_curvature` is in proportion to each column's squared norm.
    """

    def __init__(
        self,
        system: System,
        least_curvature: Floats,
        penalty: Penalty,
        strength: Floats,
        coef: Floats,
        gradient: Floats,
    ) -> None:
        self.system = system
        self.column_norms = np.sqrt(least_curvature)
        self.diagonal = system.diagonal + least_curvature
        self.penalty = penalty
        self.strength = strength
        self.coef = coef
        self.gradient = gradient
        self.damping = np.zeros((len(coef), 1))
        #: δ, summed apart from `coef`. In large units a coefficient's last digit moves the gradient
        #: by more than the gap allows, and the dual point needs the digits beyond.
        self.total = np.zeros(coef.shape)

    def minimize(self, tolerance: Floats, lanes: Mask, halt: Mask) -> None:
        """Until the gap is about `tolerance`."""
        lanes = self.step(lanes, self._entered(self.violation()))
        for _ in range(_MAX_STEPS):
            violation = self.violation()
            is_infeasible = self._excess(violation).max(axis=1) > _NEARLY_FEASIBLE
            lanes = lanes & ((self.estimate_gap(violation) > tolerance) | is_infeasible)
            if halt[0] or not lanes.any():
                break
            lanes = self.step(lanes, self._entered(violation))

    def violation(self) -> Floats:
        return self.penalty.violation(self.coef, self.gradient, self.strength)

    def estimate_gap(self, violation: Floats) -> Floats:
        """An unpenalized column's violation is removed from the dual point, which passes it on."""
        penalty = self.penalty
        passed_on = np.vecdot(np.abs(violation), penalty.unpenalized / self.column_norms)
        violation = np.abs(violation) + passed_on[:, None] * self.column_norms
        if penalty.has_ridge:
            squares = np.vecdot(violation * penalty.inverse_curvature(), violation)
            return squares / (2 * self.strength)
        # The dual point must shrink by the worst.
        return penalty.dual_norms(violation).max(axis=1) * penalty.value(self.coef)

    def step(self, lanes: Mask, centre: Floats) -> Mask:
        """On the face of `centre`. Returns those of the lanes that may gain from another step."""
        face = self.penalty.face(centre, self.strength)
        slope = face.is_free * (self.gradient + face.gradient + face.times(self.coef - centre))
        lanes = lanes & slope.any(axis=1)
        is_pending = lanes.copy()
        for direction in self._directions(centre, face, slope, is_pending):
            is_taken, has_gained = self._try(centre, direction, is_pending)
            lanes = lanes & (has_gained | ~is_taken)
            is_pending &= ~is_taken
            if not is_pending.any():
                break
        raised = np.maximum(self.damping * _DAMPING_FACTOR, _FIRST_DAMPING)
        self.damping = np.where(is_pending[:, None], raised, self.damping / _DAMPING_FACTOR)
        return lanes & (self.damping[:, 0] < _MAX_DAMPING)

    def _entered(self, violation: Floats) -> Floats:
        """A point at which the worst violators have left 0, to expand the penalty about."""
        excess = self._excess(violation)
        worst = excess.max(axis=1, keepdims=True)
        enters = excess > np.maximum(_ENTERING_SHARE * (1 + worst) - 1, _TIE)
        if not enters.any():
            return self.coef.copy()
        metric = (1 + self.damping) * self.diagonal
        proximal = self.penalty.prox(self.coef - self.gradient / metric, self.strength, metric)
        return np.where(enters, proximal, self.coef)

    def _directions(
        self, centre: Floats, face: Face, slope: Floats, lanes: Mask
    ) -> Iterator[Floats]:
        """To try in turn, for the `lanes` that the caller leaves set.

        Among correlated columns, cutting one coefficient off spoils the moves of the others. So
        those are solved for again before the Newton step is shortened.
        """
        damping = (self.damping + DAMPING) * self.diagonal
        newton = self.system.solve(face, damping, -slope, lanes)
        yield newton

        direction = newton
        offset = self.coef - centre
        is_free = face.is_free
        for _ in range(_MAX_REDUCED_SOLVES):
            step = offset + direction
            self.penalty.stop_at_kinks(centre, step)
            is_cut = is_free & (step != offset + direction) & lanes[:, None]
            if not is_cut.any():
                break
            is_free = is_free & ~is_cut
            to_kinks = np.where(face.is_free & ~is_free, step - offset, 0.0)
            b = is_free * -(slope + self.system.times(to_kinks))
            smaller = replace(face, is_free=is_free)
            direction = to_kinks + self.system.solve(smaller, damping, b, lanes & b.any(axis=1))
            yield direction

        for n_halvings in range(1, _MAX_HALVINGS + 1):
            yield newton / 2**n_halvings

    def _excess(self, violation: Floats) -> Floats:
        """For each coefficient at a kink, the share by which its dual norm exceeds λ."""
        at_kink = ~self.penalty.is_between_kinks(self.coef)
        return at_kink * self.penalty.dual_norms(-violation) / self.strength[:, None]

    def _try(self, centre: Floats, direction: Floats, lanes: Mask) -> tuple[Mask, Mask]:
        """Whether the step does no harm, and so is taken; and whether it gains beyond rounding."""
        offset = self.coef - centre
        step = offset + direction
        self.penalty.stop_at_kinks(centre, step)
        step = np.where(centre + step == 0, -self.coef, step - offset)
        product = self.system.times(step)
        chord = self.penalty.chord(self.coef, step)
        rise = np.vecdot(self.gradient + product / 2, step)
        rise += self.strength * (chord.slope + chord.curvature / 2)
        rounding = 1e-15 * np.vecdot(np.abs(self.gradient), np.abs(step))
        is_taken = lanes & (rise <= rounding) & step.any(axis=1)
        self.coef[is_taken] += step[is_taken]
        self.total[is_taken] += step[is_taken]
        self.gradient[is_taken] += product[is_taken]
        return is_taken, rise <= -rounding


class ContinuedSteps:
    """An `InnerSolver` for a loss that couples rows, as Cox's does.

    Coordinate or block descent knows only each row's own curvature, which overstates the loss's, so
    its step falls short. It does find the face, on which one projected Newton step goes on. No
    coefficient enters in that step: with more of them than events, its system would be singular.
    """

    def __init__(self, make_first: Callable[[Problem], InnerSolver], problem: Problem) -> None:
        self.first = make_first(problem)
        self.problem = problem

    def step(self, iterate: Iterate, model: QuadraticModel) -> Step:
        first = self.first.step(iterate, model)
        system = ImplicitSystem(self.problem, model.hessian)
        newton = ProjectedNewton(
            system,
            LEAST_CURVATURE * self.problem.squared_norms,
            self.problem.penalty,
            iterate.strength,
            coef=iterate.coef + first.direction,
            gradient=model.gradient + system.times(first.direction),
        )
        newton.step(iterate.active, centre=newton.coef.copy())
        direction = np.where(newton.coef == 0, -iterate.coef, first.direction + newton.total)
        return Step(direction, model.hessian, first.passes + system.passes)
