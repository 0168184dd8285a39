"""A quadratic plus a group penalty, by the block coordinate descent of `kernels.block_descent`.

It serves both a stored Hessian, where `projected_newton` finishes what the sweeps are slow at, and
one that is known only through X, which it reads in single precision.
"""

from typing import Any

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats, Indices, Mask
from regtune.data.matrices import Dense, compressed
from regtune.kernels import block_descent, simd
from regtune.kernels.anderson import CURRENT, MEMORY, History
from regtune.kernels.block_descent import ImplicitHessian, Scratch, Stopping, StoredHessian, Terms
from regtune.penalties.group import GroupPenalty
from regtune.penalties.penalty import Penalty
from regtune.solvers.inner.interface import (
    DAMPING,
    ITERATIVE_DAMPING,
    LEAST_CURVATURE,
    Iterate,
    QuadraticModel,
    Step,
    normalized,
)
from regtune.solvers.inner.projected_newton import ProjectedNewton, StoredSystem
from regtune.solvers.problem import Problem

#: Rows of a dense X in one vector.
_PACKED = 16
#: Of an image, in units of its type's rounding.
_NOISE = 30
#: A gap this many times the one that the sweeps aimed at is more than their estimate's error.
_STALLED = 100


class _Sweeps:
    """The kernel and its scratch space, which the lanes use in turn."""

    def __init__(self, penalty: Penalty, n_lanes: int, images: Floats) -> None:
        assert isinstance(penalty, GroupPenalty)
        self.penalty = penalty
        self.norm = penalty.norm
        self.order = penalty.blocks.order.astype(np.intp)
        n_groups = len(penalty.blocks.starts) - 1
        self.lipschitz = np.ones((n_lanes, n_groups))
        self.history = History.empty(penalty.size, images)
        self.scratch = Scratch(
            product=np.zeros(penalty.size),
            curvature=np.zeros(penalty.size),
            target=np.zeros(penalty.size),
            new=np.zeros(penalty.size),
            slack=np.zeros(n_groups),
        )
        self.noise = _NOISE * float(np.finfo(images.dtype).eps)

    def are_empty(self, coef: Floats) -> Mask:
        """Such lanes are swept to the end: a group that enters before the free columns have
        settled must have time to leave again."""
        return ~((coef != 0) & self.penalty.selects).any(axis=1)

    def terms(
        self,
        strength: Floats,
        coef: Floats,
        gradient: Floats,
        diagonal: Floats,
        damping: Floats,
        unit: Floats,
        scale: Floats,
    ) -> Terms:
        """Of all lanes, with coefficients in the given units and the objective over `scale`."""
        order = self.order
        unit = unit.take(order, axis=1)
        to_slope = unit / scale[:, None]
        to_curvature = to_slope * unit
        weight = strength[:, None]
        weights = self.penalty.in_units(weight * to_slope, weight * to_curvature, order)
        start = coef.take(order, axis=1) / unit
        damping = damping.take(order, axis=1) * to_curvature
        return Terms(
            start=start,
            gradient=gradient.take(order, axis=1) * to_slope - damping * start,
            l1=weights.l1,
            l2=weights.l2 + damping,
            diagonal=diagonal.take(order, axis=1) * to_curvature + damping,
        )

    def run(
        self, hessian: Any, terms: Terms, lane: int, gap: float, max_sweeps: int, halt: Mask
    ) -> int:
        """Returns the number of sweeps. The result is the current iterate of `history`."""
        self.history.images[CURRENT] = 0.0
        return block_descent.minimize(
            hessian,
            self.norm,
            self.penalty.blocks,
            Terms(*(term[lane] for term in terms)),
            self.lipschitz[lane],
            self.history,
            self.scratch,
            Stopping(gap, self.noise, self.penalty.has_ridge, max_sweeps),
            halt,
        )


class BlockSolver:
    """A `StoredSolver` whose Hessians cover every coefficient."""

    max_fall = np.inf

    def __init__(self, hessians: Floats, penalty: Penalty) -> None:
        self.hessians = hessians
        self.penalty = penalty
        self.damping: Floats = np.zeros(hessians.shape[:2])
        self.sweeps = _Sweeps(penalty, len(hessians), np.zeros((MEMORY + 1, penalty.size)))

    def forget(self, lanes: Any) -> None:
        """It keeps no factor."""

    def minimize(
        self,
        strengths: Floats,
        coef: Floats,
        gradient: Floats,
        tolerance: Floats,
        lanes: Indices,
        halt: Mask,
    ) -> Floats:
        sweeps = self.sweeps
        system = StoredSystem(self.hessians)
        max_sweeps = routes.GROUP_SWEEPS.count(1, 10_000)
        least_curvature = LEAST_CURVATURE / DAMPING * self.damping
        unit = np.ones(coef.shape)
        steps = np.zeros((*strengths.shape, coef.shape[1]))
        for k, strength in enumerate(np.ascontiguousarray(strengths.T)):
            start = coef.copy()
            goals = np.where(sweeps.are_empty(coef), 0.0, tolerance)
            terms = sweeps.terms(
                strength, coef, gradient, system.diagonal, self.damping, unit, scale=unit[:, 0]
            )
            is_slow = np.zeros(len(coef), dtype=bool)
            for lane in lanes.tolist():
                hessian = StoredHessian(self.hessians[lane])
                count = sweeps.run(hessian, terms, lane, goals[lane], max_sweeps, halt)
                coef[lane, sweeps.order] = sweeps.history.coefs[CURRENT]
                is_slow[lane] = count == max_sweeps
            step = coef - start
            gradient += system.times(step)  # The kernel's image has the rounding of its mixing.
            # Looking for a stall costs as much as the sweeps, and one that is missed in the middle
            # of a path shows in its gap.
            if is_slow.any() or k == strengths.shape[1] - 1:
                newton = ProjectedNewton(
                    system, least_curvature, self.penalty, strength, coef, gradient
                )
                # The sweeps also end where their steps are lost in the coefficients' rounding.
                has_stalled = newton.estimate_gap(newton.violation()) > _STALLED * tolerance
                is_slow[lanes] |= has_stalled[lanes]
                if is_slow.any():
                    newton.minimize(tolerance, is_slow, halt)
                step += newton.total
            steps[:, k] = np.where(coef == 0, -start, step)
            np.add(start, steps[:, k], out=coef)  # As the caller will round it.
        return steps


class BlockSteps:
    """An `InnerSolver` that sweeps over X.

    In the kernel's units the objective, the largest curvature and each column have size 1.
    """

    def __init__(self, problem: Problem, max_sweeps: int, has_fixed_hessian: bool) -> None:
        self.problem = problem
        self.max_sweeps = max_sweeps
        self.has_fixed_hessian = has_fixed_hessian
        self.diagonal: Floats | None = None
        n_rows, width = problem.X.shape
        self.sizes = problem.column_sizes.max(axis=0)
        self.has_free_features = problem.penalty.unpenalized[: width - 1].any()
        self.hessian = self._scaled_columns()
        is_coupled = problem.loss.new_hessian().coupling() is not None
        images = self._by_rows(np.zeros((MEMORY + 1, n_rows * (problem.n_outputs + is_coupled))))
        self.sweeps = _Sweeps(problem.penalty, problem.n_lanes, images)

    def step(self, iterate: Iterate, model: QuadraticModel) -> Step:
        problem = self.problem
        sweeps = self.sweeps
        if self.diagonal is None or not self.has_fixed_hessian:
            self.diagonal = problem.X.correlate(model.hessian.diagonal(), squared=True)
        diagonal, coupling, largest = normalized(model.hessian)
        is_felt = diagonal > 1e-20  # Arithmetic on far smaller numbers is slow.
        diagonals = self._by_rows(is_felt * diagonal)
        couplings = diagonals[:, :0] if coupling is None else self._by_rows(is_felt * coupling)

        scale = np.maximum(iterate.scale, 1e-300)
        unit = np.sqrt(scale / largest)[:, None] / self.sizes
        damping = ITERATIVE_DAMPING * problem.squared_norms
        terms = sweeps.terms(
            iterate.strength, iterate.coef, model.gradient, self.diagonal, damping, unit, scale
        )
        are_empty = sweeps.are_empty(iterate.coef)
        if self.has_free_features:
            # The free columns settle first, or rounding would leave groups barely off 0.
            terms.l1[(are_empty & (iterate.n_iter == 0))[:, None] & (terms.l1 > 0)] = np.inf
        # A step after one that seemed enough must go on, since the estimate was too kind.
        goals = np.where(
            are_empty, 0.0, iterate.tolerance / scale * 0.3 ** iterate.n_iter.clip(max=4)
        )

        passes = 0
        direction = np.zeros(iterate.coef.shape)
        for lane in iterate.active.nonzero()[0].tolist():
            hessian = self.hessian._replace(diagonal=diagonals[lane], coupling=couplings[lane])
            halt = problem.control.halt
            passes = max(
                passes, sweeps.run(hessian, terms, lane, goals[lane], self.max_sweeps, halt)
            )
            new = sweeps.history.coefs[CURRENT]
            direction[lane, sweeps.order] = (new - terms.start[lane]) * unit[lane, sweeps.order]
            at_zero = sweeps.order[new == 0]
            direction[lane, at_zero] = -iterate.coef[lane, at_zero]  # Exactly.
        return Step(direction, model.hessian, passes)

    def _scaled_columns(self) -> ImplicitHessian:
        """It still lacks the loss's Hessian."""
        X = self.problem.X
        n_rows, width = X.shape
        rows: Indices
        starts: Indices
        if isinstance(X, Dense):
            height = -(-n_rows // _PACKED)
            values = self._by_rows(X.columns, 1 / self.sizes[:width, None]).reshape(-1, _PACKED)
            rows = np.arange(0)
            starts = height * np.arange(width + 1)
        else:
            height = n_rows
            values, rows, starts = compressed(X.by_columns())
            values = values / self.sizes[:width].repeat(np.diff(starts).astype(np.int64))
        outputs, features = np.divmod(np.arange(self.problem.size), width)
        return ImplicitHessian(
            values=values.astype(np.float32, copy=False),
            rows=rows.astype(np.uint32),
            starts=starts[features].astype(np.uint64),
            stops=starts[features + 1].astype(np.uint64),
            first_rows=(outputs * height).astype(np.uint64),
            diagonal=np.empty(0),
            coupling=np.empty(0),
        )

    def _by_rows(self, vectors: Floats, factors: Floats | float = 1.0) -> Floats:
        """In single precision, and for a dense X with each output's rows packed."""
        if not isinstance(self.problem.X, Dense):
            return (vectors * factors).astype(np.float32)
        n_rows = self.problem.X.shape[0]
        flat = vectors.reshape(-1, n_rows)
        out = simd.packed(len(flat) * -(-n_rows // _PACKED), _PACKED, np.float32)
        padded = out.reshape(len(flat), -1)
        np.multiply(flat, factors, out=padded[:, :n_rows], casting="same_kind")
        padded[:, n_rows:] = 0.0
        return out.reshape(len(vectors), -1, _PACKED)
