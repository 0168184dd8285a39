"""The duality gap: a proof of how far a fit can be from the optimum.

For P(β) = L(Xβ + offset) + λ Ω(β), every θ gives the lower bound

    D(θ) = −L*(−θ) − θ · offset − (λ Ω)*(Xᵀθ).

It is finite only if θ lies in the loss's domain, has no correlation with any unpenalized column,
and respects the L1 bounds. `Certificate` takes any guess at θ and enforces the three in that order,
so the bound holds whatever a solver hands it.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from regtune.common import routes
from regtune.common.arrays import EPSILON, Floats, Mask, quotient
from regtune.solvers.problem import Problem

#: The gap is relative to the objective, but to no less than this share of the empty model's.
NULL_SHARE = 1e-8
#: Repairing θ can push it out of the domain, and confining it calls for another repair.
_MAX_REPAIRS = 4


def relative_gap(primal: Floats, bound: Floats, floor: Floats) -> Floats:
    excess = np.maximum(primal - np.fmax(bound, 0.0), 0.0)  # No objective is negative.
    return excess / np.maximum(np.maximum(primal, floor), 1e-300)


class Certificate:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        unpenalized = problem.penalty.unpenalized[: problem.X.shape[1]]
        features = unpenalized[:-1].nonzero()[0]
        self.free = problem.X.take_features(features, constant=bool(unpenalized[-1]))
        self.positions = problem.positions(features)
        self.bounds = problem.penalty.take(self.positions)
        norms = self.free.correlate(np.sign(problem.weight), squared=True)
        self.has_free = norms.any()
        self.has_only_intercept = self.has_free and len(self.positions) == 1
        # A sum over rows that are sorted by class errs in one direction, so rounding grows with n.
        self.rounding = (
            np.tile(norms, problem.n_outputs) * (EPSILON * max(len(problem.weight.T), 50)) ** 2
        )

    def gap(self, strength: Floats, coef: Floats, dual: Floats) -> tuple[Floats, Floats]:
        """And the objective, for a fit in each lane. `dual` is repaired in place."""
        problem = self.problem
        primal = problem.loss.value_at(problem.predict(coef)) + strength * problem.penalty.value(
            coef
        )
        bound, _ = self.lower_bound(strength, coef, dual, np.ones(len(coef), dtype=bool))
        return relative_gap(primal, bound, problem.floor), primal

    def lower_bound(
        self, strength: Floats, coef: Floats, dual: Floats, lanes: Mask
    ) -> tuple[Floats, Floats]:
        """D(θ), and what with λ Ω(β) is the share of the gap that is owed to the penalty."""
        problem, loss = self.problem, self.problem.loss
        free_coef, scale, doubt = coef[:, self.positions], np.ones(len(coef)), np.zeros(len(coef))
        if self.has_only_intercept and loss.centre(dual, self.rounding[:, 0] / 16, lanes):
            correlation = problem.X.correlate(dual)
            imbalance = correlation[:, -1:]
        else:
            loss.confine(dual)
            imbalance = self._balance(free_coef, dual, lanes) if self.has_free else free_coef[:, :0]
            correlation = problem.X.correlate(dual)
        if self.has_free:
            scale *= _is_within(imbalance, self.rounding * np.vecdot(dual, dual)[:, None])
            doubt += np.vecdot(np.abs(imbalance), np.abs(free_coef))
        if problem.penalty.is_pure_l1:
            doubt += self._forgive_rounding(correlation, strength, coef, dual)
        conjugate = problem.penalty.conjugate(correlation, coef, strength, scale)
        value = loss.dual_value(dual, scale, lanes)
        bound = value - conjugate - scale * doubt
        if problem.offset is not None:
            bound -= scale * np.vecdot(dual, problem.offset)
        # A θ that had to shrink much is far from optimal, however little the penalty weighs.
        shrinkage = np.abs(value) * quotient((1 - scale) ** 2, scale)
        slack = conjugate - scale * np.vecdot(correlation, coef) + shrinkage
        return bound, np.where(scale > 0, slack, np.inf)

    def _forgive_rounding(
        self, correlation: Floats, strength: Floats, coef: Floats, dual: Floats
    ) -> Floats | float:
        """In large units, such as a timestamp's, rounding alone can exceed a column's L1 bound.

        Like an unpenalized column's, that much of the excess is dropped, and charged for.
        """
        noise = 16 * EPSILON * np.sqrt(np.vecdot(dual, dual))
        if (noise * self._coarsest < 0.1 * self.problem.control.tol * strength).all():
            return 0.0
        demand = self.problem.penalty.demand(correlation)
        excess = np.abs(correlation) * quotient((demand - strength[:, None]).clip(0), demand)
        noise = np.minimum(noise[:, None] * self._lengths, excess)
        correlation -= np.copysign(noise, correlation)
        return np.vecdot(noise, np.abs(coef))

    @cached_property
    def _lengths(self) -> Floats:
        X, weight = self.problem.X, self.problem.weight
        return np.tile(np.sqrt(X.correlate(np.sign(weight), squared=True)), self.problem.n_outputs)

    @cached_property
    def _coarsest(self) -> Floats:
        return self.problem.penalty.demand(self._lengths).max(axis=1)

    def _balance(self, coef: Floats, dual: Floats, lanes: Mask) -> Floats:
        """Remove θ's correlation with the unpenalized columns, and return what is left."""
        loss = self.problem.loss
        for attempt in range(_MAX_REPAIRS + 1):
            negligible = self.rounding * np.vecdot(dual, dual)[:, None]
            imbalance = self._imbalance(coef, dual)
            is_off = lanes & ~_is_within(imbalance, negligible)
            if attempt == _MAX_REPAIRS or not is_off.any():
                break
            self._repair(coef, dual, imbalance, is_off, negligible / 4)
            dual *= loss.reach(dual)[:, None]
            loss.confine(dual)
        return imbalance

    def _imbalance(self, coef: Floats, dual: Floats) -> Floats:
        imbalance = self.free.correlate(dual)
        if self.bounds.is_bounded.any():
            imbalance[self.bounds.is_held(imbalance, coef)] = 0.0
        return imbalance

    def _repair(
        self, coef: Floats, dual: Floats, imbalance: Floats, lanes: Mask, negligible: Floats
    ) -> None:
        """By conjugate gradients, which move the rows that have room.

        Once they have cost as much as a factor would, they start again with its help.
        """
        loss, order = self.problem.loss, len(self.positions)
        room = loss.room(dual)
        diagonal = self.free.correlate(loss.diagonal(room), squared=True)
        direction, previous = np.zeros(imbalance.shape), np.full(len(coef), np.inf)
        is_simple = self.problem.n_outputs == 1 and not self.bounds.is_bounded.any()
        can_factor, factors = is_simple and routes.SMALL_FACTOR.admits(order), {}
        for count in range(5 * order + 5):
            if can_factor and count == 10 + order // 20:
                factors = {k: self._factor(loss.diagonal(room)[k]) for k in lanes.nonzero()[0]}
                previous[:] = np.inf
            scaled = quotient(imbalance, diagonal)
            for k, factor in factors.items():
                scaled[k] = linalg.cho_solve(factor, imbalance[k], check_finite=False)
            size = np.vecdot(scaled, imbalance)
            direction = scaled + quotient(size, previous)[:, None] * direction
            change = self.free.multiply(direction)
            push = loss.curve(room, change)
            length = lanes * quotient(np.vecdot(imbalance, direction), np.vecdot(change, push))
            push *= length[:, None]
            dual -= push
            imbalance = self._imbalance(coef, dual)
            lanes, previous = lanes & ~_is_within(imbalance, negligible) & (length > 0), size
            if not lanes.any():
                break

    def _factor(self, room: Floats) -> Any:
        """Of the unpenalized columns' weighted cross-products, raised clear of their rounding."""
        rows = (room > 0).nonzero()[0]
        gram = self.free.add_gram(rows, room[rows], np.zeros((self.free.shape[1],) * 2))
        np.fill_diagonal(gram, np.where(gram.diagonal() > 0, gram.diagonal() * (1 + 1e-11), 1.0))
        return linalg.lapack.dpotrf(gram)[0], False


def _is_within(imbalance: Floats, negligible: Floats) -> Mask:
    """`negligible` is a square. NaN is never within it."""
    return np.logical_and.reduce(imbalance * imbalance <= negligible, axis=1)
