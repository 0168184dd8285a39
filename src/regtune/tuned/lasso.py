"""Tuned lasso and elastic net."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from regtune.choosing import Candidate
from regtune.estimators.arguments import check_number
from regtune.estimators.docstrings import documented
from regtune.estimators.multitask import MultiTaskElasticNet, MultiTaskLasso
from regtune.estimators.predictors import Regressor
from regtune.estimators.regression import ElasticNet, Lasso
from regtune.estimators.switches import LassoSwitches
from regtune.tuned.base import TunedModel, aligned


@dataclass(eq=False, repr=False)
class _TunedLasso(LassoSwitches, Regressor, TunedModel):
    """What the two share.

    Parameters
    ----------
    alphas : int or sequence of float, default=100
        Values to try, or how many to make from the data.
    eps : float, default=1e-3
        A grid from the data first runs down to this share of the alpha that empties the model.
        By default it goes on from there if columns in small units are still out of reach.
    """

    alphas: int | ArrayLike | None = 100
    _: KW_ONLY
    eps: float = 1e-3

    def _given_grid(self, name: str) -> Any:
        return 100 if self.alphas is None else self.alphas

    def _options(self) -> dict[str, Any]:
        depth = check_number(self.eps, "eps", 1e-100, 1)
        return super()._options() | {"depth": None if depth == _TunedLasso.eps else depth}

    def _adopt(self, candidates: list[Candidate], winner: Candidate) -> None:
        if self.coef_.ndim == 1:  # Also for a y of one column.
            self.intercept_ = np.ravel(self.intercept_)[0]
        grids = np.array([each.grid.values[k] for each, k in aligned(candidates)])
        if len(grids) > 1 and (winner.grid.is_from_data or (grids != grids[0]).any()):
            self.alphas_ = grids
        if self.tuning_.scoring == "neg_mean_squared_error":
            errors = np.array([-each.curve.scores.T[k] for each, k in aligned(candidates)])
            self.mse_path_ = errors[0] if len(errors) == 1 else errors


@documented
@dataclass(eq=False, repr=False)
class LassoCV(_TunedLasso):
    """`Lasso`, with alpha chosen by cross-validation.

    Parameters
    ----------
    alphas : int or sequence of float, default=100
        Values to try, or how many to make from the data.

    Attributes
    ----------
    alpha_ : float
    alphas_ : ndarray of shape (n_alphas,)
    mse_path_ : ndarray of shape (n_alphas, n_splits)
        Present when the score is the squared error, as it is by default.
    tuning_ : Tuning
    coef_, intercept_, gap_, dual_gap_, n_iter_
        As for `Lasso`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = LassoCV().fit(*load_diabetes(return_X_y=True))
    >>> round(model.alpha_, 4), model.mse_path_.shape
    (0.0038, (100, 5))
    """

    _plain = Lasso
    path = staticmethod(partial(ElasticNet.path, l1_ratio=1.0))


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(_TunedLasso):
    """`ElasticNet`, with alpha, and `l1_ratio` from a list, chosen by cross-validation.

    Parameters
    ----------
    l1_ratio : float or sequence of float, default=0.5
        Several are compared on the same folds. The one with the best score wins, and `rule` then
        picks its alpha.

    Attributes
    ----------
    l1_ratio_ : float
    alphas_, mse_path_
        With several ratios they gain a first axis; `alphas_` only if made from the data.
    tuning_ : Tuning
        Of the winning ratio.
    others
        As for `LassoCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> ElasticNetCV(l1_ratio=[0.1, 0.9, 1]).fit(*load_diabetes(return_X_y=True)).l1_ratio_
    1.0
    """

    _plain = ElasticNet
    path = staticmethod(ElasticNet.path)

    l1_ratio: float | ArrayLike = 0.5


class _MultiTask:
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.target_tags.single_output = False
        return tags


@documented
@dataclass(eq=False, repr=False)
class MultiTaskLassoCV(_MultiTask, LassoCV):
    """`MultiTaskLasso`, with alpha chosen by cross-validation, and the attributes of `LassoCV`."""

    _plain = MultiTaskLasso


@documented
@dataclass(eq=False, repr=False)
class MultiTaskElasticNetCV(_MultiTask, ElasticNetCV):
    """`MultiTaskElasticNet`, tuned as `ElasticNetCV` is, and with the same attributes."""

    _plain = MultiTaskElasticNet
