"""The workers' side of Newton's method: the sums that one pass gives each fit.

A fit sends a point and a step from it. At the end of the step it gets the loss, the gradient and
the Hessian; and, for the gap, the sums of the dual point that the step implies, which is the
residual that the quadratic model predicts there, moved into the loss's domain.
"""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.distributed.passes import Sums
from regtune.kernels.losses.multinomial import Multinomial
from regtune.kernels.losses.protocol import Loss
from regtune.solvers.data import Dataset
from regtune.solvers.model import LOSSES, Model

#: Every fit reads a block in turn, so it should stay in the cache.
_BLOCK_ENTRIES = 2**18


class Probe(NamedTuple):
    """`coef` and `step` hold one output after another, each with its intercept last."""

    held_out: int | None
    class_factors: Floats | None
    outputs: Indices
    coef: Floats
    step: Floats


@dataclass(frozen=True)
class Reading:
    value: float
    correlation: Floats  # Xᵀ residual, which is minus the gradient.
    hessian: Floats
    #: −L*(−θ) and Xᵀθ, apart for the two sides of a binary problem.
    dual_values: Floats
    dual_correlations: Floats
    dual_squares: float  # Σ θ² / w

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def make_loss(model: Model, targets: Floats, weight: Floats) -> Loss:
    """`targets` is (outputs, rows), of ±1."""
    if len(targets) > 1:
        return Multinomial(targets.clip(0), weight)
    return LOSSES[model.loss](targets[0], weight)


def read_probes(
    model: Model, shift: Floats, probes: dict[Any, Probe], data: Dataset, folds: Indices
) -> Sums:
    readings, size = Sums(), max(_BLOCK_ENTRIES // (len(shift) + 1), 2048)
    for start in range(0, len(folds), size):
        rows = slice(start, start + size)
        X = data.X[rows].toarray() if data.is_sparse else data.X[rows]
        columns = np.empty((len(shift) + 1, len(X)))
        np.subtract(X.T, shift[:, None], out=columns[:-1])
        columns[-1] = model.fit_intercept
        targets, scratch = data.targets(start + np.arange(len(X))).T, np.empty_like(columns)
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
    count = len(probe.outputs)
    both = np.concatenate([probe.coef, probe.step]).reshape(2 * count, -1)
    f, change = (both @ columns).reshape(2, -1)
    residual, curvature, dual = np.empty((3, len(f)))

    loss.derive(f, residual, curvature)
    loss.curve(curvature, change, dual)
    np.subtract(residual, dual, out=dual)
    loss.confine(dual)
    sides = [dual] if count > 1 else [dual * (loss.y > 0), dual * (loss.y < 0)]

    f += change
    loss.derive(f, residual, curvature)
    products = np.reshape([residual, *sides], (-1, columns.shape[1])) @ columns.T
    correlation, *dual_correlations = products.reshape(1 + len(sides), -1)
    squares = np.square(dual).reshape(count, -1) / np.where(loss.weight > 0, loss.weight, 1.0)
    return Reading(
        loss.value(f),
        correlation,
        _hessian(loss, curvature, columns, scratch),
        np.array([loss.dual_value(side, 1.0) for side in sides]),
        np.array(dual_correlations),
        float(squares.sum()),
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
