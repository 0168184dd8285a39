"""Tuned logistic regression."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import get_scorer

from regtune.choosing import Candidate
from regtune.estimators.arguments import check_flag
from regtune.estimators.classification import LogisticRegression
from regtune.estimators.predictors import LogisticClassifier
from regtune.estimators.switches import LogisticSwitches
from regtune.tuned.base import TunedModel, aligned, check_ratios


@dataclass(eq=False, repr=False)
class LogisticRegressionCV(LogisticSwitches, LogisticClassifier, TunedModel):
    """`LogisticRegression`, with C, and `l1_ratio` from a list, chosen by cross-validation.

    Parameters
    ----------
    Cs : int or sequence of float, default=10
        Values to try, or how many to make from the data.
    l1_ratios : sequence of float, optional
        Several are compared on the same folds. By default the penalty is L2.
    cv, scoring, rule, size_exponent, subsample, random_state, n_jobs, progress
        As for `tune`. The default score is the log loss.
    penalty, class_weight, fit_intercept, standardize, penalty_factors, positive, tol, max_iter
        As for `LogisticRegression`.
    refit : True
        The model is always the fit on all the data; False raises.
    use_legacy_attributes : bool, default=False
        Give the attributes below scikit-learn's older form, with an entry for each class.

    Attributes
    ----------
    C_, l1_ratio_ : float
    Cs_, l1_ratios_ : ndarray
        `Cs_` is the grid of the winning ratio.
    grids_ : ndarray of shape (n_l1_ratios, n_Cs)
        Each ratio has its own grid from the data. One that grew less repeats its first value.
    scores_, n_iter_ : ndarray of shape (n_splits, n_l1_ratios, n_Cs)
    coefs_paths_ : ndarray of shape (n_splits, n_l1_ratios, n_Cs, n_outputs, n_features + 1)
        The intercept comes last, if there is one.
    tuning_ : Tuning
        Of the winning ratio.
    classes_, coef_, intercept_, gap_
        As for `LogisticRegression`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> round(LogisticRegressionCV(standardize=True).fit(X, y).score(X, y), 2)
    0.99
    """

    _plain = LogisticRegression

    Cs: int | ArrayLike = 10
    _: KW_ONLY
    l1_ratios: ArrayLike | None = None
    penalty: str | None = "deprecated"
    refit: bool = True
    use_legacy_attributes: bool = False

    @property
    def coefs_paths_(self) -> Any:
        # On demand, because on wide data it is far larger than the paths that it is made from.
        columns = np.arange(self.n_features_in_)
        paths = [
            [np.dstack([path.coef_for(columns), path.intercept]) for path in fold]
            for fold in self._fold_paths
        ]
        table = np.array(paths)[..., : len(columns) + self.fit_intercept]
        if not self.use_legacy_attributes:
            return table
        by_class = map(self._as_legacy, np.moveaxis(table, 3, 0))
        return dict(zip(self._modelled_classes(), by_class, strict=True))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """By `scoring` if that is set, as in scikit-learn, and else the accuracy."""
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(get_scorer(self.scoring or "accuracy")(self, X, y, **weighted))

    def _options(self) -> dict[str, Any]:
        if not check_flag(self.refit, "refit"):
            raise ValueError("refit=False is not supported: the model is the fit on all the data.")
        check_flag(self.use_legacy_attributes, "use_legacy_attributes")
        if self.penalty == "elasticnet" and self.l1_ratios is None:
            raise ValueError("l1_ratios must be given with penalty='elasticnet'.")
        is_fixed = self.l1_ratios is None or self.penalty in ("l1", "l2")
        ratios = () if is_fixed else check_ratios(self.l1_ratios, "l1_ratios")
        return {"keep_paths": True, "l1_ratios": ratios}

    def _adopt(self, candidates: list[Candidate], winner: Candidate) -> None:
        pairs = aligned(candidates)
        self.l1_ratios_ = np.array([each.binding.model.l1_ratio for each in candidates])
        self.l1_ratio_: Any = winner.binding.model.l1_ratio
        self.grids_ = np.array([each.grid.values[k] for each, k in pairs])
        self.Cs_ = next(each.grid.values[k] for each, k in pairs if each.curve is winner.curve)
        self.scores_: Any = np.stack([each.curve.scores[:, k] for each, k in pairs], axis=1)
        by_ratio = [
            [replace(path[k], dual=None) for path in each.curve.fold_paths or [each.curve.path]]
            for each, k in pairs
        ]
        self._fold_paths = list(zip(*by_ratio, strict=True))
        self.n_iter_ = np.array([[path.n_iter for path in fold] for fold in self._fold_paths])
        if self.use_legacy_attributes:
            classes = self._modelled_classes()
            self.C_: Any = np.full(len(classes), self.C_)
            self.l1_ratio_ = np.full(len(classes), self.l1_ratio_)
            self.scores_ = dict.fromkeys(classes, self._as_legacy(self.scores_))
            self.n_iter_ = self._as_legacy(self.n_iter_)[None]

    def _modelled_classes(self) -> Any:
        return self.classes_[-len(self.intercept_) :]

    def _as_legacy(self, table: Any) -> Any:
        """The older form has the ratios after the values of C, and only if they were given."""
        return table[:, 0] if self.l1_ratios is None else table.swapaxes(1, 2)
