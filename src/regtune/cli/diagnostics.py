"""Drawing predictions against the truth."""

import numpy as np
from matplotlib.axes import Axes

from regtune.plot._text import set_literal, shorten

_MOST_POINTS = 5_000
_MOST_CLASSES = 15


def residuals(y: np.ndarray, predicted: np.ndarray, ax: Axes) -> None:
    shown = np.random.default_rng(0).permutation(len(y))[:_MOST_POINTS]
    ax.axhline(0, color="0.3", linewidth=0.6)
    ax.scatter(predicted[shown], (y - predicted)[shown], s=12, alpha=0.5, linewidths=0)
    sample = f": {len(shown):,} of {len(y):,} rows" if len(shown) < len(y) else ""
    ax.set(xlabel="prediction", ylabel="actual − prediction", title=f"Residuals{sample}")


def confusion_matrix(y: np.ndarray, predicted: np.ndarray, ax: Axes) -> None:
    labels, codes = np.unique(np.concatenate([y, predicted]), return_inverse=True)
    counts = np.zeros((len(labels), len(labels)), dtype=int)
    np.add.at(counts, tuple(codes.reshape(2, -1)), 1)
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    counts = counts[np.ix_(shown, shown)]

    ax.imshow(counts, cmap="Blues", vmin=0, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        color = "white" if 2 * count > counts.max() else "black"
        ax.text(column, row, f"{count:,}", color=color, ha="center", va="center", size="small")
    names = [shorten(label) for label in labels[shown]]
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(range(len(names)), names)
        for text, name in zip(axis.get_ticklabels(), names, strict=True):
            set_literal(text, name)
    if sum(map(len, names)) > 50:
        ax.tick_params("x", labelrotation=90)
    part = f": the {len(shown)} commonest of {len(labels):,}" if len(shown) < len(labels) else ""
    ax.set(xlabel="predicted class", ylabel="actual class", title=f"Confusion matrix{part}")
