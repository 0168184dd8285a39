"""Many tiny problems of one shape, as in a scaling study.

Setting up a solver takes longer than such a path does. So one is set up for the first sample, and
its buffers are refilled for the others. A path that it fails to certify is left to `solve_path`.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from regtune.arrays import Floats, Mask
from regtune.data.rows import Data, Rows
from regtune.kernels.compiler import bound
from regtune.kernels.dense import Dense
from regtune.model import Model
from regtune.solvers.control import Control, stop_if_halted
from regtune.solvers.exact_steps import exact_stepper
from regtune.solvers.iterative import Formulation, settle_intercept
from regtune.solvers.newton import Iterate, follow_compiled
from regtune.solvers.problem import Trace
from regtune.solvers.solution import Solution

_MAX_ENTRIES, _MAX_FEATURES = 20_000, 30


def suits_batches(model: Model, data: Data) -> bool:
    is_tiny = (
        not data.is_sparse and data.X.size <= _MAX_ENTRIES and data.n_features <= _MAX_FEATURES
    )
    is_joint = model.family.has_probabilities and data.n_classes > 2
    is_plain = model.class_weight is None and model.penalty_factors is None
    return is_tiny and is_plain and not model.family.is_quadratic and not is_joint


def solve_paths(
    model: Model, samples: Sequence[Rows], strengths: Any, halt: Mask, solve_path: Any
) -> Iterator[Solution]:
    """`solve_path` for each of several samples of one data set, with strengths of its own."""
    solver = None
    for sample, grid in zip(samples, strengths, strict=True):
        solution = None
        if (
            len(samples) > 1
            and suits_batches(model, sample.data)
            and sample.data is samples[0].data
            and _is_regular(sample, grid)
        ):
            if solver is None or solver.n_rows != len(sample.rows):
                solver = _Refillable(model, sample, len(grid), halt)
            solution = solver.solve(sample, grid)
            stop_if_halted(halt)
        yield solve_path(model, sample, grid, halt) if solution is None else solution


def _is_regular(sample: Rows, strengths: Floats) -> bool:
    has_every_class = np.bincount(sample.data.y[sample.rows], minlength=sample.data.n_classes).all()
    return bool(has_every_class and strengths[-1] > 0 and len(sample.rows) < len(sample.data.y))


class _Refillable:
    def __init__(self, model: Model, first: Rows, count: int, halt: Mask) -> None:
        self.model, self.n_rows, self.design = model, len(first.rows), first.data.design(model)
        self.targets = np.ascontiguousarray(first.data.targets(np.arange(len(first.data.y))).T)
        self.columns = np.arange(first.data.n_features)
        own = Rows(first.data, first.rows, first.weight.copy())
        control = Control(float(model.tol), int(model.max_iter), halt)
        formulation = Formulation(model, own, model.penalty(first.scales(model)), control)
        task = next(formulation.tasks())
        start = formulation.first_state(task)

        # The floor is the first sample's; without one, the gap is only the stricter.
        self.objective = task.problem.objective()._replace(floor=0.0)
        self.stepper, self.point = exact_stepper(task.problem), Iterate.at(start)
        self.strengths, self.trace = np.empty(count), Trace.blank(count, start, False)
        parts = (
            self.objective,
            self.stepper,
            self.point,
            np.nan,
            self.strengths,
            control,
            self.trace,
        )
        self.follow = bound(follow_compiled, *parts)

    def solve(self, sample: Rows, strengths: Floats) -> Solution | None:
        self._refill(sample)
        self.strengths[:] = strengths
        point, trace, n_outputs = self.point, self.trace, len(self.targets)
        coefs = np.empty((len(strengths), n_outputs, len(point.coef)))
        gap, n_iter = np.zeros(len(strengths)), np.zeros(len(strengths), dtype=np.int64)
        for output, targets in enumerate(self.targets):
            targets.take(sample.rows, out=self.objective.loss.y)
            point.coef[:] = point.trend[:] = point.dual[:] = 0.0
            self.follow()
            if self.model.free_intercept:
                settle_intercept(self.objective.X, self.objective.loss, self.columns, trace.coefs)
            coefs[:, output] = trace.coefs
            np.maximum(gap, trace.gaps, out=gap)
            np.maximum(n_iter, trace.n_iter, out=n_iter)
        converged, coef = gap <= self.model.tol, coefs[:, :, :-1]
        intercept = coefs[:, :, -1] - coef @ self.design.shift
        solution = Solution(self.columns, coef, intercept, gap, converged, n_iter)
        return solution if converged.all() else None

    def _refill(self, sample: Rows) -> None:
        objective, matrix = self.objective, self.design.matrix
        assert isinstance(matrix, Dense)
        matrix.store.take(sample.rows, axis=1, out=objective.X.store)
        objective.loss.weight[:] = sample.weight
        if self.model.standardize:
            penalty = self.model.penalty(sample.scales(self.model))
            objective.penalty.l1[:], objective.penalty.l2[:] = penalty.l1, penalty.l2
        self.stepper.forget()
