"""What each term of a table's model adds to f, in the units of its columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.axis import XAxis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure, SubFigure

from regtune.common.arrays import Floats, Indices
from regtune.common.wording import listed, quoted
from regtune.plot._axes import legend_beside, new_figure, one_panel
from regtune.plot._text import (
    literal_legend,
    literal_ticks,
    plain_number,
    plain_ticks,
    set_literal,
    shorten,
)
from regtune.tables.calendar import as_times
from regtune.tables.lookup import GAP_LEVEL, LookUp, LookUps
from regtune.tables.terms.axes import Axis, Knots, Levels
from regtune.tables.terms.term import TIMES
from regtune.tables.values import Values

_MOST_PANELS = 6
_PANELS_A_ROW = 3
#: More levels are drawn only if they have an order, and more lines become a heat map.
_MOST_BARS = 15
_MOST_LINES = 8
_MOST_DOTS = 600
_N_BINS = 40
#: Of the levels along an x axis, before they are turned upright.
_MOST_CHARACTERS = 50
_HEAT_MAP_POINTS = 60
#: Of the rows on each side. They are out of view, or one outlier would squeeze the rest.
_HIDDEN_SHARE = 0.002
_ROWS: dict[str, Any] = {"color": "0.88", "zorder": 0}
#: The histogram takes this share of a panel's height.
_HISTOGRAM_HEIGHT = 0.3


class _Scene(NamedTuple):
    tables: LookUps
    #: Some training rows, unless the analysis ran on a cluster or in an earlier release.
    rows: Values | None
    #: What the effects add to.
    label: str

    def is_date(self, axis: Axis) -> bool:
        kinds = {column.name: column.kind for column in self.tables.encoder.columns_}
        return isinstance(axis, Knots) and kinds[axis.column] == "date"

    def numbers(self, axis: Knots) -> Floats:
        """With NaN for a gap."""
        return np.empty(0) if self.rows is None else self.rows.of(axis.column)[1]

    def known(self, axis: Knots) -> Floats:
        numbers = self.numbers(axis)
        return numbers[~np.isnan(numbers)]

    def shares(self, axis: Levels) -> Floats:
        if self.rows is None or axis.column in self.tables.encoder.words_:
            return np.zeros(len(axis))
        return axis.hats(self.rows).matrix().mean(axis=0)


def term(analysis: Any, name: str, ax: Axes | None = None) -> Axes:
    """Draw one term: a curve over a histogram, bars for levels, and lines or a heat map for a pair.

    Parameters
    ----------
    analysis : Analysis
    name : str
        As in `Analysis.terms`, such as ``"age"`` or ``"age × sex"``.
    ax : Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from regtune import fit
    >>> term(fit("sample:deliveries"), "hour", ax=Figure().subplots()).get_ylabel()
    'effect on minutes'
    """
    scene = _scene(analysis)
    found = _find(scene, name)
    ax = one_panel(ax)
    _draw(ax, scene, found)
    return ax


def terms(
    analysis: Any, names: Sequence[str] | None = None, figure: Figure | SubFigure | None = None
) -> np.ndarray:
    """Draw a panel for each of some terms, as `term` does.

    Parameters
    ----------
    analysis : Analysis
    names : sequence of str, optional
        By default the six most important.
    figure : Figure or SubFigure, optional
        Where to draw; a new figure by default.

    Returns
    -------
    ndarray of Axes
    """
    scene = _scene(analysis)
    if names is None:
        ranked = analysis._coefficients.importance
        names = [name for name in ranked if name in scene.tables.terms][:_MOST_PANELS]
    found = [_find(scene, name) for name in names]
    if not found:
        raise ValueError("there is no term to draw")
    n_columns = min(len(found), _PANELS_A_ROW)
    n_rows = -(-len(found) // n_columns)
    figure = figure or new_figure(4.3 * n_columns, 3.2 * n_rows)
    axes = [figure.add_subplot(n_rows, n_columns, k + 1) for k in range(len(found))]
    for ax, each in zip(axes, found, strict=True):
        _draw(ax, scene, each)
    return np.array(axes)


def _scene(analysis: Any) -> _Scene:
    plan = analysis._plan
    if plan.encoder is None:
        raise ValueError("terms need a table; a LIBSVM file has only coefficients")
    what = shorten(plan.data.target.name)
    if plan.data.events is not None:
        what = "log hazard"
    elif plan.classes:
        what = "log odds" if plan.recipe.has_probabilities else "score"
        what += f" of {shorten(plan.classes[1])}" if len(plan.classes) == 2 else ""
    elif analysis._coefficients.ratio:
        what = f"log {what}"
    return _Scene(analysis.model.lookups(), analysis._drawn_rows, f"effect on {what}")


def _find(scene: _Scene, name: str) -> LookUp:
    known = scene.tables.terms
    if name not in known:
        raise ValueError(f"the model uses no term {quoted(name)}; it has {listed(known, 12)}")
    return known[name]


def _draw(ax: Axes, scene: _Scene, found: LookUp) -> None:
    ax.set_title(" ", fontweight="bold", fontsize="medium")
    set_literal(ax.title, TIMES.join(shorten(axis.name) for axis in found.axes))
    ax.spines[["top", "right"]].set_visible(False)
    axis = found.axes[0]
    if len(found.axes) == 2:
        _pair(ax, scene, found)
    elif isinstance(axis, Knots):
        _lines(ax, scene, axis, found.effects, scene.tables.classes)
    else:
        _bars(ax, scene, axis, found.effects)


def _lines(ax: Axes, scene: _Scene, axis: Axis, effects: Floats, labels: Sequence[Any]) -> None:
    """A line for each column of the effects."""
    x, interpolation = _places(scene, axis)
    lines = ax.plot(_shown(scene, axis, x), interpolation @ effects, linewidth=1.8)
    ax.axhline(0, color="0.6", linewidth=0.6, zorder=1)
    if isinstance(axis, Knots) and len(numbers := scene.known(axis)):
        edges = _bin_edges(numbers, x[0], x[-1])
        counts, _ = np.histogram(numbers, edges)
        heights = _HISTOGRAM_HEIGHT * counts / max(counts.max(), 1)
        below: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "step": "post", **_ROWS}
        ax.fill_between(_shown(scene, axis, edges), np.append(heights, 0), **below)
    _label(ax.xaxis, scene, axis)
    _label_effects(ax.yaxis, scene)
    if labels:
        literal_legend(ax, lines, map(shorten, labels), title=" ", **legend_beside(ax))


def _bin_edges(numbers: Floats, low: float, high: float) -> Floats:
    """Where there are few values, each is in the middle of a bin of its own."""
    distinct = np.unique(numbers.clip(low, high))
    if not 1 < len(distinct) <= _N_BINS:
        return np.linspace(low, high, _N_BINS + 1)
    half = np.diff(distinct).min() / 2
    return np.unique([distinct - 0.9 * half, distinct + 0.9 * half])


def _bars(ax: Axes, scene: _Scene, axis: Levels, effects: Floats) -> None:
    """Levels with an order run along the x axis, and others down the y axis, by their effect."""
    kept = np.arange(len(axis)) if axis.is_ordered else _largest(effects, scene.shares(axis))
    n_outputs = effects.shape[1]
    width = 0.8 / n_outputs
    draw = ax.bar if axis.is_ordered else ax.barh
    shifts = width * (np.arange(n_outputs) - (n_outputs - 1) / 2)
    places = np.arange(len(kept))
    bars = [
        draw(places + shift, own, width) for shift, own in zip(shifts, effects[kept].T, strict=True)
    ]
    along, across = (ax.xaxis, ax.yaxis) if axis.is_ordered else (ax.yaxis, ax.xaxis)
    _label(along, scene, Levels(axis.column, tuple(axis.levels[k] for k in kept), part=axis.part))
    _label_effects(across, scene)
    if len(kept) < len(axis):
        set_literal(along.label, f"{len(kept)} of {len(axis):,}")
    if scene.tables.classes:
        literal_legend(ax, [each[0] for each in bars], map(shorten, scene.tables.classes))


def _largest(effects: Floats, shares: Floats) -> Indices:
    """The levels that matter most, with the highest effect last."""
    sizes = np.abs(effects).max(axis=1) * np.sqrt(shares if shares.any() else 1.0)
    kept = np.argsort(-sizes, kind="stable")[:_MOST_BARS]
    return kept[np.argsort(effects[kept, 0], kind="stable")]


def _pair(ax: Axes, scene: _Scene, found: LookUp) -> None:
    output = int(found.effects.std(axis=(0, 1)).argmax())
    if scene.tables.classes:
        scene = scene._replace(label=f"{scene.label} of {shorten(scene.tables.classes[output])}")
    effects = found.effects[:, :, output]
    first, second = found.axes
    if (first.is_ordered, len(first)) < (second.is_ordered, len(second)):
        second, first = found.axes
        effects = effects.T
    if first.is_ordered and len(second) <= _MOST_LINES and not scene.is_date(second):
        _lines(ax, scene, first, effects, _names(second))
        legend: Any = ax.get_legend()
        set_literal(legend.get_title(), shorten(second.name))
    else:
        _heat_map(ax, scene, first, second, effects)


def _heat_map(ax: Axes, scene: _Scene, first: Axis, second: Axis, effects: Floats) -> None:
    x, along_x = _places(scene, first, _HEAT_MAP_POINTS)
    y, along_y = _places(scene, second, _HEAT_MAP_POINTS)
    cells = along_y @ effects.T @ along_x.T
    limit = np.abs(cells).max() or 1.0
    places = _shown(scene, first, x), _shown(scene, second, y)
    mesh = ax.pcolormesh(*places, cells, shading="nearest", cmap="RdBu_r", vmin=-limit, vmax=limit)
    if isinstance(first, Knots) and isinstance(second, Knots):
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
        dots = (_shown(scene, axis, scene.numbers(axis)[:_MOST_DOTS]) for axis in (first, second))
        ax.plot(*dots, ".", color="0.4", markersize=1.5, alpha=0.5)
    _label(ax.xaxis, scene, first)
    _label(ax.yaxis, scene, second)
    _label_effects(ax.figure.colorbar(mesh, ax=ax).ax.yaxis, scene)


def _places(scene: _Scene, axis: Axis, n_points: int = 0) -> tuple[Floats, Floats]:
    """Return where to draw along an axis, and the matrix that takes a term's table there."""
    if isinstance(axis, Levels):
        return np.arange(len(axis), dtype=float), np.eye(len(axis))
    known = scene.known(axis)
    ends = _HIDDEN_SHARE, 1 - _HIDDEN_SHARE
    low, high = np.quantile(known, ends, method="nearest") if len(known) else (0, 0)
    if low == high:
        low = axis.knots[0]
        high = axis.knots[-1]
    x = (
        np.linspace(low, high, n_points)
        if n_points
        else np.union1d(np.clip(axis.knots, low, high), [low, high])
    )
    return x, axis.hats_at(x).matrix().toarray()


def _shown(scene: _Scene, axis: Axis, x: Floats) -> Any:
    return as_times(x) if scene.is_date(axis) else x


def _names(axis: Axis) -> list[str]:
    if isinstance(axis, Knots):
        return [plain_number(knot) for knot in axis.knots]
    return [GAP_LEVEL if level is None else level for level in axis.levels]


def _label(ruler: Ruler, scene: _Scene, axis: Axis) -> None:
    set_literal(ruler.label, shorten(axis.name))
    if isinstance(axis, Levels):
        literal_ticks(ruler, _names(axis))
        is_crowded = isinstance(ruler, XAxis) and len(" ".join(_names(axis))) > _MOST_CHARACTERS
        ruler.set_tick_params(labelsize="small", rotation=90 * is_crowded)
    elif scene.is_date(axis):
        ruler.set_major_locator(locator := AutoDateLocator(maxticks=7))
        ruler.set_major_formatter(ConciseDateFormatter(locator))
    else:
        plain_ticks(ruler, are_whole=all(knot.is_integer() for knot in axis.knots))


def _label_effects(ruler: Ruler, scene: _Scene) -> None:
    set_literal(ruler.label, scene.label)
    plain_ticks(ruler)
