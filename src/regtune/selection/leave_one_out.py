"""Leave-one-out predictions without refitting.

Taking a row out moves its own prediction by one Newton step from the full fit:
f₋ᵢ = fᵢ − rᵢ qᵢ / (1 − hᵢ qᵢ), with residual r, curvature h and qᵢ = xᵢᵀ H⁻¹ xᵢ. For ridge that
is exact. Otherwise it is approximate, and assumes that the active set stays as it is.

The predictions come as a list of jobs, so that only one tile of them is in memory at a time.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regtune import routes
from regtune.arrays import Floats, Indices, Mask
from regtune.data.rows import Rows
from regtune.kernels.interrupts import interruptibly
from regtune.model import Model
from regtune.solvers.direct.choice import required_decomposition
from regtune.solvers.direct.leverage import held_out_step
from regtune.solvers.direct.spectral import KernelSpectrum, Spectrum
from regtune.solvers.dispatch import solve_path
from regtune.solvers.solution import Solution

_TILE_ROWS = 2048
_TILE_ENTRIES = 2**21
#: With more rows than this that the approximation cannot serve, it gives no score at that value.
_MAX_REFITS = 32


class Tile(NamedTuple):
    """The predictions (rows, values, outputs) for some of a sample's rows and of the grid.

    At a value where the method does not apply, all of them are NaN.
    """

    rows: slice
    values: slice
    f: Floats


class Predictions(NamedTuple):
    path: Solution  # On all the data.
    fit: Solution  # The one that rows are left out of.
    tiles: list[Callable[[], Tile]]


METHODS = ("loo", "gcv", "alo")


def needs_refits(
    method: str,
    model: Model,
    whole: Rows,
    size_exponent: float,
    *,
    has_groups: bool,
    has_pipeline: bool,
) -> bool:
    """Whether it takes a fit for each row to get the scores that `method` asks for."""
    if len(whole.rows) < 2:
        raise ValueError(f"cv={method!r} needs at least 2 rows; got n_samples=1.")
    drops_a_class = isinstance(model.class_weight, dict) and 0 in model.class_weight.values()
    if method == "loo":
        is_uneven = (size_exponent != 0 or model.class_weight == "balanced") and np.ptp(
            whole.weight
        ) > 0
        return (
            not model.is_ridge
            or has_pipeline
            or has_groups
            or drops_a_class
            or model.standardize
            or bool(is_uneven)
        )
    obstacles = {
        "is for ridge without constraints": method == "gcv" and not model.is_ridge,
        "needs a smooth loss, and the hinge has a kink": not model.family.is_smooth,
        "leaves out single rows, so it cannot keep groups together": has_groups,
        "needs a positive class_weight for every class": drops_a_class,
    }
    for obstacle in filter(obstacles.get, obstacles):
        raise ValueError(f"cv={method!r} {obstacle}. Use a number of folds instead.")
    return False


def is_within_reach(model: Model, sample: Rows) -> bool:
    """Whether a ridge's exact leave-one-out is in proportion, to judge by the shape of the data."""
    return routes.REQUIRED_FACTOR.admits(min(len(sample.rows), sample.data.n_features))


@dataclass
class LeftOut:
    """Leaves each row out of `sample`, which is `whole` or a part of it."""

    method: str
    model: Model
    whole: Rows
    sample: Rows
    size_exponent: float
    halt: Mask

    def predict(self, strengths: Floats, start: Solution | None, split_rows: bool) -> Predictions:
        """Each tile has all the rows unless `split_rows`."""
        sample, model, halt = self.sample, self.model, self.halt
        remaining = sample.total_weight * (1 - 1 / len(sample.rows))
        carried = strengths * (remaining / self.whole.total_weight) ** self.size_exponent
        path = fit = solve_path(model, self.whole, strengths, halt, start)
        if not model.is_ridge:
            if sample is not self.whole or self.size_exponent != 0:
                fit = solve_path(model, sample, carried, halt)
            return Predictions(
                path, fit, approximate_predictions(model, sample, fit, carried, halt)
            )
        if self.method == "loo" and model.class_weight == "balanced":
            jobs = interruptibly(lambda: rebalanced_predictions(model, sample, carried, halt))
            return Predictions(path, path, jobs)
        spectrum = interruptibly(lambda: required_decomposition(model, sample, carried[-1]))
        options = self.method == "gcv", split_rows, halt
        return Predictions(
            path, path, ridge_predictions(model, sample, spectrum, carried, *options)
        )


def ridge_predictions(
    model: Model,
    sample: Rows,
    spectrum: Spectrum | KernelSpectrum,
    strengths: Floats,
    generalized: bool,
    split_rows: bool,
    halt: Mask,
) -> list[Callable[[], Tile]]:
    """GCV gives every row the mean leverage. Each tile has all the rows unless `split_rows`."""
    weighted, n_rows = sample.with_class_weights(model), len(sample.rows)
    n_targets, entries = sample.data.n_outputs, _TILE_ENTRIES
    height = min(n_rows, _TILE_ROWS, max(entries // (4 * n_targets), 64))
    if not (split_rows and isinstance(spectrum, Spectrum)):
        height, entries = n_rows, max(entries, sample.data.X.size // 4)
    width = max(entries // (height * n_targets), 1)
    used = spectrum.degrees_of_freedom(strengths) + model.fit_intercept
    mean_slack = np.where(used < n_rows, 1 - used / n_rows, np.nan)

    def predict(rows: slice, values: slice) -> Tile:
        part = Rows(sample.data, weighted.rows[rows], weighted.weight[rows])
        residual, slack = spectrum.residuals(part, strengths[values])
        residual /= mean_slack[values, None] if generalized else slack[:, :, None]
        f = np.subtract(sample.data.targets(part.rows)[:, None], residual, out=residual)
        # A row that the model can fit alone has a leverage too near 1 to divide by.
        for i in () if generalized else np.flatnonzero(np.isnan(slack).any(axis=1)):
            f[i] = _refit_without(model, sample, rows.start + i, strengths[values], halt)
        return Tile(rows, values, f)

    tiles = itertools.product(_runs(n_rows, height), _runs(len(strengths), width))
    return [partial(predict, *tile) for tile in tiles]


def rebalanced_predictions(
    model: Model, sample: Rows, strengths: Floats, halt: Mask
) -> list[Callable[[], Tile]]:
    """Exact for a ridge classifier whose classes are balanced anew without each row.

    If all rows weigh the same, those class weights depend only on the class of the row that is left
    out, so one decomposition serves each class.
    """
    classes, by_class = sample.data.y[sample.rows], {}
    for left_out in np.unique(classes):
        counts = np.bincount(classes)
        counts[left_out] -= 1
        factors = counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1)
        fixed = replace(model, class_weight=dict(enumerate(factors)))
        spectrum = required_decomposition(fixed, sample, strengths[-1])
        by_class[left_out] = ridge_predictions(
            fixed, sample, spectrum, strengths, False, False, halt
        )

    def predict(*jobs: Callable[[], Tile]) -> Tile:
        tile = jobs[0]()
        for left_out, job in list(zip(by_class, jobs, strict=True))[1:]:
            tile.f[classes == left_out] = job().f[classes == left_out]
        return tile

    return [partial(predict, *jobs) for jobs in zip(*by_class.values(), strict=True)]


def _runs(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def _refit_without(
    model: Model,
    sample: Rows,
    i: int,
    strengths: Floats,
    halt: Mask,
    start: Solution | None = None,
) -> Floats:
    rest = Rows(sample.data, np.delete(sample.rows, i), np.delete(sample.weight, i))
    row: Indices = sample.rows[i : i + 1]
    return solve_path(model, rest, strengths, halt, start).decide(sample.data.X[row])[0]


def approximate_predictions(
    model: Model, sample: Rows, solution: Solution, strengths: Floats, halt: Mask
) -> list[Callable[[], Tile]]:
    penalty, weighted = model.penalty(sample.scales(model)), sample.with_class_weights(model)

    def predict(k: int) -> Tile:
        fit = solution[k : k + 1]
        f = held_out_step(model, weighted, penalty, fit, strengths[k])
        unserved = np.flatnonzero(np.isnan(f).any(axis=1))
        if len(unserved) > _MAX_REFITS:
            f[:] = np.nan
        else:
            for i in unserved.tolist():
                f[i] = _refit_without(model, sample, i, strengths[k : k + 1], halt, fit)[0]
        return Tile(slice(None), slice(k, k + 1), f[:, None])

    return [partial(predict, k) for k in range(len(strengths))]
