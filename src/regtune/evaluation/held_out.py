"""Scoring each outer split's one model on its test rows, and the baseline beside it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from regtune.arrays import Floats
from regtune.data.rows import Data
from regtune.estimators.binding import Binding
from regtune.model import Model
from regtune.selection.folds import Fold
from regtune.selection.splits import Split, Splits
from regtune.solvers.control import halting
from regtune.solvers.dispatch import solve_path
from regtune.solvers.solution import Solution


class Score(NamedTuple):
    by_split: Floats
    mean: float
    se: float


class HeldOut:
    def __init__(self, binding: Binding, splits: Splits, scoring: Any) -> None:
        self.data, self.splits = binding.rows, splits
        names = scoring if isinstance(scoring, list | tuple) else [scoring]
        self.scorers = [binding.scorer(name) for name in names]
        for scorer in self.scorers:
            if not self._is_pooled(scorer):
                scorer.check_test_sets(splits, self.data, "Use fewer outer folds")
        self._scores: list[list[float]] = []
        self._sum, self._count = (
            np.zeros((splits.n_rows, self.data.n_outputs)),
            np.zeros((splits.n_rows, 1)),
        )

    def _is_pooled(self, scorer: Any) -> bool:
        return self.splits.smallest_test == 1 and not scorer.is_rowwise

    def add(self, fit: Solution, data: Data, split: Split) -> None:
        test = data.sample(split.test)
        self._scores.append(
            [
                np.nan
                if self._is_pooled(s)
                else s.of_fit(fit, Fold(data.sample(split.train), test)).mean()
                for s in self.scorers
            ]
        )
        self._sum[split.test] += fit.decide(data.X[split.test])[:, 0]
        self._count[split.test] += 1

    def predictions(self) -> Floats:
        return self._sum / np.where(self._count > 0, self._count, np.nan)

    def scores(self) -> dict[str, Score]:
        found = {}
        for scorer, by_split in zip(self.scorers, np.transpose(self._scores), strict=True):
            (mean,), (se,) = self.splits.summarize(by_split[:, None])
            if self._is_pooled(scorer):
                rows = self.data.sample(np.flatnonzero(self._count))
                f = self.predictions()[rows.rows, None]
                mean = scorer.of_predictions(scorer.truth(rows), f, rows.weight).mean()
            found[scorer.name] = Score(by_split, float(mean), float(se))
        return found


def baseline_of(binding: Binding, splits: Splits, scoring: Any) -> dict[str, Score]:
    held_out, model = HeldOut(binding, splits, scoring), Model(binding.model.family)
    data = replace(binding.rows, X=np.zeros((splits.n_rows, 1)), _designs={})
    with halting() as halt:
        for split in splits:
            held_out.add(solve_path(model, data.sample(split.train), np.ones(1), halt), data, split)
    return held_out.scores()
