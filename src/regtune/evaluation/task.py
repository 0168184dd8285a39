"""An estimator, its data and the options of `tune`: what is repeated on parts of the rows."""

import copy
import inspect
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regtune.arrays import Indices, is_partitioned
from regtune.data import inputs
from regtune.data.rows import Data
from regtune.estimators import pipelines
from regtune.estimators.binding import Binding
from regtune.evaluation.nesting import Nesting
from regtune.solvers.solution import Solution
from regtune.tuning import Tuning, tune

_BY_ROW = ("sample_weight", "offset", "trials", "strata")


@dataclass(frozen=True)
class Procedure:
    estimator: Any
    X: Any
    y: Any
    options: dict[str, Any]
    binding: Binding

    @staticmethod
    def of(estimator: Any, X: Any, y: Any, options: dict[str, Any]) -> "Procedure":
        """All the rows are checked here, so that an error names a row as the user numbers it."""
        inspect.signature(tune).bind(estimator, X, y, **options)  # Refuses an unknown option.
        if is_partitioned(X, y):
            raise ValueError("X and y must be in memory. Call compute() on them, or on a sample.")
        binding = Binding.of(estimator, X, y, **{name: options.get(name) for name in _BY_ROW})
        return Procedure(estimator, X, y, options, binding)

    def with_options(self, **options: Any) -> "Procedure":
        return replace(self, options=self.options | options)

    def tune_on(self, train: Indices, nesting: Nesting) -> Tuning:
        rows, options = self.binding.rows.sample(train).rows, self.options | {"progress": False}
        if np.bincount(train).max() > 1:
            # Copies of a row, as in a bootstrap, would fall on both sides of an inner split.
            weight = inputs.check_weights(options.get("sample_weight"), nesting.outer.n_rows)
            options["sample_weight"] = weight * np.bincount(train, minlength=len(weight))
        for name in _BY_ROW:
            if np.ndim(options.get(name)):
                options[name] = inputs.take_rows(options[name], rows)
        X, y = (inputs.take_rows(given, rows) for given in (self.X, self.y))
        return tune(self.estimator, X, y, **options, **nesting.options_within(rows))

    def on_all_rows(self, fitted: Any) -> tuple[Solution, Data]:
        """A model of some rows, widened to every class, and all the rows as it sees them."""
        final, data = pipelines.last_step(fitted), self.binding.rows
        if steps := pipelines.earlier_steps(fitted):
            data = replace(data, X=inputs.check_features(pipelines.transform(steps, self.X)))
        coef = np.atleast_2d(final.coef_)
        intercept = np.broadcast_to(final.intercept_, len(coef))
        if data.n_classes > len(getattr(final, "classes_", ())):
            # Some class is too rare to be in every training set.
            wide = copy.copy(final)
            wide.classes_ = self.binding.labels(np.arange(data.n_classes))
            wide._present = np.searchsorted(wide.classes_, final.classes_)
            # Least squares would fit its target, −1, exactly; other losses fall without end.
            absent = {"absent": -1.0} if self.binding.model.family.is_quadratic else {}
            coef, intercept = wide._widen(coef.T, 0.0).T, wide._widen(intercept, **absent)
        return Solution.exact(coef[None], intercept[None]), data
