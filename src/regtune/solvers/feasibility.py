"""From any guess at θ to a dual point that the certificate accepts, for rows in memory.

θ is projected onto the loss's domain, and its correlation with the unpenalized columns F is
removed: θ ← θ − M F (Fᵀ M F)⁻¹ Fᵀθ, in a metric M that spares the rows near the domain's boundary.
Each of the two can spoil the other, so they alternate.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from regtune.common import routes
from regtune.common.arrays import Floats, Mask, quotient
from regtune.families.family import Evaluation
from regtune.families.hessian import Hessian
from regtune.solvers.certificate import Certificate, DualPoint, Gap, is_within, sum_rounding
from regtune.solvers.inner.conjugate_gradients import conjugate_gradients
from regtune.solvers.inner.hessians import build_square, build_whole
from regtune.solvers.problem import Problem

_MAX_ROUNDS = 4
#: Of what the certificate allows: the imbalance that is good enough, and that which is aimed at.
_ACCEPTED = 0.5
_AIMED_AT = 0.25
#: Shares by which a factor's diagonal is raised. That of classes is singular, since only their
#: differences count, and must not magnify the rounding in their sum.
_ROUNDING = 1e-11
_SINGULAR = 1e-3


class DualPoints:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        X = problem.X
        norms = np.sqrt(problem.sums_of_squares(np.sign(problem.weight)))
        self.certificate = Certificate(
            problem.penalty,
            column_norms=np.tile(norms, problem.n_outputs),
            rounding=sum_rounding(X.shape[0]),
            floor=problem.floor,
            tol=problem.control.tol,
        )
        unpenalized = problem.penalty.unpenalized[: X.shape[1]]
        features = unpenalized[:-1].nonzero()[0]
        self.F = X.take_features(features, constant=bool(unpenalized[-1]))
        #: Which of F's coefficients are unpenalized: all, but for a constant that is not.
        self.is_free = problem.penalty.unpenalized[problem.positions(features)]
        self.has_free = self.certificate.negligible.any()
        self.has_only_intercept = self.has_free and len(self.is_free) == 1

    def gap(self, strength: Floats, coef: Floats, dual: Floats) -> Gap:
        """Of a fit in each lane. `dual` is made feasible in place."""
        point = self.problem.loss.at(self.problem.predict(coef))
        dual_point = self.make(dual, coef, point, np.ones(len(coef), dtype=bool))
        return self.certificate.gap(strength, coef, point.value, dual_point)

    def make(self, dual: Floats, coef: Floats, point: Evaluation, lanes: Mask) -> DualPoint:
        """From a guess, which is made feasible in place. `point` is the loss at `coef`."""
        problem = self.problem
        loss = problem.loss
        negligible = _AIMED_AT * self.certificate.negligible
        if not (
            self.has_only_intercept and loss.project_to_zero_sum(dual, negligible[:, 0], lanes)
        ):
            loss.project(dual, point)
            if self.has_free:
                self._orthogonalize(dual, coef[:, self.certificate.free], point, lanes)

        def value(scale: Floats) -> Floats:
            value = -loss.conjugate(dual, scale, point, lanes)
            if problem.offset is not None:
                value -= scale * np.vecdot(dual, problem.offset)
            return value

        return DualPoint(problem.X.correlate(dual), np.sqrt(np.vecdot(dual, dual)), value)

    def _orthogonalize(self, dual: Floats, coef: Floats, point: Evaluation, lanes: Mask) -> None:
        loss = self.problem.loss
        for _ in range(_MAX_ROUNDS):
            negligible = self.certificate.negligible * np.sqrt(np.vecdot(dual, dual))[:, None]
            correlation = self._correlate(dual)
            imbalance = self.certificate.imbalance(correlation, coef)
            is_off = lanes & ~is_within(imbalance, _ACCEPTED * negligible)
            if not is_off.any():
                break
            is_open = imbalance == correlation  # The others are held by a bound.
            self._correct(dual, imbalance, is_open, _AIMED_AT * negligible, is_off)
            dual *= loss.feasible_scale(dual)[:, None]
            loss.project(dual, point)

    def _correct(
        self, dual: Floats, imbalance: Floats, is_open: Mask, negligible: Floats, lanes: Mask
    ) -> None:
        """By conjugate gradients. Once they have cost as much as a factor would, they go on with
        its help."""
        metric = self.problem.loss.dual_metric(dual)
        order = imbalance.shape[1]
        diagonal = self.F.correlate(metric.diagonal(), squared=True)[:, self.is_free]
        jacobi = partial(np.multiply, quotient(1.0 * is_open, diagonal))
        solve = partial(
            conjugate_gradients,
            lambda vectors: is_open * self._correlate(metric.times(self._multiply(vectors))),
            halt=self.problem.control.halt,
            is_solved=lambda residual: is_within(residual, negligible),
        )
        can_factor = routes.SMALL_FACTOR.admits(order)
        most = 5 * order + 5
        # The classes' intercepts take many products, and their factor about as long as one.
        trial = 0 if order == self.problem.n_outputs > 1 else 10 + order // 20
        result = solve(jacobi, imbalance, lanes, trial if can_factor else most)
        solution = result.solution
        if can_factor and result.is_unsolved.any():
            lanes = result.is_unsolved
            factors = {
                k: self._factor(metric.lane(k), is_open[k]) for k in np.flatnonzero(lanes).tolist()
            }
            solution += solve(partial(_solve_each, factors), result.residual, lanes, most).solution
        dual -= metric.times(self._multiply(solution))

    def _factor(self, metric: Hessian, is_open: Mask) -> Any:
        """Of Fᵀ M F."""
        gram = np.zeros((len(self.is_free),) * 2)
        if self.problem.n_outputs > 1:
            build_square(self.F, metric, np.arange(len(gram)), gram)
        else:
            build_whole(self.F, metric, gram)
        gram = gram[np.ix_(self.is_free, self.is_free)] * np.outer(is_open, is_open)
        raised = gram.diagonal() * (1 + (_SINGULAR if self.problem.n_outputs > 1 else _ROUNDING))
        np.fill_diagonal(gram, np.where(raised > 0, raised, 1.0))
        return linalg.lapack.dpotrf(gram)[0], False

    def _correlate(self, dual: Floats) -> Floats:
        return self.F.correlate(dual)[:, self.is_free]

    def _multiply(self, vectors: Floats) -> Floats:
        coef = np.zeros((len(vectors), len(self.is_free)))
        coef[:, self.is_free] = vectors
        return self.F.multiply(coef)


def _solve_each(factors: dict[int, Any], vectors: Floats) -> Floats:
    solutions = np.zeros(vectors.shape)
    for lane, factor in factors.items():
        solutions[lane] = linalg.cho_solve(factor, vectors[lane], check_finite=False)
    return solutions
