"""The workers' side of Newton's method: the sums that one pass gives each fit.

A fit sends a point and some steps from it. For the end of each step it gets the loss and, for the
gap, the sums of a dual point: the residual that the quadratic model predicts there, moved into the
loss's domain. For the end of the last step it also gets the gradient and the Hessian.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.data.rows import Data
from regtune.distributed.passes import Sums
from regtune.families.family import Loss
from regtune.model import Model

#: Every fit reads a block in turn, so it should stay in the cache.
_BLOCK_ENTRIES = 2**17
#: The multiples of θ at which its value is summed. Near the optimum it is almost feasible.
SCALES = (0.0, 0.999, 1.0)


class Probe(NamedTuple):
    """`coef` and each of `steps` hold one output after another, each with its intercept last."""

    held_out: int | None
    class_factors: Floats | None
    outputs: Indices
    coef: Floats
    steps: Floats


@dataclass(frozen=True)
class Reading:
    correlation: Floats  # Xᵀ residual, which is minus the gradient.
    hessian: Floats
    #: The most that the last step moves the f of a row with weight.
    reach: float
    # The rest have an entry for each step.
    values: Floats
    #: −L*(−sθ) for each of `SCALES`, and Xᵀθ, apart for θ > 0 and θ < 0 if there is one output.
    dual_values: Floats
    dual_correlations: Floats
    dual_squares: Floats  # Σ θ² / w

    def __add__(self, other: "Reading") -> "Reading":
        sums = {name: value + getattr(other, name) for name, value in vars(self).items()}
        sums["reach"] = max(self.reach, other.reach)
        return Reading(**sums)


def read_probes(
    model: Model, shift: Floats, probes: dict[Any, Probe], data: Data, folds: Indices
) -> Sums:
    readings, size = Sums(), max(_BLOCK_ENTRIES // (len(shift) + 1), 2048)
    # Reused, because Dask's workers hand freed memory back to the system at once.
    space = np.empty((2, (len(shift) + 1) * min(size, len(folds))))
    for start in range(0, len(folds), size):
        rows = slice(start, start + size)
        X = data.X[rows].toarray() if data.is_sparse else data.X[rows]
        columns, scratch = (each[: X.size + len(X)].reshape(-1, len(X)) for each in space)
        np.subtract(X.T, shift[:, None], out=columns[:-1])
        columns[-1] = model.fit_intercept
        targets = data.targets(start + np.arange(len(X))).T
        offset = np.zeros(targets.shape) if data.offset is None else data.offset[rows].T
        for key, probe in probes.items():
            weight = data.weight[rows].copy()
            if probe.held_out is not None:
                weight *= folds[rows] != probe.held_out
            if probe.class_factors is not None:
                weight *= probe.class_factors[data.y[rows]]
            loss = model.family.loss(targets[probe.outputs].reshape(1, -1), weight[None])
            reading = _read(loss, columns, offset[probe.outputs].ravel(), probe, scratch)
            readings += Sums({key: reading})
    return readings


def _read(loss: Loss, columns: Floats, offset: Floats, probe: Probe, scratch: Floats) -> Reading:
    (width, n_rows), count = columns.shape, len(probe.outputs)
    vectors = np.vstack([probe.coef, probe.steps])
    predictions = (vectors.reshape(-1, width) @ columns).reshape(len(vectors), -1)
    f, changes = predictions[:1] + offset, predictions[1:]
    loss.value_at(f)
    duals = loss.residual - loss.curve(loss.curvature, changes)
    loss.confine(duals)
    sides = duals[:, None] if count > 1 else np.stack([duals.clip(0), duals.clip(None, 0)], axis=1)

    def bounds(dual: Floats) -> list[float]:
        each = (loss.dual_value(dual[None], np.array([s]), np.ones(1, dtype=bool)) for s in SCALES)
        return [value[0] - s * (dual @ offset) for s, value in zip(SCALES, each, strict=True)]

    values = np.array([loss.value_at(f + change)[0] for change in changes])
    return Reading(
        (loss.residual.reshape(count, n_rows) @ columns.T).ravel(),
        _hessian(loss, columns, scratch),
        np.abs(changes[-1].reshape(count, n_rows)).max(where=loss.weight > 0, initial=0.0),
        values,
        np.array([[bounds(side) for side in each] for each in sides]),
        (sides.reshape(-1, n_rows) @ columns.T).reshape(*sides.shape[:2], -1),
        np.square(duals) @ np.tile(1 / np.where(loss.weight > 0, loss.weight, 1.0)[0], count),
    )


def _hessian(loss: Loss, columns: Floats, scratch: Floats) -> Floats:
    width, n_rows = columns.shape
    count = loss.curvature.size // n_rows
    hessian = np.empty((count, width, count, width))
    for j, bends in enumerate(loss.curve(loss.curvature, np.eye(count).repeat(n_rows, axis=1))):
        for k, bend in enumerate(bends.reshape(count, -1)[: j + 1]):
            # A product of a matrix with its own transpose takes half the work. Between two
            # classes of a multinomial the curvature is never positive.
            np.multiply(columns, np.sqrt(np.abs(bend)), out=scratch)
            hessian[j, :, k] = hessian[k, :, j] = (1 if j == k else -1) * (scratch @ scratch.T)
    return hessian.reshape(count * width, -1)
