"""From a table of scores to a choice. Grids run from the strongest penalty to the weakest."""

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.selection.metrics import average

RULES = ("best", "1se", "smooth")
#: The standard deviation of the smoothing in decades, for a score that moves in steps and for one
#: that does not. More would move the peak, since a curve is steeper on one side of it.
STEPPED_WIDTH = 0.5
WIDTH = 0.25
#: Scores this close, relative to their size, differ by the order of summation alone.
_TIE = 1e-12
#: Standard errors. For five folds that is one, once Nadeau and Bengio's correction allows for the
#: rows that their training sets share.
_CLEAR = 1.5
_BLOCK_ENTRIES = 2**17


def mean_and_se(scores: Floats, test_weight: Floats, overlap: float) -> tuple[Floats, Floats]:
    """Over splits. `overlap` is W_test / W_train where test sets share rows, and else 0.

    Overlapping splits are correlated, so more of them cannot drive the error to 0; the extra
    term is Nadeau and Bengio's correction.
    """
    if len(scores) < 2:  # As for a metric that is pooled.
        return scores[0], np.full(scores.shape[1:], np.nan)
    mean = average(scores, test_weight)
    # In blocks, because leave-one-out has a split for every row.
    centre = scores.mean(axis=0)
    blocks = np.array_split(scores, 1 + scores.size // _BLOCK_ENTRIES)
    with np.errstate(invalid="ignore"):
        squares = sum(np.square(block - centre).sum(axis=0) for block in blocks)
    return mean, np.sqrt(squares / (len(scores) - 1) * (1 / len(scores) + overlap))


def is_clear(gain: float, se: float) -> bool:
    """Whether a mean paired difference from the constant is beyond its noise, if that is known."""
    return bool(gain > _CLEAR * np.nan_to_num(se))


def choose(mean: Floats, se: Floats, rule: str) -> int:
    index = one_se_index(mean, se) if rule == "1se" else best_index(mean)
    if index is None:
        raise ValueError("rule='1se' needs a standard error, and the scores give none.")
    return index


def smooth(strengths: Floats, mean: Floats, width: float) -> Floats:
    """A Gaussian average along log strength. Unpenalized and unscored values stay as they are."""
    known = np.flatnonzero(np.isfinite(mean) & (strengths > 0))
    smoothed = mean.copy()
    if len(known) > 2:
        levels = np.log10(strengths[known])
        values = mean[known]
        # A fit that blows up is no worse a neighbour than an empty one.
        values = np.maximum(values, min(values[0], np.median(values)))
        kernel = np.exp(-0.5 * ((levels[:, None] - levels) / width) ** 2)
        kernel /= kernel.sum(axis=0)  # Where values crowd, each counts for less.
        smoothed[known] = kernel @ values / kernel.sum(axis=1)
    return smoothed


def best_index(mean: Floats) -> int:
    """Ties go to the stronger penalty, and NaN never wins."""
    return int(ties_with_best(mean).argmax())


def one_se_index(mean: Floats, se: Floats) -> int | None:
    """The strongest penalty within one standard error of the best, if that error is known."""
    margin = se[best_index(mean)]
    return None if np.isnan(margin) else int(ties_with_best(mean, margin).argmax())


def ties_with_best(mean: Floats, margin: float = 0.0) -> Mask:
    top = np.nanmax(mean)
    return mean >= top - margin - _TIE * abs(top)
