"""What every tuned twin does: tune its plain estimator, and take on the result."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import get_routing_for_object

from regtune.common.arrays import Indices
from regtune.data.inputs import WrongKindError
from regtune.estimators.arguments import check_number
from regtune.estimators.base import LinearModel, Penalized, PenalizedModel
from regtune.estimators.binding import Binding, GridRequest
from regtune.estimators.docstrings import documented
from regtune.estimators.predictors import Predictor
from regtune.selection.cv import is_count
from regtune.selection.dependence import DEFAULT_FOLDS
from regtune.tuning.candidate import Candidate, best_of_each_variant
from regtune.tuning.choice import choose
from regtune.tuning.options import Choices, Options
from regtune.tuning.result import Tuning
from regtune.tuning.variants import make_variants


@dataclass(eq=False, repr=False, kw_only=True)
class TunedModel(Choices, Penalized, Predictor):
    """A twin names its `_plain` estimator, and declares that one's own parameters and its grid.

    The grid is `alphas` or `Cs`. An `l1_ratio` may be a list, and is then tuned too.

    Parameters
    ----------
    alphas : int or sequence of float, optional
        Values to try, or how many to make from the data. By default regtune places them, as `tune`
        does.
    Cs : int or sequence of float, optional
        Values to try, or how many to make from the data. By default regtune places them, as `tune`
        does.
    l1_ratio : float or sequence of float, default={default}
        Several are compared on the same folds. The one with the best score wins, and `rule` then
        picks its alpha or C.

    Attributes
    ----------
    alpha_, alphas_ : float, and ndarray of shape (n_alphas,)
        The value chosen, and all those tried.
    C_, Cs_ : float, and ndarray of shape (n_Cs,)
        The value chosen, and all those tried.
    l1_ratio_ : float
        The ratio that won, which `tuning_` describes.
    tuning_ : Tuning
    """

    _plain: ClassVar[type[PenalizedModel]]

    @documented(like=LinearModel.fit)
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose the penalty by cross-validation, and fit all the data with it.

        Parameters
        ----------
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row, in the fits and in the scores.
        groups : array-like of shape (n_samples,), optional
            Rows of one group stay on one side of each split.
        **params
            Whatever else the plain estimator's ``fit`` takes for each row, such as ``trials`` or
            ``strata``; and metadata that the splitter or the scorer requests.
        """
        plain = self._plain_estimator()
        params = params | {"offset": offset}
        by_row = {name: params.pop(name, None) for name in {"offset", *plain._row_arguments}}
        bind = partial(Binding.of, X=X, y=y, sample_weight=sample_weight, **by_row)
        variants = make_variants(plain, self._vary(), bind)
        binding = variants[0].binding
        name = f"{binding.unit.name}s"
        grid = binding.check_request(self._given_grid(name), name)
        own = {key: getattr(self, key) for key in _parameters(Choices)}
        cv = self._default_cv(binding, grid) if self.cv is None else self.cv
        own |= self._routed(cv, X, y, groups, params)
        options = Options(**own | self._options())
        winner = choose(variants, X, grid, options)
        tuning = Tuning._of(winner)

        for stale in [key for key in vars(self) if key.endswith("_")]:
            delattr(self, stale)
        self._take_on(tuning.estimator)
        self.tuning_ = tuning
        setattr(self, f"{tuning.parameter}_", tuning.chosen)
        setattr(self, f"{name}_", tuning.grid.copy())
        for parameter, value in tuning.settings.items():
            setattr(self, f"{parameter}_", value)
        self._adopt(best_of_each_variant(winner.rivals), winner)
        return self

    def get_metadata_routing(self) -> Any:
        """Unless `set_fit_request` says otherwise, it requests what `cv` and `scoring` do."""
        request = super().get_metadata_routing()
        wanted = _requests(self.cv, "split") | _requests(self.scoring, "score")
        for name in {"groups", *wanted} - {"sample_weight"}:
            if request.fit.requests.get(name) is None:
                request.fit.add_request(param=name, alias=name in wanted)
        return request

    def _default_cv(self, binding: Binding, grid: GridRequest) -> Any:
        """What `cv=None` stands for."""
        return DEFAULT_FOLDS

    def _routed(self, cv: Any, X: Any, y: Any, groups: Any, params: Any) -> dict[str, Any]:
        """The options that carry the metadata to the splitter and to the scorer."""
        to_split = _requests(cv, "split")
        to_score = _requests(self.scoring, "score")
        for name in params.keys() - to_split.keys() - to_score.keys():
            raise WrongKindError(
                f"{type(self).__name__}.fit got {name!r}, which neither cv nor scoring requests. "
                "Passing metadata is only supported if enable_metadata_routing=True."
            )
        given = params if groups is None else params | {"groups": groups}
        is_for_scorer = "groups" in to_score.keys() - to_split.keys() and not is_count(cv)
        is_split_here = bool(to_split.keys() & params.keys())
        if is_split_here:
            cv = cv.split(X, y, **{to_split[k]: given[k] for k in to_split.keys() & given.keys()})
        return {
            "cv": cv,
            "groups": None if is_for_scorer or is_split_here else groups,
            "metadata": {to_score[k]: given[k] for k in to_score.keys() & given.keys()},
        }

    def _take_on(self, fitted: PenalizedModel) -> None:
        for key, value in vars(fitted).items():
            if key.endswith("_") or key in getattr(self, "_saved", ()):
                setattr(self, key, value)

    def _plain_estimator(self) -> PenalizedModel:
        shared = _parameters(self._plain) & _parameters(type(self)) - {"l1_ratio", "random_state"}
        return self._plain(**{name: getattr(self, name) for name in shared})

    def _given_grid(self, name: str) -> Any:
        return getattr(self, name)

    def _vary(self) -> dict[str, Any]:
        """What `tune` would take as `vary`."""
        if hasattr(self, "l1_ratio"):
            return {"l1_ratio": check_ratios(self.l1_ratio, "l1_ratio")}
        return {}

    def _options(self) -> dict[str, Any]:
        """The `Options` that are not simply parameters of the same name."""
        return {}

    def _adopt(self, candidates: list[Candidate], winner: Candidate) -> None:
        """Set the attributes that scikit-learn's class of the same name has."""


def _parameters(kind: Any) -> set[str]:
    return {field.name for field in fields(kind)}


def _requests(consumer: Any, method: str) -> dict[str, str]:
    """From the name under which `fit` gets each piece of metadata to the consumer's own for it."""
    if not hasattr(consumer, "get_metadata_routing"):
        return {}
    requests = getattr(getattr(get_routing_for_object(consumer), method, None), "requests", {})
    return {own if alias is True else alias: own for own, alias in requests.items() if alias}


def check_ratios(ratios: Any, name: str) -> list[float]:
    if np.size(ratios) == 0:
        raise ValueError(f"{name} must hold at least one number.")
    return [check_number(ratio, name, 0, 1) for ratio in np.ravel(ratios).tolist()]


def aligned(candidates: list[Candidate]) -> list[tuple[Candidate, Indices]]:
    """With positions in each grid, as many as the longest has. A shorter one repeats its first."""
    count = max(len(each.grid.values) for each in candidates)
    return [(each, (np.arange(-count, 0) + len(each.grid.values)).clip(0)) for each in candidates]
