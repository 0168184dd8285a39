"""Why the lasso gives zeros and ridge does not: the loss contours meet a corner, or a curve."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from regtune.estimators.docstrings import documented
from regtune.plot._axes import AxesPair, two_panels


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
