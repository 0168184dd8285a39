"""The objective of Newton's method for rows that are elsewhere. Each evaluation is one pass.

All lanes share the pass. Those that step from one point, as a stride's do, share its work too, and
only the last of them gets a gradient and a Hessian. Another that turns out to need them costs a
pass of its own.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.distributed.probes import SCALES, DualSums, Fit, Probe, Reading
from regtune.penalties.penalty import Penalty
from regtune.solvers.certificate import NULL_SHARE, Certificate, DualPoint, sum_rounding
from regtune.solvers.control import Control
from regtune.solvers.inner.interface import QuadraticModel, Step
from regtune.solvers.line_search import Line
from regtune.solvers.objective import Objective


class Source(NamedTuple):
    """What the lanes have in common."""

    #: One pass.
    read: Callable[[dict[int, Probe]], dict[int, Reading]]
    n_rows: int
    has_free_intercept: bool
    control: Control


class Lane(NamedTuple):
    fit: Fit
    #: Σ w x² for each coefficient.
    squared_norms: Floats
    #: The coefficients that may move.
    is_free: Mask


@dataclass(frozen=True, eq=False)
class Point:
    """What a pass has told of one lane's coefficients."""

    coef: Floats
    value: float
    #: Along the step that led here.
    slope: float
    curvature: float
    largest_change: float
    dual: DualSums
    gradient: Floats | None
    hessian: Floats | None

    @staticmethod
    def of(probe: Probe, reading: Reading, k: int) -> "Point":
        """At the end of step k."""
        is_last = k == len(probe.steps) - 1
        return Point(
            coef=probe.coef + probe.steps[k],
            value=reading.values[k],
            slope=reading.slopes[k],
            curvature=reading.curvatures[k],
            largest_change=reading.largest_changes[k],
            dual=DualSums(*(part[k] for part in reading.duals)),
            gradient=reading.gradient if is_last else None,
            hessian=reading.hessian if is_last else None,
        )


class SummedObjective(Objective):
    def __init__(
        self,
        source: Source,
        lanes: list[Lane],
        penalty: Penalty,
        points: list[Point],
        floor: Floats,
    ) -> None:
        self.source = source
        self.control = source.control
        self.all_lanes = lanes
        self.penalty = penalty
        self.points = points
        self.floor = floor
        self.strictness = np.ones(len(lanes))
        self.loss_value = np.array([point.value for point in points])
        self.dual = np.empty((len(lanes), 0))
        self.is_free = np.array([lane.is_free for lane in lanes])
        self.squared_norms = np.array([lane.squared_norms for lane in lanes])
        rounding = sum_rounding(source.n_rows)
        norms = np.sqrt(self.squared_norms)
        self.certificate = Certificate(penalty, norms, rounding, floor, self.control.tol)

    @classmethod
    def starting(cls, source: Source, lanes: list[Lane], penalty: Penalty, coef: Floats) -> Self:
        still = np.zeros((1, coef.shape[1]))
        probes = {k: Probe(lane.fit, coef[k].copy(), still) for k, lane in enumerate(lanes)}
        readings = source.read(probes)
        points = [Point.of(probe, readings[k], 0) for k, probe in probes.items()]
        floor = NULL_SHARE * np.array([point.value for point in points])
        return cls(source, lanes, penalty, points, floor)

    def lanes(self, lanes: Indices) -> Self:
        """A copy of these, which takes no pass."""
        chosen = [self.all_lanes[k] for k in lanes]
        points = [self.points[k] for k in lanes]
        return type(self)(self.source, chosen, self.penalty.lanes(lanes), points, self.floor[lanes])

    def under(self, penalty: Penalty) -> Self:
        return type(self)(self.source, self.all_lanes, penalty, list(self.points), self.floor)

    def model(self, lanes: Mask) -> QuadraticModel:
        lacking = lanes & [point.gradient is None for point in self.points]
        for k, point in self.probe(np.zeros(self.is_free.shape), lacking).items():
            self.points[k] = point
        gradients = np.zeros(self.is_free.shape)
        hessians = {}
        for k in lanes.nonzero()[0].tolist():
            is_free = self.is_free[k]
            gradients[k] = is_free * self.points[k].gradient
            hessians[k] = self.points[k].hessian
            if not is_free.all():
                hessians[k] = np.outer(is_free, is_free) * hessians[k]
        return QuadraticModel(gradients, hessians)

    def line(self, step: Step) -> Line:
        return _SummedLine(self, step.direction)

    def probe(self, steps: Floats, lanes: Mask) -> dict[int, Point]:
        """Where the steps lead in these lanes, from one pass."""
        by_origin = defaultdict(list)
        for k in lanes.nonzero()[0].tolist():
            by_origin[self.points[k]].append(k)
        probes = {
            members[0]: Probe(self.all_lanes[members[0]].fit, origin.coef, steps[members])
            for origin, members in by_origin.items()
        }
        readings = self.source.read(probes) if probes else {}
        return {
            k: Point.of(probes[members[0]], readings[members[0]], position)
            for members in by_origin.values()
            for position, k in enumerate(members)
        }

    def dual_point(self, coef: Floats, lanes: Mask) -> DualPoint:
        """θ cannot be corrected without a pass, but its sides can be scaled so that they cancel.

        Its value is concave in each side's scale, and so lies above the chords between the scales
        that were summed.
        """
        sums = DualSums(*map(np.array, zip(*(point.dual for point in self.points), strict=True)))
        shares: Floats = np.ones(sums.correlations.shape[:2])
        if self.source.has_free_intercept and shares.shape[1] == 2:
            totals = np.abs(sums.correlations[:, :, -1])
            np.divide(totals.min(axis=1, keepdims=True), totals, out=shares, where=totals > 0)

        def value(scale: Floats) -> Floats:
            values = sums.values[:, 0, 0].copy()  # At θ = 0, which every side's value includes.
            for lane, side in np.ndindex(shares.shape):
                known = sums.values[lane, side]
                values[lane] += (
                    np.interp(scale[lane] * shares[lane, side], SCALES, known) - known[0]
                )
            return values

        correlation = self.is_free * (shares[:, None] @ sums.correlations)[:, 0]
        return DualPoint(correlation, np.sqrt(sums.squares), value)


class _SummedLine:
    def __init__(self, objective: SummedObjective, direction: Floats) -> None:
        self.objective = objective
        self.direction = direction
        self.trials = list(objective.points)
        self.length = np.ones(len(direction))
        gradients = (0.0 if p.gradient is None else p.gradient for p in objective.points)
        self.initial_slope = np.array(list(map(np.sum, map(np.multiply, gradients, direction))))

    def slope(self, length: Floats, lanes: Mask) -> Floats:
        for k, point in self.objective.probe(length[:, None] * self.direction, lanes).items():
            self.trials[k] = point
            self.length[k] = length[k]
        return np.array([point.slope for point in self.trials]) / self.length

    def curvature(self) -> Floats:
        return np.array([point.curvature for point in self.trials]) / self.length**2

    def accept(self, length: Floats) -> None:
        self.objective.points = self.trials
        self.objective.loss_value = np.array([point.value for point in self.trials])

    def largest_change(self) -> Floats:
        return np.array([point.largest_change for point in self.trials]) / self.length
