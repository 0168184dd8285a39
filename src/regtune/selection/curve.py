"""Everything that validation learns about one model along a part of the grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.selection import rules
from regtune.selection.metrics import average
from regtune.selection.splits import Splits
from regtune.solvers.solution import Solution, join_grids

#: A fit that misses a stricter `tol`, but meets this one, may still be chosen.
_USUAL_TOL = 1e-6


class Support(NamedTuple):
    """Which columns a fold's models use: a bit for each grid value and each of `columns`."""

    columns: Any
    bits: Any
    n_features: int

    @classmethod
    def of(cls, solution: Solution, n_features: int, names: Any = None) -> Self:
        columns = solution.columns if names is None else names[solution.columns]
        return cls(columns, np.packbits(solution.coef.any(axis=1), axis=1), n_features)

    def at(self, k: int) -> Any:
        return self.columns[np.unpackbits(self.bits[k], count=len(self.columns)).astype(bool)]


@dataclass(frozen=True, eq=False)
class Curve:
    """The grid is the first axis of a vector, and the second of a table."""

    strengths: Floats
    #: (splits, grid), by the scorer that chooses.
    scores: Floats
    #: (scorers, grid): each one's mean over the splits, and its standard error.
    means: Floats
    errors: Floats
    #: The worst gap and whether all converged, over every fit made.
    gap: Floats
    converged: Mask
    #: For each grid value, each split's support and the value's position in it.
    supports: list[tuple[list[Support], int]]
    #: On all the data, unless that fit was not wanted.
    path: Any
    #: Each split's path, or just its last point.
    fold_paths: Sequence[Solution] = ()
    #: If asked for: each target's mean score and its standard error, (2, grid, targets).
    by_target: Floats | None = None
    #: If asked for: f of the held-out rows, (rows, grid, outputs).
    predictions: Floats | None = None
    #: The share of the penalized fit, and under `relax` the curves of the other shares.
    blend: float = 1.0
    relaxed: Sequence["Curve"] = ()
    #: Whether the score may move in steps.
    is_stepped: bool = False

    @property
    def mean(self) -> Floats:
        return self.means[0]

    @property
    def se(self) -> Floats:
        return self.errors[0]

    @property
    def blends(self) -> list["Curve"]:
        return [self, *self.relaxed]

    @property
    def usable(self) -> Floats:
        """The mean, with NaN where a fit failed its certificate, unless that leaves no value."""
        usable = np.where(self.converged | (self.gap <= _USUAL_TOL), self.mean, np.nan)
        return self.mean if np.isnan(usable).all() else usable

    def index(self, rule: str) -> int:
        return rules.choose(self.judged_by(rule), self.se, rule)

    def judged_by(self, rule: str) -> Floats:
        width = rules.STEPPED_WIDTH if self.is_stepped else rules.WIDTH
        return rules.smooth(self.strengths, self.usable, width) if rule == "smooth" else self.usable

    def without(self, fold: int, splits: Splits) -> Self:
        """With the mean of the other splits. They are the first of those that it was scored on."""
        others = np.delete(np.arange(len(splits)), fold)
        if not len(others) or len(self.scores) == 1:  # One split, or a score pooled over them.
            return self
        return replace(self, means=average(self.scores[others], splits.test_weight[others])[None])

    def followed_by(self, other: Self, keeps_paths: bool) -> Self:
        arrays: dict[str, Any] = {
            name: np.concatenate([first, getattr(other, name)], min(first.ndim - 1, 1))
            for name, first in vars(self).items()
            if isinstance(first, np.ndarray)
        }
        pairs = zip(self.fold_paths, other.fold_paths, strict=True)
        return replace(
            self,
            supports=self.supports + other.supports,
            path=self.path and join_grids([self.path, other.path]),
            fold_paths=list(map(join_grids, pairs)) if keeps_paths else other.fold_paths,
            relaxed=[
                a.followed_by(b, keeps_paths)
                for a, b in zip(self.relaxed, other.relaxed, strict=True)
            ],
            **arrays,
        )

    def at(self, points: Indices, keeps_paths: bool) -> Self:
        """These positions of the grid."""
        arrays: dict[str, Any] = {
            name: array.take(points, min(array.ndim - 1, 1))
            for name, array in vars(self).items()
            if isinstance(array, np.ndarray)
        }
        return replace(
            self,
            supports=[self.supports[k] for k in points],
            path=self.path and self.path[points],
            fold_paths=[path[points] for path in self.fold_paths] if keeps_paths else (),
            relaxed=[each.at(points, keeps_paths) for each in self.relaxed],
            **arrays,
        )

    def end(self) -> Self:
        """The last value, with just the fits that a further part would start from."""
        last = replace(self, relaxed=(), predictions=None).at(np.array([-1]), keeps_paths=False)
        return replace(last, fold_paths=[path.last() for path in self.fold_paths])

    def selection_frequency(self, k: int, names: Any, n_features: int) -> Floats:
        """The share of splits that use each of the full data's columns at grid position k.

        Columns are matched by name where a pipeline gives them one, and else by position. If that
        leaves them unmatched, the shares are NaN.
        """
        (supports, position) = self.supports[k]
        counts = np.zeros(n_features)
        known = None
        for support in supports:
            used = support.at(position)
            if used.dtype == object and names is not None:
                known = known or {name: j for j, name in enumerate(names)}
                used = np.array([known[name] for name in used if name in known], dtype=int)
            elif used.dtype == object or support.n_features != n_features:
                return np.full(n_features, np.nan)
            counts[used] += 1
        return counts / len(supports)


def leading_curve(curves: Sequence[Curve], rule: str) -> int:
    """The position of the one with the best score. Ties go to the first."""
    if len(curves) == 1:
        return 0
    tops = np.array([np.fmax.reduce(curve.judged_by(rule)) for curve in curves])
    return 0 if np.isnan(tops).all() else rules.best_index(tops)
