"""Logistic regression, linear support vector machines and the ridge classifier."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from regtune.common.arrays import Floats
from regtune.data import inputs
from regtune.data.rows import Data
from regtune.estimators import units
from regtune.estimators.arguments import check_choice, check_flag
from regtune.estimators.base import LinearModel, PenalizedClassifier, SupportVectorModel
from regtune.estimators.docstrings import documented, estimator_class
from regtune.estimators.predictors import LogisticClassifier, MultilabelClassifier
from regtune.estimators.switches import LogisticSwitches, RidgeSwitches, SVMSwitches
from regtune.families.hinge import Hinge, SquaredHinge
from regtune.families.logistic import Logistic
from regtune.families.multinomial import Multinomial
from regtune.solvers.solution import Solution

_SVM_LOSSES = {"squared_hinge": SquaredHinge(), "hinge": Hinge()}
_L1_RATIOS = {"l1": 1.0, "l2": 0.0}


@estimator_class
class LogisticRegression(LogisticSwitches, LogisticClassifier, PenalizedClassifier):
    """Logistic regression: minimizes C Σ w logloss + ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2.

    Beyond two classes the loss is multinomial.

    Parameters
    ----------
    C : float, default=1.0
        Positive; ``inf`` for no penalty.
    alpha : float, optional
        1 / C, as scikit-learn 1.10 states the penalty. If it is set, grids are in alpha too.
    group_classes : bool, default=False
        Replace ‖β‖₁ by Σⱼ ‖βⱼ‖₂, so that a column is in or out for all classes.
    penalty : {"l1", "l2", "elasticnet", None}, optional
        scikit-learn's older way to set ρ, or to switch the penalty off.

    Attributes
    ----------
    n_iter_ : ndarray of shape (1,)

    Examples
    --------
    >>> model = LogisticRegression(C=10).fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.predict([[2.5]]).tolist(), model.gap_ <= 1e-6
    (['yes'], True)
    """

    _row_arguments: ClassVar = ("offset", "trials")
    _sides = (-0.5, 0.5)

    C: float = 1.0
    l1_ratio: float | None = 0.0
    _: KW_ONLY
    alpha: float | None = None
    group_classes: bool = False
    penalty: str | None = "deprecated"

    @documented(like=LinearModel.fit)
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        trials: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            Labels or, with `trials`, counts of successes.
        offset : array-like of shape (n_samples,), or (n_samples, n_classes) beyond two, optional
            A known part of each row's Xβ + b. Predictions then need one too.
        trials : float or array-like of shape (n_samples,), optional
            The classes are then 0 for failure and 1 for success. ``trials=1`` fits proportions.
        """
        return self._fit(X, y, sample_weight, offset=offset, trials=trials)

    @property
    def _unit(self) -> units.Unit:  # type: ignore[override]
        return units.LOGISTIC_C if self.alpha is None else units.RIDGE_ALPHA

    def _read_targets(self, n_rows: int, y: Any, sample_weight: Any, trials: Any = None) -> Data:
        if trials is None:
            return super()._read_targets(n_rows, y, sample_weight)
        self._refuse_class_weight("trials")
        share, weight = inputs.check_successes(y, trials, sample_weight, n_rows)
        if not (weight @ share and weight @ (1 - share)):
            raise ValueError("y must count both successes and failures among the trials.")
        self.classes_ = np.arange(2)
        return Data(np.empty((n_rows, 0)), 2 * share[:, None] - 1, weight)

    def _labels(self, y: Any) -> Any:
        return super()._labels(y) if y.ndim == 1 else (y[:, 0] + 1) / 2

    def _l1_ratio(self) -> float:
        check_choice(self.penalty, "penalty", (*_L1_RATIOS, "elasticnet", None, "deprecated"))
        if self.penalty in _L1_RATIOS:
            return _L1_RATIOS[self.penalty]
        is_unset = self.l1_ratio is None and self.penalty != "elasticnet"
        return 0.0 if is_unset else super()._l1_ratio()

    def _settings(self) -> dict[str, Any]:
        if self.alpha is not None and not np.array_equal(self.C, 1.0):
            raise ValueError("Set either alpha or C, which is 1 / alpha, but not both.")
        is_grouped = check_flag(self.group_classes, "group_classes")
        if len(self._modelled_classes()) == 2:
            return super()._settings() | {"family": Logistic()}
        return super()._settings() | {"family": Multinomial(), "group_outputs": is_grouped}

    def _value(self) -> Any:
        if isinstance(self.C, str):
            raise ValueError(
                f"C must be a number; got {self.C!r}. Did you mean penalty={self.C!r}?"
            )
        return self._unit.unpenalized if self.penalty is None else super()._value()

    def _adopt(self, fit: Solution) -> None:
        super()._adopt(fit)
        self.n_iter_ = np.array([self.n_iter_])
        self.solver_ = "auto"

    def _shaped(self, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
        return (coef, intercept) if self._present is None else super()._shaped(coef, intercept)


@estimator_class
class LinearSVC(SVMSwitches, PenalizedClassifier, SupportVectorModel):
    """A linear support vector machine: minimizes C Σ w loss + ‖β‖₁, or + ‖β‖² / 2.

    Beyond two classes, each is fitted against the rest.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        All four pairs are supported.
    multi_class : {"ovr"}, default="ovr"
        Crammer and Singer's joint loss is not supported.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows, on both sides of every problem.

    Attributes
    ----------
    gap_ : float
        The objective is within this share of its minimum, for every class.

    Examples
    --------
    >>> model = LinearSVC(loss="hinge", C=100).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.coef_.round(3), model.intercept_.round(3)
    (array([[1.]]), array([-2.]))
    """

    penalty: str = "l2"
    loss: str = "squared_hinge"
    C: float = 1.0
    _: KW_ONLY
    penalize_intercept: bool = False
    intercept_scaling: float = 1
    multi_class: str = "ovr"

    def _l1_ratio(self) -> float:
        return _L1_RATIOS[check_choice(self.penalty, "penalty", _L1_RATIOS)]

    def _settings(self) -> dict[str, Any]:
        check_choice(self.multi_class, "multi_class", ("ovr",))
        family = _SVM_LOSSES[check_choice(self.loss, "loss", _SVM_LOSSES)]
        return super()._settings() | {"family": family}

    def _has_flat_coef(self, n_outputs: int) -> bool:
        return False


@estimator_class
class RidgeClassifier(RidgeSwitches, MultilabelClassifier, PenalizedClassifier):
    """Ridge regression on targets of ±1: minimizes Σ w (y − Xβ − b)² + alpha ‖β‖².

    Beyond two classes, each is fitted against the rest. y may also be a matrix of 0 and 1 with a
    column for each label.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features), or (n_features,) for two classes
    gap_ : float
        The objective is within this share of its minimum; 0 after a direct solve.
    n_iter_ : ndarray of shape (n_classes,) or (1,)

    Examples
    --------
    >>> RidgeClassifier().fit([[0], [1], [2], [3]], ["a", "a", "b", "b"]).predict([[3]]).tolist()
    ['b']
    """

    _unit = units.RIDGE_ALPHA

    alpha: float | ArrayLike = 1.0

    def _read_targets(self, n_rows: int, y: Any, sample_weight: Any) -> Data:
        y = y.toarray() if sparse.issparse(y) and y.shape[-1] > 1 else y
        self.is_multilabel_ = inputs.is_indicator_matrix(y)
        if not self.is_multilabel_:
            return super()._read_targets(n_rows, y, sample_weight)
        self._refuse_class_weight("several labels for each row")
        inputs.check_length(y := inputs.check_targets(y), "y", n_rows)
        self.classes_ = np.arange(y.shape[1])
        weight = inputs.check_sample_weight(sample_weight, n_rows)
        return Data(np.empty((n_rows, 0)), 2 * y - 1, weight)

    def _labels(self, y: Any) -> Any:
        return (y > 0).astype(int) if self.is_multilabel_ else super()._labels(y)

    def _adopt(self, fit: Solution) -> None:
        super()._adopt(fit)
        self.n_iter_ = np.full(fit.coef.shape[1], self.n_iter_)
        self.solver_ = "auto"
