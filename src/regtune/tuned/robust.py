"""Tuned quantile regression and support vector regression."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from regtune.estimators.docstrings import documented
from regtune.estimators.robust import LinearSVR, QuantileRegressor
from regtune.estimators.single_target import SingleTargetRegressor
from regtune.estimators.switches import QuantileSwitches, SVMSwitches
from regtune.tuned.base import TunedModel


@documented
@dataclass(eq=False, repr=False)
class QuantileRegressorCV(QuantileSwitches, SingleTargetRegressor, TunedModel):
    """`QuantileRegressor`, with alpha chosen by cross-validation, by default of the pinball loss.

    Parameters
    ----------
    quantile
        As for `QuantileRegressor`.
    alphas : int or sequence of float, default=100
        Values to try, or how many to make from the data.
    l1_ratio : float or sequence of float, default=1.0
        Several are compared on the same folds.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : ndarray of shape (n_alphas,)
    tuning_ : Tuning
    coef_, intercept_, gap_, n_iter_
        As for `QuantileRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(QuantileRegressorCV(alphas=20).fit(X, y).score(X, y), 1)
    0.5
    """

    _plain = QuantileRegressor

    quantile: float = 0.5
    alphas: int | ArrayLike = 100
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 1.0


@documented
@dataclass(eq=False, repr=False)
class LinearSVRCV(SVMSwitches, SingleTargetRegressor, TunedModel):
    """`LinearSVR`, with C chosen by cross-validation, by default of the squared error.

    Parameters
    ----------
    epsilon, loss, penalize_intercept, intercept_scaling
        As for `LinearSVR`.
    Cs : int or sequence of float, default=100
        Values to try, or how many to make from the data.
    l1_ratio : float or sequence of float, default=0.0
        Several are compared on the same folds.

    Attributes
    ----------
    C_, l1_ratio_ : float
    Cs_ : ndarray of shape (n_Cs,)
    tuning_ : Tuning
    coef_, intercept_, gap_, n_iter_
        As for `LinearSVR`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(LinearSVRCV(Cs=20, epsilon=10).fit(X, y).score(X, y), 1)
    0.5
    """

    _plain = LinearSVR

    Cs: int | ArrayLike = 100
    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.0
    penalize_intercept: bool = False
    intercept_scaling: float = 1.0
