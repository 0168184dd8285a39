"""A validated data set, and the weighted samples of its rows that models are fitted to."""

import functools
import operator
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regtune.common.arrays import Features, Floats, Indices, Mask
from regtune.data.design import Design, build_design
from regtune.data.moments import Moments, measure_moments
from regtune.data.spread import Spread, standard_scales
from regtune.model import Model

_BLOCK_ENTRIES = 2**19
_DESIGN_LOCK = threading.Lock()


@dataclass(eq=False)
class Data:
    """X, and y as (rows, targets) floats or, if there are classes, as class indices."""

    X: Features
    y: Any
    weight: Floats
    n_classes: int = 0
    #: A known part of each row's f.
    offset: Floats | None = None
    #: Whether the columns of y describe one outcome together, as a time and an event do.
    is_one_outcome: bool = False
    _designs: dict[tuple[bool, bool], Design] = field(default_factory=dict, init=False, repr=False)
    #: Where the solvers leave preconditioners for later fits, by the columns that they are of.
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def n_features(self) -> int:
        return int(self.X.shape[1])

    @property
    def n_outputs(self) -> int:
        """The number of coefficient vectors."""
        if not self.n_classes:
            return 1 if self.is_one_outcome else int(self.y.shape[1])
        return 1 if self.n_classes == 2 else self.n_classes

    @property
    def class_indices(self) -> Indices | None:
        """What splits are stratified by, if anything."""
        return self.y if self.n_classes else None

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @functools.cached_property
    def longest_column(self) -> int:
        """The most entries that a column of a sparse X stores."""
        return int(np.bincount(self.X.indices).max(initial=0))

    def targets(self, rows: Indices) -> Floats:
        """(rows, outputs): y itself, or ±1 for each class against the rest."""
        if not self.n_classes:
            return self.y[rows]
        classes = np.arange(self.n_classes - self.n_outputs, self.n_classes)
        return np.where(self.y[rows, None] == classes, 1.0, -1.0)

    def design(self, model: Model) -> Design:
        """The one copy of X that every fold and thread shares."""
        key = model.fit_intercept, model.free_intercept
        with _DESIGN_LOCK:
            if key not in self._designs:
                self._designs[key] = build_design(self.X, self.weight, *key)
        return self._designs[key]

    def sample(self, rows: Indices | None = None) -> "Rows":
        """The given rows, or all. A repeated row counts again; one of no weight is left out."""
        weight = self.weight
        if rows is not None:
            weight = weight * np.bincount(rows, minlength=len(weight))
        kept = weight.nonzero()[0]
        return Rows(self, kept, weight[kept])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_designs": {}, "memo": {}}


@dataclass(eq=False)
class Rows:
    """Rows of a data set, in rising order, with positive weights."""

    data: Data
    rows: Indices
    weight: Floats
    #: Set by whoever can get them for less than a pass over the rows.
    known_moments: Moments | None = None
    known_spread: Spread | None = None

    @property
    def total_weight(self) -> float:
        return float(self.weight.sum())

    def n_observations(self, are_copies: bool) -> float:
        """A row is one observation, unless its weight counts copies of it."""
        return self.total_weight if are_copies else len(self.rows)

    def moments(self) -> Moments:
        if self.known_moments is None:
            self.known_moments = measure_moments(self.blocks())
        return self.known_moments

    def model_moments(self, model: Model) -> Moments:
        """About the means if there is an intercept, and else about 0."""
        return self.moments() if model.fit_intercept else self.moments().about_zero()

    def spread(self) -> Spread:
        if self.known_spread is None:
            parts = (Spread.of(X, weight) for X, _, weight in self.blocks())
            self.known_spread = functools.reduce(operator.add, parts)
        return self.known_spread

    def slices(self, width: int = 0) -> Iterator[slice]:
        """Runs of rows small enough to copy, allowing `width` more entries for each."""
        X = self.data.X
        width += 1 + (X.nnz // X.shape[0] if self.data.is_sparse else X.shape[1])
        entries = min(max(X.size // 16, 2**15), _BLOCK_ENTRIES)
        size = max(entries // width, min(X.shape[1] * 4, len(self.rows) // 16, 2048), 1)
        return (slice(start, start + size) for start in range(0, len(self.rows), size))

    def blocks(self, dense: bool = False) -> Iterator[tuple[Features, Floats, Floats]]:
        """Float64 copies of X and the targets less any offset, and weights, by a few rows."""
        densify = dense and self.data.is_sparse
        for part in self.slices(self.data.n_outputs + densify * self.data.n_features):
            X = self.data.X[self.rows[part]].astype(np.float64, copy=False)
            targets = self.data.targets(self.rows[part])
            if self.data.offset is not None:
                targets = targets - self.data.offset[self.rows[part]]
            yield X.toarray() if densify else X, targets, self.weight[part]

    def with_class_weights(self, model: Model) -> "Rows":
        if model.class_weight is None:
            return self
        classes = self.data.y[self.rows]
        if isinstance(model.class_weight, str):
            totals = np.bincount(classes, self.weight)
            weight = self.weight * (totals.sum() / np.count_nonzero(totals)) / totals[classes]
        else:
            factors = [model.class_weight.get(k, 1.0) for k in range(self.data.n_classes)]
            weight = self.weight * np.array(factors)[classes]
        if not weight.any():
            raise ValueError("class_weight gives every training row a weight of zero.")
        return Rows(self.data, self.rows[weight > 0], weight[weight > 0])

    def typical_targets(self) -> tuple[Floats, Floats]:
        """The first column of the targets, and the weights."""
        return self.data.targets(self.rows)[:, :1], self.weight

    def first_row(self) -> Floats:
        row = self.data.X[self.rows[:1]]
        return np.asarray(row.toarray() if self.data.is_sparse else row, dtype=np.float64)[0]

    def constant_among(self, columns: Indices) -> Indices:
        """Those of the columns that hold one value. Most are ruled out within a few rows."""
        first = self.first_row()
        start = 1
        size = 8
        while len(columns) and start < len(self.rows):
            rows = self.rows[start : start + size]
            if self.data.is_sparse:
                block = self.data.X[rows][:, columns]
                equal = block.data == first[columns][block.indices]
                matches = np.bincount(block.indices, equal, len(columns))
                misses = np.bincount(block.indices, ~equal, len(columns))
                same: Mask = np.where(first[columns] == 0, misses == 0, matches == len(rows))
            else:
                same = (self.data.X[rows[:, None], columns] == first[columns]).all(axis=0)
            columns = columns[same]
            start = start + size
            size = max(8, min(8 * size, _BLOCK_ENTRIES // (1 + len(columns))))
        return columns

    def mean_and_variance(self) -> tuple[Floats, Floats]:
        """Of each column, weighted. The variance of a constant column is exactly 0."""
        if (moments := self.known_moments) is not None:
            return moments.x_mean, np.diag(moments.xx) / moments.total_weight
        return self.spread().mean, self.spread().variance

    def scales(self, model: Model) -> Floats:
        """The unit in which each column's coefficient is penalized."""
        if not model.standardize:
            return np.ones(self.data.n_features)
        return standard_scales(*self.mean_and_variance(), model.standardize)
