"""The figures of ``--report`` and ``--figures``."""

import io
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.figure import Figure
from scipy import special

import regtune
from regtune import plot
from regtune.estimators.pipelines import last_step
from regtune.tables.wording import quoted
from regtune.workflow.analysis import Analysis
from regtune.workflow.held_out import HeldOut
from regtune.workflow.plan import Plan
from regtune.workflow.report import QUALITY, RESULT, STRENGTH, Picture

# The spectrum takes a dense copy of X and its singular values.
_SPECTRUM_VALUES = 10**8
_SPECTRUM_RANK = 2_000


def _picture(
    name: str, chapter: str, caption: str, draw: Callable[..., object], *of: Any, **options: Any
) -> Picture:
    """`draw` is a function of `regtune.plot`. A `size` in inches makes it a figure of panels."""
    size = options.pop("size", None)
    figure, png = Figure(figsize=size or (5.6, 4.0), layout="constrained"), io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        draw(figure) if size else draw(*of, ax=figure.subplots(), **options)
        figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    # Matplotlib warns once for each character.
    if any("Glyph" in str(warning.message) for warning in caught):
        message = "The figures show boxes for characters that no installed font has."
        warnings.warn(message, UserWarning, stacklevel=1)
    return Picture(name, chapter, caption, png.getvalue(), is_wide=size is not None)


def fit_pictures(analysis: Analysis) -> Iterator[Picture]:
    tuning, plan = analysis.tuning, analysis._plan
    if analysis._held_out is not None:
        yield from _held_out_pictures(analysis._held_out, plan)
    if len(tuning.grid) > 1:
        caption = "The held-out score at each strength, in a band of one standard error."
        yield _picture("cv-curve", STRENGTH, caption, plot.cv_curve, tuning)
        yield _path_picture(tuning, len(plan.classes))
    shape = plan.n_rows, len(plan.spread)
    is_small = shape[0] * shape[1] <= _SPECTRUM_VALUES and min(shape) <= _SPECTRUM_RANK
    is_even = not plan.options.given("cluster", "unpenalized")
    if plan.recipe.kind.has_spectrum and is_small and is_even:
        spectrum = regtune.ridge_spectrum(_as_ridge_sees_it(plan), tuning.chosen)
        caption = "Ridge adds alpha to every eigenvalue, which steadies the weak directions."
        yield _picture("ridge-spectrum", STRENGTH, caption, plot.spectrum, spectrum)


def _path_picture(tuning: regtune.Tuning, n_classes: int) -> Picture:
    caption = "Each coefficient at each strength. The dashed line is the chosen strength."
    if n_classes <= 2:
        return _picture(
            "coefficient-path", STRENGTH, caption, plot.coefficient_path, tuning, per_sd=True
        )

    def draw(figure: Figure) -> None:
        plot.class_paths(tuning, figure=figure, per_sd=True)

    size = 10 if n_classes == 4 else 15, 3.6 * min(-(-n_classes // 3), 5)
    return _picture("coefficient-path", STRENGTH, caption, draw, size=size)


def _held_out_pictures(held: HeldOut, plan: Plan) -> Iterator[Picture]:
    y, predicted, weights = held.data.y, held.estimator._predict_from(held.f), held.data.weights
    if "errors" in held.names:
        caption = f"Errors{' of the logarithm' * held.is_logarithm} on {held.source}."
        yield _picture("residuals", QUALITY, caption, plot.residuals, y, predicted)
    if not plan.classes:
        return
    drawn: list[Any] = [
        ("confusion-matrix", f"Counts of {held.source}.", plot.confusion_matrix, y, predicted)
    ]
    if len(plan.classes) == 2 and "AUC" in held.measures:
        is_second, f, label = y == plan.classes[1], held.f[:, 0], quoted(plan.classes[1])
        caption = f"How much of class {label} each threshold finds, against its false alarms."
        drawn.append(("roc-curve", caption, plot.roc_curve, is_second, f))
        if plan.recipe.has_probabilities:
            caption = f"On the diagonal, the probabilities of {label} mean what they say."
            drawn.append(("calibration", caption, plot.calibration, is_second, special.expit(f)))
    for name, caption, *what in drawn:
        yield _picture(name, QUALITY, caption, *what, sample_weight=weights)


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
    yield _pair("scaling-study", caption, plot.study_panels, study)
    if plane is not None:
        caption = "The predicted class at each point, before and after tuning."
        yield _pair("decision-regions", caption, plot.compare_regions, study, plane, y)


def _pair(name: str, caption: str, draw: Callable[..., object], *of: Any) -> Picture:
    def both(figure: Figure) -> None:
        draw(*of, axes=figure.subplots(1, 2, sharey=True))

    return _picture(name, RESULT, caption, both, size=(11, 4.2))


def comparison_pictures(comparison: Any) -> Iterator[Picture]:
    caption = "Each model's distance from the best, in its 95% interval."
    yield _picture("differences", RESULT, caption, plot.differences, comparison)
