"""A ridge's residuals and leverages under a slightly different penalty or class weight.

Both are λ times sums of terms in 1 / (e + λ), over eigenvalues e. So they are computed at a few
strengths, and the others follow by rational interpolation.
"""

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats
from regtune.data.rows import Rows
from regtune.solvers.direct.spectral import Spectrum
from regtune.solvers.direct.wide import WideSpectrum

_PRECISION = 1e-9
_MAX_TERMS = 40


def rescaled_residuals(
    spectrum: Spectrum | WideSpectrum, l2: Floats, part: Rows, strengths: Floats, cut: Floats
) -> tuple[Floats, Floats]:
    """`spectrum.residuals`, with each row's penalty multiplied by 1 − cut, as (rows, features).

    In units where the penalty is λI, let u = H⁻¹x, P = λH⁻¹ and t = cut · (u + Pt). The row's
    prediction then grows by λ t·β, and xᵀH⁻¹x by λ t·u. A row that must be refitted has a NaN.
    """
    residual, slack = spectrum.residuals(part, strengths)
    largest = np.abs(cut).max(axis=1)
    is_slow = ~routes.RESCALED_SHARE.admits(np.where(largest < 0.99, largest, np.nan))
    cut[is_slow] = 0.0
    slack[is_slow] = np.nan
    poles = spectrum.eigenvalues[spectrum.eigenvalues > _PRECISION * strengths.min()]
    if not len(poles):
        return residual, slack
    span = poles.min() / (1 - cut.min(initial=0)), poles.max() / (1 - cut.max(initial=0))
    nodes, mixture = _interpolation(strengths, *span)
    loadings, norms = spectrum.loadings(l2)
    Z = spectrum.scores(part)
    fitted = np.empty_like(residual[:, : len(nodes)])
    leverage = np.empty((len(Z), len(nodes)))
    for k, gain in enumerate(spectrum.gains(nodes).T):
        u = Z @ (loadings * gain).T
        t = _jacobi(u, cut, loadings * np.sqrt(norms * gain))
        fitted[:, k] = t @ (loadings @ (gain[:, None] * spectrum.projected))
        leverage[:, k] = part.weight * np.vecdot(t, u)
    return residual - mixture @ fitted, slack - leverage @ mixture.T


def reweighted_residuals(
    spectrum: WideSpectrum, part: Rows, strengths: Floats, gain: float
) -> tuple[Floats, Floats]:
    """`spectrum.residuals`, with the weights of `part` multiplied by 1 + gain.

    For those rows' block S of the hat matrix, both are multiplied by (I + gain · S)⁻¹.
    """
    poles = spectrum.eigenvalues
    root = np.sqrt(part.weight)[:, None]
    low = max(poles.min(), _PRECISION * strengths.min())
    nodes, mixture = _interpolation(strengths, low, max(poles.max(), low) * (1 + gain))
    Z = root * spectrum.scores(part)
    residual = []
    slack = []
    for strength, gains in zip(nodes, spectrum.gains(nodes).T, strict=True):
        half = Z * np.sqrt(gains)
        block = half @ half.T  # (I − S) / λ
        inverse = np.linalg.inv((1 + gain) * np.eye(len(Z)) - gain * strength * block)
        residual.append(inverse @ (Z @ (gains[:, None] * spectrum.projected)) / root)
        slack.append(np.vecdot(inverse, block))
    return mixture @ np.stack(residual, axis=1), (mixture @ slack).T


def _jacobi(u: Floats, cut: Floats, C: Floats) -> Floats:
    """Each row's t, for P = I − CCᵀ, as a series. Only the rows that need more terms get them."""
    diagonal = np.vecdot(C, C)
    square = np.diag(diagonal) - C @ C.T if len(C) <= 2 * C.shape[1] else None
    cut = cut / (1 - cut * (1 - diagonal))
    live = np.arange(len(u))
    term = cut * u
    total = term.copy()
    rate = np.abs(cut).max(axis=1) ** 2
    enough = _PRECISION**2 * np.vecdot(u, u)
    for _ in range(_MAX_TERMS):
        if not (is_live := rate[live] * np.vecdot(term, term) > enough[live]).all():
            live = live[is_live]
            term = term[is_live]
            cut = cut[is_live]
        if not len(live):
            break
        term = term * diagonal - term @ C @ C.T if square is None else term @ square
        term *= cut
        total[live if len(live) < len(u) else slice(None)] += term
    total[live] = np.nan
    return total


def _interpolation(strengths: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """Nodes λₖ, and weights (grid, nodes) that give λ / (e + λ) from 1 / (e + λₖ).

    With poles eₖ the relative error is Π (λ − λₖ) / (λ + eₖ) · Π (e − eₖ) / (e + λₖ). Each new
    pair is put where that is largest, over the grid and over e from `low` to `high`.
    """
    candidates = np.geomspace(low, high, 30 + int(10 * np.log10(high / low)))
    by_strength = np.ones(len(strengths))
    by_pole = np.ones(len(candidates))
    pairs = []
    while by_strength.max() * by_pole.max() > _PRECISION:
        node = strengths[by_strength.argmax()]
        pole = candidates[by_pole.argmax()]
        by_strength *= np.abs(strengths - node) / (strengths + pole)
        by_pole *= np.abs(candidates - pole) / (candidates + node)
        pairs.append((node, pole))
    nodes, poles = np.sort(np.transpose(pairs))
    at = strengths[:, None, None]
    is_own = np.eye(len(nodes), dtype=bool)
    lagrange = np.where(is_own, 1.0, (at - nodes) / (nodes[:, None] - nodes + is_own))
    return nodes, at[:, 0] * (lagrange * (nodes[:, None] + poles) / (at + poles)).prod(axis=2)
