"""Tuned generalized linear models."""

from dataclasses import KW_ONLY

from numpy.typing import ArrayLike

from regtune.estimators.docstrings import estimator_class
from regtune.estimators.generalized import (
    GammaRegressor,
    GeneralizedRegressor,
    PoissonRegressor,
    TweedieRegressor,
)
from regtune.estimators.negative_binomial import CountRegressor, NegativeBinomialRegressor
from regtune.tuning.twins.base import TunedModel


@estimator_class
class PoissonRegressorCV(GeneralizedRegressor, TunedModel):
    """`PoissonRegressor`, with alpha chosen by cross-validation, by default of the deviance.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(PoissonRegressorCV().fit(X, y).score(X, y), 1)
    0.5
    """

    _plain = PoissonRegressor
    power = _plain.power

    alphas: int | ArrayLike | None = None
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.0


@estimator_class
class GammaRegressorCV(GeneralizedRegressor, TunedModel):
    """`GammaRegressor`, with alpha chosen by cross-validation, by default of the deviance.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(GammaRegressorCV(l1_ratio=1).fit(X, y).score(X, y), 1)
    0.5
    """

    _plain = GammaRegressor
    power = _plain.power

    alphas: int | ArrayLike | None = None
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.0


@estimator_class
class TweedieRegressorCV(GeneralizedRegressor, TunedModel):
    """`TweedieRegressor`, with alpha chosen by cross-validation, by default of the deviance.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(TweedieRegressorCV(power=1.5).fit(X, y).score(X, y), 1)
    0.5
    """

    _plain = TweedieRegressor

    power: float = 0.0
    alphas: int | ArrayLike | None = None
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.0
    link: str = "auto"


@estimator_class
class NegativeBinomialRegressorCV(CountRegressor, TunedModel):
    """`NegativeBinomialRegressor`, with alpha chosen by cross-validation.

    Each fold estimates its own dispersion. By default all are scored by the deviance at
    `dispersion_`, that of all the rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(NegativeBinomialRegressorCV().fit(X, y).dispersion_, 2)
    0.14
    """

    _plain = NegativeBinomialRegressor

    alphas: int | ArrayLike | None = None
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.0
    dispersion: float | None = None
