"""The results of `tune`, `scaling_study`, `assess`, `compare` and `stability`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from regtune.common.score_names import readable
from regtune.estimators.docstrings import documented
from regtune.plot._axes import AxesPair, GridAxis, count_on_top, one_panel, two_panels
from regtune.plot._text import label_score, literal_ticks, plain_ticks, set_literal, shorten

if TYPE_CHECKING:
    from regtune.evaluation.assessment import Assessment
    from regtune.evaluation.comparison import Comparison
    from regtune.evaluation.stability import Stability
    from regtune.tuning.result import Tuning
    from regtune.tuning.study import ScalingStudy


@documented(like=one_panel)
def cv_curve(tuning: Tuning, *, ax: Axes | None = None) -> Axes:
    """Draw the mean tuning score against the penalty, in a band of one standard error.

    An error is drawn as a positive number, so that its best value is the lowest. The best, the
    one-standard-error and the chosen values are marked, and the top axis counts the active columns.
    Where the standard error is undefined, the band and its mark are left out.

    Parameters
    ----------
    tuning : Tuning
        The result of `tune`, or the ``tuning_`` of a tuned estimator.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from regtune import Lasso, plot, tune
    >>> tuning = tune(Lasso(), *load_diabetes(return_X_y=True))
    >>> plot.cv_curve(tuning).get_ylabel()
    'mean squared error'
    """
    ax = one_panel(ax)
    axis = GridAxis(ax, tuning.grid, tuning.parameter)
    has_error = np.isfinite(tuning.se).any()
    x = axis.place(tuning.grid)
    sign = label_score(ax.yaxis, tuning.scoring)
    count_on_top(ax, x, tuning.path.n_nonzero)
    curve = _banded_curve(ax, x, sign * tuning.mean, tuning.se, "C0", 0.2)
    curve.set_label("mean ± 1 SE" if has_error else "mean")

    marks = [("best", tuning.best, "C3", "--")]
    if has_error:
        marks.append(("1-SE", tuning.one_se, "C2", ":"))
    if tuning.chosen not in (tuning.best, tuning.one_se):
        marks.append((tuning.rule, tuning.chosen, "C1", "-."))
    for name, value, color, style in marks:
        chosen = " (chosen)" if value == tuning.chosen else ""
        label = f"{name}: {tuning.parameter} = {value:.4g}{chosen}"
        ax.axvline(float(axis.place(value)), color=color, linestyle=style, label=label)
    if has_error:  # The 1-SE value is the strongest whose mean reaches this level.
        best = np.argmax(tuning.grid == tuning.best)
        level = sign * (tuning.mean[best] - tuning.se[best])
        ax.axhline(level, color="C2", linestyle=":", linewidth=0.8)

    ax.set_title("Cross-validation" + (": best at the edge of the grid" if tuning.at_edge else ""))
    ax.legend(loc="best", fontsize="small", framealpha=1)
    return ax


@documented(like=two_panels)
def study_panels(study: ScalingStudy, *, axes: AxesPair | None = None) -> NDArray[np.object_]:
    """Draw a scaling study's scores against C, and against C × n_train.

    Each training size has one curve, in a band of one standard error, with a dot at its best.
    Dots that line up on the left say that C should stay fixed as the data grow; dots that line
    up on the right, that C × n should. For a regression the left panel is in alpha. The lasso's
    alpha is already 1 / (C × n), so there the two panels are mirror images.

    Parameters
    ----------
    study : ScalingStudy
        The result of `scaling_study`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from regtune import LinearSVC, plot, scaling_study
    >>> study = scaling_study(LinearSVC(), *load_iris(return_X_y=True), n_splits=5, random_state=0)
    >>> [ax.get_xlabel() for ax in plot.study_panels(study)]
    ['C', 'C × n_train']
    """
    panels = two_panels(axes)
    left, right = panels
    _study_panel(left, study, np.broadcast_to(study.grid, study.mean.shape), study.parameter)
    _study_panel(right, study, study.scaled_grid, "C × n_train")

    label_score(left.yaxis, study.scoring)
    verdict = "" if study.identified else " (not identified)"
    left.set_title(f"Recommended {study.parameter} = {study.recommended:.4g}{verdict}")
    right.set_title("Scaled by the training size")
    title = "training rows\n(mean ± 1 SE)"
    left.legend(loc="best", fontsize="small", title=title, title_fontsize="small")
    return panels


def _study_panel(ax: Axes, study: ScalingStudy, grids: np.ndarray, label: str) -> None:
    axis = GridAxis(ax, grids, label)
    mean = readable(study.scoring)[1] * study.mean
    for k, x in enumerate(axis.place(grids)):
        curve = _banded_curve(ax, x, mean[k], study.se[k], f"C{k}", 0.08)  # faint: they overlap
        curve.set_label(f"{study.n_train[k]:,.8g} ({100 * study.fractions[k]:g}%)")
        best = np.argmax(study.grid == study.best[k])
        ax.plot(x[best], mean[k, best], "o", color=f"C{k}", markeredgecolor="white", zorder=3)


def _banded_curve(
    ax: Axes, x: np.ndarray, mean: np.ndarray, se: np.ndarray, color: str, opacity: float
) -> Line2D:
    mean = np.where(np.isfinite(mean), mean, np.nan)
    ax.fill_between(x, mean - se, mean + se, color=color, alpha=opacity, linewidth=0)
    return ax.plot(x, mean, color=color, marker="." if len(x) <= 12 else "")[0]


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
    sign = label_score(ax.yaxis, assessment.scoring)
    splits = np.arange(len(assessment.scores))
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
    order = np.argsort(-comparison.mean, kind="stable")
    (name, sign) = readable(comparison.scoring)
    ax.axvline(0, color="0.3", linewidth=0.6)
    for row, k in enumerate(order):
        color = "C0" if comparison.within_noise[k] else "C3"
        ax.plot(sign * comparison.interval[k], [row, row], color=color, marker="|")
        ax.plot(sign * comparison.difference[k], row, "o", color=color)
    literal_ticks(ax.yaxis, [comparison.names[k] for k in order])
    set_literal(ax.xaxis.label, f"{name}, minus that of {shorten(comparison.best)}")
    plain_ticks(ax.xaxis)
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
