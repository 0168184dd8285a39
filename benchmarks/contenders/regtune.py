"""regtune at its default tolerance."""

import time
from collections.abc import Callable
from typing import Any

from numba.core import event
from sklearn.model_selection import PredefinedSplit

import regtune
from benchmarks import contenders
from benchmarks.defaults import CALLS
from benchmarks.job import Answer, Job

VERSION = regtune.__version__
# The first fit loads Numba, as importing a peer loads its libraries. "Start-up" times that.
regtune.Lasso().fit([[0.0], [1.0]], [0.0, 9.0])


def estimator(job: Job) -> Any:
    """The estimator whose objective is the job's."""
    ratio = {"l1_ratio": job.l1_ratio}
    svm = {"loss": job.loss, "penalize_intercept": job.penalize_intercept}
    squared = {0: ("Ridge", {}), 1: ("Lasso", {})}.get(job.l1_ratio, ("ElasticNet", ratio))
    name, parameters = {
        "squared": squared,
        "logistic": ("LogisticRegression", ratio),
        "multinomial": ("LogisticRegression", ratio),
        "poisson": ("PoissonRegressor", ratio),
        "tweedie": ("TweedieRegressor", ratio),
        "cox": ("CoxRegression", ratio),
        "quantile": ("QuantileRegressor", ratio),
        "epsilon_insensitive": ("LinearSVR", svm),
        "squared_epsilon_insensitive": ("LinearSVR", svm),
    }.get(job.loss, ("LinearSVC", svm | {"penalty": "l1" if job.l1_ratio else "l2"}))
    return getattr(regtune, name)(**parameters, **job.parameters, standardize=job.standardize)


def prepare(job: Job, **options: Any) -> Callable[[], Answer]:
    model = estimator(job)
    options = {"grid": job.grid, "size_exponent": job.size_exponent, "n_jobs": 1} | options

    def default() -> Answer:
        call = CALLS[job.default_call]
        twin = getattr(regtune, call.twin)(**call.arguments).fit(job.X, job.y)
        chosen = twin.tuning_.chosen
        return Answer(chosen, [chosen], twin.coef_, twin.intercept_, max_gap=twin.tuning_.max_gap)

    def study() -> Answer:
        result = regtune.scaling_study(model, job.X, job.y, **options, **job.study)
        C, final = result.recommended, result.estimator
        return Answer(C, [C], final.coef_, final.intercept_, job.penalize_intercept, result.max_gap)

    def tune() -> Answer:
        cv = "loo" if job.folds is None else PredefinedSplit(job.folds)
        result = regtune.tune(model, job.X, job.y, cv=cv, **options)
        fits = result.grid, result.path.coef, result.path.intercept
        return Answer(result.chosen, *fits, job.penalize_intercept, result.max_gap)

    return default if job.default_call else study if job.study else tune


def clocked(run: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> tuple:
    """The peers come compiled, so a run that had to compile kernels is made again."""
    with event.install_recorder("numba:compile") as compilations:
        first = contenders.clocked(run, clock)
    return contenders.clocked(run, clock) if compilations.buffer else first
