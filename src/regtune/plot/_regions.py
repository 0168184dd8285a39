"""Which class a model predicts at each point of a plane."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from regtune.estimators.docstrings import documented
from regtune.plot._axes import AxesPair, legend_beside, one_panel, two_panels
from regtune.plot._text import literal_legend, set_literal, shorten

if TYPE_CHECKING:
    from regtune.tuning.study import ScalingStudy

_PIXELS = 400
_MOST_POINTS = 5000
_MARKERS = "os^Dv<>"  # seven, against ten colours, so that seventy classes all look different


@documented(like=one_panel)
def decision_regions(estimator: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Colour the plane by a classifier's prediction, under the labelled rows.

    Parameters
    ----------
    estimator : fitted classifier or Pipeline
    X : array, sparse matrix or data frame of shape (n_samples, 2)
        A data frame's column names label the axes. Beyond 5,000 rows, a sample is drawn.
    y : array-like of shape (n_samples,)
        The true classes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from regtune import LinearSVC, plot
    >>> X, y = load_iris(return_X_y=True)
    >>> ax = plot.decision_regions(LinearSVC().fit(X[:, :2], y), X[:, :2], y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['0', '1', '2']
    """
    points, labels = _labelled_points(X, y)
    if not hasattr(estimator, "classes_"):
        raise ValueError("estimator must be a fitted classifier: it has no classes_")
    classes = np.union1d(estimator.classes_, labels)
    colors = to_rgba_array([f"C{k}" for k in range(len(classes))])
    ax = one_panel(ax)

    across = _padded_range(points[:, 0])
    up = _padded_range(points[:, 1])
    mesh = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    predicted = np.searchsorted(classes, estimator.predict(_in_the_form_of(X, mesh)))
    ax.imshow(
        colors[predicted].reshape(_PIXELS, _PIXELS, 4),
        extent=(across[0], across[-1], up[0], up[-1]),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        alpha=0.22,
    )

    shown = np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS]
    points = points[shown]
    labels = labels[shown]
    dots = [
        ax.scatter(
            points[labels == label, 0],
            points[labels == label, 1],
            s=24,
            color=colors[k],
            marker=_MARKERS[k % len(_MARKERS)],
            edgecolors="white",
            linewidths=0.5,
        )
        for k, label in enumerate(classes)
    ]
    literal_legend(ax, dots, map(shorten, classes), handletextpad=0.1, **legend_beside(ax))
    for axis, name in zip((ax.xaxis, ax.yaxis), getattr(X, "columns", ("x0", "x1")), strict=True):
        set_literal(axis.label, shorten(name))
    return ax


@documented(like=two_panels)
def compare_regions(
    study: ScalingStudy, X: Any, y: ArrayLike, *, axes: AxesPair | None = None
) -> NDArray[np.object_]:
    """Draw the decision regions at C = 1 beside those at a study's recommended C.

    Parameters
    ----------
    study : ScalingStudy
        The study of a classifier. A copy of its estimator is fitted at C = 1 (or alpha = 1).
    X : array, sparse matrix or data frame of shape (n_samples, 2)
    y : array-like of shape (n_samples,)
        The data of the study.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from regtune import LinearSVC, plot, scaling_study
    >>> X, y = load_iris(return_X_y=True)
    >>> study = scaling_study(LinearSVC(), X[:, :2], y, n_splits=5, random_state=0)
    >>> left, right = plot.compare_regions(study, X[:, :2], y)
    >>> left.get_title().splitlines()[0]
    'Default: C = 1'
    """
    untuned = clone(study.estimator)
    final_step = untuned[-1] if isinstance(untuned, Pipeline) else untuned
    final_step.set_params(**{study.parameter: 1.0})
    models = [
        ("Default", 1.0, untuned.fit(X, y)),
        ("Recommended", study.recommended, study.estimator),
    ]
    panels = two_panels(axes)
    for ax, (name, value, model) in zip(panels, models, strict=True):
        decision_regions(model, X, y, ax=ax)
        accuracy = model.score(X, y)
        ax.set_title(f"{name}: {study.parameter} = {value:.4g}\ntraining accuracy {accuracy:.3f}")
    panels[0].get_legend().remove()
    panels[1].set_ylabel("")
    return panels


def _labelled_points(X: Any, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    shape = X.shape if hasattr(X, "shape") else np.shape(X)
    if len(shape) != 2 or shape[1] != 2:
        raise ValueError(f"X must have exactly two columns to be drawn, got shape {shape}")
    labels = np.asarray(y).ravel()
    if len(labels) != shape[0]:
        raise ValueError(f"y has {len(labels)} labels for the {shape[0]} rows of X")
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float), labels


def _padded_range(values: np.ndarray) -> np.ndarray:
    low = np.nanmin(values)
    high = np.nanmax(values)
    margin = 0.08 * (high - low) or 0.5
    return np.linspace(low - margin, high + margin, _PIXELS)


def _in_the_form_of(X: Any, mesh: np.ndarray) -> Any:
    """An estimator that was fitted on a pandas or Polars frame expects one to predict from."""
    if hasattr(X, "columns"):
        return type(X)(dict(zip(X.columns, mesh.T, strict=True)))
    return mesh
