"""The public names, each imported on first use: `regtune --help` need not wait for scikit-learn."""

import sys
from contextlib import nullcontext
from importlib import import_module
from typing import Any

from regtune.common.garbage import collector_paused

EXPORTS = {
    "estimators.classification": ("LinearSVC", "LogisticRegression", "RidgeClassifier"),
    "estimators.export": ("to_sklearn",),
    "estimators.generalized": ("GammaRegressor", "PoissonRegressor", "TweedieRegressor"),
    "estimators.inference": ("Inference",),
    "estimators.multitask": ("MultiTaskElasticNet", "MultiTaskLasso"),
    "estimators.negative_binomial": ("NegativeBinomialRegressor",),
    "estimators.regression": ("ElasticNet", "Lasso", "LinearRegression", "Ridge"),
    "estimators.robust": ("LinearSVR", "QuantileRegressor"),
    "estimators.survival": ("CoxRegression",),
    "evaluation.assessment": ("Assessment", "assess"),
    "evaluation.comparison": ("Comparison", "compare"),
    "evaluation.geometry": ("hat_matrix", "ridge_spectrum"),
    "evaluation.effects": ("infer",),
    "evaluation.stability": ("Stability", "stability"),
    "persistence": ("load", "save"),
    "selection.grids": ("GridEdgeWarning",),
    "tables": ("TableEncoder",),
    "tuning.path": ("Path", "fit_path"),
    "tuning.result": ("Tuning",),
    "tuning.study": ("ScalingStudy", "scaling_study"),
    "tuning.tune": ("tune",),
    "tuning.twins.generalized": (
        "GammaRegressorCV",
        "NegativeBinomialRegressorCV",
        "PoissonRegressorCV",
        "TweedieRegressorCV",
    ),
    "tuning.twins.lasso": ("ElasticNetCV", "LassoCV", "MultiTaskElasticNetCV", "MultiTaskLassoCV"),
    "tuning.twins.logistic": ("LogisticRegressionCV",),
    "tuning.twins.ridge": ("RidgeCV", "RidgeClassifierCV"),
    "tuning.twins.robust": ("LinearSVRCV", "QuantileRegressorCV"),
    "tuning.twins.survival": ("CoxRegressionCV",),
    "tuning.twins.svm": ("LinearSVCCV",),
    "workflow.analysis": ("Analysis",),
    "workflow.fitting": ("fit",),
}


def exported(name: str) -> Any:
    """The public class or function of this name, or None."""
    for module, names in EXPORTS.items():
        if name in names:
            return getattr(load_module(module), name)
    return None


def load_module(module: str) -> Any:
    name = f"regtune.{module}"
    with nullcontext() if name in sys.modules else collector_paused():
        return import_module(name)
