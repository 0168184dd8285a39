"""The one loop over splits: fit a path to the training rows and score it on the test rows."""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from regtune.arrays import Floats, Indices, Mask
from regtune.selection.scoring import Scorer, decide
from regtune.selection.splits import Split, Splits
from regtune.solvers.data import Dataset, Sample
from regtune.solvers.dispatch import solve_path, uses_moments
from regtune.solvers.model import Model
from regtune.solvers.moments import Moments
from regtune.solvers.solution import Solution


class Fold(NamedTuple):
    train: Sample
    test: Sample
    #: Where the folds' columns differ, as after a vectorizer: what each is called.
    names: Any = None


class Source(Protocol):
    def fold(self, number: int, split: Split) -> Fold: ...


@dataclass
class SharedRows:
    """Folds that are all views of one data set."""

    data: Dataset
    _moments: list[tuple[Moments, Moments]] = field(default_factory=list)

    def fold(self, number: int, split: Split) -> Fold:
        train, test = self.data.sample(split.train), self.data.sample(split.test)
        if self._moments:
            train.known_moments, test.known_moments = self._moments[number]
        return Fold(train, test)

    def share_moments(self, model: Model, splits: Splits, whole: Sample, runner: "Runner") -> None:
        """Get every fold's XᵀX, and that of the whole, from one pass, where that applies."""
        n_train = len(whole.rows) - max(map(len, splits.tests))
        size = len(splits) * self.data.n_features * (self.data.n_features + self.data.n_outputs)
        if model.class_weight is not None or not splits.is_partition or len(splits) < 2:
            return
        if not uses_moments(model, n_train, whole) or size > max(self.data.X.size // 3, 2**20):
            return
        tests = list(runner.map(_test_moments, [(self.data, test) for test in splits.tests]))
        self._moments = list(zip(all_but_each(tests), tests, strict=True))
        whole.known_moments = tests[0] + self._moments[0][0]


def all_but_each(parts: Sequence[Any]) -> list[Any]:
    """For each part, the sum of the others. Subtracting it from the total would lose digits."""
    before = list(itertools.accumulate(parts[:-1], operator.add))
    after = list(itertools.accumulate(parts[:0:-1], operator.add))[::-1]
    return [after[0], *map(operator.add, before[:-1], after[1:]), before[-1]]


def _test_moments(data: Dataset, rows: Indices) -> Moments:
    return data.sample(rows).moments()


@dataclass(frozen=True)
class Support:
    """Which columns a fold's models use: a bit for each grid value and each of `columns`."""

    columns: Any
    bits: Any

    @staticmethod
    def of(solution: Solution, names: Any) -> "Support":
        columns = solution.columns if names is None else names[solution.columns]
        return Support(columns, np.packbits(solution.coef.any(axis=1), axis=1))

    def at(self, k: int) -> Any:
        return self.columns[np.unpackbits(self.bits[k], count=len(self.columns)).astype(bool)]


class Outcome(NamedTuple):
    """Of one split, along a stretch of the grid."""

    #: (grid,), or for a pooled metric the truth, the predictions and the weights.
    scores: Any
    support: Support
    #: Its last point, to resume from, and the gaps; or all of it, if asked for.
    solution: Solution


@dataclass(frozen=True)
class Trial:
    """What is done with each split. Strengths refer to `reference_weight`."""

    model: Model
    scorer: Scorer
    reference_weight: float
    size_exponent: float
    halt: Mask
    pooled: bool = False
    keep_paths: bool = False
    #: Whether a scorer that would average the targets is given one at a time.
    by_target: bool = False

    def __call__(
        self, source: Source, number: int, split: Split, strengths: Floats, start: Solution | None
    ) -> Outcome:
        train, test, names = source.fold(number, split)
        carried = strengths * (train.total_weight / self.reference_weight) ** self.size_exponent
        solution = solve_path(self.model, train, carried, self.halt, start)
        scores: Any
        if self.pooled:
            scores = self.scorer.truth(test), decide(solution, test), test.weight
        else:
            scores = self.scorer.of_solution(solution, test).mean(axis=1)
        support, solution = Support.of(solution, names), replace(solution, dual=None)
        if not self.keep_paths:
            solution = replace(solution, coef=solution.coef[-1:].copy())
        return Outcome(scores, support, solution)


def score_table(outcomes: Sequence[Outcome], trial: Trial) -> Floats:
    """(splits, grid), or one row for a pooled metric."""
    if not trial.pooled:
        return np.array([outcome.scores for outcome in outcomes])
    pieces = zip(*(outcome.scores for outcome in outcomes), strict=True)
    truth, f, weight = map(np.concatenate, pieces)
    return trial.scorer.of_predictions(truth, f, weight).mean(axis=1)[None]


def run_now(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@dataclass(frozen=True)
class Runner:
    """Runs jobs on joblib's back end, threads unless the caller has chosen another."""

    n_jobs: int | None
    progress: bool

    def map(
        self, function: Callable[..., Any], jobs: Any, total: int = 0, label: str | None = None
    ) -> Iterator[Any]:
        """Results in order. A job with a label shows in the progress bar."""
        with ExitStack() as stack:
            workers = effective_n_jobs(self.n_jobs)
            if workers == 1:
                results = itertools.starmap(function, jobs)
            else:
                stack.enter_context(threadpool_limits(max(cpu_count() // workers, 1), "blas"))
                parallel = Parallel(self.n_jobs, prefer="threads", return_as="generator")
                results = parallel(delayed(function)(*job) for job in jobs)
            if self.progress and label:
                from rich.console import Console
                from rich.progress import track

                results = track(results, label, total, console=Console(stderr=True))
            yield from results
