"""Predictions for rows that the model did not see."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from regtune.tables import Dataset
from regtune.tables.logtarget import shift_to_mean
from regtune.workflow.display import number
from regtune.workflow.plan import Plan

#: A target that is never negative is a count or an amount if it reaches 0, or is as skewed as this.
_SKEWED = 1.0


class Measure(NamedTuple):
    model: float
    constant: float
    #: Whether it is at most 1, and reads best as a percentage.
    is_share: bool = False
    #: Under an order of time, the score of each row's last known value.
    last_known: float = np.nan
    #: The model's 95% interval.
    lower: float = np.nan
    upper: float = np.nan

    def as_json(self) -> dict[str, float]:
        known = {name: getattr(self, name) for name in ("model", "constant", "lower", "upper")}
        return known if np.isnan(self.last_known) else known | {"last_known": self.last_known}

    def text(self, value: float) -> str:
        if np.isnan(value):
            return ""
        return f"{value:z.1%}" if self.is_share else number(value)


class Shifts(NamedTuple):
    """What takes f from the mean logarithm to that of the mean: a number, or one for each row."""

    model: Any = 0.0
    constant: Any = 0.0


_NO_SHIFTS = Shifts()


@dataclass(frozen=True)
class HeldOut:
    """`f` and `constant` are (rows, outputs): the model's linear scores, and the baseline's."""

    is_logarithm: bool
    #: The sets of measures that apply.
    names: tuple[str, ...]
    #: Which rows these are, as the end of a sentence.
    source: str
    data: Dataset
    f: np.ndarray
    constant: np.ndarray
    #: It knows what to make of f.
    estimator: Any
    #: Each row's fold, if they were predicted by several fits.
    folds: np.ndarray | None = None
    shifts: Shifts = _NO_SHIFTS
    #: For survival: the time at which it is judged, and the risk of an event by then, as
    #: (rows, the model and the constant).
    horizon: float | None = None
    risks: np.ndarray | None = None
    #: For the survival of test rows: the rows that give the baseline hazard.
    training: "HeldOut | None" = None

    @classmethod
    def of(cls, plan: Plan, *parts: Any) -> Self:
        return cls(plan.options.log_target, _sets_of_measures(plan), *parts)

    @property
    def actual(self) -> np.ndarray:
        return np.exp(self.data.y) if self.is_logarithm else self.data.y

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.f)) if self.data.weights is None else self.data.weights

    def weighing(self, rows: np.ndarray) -> Self:
        """Return it with no weight on the other rows."""
        return replace(self, data=replace(self.data, weights=self.weights * rows))

    @np.errstate(over="ignore")
    def predicted(self, by_constant: bool = False) -> np.ndarray:
        values = self.estimator._predict_from(self.constant if by_constant else self.f)
        if self.is_logarithm:
            return np.exp(values + (self.shifts.constant if by_constant else self.shifts.model))
        return np.asarray(values)

    def shifts_from(self, rows: Any = slice(None)) -> Shifts:
        """Return the `shifts` that the errors of these rows call for."""
        y = self.data.y[rows]
        weights = self.weights[rows]
        return Shifts(*(shift_to_mean(y, f[rows, 0], weights) for f in (self.f, self.constant)))

    def aimed_at_the_mean(self) -> Self:
        """Return it with each fold shifted as the errors of the other folds call for."""
        model, constant = np.zeros((2, len(self.f)))
        for is_own in self.each_fold():
            others = is_own if is_own.all() else ~is_own
            model[is_own], constant[is_own] = self.shifts_from(others)
        return replace(self, shifts=Shifts(model, constant))

    def average(self, values: np.ndarray) -> float:
        return float(values @ self.weights / self.weights.sum())

    def scored(self, measure: Callable[[np.ndarray], float], is_share: bool = False) -> Measure:
        """Apply a function of the predictions to the model's and to each baseline's."""
        constant = measure(self.predicted(by_constant=True))
        found = Measure(measure(self.predicted()), constant, is_share)
        if (last := self.data.last_known) is None:
            return found
        return found._replace(last_known=measure(np.exp(last) if self.is_logarithm else last))

    def ranked(self, score: Callable[[np.ndarray], Any]) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, (folds, 2), and the weights of the folds that have pairs to rank.

        Pooled, a difference between the folds' levels, as over time, would pass for skill.
        """
        scores = np.array([score(is_own) for is_own in self.each_fold()])
        weights = np.array([self.weights[is_own].sum() for is_own in self.each_fold()])
        has_pairs = ~np.isnan(scores).any(axis=1)
        return scores[has_pairs], weights[has_pairs]

    def percentiles(self) -> np.ndarray:
        """Return each row's place in its fold by the first output, which pools as f does not."""
        places = np.empty(len(self.f))
        for is_own in self.each_fold():
            places[is_own] = (pl.Series(self.f[is_own, 0]).rank().to_numpy() - 0.5) / is_own.sum()
        return places

    def centred_scores(self) -> np.ndarray:
        """Return what the columns add to the first output, less its mean in each fold."""
        scores = self.f[:, 0] - (0.0 if self.data.offsets is None else self.data.offsets)
        for is_own in self.each_fold():
            scores[is_own] -= scores[is_own].mean()
        return scores

    def each_fold(self) -> Iterator[np.ndarray]:
        folds = np.zeros(len(self.f)) if self.folds is None else self.folds
        return (folds == fold for fold in np.unique(folds))

    def table(self) -> dict[str, Any]:
        labels = [f"f_{c}" for c in self.estimator.classes_] if self.f.shape[1] > 1 else ["f"]
        known = {"line": self.data.lines, "actual": self.actual, "predicted": self.predicted()}
        return known | dict(zip(labels, self.f.T, strict=True))


def _sets_of_measures(plan: Plan) -> tuple[str, ...]:
    kind = plan.recipe.kind
    if plan.classes:
        gives_risks = len(plan.classes) == 2 and plan.recipe.has_probabilities
        return ("classes", "risks") if gives_risks else ("classes",)
    if kind.has_events or kind.is_robust:
        return kind.measures
    y = np.exp(plan.data.y) if plan.options.log_target else plan.data.y
    is_amount = y.min() == 0 or (y.min() > 0 and skewness(y, plan.data.weights) > _SKEWED)
    return (*kind.measures, "amounts") if kind.ratio or is_amount else kind.measures


def skewness(y: np.ndarray, weights: np.ndarray | None) -> float:
    deviations = (y - np.average(y, weights=weights)) / np.abs(y).max()
    second, third = (np.average(deviations**power, weights=weights) for power in (2, 3))
    return float(third / second**1.5) if second else 0.0
