"""What a fit has found. The advice, the summary and the figures read it; `Analysis` adds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from regtune.tables.values import Values
from regtune.tuning.result import Tuning
from regtune.workflow.coefficients import Coefficients
from regtune.workflow.contest import Outcome
from regtune.workflow.held_out import HeldOut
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

    @property
    def measures(self) -> dict[str, tuple[float, float]]:
        found = self._held_out.measures if self._held_out else {}
        return {name: (measure.model, measure.constant) for name, measure in found.items()}
