"""Dual coordinate descent with shrinking (Hsieh et al. 2008), for a piecewise loss under L2.

    maximize over θ in its domain:   θ · y − ε ‖θ‖₁ − smoothing Σ θ² / 2w − Σⱼ (xⱼ · θ)² / 2λ l2ⱼ

β = Xᵀθ / (λ l2), and each θᵢ in turn is set to its best value, with momentum from pass to pass.
Rows that rest at a bound sit out until the next check of the gap. Unpenalized columns are left to
`multipliers`.

Chosen for many sparse columns. It gives up where it crawls, as on badly scaled columns, and leaves
the rest to Newton's method.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, quotient
from regtune.data.matrices import Sparse
from regtune.families.insensitive import SquaredInPieces
from regtune.families.piecewise import PiecewiseLoss
from regtune.kernels import dual_ascent, simd
from regtune.solvers.dual.multipliers import Multipliers
from regtune.solvers.feasibility import DualPoints
from regtune.solvers.problem import Problem
from regtune.solvers.trace import Trace

#: A pass costs far less than a Newton step, which is what `max_iter` counts.
_PASSES_PER_STEP = 10
#: Of a typical distance. A row at a bound stays in play while it is this close to a kink.
_NEAR_KINK = 0.05
#: Over-relaxation: a modest factor saves passes, and a larger one rings under momentum.
_RELAXATION = 1.1
#: The unpenalized columns' share in a row's curvature, beside that of the others.
_FREE_SHARE = 0.02
#: Momentum begins after some whole passes, reaches a half after some more, and has a limit.
_PLAIN_PASSES = 6.0
_PASSES_TO_HALF = 10.0
_MAX_MOMENTUM = 0.92


def dual_descent_path(problem: Problem, trace: Trace) -> None:
    if problem.loss.family.is_quadratic:
        problem = replace(problem, loss=SquaredInPieces().loss(problem.loss.y, problem.loss.weight))
    by_rows = problem.X.by_rows()
    for lanes in simd.lane_groups(problem.n_lanes):
        _Descent(problem.lanes(lanes), by_rows, trace.lanes(lanes)).follow()


class _Fit(NamedTuple):
    coef: Floats
    dual: Floats
    gap: Floats
    n_passes: int


class _Descent:
    def __init__(self, problem: Problem, by_rows: Sparse, trace: Trace) -> None:
        assert isinstance(problem.loss, PiecewiseLoss)
        self.problem = problem
        self.loss = problem.loss
        self.by_rows = by_rows
        self.trace = trace
        self.dual_points = DualPoints(problem)
        self.free = problem.penalty.unpenalized.nonzero()[0]
        self.free_sizes = problem.column_sizes[:, self.free]
        self.rows = np.flatnonzero(problem.weight.any(axis=0)).astype(np.uint32)
        self.margin = _NEAR_KINK * float(self.loss.typical_distance.max())

        # At λ = 1.
        norms = problem.squared_norms
        self.inverse_ridge = problem.penalty.inverse_curvature() * np.ones(norms.shape)
        total = np.vecdot(problem.sums_of_squares(problem.weight), self.inverse_ridge)
        share = _FREE_SHARE * total[:, None] / max(len(self.free), 1)
        self.inverse_ridge[:, self.free] = share / norms[:, self.free]
        self.is_uniform = (self.inverse_ridge[:, :-1] == self.inverse_ridge[:, :1]).all()
        self.curvature = by_rows.squares.multiply(self.inverse_ridge) / _RELAXATION
        # At any λ. Under a strong ridge, most of a row's curvature is the loss's smoothing.
        smoothing = self.loss.family.smoothing * np.count_nonzero(problem.weight, axis=1)
        share = _FREE_SHARE * smoothing[:, None] / max(len(self.free), 1)
        self.free_inverse_ridge = share / norms[:, self.free]
        of_free = np.zeros(norms.shape)
        of_free[:, self.free] = self.free_inverse_ridge
        self.free_curvature = by_rows.squares.multiply(of_free) / _RELAXATION

        y = self.loss.y if problem.offset is None else self.loss.y - problem.offset
        self.duals = dual_ascent.Duals(
            theta=simd.pack(trace.dual),
            velocity=simd.pack(np.zeros(y.shape)),
            y=simd.pack(y),
            low=simd.pack(self.loss.box.low),
            high=simd.pack(self.loss.box.high),
            smoothing=simd.pack(
                quotient(np.full(y.shape, self.loss.family.smoothing), problem.weight)
            ),
            curvature=simd.pack(self.curvature),
        )

    def follow(self) -> None:
        trace = self.trace
        every = np.ones(self.problem.n_lanes, dtype=bool)
        if self.loss.family.is_smooth and trace.is_unfinished.all() and not trace.dual.any():
            trace.dual[:] = self._first_guess()
        earlier = trace.dual.copy()
        last_fall = np.zeros_like(trace.strength)
        for strength in np.ascontiguousarray(trace.strengths.T[trace.position.max() :]):
            # Extrapolate geometrically: θ is constant at a strong penalty, and follows a weak λ.
            fall = trace.fall_to(strength)
            ratio = np.divide(trace.dual, earlier, out=np.ones(earlier.shape), where=earlier != 0)
            ratio = ratio.clip(np.exp(-last_fall)[:, None], 1.0)
            earlier = trace.dual.copy()
            dual = earlier * ratio ** np.minimum(quotient(fall, last_fall), 2.0)[:, None]
            self.loss.project(dual)
            if not (fit := self._solve(strength, dual)):
                return
            trace.record(every, strength, fit.coef, fit.dual, fit.gap, fit.n_passes)
            last_fall = fall

    def _first_guess(self) -> Floats:
        """Minus the gradient, which is right under a strong ridge, scaled to maximize the dual."""
        problem = self.problem
        trace = self.trace
        dual = -self.loss.at(problem.predict(trace.coef)).gradient
        correlation = problem.X.correlate(dual)
        correlation[:, self.free] = 0.0
        strength = trace.strengths[:, trace.position.max()]
        of_loss = self.loss.family.smoothing * np.vecdot(dual, quotient(dual, problem.weight))
        of_ridge = np.vecdot(correlation * self.inverse_ridge, correlation) / strength
        slope = of_loss + np.vecdot(correlation, trace.coef)
        return dual * quotient(slope, of_loss + of_ridge).clip(0, 1)[:, None]

    def _solve(self, strength: Floats, dual: Floats) -> _Fit | None:
        """None if it gives up."""
        problem = self.problem
        control = problem.control
        free = self.free
        tol = control.tol * problem.strictness
        inverse_ridge = self.inverse_ridge / strength[:, None]
        inverse_ridge[:, free] += self.free_inverse_ridge
        correlation = problem.X.correlate(dual)
        multipliers = Multipliers(inverse_ridge[:, free], self.free_sizes, correlation[:, free])
        coef = inverse_ridge * correlation
        coef[:, free] = self.trace.coef[:, free]
        primal = self._start(strength, coef, dual, inverse_ridge)
        live = dual_ascent.Primal(*(simd.lanes_of(part, len(coef)) for part in primal))

        size = -self.loss.conjugate(dual, np.ones(len(coef)))
        if not (size > 0).all():
            size = np.where(size > 0, size, self.loss.at(problem.predict(coef)).value)
        goal = tol * size
        rows = self.rows.copy()
        whole_passes = 0.0
        age = np.full((len(coef), 1), -_PLAIN_PASSES)
        for n_passes in range(1, _PASSES_PER_STEP * control.max_iter + 1):
            before = live.coef[:, free]
            share = len(rows) / len(self.rows)
            whole_passes += share
            rows = self._sweep(primal, rows, seed=n_passes)

            # Under momentum whole steps of the centres would ring, and a far centre halts it.
            shift = multipliers.step(live.coef[:, free] - before, 1 - 0.75 * live.momentum)
            live.coef[:, free] += shift
            live.earlier[:, free] += shift
            is_far = (multipliers.acceleration > 3).any(axis=1, keepdims=True)
            age = np.where(is_far, np.minimum(age, age / 2), age + share)
            live.momentum[:] = (age / (age + _PASSES_TO_HALF)).clip(0.0, _MAX_MOMENTUM)

            estimate = live.gap[:, 0] + self.margin * multipliers.infeasibility()
            seems_solved = (estimate <= goal).all()
            if seems_solved:
                simd.unpack(primal.coef, coef)
                simd.unpack(self.duals.theta, dual)
                gap = self.dual_points.gap(strength, coef, dual)
                if (gap.relative <= tol).all():
                    return _Fit(coef, dual, gap.relative, n_passes)
                goal = tol * gap.primal
                goal = np.where(gap.relative <= tol, goal, np.clip(estimate / 2, 0.01 * goal, goal))
            if seems_solved or multipliers.drift > self.margin or not len(rows):
                rows = self.rows.copy()
                multipliers.drift = 0.0
            if 2 * whole_passes > control.budget or control.halt[0]:
                break
        return None

    def _start(
        self, strength: Floats, coef: Floats, dual: Floats, inverse_ridge: Floats
    ) -> dual_ascent.Primal:
        simd.pack(dual, self.duals.theta)
        simd.pack(self.curvature / strength[:, None] + self.free_curvature, self.duals.curvature)
        self.duals.velocity[:] = 0.0
        return dual_ascent.Primal(
            coef=simd.pack(coef),
            earlier=simd.pack(coef),
            inverse_ridge=simd.pack(
                inverse_ridge[:, [0, -1]] if self.is_uniform else inverse_ridge
            ),
            momentum=simd.pack(np.zeros((len(coef), 1))),
            gap=simd.pack(np.zeros((len(coef), 1))),
        )

    def _sweep(self, primal: dual_ascent.Primal, rows: np.ndarray, seed: int) -> np.ndarray:
        """One pass in a random order. Returns the rows that are still in play."""
        X = self.by_rows
        dual_ascent.shuffle(rows, seed)
        n_kept = dual_ascent.sweep(
            X.compressed, X.constant, self.duals, primal, self.loss.epsilon, self.margin, rows
        )
        return rows[:n_kept]
