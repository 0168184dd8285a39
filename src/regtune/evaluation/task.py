"""An estimator, its data and the options of `tune`: what is repeated on parts of the rows."""

import inspect
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regtune.arrays import Indices, is_partitioned
from regtune.data import inputs
from regtune.estimators.binding import Binding
from regtune.evaluation.nesting import Nesting
from regtune.tuning import Tuning, tune

BY_ROW = ("sample_weight", "offset", "trials", "strata")


@dataclass(frozen=True)
class Task:
    estimator: Any
    X: Any
    y: Any
    options: dict[str, Any]
    binding: Binding

    @staticmethod
    def of(estimator: Any, X: Any, y: Any, options: dict[str, Any]) -> "Task":
        """All the rows are checked here, so that an error names a row as the user numbers it."""
        for name in options.keys() - inspect.signature(tune).parameters.keys():
            raise TypeError(f"Unknown option {name!r}: it is no argument of tune.")
        if is_partitioned(X, y):
            raise ValueError("X and y must be in memory. Call compute() on them, or on a sample.")
        binding = Binding.of(estimator, X, y, **{name: options.get(name) for name in BY_ROW})
        return Task(estimator, X, y, options, binding)

    def with_options(self, **options: Any) -> "Task":
        return replace(self, options=self.options | options)

    def tune_on(self, train: Indices, nesting: Nesting) -> Tuning:
        rows, options = self.binding.rows.sample(train).rows, dict(self.options)
        options["progress"] = False  # The outer loop has the bar.
        if np.bincount(train).max() > 1:
            # Copies of a row, as in a bootstrap, would fall on both sides of an inner split.
            weight = inputs.check_weights(options.get("sample_weight"), nesting.outer.n_rows)
            options["sample_weight"] = weight * np.bincount(train, minlength=len(weight))
        for name in BY_ROW:
            if np.ndim(options.get(name, 0)):
                options[name] = inputs.take_rows(options[name], rows)
        X, y = (inputs.take_rows(given, rows) for given in (self.X, self.y))
        return tune(self.estimator, X, y, **options, **nesting.options_within(rows))
