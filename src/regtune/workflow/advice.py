"""What to try next. Each check yields a piece of advice or nothing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import numbered
from regtune.common.wording import listed, quoted
from regtune.workflow.calibration import OBSERVED_TO_EXPECTED, SLOPE, of_the_rarer_class
from regtune.workflow.display import number
from regtune.workflow.findings import Findings
from regtune.workflow.held_out import Measure, skewness
from regtune.workflow.measures import measures_of, plain_error
from regtune.workflow.pilots import predicts_as_well
from regtune.workflow.scores import Score

# Less of the constant's error than this is seldom left by honest features.
_NEARLY_PERFECT = 0.01
# From here on, the few largest values make much of the squared error.
_SKEWED = 1.5
# A class is rare if it has less than this share of what an even split would give it.
_RARE = 0.25
# Among so many rows, ordinary noise does not give one this share of the squared error.
_ENOUGH_ROWS = 50
_OUTLYING = 1 / 3
# The factors by which the total, and the slope, are clearly off before that gets a note.
_TOLERATED_RATIO = 1.05
_TOLERATED_SLOPE = 1.1

LEAK = "leak"
LAST_VALUE = "last value"
MISCALIBRATION = "miscalibration"


class Advice(NamedTuple):
    #: For whoever ran the fit, in the field's words and with the flag that helps.
    note: str
    #: For whoever is handed the report, with neither.
    plain: str
    #: One of the above, if it also bears on whether the model is any good.
    concern: str | None = None


def advise(findings: Findings) -> list[Advice]:
    checks = [
        _against_a_constant,
        _suspect_leak,
        _against_the_last_value,
        _miscalibration,
        _bends,
        _edge,
    ]
    if findings._plan.matrix is not None:
        checks += [_skew, _outlier, _rare_class]
    return [advice for check in checks for advice in check(findings)]


def _against_a_constant(findings: Findings) -> Iterator[Advice]:
    score, baseline, is_noise = findings._verdict
    if is_noise:
        is_close = score.mean >= baseline - score.se
        how = "is within the noise of" if is_close else "scores no better than"
        needs = "more rows, or columns that say more about"
        yield Advice(
            f"The model {how} a constant, so its coefficients may be noise. It needs {needs} the "
            "target.",
            f"Collect {needs} {quoted(findings._plan.data.target.name)}.",
        )


def _suspect_leak(findings: Findings) -> Iterator[Advice]:
    score, baseline, is_noise = findings._verdict
    shares = [score.error_left(baseline)]
    if "accuracy" in findings.measures:  # A log loss stays above 0 where every row is right.
        model, constant = findings.measures["accuracy"]
        shares.append(Score("accuracy", model).error_left(constant))
    is_perfect = not is_noise and any(share < _NEARLY_PERFECT for share in shares)
    if is_perfect and (suspects := findings._coefficients.dominant_columns()):
        yield Advice(
            f"The score is nearly perfect, mostly through {listed(suspects)}. A column that "
            "is made from the target, or known only after it, is a leak; --drop leaves it out.",
            f"Check {listed(suspects)}. A column that is worked out from "
            f"{quoted(findings._plan.data.target.name)}, or known only afterwards, must be "
            "left out.",
            LEAK,
        )


def _against_the_last_value(findings: Findings) -> Iterator[Advice]:
    held = findings._validated or findings._held_out
    if held is None or held.data.last_known is None:
        return
    error = plain_error(held)
    if error.last_known < error.model:
        name = "share of wrong classes" if findings._plan.classes else "MAE"
        target = quoted(findings._plan.data.target.name)
        yield Advice(
            f"The last known value predicts better than the model: its {name} is "
            f"{error.text(error.last_known)}, against {error.text(error.model)}. If it is known "
            "in time, add it as a column.",
            f"If the last known {target} is at hand when you predict, give it to the model as a "
            "column of its own.",
            LAST_VALUE,
        )


def _miscalibration(findings: Findings) -> Iterator[Advice]:
    held = findings._held_out
    if held is None:
        return
    measures = findings._measures
    may_have_shifted = held.folds is None or held.data.times is not None
    is_plain_mean = held.names == ("errors",) and not findings._plan.recipe.kind.is_robust
    if may_have_shifted and is_plain_mean and held.actual.min() >= 0:
        measures = measures_of(replace(held, names=("amounts",)))
    remedy = "Refit or recalibrate it on such rows before its numbers are used."
    if findings._plan.options.class_weight:
        remedy = "--class-weight does that on purpose; leave it out for true probabilities."
    start = f"Calibration is off on {held.source}:"
    if ratio := measures.get(OBSERVED_TO_EXPECTED):
        of_what = ""
        if classes := findings._plan.classes:
            position, ratio = of_the_rarer_class(held, ratio)
            of_what = f" for {quoted(classes[position])}"
        if _is_off(ratio, _TOLERATED_RATIO):
            yield Advice(
                f"{start} observed / expected{of_what} is {_with_interval(ratio)}. {remedy}",
                f"Its predictions{of_what} run too {'low' if ratio.model > 1 else 'high'}: what "
                f"happened was {ratio.model:.2f} times what it expected. Correct that before you "
                "use its numbers.",
                MISCALIBRATION,
            )
    slope = measures.get(SLOPE)
    if slope and _is_off(slope, _TOLERATED_SLOPE) and not findings._verdict.is_noise:
        how = "too close together" if slope.model > 1 else "too far apart"
        yield Advice(
            f"{start} the slope is {_with_interval(slope)}, so the predictions are {how}. {remedy}",
            f"Its high and low predictions lie {how}. Trust their order more than their size.",
            MISCALIBRATION,
        )


def _is_off(measure: Measure, tolerated: float) -> bool:
    return measure.lower > tolerated or measure.upper < 1 / tolerated


def _with_interval(measure: Measure) -> str:
    return f"{measure.model:.2f} (95% interval {measure.lower:.2f} to {measure.upper:.2f})"


def _bends(findings: Findings) -> Iterator[Advice]:
    if findings._bends:
        columns = listed(findings._bends, 3)
        yield Advice(
            f"The errors of straight lines bend along {columns}. Try --terms auto, which adds the "
            "curves and pairs that hold up on held-out rows.",
            f"The effect of {columns} is no straight line. A model with curves should do better.",
        )


def _edge(findings: Findings) -> Iterator[Advice]:
    if findings._is_still_improving:
        tuning = findings.tuning
        yield Advice(
            f"The best {tuning.parameter}, {tuning.best:.4g}, is at an end of the grid, where the "
            "score is still improving; try a --grid that reaches beyond it.",
            "It was still improving at the last setting that was tried. A wider search may help.",
        )


def _skew(findings: Findings) -> Iterator[Advice]:
    plan = findings._lines or findings._plan
    y = plan.data.y
    kind = plan.recipe.kind
    if plan.classes or plan.options.log_target or kind.ratio or kind.is_robust or y.min() < 0:
        return
    if skewness(y, plan.data.weights) <= _SKEWED:
        return
    if y.min() > 0:
        model = "gamma"
        better = "--log-target or --model gamma"
    elif (y == y.round()).all():
        model = "poisson"
        better = "--model poisson for counts"
    else:
        model = "tweedie"
        better = "--model tweedie"
    if findings._lines is not None:  # A named model would go back to straight lines.
        better += ", with --terms auto"
    # Where the target is proportional to a skewed column, a logarithm would bend a straight line.
    if plan.data.offsets is None and predicts_as_well(plan, model):
        yield Advice(
            f"The target is skewed: its largest value is {number(y.max())} and its median "
            f"{number(np.median(y))}, so a few rows steer the fit. Try {better}.",
            f"A few very large values of {quoted(plan.data.target.name)} steer it. A model that "
            "works in percentages may suit them better.",
        )


def _outlier(findings: Findings) -> Iterator[Advice]:
    held = findings._held_out
    if held is None or "R²" not in findings.measures or len(held.f) < _ENOUGH_ROWS:
        return
    predicted = held.predicted()
    is_exact = findings._measures["R²"].model > 1 - _NEARLY_PERFECT
    squares = held.weights * (held.actual - predicted) ** 2
    if squares[k := squares.argmax()] > _OUTLYING * squares.sum() and not is_exact:
        line = held.table()["line"][k]
        miss = f"it has {number(held.actual[k])} and gets {number(predicted[k])}"
        yield Advice(
            f"One row, on line {line}, makes {squares[k] / squares.sum():.0%} of the squared "
            f"error: {miss}. Check its values, and trust the MAE more than the RMSE or R².",
            f"Check the row on line {line}, which it misses by far the most: {miss}.",
        )


def _rare_class(findings: Findings) -> Iterator[Advice]:
    plan = findings._plan
    if not plan.classes or plan.options.class_weight:
        return
    weights = np.bincount(numbered(plan.data.y), plan.data.weights)
    shares = weights / weights.sum()
    rarest = int(np.argmin(np.where(weights > 0, weights, np.inf)))
    if shares[rarest] < _RARE / len(shares):
        can_cut = len(shares) == 2 and plan.recipe.has_probabilities
        is_rare = f"{quoted(plan.classes[rarest])} is rare, at {shares[rarest]:.1%} of the rows"
        yield Advice(
            f"Class {is_rare}, so accuracy says little about it. To find more of it, try "
            f"--class-weight balanced{', or predict with a --threshold' * can_cut}.",
            f"{is_rare}, so it is seldom predicted. To find it, start with the rows where it is "
            "most likely, and accept some false alarms.",
        )
