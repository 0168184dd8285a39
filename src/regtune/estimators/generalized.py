"""Generalized linear models of counts and positive amounts."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from regtune.common.arrays import Floats
from regtune.data import inputs
from regtune.data.rows import Data
from regtune.estimators import units
from regtune.estimators.arguments import check_choice, check_number
from regtune.estimators.base import SingleTargetModel
from regtune.estimators.docstrings import estimator_class
from regtune.estimators.predictors import SingleTargetRegressor
from regtune.estimators.switches import GeneralizedSwitches
from regtune.families.gamma import Gamma
from regtune.families.poisson import Poisson
from regtune.families.rowwise import Rowwise
from regtune.families.squared import Squared
from regtune.families.tweedie import Tweedie

_NAMED_POWERS = {0.0: Squared(), 1.0: Poisson(), 2.0: Gamma()}


class DevianceRegressor(SingleTargetRegressor):
    """Plain or tuned, it predicts the mean of its family, and is scored by that one's deviance."""

    @property
    def _family(self) -> Rowwise:
        raise NotImplementedError

    @property
    def _is_log_linked(self) -> bool:
        return True

    def _null_prediction(self, y: Floats, weight: Floats, offset: Floats) -> Floats:
        """The best f of an intercept and the offset alone."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self._is_log_linked
        return tags

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """D², the share of the deviance that the model explains, beside an intercept and offset."""
        return super().score(X, y, sample_weight, offset=offset)

    def _predict_from(self, f: Floats) -> Floats:
        return self._family.mean(f[..., 0])

    def _score_from(self, f: Floats, y: Any, sample_weight: Any, offset: Any) -> float:
        family = self._family
        y = inputs.check_targets(column_or_1d(y))[:, None]
        inputs.check_length(y, "y", len(f))
        family.check(y)
        weight = inputs.check_sample_weight(sample_weight, len(f))
        known = np.zeros(f.shape) if offset is None else inputs.check_offset(offset, len(f), 1)
        null = self._null_prediction(y, weight, known)
        left, total = family.total_deviance(y, weight, np.stack([f, null], axis=1))
        # A constant y leaves nothing to explain, and is scored as R² scores it.
        varies = np.ptp(y[weight > 0]) or np.ptp(known[weight > 0])
        return float(1 - left / total if varies and total > 0 else left <= total)


class GeneralizedRegressor(GeneralizedSwitches, DevianceRegressor):
    """Plain or tuned, it predicts the mean of the Tweedie distribution that has its `power`."""

    power: float
    link = "auto"

    @property
    def _family(self) -> Rowwise:
        power = check_number(self.power, "power")
        link = check_choice(self.link, "link", ("auto", "identity", "log"))
        if power != 0 and not 1 <= power <= 2:
            cause = "no distribution has it" if 0 < power < 1 else "its deviance is not convex"
            raise ValueError(
                f"power={power:g} is not supported, because {cause}. Use 0, or one from 1 to 2."
            )
        if link not in ("auto", natural := "log" if power else "identity"):
            raise ValueError(
                f"link={link!r} is not supported with power={power:g}, because the deviance is "
                f"then not convex in all of Xβ + b. Use link={natural!r}."
            )
        return _NAMED_POWERS.get(power) or Tweedie(power)

    @property
    def _is_log_linked(self) -> bool:
        return self.power != 0

    def _null_prediction(self, y: Floats, weight: Floats, offset: Floats) -> Floats:
        """The variance is the mean to the `power`, which gives the intercept in closed form."""
        if self.power == 0:
            return offset + weight @ (y - offset) / weight.sum()
        base = self._family.mean(offset - offset.max())
        factor = weight @ (y * base ** (1 - self.power)) / (weight @ base ** (2 - self.power))
        return self._family.link(factor * base)


@dataclass(eq=False, repr=False)
class DevianceModel(DevianceRegressor, SingleTargetModel):
    _unit = units.LASSO_ALPHA

    def _read_targets(self, n_rows: int, y: Any, sample_weight: Any) -> Data:
        data = super()._read_targets(n_rows, y, sample_weight)
        if self._can_reach_zero and not data.y.any():
            raise ValueError("y is 0 in every row, so no intercept is low enough.")
        return data

    def _lone_outcome(self, data: Data) -> str | None:
        if self._can_reach_zero and not data.y[data.weight > 0].any():
            return "y is 0 in every row with any weight"
        return None

    @property
    def _can_reach_zero(self) -> bool:
        """Whether the intercept would run off to minus infinity to fit a y of 0."""
        return self.fit_intercept and self._family.has_asymptote


@estimator_class
class PoissonRegressor(GeneralizedRegressor, DevianceModel):
    """Poisson regression: minimizes Σ w deviance / 2W + alpha (ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2).

    It predicts μ = exp(Xβ + b + offset), for counts or rates y ≥ 0. A row's deviance is
    2 (y log(y / μ) − y + μ), and W is the sum of the weights. For counts over unequal exposures,
    pass ``offset=log(exposure)``.

    Examples
    --------
    >>> PoissonRegressor(alpha=0).fit([[0], [1], [2]], [1, 3, 9]).predict([[3]]).round(4)
    array([27.])
    """

    power = 1.0

    alpha: float = 1.0
    l1_ratio: float = 0.0


@estimator_class
class GammaRegressor(GeneralizedRegressor, DevianceModel):
    """Gamma regression: minimizes Σ w deviance / 2W + alpha (ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2).

    It predicts μ = exp(Xβ + b + offset), for amounts y > 0 whose spread grows with their size. A
    row's deviance is 2 (log(μ / y) + y / μ − 1), and W is the sum of the weights.

    Examples
    --------
    >>> GammaRegressor(alpha=0).fit([[0], [0], [1]], [1, 3, 5]).predict([[0], [2]]).round(4)
    array([ 2. , 12.5])
    """

    power = 2.0

    alpha: float = 1.0
    l1_ratio: float = 0.0


@estimator_class
class TweedieRegressor(GeneralizedRegressor, DevianceModel):
    """Tweedie regression: minimizes Σ w deviance / 2W + alpha (ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2).

    The variance of y is taken to grow as its mean to the `power`. W is the sum of the weights.

    Parameters
    ----------
    power : float, default=0.0
        0 for least squares, 1 for Poisson and 2 for Gamma. Between 1 and 2, y is 0 or a positive
        amount, as an insurance claim is. No other power gives a convex problem.
    link : {"auto", "identity", "log"}, default="auto"
        The identity for a power of 0 and otherwise the logarithm. The other pairs are refused.

    Examples
    --------
    >>> model = TweedieRegressor(power=1.5, alpha=0).fit([[0], [0], [1], [1]], [0, 4, 0, 12])
    >>> model.predict([[0], [1]]).round(4)
    array([2., 6.])
    """

    power: float = 0.0
    alpha: float = 1.0
    l1_ratio: float = 0.0
    _: KW_ONLY
    link: str = "auto"
