"""Generalized linear models of counts and positive amounts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from regtune.arrays import Floats, is_partitioned
from regtune.data import inputs
from regtune.data.rows import Data
from regtune.estimators import units
from regtune.estimators.arguments import check_number
from regtune.estimators.base import PenalizedModel
from regtune.estimators.docstrings import documented
from regtune.estimators.predictors import Regressor
from regtune.families.poisson import Poisson


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class PoissonRegressor(Regressor, PenalizedModel):
    """Poisson regression: minimizes Σ w deviance / 2W + alpha (ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2).

    It predicts exp(Xβ + b + offset), for counts or rates y ≥ 0. W is the sum of the weights.

    Parameters
    ----------
    alpha : float, default=1.0
        At least 0.
    l1_ratio : float, default=0.0
        ρ, from 0 to 1.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    gap_ : float
        The objective is within this share of its minimum; NaN without a penalty.
    n_iter_ : int

    Examples
    --------
    >>> PoissonRegressor(alpha=0).fit([[0], [1], [2]], [1, 3, 9]).predict([[3]]).round(4)
    array([27.])
    """

    _unit = units.LASSO_ALPHA
    _family = Poisson()

    alpha: float = 1.0
    l1_ratio: float = 0.0
    solver: str = "lbfgs"
    verbose: int = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.positive_only = False, True
        return tags

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """D², the share of the deviance about the mean of y that the model explains."""
        if is_partitioned(X):  # Only the predictions are gathered.
            f = self._family.link(np.asarray(self.predict(X, offset=offset)))[:, None]
            return self._score_from(f, y, sample_weight)
        return self._score_from(self._decide(X, offset), y, sample_weight)

    def _predict_from(self, f: Floats) -> Floats:
        return self._family.mean(f[..., 0])

    def _score_from(self, f: Floats, y: Any, sample_weight: Any) -> float:
        family, y = self._family, inputs.check_targets(column_or_1d(y))[:, None]
        inputs.check_length(y, "y", len(f))
        family.check(y)
        weight = inputs.check_sample_weight(sample_weight, len(f))
        null = np.full(f.shape, family.link(weight @ y / weight.sum()))
        left, total = family.total_deviance(y, weight, np.stack([f, null], axis=1))
        return float(1 - left / total if total else left == 0)

    def _read_targets(self, n_rows: int, y: Any, sample_weight: Any) -> Data:
        data = super()._read_targets(n_rows, column_or_1d(y, warn=True), sample_weight)
        if self.fit_intercept and not data.y[data.weight > 0].any():
            raise ValueError("y is 0 in every row with any weight, so no intercept is low enough.")
        return data

    def _settings(self) -> dict[str, Any]:
        l1_ratio = check_number(self.l1_ratio, "l1_ratio", 0, 1)
        return super()._settings() | {"family": self._family, "l1_ratio": l1_ratio}
