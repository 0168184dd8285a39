"""The common part of the regressions of one target, whose parameters choose a family."""

from dataclasses import dataclass
from typing import Any

from sklearn.utils.validation import column_or_1d

from regtune.data.rows import Data
from regtune.estimators.arguments import check_number
from regtune.estimators.base import PenalizedModel
from regtune.estimators.predictors import Regressor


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


@dataclass(eq=False, repr=False)
class SingleTargetModel(SingleTargetRegressor, PenalizedModel):
    """A subclass has a `_family` and an `l1_ratio`."""

    def _read_targets(self, n_rows: int, y: Any, sample_weight: Any) -> Data:
        return super()._read_targets(n_rows, column_or_1d(y, warn=True), sample_weight)

    def _settings(self) -> dict[str, Any]:
        l1_ratio = check_number(self.l1_ratio, "l1_ratio", 0, 1)
        return super()._settings() | {"family": self._family, "l1_ratio": l1_ratio}
