"""From a table to a tuned model."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from regtune.common.arrays import Indices
from regtune.common.results import make_frame
from regtune.common.stored import State
from regtune.estimators.pipelines import last_step
from regtune.estimators.regression import LinearRegression
from regtune.files.names import distinct_names
from regtune.persistence import save
from regtune.selection.grids import GridEdgeWarning
from regtune.tables import LogTarget, TableModel
from regtune.tables.values import Values
from regtune.tuning.candidate import Candidate
from regtune.tuning.path import Path
from regtune.tuning.result import Tuning
from regtune.tuning.tune import find_winner
from regtune.workflow.analysis import Analysis
from regtune.workflow.coefficients import Coefficients
from regtune.workflow.contest import Contest, hold_contest
from regtune.workflow.display import noting
from regtune.workflow.effects import effects_to_report
from regtune.workflow.error_sample import ErrorSample
from regtune.workflow.held_out import HeldOut, Shifts
from regtune.workflow.holdout_file import score_test_file
from regtune.workflow.last_known import with_last_known
from regtune.workflow.options import Options
from regtune.workflow.page import page
from regtune.workflow.plan import Plan, check_paths, make_plan, path_of, read_rows
from regtune.workflow.prospects import find_bends
from regtune.workflow.related import with_related_rows
from regtune.workflow.risks import check_horizon
from regtune.workflow.scores import Evidence, Score, Verdict, honest_evidence, tuning_baseline
from regtune.workflow.spreadsheet import write_csv

#: So many rows are kept for the histograms under the terms.
_DRAWN_ROWS = 5_000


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
        A name that ``--model`` takes, which then fits straight lines unless ``terms`` says more.
        By default it is least squares for numbers and logistic regression for classes, with the
        curves and pairs that clearly beat straight lines.
    **options
        The command's other flags, with ``_`` for ``-``: ``drop=["id"]``, ``log_target=True``,
        ``pairs=[("age", "sex")]``. `test` may be a frame and `grid` a list or a count. It uses
        every core unless `jobs` is set, and shows a bar on a terminal unless ``progress=False``.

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
            analysis = _analyze(*_tune_in_memory(data, settings, notes), notes)
        else:
            from regtune.workflow.cluster import plan_on_cluster

            with plan_on_cluster(path_of(data), settings, notes) as plan:
                analysis = _analyze(_tune_lines(plan), {}, notes)
        notes += analysis.advice
        if settings.report or settings.figures:
            report = page(analysis, analysis._advice)
            report.write(settings.report, settings.figures, settings.progress)
        if settings.out is not None:
            save(analysis.model, settings.out)
        if settings.terms_table is not None:
            write_csv(make_frame(analysis._terms_table(), "polars"), settings.terms_table)
    return analysis


class _Tuned(NamedTuple):
    """What is left of a tuning once its folds are freed."""

    tuning: Tuning
    #: With the folds that the library settled on.
    options: Options
    evidence: Evidence
    held_out: HeldOut | None
    verdict: Verdict
    baseline: float
    is_still_improving: bool
    #: Gives the plan of all the rows, and the estimator that is fitted to them.
    final_fit: Callable[[], tuple[Plan, Any]]
    error_sample: ErrorSample | None = None


def _tune_in_memory(source: Any, options: Options, notes: list[str]) -> tuple[_Tuned, State]:
    """Also return the fields of the `Analysis` that need the table's values."""
    data = read_rows(source, options, notes)
    plan = make_plan(source, data, options, notes)
    check_horizon(options.horizon, data, "the data")
    plan = with_last_known(with_related_rows(plan, data, notes), data)
    drawn = slice(None, None, math.ceil(plan.n_rows / _DRAWN_ROWS))
    if plan.encoder is None:
        return _tune_lines(plan), {}
    if (contest := hold_contest(plan, data, notes)) is None:
        tuned = _with_error_sample(_tune_lines(plan), plan, data.X.__getitem__)
        return tuned, {"_bends": find_bends(plan, data), "_drawn_rows": data.X[drawn]}
    values_at = partial(contest.table.values_for, contest.basis)
    more: State = {"_outcome": contest.outcome(), "_drawn_rows": values_at(drawn)}
    if contest.leader.stage is None:
        tuned = _tune_lines(plan)
    else:
        tuned = _take_leader(contest, notes)
        more["_lines"] = plan
    return _with_error_sample(tuned, plan, values_at), more


def _with_error_sample(tuned: _Tuned, plan: Plan, values_at: Callable[[Indices], Values]) -> _Tuned:
    return tuned._replace(error_sample=ErrorSample.of(tuned.held_out, plan, values_at))


def _tune_lines(plan: Plan) -> _Tuned:
    keywords = plan.tuning_keywords() | {"keep_predictions": not plan.options.cluster}
    with noting(only=GridEdgeWarning) as at_edge:  # Those speak in the estimator's unit.
        winner = find_winner(plan.estimator, plan.X, plan.data.targets, **keywords)
    plan = _with_estimates(plan, winner)
    tuning = Tuning._of(winner)
    final_fit = partial(_fit_lines, plan, last_step(tuning.estimator))
    return _tuned(plan, winner, tuning, honest_evidence(plan, winner), bool(at_edge), final_fit)


def _fit_lines(plan: Plan, tuned: Any) -> tuple[Plan, Any]:
    """Least squares was validated as a ridge."""
    if plan.recipe.kind.parameter is not None or plan.matrix is None:
        return plan, tuned
    estimator = LinearRegression(standardize=tuned.standardize)
    return plan, estimator.fit(plan.matrix, plan.data.y, **plan.data.row_keywords)


def _take_leader(contest: Contest, notes: list[str]) -> _Tuned:
    winner = contest.leader.winner
    plan = _with_estimates(contest.tuned_plan(), winner)
    with noting(only=GridEdgeWarning) as at_edge:
        contest.announce(plan, notes)
    tuning = Tuning._of(winner)
    evidence = contest.evidence(plan.recipe)
    return _tuned(plan, winner, tuning, evidence, bool(at_edge), contest.final_fit(plan, tuning))


def _with_estimates(plan: Plan, winner: Candidate) -> Plan:
    return replace(plan, recipe=plan.recipe.with_estimates_of(winner.binding.final))


def _tuned(
    plan: Plan,
    winner: Candidate,
    tuning: Tuning,
    evidence: Evidence,
    is_still_improving: bool,
    final_fit: Callable[[], tuple[Plan, Any]],
) -> _Tuned:
    held_out = evidence.held_out(plan, last_step(tuning.estimator))
    return _Tuned(
        tuning=_in_the_users_terms(tuning, plan),
        options=_as_validated(plan.options, winner),
        evidence=evidence,
        held_out=held_out,
        verdict=evidence.verdict(plan, held_out),
        baseline=tuning_baseline(plan, winner, evidence),
        is_still_improving=is_still_improving,
        final_fit=final_fit,
    )


def _analyze(tuned: _Tuned, more: State, notes: list[str]) -> Analysis:
    tuning = tuned.tuning
    options = tuned.options
    held_out = tuned.held_out
    notes += [note for note in tuning.notes if note not in notes]
    plan, estimator = tuned.final_fit()
    shifts = _shifts_to_mean(plan, estimator, held_out)
    test: dict[str, float] = {}
    if options.test is not None:
        model = _for_the_table(estimator, plan)
        test, held_out = score_test_file(plan, model, tuned.evidence, notes)
        held_out = replace(held_out, shifts=shifts)
        more = more | {"_validated": tuned.held_out}
    final = copy(estimator)
    final.intercept_ = final.intercept_ + shifts.model
    if plan.classes and plan.encoder is not None:
        final.classes_ = plan.data.target.own_classes(final.classes_)

    model = _for_the_table(final, plan, options.log_target)
    if tuned.error_sample is not None:
        model.errors_ = tuned.error_sample.errors(model[0])
    effects = effects_to_report(plan, more.get("_lines"), notes)

    k = np.argmax(tuning.grid == tuning.chosen)
    return Analysis(
        model=model,
        tuning=tuning,
        notes=notes,
        score=Score(tuning.scoring, float(tuning.mean[k]), float(tuning.se[k])),
        baseline=tuned.baseline,
        metrics={name: float(curve[k]) for name, curve in tuning.metrics.items()},
        nested=tuned.evidence.score if options.nested else None,
        test=test,
        gap=float(np.max(estimator.gap_)),
        _plan=plan.with_options(options),
        _coefficients=Coefficients.of(final, plan),
        _held_out=held_out,
        _effects=effects,
        _verdict=tuned.verdict,
        _is_still_improving=tuned.is_still_improving,
        **more,
    )


def _shifts_to_mean(plan: Plan, estimator: Any, held_out: HeldOut | None) -> Shifts:
    """Return what raises the model, and the constant, to the mean under ``--log-target``."""
    if not plan.recipe.predicts_mean_of_log:
        return Shifts()
    if held_out is not None:
        return held_out.shifts_from()
    from regtune.workflow.cluster import shift_to_mean_on_cluster

    return Shifts(model=shift_to_mean_on_cluster(plan, estimator))


def _as_validated(options: Options, winner: Candidate) -> Options:
    settled = winner.options
    if isinstance(options.folds, str):  # Folds may have taken the place of a leave-one-out.
        options = replace(options, cv=settled.cv)
    if settled.repeats > 1:
        options = replace(options, repeats=settled.repeats)
    return options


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


def _in_the_users_terms(tuning: Tuning, plan: Plan) -> Tuning:
    """With the user's strengths and the features' names, and with models that take the table."""
    parts = {field.name: getattr(tuning.path, field.name) for field in fields(Path)}
    parts["grid"] = tuning.path.grid / plan.unit
    parts["_estimator"] = _for_the_table(tuning.path._estimator, plan)
    parts["_names"] = distinct_names([name for _, name in plan.features()])
    parts["_library"] = plan.library
    return replace(
        tuning,
        _library=plan.library,
        path=_RescaledPath(**parts, _unit=plan.unit),
        estimator=_for_the_table(tuning.estimator, plan),
        **{k: getattr(tuning, k) / plan.unit for k in ("grid", "best", "one_se", "chosen")},
    )
