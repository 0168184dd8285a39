"""Where the default search puts its values: first far apart, and then where the choice is made."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from regtune.common.arrays import Floats, Indices
from regtune.model import Model
from regtune.selection import stopping
from regtune.selection.curve import Curve, leading_curve

#: A rule's value is resolved once it is within this factor of where it is expected.
_RESOLUTION = 1.16
#: The same for a score that counts rows, whose noise hides anything finer.
_STEPPED_RESOLUTION = 1.5
#: A step is long when it is this many times the usual one, on the log scale.
_LONG_STEP = 1.5
#: Of what is at stake, a gain that is not worth a fit.
_FLAT = 2e-5
#: Values. With fewer, a plot of the curve or the path shows its corners.
_FEWEST = 12
#: An L2 grid starts so strong that the model does little while the strength falls by this factor.
_NEARLY_EMPTY = 1e5


class Pace(NamedTuple):
    """Factors by which the strength falls."""

    #: From one value to the next.
    step: float
    #: Without a gain, before the curve counts as settled.
    patience: float

    @staticmethod
    def of(model: Model, is_at_once: bool = False) -> "Pace":
        """A lasso goes from empty to full within three decades, where a ridge takes about eight.

        A grid that is solved at once has longer steps, as none of them can overshoot the end.
        """
        if not model.l1_ratio:
            return Pace(step=3.0, patience=9.0)
        return Pace(step=1.7 if is_at_once else 1.5, patience=4.0)


def thinned(strengths: Floats, step: float) -> Floats:
    """The first, the last, and between them values that are at least a factor `step` apart."""
    kept = [strengths[0]]
    for strength in strengths[1:-1]:
        if strength * step <= kept[-1] and strength >= strengths[-1] * step**0.5:
            kept.append(strength)
    return np.array([*kept, strengths[-1]] if strengths[-1] < kept[-1] else kept)


def coarse_grid(model: Model, fine: Floats, step: float) -> Floats:
    if model.l1_ratio:
        return thinned(fine, step)
    turn = np.count_nonzero(fine[: len(fine) // 2] > fine[0] / _NEARLY_EMPTY)
    return np.append(thinned(fine[: turn + 1], step**2)[:-1], thinned(fine[turn:], step))


def missing_values(curve: Curve, rule: str, step: float, fine_step: float) -> Floats:
    """Those that would resolve the best, the 1-SE and the chosen value, or fill in a short curve.

    The rules are applied to an interpolant of the curve, at strengths `fine_step` apart.
    """
    curve = curve.blends[leading_curve(curve.blends, rule)]
    if not np.isfinite(curve.mean).any():
        return np.empty(0)
    levels = -np.log(curve.strengths)
    counts = np.maximum(np.round(np.diff(levels) / np.log(fine_step)), 1)
    known = np.append(0, counts.cumsum()).astype(int)
    fine = np.interp(np.arange(known[-1] + 1), known, levels)
    expected = _interpolated(curve, np.exp(-fine))

    wanted = set()
    resolution = np.log(_STEPPED_RESOLUTION if curve.is_stepped else _RESOLUTION)
    flat = _FLAT * stopping.stakes(curve)
    for each in {"best", rule} | ({"1se"} if np.isfinite(expected.se[0]) else set()):
        found = known[curve.index(each)]
        target = expected.index(each)
        matters = each == "1se" or abs(expected.mean[target] - expected.mean[found]) > flat
        if matters and abs(fine[target] - fine[found]) > resolution:
            wanted.add(target)

    # An interpolant cannot see into a long step beside the best.
    best = curve.index("best")
    for k in range(max(best - 1, 0), min(best + 1, len(counts))):
        if levels[k + 1] - levels[k] > _LONG_STEP * np.log(step * fine_step):
            wanted.add((known[k] + known[k + 1]) // 2)

    places = np.union1d(known, [*wanted]).astype(int)
    while len(places) < min(_FEWEST, len(fine)):
        k = _longest_segment(expected, places)
        places = np.insert(places, k + 1, (places[k] + places[k + 1]) // 2)
    return expected.strengths[np.setdiff1d(places, known)]


def _longest_segment(curve: Curve, places: Indices) -> int:
    """Of those that can be cut, between these positions of a curve.

    Heights are roots of the distance from the top, in which a peak is as steep as its flanks.
    """
    widths = np.diff(places)
    depths = np.sqrt(curve.mean.max() - curve.mean[places])
    heights = np.diff(depths) / (depths.max() or 1.0)
    return int(np.where(widths > 1, np.hypot(widths / places[-1], heights), 0).argmax())


def _interpolated(curve: Curve, strengths: Floats) -> Curve:
    """By a cubic spline in log strength. It may rise above its knots only beside the best."""
    mean = curve.usable
    best = curve.index("best")
    # A fit that fails or blows up is no worse a neighbour than a typical one.
    floor = np.fmin(mean[0], np.median(mean[np.isfinite(mean)]))
    mean = np.fmax(mean, floor)
    levels = -np.log(curve.strengths)
    fine = -np.log(strengths)
    ceilings = np.maximum(mean[:-1], mean[1:])
    ceilings[max(best - 1, 0) : best + 1] = np.inf
    segments = np.searchsorted(levels[1:-1], fine)
    return replace(
        curve,
        strengths=strengths,
        means=np.minimum(CubicSpline(levels, mean)(fine), ceilings[segments])[None],
        errors=np.full((1, len(fine)), curve.se[best]),
        gap=np.zeros(len(fine)),
        converged=np.ones(len(fine), dtype=bool),
    )
