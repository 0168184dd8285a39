"""The search over variants × strengths, behind `tune` and the tuned estimators."""

from dataclasses import replace
from typing import Any

import numpy as np

from regtune.common import routes
from regtune.common.notices import warn
from regtune.estimators.binding import Binding, Grid, GridRequest
from regtune.estimators.convergence import warn_if_separated, warn_if_unconverged
from regtune.selection import rules
from regtune.selection.curve import Curve
from regtune.selection.dependence import DEFAULT_FOLDS
from regtune.selection.grids import GridEdgeWarning
from regtune.selection.growth import is_separated, open_end
from regtune.selection.scoring import check_comparable
from regtune.selection.search import Strategy, measure_exponent, search
from regtune.selection.validation import Validation
from regtune.solvers.direct.ridge import OutOfReach
from regtune.tuning.candidate import Candidate, best_candidate
from regtune.tuning.options import Options
from regtune.tuning.validations import NeedsFolds, Validations, no_score
from regtune.tuning.variants import Variant

_FOLDS_INSTEAD = (
    f"so {DEFAULT_FOLDS} shuffled folds were used instead. "
    f"Pass cv={DEFAULT_FOLDS}, or another count, to ask for folds."
)
_OUT_OF_REACH = "Exact leave-one-out is out of reach for these data"
#: A score that still rises by this share of its range per decade deserves a warning.
_WORTH_A_WARNING = 1e-4
#: Of the values that the default search places.
_USUAL_COUNT = 20


def choose(variants: list[Variant], X: Any, grid: GridRequest, options: Options) -> Candidate:
    """Score every variant and blend along its grid, and return the one with the best score."""
    first = variants[0].binding
    options = options.settled(first, grid)
    check_comparable(options.scoring[0], {each.binding.model.family for each in variants})
    if options.relax and not any(each.binding.model.l1_ratio for each in variants):
        raise ValueError("relax=True needs a penalty with an L1 part, which selects columns.")
    notes = []
    try:
        candidates = _score_all(variants, X, grid, options)
    except (OutOfReach, NeedsFolds) as obstacle:
        is_too_large = isinstance(obstacle, OutOfReach)
        if options.store_cv_results or (is_too_large and options.cv != "loo"):
            raise
        cause = _OUT_OF_REACH if is_too_large else obstacle
        notes.append(f"{cause}, {_FOLDS_INSTEAD}")
        warn(notes[-1], UserWarning)
        shuffled = replace(options.dependence, seed=options.dependence.seed or 0)
        options = replace(options, cv=DEFAULT_FOLDS, dependence=shuffled)
        candidates = _score_all(variants, X, grid, options)
    if all(np.isnan(each.curve.mean).all() for each in candidates):
        raise no_score(candidates[0].validation)
    winner = best_candidate(candidates)
    _warn_of_failed_fits(winner.binding, candidates)
    return winner._replace(rivals=candidates, notes=(*notes, *_review(winner)))


def _score_all(
    variants: list[Variant], X: Any, grid: GridRequest, options: Options
) -> list[Candidate]:
    """The blends of a variant are made of the same fits, so one search along its grid serves."""
    is_auto = options.size_exponent == "auto"
    is_revisited = is_auto or options.stop_early or len(variants) > 1 or not isinstance(grid, Grid)
    validations = Validations(variants[0].binding, X, options, is_revisited)
    # All are planned before any is fitted, since each may refuse the options.
    planned = [validations.of(variant.binding) for variant in variants]
    candidates = []
    for variant, validation in zip(variants, planned, strict=True):
        binding = variant.binding
        points = binding.make_grid(grid, options.depth, binding.model.family.is_quadratic)
        strategy = Strategy(
            untuned=float(binding.strengths_of(1.0)) if points.is_from_data else None,
            stops_early=options.stop_early,
            # Each target has a best value of its own.
            is_adaptive=grid is None and not options.by_target,
            rule=options.rule,
        )
        if options.keep_predictions and _has_room_for_predictions(validation, points, strategy):
            validation = validation.doing(keeps_predictions=True)
        if is_auto:
            full_size = validations.one_full_split(binding, validation)
            exponent = measure_exponent(validation, full_size, points.strengths, strategy)
            validation = validation.doing(size_exponent=exponent)
        curve = search(validation, points.strengths, strategy)
        reached = _reached(binding, points, curve)
        for blend in curve.blends:
            candidates.append(Candidate(variant, reached, blend, validation, options))
    return candidates


def _has_room_for_predictions(validation: Validation, grid: Grid, strategy: Strategy) -> bool:
    is_short = strategy.is_adaptive and not validation.has_cheap_values
    count = _USUAL_COUNT if is_short else len(grid.values)
    size = len(validation.held_out().rows) * count * validation.whole.data.n_outputs
    return routes.KEPT_PREDICTIONS.admits(size)


def _warn_of_failed_fits(binding: Binding, candidates: list[Candidate]) -> None:
    fitted = [each for each in candidates if each.curve.blend == 1]
    warn_if_unconverged(
        binding.model,
        binding.unit,
        values=np.concatenate([each.grid.values for each in fitted]),
        gap=np.concatenate([each.curve.gap for each in fitted]),
        converged=np.concatenate([each.curve.converged for each in fitted]),
    )
    warn_if_separated(binding.model, binding.whole)


def _reached(binding: Binding, grid: Grid, curve: Curve) -> Grid:
    if grid.is_from_data:
        return binding.grid_of(curve.strengths)
    return replace(grid, values=grid.values[: len(curve.mean)], strengths=curve.strengths)


def _review(winner: Candidate) -> tuple[str, ...]:
    """Warn of whatever makes the choice doubtful, and return the notes to keep."""
    name = winner.binding.unit.name
    grid = winner.grid
    curve = winner.curve
    validation = winner.validation
    values = grid.values
    scorer = validation.procedure.scorers[0]
    notes = []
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
