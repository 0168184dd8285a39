"""The workers' side of Newton's method: the sums that one pass gives each fit.

A fit sends a point and some steps from it. For the end of each step it gets the loss and, for the
gap, the sums of a dual point: the residual that the quadratic model predicts there, moved into the
loss's domain. For the end of the last step it also gets the gradient and the Hessian.
"""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.data.rows import Data
from regtune.distributed.passes import Sums
from regtune.kernels.losses.multinomial import Multinomial
from regtune.kernels.losses.protocol import Loss
from regtune.model import LOSSES, Model

#: Every fit reads a block in turn, so it should stay in the cache.
_BLOCK_ENTRIES = 2**17
#: The multiples of θ at which its value is summed. Near the optimum it is almost feasible.
SCALES = (0.999, 1.0)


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
    # The rest have an entry for each step.
    values: Floats
    #: −L*(−sθ) for each of `SCALES`, and Xᵀθ, apart for the two sides of a binary problem.
    dual_values: Floats
    dual_correlations: Floats
    dual_squares: Floats  # Σ θ² / w

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def make_loss(model: Model, targets: Floats, weight: Floats) -> Loss:
    """`targets` is (outputs, rows), of ±1."""
    if len(targets) > 1:
        return Multinomial(targets.clip(0), weight)
    return LOSSES[type(model.family)](targets[0], weight)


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
        for key, probe in probes.items():
            weight = data.weight[rows].copy()
            if probe.held_out is not None:
                weight *= folds[rows] != probe.held_out
            if probe.class_factors is not None:
                weight *= probe.class_factors[data.y[rows]]
            loss = make_loss(model, np.ascontiguousarray(targets[probe.outputs]), weight)
            readings += Sums({key: _read(loss, columns, probe, scratch)})
    return readings


def _read(loss: Loss, columns: Floats, probe: Probe, scratch: Floats) -> Reading:
    (width, n_rows), count = columns.shape, len(probe.outputs)
    vectors = np.vstack([probe.coef, probe.steps])
    f, *changes = (vectors.reshape(-1, width) @ columns).reshape(len(vectors), -1)
    residual, curvature, dual = np.empty((3, len(f)))
    loss.derive(f, residual, curvature)

    sides = np.ones((1, 1)) if count > 1 else np.array([loss.y > 0, loss.y < 0], dtype=np.float64)
    inverse_weight = np.tile(1 / np.where(loss.weight > 0, loss.weight, 1.0), count)
    duals, squares = np.empty((len(changes), len(sides), len(f))), np.empty(len(changes))
    for k, change in enumerate(changes):
        loss.curve(curvature, change, dual)
        np.subtract(residual, dual, out=dual)
        loss.confine(dual)
        np.multiply(sides, dual, out=duals[k])
        squares[k] = np.square(dual) @ inverse_weight

    loss.derive(f + changes[-1], residual, curvature)
    return Reading(
        (residual.reshape(count, n_rows) @ columns.T).ravel(),
        _hessian(loss, curvature, columns, scratch),
        np.array([loss.value(f + change) for change in changes]),
        np.array([[[loss.dual_value(side, s) for s in SCALES] for side in each] for each in duals]),
        (duals.reshape(-1, n_rows) @ columns.T).reshape(*duals.shape[:2], -1),
        squares,
    )


def _hessian(loss: Loss, curvature: Floats, columns: Floats, scratch: Floats) -> Floats:
    width, n_rows = columns.shape
    count = len(curvature) // n_rows
    hessian, bends = np.empty((count, width, count, width)), np.empty(len(curvature))
    for j, direction in enumerate(np.eye(count)):
        loss.curve(curvature, direction.repeat(n_rows), bends)
        for k, bend in enumerate(bends.reshape(count, -1)[: j + 1]):
            # A product of a matrix with its own transpose takes half the work. Between two
            # classes of a multinomial the curvature is never positive.
            np.multiply(columns, np.sqrt(np.abs(bend)), out=scratch)
            hessian[j, :, k] = hessian[k, :, j] = (1 if j == k else -1) * (scratch @ scratch.T)
    return hessian.reshape(count * width, -1)
