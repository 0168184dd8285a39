"""Least squares, ridge, lasso and elastic net."""

from dataclasses import field
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import metadata_routing

from regtune.common.arrays import Floats
from regtune.data.rows import Data, Rows
from regtune.estimators import units
from regtune.estimators.arguments import check_count, check_number
from regtune.estimators.base import LinearModel, PenalizedModel
from regtune.estimators.binding import Binding
from regtune.estimators.convergence import warn_if_unconverged
from regtune.estimators.docstrings import estimator_class
from regtune.estimators.inference import Inference, Uncertainty
from regtune.estimators.predictors import Regressor
from regtune.estimators.switches import LassoSwitches, LeastSquaresSwitches, RidgeSwitches
from regtune.kernels.interrupts import interruptibly
from regtune.model import Model
from regtune.solvers.direct.least_squares import LeastSquares, qr_least_squares
from regtune.solvers.dispatch import solve_path
from regtune.solvers.plan import factorizations
from regtune.solvers.solution import Solution


@estimator_class
class LinearRegression(LeastSquaresSwitches, Regressor, LinearModel):
    """Least squares by pivoted QR: minimizes Σ w (y − Xβ − b)².

    Where the columns are dependent, β is the solution of least norm. The rank does not depend on
    the columns' units.

    Parameters
    ----------
    standardize : bool, default=False
        Measure that norm on columns scaled to unit variance.
    tol, max_iter : float and int, default=1e-6 and 1000
        Used only for sparse X with too many columns to factor.

    Attributes
    ----------
    rank_ : int
    singular_ : ndarray
        The rank and singular values of X, weighted and centred; absent if X was not factored.
    gap_ : float
        0, or NaN if X was not factored.

    Examples
    --------
    >>> model = LinearRegression().fit([[1, 1], [2, 2], [4, 4]], [3, 5, 9])
    >>> model.coef_.round(6), model.rank_
    (array([1., 1.]), 1)
    """

    _uncertainty = None

    def _inference(self, weights: str) -> Inference:
        if self._uncertainty is None:
            raise ValueError(
                "summary needs a fit by QR in memory. It is not supported with positive=True, for "
                "sparse X too wide to factor, on Dask, or after load."
            )
        return self._uncertainty.infer(self, weights)

    def _read(self, X: Any, *arguments: Any, **by_row: Any) -> Data:
        self._uncertainty = None
        return super()._read(X, *arguments, **by_row)

    def _solve(self, model: Model, rows: Any, halt: Any) -> Solution:
        for name in ("rank_", "singular_"):
            self.__dict__.pop(name, None)
        if not isinstance(rows, Rows):  # On Dask, one pass merges the partitions' factors.
            factored = LeastSquares(rows.triangle(), rows.scales(model))
            self._adopt_root(factored.root, rows.triangle().n_rows)
            return factored.solve(model.positive)
        if not factorizations(rows).of_rows:
            fit = solve_path(model, rows, np.zeros(1), halt)
            warn_if_unconverged(model, units.RIDGE_ALPHA, np.zeros(1), fit.gap, fit.converged)
            return fit
        fit, root = interruptibly(lambda: qr_least_squares(model, rows, rows.scales(model)))
        self._adopt_root(root, len(rows.rows))
        if not model.positive:
            self._uncertainty = Uncertainty.of(fit, root, rows, model.fit_intercept)
        return fit

    def _adopt_root(self, root: Floats, n_rows: int) -> None:
        self.rank_ = len(root)
        self.singular_ = np.zeros(min(n_rows, root.shape[1]))
        self.singular_[: len(root)] = np.linalg.svd(root, compute_uv=False)

    def _has_flat_coef(self, n_outputs: int) -> bool:
        return self._is_flat


@estimator_class
class Ridge(RidgeSwitches, Regressor, PenalizedModel):
    """Ridge regression: minimizes Σ w (y − Xβ − b)² + alpha ‖β‖².

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        At least 0.

    Attributes
    ----------
    gap_ : float
        The objective is within this share of its minimum; 0 after a direct solve.
    n_iter_ : ndarray of shape (n_targets,)

    Examples
    --------
    >>> Ridge(alpha=2.0).fit([[-1], [1]], [-1, 1]).coef_.round(6)
    array([0.5])
    """

    _unit = units.RIDGE_ALPHA

    alpha: float | ArrayLike = 1.0

    def _adopt(self, fit: Solution) -> None:
        super()._adopt(fit)
        self.n_iter_ = np.full(fit.coef.shape[1], self.n_iter_)
        self.solver_ = "auto"


@estimator_class
class ElasticNet(LassoSwitches, Regressor, PenalizedModel):
    """Elastic net: minimizes Σ w (y − Xβ − b)² / 2W + alpha (ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2).

    W is the sum of the weights. Several targets are fitted independently.

    Attributes
    ----------
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
    gap_ : float
        The objective is within this share of its minimum.
    dual_gap_ : float or ndarray of shape (n_targets,)
        The same bound in the objective's own units: `gap_` times the empty model's objective.
    n_iter_ : int, or a list with one for each target

    Examples
    --------
    >>> ElasticNet(alpha=1.0, l1_ratio=0.5).fit([[-1], [1]], [-2, 2]).coef_.round(6)
    array([1.])
    """

    _unit = units.LASSO_ALPHA
    __metadata_request__fit: ClassVar = {"check_input": metadata_routing.UNUSED}

    alpha: float = 1.0
    l1_ratio: float = 0.5

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fit the model, as `Ridge.fit` does. Input is always checked."""
        return self._fit(X, y, sample_weight, offset=offset)

    @staticmethod
    def path(
        X: ArrayLike,
        y: ArrayLike,
        *,
        l1_ratio: float = 0.5,
        eps: float = 1e-3,
        alphas: int | ArrayLike | None = None,
        return_n_iter: bool = False,
        **options: Any,
    ) -> tuple[Any, ...]:
        """The path of one target without an intercept, as scikit-learn's ``enet_path`` gives it.

        As there, `l1_ratio` is 0.5 by default, also on `Lasso`, but 1 on `LassoCV`. The options are
        ``n_alphas`` and the parameters of `ElasticNet`. `fit_path` does more.

        Returns
        -------
        alphas : ndarray of shape (n_alphas,)
        coefs : ndarray of shape (n_features, n_alphas)
        dual_gaps : ndarray of shape (n_alphas,)
        n_iters : list of int
            Only with `return_n_iter`.
        """
        for hint in ("Xy", "coef_init", "check_input"):  # They only spare scikit-learn some work.
            options.pop(hint, None)
        count = options.pop("n_alphas", 100)
        net = ElasticNet(l1_ratio=l1_ratio, fit_intercept=False, **options)
        binding = Binding.of(net, X, y, None)
        if not binding.final._is_flat:
            raise ValueError("y must be a vector. For several targets, use fit_path.")
        alphas = count if alphas is None else alphas
        if isinstance(alphas, Integral):
            depth = check_number(eps, "eps", 1e-100, 1)
            grid = binding.make_grid(check_count(alphas, "alphas"), depth)
        else:
            grid = binding.given_grid(binding.unit.check(alphas, "alphas").ravel())
        fit = binding.fit_path(grid)
        final = binding.final
        coefs = fit.coef_for(np.arange(final.n_features_in_))[:, 0].T
        path = grid.values, coefs, fit.gap * final._null_objective
        return (*path, fit.n_iter.tolist()) if return_n_iter else path

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_matrix(self.coef_)

    def _read_rows(self, *arguments: Any, **by_row: Any) -> Data:
        data = super()._read_rows(*arguments, **by_row)
        y = data.y if data.offset is None else data.y - data.offset
        share = data.weight / data.weight.sum()
        self._null_objective = share @ (y - share @ y if self.fit_intercept else y) ** 2 / 2
        return data

    def _adopt(self, fit: Solution) -> None:
        super()._adopt(fit)
        self.dual_gap_: Any = self.gap_ * self._null_objective
        if self.coef_.ndim == 1:
            self.dual_gap_ = float(self.dual_gap_[0])
        else:
            self.n_iter_ = [self.n_iter_] * len(self.coef_)


@estimator_class
class Lasso(ElasticNet):
    """The lasso: minimizes Σ w (y − Xβ − b)² / 2W + alpha ‖β‖₁.

    W is the sum of the weights. It is `ElasticNet` with ``l1_ratio=1``.

    Examples
    --------
    >>> Lasso(alpha=0.5).fit([[-1, 0.1], [1, -0.1]], [-2, 2]).coef_.round(6)
    array([1.5, 0. ])
    """

    l1_ratio: float = field(default=1.0, init=False)
