"""The work behind `tune` and the tuned estimators: from their options to scored grids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from regtune.arrays import Indices
from regtune.data import inputs
from regtune.data.rows import Rows
from regtune.estimators.arguments import check_choice, check_flag, check_number
from regtune.estimators.binding import Binding, Grid
from regtune.estimators.convergence import warn_if_unconverged
from regtune.notices import warn
from regtune.selection import leave_one_out, rules
from regtune.selection.curve import Curve
from regtune.selection.grids import GridEdgeWarning
from regtune.selection.runner import Runner
from regtune.selection.search import is_separated, open_end, search
from regtune.selection.splits import as_seed, choose_subsample, make_splits
from regtune.selection.validation import CrossValidation, Procedure, RowValidation, Validation

#: A score that still rises by this share of its range per decade deserves a warning.
_WORTH_A_WARNING = 1e-4
_FEWER_FOLDS = "Use fewer folds, or stratified ones"


@dataclass(frozen=True, kw_only=True)
class Options:
    """As documented in `tune`, and then what only the tuned estimators ask for."""

    cv: Any
    scoring: Any
    rule: str
    size_exponent: Any
    subsample: float | None
    groups: Any
    random_state: Any
    n_jobs: int | None
    progress: bool

    #: Values of `l1_ratio` to compare on the same splits, in place of the estimator's own.
    l1_ratios: Sequence[float] = ()
    #: The last value of an L1 grid from the data, as a share of the first.
    depth: float | None = None
    keep_paths: bool = False
    store_cv_results: bool = False
    by_target: bool = False


class Candidate(NamedTuple):
    """One model, and how it scored along its grid."""

    binding: Binding
    grid: Grid
    curve: Curve
    validation: Validation
    #: What the user should know of the choice.
    notes: tuple[str, ...] = ()


def choose(
    binding: Binding, X: Any, grid: int | Grid, options: Options
) -> tuple[list[Candidate], Candidate]:
    """A candidate for each `l1_ratio`, and the one with the best score."""
    check_choice(options.rule, "rule", rules.RULES)
    exponent = options.size_exponent
    exponent = binding.unit.default_exponent if exponent is None else exponent
    procedure = Procedure(
        binding.model,
        [replace(binding.scorer(options.scoring), by_target=options.by_target)],
        check_number(exponent, "size_exponent"),
        keeps_paths=options.keep_paths,
        keeps_predictions=options.store_cv_results,
    )
    runner = Runner(options.n_jobs, check_flag(options.progress, "progress"))
    plan = _plan if isinstance(binding.whole, Rows) else _plan_on_dask
    shared, candidates = plan(binding, X, options, procedure, runner), []
    if isinstance(shared, CrossValidation):
        shared.folds.is_revisited = isinstance(grid, int) or len(options.l1_ratios) > 1
    for variant in [binding.with_l1_ratio(ratio) for ratio in options.l1_ratios] or [binding]:
        validation = replace(shared, procedure=replace(shared.procedure, model=variant.model))
        points = variant.make_grid(grid, options.depth, variant.model.family.is_quadratic)
        untuned = float(variant.strengths_of(1.0)) if points.is_from_data else None
        curve = search(validation, points.strengths, untuned)
        points = variant.grid_of(curve.strengths) if points.is_from_data else points
        candidates.append(Candidate(variant, points, curve, validation))
    tops = np.array([np.fmax.reduce(each.curve.usable) for each in candidates])
    if np.isnan(tops).all():
        raise _no_score(shared)
    winner = candidates[rules.best_index(tops)]
    return candidates, winner._replace(notes=_review(candidates, winner))


def _plan(
    binding: Binding, X: Any, options: Options, procedure: Procedure, runner: Runner
) -> Validation:
    cv, data, seed = options.cv, binding.rows, as_seed(options.random_state)
    groups, rows = inputs.check_groups(options.groups, len(data.weight)), None
    if options.subsample is not None:
        classes = data.y if data.n_classes else None
        rows = choose_subsample(options.subsample, data.weight, classes, groups, seed)
    if _is_one_fit_enough(binding, cv, procedure, groups):
        procedure = _pooled(procedure, options.rule, 1, 2)
        if options.store_cv_results and rows is not None:
            raise _no_cv_results()
        runner = replace(runner, label="Leaving one out")
        return RowValidation(procedure, cv, binding.whole, _sample(binding, rows), runner)

    if options.store_cv_results:
        raise _no_cv_results()
    splits = make_splits(cv, X, binding.labels(data.y), data, groups, rows, seed)
    procedure = _pooled(procedure, options.rule, splits.smallest_test, len(splits))
    for scorer in procedure.scorers:
        scorer.check_test_sets(splits, data, _FEWER_FOLDS)
    folds = binding.folds(splits, X)
    folds.share_moments(binding.model, runner)
    return CrossValidation(procedure, folds, runner)


def _plan_on_dask(
    binding: Binding, X: Any, options: Options, procedure: Procedure, runner: Runner
) -> Validation:
    from regtune.selection.partitioned import PartitionedFolds, check_scorer

    if not isinstance(options.cv, Integral) or int(options.cv) < 2:
        raise ValueError(
            f"On Dask collections, cv must be a number of folds, at least 2, such as cv=5; got "
            f"{options.cv!r}. random_state shuffles them, and groups keeps rows together."
        )
    for name in filter(partial(getattr, options), ("subsample", "store_cv_results")):
        raise ValueError(
            f"{name} is not supported on Dask collections. Leave it out, or tune on a sample of "
            "the rows in memory."
        )
    for scorer in procedure.scorers:
        check_scorer(scorer)
    layout = int(options.cv), as_seed(options.random_state), options.groups
    return CrossValidation(procedure, PartitionedFolds(binding.whole, *layout, runner), runner)


def _is_one_fit_enough(binding: Binding, cv: Any, procedure: Procedure, groups: Any) -> bool:
    if not isinstance(cv, str) or cv not in leave_one_out.METHODS:
        return False
    if binding.is_resampled and cv != "loo":
        raise ValueError(f"cv={cv!r} cannot leave out rows that a sampler makes up. Use folds.")
    is_refitted = binding.source is not None or binding.fold_model is not None
    problem = cv, binding.model, binding.whole, procedure.size_exponent
    return not leave_one_out.needs_refits(
        *problem, has_groups=groups is not None, has_pipeline=is_refitted
    )


def _sample(binding: Binding, rows: Indices | None) -> Rows:
    if rows is None:
        return binding.whole
    # After a pipeline, `whole` has only the rows with weight.
    positions = np.searchsorted(np.flatnonzero(binding.rows.weight), rows)
    return binding.whole.data.sample(binding.whole.rows[positions])


def _pooled(procedure: Procedure, rule: str, smallest_test: int, n_splits: int) -> Procedure:
    scorers = [scorer.for_test_sets_of(smallest_test) for scorer in procedure.scorers]
    if rule == "1se" and (scorers[0].is_pooled or n_splits < 2):
        pooled = f"{scorers[0].name} is pooled over one-row folds"
        cause = pooled if scorers[0].is_pooled else "cv has one split"
        raise ValueError(f"rule='1se' needs a standard error, and there is none: {cause}.")
    return replace(procedure, scorers=scorers)


def _no_cv_results() -> ValueError:
    return ValueError(
        "store_cv_results needs cv='gcv', or cv='loo' in closed form, without subsample."
    )


def _no_score(validation: Validation) -> ValueError:
    scorer = validation.procedure.scorers[0]
    message = f"scoring={scorer.name!r} is undefined (NaN) at every value of the grid."
    if isinstance(validation, CrossValidation):
        if isinstance((folds := validation.folds).whole, Rows):
            scorer.require_every_class(folds.splits, folds.data, _FEWER_FOLDS)
    elif validation.method != "loo":
        message += f" cv={validation.method!r} has no score for a model that interpolates its rows."
    return ValueError(message)


def _review(candidates: list[Candidate], winner: Candidate) -> tuple[str, ...]:
    """Warn of whatever makes the choice doubtful, and return the notes to keep."""
    (binding, grid, curve, validation, _), notes = winner, []
    name, values, scorer = binding.unit.name, grid.values, validation.procedure.scorers[0]
    fits = ((each.grid.values, each.curve.gap, each.curve.converged) for each in candidates)
    warn_if_unconverged(binding.model, binding.unit, *map(np.concatenate, zip(*fits, strict=True)))
    if count := np.isnan(curve.usable).sum() - np.isnan(curve.mean).sum():
        notes.append(f"Values of {name} passed over because a fit did not converge: {count}.")

    end = open_end(curve, _WORTH_A_WARNING)
    if end == "weak" and is_separated(validation, curve):
        notes.append(
            f"The classes are separable: at {name} = {values[-1]:.4g} the training loss is gone, "
            "and a weaker penalty would only scale the coefficients up. Their size, and the "
            "probabilities, are not settled by the data. Check that no column gives y away."
        )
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
