"""The figures of ``--report`` and ``--figures``. Matplotlib loads when the first is drawn."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from regtune.common.arrays import numbered
from regtune.common.notices import catching_foreign, warn
from regtune.common.wording import quoted
from regtune.data.spread import standard_scales
from regtune.estimators.pipelines import last_step
from regtune.evaluation.geometry import ridge_spectrum
from regtune.tables.statistics import column_mean
from regtune.tuning.result import Tuning
from regtune.tuning.study import ScalingStudy
from regtune.workflow.calibration import BRIER, GINI, exposures
from regtune.workflow.effects import unpenalized_columns
from regtune.workflow.findings import Findings
from regtune.workflow.held_out import HeldOut
from regtune.workflow.plan import Plan
from regtune.workflow.report import DRIVERS, QUALITY, RESULT, STRENGTH, Picture
from regtune.workflow.risks import risk_groups

# The spectrum takes a dense copy of X and its singular values.
_SPECTRUM_VALUES = 10**8
_SPECTRUM_RANK = 2_000
_MOST_TERMS = 6


def _picture(name: str, chapter: str, caption: str, draw: str, *of: Any, **options: Any) -> Picture:
    """`draw` names a function of `regtune.plot`. A `size` in inches makes it a figure of panels."""
    # Matplotlib loads only when a figure is wanted.
    from matplotlib.figure import Figure

    from regtune import plot

    size = options.pop("size", None)
    figure = Figure(figsize=size or (5.6, 4.0), layout="constrained")
    png = io.BytesIO()
    with catching_foreign() as caught:
        canvas: dict[str, Any]
        if options.pop("is_pair", False):
            canvas = {"axes": figure.subplots(1, 2, sharey=True)}
        else:
            canvas = {"figure": figure} if size else {"ax": figure.subplots()}
        getattr(plot, draw)(*of, **canvas, **options)
        figure.savefig(png, format="png", dpi=130, metadata={"Software": "regtune"})
    # Matplotlib warns once for each character.
    if any("Glyph" in str(warning.message) for warning in caught):
        warn("The figures show boxes for characters that no installed font has.", UserWarning)
    return Picture(name, chapter, caption, png.getvalue(), is_wide=size is not None)


def fit_pictures(findings: Findings) -> Iterator[Picture]:
    tuning = findings.tuning
    plan = findings._plan
    if findings._held_out is not None:
        yield from _held_out_pictures(findings._held_out, findings)
    if plan.encoder is not None and (names := _drawn_terms(findings)):
        yield _terms_picture(findings, names)
    if len(tuning.grid) > 1:
        caption = "The held-out score at each strength, in a band of one standard error."
        yield _picture("cv-curve", STRENGTH, caption, "cv_curve", tuning)
    if plan.basis.terms:  # The features of a curve mean nothing one by one.
        return
    if len(tuning.grid) > 1:
        yield _path_picture(tuning, len(plan.classes))
    shape = plan.n_rows, len(plan.spread)
    is_small = shape[0] * shape[1] <= _SPECTRUM_VALUES and min(shape) <= _SPECTRUM_RANK
    is_even = not plan.options.given("cluster", "unpenalized")
    if plan.recipe.kind.has_spectrum and is_small and is_even:
        spectrum = ridge_spectrum(_as_ridge_sees_it(plan), tuning.chosen)
        caption = "Ridge adds alpha to every eigenvalue, which steadies the weak directions."
        yield _picture("ridge-spectrum", STRENGTH, caption, "spectrum", spectrum)


def _drawn_terms(findings: Findings) -> list[str]:
    """The leading ones, with the leading curve and the leading pair among them."""
    basis = findings._plan.basis
    # The model's own effect of an unpenalized column would be taken for its estimate.
    drawable = findings.model.lookups().terms.keys() - {*unpenalized_columns(findings._plan)}
    ranked = [name for name in findings._coefficients.importance if name in drawable]
    curves = [name for name in ranked if name in basis.curves]
    pairs = [name for name in ranked if name in basis.pairs]
    chosen = [*dict.fromkeys([*curves[:1], *pairs[:1], *ranked])][:_MOST_TERMS]
    return [name for name in ranked if name in chosen]


def _terms_picture(findings: Findings, names: list[str]) -> Picture:
    caption = "What each leading term adds, with the rest unchanged. Grey shows where the rows are."
    size = 4.3 * max(min(len(names), 3), 2), 3.2 * -(-len(names) // 3)
    return _picture("terms", DRIVERS, caption, "terms", findings, names, size=size)


def _path_picture(tuning: Tuning, n_classes: int) -> Picture:
    caption = "Each coefficient at each strength. The dashed line is the chosen strength."
    picture = partial(_picture, "coefficient-path", STRENGTH, caption)
    if n_classes <= 2:
        return picture("coefficient_path", tuning, per_sd=True)
    size = 10 if n_classes == 4 else 15, 3.6 * min(-(-n_classes // 3), 5)
    return picture("class_paths", tuning, size=size, per_sd=True)


def _held_out_pictures(held: HeldOut, findings: Findings) -> Iterator[Picture]:
    plan = findings._plan
    y = held.data.y
    predicted = held.estimator._predict_from(held.f)
    weights = held.data.weights
    if GINI in findings.measures:
        table = findings._deciles
        rates = (table[name] / table["exposure"] for name in ("actual", "expected"))
        unit = "row" if (exposures(held) == 1).all() else "unit of exposure"
        caption = f"The mean for a {unit}, in ten groups from the lowest prediction to the highest."
        yield _picture("actual-and-expected", QUALITY, caption, "actual_and_expected", *rates)
    if held.risks is not None and BRIER in findings.measures:
        caption = (
            "The share still without the event, by the risk that the model gave each row: as it "
            "predicted, and as it turned out (Kaplan-Meier)."
        )
        *curves, labels = risk_groups(held)
        names = {"labels": labels, "time_name": plan.data.target.name}
        yield _picture("survival-curves", QUALITY, caption, "survival_curves", *curves, **names)
    if "errors" in held.names:
        caption = f"Errors{' of the logarithm' * held.is_logarithm} on {held.source}."
        yield _picture("residuals", QUALITY, caption, "residuals", y, predicted)
    if not plan.classes:
        return
    weighted = partial(_picture, sample_weight=weights)
    caption = f"Counts of {held.source}."
    yield weighted("confusion-matrix", QUALITY, caption, "confusion_matrix", y, predicted)
    if len(plan.classes) == 2 and "AUC" in findings.measures:
        is_second = y == plan.classes[1]
        f = held.f[:, 0]
        label = quoted(plan.classes[1])
        caption = f"How much of class {label} each threshold finds, against its false alarms."
        yield weighted("roc-curve", QUALITY, caption, "roc_curve", is_second, held.percentiles())
        if plan.recipe.has_probabilities:
            caption = f"On the diagonal, the probabilities of {label} mean what they say."
            yield weighted("calibration", QUALITY, caption, "calibration", is_second, expit(f))


def _as_ridge_sees_it(plan: Plan) -> np.ndarray:
    """Return X scaled, centred and weighted, so that alpha is what is added to its XᵀX."""
    data = plan.data
    matrix = plan.matrix
    ridge = last_step(plan.estimator)
    X = matrix.toarray() if sp.issparse(matrix) else matrix.copy()
    weights = np.ones(len(X)) if data.weights is None else data.weights
    X -= X[np.argmax(weights)].copy()  # A constant column becomes exactly zero.
    if ridge.standardize:
        X /= standard_scales(column_mean(matrix, weights), plan.spread**2, ridge.standardize)
    if getattr(ridge, "class_weight", None):
        classes = numbered(data.y)
        totals = np.bincount(classes, weights)
        shares = np.divide(weights, totals[classes], np.zeros(len(X)), where=weights > 0)
        weights = shares * totals.sum() / np.count_nonzero(totals)
    X -= weights @ X / weights.sum()
    X *= np.sqrt(weights)[:, None]
    return X


def study_pictures(study: ScalingStudy, plane: Any | None, y: np.ndarray) -> Iterator[Picture]:
    """`plane` is the table, if it has just two columns of numbers and `y` holds classes."""
    caption = (
        "Peaks that line up on the left say that the strength should stay fixed as the data grow; "
        "peaks that line up on the right, that C × n should."
    )
    yield _pair("scaling-study", caption, "study_panels", study)
    if plane is not None:
        caption = "The predicted class at each point, before and after tuning."
        yield _pair("decision-regions", caption, "compare_regions", study, plane, y)


def _pair(name: str, caption: str, draw: str, *of: Any) -> Picture:
    return _picture(name, RESULT, caption, draw, *of, size=(11, 4.2), is_pair=True)


def comparison_pictures(comparison: Any) -> Iterator[Picture]:
    caption = "Each model's distance from the best, in its 95% interval."
    yield _picture("differences", RESULT, caption, "differences", comparison)
