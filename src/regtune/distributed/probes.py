"""The workers' side of Newton's method: the sums that one pass gives each fit.

A fit sends a point and some steps from it. For the end of each step it gets the loss and its
derivatives along the step. For the gap it gets the sums of a dual point: minus the gradient that
the quadratic model predicts there, projected onto the loss's domain. For the end of the last step
it also gets the whole gradient and Hessian.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.data.matrices import Dense
from regtune.data.rows import Data
from regtune.distributed.passes import Sums
from regtune.families.family import Evaluation, Loss
from regtune.model import Model
from regtune.solvers.inner.hessians import build_whole

#: Every fit reads a block in turn, so it should stay in the cache.
_BLOCK_ENTRIES = 2**17
#: The multiples of θ at which its value is summed. Near the optimum it is almost feasible.
SCALES = (0.0, 0.999, 1.0)


class Fit(NamedTuple):
    """The rows and the targets of one lane."""

    held_out: int | None
    class_factors: Floats | None
    outputs: Indices


class Probe(NamedTuple):
    """`coef` and each of `steps` hold one output after another, each with its intercept last."""

    fit: Fit
    coef: Floats
    steps: Floats


class DualSums(NamedTuple):
    """With one output, θ has two *sides*, its positive and its negative part; else it has one."""

    #: (sides, `SCALES`): −L*(−sθ) − sθ · offset.
    values: Floats
    correlations: Floats  # (sides, size)
    squares: Floats  # Σ θ² / w


@dataclass(frozen=True)
class Reading:
    gradient: Floats
    hessian: Floats
    # The rest have an entry for each step.
    values: Floats
    slopes: Floats
    curvatures: Floats
    #: Of the f of a row with weight.
    largest_changes: Floats
    duals: DualSums

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(
            gradient=self.gradient + other.gradient,
            hessian=self.hessian + other.hessian,
            values=self.values + other.values,
            slopes=self.slopes + other.slopes,
            curvatures=self.curvatures + other.curvatures,
            largest_changes=np.maximum(self.largest_changes, other.largest_changes),
            duals=DualSums(*map(np.add, self.duals, other.duals)),
        )


def read_probes(
    model: Model, shift: Floats, probes: dict[Any, Probe], data: Data, folds: Indices
) -> Sums:
    """Of one partition. Coefficients act on its columns less `shift`."""
    readings = Sums()
    size = max(_BLOCK_ENTRIES // (len(shift) + 1), 2048)
    # Reused, because Dask's workers hand freed memory back to the system at once.
    space = np.empty((len(shift) + 1) * min(size, len(folds)))
    for start in range(0, len(folds), size):
        rows = slice(start, start + size)
        block = data.X[rows].toarray() if data.is_sparse else data.X[rows]
        X = Dense(space[: block.size + len(block)].reshape(-1, len(block)))
        np.subtract(block.T, shift[:, None], out=X.columns[:-1])
        X.columns[-1] = model.fit_intercept
        targets = data.targets(start + np.arange(len(block))).T
        offset = np.zeros(targets.shape) if data.offset is None else data.offset[rows].T
        for key, probe in probes.items():
            held_out, class_factors, outputs = probe.fit
            weight = data.weight[rows].copy()
            if held_out is not None:
                weight *= folds[rows] != held_out
            if class_factors is not None:
                weight *= class_factors[data.y[rows]]
            loss = model.family.loss(targets[outputs].reshape(1, -1), weight[None])
            readings += Sums({key: _read(loss, X, offset[outputs].ravel(), probe)})
    return readings


def _read(loss: Loss, X: Dense, offset: Floats, probe: Probe) -> Reading:
    predictions = X.multiply(np.vstack([probe.coef, probe.steps]))
    origin = loss.at(predictions[:1] + offset)
    changes = predictions[1:]
    ends = [loss.at(origin.f + change) for change in changes]
    hessian = np.empty((len(probe.coef),) * 2)
    build_whole(X, ends[-1].hessian, hessian)
    has_weight = np.tile(loss.weight > 0, len(probe.fit.outputs))
    pairs = list(zip(ends, changes[:, None], strict=True))
    return Reading(
        gradient=X.correlate(ends[-1].gradient)[0],
        hessian=hessian,
        values=np.concatenate([end.value for end in ends]),
        slopes=np.concatenate([np.vecdot(end.gradient, change) for end, change in pairs]),
        curvatures=np.concatenate([end.hessian.quadratic_form(change) for end, change in pairs]),
        largest_changes=np.abs(changes).max(axis=1, where=has_weight, initial=0.0),
        duals=_sum_duals(loss, X, offset, origin, changes),
    )


def _sum_duals(
    loss: Loss, X: Dense, offset: Floats, origin: Evaluation, changes: Floats
) -> DualSums:
    duals = loss.predict_dual(origin, origin.hessian, changes)
    loss.project(duals, origin)
    n_outputs = changes.shape[1] // X.shape[0]
    sides = duals[:, None]
    if n_outputs == 1:
        sides = np.stack([duals.clip(0), duals.clip(None, 0)], axis=1)

    def values(side: Floats) -> list[float]:
        lane = np.ones(1, dtype=bool)
        conjugates = (loss.conjugate(side[None], np.array([s]), origin, lane) for s in SCALES)
        return [-each[0] - s * (side @ offset) for s, each in zip(SCALES, conjugates, strict=True)]

    inverse_weight = 1 / np.where(loss.weight > 0, loss.weight, 1.0)[0]
    return DualSums(
        values=np.array([[values(side) for side in each] for each in sides]),
        correlations=X.correlate(sides.reshape(-1, sides.shape[2])).reshape(*sides.shape[:2], -1),
        squares=np.square(duals) @ np.tile(inverse_weight, n_outputs),
    )
