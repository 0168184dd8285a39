"""Held-out scores against the penalty: one tuning's curve, and a scaling study's."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from regtune.estimators.docstrings import documented
from regtune.plot._axes import AxesPair, GridAxis, count_on_top, one_panel, two_panels
from regtune.plot._text import label_score
from regtune.score_names import readable

if TYPE_CHECKING:
    from regtune import ScalingStudy, Tuning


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
    x, sign = axis.place(tuning.grid), label_score(ax.yaxis, tuning.scoring)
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
    axis, mean = GridAxis(ax, grids, label), readable(study.scoring)[1] * study.mean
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
