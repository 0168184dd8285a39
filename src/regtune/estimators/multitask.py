"""Lasso and elastic net for several targets that use the same columns."""

from dataclasses import field
from typing import Any

import numpy as np
from sklearn.utils import Tags

from regtune.data.rows import Data
from regtune.estimators.docstrings import estimator_class
from regtune.estimators.predictors import Regressor
from regtune.estimators.regression import ElasticNet
from regtune.solvers.solution import Solution


class MultiTaskRegressor(Regressor):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags


@estimator_class
class MultiTaskElasticNet(MultiTaskRegressor, ElasticNet):
    """Minimizes Σ w ‖y − Bx − b‖² / 2W + alpha (ρ Σⱼ ‖βⱼ‖₂ + (1 − ρ) ‖B‖² / 2).

    βⱼ holds column j's coefficients for all the targets, so a column is used for all or for none.

    Attributes
    ----------
    coef_ : ndarray of shape (n_targets, n_features)
    dual_gap_, n_iter_ : float and int
        As for `ElasticNet`, but one for all targets.

    Examples
    --------
    >>> X, Y = [[-1, 0.1], [1, -0.1]], [[-3, -4], [3, 4]]
    >>> MultiTaskElasticNet(alpha=1, l1_ratio=0.5).fit(X, Y).coef_.round(3)
    array([[1.8, 0. ],
           [2.4, 0. ]])
    """

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"group_outputs": True}

    def _read_targets(self, n_rows: int, y: Any, sample_weight: Any) -> Data:
        data = super()._read_targets(n_rows, y, sample_weight)
        if self._is_flat:
            single = type(self).__name__.removeprefix("MultiTask")
            raise ValueError(f"y must have a column for each target. For one target, use {single}.")
        return data

    def _has_flat_coef(self, n_outputs: int) -> bool:
        return False

    def _adopt(self, fit: Solution) -> None:
        super()._adopt(fit)
        self.n_iter_ = self.n_iter_[0]
        self.dual_gap_ = float(np.sum(self.dual_gap_))


@estimator_class
class MultiTaskLasso(MultiTaskElasticNet):
    """Minimizes Σ w ‖y − Bx − b‖² / 2W + alpha Σⱼ ‖βⱼ‖₂: `MultiTaskElasticNet` with ρ = 1.

    Examples
    --------
    >>> X, Y = [[-1, 0.1], [1, -0.1]], [[-3, -4], [3, 4]]
    >>> MultiTaskLasso(alpha=2.5).fit(X, Y).coef_.round(3)
    array([[1.5, 0. ],
           [2. , 0. ]])
    """

    l1_ratio: float = field(default=1.0, init=False)
