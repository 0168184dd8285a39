"""Newton steps under L1 or bounds, by the coordinate descent of `kernels.column_sweeps`.

Chosen when the active columns are too many to factor. With one output, a free intercept is
eliminated, which centres the columns without touching them.
"""

import numpy as np

from regtune.arrays import Floats
from regtune.data.matrices import compressed
from regtune.kernels import column_sweeps, simd
from regtune.solvers.certificate import quotient
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem

_DAMPING = 1e-10
#: A coefficient at 0 is visited once its demand is this share of the strength.
_NEAR = 0.85


class CoordinateSteps:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.curvature, self.passes = problem, problem.loss.curvature, 0
        self.centres = problem.n_outputs == 1 and problem.penalty.unpenalized[-1]
        columns, n_rows = compressed(problem.X.by_columns()), self.curvature.shape[1]
        n_common = problem.X.shape[0] * (problem.n_outputs > 1)
        self.groups = []
        for lanes in simd.lane_groups(problem.n_lanes):
            count = lanes.stop - lanes.start
            sizes = n_rows, n_rows * (n_common > 0), n_rows + n_common + 1, *[problem.size] * 6
            arrays = (simd.packed(size, count) for size in sizes)
            model = column_sweeps.Quadratic(columns, *arrays, *problem.penalty.arrays[2:])
            model.diagonal[:], model.metric[n_rows:] = 1.0, -1.0
            moves = simd.packed(problem.size + len(model.metric), count, 4)
            self.groups.append((lanes, model, moves, simd.packed(2, count)))
        self.first_gap = np.full(problem.n_lanes, np.inf)
        self.mean: Floats | None = None

    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        problem, penalty, busy = self.problem, self.problem.penalty, point.busy[:, None]
        if self.mean is None or not problem.family.is_quadratic:
            self._measure_curvature()
        assert self.mean is not None
        lift = correlation[:, -1:] / self.root
        pull, strength = busy * (correlation - lift * self.mean), point.strength[:, None]
        is_wanted = (penalty.demand(pull) > _NEAR * strength) | (point.coef != 0) | ~penalty.selects
        is_wanted[:, -1] &= not self.centres
        self.first_gap[point.n_iter == 0] = np.inf
        gauges = np.column_stack([point.busy * point.size, self.first_gap])

        step, self.passes = np.zeros(pull.shape), 0
        for lanes, model, moves, packed_gauges in self.groups:
            if not busy[lanes].any():
                continue
            own = penalty.lanes(lanes)
            simd.pack(busy[lanes] * point.coef[lanes], model.coef)
            simd.pack(pull[lanes], model.pull)
            simd.pack(strength[lanes] * own.l1, model.bound)
            simd.pack(strength[lanes] * own.l2, model.ridge)
            simd.pack(gauges[lanes], packed_gauges)
            order = (is_wanted[lanes] & busy[lanes]).any(axis=0).nonzero()[0].astype(np.uint32)
            limits = problem.control.tol, problem.control.halt
            sweeps = column_sweeps.minimize(model, order, moves, packed_gauges, *limits)
            self.passes = max(self.passes, sweeps)
            simd.unpack(moves[0, : problem.size], step[lanes])
            simd.unpack(packed_gauges, gauges[lanes])
        self.first_gap = gauges[:, 1].copy()
        step[:, -1] += (lift[:, 0] - np.vecdot(self.mean, step)) / self.root[:, 0]
        return step

    def _measure_curvature(self) -> None:
        X, loss, norms = self.problem.X, self.problem.loss, self.problem.norms
        self.curvature = loss.curvature
        own, common = loss.diagonal(self.curvature), loss.common(self.curvature)
        diagonal = X.correlate(own, squared=True)
        self.mean, self.root = np.zeros(diagonal.shape), np.full((len(own), 1), np.inf)
        if self.centres:
            self.root = np.sqrt(diagonal[:, -1:] + _DAMPING * norms[:, -1:])
            self.mean = X.correlate(own) / self.root
        diagonal = np.maximum(diagonal - self.mean**2, 0.0) + _DAMPING * norms
        own = own if common is None else own + common * common
        for lanes, model, _, _ in self.groups:
            simd.pack(own[lanes], model.own)
            simd.pack(quotient(np.sign(own[lanes]), own[lanes]), model.metric[: len(model.own)])
            simd.pack(diagonal[lanes], model.diagonal)
            simd.pack(self.mean[lanes], model.mean)
            if common is not None:
                simd.pack(common[lanes], model.common)
