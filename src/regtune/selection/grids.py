"""Grids of strengths made from the data, and the decision to extend one."""

from typing import Literal

import numpy as np

from regtune.arrays import EPSILON, Floats
from regtune.data.rows import Rows
from regtune.model import Model
from regtune.selection.folds import solvers_for

End = Literal["strong", "weak"]

#: A grid from the data stops growing once it has gained this many decades.
MAX_DECADES = 6
#: A gain per decade below this share of the score is not worth a wider grid.
_NOTICEABLE = 1e-3
_L1_DEPTH = 1e-3


class GridEdgeWarning(UserWarning):
    """The best value lies at an end of the grid, where the score is still improving."""


def data_grid(model: Model, sample: Rows, count: int, depth: float | None = None) -> Floats:
    """`count` strengths, from the one that just empties the model, or nearly so under L2.

    Under L1 the last is `depth` times the first.
    """
    scales, weighted = sample.scales(model), sample.with_class_weights(model)
    if model.l1_ratio == 0:
        mean, variance = weighted.mean_and_variance()
        squares = variance if model.free_intercept else variance + mean**2
        return ridge_grid(
            model, scales, squares * weighted.total_weight, weighted.total_weight, count
        )
    correlation = solvers_for(sample).null_correlation(model, weighted, scales)
    return lasso_grid(model, scales, correlation, count, depth)


def lasso_grid(
    model: Model, scales: Floats, correlation: Floats, count: int, depth: float | None
) -> Floats:
    """From Xᵀθ at the empty model, as (outputs, features + 1)."""
    penalty = model.penalty(scales)
    entries = penalty.pull(correlation).max(axis=0) / np.where(penalty.l1 > 0, penalty.l1, np.inf)
    # With nothing to explain, any strength gives the empty model.
    entries = entries[entries > 1e-12 * entries.max()] if entries.max() > 0 else np.ones(1)
    if depth is None and not model.family.is_quadratic:
        # Reach columns in small units, past the plateau on which a classifier's score may rest.
        depth = min(_L1_DEPTH, 0.1 * float(np.median(entries)) / entries.max())
    # At its entry a column is about to be used, and rounding may let it in. The hinge, and an
    # iterative fit of the unpenalized columns, leave that threshold less sharp.
    is_blurred = not model.family.is_smooth or (
        not model.family.is_quadratic and penalty.unpenalized[:-1].any()
    )
    strongest = entries.max() * (1 + (1e-3 if is_blurred else 1e-11))
    return strongest * np.geomspace(1, depth or _L1_DEPTH, count)


def ridge_grid(
    model: Model, scales: Floats, squares: Floats, total_weight: float, count: int
) -> Floats:
    """From the columns' sums of squares, which bound the eigenvalues that λ competes with."""
    l2 = model.penalty(scales).l2[:-1]
    sizes = (squares / np.where(l2 > 0, l2, np.inf))[(squares > 0) & (l2 > 0)]
    if not len(sizes):
        return np.geomspace(1e2, 1e-2, count)
    strongest, rank = 100 * sizes.sum(), int(np.clip(round(total_weight), 1, len(sizes)))
    # The second term reaches columns in small units, past the plateau that lies before them.
    weakest = min(1e-4 * sizes.sum() / rank, 1e-2 * np.sort(sizes)[-rank])
    return np.geomspace(strongest, max(weakest, EPSILON * strongest), count)


def decades(strengths: Floats) -> float:
    return float(np.log10(strengths[0] / strengths[-1]))


def extension(strengths: Floats, end: End) -> Floats:
    """About a decade more at one end, at the grid's own spacing, strongest first."""
    count = int(np.clip(np.round(1 / decades(strengths[:2])), 1, len(strengths)))
    ratio, steps = strengths[0] / strengths[1], np.arange(1, count + 1)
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
