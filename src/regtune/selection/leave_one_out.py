"""Leave-one-out predictions without refitting.

Taking a row out moves its own prediction by one Newton step from the full fit:
f₋ᵢ = fᵢ − rᵢ qᵢ / (1 − hᵢ qᵢ), with residual r, curvature h and qᵢ = xᵢᵀ H⁻¹ xᵢ. For ridge that
is exact. Otherwise it is approximate, and assumes that the active set stays as it is.

The predictions come as a list of jobs, so that only one tile of them is in memory at a time.
"""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices, Mask
from regtune.solvers.data import Sample
from regtune.solvers.dispatch import solve_path
from regtune.solvers.leverage import held_out_step
from regtune.solvers.model import Model
from regtune.solvers.solution import Solution
from regtune.solvers.spectral import KernelSpectrum, Spectrum

_TILE_ROWS = 2048
_TILE_ENTRIES = 2**21


class Tile(NamedTuple):
    """The predictions (rows, values, outputs) for some of a sample's rows and of the grid."""

    rows: slice
    values: slice
    f: Floats


def ridge_predictions(
    model: Model,
    sample: Sample,
    spectrum: Spectrum | KernelSpectrum,
    strengths: Floats,
    generalized: bool,
    split_rows: bool,
    halt: Mask,
) -> list[Callable[[], Tile]]:
    """GCV gives every row the mean leverage. Each tile has all the rows unless `split_rows`."""
    weighted, n_rows = sample.with_class_weights(model), len(sample.rows)
    height, entries = min(n_rows, _TILE_ROWS), _TILE_ENTRIES
    if not (split_rows and isinstance(spectrum, Spectrum)):
        height, entries = n_rows, max(entries, sample.data.X.size // 4)
    width = max(entries // (height * sample.data.n_outputs), 1)
    used = spectrum.degrees_of_freedom(strengths) + model.fit_intercept
    mean_slack = np.where(used < n_rows, 1 - used / n_rows, np.nan)

    def predict(rows: slice, values: slice) -> Tile:
        part = Sample(sample.data, weighted.rows[rows], weighted.weight[rows])
        residual, slack = spectrum.residuals(part, strengths[values])
        residual /= mean_slack[values, None] if generalized else slack[:, :, None]
        f = np.subtract(sample.data.targets(part.rows)[:, None], residual, out=residual)
        # A row that the model can fit alone has a leverage too near 1 to divide by.
        for i in () if generalized else np.flatnonzero(np.isnan(slack).any(axis=1)):
            f[i] = _refit_without(model, sample, rows.start + i, strengths[values], halt)
        return Tile(rows, values, f)

    tiles = itertools.product(_runs(n_rows, height), _runs(len(strengths), width))
    return [partial(predict, *tile) for tile in tiles]


def _runs(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def _refit_without(model: Model, sample: Sample, i: int, strengths: Floats, halt: Mask) -> Floats:
    rest = Sample(sample.data, np.delete(sample.rows, i), np.delete(sample.weight, i))
    row: Indices = sample.rows[i : i + 1]
    return solve_path(model, rest, strengths, halt).decide(sample.data.X[row])[0]


def approximate_predictions(
    model: Model, sample: Sample, solution: Solution, strengths: Floats
) -> list[Callable[[], Tile]]:
    penalty, weighted = model.penalty(sample.scales(model)), sample.with_class_weights(model)

    def predict(k: int) -> Tile:
        f = held_out_step(model, weighted, penalty, solution[k : k + 1], strengths[k])
        return Tile(slice(None), slice(k, k + 1), f[:, None])

    return [partial(predict, k) for k in range(len(strengths))]
