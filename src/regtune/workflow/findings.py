"""What a fit has found. The advice, the summary and the figures read it; `Analysis` adds them."""

from dataclasses import dataclass
from typing import Any

from regtune.tuning.result import Tuning
from regtune.workflow.coefficients import Coefficients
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

    @property
    def measures(self) -> dict[str, tuple[float, float]]:
        found = self._held_out.measures if self._held_out else {}
        return {name: (measure.model, measure.constant) for name, measure in found.items()}
