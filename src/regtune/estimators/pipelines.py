"""Pipelines that end in an estimator: their earlier steps are fitted once on each training set."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from regtune.arrays import Floats, Indices
from regtune.data.rows import Data
from regtune.estimators.inputs import check_features
from regtune.selection.folds import Fold
from regtune.selection.splits import Split

#: Transformed folds are kept, up to this many bytes, in case the grid is extended.
_CACHE_BYTES = 2**29


def last_step(estimator: Any) -> Any:
    return last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def earlier_steps(estimator: Any) -> list[Any]:
    return _all_steps(estimator)[:-1]


def _all_steps(estimator: Any) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [] if estimator is None or isinstance(estimator, str) else [estimator]
    return [inner for _, step in estimator.steps for inner in _all_steps(step)]


def ending_in(estimator: Any, final: Any) -> Any:
    """The same pipeline, sharing its earlier steps, with another last step."""
    if not isinstance(estimator, Pipeline):
        return final
    *steps, (name, last) = estimator.steps
    return Pipeline(
        **estimator.get_params(deep=False) | {"steps": [*steps, (name, ending_in(last, final))]}
    )


def fit_steps(steps: list[Any], X: Any, y: Any, weight: Floats) -> Any:
    """Fit the steps in place, weighted where they take weights, and return their output."""
    for step in steps:
        is_weighted = (weight != 1).any() and has_fit_parameter(step, "sample_weight")
        options = {"sample_weight": weight} if is_weighted else {}
        if hasattr(step, "fit_transform"):
            X = step.fit_transform(X, y, **options)
        else:
            X = step.fit(X, y, **options).transform(X)
    return X


def transform(steps: list[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def output_names(steps: list[Any], output: Any) -> Any:
    """What the fitted steps call their output's columns, or None if one of them cannot say."""
    if hasattr(output, "columns"):
        return np.array([str(name) for name in output.columns], dtype=object)
    names = None
    for step in steps:
        if not hasattr(step, "get_feature_names_out"):
            return None
        try:
            names = step.get_feature_names_out(names)
        except (AttributeError, ValueError):  # A part of a composite step has no names.
            return None
    return None if names is None else np.asarray(names, dtype=object)


def take_rows(X: Any, rows: Indices) -> Any:
    """Of an array, a sparse matrix, a data frame or a list."""
    if len(rows) == (X.shape[0] if hasattr(X, "shape") else len(X)):
        return X  # Rows come in rising order, each once.
    if hasattr(X, "iloc") or hasattr(X, "to_batches"):
        return X.take(rows)
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else [X[i] for i in rows]


@dataclass(eq=False)
class TransformedRows:
    """Folds whose columns come from the steps, fitted on the training rows alone."""

    steps: list[Any]
    X: Any
    labels: Any  # y as the steps expect it.
    rows: Data  # y and the weights, beside an X without columns.
    keeps_folds: bool = False
    _kept: dict[int, Fold] = field(default_factory=dict)
    _kept_bytes: int = 0

    def fold(self, number: int, split: Split) -> Fold:
        if number in self._kept:
            return self._kept[number]
        train, test = self.rows.sample(split.train), self.rows.sample(split.test)
        steps = [clone(step) for step in self.steps]
        fitted = fit_steps(
            steps, take_rows(self.X, train.rows), self.labels[train.rows], train.weight
        )
        held_out = transform(steps, take_rows(self.X, test.rows))
        parts = [
            Data(check_features(X), self.rows.y[part.rows], part.weight, self.rows.n_classes)
            for X, part in ((fitted, train), (held_out, test))
        ]
        fold = Fold(parts[0].sample(), parts[1].sample(), output_names(steps, fitted))
        # The solvers keep a copy of their own, and a sparse entry has an index too.
        self._kept_bytes += 16 * sum(part.X.size for part in parts)
        if self.keeps_folds and self._kept_bytes <= _CACHE_BYTES:
            self._kept[number] = fold
        return fold
