"""Regularized linear models, tuned along the whole path and certified by a duality gap."""

from typing import TYPE_CHECKING, Any

from regtune.common.exports import exported, load_module
from regtune.common.stored import register_moved_modules
from regtune.common.version import __version__ as __version__

if TYPE_CHECKING:
    from regtune import plot
    from regtune.estimators.classification import LinearSVC, LogisticRegression, RidgeClassifier
    from regtune.estimators.export import to_sklearn
    from regtune.estimators.generalized import GammaRegressor, PoissonRegressor, TweedieRegressor
    from regtune.estimators.inference import Inference
    from regtune.estimators.multitask import MultiTaskElasticNet, MultiTaskLasso
    from regtune.estimators.negative_binomial import NegativeBinomialRegressor
    from regtune.estimators.regression import ElasticNet, Lasso, LinearRegression, Ridge
    from regtune.estimators.robust import LinearSVR, QuantileRegressor
    from regtune.estimators.survival import CoxRegression
    from regtune.evaluation.assessment import Assessment, assess
    from regtune.evaluation.comparison import Comparison, compare
    from regtune.evaluation.effects import infer
    from regtune.evaluation.geometry import hat_matrix, ridge_spectrum
    from regtune.evaluation.stability import Stability, stability
    from regtune.persistence import load, save
    from regtune.selection.grids import GridEdgeWarning
    from regtune.tables import TableEncoder
    from regtune.tuning.path import Path, fit_path
    from regtune.tuning.result import Tuning
    from regtune.tuning.study import ScalingStudy, scaling_study
    from regtune.tuning.tune import tune
    from regtune.tuning.twins.generalized import (
        GammaRegressorCV,
        NegativeBinomialRegressorCV,
        PoissonRegressorCV,
        TweedieRegressorCV,
    )
    from regtune.tuning.twins.lasso import (
        ElasticNetCV,
        LassoCV,
        MultiTaskElasticNetCV,
        MultiTaskLassoCV,
    )
    from regtune.tuning.twins.logistic import LogisticRegressionCV
    from regtune.tuning.twins.ridge import RidgeClassifierCV, RidgeCV
    from regtune.tuning.twins.robust import LinearSVRCV, QuantileRegressorCV
    from regtune.tuning.twins.survival import CoxRegressionCV
    from regtune.tuning.twins.svm import LinearSVCCV
    from regtune.workflow.analysis import Analysis
    from regtune.workflow.fitting import fit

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
    "Inference",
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
    "NegativeBinomialRegressor",
    "NegativeBinomialRegressorCV",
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
    "infer",
    "load",
    "plot",
    "ridge_spectrum",
    "save",
    "scaling_study",
    "stability",
    "to_sklearn",
    "tune",
]


register_moved_modules()


def __getattr__(name: str) -> Any:
    found = load_module("plot") if name == "plot" else exported(name)
    if found is None:
        raise AttributeError(f"module 'regtune' has no attribute {name!r}")
    return found


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
