"""Newton steps by conjugate gradients (Lin, Weng and Keerthi 2008), from products with X and Xᵀ.

    solve:   (Xᵀ ∇²L X + λ ∇²Ω) δ = −(g + λ ∇Ω)

Chosen when the penalty is smooth and the coefficients are too many to factor a Hessian.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from regtune.common.arrays import Floats, Mask, quotient
from regtune.families.hessian import Hessian
from regtune.penalties.penalty import Face
from regtune.solvers.inner.conjugate_gradients import conjugate_gradients
from regtune.solvers.inner.interface import ITERATIVE_DAMPING, Iterate, QuadraticModel, Step
from regtune.solvers.problem import Problem

_MAX_PRODUCTS = 500
#: By how much a step cuts the squared residual.
_REDUCTION = 1e-3
_LEAST_REDUCTION = 0.1
#: Of the tolerance, what a last step aims at. After so many steps, that estimate is not trusted.
_LAST_SHARE = 0.2
_USUAL_STEPS = 5


class ImplicitSystem:
    """Xᵀ ∇²L X, which is never formed."""

    def __init__(self, problem: Problem, hessian: Hessian) -> None:
        self.X = problem.X
        self.control = problem.control
        self.hessian = hessian
        self.diagonal = self.X.correlate(hessian.diagonal(), squared=True)
        #: Over X, so far.
        self.passes = 0

    def times(self, vectors: Floats) -> Floats:
        self.passes += 2
        return self.X.correlate(self.hessian.times(self.X.multiply(vectors)))

    def solve(
        self, face: Face, damping: Floats, b: Floats, lanes: Mask, reduction: Any = _REDUCTION
    ) -> Floats:
        """With the face's Hessian and the damping added, among the face's free coefficients."""
        damped = replace(face, diagonal=face.diagonal + damping)

        def times(vectors: Floats) -> Floats:
            product = self.times(vectors)
            product += damped.times(vectors)
            return product

        precondition = face.inverse(self.diagonal + damping)
        max_iter = int(min(_MAX_PRODUCTS, self.control.budget / 2))
        halt = self.control.halt
        return conjugate_gradients(
            times, precondition, b, lanes, max_iter, halt, reduction
        ).solution


class MatrixFreeSteps:
    """The preconditioner takes a share of the loss's diagonal (Hsia, Chiang and Lin 2018)."""

    def __init__(self, problem: Problem, diagonal_share: float) -> None:
        self.problem = problem
        self.diagonal_share = diagonal_share
        self.damping = ITERATIVE_DAMPING * problem.squared_norms
        self.inverse_ridge = problem.penalty.inverse_curvature()

    def step(self, iterate: Iterate, model: QuadraticModel) -> Step:
        system = ImplicitSystem(self.problem, model.hessian)
        system.diagonal *= self.diagonal_share
        face = self.problem.penalty.face(iterate.coef, iterate.strength)
        b = -model.gradient - face.gradient
        # A strength's last step need only bring the gap, about ‖b‖² / 2λ, within the tolerance.
        gap = np.vecdot(b * self.inverse_ridge, b) / (2 * iterate.strength)
        enough = quotient(_LAST_SHARE * iterate.tolerance, gap).clip(_REDUCTION, _LEAST_REDUCTION)
        reduction = np.where(iterate.n_iter < _USUAL_STEPS, enough, _REDUCTION)
        direction = system.solve(face, self.damping, b, iterate.active, reduction)
        return Step(direction, model.hessian, system.passes)
