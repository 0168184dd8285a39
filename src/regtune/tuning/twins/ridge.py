"""Tuned ridge regression and classification, by leave-one-out unless told otherwise."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regtune.data.rows import Rows
from regtune.estimators.arguments import check_flag
from regtune.estimators.binding import Binding, GridRequest
from regtune.estimators.classification import RidgeClassifier
from regtune.estimators.docstrings import estimator_class
from regtune.estimators.predictors import MultilabelClassifier, Regressor
from regtune.estimators.regression import Ridge
from regtune.estimators.switches import RidgeCVSwitches
from regtune.selection import leave_one_out
from regtune.tuning.candidate import Candidate
from regtune.tuning.twins.base import TunedModel


@dataclass(eq=False, repr=False)
class _TunedRidge(TunedModel):
    """What the two share.

    Parameters
    ----------
    cv : optional
        As for `tune`. By default "loo" where one decomposition is the cheaper way, and else 5: on
        large sparse data, with `positive` or `bounds`, and on Dask. Given `alphas` get "loo" as
        far as it is within reach, and beyond that folds and a warning.
    store_cv_results : bool, default=False
        Keep `cv_results_`. It needs leave-one-out in closed form, or GCV.

    Attributes
    ----------
    alpha_, best_score_ : float
        The chosen value and its tuning score; under `alpha_per_target`, arrays by target.
    alphas_ : ndarray of shape (n_alphas,)
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        Weighted squared leave-one-out errors or, if `scoring` is set, the predictions.
    """

    alphas: int | ArrayLike | None = None
    _: KW_ONLY
    cv: Any = None
    store_cv_results: bool = False

    def _default_cv(self, binding: Binding, grid: GridRequest) -> Any:
        rows = binding.whole
        if not isinstance(rows, Rows):
            return super()._default_cv(binding, grid)
        is_asked_for = self.store_cv_results or grid is not None
        if is_asked_for or leave_one_out.is_cheap(binding.model, rows):
            return "loo"
        return super()._default_cv(binding, grid)

    def _given_grid(self, name: str) -> Any:
        # scikit-learn reads a lone float as a grid of one value.
        return [self.alphas] if isinstance(self.alphas, float | np.floating) else self.alphas

    def _options(self) -> dict[str, Any]:
        return {"store_cv_results": self.store_cv_results}

    def _adopt(self, candidates: list[Candidate], winner: Candidate) -> None:
        self.best_score_: Any = float(winner.curve.mean[winner.curve.index(winner.options.rule)])
        if self.store_cv_results:
            self.cv_results_ = self._cv_results(winner)

    def _cv_results(self, winner: Candidate) -> Any:
        """Weighted squared errors, or with `scoring` predictions, by row and alpha as given."""
        sample = winner.binding.whole
        results = winner.curve.predictions
        assert results is not None
        if self.scoring is None:
            errors = sample.data.targets(sample.rows)[:, None] - results
            results = sample.weight[:, None, None] * errors**2
        if not isinstance(self.alphas, Real | None):
            results = results[:, np.searchsorted(-winner.grid.values, -np.asarray(self.alphas))]
        every_row = np.zeros((len(sample.data.weight), *results.shape[:0:-1]))
        every_row[sample.rows] = results.swapaxes(1, 2)
        is_flat = getattr(winner.binding.final, "_is_flat", False)
        return every_row[:, 0] if is_flat else every_row


@estimator_class
class RidgeCV(RidgeCVSwitches, Regressor, _TunedRidge):
    """`Ridge`, with alpha chosen by exact leave-one-out, or by folds on large data.

    Parameters
    ----------
    alpha_per_target : bool, default=False
        Choose an alpha for each target. `tuning_` still describes their average.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> RidgeCV(alphas=[1e-3, 1e-2, 1e-1, 1]).fit(*load_diabetes(return_X_y=True)).alpha_
    0.01
    """

    _plain = Ridge

    _: KW_ONLY
    alpha_per_target: bool = False

    def _options(self) -> dict[str, Any]:
        by_target = check_flag(self.alpha_per_target, "alpha_per_target")
        return super()._options() | {"by_target": by_target}

    def _adopt(self, candidates: list[Candidate], winner: Candidate) -> None:
        super()._adopt(candidates, winner)
        if winner.curve.by_target is None or self.coef_.ndim == 1:
            return
        means, errors = winner.curve.by_target.swapaxes(1, 2)
        curves = (
            replace(winner.curve, means=m[None], errors=e[None])
            for m, e in zip(means, errors, strict=True)
        )
        points = np.array([curve.index(winner.options.rule) for curve in curves])
        self.alpha_ = winner.grid.values[points]
        self.best_score_ = means[np.arange(len(points)), points]
        fit = winner.binding.fitted(self.alpha_, winner.curve.path.by_output(points))
        self.coef_ = fit.coef_
        self.intercept_ = fit.intercept_
        self.gap_ = fit.gap_


@estimator_class
class RidgeClassifierCV(MultilabelClassifier, _TunedRidge):
    """`RidgeClassifier`, with alpha chosen by exact leave-one-out, or by folds on large data.

    Parameters
    ----------
    scoring : str, scorer or a list of them, optional
        By default the squared error on targets of ±1.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> round(RidgeClassifierCV().fit(X, y).score(X, y), 2)
    0.96
    """

    _plain = RidgeClassifier
