"""Pilot fits on a sample of the rows, which settle a question before or after the real fit."""

from typing import Any

import numpy as np
from scipy import special

from regtune.common.arrays import Floats, Indices
from regtune.common.notices import silenced
from regtune.data.inputs import take_rows
from regtune.selection.dependence import DEFAULT_FOLDS, periods
from regtune.tuning.candidate import Candidate
from regtune.tuning.tune import find_winner
from regtune.workflow.options import Options
from regtune.workflow.plan import Plan
from regtune.workflow.recipe import Recipe

_MOST_ROWS = 3_000
_N_VALUES = 10
#: Neighbours in time that share less of their error's variance than this leak too little to matter.
_LEAST_CORRELATION = 0.05
_LEVEL = 0.001
#: A fit under a log link aims at relative errors, so it may lose a little on these two.
_ERROR_RATIOS = {"neg_mean_absolute_error": 1.1, "neg_root_mean_squared_error": 1.5}


def errors_depend_on(plan: Plan, times: Indices) -> bool:
    """Whether the held-out errors of neighbours in time are correlated.

    The folds are periods. Shuffled ones would let the model interpolate, and hide the dependence.
    """
    rows = _sample(plan)
    period = periods(times[rows], DEFAULT_FOLDS)
    winner = _pilot(plan, _smooth_like(plan.recipe), rows, cv=period, keep_predictions=True)
    errors = _residuals(winner, period)

    # Ties in time may have been left in the order of the target.
    order = np.lexsort((np.random.default_rng(0).random(len(rows)), times[rows]))
    before = order[:-1]
    after = order[1:]
    if plan.data.groups is not None:  # What a group shares is kept apart already.
        is_across = plan.data.groups[rows[before]] != plan.data.groups[rows[after]]
        before = before[is_across]
        after = after[is_across]
    products = np.vecdot(errors[before], errors[after])
    # A self-normalized sum is about normal, even where the errors' variances differ.
    is_significant = products.sum() > -special.ndtri(_LEVEL) * np.linalg.norm(products)
    is_large = products.sum() > _LEAST_CORRELATION * np.square(errors[before]).sum()
    return bool(is_significant and is_large)


def predicts_as_well(plan: Plan, model: str) -> bool:
    """Whether that model's held-out errors are about as small as those of the plan's."""
    rows = _sample(plan)
    errors = []
    dependence = plan.dependence.take(rows)
    if (count := min(DEFAULT_FOLDS, dependence.most_folds(len(rows)))) < 2:
        return False
    keywords = {"cv": count, "groups": dependence, "scoring": [None, *_ERROR_RATIOS]}
    for recipe in plan.recipe, Recipe(model, Options(), False, plan.recipe.standardize):
        curve = _pilot(plan, recipe, rows, **keywords).curve
        errors.append(-curve.means[1:, curve.index("best")])
    return bool((errors[1] <= errors[0] * [*_ERROR_RATIOS.values()]).all())


def _sample(plan: Plan) -> Indices:
    rows = plan.rows_with_weight
    return np.sort(np.random.default_rng(plan.options.seed).permutation(rows)[:_MOST_ROWS])


def _smooth_like(recipe: Recipe) -> Recipe:
    """A model whose residuals have a mean of 0, whatever the columns hold."""
    if recipe.has_classes:
        return Recipe("logistic", Options(), True, recipe.standardize)
    if recipe.kind.ratio:
        return recipe
    return Recipe("lasso", Options(), False, recipe.standardize)


def _pilot(plan: Plan, recipe: Recipe, rows: Indices, **keywords: Any) -> Candidate:
    data = plan.data.take(rows)
    scaling = not (plan.encoder and plan.encoder.scale) and recipe.scaling
    estimator, _ = recipe.estimator(recipe.target_spread(data), standardize=scaling)
    keywords |= data.row_keywords
    with silenced():
        X = take_rows(plan.matrix, rows)
        return find_winner(estimator, X, data.targets, grid=_N_VALUES, stop_early=True, **keywords)


def _residuals(winner: Candidate, folds: Indices) -> Floats:
    """The loss's negative gradient, as (rows, outputs). Cox's compares rows within one fold."""
    data = winner.binding.rows
    family = winner.binding.model.family
    f = winner.predictions(winner.curve.index("best")).reshape(len(folds), -1)
    residuals = np.empty(f.shape)
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        loss = family.loss(data.targets(rows).T.reshape(1, -1), data.weight[None, rows])
        gradient = loss.at(f[rows].T.reshape(1, -1)).gradient
        residuals[rows] = -gradient.reshape(-1, len(rows)).T
    return residuals - residuals.mean(axis=0)
