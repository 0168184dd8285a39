"""Simulated treatments among as many controls as rows, for the coverage of `infer`."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

import regtune
from regtune.evaluation.effects import RESIDUAL_CONFOUNDING


class Design(NamedTuple):
    """The first controls move the outcome by `on_outcome`, and the treatment by `on_treatment`."""

    on_outcome: list[float]
    on_treatment: list[float]
    #: Between neighbouring controls, and between any two.
    autocorrelation: float = 0.0
    correlation: float = 0.0
    is_binary: bool = False


_DECAYING = [1 / j**2 for j in range(1, 101)]
DESIGNS = {
    "no confounder": Design([], []),
    "5 confounders": Design([0.5] * 5, [0.5] * 5),
    "the same, with a binary treatment": Design([0.5] * 5, [0.5] * 5, is_binary=True),
    "the same, with all controls correlated": Design([0.5] * 5, [0.5] * 5, correlation=0.3),
    "5 that hardly move the outcome": Design([0.2] * 5, [0.7] * 5),
    "effects that fall as 1 / j²": Design(_DECAYING, _DECAYING, autocorrelation=0.5),
    "10 moderate confounders": Design([0.3] * 10, [0.3] * 10),
    "100 faint confounders": Design([0.1] * 100, [0.1] * 100),
}


class Outcome(NamedTuple):
    estimator: Any
    effect: float
    #: A factor on the controls' effects, which keeps exp f within what real data show.
    scale: float


OUTCOMES = {
    "least squares": Outcome(regtune.Lasso(), 0.5, 1.0),
    "logistic": Outcome(regtune.LogisticRegression(), 0.5, 0.6),
    "Poisson": Outcome(regtune.PoissonRegressor(), 0.3, 0.5),
    "Cox": Outcome(regtune.CoxRegression(), 0.5, 0.6),
}


def simulate(design: Design, model: str, n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return X, whose first column is the treatment, and y."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_rows))
    for j in range(1, n_rows if design.autocorrelation else 0):
        own = np.sqrt(1 - design.autocorrelation**2)
        X[:, j] = design.autocorrelation * X[:, j - 1] + own * X[:, j]
    common = random.normal(size=(n_rows, 1))
    X = np.sqrt(1 - design.correlation) * X + np.sqrt(design.correlation) * common
    confounders = X[:, : len(design.on_outcome)]
    treatment = confounders @ design.on_treatment + random.normal(size=n_rows)
    if design.is_binary:
        treatment = 1.0 * (treatment > 0)
    _, effect, scale = OUTCOMES[model]
    f = effect * treatment + scale * confounders @ design.on_outcome
    return np.column_stack([treatment, X]), _draw(model, f, random)


def _draw(model: str, f: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if model == "least squares":
        return f + random.normal(size=len(f))
    if model == "logistic":
        return random.random(len(f)) < expit(f)
    if model == "Poisson":
        return random.poisson(np.exp(f))
    time = random.exponential(np.exp(-f))
    censoring = random.exponential(2, len(f))
    return np.column_stack([np.minimum(time, censoring), time < censoring])


class Shares(NamedTuple):
    """Of the 95% intervals: those that hold the true effect, and those with a note of bias."""

    covered: float
    noted: float


def coverage(design: Design, model: str, n_rows: int, seeds: range) -> Shares:
    estimator, effect, _ = OUTCOMES[model]
    results = []
    for seed in seeds:
        found = regtune.infer(estimator, *simulate(design, model, n_rows, seed), columns=0)
        lower, upper = found.interval[0]
        results.append((lower <= effect <= upper, RESIDUAL_CONFOUNDING in found.notes))
    return Shares(*np.mean(results, axis=0))
