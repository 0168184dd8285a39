"""What `regtune.solvers.dispatch` does, for rows that are known only by their sums.

The squared loss goes to the in-memory solvers, on a few rows that have the same sums. A square root
of the cross-products serves the whole grid. Where forming them has lost digits that the penalty is
too weak to make up for, one more pass merges QR factors, which keep them all.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from regtune.common import routes
from regtune.common.arrays import Floats, Mask
from regtune.data.moments import Moments
from regtune.data.rows import Data, Rows
from regtune.distributed import fitting
from regtune.distributed.sums import SummedRows
from regtune.model import Model
from regtune.solvers import dispatch as in_memory
from regtune.solvers.direct.triangular import reveal_rank
from regtune.solvers.solution import Solution


def solve_paths(
    model: Model,
    sets: Sequence[SummedRows],
    strengths: Floats,
    halt: Mask,
    starts: Sequence[Solution | None] | None = None,
    track: Callable[[Iterable[Any], int], Iterable[Any]] = lambda steps, total: steps,
) -> list[Solution]:
    """A path for each set of rows. All of them share each pass; `track` may show the progress."""
    starts = starts or [None] * len(sets)
    if not model.family.is_quadratic:
        return fitting.newton_paths(model, sets, strengths, halt, starts, track)
    each = track(zip(sets, strengths, starts, strict=True), len(sets))
    return [_squares_path(model, rows, grid, halt, start) for rows, grid, start in each]


def solve_path(
    model: Model, rows: SummedRows, strengths: Floats, halt: Mask, start: Solution | None = None
) -> Solution:
    return solve_paths(model, [rows], strengths[None], halt, [start])[0]


def null_correlation(model: Model, rows: SummedRows, scales: Floats) -> Floats:
    if not model.family.is_quadratic:
        return fitting.null_correlation(model, rows, scales)
    few = condense(model, rows, scales, 1e100)
    return in_memory.null_correlation(few.model, few, scales)


@dataclass(eq=False, kw_only=True)
class Condensed(Rows):
    """They stand for centred rows, so they are fitted without an intercept."""

    model: Model
    x_mean: Floats
    y_mean: Floats
    true_scales: Floats

    def scales(self, model: Model) -> Floats:
        return self.true_scales


class _SquareRoot(NamedTuple):
    """RᵀR = XᵀX and Rᵀz = Xᵀy."""

    R: Floats
    z: Floats


def _squares_path(
    model: Model, rows: SummedRows, strengths: Floats, halt: Mask, start: Solution | None
) -> Solution:
    few = condense(model, rows, rows.scales(model), strengths[-1])
    if start is not None:
        start = replace(start, intercept=0 * start.intercept, dual=None)
    fit = in_memory.solve_path(few.model, few, strengths, halt, start)
    return replace(fit, intercept=few.y_mean - fit.coef @ few.x_mean[fit.columns], dual=None)


def condense(model: Model, rows: SummedRows, scales: Floats, weakest: float) -> Condensed:
    """Rows that are accurate down to the strength `weakest`."""
    rows = rows.with_class_weights(model)
    sums = rows.known_moments if model.fit_intercept else rows.known_moments.about_zero()
    known: Moments | None = replace(sums, x_mean=0 * sums.x_mean, y_mean=0 * sums.y_mean)
    root = _square_root(model, sums, scales, weakest) if weakest > 0 else None
    if root is None:
        triangle = rows.triangle()
        Q, R = reveal_rank(triangle.R, triangle.tolerance)
        root = _SquareRoot(R, Q.T @ triangle.z)
        known = None
    # One more row holds the part of y that no column explains.
    unexplained = np.sqrt(np.maximum(sums.yy - np.square(root.z).sum(axis=0), 0))
    X = np.pad(root.R, ((0, 1), (0, 0)))
    y = np.vstack([root.z, unexplained])
    data = Data(X, y, np.ones(len(X)))
    return Condensed(
        data,
        np.arange(len(X)),
        data.weight,
        known,
        model=replace(model, fit_intercept=False, class_weight=None),
        x_mean=sums.x_mean,
        y_mean=sums.y_mean,
        true_scales=scales,
    )


def _square_root(model: Model, sums: Moments, scales: Floats, weakest: float) -> _SquareRoot | None:
    """From a pivoted Cholesky factor, if that has the digits."""
    norms = np.sqrt(sums.xx.diagonal())
    penalty = model.penalty(scales)
    units = np.where(norms > 0, norms, 1.0)
    factor, order, rank, _ = linalg.lapack.dpstrf(sums.xx / np.outer(units, units))
    factor = np.triu(factor)
    order = order - 1
    factor[rank:] = 0.0
    # What holds each coefficient: the part of its column that the others lack, and its penalty.
    size = np.sqrt(sums.yy.max()) or 1.0
    curvature = penalty.secant_curvature(size / np.append(units, 1.0))[:-1]
    held = weakest * curvature / units**2 + (norms == 0)
    if (factor.diagonal() ** 2 + held[order]).min() * routes.SQUARED_CONDITION.limit < 1:
        return None
    z = np.zeros(sums.xy.shape)
    leading = (sums.xy / units[:, None])[order[:rank]]
    z[:rank] = linalg.solve_triangular(factor[:rank, :rank], leading, trans="T")
    return _SquareRoot(factor[:, np.argsort(order)] * norms, z)
