"""The coefficients along a regularization path."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import FigureBase
from numpy.typing import NDArray

from regtune.common.results import column_names
from regtune.estimators.docstrings import documented
from regtune.plot._axes import GridAxis, count_on_top, legend_beside, new_figure, one_panel
from regtune.plot._text import literal_legend, plain_ticks, set_literal, shorten

if TYPE_CHECKING:
    from regtune.tuning.path import Path
    from regtune.tuning.result import Tuning

_MOST_NAMED = 10  # the length of Matplotlib's colour cycle
_NAMED_IN_A_PANEL = 6
_MOST_DRAWN = 300  # more lines only fill the band around zero
_MOST_PANELS = 15


@documented(like=one_panel)
def coefficient_path(
    path: Path | Tuning,
    *,
    ax: Axes | None = None,
    per_sd: bool | None = None,
    names: Sequence[str] | None = None,
    output: Any = None,
) -> Axes:
    """Draw each coefficient against the penalty, and name the main drivers.

    The ten largest are coloured and named, and the next largest, up to 300 in all, are grey. Size
    is taken at a `Tuning`'s chosen value, which is marked, and otherwise averaged over the grid.
    The top axis counts the active columns.

    Parameters
    ----------
    path : Path or Tuning
    ax : Axes, optional
        Where to draw; a new figure by default. With several classes or targets, a new figure is
        that of `class_paths`, and its first panel is returned. Given axes get them all.
    per_sd : bool, optional
        Whether to draw the effect of one standard deviation of each column, which compares across
        units. By default, it is drawn if the estimator, or a step before it, standardizes.
    names : sequence of str, optional
        One for each column; by default the path's ``feature_names``.
    output : class label or int, optional
        Draw only this class, or the target at this position.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from regtune import Lasso, fit_path, plot
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> ax = plot.coefficient_path(fit_path(Lasso(standardize=True), X, y))
    >>> ax.get_ylabel(), [text.get_text() for text in ax.get_legend().get_texts()[:3]]
    ('coefficient per standard deviation', ['s5', 'bmi', 'bp'])
    """
    curves = _Curves(path, per_sd, names)
    if ax is None and output is None and len(curves.outputs) > 1:
        first: Axes = class_paths(path, per_sd=per_sd, names=names)[0]
        return first
    positions = range(len(curves.outputs)) if output is None else [curves.position(output)]
    ax = one_panel(ax)
    title = "Coefficient path" + ("" if output is None else f" of {shorten(output)}")
    curves.draw(ax, list(positions), title, _MOST_NAMED)
    return ax


def class_paths(
    path: Path | Tuning,
    *,
    figure: FigureBase | None = None,
    per_sd: bool | None = None,
    names: Sequence[str] | None = None,
    outputs: Sequence[Any] | None = None,
) -> NDArray[np.object_]:
    """Draw a panel of `coefficient_path` for each class or target.

    Parameters
    ----------
    path : Path or Tuning
        Two classes share one vector of coefficients, in favour of the second, and so one panel.
    figure : Figure, optional
        An empty figure to draw in; by default a new one, of a size that suits the panels.
    per_sd, names : optional
        As in `coefficient_path`.
    outputs : sequence, optional
        The classes, or positions of targets, to draw; by default the first 15.

    Returns
    -------
    ndarray of Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from regtune import LogisticRegression, fit_path, plot
    >>> iris = load_iris()
    >>> path = fit_path(LogisticRegression(), iris.data, iris.target_names[iris.target])
    >>> [ax.get_title() for ax in plot.class_paths(path)]
    ['setosa', 'versicolor', 'virginica']
    """
    curves = _Curves(path, per_sd, names)
    shown = curves.outputs[:_MOST_PANELS] if outputs is None else outputs
    positions = [curves.position(output) for output in shown]
    if not positions:
        raise ValueError("outputs must name at least one class or target")
    across = 2 if len(positions) == 4 else min(len(positions), 3)
    down = -(-len(positions) // across)
    figure = figure or new_figure(5.0 * across, 3.4 * down)
    panels = np.array([figure.add_subplot(down, across, k + 1) for k in range(len(positions))])
    for k, (ax, position) in enumerate(zip(panels, positions, strict=True)):
        curves.draw(ax, [position], curves.titles[position], _NAMED_IN_A_PANEL)
        if k % across:
            ax.set_ylabel("")
    if outputs is None and len(shown) < len(curves.outputs):
        figure.suptitle(f"The first {len(shown)} of {len(curves.outputs):,}")
    return panels


class _Curves:
    """A path's coefficients, in the unit to draw, for just the columns that it ever uses."""

    def __init__(self, result: Any, per_sd: bool | None, names: Any) -> None:
        self.path: Path = getattr(result, "path", result)
        self.chosen: float | None = getattr(result, "chosen", None)
        final = self.path._final
        solution = self.path._solution
        self.columns = solution.columns
        self.coef = solution.coef
        names = self.path._names if names is None else names
        self.names = column_names(names, final.n_features_in_)
        if len(self.names) != final.n_features_in_:
            raise ValueError(f"got {len(self.names)} names for {final.n_features_in_} columns")
        spread = self.path.column_sd
        if per_sd and spread is None:
            raise ValueError("per_sd needs the columns' standard deviations: fit this path again")
        self.per_sd = spread is not None and (self._is_standardized() if per_sd is None else per_sd)
        self.scale = spread[self.columns] if self.per_sd else np.ones(len(self.columns))

        count = self.coef.shape[1]
        if hasattr(final, "classes_"):
            self.outputs = final._modelled_classes()[-count:].tolist()
            self.titles = [shorten(label) for label in self.outputs]
        else:
            self.outputs = list(range(count))
            self.titles = [f"y{k}" for k in range(count)]

    def _is_standardized(self) -> bool:
        """By the estimator or, at least in part, by an earlier step."""
        path: Any = self.path
        is_pipeline = path._estimator is not path._final
        return bool(path.standardize or (is_pipeline and np.abs(path.column_sd - 1).min() < 1e-6))

    def position(self, output: Any) -> int:
        if output not in self.outputs:
            raise ValueError(f"output must be one of {self.outputs}, got {output!r}")
        return int(self.outputs.index(output))

    def draw(self, ax: Axes, positions: list[int], title: str, n_named: int) -> None:
        grid = self.path.grid
        coef = self.coef[:, positions]
        axis = GridAxis(ax, grid, self.path.parameter)
        x = axis.place(grid)
        count_on_top(ax, x, coef.any(axis=1).sum(axis=1))
        coef *= self.scale
        curves = coef.reshape(len(x), -1).T
        active = self._largest_first(curves)
        named = active[:n_named]
        unnamed = active[n_named:_MOST_DRAWN]

        ax.axhline(0, color="0.3", linewidth=0.6)
        if unnamed.size:
            segments = [np.column_stack([x, curves[j]]) for j in unnamed]
            ax.add_collection(LineCollection(segments, colors="0.78", linewidths=0.6, zorder=1))
        marker = "o" if len(x) == 1 else ""
        lines = [ax.plot(x, curves[j], marker=marker)[0] for j in named]
        labels = [self._name(j, positions) for j in named]
        if not lines:
            ax.plot(x, np.zeros_like(x), color="0.3", marker=marker)
        if self.chosen is not None:
            at = float(axis.place(self.chosen))
            lines.append(ax.axvline(at, color="0.3", linestyle="--", linewidth=0.8))
            labels.append(f"chosen {self.path.parameter}")
        if lines:
            literal_legend(ax, lines, labels, handlelength=1.2, **legend_beside(ax))

        ax.set_ylabel("coefficient per standard deviation" if self.per_sd else "coefficient")
        plain_ticks(ax.yaxis)
        if len(active) > _MOST_DRAWN:
            title += f": the {_MOST_DRAWN} largest of {len(active):,}"
        set_literal(ax.set_title(""), title)

    def _largest_first(self, curves: np.ndarray) -> np.ndarray:
        """Not by their peaks, which lie at the weak end, where a model fits its noise."""
        keys = [sum(np.abs(point) for point in curves.T)]
        if self.chosen is not None:
            keys.append(np.abs(curves[:, np.argmax(self.path.grid == self.chosen)]))
        return np.lexsort(-np.array(keys))[: np.count_nonzero(keys[0])]

    def _name(self, curve: int, positions: list[int]) -> str:
        output, column = divmod(curve, len(self.columns))
        name = shorten(self.names[self.columns[column]])
        return name if len(positions) == 1 else f"{name} ({self.titles[positions[output]]})"
