"""Going down a grid only as far as a better score may lie.

The descent pauses where the curve has turned down or settled. Unless the residuals show that
nothing is left to find, a few loose fits then scout the rest. They are not reported. If one scores
better, the descent goes on to it.
"""

import numpy as np

from regtune.common.arrays import Floats
from regtune.selection import placing, stopping
from regtune.selection.curve import Curve
from regtune.selection.growth import towards_untuned
from regtune.selection.outlook import Outlook, outlook
from regtune.selection.placing import Pace
from regtune.selection.validation import Validation
from regtune.selection.walk import Walk
from regtune.solvers.direct.ridge import OutOfReach

#: A curve that has turned ends at least this factor past its best.
_PAST_BEST = 2.0
#: Steps in one round: the most, and the number where the folds must be made again for each.
_ROUND = 3
_COSTLY_ROUND = 6
#: The first round has no curve to go by, so it takes this part of the grid.
_FIRST_ROUND_DIVISOR = 3
#: The gap of a scouting fit, and the steps from one to the next across a plateau.
_SCOUTING_TOL = 1e-3
_SCOUTING_STEPS = 3


def descend(validation: Validation, grid: Floats, rule: str, untuned: float | None) -> Walk:
    """Each round has a cost of its own, so it takes all the values that seem sure to be needed."""
    pace = Pace.of(validation.procedure.model)
    walk = Walk(validation, grid[: max(len(grid) // _FIRST_ROUND_DIVISOR, 2)])
    promising = np.inf
    while len(ahead := grid[len(walk.curve.strengths) :]):
        curve = walk.curve
        last = curve.strengths[-1]
        if last <= promising and all(_may_end(each, rule, pace) for each in curve.blends):
            found = _scout(walk, ahead, untuned)
            if found is None:
                break
            promising = found
        weakest = min(_round_end(curve, pace), promising)
        if not validation.is_resumable:
            weakest = min(weakest, last / pace.step**_COSTLY_ROUND)
        walk.extend(ahead[: np.count_nonzero(ahead > weakest) + 1])
    return walk


def _round_end(curve: Curve, pace: Pace) -> float:
    """A strength that is far enough past the peak, which may lie behind or ahead."""
    last = curve.strengths[-1]
    peak = last / stopping.fall_to_peak(curve)
    if np.isfinite(curve.mean).any():
        best = curve.strengths[curve.index("best")]
        peak = best if last < best < _PAST_BEST * last else peak
    return float(max(peak / _PAST_BEST, last / pace.step**_ROUND))


def _may_end(curve: Curve, rule: str, pace: Pace) -> bool:
    if not np.isfinite(curve.mean).any():
        return curve.blend < 1
    # The smoothing needs values on both sides of the peak.
    fall = pace.step**2 if rule == "smooth" else _PAST_BEST
    return stopping.has_turned(curve, rule, fall) or stopping.has_settled(curve, pace.patience)


def _scout(walk: Walk, ahead: Floats, untuned: float | None) -> float | None:
    """A weaker strength that scores better than all so far, if loose fits find one."""
    validation = walk.validation
    pace = Pace.of(validation.procedure.model)
    if untuned is not None:
        ahead = np.append(ahead, towards_untuned(ahead[-1], untuned, len(ahead) + 2))
    loose = validation.doing(
        tol=_SCOUTING_TOL, keeps_paths=False, keeps_predictions=False, relaxes=False
    )
    latest = walk.end
    assert latest is not None
    level = stopping.NEGLIGIBLE * stopping.stakes(walk.curve)
    is_rising = False
    while len(ahead):
        expected = Outlook.PEAK if is_rising else _outlook(validation, latest, walk.curve)
        if expected is Outlook.NOTHING:
            return None
        # A peak may be narrow, where what lies beyond a plateau stays.
        step = pace.step if expected is Outlook.PEAK else pace.step**_SCOUTING_STEPS
        values = placing.thinned(np.append(latest.strengths[-1], ahead), step)[1:]
        if not len(values):
            return None
        earlier = latest.mean[-1]
        try:
            with validation.runner.counted(0):
                latest = loose.assess(values[:1] if validation.is_resumable else values, latest)
        except OutOfReach:
            return None
        if (better := stopping.first_better(latest, walk.curve)) is not None:
            return better
        is_rising = latest.mean[-1] > earlier + level
        ahead = ahead[ahead < latest.strengths[-1]]
    return None


def _outlook(validation: Validation, latest: Curve, curve: Curve) -> Outlook:
    rows, fit = validation.a_fit(latest)
    is_worse = stopping.are_clearly_worse(latest, curve)[-1]
    return outlook(validation.procedure.model, rows, fit, is_worse, curve.is_stepped)
