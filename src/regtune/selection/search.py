"""Scoring a grid in stretches, and extending it while a better model may lie beyond an end."""

import numpy as np

from regtune.arrays import Floats
from regtune.data.rows import Rows
from regtune.selection import grids, metrics
from regtune.selection.curve import Curve
from regtune.selection.scoring import decide
from regtune.selection.validation import Validation

#: The grid grows while the score rises by this share of its range per decade.
_WORTH_EXTENDING = 1e-8
#: With less than this share of the empty model's log loss left, the classes count as separated.
_LOSS_LEFT = 1e-3


def search(validation: Validation, strengths: Floats, untuned: float | None = None) -> Curve:
    """A grid may grow only if the strength of the `untuned` estimator is given, to compare with."""
    size = validation.stretch(len(strengths))
    curve = validation.assess(strengths[:size])
    for start in range(size, len(strengths), size):
        curve = _continue(validation, curve, strengths[start : start + size])
    if untuned is None or strengths[0] == strengths[-1]:
        return curve
    curve = _grow(validation, curve)
    return _look_beyond(validation, curve, untuned)


def _continue(validation: Validation, curve: Curve, strengths: Floats) -> Curve:
    return curve.followed_by(validation.assess(strengths, curve), validation.procedure.keeps_paths)


def _grow(validation: Validation, curve: Curve) -> Curve:
    widest = grids.decades(curve.strengths) + grids.MAX_DECADES
    while grids.decades(curve.strengths) < widest - 1e-6:
        end = open_end(curve, _WORTH_EXTENDING)
        is_stepped = validation.procedure.scorers[0].is_stepped
        if is_stepped and grids.gained_in_last_decade(curve.strengths, curve.usable):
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
    last, mean = curve.strengths[-1], curve.usable
    if last < 100 * untuned or np.isnan(mean[-1]):
        return curve
    margin = np.nan_to_num(curve.se[curve.index("best")]) + 1e-3 * abs(top := np.nanmax(mean))
    if mean[-1] < top - margin or is_separated(validation, curve):
        return curve
    count = min(int(np.log10(last / untuned)) + 1, len(mean))
    longer = _continue(validation, curve, np.geomspace(last, untuned, count + 1)[1:])
    return _grow(validation, longer) if np.nanmax(longer.usable) > top + margin else curve


def open_end(curve: Curve, least_share: float) -> grids.End | None:
    """The end beyond which a better model may lie. None lies beyond the empty one."""
    if np.isnan(curve.mean).all():
        return None
    end = grids.improving_end(curve.strengths, curve.usable, least_share)
    return None if end == "strong" and not (curve.path and curve.path.coef[0].any()) else end


def is_separated(validation: Validation, curve: Curve) -> bool:
    """Whether the weakest fit leaves no log loss, so that weaker ones would only scale it up."""
    rows, family = validation.whole, validation.procedure.model.family
    if not (family.has_probabilities and isinstance(rows, Rows) and rows.data.n_classes):
        return False
    scored = rows.data.y[rows.rows], decide(curve.path[[-1]], rows), rows.weight
    return bool(metrics.SKILL_METRICS["d2_log_loss_score"].of(*scored) > 1 - _LOSS_LEFT)
