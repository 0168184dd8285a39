"""Folds whose fit is a whole tuning, for the loop over splits to score like any others."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from regtune.arrays import Floats, Mask
from regtune.data import inputs
from regtune.data.rows import Rows
from regtune.estimators import pipelines
from regtune.evaluation.nesting import Nesting
from regtune.evaluation.task import Task
from regtune.model import Model
from regtune.selection.folds import Fold, Folds
from regtune.selection.splits import Split
from regtune.solvers.dispatch import solve_path
from regtune.solvers.solution import Solution, join_grids

#: The two points of each fold's path.
TUNED, BASELINE = range(2)


class Choice(NamedTuple):
    value: float
    n_nonzero: int
    max_gap: float


@dataclass(eq=False, kw_only=True)
class OuterFolds(Folds):
    """Making a fold tunes it, since its columns are those of the tuned pipeline."""

    task: Task
    nesting: Nesting
    #: Whether one-row test sets are scored together.
    is_pooled: bool
    choices: list[Choice] = field(default_factory=list)
    _pending: tuple[Solution, Rows] = field(init=False)

    @property
    def are_alike(self) -> bool:
        return False

    def __getitem__(self, number: int) -> Fold:
        split = self.splits[number]
        try:
            tuning = self.task.tune_on(split.train, self.nesting)
        except ValueError as error:
            raise ValueError(f"In the training rows of outer split {number}: {error}") from error
        fit = self._solution_of(pipelines.last_step(tuning.estimator))
        self.choices.append(Choice(tuning.chosen, int(fit.coef.any(axis=1).sum()), tuning.max_gap))
        # A constant fitted without a row leans away from it, which gives a pooled AUC of 0.
        self._pending = fit, self.data.sample(None if self.is_pooled else split.train)
        return self._as_seen_by(pipelines.earlier_steps(tuning.estimator), split)

    def solve(
        self, model: Model, folds: Sequence[Fold], strengths: Floats, halt: Mask, starts: Any
    ) -> list[Solution]:
        fit, train = self._pending
        blank = replace(self.data, X=np.zeros((self.splits.n_rows, 1)))
        # A loss that compares rows with each other is the same at any intercept.
        has_intercept = model.fit_intercept or not model.family.couples_rows
        empty = Model(model.family, fit_intercept=has_intercept, tol=1e-10)
        baseline = solve_path(empty, Rows(blank, train.rows, train.weight), np.ones(1), halt)
        return [join_grids([fit, baseline])]

    def _as_seen_by(self, steps: list[Any], split: Split) -> Fold:
        if not steps:
            frame = self.task.X if hasattr(self.task.X, "columns") else None
            return Fold(self.data.sample(split.train), self.data.sample(split.test), frame=frame)
        used = self.data.sample(np.union1d(*split))
        X = pipelines.transform(steps, inputs.take_rows(self.task.X, used.rows))
        data = replace(pipelines._part(used), X=inputs.check_features(X))
        train, test = (
            data.sample(np.searchsorted(used.rows, side[self.data.weight[side] > 0]))
            for side in split
        )
        return Fold(train, test, frame=X if hasattr(X, "columns") else None)

    def _solution_of(self, final: Any) -> Solution:
        binding, coef = self.task.binding, np.atleast_2d(final.coef_)
        intercept = np.broadcast_to(final.intercept_, len(coef))
        if self.data.n_classes > len(getattr(final, "classes_", ())):
            # Some class is too rare to be in every training set.
            wide = copy.copy(final)
            wide.classes_ = binding.labels(np.arange(self.data.n_classes))
            wide._present = np.searchsorted(wide.classes_, final.classes_)
            # Least squares would fit its target, −1, exactly; other losses fall without end.
            absent = {"absent": -1.0} if binding.model.family.is_quadratic else {}
            coef, intercept = wide._widen(coef.T, 0.0).T, wide._widen(intercept, **absent)
        return Solution.exact(coef[None], intercept[None])
