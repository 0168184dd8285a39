"""What every tuned twin does: tune its plain estimator, and take on the result."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import get_routing_for_object

from regtune.arrays import Indices
from regtune.choosing import Candidate, Options, choose
from regtune.estimators.arguments import check_number
from regtune.estimators.base import PenalizedModel
from regtune.estimators.binding import Binding
from regtune.estimators.predictors import Predictor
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
        binding = Binding.of(self._plain_estimator(), X, y, sample_weight)
        name = f"{binding.unit.name}s"
        grid = binding.check_grid(self._given_grid(), name)
        shared = {key: value for key, value in vars(self).items() if key in _OPTIONS}
        shared["cv"] = type(self).cv if self.cv is None else self.cv
        candidates, winner = choose(
            binding, X, grid, Options(groups=groups, **shared | self._options())
        )
        tuning = Tuning._of(winner, self.rule)

        for stale in [key for key in vars(self) if key.endswith("_")]:
            delattr(self, stale)
        for key, value in vars(tuning.estimator).items():
            if key.endswith("_"):
                setattr(self, key, value)
        self.tuning_ = tuning
        setattr(self, f"{tuning.parameter}_", tuning.chosen)
        setattr(self, f"{name}_", tuning.grid.copy())
        self._adopt(candidates, winner)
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

    def _options(self) -> dict[str, Any]:
        """The `Options` that are not simply parameters of the same name."""
        return {}

    def _adopt(self, candidates: list[Candidate], winner: Candidate) -> None:
        """Set the attributes that scikit-learn's class of the same name has."""


_OPTIONS = {field.name for field in fields(TunedModel)} & {field.name for field in fields(Options)}


def check_ratios(ratios: Any, name: str) -> list[float]:
    if np.size(ratios) == 0:
        raise ValueError(f"{name} must hold at least one number.")
    return [check_number(ratio, name, 0, 1) for ratio in np.ravel(ratios).tolist()]


def aligned(candidates: list[Candidate]) -> list[tuple[Candidate, Indices]]:
    """With positions in each grid, as many as the longest has. A shorter one repeats its first."""
    count = max(len(each.grid.values) for each in candidates)
    return [(each, (np.arange(-count, 0) + len(each.grid.values)).clip(0)) for each in candidates]
