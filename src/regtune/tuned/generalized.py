"""Tuned generalized linear models."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from regtune.estimators.docstrings import documented
from regtune.estimators.generalized import (
    GammaRegressor,
    GeneralizedRegressor,
    PoissonRegressor,
    TweedieRegressor,
)
from regtune.tuned.base import TunedModel


@documented
@dataclass(eq=False, repr=False)
class PoissonRegressorCV(GeneralizedRegressor, TunedModel):
    """`PoissonRegressor`, with alpha chosen by cross-validation, by default of the deviance.

    Parameters
    ----------
    alphas : int or sequence of float, default=100
        Values to try, or how many to make from the data.
    l1_ratio : float or sequence of float, default=0.0
        Several are compared on the same folds.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : ndarray of shape (n_alphas,)
    tuning_ : Tuning
    coef_, intercept_, gap_, n_iter_
        As for `PoissonRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(PoissonRegressorCV().fit(X, y).score(X, y), 1)
    0.5
    """

    _plain = PoissonRegressor
    power = _plain.power

    alphas: int | ArrayLike = 100
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.0


@documented
@dataclass(eq=False, repr=False)
class GammaRegressorCV(GeneralizedRegressor, TunedModel):
    """`GammaRegressor`, with alpha chosen by cross-validation, by default of the deviance.

    Parameters
    ----------
    alphas : int or sequence of float, default=100
        Values to try, or how many to make from the data.
    l1_ratio : float or sequence of float, default=0.0
        Several are compared on the same folds.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : ndarray of shape (n_alphas,)
    tuning_ : Tuning
    coef_, intercept_, gap_, n_iter_
        As for `GammaRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(GammaRegressorCV(l1_ratio=1).fit(X, y).score(X, y), 1)
    0.5
    """

    _plain = GammaRegressor
    power = _plain.power

    alphas: int | ArrayLike = 100
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.0


@documented
@dataclass(eq=False, repr=False)
class TweedieRegressorCV(GeneralizedRegressor, TunedModel):
    """`TweedieRegressor`, with alpha chosen by cross-validation, by default of the deviance.

    Parameters
    ----------
    power, link
        As for `TweedieRegressor`.
    alphas : int or sequence of float, default=100
        Values to try, or how many to make from the data.
    l1_ratio : float or sequence of float, default=0.0
        Several are compared on the same folds.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : ndarray of shape (n_alphas,)
    tuning_ : Tuning
    coef_, intercept_, gap_, n_iter_
        As for `TweedieRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(TweedieRegressorCV(power=1.5).fit(X, y).score(X, y), 1)
    0.5
    """

    _plain = TweedieRegressor

    power: float = 0.0
    alphas: int | ArrayLike = 100
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.0
    link: str = "auto"
