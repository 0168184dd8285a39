"""Predicting from `coef_` and `intercept_`, which plain and tuned estimators do alike."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from regtune.arrays import Features, Floats
from regtune.dask_hooks import lazy_on_dask
from regtune.estimators.inputs import check_features

_BLOCK_ENTRIES = 2**16


@dataclass(eq=False, repr=False, kw_only=True)
class Predictor(BaseEstimator):
    fit_intercept: bool = True
    standardize: bool = False
    positive: bool = False
    tol: float = 1e-6
    max_iter: int | None = 1000

    if TYPE_CHECKING:  # Otherwise they would become parameters.
        coef_: Any = field(init=False)
        intercept_: Any = field(init=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _decide(self, X: Any) -> Floats:
        check_is_fitted(self)
        coef = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        return multiply(check_features(X, self), coef.T) + self.intercept_


def multiply(X: Features, coef: Floats) -> Floats:
    """X @ coef in float64, without the float64 copy that NumPy would make of a float32 X."""
    if X.dtype == np.float64:
        return X @ coef
    size = max(_BLOCK_ENTRIES * X.shape[0] // max(X.size, 1), 1)
    return np.concatenate([X[start : start + size] @ coef for start in range(0, X.shape[0], size)])


class Regressor(RegressorMixin, Predictor):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @lazy_on_dask
    def predict(self, X: ArrayLike) -> Floats:
        """Xβ + b, of shape (n_samples,) or (n_samples, n_targets)."""
        return self._decide(X)

    def _predict_from(self, f: Floats) -> Floats:
        """From linear predictions whose last axis runs over the outputs."""
        return f[..., 0] if self.coef_.ndim == 1 else f


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Predictor):
    class_weight: dict[Any, float] | str | None = None

    @lazy_on_dask
    def decision_function(self, X: ArrayLike) -> Floats:
        """Xβ + b: a column per class, or for two classes one score in favour of the second."""
        f = self._decide(X)
        return f.reshape(len(f)) if len(self.classes_) == 2 else f

    @lazy_on_dask
    def predict(self, X: ArrayLike) -> Any:
        """The class with the highest score, for each row."""
        f = self._decide(X)
        return self._predict_from(f.reshape(len(f), -1))

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix."""
        check_is_fitted(self)
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        check_is_fitted(self)
        if sparse.issparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self

    def _predict_from(self, f: Floats) -> Any:
        return self.classes_[(f[..., 0] > 0).astype(int) if f.shape[-1] == 1 else f.argmax(axis=-1)]


class LogisticClassifier(Classifier):
    @lazy_on_dask
    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each of `classes_`, of shape (n_samples, n_classes)."""
        return special.softmax(self._logits(X), axis=1)

    @lazy_on_dask
    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """The logarithm of `predict_proba`, finite even where that rounds to 0."""
        return special.log_softmax(self._logits(X), axis=1)

    def _logits(self, X: ArrayLike) -> Floats:
        f = self._decide(X)
        return np.hstack([np.zeros_like(f), f]) if f.shape[1] == 1 else f
