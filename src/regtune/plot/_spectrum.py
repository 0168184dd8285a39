"""How ridge shifts the eigenvalues of XᵀX."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from regtune.estimators.docstrings import documented
from regtune.plot._axes import one_panel

if TYPE_CHECKING:
    from regtune.geometry import RidgeSpectrum


@documented(like=one_panel)
def spectrum(result: RidgeSpectrum, *, ax: Axes | None = None) -> Axes:
    """Draw the eigenvalues of XᵀX before and after ridge adds alpha to each.

    The scale is logarithmic, so an eigenvalue of zero shows only once it is shifted.

    Parameters
    ----------
    result : RidgeSpectrum
        The result of `ridge_spectrum`.

    Examples
    --------
    >>> from regtune import plot, ridge_spectrum
    >>> plot.spectrum(ridge_spectrum([[3.0, 0.0], [0.0, 1.0]], alpha=1.0)).get_title()
    'Ridge leaves 1.4 of 2 degrees of freedom'
    """
    ax = one_panel(ax)
    rank = np.arange(1, len(result.eigenvalues) + 1)
    series = [
        ("XᵀX", result.eigenvalues, result.condition_before),
        ("XᵀX + alpha I", result.shifted, result.condition_after),
    ]
    for name, values, condition in series:
        descending = np.sort(values)[::-1]
        ax.plot(
            rank,
            np.where(descending > 0, descending, np.nan),
            marker="o" if len(rank) <= 50 else "",
            markersize=4,
            label=f"{name}: condition number {condition:.3g}",
        )
    if 0 < result.alpha < np.inf:
        label = f"alpha = {result.alpha:.4g}"
        ax.axhline(result.alpha, color="0.4", linestyle=":", linewidth=1, label=label)
    if np.any(result.shifted > 0):
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="direction, largest first", ylabel="eigenvalue")
    ax.set_title(f"Ridge leaves {result.df:.1f} of {len(rank):,} degrees of freedom")
    ax.legend(loc="best", fontsize="small")
    return ax
