"""From a model and a sample to convex problems, and from their traces back to a solution."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.data.moments import centre
from regtune.data.rows import Rows
from regtune.kernels.gap import NULL_SHARE
from regtune.kernels.losses.hinge import Hinge
from regtune.kernels.losses.multinomial import Multinomial
from regtune.kernels.losses.protocol import Loss
from regtune.kernels.losses.squared import Squared
from regtune.kernels.matrix import Matrix
from regtune.kernels.penalty import Penalty
from regtune.model import LOSSES, Model
from regtune.solvers.control import Control, stop_if_halted
from regtune.solvers.problem import Problem, State, Trace
from regtune.solvers.solution import Solution, join_grids, join_outputs

#: Stretches of a path, each with the features that its coefficients belong to.
Stretches = Iterable[tuple[Indices, Trace]]
Method = Callable[[Problem, Floats, State], Stretches]

#: The logit of a class with no training rows, whose optimum is −∞.
ABSENT_LOGIT = -100.0


@dataclass(frozen=True, eq=False)
class Task:
    """A problem, the outputs that it decides, and its empty model."""

    problem: Problem
    outputs: Indices
    baseline: Floats


class Formulation:
    """`sample` carries the class weights."""

    def __init__(self, model: Model, sample: Rows, penalty: Penalty, control: Control) -> None:
        self.model, self.sample, self.penalty, self.control = model, sample, penalty, control
        design = sample.data.design(model)
        self.shift = design.shift
        self.X, self.rows = design.covering(sample.rows)
        self.weight = sample.weight
        targets = sample.data.targets(sample.rows)
        self.offset: Floats = np.zeros(targets.shape[1])
        if model.family.is_quadratic and model.free_intercept:
            self.offset = centre(targets, sample.weight)
        if len(self.rows) > len(sample.rows):
            self.weight = np.zeros(len(self.rows))
            self.weight[sample.rows] = sample.weight
            targets, held = np.ones((len(self.rows), targets.shape[1])), targets
            targets[sample.rows] = held
        self.targets = np.ascontiguousarray(targets.T)

    def tasks(self) -> Iterator[Task]:
        """One per target or class, or one for a multinomial model; none if a class is certain."""
        if self.model.family.has_probabilities:
            present = np.flatnonzero((self.targets > 0) @ self.weight)
            if len(self.targets) > 1:
                if len(present) > 1:
                    yield self._task(
                        Multinomial(self.targets[present].clip(0), self.weight), present
                    )
                return
            if np.ptp(self.targets[0, self.weight > 0]) == 0 and self.model.free_intercept:
                return
        for output, y in enumerate(self.targets):
            yield self._task(LOSSES[type(self.model.family)](y, self.weight), np.array([output]))

    def solve(self, method: Method, strengths: Floats, start: Solution | None) -> Solution:
        parts = {}
        for task in self.tasks():
            stretches = method(task.problem, strengths, self.first_state(task, start))
            parts[task] = join_grids([self._unpack(task, *stretch) for stretch in stretches])
            if len(task.outputs) > 1:
                self._centre_classes(parts[task], strengths)
        if sum(len(task.outputs) for task in parts) == len(self.targets):
            solution = join_outputs(list(parts.values()))
        else:
            solution = self._with_absent_classes(parts, len(strengths))
        if self.model.free_intercept:
            self._fold_constants_into_intercept(solution)
        solution.gap[strengths == 0] = np.nan
        return solution

    def first_state(self, task: Task, start: Solution | None = None) -> State:
        coef = np.zeros((len(task.outputs), self.X.shape[1]))
        coef[:, -1] = task.baseline
        dual: Floats = np.zeros(task.problem.loss.y.size)
        if start is not None:
            coef[:, start.columns] = start.coef[-1, task.outputs]
            intercept = start.intercept[-1, task.outputs] - self.offset[task.outputs]
            coef[:, -1] = (intercept + coef[:, :-1] @ self.shift) * self.model.fit_intercept
            coef[:, self.penalty.positive] = coef[:, self.penalty.positive].clip(0)
            if start.dual is not None and start.dual.shape == self.targets.shape:
                dual = start.dual[task.outputs].ravel()
                task.problem.loss.confine(dual)
        return State(coef.ravel(), dual)

    def _task(self, loss: Loss, outputs: Indices) -> Task:
        baseline = np.zeros(len(outputs))
        if self.model.free_intercept:
            baseline += loss.best_constant()
        floor = NULL_SHARE * loss.value(baseline.repeat(len(self.weight)))
        problem = Problem(self.X, loss, self.penalty, self.control, floor, len(outputs))
        return Task(problem, outputs, baseline)

    def _unpack(self, task: Task, features: Indices, trace: Trace) -> Solution:
        stop_if_halted(self.control.halt)
        if self.model.free_intercept:
            settle_intercept(self.X, task.problem.loss, features, trace.coefs)
        coefs = trace.coefs.reshape(len(trace.gaps), len(task.outputs), -1)
        coef, intercept = coefs[:, :, :-1], coefs[:, :, -1] + self.offset[task.outputs]
        if len(features) < len(self.shift):
            used = coef.any(axis=(0, 1))
            coef, features = coef[:, :, used], features[used]
        if self.shift.any():
            intercept -= coef @ self.shift[features]
        converged, dual = trace.gaps <= self.control.tol, trace.duals[-1]
        dual = dual.reshape(len(task.outputs), -1)
        return Solution(features, coef, intercept, trace.gaps, converged, trace.n_iter, dual)

    def _centre_classes(self, solution: Solution, strengths: Floats) -> None:
        """Where nothing is penalized, a term common to all classes has no effect: remove it."""
        unpenalized = self.penalty.unpenalized[solution.columns] | (strengths == 0)[:, None]
        is_free = (unpenalized & ~self.penalty.positive[solution.columns])[:, None]
        if is_free.any():
            solution.coef[:] -= is_free * solution.coef.mean(axis=1, keepdims=True)
        solution.intercept[:] -= solution.intercept.mean(axis=1, keepdims=True)

    def _with_absent_classes(self, parts: dict[Task, Solution], count: int) -> Solution:
        n_outputs = len(self.targets)
        seen = (self.targets > 0) @ self.weight > 0
        intercept = np.tile(np.where(seen, -ABSENT_LOGIT, ABSENT_LOGIT), (count, 1))
        if not parts:
            return Solution.exact(np.zeros((count, n_outputs, 0)), intercept)
        ((task, part),) = parts.items()
        coef = np.zeros((count, n_outputs, len(part.columns)))
        coef[:, task.outputs], intercept[:, task.outputs] = part.coef, part.intercept
        return Solution(part.columns, coef, intercept, part.gap, part.converged, part.n_iter)

    def _fold_constants_into_intercept(self, solution: Solution) -> None:
        """Make a constant column's coefficient exactly 0, keeping the predictions."""
        value = self.sample.first_row()
        suspects = solution.columns[((value != 0) | (self.shift != 0))[solution.columns]]
        constant = self.sample.constant_among(suspects)
        if len(constant):
            positions = np.searchsorted(solution.columns, constant)
            solution.intercept[:] += solution.coef[:, :, positions] @ value[constant]
            solution.coef[:, :, positions] = 0.0


def settle_intercept(X: Matrix, loss: Loss, features: Indices, coefs: Floats) -> None:
    """Keep rounding from picking a free intercept. The objective never rises, so gaps hold."""
    if isinstance(loss, Hinge):
        X = X if len(features) == X.shape[1] - 1 else X.take_columns(features)
        for some in np.array_split(coefs, 1 + len(coefs) * len(loss.y) // 2**18):
            f = np.empty((len(some), len(loss.y)))
            for coef, out in zip(some, f, strict=True):
                X.multiply(coef, out)
            some[:, -1] += loss.best_shift(f)
    if not isinstance(loss, Squared):  # In an empty model of balanced classes, its sign decides.
        coefs[np.abs(coefs[:, -1]) < 1e-13, -1] = 0.0
