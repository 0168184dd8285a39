"""Whether a curve that has come so far down its grid could still rise above its best."""

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.selection import grids, rules
from regtune.selection.curve import Curve

# Shares of what is at stake.
#: A smaller loss may be a wiggle, however alike the splits are in it.
_CLEAR_LOSS = 2e-3
#: So large a loss is clear, however much the splits differ.
_GLARING_LOSS = 0.2
NEGLIGIBLE = 1e-3


def stakes(curve: Curve) -> float:
    """The unit of a difference in score: the best's distance from a perfect 0 or 1.

    A score that the model hardly moves, such as Cox's deviance, counts for as little as a tenth.
    """
    mean = curve.usable
    best = curve.index("best")
    distance = min(abs(mean[best]), abs(1 - mean[best]))
    gain = mean[best] - np.nanmin(mean[: best + 1])
    return float(np.clip(gain, distance / 10, distance))


def are_clearly_worse(later: Curve, curve: Curve) -> Mask:
    """Whether each value of `later` is, than the best of `curve`. One without a score is."""
    gains, errors = _gains(later, curve)
    unit = stakes(curve)
    return ~(-gains <= np.clip(2 * errors, _CLEAR_LOSS * unit, _GLARING_LOSS * unit))


def first_better(later: Curve, curve: Curve) -> float | None:
    """The first strength of `later` that beats the best of `curve` by more than noise."""
    gains, errors = _gains(later, curve)
    is_better = gains > np.maximum(errors, NEGLIGIBLE * stakes(curve))
    return float(later.strengths[is_better.argmax()]) if is_better.any() else None


def _gains(later: Curve, curve: Curve) -> tuple[Floats, Floats]:
    """Over the best, and their standard errors. The splits differ far more than the values do, so
    each is compared with itself."""
    best = curve.index("best")
    scores = later.scores
    own = curve.scores[:, best]
    # By sums, because leave-one-out has a split for every row.
    with np.errstate(all="ignore"):
        squares = np.einsum("ik,ik->k", scores, scores) - 2 * own @ scores + own @ own
        variances = squares / len(own) - (scores.mean(axis=0) - own.mean()) ** 2
    errors = np.sqrt(variances.clip(0) / max(len(own) - 1, 1))
    return later.mean - curve.mean[best], errors


def has_turned(curve: Curve, rule: str, fall: float) -> bool:
    """Whether it ends clearly worse than its best, at a strength at least `fall` times weaker."""
    return bool(_are_past_best(curve, rule, fall)[-1])


def count_worth_keeping(curve: Curve, fall: float) -> int:
    """Of a curve's values: up to the first at which every blend has turned for good."""
    if not np.isfinite(curve.mean).any():
        return len(curve.mean)
    blends = [each for each in curve.blends if np.isfinite(each.mean).any()]
    are_past = np.all([_are_past_best(each, "smooth", fall) for each in blends], axis=0)
    return int(np.flatnonzero(~are_past)[-1]) + 2


def _are_past_best(curve: Curve, rule: str, fall: float) -> Mask:
    peak = max(curve.index("best"), rules.best_index(curve.judged_by(rule)))
    return (curve.strengths[peak] >= fall * curve.strengths) & are_clearly_worse(curve, curve)


def has_settled(curve: Curve, fall: float) -> bool:
    """Whether it has gained nothing since a strength `fall` times stronger, and is not rising."""
    mean = curve.usable
    level = rules.ties_with_best(mean, NEGLIGIBLE * stakes(curve)).argmax()
    is_rising = grids.improving_end(curve.strengths, mean, 0.0) == "weak"
    return bool(curve.strengths[level] >= fall * curve.strengths[-1]) and not is_rising


def fall_to_peak(curve: Curve) -> float:
    """The factor by which the strength would fall to the peak of a parabola through the last three
    values: 1 if the curve is not rising, and infinite if it is not slowing."""
    if len(curve.mean) < 3:
        return np.inf
    with np.errstate(all="ignore"):
        steps = -np.diff(np.log(curve.strengths[-3:]))
        earlier, later = np.diff(curve.mean[-3:]) / steps
        if not later < earlier:
            return np.inf if later >= 0 else 1.0
        return float(np.exp(max(later / (earlier - later) * steps.mean() - steps[1] / 2, 0.0)))
