"""Folds of rows that stay on Dask. All of them, and the full fit, share each pass."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regtune.common.arrays import Floats, Mask
from regtune.data.rows import Rows
from regtune.distributed import dispatch
from regtune.distributed.sums import SummedRows
from regtune.model import Model
from regtune.selection import metrics
from regtune.selection.dependence import Dependence, check_enough, deal
from regtune.selection.folds import WHOLE, Folds
from regtune.selection.runner import Runner
from regtune.selection.scoring import Scorer
from regtune.selection.splits import Fold, Splits
from regtune.solvers.solution import Solution

_SQUARED_ERROR = metrics.REGRESSION_METRICS["neg_mean_squared_error"]
_ACCURACY = metrics.CLASSIFICATION_METRICS["accuracy"]


def check_scorer(scorer: Scorer, data: Any) -> None:
    # With an offset, the cross-products lack the variance of y itself.
    from_sums = scorer.metric.from_squares and not (data.has_offset and scorer.name == "r2")
    if not (
        scorer.is_rowwise or from_sums or (scorer.name == "balanced_accuracy" and data.n_classes)
    ):
        raise ValueError(
            f"scoring={scorer.name!r} needs all of a fold's predictions in one place. On Dask "
            "collections, use a mean over rows, such as the default, 'neg_mean_absolute_error' or "
            "'accuracy'."
        )


def _list_folds(data: Any, count: int, dependence: Dependence) -> pd.Series | None:
    """Each group's fold, if they are too few for a hash to fill every fold."""
    if (pairs := data.list_groups(dependence.groups)) is None:
        return None
    keys, units = np.unique(pairs["key"], return_inverse=True)
    check_enough(count, len(keys), "groups")
    random = np.random.default_rng(dependence.seed or 0)
    folds = pd.Series(deal(count, units, pairs["label"].to_numpy(), random), pairs["key"])
    return folds[~folds.index.duplicated()]


class PartitionedFolds(Folds):
    def __init__(self, whole: Any, count: int, dependence: Dependence, runner: Runner):
        listed = None if dependence.groups is None else _list_folds(whole.data, count, dependence)
        check_enough(count, whole.data.n_rows, "rows")
        whole.data.split(count, dependence.seed, listed)
        self._ledger = whole.ledger
        self._runner = runner
        self._numbers = list(self._ledger.spreads.tests)
        if len(self._numbers) < 2:
            raise ValueError(
                "cv leaves no training rows: all the weight falls in one fold. Use another "
                "random_state."
            )
        weights = [SummedRows(self._ledger, k, is_test=True).total_weight for k in self._numbers]
        super().__init__(whole, whole.data, Splits.of_weights(np.array(weights)))

    def __getitem__(self, number: int) -> Fold:
        train: Any = SummedRows(self._ledger, None if number == WHOLE else self._numbers[number])
        return Fold(train, replace(train, is_test=True))

    def batches(self, numbers: range, model: Model, n_workers: int) -> list[range]:
        return [numbers]

    def solve(
        self, model: Model, folds: Sequence[Any], strengths: Floats, halt: Mask, starts: Any
    ) -> list[Solution]:
        sets = [fold.train for fold in folds]
        return dispatch.solve_paths(model, sets, strengths, halt, starts, self._runner.track)

    def score(
        self, scorer: Scorer, folds: Sequence[Any], paths: Sequence[Solution]
    ) -> list[Floats]:
        """From the cross-products if they have the digits, and else in one pass."""
        by_fold = {fold.test.held_out: path for fold, path in zip(folds, paths, strict=True)}
        if scorer.name == "balanced_accuracy":
            return self._average(replace(scorer, metric=_ACCURACY), by_fold, by_class=True)
        if scorer.metric.from_squares is None:
            return self._average(scorer, by_fold)
        tests = [fold.test.known_moments for fold in folds]
        errors: Any = list(map(metrics.error_from_moments, tests, paths))
        if any(error is None for error in errors):
            errors = np.negative(self._average(replace(scorer, metric=_SQUARED_ERROR), by_fold))
        variances = [test.yy / test.total_weight for test in tests]
        return list(map(scorer.metric.from_squares, errors, variances))

    def _average(self, scorer: Scorer, paths: dict[int, Solution], by_class: bool = False) -> Any:
        return self._ledger.average(partial(_score_rows, scorer, paths), by_class)


def _score_rows(scorer: Scorer, paths: dict[int, Solution], number: int, test: Rows) -> Floats:
    return scorer.of_fit(paths[number], Fold(test, test))
