"""The relaxed lasso: blends of each fit with the unpenalized refit on the columns that it uses."""

from dataclasses import replace

import numpy as np

from regtune.arrays import Indices, Mask
from regtune.data.rows import Rows
from regtune.model import Model
from regtune.solvers.dispatch import solve_path
from regtune.solvers.solution import Solution

#: The share of the penalized fit. Ties go to the first.
BLENDS = (1.0, 0.75, 0.5, 0.25, 0.0)


def refit(model: Model, rows: Rows, path: Solution, halt: Mask) -> Solution:
    """It has not `converged` from where its columns outnumber the rows, or separate the classes."""
    coef, intercept, used = path.coef.copy(), path.intercept.copy(), path.coef.any(axis=1)
    exists, fits = np.zeros(len(path), dtype=bool), dict[bytes, Solution]()
    for k, active in enumerate(used):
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
    narrow = replace(rows.data, X=rows.data.X[:, columns])
    bounds = model.bounds and (model.bounds[0][columns], model.bounds[1][columns])
    plain = replace(model, penalty_factors=None, bounds=bounds, groups=None, group_outputs=False)
    return solve_path(plain, Rows(narrow, rows.rows, rows.weight), np.zeros(1), halt)
