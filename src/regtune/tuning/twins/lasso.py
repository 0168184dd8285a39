"""Tuned lasso and elastic net."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regtune.estimators.arguments import check_number
from regtune.estimators.docstrings import estimator_class
from regtune.estimators.multitask import MultiTaskElasticNet, MultiTaskLasso, MultiTaskRegressor
from regtune.estimators.predictors import Regressor
from regtune.estimators.regression import ElasticNet, Lasso
from regtune.estimators.switches import LassoSwitches
from regtune.tuning.candidate import Candidate
from regtune.tuning.twins.base import TunedModel, aligned


@dataclass(eq=False, repr=False)
class _TunedLasso(LassoSwitches, Regressor, TunedModel):
    """What the two share.

    Parameters
    ----------
    eps : float, default=1e-3
        A grid from the data first runs down to this share of the alpha that empties the model.
        By default it goes on from there if columns in small units are still out of reach.
    """

    alphas: int | ArrayLike | None = None
    _: KW_ONLY
    eps: float = 1e-3

    def _options(self) -> dict[str, Any]:
        depth = check_number(self.eps, "eps", 1e-100, 1)
        return {"depth": None if depth == _TunedLasso.eps else depth}

    def _adopt(self, candidates: list[Candidate], winner: Candidate) -> None:
        if self.coef_.ndim == 1:  # Also for a y of one column.
            self.intercept_ = np.ravel(self.intercept_)[0]
        grids = np.array([each.grid.values[k] for each, k in aligned(candidates)])
        if len(grids) > 1 and (winner.grid.is_from_data or (grids != grids[0]).any()):
            self.alphas_ = grids
        if self.tuning_.scoring == "neg_mean_squared_error":
            errors = np.array([-each.curve.scores.T[k] for each, k in aligned(candidates)])
            self.mse_path_ = errors[0] if len(errors) == 1 else errors


@estimator_class
class LassoCV(_TunedLasso):
    """`Lasso`, with alpha chosen by cross-validation.

    Attributes
    ----------
    mse_path_ : ndarray of shape (n_alphas, n_splits)
        Present when the score is the squared error, as it is by default.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = LassoCV().fit(*load_diabetes(return_X_y=True))
    >>> round(model.alpha_, 4), model.mse_path_.shape
    (0.0038, (100, 5))
    """

    _plain = Lasso
    path = staticmethod(partial(ElasticNet.path, l1_ratio=1.0))


@estimator_class
class ElasticNetCV(_TunedLasso):
    """`ElasticNet`, with alpha, and `l1_ratio` from a list, chosen by cross-validation.

    Attributes
    ----------
    alpha_, alphas_, mse_path_
        As for `LassoCV`. With several ratios the last two gain a first axis; `alphas_` only if made
        from the data.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> ElasticNetCV(l1_ratio=[0.1, 0.9, 1]).fit(*load_diabetes(return_X_y=True)).l1_ratio_
    1.0
    """

    _plain = ElasticNet
    path = staticmethod(ElasticNet.path)

    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.5


@estimator_class
class MultiTaskLassoCV(MultiTaskRegressor, LassoCV):
    """`MultiTaskLasso`, with alpha chosen by cross-validation."""

    _plain = MultiTaskLasso


@estimator_class
class MultiTaskElasticNetCV(MultiTaskRegressor, ElasticNetCV):
    """`MultiTaskElasticNet`, tuned as `ElasticNetCV` is."""

    _plain = MultiTaskElasticNet
