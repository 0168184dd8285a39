"""Whether a curve that has come so far down its grid could still rise above its best."""

import numpy as np

from regtune.common.arrays import Floats, Mask, as_argument, quotient
from regtune.data.rows import Rows
from regtune.families.family import Evaluation, Loss
from regtune.model import Model
from regtune.selection import grids, rules
from regtune.selection.curve import Curve
from regtune.selection.scoring import decide
from regtune.solvers.solution import Solution

# Shares of what is at stake.
#: A smaller loss may be a wiggle, however alike the splits are in it.
_CLEAR_LOSS = 2e-3
#: So large a loss is clear, however much the splits differ.
_GLARING_LOSS = 0.2
NEGLIGIBLE = 1e-3

# Shares of the constant's training loss that are left.
_INTERPOLATING = 0.25
_NEARLY_EMPTY = 0.9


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


def is_spent(model: Model, rows: Rows, path: Solution, is_worse: bool, is_stepped: bool) -> bool:
    """Whether weaker fits than the last of the path, which `is_worse` than the best or level with
    it, have nothing more to find."""
    with np.errstate(all="ignore"):
        if not is_worse:
            # With rows to spare, a plateau may hide a signal in the difference of two columns.
            is_wide = rows.data.n_features >= len(rows.rows)
            if not (is_wide and _share_unexplained(model, rows, path) < _INTERPOLATING):
                return False
        elif is_stepped and _share_unexplained(model, rows, path) > _NEARLY_EMPTY:
            return False  # The labels of such a model come from its intercept, by chance.
        return not _has_signal_left(model, rows, path)


def _has_signal_left(model: Model, rows: Rows, path: Solution) -> bool:
    """Whether a column that is still mostly shrunk is correlated with the residuals beyond chance.

    This is Rao's score test with a robust variance, at the universal threshold √(2 log 2p). It does
    not depend on a column's units, as the strength at which the column enters does. So it tells of
    a second peak while the columns in larger units are overfitting already.
    """
    rows = rows.with_class_weights(model)
    dual = _residuals(model, rows, path)
    squares = dual**2
    mean, variance = (each[:, None] for each in rows.mean_and_variance())
    if not model.free_intercept:
        variance = variance + mean**2
        mean = np.zeros(mean.shape)
    score = -mean * dual.sum(axis=0)
    information = mean**2 * squares.sum(axis=0)
    for part in [slice(None)] if rows.data.is_sparse else rows.slices():
        X = rows.data.X[rows.rows[part]].astype(np.float64, copy=False)
        score += X.T @ dual[part]
        information += (X * X).T @ squares[part] - 2 * mean * (X.T @ squares[part])
    is_significant = quotient(score**2, information) > 2 * np.log(2 * score.size)

    # Set free, such a column's coefficient would at least double.
    curvature = model.family.null_curvature(*rows.typical_targets()) * rows.total_weight * variance
    coef = path[-1:].coef_for(np.arange(len(mean)))[0].T
    is_shrunk = np.abs(score) > curvature * np.abs(coef)
    return bool(((is_significant & is_shrunk).any(axis=1) & model.is_usable).any())


def _share_unexplained(model: Model, rows: Rows, path: Solution) -> float:
    """The last fit's loss on its own rows, over that of the best constant."""
    loss, point = _training_loss(model, rows, path)
    constant = loss.best_constant().repeat(len(rows.rows), axis=1)
    return float(point.value.sum() / max(loss.at(constant).value.sum(), 1e-300))


def _residuals(model: Model, rows: Rows, path: Solution) -> Floats:
    """θ as (rows, outputs). A direct solver leaves none, and has a smooth loss."""
    if path.dual is not None and path.dual.shape == (rows.data.n_outputs, len(rows.rows)):
        return path.dual.T
    return -_training_loss(model, rows, path)[1].gradient.reshape(-1, len(rows.rows)).T


def _training_loss(model: Model, rows: Rows, path: Solution) -> tuple[Loss, Evaluation]:
    n_lanes = 1 if model.family.couples_outputs else rows.data.n_outputs
    y = rows.data.targets(rows.rows).T.reshape(n_lanes, -1)
    f = decide(path[-1:], rows)[:, 0].T.reshape(n_lanes, -1)
    loss = model.family.loss(as_argument(y), np.tile(rows.weight, (n_lanes, 1)))
    return loss, loss.at(as_argument(f))
