"""Predictions for rows that the model did not see, and how good they are in plain terms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from regtune.tables import Dataset
from regtune.tables.wording import quoted
from regtune.workflow.display import Section, number
from regtune.workflow.recipe import CONCORDANCE

_MOST_CLASSES = 20


class Measure(NamedTuple):
    model: float
    constant: float
    #: Whether it reads best as a percentage.
    is_share: bool = False

    def describe(self) -> list[str]:
        values = self.model, self.constant
        return [f"{value:z.1%}" if self.is_share else number(value) for value in values]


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
    #: Taken fold by fold, as a score must be where the folds' f have no common level.
    scores: dict[str, float]

    @property
    def actual(self) -> np.ndarray:
        return np.exp(self.data.y) if self.is_logarithm else self.data.y

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.f)) if self.data.weights is None else self.data.weights

    @np.errstate(over="ignore")
    def predicted(self, f: np.ndarray | None = None) -> np.ndarray:
        values = self.estimator._predict_from(self.f if f is None else f)
        return np.exp(values) if self.is_logarithm else np.asarray(values)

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
        return Measure(measure(self.predicted()), measure(self.predicted(self.constant)), is_share)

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
    y, weights, classes = held.actual, held.weights, held.estimator.classes_.tolist()
    members = {k: y == label for k, label in enumerate(classes) if weights[y == label].any()}
    found = {"accuracy": held.both(lambda p: held.average(p == y), True)}
    # Beyond two classes, a score means something only beside the other classes' scores.
    f = np.hstack([-held.f, held.f]) if len(classes) == 2 else held.f
    if len(classes) > 2 and hasattr(held.estimator, "predict_proba"):
        f = f - np.logaddexp.reduce(f, axis=1, keepdims=True)
    if len(members) > 1:
        areas = [roc_auc_score(v, f[:, k], sample_weight=weights) for k, v in members.items()]
        found["AUC"] = Measure(float(np.mean(areas)), 0.5, True)
    for k in sorted(sorted(members, key=lambda k: -weights[members[k]].sum())[:_MOST_CLASSES]):

        def recall(predicted: np.ndarray, rows: np.ndarray = members[k]) -> float:
            return float(np.average((predicted == y)[rows], weights=weights[rows]))

        found[f"recall of {quoted(classes[k])}"] = held.both(recall, True)
    return found


def _coverage(held: HeldOut) -> dict[str, Measure]:
    return {"rows at or below": held.both(lambda p: held.average(held.actual <= p), True)}


def _concordance(held: HeldOut) -> dict[str, Measure]:
    return {CONCORDANCE: Measure(held.scores[CONCORDANCE], 0.5, True)}


_MEASURES = {
    "errors": _errors,
    "classes": _classes,
    "coverage": _coverage,
    "concordance": _concordance,
}
