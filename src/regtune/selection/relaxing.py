"""The relaxed lasso: blends of each fit with the unpenalized refit on the columns that it uses."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from regtune.common import routes
from regtune.common.arrays import Indices, Mask
from regtune.data.rows import Rows
from regtune.model import Model
from regtune.solvers.dispatch import solve_path
from regtune.solvers.solution import Solution

#: The share of the penalized fit. Ties go to the first.
BLENDS = (1.0, 0.75, 0.5, 0.25, 0.0)


def refit(model: Model, rows: Rows, path: Solution, halt: Mask) -> Solution:
    """It has not `converged` from where its columns outnumber the rows, or separate the classes."""
    coef = path.coef.copy()
    intercept = path.intercept.copy()
    exists = np.zeros(len(path), dtype=bool)
    fits = dict[bytes, Solution]()
    for k in range(len(path)):
        active = path.coef[k].any(axis=0)
        if active.sum() + model.fit_intercept > len(rows.rows):
            break
        if active.any():
            if (key := active.tobytes()) not in fits:
                fits[key] = _unpenalized(model, rows, path.columns[active], halt)
            if not fits[key].converged[0]:
                break
            coef[k][:, active] = fits[key].coef_for(np.arange(active.sum()))[0]
            intercept[k] = fits[key].intercept[0]
        exists[k] = True
    return replace(path, coef=coef, intercept=intercept, converged=exists)


def blend(path: Solution, refitted: Solution, share: float) -> Solution:
    """It minimizes nothing, so it has no gap."""
    coef = share * path.coef + (1 - share) * refitted.coef
    intercept = share * path.intercept + (1 - share) * refitted.intercept
    return replace(path, coef=coef, intercept=intercept, gap=np.nan * path.gap, dual=None, df=None)


def _unpenalized(model: Model, rows: Rows, columns: Indices, halt: Mask) -> Solution:
    is_free = not (model.positive or model.bounds or model.class_weight)
    has_sums = model.family.is_quadratic and rows.known_moments is not None
    if is_free and has_sums and (fit := _from_moments(model, rows, columns)):
        return fit
    narrow = replace(rows.data, X=rows.data.X[:, columns])
    bounds = model.bounds and (model.bounds[0][columns], model.bounds[1][columns])
    plain = replace(model, penalty_factors=None, bounds=bounds, groups=None, group_outputs=False)
    return solve_path(plain, Rows(narrow, rows.rows, rows.weight), np.zeros(1), halt)


def _from_moments(model: Model, rows: Rows, columns: Indices) -> Solution | None:
    """Least squares of the least norm by the normal equations, if they have the digits."""
    sums = rows.model_moments(model)
    norms = np.sqrt(sums.xx.diagonal()[columns])
    factor, order, rank, _ = linalg.lapack.dpstrf(
        sums.xx[np.ix_(columns, columns)] / np.outer(norms, norms)
    )
    if not routes.SQUARED_CONDITION.admits(factor[rank - 1, rank - 1] ** -2):
        return None
    R = factor[:rank, :rank]
    pivoted = columns[order - 1]
    norms = norms[order - 1, None]
    coef = np.zeros((len(columns), sums.xy.shape[1]))
    coef[:rank] = linalg.cho_solve((R, False), (sums.xy[pivoted] / norms)[:rank])
    if rank < len(columns):  # As is usual with indicators.
        null = np.vstack(
            [linalg.solve_triangular(R, -factor[:rank, rank:]), np.eye(len(columns) - rank)]
        )
        units = rows.scales(model)[pivoted, None] / norms
        coef -= null @ np.linalg.lstsq(units * null, units * coef)[0]
    coef = (coef / norms)[np.argsort(order)]
    return Solution.exact(coef.T[None], (sums.y_mean - sums.x_mean[columns] @ coef)[None])
