"""The coefficients along a regularization path."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from regtune.plot._axes import GridAxis, legend_beside, one_panel
from regtune.plot._text import literal_legend, shorten

if TYPE_CHECKING:
    from regtune import Path

_MOST_NAMED = 10  # the length of Matplotlib's colour cycle
_MOST_DRAWN = 300  # more lines only fill the band around zero


def coefficient_path(path: Path, *, ax: Axes | None = None) -> Axes:
    """Draw each coefficient against the penalty.

    The ten largest are coloured and named, and the next largest, up to 300 in all, are grey.
    With several classes or targets, each pair of a column and an output has its own line.

    Parameters
    ----------
    path : Path
        The result of `fit_path`, or the ``path`` of a `Tuning`.
    ax : Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from regtune import Lasso, fit_path, plot
    >>> path = fit_path(Lasso(), *load_diabetes(return_X_y=True))
    >>> plot.coefficient_path(path).get_xlabel()
    'alpha'
    """
    ax = one_panel(ax)
    x = GridAxis(ax, path.grid, path.parameter).place(path.grid)
    curves = path.coef.reshape(len(x), -1).T
    peak = np.maximum(curves.max(axis=1), -curves.min(axis=1))  # abs() would copy the whole path
    n_active = np.count_nonzero(peak)
    largest = np.argsort(-peak, kind="stable")[: min(n_active, _MOST_DRAWN)]
    named, unnamed = largest[:_MOST_NAMED], largest[_MOST_NAMED:]

    ax.axhline(0, color="0.3", linewidth=0.6)
    if unnamed.size:
        segments = [np.column_stack([x, curves[j]]) for j in unnamed]
        ax.add_collection(LineCollection(segments, colors="0.78", linewidths=0.6, zorder=1))
    marker = "o" if len(x) == 1 else ""
    lines = [ax.plot(x, curves[j], marker=marker)[0] for j in named]
    if lines:
        literal_legend(ax, lines, _names(path, named), handlelength=1.2, **legend_beside(ax))
    else:
        ax.plot(x, np.zeros_like(x), color="0.3", marker=marker)

    ax.set_ylabel("coefficient")
    shown = f": the {_MOST_DRAWN} largest of {n_active:,}" if n_active > _MOST_DRAWN else ""
    ax.set_title(f"Coefficient path{shown}")
    return ax


def _names(path: Path, flat_indices: np.ndarray) -> list[str]:
    """Name coefficients by their column and, where there are several, their class or target."""
    n_columns = path.coef.shape[-1]
    n_outputs = path.coef[0].size // n_columns
    outputs, columns = np.divmod(flat_indices, n_columns)
    known = path.feature_names
    names = [f"x{j}" if known is None else shorten(known[j]) for j in columns]
    if n_outputs == 1:
        return names
    labels = getattr(path.estimator(0), "classes_", [f"y{k}" for k in range(n_outputs)])
    return [f"{name} ({shorten(labels[k])})" for name, k in zip(names, outputs, strict=True)]
