"""An estimator, or a pipeline that ends in one, bound to validated data."""

import copy
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from regtune.arrays import Floats, Mask
from regtune.dask_hooks import is_partitioned, on_dask
from regtune.data.rows import Data, Rows
from regtune.estimators import inputs, pipelines
from regtune.estimators.arguments import check_count
from regtune.estimators.base import PenalizedModel
from regtune.estimators.units import Unit
from regtune.model import Model
from regtune.selection.folds import SharedRows, Source
from regtune.selection.grids import data_grid
from regtune.selection.scoring import Scorer, make_scorer
from regtune.solvers.direct.leverage import degrees_of_freedom
from regtune.solvers.dispatch import solve_path
from regtune.solvers.solution import Solution


@dataclass(frozen=True)
class Template:
    """An estimator or pipeline that has seen the data, and lacks only its coefficients."""

    estimator: Any
    feature_names: Any = None

    @property
    def final(self) -> PenalizedModel:
        return pipelines.last_step(self.estimator)

    def fitted(self, value: Any, fit: Solution) -> Any:
        """A copy that holds the given solution of one point."""
        final = copy.deepcopy(self.final)
        final._set_value(value)
        final._adopt(fit)
        return pipelines.ending_in(self.estimator, final)

    def stand_in(self, coef: Floats, intercept: Floats) -> PenalizedModel:
        """The last step alone, for a scorer to call on columns that are already transformed."""
        final = copy.copy(self.final)
        final.__dict__.pop("feature_names_in_", None)
        final.n_features_in_ = coef.shape[1]
        final._adopt(Solution.exact(coef[None], intercept[None]))
        return final

    def labels(self, y: Any) -> Any:
        return self.final._labels(y)


@dataclass(frozen=True)
class Grid:
    """Values of alpha or C on the full data, strongest first, with their strengths."""

    values: Floats
    strengths: Floats
    is_from_data: bool


@dataclass(frozen=True)
class Training:
    template: Template
    model: Model
    #: All the rows, as the last step sees them.
    whole: Rows
    #: y and the weights of the rows as given, which splits refer to.
    rows: Data
    source: Source

    @staticmethod
    def of(estimator: Any, X: Any, y: Any, sample_weight: Any) -> "Training":
        _check_tunable(pipelines.last_step(estimator))
        if is_partitioned(X, y, sample_weight):
            return on_dask().PartitionedTraining.of(estimator, X, y, sample_weight)
        estimator = clone(estimator)
        final, steps = pipelines.last_step(estimator), pipelines.earlier_steps(estimator)
        if not steps:
            data = final._read(X, y, sample_weight)
            template = Template(estimator, getattr(final, "feature_names_in_", None))
            return Training(template, final._model(), data.sample(), data, SharedRows(data))

        n_rows = inputs.count_rows(X)
        rows = Data(np.empty((n_rows, 0)), *final._read_targets(y, sample_weight, n_rows))
        source = pipelines.TransformedRows(steps, X, final._labels(rows.y), rows)
        kept = rows.sample()
        columns = pipelines.take_rows(X, kept.rows)
        columns = pipelines.fit_steps(steps, columns, source.labels[kept.rows], kept.weight)
        template = Template(estimator, pipelines.output_names(steps, columns))
        columns = inputs.check_features(columns, final, reset=True)
        whole = Data(columns, rows.y[kept.rows], kept.weight, rows.n_classes).sample()
        return Training(template, final._model(), whole, rows, source)

    @property
    def unit(self) -> Unit:
        return self.template.final._unit

    def with_parameters(self, **parameters: Any) -> "Training":
        """The same data, for a variant of the last step."""
        final = copy.copy(self.template.final).set_params(**parameters)
        template = replace(
            self.template, estimator=pipelines.ending_in(self.template.estimator, final)
        )
        return replace(self, template=template, model=final._model())

    def check_grid(self, grid: Any, name: str = "grid") -> int | Grid:
        """A count, for `make_grid` to fill in, or the given values in order."""
        if isinstance(grid, Integral):
            return check_count(grid, name)
        values = self.unit.check(grid, name)
        if values.ndim == 0:
            raise ValueError(f"{name} must be a count or a sequence of values; got {grid!r}.")
        strengths = self.unit.to_strength(values, self.whole.total_weight)
        order = np.argsort(-strengths, kind="stable")
        return Grid(values[order], strengths[order], is_from_data=False)

    def make_grid(self, grid: int | Grid, depth: float | None = None) -> Grid:
        if isinstance(grid, Grid):
            return grid
        return self.grid_of(data_grid(self.model, self.whole, grid, depth))

    def solve(self, strengths: Floats, halt: Mask) -> Solution:
        return solve_path(self.model, self.whole, strengths, halt)

    def degrees_of_freedom(self, solution: Solution, strengths: Floats) -> Any:
        return degrees_of_freedom(self.model, self.whole, solution, strengths)

    def grid_of(self, strengths: Floats) -> Grid:
        values = self.unit.from_strength(strengths, self.whole.total_weight)
        return Grid(values, strengths, is_from_data=True)

    def scorer(self, scoring: Any) -> Scorer:
        # Without the fitted steps, which every job would otherwise carry to its worker.
        return make_scorer(scoring, self.model, self.rows.n_classes, Template(self.template.final))


def _check_tunable(estimator: Any) -> None:
    if not isinstance(estimator, PenalizedModel):
        kind = type(estimator)
        got = f"{kind.__module__.partition('.')[0]}'s {kind.__name__}"
        if isinstance(estimator, type):
            got = f"the class {estimator.__name__}, not an instance of it"
        raise ValueError(
            "estimator must be regtune's Ridge, Lasso, ElasticNet, RidgeClassifier, "
            "LogisticRegression or LinearSVC, or a Pipeline that ends in one; "
            f"got {got}."
        )
    if getattr(estimator, "penalty", "") is None:
        raise ValueError("estimator has penalty=None, which leaves nothing to tune.")
