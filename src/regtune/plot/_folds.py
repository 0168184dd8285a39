"""Which rows each split trains on, and which it holds out."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from regtune.estimators.docstrings import documented
from regtune.plot._axes import legend_beside, one_panel

_ROLES = {"unused": "0.92", "training": "#aec7e8", "held out": "C1"}
_UNUSED, _TRAINING, _HELD_OUT = range(3)
_MOST_ROWS = 2000  # about as many as there are pixels


@documented(like=one_panel)
def folds(
    cv: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each split as a strip of training and held-out rows.

    Parameters
    ----------
    cv : int, scikit-learn splitter, or iterable of (train, test) indices
        A count gives unshuffled folds that are stratified by `y` and keep `groups` together.
    X : array-like with n_samples rows
        Beyond 2,000 rows, evenly spaced ones are drawn.
    y : array-like of shape (n_samples,), optional
        Class labels, for stratified splits.
    groups : array-like of shape (n_samples,), optional
        Group labels, for grouped splits.

    Examples
    --------
    >>> from sklearn.model_selection import TimeSeriesSplit
    >>> from regtune import plot
    >>> plot.folds(TimeSeriesSplit(4), range(100)).get_title()
    '4 splits of 100 rows'
    """
    if isinstance(cv, str):
        raise ValueError(f"cv must be a count, a splitter or splits to be drawn, got {cv!r}")
    if groups is not None and isinstance(cv, int | np.integer):
        cv = GroupKFold(cv) if y is None else StratifiedGroupKFold(cv)
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    shown = np.linspace(0, n_rows - 1, min(n_rows, _MOST_ROWS)).round().astype(int)
    strips = []
    for train, test in check_cv(cv, y, classifier=True).split(X, y, groups):
        role = np.full(n_rows, _UNUSED, dtype=np.int8)
        role[train], role[test] = _TRAINING, _HELD_OUT
        strips.append(role[shown])
    if not strips:
        raise ValueError("cv holds no splits")

    ax = one_panel(ax)
    roles, n_splits = np.array(strips), len(strips)
    names, colors = list(_ROLES), to_rgba_array(list(_ROLES.values()))
    extent = (0, n_rows, n_splits + 0.5, 0.5)
    ax.imshow(colors[roles], extent=extent, aspect="auto", interpolation="nearest")
    if n_splits <= 30:
        ax.hlines(np.arange(1, n_splits) + 0.5, 0, n_rows, color="white", linewidth=2)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="row", ylabel="split", title=f"{n_splits:,} splits of {n_rows:,} rows")
    key = [Patch(color=colors[role], label=names[role]) for role in np.unique(roles)]
    ax.legend(handles=key, fontsize="small", handlelength=1, **legend_beside(ax))
    return ax
