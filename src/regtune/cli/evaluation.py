"""Scores beside the tuning score: a constant's, a test file's, and the nested one."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer

from regtune.cli.folds import split_rows
from regtune.cli.models import Recipe
from regtune.cli.options import CommonOptions, SearchOptions
from regtune.cli.terminal import tracked
from regtune.cli.training import train
from regtune.selection.rules import mean_and_se
from regtune.selection.splits import Splits
from regtune.tables import Dataset


class Score(NamedTuple):
    name: str
    mean: float
    se: float = np.nan


def score(model: Any, X: Any, y: np.ndarray, weights: np.ndarray | None, recipe: Recipe) -> float:
    if recipe.scoring != "neg_log_loss":
        scorer = get_scorer(recipe.scorer or recipe.scoring)
        return float(scorer(model, X, y, sample_weight=weights))
    # scikit-learn's scorer insists that the rows hold exactly the model's classes.
    likelihood = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(np.average(np.log(likelihood.clip(np.finfo(float).eps)), weights=weights))


def baseline_score(data: Dataset, recipe: Recipe, cv: int | str, seed: int) -> float:
    """Score the best constant on the same folds, or on all the rows where folds are single rows.

    NaN means that the score is not defined for a constant.
    """
    with warnings.catch_warnings(action="ignore"):
        if isinstance(cv, str) or len(data.y) < 2 * cv:
            return _constant_score(data, recipe, slice(None), slice(None))
        splits = split_rows(cv, data, recipe.has_classes, seed, "--cv")
        scores = [_constant_score(data, recipe, *split) for split in splits]
    return _over_splits(recipe.scoring, scores, splits).mean


def _constant_score(data: Dataset, recipe: Recipe, train: Any, test: Any) -> float:
    y, weights = data.y, np.ones(len(data.y)) if data.weights is None else data.weights
    constant = DummyRegressor(strategy="median" if "absolute" in recipe.scoring else "mean")
    if recipe.has_classes:
        constant = DummyClassifier()
    constant.fit(y[train, None], y[train], sample_weight=weights[train])
    try:
        return score(constant, y[test, None], y[test], weights[test], recipe)
    except (ValueError, TypeError):
        return np.nan


def nested_score(
    data: Dataset, recipe: Recipe, search: SearchOptions, common: CommonOptions, count: int
) -> Score:
    """Repeat the whole procedure on each outer training set, and score it on the rest."""
    splits = split_rows(count, data, recipe.has_classes, common.seed, "--nested")
    scores = []
    for rows, held_out in tracked(splits, "Outer folds"):
        model = train(data.take(rows), recipe, search, common, progress=False).model(data)
        test = data.take(held_out)
        scores.append(score(model, test.X, test.y, test.weights, recipe))
    return _over_splits(recipe.scoring, scores, splits)


def _over_splits(name: str, scores: Sequence[float], splits: Splits) -> Score:
    mean, se = mean_and_se(np.array(scores)[:, None], splits.test_weight, splits.overlap)
    return Score(name, float(mean[0]), float(se[0]))


def error_left(result: Score, baseline: float) -> float:
    """Return the model's distance from a perfect score, as a share of the constant's.

    >>> error_left(Score("neg_log_loss", -0.1), -0.4), error_left(Score("accuracy", 0.75), 0.5)
    (0.25, 0.5)
    """
    perfect = 0.0 if result.name.startswith("neg_") else 1.0
    return (perfect - result.mean) / (perfect - baseline) if baseline < perfect else np.nan
