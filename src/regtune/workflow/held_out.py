"""Predictions for rows that the model did not see, and how good they are in plain terms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from regtune.common.wording import quoted
from regtune.families.cox import concordance
from regtune.selection.metrics import BINARY_METRICS
from regtune.selection.rules import mean_and_se
from regtune.tables import Dataset
from regtune.tables.logtarget import shift_to_mean
from regtune.workflow.display import Section, number
from regtune.workflow.plan import Plan
from regtune.workflow.recipe import CONCORDANCE

#: Of the target's spread. A quantile of counts lies on one of them, to the solver's precision.
_TIE = 1e-4
_MOST_CLASSES = 20


class Measure(NamedTuple):
    model: float
    constant: float
    #: Whether it reads best as a percentage.
    is_share: bool = False

    def describe(self) -> list[str]:
        values = self.model, self.constant
        return [f"{value:z.1%}" if self.is_share else number(value) for value in values]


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

    @classmethod
    def of(cls, plan: Plan, *parts: Any) -> Self:
        names = ("classes",) if plan.classes else plan.recipe.kind.measures
        return cls(plan.options.log_target, names, *parts)

    @property
    def actual(self) -> np.ndarray:
        return np.exp(self.data.y) if self.is_logarithm else self.data.y

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.f)) if self.data.weights is None else self.data.weights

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
        for is_own in self._each_fold():
            others = is_own if is_own.all() else ~is_own
            model[is_own], constant[is_own] = self.shifts_from(others)
        return replace(self, shifts=Shifts(model, constant))

    def average(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """Those that are defined on these rows."""
        with np.errstate(all="ignore"):
            found = {k: v for name in self.names for k, v in _MEASURES[name](self).items()}
        return {name: measure for name, measure in found.items() if np.isfinite(measure.model)}

    def both(self, measure: Callable[[np.ndarray], float], is_share: bool = False) -> Measure:
        """Apply a function of the predictions to the model's and to the constant's."""
        constant = self.predicted(by_constant=True)
        return Measure(measure(self.predicted()), measure(constant), is_share)

    def ranked(self, score: Callable[[np.ndarray], Any]) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, (folds, 2), and the weights of the folds that have pairs to rank.

        Pooled, a difference between the folds' levels, as over time, would pass for skill.
        """
        scores = np.array([score(is_own) for is_own in self._each_fold()])
        weights = np.array([self.weights[is_own].sum() for is_own in self._each_fold()])
        has_pairs = ~np.isnan(scores).any(axis=1)
        return scores[has_pairs], weights[has_pairs]

    @cached_property
    def ranking(self) -> tuple[np.ndarray, np.ndarray]:
        """The AUC or the concordance, as `ranked` gives it."""
        return _areas(self) if "classes" in self.names else _concordances(self)

    def gain_in_ranking(self) -> tuple[float, float]:
        """Return the gain on the constant in AUC or concordance, and its standard error."""
        scores, weights = self.ranking
        if not len(scores):
            return np.nan, np.nan
        gain, se = mean_and_se(scores[:, 0] - scores[:, 1], weights, 0.0)
        return float(gain), float(se)

    def percentiles(self) -> np.ndarray:
        """Return each row's place in its fold by the first output, which pools as f does not."""
        places = np.empty(len(self.f))
        for is_own in self._each_fold():
            places[is_own] = (pl.Series(self.f[is_own, 0]).rank().to_numpy() - 0.5) / is_own.sum()
        return places

    def _each_fold(self) -> Iterator[np.ndarray]:
        folds = np.zeros(len(self.f)) if self.folds is None else self.folds
        return (folds == fold for fold in np.unique(folds))

    def table(self) -> dict[str, Any]:
        labels = [f"f_{c}" for c in self.estimator.classes_] if self.f.shape[1] > 1 else ["f"]
        known = {"line": self.data.lines, "actual": self.actual, "predicted": self.predicted()}
        return known | dict(zip(labels, self.f.T, strict=True))

    def section(self) -> Section:
        rows = [(name, *measure.describe()) for name, measure in self.measures.items()]
        return Section(f"On {self.source}", rows, ("", "model", "constant"))


def _errors(held: HeldOut) -> dict[str, Measure]:
    y = held.actual
    variance = held.average((y - held.average(y)) ** 2) or np.nan
    return {
        "RMSE": held.both(lambda p: held.average((y - p) ** 2) ** 0.5),
        "MAE": held.both(lambda p: held.average(np.abs(y - p))),
        "R²": held.both(lambda p: 1 - held.average((y - p) ** 2) / variance, True),
    }


def _classes(held: HeldOut) -> dict[str, Measure]:
    y = held.actual
    weights = held.weights
    classes = held.estimator.classes_.tolist()
    members = {k: y == label for k, label in enumerate(classes) if weights[y == label].any()}
    found = {"accuracy": held.both(lambda p: held.average(p == y), True)}
    found["AUC"] = _mean_of(*held.ranking)
    for k in sorted(sorted(members, key=lambda k: -weights[members[k]].sum())[:_MOST_CLASSES]):

        def recall(predicted: np.ndarray, rows: np.ndarray = members[k]) -> float:
            return float(np.average((predicted == y)[rows], weights=weights[rows]))

        found[f"recall of {quoted(classes[k])}"] = held.both(recall, True)
    return found


def _areas(held: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    """Under the ROC curve; beyond two classes, the mean for each against the rest."""
    classes = held.estimator.classes_
    f = np.stack([held.f, held.constant], axis=1)
    # A score then means something only beside the other classes' scores.
    if len(classes) > 2 and hasattr(held.estimator, "predict_proba"):
        f = f - np.logaddexp.reduce(f, axis=2, keepdims=True)

    def mean_area(rows: np.ndarray) -> Any:
        y = held.actual[rows]
        own = f[rows]
        weights = held.weights[rows]
        areas = [
            BINARY_METRICS["roc_auc"].of(y == label, own[:, :, [k]], weights)[:, 0]
            for k, label in enumerate(classes[-f.shape[2] :].tolist())
            if weights[y == label].any() and weights[y != label].any()
        ]
        return np.mean(areas, axis=0) if areas else [np.nan, np.nan]

    return held.ranked(mean_area)


def _coverage(held: HeldOut) -> dict[str, Measure]:
    y = held.actual
    rounding = _TIE * held.average(np.abs(y - np.median(y)))
    return {"rows at or below": held.both(lambda p: held.average(y <= p + rounding), True)}


def _concordance(held: HeldOut) -> dict[str, Measure]:
    return {CONCORDANCE: _mean_of(*held.ranking)}


def _concordances(held: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    data = held.data
    zeros = np.zeros(len(held.f))
    strata = zeros if data.strata is None else np.unique(data.strata, return_inverse=True)[1]
    time, event = data.targets.T
    outcomes = np.column_stack([event, time, zeros - np.inf, strata])

    def index(rows: np.ndarray) -> list[float]:
        scores = held.f[rows, 0], held.constant[rows, 0]
        return [concordance(outcomes[rows], held.weights[rows], f) for f in scores]

    return held.ranked(index)


def _mean_of(scores: np.ndarray, weights: np.ndarray) -> Measure:
    model, constant = (weights @ scores / weights.sum()).tolist()
    return Measure(model, constant, True)


_MEASURES = {
    "errors": _errors,
    "classes": _classes,
    "coverage": _coverage,
    "concordance": _concordance,
}
