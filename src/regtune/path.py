"""The regularization path: one model for each value of a grid."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regtune.arrays import Floats, Indices
from regtune.estimators import pipelines
from regtune.estimators.binding import Binding, Grid
from regtune.estimators.convergence import warn_if_unconverged, worst_gap
from regtune.estimators.inputs import check_features
from regtune.estimators.training import upgrade_path
from regtune.kernels.interrupts import interruptibly
from regtune.results import Result, format_table, read_only, spread_rows
from regtune.solvers.control import halting
from regtune.solvers.solution import Solution


@dataclass(frozen=True, eq=False, repr=False)
class Path(Result):
    """The fits along a grid, from the strongest penalty to the weakest.

    Attributes
    ----------
    parameter : {"alpha", "C"}
    grid : ndarray of shape (n_values,)
    coef, intercept : ndarray
        Entry k has the shape of the estimator's ``coef_`` and ``intercept_``.
    gap : ndarray of shape (n_values,)
        The relative duality gap of each fit.
    n_nonzero : ndarray of shape (n_values,)
        The number of columns in use, by any class or target.
    df : ndarray of shape (n_values,), or None
        For the squared loss, the effective degrees of freedom without the intercept, averaged
        over targets. It is NaN for a ridge too large to decompose, and for an elastic net where
        both the rows and the active columns exceed 1,000.
    feature_names : tuple of str, or None
    """

    parameter: str
    grid: Floats
    gap: Floats
    n_nonzero: Indices
    _df: Floats | Callable[[], Floats] | None = field(repr=False)
    _solution: Solution = field(repr=False)
    #: It has seen the data, and lacks only its coefficients.
    _estimator: Any = field(repr=False)
    _names: Any = field(repr=False)
    _library: str = "polars"

    @staticmethod
    def _of(binding: Binding, grid: Grid, solution: Solution) -> "Path":
        model, df = binding.model, None
        if model.family.is_quadratic:
            df = interruptibly(lambda: binding.degrees_of_freedom(solution, grid.strengths))
        used = solution.coef.any(axis=1).sum(axis=1)
        solution = replace(solution, dual=None)
        given = binding.estimator, binding.feature_names, binding.library
        return Path(binding.unit.name, grid.values, solution.gap, used, df, solution, *given)

    @property
    def _final(self) -> Any:
        return pipelines.last_step(self._estimator)

    @cached_property
    def coef(self) -> Floats:
        # On demand, because a wide L1 path is mostly zeros that the solution does not store.
        final, solution = self._final, self._solution
        everything = solution.coef_for(np.arange(final.n_features_in_))
        return read_only(final._shaped(everything, solution.intercept)[0])

    @property
    def df(self) -> Floats | None:
        df = self._df
        if callable(df):
            df = vars(self)["_df"] = read_only(interruptibly(df))
        return df

    @property
    def intercept(self) -> Floats:
        solution = self._solution
        return read_only(self._final._shaped(solution.coef, solution.intercept)[1])

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        names = self._names
        return None if names is None else tuple(map(str, names))

    def estimator(self, k: int) -> Any:
        """The fitted estimator, or the whole pipeline, at ``grid[k]``."""
        final = self._final._holding(float(self.grid[k]), self._solution[[k]])
        return pipelines.ending_in(self._estimator, final)

    def predict(self, X: Any) -> Any:
        """The predictions at every value: entry k is ``estimator(k).predict(X)``."""
        final = pipelines.last_step(self.estimator(0))
        X = pipelines.transform(pipelines.earlier_steps(self._estimator), X)
        return final._predict_from(self._solution.decide(check_features(X, final)).swapaxes(0, 1))

    def plot(self, ax: Any = None) -> Any:
        """Draw the coefficients against the grid, and return the Matplotlib axes."""
        from regtune.plot import coefficient_path

        return coefficient_path(self, ax=ax)

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached `coef`, or the training columns that `df` may still be waiting on."""
        stored = {name: value for name, value in vars(self).items() if name != "coef"}
        return stored | {"_df": self.df}

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(upgrade_path(state))

    def __repr__(self) -> str:
        rows = spread_rows(len(self.grid))
        columns = {"k": rows, self.parameter: self.grid[rows], "nonzero": self.n_nonzero[rows]}
        if self.df is not None:
            columns["df"] = self.df[rows]
        name = type(self._final).__name__
        title = f"Path of {name}: {len(self.grid)} values, worst gap {worst_gap(self.gap):.1e}"
        return format_table(title, columns)


def fit_path(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    grid: int | ArrayLike = 100,
    sample_weight: ArrayLike | None = None,
) -> Path:
    """Fit a model at every value of a grid, each fit starting from the one before.

    Parameters
    ----------
    estimator : estimator, or a Pipeline that ends in one
        It is left unchanged, and its own ``alpha`` or ``C`` is ignored.
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        Or whatever the pipeline accepts.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
    grid : int or sequence of float, default=100
        Values of ``alpha`` or ``C`` in any order, or how many to make from the data.
    sample_weight : array-like of shape (n_samples,), optional

    Returns
    -------
    Path

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from regtune import Lasso
    >>> path = fit_path(Lasso(), *load_diabetes(return_X_y=True), grid=[0.01, 1, 0.1])
    >>> path.grid, path.n_nonzero
    (array([1.  , 0.1 , 0.01]), array([ 3,  7, 10]))
    """
    binding = Binding.of(estimator, X, y, sample_weight)
    points = binding.make_grid(binding.check_grid(grid))
    with halting() as halt:
        solution = binding.solve(points.strengths, halt)
    warn_if_unconverged(
        binding.model, binding.unit, points.values, solution.gap, solution.converged
    )
    return Path._of(binding, points, solution)
