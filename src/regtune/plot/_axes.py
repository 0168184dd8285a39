"""Where to draw, and how a grid of penalties lies along an axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from numpy.typing import ArrayLike, NDArray

AxesPair = Sequence[Axes] | NDArray[np.object_]

_COUNTS = 6


def new_figure(width: float, height: float) -> Figure:
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def one_panel(ax: Axes | None, height: float = 4.2) -> Axes:
    """Return the given axes, or those of a new pyplot figure.

    Parameters
    ----------
    ax : Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    Axes
    """
    return new_figure(6.4, height).add_subplot() if ax is None else ax


def two_panels(axes: AxesPair | None) -> NDArray[np.object_]:
    """Return the given pair of axes as an array, or the pair of a new pyplot figure.

    Parameters
    ----------
    axes : pair of Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    ndarray of two Axes
    """
    if axes is None:
        return new_figure(10, 4.2).subplots(1, 2, sharey=True)
    pair = np.asarray(axes, dtype=object).ravel()
    if pair.size != 2:
        raise ValueError(f"axes must hold two Matplotlib axes, got {pair.size}")
    return pair


def legend_beside(ax: Axes) -> dict[str, Any]:
    """Legend options that keep it off the data, if the figure's layout will make room for it."""
    if ax.figure.figure.get_layout_engine() is None:
        return {"loc": "best"}
    return {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False, "borderpad": 0}


class GridAxis:
    """A logarithmic x axis for a grid, with room at its ends for 0 and infinity."""

    def __init__(self, ax: Axes, grid: ArrayLike, label: str) -> None:
        values = np.asarray(grid, dtype=float)
        finite = values[(values > 0) & (values < np.inf)]
        low, high = (finite.min(), finite.max()) if finite.size else (1.0, 1.0)
        margin = max((high / low) ** 0.12, 1.5)
        self._zero = low / margin
        self._infinity = high * margin

        ax.set_xscale("log")
        ax.set_xlabel(label)
        limits = {self._zero: "0"} if (values == 0).any() else {}
        if (values == np.inf).any():
            limits[self._infinity] = "∞"
        if limits:
            decades = [t for t in LogLocator(numticks=7).tick_values(low, high) if low <= t <= high]
            ordinary = decades if len(decades) > 1 else finite[[0, -1]] if finite.size else []
            ticks = {tick: f"{tick:.3g}" for tick in ordinary} | limits
            ax.set_xticks(list(ticks), list(ticks.values()))
            ax.xaxis.set_minor_locator(NullLocator())

    def place(self, values: ArrayLike) -> NDArray[np.float64]:
        """Return the x coordinates of grid values."""
        x = np.asarray(values, dtype=float)
        return np.where(x == 0, self._zero, np.where(x == np.inf, self._infinity, x))


def count_on_top(ax: Axes, x: NDArray[np.float64], counts: np.ndarray) -> None:
    """Write the number of active columns above a few evenly spaced points of a grid."""
    levels = np.log(x)
    targets = np.linspace(levels[0], levels[-1], _COUNTS) if np.ptp(counts) else [levels.mean()]
    shown = np.unique([np.abs(levels - target).argmin() for target in targets])
    top = ax.secondary_xaxis("top")
    top.set_xticks(x[shown], [f"{count:,}" for count in counts[shown]], fontsize="small")
    top.xaxis.set_minor_locator(NullLocator())
    top.set_xlabel("active columns", fontsize="small")
