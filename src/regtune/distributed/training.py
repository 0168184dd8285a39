"""An estimator bound to partitioned rows: single fits, paths and grids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.base import clone

from regtune.arrays import Floats, Mask
from regtune.distributed import margins, squares
from regtune.distributed.rows import PartitionedRows
from regtune.distributed.samples import Ledger, SummedSample
from regtune.estimators import pipelines
from regtune.estimators.binding import Binding, Grid
from regtune.estimators.regression import LinearRegression
from regtune.kernels.interrupts import interruptibly
from regtune.model import Model
from regtune.selection.grids import lasso_grid
from regtune.selection.runner import Runner
from regtune.solvers.control import halting
from regtune.solvers.direct.least_squares import LeastSquares
from regtune.solvers.solution import Solution


def solve_paths(
    model: Model,
    samples: Sequence[SummedSample],
    grids: Sequence[Floats],
    halt: Mask,
    starts: Sequence[Solution | None],
    runner: Runner,
) -> list[Solution]:
    """A path for each sample. All of them share each pass."""
    if not model.family.is_quadratic:
        return margins.margin_paths(model, samples, grids, halt, starts, runner)
    if grids[0].any():  # Make the pass in this thread, where Ctrl-C cancels it.
        _ = samples[0].ledger.moments
    jobs = runner.track(zip(samples, grids, starts, strict=True), len(samples), "Cross-validating")
    return [
        interruptibly(partial(squares.squares_path, model, sample, strengths, halt, start))
        for sample, strengths, start in jobs
    ]


def solve_path(
    model: Model, sample: SummedSample, strengths: Floats, halt: Mask, start: Solution | None = None
) -> Solution:
    return solve_paths(model, [sample], [strengths], halt, [start], Runner(None, False))[0]


def fit(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Solution:
    """What `_read` and `_solve` do in memory."""
    model, whole = _bind(estimator, X, y, sample_weight)
    if isinstance(estimator, LinearRegression):
        factored = LeastSquares(whole.triangle(), whole.scales(model))
        estimator._adopt_root(factored.root, whole.triangle().n_rows)
        return factored.solve(model.positive)
    with halting() as halt:
        return estimator._solve(model, whole, halt, solve_path)


@dataclass(frozen=True)
class PartitionedTraining(Binding):
    whole: Any  # A `SummedSample`.
    rows: Any  # The `PartitionedRows`, which are also the source of the folds.

    @staticmethod
    def of(estimator: Any, X: Any, y: Any, sample_weight: Any) -> "PartitionedTraining":
        if pipelines.earlier_steps(estimator):
            raise ValueError(
                "A Pipeline's earlier steps cannot be fitted on Dask collections. Transform X "
                "first; in place of StandardScaler, pass standardize=True."
            )
        estimator = clone(estimator)
        final = pipelines.last_step(estimator)
        model, whole = _bind(final, X, y, sample_weight)
        names = getattr(final, "feature_names_in_", None)
        rows: Any = whole.data
        return PartitionedTraining(estimator, model, whole, rows, rows, names, "pandas")

    def solve(self, strengths: Floats, halt: Mask) -> Solution:
        return solve_path(self.model, self.whole, strengths, halt)

    def degrees_of_freedom(self, solution: Solution, strengths: Floats) -> Any:
        model = self.model
        if not model.is_ridge:
            return super().degrees_of_freedom(solution, strengths)
        sample, scales = self.whole.with_class_weights(model), self.whole.scales(model)
        return squares.spectrum(model, sample, scales, strengths[-1]).degrees_of_freedom(strengths)

    def make_grid(self, grid: int | Grid, depth: float | None = None) -> Grid:
        model = self.model
        if isinstance(grid, Grid) or model.l1_ratio == 0:
            return super().make_grid(grid, depth)
        scales = self.whole.scales(model)
        family = squares if model.family.is_quadratic else margins
        correlation = family.null_correlation(model, self.whole, scales)
        return self.grid_of(lasso_grid(model, scales, correlation, grid, depth))


def _bind(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Model, SummedSample]:
    rows = PartitionedRows(estimator, X, y, sample_weight)
    model = estimator._model()
    return model, SummedSample(Ledger(rows, model))
