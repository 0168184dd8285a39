"""Convex problems as the iterative solvers see them.

A *lane* is one problem: a training set, with one target or all its classes. The lanes share X and
differ in their weights, so they can advance in lockstep. Arrays have a row for each lane, in which
one output follows another.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.data.matrices import Matrix
from regtune.families.family import Loss
from regtune.penalties.penalty import Penalty
from regtune.solvers.control import Control

#: The least that rounding reliably allows.
_LEAST_GAP = 1e-14


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimize L(X β + offset) + λ Ω(β), in each lane."""

    X: Matrix
    loss: Loss
    offset: Floats | None
    penalty: Penalty
    control: Control
    #: The gap is relative to the objective, but to no less than this.
    floor: Floats
    #: What earlier fits to the same columns have left that may serve this one, by its type.
    memo: dict[type, Any] = field(default_factory=dict)

    @property
    def n_lanes(self) -> int:
        return len(self.floor)

    @property
    def size(self) -> int:
        """The number of coefficients in a lane."""
        return self.penalty.size

    @property
    def n_outputs(self) -> int:
        return self.size // self.X.shape[1]

    @cached_property
    def weight(self) -> Floats:
        """Of each row. A loss may repeat it for each output."""
        return np.ascontiguousarray(self.loss.weight[:, : self.X.shape[0]])

    @cached_property
    def strictness(self) -> Floats:
        """Each lane aims at this share of `tol`, as far as rounding allows."""
        return self.loss.reducible_share().clip(_LEAST_GAP / max(self.control.tol, _LEAST_GAP))

    @cached_property
    def squared_norms(self) -> Floats:
        """Σ w x² for each coefficient, or 1 for a column of zeros."""
        squares = self.sums_of_squares(self.weight)
        return np.tile(np.where(squares > 0, squares, 1.0), self.n_outputs)

    @property
    def column_sizes(self) -> Floats:
        """The root mean square of each coefficient's column, by each lane's weights."""
        return np.sqrt(self.squared_norms / self.weight.sum(axis=1, keepdims=True))

    def sums_of_squares(self, weight: Floats) -> Floats:
        """Of each column, in each lane. The classes of a training set have the same weights."""
        is_new = np.append(True, (weight[1:] != weight[:-1]).any(axis=1))
        sums = self.X.correlate(weight[is_new], squared=True)
        return sums if is_new.all() else sums[is_new.cumsum() - 1]

    def predict(self, coef: Floats) -> Floats:
        f = self.X.multiply(coef)
        return f if self.offset is None else f + self.offset

    def objective(self, strength: Floats, coef: Floats) -> Floats:
        return self.loss.at(self.predict(coef)).value + strength * self.penalty.value(coef)

    def positions(self, features: Indices) -> Indices:
        """Where the coefficients of these features, and of the constant, lie in a lane."""
        width = self.X.shape[1]
        return (np.arange(0, self.size, width)[:, None] + np.append(features, width - 1)).ravel()

    def take(self, features: Indices) -> Self:
        """The problem on some features, in rising order, and the constant."""
        if len(features) == self.X.shape[1] - 1:
            return self
        penalty = self.penalty.take(self.positions(features))
        return replace(self, X=self.X.take_features(features), penalty=penalty)

    def lanes(self, lanes: Any) -> Self:
        if isinstance(lanes, slice) and len(self.floor[lanes]) == self.n_lanes:
            return self
        return replace(
            self,
            loss=self.loss.lanes(lanes),
            offset=None if self.offset is None else self.offset[lanes],
            penalty=self.penalty.lanes(lanes),
            floor=self.floor[lanes],
        )
