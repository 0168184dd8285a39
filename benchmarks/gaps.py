"""The relative duality gap (P − D) / P of each fit that a contender exposes.

The dual point that a fit's own gradient gives is only first-order accurate under L1, and the hinge
has no gradient. So all the contenders at a grid value share one dual point, made from a tight
reference fit. regtune supplies that fit, but is not trusted: `duality` makes the point feasible and
evaluates it. A contender that penalizes the intercept is held to that objective.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import regtune
from benchmarks.contenders.regtune import estimator
from benchmarks.duality import Objective
from benchmarks.job import Answer, Job

REFERENCE_TOL = 1e-14


def gaps(job: Job, answers: Mapping[str, Answer]) -> dict[str, np.ndarray]:
    """For each contender, the gap at each of its values: the worst over the classes."""
    found = {name: np.empty(0) for name in answers}
    for penalized in (False, True):
        alike = {
            name: answer
            for name, answer in answers.items()
            if answer.penalize_intercept == penalized and np.size(answer.values)
        }
        if not alike:
            continue
        problem = replace(job, penalize_intercept=penalized)
        values = np.unique(np.concatenate([answer.values for answer in alike.values()]))
        reference = _reference(problem, values)
        bounds = _evaluate(Objective.lower_bound, problem, reference)
        bound_at = dict(zip(reference.values, bounds, strict=True))
        for name, answer in alike.items():
            primal = _evaluate(Objective.primal, problem, answer)
            dual = np.array([bound_at[value] for value in answer.values])
            found[name] = ((primal - dual) / primal).max(axis=1)
    return found


def _reference(job: Job, values: np.ndarray) -> Answer:
    model = estimator(job).set_params(tol=REFERENCE_TOL)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        path = regtune.fit_path(model, job.X, job.y, grid=values)
    return Answer(np.nan, path.grid, path.coef, path.intercept)


def _evaluate(function: Callable[..., float], job: Job, fits: Answer) -> np.ndarray:
    """Apply a method of `Objective` to every fit: an array of values × outputs."""
    objectives = [
        Objective(job.X, y, job.loss, job.penalty, job.penalize_intercept) for y in _targets(job)
    ]
    Cs = job.as_C(np.asarray(fits.values))
    coef = np.reshape(fits.coef, (len(Cs), len(objectives), -1))
    intercept = np.reshape(fits.intercept, (len(Cs), len(objectives)))
    return np.array(
        [
            [function(one, C, coef[k, j], intercept[k, j]) for j, one in enumerate(objectives)]
            for k, C in enumerate(Cs)
        ]
    )


def _targets(job: Job) -> list[np.ndarray]:
    if job.loss == "squared":
        return [job.y]
    classes = np.unique(job.y)
    positives = classes[1:] if len(classes) == 2 else classes
    return [np.where(job.y == label, 1.0, -1.0) for label in positives]
