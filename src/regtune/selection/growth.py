"""Extending a grid from the data while a better model may lie beyond an end."""

from contextlib import suppress

import numpy as np

from regtune.common.arrays import Floats
from regtune.data.rows import Rows
from regtune.selection import grids, metrics
from regtune.selection.curve import Curve
from regtune.selection.scoring import decide
from regtune.selection.validation import Validation
from regtune.selection.walk import Walk
from regtune.solvers.direct.ridge import OutOfReach

#: The grid grows while the score rises by this share of its range per decade.
_WORTH_EXTENDING = 1e-8
#: With less than this share of the empty model's log loss left, the classes count as separated.
_LOSS_LEFT = 1e-3


def grow(walk: Walk, step: float | None, may_weaken: bool = True) -> None:
    widest = grids.decades(walk.curve.strengths) + grids.MAX_DECADES
    while grids.decades((curve := walk.curve).strengths) < widest - 1e-6:
        end = open_end(curve, _WORTH_EXTENDING)
        if curve.is_stepped and grids.gained_in_last_decade(curve.strengths, curve.usable):
            end = "weak"
        if end == "strong":
            walk.insert(grids.extension(curve.strengths, end, step))
        elif end == "weak" and may_weaken and not is_separated(walk.validation, curve):
            walk.extend(grids.extension(curve.strengths, end, step))
        else:
            return


def look_beyond(walk: Walk, step: float | None, untuned: float) -> None:
    """Where the curve ends on a plateau, try the far weaker penalty of the untuned estimator."""
    curve = walk.curve
    mean = curve.usable
    beyond = towards_untuned(curve.strengths[-1], untuned, len(mean))
    if not len(beyond) or np.isnan(mean[-1]):
        return
    margin = np.nan_to_num(curve.se[curve.index("best")]) + 1e-3 * abs(top := np.nanmax(mean))
    if mean[-1] < top - margin or is_separated(walk.validation, curve):
        return
    with suppress(OutOfReach):
        walk.extend(beyond)
    if np.nanmax(walk.curve.usable) > top + margin:
        grow(walk, step)
    else:
        walk.curve = curve


def towards_untuned(last: float, untuned: float, most: int) -> Floats:
    """About a value for each decade, if that is far.

    What lies in the small difference between two large columns is out of the grid's sight.
    """
    if last < 100 * untuned:
        return np.empty(0)
    return np.geomspace(last, untuned, min(int(np.log10(last / untuned)) + 1, most) + 1)[1:]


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
