"""Pictures of regtune's results, and of the ideas behind them.

Every function draws on the Matplotlib axes it is given and returns them. Without axes it opens a
pyplot figure; with them it never imports pyplot, so servers and threads can use a bare `Figure`.
"""

from regtune.plot._coefficients import class_paths, coefficient_path
from regtune.plot._diagnostics import (
    actual_and_expected,
    calibration,
    confusion_matrix,
    importance,
    residuals,
    roc_curve,
    survival_curves,
)
from regtune.plot._explanations import folds, penalty_geometry, spectrum
from regtune.plot._regions import compare_regions, decision_regions
from regtune.plot._scores import cv_curve, differences, frequencies, outer_scores, study_panels
from regtune.plot._terms import term, terms

__all__ = [
    "actual_and_expected",
    "calibration",
    "class_paths",
    "coefficient_path",
    "compare_regions",
    "confusion_matrix",
    "cv_curve",
    "decision_regions",
    "differences",
    "folds",
    "frequencies",
    "importance",
    "outer_scores",
    "penalty_geometry",
    "residuals",
    "roc_curve",
    "spectrum",
    "study_panels",
    "survival_curves",
    "term",
    "terms",
]
