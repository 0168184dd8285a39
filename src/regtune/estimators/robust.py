"""Quantile regression and support vector regression, which a few outliers barely move."""

from dataclasses import KW_ONLY

from regtune.common.arrays import Floats
from regtune.estimators import units
from regtune.estimators.arguments import check_choice, check_number
from regtune.estimators.base import SingleTargetModel, SupportVectorModel
from regtune.estimators.docstrings import estimator_class
from regtune.estimators.switches import QuantileSwitches, SVMSwitches
from regtune.families.insensitive import Insensitive, SquaredInsensitive
from regtune.families.quantile import Quantile

_SVR_LOSSES = {
    "epsilon_insensitive": Insensitive,
    "squared_epsilon_insensitive": SquaredInsensitive,
}


@estimator_class
class QuantileRegressor(QuantileSwitches, SingleTargetModel):
    """Quantile regression: minimizes Σ w pinball / W + alpha (ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2).

    The pinball loss is q (y − f) where y lies above f = Xβ + b, and (1 − q) (f − y) below it. W is
    the sum of the weights.

    Parameters
    ----------
    quantile : float, default=0.5
        q, strictly between 0 and 1.

    Attributes
    ----------
    gap_ : float
        The objective is within this share of its minimum, also without a penalty.

    Examples
    --------
    >>> model = QuantileRegressor(alpha=0).fit([[0], [1], [2], [3], [4]], [1, 3, 50, 7, 9])
    >>> model.predict([[0], [10]]).round(2)
    array([ 1., 21.])
    """

    _unit = units.LASSO_ALPHA

    quantile: float = 0.5
    alpha: float = 1.0
    l1_ratio: float = 1.0

    @property
    def _family(self) -> Quantile:
        if not 0 < (quantile := check_number(self.quantile, "quantile")) < 1:
            raise ValueError(f"quantile must lie strictly between 0 and 1; got {quantile:g}.")
        return Quantile(quantile)


@estimator_class
class LinearSVR(SVMSwitches, SingleTargetModel, SupportVectorModel):
    """Support vector regression: minimizes C Σ w loss + ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2.

    The loss is max(0, abs(y − Xβ − b) − epsilon), or its square.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size, in y's units, cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"

    Attributes
    ----------
    intercept_ : ndarray of shape (1,)
    gap_ : float
        The objective is within this share of its minimum.

    Examples
    --------
    >>> model = LinearSVR(C=100, epsilon=1).fit([[0], [4]], [0, 10])
    >>> model.coef_.round(3), model.intercept_.round(3)
    (array([2.]), array([1.]))
    """

    C: float = 1.0
    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"
    _: KW_ONLY
    l1_ratio: float = 0.0
    penalize_intercept: bool = False
    intercept_scaling: float = 1.0

    @property
    def _family(self) -> Insensitive:
        kind = _SVR_LOSSES[check_choice(self.loss, "loss", _SVR_LOSSES)]
        return kind(check_number(self.epsilon, "epsilon", low=0))

    def _shaped(self, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
        return coef[:, 0], intercept if self.fit_intercept else intercept[:, 0]
