"""The smooth losses other than the squared one: a descent for each fold and class, all in step."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.rows import Data
from regtune.distributed.newton import Descent
from regtune.distributed.passes import Sums
from regtune.distributed.probes import read_probes
from regtune.distributed.sums import SummedRows
from regtune.model import Model
from regtune.solvers.control import Control, new_halt
from regtune.solvers.solution import Solution, join_outputs


def margin_paths(
    model: Model,
    samples: Sequence[SummedRows],
    grids: Floats,
    halt: Mask,
    starts: Sequence[Solution | None],
    track: Callable[[Iterable[Any], int], Iterable[Any]],
) -> list[Solution]:
    """A path for each sample, along its own strengths."""
    control, shift = Control(model.tol, model.max_iter, halt), _shift(model, samples[0])
    fits, plans, typical = [], {}, _typical_row(model, samples[0])
    for sample, strengths, start in zip(samples, grids, starts, strict=True):
        fits.append(_descents(model, sample, sample.scales(model), typical, control))
        for descent in fits[-1]:
            is_plain = model.intercept_scaling is None and _all_free(descent)
            plans[descent] = 0 * strengths if is_plain else strengths
            if start is not None:
                _resume(descent, start, shift)
    for _ in track(_advance(model, shift, plans), len(grids[0])):
        pass
    return [join_outputs([_solution(each, plans[each], shift) for each in fit]) for fit in fits]


def null_correlation(model: Model, sample: SummedRows, scales: Floats) -> Floats:
    """Xᵀθ at the model that uses only the unpenalized columns, as (outputs, features + 1)."""
    control = Control(1e-10, 200, new_halt())
    descents = _descents(model, sample, scales, _typical_row(model, sample), control)
    plans: dict[Descent, Floats] = {}
    for descent in descents:
        descent.held |= ~descent.penalty.unpenalized
        # The best constant of classes is known, so without a free column one reading is enough.
        moving = ~descent.held.reshape(len(descent.outputs), -1)[:, :-1]
        plans[descent] = np.zeros(int(moving.any() or not sample.data.n_classes))
    for _ in _advance(model, _shift(model, sample), plans):
        pass
    correlations = [descent.reading.correlation for descent in descents]
    return np.concatenate(correlations).reshape(-1, len(scales) + 1)


def _descents(
    model: Model, sample: SummedRows, scales: Floats, typical: Floats | None, control: Control
) -> list[Descent]:
    """One if the outputs are coupled, and else one for each."""
    weighted, outputs = sample.with_class_weights(model), np.arange(sample.data.n_outputs)
    if typical is not None:
        y, offset = typical[..., None]
        weight: Floats = np.ones(1)
    elif (weight := weighted.class_totals()).all():
        classes = weighted.by_class()
        y, offset = classes.data.targets(classes.rows).T, np.zeros((len(outputs), 1))
    else:
        where = "" if sample.held_out is None else f" outside fold {sample.held_out}"
        raise ValueError(
            f"Class {sample.data.classes.tolist()[weight.argmin()]!r} has no weight{where}, and on "
            "Dask every fit needs every class. Drop its rows, or merge it with another class."
        )
    shift, penalty, descents = _shift(model, sample), model.penalty(scales), []
    for part in [outputs] if model.family.couples_outputs else outputs[:, None]:
        constant = model.family.loss(y[part].reshape(1, -1), weight[None]).best_constant()[0]
        baseline = (constant - offset[part, 0]) * model.free_intercept
        descents.append(Descent(model, weighted, penalty, part, shift, baseline, control))
    return descents


def _typical_row(model: Model, sample: SummedRows) -> Floats | None:
    """The mean of numeric targets and their typical offset, from which the descents start."""
    if sample.data.n_classes:
        return None
    sums = sample.data.total("mean target", partial(_sum_targets, model))
    return sums["sum"] / sample.data.total_weight


def _sum_targets(model: Model, data: Data, folds: Indices) -> Sums:
    total = data.weight.sum()
    offset: Floats = np.zeros(data.n_outputs)
    if data.offset is not None and total > 0:
        offset = model.family.typical_offset(data.y.T, data.weight, data.offset.T)
    return Sums(sum=np.stack([data.weight @ data.y, total * offset]))


def _shift(model: Model, sample: SummedRows) -> Floats:
    """A column far from 0 is almost a copy of the constant, which would ruin the Hessian."""
    return SummedRows(sample.ledger).mean_and_variance()[0] * model.free_intercept


def _advance(model: Model, shift: Floats, plans: dict[Descent, Floats]) -> Iterator[None]:
    """Run the descents to their ends, yielding whenever the slowest has gained a point."""
    descents = list(plans)
    rows, n_done = descents[0].sample.data, 0
    walks = [descent.follow(strengths) for descent, strengths in plans.items()]
    probes = dict(enumerate(map(next, walks)))
    while probes:
        readings = rows.total("Newton step", partial(read_probes, model, shift, probes))
        probes = {}
        for k, reading in readings.items():
            if not np.isfinite(reading.hessian).all():
                raise ValueError("The fit overflowed: X holds values too large to square.")
            with suppress(StopIteration):
                probes[k] = walks[k].send(reading)
        while n_done < min(len(descent.points) for descent in descents):
            n_done += 1
            yield


def _all_free(descent: Descent) -> bool:
    return bool(descent.penalty.unpenalized.reshape(len(descent.outputs), -1)[:, :-1].all())


def _resume(descent: Descent, start: Solution, shift: Floats) -> None:
    coef = start[-1:].coef_for(np.arange(len(shift)))[0, descent.outputs]
    intercept = (start.intercept[-1, descent.outputs] + coef @ shift) * descent.model.fit_intercept
    flat = np.column_stack([coef, intercept]).ravel()
    descent.coef = flat.clip(descent.penalty.lower, descent.penalty.upper)


def _solution(descent: Descent, strengths: Floats, shift: Floats) -> Solution:
    coefs, gaps, n_iter = map(np.array, zip(*descent.points, strict=True))
    coefs = coefs.reshape(len(gaps), len(descent.outputs), -1)
    if len(descent.outputs) > 1:  # Adding the same to every class changes nothing; pick the mean 0.
        penalty = descent.penalty.take(np.arange(len(shift) + 1))
        free = (penalty.unpenalized | (strengths == 0)[:, None, None]) & ~penalty.is_bounded
        coefs -= free * coefs.mean(axis=1, keepdims=True)
    coef = np.ascontiguousarray(coefs[:, :, :-1])
    intercept = coefs[:, :, -1] - coef @ shift
    if len(descent.outputs) > 1:
        intercept -= intercept.mean(axis=1, keepdims=True)
    converged = gaps <= descent.control.tol
    gaps[strengths == 0] = np.nan
    return Solution(np.arange(len(shift)), coef, intercept, gaps, converged, n_iter)
