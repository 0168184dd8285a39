"""The last step of a model that was fitted to the logarithm of its target."""

from typing import Any, Self

import numpy as np
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.metrics import r2_score


def shift_to_mean(log_y: np.ndarray, f: np.ndarray, weights: Any) -> float:
    """Return what to add to a least-squares f, so that its exponentials add up as y does.

    Unlike Duan's smearing, this ratio needs no constant variance. f is first centred, as it is on
    its training rows, and kept within the range of log y, or one outlier would decide.
    """
    f = np.clip(f + np.average(log_y - f, weights=weights), log_y.min(), log_y.max())
    return float(logsumexp(log_y, b=weights) - logsumexp(f, b=weights))


class LogTarget(RegressorMixin, BaseEstimator):
    """Fit a regressor to log(y), and predict exp of its prediction.

    Least squares would then give the geometric mean of y, so its intercept is raised to give the
    mean. A quantile needs no such correction.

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **offset: Any) -> Self:
        """Fit to the logarithm of y, which must be positive."""
        if not (np.asarray(y) > 0).all():
            raise ValueError("y must be positive to have a logarithm")
        self.regressor_ = clone(self.regressor).fit(X, np.log(y), sample_weight, **offset)
        if self.regressor_._family.is_quadratic:
            f = self.regressor_.predict(X, **offset)
            self.regressor_.intercept_ += shift_to_mean(np.log(np.asarray(y)), f, sample_weight)
        return self

    def predict(self, X: Any, **offset: Any) -> np.ndarray:
        """Predict in the units of y."""
        with np.errstate(over="ignore"):
            return np.exp(self.regressor_.predict(X, **offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, **offset: Any) -> float:
        """The R² in the units of y."""
        return float(r2_score(y, self.predict(X, **offset), sample_weight=sample_weight))
