"""How much each row pulls its own prediction: the basis of degrees of freedom and of ALO.

Both come from the Hessian of the fit on its active columns, H = Xᵀ diag(h) X + λ diag(l2).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from regtune.arrays import Features, Floats, Indices, Mask
from regtune.data.moments import Moments
from regtune.data.rows import Data, Rows
from regtune.kernels.losses.multinomial import Multinomial
from regtune.kernels.penalty import Penalty
from regtune.model import LOSSES, Model
from regtune.solvers.direct.choice import MAX_ORDER, ridge_decomposition
from regtune.solvers.direct.triangular import rank_tolerance, reveal_rank
from regtune.solvers.solution import Solution

#: A matrix is factored for each grid value; beyond this order that would take minutes.
_MAX_TRACE_ORDER = 1000
#: Lets a Hessian with dependent columns be factored.
_DAMPING = 1e-12


def degrees_of_freedom(
    model: Model, sample: Rows, solution: Solution, strengths: Floats
) -> Floats | Callable[[], Floats]:
    """Of the squared loss, without the intercept, averaged over targets; NaN if too large.

    The elastic net's can cost more than its path, so they come as a function, which holds its own
    copy of what it needs.
    """
    if model.l1_ratio == 1:
        counts = np.count_nonzero(solution.coef, axis=2)
        return np.minimum(counts, len(sample.rows) - model.fit_intercept).mean(axis=1)
    if solution.df is not None:
        return solution.df
    l2, sample = model.penalty(sample.scales(model)).l2[:-1], sample.with_class_weights(model)
    if model.is_ridge:
        spectrum = ridge_decomposition(model, sample, l2, strengths[-1])
        return spectrum.degrees_of_freedom(strengths) if spectrum else np.nan * strengths

    used = solution.coef.any(axis=(0, 1))
    columns, active = solution.columns[used], (solution.coef != 0)[:, :, used]
    trace: Callable[[Indices, Floats], float]
    if sample.known_moments is not None:
        gram = _gram(sample.known_moments, model.fit_intercept)[np.ix_(columns, columns)]
        trace = partial(_trace_of_block, gram)
    elif not sample.data.is_sparse and len(columns) <= min(len(sample.rows), _MAX_TRACE_ORDER):
        trace = partial(_trace_of_block, _gram(sample.moments_of(columns), model.fit_intercept))
    else:
        X = _take(sample, slice(None), columns, sample.data.X.dtype)
        narrow = Data(X, np.zeros((len(sample.rows), 1)), sample.weight).sample()
        trace = partial(_trace_of_columns, narrow, model.fit_intercept)
    return partial(_traces, trace, active, l2[columns], strengths)


def _traces(
    trace: Callable[[Indices, Floats], float], active: Mask, l2: Floats, strengths: Floats
) -> Floats:
    df = np.zeros(active.shape[:2])
    for k, target in zip(*np.nonzero(active.any(axis=2)), strict=True):
        columns = np.flatnonzero(active[k, target])
        df[k, target] = trace(columns, strengths[k] * l2[columns])
    return df.mean(axis=1)


def _gram(moments: Moments, fit_intercept: bool) -> Floats:
    return (moments if fit_intercept else moments.about_zero()).xx


def _trace_of_block(gram: Floats, columns: Indices, ridge: Floats) -> float:
    if len(columns) > _MAX_TRACE_ORDER:
        return np.nan
    return _trace(gram[np.ix_(columns, columns)], ridge)


def _trace_of_columns(sample: Rows, fit_intercept: bool, columns: Indices, ridge: Floats) -> float:
    n_rows, free = len(sample.rows), ridge == 0
    if min(n_rows, len(columns)) > _MAX_TRACE_ORDER:
        return np.nan
    if len(columns) <= n_rows:
        return _trace(_gram(sample.moments_of(columns), fit_intercept), ridge)
    # By rows: the unpenalized columns are a projection, and the rest a ridge on what they leave.
    root, unpenalized = np.sqrt(sample.weight)[:, None], _take(sample, slice(None), columns[free])
    unpenalized = unpenalized.toarray() if sample.data.is_sparse else unpenalized
    span = root * np.hstack([unpenalized, np.ones((n_rows, int(fit_intercept)))])
    Q = reveal_rank(span, rank_tolerance(*span.shape))[0]
    kernel = root * _row_kernel(sample, columns[~free], ridge[~free], fit_intercept) * root.T
    kernel -= Q @ (Q.T @ kernel)
    kernel -= (kernel @ Q) @ Q.T
    return Q.shape[1] - fit_intercept + _trace(kernel, np.ones(n_rows))


def _trace(gram: Floats, ridge: Floats) -> float:
    """tr (G + D)⁻¹ G = rank − tr (G + D)⁻¹ D, with D = diag(ridge).

    Scaling to a unit diagonal makes it independent of the columns' units, and pivoting drops the
    unpenalized columns that depend on others.
    """
    diagonal = np.diag(gram) + ridge
    units = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
    hessian = (gram + np.diag(ridge)) * np.outer(units, units)
    factor, order, rank, _ = linalg.lapack.dpstrf(hessian.T, tol=1e-13, overwrite_a=True)
    if not rank:
        return 0.0
    inverse = np.triu(linalg.lapack.dtrtri(factor[:rank, :rank])[0])
    return float(rank - (ridge * units**2)[order[:rank] - 1] @ np.square(inverse).sum(axis=1))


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
    X, rows = sample.data.X, sample.rows[part]
    block = X[rows][:, columns] if sample.data.is_sparse else X[rows[:, None], columns]
    return block.astype(dtype, copy=False)


def held_out_step(
    model: Model, sample: Rows, penalty: Penalty, fit: Solution, strength: float
) -> Floats:
    """Each row's prediction after one Newton step on the other rows, as (rows, outputs).

    It is NaN for a row without which the Hessian is singular, as when a column is its own.
    """
    f = np.concatenate([fit.decide(sample.data.X[sample.rows[s]])[:, 0] for s in sample.slices()])
    targets = sample.data.targets(sample.rows)
    kinked = ((penalty.l1 > 0) & (strength > 0)) | penalty.positive
    active = (fit.coef[0] != 0) | ~kinked[fit.columns]
    has_intercept = model.fit_intercept & ((fit.intercept[0] != 0) | ~kinked[-1])
    active = np.column_stack([active, has_intercept])
    ridge = strength * penalty.l2

    joint = model.family.has_probabilities and targets.shape[1] > 1
    for outputs in [slice(None)] if joint else [slice(t, t + 1) for t in range(f.shape[1])]:
        residual, curvature = _derivatives(model, targets[:, outputs], f[:, outputs], sample.weight)
        spread = _inverse_hessian_form(sample, fit.columns, active[outputs], ridge, curvature)
        system = np.eye(residual.shape[1]) - curvature @ spread
        singular = np.linalg.det(system) < 1e-7
        system[singular] = np.eye(residual.shape[1])
        f[:, outputs] -= (spread @ np.linalg.solve(system, residual[:, :, None]))[:, :, 0]
        f[singular, outputs] = np.nan
    return f


def _derivatives(model: Model, targets: Floats, f: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The residual as (rows, outputs) and the curvature as (rows, outputs, outputs)."""
    y, (residual, curvature) = np.ascontiguousarray(targets.T), np.empty((2, f.size))
    if len(y) == 1:
        LOSSES[type(model.family)](y[0], weight).derive(f.T.flatten(), residual, curvature)
        return residual[:, None], curvature[:, None, None]
    Multinomial(y.clip(0), weight).derive(f.T.flatten(), residual, curvature)
    p = curvature.reshape(y.shape).T
    blocks = p[:, :, None] * (np.eye(len(y)) - p[:, None, :])
    return residual.reshape(y.shape).T, weight[:, None, None] * blocks


def _inverse_hessian_form(
    sample: Rows, columns: Indices, active: Mask, ridge: Floats, curvature: Floats
) -> Floats:
    """xᵢᵀ H⁻¹ xᵢ, as (rows, outputs, outputs). `active` is (outputs, columns + 1)."""
    n_rows, size = len(sample.rows), int(active.sum())
    if len(active) == 1 and n_rows < size and n_rows <= MAX_ORDER:
        used = columns[active[0, :-1]]
        if ridge[used].all():
            return _form_by_rows(sample, used, bool(active[0, -1]), ridge, curvature[:, 0, 0])
    if size > MAX_ORDER:
        raise ValueError(
            f"cv='alo' would have to factor a matrix of order {size}, and the limit is "
            f"{MAX_ORDER}. Use a number of folds instead."
        )
    output, column = np.nonzero(active)
    members = [np.flatnonzero(output == t) for t in range(len(active))]
    used = np.flatnonzero(active[:, :-1].any(axis=0))
    place = np.searchsorted(used, column)
    # A free intercept absorbs any shift, which keeps a large mean out of the Hessian.
    shift = sample.first_row()[columns[used]] * (active[:, -1].all() and ridge[-1] == 0)

    def design(part: slice) -> Floats:
        X = _take(sample, part, columns[used])
        X = (X.toarray() if sample.data.is_sparse else X) - shift
        return np.column_stack([X, np.ones(len(X))])[:, place]

    hessian = np.diag(ridge[np.append(columns, -1)[column]])
    for part in sample.slices(size):
        X = design(part)
        for t, rows in enumerate(members):
            hessian[rows] += X[:, rows].T @ (curvature[part, t][:, output] * X)
    hessian[np.diag_indices(size)] += _DAMPING * np.diag(hessian) + 1e-100
    inverse_root = linalg.solve_triangular(np.linalg.cholesky(hessian), np.eye(size), lower=True)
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
