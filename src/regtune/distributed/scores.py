"""Scoring each fold's path on its held-out rows: from the cross-products, or else in one pass."""

from dataclasses import replace
from functools import partial

import numpy as np

from regtune.arrays import EPSILON, Floats, Indices
from regtune.data.moments import Moments
from regtune.data.rows import Data
from regtune.distributed.passes import Sums, add_up
from regtune.distributed.samples import Ledger, cells
from regtune.selection import metrics
from regtune.selection.scoring import Scorer
from regtune.solvers.solution import Solution

_KNOWN = metrics.REGRESSION_METRICS | metrics.CLASSIFICATION_METRICS | metrics.PROBABILITY_METRICS
_SQUARED_ERROR = metrics.REGRESSION_METRICS["neg_mean_squared_error"]
_ACCURACY = metrics.CLASSIFICATION_METRICS["accuracy"]
#: The cross-products give a squared error while their rounding is below this share of it.
_ENOUGH_DIGITS = 1e-7


def check_scorer(scorer: Scorer) -> None:
    metric = scorer.metric
    if metric is None or not (metric.by_row or metric.from_squares or _is_balanced(scorer)):
        raise ValueError(
            f"scoring={scorer.name!r} needs all of a fold's predictions in one place. On Dask "
            f"collections, use one of {', '.join(map(repr, _KNOWN))}."
        )


def score_folds(ledger: Ledger, scorer: Scorer, paths: dict[int, Solution]) -> list[Floats]:
    """(grid, targets) for each fold."""
    assert scorer.metric is not None
    if _is_balanced(scorer):
        return _fold_means(ledger, replace(scorer, metric=_ACCURACY), paths, balanced=True)
    if scorer.metric.from_squares is None:
        return _fold_means(ledger, scorer, paths)
    tests = [add_up(ledger.moments.tests[fold].values()) for fold in paths]
    errors, are_accurate = zip(*map(_squared_error, tests, paths.values()), strict=True)
    if not all(are_accurate):
        scores = _fold_means(ledger, replace(scorer, metric=_SQUARED_ERROR), paths)
        errors = tuple(-score for score in scores)
    variances = [test.yy / test.total_weight for test in tests]
    return list(map(scorer.metric.from_squares, errors, variances))


def _is_balanced(scorer: Scorer) -> bool:
    return scorer.name == "balanced_accuracy"


def _squared_error(test: Moments, path: Solution) -> tuple[Floats, bool]:
    coef = path.coef_for(np.arange(len(test.xx)))
    error = test.mean_squared_error(coef, path.intercept)
    rounding = EPSILON * (np.abs(coef) @ np.sqrt(np.diag(test.xx))) ** 2 / test.total_weight
    return error, bool((rounding <= _ENOUGH_DIGITS * error).all())


def _fold_means(
    ledger: Ledger, scorer: Scorer, paths: dict[int, Solution], balanced: bool = False
) -> list[Floats]:
    """Of a score that each row has. If `balanced`, every class present counts the same."""
    sums = ledger.rows.total("scores", partial(_score_partition, scorer, paths, balanced))
    return [
        np.mean([cell["score"] / cell["weight"] for cell in sums[fold].values()], axis=0)
        for fold in paths
    ]


def _score_partition(
    scorer: Scorer, paths: dict[int, Solution], by_class: bool, data: Data, folds: Indices
) -> Sums:
    sums = Sums()
    for fold, k, test in cells(data, folds, by_class):
        score = test.total_weight * scorer.of_solution(paths[fold], test)
        sums.setdefault(fold, Sums())[k] = Sums(score=score, weight=test.total_weight)
    return sums
