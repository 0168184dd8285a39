"""Newton steps that minimize the quadratic model exactly, with a factored Hessian.

Chosen whenever the coefficients in play are few enough to factor: no scaling of the columns or
size of C can slow it down.
"""

from typing import Any, NamedTuple

import numpy as np

from regtune.arrays import Floats
from regtune.kernels.compiler import kernel, record
from regtune.kernels.dense import Dense
from regtune.kernels.gap import Objective
from regtune.kernels.losses.squared import Squared
from regtune.kernels.penalty import Penalty
from regtune.solvers.active_set import DAMPING, ActiveSet, factor_support, minimize_quadratic
from regtune.solvers.control import Control
from regtune.solvers.hessians import STALE, ImplicitHessian, StoredHessian
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem

#: Beyond this order, factoring is most of the work.
_LARGE = 300


def exact_stepper(problem: Problem) -> Any:
    X, norms = problem.X, problem.norms()
    if problem.n_classes > 1:
        return MultinomialSteps(problem, norms)
    n_rows, size = X.shape
    active = ActiveSet.empty(size)
    active.damping[:] = DAMPING * norms
    is_lasso = isinstance(problem.loss, Squared) and problem.penalty.is_pure_l1
    is_short = 2 * size > n_rows > 64 and (is_lasso or n_rows <= 2 * _LARGE)
    hessian: Any
    if isinstance(X, Dense) and is_short and not problem.penalty.is_smooth:
        hessian = ImplicitHessian.of(X)
    else:
        hessian = StoredHessian.of(np.zeros((size, size)), n_rows)
        if size > _LARGE:
            return LargeSteps(ExactSteps(hessian, active, norms, hessian.curvature))
    return ExactSteps(hessian, active, norms, hessian.curvature)


@record
class ExactSteps(NamedTuple):
    hessian: Any
    active: ActiveSet
    norms: Floats
    curvature: Floats  # The hessian's own.

    def forget(self) -> None:
        """Call it when X has changed."""
        self.curvature[:] = self.active.factor.size[0] = 0
        if isinstance(self.hessian, StoredHessian):
            self.hessian.matrix[:] = 0.0

    @kernel
    def catch_up(self, X: Any, weight: Floats, curvature: Floats) -> None:
        if self.hessian.refresh(X, curvature):
            self.active.factor.size[0] = 0
            damping = DAMPING * _mean_curvature(self.curvature, weight)
            for j in range(len(self.norms)):
                self.active.damping[j] = damping * self.norms[j]

    @kernel
    def propose(
        self, objective: Objective, point: Iterate, strength: float, size: float, control: Control
    ) -> None:
        self.catch_up(objective.X, objective.loss.weight, point.curvature)
        minimize_quadratic(
            self.hessian,
            self.active,
            objective.penalty,
            strength,
            point.coef,
            point.correlation,
            point.step,
            control,
        )


@kernel
def _mean_curvature(curvature: Floats, weight: Floats) -> float:
    """Per unit of weight, over the rows that have any; 1 if none has."""
    total = total_weight = 0.0
    for i in range(len(weight)):
        total += curvature[i]
        total_weight += weight[i] * (curvature[i] > 0.0)
    return total / total_weight if total > 0.0 else 1.0


class LargeSteps:
    """The same steps, driven from Python so that LAPACK can do the factoring."""

    def __init__(self, steps: ExactSteps) -> None:
        self.steps, self.curvature = steps, steps.curvature

    def propose(
        self, objective: Objective, point: Iterate, strength: float, size: float, control: Control
    ) -> None:
        self.steps.catch_up(objective.X, objective.loss.weight, point.curvature)
        _factor_and_minimize(self.steps, objective.penalty, point, strength, control)


def _factor_and_minimize(
    steps: Any, penalty: Penalty, point: Iterate, strength: float, control: Control
) -> None:
    factor_support(steps.hessian.matrix, steps.active, penalty, strength, point.coef)
    arguments = strength, point.coef, point.correlation, point.step, control
    minimize_quadratic(steps.hessian, steps.active, penalty, *arguments)


class MultinomialSteps:
    """The same steps, on a Hessian with a block for each pair of classes."""

    def __init__(self, problem: Problem, norms: Floats) -> None:
        self.problem, self.norms = problem, norms
        self.hessian = StoredHessian.of(np.zeros((len(norms), len(norms))))
        self.active = ActiveSet.empty(len(norms))
        self.curvature: Floats = np.zeros(problem.loss.y.size)
        self.rows = np.flatnonzero(problem.loss.weight).astype(np.uint32)

    def propose(
        self, objective: Objective, point: Iterate, strength: float, size: float, control: Control
    ) -> None:
        held = np.minimum(self.curvature, 1 - self.curvature)
        if (np.abs(point.curvature - self.curvature) > STALE * held).any():
            self._rebuild(point.curvature)
        _factor_and_minimize(self, objective.penalty, point, strength, control)

    def _rebuild(self, curvature: Floats) -> None:
        """diag(p) − p pᵀ is the sum over pairs of classes of pₖ pₗ (eₖ − eₗ)(eₖ − eₗ)ᵀ."""
        X, n_classes = self.problem.X, self.problem.n_classes
        self.curvature[:] = curvature
        probability = curvature.reshape(n_classes, -1)[:, self.rows]
        weight, width = self.problem.loss.weight[self.rows], X.shape[1]
        blocks = self.hessian.matrix.reshape(n_classes, width, n_classes, width)
        blocks[:] = 0.0
        for first, second in zip(*np.triu_indices(n_classes, 1), strict=True):
            pair = np.zeros((width, width))
            X.add_gram(self.rows, weight * probability[first] * probability[second], pair)
            pair = np.tril(pair) + np.tril(pair, -1).T
            blocks[first, :, second] = blocks[second, :, first] = -pair
            blocks[first, :, first] += pair
            blocks[second, :, second] += pair
        typical = (probability * (1 - probability)).sum(axis=0) @ weight / weight.sum()
        self.active.damping[:] = DAMPING * max(typical, 1e-30) * self.norms
        self.active.factor.size[0] = 0
