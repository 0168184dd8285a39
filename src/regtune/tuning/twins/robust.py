"""Tuned quantile regression and support vector regression."""

from dataclasses import KW_ONLY

from numpy.typing import ArrayLike

from regtune.estimators.docstrings import estimator_class
from regtune.estimators.predictors import SingleTargetRegressor
from regtune.estimators.robust import LinearSVR, QuantileRegressor
from regtune.estimators.switches import QuantileSwitches, SVMSwitches
from regtune.tuning.twins.base import TunedModel


@estimator_class
class QuantileRegressorCV(QuantileSwitches, SingleTargetRegressor, TunedModel):
    """`QuantileRegressor`, with alpha chosen by cross-validation, by default of the pinball loss.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(QuantileRegressorCV(alphas=20).fit(X, y).score(X, y), 1)
    0.5
    """

    _plain = QuantileRegressor

    quantile: float = 0.5
    alphas: int | ArrayLike | None = None
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 1.0


@estimator_class
class LinearSVRCV(SVMSwitches, SingleTargetRegressor, TunedModel):
    """`LinearSVR`, with C chosen by cross-validation, by default of the squared error.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(LinearSVRCV(Cs=20, epsilon=10).fit(X, y).score(X, y), 1)
    0.5
    """

    _plain = LinearSVR

    Cs: int | ArrayLike | None = None
    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.0
    penalize_intercept: bool = False
    intercept_scaling: float = 1.0
