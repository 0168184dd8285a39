"""Whether a curve that has come so far down its grid could still rise above its best."""

import numpy as np

from regtune.common.arrays import Floats, Mask, quotient
from regtune.data.rows import Rows
from regtune.model import Model
from regtune.selection import rules
from regtune.selection.curve import Curve
from regtune.selection.scoring import decide
from regtune.solvers.solution import Solution

# Shares of what is at stake.
#: A smaller loss may be a wiggle, however alike the splits are in it.
_CLEAR_LOSS = 0.01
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
    is_rising = curve.index("best") == len(mean) - 1
    return bool(curve.strengths[level] >= fall * curve.strengths[-1]) and not is_rising


def is_slowing(curve: Curve) -> bool:
    """Whether its last step gained much less than the one before, as it does near a peak."""
    gains = np.diff(curve.mean[-3:])
    return len(gains) == 2 and bool(gains[1] < max(gains[0] / 2, 0))


def has_signal_left(model: Model, rows: Rows, path: Solution) -> bool:
    """Whether some column is still correlated with the last fit's residuals beyond chance.

    This is Rao's score test with a robust variance, at the universal threshold √(2 log 2p). It does
    not depend on a column's units, as the strength at which the column enters does. So it tells of
    a second peak while the columns in larger units are overfitting already.
    """
    rows = rows.with_class_weights(model)
    dual = _residuals(model, rows, path)
    squares = dual**2
    mean = rows.mean_and_variance()[0][:, None] * model.free_intercept
    correlation = -mean * dual.sum(axis=0)
    variance = mean**2 * squares.sum(axis=0)
    for part in [slice(None)] if rows.data.is_sparse else rows.slices():
        X = rows.data.X[rows.rows[part]].astype(np.float64, copy=False)
        correlation += X.T @ dual[part]
        variance += (X * X).T @ squares[part] - 2 * mean * (X.T @ squares[part])
    statistics = quotient(correlation**2, variance)[np.broadcast_to(model.is_usable, len(mean))]
    return bool((statistics > 2 * np.log(2 * correlation.size)).any())


def _residuals(model: Model, rows: Rows, path: Solution) -> Floats:
    """θ as (rows, outputs). A direct solver leaves none, and has a smooth loss."""
    if path.dual is not None and path.dual.shape == (rows.data.n_outputs, len(rows.rows)):
        return path.dual.T
    count = 1 if model.family.couples_outputs else rows.data.n_outputs
    y = rows.data.targets(rows.rows).T.reshape(count, -1)
    f = decide(path[-1:], rows)[:, 0].T.reshape(count, -1)
    gradient = model.family.loss(y, np.tile(rows.weight, (count, 1))).at(f).gradient
    return -gradient.reshape(-1, len(rows.rows)).T
