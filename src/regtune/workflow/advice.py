"""What to try next. Each check yields a sentence or nothing."""

from collections.abc import Iterator

import numpy as np

from regtune.common.wording import listed, quoted
from regtune.workflow.display import number
from regtune.workflow.findings import Findings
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


def advise(findings: Findings) -> list[str]:
    checks = [_against_a_constant, suspect_leak, _bends, _edge]
    if findings._plan.matrix is not None:
        checks += [_skew, _outlier, _rare_class]
    return [sentence for check in checks for sentence in check(findings)]


def _against_a_constant(findings: Findings) -> Iterator[str]:
    score, baseline, is_noise = findings._verdict
    if is_noise:
        is_close = score.mean >= baseline - score.se
        how = "is within the noise of" if is_close else "scores no better than"
        yield (
            f"The model {how} a constant, so its coefficients may be noise. It needs more rows, or "
            "columns that say more about the target."
        )


def suspect_leak(findings: Findings) -> Iterator[str]:
    score, baseline, is_noise = findings._verdict
    shares = [score.error_left(baseline)]
    if "accuracy" in findings.measures:  # A log loss stays above 0 where every row is right.
        model, constant = findings.measures["accuracy"]
        shares.append(Score("accuracy", model).error_left(constant))
    is_perfect = not is_noise and any(share < _NEARLY_PERFECT for share in shares)
    if is_perfect and (suspects := findings._coefficients.dominant_columns()):
        yield (
            f"The score is nearly perfect, mostly through {listed(suspects)}. A column that "
            "is made from the target, or known only after it, is a leak; --drop leaves it out."
        )


def _bends(findings: Findings) -> Iterator[str]:
    if findings._bends:
        yield (
            f"The errors of straight lines bend along {listed(findings._bends, 3)}. Try --terms "
            "auto, which adds the curves and pairs that hold up on held-out rows."
        )


def _edge(findings: Findings) -> Iterator[str]:
    if findings._is_still_improving:
        tuning = findings.tuning
        yield (
            f"The best {tuning.parameter}, {tuning.best:.4g}, is at an end of the grid, where the "
            "score is still improving; try a --grid that reaches beyond it."
        )


def _skew(findings: Findings) -> Iterator[str]:
    plan = findings._lines or findings._plan
    y = plan.data.y
    weights = plan.data.weights
    kind = plan.recipe.kind
    if plan.classes or plan.options.log_target or kind.ratio or kind.is_robust or y.min() < 0:
        return
    deviations = (y - np.average(y, weights=weights)) / y.max()
    second, third = (np.average(deviations**power, weights=weights) for power in (2, 3))
    if third <= _SKEWED * second**1.5:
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
        yield (
            f"The target is skewed: its largest value is {number(y.max())} and its median "
            f"{number(np.median(y))}, so a few rows steer the fit. Try {better}."
        )


def _outlier(findings: Findings) -> Iterator[str]:
    held = findings._held_out
    if held is None or "R²" not in held.measures or len(held.f) < _ENOUGH_ROWS:
        return
    predicted = held.predicted()
    is_exact = held.measures["R²"].model > 1 - _NEARLY_PERFECT
    squares = held.weights * (held.actual - predicted) ** 2
    if squares[k := squares.argmax()] > _OUTLYING * squares.sum() and not is_exact:
        yield (
            f"One row, on line {held.table()['line'][k]}, makes {squares[k] / squares.sum():.0%} "
            f"of the squared error: it has {number(held.actual[k])} and gets {number(predicted[k])}"
            ". Check its values, and trust the MAE more than the RMSE or R²."
        )


def _rare_class(findings: Findings) -> Iterator[str]:
    plan = findings._plan
    if not plan.classes or plan.options.class_weight:
        return
    weights = np.bincount(np.unique(plan.data.y, return_inverse=True)[1], plan.data.weights)
    shares = weights / weights.sum()
    rarest = int(np.argmin(np.where(weights > 0, weights, np.inf)))
    if shares[rarest] < _RARE / len(shares):
        can_cut = len(shares) == 2 and plan.recipe.has_probabilities
        yield (
            f"Class {quoted(plan.classes[rarest])} is rare, at {shares[rarest]:.1%} of the rows, "
            "so accuracy says little about it. To find more of it, try --class-weight balanced"
            f"{', or predict with a --threshold' * can_cut}."
        )
