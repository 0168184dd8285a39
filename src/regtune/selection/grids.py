"""Grids of strengths made from the data, and the decision to extend one."""

from typing import Any, Literal

import numpy as np

from regtune.common.arrays import Floats
from regtune.data.rows import Rows
from regtune.model import Model
from regtune.selection.folds import solvers_for

End = Literal["strong", "weak"]

#: Values of the fine grid, from which the default search picks its own.
FINE_COUNT = 100
#: A grid from the data stops growing once it has gained this many decades.
MAX_DECADES = 6
#: A gain per decade below this share of the score is not worth a wider grid.
_NOTICEABLE = 1e-3
_L1_DEPTH = 1e-3


class GridEdgeWarning(UserWarning):
    """The best value lies at an end of the grid, where the score is still improving."""


def data_grid(
    model: Model, rows: Rows, count: int, depth: float | None = None, may_add: bool = False
) -> Floats:
    """`count` strengths, from the one that just empties the model, or nearly so under L2.

    They reach every column, whatever its units or its factor, and skip the plateaus between columns
    far apart in size. Under L1, a `depth` makes the last that share of the first instead; and if it
    `may_add` values, a longer grid begins with the usual one.
    """
    scales = rows.scales(model)
    weighted = rows.with_class_weights(model)
    mean, variance = weighted.mean_and_variance()
    squares = (variance if model.free_intercept else variance + mean**2) * weighted.total_weight
    penalty = model.penalty(scales)
    rank = max(round(weighted.total_weight), 1)
    squares *= ~penalty.is_excluded[:-1]
    curvatures = _over(
        model.family.null_curvature(*weighted.typical_targets()) * squares, penalty.l2
    )
    if model.l1_ratio == 0:
        return _l2_grid(curvatures, rank, count)

    correlation = solvers_for(rows).null_correlation(model, weighted, scales)
    if not np.isfinite(correlation).all():
        raise ValueError("The fit of the unpenalized columns failed, so no grid can start from it.")
    dual_norms = penalty.for_outputs(len(correlation)).dual_norms(correlation.reshape(1, -1))
    dual_norms = dual_norms.reshape(correlation.shape).max(axis=0)
    # A column's size in units of its penalty: where it would enter if it pointed at the residual.
    sizes = _over(np.sqrt(np.append(squares, weighted.total_weight)), penalty.l1)
    cosines = _over(dual_norms, sizes)
    is_correlated = cosines > 1e-12 * cosines.max()
    # With nothing to explain, any strength gives the empty model.
    entries = dual_norms[is_correlated] if is_correlated.any() else np.ones(1)
    # At its entry a column is about to be used, and rounding may let it in. The hinge, and an
    # iterative fit of the unpenalized columns, leave that threshold less sharp.
    is_blurred = not model.family.is_smooth or (
        not model.family.is_quadratic and penalty.unpenalized[:-1].any()
    )
    strongest = entries.max() * (1 + (1e-3 if is_blurred else 1e-11))
    weakest = strongest * (depth or _L1_DEPTH)
    if depth is None and not model.family.is_quadratic:
        # A classifier's score may rest on a plateau until the typical column is in.
        weakest = min(weakest, 0.1 * float(np.median(entries)) * strongest / entries.max())
    if depth is None and not model.family.is_smooth and curvatures.any():
        # The L1 part of a mix is then blind to y's units. In large ones, L2 holds on far longer.
        weakest = min(weakest, 1e-2 * float(np.median(curvatures[curvatures > 0])))
    # Where each column would enter if it were as useful as the best.
    sizes = np.sort(sizes[is_correlated] * cosines.max())[::-1][:rank]
    if depth is not None or not len(sizes) or sizes[-1] > 3 * _L1_DEPTH * strongest:
        return strongest * (weakest / strongest) ** np.linspace(0, 1, count)
    plateaus = np.minimum(sizes[:-1], strongest) * _L1_DEPTH, sizes[1:]
    step = np.log(_L1_DEPTH) / (count - 1) if may_add and count > 1 else None
    return _spread(strongest, min(weakest, 1e-2 * sizes[-1]), plateaus, count, step)


def _l2_grid(sizes: Floats, rank: int, count: int) -> Floats:
    """From the columns' sums of squares, which bound the eigenvalues that λ competes with."""
    sizes = np.sort(sizes[sizes > 0])
    if not len(sizes):
        return np.geomspace(1e2, 1e-2, count)
    tops = 100 * sizes.cumsum()[::-1][:rank]
    sizes = sizes[::-1][:rank]
    weakest = min(1e-6 * tops[0] / len(sizes), 1e-2 * sizes[-1])
    return _spread(tops[0], weakest, (1e-4 * sizes[:-1], tops[1:]), count)


def _spread(
    strongest: float, weakest: float, plateaus: tuple[Floats, Floats], count: int, step: Any = None
) -> Floats:
    """Evenly in the logarithm, but for the parts from `plateaus[0]` down to `plateaus[1]`."""
    starts, ends = np.log(np.array(plateaus)[:, plateaus[0] > plateaus[1]] / strongest)
    skipped = np.append(0.0, np.cumsum(ends - starts))
    length = np.log(weakest / strongest) - skipped[-1]
    levels = step * np.arange(length // step + 2) if step else np.linspace(0, length, count)
    n_passed = (levels[:, None] < starts - skipped[:-1] - 1e-9).sum(axis=1)
    return strongest * np.exp(levels + skipped[n_passed])


def _over(values: Floats, weights: Floats) -> Floats:
    """0 where there is no weight, and for as many entries as `values` has."""
    return values / np.where(weights > 0, weights, np.inf)[: len(values)]


def decades(strengths: Floats) -> float:
    return float(np.log10(strengths[0] / strengths[-1]))


def extension(strengths: Floats, end: End, step: float | None = None) -> Floats:
    """At one end: two such steps, or a decade at the grid's own spacing. Strongest first."""
    ratio = step or (strengths[:-1] / strengths[1:]).min()
    count = 2 if step else np.clip(np.round(1 / np.log10(ratio)), 1, len(strengths))
    steps = np.arange(1, count + 1)
    return strengths[-1] / ratio**steps if end == "weak" else strengths[0] * ratio ** steps[::-1]


def gained_in_last_decade(strengths: Floats, mean: Floats) -> bool:
    """For a score that moves in steps, and so may be level at the very end while still climbing."""
    is_late = strengths < 10 * strengths[-1]
    early, late = (np.fmax.reduce(mean[part], initial=np.nan) for part in (~is_late, is_late))
    return bool(late - early > _NOTICEABLE * abs(late))


def improving_end(strengths: Floats, mean: Floats, least_share: float) -> End | None:
    """The end, if any, at which the best score lies and is still rising noticeably.

    The rise per decade must also exceed `least_share` of the curve's range: an error that
    tends to 0 always rises by a large share of itself.
    """
    best = int(np.nanargmax(mean))
    if len(mean) < 2 or 0 < best < len(mean) - 1 or strengths[best] == 0:
        return None
    inner = 1 if best == 0 else best - 1
    if strengths[inner] in (0, strengths[best]):
        return None
    rise = (mean[best] - mean[inner]) / abs(np.log10(strengths[best] / strengths[inner]))
    finite = mean[np.isfinite(mean)]
    if rise > max(_NOTICEABLE * abs(mean[best]), least_share * np.ptp(finite)):
        return "strong" if best == 0 else "weak"
    return None
