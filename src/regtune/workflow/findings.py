"""What a fit has found. The advice, the summary and the figures read it; `Analysis` adds them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from regtune.estimators.inference import Inference
from regtune.tables.values import Values
from regtune.tuning.result import Tuning
from regtune.workflow.calibration import deciles
from regtune.workflow.coefficients import Coefficients
from regtune.workflow.contest import Outcome
from regtune.workflow.held_out import HeldOut, Measure
from regtune.workflow.measures import measures_of
from regtune.workflow.plan import Plan
from regtune.workflow.scores import Score, Verdict


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    model: Any
    tuning: Tuning
    notes: list[str]
    score: Score
    baseline: float
    metrics: dict[str, float]
    nested: Score | None
    test: dict[str, float]
    gap: float
    _plan: Plan
    _coefficients: Coefficients
    _held_out: HeldOut | None
    _verdict: Verdict
    #: Whether the score still rises at an end of the grid.
    _is_still_improving: bool
    #: The plan of straight lines, where terms have taken their place.
    _lines: Plan | None = None
    _outcome: Outcome | None = None
    #: The terms that straight lines clearly lack, where none were tried.
    _bends: Sequence[str] = ()
    #: Some of the training rows, for the histograms under the terms.
    _drawn_rows: Values | None = None
    #: The rows that cross-validation held out, where those of a test file have taken their place.
    _validated: HeldOut | None = None
    #: Of the columns without a penalty.
    _effects: Inference | None = None

    @cached_property
    def _measures(self) -> dict[str, Measure]:
        return measures_of(self._held_out) if self._held_out else {}

    @cached_property
    def _deciles(self) -> dict[str, Any]:
        assert self._held_out is not None
        return deciles(self._held_out)

    @property
    def measures(self) -> dict[str, tuple[float, float]]:
        return {name: (each.model, each.constant) for name, each in self._measures.items()}

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        return {name: (each.lower, each.upper) for name, each in self._measures.items()}

    @property
    def last_known(self) -> dict[str, float]:
        scores = {name: each.last_known for name, each in self._measures.items()}
        return {name: score for name, score in scores.items() if not math.isnan(score)}

    @property
    def horizon(self) -> float | None:
        return self._held_out.horizon if self._held_out else None
