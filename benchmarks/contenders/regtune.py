"""regtune at its default tolerance."""

from collections.abc import Callable
from typing import Any

from sklearn.model_selection import PredefinedSplit

import regtune
from benchmarks.job import Answer, Job

VERSION = regtune.__version__


def estimator(job: Job) -> Any:
    """The estimator whose objective is the job's."""
    if job.loss == "squared":
        return regtune.Lasso() if job.penalty == "l1" else regtune.Ridge()
    if job.loss == "logistic":
        return regtune.LogisticRegression(l1_ratio=float(job.penalty == "l1"))
    return regtune.LinearSVC(
        penalty=job.penalty, loss=job.loss, penalize_intercept=job.penalize_intercept
    )


def prepare(job: Job, n_jobs: int = 1) -> Callable[[], Answer]:
    model = estimator(job)
    options = {"grid": job.grid, "size_exponent": job.size_exponent, "n_jobs": n_jobs}

    def study() -> Answer:
        result = regtune.scaling_study(model, job.X, job.y, **options, **job.study)
        C, final = result.recommended, result.estimator
        return Answer(C, [C], final.coef_, final.intercept_, job.penalize_intercept)

    def tune() -> Answer:
        cv = "loo" if job.folds is None else PredefinedSplit(job.folds)
        result = regtune.tune(model, job.X, job.y, cv=cv, **options)
        path = result.path
        return Answer(result.chosen, path.grid, path.coef, path.intercept, job.penalize_intercept)

    return study if job.study else tune
