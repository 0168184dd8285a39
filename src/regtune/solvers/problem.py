"""One convex problem as the iterative solvers see it: a matrix, a loss and a penalty."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.kernels.gap import FreeColumns, Objective
from regtune.kernels.losses.protocol import Loss
from regtune.kernels.matrix import Matrix
from regtune.kernels.penalty import Penalty
from regtune.kernels.stacked import Stacked
from regtune.solvers.control import Control


class State(NamedTuple):
    """Where a solver starts and, in the middle of a path, where that was heading."""

    coef: Floats
    dual: Floats
    strength: float = np.nan
    trend: Floats | None = None  # The change of `coef` per unit fall of log(strength).


class Trace(NamedTuple):
    """What a solver writes along a path. Unless all are kept, `duals` ends with the latest."""

    coefs: Floats
    duals: Floats
    gaps: Floats  # Without a penalty, the relative decrease that Newton's method last foresaw.
    n_iter: Indices

    @staticmethod
    def blank(count: int, start: State, keep_duals: bool) -> "Trace":
        coefs = np.zeros((count, len(start.coef)))
        duals = np.zeros((count if keep_duals else 1, len(start.dual)))
        return Trace(coefs, duals, np.full(count, np.inf), np.zeros(count, dtype=np.int64))

    @staticmethod
    def joined(parts: list["Trace"]) -> "Trace":
        return (
            parts[0] if len(parts) == 1 else Trace(*map(np.concatenate, zip(*parts, strict=True)))
        )

    def head(self, count: int) -> "Trace":
        return Trace(self.coefs[:count], self.duals[:count], self.gaps[:count], self.n_iter[:count])

    def state(self, k: int, strengths: Floats, start: State) -> State:
        """The k-th point of the path that began at `start`."""
        before = State(self.coefs[k - 1], start.dual, strengths[k - 1]) if k else start
        trend = start.trend
        if before.strength > strengths[k] > 0:
            trend = (self.coefs[k] - before.coef) / np.log(before.strength / strengths[k])
        return State(self.coefs[k], self.duals[k % len(self.duals)], float(strengths[k]), trend)


@dataclass(frozen=True, eq=False)
class Problem:
    """With several classes, vectors hold one class after another and share `penalty`."""

    X: Matrix
    loss: Loss
    penalty: Penalty
    control: Control
    floor: float
    n_classes: int = 1

    def take(self, features: Indices) -> "Problem":
        """The problem on some features, in rising order, and the constant."""
        penalty = self.penalty.take(np.append(features, -1))
        return replace(self, X=self.X.take_columns(features), penalty=penalty)

    def norms(self) -> Floats:
        """Σ w x² for each coefficient."""
        return self._repeat(_square_norms(self.X, self.loss.weight))

    def objective(self) -> Objective:
        penalty = Penalty(*map(self._repeat, self.penalty))
        return Objective(self._stack(self.X), self.loss, penalty, self._free_columns(), self.floor)

    def _free_columns(self) -> FreeColumns:
        unpenalized, weight = self.penalty.unpenalized, self.loss.weight
        features = unpenalized[:-1].nonzero()[0]
        X = self.X.take_columns(features, constant=bool(unpenalized[-1]))
        norms = _square_norms(X, weight)
        inverse_norms = self._repeat(np.divide(1.0, norms, out=norms, where=norms > 0))
        starts = np.arange(self.n_classes)[:, None] * len(unpenalized)
        positions = (starts + np.append(features, len(unpenalized) - 1)).ravel()
        mean_weight = float(weight.sum()) / len(weight) if norms.any() else 0.0
        scratch = *np.zeros((2, len(positions))), *np.empty((3, self.loss.y.size))
        return FreeColumns(self._stack(X), positions, inverse_norms, mean_weight, *scratch)

    def _stack(self, X: Matrix) -> Any:
        return X if self.n_classes == 1 else Stacked(X, self.n_classes)

    def _repeat(self, values: Any) -> Any:
        return values if self.n_classes == 1 else np.tile(values, self.n_classes)


def _square_norms(X: Matrix, weight: Floats) -> Floats:
    norms = np.empty(X.shape[1])
    X.square_norms(weight, norms)
    return norms
