"""The paths that the iterative methods write."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.solvers.problem import Problem


@dataclass(frozen=True, eq=False)
class Trace:
    """A path in each lane, and how far along it the lane has come."""

    strengths: Floats  # (lanes, grid)
    coefs: Floats  # (lanes, grid, size)
    duals: Floats  # (lanes, grid, rows), or (lanes, 0, rows) if they are not wanted.
    gaps: Floats  # Without a penalty, the relative decrease that Newton's method last predicted.
    n_iter: Indices
    position: Indices  # The next point to fit.
    # The latest point:
    coef: Floats
    dual: Floats
    strength: Floats  # NaN if it is only a guess.
    trend: Floats  # The change of `coef` per unit fall of log(strength).

    @staticmethod
    def starting(
        strengths: Floats, coef: Floats, dual: Floats, keeps_duals: bool = False
    ) -> "Trace":
        n_lanes, length = strengths.shape
        return Trace(
            strengths=strengths,
            coefs=np.zeros((n_lanes, length, coef.shape[1])),
            duals=np.zeros((n_lanes, length if keeps_duals else 0, dual.shape[1])),
            gaps=np.full(strengths.shape, np.inf),
            n_iter=np.zeros(strengths.shape, int),
            position=np.zeros(n_lanes, int),
            coef=coef,
            dual=dual,
            strength=np.full(n_lanes, np.nan),
            trend=np.zeros(coef.shape),
        )

    @property
    def length(self) -> int:
        return self.strengths.shape[1]

    @property
    def is_unfinished(self) -> Mask:
        return self.position < self.length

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
        numbers = lanes.nonzero()[0]
        some = slice(None) if len(numbers) == len(lanes) else numbers
        at = numbers, self.position[some]
        fall = np.where(lanes, self.fall_to(strength), 0.0)[:, None]
        if fall.any():
            np.divide(coef - self.coef, fall, out=self.trend, where=fall > 0)
        self.coefs[at] = self.coef[some] = coef[some]
        self.gaps[at] = gap[some]
        self.strength[some] = strength[some]
        self.n_iter[at] += (lanes * n_iter)[some]
        self.dual[some] = dual[some]
        if self.duals.size:
            self.duals[at] = dual[some]
        self.position[some] += 1


#: Advances every lane to the end of its path, unless it runs out of budget.
PathSolver: TypeAlias = Callable[[Problem, Trace], None]
