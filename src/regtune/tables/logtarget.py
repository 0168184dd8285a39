"""The last step of a model that was fitted to the logarithm of its target."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone


class LogTarget(RegressorMixin, BaseEstimator):
    """Fit a regressor to log(y), and predict exp of its prediction.

    That estimates the median of y rather than its mean.

    Parameters
    ----------
    regressor : estimator

    Attributes
    ----------
    regressor_ : estimator
        The regressor as fitted to log(y).

    Examples
    --------
    >>> from regtune import LinearRegression
    >>> LogTarget(LinearRegression()).fit([[0], [1]], [1, 10]).predict([[2]]).round(6).tolist()
    [100.0]
    """

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    @classmethod
    def around(cls, fitted: Any) -> Self:
        """Wrap a regressor that has already been fitted to log(y)."""
        wrapper = cls(clone(fitted))
        wrapper.regressor_ = fitted
        return wrapper

    @property
    def n_features_in_(self) -> int:
        return int(self.regressor_.n_features_in_)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the logarithm of y, which must be positive."""
        if not (np.asarray(y) > 0).all():
            raise ValueError("y must be positive to have a logarithm")
        self.regressor_ = clone(self.regressor).fit(X, np.log(y), sample_weight=sample_weight)
        return self

    def predict(self, X: Any, **offset: Any) -> np.ndarray:
        """Predict in the units of y."""
        with np.errstate(over="ignore"):
            return np.exp(self.regressor_.predict(X, **offset))
