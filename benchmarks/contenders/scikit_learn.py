"""scikit-learn's tuned class where it has one, else `GridSearchCV`. Only the last fit is kept."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.linear_model import LassoCV, LogisticRegressionCV, QuantileRegressor, RidgeCV
from sklearn.model_selection import GridSearchCV, PredefinedSplit, ShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

from benchmarks.defaults import CALLS
from benchmarks.job import Answer, Job

VERSION = sklearn.__version__


def prepare(job: Job) -> Callable[[], Answer]:
    if job.study:
        return lambda: _study(job, **job.study)
    searches = {"squared": _regression, "logistic": _logistic, "quantile": _median}
    search = _default if job.default_call else searches.get(job.loss, _svm)
    return lambda: search(job)


def _default(job: Job) -> Answer:
    tuned = clone(CALLS[job.default_call].counterpart).fit(job.X, job.y)
    model = getattr(tuned, "best_estimator_", tuned)
    if isinstance(model, Pipeline):  # A scaler, which is folded into the coefficients.
        scaler, last = model
        coef = last.coef_ / scaler.scale_
        return Answer(np.nan, coef=coef, intercept=last.intercept_ - coef @ scaler.mean_)
    return Answer(np.nan, coef=model.coef_, intercept=model.intercept_)


def _regression(job: Job) -> Answer:
    cv = None if job.folds is None else PredefinedSplit(job.folds)
    tuned = LassoCV if job.l1_ratio else RidgeCV
    model = tuned(alphas=job.grid, cv=cv).fit(job.X, job.y)
    return _answer(model.alpha_, model)


def _logistic(job: Job) -> Answer:
    model = LogisticRegressionCV(Cs=job.grid, cv=PredefinedSplit(job.folds), scoring="neg_log_loss")
    model.fit(job.X, job.y)
    return _answer(np.ravel(model.C_)[0], model)


def _median(job: Job) -> Answer:
    grid, cv = {"alpha": job.grid}, PredefinedSplit(job.folds)
    search = GridSearchCV(QuantileRegressor(), grid, cv=cv, scoring="neg_mean_absolute_error")
    search.fit(job.X, job.y)
    return _answer(search.best_params_["alpha"], search.best_estimator_)


def _svm(job: Job) -> Answer:
    svm = LinearSVC(penalty="l1" if job.l1_ratio else "l2", loss=job.loss, random_state=0)
    search = GridSearchCV(svm, {"C": job.grid}, cv=PredefinedSplit(job.folds)).fit(job.X, job.y)
    return _answer(search.best_params_["C"], search.best_estimator_)


def _study(job: Job, fractions: list[float], **splitting: Any) -> Answer:
    # The study is usually run at this tolerance, which is looser and quicker than the default.
    svm = LinearSVC(penalty="l1" if job.l1_ratio else "l2", loss=job.loss, tol=1e-3, random_state=0)
    carried = []
    for fraction in fractions:
        cv = ShuffleSplit(train_size=fraction, **splitting)
        search = GridSearchCV(svm, {"C": job.grid}, cv=cv, refit=False).fit(job.X, job.y)
        carried.append(search.best_params_["C"] * fraction**job.size_exponent)
    C = np.mean(carried)
    return _answer(C, svm.set_params(C=C).fit(job.X, job.y))


def _answer(value: float, model: Any) -> Answer:
    penalize_intercept = isinstance(model, LinearSVC)
    return Answer(value, [value], model.coef_, model.intercept_, penalize_intercept)
