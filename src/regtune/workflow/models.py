"""The table of models. A new family is one row."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Kind(NamedTuple):
    """What a ``--model`` name stands for. Estimators go by their public names."""

    title: str
    #: The estimator for a target of numbers, and that for classes.
    regressor: str | None = None
    classifier: str | None = None
    #: What its strength is called, if it has one.
    parameter: str | None = "alpha"
    #: The options that become the estimator's parameters, with their defaults.
    takes: Mapping[str, Any] = {}
    #: What exp(coefficient) is called, where f is a logarithm.
    ratio: str | None = None
    #: Whether the strength refers to a standardized target.
    scales_target: bool = False
    #: The plain scores of a numeric target, by their names in `measures`.
    measures: tuple[str, ...] = ("errors",)
    #: Whether a few large targets barely move it.
    is_robust: bool = False
    #: Whether the target is a time, which ``--event`` says was reached or not.
    has_events: bool = False
    #: Whether its strength is what is added to the eigenvalues of XᵀX.
    has_spectrum: bool = False


_L2: dict[str, Any] = {"l1_ratio": 0.0}

MODELS = {
    # Least squares is validated as ridge at alpha 0.
    "ols": Kind("least squares", "Ridge", parameter=None),
    "ridge": Kind("ridge", "Ridge", "RidgeClassifier", has_spectrum=True),
    "lasso": Kind("lasso", "Lasso"),
    "elasticnet": Kind("elastic net", "ElasticNet", takes={"l1_ratio": 0.5}, scales_target=True),
    "logistic": Kind("logistic regression", None, "LogisticRegression", "C", _L2, "odds ratio"),
    "svm": Kind(
        "linear SVM",
        None,
        "LinearSVC",
        "C",
        {"penalty": "l2", "loss": "squared_hinge", "penalize_intercept": False},
    ),
    "poisson": Kind("Poisson regression", "PoissonRegressor", takes=_L2, ratio="rate ratio"),
    "negbin": Kind(
        "negative binomial regression",
        "NegativeBinomialRegressor",
        takes=_L2 | {"dispersion": None},
        ratio="rate ratio",
    ),
    "gamma": Kind("Gamma regression", "GammaRegressor", takes=_L2, ratio="factor"),
    "tweedie": Kind(
        "Tweedie regression", "TweedieRegressor", takes=_L2 | {"power": 1.5}, ratio="factor"
    ),
    "quantile": Kind(
        "quantile regression",
        "QuantileRegressor",
        takes={"l1_ratio": 1.0, "quantile": 0.5},
        measures=("errors", "coverage"),
        is_robust=True,
    ),
    "svr": Kind(
        "support vector regression",
        "LinearSVR",
        parameter="C",
        takes=_L2 | {"loss": "epsilon_insensitive", "epsilon": 0.0, "penalize_intercept": False},
        is_robust=True,
    ),
    "cox": Kind(
        "Cox regression",
        "CoxRegression",
        takes=_L2 | {"ties": "efron"},
        ratio="hazard ratio",
        measures=("concordance", "risks"),
        has_events=True,
    ),
}

#: What ``regtune compare`` tries unless told, by the model that ``regtune fit`` would take.
RIVALS = {
    "lasso": ("ridge", "lasso", "elasticnet"),
    "logistic": ("logistic", "logistic:l1", "svm"),
    "poisson": ("poisson", "poisson:l1"),
    "cox": ("cox", "cox:l1"),
}
