"""Leave-one-out predictions without refitting.

Taking a row out moves its own prediction by one Newton step from the full fit:
f₋ᵢ = fᵢ − rᵢ qᵢ / (1 − hᵢ qᵢ), with residual r, curvature h and qᵢ = xᵢᵀ H⁻¹ xᵢ. For ridge that
is exact, once the full fit is given the scales and class weights that hold without the row.
Otherwise it is approximate, and assumes that the active set stays as it is.

The predictions come as a list of jobs, so that only one tile of them is in memory at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.rows import Rows
from regtune.data.spread import are_indicators
from regtune.kernels.interrupts import interruptibly
from regtune.model import Model
from regtune.solvers import plan
from regtune.solvers.direct.corrections import rescaled_residuals, reweighted_residuals
from regtune.solvers.direct.ridge import OutOfReach, decompose
from regtune.solvers.direct.spectral import Spectrum
from regtune.solvers.direct.wide import WideSpectrum
from regtune.solvers.dispatch import solve_path
from regtune.solvers.leverage import held_out_step
from regtune.solvers.solution import Solution

METHODS = ("loo", "gcv", "alo")
_TILE_ROWS = 2048
_TILE_ENTRIES = 2**21


class Tile(NamedTuple):
    """The predictions (rows, values, outputs) for some of a sample's rows and of the grid.

    At a value where the method does not apply, all of them are NaN.
    """

    rows: Indices
    values: slice
    f: Floats


class Predictions(NamedTuple):
    path: Solution  # On all the data.
    fit: Solution  # The one that rows are left out of. The tiles add the gaps of any refits.
    tiles: list[Callable[[], Tile]]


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
        is_costly = _rescales(model, whole, size_exponent) and _is_sparse_and_wide(whole)
        return not model.is_ridge or has_pipeline or has_groups or drops_a_class or is_costly
    family = type(model.family).__name__
    obstacles = {
        "is for ridge without constraints": method == "gcv" and not model.is_ridge,
        f"needs a smooth loss, and the {family} loss is not": not model.family.is_smooth,
        f"needs a loss for each row, and the {family} loss ties rows": model.family.couples_rows,
        "cannot follow a penalty on groups of coefficients": model.is_grouped,
        "leaves out single rows, so it cannot keep groups together": has_groups,
        "needs a positive class_weight for every class": drops_a_class,
    }
    for obstacle in filter(obstacles.get, obstacles):
        raise ValueError(f"cv={method!r} {obstacle}. Use a number of folds instead.")
    return False


def is_cheap(model: Model, rows: Rows) -> bool:
    """Whether a ridge's leave-one-out takes one decomposition, where folds would take several."""
    if not model.is_ridge or (model.standardize and _is_sparse_and_wide(rows)):
        return False
    if not routes.CHEAP_CORRECTIONS.admits(_correcting_work(model, rows)):
        return False
    return plan.factorizations(rows).of_gram and is_within_reach(model, rows)


def is_within_reach(model: Model, sample: Rows) -> bool:
    """Whether a ridge's exact leave-one-out is in proportion, to judge by the shape of the data."""
    order = min(len(sample.rows), sample.data.n_features)
    work = _correcting_work(model, sample)
    return routes.REQUIRED_FACTOR.admits(order) and routes.RESCALING_WORK.admits(work)


def _correcting_work(model: Model, sample: Rows) -> float:
    """For the class weights and the scales that hold without each row."""
    shape = len(sample.rows), sample.data.n_features
    order = min(shape)
    work = 0.0
    if model.class_weight == "balanced":
        is_by_class = shape[1] > shape[0] and not model.standardize
        work += len(_alike(sample)) * order**3 / 10 / sample.data.n_classes ** (2 * is_by_class)
    if model.standardize:
        work += order**4 / 10 if _is_sparse_and_wide(sample) else order * shape[0] * shape[1]
    return work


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
        sample = self.sample
        model = self.model
        halt = self.halt
        remaining = sample.total_weight * (1 - 1 / len(sample.rows))
        carried = strengths * (remaining / self.whole.total_weight) ** self.size_exponent
        ridge = _Ridge(self, min(carried[-1], strengths[-1])) if model.is_ridge else None
        if ridge and sample is self.whole:
            path = fit = interruptibly(lambda: ridge.decompose(None)[1].solve(strengths))
        else:
            path = fit = solve_path(model, self.whole, strengths, halt, start)
        if not ridge and (sample is not self.whole or self.size_exponent != 0):
            fit = solve_path(model, sample, carried, halt)
        fit = replace(fit, gap=fit.gap.copy(), converged=fit.converged.copy())
        if ridge:
            return Predictions(path, fit, ridge.tiles(fit, carried, split_rows))
        step = partial(self._approximate, sample.scales(model), fit, carried)
        return Predictions(path, fit, [partial(step, k) for k in range(len(strengths))])

    def refit_without(self, i: int, strengths: Floats, fit: Solution) -> Floats:
        """The row's f. `fit`, a view of the full fit at these strengths, takes on the gaps."""
        data = self.sample.data
        rows = self.sample.rows
        rest = Rows(data, np.delete(rows, i), np.delete(self.sample.weight, i))
        refit = solve_path(self.model, rest, strengths, self.halt, fit[:1])
        np.fmax(fit.gap, refit.gap, out=fit.gap)
        fit.converged[~refit.converged] = False
        return refit.decide(data.X[rows[[i]]])[0] + (
            0 if data.offset is None else data.offset[rows[i]]
        )

    def _approximate(self, scales: Floats, path: Solution, strengths: Floats, k: int) -> Tile:
        model = self.model
        at = slice(k, k + 1)
        weighted = self.sample.with_class_weights(model)
        f = held_out_step(model, weighted, scales, path[at], strengths[k])
        unserved = np.flatnonzero(np.isnan(f).any(axis=1))
        if len(unserved) and not routes.APPROXIMATE_REFITS.admits(len(unserved)):
            f[:] = np.nan
        else:
            for i in unserved.tolist():
                f[i] = self.refit_without(i, strengths[at], path[at])[0]
        return Tile(np.arange(len(f)), at, f[:, None])


class _Ridge:
    """The closed form. GCV gives every row the mean leverage, and keeps the full data's weights."""

    def __init__(self, task: LeftOut, weakest: float) -> None:
        model = task.model
        sample = task.sample
        is_exact = task.method == "loo"
        self.task = task
        self.model = model
        self.sample = sample
        self.weakest = weakest
        self.l2 = model.ridge_weights(sample.scales(model))
        self.rebalances = is_exact and model.class_weight == "balanced"
        self.rescales = is_exact and _rescales(model, sample, task.size_exponent)
        # What each row's absence does to the strength, against a row of the mean weight.
        rest = sample.total_weight - sample.weight
        self.ratio = (rest / rest.mean()) ** (task.size_exponent * is_exact)
        self.latest: dict[int | None, tuple[Rows, Spectrum | WideSpectrum]] = {}

    def tiles(self, fit: Solution, strengths: Floats, split_rows: bool) -> list[Callable[[], Tile]]:
        n_rows = len(self.sample.rows)
        data = self.sample.data
        entries = max(len(strengths) * data.n_outputs, min(n_rows, data.n_features))
        height = min(max(_TILE_ENTRIES // entries, 64), _TILE_ROWS)
        groups = _alike(self.sample) if self.rebalances else [np.arange(n_rows)]
        runs = [
            (int(group[0]) if self.rebalances else None, group[start : start + height])
            for group in groups
            for start in range(0, len(group), height)
        ]

        def predict(runs: list[tuple[int | None, Indices]], values: slice) -> Tile:
            rows = np.concatenate([at for _, at in runs])
            parts = [self._predict(*run, strengths[values], fit[values]) for run in runs]
            f = parts[0] if len(parts) == 1 else np.concatenate(parts)[np.argsort(rows)]
            return Tile(np.sort(rows), values, f)

        if split_rows:
            width = max(_TILE_ENTRIES // (height * data.n_outputs), 1)
            starts = range(0, len(strengths), width)
            return [partial(predict, [run], slice(k, k + width)) for run in runs for k in starts]
        width = max(max(_TILE_ENTRIES, data.X.size // 8) // (n_rows * data.n_outputs), 1)
        width = len(strengths) if len(groups) > 2 else width  # Or each is decomposed many times.
        return [
            partial(predict, runs, slice(k, k + width)) for k in range(0, len(strengths), width)
        ]

    def decompose(self, i: int | None) -> tuple[Rows, Spectrum | WideSpectrum]:
        """All the rows, weighted; if `i` is given, with the classes balanced without that row."""
        if i not in self.latest:
            self.latest.clear()
            rows = self._weighted if i is None else self._rebalanced(i)
            allowed = plan.factorizations(rows, is_required=True)
            spectrum = decompose(self.model, rows, self.l2, self.weakest, allowed)
            if spectrum is None:
                raise OutOfReach(
                    f"cv: leave-one-out on {len(rows.rows):,} rows and {len(self.l2):,} columns "
                    "needs a matrix too large, or at the weakest penalty too ill-conditioned, to "
                    "factor. Use a number of folds."
                )
            self.latest[i] = rows, spectrum
        return self.latest[i]

    def _predict(self, like: int | None, at: Indices, strengths: Floats, fit: Solution) -> Floats:
        reweights = like is not None and self._is_plain_and_wide and strengths.all()
        weighted, spectrum = self.decompose(None if reweights else like)
        part = Rows(weighted.data, weighted.rows[at], weighted.weight[at])
        if reweights and like is not None and isinstance(spectrum, WideSpectrum):
            own, gain, scale = self._without(like)
            both = reweighted_residuals(spectrum, own, strengths / scale, gain)
            residual, slack = (each[np.searchsorted(own.rows, part.rows)] for each in both)
        elif self.rescales:
            cut = 1 - self.ratio[at, None] * self._variance_ratio(at)
            if isinstance(spectrum, WideSpectrum) and len(spectrum.apart):
                cut[:] = 1  # The corrections leave such columns out, so every row is refitted.
            residual, slack = rescaled_residuals(spectrum, self.l2, part, strengths, cut)
        else:
            residual, slack = spectrum.residuals(part, strengths)
        if is_generalized := self.task.method == "gcv":
            used = spectrum.degrees_of_freedom(strengths) + self.model.fit_intercept
            slack = 1 - used[None] / len(weighted.rows)
        residual /= np.where(slack > 0, slack, np.nan)[:, :, None]
        f = np.subtract(part.data.targets(part.rows)[:, None], residual, out=residual)
        # Among these is any row that the model can fit alone, with a leverage too near 1.
        for k in () if is_generalized else np.flatnonzero(~(slack > 0).all(axis=1)):
            f[k] = self.task.refit_without(at[k], self.ratio[at[k]] * strengths, fit)
        return f

    def _variance_ratio(self, at: Indices) -> Floats:
        """Of each column, without each of the rows against with it."""
        if not self.model.standardize:
            return np.ones((len(at), len(self.l2)))
        (mean, variance, has_one_entry) = self._columns
        total = self.sample.total_weight
        X = self.sample.data.X[self.sample.rows[at]]
        weight = self.sample.weight[at, None]
        X = X.toarray() if self.sample.data.is_sparse else X
        rest = total - weight
        ratio = (
            total / rest * (1 - weight / rest * (X - mean) ** 2 / np.where(variance, variance, 1))
        )
        is_idle = (variance == 0) | (self.l2 == 0) | (self.l2 == np.inf)
        if self.model.standardize == "continuous":
            is_idle |= are_indicators(mean, variance)
        return np.where(is_idle | (has_one_entry & (X != 0)), 1.0, ratio)

    @cached_property
    def _columns(self) -> tuple[Floats, Floats, Mask]:
        counts = sum((X != 0).sum(axis=0) for X, _, _ in self.sample.blocks())
        return *self.sample.mean_and_variance(), np.equal(counts, 1)

    @cached_property
    def _weighted(self) -> Rows:
        return self.sample.with_class_weights(self.model)

    @cached_property
    def _is_plain_and_wide(self) -> bool:
        if self.rescales or len(self.l2) <= len(self.sample.rows):
            return False
        spectrum = self.decompose(None)[1]
        return isinstance(spectrum, WideSpectrum) and not len(spectrum.apart)

    @cached_property
    def _classes(self) -> dict[int, Rows]:
        full = self._weighted
        classes = full.data.y[full.rows]
        members = {k: classes == k for k in np.unique(classes)}
        return {k: Rows(full.data, full.rows[at], full.weight[at]) for k, at in members.items()}

    def _without(self, i: int) -> tuple[Rows, float, float]:
        """The row's class, the share by which its weights grow, and a factor for all weights."""
        sample = self.sample
        n_classes = len(self._classes)
        own = self._classes[sample.data.y[sample.rows[i]]]
        is_left_out = own.rows == sample.rows[i]
        others = own.weight[~is_left_out].sum()
        scale = 1 - sample.weight[i] / sample.total_weight
        if not others:
            return own, 0.0, scale * n_classes / max(n_classes - 1, 1)
        return own, own.weight[is_left_out].sum() / others, scale

    def _rebalanced(self, i: int) -> Rows:
        full = self._weighted
        (own, gain, scale) = self._without(i)
        rows = Rows(full.data, full.rows, scale * full.weight)
        rows.weight[np.searchsorted(full.rows, own.rows)] *= 1 + gain
        if len(self.l2) <= len(full.rows):
            for other in self._classes.values():  # One class's moments are kept at a time.
                other.known_moments = own.moments() if other is own else None
            rows.known_moments = (full.moments() + own.moments() * gain) * scale
        return rows


def _alike(sample: Rows) -> list[Indices]:
    """The positions of rows with one class and one weight, whose absence has the same effect."""
    classes = sample.data.y[sample.rows]
    order = np.lexsort((sample.weight, classes))
    changes = (np.diff(classes[order]) != 0) | (np.diff(sample.weight[order]) != 0)
    return np.split(order, np.flatnonzero(changes) + 1)


def _rescales(model: Model, sample: Rows, size_exponent: float) -> bool:
    """Whether the penalty depends on which row is left out."""
    return bool(model.standardize or (size_exponent != 0 and np.ptp(sample.weight) > 0))


def _is_sparse_and_wide(sample: Rows) -> bool:
    """Then corrections, which are dense, cost more than refits."""
    return sample.data.is_sparse and sample.data.n_features > len(sample.rows)
