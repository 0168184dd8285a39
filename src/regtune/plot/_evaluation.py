"""The results of `assess`, `compare` and `stability`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from regtune.estimators.docstrings import documented
from regtune.plot._axes import one_panel
from regtune.plot._text import label_score, literal_ticks, set_literal, shorten
from regtune.score_names import readable

if TYPE_CHECKING:
    from regtune import Assessment, Comparison, Stability


@documented(like=one_panel)
def outer_scores(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw each outer split's score beside the baseline's, and their means.

    Parameters
    ----------
    assessment : Assessment

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from regtune import Ridge, assess
    >>> outer_scores(assess(Ridge(), *load_diabetes(return_X_y=True))).get_ylabel()
    'mean squared error'
    """
    ax = one_panel(ax)
    sign, splits = label_score(ax.yaxis, assessment.scoring), np.arange(len(assessment.scores))
    series = [
        ("tuned model", assessment.scores, assessment.mean, "C0", "o"),
        ("baseline", assessment.baseline_scores, assessment.baseline, "0.5", "s"),
    ]
    for name, scores, mean, color, marker in series:
        ax.plot(splits, sign * scores, marker, color=color, label=f"{name}: {sign * mean:.4g}")
        ax.axhline(sign * mean, color=color, linewidth=0.8)
    if np.isfinite(se := assessment.se):
        centre = sign * assessment.mean
        ax.axhspan(centre - se, centre + se, alpha=0.15, linewidth=0, label="± 1 SE")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="outer split", title="Nested cross-validation")
    ax.legend(loc="best", fontsize="small")
    return ax


@documented(like=one_panel)
def differences(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw how far each model falls short of the best, with the 95% interval.

    Parameters
    ----------
    comparison : Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from regtune import Lasso, Ridge, compare
    >>> found = compare({"ridge": Ridge(), "lasso": Lasso()}, *load_diabetes(return_X_y=True))
    >>> differences(found).get_title()
    'Paired differences, with 95% intervals'
    """
    ax = one_panel(ax, height=1.6 + 0.4 * len(comparison.names))
    order, (name, sign) = np.argsort(-comparison.mean, kind="stable"), readable(comparison.scoring)
    ax.axvline(0, color="0.3", linewidth=0.6)
    for row, k in enumerate(order):
        color = "C0" if comparison.within_noise[k] else "C3"
        ax.plot(sign * comparison.interval[k], [row, row], color=color, marker="|")
        ax.plot(sign * comparison.difference[k], row, "o", color=color)
    literal_ticks(ax.yaxis, [comparison.names[k] for k in order])
    set_literal(ax.xaxis.label, f"{name}, minus that of {shorten(comparison.best)}")
    ax.set(ylim=(len(order) - 0.5, -0.5), title="Paired differences, with 95% intervals")
    return ax


@documented(like=one_panel)
def frequencies(stability: Stability, *, ax: Axes | None = None, top: int = 20) -> Axes:
    """Draw the columns that the halves select most often, against the threshold.

    Parameters
    ----------
    stability : Stability
    top : int, default=20
        How many columns to draw.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from regtune import Lasso, stability
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> frequencies(stability(Lasso(), X, y)).get_title()
    'Stable columns: 3 of 10'
    """
    shown = stability._ranking[:top]
    ax = one_panel(ax, height=1.6 + 0.2 * len(shown))
    colors = ["C0" if passed else "0.75" for passed in np.isin(shown, stability.selected)]
    ax.barh(range(len(shown)), stability.frequency[shown], height=0.7, color=colors)
    literal_ticks(ax.yaxis, stability._names[shown])
    label = f"threshold: {stability.threshold:.0%}"
    ax.axvline(stability.threshold, color="C3", linestyle="--", label=label)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlim=(0, 1.02), ylim=(len(shown) - 0.4, -0.6))
    ax.set_xlabel(f"share of {stability.n_subsamples:,} halves that select the column")
    ax.set_title(f"Stable columns: {len(stability.selected):,} of {len(stability.frequency):,}")
    ax.legend(loc="lower right", fontsize="small", framealpha=1)
    return ax
