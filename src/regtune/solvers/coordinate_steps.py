"""Newton steps under L1 or bounds, by the coordinate descent of `kernels.column_sweeps`.

Chosen when the active columns are too many to factor. With one output, a free intercept is
eliminated, which centres the columns without touching them. The sweeps wait on memory, so they run
in single precision, and on mispredicted loops, so the columns come in order of length.
"""

from typing import Any

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.matrices import compressed
from regtune.kernels import column_sweeps, simd
from regtune.kernels.compiler import kernel
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem

_DAMPING = 1e-10
#: A coefficient at 0 is visited once its demand is this share of the strength.
_NEAR = 0.9
#: Among kinks a rough step makes no headway, so the sweeps go this much further.
_THOROUGH = 1e4


class CoordinateSteps:
    """In the kernel's units the objective, the largest curvature and each column have size 1."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.curvature, self.passes = problem, problem.loss.curvature, 0
        self.centres = problem.n_outputs == 1 and problem.penalty.unpenalized[-1]
        (n_rows, width), size = problem.X.shape, problem.size
        self.total_weight = problem.weight.sum(axis=1)
        self.sizes = problem.column_sizes.max(axis=0)
        X = problem.X.by_columns()
        features = np.diff(X.indptr)[:-1].argsort(kind="stable")
        #: Where the kernel's coefficients lie in a lane.
        self.places = problem.positions(features)
        values, rows, starts = compressed(X[:, self.places[:width]])
        values = values / self.sizes[self.places[:width]].repeat(np.diff(starts).astype(np.int64))
        columns = values.astype(np.float32), rows, starts

        n_own, is_coupled = problem.loss.residual.shape[1], problem.n_outputs > 1
        n_image = n_own + n_rows * is_coupled + 1
        n_bounds = size * bool(problem.penalty.is_bounded.any())
        lengths = n_own, n_own * is_coupled, n_image, 8 * size, 4, 5 * (size + n_image)
        self.packs = []
        for lanes in simd.lane_groups(problem.n_lanes):
            arrays = [simd.packed(n, len(problem.y[lanes]), np.float32) for n in lengths]
            own, common, metric, terms, gauges, moves = arrays
            metric[n_own:], terms[: 6 * size + 2 * n_bounds], moves[:] = -1.0, 0.0, 0.0
            *by_coefficient, floor, ceiling = np.split(terms, 8)
            fields = own, common, metric, *by_coefficient, floor[:n_bounds], ceiling[:n_bounds]
            model = column_sweeps.Quadratic(columns, *fields)
            moves = moves.reshape(5, -1, *moves.shape[1:])
            self.packs.append((lanes, model, terms.reshape(8, size, -1), moves, gauges))
        self.first_gap = np.full((problem.n_lanes, 1), np.inf)

    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        problem, loss, control = self.problem, self.problem.loss, self.problem.control
        self.curvature, self.passes = loss.curvature, 0
        own, common = loss.diagonal(self.curvature), loss.common(self.curvature)
        own = own if common is None else own + common * common
        largest = np.maximum(own.max(axis=1), _DAMPING * self.total_weight / own.shape[1])
        unit = np.sqrt(np.maximum(point.size, 1e-300) / largest)
        units = np.column_stack([point.strength, unit, point.busy / (unit * largest), 1 / largest])

        damping = _DAMPING * self.total_weight / largest
        centring = self.centres / np.sqrt(own.sum(axis=1) / largest + damping)
        lift = centring * correlation[:, -1] * units[:, 2] / self.sizes[-1]
        self.first_gap[point.n_iter == 0] = np.inf
        earlier_gap = self.first_gap * (1.0 if problem.family.is_smooth else _THOROUGH)
        settings = np.column_stack([earlier_gap, lift, centring, damping])
        step, shift = np.empty(point.coef.shape), np.empty((len(lift), 1))
        for lanes, model, terms, moves, gauges in self.packs:
            simd.pack(own[lanes] / largest[lanes, None], model.own)
            if common is not None:
                simd.pack(common[lanes] / np.sqrt(largest[lanes, None]), model.common)
            simd.pack(settings[lanes], gauges)
            # A pull in the spare lanes would keep every column in play.
            gauges.reshape(4, -1)[1, len(units[lanes]) :] = 0.0
            is_wanted, penalty = np.empty(problem.size, dtype=bool), problem.penalty.lanes(lanes)
            frame = self.places, self.sizes, units[lanes], penalty.arrays, point.coef[lanes], terms
            _pose(*frame, len(model.floor) > 0, correlation[lanes], is_wanted)
            is_wanted[-1] &= not self.centres
            orders = np.array([is_wanted.nonzero()[0]] * 2, dtype=np.uint32)
            sweeps = column_sweeps.minimize(model, orders, moves, gauges, control.tol, control.halt)
            self.passes = max(self.passes, sweeps)
            _read(*frame, len(model.floor) > 0, moves[0].reshape(moves.shape[1], -1), step[lanes])
            simd.unpack(moves[0, -1:], shift[lanes])
            simd.unpack(gauges[:1], self.first_gap[lanes])
        step[:, -1] += centring * (lift - shift[:, 0]) * unit / self.sizes[-1]
        return step


# A lane's `units` are its strength, the kernel's unit of a step, and the inverses of those of a
# force and a curvature. `terms` are the fields of the `Quadratic`, from `up` on.


@kernel
def _pose(
    places: Indices,
    sizes: Floats,
    units: Floats,
    penalty: Any,
    coef: Floats,
    terms: Floats,
    is_bounded: bool,
    correlation: Floats,
    is_wanted: Mask,
) -> None:
    l1, l2, lower, upper = penalty
    for position, j in enumerate(places):
        wanted, per_size = False, 1.0 / sizes[j]
        for lane in range(len(coef)):
            own, x, to_step = lane * (len(l1) > 1), coef[lane, j], sizes[j] / units[lane, 1]
            bound, ridge = units[lane, 0] * l1[own, j], units[lane, 0] * l2[own, j]
            pull, to_force = correlation[lane, j] - ridge * x, units[lane, 2] * per_size
            terms[0, position, lane] = (pull - bound) * to_force
            terms[1, position, lane] = (pull + bound) * to_force
            terms[2, position, lane] = -x * to_step
            terms[3, position, lane] = ridge * units[lane, 3] * per_size * per_size
            if is_bounded:
                terms[6, position, lane] = (lower[j] - x) * to_step
                terms[7, position, lane] = (upper[j] - x) * to_step
            wanted |= (to_force > 0.0) & ((x != 0.0) | (abs(pull) >= _NEAR * bound))
        is_wanted[position] = wanted


@kernel
def _read(
    places: Indices,
    sizes: Floats,
    units: Floats,
    penalty: Any,
    coef: Floats,
    terms: Floats,
    is_bounded: bool,
    moves: Floats,
    step: Floats,
) -> None:
    """A move that ends at a kink ends there exactly."""
    for position, j in enumerate(places):
        per_size = 1.0 / sizes[j]
        for lane in range(len(coef)):
            move, x = moves[position, lane], coef[lane, j]
            exact = -x if terms[2, position, lane] == 0.0 else move * units[lane, 1] * per_size
            if is_bounded:
                exact = penalty[2][j] - x if terms[6, position, lane] == 0.0 else exact
                exact = penalty[3][j] - x if terms[7, position, lane] == 0.0 else exact
            step[lane, j] = exact
