"""The work behind `tune` and the tuned estimators: from their options to scored grids."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from regtune import routes
from regtune.arrays import Floats
from regtune.choosing import plans
from regtune.choosing.options import Options
from regtune.choosing.review import review
from regtune.estimators.binding import Binding, Grid
from regtune.estimators.convergence import warn_if_unconverged
from regtune.notices import warn
from regtune.selection import rules
from regtune.selection.curve import Curve
from regtune.selection.search import can_be_factored, measure_exponent, search
from regtune.selection.validation import CrossValidation, Validation
from regtune.solvers.direct.choice import OutOfReach

_FOLDS_INSTEAD = (
    "Exact leave-one-out is out of reach for these data, so 5 shuffled folds were used instead. "
    "Pass cv=5, or another count, to ask for folds."
)


class Candidate(NamedTuple):
    """One model, and how it scored along its grid."""

    binding: Binding
    grid: Grid
    curve: Curve
    validation: Validation
    notes: tuple[str, ...] = ()

    def predictions(self, k: int) -> Floats:
        """Each row's mean held-out f at grid position k, or NaN if it was never held out."""
        curve, data, tested = self.curve, self.binding.rows, self.validation.held_out()
        if curve.predictions is None:
            validation = self.validation.doing(keeps_predictions=True, fits_whole=False)
            again = validation.assess(curve.strengths[[k]])
            curve, k = next(c for c in (again, *again.relaxed) if c.blend == curve.blend), 0
        rows = tested.rows if tested.data is data else np.flatnonzero(data.weight)[tested.rows]
        f: Floats = np.zeros((len(data.weight), data.n_outputs))
        np.add.at(f, rows, curve.predictions[:, k])  # type: ignore[index]
        counts = np.bincount(rows, minlength=len(f))[:, None]
        f = self.binding.final._widen(f / np.where(counts > 0, counts, np.nan))
        return f[:, 0] if f.shape[1] == 1 else f


def choose(
    binding: Binding, X: Any, grid: int | Grid, options: Options
) -> tuple[list[Candidate], Candidate]:
    """A candidate for each `l1_ratio`, and the one with the best score."""
    options, notes = options.checked(binding.unit.default_exponent), list[str]()
    try:
        candidates = _candidates(binding, X, grid, options)
    except OutOfReach:
        if options.cv != "loo" or options.store_cv_results:
            raise
        notes.append(_FOLDS_INSTEAD)
        warn(_FOLDS_INSTEAD, UserWarning)
        # An iterative ridge would spend nearly all its time at the weak end, far past the best.
        stops = options.stop_early or not can_be_factored(binding.whole)
        options = replace(options, cv=5, random_state=options.random_state or 0, stop_early=stops)
        candidates = _candidates(binding, X, grid, options)
    if all(np.isnan(each.curve.mean).all() for each in candidates):
        raise plans.no_score(candidates[0].validation)
    fits = ((each.grid.values, each.curve.gap, each.curve.converged) for each in candidates)
    warn_if_unconverged(binding.model, binding.unit, *map(np.concatenate, zip(*fits, strict=True)))
    winner = candidates[_best([each.curve for each in candidates], options.rule)]
    return candidates, winner._replace(notes=(*notes, *review(binding.unit.name, *winner[1:4])))


def _candidates(binding: Binding, X: Any, grid: int | Grid, options: Options) -> list[Candidate]:
    shared, candidates = plans.plan(binding, X, options), []
    is_auto, count = (
        options.size_exponent == "auto",
        grid if isinstance(grid, int) else len(grid.values),
    )
    if isinstance(shared, CrossValidation):
        again = is_auto, options.stop_early, options.l1_ratios[1:], isinstance(grid, int)
        shared.folds.is_revisited = any(again)
    if options.keep_predictions:
        size = len(shared.held_out().rows) * count * binding.rows.n_outputs
        if routes.KEPT_PREDICTIONS.admits(size):
            shared = shared.doing(keeps_predictions=True)
    for variant in [binding.with_l1_ratio(ratio) for ratio in options.l1_ratios] or [binding]:
        model = variant.model
        validation = shared.doing(model=model, relaxes=options.relax and model.l1_ratio > 0)
        points = variant.make_grid(grid, options.depth, model.family.is_quadratic)
        untuned = float(variant.strengths_of(1.0)) if points.is_from_data else None
        if is_auto:
            full_size = plans.one_full_split(variant, X, options, validation)
            exponent = measure_exponent(
                validation, full_size, points.strengths, untuned, options.rule
            )
            validation = validation.doing(size_exponent=exponent)
        curve = search(validation, points.strengths, untuned, options.stop_early)
        blends = [curve, *curve.relaxed]
        candidates.append(
            Candidate(
                variant,
                _reached(variant, points, curve),
                blends[_best(blends, options.rule)],
                validation,
            )
        )
    return candidates


def _reached(binding: Binding, grid: Grid, curve: Curve) -> Grid:
    if grid.is_from_data:
        return binding.grid_of(curve.strengths)
    return replace(grid, values=grid.values[: len(curve.mean)], strengths=curve.strengths)


def _best(curves: list[Curve], rule: str) -> int:
    if len(curves) == 1:
        return 0
    tops = np.array([np.fmax.reduce(curve.judged_by(rule)) for curve in curves])
    return 0 if np.isnan(tops).all() else rules.best_index(tops)
