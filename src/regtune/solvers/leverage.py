"""How much each row pulls its own prediction: the basis of degrees of freedom and of ALO.

Both come from the Hessian of the fit on its active columns, H = Xᵀ diag(h) X + λ diag(l2).
"""

import numpy as np
from scipy import linalg

from regtune.arrays import Features, Floats, Indices
from regtune.kernels.losses.multinomial import Multinomial
from regtune.kernels.penalty import Penalty
from regtune.solvers.active_set import DAMPING
from regtune.solvers.data import Sample
from regtune.solvers.dispatch import MAX_ORDER
from regtune.solvers.model import LOSSES, Model
from regtune.solvers.solution import Solution

#: Beyond this order, the trace behind `degrees_of_freedom` would cost more than the path.
_MAX_TRACE_ORDER = 1000


def degrees_of_freedom(
    model: Model, sample: Sample, solution: Solution, strengths: Floats
) -> Floats:
    """Of the squared loss, without the intercept, averaged over targets; NaN if too large."""
    active = solution.coef != 0
    if model.l1_ratio == 1:
        return active.sum(axis=2).mean(axis=1)
    l2, sample = model.penalty(sample.scales(model)).l2, sample.with_class_weights(model)
    df = np.zeros(active.shape[:2])
    if model.is_ridge:  # One active set for every strength and target.
        return _trace(model, sample, solution.columns, l2, strengths)
    for k, target in np.ndindex(df.shape):
        columns = solution.columns[active[k, target]]
        df[k, target] = _trace(model, sample, columns, l2, strengths[k : k + 1])[0]
    return df.mean(axis=1)


def _trace(model: Model, sample: Sample, columns: Indices, l2: Floats, strengths: Floats) -> Floats:
    """tr X (XᵀX + λ diag(l2))⁻¹ Xᵀ on the given columns."""
    moments, n_rows, free = sample.known_moments, len(sample.rows), l2[columns] == 0
    if moments is not None:
        moments = moments if model.fit_intercept else moments.about_zero()
        gram = moments.xx[np.ix_(columns, columns)]
    elif min(n_rows, len(columns)) > _MAX_TRACE_ORDER:
        return np.full(len(strengths), np.nan)
    elif n_rows < len(columns) and not free.any():
        return _trace_by_rows(model, sample, columns, l2, strengths)
    elif len(columns) > MAX_ORDER:
        return np.full(len(strengths), np.nan)
    else:
        moments = sample.moments_of(columns)
        gram = (moments if model.fit_intercept else moments.about_zero()).xx
    return trace_from_gram(gram, l2[columns], strengths)


def trace_from_gram(gram: Floats, l2: Floats, strengths: Floats) -> Floats:
    """The degrees of freedom of ridge regression with the given cross-products."""
    varying = np.diag(gram) > 0
    gram, l2 = gram[np.ix_(varying, varying)], l2[varying]
    free, units = l2 == 0, l2[l2 > 0] ** -0.5
    explained, _, rank, _ = np.linalg.lstsq(gram[np.ix_(free, free)], gram[np.ix_(free, ~free)])
    rest = gram[np.ix_(~free, ~free)] - gram[np.ix_(~free, free)] @ explained
    return rank + _shrunk_count(rest * np.outer(units, units), strengths)


def _trace_by_rows(
    model: Model, sample: Sample, columns: Indices, l2: Floats, strengths: Floats
) -> Floats:
    kernel = _row_kernel(sample, columns, l2)
    if model.fit_intercept:
        kernel -= sample.weight @ kernel / sample.total_weight
        kernel -= (kernel @ sample.weight / sample.total_weight)[:, None]
    return _shrunk_count(kernel * np.sqrt(np.outer(sample.weight, sample.weight)), strengths)


def _shrunk_count(gram: Floats, strengths: Floats) -> Floats:
    eigenvalues = np.linalg.eigvalsh(gram)
    eigenvalues = eigenvalues[eigenvalues > 1e-15 * len(gram) * eigenvalues.max(initial=0.0)]
    return (eigenvalues / (eigenvalues + strengths[:, None])).sum(axis=1)


def _row_kernel(sample: Sample, columns: Indices, l2: Floats) -> Floats:
    """X diag(1 / l2) Xᵀ on the given columns."""
    kernel = np.zeros((len(sample.rows),) * 2)
    parts = 1 if sample.data.is_sparse else 1 + len(columns) * len(sample.rows) // 2**20
    for some in np.array_split(columns, parts):
        block = _take(sample, slice(None), some) * l2[some] ** -0.5
        product = block @ block.T
        kernel += product.toarray() if sample.data.is_sparse else product
    return kernel


def _take(sample: Sample, part: slice, columns: Indices) -> Features:
    X, rows = sample.data.X, sample.rows[part]
    block = X[rows][:, columns] if sample.data.is_sparse else X[rows[:, None], columns]
    return block.astype(np.float64, copy=False)


def held_out_step(
    model: Model, sample: Sample, penalty: Penalty, fit: Solution, strength: float
) -> Floats:
    """Each row's prediction after one Newton step on the other rows, as (rows, outputs)."""
    f = np.concatenate([fit.decide(sample.data.X[sample.rows[s]])[:, 0] for s in sample.slices()])
    targets = sample.data.targets(sample.rows)
    kinked = ((penalty.l1 > 0) & (strength > 0)) | penalty.positive
    active = (fit.coef[0] != 0) | ~kinked[fit.columns]
    has_intercept = model.fit_intercept & ((fit.intercept[0] != 0) | ~kinked[-1])
    active = np.column_stack([active, has_intercept])
    ridge = strength * penalty.l2

    joint = model.loss == "logistic" and targets.shape[1] > 1
    for outputs in [slice(None)] if joint else [slice(t, t + 1) for t in range(f.shape[1])]:
        residual, curvature = _derivatives(model, targets[:, outputs], f[:, outputs], sample.weight)
        spread = _inverse_hessian_form(sample, fit.columns, active[outputs], ridge, curvature)
        system = np.eye(residual.shape[1]) - curvature @ spread
        # Where the fit interpolates a row the system is singular, and the step rightly huge.
        system += 1e-9 * np.eye(residual.shape[1])
        f[:, outputs] -= (spread @ np.linalg.solve(system, residual[:, :, None]))[:, :, 0]
    return f


def _derivatives(model: Model, targets: Floats, f: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The residual as (rows, outputs) and the curvature as (rows, outputs, outputs)."""
    y, (residual, curvature) = np.ascontiguousarray(targets.T), np.empty((2, f.size))
    if len(y) == 1:
        LOSSES[model.loss](y[0], weight).derive(f.T.flatten(), residual, curvature)
        return residual[:, None], curvature[:, None, None]
    Multinomial(y.clip(0), weight).derive(f.T.flatten(), residual, curvature)
    p = curvature.reshape(y.shape).T
    blocks = p[:, :, None] * (np.eye(len(y)) - p[:, None, :])
    return residual.reshape(y.shape).T, weight[:, None, None] * blocks


def _inverse_hessian_form(
    sample: Sample, columns: Indices, active: Floats, ridge: Floats, curvature: Floats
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
    hessian[np.diag_indices(size)] += DAMPING * np.diag(hessian) + 1e-100
    inverse_root = linalg.solve_triangular(np.linalg.cholesky(hessian), np.eye(size), lower=True)
    form = np.empty(curvature.shape)
    for part in sample.slices(size * len(active)):
        X = design(part)
        whitened = np.stack([X[:, rows] @ inverse_root[:, rows].T for rows in members], axis=1)
        form[part] = whitened @ whitened.transpose(0, 2, 1)
    return form


def _form_by_rows(
    sample: Sample, columns: Indices, has_intercept: bool, ridge: Floats, curvature: Floats
) -> Floats:
    """The same by Woodbury's identity, when the active columns outnumber the rows."""
    kernel, root = _row_kernel(sample, columns, ridge), np.sqrt(curvature)
    factor = np.linalg.cholesky(np.eye(len(root)) + kernel * np.outer(root, root))
    whitened = linalg.solve_triangular(factor, root[:, None] * kernel, lower=True)
    form = np.diag(kernel) - np.einsum("ki,ki->i", whitened, whitened)
    if has_intercept:
        constant = linalg.solve_triangular(factor, root, lower=True)
        form += (1 - constant @ whitened) ** 2 / (constant @ constant + ridge[-1] + 1e-100)
    return form[:, None, None]
