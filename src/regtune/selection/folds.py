"""The one loop over splits: fit a path to the training rows and score it on the test rows."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from regtune.arrays import Floats, Indices, Mask
from regtune.data.moments import Moments
from regtune.data.rows import Data, Rows
from regtune.model import Model
from regtune.selection.runner import Runner
from regtune.selection.scoring import Scorer, decide
from regtune.selection.splits import Split, Splits
from regtune.solvers.direct.choice import uses_moments
from regtune.solvers.dispatch import solve_path, solve_paths
from regtune.solvers.solution import Solution


class Fold(NamedTuple):
    train: Rows
    test: Rows
    #: Where the folds' columns differ, as after a vectorizer: what each is called.
    names: Any = None
    sources: Any = None


class Source(Protocol):
    def fold(self, number: int, split: Split) -> Fold: ...


@dataclass
class SharedRows:
    """Folds that are all views of one data set."""

    data: Data
    _moments: list[tuple[Moments, Moments]] = field(default_factory=list)

    def fold(self, number: int, split: Split) -> Fold:
        train, test = self.data.sample(split.train), self.data.sample(split.test)
        if self._moments:
            train.known_moments, test.known_moments = self._moments[number]
        return Fold(train, test)

    def share_moments(self, model: Model, splits: Splits, whole: Rows, runner: Runner) -> None:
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


def _test_moments(data: Data, rows: Indices) -> Moments:
    return data.sample(rows).moments()


@dataclass(frozen=True)
class Support:
    """Which columns a fold's models use: a bit for each grid value and each of `columns`."""

    columns: Any
    bits: Any
    n_features: int

    @staticmethod
    def of(solution: Solution, n_features: int, names: Any = None) -> "Support":
        columns = solution.columns if names is None else names[solution.columns]
        return Support(columns, np.packbits(solution.coef.any(axis=1), axis=1), n_features)

    def at(self, k: int) -> Any:
        return self.columns[np.unpackbits(self.bits[k], count=len(self.columns)).astype(bool)]


class Outcome(NamedTuple):
    """Of one split, along a stretch of the grid."""

    #: (grid, targets) or (grid, 1), or for a pooled metric (truth, predictions, weights).
    scores: Any
    support: Support
    gap: Floats
    converged: Mask
    #: The last point, to resume from; or the whole path, if asked for.
    solution: Solution


class Scored(NamedTuple):
    """An `Outcome` without its models."""

    scores: Any
    gap: Floats
    converged: Mask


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
        train, test, names, _ = source.fold(number, split)
        solution = solve_path(self.model, train, self._carried(strengths, train), self.halt, start)
        support = Support.of(solution, train.data.n_features, names)
        kept = replace(solution if self.keep_paths else solution[[-1]], dual=None)
        return Outcome(self._score(solution, test), support, solution.gap, solution.converged, kept)

    def score_batch(
        self, source: Source, splits: Sequence[tuple[int, Split]], strengths: Floats
    ) -> list[Scored]:
        """Just the scores, of several numbered splits."""
        trains, tests, *_ = zip(*(source.fold(*split) for split in splits), strict=True)
        carried = np.array([self._carried(strengths, train) for train in trains])
        fits = zip(solve_paths(self.model, trains, carried, self.halt), tests, strict=True)
        return [Scored(self._score(fit, test), fit.gap, fit.converged) for fit, test in fits]

    def _carried(self, strengths: Floats, train: Rows) -> Floats:
        return strengths * (train.total_weight / self.reference_weight) ** self.size_exponent

    def _score(self, solution: Solution, test: Rows) -> Any:
        if self.pooled:
            return self.scorer.truth(test), decide(solution, test), test.weight
        scores = self.scorer.of_solution(solution, test, self.by_target)
        is_final = self.by_target or scores.shape[1] == 1
        return scores if is_final else scores.mean(axis=1, keepdims=True)


def score_table(outcomes: Sequence[Outcome | Scored], trial: Trial) -> Floats:
    """(splits, grid, targets): one split for a pooled metric, one target for a joint one."""
    if not trial.pooled:
        return np.array([outcome.scores for outcome in outcomes])
    pieces = zip(*(outcome.scores for outcome in outcomes), strict=True)
    truth, f, weight = map(np.concatenate, pieces)
    return trial.scorer.of_predictions(truth, f, weight, trial.by_target)[None]


def selection_frequency(supports: list[Support], k: int, names: Any, n_features: int) -> Floats:
    """The share of splits that use each of the full data's columns at grid position k.

    Columns are matched by name where a pipeline gives them one, and else by position. If that
    leaves them unmatched, the shares are NaN.
    """
    counts, known = np.zeros(n_features), None
    for support in supports:
        used = support.at(k)
        if used.dtype == object and names is not None:
            known = known or {name: j for j, name in enumerate(names)}
            used = np.array([known[name] for name in used if name in known], dtype=int)
        elif used.dtype == object or support.n_features != n_features:
            return np.full(n_features, np.nan)
        counts[used] += 1
    return counts / len(supports)
