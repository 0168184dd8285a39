"""The answer to "Is it any good?", in sentences for a reader who is no statistician."""

from collections.abc import Iterator

import numpy as np

from regtune.common.wording import counted, listed, quoted
from regtune.workflow.advice import LAST_VALUE, LEAK, MISCALIBRATION, Advice
from regtune.workflow.calibration import BRIER, GINI, Calibration
from regtune.workflow.display import amount
from regtune.workflow.findings import Findings
from regtune.workflow.held_out import HeldOut
from regtune.workflow.measures import COVERED

_BESIDE = ", where {constant} has {}"
#: How each measure reads, with the model's value and then the constant's.
_IN_WORDS = {
    "MAE": "it is off by {} on average, where {constant} is off by {}",
    "R²": "it accounts for {} of the differences between them",
    "accuracy": "it gets {} right, where {constant} gets {}",
    "AUC": "it tells apart two rows with different outcomes {} of the time" + _BESIDE,
    "concordance": "it tells which of two has the event sooner {} of the time" + _BESIDE,
    COVERED: "{} lie at or below its prediction",
}


def quality(findings: Findings, advice: list[Advice]) -> Iterator[str]:
    concerns = {each.concern for each in advice}
    _, baseline, is_noise = findings._verdict
    if LEAK in concerns:
        suspects = listed(findings._coefficients.dominant_columns())
        yield f"Perhaps too good. It is almost never wrong, mostly through {suspects}."
        yield "That may leak the answer; see what next."
    elif is_noise:
        yield "No. It does not clearly beat a constant guess, which ignores every column."
    elif np.isfinite(baseline):
        yield "It beats a constant guess, which ignores every column, by more than luck would."
    if LAST_VALUE in concerns:
        target = quoted(findings._plan.data.target.name)
        yield f"But simply repeating the last known {target} does better."
    if (held := findings._held_out) is None:
        return
    if MISCALIBRATION in concerns:
        yield "Its numbers cannot be taken at face value; see what next."
    yield from _measured(findings, held)
    if GINI in findings.measures and not is_noise:
        yield from _lift(findings)
    if held.horizon is not None and BRIER in findings.measures:
        yield _events_by_the_horizon(held, held.horizon)


def _measured(findings: Findings, held: HeldOut) -> Iterator[str]:
    measures = findings._measures
    data = held.data
    names = [name for name in _IN_WORDS if name in measures]
    if COVERED in names:  # A quantile does not aim at a small error.
        names = [COVERED]
    elif "R²" in names and (data.offsets is not None or measures["R²"].model <= 0):
        # Much of it would be the offset's, or there is nothing to account for.
        names.remove("R²")
    constant = "a constant guess"
    if data.offsets is not None:
        constant = f"the {'exposure' if findings._plan.options.exposure else 'offset'} alone"

    start = f"On {counted(len(held.f), 'row')} that it had not seen, "
    for name in names:
        measure = measures[name]
        model, rival, lower, upper = (
            f"{value:z.1%}" if measure.is_share else amount(value, data.target.unit)
            for value in (measure.model, measure.constant, measure.lower, measure.upper)
        )
        sentence = start + _IN_WORDS[name].format(model, rival, constant=constant)
        if name == names[0] and np.isfinite(measure.lower):
            sentence += f". On more such rows, expect {lower} to {upper}"
        yield f"{sentence[0].upper()}{sentence[1:]}."
        start = ""


def _events_by_the_horizon(held: HeldOut, horizon: float) -> str:
    comparison = Calibration.of(held)
    total = comparison.weight.sum()
    expected = comparison.weight @ comparison.expected[:, 0] / total
    target = held.data.target
    return (
        f"By a {quoted(target.name)} of {amount(horizon, target.unit)}, it expected {expected:.1%} "
        f"to have had the event, and {comparison.observed_total / total:.1%} had."
    )


def _lift(findings: Findings) -> Iterator[str]:
    table = findings._deciles
    lowest, highest = (table["actual"] / table["exposure"])[[0, -1]]
    if 0 < lowest < highest:
        target = quoted(findings._plan.data.target.name)
        yield (
            f"The rows that it rates highest had {highest / lowest:,.1f} times the {target} of "
            "those that it rates lowest."
        )
