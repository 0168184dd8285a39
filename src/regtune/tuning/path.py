"""The regularization path: one model for each value of a grid."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regtune.common.arrays import Floats, Indices
from regtune.common.results import (
    Result,
    Summary,
    Table,
    column_names,
    make_frame,
    read_only,
    spread_rows,
)
from regtune.common.stored import State
from regtune.data.inputs import check_features
from regtune.estimators import pipelines
from regtune.estimators.binding import Binding, Grid
from regtune.estimators.convergence import worst_gap
from regtune.estimators.deviance import deviance_explained
from regtune.kernels.interrupts import interruptibly
from regtune.solvers.solution import Solution


class WrongIndexError(ValueError, IndexError):
    """Bad input is always a ValueError, and callers may expect an IndexError of a bad index."""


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
        over targets. It is NaN for a grouped penalty, for a ridge too large to decompose, and for
        an elastic net where both the rows and the active columns exceed 1,000.
    deviance_explained : ndarray of shape (n_values,), or None
        On the training rows, as a share of the deviance that the intercept and offset leave.
        For the squared loss it is R². On Dask, other losses have None.
    feature_names : tuple of str, or None
        Of the columns that reach the estimator.
    column_sd : ndarray of shape (n_features,)
        Their weighted standard deviations.
    standardize : bool
    classes : ndarray of shape (n_classes,), or None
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
    column_sd: Floats | None = None
    deviance_explained: Floats | None = None

    @staticmethod
    def _of(binding: Binding, grid: Grid, solution: Solution) -> "Path":
        model = binding.model
        df = None
        if model.family.is_quadratic:
            measure = partial(binding.degrees_of_freedom, solution, grid.strengths)
            is_instant = model.l1_ratio == 1 or solution.df is not None
            df = measure() if is_instant else interruptibly(measure)
        used = solution.coef.any(axis=1).sum(axis=1)
        solution = binding.final._completed(binding.whole, replace(solution, dual=None))
        sd = np.sqrt(binding.whole.mean_and_variance()[1])
        explained = deviance_explained(model, binding.whole, solution)
        given = binding.estimator, binding.feature_names, binding.library, sd, explained
        return Path(binding.unit.name, grid.values, solution.gap, used, df, solution, *given)

    @property
    def _final(self) -> Any:
        return pipelines.last_step(self._estimator)

    @cached_property
    def coef(self) -> Floats:
        # On demand, because a wide L1 path is mostly zeros that the solution does not store.
        final = self._final
        solution = self._solution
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

    @property
    def classes(self) -> Any:
        return getattr(self._final, "classes_", None)

    @property
    def standardize(self) -> bool:
        return bool(self._final.standardize)

    def estimator(self, k: int) -> Any:
        """The fitted estimator, or the whole pipeline, at ``grid[k]``."""
        if not isinstance(k, Integral):
            raise WrongIndexError(
                f"k must be an index into the grid; got {k!r}. "
                f"For a value of {self.parameter}, use at(value)."
            )
        return self._holding(self.grid[k], self._solution[[k]])

    def at(self, value: float) -> Any:
        """The fitted estimator, or the whole pipeline, at any ``alpha`` or ``C`` within the grid.

        Between two values of the grid the coefficients are interpolated, linearly in alpha or
        1 / C, and ``gap_`` is NaN.
        """
        k, share = self._final._unit.locate(value, self.grid)
        if share == 0:
            return self.estimator(k)
        between = {
            name: np.tensordot([[share, 1 - share]], values[[k - 1, k]], axes=1)
            for name in ("coef", "intercept", "nuisance")
            if (values := getattr(self._solution, name)) is not None
        }
        return self._holding(value, replace(self._solution[[k]], gap=np.array([np.nan]), **between))

    def _holding(self, value: float, fit: Solution) -> Any:
        return pipelines.ending_in(self._estimator, self._final._holding(float(value), fit))

    def coefficients(self, value: float) -> Any:
        """A data frame of the coefficients at an ``alpha`` or ``C``, largest effect first.

        Its columns are ``feature``, ``class`` (or the number of the target; empty if there is only
        one), ``coefficient`` and ``effect_per_sd``, which is the coefficient times `column_sd`.
        """
        return self._coefficients_of(self.at(value))

    def _coefficients_of(self, fitted: Any) -> Any:
        coef = np.atleast_2d(pipelines.last_step(fitted).coef_)
        effect = coef * (np.nan if self.column_sd is None else self.column_sd)
        order = np.lexsort((-np.abs(coef).ravel(), -np.abs(effect).ravel()))
        output, column = np.unravel_index(order, coef.shape)
        targets = np.arange(len(coef)) if len(coef) > 1 else np.array([None])
        table = {
            "feature": column_names(self.feature_names, coef.shape[1])[column],
            "class": (targets if self.classes is None else self.classes[-len(coef) :])[output],
            "coefficient": coef[output, column],
            "effect_per_sd": effect[output, column],
        }
        return make_frame(table, self._library)

    def predict(self, X: Any, *, offset: ArrayLike | None = None) -> Any:
        """The predictions at every value: entry k is ``estimator(k).predict(X)``."""
        final, f = self._decide(X, offset)
        return final._predict_from(f)

    def predict_proba(self, X: Any, *, offset: ArrayLike | None = None) -> Floats:
        """For logistic regression, probabilities of shape (n_values, n_samples, n_classes)."""
        if not hasattr(self._final, "predict_proba"):
            raise ValueError(f"{type(self._final).__name__} gives no probabilities.")
        return self._final._proba_from(self._decide(X, offset)[1])

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        **by_row: Any,
    ) -> Floats:
        """The scores at every value: entry k is ``estimator(k).score(X, y, ...)``."""
        final, f = self._decide(X, offset)
        by_row = final._given(by_row)
        return np.array([final._score_from(each, y, sample_weight, offset, **by_row) for each in f])

    def _decide(self, X: Any, offset: Any) -> tuple[Any, Floats]:
        """A fitted last step, and the linear predictions as (grid, rows, outputs)."""
        final = pipelines.last_step(self.estimator(0))
        X = pipelines.transform(pipelines.earlier_steps(self._estimator), X)
        f = self._solution.decide(check_features(X, final)).swapaxes(0, 1)
        return final, final._with_offset(final._widen(f), offset)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the coefficients against the grid, and return the Matplotlib axes.

        The options are those of `regtune.plot.coefficient_path`.
        """
        from regtune.plot import coefficient_path

        return coefficient_path(self, ax=ax, **options)

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached `coef`, or the training columns that `df` may still be waiting on."""
        state = super().__getstate__() | {"_df": self.df}
        state.pop("coef", None)
        return state

    def _from_version_1(self, state: State) -> State:
        if template := state.pop("_template", None):  # 0.1 kept these two in one object.
            state |= {"_estimator": template.estimator, "_names": template.feature_names}
        return state

    def _columns(self) -> Table:
        columns = {self.parameter: self.grid, "nonzero": self.n_nonzero, "df": self.df}
        columns["deviance_explained"] = self.deviance_explained
        known = {name: values for name, values in columns.items() if values is not None}
        return known | {"gap": self.gap}

    def _summary(self) -> Summary:
        rows = spread_rows(len(self.grid))
        name = type(self._final).__name__
        shown = {key: np.take(each, rows) for key, each in self._columns().items() if key != "gap"}
        title = f"Path of {name}: {len(self.grid)} values, worst gap {worst_gap(self.gap):.1e}"
        return Summary(title, {"k": rows} | shown)


def fit_path(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    grid: int | ArrayLike = 100,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    strata: ArrayLike | None = None,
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
        A weight of k counts as k copies of the row.
    offset, trials, strata : array-like, optional
        As for the estimator's ``fit``, if it takes them.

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
    binding = Binding.of(
        estimator, X, y, sample_weight, offset=offset, trials=trials, strata=strata
    )
    points = binding.make_grid(binding.check_grid(grid))
    return Path._of(binding, points, binding.fit_path(points))
