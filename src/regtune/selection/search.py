"""Scoring a grid in parts, and extending it while a better model may lie beyond an end."""

import numpy as np

from regtune.common.arrays import Floats
from regtune.data.rows import Rows
from regtune.selection import grids, metrics
from regtune.selection.curve import Curve
from regtune.selection.scoring import decide
from regtune.selection.validation import Validation
from regtune.solvers.direct.ridge import OutOfReach
from regtune.solvers.plan import can_be_factored, uses_moments

#: The grid grows while the score rises by this share of its range per decade.
_WORTH_EXTENDING = 1e-8
#: A path stops early once it has lost more than noise, and this share of what it gained or of a
#: tenth of its score.
_CLEAR_LOSS = 0.01
#: With less than this share of the empty model's log loss left, the classes count as separated.
_LOSS_LEFT = 1e-3


def search(
    validation: Validation,
    strengths: Floats,
    untuned: float | None = None,
    stops_early: bool = False,
) -> Curve:
    """A grid may grow only if the strength of the `untuned` estimator is given, to compare with."""
    first = size = validation.values_at_once(len(strengths))
    if stops_early:  # Each part has a cost of its own, above all if it factors a matrix anew.
        model = validation.procedure.model
        whole = validation.whole
        is_factored = model.family.is_quadratic and can_be_factored(whole)
        is_factored &= model.is_ridge or uses_moments(model, len(whole.rows), whole)
        first = min(size, max(len(strengths) // 3, 2))
        size = min(size, max(-(-len(strengths) // (3 if is_factored else 9)), 2))
    curve = validation.assess(strengths[:first])
    for start in range(first, len(strengths), size):
        if stops_early and is_past_best(curve):
            break
        curve = _continue(validation, curve, strengths[start : start + size])
    if untuned is None or strengths[0] == strengths[-1]:
        return curve
    curve = _grow(validation, curve)
    return _look_beyond(validation, curve, untuned)


def is_past_best(curve: Curve) -> bool:
    """Whether the last two values, a factor of 2 or more beyond the best, are clearly worse."""
    mean = curve.usable
    if np.isnan(mean).all():
        return False
    best = curve.index("best")
    if len(mean) < best + 3 or curve.strengths[best] < 2 * curve.strengths[-1]:
        return False
    # The splits differ far more than the values do, so each is compared with itself.
    losses = curve.scores[:, [best]] - curve.scores[:, -2:]
    noise = 2 * losses.std(axis=0) / np.sqrt(max(len(losses) - 1, 1))
    gain = max(mean[best] - np.nanmin(mean[: best + 1]), abs(mean[best]) / 10)
    return bool((mean[best] - mean[-2:] > np.maximum(noise, _CLEAR_LOSS * gain)).all())


def measure_exponent(
    few: Validation, full_size: Validation, strengths: Floats, untuned: float | None, rule: str
) -> float:
    """The γ from 0 to 1 that carries the best strength of a subsample best, by one full split.

    It moves that strength by whole steps of the grid, so the subsample's scores stay as they are.
    """
    plain = {
        "fits_whole": False,
        "keeps_paths": False,
        "keeps_predictions": False,
        "relaxes": False,
    }
    curve = search(few.doing(size_exponent=1.0, **plain), strengths, untuned)
    share = few.train_weight / few.whole.total_weight
    if np.isnan(curve.mean).all() or share > 0.99:
        return 1.0
    values = curve.strengths[curve.index("smooth" if rule == "smooth" else "best") :]
    while untuned and len(curve.strengths) > 1 and values[-1] > values[0] * share:
        values = np.append(values, values[-1] * curve.strengths[-1] / curve.strengths[-2])
    with np.errstate(divide="ignore", invalid="ignore"):
        exponents = 1 - np.log(values / values[0]) / np.log(share)
    count = max(np.count_nonzero(exponents > -1e-9), 1)
    found = search(full_size.doing(size_exponent=0.5, **plain), values[:count])
    if count == 1 or np.isnan(found.mean).all():
        return 1.0
    return max(float(exponents[found.index("smooth")]), 0.0)


def _continue(validation: Validation, curve: Curve, strengths: Floats) -> Curve:
    return curve.followed_by(validation.assess(strengths, curve), validation.procedure.keeps_paths)


def _grow(validation: Validation, curve: Curve) -> Curve:
    widest = grids.decades(curve.strengths) + grids.MAX_DECADES
    while grids.decades(curve.strengths) < widest - 1e-6:
        end = open_end(curve, _WORTH_EXTENDING)
        if curve.is_stepped and grids.gained_in_last_decade(curve.strengths, curve.usable):
            end = "weak"
        if end is None or (end == "weak" and is_separated(validation, curve)):
            break
        more = grids.extension(curve.strengths, end)
        if end == "weak":
            curve = _continue(validation, curve, more)
        else:
            curve = validation.assess(more).followed_by(curve, validation.procedure.keeps_paths)
    return curve


def _look_beyond(validation: Validation, curve: Curve, untuned: float) -> Curve:
    """Where the curve ends on a plateau, try the far weaker penalty of the untuned estimator.

    What lies in the small difference between two large columns is out of the grid's sight.
    """
    last = curve.strengths[-1]
    mean = curve.usable
    if last < 100 * untuned or np.isnan(mean[-1]):
        return curve
    margin = np.nan_to_num(curve.se[curve.index("best")]) + 1e-3 * abs(top := np.nanmax(mean))
    if mean[-1] < top - margin or is_separated(validation, curve):
        return curve
    count = min(int(np.log10(last / untuned)) + 1, len(mean))
    try:
        longer = _continue(validation, curve, np.geomspace(last, untuned, count + 1)[1:])
    except OutOfReach:
        return curve
    return _grow(validation, longer) if np.nanmax(longer.usable) > top + margin else curve


def open_end(curve: Curve, least_share: float) -> grids.End | None:
    """The end beyond which a better model may lie. None lies beyond the empty one."""
    if np.isnan(curve.mean).all():
        return None
    end = grids.improving_end(curve.strengths, curve.usable, least_share)
    return None if end == "strong" and not (curve.path and curve.path.coef[0].any()) else end


def is_separated(validation: Validation, curve: Curve) -> bool:
    """Whether the weakest fit leaves no log loss, so that weaker ones would only scale it up."""
    rows = validation.whole
    family = validation.procedure.model.family
    if not (
        family.has_probabilities and curve.path and isinstance(rows, Rows) and rows.data.n_classes
    ):
        return False
    scored = rows.data.y[rows.rows], decide(curve.path[[-1]], rows), rows.weight
    return bool(metrics.SKILL_METRICS["d2_log_loss_score"].of(*scored) > 1 - _LOSS_LEFT)
