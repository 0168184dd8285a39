"""From a table to a tuned model."""

from copy import copy
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from regtune.estimators.pipelines import last_step
from regtune.estimators.regression import LinearRegression
from regtune.persistence import save
from regtune.selection.grids import GridEdgeWarning
from regtune.tables import LogTarget, TableModel
from regtune.tuning.candidate import Candidate
from regtune.tuning.path import Path
from regtune.tuning.result import Tuning
from regtune.tuning.tune import find_winner
from regtune.workflow import summary
from regtune.workflow.analysis import Analysis
from regtune.workflow.coefficients import Coefficients
from regtune.workflow.display import noting
from regtune.workflow.held_out import HeldOut, Shifts
from regtune.workflow.holdout_file import score_test_file
from regtune.workflow.options import Options
from regtune.workflow.plan import Plan, check_paths, make_plan, path_of, read_rows
from regtune.workflow.related import with_related_rows
from regtune.workflow.scores import Score, honest_evidence, tuning_baseline


def fit(
    data: Any, target: str | None = None, *, model: str | None = None, **options: Any
) -> Analysis:
    """Read a table, tune a model on it by cross-validation, and fit all the rows.

    This is ``regtune fit``, and gives the same numbers.

    Parameters
    ----------
    data : pandas or Polars DataFrame, or path
        Numbers, categories and text, with or without gaps.
    target : str, optional
        The column to predict; by default the last.
    model : str, optional
        A name that ``--model`` takes. By default lasso for numbers, logistic for classes.
    **options
        The command's other flags, with ``_`` for ``-``: ``drop=["id"]``, ``log_target=True``,
        ``cv=10``. `test` may be a frame and `grid` a list or a count. It uses every core unless
        `jobs` is set, and shows a bar on a terminal unless ``progress=False``.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> analysis = fit("sample:diabetes", "progression")
    >>> analysis.coefficients()["feature"].to_list()[:2]
    ['bmi', 's5']
    """
    settings = Options.of(target=target, model=model, **options)
    check_paths(data, settings)
    with noting(also_shown=ConvergenceWarning) as notes:
        if settings.cluster is None:
            analysis = _analyze(_prepare(data, settings, notes), notes)
        else:
            from regtune.workflow.cluster import plan_on_cluster

            with plan_on_cluster(path_of(data), settings, notes) as plan:
                analysis = _analyze(plan, notes)
        notes += analysis.advice
        page = summary.page(analysis, analysis.advice)
        page.write(settings.report, settings.figures, settings.progress)
        if settings.out is not None:
            save(analysis.model, settings.out)
    return analysis


def _prepare(source: Any, options: Options, notes: list[str]) -> Plan:
    """The table's cells are freed once this returns."""
    data = read_rows(source, options, notes)
    return with_related_rows(make_plan(source, data, options, notes), data, notes)


def _analyze(plan: Plan, notes: list[str]) -> Analysis:
    data = plan.data
    options = plan.options
    keywords = plan.tuning_keywords() | {"keep_predictions": not options.cluster}
    with noting(only=GridEdgeWarning) as at_edge:  # Those speak in the estimator's unit.
        winner = find_winner(plan.estimator, plan.X, data.targets, **keywords)
    tuning = Tuning._of(winner)
    notes += [note for note in tuning.notes if note not in notes]
    estimator = last_step(tuning.estimator)
    plan = replace(plan, recipe=plan.recipe.with_estimates_of(estimator))
    if plan.recipe.kind.parameter is None and plan.matrix is not None:
        estimator = LinearRegression(standardize=estimator.standardize)
        estimator.fit(plan.matrix, data.y, **data.row_keywords)

    evidence = honest_evidence(plan, winner)
    held_out = evidence.held_out(plan, estimator)
    verdict = evidence.verdict(plan, held_out)
    shifts = _shifts_to_mean(plan, estimator, held_out)
    test: dict[str, float] = {}
    if options.test is not None:
        test, held_out = score_test_file(plan, _for_the_table(estimator, plan), evidence, notes)
        held_out = replace(held_out, shifts=shifts)
    final = copy(estimator)
    final.intercept_ = final.intercept_ + shifts.model
    if plan.classes and plan.encoder is not None:
        final.classes_ = plan.data.target.own_classes(final.classes_)

    coefficients = Coefficients.of(final, plan)
    k = np.argmax(tuning.grid == tuning.chosen)
    return Analysis(
        model=_for_the_table(final, plan, options.log_target),
        tuning=_in_the_users_terms(tuning, plan, coefficients.names),
        notes=notes,
        score=Score(tuning.scoring, float(tuning.mean[k]), float(tuning.se[k])),
        baseline=tuning_baseline(plan, winner, evidence),
        metrics={name: float(curve[k]) for name, curve in tuning.metrics.items()},
        nested=evidence.score if options.nested else None,
        test=test,
        gap=float(np.max(estimator.gap_)),
        _plan=_as_validated(plan, winner),
        _coefficients=coefficients,
        _held_out=held_out,
        _verdict=verdict,
        _is_still_improving=bool(at_edge),
    )


def _shifts_to_mean(plan: Plan, estimator: Any, held_out: HeldOut | None) -> Shifts:
    """Return what raises the model, and the constant, to the mean under ``--log-target``."""
    if not plan.recipe.predicts_mean_of_log:
        return Shifts()
    if held_out is not None:
        return held_out.shifts_from()
    from regtune.workflow.cluster import shift_to_mean_on_cluster

    return Shifts(model=shift_to_mean_on_cluster(plan, estimator))


def _as_validated(plan: Plan, winner: Candidate) -> Plan:
    """Return the plan with the folds that the library settled on, to describe them."""
    options = plan.options
    settled = winner.options
    if isinstance(options.folds, str):  # Folds may have taken the place of a leave-one-out.
        options = replace(options, cv=settled.cv)
    if settled.repeats > 1:
        options = replace(options, repeats=settled.repeats)
    return plan.with_options(options)


def _for_the_table(estimator: Any, plan: Plan, log_target: bool = False) -> Any:
    """Return one model that predicts from the table's columns, as they stand in a file."""
    model = copy(last_step(estimator))
    vars(model).pop("feature_names_in_", None)  # The encoder finds the columns by name.
    if log_target:
        model = LogTarget.around(model)
    if plan.encoder is not None:
        steps = [("table", plan.encoder), ("model", model)]
        model = TableModel(steps, other_columns=plan.data.schema.others)
    model.origin_ = plan.data.origin
    return model


@dataclass(frozen=True, eq=False, repr=False)
class _RescaledPath(Path):
    """A path whose grid is in the user's unit, and whose estimators are in their own."""

    _unit: float = 1.0

    def _holding(self, value: float, fit: Any) -> Any:
        return super()._holding(value * self._unit, fit)


def _in_the_users_terms(tuning: Tuning, plan: Plan, names: Any) -> Tuning:
    """With the user's strengths and the features' names, and with models that take the table."""
    parts = {field.name: getattr(tuning.path, field.name) for field in fields(Path)}
    parts["grid"] = tuning.path.grid / plan.unit
    parts["_estimator"] = _for_the_table(tuning.path._estimator, plan)
    parts["_names"] = names
    parts["_library"] = plan.library
    return replace(
        tuning,
        _library=plan.library,
        path=_RescaledPath(**parts, _unit=plan.unit),
        estimator=_for_the_table(tuning.estimator, plan),
        **{k: getattr(tuning, k) / plan.unit for k in ("grid", "best", "one_se", "chosen")},
    )
