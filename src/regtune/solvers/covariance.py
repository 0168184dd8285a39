"""Lasso and elastic net from the cross-products XᵀX and Xᵀy.

The objective is exactly the quadratic that `kernels.active_set` minimizes, so after one pass over
the rows the whole path, and its gaps, cost nothing that grows with their number. Chosen for the
squared loss when the columns are few. Where forming XᵀX has lost too many digits, the gap says so.
"""

from collections.abc import Sequence

import numpy as np

from regtune.common.arrays import EPSILON, Floats, as_argument
from regtune.data.moments import Moments
from regtune.penalties.separable import Penalty
from regtune.solvers.certificate import NULL_SHARE, relative_gap
from regtune.solvers.control import Control, stop_if_halted
from regtune.solvers.group_steps import quadratics
from regtune.solvers.quadratics import DAMPING
from regtune.solvers.solution import Solution

#: Each repeat refines away more of the damping; beyond a few, the rounding of XᵀX is the limit.
_MAX_REPEATS = 6


def covariance_paths(
    sets: Sequence[Moments],
    target: int,
    penalty: Penalty,
    strengths: Floats,
    coef: Floats,
    control: Control,
) -> list[Solution]:
    """One target's path for each set, from the first guess `coef`. `penalty` has no intercept."""
    xx = sets[0].xx[None] if len(sets) == 1 else np.stack([moments.xx for moments in sets])
    xy = np.stack([moments.xy[:, target] for moments in sets])
    yy = np.array([moments.yy[target] for moments in sets])
    models = quadratics(as_argument(xx), penalty)
    squares = xx.diagonal(axis1=1, axis2=2)
    models.damping[:] = DAMPING * np.where(squares > 0, squares, 1.0)
    coef = coef * (squares > 0)
    penalty.confine(coef)

    # The gaps are measured all at once, afterwards. Only the points that miss are visited again.
    coefs, n_iter = np.empty((*strengths.shape, xy.shape[1])), np.zeros(strengths.shape, dtype=int)
    is_open, every = np.ones(strengths.shape, dtype=bool), np.arange(len(sets))
    correlation, runs = xy - (xx @ coef[..., None])[..., 0], _runs(strengths, models.reach)
    for repeat in range(min(control.max_iter, _MAX_REPEATS)):
        for run in runs:
            if repeat:
                coef = coefs[:, run.start].copy()
                correlation = xy - (xx @ coef[..., None])[..., 0]
            size = np.maximum(yy - np.vecdot(coef, xy), NULL_SHARE * yy) / 2
            lanes, enough = every[is_open[:, run.start]], 0.1 ** (1 + repeat) * control.tol * size
            first, some = coef.copy(), strengths[:, run].copy()
            steps = models.minimize(some, coef, correlation, enough, lanes, control.halt)
            steps[:, 0] += first
            steps.cumsum(axis=1, out=coefs[:, run])
        stop_if_halted(control.halt)
        penalty.confine(coefs)
        n_iter += is_open
        gaps = _gaps(xx, xy, yy, penalty, strengths, coefs)
        is_open = ~(gaps <= control.tol)
        if not (runs := [slice(k, k + 1) for k in np.flatnonzero(is_open.any(axis=0))]):
            break
    columns, solutions = np.arange(xy.shape[1]), []
    for k, moments in enumerate(sets):
        intercept = moments.y_mean[target] - coefs[k, :, None] @ moments.x_mean
        solutions.append(
            Solution(columns, coefs[k, :, None], intercept, gaps[k], ~is_open[k], n_iter[k])
        )
    return solutions


def _runs(strengths: Floats, reach: float) -> list[slice]:
    """Stretches of the grid that one factor can serve."""
    starts, grid = [0], strengths[0].tolist()
    for k, strength in enumerate(grid):
        if grid[starts[-1]] > reach * strength:
            starts.append(k)
    return list(map(slice, starts, [*starts[1:], len(grid)]))


def _gaps(
    xx: Floats, xy: Floats, yy: Floats, penalty: Penalty, strengths: Floats, coefs: Floats
) -> Floats:
    """For θ = scale · r′, where r′ is the residual after refitting the unpenalized columns.

    P − D = ‖r − θ‖² / 2 + λ Ω(β) + (λ Ω)*(Xᵀθ) − βᵀXᵀθ, in which no large terms cancel.
    """
    correlations, norms = xy[:, None] - coefs @ xx, np.sqrt(xx.diagonal(axis1=1, axis2=2))
    squares = np.maximum(yy[:, None] - np.vecdot(coefs, xy[:, None] + correlations), 0.0).ravel()
    rounding = EPSILON * np.vecdot(np.abs(coefs), norms[:, None]).ravel() ** 2
    refitted: Floats = np.zeros(strengths.shape)
    scale = refitted + 1
    for k in range(len(xx)) if penalty.unpenalized.any() else ():
        refitted[k], scale[k] = _refit_free(xx[k], yy[k], penalty, coefs[k], correlations[k])

    coef, correlation = (array.reshape(strengths.size, -1) for array in (coefs, correlations))
    strength, refitted, scale = strengths.flatten(), refitted.ravel(), scale.ravel()
    conjugate = penalty.conjugate(correlation, coef, strength, scale)
    value = strength * penalty.value(coef)
    distance = refitted + (1 - scale) ** 2 * np.maximum(squares - refitted, 0.0)
    excess = distance / 2 + value + conjugate - scale * np.vecdot(correlation, coef) + rounding
    primal, floor = squares / 2 + value, NULL_SHARE * yy.repeat(strengths.shape[1]) / 2
    return relative_gap(primal, primal - excess, floor).reshape(strengths.shape)


def _refit_free(
    xx: Floats, yy: float, penalty: Penalty, coefs: Floats, correlations: Floats
) -> tuple[Floats, Floats]:
    """Turn Xᵀr into Xᵀr′ along a path. Returns ‖r − r′‖², and whether r′ leaves no unpenalized
    column anything to gain."""
    norms, refitted = np.sqrt(xx.diagonal()), np.zeros(len(coefs))
    is_free = penalty.unpenalized & (norms > 0) & ~penalty.is_held(correlations, coefs)
    patterns, pattern_of = np.unique(is_free, axis=0, return_inverse=True)
    for k, free in enumerate(patterns):
        points, own = pattern_of.ravel() == k, norms[free]
        cosines, pulls = xx[np.ix_(free, free)] / np.outer(own, own), correlations[points][:, free]
        shifts = np.linalg.lstsq(cosines, (pulls / own).T)[0].T / own
        refitted[points] = np.vecdot(shifts, pulls)
        correlations[points] -= shifts @ xx[free]
    is_met = (np.abs(correlations) <= 1e-13 * norms * np.sqrt(yy)) | ~penalty.unpenalized
    return refitted, (is_met | penalty.is_held(correlations, coefs)).all(axis=1) * 1.0
