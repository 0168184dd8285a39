"""The validation that a tuning's options call for: its rows, splits and scorers."""

from dataclasses import replace
from typing import Any

import numpy as np

from regtune.common.arrays import Indices
from regtune.data.rows import Rows
from regtune.estimators.binding import Binding
from regtune.selection import leave_one_out
from regtune.selection.cv import is_count
from regtune.selection.dependence import DEFAULT_FOLDS
from regtune.selection.runner import Runner
from regtune.selection.splits import Splits
from regtune.selection.validation import CrossValidation, Procedure, RowValidation, Validation
from regtune.solvers.direct.ridge import OutOfReach
from regtune.tuning.options import Options

_FEWER_FOLDS = "Use fewer folds, or stratified ones"
_NOT_ON_DASK = ("subsample", "relax", "keep_predictions", "store_cv_results")


class NeedsFolds(ValueError):
    """Leave-one-out from one fit would give wrong scores. The message says why."""


def plan(binding: Binding, X: Any, options: Options) -> Validation:
    scorers = [binding.scorer(scoring) for scoring in options.scoring]
    scorers[0] = replace(scorers[0], by_target=options.by_target, metadata=options.metadata)
    procedure = Procedure(
        binding.model,
        scorers,
        1.0 if options.size_exponent == "auto" else options.size_exponent,
        keeps_paths=options.keep_paths,
        keeps_predictions=options.store_cv_results,
        relaxes=options.relax,
    )
    if options.relax and not any(options.l1_ratios or [binding.model.l1_ratio]):
        raise ValueError("relax=True needs a penalty with an L1 part, which selects columns.")
    runner = Runner(options.n_jobs, options.progress)
    if isinstance(binding.whole, Rows):
        return _in_memory(binding, X, options, procedure, runner)
    return _on_dask(binding, options, procedure, runner)


def one_full_split(binding: Binding, X: Any, options: Options, like: Validation) -> Validation:
    """The last of the splits that `cv` makes of all the rows. In time, that is the largest."""
    cv = None if isinstance(options.cv, str) else options.cv
    splits = binding.splits(cv, X, options.dependence)
    folds = binding.folds(Splits([splits[-1]], binding.rows.weight), X)
    return CrossValidation(like.procedure, folds, like.runner)


def _in_memory(
    binding: Binding, X: Any, options: Options, procedure: Procedure, runner: Runner
) -> Validation:
    cv, data, rows, groups = options.cv, binding.rows, options.sample, options.dependence.groups
    is_one_fit = _is_one_fit_enough(binding, cv, procedure, groups)
    if options.store_cv_results and (rows is not None or not is_one_fit):
        raise ValueError(
            "store_cv_results needs cv='gcv', or cv='loo' in closed form, without subsample."
        )
    is_plain_ridge = binding.model.is_ridge and binding.source is None and groups is None
    may_use_folds = isinstance(cv, str) and cv == "loo" and not options.store_cv_results
    is_optional = is_plain_ridge and may_use_folds
    if is_optional and not leave_one_out.is_within_reach(binding.model, _sample(binding, rows)):
        raise OutOfReach
    if is_one_fit:
        _require_sound(binding, options)
        sample, runner = _sample(binding, rows), replace(runner, label="Leaving one out")
        procedure = _pooled(procedure, options.rule, 1, 2)
        return RowValidation(procedure, cv, binding.whole, sample, runner)

    splits = binding.splits(cv, X, options.dependence, rows, options.repeats)
    procedure = _pooled(procedure, options.rule, splits.smallest_test, len(splits))
    for scorer in procedure.scorers:
        scorer.check_test_sets(splits, data, _FEWER_FOLDS)
    folds = binding.folds(splits, X)
    folds.share_sums(binding.model, runner)
    return CrossValidation(procedure, folds, runner)


def _on_dask(
    binding: Binding, options: Options, procedure: Procedure, runner: Runner
) -> Validation:
    from regtune.selection.partitioned import PartitionedFolds, check_scorer

    if not is_count(options.cv) or (options.cv is not None and options.cv < 2):
        raise ValueError(
            f"On Dask collections, cv must be a number of folds, at least 2, such as cv=5; got "
            f"{options.cv!r}. random_state shuffles them, and groups keeps rows together."
        )
    asked = [name for name in _NOT_ON_DASK if getattr(options, name)]
    for name in asked + ["repeats"] * (options.repeats > 1):
        raise ValueError(
            f"{name} is not supported on Dask collections. Leave it out, or tune on a sample of "
            "the rows in memory."
        )
    for scorer in procedure.scorers:
        check_scorer(scorer, binding.rows)
    folds = PartitionedFolds(binding.whole, options.cv or DEFAULT_FOLDS, options.dependence, runner)
    return CrossValidation(procedure, folds, runner)


def _is_one_fit_enough(binding: Binding, cv: Any, procedure: Procedure, groups: Any) -> bool:
    if not isinstance(cv, str) or cv not in leave_one_out.METHODS:
        return False
    if cv != "loo" and (binding.is_resampled or procedure.relaxes):
        raise ValueError(f"cv={cv!r} cannot serve a sampler or relax=True. Use a number of folds.")
    is_refitted = binding.source is not None or binding.fold_model is not None
    problem = cv, binding.model, binding.whole, procedure.size_exponent
    return not leave_one_out.needs_refits(
        *problem, has_groups=groups is not None, has_pipeline=is_refitted
    )


def _require_sound(binding: Binding, options: Options) -> None:
    cv, is_sparse = options.cv, any(options.l1_ratios or [binding.model.l1_ratio])
    if cv == "alo" and is_sparse and binding.stand_ins.is_classifier:
        raise NeedsFolds("cv='alo' overstates the loss of a classifier with an L1 penalty")
    if cv != "loo" and binding.columns_have_seen_y():
        raise NeedsFolds(f"cv={cv!r} would score rows that the preprocessing has learned from")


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


def no_score(validation: Validation) -> ValueError:
    scorer = validation.procedure.scorers[0]
    message = f"scoring={scorer.name!r} is undefined (NaN) at every value of the grid."
    if isinstance(validation, CrossValidation):
        if isinstance((folds := validation.folds).whole, Rows):
            scorer.require_every_class(folds.splits, folds.data, _FEWER_FOLDS)
    elif validation.method != "loo":
        message += f" cv={validation.method!r} has no score for a model that interpolates its rows."
    return ValueError(message)
