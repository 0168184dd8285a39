"""Newton steps under L1 or bounds, by the coordinate descent of `kernels.column_sweeps`.

Chosen when the active columns are too many to factor. With one output, a free intercept is
eliminated, which centres the columns without touching them.
"""

from typing import Any

import numpy as np

from regtune.arrays import Floats
from regtune.data.matrices import compressed
from regtune.kernels import column_sweeps, simd
from regtune.solvers.newton import Iterate
from regtune.solvers.problem import Problem

_DAMPING = 1e-10
#: A coefficient at 0 is visited once its demand is this share of the strength.
_NEAR = 0.9


def sweep_precision(problem: Problem) -> Any:
    """The sweeps wait on memory, so they run in single precision unless it would cost a step.

    Under L1 alone the gap goes with a step's error, not with its square, and for a loss of smooth
    curvature one step is meant to be enough.
    """
    return np.float32 if problem.penalty.l2.any() or problem.family.is_piecewise else np.float64


class CoordinateSteps:
    """In the kernel's units the objective, the largest curvature and each column have size 1."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.curvature, self.passes = problem, problem.loss.curvature, 0
        self.centres = problem.n_outputs == 1 and problem.penalty.unpenalized[-1]
        (n_rows, width), size, self.dtype = problem.X.shape, problem.size, sweep_precision(problem)
        self.total_weight = problem.weight.sum(axis=1, keepdims=True)
        self.sizes = np.sqrt((problem.norms / self.total_weight).max(axis=0))
        values, rows, starts = compressed(problem.X.by_columns())
        values = values / self.sizes[:width].repeat(np.diff(starts).astype(np.int64))
        columns = values.astype(self.dtype, copy=False), rows, starts

        n_own, is_coupled = problem.loss.residual.shape[1], problem.n_outputs > 1
        n_image = n_own + n_rows * is_coupled + 1
        n_bounds = size * bool(problem.penalty.is_bounded.any())
        lengths = n_own, n_own * is_coupled, n_image, *[size] * 6, n_bounds, n_bounds
        self.packs = []
        for lanes in simd.lane_groups(problem.n_lanes, self.dtype):
            each = (*lengths, 4, 4 * (size + n_image))
            *fields, gauges, moves = (
                simd.packed(n, len(problem.y[lanes]), self.dtype) for n in each
            )
            model = column_sweeps.Quadratic(columns, *fields)
            model.metric[n_own:], gauges[:] = -1.0, 1.0
            self.packs.append((lanes, model, moves.reshape(4, -1, *moves.shape[1:]), gauges))
        self.first_gap = np.full((problem.n_lanes, 1), np.inf)

    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        problem, penalty, coef = self.problem, self.problem.penalty, point.coef
        strength, control = point.strength[:, None], problem.control
        is_wanted = (
            (penalty.demand(correlation) > _NEAR * strength) | (coef != 0) | ~penalty.selects
        )
        is_wanted[:, -1] &= not self.centres
        fields, largest = self._curvatures()
        unit = np.sqrt(np.maximum(point.size[:, None], 1e-300) / largest)
        to_step, to_force = self.sizes / unit, point.busy[:, None] / (unit * largest) / self.sizes

        ridge, bound = strength * penalty.l2, strength * penalty.l1
        pull, limits = correlation - ridge * coef, {"kink": -coef}
        if penalty.is_bounded.any():
            limits |= {"floor": penalty.lower - coef, "ceiling": penalty.upper - coef}
        fields |= {name: value * to_step for name, value in limits.items()}
        fields |= {"up": (pull - bound) * to_force, "down": (pull + bound) * to_force}
        fields["ridge"] = ridge / largest / self.sizes**2

        damping = _DAMPING * self.total_weight / largest
        centring = self.centres / np.sqrt(fields["own"].sum(axis=1, keepdims=True) + damping)
        lift = centring * fields["up"][:, -1:]
        self.first_gap[point.n_iter == 0] = np.inf
        settings = np.hstack([self.first_gap, lift, centring, damping])
        moved, shift, self.passes = np.zeros(pull.shape), np.zeros(lift.shape), 0
        for lanes, model, moves, gauges in self.packs:
            for name, value in fields.items():
                simd.pack(value[lanes], getattr(model, name))
            simd.pack(settings[lanes], gauges)
            order = np.flatnonzero(is_wanted[lanes][point.busy[lanes]].any(axis=0))
            orders = np.array([order, order], dtype=np.uint32)
            sweeps = column_sweeps.minimize(model, orders, moves, gauges, control.tol, control.halt)
            self.passes = max(self.passes, sweeps)
            simd.unpack(moves[0, : problem.size], moved[lanes])
            simd.unpack(moves[0, -1:], shift[lanes])
            simd.unpack(gauges[:1], self.first_gap[lanes])
        step = moved / to_step
        for name, exact in limits.items():
            np.copyto(step, exact, where=moved == fields[name].astype(self.dtype, copy=False))
        step[:, -1:] += centring * (lift - shift) / to_step[:, -1:]
        return step

    def _curvatures(self) -> tuple[dict[str, Floats], Floats]:
        """The model's fields for the rows, and their unit: each lane's largest curvature."""
        loss = self.problem.loss
        self.curvature = loss.curvature
        own, common = loss.diagonal(self.curvature), loss.common(self.curvature)
        own = own if common is None else own + common * common
        largest = own.max(axis=1, keepdims=True, initial=0.0)
        largest = np.maximum(largest, _DAMPING * self.total_weight / own.shape[1])
        fields = {} if common is None else {"common": common / np.sqrt(largest)}
        return fields | {"own": own / largest}, largest
