"""The smooth losses other than the squared one: a lane for each fold and class, all in step."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.rows import Data
from regtune.distributed.objective import Lane, Source, SummedObjective
from regtune.distributed.passes import Sums
from regtune.distributed.probes import Fit, Probe, Reading, read_probes
from regtune.distributed.sums import SummedRows
from regtune.model import Model
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.solvers import plan
from regtune.solvers.control import Control, new_halt, stop_if_halted
from regtune.solvers.conventions import centre_classes
from regtune.solvers.dispatch import count_penalized
from regtune.solvers.inner.factored import FreshSteps
from regtune.solvers.solution import Solution, join_grids, join_outputs
from regtune.solvers.strides import stride_path
from regtune.solvers.trace import Trace

Track = Callable[[Iterable[Any], int], Iterable[Any]]


def newton_paths(
    model: Model,
    samples: Sequence[SummedRows],
    grids: Floats,
    halt: Mask,
    starts: Sequence[Solution | None],
    track: Track,
) -> list[Solution]:
    """A path for each sample, along its own strengths."""
    scales = np.stack([sample.scales(model) for sample in samples])
    formulation = _Formulation(model, samples, scales, Control(model.tol, model.max_iter, halt))
    formulation.resume(starts)
    objective = formulation.objective(formulation.lanes)
    count = count_penalized(model, model.penalty(scales), grids[0])
    parts = []
    if count:
        trace = formulation.trace(objective, grids[formulation.sets, :count])
        *_, objective = track(_follow(model, objective, trace), count)
        parts.append(formulation.solutions(objective, trace))
    if count < grids.shape[1]:
        objective, trace = formulation.fit_unpenalized(objective)
        parts += [formulation.solutions(objective, trace)] * (grids.shape[1] - count)
    return [join_grids(path) for path in zip(*parts, strict=True)]


def null_correlation(model: Model, sample: SummedRows, scales: Floats) -> Floats:
    """Xᵀθ at the model that uses only the unpenalized columns, as (outputs, features + 1)."""
    formulation = _Formulation(model, [sample], scales[None], Control(1e-10, 200, new_halt()))
    unpenalized = formulation.penalty.unpenalized
    lanes = [lane._replace(is_free=lane.is_free & unpenalized) for lane in formulation.lanes]
    objective = formulation.objective(lanes)
    # The best constant of classes is known, so without a free column one reading is enough.
    if unpenalized[: len(scales)].any() or not sample.data.n_classes:
        objective, _ = formulation.fit_unpenalized(objective)
    return -np.array([point.gradient for point in objective.points]).reshape(-1, len(scales) + 1)


def _follow(model: Model, objective: SummedObjective, trace: Trace) -> Iterator[SummedObjective]:
    solver, settings = plan.choose_for_sums(model.family, objective.penalty, len(trace.coef))

    def make_inner(lanes: SummedObjective) -> FreshSteps:
        return FreshSteps(lanes.penalty, solver, lanes.squared_norms, lanes.control.halt)

    steps = stride_path(objective, make_inner, settings, trace)
    while step := np.errstate(all="ignore")(next)(steps, None):
        yield step
    stop_if_halted(objective.control.halt)


class _Formulation:
    """Each sample has one lane if its outputs are joint, and else one for each."""

    def __init__(
        self, model: Model, samples: Sequence[SummedRows], scales: Floats, control: Control
    ) -> None:
        self.model = model
        self.data = samples[0].data
        # A column far from 0 is almost a copy of the constant, which would ruin the Hessian.
        self.shift = SummedRows(samples[0].ledger).mean_and_variance()[0] * model.free_intercept
        self.source = Source(self._read, self.data.n_rows, model.free_intercept, control)
        outputs = np.arange(self.data.n_outputs)
        self.parts = outputs[None] if model.is_joint else outputs[:, None]
        self.sets = np.arange(len(samples)).repeat(len(self.parts))
        self.penalty = model.penalty(scales).lanes(self.sets).for_outputs(self.parts.shape[1])

        weighted = [sample.with_class_weights(model) for sample in samples]
        self.lanes = [self._lane(rows, part) for rows in weighted for part in self.parts]
        self.coef = np.zeros((len(self.lanes), self.parts.shape[1], len(self.shift) + 1))
        self.coef[..., -1] = model.free_intercept * self._best_constants(weighted)

    def resume(self, starts: Sequence[Solution | None]) -> None:
        for lane, k, coef in zip(self.lanes, self.sets.tolist(), self.coef, strict=True):
            if (start := starts[k]) is not None:
                outputs = lane.fit.outputs
                coef[:, :-1] = start[-1:].coef_for(np.arange(len(self.shift)))[0, outputs]
                intercept = start.intercept[-1, outputs] + coef[:, :-1] @ self.shift
                coef[:, -1] = intercept * self.model.fit_intercept

    def objective(self, lanes: list[Lane]) -> SummedObjective:
        """At the first guess."""
        coef = self.coef.reshape(len(lanes), -1) * [lane.is_free for lane in lanes]
        self.penalty.project(coef)
        return SummedObjective.starting(self.source, lanes, self.penalty, coef)

    def trace(self, objective: SummedObjective, strengths: Floats) -> Trace:
        coef = np.array([point.coef for point in objective.points])
        objective.penalty.project(coef)
        return Trace.starting(strengths, coef, objective.dual)

    def fit_unpenalized(self, objective: SummedObjective) -> tuple[SummedObjective, Trace]:
        objective = objective.under(ElasticNetPenalty.bounds_of(self.penalty))
        trace = self.trace(objective, np.ones((len(self.lanes), 1)))
        (objective,) = _follow(self.model, objective, trace)
        return objective, trace

    def solutions(self, objective: SummedObjective, trace: Trace) -> list[Solution]:
        """One for each sample."""
        features = np.arange(len(self.shift))
        coefs = trace.coefs.reshape(*trace.gaps.shape, self.parts.shape[1], -1)
        coef = np.ascontiguousarray(coefs[..., :-1])
        intercept = coefs[..., -1] - coef @ self.shift
        converged = trace.gaps <= self.model.tol
        gaps = np.nan * trace.gaps if objective.penalty.unpenalized.all() else trace.gaps
        paths = [
            Solution(features, coef[k], intercept[k], gaps[k], converged[k], trace.n_iter[k])
            for k in range(len(coef))
        ]
        if self.parts.shape[1] > 1:
            for path in paths:
                centre_classes(path, objective.penalty.take(np.arange(len(features) + 1)))
        count = len(self.parts)
        return [join_outputs(paths[k : k + count]) for k in range(0, len(paths), count)]

    def _lane(self, rows: SummedRows, outputs: Indices) -> Lane:
        model = self.model
        mean, variance = rows.mean_and_variance()
        squares = np.append(variance + (mean - self.shift) ** 2, model.fit_intercept)
        # A free intercept does all that a constant column could.
        is_free = np.append((variance > 0) | (not model.free_intercept), True)
        return Lane(
            Fit(rows.held_out, rows.factors, outputs),
            squared_norms=np.tile(
                rows.total_weight * np.where(squares > 0, squares, 1.0), len(outputs)
            ),
            is_free=np.tile(is_free, len(outputs)),
        )

    def _best_constants(self, samples: Sequence[SummedRows]) -> Floats:
        """(lanes, outputs), from a few rows that stand for all."""
        family = self.model.family
        if not self.data.n_classes:
            sums = self.data.total("mean target", partial(_sum_targets, self.model))
            mean, offset = sums["sum"][..., None] / self.data.total_weight
            constant = family.loss(mean, np.ones(mean.shape)).best_constant() - offset
            return np.tile(constant, (len(samples), 1))
        constants = []
        for sample in samples:
            _require_every_class(sample)
            classes = sample.by_class()
            y = classes.data.targets(classes.rows).T.reshape(len(self.parts), -1)
            constants.append(family.loss(y, np.tile(classes.weight, (len(y), 1))).best_constant())
        return np.vstack(constants)

    def _read(self, probes: dict[int, Probe]) -> dict[int, Reading]:
        readings = self.data.total(
            "Newton step", partial(read_probes, self.model, self.shift, probes)
        )
        if not all(np.isfinite(reading.hessian).all() for reading in readings.values()):
            raise ValueError("The fit overflowed: X holds values too large to square.")
        return readings


def _sum_targets(model: Model, data: Data, folds: Indices) -> Sums:
    """Of the targets, and of their typical offset."""
    total = data.weight.sum()
    offset: Floats = np.zeros(data.n_outputs)
    if data.offset is not None and total > 0:
        offset = model.family.typical_offset(data.y.T, data.weight, data.offset.T)
    return Sums(sum=np.stack([data.weight @ data.y, total * offset]))


def _require_every_class(sample: SummedRows) -> None:
    if not (weight := sample.class_totals()).all():
        where = "" if sample.held_out is None else f" outside fold {sample.held_out}"
        raise ValueError(
            f"Class {sample.data.classes.tolist()[weight.argmin()]!r} has no weight{where}, and on "
            "Dask every fit needs every class. Drop its rows, or merge it with another class."
        )
