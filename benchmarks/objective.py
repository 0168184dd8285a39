"""Each job's objective in plain NumPy, sharing no code with regtune.

A ratio of times means something only if both sides solve one problem. This shows that they do, and
how far from the optimum a peer stops.
"""

import numpy as np
from scipy import sparse, special

from benchmarks.job import Answer, Job


def objectives(job: Job, fits: Answer) -> np.ndarray:
    """The mean loss plus the penalty, for each of the fits."""
    n_values, n_columns = len(fits.values), job.X.shape[1]
    coefs = np.reshape(fits.coef, (n_values, -1, n_columns))
    intercepts = np.reshape(fits.intercept, (n_values, -1))
    scale = _deviations(job.X) if job.standardize else 1
    losses, sizes = [], []
    for coef, intercept in zip(coefs, intercepts, strict=True):
        losses.append(_loss(job, job.X @ coef.T + intercept))
        penalized = coef * scale
        if fits.penalize_intercept:
            penalized = np.column_stack([penalized, intercept])
        sizes.append(_penalty(job, penalized))
    return (np.array(losses) + np.array(sizes) / job.as_C(np.asarray(fits.values))) / len(job.y)


def _loss(job: Job, f: np.ndarray) -> float:
    """The sum over the rows, where `f` is rows × outputs. It is never negative."""
    if job.loss == "cox":
        return _breslow(*job.y.T, f[:, 0])
    y = job.y[:, None]
    if job.loss == "squared":
        return np.sum((y - f) ** 2) / 2
    if job.loss == "poisson":
        return special.kl_div(y, np.exp(f)).sum()
    if job.loss == "tweedie":
        p = job.parameters["power"]
        least = y ** (2 - p) / ((1 - p) * (2 - p))
        return np.sum(least - y * np.exp((1 - p) * f) / (1 - p) + np.exp((2 - p) * f) / (2 - p))
    if job.loss == "quantile":
        return np.abs(y - f).sum() / 2
    classes = np.unique(y)
    is_member = y == classes[-f.shape[1] :]
    if job.loss == "multinomial":
        return -special.log_softmax(f, axis=1)[is_member].sum()
    margin = np.where(is_member, f, -f)
    if job.loss == "logistic":
        return np.logaddexp(0, -margin).sum()
    return np.sum(np.maximum(1 - margin, 0) ** {"hinge": 1, "squared_hinge": 2}[job.loss])


def _breslow(time: np.ndarray, event: np.ndarray, f: np.ndarray) -> float:
    order = np.argsort(time)
    log_at_risk = np.logaddexp.accumulate(f[order][::-1])[::-1]
    return event @ (log_at_risk[np.searchsorted(time[order], time)] - f)


def _penalty(job: Job, coef: np.ndarray) -> float:
    groups = job.parameters.get("feature_groups", np.arange(coef.shape[1]))
    l1 = sum(np.sqrt(np.bincount(groups, row**2) * np.bincount(groups)).sum() for row in coef)
    return job.l1_ratio * l1 + (1 - job.l1_ratio) * np.sum(coef**2) / 2


def _deviations(X: np.ndarray) -> np.ndarray:
    if not sparse.issparse(X):
        return X.std(axis=0)
    return np.sqrt(np.ravel(X.power(2).mean(axis=0)) - np.ravel(X.mean(axis=0)) ** 2)
