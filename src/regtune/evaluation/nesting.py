"""Two loops of splits, one within the other, which keep the same groups and order of time.

An outer fold's fit is a whole tuning, which the loop over splits scores like any other fit.
"""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from regtune.common.arrays import Floats, Indices, Mask, is_partitioned
from regtune.data import inputs
from regtune.data.rows import Rows
from regtune.estimators import pipelines
from regtune.estimators.binding import Binding
from regtune.families.log_link import LogLink
from regtune.model import Model
from regtune.selection.cv import is_count, names_rows, numbers_folds, read_once
from regtune.selection.dependence import DEFAULT_FOLDS, Dependence
from regtune.selection.folds import Folds
from regtune.selection.splits import Fold, Split, Splits
from regtune.solvers.constant import fit_constant
from regtune.solvers.solution import Solution, join_grids
from regtune.tuning.candidate import Candidate
from regtune.tuning.result import Tuning
from regtune.tuning.tune import BY_ROW, find_winner, tune
from regtune.tuning.variants import make_variants

#: The two points of each fold's path.
TUNED, BASELINE = range(2)


@dataclass(frozen=True)
class Nesting:
    outer: Splits
    #: The `cv` of the inner loop. Splits that name rows are held as `Splits` of all the rows.
    inner: Any
    dependence: Dependence

    @staticmethod
    def of(binding: Binding, X: Any, outer: Any, cv: Any, dependence: Dependence) -> "Nesting":
        """Where one loop is a count, it respects what the other's splits say about the rows."""
        if isinstance(outer, str) and outer in ("gcv", "alo"):
            raise ValueError(
                f"outer={outer!r} comes from one fit on all the rows, so it cannot hold any out "
                "of the tuning. Use a number of folds, or 'loo'."
            )

        def split(given: Any, argument: str) -> Splits:
            with inputs.naming(argument):
                return binding.splits(given, X, dependence)

        outer = read_once(outer)
        cv = read_once(cv)
        inner = split(cv, "cv") if names_rows(cv) else cv
        if is_count(outer) and not (is_count(cv) or isinstance(cv, str)):
            dependence = dependence.revealed_by(split(inner, "cv"), as_folds=names_rows(cv))
            if dependence.times is not None:
                outer = _forward_like(cv, outer)
        splits = split(outer, "outer")
        if is_count(cv) and not (is_count(outer) or isinstance(outer, str)):
            dependence = dependence.revealed_by(splits, as_folds=numbers_folds(outer))
            if dependence.times is not None:
                inner = _forward_like(outer, cv)
        return Nesting(splits, inner, dependence)

    def options_within(self, rows: Indices) -> dict[str, Any]:
        """The arguments of `tune` that split these rows, given in rising order."""
        cv = self.inner
        dependence = self.dependence.take(rows)
        if isinstance(cv, Splits):
            pairs = ([np.flatnonzero(np.isin(rows, side)) for side in split] for split in cv)
            cv = [(train, test) for train, test in pairs if len(train) and len(test)] or None
            # Where the outer splits were made from these, ours can stand in for them.
            if cv is None and dependence.times is None and dependence.folds is None:
                raise ValueError("cv has no split that lies within this training set.")
        return {"cv": dependence.count_within(cv), "groups": dependence}


def _forward_like(cv: Any, count: int | None) -> Any:
    """The user's splitter with another count, since it may leave a gap or limit the training."""
    if isinstance(cv, TimeSeriesSplit):  # Its test_size need not fit the other loop.
        return TimeSeriesSplit(count or DEFAULT_FOLDS, gap=cv.gap, max_train_size=cv.max_train_size)
    if not hasattr(cv, "n_splits"):
        return count
    splitter = copy.copy(cv)
    vars(splitter)["n_splits"] = count or DEFAULT_FOLDS  # It may be frozen.
    return splitter


@dataclass(frozen=True)
class Task:
    """An estimator, its data and the options of `tune`, to repeat on parts of the rows."""

    estimator: Any
    X: Any
    y: Any
    options: dict[str, Any]
    binding: Binding
    #: Whether the inner folds share the columns of their outer training set. That saves fitting a
    #: pipeline's steps again, and can sway the choice, but never the outer score.
    fixes_columns: bool = False

    @staticmethod
    def of(estimator: Any, X: Any, y: Any, options: dict[str, Any]) -> "Task":
        """All the rows are checked here, so that an error names a row as the user numbers it."""
        for name in options.keys() - inspect.signature(tune).parameters.keys():
            raise TypeError(f"Unknown option {name!r}: it is no argument of tune.")
        if is_partitioned(X, y):
            raise ValueError("X and y must be in memory. Call compute() on them, or on a sample.")
        by_row: dict[str, Any] = {name: options.get(name) for name in BY_ROW}
        bind = partial(Binding.of, X=X, y=y, **by_row)
        bindings = [each.binding for each in make_variants(estimator, options.get("vary"), bind)]
        if len({isinstance(each.model.family, LogLink) for each in bindings}) > 1:
            raise ValueError(
                "vary mixes the identity link with the log link, so the held-out predictions of "
                "different splits would be on different scales. Use compare, with one of each."
            )
        return Task(estimator, X, y, options, bindings[0])

    def winner_on(self, train: Indices, nesting: Nesting) -> Candidate:
        rows = self.binding.rows.sample(train).rows
        options = dict(self.options)
        options["progress"] = False  # The outer loop has the bar.
        if np.bincount(train).max() > 1:
            # Copies of a row, as in a bootstrap, would fall on both sides of an inner split.
            weight = inputs.check_weights(options.get("sample_weight"), nesting.outer.n_rows)
            options["sample_weight"] = weight * np.bincount(train, minlength=len(weight))
        for name in BY_ROW:
            if np.ndim(options.get(name, 0)):
                options[name] = inputs.take_rows(options[name], rows)
        X, y = (inputs.take_rows(given, rows) for given in (self.X, self.y))
        options |= nesting.options_within(rows) | {"fixes_columns": self.fixes_columns}
        return find_winner(self.estimator, X, y, is_fold=True, **options)


class Choice(NamedTuple):
    value: float
    n_nonzero: int
    max_gap: float


@dataclass(eq=False, kw_only=True)
class OuterFolds(Folds):
    """Making a fold tunes it, since its columns are those of the tuned pipeline."""

    task: Task
    nesting: Nesting
    #: Whether one-row test sets are scored together, by their order or their labels.
    pools_steps: bool
    choices: list[Choice] = field(default_factory=list)
    _pending: tuple[Solution, Rows] = field(init=False)

    @property
    def are_alike(self) -> bool:
        return False

    def __getitem__(self, number: int) -> Fold:
        split = self.splits[number]
        try:
            tuning = Tuning._of(self.task.winner_on(split.train, self.nesting))
        except ValueError as error:
            raise ValueError(f"In the training rows of outer split {number}: {error}") from error
        fit = self._solution_of(pipelines.last_step(tuning.estimator))
        self.choices.append(Choice(tuning.chosen, int(fit.coef.any(axis=1).sum()), tuning.max_gap))
        # A constant fitted without a row leans away from it, which gives a pooled AUC of 0.
        self._pending = fit, self.data.sample(None if self.pools_steps else split.train)
        return self._as_seen_by(pipelines.earlier_steps(tuning.estimator), split)

    def solve(
        self, model: Model, folds: Sequence[Fold], strengths: Floats, halt: Mask, starts: Any
    ) -> list[Solution]:
        fit, train = self._pending
        return [join_grids([fit, fit_constant(model.family, train)])]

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
        binding = self.task.binding
        coef = np.atleast_2d(final.coef_)
        intercept = np.broadcast_to(final.intercept_, len(coef))
        if self.data.n_classes > len(getattr(final, "classes_", ())):
            # Some class is too rare to be in every training set.
            wide = copy.copy(final)
            wide.classes_ = binding.final._labels(np.arange(self.data.n_classes))
            wide._present = np.searchsorted(wide.classes_, final.classes_)
            # Least squares would fit its target, −1, exactly; other losses fall without end.
            absent = {"absent": -1.0} if binding.model.family.is_quadratic else {}
            coef = wide._widen(coef.T, 0.0).T
            intercept = wide._widen(intercept, **absent)
        return Solution.exact(coef[None], intercept[None])
