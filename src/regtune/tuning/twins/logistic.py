"""Tuned logistic regression."""

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from regtune.estimators.arguments import check_flag
from regtune.estimators.classification import LogisticRegression
from regtune.estimators.docstrings import estimator_class
from regtune.estimators.predictors import LogisticClassifier
from regtune.estimators.switches import LogisticSwitches
from regtune.estimators.units import inverse
from regtune.selection.scoring import named_scorer
from regtune.solvers.solution import join_grids
from regtune.tuning.candidate import Candidate
from regtune.tuning.twins.base import TunedModel, aligned, check_ratios


@estimator_class
class LogisticRegressionCV(LogisticSwitches, LogisticClassifier, TunedModel):
    """`LogisticRegression`, with C, and `l1_ratio` from a list, chosen by cross-validation.

    Parameters
    ----------
    l1_ratios : sequence of float, optional
        Several are compared on the same folds. By default the penalty is L2.
    alphas : int or sequence of float, optional
        The grid as values of alpha, which is 1 / C, in place of `Cs`.
    refit : bool, default=True
        If False, the coefficients, `C_` and `l1_ratio_` are the means of each split's own best, as
        in scikit-learn, and `gap_` is NaN. `tuning_` is the same either way.
    use_legacy_attributes : bool, default=False
        Give the attributes below scikit-learn's older form, with an entry for each class.

    Attributes
    ----------
    C_, alpha_, l1_ratio_ : float
    Cs_, alphas_, l1_ratios_ : ndarray
        `Cs_` and `alphas_` are the grid of the winning ratio, which `tuning_` describes.
    grids_ : ndarray of shape (n_l1_ratios, n_Cs)
        Each ratio has its own values of C. A grid that is shorter repeats its first value.
    scores_, n_iter_ : ndarray of shape (n_splits, n_l1_ratios, n_Cs)
    coefs_paths_ : ndarray of shape (n_splits, n_l1_ratios, n_Cs, n_outputs, n_features + 1)
        The intercept comes last, if there is one.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> round(LogisticRegressionCV(standardize=True).fit(X, y).score(X, y), 2)
    0.99
    """

    _plain = LogisticRegression
    __metadata_request__fit: ClassVar = {"trials": None}

    Cs: int | ArrayLike | None = None
    _: KW_ONLY
    l1_ratios: ArrayLike | None = None
    alphas: int | ArrayLike | None = None
    group_classes: bool = False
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

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **by_row: Any
    ) -> float:
        """By `scoring` if that is set, as in scikit-learn, and else the accuracy."""
        scoring = self.scoring[0] if isinstance(self.scoring, list | tuple) else self.scoring
        if scoring is None:
            return super().score(X, y, sample_weight, **by_row)
        if by_row:
            raise ValueError(
                f"score takes {', '.join(by_row)} only for the accuracy, without scoring."
            )
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(named_scorer(scoring, self.classes_)(self, X, y, **weighted))

    def _plain_estimator(self) -> Any:
        if self.alphas is not None and self.Cs is not None:
            raise ValueError("Set either alphas or Cs, which are 1 / alphas, but not both.")
        plain = super()._plain_estimator()
        return plain if self.alphas is None else plain.set_params(alpha=1.0)

    def _options(self) -> dict[str, Any]:
        check_flag(self.refit, "refit")
        check_flag(self.use_legacy_attributes, "use_legacy_attributes")
        return {"keep_paths": True}

    def _vary(self) -> dict[str, Any]:
        if self.penalty == "elasticnet" and self.l1_ratios is None:
            raise ValueError("l1_ratios must be given with penalty='elasticnet'.")
        if self.l1_ratios is None or self.penalty in ("l1", "l2"):
            return {}
        return {"l1_ratio": check_ratios(self.l1_ratios, "l1_ratios")}

    def _adopt(self, candidates: list[Candidate], winner: Candidate) -> None:
        pairs = aligned(candidates)
        self.l1_ratios_ = np.array([each.binding.model.l1_ratio for each in candidates])
        self.l1_ratio_: Any = winner.binding.model.l1_ratio
        grids = np.array([each.grid.values[k] for each, k in pairs])
        self.grids_ = grids if self.alphas is None else inverse(grids)
        self.Cs_ = self.grids_[[each.curve is winner.curve for each in candidates].index(True)]
        self.C_: Any = self.tuning_.chosen if self.alphas is None else float(inverse(self.alpha_))
        self.scores_: Any = np.stack([each.curve.scores[:, k] for each, k in pairs], axis=1)
        by_ratio = [
            [replace(path[k], dual=None) for path in each.curve.fold_paths or [each.curve.path]]
            for each, k in pairs
        ]
        self._fold_paths = list(zip(*by_ratio, strict=True))
        self.n_iter_ = np.array([[path.n_iter for path in fold] for fold in self._fold_paths])
        if not self.refit:
            self._average_splits(winner)
        if self.alphas is None or not self.refit:
            self.alpha_: Any = float(inverse(self.C_))
        self.alphas_: Any = inverse(self.Cs_) if self.alphas is None else self.alphas_
        if self.use_legacy_attributes:
            classes = self._modelled_classes()
            self.C_ = np.full(len(classes), self.C_)
            self.l1_ratio_ = np.full(len(classes), self.l1_ratio_)
            self.scores_ = dict.fromkeys(classes, self._as_legacy(self.scores_))
            self.n_iter_ = self._as_legacy(self.n_iter_)[None]

    def _average_splits(self, winner: Candidate) -> None:
        if len(self.scores_) != len(winner.curve.fold_paths):
            raise ValueError("refit=False needs a fit and a score for each split. Use a few folds.")
        by_split = np.nan_to_num(self.scores_, nan=-np.inf).swapaxes(1, 2)
        points, ratios = np.divmod(by_split.reshape(len(by_split), -1).argmax(1), len(self.grids_))
        bests = zip(self._fold_paths, ratios, points, strict=True)
        fits = join_grids([paths[ratio][[k]] for paths, ratio, k in bests])
        means = {name: getattr(fits, name).mean(0, keepdims=True) for name in ("coef", "intercept")}
        fit = winner.binding.fitted(1.0, replace(fits[[0]], gap=np.array([np.nan]), **means))
        self.coef_ = fit.coef_
        self.intercept_ = fit.intercept_
        self.gap_ = fit.gap_
        self.C_ = float(self.grids_[ratios, points].mean())
        self.l1_ratio_ = float(self.l1_ratios_[ratios].mean())

    def _modelled_classes(self) -> Any:
        return self.tuning_.estimator._modelled_classes()[-self._fold_paths[0][0].coef.shape[1] :]

    def _as_legacy(self, table: Any) -> Any:
        """The older form has the ratios after the values of C, and only if they were given."""
        return table[:, 0] if self.l1_ratios is None else table.swapaxes(1, 2)
