"""From a table to a tuned model."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import regtune
from regtune.estimators.pipelines import last_step
from regtune.persistence import save
from regtune.tables.assembly import assemble
from regtune.workflow.analysis import Analysis
from regtune.workflow.coefficients import Coefficients
from regtune.workflow.display import noting
from regtune.workflow.options import Options
from regtune.workflow.plan import Plan, check_paths, make_plan, path_of, read_rows
from regtune.workflow.scores import baseline_score, nested_score, score_test_file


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
        ``cv=10``. `test` may be a frame and `grid` a list. ``progress=True`` shows a bar.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> analysis = fit("sample:diabetes", "progression", model="ridge")
    >>> analysis.coefficients()["feature"].to_list()[:2]
    ['bmi', 's5']
    """
    settings = Options.of(target=target, model=model, **options)
    check_paths(data, settings)
    with noting(also_shown=ConvergenceWarning) as notes:
        if settings.cluster is None:
            plan = make_plan(data, read_rows(data, settings, notes), settings, notes)
            analysis = _analyze(plan, notes)
        else:
            from regtune.workflow.cluster import plan_on_cluster

            with plan_on_cluster(path_of(data), settings, notes) as plan:
                analysis = _analyze(plan, notes)
        notes += analysis._advice()
        analysis._page().write(settings.report, settings.figures, settings.progress)
        if settings.out is not None:
            save(analysis.model, settings.out)
    return analysis


def _analyze(plan: Plan, notes: list[str]) -> Analysis:
    data, options = plan.data, plan.options
    with noting(only=regtune.GridEdgeWarning) as at_edge:  # Those speak in the estimator's unit.
        tuning = regtune.tune(plan.estimator, plan.X, data.y, **plan.tuning_keywords())
    strengths = {k: getattr(tuning, k) / plan.unit for k in ("grid", "best", "one_se", "chosen")}
    tuning = replace(tuning, scoring=options.scoring or tuning.scoring, **strengths)
    if at_edge:
        notes.append(
            f"The best {tuning.parameter}, {tuning.best:.4g}, is at an end of the grid, where the "
            "score is still improving; try a --grid that reaches beyond it."
        )
    estimator = copy(last_step(tuning.estimator))
    if plan.recipe.kind.parameter is None and plan.matrix is not None:
        estimator = regtune.LinearRegression(standardize=estimator.standardize)
        estimator.fit(plan.matrix, data.y, sample_weight=data.weights)
    # The encoder finds the columns, and hands on a bare matrix.
    vars(estimator).pop("feature_names_in_", None)
    parts: dict[str, Any] = {"encoder": plan.encoder, "origin": data.origin}
    test = {}
    if options.test is not None:
        test = score_test_file(plan, assemble(estimator, **parts), tuning.scoring, notes)
    return Analysis(
        model=assemble(estimator, **parts, log_target=options.log_target),
        tuning=tuning,
        notes=notes,
        baseline=baseline_score(plan, tuning.scoring),
        nested=nested_score(plan, options.nested, tuning.scoring) if options.nested else None,
        test=test,
        gap=float(np.max(estimator.gap_)),
        _plan=plan,
        _coefficients=Coefficients.of(estimator, plan),
    )
