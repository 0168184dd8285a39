"""The work behind `tune` and the tuned estimators: from their options to scored grids."""

from dataclasses import replace
from typing import Any

import numpy as np

from regtune.common import routes
from regtune.common.notices import warn
from regtune.estimators.binding import Binding, Grid
from regtune.estimators.convergence import warn_if_separated, warn_if_unconverged
from regtune.selection import rules
from regtune.selection.curve import Curve
from regtune.selection.grids import GridEdgeWarning
from regtune.selection.search import (
    is_separated,
    measure_exponent,
    open_end,
    search,
)
from regtune.selection.validation import CrossValidation
from regtune.solvers.direct.ridge import OutOfReach
from regtune.solvers.plan import can_be_factored
from regtune.tuning import validations
from regtune.tuning.candidate import Candidate, best_curve
from regtune.tuning.options import Options

_FOLDS_INSTEAD = (
    "{}, so 5 shuffled folds were used instead. Pass cv=5, or another count, to ask for folds."
)
_OUT_OF_REACH = "Exact leave-one-out is out of reach for these data"
#: A score that still rises by this share of its range per decade deserves a warning.
_WORTH_A_WARNING = 1e-4


def choose(
    binding: Binding, X: Any, grid: int | Grid, options: Options
) -> tuple[list[Candidate], Candidate]:
    """A candidate for each `l1_ratio`, and the one with the best score."""
    options, notes = options.settled(binding, grid), list[str]()
    try:
        candidates = _candidates(binding, X, grid, options)
    except (OutOfReach, validations.NeedsFolds) as obstacle:
        is_too_large = isinstance(obstacle, OutOfReach)
        if options.store_cv_results or (is_too_large and options.cv != "loo"):
            raise
        notes.append(_FOLDS_INSTEAD.format(_OUT_OF_REACH if is_too_large else obstacle))
        warn(notes[-1], UserWarning)
        shuffled = replace(options.dependence, seed=options.dependence.seed or 0)
        options = replace(options, cv=5, dependence=shuffled)
        # An iterative ridge would spend nearly all its time at the weak end, far past the best.
        options.stop_early |= is_too_large and not can_be_factored(binding.whole)
        candidates = _candidates(binding, X, grid, options)
    if all(np.isnan(each.curve.mean).all() for each in candidates):
        raise validations.no_score(candidates[0].validation)
    fits = ((each.grid.values, each.curve.gap, each.curve.converged) for each in candidates)
    warn_if_unconverged(binding.model, binding.unit, *map(np.concatenate, zip(*fits, strict=True)))
    warn_if_separated(binding.model, binding.whole)
    winner = candidates[best_curve([each.curve for each in candidates], options.rule)]
    return candidates, winner._replace(notes=(*notes, *_review(winner)))


def _candidates(binding: Binding, X: Any, grid: int | Grid, options: Options) -> list[Candidate]:
    shared, candidates = validations.plan(binding, X, options), []
    is_auto = options.size_exponent == "auto"
    if isinstance(shared, CrossValidation):
        again = is_auto, options.stop_early, options.l1_ratios[1:], isinstance(grid, int)
        shared.folds.is_revisited = any(again)
    if options.keep_predictions:
        count = grid if isinstance(grid, int) else len(grid.values)
        size = len(shared.held_out().rows) * count * binding.rows.n_outputs
        if routes.KEPT_PREDICTIONS.admits(size):
            shared = shared.doing(keeps_predictions=True)
    for variant in [binding.with_l1_ratio(ratio) for ratio in options.l1_ratios] or [binding]:
        model = variant.model
        validation = shared.doing(model=model, relaxes=options.relax and model.l1_ratio > 0)
        points = variant.make_grid(grid, options.depth, model.family.is_quadratic)
        untuned = float(variant.strengths_of(1.0)) if points.is_from_data else None
        if is_auto:
            full_size = validations.one_full_split(variant, X, options, validation)
            exponent = measure_exponent(
                validation, full_size, points.strengths, untuned, options.rule
            )
            validation = validation.doing(size_exponent=exponent)
        curve = search(validation, points.strengths, untuned, options.stop_early)
        blends = [curve, *curve.relaxed]
        best = blends[best_curve(blends, options.rule)]
        reached = _reached(variant, points, curve)
        candidates.append(Candidate(variant, reached, best, blends, validation, options))
    return candidates


def _reached(binding: Binding, grid: Grid, curve: Curve) -> Grid:
    if grid.is_from_data:
        return binding.grid_of(curve.strengths)
    return replace(grid, values=grid.values[: len(curve.mean)], strengths=curve.strengths)


def _review(winner: Candidate) -> tuple[str, ...]:
    """Warn of whatever makes the choice doubtful, and return the notes to keep."""
    name, grid = winner.binding.unit.name, winner.grid
    curve, validation = winner.curve, winner.validation
    values, scorer, notes = grid.values, validation.procedure.scorers[0], []
    if count := np.isnan(curve.usable).sum() - np.isnan(curve.mean).sum():
        notes.append(f"Values of {name} passed over because a fit did not converge: {count}.")

    end = open_end(curve, _WORTH_A_WARNING)
    if end == "weak" and is_separated(validation, curve):
        notes.append(
            f"The classes are separable: at {name} = {values[-1]:.4g} the training loss is gone, "
            "and a weaker penalty would only scale the coefficients up. Their size, and the "
            "probabilities, are not settled by the data. Check that no column gives y away."
        )
        # With few columns it shows that y is free of noise; with many, any labels can be separated.
        if validation.whole.data.n_features >= len(validation.whole.rows) / 2:
            warn(notes[-1], UserWarning)
    elif end:
        edge = values[0 if end == "strong" else -1]
        beyond = "larger" if edge == values.max() else "smaller"
        warn(
            f"The best {name}, {edge:.4g}, is at the edge of the grid, where the score is still "
            f"improving. Pass a grid with {beyond} values.",
            GridEdgeWarning,
        )
    elif len(values) > 1 and curve.path.coef.any() and rules.ties_with_best(curve.mean).all():
        notes.append("The curve is flat: all values tie, and the strongest penalty wins.")
    if scorer.is_ranking and grid.is_from_data and _is_shrunk_for_nothing(curve):
        notes.append(
            f"{scorer.name} sees only the order of the rows, and it is best, or ties, where the "
            "model is nearly empty and may predict one class for every row. For labels or "
            "probabilities, tune by another score."
        )
        warn(notes[-1], UserWarning)
    return tuple(notes)


def _is_shrunk_for_nothing(curve: Curve) -> bool:
    tied = np.flatnonzero(rules.ties_with_best(curve.usable))[[0, -1]]
    first, last = np.abs(curve.path.coef[tied]).sum(axis=(1, 2))
    return bool(first > 0 and (tied[0] == 0 or first < last / 5))
