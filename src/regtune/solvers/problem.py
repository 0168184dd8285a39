"""Convex problems as the iterative solvers see them, and the paths that they write.

A *lane* is one problem: a training set, with one target or all its classes. The lanes share X and
differ in their weights, so they can advance in lockstep. Arrays have a row for each lane, in which
one output follows another.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.matrices import Matrix
from regtune.families.family import Family, Loss
from regtune.kernels import vectors
from regtune.penalties.separable import Penalty
from regtune.solvers.control import Control

#: The least that rounding reliably allows.
_LEAST_GAP = 1e-14


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimize L(X β + offset) + λ Ω(β), in each lane."""

    X: Matrix
    family: Family
    y: Floats
    weight: Floats
    offset: Floats | None
    penalty: Penalty
    control: Control
    #: The gap is relative to the objective, but to no less than this.
    floor: Floats

    @property
    def n_lanes(self) -> int:
        return len(self.y)

    @property
    def size(self) -> int:
        """The number of coefficients in a lane."""
        return len(self.penalty.lower)

    @property
    def n_outputs(self) -> int:
        return self.size // self.X.shape[1]

    @cached_property
    def loss(self) -> Loss:
        is_stacked = self.n_outputs > 1 and not self.family.couples_outputs
        weight = np.tile(self.weight, self.n_outputs) if is_stacked else self.weight
        return self.family.loss(self.y, weight)

    @cached_property
    def strictness(self) -> Floats:
        """Each lane aims at this share of `tol`, as far as rounding allows."""
        return self.loss.telling_share().clip(_LEAST_GAP / max(self.control.tol, _LEAST_GAP))

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is smooth and has no penalty, so that only the gradient need vanish."""
        return self.family.is_smooth and bool(self.penalty.unpenalized.all())

    @cached_property
    def norms(self) -> Floats:
        """Σ w x² for each coefficient, or 1 for a column of zeros."""
        norms = self.X.correlate(self.weight, squared=True)
        return np.tile(np.where(norms > 0, norms, 1.0), self.n_outputs)

    @property
    def column_sizes(self) -> Floats:
        """The root mean square of each coefficient's column, by each lane's weights."""
        return np.sqrt(self.norms / self.weight.sum(axis=1, keepdims=True))

    def predict(self, coef: Floats) -> Floats:
        f = self.X.multiply(coef)
        return f if self.offset is None else f + self.offset

    def positions(self, features: Indices) -> Indices:
        """Where the coefficients of these features, and of the constant, lie in a lane."""
        width = self.X.shape[1]
        return (np.arange(0, self.size, width)[:, None] + np.append(features, width - 1)).ravel()

    def take(self, features: Indices) -> Self:
        """The problem on some features, in rising order, and the constant."""
        if len(features) == self.X.shape[1] - 1:
            return self
        penalty = self.penalty.take(self.positions(features))
        part = replace(self, X=self.X.take_features(features), penalty=penalty)
        vars(part)["loss"] = self.loss
        return part

    def lanes(self, lanes: Any) -> Self:
        if isinstance(lanes, slice) and len(self.y[lanes]) == self.n_lanes:
            return self
        offset = None if self.offset is None else self.offset[lanes]
        rows = {"y": self.y[lanes], "weight": self.weight[lanes], "floor": self.floor[lanes]}
        return replace(self, offset=offset, penalty=self.penalty.lanes(lanes), **rows)


@dataclass(frozen=True, eq=False)
class Trace:
    """A path in each lane, and how far along it the lane has come."""

    strengths: Floats  # (lanes, grid)
    coefs: Floats  # (lanes, grid, size)
    duals: Floats  # (lanes, grid, rows), or (lanes, 0, rows) if they are not wanted.
    gaps: Floats  # For a plain problem, the relative decrease that Newton's method last foresaw.
    n_iter: Indices
    position: Indices  # The next point to fit.
    # The latest point:
    coef: Floats
    dual: Floats
    strength: Floats  # NaN if it is only a guess.
    trend: Floats  # The change of `coef` per unit fall of log(strength).

    @staticmethod
    def starting(
        strengths: Floats, coef: Floats, dual: Floats, keep_duals: bool = False
    ) -> "Trace":
        shape, n_lanes = strengths.shape, len(strengths)
        duals = np.zeros((n_lanes, shape[1] * keep_duals, dual.shape[1]))
        gaps, n_iter = np.full(shape, np.inf), np.zeros(shape, int)
        path = np.zeros((*shape, coef.shape[1])), duals, gaps, n_iter
        latest = coef, dual, np.full(n_lanes, np.nan), np.zeros(coef.shape)
        return Trace(strengths, *path, np.zeros(n_lanes, int), *latest)

    @property
    def length(self) -> int:
        return self.strengths.shape[1]

    def lanes(self, lanes: Any) -> "Trace":
        """For a slice, a view."""
        return Trace(*(array[lanes] for array in vars(self).values()))

    def fall_to(self, strength: Floats) -> Floats:
        """Of log(strength) since the latest point, or 0 where there is none."""
        return np.fmax(np.log(self.strength / strength), 0.0)

    def record(
        self, lanes: Mask, strength: Floats, coef: Floats, dual: Floats, gap: Floats, n_iter: Any
    ) -> None:
        """Add a point to these lanes. The arguments cover all."""
        fall, some = self.fall_to(strength), lanes.nonzero()[0]
        vectors.advance(lanes, coef, fall, self.coef, self.trend, self.coefs, self.position)
        at = some, self.position[some]
        self.gaps[at], self.strength[some] = gap[some], strength[some]
        self.n_iter[at] += (lanes * n_iter)[some]
        dual = dual if len(some) == len(dual) else dual[some]
        self.dual[some] = dual
        if self.duals.size:
            self.duals[at] = dual
        self.position[some] += 1


#: Advances every lane to the end of its path, unless it runs out of budget.
Method = Callable[[Problem, Trace], None]
