"""Logistic regression, linear support vector machines and the ridge classifier."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regtune.arrays import Floats
from regtune.estimators import units
from regtune.estimators.arguments import check_choice, check_flag, check_number
from regtune.estimators.base import PenalizedModel
from regtune.estimators.predictors import Classifier, LogisticClassifier
from regtune.estimators.switches import LogisticSwitches, RidgeSwitches, SVMSwitches
from regtune.families.hinge import Hinge, SquaredHinge
from regtune.families.logistic import Logistic
from regtune.families.multinomial import Multinomial
from regtune.model import Model
from regtune.solvers.solution import Solution

_SVM_LOSSES = {"squared_hinge": SquaredHinge(), "hinge": Hinge()}
_L1_RATIOS = {"l1": 1.0, "l2": 0.0}


@dataclass(eq=False, repr=False)
class LogisticRegression(LogisticSwitches, LogisticClassifier, PenalizedModel):
    """Logistic regression: minimizes C Σ w logloss + ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2.

    Beyond two classes the loss is multinomial.

    Parameters
    ----------
    C : float, default=1.0
        Positive; ``inf`` for no penalty.
    l1_ratio : float, default=0.0
        ρ, from 0 to 1.
    penalty : {"l1", "l2", "elasticnet", None}, optional
        scikit-learn's older way to set ρ, or to switch the penalty off.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    fit_intercept, standardize, penalty_factors, positive, tol, max_iter, warm_start
        As for `Ridge`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : ndarray of shape (n_classes,) or (1,)
    gap_ : float
        The objective is within this share of its minimum; NaN without a penalty.
    n_iter_ : ndarray of shape (1,)

    Examples
    --------
    >>> model = LogisticRegression(C=10).fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.predict([[2.5]]).tolist(), model.gap_ <= 1e-6
    (['yes'], True)
    """

    _unit = units.LOGISTIC_C

    C: float = 1.0
    l1_ratio: float | None = 0.0
    _: KW_ONLY
    penalty: str | None = "deprecated"

    def _model(self) -> Model:
        penalty = check_choice(
            self.penalty, "penalty", (*_L1_RATIOS, "elasticnet", None, "deprecated")
        )
        if penalty in _L1_RATIOS:
            l1_ratio = _L1_RATIOS[penalty]
        elif self.l1_ratio is None and penalty != "elasticnet":
            l1_ratio = 0.0
        else:
            l1_ratio = check_number(self.l1_ratio, "l1_ratio", 0, 1)
        family = Multinomial() if len(self.classes_) > 2 else Logistic()
        return replace(super()._model(), family=family, l1_ratio=l1_ratio)

    def _value(self) -> Any:
        if isinstance(self.C, str):
            raise ValueError(
                f"C must be a number; got {self.C!r}. Did you mean penalty={self.C!r}?"
            )
        return np.inf if self.penalty is None else self.C

    def _adopt(self, fit: Solution) -> None:
        super()._adopt(fit)
        self.n_iter_ = np.array([self.n_iter_])

    def _shaped(self, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
        return coef, intercept


@dataclass(eq=False, repr=False)
class LinearSVC(SVMSwitches, Classifier, PenalizedModel):
    """A linear support vector machine: minimizes C Σ w loss + ‖β‖₁, or + ‖β‖² / 2.

    Beyond two classes, each is fitted against the rest.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        All four pairs are supported.
    C : float, default=1.0
        Positive.
    penalize_intercept : bool, default=False
        Treat the intercept as a penalized constant feature, as LIBLINEAR and scikit-learn do.
    intercept_scaling : float, default=1
        The value of that feature.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows, on both sides of every problem.
    fit_intercept, standardize, penalty_factors, positive, tol, max_iter, warm_start
        As for `Ridge`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : ndarray of shape (n_classes,) or (1,)
    gap_ : float
        The objective is within this share of its minimum, for every class.
    n_iter_ : int

    Examples
    --------
    >>> model = LinearSVC(loss="hinge", C=100).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.coef_.round(3), model.intercept_.round(3)
    (array([[1.]]), array([-2.]))
    """

    _unit = units.SVM_C

    penalty: str = "l2"
    loss: str = "squared_hinge"
    C: float = 1.0
    _: KW_ONLY
    penalize_intercept: bool = False
    intercept_scaling: float = 1
    multi_class: str = "ovr"

    def _model(self) -> Model:
        check_choice(self.multi_class, "multi_class", ("ovr",))
        scaling = None
        if check_flag(self.penalize_intercept, "penalize_intercept") and self.fit_intercept:
            scaling = check_number(self.intercept_scaling, "intercept_scaling", low=1e-50)
        return replace(
            super()._model(),
            family=_SVM_LOSSES[check_choice(self.loss, "loss", _SVM_LOSSES)],
            l1_ratio=_L1_RATIOS[check_choice(self.penalty, "penalty", _L1_RATIOS)],
            intercept_scaling=scaling,
        )

    def _adopt(self, fit: Solution) -> None:
        super()._adopt(fit)
        self._dual = fit.dual  # Coefficients alone do not determine it, and a warm start needs it.

    def _has_flat_coef(self, n_outputs: int) -> bool:
        return False


@dataclass(eq=False, repr=False)
class RidgeClassifier(RidgeSwitches, Classifier, PenalizedModel):
    """Ridge regression on targets of ±1: minimizes Σ w (y − Xβ − b)² + alpha ‖β‖².

    Beyond two classes, each is fitted against the rest.

    Parameters
    ----------
    alpha : float, default=1.0
        At least 0.
    class_weight : dict or "balanced", optional
    fit_intercept, standardize, penalty_factors, positive, tol, max_iter, warm_start
        As for `Ridge`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, n_features), or (n_features,) for two classes
    intercept_, gap_, n_iter_
        As for `Ridge`.

    Examples
    --------
    >>> RidgeClassifier().fit([[0], [1], [2], [3]], ["a", "a", "b", "b"]).predict([[3]]).tolist()
    ['b']
    """

    _unit = units.RIDGE_ALPHA

    alpha: float | ArrayLike = 1.0

    def _adopt(self, fit: Solution) -> None:
        super()._adopt(fit)
        self.n_iter_, self.solver_ = np.full(fit.coef.shape[1], self.n_iter_), "auto"
