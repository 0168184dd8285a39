"""Regularized linear models, tuned along the whole path and certified by a duality gap."""

import sys
from contextlib import nullcontext
from importlib import import_module
from typing import TYPE_CHECKING, Any

from regtune.garbage import collector_paused

__version__ = "0.2.0"

if TYPE_CHECKING:
    from regtune import plot
    from regtune.estimators.classification import LinearSVC, LogisticRegression, RidgeClassifier
    from regtune.estimators.export import to_sklearn
    from regtune.estimators.generalized import GammaRegressor, PoissonRegressor, TweedieRegressor
    from regtune.estimators.multitask import MultiTaskElasticNet, MultiTaskLasso
    from regtune.estimators.regression import ElasticNet, Lasso, LinearRegression, Ridge
    from regtune.estimators.robust import LinearSVR, QuantileRegressor
    from regtune.estimators.survival import CoxRegression
    from regtune.evaluation.assessment import Assessment, assess
    from regtune.evaluation.comparison import Comparison, compare
    from regtune.evaluation.stability import Stability, stability
    from regtune.geometry import hat_matrix, ridge_spectrum
    from regtune.path import Path, fit_path
    from regtune.persistence import load, save
    from regtune.selection.grids import GridEdgeWarning
    from regtune.study import ScalingStudy, scaling_study
    from regtune.tables import TableEncoder
    from regtune.tuned.generalized import GammaRegressorCV, PoissonRegressorCV, TweedieRegressorCV
    from regtune.tuned.lasso import ElasticNetCV, LassoCV, MultiTaskElasticNetCV, MultiTaskLassoCV
    from regtune.tuned.logistic import LogisticRegressionCV
    from regtune.tuned.ridge import RidgeClassifierCV, RidgeCV
    from regtune.tuned.robust import LinearSVRCV, QuantileRegressorCV
    from regtune.tuned.survival import CoxRegressionCV
    from regtune.tuned.svm import LinearSVCCV
    from regtune.tuning import Tuning, tune
    from regtune.workflow.analysis import Analysis
    from regtune.workflow.fitting import fit

# Names are imported on first use, so that `regtune --help` does not wait for scikit-learn.
_EXPORTS = {
    "estimators.classification": ("LinearSVC", "LogisticRegression", "RidgeClassifier"),
    "estimators.export": ("to_sklearn",),
    "estimators.generalized": ("GammaRegressor", "PoissonRegressor", "TweedieRegressor"),
    "estimators.multitask": ("MultiTaskElasticNet", "MultiTaskLasso"),
    "estimators.regression": ("ElasticNet", "Lasso", "LinearRegression", "Ridge"),
    "estimators.robust": ("LinearSVR", "QuantileRegressor"),
    "estimators.survival": ("CoxRegression",),
    "evaluation.assessment": ("Assessment", "assess"),
    "evaluation.comparison": ("Comparison", "compare"),
    "evaluation.stability": ("Stability", "stability"),
    "geometry": ("hat_matrix", "ridge_spectrum"),
    "path": ("Path", "fit_path"),
    "persistence": ("load", "save"),
    "selection.grids": ("GridEdgeWarning",),
    "study": ("ScalingStudy", "scaling_study"),
    "tables": ("TableEncoder",),
    "tuned.generalized": ("GammaRegressorCV", "PoissonRegressorCV", "TweedieRegressorCV"),
    "tuned.lasso": ("ElasticNetCV", "LassoCV", "MultiTaskElasticNetCV", "MultiTaskLassoCV"),
    "tuned.logistic": ("LogisticRegressionCV",),
    "tuned.ridge": ("RidgeCV", "RidgeClassifierCV"),
    "tuned.robust": ("LinearSVRCV", "QuantileRegressorCV"),
    "tuned.survival": ("CoxRegressionCV",),
    "tuned.svm": ("LinearSVCCV",),
    "tuning": ("Tuning", "tune"),
    "workflow.analysis": ("Analysis",),
    "workflow.fitting": ("fit",),
}

__all__ = [
    "Analysis",
    "Assessment",
    "Comparison",
    "CoxRegression",
    "CoxRegressionCV",
    "ElasticNet",
    "ElasticNetCV",
    "GammaRegressor",
    "GammaRegressorCV",
    "GridEdgeWarning",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LinearSVC",
    "LinearSVCCV",
    "LinearSVR",
    "LinearSVRCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "Path",
    "PoissonRegressor",
    "PoissonRegressorCV",
    "QuantileRegressor",
    "QuantileRegressorCV",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "ScalingStudy",
    "Stability",
    "TableEncoder",
    "Tuning",
    "TweedieRegressor",
    "TweedieRegressorCV",
    "assess",
    "compare",
    "fit",
    "fit_path",
    "hat_matrix",
    "load",
    "plot",
    "ridge_spectrum",
    "save",
    "scaling_study",
    "stability",
    "to_sklearn",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return _load("plot")
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(_load(module), name)
    raise AttributeError(f"module 'regtune' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def _load(module: str) -> Any:
    name = f"regtune.{module}"
    with nullcontext() if name in sys.modules else collector_paused():
        return import_module(name)
