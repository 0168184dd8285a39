"""Lasso and elastic net from XᵀX and Xᵀy: the covariance updates of Friedman et al. (2010).

    minimize over β:   (yᵀy − 2 βᵀXᵀy + βᵀXᵀXβ) / 2 + λ Ω(β)

That is exactly the quadratic that a stored solver minimizes, so after one pass over the rows the
whole path, and its gaps, cost nothing that grows with their number. Chosen for the squared loss
when the columns are few. Where forming XᵀX has lost too many digits, the gap says so.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import EPSILON, Floats, as_argument
from regtune.data.moments import Moments
from regtune.penalties.penalty import Penalty
from regtune.solvers.certificate import NULL_SHARE, Certificate, DualPoint
from regtune.solvers.control import Control, stop_if_halted
from regtune.solvers.inner.factored import MakeSolver
from regtune.solvers.inner.interface import DAMPING
from regtune.solvers.solution import Solution

#: Each round refines away more of the damping; beyond a few, the rounding of XᵀX is the limit.
_MAX_ROUNDS = 6
#: Of ‖x‖ ‖y‖: the worst rounding of a correlation.
_ROUNDING = 1e-13


class _Sums(NamedTuple):
    """Of one target, for each set of rows."""

    xx: Floats
    xy: Floats
    yy: Floats

    def gradient(self, coef: Floats) -> Floats:
        return (self.xx @ coef[..., None])[..., 0] - self.xy


def covariance_paths(
    sets: Sequence[Moments],
    target: int,
    penalty: Penalty,
    make_solver: MakeSolver,
    strengths: Floats,
    coef: Floats,
    control: Control,
) -> list[Solution]:
    """One target's path for each set, from the first guess `coef`. `penalty` has no intercept."""
    sums = _Sums(
        xx=sets[0].xx[None] if len(sets) == 1 else np.stack([moments.xx for moments in sets]),
        xy=np.stack([moments.xy[:, target] for moments in sets]),
        yy=np.array([moments.yy[target] for moments in sets]),
    )
    solver = make_solver(as_argument(sums.xx), penalty)
    squares = sums.xx.diagonal(axis1=1, axis2=2)
    solver.damping[:] = DAMPING * np.where(squares > 0, squares, 1.0)
    coef = coef * (squares > 0)
    penalty.project(coef)
    gradient = sums.gradient(coef)

    # The gaps are measured all at once, afterwards. Only the points that miss are visited again.
    coefs = np.empty((*strengths.shape, penalty.size))
    n_iter = np.zeros(strengths.shape, dtype=int)
    is_open = np.ones(strengths.shape, dtype=bool)
    runs = _runs(strengths[0], solver.max_fall)
    for count in range(1, min(control.max_iter, _MAX_ROUNDS) + 1):
        for run in runs:
            if count > 1:
                coef = coefs[:, run.start].copy()
                gradient = sums.gradient(coef)
            scale = np.maximum(sums.yy - np.vecdot(coef, sums.xy), NULL_SHARE * sums.yy) / 2
            tolerance = 0.1**count * control.tol * scale
            lanes = np.flatnonzero(is_open[:, run.start])
            first = coef.copy()
            some = strengths[:, run].copy()
            steps = solver.minimize(some, coef, gradient, tolerance, lanes, control.halt)
            steps[:, 0] += first
            steps.cumsum(axis=1, out=coefs[:, run])
        stop_if_halted(control.halt)
        penalty.project(coefs)
        n_iter += is_open
        gaps = _gaps(sums, penalty, strengths, coefs, control.tol)
        is_open = ~(gaps <= control.tol)
        runs = [slice(k, k + 1) for k in np.flatnonzero(is_open.any(axis=0))]
        if not runs:
            break

    return [
        Solution(
            columns=np.arange(penalty.size),
            coef=coefs[k, :, None],
            intercept=moments.y_mean[target] - coefs[k, :, None] @ moments.x_mean,
            gap=gaps[k],
            converged=~is_open[k],
            n_iter=n_iter[k],
        )
        for k, moments in enumerate(sets)
    ]


def _runs(strengths: Floats, max_fall: float) -> list[slice]:
    """The parts of the grid that one factor can serve."""
    grid = strengths.tolist()
    starts = [0]
    for k, strength in enumerate(grid):
        if grid[starts[-1]] > max_fall * strength:
            starts.append(k)
    return list(map(slice, starts, [*starts[1:], len(grid)]))


def _gaps(sums: _Sums, penalty: Penalty, strengths: Floats, coefs: Floats, tol: float) -> Floats:
    """With every point of every set as a lane.

    θ is r′, the residual r after refitting the unpenalized columns. Its value is written as
    (‖r‖² − ‖r − s r′‖²) / 2 + s βᵀXᵀr′, so that the large rounding of ‖r‖² cancels in the gap.
    """
    norms = np.sqrt(sums.xx.diagonal(axis1=1, axis2=2))
    correlations = sums.xy[:, None] - coefs @ sums.xx
    explained = np.vecdot(coefs, sums.xy[:, None] + correlations)
    squares = np.maximum(sums.yy[:, None] - explained, 0.0).ravel()
    rounding = EPSILON * np.vecdot(np.abs(coefs), norms[:, None]).ravel() ** 2
    refitted = np.zeros(strengths.shape)
    if penalty.unpenalized.any():
        for k, xx in enumerate(sums.xx):
            refitted[k] = _refit_free(xx, penalty, coefs[k], correlations[k])
    coef = coefs.reshape(strengths.size, -1)
    correlation = correlations.reshape(coef.shape)

    def value(scale: Floats) -> Floats:
        orthogonal = np.maximum(squares - refitted.ravel(), 0.0)
        distance = refitted.ravel() + (1 - scale) ** 2 * orthogonal
        return (squares - distance) / 2 + scale * np.vecdot(correlation, coef) - rounding

    sets = np.arange(len(strengths)).repeat(strengths.shape[1])
    floor = NULL_SHARE * sums.yy[sets] / 2
    certificate = Certificate(penalty.lanes(sets), norms[sets], _ROUNDING, floor, tol)
    dual = DualPoint(correlation, np.sqrt(sums.yy[sets]), value)
    gap = certificate.gap(strengths.flatten(), coef, squares / 2, dual)
    return gap.relative.reshape(strengths.shape)


def _refit_free(xx: Floats, penalty: Penalty, coefs: Floats, correlations: Floats) -> Floats:
    """Turn Xᵀr into Xᵀr′ along a path, and return ‖r − r′‖²."""
    norms = np.sqrt(xx.diagonal())
    correlations[:, norms == 0] = 0.0
    refitted = np.zeros(len(coefs))
    is_free = penalty.unpenalized & (norms > 0) & ~penalty.is_held(correlations, coefs)
    patterns, pattern_of = np.unique(is_free, axis=0, return_inverse=True)
    for k, free in enumerate(patterns):
        points = pattern_of.ravel() == k
        own = norms[free]
        cosines = xx[np.ix_(free, free)] / np.outer(own, own)
        targets = correlations[points][:, free]
        shifts = np.linalg.lstsq(cosines, (targets / own).T)[0].T / own
        refitted[points] = np.vecdot(shifts, targets)
        correlations[points] -= shifts @ xx[free]
    return refitted
