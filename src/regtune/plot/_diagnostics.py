"""Predictions against the truth. They flatter a model unless the rows were held out."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike
from sklearn import metrics

from regtune.common.arrays import numbered
from regtune.estimators.docstrings import documented
from regtune.plot._axes import one_panel
from regtune.plot._text import literal_legend, literal_ticks, plain_ticks, set_literal

_MOST_POINTS = 5_000
_MOST_CLASSES = 15
_BINS = 10


@documented(like=one_panel)
def residuals(y: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw each row's error against its prediction.

    Parameters
    ----------
    y, predicted : array-like of shape (n_samples,)
        Beyond 5,000 rows, a sample is drawn.

    Examples
    --------
    >>> residuals([1.0, 2.0], [1.5, 1.5]).get_ylabel()
    'actual − prediction'
    """
    y, predicted, _ = _by_row(y, predicted, None)
    ax = one_panel(ax)
    shown = np.random.default_rng(0).permutation(len(y))[:_MOST_POINTS]
    ax.axhline(0, color="0.3", linewidth=0.6)
    ax.scatter(predicted[shown], (y - predicted)[shown], s=12, alpha=0.5, linewidths=0)
    sample = f": {len(shown):,} of {len(y):,} rows" if len(shown) < len(y) else ""
    ax.set(xlabel="prediction", ylabel="actual − prediction", title=f"Residuals{sample}")
    plain_ticks(ax.xaxis)
    plain_ticks(ax.yaxis)
    return ax


@documented(like=one_panel)
def confusion_matrix(
    y: ArrayLike,
    predicted: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Count the rows by actual and predicted class, shaded by their share of the actual class.

    Parameters
    ----------
    y, predicted : array-like of shape (n_samples,)
        Beyond 15 classes, the commonest are drawn.
    sample_weight : array-like of shape (n_samples,), optional

    Examples
    --------
    >>> [text.get_text() for text in confusion_matrix([0, 0, 1], [0, 1, 1]).texts]
    ['1', '1', '0', '1']
    """
    y, predicted, weight = _by_row(y, predicted, sample_weight)
    labels, codes = np.unique(np.concatenate([y, predicted]), return_inverse=True)
    counts = np.zeros((len(labels), len(labels)))
    np.add.at(counts, tuple(codes.reshape(2, -1)), weight)
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    shown = np.sort(np.argsort(-totals[:, 0], kind="stable")[:_MOST_CLASSES])
    counts = counts[np.ix_(shown, shown)]
    shares = shares[np.ix_(shown, shown)]

    ax = one_panel(ax)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        color = "white" if shares[row, column] > 0.5 else "black"
        text = f"{count:,.0f}" if count >= 100 else f"{count:.3g}"
        ax.text(column, row, text, color=color, ha="center", va="center", size="small")
    literal_ticks(ax.xaxis, labels[shown])
    literal_ticks(ax.yaxis, labels[shown])
    if sum(len(str(label)) for label in labels[shown]) > 50:
        ax.tick_params("x", labelrotation=90)
    part = f": the {len(shown)} commonest of {len(labels):,}" if len(shown) < len(labels) else ""
    ax.set(xlabel="predicted class", ylabel="actual class", title=f"Confusion matrix{part}")
    return ax


@documented(like=one_panel)
def roc_curve(
    y: ArrayLike,
    score: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the share of positives found against that of false alarms, over all thresholds.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Two classes, of which the second in order is the positive one.
    score : array-like of shape (n_samples,)
        Higher for the positive class.
    sample_weight : array-like of shape (n_samples,), optional

    Examples
    --------
    >>> roc_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).get_title()
    'ROC curve: AUC 0.750'
    """
    y, score, weight = _by_row(y, score, sample_weight)
    false, true, _ = metrics.roc_curve(_is_positive(y), score, sample_weight=weight)
    ax = _unit_square(ax)
    ax.plot(false, true)
    ax.set(xlabel="false positive rate", ylabel="true positive rate (recall)")
    ax.set_title(f"ROC curve: AUC {metrics.auc(false, true):.3f}")
    return ax


@documented(like=one_panel)
def calibration(
    y: ArrayLike,
    probability: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the share of positives against the predicted probability, in ten bins of equal size.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Two classes, of which the second in order is the positive one.
    probability : array-like of shape (n_samples,)
    sample_weight : array-like of shape (n_samples,), optional

    Examples
    --------
    >>> calibration([0, 1, 1, 1], [0.4, 0.4, 0.9, 0.9]).lines[1].get_ydata()
    array([0.5, 1. ])
    """
    y, probability, weight = _by_row(y, probability, sample_weight)
    if not ((probability >= 0) & (probability <= 1)).all():
        raise ValueError("probability must lie between 0 and 1")
    edges = np.quantile(probability, np.arange(1, _BINS) / _BINS)
    bins = numbered(np.searchsorted(edges, probability))
    expected, observed = (
        np.bincount(bins, weight * values) / np.bincount(bins, weight)
        for values in (probability, _is_positive(y))
    )
    # A rare class would otherwise huddle in one corner.
    ax = _unit_square(ax, min(1.15 * max(*expected, *observed), 1.0))
    ax.plot(expected, observed, "o-")
    ax.set(xlabel="predicted probability", ylabel="observed share", title="Calibration")
    return ax


@documented(like=one_panel)
def actual_and_expected(actual: ArrayLike, expected: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw what happened in each group of rows as a bar, and what was predicted as a line.

    Parameters
    ----------
    actual, expected : array-like of shape (n_groups,)
        From the lowest prediction to the highest, as in `Analysis.calibration`.

    Examples
    --------
    >>> [bar.get_height().item() for bar in actual_and_expected([1.0, 4.0], [2.0, 3.0]).patches]
    [1.0, 4.0]
    """
    actual, expected, _ = _by_row(actual, expected, None)
    ax = one_panel(ax)
    groups = np.arange(1, len(actual) + 1)
    bars = ax.bar(groups, actual, color="C0", alpha=0.6)
    (line,) = ax.plot(groups, expected, "o-", color="C1")
    literal_legend(ax, [bars[0], line], ["actual", "expected"])
    ax.set(xticks=groups, xlabel="decile of the prediction", title="Actual against expected")
    plain_ticks(ax.yaxis)
    return ax


@documented(like=one_panel)
def survival_curves(
    times: ArrayLike,
    predicted: ArrayLike,
    observed: ArrayLike,
    *,
    labels: Sequence[str],
    time_name: str = "time",
    ax: Axes | None = None,
) -> Axes:
    """Draw each group's predicted survival as a dashed line, and its observed survival as steps.

    Parameters
    ----------
    times : array-like of shape (n_times,)
    predicted, observed : array-like of shape (n_groups, n_times)
    labels : sequence of str
        One for each group.
    time_name : str, default="time"

    Examples
    --------
    >>> len(survival_curves([0, 1], [[1, 0.6]], [[1, 0.5]], labels=["all"]).lines)
    2
    """
    ax = one_panel(ax)
    handles = []
    for k, (modelled, seen) in enumerate(
        zip(np.asarray(predicted), np.asarray(observed), strict=True)
    ):
        handles += ax.plot(times, seen, color=f"C{k}", drawstyle="steps-post", linewidth=1.2)
        ax.plot(times, modelled, color=f"C{k}", linestyle="--")
    handles.append(Line2D([], [], color="0.3", linestyle="--"))
    literal_legend(ax, handles, [*labels, "predicted"], loc="best")
    ax.set(ylabel="share without the event", title="Survival by predicted risk")
    set_literal(ax.xaxis.label, time_name)
    plain_ticks(ax.xaxis)
    return ax


@documented(like=one_panel)
def importance(names: Sequence[object], sizes: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a horizontal bar for each name, the first on top.

    Parameters
    ----------
    names : sequence
    sizes : array-like, one for each name

    Examples
    --------
    >>> [bar.get_width().item() for bar in importance(["area", "age"], [3.0, 1.0]).patches]
    [3.0, 1.0]
    """
    ax = one_panel(ax)
    ax.barh(range(len(names)), sizes, height=0.7)
    literal_ticks(ax.yaxis, names)
    ax.set(xlabel="importance", ylim=(max(len(names), 1) - 0.4, -0.6))
    plain_ticks(ax.xaxis)
    return ax


def _by_row(y: ArrayLike, values: ArrayLike, weight: ArrayLike | None) -> list[np.ndarray]:
    """The three as vectors, without the rows of no weight."""
    arrays = [np.asarray(y), np.asarray(values)]
    arrays.append(np.ones(arrays[0].shape[:1]) if weight is None else np.asarray(weight, float))
    shapes = [array.shape for array in arrays]
    if arrays[0].ndim != 1 or len(set(shapes)) > 1:
        raise ValueError(f"y, predictions and weights must be vectors of one length, got {shapes}")
    return [array[arrays[2] > 0] for array in arrays]


def _is_positive(y: np.ndarray) -> np.ndarray:
    classes = np.unique(y)
    if len(classes) != 2:
        raise ValueError(f"y must hold two classes, got {len(classes)}")
    return np.asarray(y == classes[1])


def _unit_square(ax: Axes | None, top: float = 1.0) -> Axes:
    ax = one_panel(ax)
    limits = (-0.02 * top, 1.02 * top)
    ax.plot([0, top], [0, top], color="0.6", linestyle="--", linewidth=0.8)
    ax.set(xlim=limits, ylim=limits)
    return ax
