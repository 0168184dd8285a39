"""The validation that a tuning's options call for: its rows, splits and scorers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from regtune.common.arrays import Indices
from regtune.data.rows import Rows
from regtune.estimators.binding import Binding
from regtune.selection import leave_one_out
from regtune.selection.cv import is_count
from regtune.selection.dependence import DEFAULT_FOLDS
from regtune.selection.folds import Folds
from regtune.selection.runner import Runner
from regtune.selection.splits import Splits
from regtune.selection.validation import CrossValidation, Procedure, RowValidation, Validation
from regtune.solvers.direct.ridge import OutOfReach
from regtune.tuning.options import Options

_FEWER_FOLDS = "Use fewer folds, or stratified ones"
_NOT_ON_DASK = ("subsample", "relax", "keep_predictions", "store_cv_results")


class NeedsFolds(ValueError):
    """Leave-one-out from one fit would give wrong scores. The message says why."""


class Validations:
    """The validation of each variant. All have the same splits, and share the folds' work."""

    def __init__(self, first: Binding, X: Any, options: Options, is_revisited: bool) -> None:
        self._first = first
        self._X = X
        self._options = options
        self._is_revisited = is_revisited
        self._runner = Runner(options.n_jobs, options.progress)
        #: By the identity of the rows that they divide.
        self._folds: dict[int, Folds] = {}

    def of(self, binding: Binding) -> Validation:
        options = self._options
        scorers = [binding.scorer(scoring) for scoring in options.scoring]
        scorers[0] = replace(scorers[0], by_target=options.by_target, metadata=options.metadata)
        procedure = Procedure(
            binding.model,
            scorers,
            1.0 if options.size_exponent == "auto" else options.size_exponent,
            keeps_paths=options.keep_paths,
            keeps_predictions=options.store_cv_results,
            relaxes=options.relax and binding.model.l1_ratio > 0,
        )
        if isinstance(binding.whole, Rows):
            return self._in_memory(binding, procedure)
        return self._on_dask(binding, procedure)

    def one_full_split(self, binding: Binding, like: Validation) -> Validation:
        folds = binding.folds(self._last_full_split, self._X)
        return CrossValidation(like.procedure, folds, like.runner)

    @cached_property
    def _splits(self) -> Splits:
        options = self._options
        return self._first.splits(
            options.cv, self._X, options.dependence, options.sample, options.repeats
        )

    @cached_property
    def _last_full_split(self) -> Splits:
        """Of the splits that `cv` makes of all the rows. In time, the last is the largest."""
        cv = None if isinstance(self._options.cv, str) else self._options.cv
        splits = self._first.splits(cv, self._X, self._options.dependence)
        return Splits([splits[-1]], self._first.rows.weight)

    def _in_memory(self, binding: Binding, procedure: Procedure) -> Validation:
        options = self._options
        cv = options.cv
        rows = options.sample
        groups = options.dependence.groups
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
            _require_sound(binding, cv)
            runner = replace(self._runner, label="Leaving one out")
            procedure = _pooled(procedure, options.rule, smallest_test=1, n_splits=2)
            return RowValidation(procedure, cv, binding.whole, _sample(binding, rows), runner)

        splits = self._splits
        procedure = _pooled(procedure, options.rule, splits.smallest_test, len(splits))
        for scorer in procedure.scorers:
            scorer.check_test_sets(splits, binding.rows, _FEWER_FOLDS)
        folds = self._shared_folds(binding, lambda: binding.folds(splits, self._X))
        folds.share_sums(binding.model, self._runner)
        return CrossValidation(procedure, folds, self._runner)

    def _on_dask(self, binding: Binding, procedure: Procedure) -> Validation:
        from regtune.selection.partitioned import PartitionedFolds, check_scorer

        options = self._options
        _check_for_dask(options)
        for scorer in procedure.scorers:
            check_scorer(scorer, binding.rows)
        count = options.cv or DEFAULT_FOLDS
        make = partial(PartitionedFolds, binding.whole, count, options.dependence, self._runner)
        return CrossValidation(procedure, self._shared_folds(binding, make), self._runner)

    def _shared_folds(self, binding: Binding, make: Callable[[], Folds]) -> Folds:
        key = id(binding.whole)
        if key not in self._folds:
            self._folds[key] = make()
            self._folds[key].is_revisited = self._is_revisited
        return self._folds[key].for_variant(binding.fold_model)


def _check_for_dask(options: Options) -> None:
    if not is_count(options.cv) or (options.cv is not None and options.cv < 2):
        raise ValueError(
            f"On Dask collections, cv must be a number of folds, at least 2, such as cv=5; got "
            f"{options.cv!r}. random_state shuffles them, and groups keeps rows together."
        )
    asked = [name for name in _NOT_ON_DASK if getattr(options, name)]
    if options.repeats > 1:
        asked.append("repeats")
    if asked:
        raise ValueError(
            f"{asked[0]} is not supported on Dask collections. Leave it out, or tune on a sample "
            "of the rows in memory."
        )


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


def _require_sound(binding: Binding, cv: str) -> None:
    if cv == "alo" and binding.model.l1_ratio > 0 and binding.stand_ins.is_classifier:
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
