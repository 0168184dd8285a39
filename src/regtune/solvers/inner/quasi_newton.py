"""Quasi-Newton steps by L-BFGS (Liu and Nocedal 1989), in the eigenbasis of XᵀX.

    minimize over β:   L(Xβ + offset) + λ Σⱼ l2ⱼ βⱼ² / 2

The initial Hessian gives every row the mean curvature, which makes it diagonal in that
basis. What is left to learn is how the rows differ, so the correlation of the columns and their
units cost no steps. A step takes one product with X and one with Xᵀ, for all lanes and outputs.

Chosen for a smooth loss under L2 when the coefficients are too many to factor a Hessian, as with
many classes, and the columns are few enough to decompose.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Mask, quotient
from regtune.data.matrices import Matrix
from regtune.solvers.inner.eigenbasis import InitialHessian
from regtune.solvers.inner.interface import Iterate, QuadraticModel, Step
from regtune.solvers.problem import Problem

#: Pairs of a step and its change of gradient. More save no steps.
_MEMORY = 5
#: A lane rests once its estimated gap is this share of the tolerance.
_SAFETY = 0.7


class _Pair(NamedTuple):
    step: Floats
    change: Floats
    #: 1 / (step · change), or 0 in a lane for which the pair does not count.
    inverse: Floats


class _Latest(NamedTuple):
    coef: Floats
    direction: Floats
    #: In the eigenbasis.
    components: Floats
    gradient: Floats


class QuasiNewtonSteps:
    def __init__(self, problem: Problem, rough: Matrix) -> None:
        self.initial = InitialHessian(problem, rough)
        self.penalty = problem.penalty
        self.pairs: deque[_Pair] = deque(maxlen=_MEMORY)
        self.latest: _Latest | None = None
        #: Of the initial Hessian, to fit the latest pair.
        self.scaling = np.ones(problem.n_lanes, np.float32)
        #: Of the tolerance: the gap that each lane aims at.
        self.aim = np.full(problem.n_lanes, _SAFETY)
        #: The lanes that the latest certificate was asked for.
        self.were_tried = np.zeros(problem.n_lanes, dtype=bool)

    def step(self, iterate: Iterate, model: QuadraticModel) -> Step:
        self.aim[self.were_tried] /= 2  # The estimate was too low, unless they have moved on.
        is_new = iterate.n_iter == 0
        if is_new.any():
            self.initial.renew(is_new, iterate.strength, model.hessian)
            self._forget(is_new)
        face = self.penalty.face(iterate.coef, iterate.strength)
        gradient = self.initial.components(model.gradient + face.gradient)
        self._learn(iterate.coef, gradient, ~is_new)

        is_moving = iterate.active & ~(self.initial.gap(gradient) <= self.aim * iterate.tolerance)
        components = np.where(is_moving[:, None], self._solve(-gradient), 0)
        direction = self.initial.combine(components)
        self.latest = _Latest(iterate.coef.copy(), direction, components, gradient)

        # One certificate serves all lanes, so they wait for each other, and stragglers go first.
        is_late = iterate.active & (self.aim < _SAFETY)
        may_be_last = not is_moving[is_late if is_late.any() else iterate.active].any()
        self.were_tried = ~is_moving & may_be_last
        return Step(direction, may_be_last=may_be_last)

    def _forget(self, lanes: Mask) -> None:
        self.aim[lanes] = _SAFETY
        self.scaling[lanes] = 1.0
        for pair in self.pairs:
            pair.inverse[lanes] = 0.0

    def _learn(self, coef: Floats, gradient: Floats, lanes: Mask) -> None:
        """From the last step, as far as the line search took it."""
        if self.latest is None:
            return
        direction = self.latest.direction
        moved = np.vecdot(coef - self.latest.coef, direction)
        length = quotient(moved, np.vecdot(direction, direction)).astype(np.float32)
        step = length[:, None] * self.latest.components
        change = gradient - self.latest.gradient
        curvature = np.where(lanes, np.vecdot(step, change), 0.0)
        if (curvature > 0).any():
            inverse = quotient(np.ones(len(coef)), curvature).astype(np.float32)
            self.pairs.append(_Pair(step, change, inverse))
            scaling = quotient(curvature, np.vecdot(change / self.initial.diagonal, change))
            np.copyto(self.scaling, scaling, where=curvature > 0)

    def _solve(self, vectors: Floats) -> Floats:
        """With the approximate Hessian, by the two-loop recursion."""
        shares = []
        for pair in reversed(self.pairs):
            shares.append(pair.inverse * np.vecdot(pair.step, vectors))
            vectors -= shares[-1][:, None] * pair.change
        vectors /= self.initial.diagonal
        vectors *= self.scaling[:, None]
        for pair, share in zip(self.pairs, reversed(shares), strict=True):
            vectors += (share - pair.inverse * np.vecdot(pair.change, vectors))[:, None] * pair.step
        return vectors
