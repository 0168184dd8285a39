"""Predicting from `coef_` and `intercept_`, which plain and tuned estimators do alike."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from regtune.common.arrays import Features, Floats, is_partitioned
from regtune.data import inputs
from regtune.estimators.arguments import check_choice, check_number
from regtune.estimators.inference import WEIGHT_READINGS, Inference

Method = TypeVar("Method", bound=Callable[..., Any])

_BLOCK_ENTRIES = 2**16


def lazy_on_dask(method: Method) -> Method:
    """Let a method that maps rows to rows take a Dask collection, and return one."""

    @functools.wraps(method)
    def call(self: Any, X: Any, *, offset: Any = None) -> Any:
        by_row = {} if offset is None else {"offset": offset}
        if is_partitioned(X):
            from regtune.distributed.prediction import map_rows

            return map_rows(self, method.__name__, X, **by_row)
        return method(self, X, **by_row)

    return cast(Method, call)


@dataclass(eq=False, repr=False, kw_only=True)
class Predictor(BaseEstimator):
    """A linear model, plain or tuned.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Fit b, which is not penalized.
    standardize : bool or "continuous", default=False
        Penalize the coefficients of columns scaled to unit variance. Results stay in X's units.
        "continuous" gives every column of 0 and 1 the scale ½, so rare levels are shrunk more.
    positive : bool, default=False
        Keep β ≥ 0.
    tol : float, default=1e-6
        The relative duality gap at which an iterative fit stops.
    max_iter : int, default=1000
        After this many iterations it gives up, with a warning.
    """

    fit_intercept: bool = True
    standardize: bool | str = False
    positive: bool = False
    tol: float = 1e-6
    max_iter: int | None = 1000

    uses_offset_ = False
    _checks_names = True

    if TYPE_CHECKING:  # Otherwise they would become parameters.
        coef_: Any = field(init=False)
        intercept_: Any = field(init=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _decide(self, X: Any, offset: Any = None) -> Floats:
        """f = Xβ + b + offset, as (rows, outputs)."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        coef = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        X = inputs.check_features(X, self if self._checks_names else None)
        f = (multiply(X, coef.T) + self.intercept_).reshape(X.shape[0], -1)
        return self._with_offset(f, offset)

    def _with_offset(self, f: Floats, offset: Any) -> Floats:
        """The last two axes of f run over the rows and the outputs."""
        if offset is not None:
            by_class = isinstance(self, Classifier)
            return f + inputs.check_offset(offset, f.shape[-2], f.shape[-1], by_class)
        if self.uses_offset_:
            raise ValueError(
                f"This {type(self).__name__} was fitted with an offset, so it needs one to "
                "predict. Pass offset=, or offset=0 to leave it out."
            )
        return f

    def _predict_from(self, f: Floats) -> Any:
        """From linear predictions whose last axis runs over the outputs."""
        raise NotImplementedError

    def _score_from(self, f: Floats, y: Any, sample_weight: Any, offset: Any) -> float:
        """What `score` gives, from (rows, outputs) linear predictions that include the offset."""
        raise NotImplementedError

    @lazy_on_dask
    def predict(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Any:
        """For each row, the predicted target or targets, or the class with the highest score."""
        return self._predict_from(self._decide(X, offset))

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """The accuracy of a classifier, or the R² of a regression."""
        if is_partitioned(X):
            from regtune.distributed.prediction import gather_scored

            return self._score_from(*gather_scored(self, X, y, sample_weight, offset))
        return self._score_from(self._decide(X, offset), y, sample_weight, offset)

    def summary(self, level: float = 0.95, *, weights: str = "precision") -> Inference:
        """Standard errors, p-values and confidence intervals of a fit without a penalty.

        They assume independent rows that vary as the model says, and columns that were not chosen
        by looking at y. `infer` assumes less, and also takes a penalty.

        Parameters
        ----------
        level : float, default=0.95
            The coverage of the intervals.
        weights : {"precision", "frequency"}, default="precision"
            Whether a row of weight k is one observation, as in R's ``lm``, or k copies. Only for
            copies does the scale of the weights matter. Otherwise, weighted rows get robust errors
            in a model without a dispersion, such as logistic regression.

        Returns
        -------
        Inference

        Examples
        --------
        >>> from regtune import LinearRegression
        >>> summary = LinearRegression().fit([[1], [2], [3], [4]], [2, 4, 5, 8]).summary()
        >>> summary.terms, summary.se.round(3), summary.p.round(3)
        (('intercept', 'x0'), array([0.725, 0.265]), array([1.   , 0.019]))
        """
        check_is_fitted(self)
        inference = self._inference(check_choice(weights, "weights", WEIGHT_READINGS))
        return replace(inference, level=check_number(level, "level", 0, 1))

    def _inference(self, weights: str) -> Inference:
        raise ValueError(
            "summary needs a model that its own fit has fitted without a penalty, and that was not "
            "loaded from a file. A penalty biases the coefficients; for valid intervals, use "
            "regtune.infer(estimator, X, y, columns=[...])."
        )


def multiply(X: Features, coef: Floats) -> Floats:
    """X @ coef in float64, without the float64 copy that NumPy would make of a float32 X."""
    if X.dtype == np.float64:
        return X @ coef
    size = max(_BLOCK_ENTRIES * X.shape[0] // max(X.size, 1), 1)
    return np.concatenate([X[start : start + size] @ coef for start in range(0, X.shape[0], size)])


class Regressor(RegressorMixin, Predictor):
    """It predicts one target or several.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    """

    score = Predictor.score

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _predict_from(self, f: Floats) -> Floats:
        return f[..., 0] if self.coef_.ndim == 1 else f

    def _score_from(self, f: Floats, y: Any, sample_weight: Any, offset: Any) -> float:
        return float(r2_score(y, self._predict_from(f), sample_weight=sample_weight))


class SingleTargetRegressor(Regressor):
    """It takes y as a vector.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Predictor):
    """It predicts the class with the highest score.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows. "balanced" gives each class the same total.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : ndarray of shape (n_classes,) or (1,)
    """

    class_weight: dict[Any, float] | str | None = None

    is_multilabel_ = False
    score = Predictor.score

    @lazy_on_dask
    def decision_function(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Floats:
        """Xβ + b: a column per class, or for two classes one score in favour of the second."""
        f = self._decide(X, offset)
        return f[:, 0] if f.shape[1] == 1 else f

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
        if self.is_multilabel_:
            return (f > 0).astype(int)
        return self.classes_[(f[..., 0] > 0).astype(int) if f.shape[-1] == 1 else f.argmax(axis=-1)]

    def _score_from(self, f: Floats, y: Any, sample_weight: Any, offset: Any) -> float:
        return float(accuracy_score(y, self._predict_from(f), sample_weight=sample_weight))


class MultilabelClassifier(Classifier):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class LogisticClassifier(Classifier):
    @lazy_on_dask
    def predict_proba(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Floats:
        """The probability of each of `classes_`, of shape (n_samples, n_classes)."""
        return self._proba_from(self._decide(X, offset))

    @lazy_on_dask
    def predict_log_proba(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Floats:
        """The logarithm of `predict_proba`, finite even where that rounds to 0."""
        return special.log_softmax(_logits(self._decide(X, offset)), axis=1)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        trials: ArrayLike | None = None,
    ) -> float:
        """The accuracy: over the rows or, where y counts successes, over their `trials`."""
        if trials is None:
            return super().score(X, y, sample_weight, offset=offset)
        return self._score_from(self._decide(X, offset), y, sample_weight, offset, trials)

    def _proba_from(self, f: Floats) -> Floats:
        return special.softmax(_logits(f), axis=-1)

    def _score_from(
        self, f: Floats, y: Any, sample_weight: Any, offset: Any, trials: Any = None
    ) -> float:
        if trials is None:
            return super()._score_from(f, y, sample_weight, offset)
        share, weight = inputs.check_successes(y, trials, sample_weight, len(f))
        return float(np.average(np.where(f[:, 0] > 0, share, 1 - share), weights=weight))


def _logits(f: Floats) -> Floats:
    """A score for each class, on the last axis."""
    return np.concatenate([np.zeros_like(f), f], axis=-1) if f.shape[-1] == 1 else f
