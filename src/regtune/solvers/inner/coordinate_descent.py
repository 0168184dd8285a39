"""Newton steps under L1 or bounds by coordinate descent, as in glmnet and Yuan, Ho and Lin (2012).

Chosen when the active columns are too many to factor. With one output, a free intercept is
eliminated, which centres the columns without touching them. The sweeps of
`kernels.coordinate_descent` wait on memory, so they run in single precision, and on mispredicted
loops, so the columns come in order of length.

In the kernel's units the objective, the largest curvature and each column have size 1.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.matrices import compressed
from regtune.kernels import coordinate_descent, simd
from regtune.kernels.compiler import kernel
from regtune.kernels.coordinate_descent import Columns, Moves, Settings, Terms
from regtune.kernels.products import Compressed
from regtune.kernels.weights import Weights
from regtune.solvers.inner.interface import (
    ITERATIVE_DAMPING,
    Iterate,
    QuadraticModel,
    Step,
    normalized,
)
from regtune.solvers.problem import Problem

#: A coefficient at 0 is visited once its gradient is this share of its threshold.
_NEAR = 0.9


class _Units(NamedTuple):
    """From the problem's to the kernel's."""

    #: Where the kernel's coefficients lie in a lane.
    places: Indices
    column_sizes: Floats
    # For each lane, and a column of size 1:
    coef: Floats
    per_slope: Floats  # 0 in a lane that is to stay as it is.
    per_curvature: Floats


class _Pack(NamedTuple):
    """The kernel's arguments for the lanes that share a vector."""

    lanes: slice
    columns: Columns
    terms: Terms
    moves: Moves
    settings: Settings
    #: A view of `terms` as (coefficients, lanes).
    terms_by_lane: Terms


class CoordinateSteps:
    """`thoroughness` makes the sweeps go so many times further, where a rough step is no use."""

    def __init__(self, problem: Problem, thoroughness: float) -> None:
        self.problem = problem
        self.thoroughness = thoroughness
        self.centres = problem.n_outputs == 1 and problem.penalty.unpenalized[-1]
        self.sizes = problem.column_sizes.max(axis=0)
        X = problem.X.by_columns()
        self.places = problem.positions(np.diff(X.indptr)[:-1].argsort(kind="stable"))
        order = self.places[: X.shape[1]]
        values, rows, starts = compressed(X[:, order])
        values = values / self.sizes[order].repeat(np.diff(starts).astype(np.int64))
        scaled = Compressed(values.astype(np.float32), rows, starts)
        self.packs = [self._pack(scaled, lanes) for lanes in simd.lane_groups(problem.n_lanes)]
        self.first_gap = np.full((problem.n_lanes, 1), np.inf)

    def step(self, iterate: Iterate, model: QuadraticModel) -> Step:
        problem = self.problem
        control = problem.control
        diagonal, coupling, largest = normalized(model.hessian)
        unit = np.sqrt(np.maximum(iterate.scale, 1e-300) / largest)
        per_slope = iterate.active / (unit * largest)
        damping = ITERATIVE_DAMPING * problem.weight.sum(axis=1) / largest
        centring = self.centres / np.sqrt(diagonal.sum(axis=1) + damping)
        intercept_gradient = centring * model.gradient[:, -1] * per_slope / self.sizes[-1]
        self.first_gap[iterate.n_iter == 0] = np.inf

        passes = 0
        direction = np.empty(iterate.coef.shape)
        mean_move = np.empty((problem.n_lanes, 1))
        for lanes, columns, terms, moves, settings, terms_by_lane in self.packs:
            simd.pack(diagonal[lanes], columns.diagonal)
            if coupling is not None:
                simd.pack(coupling[lanes], columns.coupling)
            simd.pack(self.thoroughness * self.first_gap[lanes], settings.first_gap)
            simd.pack(centring[lanes, None], settings.centring)
            simd.pack(intercept_gradient[lanes, None], settings.intercept_gradient)
            simd.pack(damping[lanes, None], settings.damping)
            coef = iterate.coef[lanes]
            # A gradient in the vector's spare places would keep every column in play.
            settings.intercept_gradient.reshape(-1)[len(coef) :] = 0.0

            units = _Units(
                self.places, self.sizes, unit[lanes], per_slope[lanes], 1 / largest[lanes]
            )
            weights = problem.penalty.lanes(lanes).weights
            is_chosen = np.empty(problem.size, dtype=bool)
            strength = iterate.strength[lanes]
            _state_terms(
                units, weights, strength, coef, model.gradient[lanes], terms_by_lane, is_chosen
            )
            is_chosen[-1] &= not self.centres
            chosen = is_chosen.nonzero()[0].astype(np.uint32)
            n_sweeps = coordinate_descent.minimize(
                columns, terms, chosen, chosen.copy(), moves, settings, control.tol, control.halt
            )
            passes = max(passes, n_sweeps)
            _read_step(units, weights, coef, terms_by_lane, _by_lane(moves.step), direction[lanes])
            simd.unpack(moves.step[-1:], mean_move[lanes])
            simd.unpack(settings.first_gap, self.first_gap[lanes])
        direction[:, -1] -= (
            centring * (intercept_gradient + mean_move[:, 0]) * unit / self.sizes[-1]
        )
        return Step(direction, model.hessian, passes)

    def _pack(self, X: Compressed, lanes: slice) -> _Pack:
        problem = self.problem
        size = problem.size
        n_rows = problem.X.shape[0]
        n_entries = n_rows * problem.n_outputs
        is_coupled = problem.n_outputs > 1
        n_image = n_entries + n_rows * is_coupled + 1
        n_bounds = size if problem.penalty.has_bounds else 0

        def zeros(length: int) -> Floats:
            vectors = simd.packed(length, lanes.stop - lanes.start, np.float32)
            vectors[:] = 0.0
            return vectors

        columns = Columns(X, zeros(n_entries), zeros(n_entries * is_coupled), mean=zeros(size))
        terms = Terms(
            slope_above=zeros(size),
            slope_below=zeros(size),
            kink=zeros(size),
            ridge=zeros(size),
            curvature=zeros(size),
            lower=zeros(n_bounds),
            upper=zeros(n_bounds),
        )
        moves = Moves(*(zeros(size + n_image) for _ in Moves._fields))._replace(
            metric=zeros(n_image)
        )
        moves.metric[n_entries:] = -1.0
        settings = Settings(*(zeros(1) for _ in Settings._fields))
        return _Pack(lanes, columns, terms, moves, settings, Terms(*map(_by_lane, terms)))


def _by_lane(vectors: Floats) -> Floats:
    return vectors.reshape(len(vectors), int(np.prod(vectors.shape[1:])))


@kernel
def _state_terms(
    units: _Units,
    weights: Weights,
    strength: Floats,
    coef: Floats,
    gradient: Floats,
    terms: Terms,
    is_chosen: Mask,
) -> None:
    for position, j in enumerate(units.places):
        per_size = 1.0 / units.column_sizes[j]
        is_wanted = False
        for lane in range(len(coef)):
            row = lane if len(weights.l1) > 1 else 0
            x = coef[lane, j]
            threshold = strength[lane] * weights.l1[row, j]
            ridge = strength[lane] * weights.l2[row, j]
            slope = gradient[lane, j] + ridge * x
            per_slope = units.per_slope[lane] * per_size
            per_coef = units.column_sizes[j] / units.coef[lane]
            terms.slope_above[position, lane] = (slope + threshold) * per_slope
            terms.slope_below[position, lane] = (slope - threshold) * per_slope
            terms.kink[position, lane] = -x * per_coef
            terms.ridge[position, lane] = ridge * units.per_curvature[lane] * per_size * per_size
            if len(terms.lower):
                terms.lower[position, lane] = (weights.lower[0, j] - x) * per_coef
                terms.upper[position, lane] = (weights.upper[0, j] - x) * per_coef
            is_wanted |= (per_slope > 0.0) & ((x != 0.0) | (abs(slope) >= _NEAR * threshold))
        is_chosen[position] = is_wanted


@kernel
def _read_step(
    units: _Units, weights: Weights, coef: Floats, terms: Terms, step: Floats, out: Floats
) -> None:
    """A step that ends at a kink ends there exactly."""
    for position, j in enumerate(units.places):
        per_size = 1.0 / units.column_sizes[j]
        for lane in range(len(coef)):
            x = coef[lane, j]
            move = step[position, lane] * units.coef[lane] * per_size
            move = -x if terms.kink[position, lane] == 0.0 else move
            if len(terms.lower):
                move = weights.lower[0, j] - x if terms.lower[position, lane] == 0.0 else move
                move = weights.upper[0, j] - x if terms.upper[position, lane] == 0.0 else move
            out[lane, j] = move
