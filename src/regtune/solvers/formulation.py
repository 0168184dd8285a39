"""From a model and training sets to lanes, and from the lanes' traces back to solutions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.rows import Rows
from regtune.families.family import LOG_OF_ZERO
from regtune.model import Model
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.penalties.penalty import Penalty
from regtune.solvers import conventions, plan
from regtune.solvers.certificate import NULL_SHARE
from regtune.solvers.control import Control, stop_if_halted
from regtune.solvers.path import follow_paths
from regtune.solvers.problem import Problem
from regtune.solvers.solution import Solution, join_grids, join_outputs
from regtune.solvers.trace import Trace

#: A fit of the unpenalized columns that is not this close cannot place a grid.
_ROUGH_GAP = 1e-4
#: A classifier's intercept below this is rounding.
_ROUNDED_INTERCEPT = 1e-13


def fitted_outputs(model: Model, rows: Rows) -> tuple[int, ...]:
    """All, but for the classes of a joint model that have no rows: their optimum is −∞."""
    data = rows.data
    if model.family.couples_outputs and data.n_classes > 2:
        return tuple(np.bincount(data.y[rows.rows]).nonzero()[0].tolist())
    return tuple(range(data.n_outputs))


class Lanes(NamedTuple):
    """A batch of lanes as a problem. The other two are (lanes, outputs)."""

    problem: Problem
    #: The intercept of the empty model.
    baseline: Floats
    #: What was taken off the targets.
    level: Floats


class Formulation:
    """Sets of rows of one data set, with their class weights and the same `fitted_outputs`.

    `penalty` has a row for each set, or one for all.
    """

    def __init__(
        self, model: Model, sets: Sequence[Rows], penalty: Penalty, control: Control
    ) -> None:
        self.model = model
        self.sets = sets
        self.penalty = penalty
        self.control = control
        data = sets[0].data
        self.X, self.shift = data.design(model)
        self.weight = np.zeros((len(sets), self.X.shape[0]))
        for weight, rows in zip(self.weight, sets, strict=True):
            weight[rows.rows] = rows.weight
        used = np.flatnonzero(self.weight.any(axis=0))
        if len(used) < self.X.shape[0]:
            self.X = self.X.take_rows(used)
            self.weight = self.weight.take(used, axis=1)

        # A *part* is the outputs that make one problem. Each set has a lane for each part.
        outputs = np.array(fitted_outputs(model, sets[0]))
        self.parts = outputs.reshape(1 if model.is_joint else len(outputs), -1)
        y = data.targets(used).T
        self.y = (y if data.is_one_outcome else y[outputs]).reshape(len(self.parts), -1)
        self.offset = None
        if data.offset is not None:
            self.offset = data.offset[used].T[outputs].reshape(len(self.parts), -1)

    def solve(self, strengths: Floats, starts: Sequence[Solution | None]) -> list[Solution]:
        """A path for each set. Its strengths are all positive, or else all 0."""
        n_outputs = self.sets[0].data.n_outputs
        is_plain = not strengths.any()
        outputs = self.parts.ravel()
        if len(outputs) == 1 and n_outputs > 1:  # One class is certain.
            path = conventions.constant_path(0.0, strengths.shape[1])
            return [conventions.with_absent_classes(path, outputs, n_outputs)] * len(self.sets)
        penalty = self.penalty
        if is_plain:  # The solvers divide by the strength, and any will do where Ω is 0.
            penalty = ElasticNetPenalty.bounds_of(penalty)
            strengths = np.ones(strengths.shape)
        features = np.flatnonzero(~penalty.is_excluded[:-1] & self.X.has_entries())
        paths: list[Solution] = []
        for lanes in self._batches():
            paths += self._solve_lanes(lanes, penalty, features, strengths, starts)
        solutions = []
        count = len(self.parts)
        for k, rows in enumerate(self.sets):
            solution = join_outputs(paths[k * count : (k + 1) * count])
            if self.model.family.couples_outputs and n_outputs > 1:
                conventions.centre_classes(solution, penalty)
            if self.model.free_intercept:
                conventions.fold_constants_into_intercept(solution, rows, self.shift)
                if not self.model.fit_intercept:
                    solution.intercept[:] = 0.0
            if is_plain and self.model.family.is_smooth:
                solution.gap[:] = np.nan
            solutions.append(conventions.with_absent_classes(solution, outputs, n_outputs))
        return solutions

    def null_correlation(self) -> Floats:
        """Xᵀθ of the only set, as (outputs, columns), with everything penalized held at 0.

        It is NaN if that fit fails.
        """
        free = self.penalty.unpenalized[:-1].nonzero()[0]
        correlations = []
        for lanes in self._batches():
            problem, baseline, _ = self.lanes(lanes, self.penalty)
            trace = self._fit_only(free, problem, baseline)
            # The gap is infinite where those columns separate the classes, and θ is then right.
            trace.dual[(trace.gaps[:, 0] > _ROUGH_GAP) & (trace.gaps[:, 0] < np.inf)] = np.nan
            correlations.append(self.X.correlate(trace.dual).reshape(-1, self.X.shape[1]))
        return np.vstack(correlations)

    def _fit_only(self, features: Indices, problem: Problem, baseline: Floats) -> Trace:
        """These, and a free intercept, without any penalty."""
        X = self.X.take_features(features, self.model.free_intercept)
        penalty = ElasticNetPenalty.bounds_of(problem.penalty.take(problem.positions(features)))
        control = self.control._replace(tol=1e-12, max_iter=200)
        problem = replace(problem, X=X, penalty=penalty, control=control)
        coef, dual = _constant_model(problem, baseline)
        ((_, trace),) = follow_paths(problem, np.ones((len(coef), 1)), coef, dual)
        return trace

    def _batches(self) -> Iterator[Indices]:
        count = len(self.sets) * len(self.parts)
        size = plan.count_lanes(self.X.shape[0] * self.parts.shape[1], self.X.n_stored, count)
        return (np.arange(start, min(start + size, count)) for start in range(0, count, size))

    def lanes(self, lanes: Indices, penalty: Penalty) -> Lanes:
        family = self.model.family
        sets, parts = np.divmod(lanes, len(self.parts))
        y = self.y[parts]
        weight = self.weight[sets]
        offset = None if self.offset is None else self.offset[parts]
        n_outputs = self.parts.shape[1]
        by_output = len(lanes), n_outputs, -1

        level: Floats = np.zeros((len(lanes), n_outputs))
        is_centred = family.is_quadratic and self.model.free_intercept
        if is_centred:  # A large mean would cost digits.
            y = y if offset is None else y - offset
            offset = None
            level = _centre(y.reshape(by_output), weight)
        # Outputs that only the penalty joins are one long vector to the loss.
        loss = family.loss(y, weight if family.couples_outputs else np.tile(weight, n_outputs))

        baseline: Floats = np.zeros(level.shape)
        if self.model.free_intercept and not is_centred:
            baseline = loss.best_constant()
            if offset is not None:
                typical = family.typical_offset(
                    y[:, None], weight[:, None], offset.reshape(by_output)
                )
                baseline = np.where(
                    self._is_certain(baseline)[:, None], baseline, baseline - typical
                )
        f = baseline.repeat(self.X.shape[0], axis=1)
        floor = NULL_SHARE * loss.at(f if offset is None else f + offset).value
        penalty = penalty.lanes(sets).for_outputs(n_outputs)
        return Lanes(Problem(self.X, loss, offset, penalty, self.control, floor), baseline, level)

    def _is_certain(self, baseline: Floats) -> Mask:
        """Whether the intercept alone, run off to infinity, leaves no loss: one class, say."""
        return self.model.family.has_asymptote & (np.abs(baseline[:, 0]) == -LOG_OF_ZERO)

    def _solve_lanes(
        self,
        lanes: Indices,
        penalty: Penalty,
        features: Indices,
        strengths: Floats,
        starts: Sequence[Solution | None],
    ) -> list[Solution]:
        problem, baseline, level = self.lanes(lanes, penalty)
        if (is_certain := self._is_certain(baseline)).any():
            paths = [conventions.constant_path(each, strengths.shape[1]) for each in baseline[:, 0]]
            if rest := np.flatnonzero(~is_certain).tolist():
                solved = self._solve_lanes(lanes[rest], penalty, features, strengths, starts)
                for k, path in zip(rest, solved, strict=True):
                    paths[k] = path
            return paths
        if problem.offset is not None and self.model.free_intercept and self.model.family.is_smooth:
            # From any other intercept, a column could slip into the empty model on the way.
            baseline = self._fit_only(np.arange(0), problem, baseline).coef
        coef, dual = _constant_model(problem, baseline)
        sets, parts = np.divmod(lanes, len(self.parts))
        for k, outputs in enumerate(self.parts[parts]):
            if start := starts[sets[k]]:
                self._resume(start, outputs, level[k], problem.weight[k], coef[k], dual[k])
        problem.penalty.project(coef)

        coef = coef.take(problem.positions(features), axis=1)
        problem = problem.take(features)
        if problem.penalty.is_smooth:
            key = hash(features.tobytes()), self.model.fit_intercept
            problem = replace(problem, memo=self.sets[0].data.memo.setdefault(key, {}))
        pieces = [
            self._unpack(problem, features[some], some, trace, level)
            for some, trace in follow_paths(problem, strengths[sets], coef, dual)
        ]
        return [join_grids(path) for path in zip(*pieces, strict=True)]

    def _resume(
        self,
        start: Solution,
        outputs: Indices,
        level: Floats,
        weight: Floats,
        coef: Floats,
        dual: Floats,
    ) -> None:
        """Write the last point of `start` into one lane."""
        coef = coef.reshape(len(outputs), -1)
        dual = dual.reshape(len(outputs), -1)
        for own, output in zip(coef, outputs, strict=True):
            own[start.columns] = start.coef[-1, output]
        intercept = start.intercept[-1, outputs] - level + coef[:, :-1] @ self.shift
        coef[:, -1] = intercept if self.model.fit_intercept else 0.0
        shape = self.parts.size, np.count_nonzero(weight)
        if start.dual is not None and start.dual.shape == shape:
            dual[:, weight > 0] = start.dual[np.searchsorted(self.parts.ravel(), outputs)]

    def _unpack(
        self, problem: Problem, columns: Indices, features: Indices, trace: Trace, level: Floats
    ) -> list[Solution]:
        """Part of the path in each lane. The problem's `features` are the data's `columns`."""
        stop_if_halted(self.control.halt)
        shifts: Floats | float = 0.0
        if not self.model.family.is_smooth:
            solved = problem.take(features)
            if solved.penalty.selects.any():
                conventions.prune_negligible(solved, trace)
            if self.model.free_intercept:
                shifts = conventions.shifts_to_midpoint(solved, trace.coefs)[..., None]
        coefs = trace.coefs.reshape(*trace.gaps.shape, problem.n_outputs, -1)
        coef = coefs[..., :-1]
        intercept = coefs[..., -1] + shifts
        if self.sets[0].data.n_classes:  # If balanced, rounding would pick an empty model's class.
            intercept[np.abs(intercept) < _ROUNDED_INTERCEPT] = 0.0
        intercept += level[:, None]
        if self.shift.any():
            intercept -= coef @ self.shift[columns]
        converged = trace.gaps <= self.control.tol
        may_drop = len(columns) < len(self.shift) and problem.penalty.selects.any()
        duals = trace.dual.reshape(problem.n_lanes, problem.n_outputs, -1)
        solutions = []
        for k, has_weight in enumerate(problem.weight > 0):
            own = coef[k]
            kept = columns
            if may_drop:
                is_used = own.any(axis=(0, 1))
                own = own.compress(is_used, axis=2)
                kept = columns[is_used]
            solution = Solution(
                columns=kept,
                coef=own,
                intercept=intercept[k],
                gap=trace.gaps[k],
                converged=converged[k],
                n_iter=trace.n_iter[k],
                dual=duals[k].compress(has_weight, axis=1),
            )
            solutions.append(solution)
        return solutions


def _constant_model(problem: Problem, baseline: Floats) -> tuple[Floats, Floats]:
    """Its coefficients, and a dual point of 0."""
    n_rows, width = problem.X.shape
    coef = np.zeros((*baseline.shape, width))
    coef[..., -1] = baseline
    return coef.reshape(len(coef), -1), np.zeros((len(coef), problem.n_outputs * n_rows))


def _centre(values: Floats, weight: Floats) -> Floats:
    """Centre (lanes, outputs, rows) in place, exactly for a constant; return the means."""
    first = values[np.arange(len(values)), :, weight.argmax(axis=1)]
    values -= first[..., None]
    rest = np.vecdot(values, weight[:, None]) / weight.sum(axis=1, keepdims=True)
    values -= rest[..., None]
    return first + rest
