"""What every solver returns: a model for each strength, and the proof that it is optimal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from regtune.common.arrays import Features, Floats, Indices, Mask

_VECTORS_AT_ONCE = 8


@dataclass(frozen=True)
class Solution:
    """Coefficients are kept only for `columns`, in rising order; the others are 0 throughout."""

    columns: Indices
    coef: Floats  # (grid, outputs, columns)
    intercept: Floats  # (grid, outputs)
    gap: Floats  # (grid,), the worst over outputs; NaN where there is no penalty to bound it.
    converged: Mask
    n_iter: Indices
    #: The last dual point, (outputs, rows), from which a warm start resumes.
    dual: Floats | None = None
    #: The degrees of freedom, (grid,), where the solver has them for nothing.
    df: Floats | None = None
    #: What an estimator has fitted beside the coefficients, such as a baseline hazard: (grid, ...).
    nuisance: Floats | None = None

    @staticmethod
    def exact(coef: Floats, intercept: Floats, df: Floats | None = None) -> "Solution":
        """The result of a direct solve."""
        count = len(coef)
        converged = np.ones(count, dtype=bool)
        n_iter = np.ones(count, dtype=np.int64)
        columns = np.arange(coef.shape[-1])
        return Solution(columns, coef, intercept, np.zeros(count), converged, n_iter, df=df)

    def __len__(self) -> int:
        return len(self.gap)

    @property
    def n_entries(self) -> int:
        return self.coef.size + (0 if self.dual is None else self.dual.size)

    def __getitem__(self, points: Any) -> "Solution":
        """The points chosen by a slice or an index array."""
        return Solution(
            columns=self.columns,
            coef=self.coef[points],
            intercept=self.intercept[points],
            gap=self.gap[points],
            converged=self.converged[points],
            n_iter=self.n_iter[points],
            dual=self.dual,
            df=None if self.df is None else self.df[points],
            nuisance=None if self.nuisance is None else self.nuisance[points],
        )

    def last(self) -> "Solution":
        """The last point, which does not keep the others in memory."""
        return self if len(self) == 1 else self[np.array([-1])]

    def by_output(self, points: Indices) -> "Solution":
        """One point, made of the point chosen for each output."""
        outputs = np.arange(len(points))
        return Solution(
            self.columns,
            self.coef[points, outputs][None],
            self.intercept[points, outputs][None],
            self.gap[points].max(keepdims=True),
            np.array([self.converged[points].all()]),
            self.n_iter[points].max(keepdims=True),
        )

    def coef_for(self, columns: Indices) -> Floats:
        """The coefficients spread over a superset of their columns."""
        if len(columns) == len(self.columns):
            return self.coef
        coef = np.zeros((*self.coef.shape[:2], len(columns)))
        coef[:, :, np.searchsorted(columns, self.columns)] = self.coef
        return coef

    def decide(self, X: Features) -> Floats:
        """The linear predictions, (rows, grid, outputs)."""
        if len(self.columns) < X.shape[1]:
            X = X[:, self.columns]
        flat = self.coef.reshape(self.intercept.size, len(self.columns))
        # SciPy would copy a transposed block of coefficients, which can be far larger than X.
        if isinstance(X, np.ndarray) or len(self.columns) <= X.shape[0]:
            product = X @ flat.T
        else:
            starts = range(0, len(flat), _VECTORS_AT_ONCE)
            product = np.hstack([X @ flat[k : k + _VECTORS_AT_ONCE].T for k in starts])
        return product.reshape(-1, *self.intercept.shape) + self.intercept


def join_grids(parts: Sequence[Solution]) -> Solution:
    """One path from consecutive parts of its grid."""
    if len(parts) == 1:
        return parts[0]
    columns = _all_columns(parts)
    dfs = [part.df for part in parts if part.df is not None]
    ends = np.cumsum([0, *map(len, parts)])
    coef = np.zeros((ends[-1], parts[0].coef.shape[1], len(columns)))
    for part, start, stop in zip(parts, ends, ends[1:], strict=False):
        places = np.searchsorted(columns, part.columns)
        coef[start:stop, :, slice(None) if len(places) == len(columns) else places] = part.coef
    return Solution(
        columns,
        coef,
        np.concatenate([part.intercept for part in parts]),
        np.concatenate([part.gap for part in parts]),
        np.concatenate([part.converged for part in parts]),
        np.concatenate([part.n_iter for part in parts]),
        parts[-1].dual,
        np.concatenate(dfs) if len(dfs) == len(parts) else None,
    )


def join_outputs(parts: Sequence[Solution]) -> Solution:
    """One path from those of separate targets or classes."""
    if len(parts) == 1:
        return parts[0]
    columns = _all_columns(parts)
    duals = [part.dual for part in parts if part.dual is not None]
    return Solution(
        columns,
        np.concatenate([part.coef_for(columns) for part in parts], axis=1),
        np.concatenate([part.intercept for part in parts], axis=1),
        reduce(np.maximum, [part.gap for part in parts]),
        reduce(np.logical_and, [part.converged for part in parts]),
        reduce(np.maximum, [part.n_iter for part in parts]),
        np.concatenate(duals) if len(duals) == len(parts) else None,
    )


def _all_columns(parts: Sequence[Solution]) -> Indices:
    first = parts[0].columns
    if all(part.columns is first for part in parts):
        return first
    return np.bincount(np.concatenate([part.columns for part in parts])).nonzero()[0]
