"""The estimator and the X that go to `tune` or `scaling_study`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from regtune.cli.models import Recipe
from regtune.tables import Dataset, TableEncoder


@dataclass(frozen=True)
class Design:
    """The data as a matrix, and how folds are to be made from it.

    Attributes
    ----------
    matrix : ndarray or sparse array
        All the rows, encoded.
    encoder : TableEncoder or None
        Fitted to all the rows, just as the pipeline's own will be; None for a LIBSVM file.
    estimator, X
        A pipeline and the table where preprocessing depends on the fold, or else the bare
        estimator and `matrix`.
    unit : float
        The estimator's strength when the user's is 1.
    """

    matrix: Any
    encoder: TableEncoder | None
    estimator: Any
    X: Any
    unit: float


def make_design(data: Dataset, recipe: Recipe) -> Design:
    # TF-IDF weights are comparable as they are, and standardizing would inflate the rare words.
    # The encoder then scales the other columns.
    has_text = any(column.kind == "text" for column in data.columns)
    spread = _target_spread(data) if recipe.name == "elasticnet" else 1.0
    estimator, unit = recipe.estimator(recipe.standardize and not has_text, spread)
    if not data.columns:
        return Design(data.X, None, estimator, data.X, unit)

    encoder = TableEncoder(
        data.columns, missing=data.missing, scale=recipe.standardize and has_text
    )
    matrix = encoder.fit_transform(data.X, sample_weight=data.weights)
    if has_text or any(data.X[name].has_nulls() for name in encoder.medians_):
        pipeline = Pipeline([("table", clone(encoder)), ("model", estimator)])
        return Design(matrix, encoder, pipeline, data.X, unit)
    # A level that a fold lacks is a column of zeros there and gets no coefficient, just as if the
    # levels had been learned in the fold. So one matrix serves every fold.
    return Design(matrix, encoder, estimator, matrix, unit)


def _target_spread(data: Dataset) -> float:
    deviations = data.y - np.average(data.y, weights=data.weights)
    return float(np.sqrt(np.average(deviations**2, weights=data.weights))) or 1.0
