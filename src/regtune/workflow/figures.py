"""The figures of ``--report`` and ``--figures``."""

import io
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.figure import Figure

import regtune
from regtune import plot
from regtune.estimators.pipelines import last_step
from regtune.workflow.coefficients import Coefficients
from regtune.workflow.plan import Plan
from regtune.workflow.report import Picture

# The spectrum takes a dense copy of X and its singular values.
_SPECTRUM_VALUES = 10**8
_SPECTRUM_RANK = 2_000


def _picture(name: str, caption: str, draw: Callable[[Any], object], n_panels: int = 1) -> Picture:
    figure = Figure(figsize=(6.4 if n_panels == 1 else 11, 4.2), layout="constrained")
    png = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        draw(figure.subplots(1, n_panels, sharey=True))
        figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    # Matplotlib warns once for each character.
    if any("Glyph" in str(warning.message) for warning in caught):
        message = "The figures show boxes for characters that no installed font has."
        warnings.warn(message, UserWarning, stacklevel=1)
    return Picture(name, caption, png.getvalue(), is_wide=n_panels > 1)


def _tuning_pictures(
    tuning: regtune.Tuning, coefficients: Coefficients, plan: Plan
) -> Iterator[Picture]:
    if len(tuning.grid) == 1:
        return
    caption = "The held-out score at each strength, in a band of one standard error."
    yield _picture("cv-curve", caption, lambda ax: plot.cv_curve(tuning, ax=ax))

    def draw_path(ax: Any) -> None:
        # In their own units, the coefficients of different columns cannot be compared.
        plot.coefficient_path(tuning, ax=ax, per_sd=True, names=coefficients.names)

    caption = "Each coefficient at each strength. The dashed line is the chosen strength."
    yield _picture("coefficient-path", caption, draw_path)


def fit_pictures(
    tuning: regtune.Tuning, coefficients: Coefficients, plan: Plan
) -> Iterator[Picture]:
    yield from _tuning_pictures(tuning, coefficients, plan)
    if plan.matrix is None:
        return
    y, predicted = plan.data.y, last_step(tuning.estimator).predict(plan.matrix)
    rows = "the training rows, which flatter the model"
    if plan.classes:
        caption = f"Counts of {rows}."
        yield _picture(
            "confusion-matrix", caption, lambda ax: plot.confusion_matrix(y, predicted, ax=ax)
        )
    else:
        yield _picture(
            "residuals", f"Errors on {rows}.", lambda ax: plot.residuals(y, predicted, ax=ax)
        )

    shape = plan.matrix.shape
    is_small = shape[0] * shape[1] <= _SPECTRUM_VALUES and min(shape) <= _SPECTRUM_RANK
    if plan.recipe.kind.has_spectrum and is_small:
        spectrum = regtune.ridge_spectrum(_as_ridge_sees_it(plan), tuning.chosen)
        caption = "Ridge adds alpha to every eigenvalue, which steadies the weak directions."
        yield _picture("ridge-spectrum", caption, lambda ax: plot.spectrum(spectrum, ax=ax))


def _as_ridge_sees_it(plan: Plan) -> np.ndarray:
    """Return X scaled, centred and weighted, so that alpha is what is added to its XᵀX."""
    data, matrix, ridge = plan.data, plan.matrix, last_step(plan.estimator)
    X = matrix.toarray() if sp.issparse(matrix) else matrix.copy()
    weights = np.ones(len(X)) if data.weights is None else data.weights
    X -= X[np.argmax(weights)].copy()  # A constant column becomes exactly zero.
    X -= weights @ X / weights.sum()
    if ridge.standardize:
        variance = np.einsum("i,ij,ij->j", weights, X, X) / weights.sum()
        X /= np.sqrt(np.where(variance > 0, variance, 1.0))
    if getattr(ridge, "class_weight", None):
        classes = np.unique(data.y, return_inverse=True)[1]
        totals = np.bincount(classes, weights)
        shares = np.divide(weights, totals[classes], np.zeros(len(X)), where=weights > 0)
        weights = shares * totals.sum() / np.count_nonzero(totals)
        X -= weights @ X / weights.sum()
    X *= np.sqrt(weights)[:, None]
    return X


def study_pictures(
    study: regtune.ScalingStudy, plane: Any | None, y: np.ndarray
) -> Iterator[Picture]:
    """`plane` is the table, if it has just two columns of numbers and `y` holds classes."""
    caption = (
        "Peaks that line up on the left say that the strength should stay fixed as the data grow; "
        "peaks that line up on the right, that C × n should."
    )
    yield _picture("scaling-study", caption, lambda axes: plot.study_panels(study, axes=axes), 2)
    if plane is not None:

        def draw(axes: Any) -> None:
            plot.compare_regions(study, plane, y, axes=axes)

        caption = "The predicted class at each point, before and after tuning."
        yield _picture("decision-regions", caption, draw, 2)
