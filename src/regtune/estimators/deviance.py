"""How much of the training deviance each fit of a path explains."""

import numpy as np

from regtune.common.arrays import Floats
from regtune.data.rows import Rows
from regtune.model import Model
from regtune.selection.scoring import decide
from regtune.solvers.constant import fit_constant
from regtune.solvers.plan import uses_moments
from regtune.solvers.solution import Solution

#: Of the predictions that are made at once.
_HELD_ENTRIES = 2**21
#: Of those whose loss is taken at once.
_CACHED_ENTRIES = 2**15


def deviance_explained(model: Model, rows: Rows, path: Solution) -> Floats | None:
    """1 − deviance / that of the intercept and offset alone; None if Dask would need a pass."""
    rows = rows.with_class_weights(model)
    is_dense = isinstance(rows, Rows) and not rows.data.is_sparse
    if is_dense and uses_moments(model, len(rows.rows), rows):
        rows.moments()  # Class weights leave them unknown, and they cost less than predicting.
    if model.family.is_quadratic and (sums := rows.known_moments) is not None:
        columns = np.arange(len(sums.x_mean))
        size = 1 + _HELD_ENTRIES // sums.xy.size
        parts = (path[k : k + size] for k in range(0, len(path), size))
        errors = [sums.mean_squared_error(part.coef_for(columns), part.intercept) for part in parts]
        deviance = np.concatenate(errors).sum(axis=1)
        null = (sums if model.fit_intercept else sums.about_zero()).yy.sum() / sums.total_weight
    elif isinstance(rows, Rows):
        deviance = _deviance(model, rows, path)
        starts_empty = not path.coef[0].any() and model.intercept_scaling is None
        null = deviance[0] if starts_empty else _null_deviance(model, rows)
    else:
        return None
    return 1 - deviance / null if null > 0 else np.full(len(path), np.nan)


def _deviance(model: Model, rows: Rows, path: Solution) -> Floats:
    y = rows.data.targets(rows.rows)
    totals = []
    size = len(y) * rows.data.n_outputs
    held = max(_HELD_ENTRIES // size, 8 // rows.data.n_outputs, 1)
    # Where the loss couples the rows, each call sorts them.
    cached = held if model.family.couples_rows else max(_CACHED_ENTRIES // size, 1)
    for f in (decide(path[k : k + held], rows) for k in range(0, len(path), held)):
        parts = (f[:, k : k + cached] for k in range(0, f.shape[1], cached))
        totals += [model.family.total_deviance(y, rows.weight, part) for part in parts]
    return np.concatenate(totals)


def _null_deviance(model: Model, rows: Rows) -> float:
    """`rows` carries the class weights."""
    constant = fit_constant(model.family, rows, model.fit_intercept)
    return float(_deviance(model, rows, constant)[0])
