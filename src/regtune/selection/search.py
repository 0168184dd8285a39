"""Scoring a grid in stretches, and extending it while the score still improves at an end."""

import numpy as np

from regtune.arrays import Floats
from regtune.selection import grids
from regtune.selection.curve import Curve
from regtune.selection.validation import Validation

#: The grid grows while the score rises by this share of its range per decade.
_WORTH_EXTENDING = 1e-8


def search(validation: Validation, strengths: Floats, may_grow: bool = False) -> Curve:
    size = validation.stretch(len(strengths))
    curve = validation.assess(strengths[:size])
    for start in range(size, len(strengths), size):
        curve = _continue(validation, curve, strengths[start : start + size])
    widest = grids.decades(strengths) + grids.MAX_DECADES if may_grow else 0.0
    while may_grow and grids.decades(curve.strengths) < widest - 1e-6:
        end = open_end(curve, _WORTH_EXTENDING)
        is_stepped = validation.procedure.scorers[0].is_stepped
        if is_stepped and grids.gained_in_last_decade(curve.strengths, curve.mean):
            end = "weak"
        if end is None:
            break
        more = grids.extension(curve.strengths, end)
        if end == "weak":
            curve = _continue(validation, curve, more)
        else:
            curve = validation.assess(more).followed_by(curve, validation.procedure.keeps_paths)
    return curve


def _continue(validation: Validation, curve: Curve, strengths: Floats) -> Curve:
    return curve.followed_by(validation.assess(strengths, curve), validation.procedure.keeps_paths)


def open_end(curve: Curve, least_share: float) -> grids.End | None:
    """The end beyond which a better model may lie. None lies beyond the empty one."""
    if np.isnan(curve.mean).all():
        return None
    end = grids.improving_end(curve.strengths, curve.mean, least_share)
    return None if end == "strong" and not curve.path.coef[0].any() else end
