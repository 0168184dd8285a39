"""How much each row pulls its own prediction: the basis of degrees of freedom and of ALO.

Both come from the Hessian of the fit on its active columns, H = Xᵀ diag(h) X + λ diag(l2).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from regtune.common import routes
from regtune.common.arrays import Features, Floats, Indices, Mask
from regtune.data.rows import Data, Rows
from regtune.model import Model
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.solvers import plan
from regtune.solvers.direct.ridge import OutOfReach, decompose
from regtune.solvers.direct.spectral import unless_cancelled
from regtune.solvers.direct.wide import WideSpectrum
from regtune.solvers.solution import Solution

#: A column with less than this share of its square left by the others depends on them.
_DEPENDENT = 1e-11


def degrees_of_freedom(
    model: Model, sample: Rows, solution: Solution, strengths: Floats
) -> Floats | Callable[[], Floats]:
    """Of the squared loss, without the intercept, averaged over targets; NaN if out of reach.

    The elastic net's can cost more than its path, so they come as a function, which holds its own
    copy of what it needs.
    """
    if solution.df is not None:
        return solution.df
    if model.is_grouped:
        return np.nan * strengths
    limits = model.elastic_net(np.ones(sample.data.n_features)).take(solution.columns)
    active = limits.is_between_kinks(solution.coef) & (solution.coef != 0)
    if model.l1_ratio == 1:
        return np.minimum(active.sum(axis=2), len(sample.rows) - model.fit_intercept).mean(axis=1)
    l2 = model.ridge_weights(sample.scales(model))
    sample = sample.with_class_weights(model)
    if model.is_ridge:
        spectrum = decompose(model, sample, l2, strengths[-1], plan.factorizations(sample))
        return spectrum.degrees_of_freedom(strengths) if spectrum else np.nan * strengths

    used = active.any(axis=(0, 1))
    columns = solution.columns[used]
    active = active[:, :, used]
    source: Floats | Rows
    if sample.known_moments is not None:
        source = sample.model_moments(model).xx[np.ix_(columns, columns)]
    else:
        source = _narrowed(sample, columns)
        if len(columns) <= len(sample.rows) and routes.TRACE_ORDER.admits(len(columns)):
            source = source.model_moments(model).xx
    return partial(_traces, model, source, active, l2[columns], strengths)


def _traces(
    model: Model, source: Floats | Rows, active: Mask, l2: Floats, strengths: Floats
) -> Floats:
    """tr (G + D)⁻¹ G = rank − tr (G + D)⁻¹ D on the active columns, from G = XᵀX or from rows."""
    df = np.zeros(active.shape[:2])
    n_rows = len(source.rows if isinstance(source, Rows) else l2)
    for k, target in zip(*np.nonzero(active.any(axis=2)), strict=True):
        columns = np.flatnonzero(active[k, target])
        ridge = strengths[k] * l2[columns]
        if not routes.TRACE_ORDER.admits(min(n_rows, len(columns))):
            df[k, target] = np.nan
        elif isinstance(source, Rows) and len(columns) > n_rows:
            wide = WideSpectrum(_narrowed(source, columns), ridge, 1.0, model.fit_intercept)
            df[k, target] = wide.degrees_of_freedom(np.ones(1))[0]
        else:
            if isinstance(source, Rows):
                gram = _narrowed(source, columns).model_moments(model).xx
            else:
                gram = source[np.ix_(columns, columns)]
            root = _inverse_root(gram + np.diag(ridge))
            df[k, target] = len(root) - (np.square(root) @ ridge).sum()
    return df.mean(axis=1)


def _narrowed(sample: Rows, columns: Indices) -> Rows:
    X = _take(sample, slice(None), columns, sample.data.X.dtype)
    return Data(X, np.zeros((len(sample.rows), 1)), sample.weight).sample()


def _inverse_root(hessian: Floats) -> Floats:
    """M, with a row for each unit of rank, such that MᵀM is a generalized inverse.

    Scaling to a unit diagonal makes the rank independent of the columns' units.
    """
    units = np.where(hessian.diagonal() > 0, hessian.diagonal(), np.inf) ** -0.5
    factor, order, rank, _ = linalg.lapack.dpstrf(hessian * units * units[:, None], tol=_DEPENDENT)
    root = np.zeros((rank, len(units)))
    if rank:
        root[:, order[:rank] - 1] = np.triu(linalg.lapack.dtrtri(factor[:rank, :rank])[0]).T
    return root * units


def _row_kernel(sample: Rows, columns: Indices, ridge: Floats, may_shift: bool) -> Floats:
    """X diag(1 / ridge) Xᵀ on the given columns. A shift keeps a large mean from costing digits."""
    kernel = np.zeros((len(sample.rows),) * 2)
    parts = 1 if sample.data.is_sparse else 1 + len(columns) * len(sample.rows) // 2**20
    for some in np.array_split(np.arange(len(columns)), parts):
        block = _take(sample, slice(None), columns[some])
        if may_shift and not sample.data.is_sparse:
            block -= block[0].copy()
        block = block * ridge[some] ** -0.5
        product = block @ block.T
        kernel += product.toarray() if sample.data.is_sparse else product
    return kernel


def _take(sample: Rows, part: slice, columns: Indices, dtype: Any = np.float64) -> Features:
    X = sample.data.X
    rows = sample.rows[part]
    block = X[rows][:, columns] if sample.data.is_sparse else X[rows[:, None], columns]
    return block.astype(dtype, copy=False)


def held_out_step(
    model: Model, sample: Rows, scales: Floats, fit: Solution, strength: float
) -> Floats:
    """Each row's prediction after one Newton step on the other rows, as (rows, outputs).

    It is NaN for a row without which the Hessian is singular, as when a column is its own.
    """
    f = np.concatenate([fit.decide(sample.data.X[sample.rows[s]])[:, 0] for s in sample.slices()])
    f += 0 if sample.data.offset is None else sample.data.offset[sample.rows]
    targets = sample.data.targets(sample.rows)
    penalty = model.elastic_net(scales)
    in_force = penalty if strength else ElasticNetPenalty.bounds_of(penalty)
    in_force = in_force.take(np.append(fit.columns, -1))
    active = in_force.is_between_kinks(np.column_stack([fit.coef[0], fit.intercept[0]]))
    active[:, -1] &= model.fit_intercept
    ridge = strength * penalty.ridge_curvature()
    each = [slice(t, t + 1) for t in range(f.shape[1])]
    for outputs in [slice(None)] if model.family.couples_outputs else each:
        residual, curvature = _derivatives(model, targets[:, outputs], f[:, outputs], sample.weight)
        spread = _inverse_hessian_form(sample, fit.columns, active[outputs], ridge, curvature)
        system = np.eye(residual.shape[1]) - curvature @ spread
        singular = np.isnan(unless_cancelled(np.linalg.det(system), 1.0))
        system[singular] = np.eye(residual.shape[1])
        f[:, outputs] -= (spread @ np.linalg.solve(system, residual[:, :, None]))[:, :, 0]
        f[singular, outputs] = np.nan
    return f


def _derivatives(model: Model, targets: Floats, f: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The residual as (rows, outputs) and the curvature as (rows, outputs, outputs)."""
    loss = model.family.loss(targets.T.reshape(1, -1).copy(), weight[None])
    count = f.shape[1]
    point = loss.at(f.T.reshape(1, -1).copy())
    blocks = point.hessian.times(np.eye(count).repeat(len(f), axis=1))
    return -point.gradient.reshape(count, -1).T, blocks.reshape(count, count, -1).T


def _inverse_hessian_form(
    sample: Rows, columns: Indices, active: Mask, ridge: Floats, curvature: Floats
) -> Floats:
    """xᵢᵀ H⁻¹ xᵢ, as (rows, outputs, outputs). `active` is (outputs, columns + 1)."""
    n_rows = len(sample.rows)
    size = int(active.sum())
    if len(active) == 1 and n_rows < size and routes.LARGE_FACTOR.admits(n_rows):
        used = columns[active[0, :-1]]
        if ridge[used].all():
            return _form_by_rows(sample, used, bool(active[0, -1]), ridge, curvature[:, 0, 0])
    if not routes.LARGE_FACTOR.admits(size):
        raise OutOfReach(
            f"cv='alo' would have to factor a matrix of order {size} at each value. "
            "Use a number of folds instead."
        )
    output, column = np.nonzero(active)
    members = [np.flatnonzero(output == t) for t in range(len(active))]
    used = np.flatnonzero(active[:, :-1].any(axis=0))
    place = np.searchsorted(used, column)
    # A free intercept absorbs any shift, which keeps a large mean out of the Hessian.
    has_free_intercept = active[:, -1].all() and ridge[-1] == 0
    shift = np.where(has_free_intercept, sample.first_row()[columns[used]], 0.0)

    def design(part: slice) -> Floats:
        X = _take(sample, part, columns[used])
        X = (X.toarray() if sample.data.is_sparse else X) - shift
        return np.column_stack([X, np.ones(len(X))])[:, place]

    hessian = np.diag(ridge[np.append(columns, -1)[column]])
    for part in sample.slices(size):
        X = design(part)
        for t, rows in enumerate(members):
            hessian[rows] += X[:, rows].T @ (curvature[part, t][:, output] * X)
    hessian[np.diag_indices(size)] += 10 * _DEPENDENT * hessian.diagonal() + 1e-100
    inverse_root = _inverse_root(hessian)
    form = np.empty(curvature.shape)
    for part in sample.slices(size * len(active)):
        X = design(part)
        whitened = np.stack([X[:, rows] @ inverse_root[:, rows].T for rows in members], axis=1)
        form[part] = whitened @ whitened.transpose(0, 2, 1)
    return form


def _form_by_rows(
    sample: Rows, columns: Indices, has_intercept: bool, ridge: Floats, curvature: Floats
) -> Floats:
    """The same by Woodbury's identity, when the active columns outnumber the rows."""
    kernel = _row_kernel(sample, columns, ridge[columns], has_intercept and ridge[-1] == 0)
    root = np.sqrt(curvature)
    factor = np.linalg.cholesky(np.eye(len(root)) + kernel * np.outer(root, root))
    whitened = linalg.solve_triangular(factor, root[:, None] * kernel, lower=True)
    form = np.diag(kernel) - np.einsum("ki,ki->i", whitened, whitened)
    if has_intercept:
        constant = linalg.solve_triangular(factor, root, lower=True)
        form += (1 - constant @ whitened) ** 2 / (constant @ constant + ridge[-1] + 1e-100)
    return form[:, None, None]
