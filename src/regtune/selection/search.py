"""Deciding which strengths one model is scored at.

A given grid is solved in full, and one from the data grows while a better model may lie beyond an
end. The default search spends its fits where the choice is decided, in three stages:

1. It descends a coarse grid, until the curve has turned down or settled.
2. It scouts the rest with a few loose fits, unless the curve has turned and the residuals hold no
   more signal. Those fits are not reported. If one scores better, the descent goes on to it.
3. It adds values where an interpolant of the curve puts the best and the 1-SE value.

Where a round costs more than the values that it would save, as `solvers.plan` judges, the first two
stages give way to one round over the whole coarse grid, or over the fine one.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from regtune.common.arrays import Floats
from regtune.data.rows import Rows
from regtune.selection import grids, metrics, placing, stopping
from regtune.selection.curve import Curve
from regtune.selection.outlook import Outlook, outlook
from regtune.selection.placing import Pace
from regtune.selection.scoring import decide
from regtune.selection.validation import Validation
from regtune.selection.walk import Walk
from regtune.solvers import plan
from regtune.solvers.direct.ridge import OutOfReach

#: The grid grows while the score rises by this share of its range per decade.
_WORTH_EXTENDING = 1e-8
#: With less than this share of the empty model's log loss left, the classes count as separated.
_LOSS_LEFT = 1e-3
#: A curve ends at least this factor past its best.
_PAST_BEST = 2.0
#: One that was solved further is cut this factor past it, if it has turned down for good.
_SHOWN_PAST_BEST = 10.0
#: The gap of a scouting fit, and the steps of the coarse grid from one to the next.
_SCOUTING_TOL = 1e-3
_SCOUTING_STEPS = 3
#: Of interpolating and adding values. The first is usually enough.
_MOST_REFINEMENTS = 3
#: Exponents from 0 to 1 that the default search tries.
_N_EXPONENTS = 9
#: A given grid is cut into so many parts for a progress bar.
_SHOWN_PARTS = 10


@dataclass(frozen=True)
class Strategy:
    #: The strength of the untuned estimator, to compare with. Only with it may a grid grow.
    untuned: float | None = None
    stops_early: bool = False
    #: Whether the search picks its own values from the grid's range.
    is_adaptive: bool = False
    rule: str = "best"


def search(validation: Validation, strengths: Floats, strategy: Strategy) -> Curve:
    """The curve along a grid, or along the values that the strategy picks."""
    model = validation.procedure.model
    may_stop = (strategy.is_adaptive or strategy.stops_early) and strengths[0] > strengths[-1]
    is_coarse = may_stop and strategy.is_adaptive and not validation.has_cheap_values
    is_at_once = may_stop and plan.has_cheap_weak_end(model, validation.whole)
    descends = may_stop and not (validation.has_cheap_values or is_at_once)
    pace = Pace.of(model, is_at_once)
    grid = placing.coarse_grid(model, strengths, pace.step) if is_coarse else strengths
    with validation.runner.counting(None if may_stop else len(grid)):
        walk = _descend(validation, grid, strategy) if descends else _solve_all(validation, grid)
        if strategy.untuned is not None and grid[0] > grid[-1]:
            step = pace.step if is_coarse else None
            _grow(walk, step, may_weaken=walk.curve.strengths[-1] == grid[-1])
            if walk.curve.strengths[-1] <= grid[-1]:
                _look_beyond(walk, step, strategy.untuned)
        if may_stop and not descends:
            walk.cut(stopping.count_worth_keeping(walk.curve, _SHOWN_PAST_BEST))
        if is_coarse:
            _resolve(walk, strategy.rule, pace, (strengths[:-1] / strengths[1:]).min())
    return walk.curve


def _solve_all(validation: Validation, grid: Floats) -> Walk:
    is_shown = validation.runner.progress and not validation.has_cheap_values
    count = min(_SHOWN_PARTS, len(grid)) if is_shown and validation.is_resumable else 1
    first, *rest = np.array_split(grid, count)
    walk = Walk(validation, first)
    for part in rest:
        walk.extend(part)
    return walk


def _descend(validation: Validation, grid: Floats, strategy: Strategy) -> Walk:
    """Down the grid until nothing better is left. Each round has a cost of its own."""
    pace = Pace.of(validation.procedure.model)
    walk = Walk(validation, grid[: max(len(grid) // 3, 2)])
    promising = np.inf
    while len(ahead := grid[len(walk.curve.strengths) :]):
        curve = walk.curve
        last = curve.strengths[-1]
        if last <= promising and all(_may_end(each, strategy, pace) for each in curve.blends):
            found = _scout(walk, ahead, strategy)
            if found is None:
                break
            promising = found
        fall = min(_PAST_BEST * stopping.fall_to_peak(curve), pace.step**3)
        if not validation.is_resumable:
            fall = pace.step**6
        weakest = min(last / fall, promising)
        walk.extend(ahead[: np.count_nonzero(ahead > weakest) + 1])
    return walk


def _may_end(curve: Curve, strategy: Strategy, pace: Pace) -> bool:
    if not np.isfinite(curve.mean).any():
        return curve.blend < 1
    # The smoothing needs values on both sides of the peak.
    fall = pace.step**2 if strategy.rule == "smooth" else _PAST_BEST
    return stopping.has_turned(curve, strategy.rule, fall) or stopping.has_settled(
        curve, pace.patience
    )


def _scout(walk: Walk, ahead: Floats, strategy: Strategy) -> float | None:
    """A weaker strength that scores better than all so far, if loose fits find one."""
    validation = walk.validation
    pace = Pace.of(validation.procedure.model)
    if strategy.untuned is not None:
        ahead = np.append(ahead, _towards_untuned(ahead[-1], strategy.untuned, len(ahead) + 2))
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


def _resolve(walk: Walk, rule: str, pace: Pace, fine_step: float) -> None:
    for _ in range(_MOST_REFINEMENTS if walk.validation.is_resumable else 1):
        if not len(missing := placing.missing_values(walk.curve, rule, pace, fine_step)):
            return
        walk.insert(missing)


def _grow(walk: Walk, step: float | None, may_weaken: bool = True) -> None:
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


def _look_beyond(walk: Walk, step: float | None, untuned: float) -> None:
    """Where the curve ends on a plateau, try the far weaker penalty of the untuned estimator."""
    curve = walk.curve
    mean = curve.usable
    beyond = _towards_untuned(curve.strengths[-1], untuned, len(mean))
    if not len(beyond) or np.isnan(mean[-1]):
        return
    margin = np.nan_to_num(curve.se[curve.index("best")]) + 1e-3 * abs(top := np.nanmax(mean))
    if mean[-1] < top - margin or is_separated(walk.validation, curve):
        return
    with suppress(OutOfReach):
        walk.extend(beyond)
    if np.nanmax(walk.curve.usable) > top + margin:
        _grow(walk, step)
    else:
        walk.curve = curve


def _towards_untuned(last: float, untuned: float, most: int) -> Floats:
    """About a value for each decade, if that is far.

    What lies in the small difference between two large columns is out of the grid's sight.
    """
    if last < 100 * untuned:
        return np.empty(0)
    return np.geomspace(last, untuned, min(int(np.log10(last / untuned)) + 1, most) + 1)[1:]


def measure_exponent(
    few: Validation, full_size: Validation, strengths: Floats, strategy: Strategy
) -> float:
    """The γ from 0 to 1 that carries the best strength of a subsample best, by one full split.

    On a grid it moves that strength by whole steps, so the subsample's scores stay as they are.
    """
    plain = {"keeps_paths": False, "keeps_predictions": False, "relaxes": False}
    strategy = replace(strategy, stops_early=False)
    curve = search(few.doing(size_exponent=1.0, fits_whole=False, **plain), strengths, strategy)
    share = few.train_weight / few.whole.total_weight
    if np.isnan(curve.mean).all() or share > 0.99:
        return 1.0
    values = curve.strengths[curve.index("smooth" if strategy.rule == "smooth" else "best") :]
    if strategy.is_adaptive and not few.has_cheap_values:
        values = values[0] * np.geomspace(1, share, _N_EXPONENTS)
    while strategy.untuned and len(curve.strengths) > 1 and values[-1] > values[0] * share:
        values = np.append(values, values[-1] * curve.strengths[-1] / curve.strengths[-2])
    with np.errstate(divide="ignore", invalid="ignore"):
        exponents = 1 - np.log(values / values[0]) / np.log(share)
    count = max(np.count_nonzero(exponents > -1e-9), 1)
    one_split = full_size.doing(size_exponent=0.5, fits_whole=False, **plain)
    found = search(one_split, values[:count], Strategy())
    if count == 1 or np.isnan(found.mean).all():
        return 1.0
    return max(float(exponents[found.index("smooth")]), 0.0)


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
