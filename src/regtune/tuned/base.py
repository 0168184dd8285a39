"""What every tuned twin does: tune its plain estimator, and take on the result."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import get_routing_for_object

from regtune.estimators.arguments import check_number
from regtune.estimators.base import PenalizedModel
from regtune.estimators.binding import Binding, Grid
from regtune.estimators.predictors import Predictor
from regtune.tuner import Curve, Options, Tuner
from regtune.tuning import Tuning


@dataclass(eq=False, repr=False, kw_only=True)
class TunedModel(Predictor):
    _plain: ClassVar[type[PenalizedModel]]

    penalty_factors: ArrayLike | None = None
    cv: Any = 5
    scoring: Any = None
    rule: str = "best"
    size_exponent: float | None = None
    subsample: float | None = None
    random_state: Any = None
    n_jobs: int | None = None
    progress: bool = False

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the penalty by cross-validation, and fit all the data with it.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), or (n_samples, n_targets) for a regression
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row, in the fits and in the scores.
        groups : array-like of shape (n_samples,), optional
            Rows of one group stay on one side of each split.

        Returns
        -------
        self
        """
        training = Binding.of(self._plain_estimator(), X, y, sample_weight)
        variants, name = self._variants(training), f"{training.unit.name}s"
        grid = training.check_grid(self._given_grid(), name)
        tuner = Tuner.of(training, X, self._options(groups))
        tuner.prepare(grid_may_grow=isinstance(grid, int))
        curves, winner = tuner.run(variants, self._grids(variants, grid))
        tuning = Tuning._of(curves[winner], self.rule)

        for stale in [key for key in vars(self) if key.endswith("_")]:
            delattr(self, stale)
        for key, value in vars(tuning.estimator).items():
            if key.endswith("_"):
                setattr(self, key, value)
        self.tuning_ = tuning
        setattr(self, f"{tuning.parameter}_", tuning.chosen)
        setattr(self, f"{name}_", tuning.grid.copy())
        self._adopt(curves, curves[winner])
        return self

    def get_metadata_routing(self) -> Any:
        """Unless `set_fit_request` says otherwise, `groups` are requested if `cv` needs them."""
        request = super().get_metadata_routing()
        if request.fit.requests.get("groups") is None:
            needs_groups = get_routing_for_object(self.cv).consumes("split", ["groups"])
            request.fit.add_request(param="groups", alias=bool(needs_groups))
        return request

    def _plain_estimator(self) -> PenalizedModel:
        own = self.get_params(deep=False)
        shared = self._plain().get_params().keys() & own.keys() - {"l1_ratio", "random_state"}
        return self._plain(**{name: own[name] for name in shared})

    def _given_grid(self) -> Any:
        return getattr(self, f"{self._plain()._unit.name}s")

    def _options(self, groups: Any) -> Options:
        cv = type(self).cv if self.cv is None else self.cv
        rest = self.size_exponent, self.subsample, groups, self.random_state, self.n_jobs
        return Options(cv, self.scoring, self.rule, *rest, self.progress)

    def _variants(self, training: Binding) -> list[Binding]:
        """The models to compare on the same folds."""
        return [training]

    def _grids(self, variants: list[Binding], grid: int | Grid) -> list[Grid]:
        return [variant.make_grid(grid) for variant in variants]

    def _adopt(self, curves: list[Curve], best: Curve) -> None:
        """Set the attributes that scikit-learn's class of the same name has."""


def with_l1_ratios(training: Binding, ratios: Any, name: str) -> list[Binding]:
    if np.size(ratios) == 0:
        raise ValueError(f"{name} must hold at least one number.")
    checked = [check_number(ratio, name, 0, 1) for ratio in np.ravel(ratios).tolist()]
    return [training.with_l1_ratio(ratio) for ratio in checked]
