"""How a ridge's fit to each row changes when the penalty does, differently for each row.

Leaving out a row changes each column's variance, and so its penalty, by a share δ of order 1/n. In
units where the penalty is λI, let u = H⁻¹x and P = λH⁻¹. The row's prediction then grows by λ t·β
and xᵀH⁻¹x by λ t·u, where t = δu + δPδu + …, whose terms shrink at least as fast as the largest δ.

As functions of λ both are sums of λ / (e + λ) over eigenvalues e. So they are computed at a few
strengths, and the others follow as linear combinations.
"""

import numpy as np
from scipy import linalg

from regtune.arrays import Floats, Indices
from regtune.data.rows import Rows
from regtune.solvers.direct.spectral import Spectrum
from regtune.solvers.direct.wide import WideSpectrum

_PRECISION = 1e-9


def rescaled_residuals(
    spectrum: Spectrum | WideSpectrum, l2: Floats, part: Rows, strengths: Floats, cut: Floats
) -> tuple[Floats, Floats]:
    """`spectrum.residuals`, with each row's penalty multiplied by 1 − cut, as (rows, features)."""
    residual, slack = spectrum.residuals(part, strengths)
    poles = spectrum.eigenvalues[spectrum.eigenvalues > _PRECISION * strengths.min()]
    if not len(poles):
        return residual, slack
    tolerance = max(_PRECISION * np.fmin.reduce(slack, axis=None, initial=1.0), 1e-15)
    span = poles.min() / (1 - min(cut.min(), 0)), poles.max() / (1 - max(cut.max(), 0))
    nodes, mixture = _skeleton(strengths, *span, tolerance)
    (loadings, norms), Z = spectrum.loadings(l2), spectrum.scores(part)
    fitted, leverage = np.empty((len(nodes), *residual.shape[::2])), np.empty((len(nodes), len(Z)))
    for k, gain in enumerate(spectrum.gains(strengths[nodes]).T):
        u = Z @ (loadings * gain).T
        t = _series(u, cut, loadings * np.sqrt(norms * gain), tolerance)
        fitted[k] = t @ (loadings @ (gain[:, None] * spectrum.projected))
        leverage[k] = part.weight * np.vecdot(t, u)
    mixture *= strengths[nodes, None]
    residual -= np.tensordot(fitted, mixture, (0, 0)).transpose(0, 2, 1)
    return residual, slack - leverage.T @ mixture


def _series(u: Floats, cut: Floats, C: Floats, tolerance: float) -> Floats:
    """Each row's t, for P = I − CCᵀ. Only the rows that need more terms get them."""
    square = C @ C.T if len(C) <= 2 * C.shape[1] else None
    live, term, enough = np.arange(len(u)), cut * u, tolerance**2 * np.vecdot(u, u)
    total, rate = term.copy(), np.abs(cut).max(axis=1) ** 2
    while (is_live := rate[live] * np.vecdot(term, term) > enough[live]).any():
        if not is_live.all():
            live, term, cut = live[is_live], term[is_live], cut[is_live]
        term -= term @ C @ C.T if square is None else term @ square
        term *= cut
        total[live] += term
    return total


def _skeleton(
    strengths: Floats, low: float, high: float, tolerance: float
) -> tuple[Indices, Floats]:
    """A few of the strengths, and the mixture of them that gives λ / (e + λ) at all of them."""
    poles = np.geomspace(low, high, 30 + int(10 * np.log10(high / low)))[:, None]
    R, order = linalg.qr(strengths / (poles + strengths), mode="r", pivoting=True)
    rank = int((np.abs(R.diagonal()) > tolerance).sum())
    return order[:rank], linalg.solve_triangular(R[:rank, :rank], R[:rank, np.argsort(order)])
