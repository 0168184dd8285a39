"""Pictures of the ideas: the rows of each split, why the lasso gives zeros, and what ridge adds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from regtune.estimators.docstrings import documented
from regtune.plot._axes import AxesPair, legend_beside, one_panel, two_panels

if TYPE_CHECKING:
    from regtune.evaluation.geometry import RidgeSpectrum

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
        role[train] = _TRAINING
        role[test] = _HELD_OUT
        strips.append(role[shown])
    if not strips:
        raise ValueError("cv holds no splits")

    ax = one_panel(ax)
    roles = np.array(strips)
    n_splits = len(strips)
    names = list(_ROLES)
    colors = to_rgba_array(list(_ROLES.values()))
    extent = (0, n_rows, n_splits + 0.5, 0.5)
    ax.imshow(colors[roles], extent=extent, aspect="auto", interpolation="nearest")
    if n_splits <= 30:
        ax.hlines(np.arange(1, n_splits) + 0.5, 0, n_rows, color="white", linewidth=2)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="row", ylabel="split", title=f"{n_splits:,} splits of {n_rows:,} rows")
    key = [Patch(color=colors[role], label=names[role]) for role in np.unique(roles)]
    ax.legend(handles=key, fontsize="small", handlelength=1, **legend_beside(ax))
    return ax


@documented(like=two_panels)
def penalty_geometry(
    least_squares: ArrayLike = (2.0, 0.7),
    correlation: float = 0.3,
    radius: float = 1.0,
    *,
    axes: AxesPair | None = None,
) -> NDArray[np.object_]:
    """Draw the L1 diamond beside the L2 ball, on the contours of a squared loss.

    Each panel marks the point of least loss within ‖β‖ ≤ `radius`, for two standardized columns.

    Parameters
    ----------
    least_squares : pair of float
        The unpenalized coefficients: the centre of the contours.
    correlation : float
        The correlation of the two columns, strictly between −1 and 1. It tilts the contours.
    radius : float
        The bound on the norm. A smaller one is a stronger penalty.

    Examples
    --------
    >>> from regtune import plot
    >>> lasso, ridge = plot.penalty_geometry()
    >>> lasso.get_title()
    'Lasso (L1): β = (1.00, 0.00)'
    """
    centre = np.asarray(least_squares, dtype=float)
    if centre.shape != (2,) or not np.isfinite(centre).all():
        raise ValueError(f"least_squares must be two finite numbers, got {least_squares!r}")
    if not -1 < correlation < 1:
        raise ValueError(f"correlation must lie strictly between -1 and 1, got {correlation}")
    if not 0 < radius < np.inf:
        raise ValueError(f"radius must be positive and finite, got {radius}")

    gram = np.array([[1.0, correlation], [correlation, 1.0]])
    panels = two_panels(axes)
    for ax, (name, order) in zip(panels, [("Lasso", 1), ("Ridge", 2)], strict=True):
        boundary = radius * _unit_sphere(order)
        inside = np.linalg.norm(centre, order) <= radius
        solution = centre if inside else boundary[np.argmin(_loss(boundary, centre, gram))]
        ax.fill(*boundary.T, facecolor=("C0", 0.25), edgecolor="C0")
        _draw_contours(ax, centre, gram, float(_loss(solution, centre, gram)) or radius**2)
        ax.plot(*centre, "+", color="black", markersize=9, label="least squares")
        ax.plot(*solution, "o", color="C3", zorder=3, label="penalized")
        ax.axhline(0, color="0.3", linewidth=0.6)
        ax.axvline(0, color="0.3", linewidth=0.6)
        ax.set(aspect="equal", xlabel="β₁", ylabel="β₂")
        ax.set_title(f"{name} (L{order}): β = ({solution[0]:z.2f}, {solution[1]:z.2f})")
    # One scale for both, or the diamond and the ball would not look equally wide.
    corners = np.vstack([ax.dataLim.get_points() for ax in panels])
    for ax in panels:
        ax.update_datalim(corners)
        ax.autoscale_view()
    panels[1].legend(loc="best", fontsize="small")
    return panels


def _unit_sphere(order: int) -> np.ndarray:
    """Points of norm 1, every tenth of a degree, so the corners are among them."""
    angles = np.radians(np.arange(3601) / 10)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    return directions / np.linalg.norm(directions, order, axis=1, keepdims=True)


def _loss(beta: np.ndarray, centre: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """The squared loss above its minimum."""
    return np.einsum("...i,ij,...j", beta - centre, gram, beta - centre)


def _draw_contours(ax: Axes, centre: np.ndarray, gram: np.ndarray, outer_level: float) -> None:
    ellipse = _unit_sphere(2) @ np.linalg.inv(np.linalg.cholesky(gram)) * np.sqrt(outer_level)
    for size in (0.25, 0.5, 0.75):
        ax.plot(*(centre + size * ellipse).T, color="0.7", linewidth=0.8)
    ax.plot(*(centre + ellipse).T, color="C3", linewidth=1.2)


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
