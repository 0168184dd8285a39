"""Deciding which strengths one model is scored at.

A given grid is solved in full, and one from the data may grow. The default search spends its fits
where the choice is decided: it goes down a coarse grid until nothing better is left, and then adds
values where an interpolant of the curve puts the best and the 1-SE value.

Where a round costs more than the values that it would save, as `solvers.plan` judges, the whole
grid is solved at once: the coarse one, or even the fine one.
"""

from dataclasses import dataclass, replace

import numpy as np

from regtune.common.arrays import Floats
from regtune.selection import placing, stopping
from regtune.selection.curve import Curve
from regtune.selection.descent import descend
from regtune.selection.growth import grow, look_beyond
from regtune.selection.placing import Pace
from regtune.selection.validation import Validation
from regtune.selection.walk import Walk
from regtune.solvers import plan

#: A curve that was solved at once is cut this factor past its best, if it has turned down for good.
_SHOWN_PAST_BEST = 10.0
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
    """The curve along a grid, or along the values that the strategy picks from its range."""
    if not (strategy.is_adaptive or strategy.stops_early) or strengths[0] == strengths[-1]:
        with validation.runner.counting(len(strengths)):
            return _grown(_solve_all(validation, strengths), strengths, strategy.untuned).curve

    model = validation.procedure.model
    is_at_once = validation.has_cheap_values or plan.has_cheap_weak_end(model, validation.whole)
    step = None
    grid = strengths
    if strategy.is_adaptive and not validation.has_cheap_values:
        step = Pace.of(model, is_at_once).step
        grid = placing.coarse_grid(model, strengths, step)
    with validation.runner.counting(None):
        if is_at_once:
            walk = _grown(_solve_all(validation, grid), grid, strategy.untuned, step)
            walk.cut(stopping.count_worth_keeping(walk.curve, _SHOWN_PAST_BEST))
        else:
            walk = descend(validation, grid, strategy.rule, strategy.untuned)
            walk = _grown(walk, grid, strategy.untuned, step)
        if step is not None:
            _resolve(walk, strategy.rule, step, fine_step=(strengths[:-1] / strengths[1:]).min())
    return walk.curve


def _solve_all(validation: Validation, grid: Floats) -> Walk:
    is_shown = validation.runner.progress and not validation.has_cheap_values
    count = min(_SHOWN_PARTS, len(grid)) if is_shown and validation.is_resumable else 1
    first, *rest = np.array_split(grid, count)
    walk = Walk(validation, first)
    for part in rest:
        walk.extend(part)
    return walk


def _grown(walk: Walk, grid: Floats, untuned: float | None, step: float | None = None) -> Walk:
    if untuned is not None and grid[0] > grid[-1]:
        is_complete = walk.curve.strengths[-1] == grid[-1]
        grow(walk, step, may_weaken=is_complete)
        if is_complete:
            look_beyond(walk, step, untuned)
    return walk


def _resolve(walk: Walk, rule: str, step: float, fine_step: float) -> None:
    for _ in range(_MOST_REFINEMENTS if walk.validation.is_resumable else 1):
        if not len(missing := placing.missing_values(walk.curve, rule, step, fine_step)):
            return
        walk.insert(missing)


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
