"""An estimator, or a pipeline that ends in one, bound to validated data.

This is where a path, a tuning or a study gets its `Model`, and where alpha or C becomes the
strength that the layers below work in.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import clone

from regtune.common.arrays import Floats, Indices, is_partitioned
from regtune.data import inputs
from regtune.data.rows import Data, Rows
from regtune.estimators import pipelines
from regtune.estimators.arguments import check_count
from regtune.estimators.base import PenalizedModel, StandIns
from regtune.estimators.columns import Columns
from regtune.estimators.convergence import warn_if_separated, warn_if_unconverged
from regtune.estimators.units import Unit
from regtune.model import Model
from regtune.selection import order
from regtune.selection.cv import make_splits
from regtune.selection.dependence import Dependence
from regtune.selection.folds import Folds, ModelOf, solvers_for
from regtune.selection.grids import FINE_COUNT, data_grid
from regtune.selection.scoring import Scorer, make_scorer
from regtune.selection.splits import Splits, as_seed
from regtune.solvers.control import halting
from regtune.solvers.leverage import degrees_of_freedom
from regtune.solvers.solution import Solution


@dataclass(frozen=True)
class Grid:
    """Values of alpha or C on the full data, strongest first, with their strengths."""

    values: Floats
    strengths: Floats
    is_from_data: bool


#: Given values, a count of values to make from the data, or None to let a search place them.
GridRequest: TypeAlias = Grid | int | None


@dataclass(frozen=True)
class Binding:
    #: It has seen the data, and lacks only its coefficients.
    estimator: Any
    model: Model
    #: All the rows, as the last step sees them.
    whole: Rows
    #: y and the weights of the rows as given, which splits refer to.
    rows: Data
    #: A pipeline's earlier steps, if there are any.
    source: pipelines.TransformedRows | None
    #: The columns that reach the last step.
    columns: Columns
    feature_names: Any = None
    #: The library that data frames come back in.
    library: str = "polars"

    @staticmethod
    def of(
        estimator: Any, X: Any, y: Any, sample_weight: Any, is_fold: bool = False, **by_row: Any
    ) -> "Binding":
        """`by_row` holds the further arguments of the estimator's `fit`, such as `offset`.

        Rows that are a fold of others may lack a column that a setting names.
        """
        check_tunable(pipelines.last_step(estimator))
        by_row = pipelines.last_step(estimator)._given(by_row)
        estimator = clone(estimator)
        final = pipelines.last_step(estimator)
        steps = pipelines.earlier_steps(estimator)
        if steps and is_partitioned(X, y, sample_weight):
            raise ValueError(
                "A Pipeline's earlier steps cannot be fitted on Dask collections. Transform X "
                "first; in place of StandardScaler, pass standardize=True."
            )
        if steps:
            rows = final._read_rows(inputs.count_rows(X), y, sample_weight, **by_row)
            final._check_targets(rows)
            source = pipelines.TransformedRows(steps, X, final._labels(rows.y), rows)
            whole, columns = source.fit(steps, rows.sample(), final)
            columns = replace(columns, is_fold=is_fold)
            model = final._model(whole, columns)
            names = columns.names
        else:
            model, whole = final._bind(X, y, sample_weight, **by_row)
            rows = whole.data
            source = None
            columns = final._columns
            names = getattr(final, "feature_names_in_", None)
        if isinstance(rows, Data):
            final._refuse_lone_outcome(rows)
        return Binding(
            estimator=estimator,
            model=model,
            whole=whole,
            rows=rows,
            source=source,
            columns=columns,
            feature_names=names,
            library=inputs.library_of(X),
        )

    @property
    def final(self) -> PenalizedModel:
        return pipelines.last_step(self.estimator)

    @property
    def unit(self) -> Unit:
        return self.final._unit

    @property
    def stand_ins(self) -> StandIns:
        return StandIns(self.final)

    @property
    def is_resampled(self) -> bool:
        """Whether a step makes up or drops training rows, so that `whole` is not `rows`."""
        return any(map(pipelines.is_sampler, pipelines.earlier_steps(self.estimator)))

    @property
    def fold_model(self) -> ModelOf | None:
        """None if each fold has `model`."""
        final = self.final
        by_column = final.penalty_factors, final.bounds, final.feature_groups
        may_differ = any(setting is not None for setting in by_column)
        if final._is_adaptive or final._estimates_loss or (may_differ and self.source is not None):
            return partial(_fold_model, final)
        return None

    def with_fixed_columns(self) -> Self:
        """With earlier steps that every fold takes as they were fitted to all the rows."""
        return replace(self, rows=self.whole.data, source=None)

    def with_parameters(self, parameters: Mapping[str, Any]) -> Self:
        """The same data and earlier steps, for other parameters of the last step."""
        final = copy.copy(self.final).set_params(**parameters)
        check_tunable(final)
        varied = replace(self, estimator=pipelines.ending_in(self.estimator, final))
        whole: Any = self.whole
        if isinstance(whole, Rows):
            final._check_targets(self.rows)
            return replace(varied, model=final._model(whole, self.columns))
        model = final._model()
        whole = whole.for_model(model)
        return replace(varied, model=model, whole=whole, rows=whole.data)

    def dependence(self, groups: Any, random_state: Any) -> Dependence:
        """From a public function's arguments. The package's own callers pass one as `groups`."""
        if isinstance(groups, Dependence):
            return groups
        seed = as_seed(random_state)
        whole = self.whole
        if isinstance(whole, Rows):
            groups = inputs.check_groups(groups, len(self.rows.weight))
        # Folds of classes are stratified, and those of groups are not runs of rows.
        are_runs = seed is None and groups is None and not self.rows.n_classes
        if are_runs and order.is_by_target(whole):
            seed = 0
        return Dependence(groups=groups, seed=seed)

    def splits(
        self, cv: Any, X: Any, dependence: Dependence, rows: Indices | None = None, repeats: int = 1
    ) -> Splits:
        """Of all the rows as given, or of some."""
        labels = self.final._labels(self.rows.y)
        return make_splits(cv, X, labels, self.rows, dependence, rows, repeats)

    def columns_have_seen_y(self) -> bool:
        """Whether the columns or their penalties were made with a look at the target."""
        if self.source is None:
            return self.final._is_adaptive
        return self.final._is_adaptive or self.source.depends_on_y(self.whole.data.X)

    def scorer(self, scoring: Any) -> Scorer:
        return make_scorer(scoring, self.model, self.rows.n_classes, self.stand_ins)

    def folds(self, splits: Splits, X: Any) -> Folds:
        transform = self.source.fold if self.source else None
        frame = X if hasattr(X, "columns") else None
        return Folds(self.whole, self.rows, splits, transform, self.fold_model, frame)

    def check_grid(self, grid: Any, name: str = "grid") -> int | Grid:
        """A count, for `make_grid` to fill in, or the given values in order."""
        if isinstance(grid, Integral):
            return check_count(grid, name)
        values = self.unit.check(grid, name)
        if values.ndim == 0:
            raise ValueError(f"{name} must be a count or a sequence of values; got {grid!r}.")
        return self.given_grid(values)

    def check_request(self, grid: Any, name: str = "grid") -> GridRequest:
        """The package's own callers may pass a `Grid`, which is free to grow if from the data."""
        return grid if grid is None or isinstance(grid, Grid) else self.check_grid(grid, name)

    def given_grid(self, values: Floats) -> Grid:
        strengths = self.strengths_of(values)
        order = np.argsort(-strengths, kind="stable")
        return Grid(values[order], strengths[order], is_from_data=False)

    def make_grid(
        self, grid: GridRequest, depth: float | None = None, may_add: bool = False
    ) -> Grid:
        if isinstance(grid, Grid):  # It may have been checked for rows of another total weight.
            return replace(self.given_grid(grid.values), is_from_data=grid.is_from_data)
        return self.grid_of(data_grid(self.model, self.whole, grid or FINE_COUNT, depth, may_add))

    def grid_of(self, strengths: Floats) -> Grid:
        values = self.unit.from_strength(strengths, self.whole.total_weight)
        return Grid(values, strengths, is_from_data=True)

    def strengths_of(self, values: Any) -> Floats:
        return self.unit.to_strength(values, self.whole.total_weight)

    def solve(self, strengths: Floats) -> Solution:
        with halting() as halt:
            return solvers_for(self.whole).solve_path(self.model, self.whole, strengths, halt)

    def fit_path(self, grid: Grid) -> Solution:
        """It warns of the fits that miss `tol`, which `solve` leaves to its caller."""
        path = self.solve(grid.strengths)
        warn_if_unconverged(self.model, self.unit, grid.values, path.gap, path.converged)
        warn_if_separated(self.model, self.whole)
        return path

    def degrees_of_freedom(self, solution: Solution, strengths: Floats) -> Any:
        model = self.model
        rows = self.whole
        if not isinstance(rows, Rows) and solution.df is None and model.l1_ratio < 1:
            rows = solvers_for(rows).condense(model, rows, rows.scales(model), strengths[-1])
            model = rows.model
        return degrees_of_freedom(model, rows, solution, strengths)

    def fitted(self, value: Any, fit: Solution) -> Any:
        """The estimator or pipeline, holding a solution of one point."""
        fit = self.final._completed(self.whole, fit)
        return pipelines.ending_in(self.estimator, self.final._holding(value, fit))


def _fold_model(final: PenalizedModel, train: Rows, names: Any, sources: Any) -> Model:
    names = final._column_names if names is None else names
    columns = Columns(train.data.n_features, names, sources, is_fold=True)
    # The estimator keeps what it estimates, and this one's estimates are those of all the rows.
    return copy.copy(final)._model(train, columns)


def check_tunable(estimator: Any) -> None:
    if not isinstance(estimator, PenalizedModel):
        kind = type(estimator)
        got = f"{kind.__module__.partition('.')[0]}'s {kind.__name__}"
        if isinstance(estimator, type):
            got = f"the class {estimator.__name__}, not an instance of it"
        raise ValueError(
            "estimator must be one of regtune's penalized estimators, such as Lasso or "
            f"LogisticRegression, or a Pipeline that ends in one; got {got}."
        )
    if getattr(estimator, "penalty", "") is None:
        raise ValueError("estimator has penalty=None, which leaves nothing to tune.")
