"""Dual coordinate descent for piecewise losses under L2, on many columns.

β = Xᵀθ / (λ l2), and each θᵢ in turn is set to its best value, with momentum from pass to pass.
Rows that rest at a bound sit out until the next check of the gap. An unpenalized column adds the
constraint xᵀθ = 0, which is met by the method of multipliers: its coefficient is held near a centre
that moves after every pass.

It gives up where it crawls, as on badly scaled columns, and leaves the rest to Newton's method.
"""

import numpy as np

from regtune.common.arrays import Floats, quotient
from regtune.data.matrices import Sparse
from regtune.families.piecewise import PiecewiseLoss
from regtune.kernels import row_sweeps, simd
from regtune.solvers.certificate import Certificate
from regtune.solvers.problem import Problem, Trace

#: A pass costs far less than a Newton step, which is what `max_iter` counts.
_PASSES_PER_STEP = 10
#: A row at a bound stays in play while its prediction is this close to a kink.
_NEAR_KINK = 0.05
#: Over-relaxation: a modest factor saves passes, and a larger one rings under momentum.
_OVERSHOOT = 1.1
#: Momentum begins after some whole passes, reaches a half after some more, and has a limit.
_PLAIN_PASSES, _HALF_AGE, _MOST_MOMENTUM = 6.0, 10.0, 0.92


def dual_descent_path(problem: Problem, trace: Trace) -> None:
    by_rows = problem.X.by_rows()
    for lanes in simd.lane_groups(problem.n_lanes):
        _Descent(problem.lanes(lanes), by_rows, trace.lanes(lanes)).follow()


class _Descent:
    def __init__(self, problem: Problem, by_rows: Sparse, trace: Trace) -> None:
        self.problem, self.trace, self.certificate = problem, trace, Certificate(problem)
        self.X, self.by_rows = problem.X, by_rows
        assert isinstance(problem.loss, PiecewiseLoss)
        self.loss = problem.loss
        self.free = problem.penalty.unpenalized.nonzero()[0]
        self.rows = np.flatnonzero(problem.weight.any(axis=0)).astype(np.uint32)
        self.margin = _NEAR_KINK * float(self.loss.unit.max())

        # Each coefficient moves by mobility / λ per unit of correlation.
        l2, norms = problem.penalty.arrays[1], problem.norms
        self.mobility = quotient(np.ones(norms.shape), l2)
        typical = 0.02 * np.vecdot(self.X.correlate(problem.weight, squared=True), self.mobility)
        self.mobility[:, self.free] = typical[:, None] / (len(self.free) * norms[:, self.free])
        self.stiffness = by_rows.squares.multiply(self.mobility) / _OVERSHOOT
        self.free_sizes = problem.column_sizes[:, self.free]
        self.is_uniform = (self.mobility[:, :-1] == self.mobility[:, :1]).all()

        y = problem.y if problem.offset is None else problem.y - problem.offset
        give = quotient(np.full(y.shape, self.loss.family.softness), problem.weight)
        fields = (
            trace.dual,
            np.zeros(y.shape),
            y,
            self.loss.low,
            self.loss.high,
            give,
            self.stiffness,
        )
        self.duals = row_sweeps.Duals(*map(simd.pack, fields))

    def follow(self) -> None:
        trace, lanes = self.trace, np.ones(self.problem.n_lanes, dtype=bool)
        earlier, behind = trace.dual.copy(), np.zeros_like(trace.strength)
        for strength in np.ascontiguousarray(trace.strengths.T[trace.position.max() :]):
            ahead, dual = trace.fall_to(strength), trace.dual.copy()
            # Geometrically, since θ is constant at a strong penalty and follows λ at a weak one.
            ratio = np.divide(dual, earlier, out=np.ones(dual.shape), where=earlier != 0)
            ratio = ratio.clip(np.exp(-behind)[:, None], 1.0)
            earlier = dual.copy()
            dual *= ratio ** np.minimum(quotient(ahead, behind), 2.0)[:, None]
            self.loss.confine(dual)
            if not (point := self._solve(strength, dual)):
                return
            trace.record(lanes, strength, *point)
            behind = ahead

    def _solve(self, strength: Floats, dual: Floats) -> tuple[Floats, Floats, Floats, int] | None:
        """The coefficients, the dual point, the gap and the passes; None if it gives up."""
        X, control, count = self.X, self.problem.control, self.problem.n_lanes
        tol = control.tol * self.problem.strictness
        mobility, coef = self.mobility / strength[:, None], X.correlate(dual)
        multiplier = Multiplier(mobility[:, self.free], self.free_sizes, coef[:, self.free])
        coef *= mobility
        coef[:, self.free] = self.trace.coef[:, self.free]
        simd.pack(dual, self.duals.theta)
        simd.pack(self.stiffness / strength[:, None], self.duals.stiffness)
        self.duals.velocity[:] = 0.0
        state = row_sweeps.State(*map(simd.pack, (coef, coef, *np.zeros((2, count, 1)))))
        coefs, earlier, momentum, estimate = (a.reshape(len(a), -1)[:, :count].T for a in state)
        mobilities = simd.pack(mobility[:, [0, -1]] if self.is_uniform else mobility)
        fixed = self.by_rows.compressed, self.by_rows.constant, self.duals
        shape = float(self.loss.family.epsilon), self.margin

        size = self.loss.dual_value(dual, np.ones(count), np.ones(count, dtype=bool))
        goal = tol * np.where(size > 0, size, self.loss.value_at(self.problem.predict(coef)))
        rows, work, age = self.rows.copy(), 0.0, np.full((count, 1), -_PLAIN_PASSES)
        for n_passes in range(1, _PASSES_PER_STEP * control.max_iter + 1):
            row_sweeps.shuffle(rows, n_passes)
            before, share = coefs[:, self.free], len(rows) / len(self.rows)
            rows = rows[: row_sweeps.sweep(*fixed, *shape, rows, mobilities, state)]
            # Under momentum whole steps of the centres would ring, and a far centre halts it.
            shift = multiplier.step(coefs[:, self.free] - before, 1 - 0.75 * momentum)
            coefs[:, self.free] += shift
            earlier[:, self.free] += shift
            is_far = (multiplier.boost > 3).any(axis=1, keepdims=True)
            work, age = work + share, np.where(is_far, np.minimum(age, age / 2), age + share)
            momentum[:] = (age / (age + _HALF_AGE)).clip(0.0, _MOST_MOMENTUM)
            left = estimate[:, 0] + self.margin * multiplier.cost()
            if (left <= goal).all():
                simd.unpack(state.coef, coef)
                simd.unpack(self.duals.theta, dual)
                gap, size = self.certificate.gap(strength, coef, dual)
                if (gap <= tol).all():
                    return coef, dual, gap, n_passes
                goal = tol * size
                goal = np.where(gap <= tol, goal, np.clip(left / 2, 0.01 * goal, goal))
                rows, multiplier.drift = self.rows.copy(), 0.0
            elif multiplier.drift > self.margin or not len(rows):
                rows, multiplier.drift = self.rows.copy(), 0.0
            if 2 * work > control.budget or control.halt[0]:
                break
        return None


class Multiplier:
    """Moves the centres of the unpenalized coefficients until their columns' Xᵀθ vanishes."""

    def __init__(self, mobility: Floats, sizes: Floats, imbalance: Floats) -> None:
        self.mobility, self.sizes, self.imbalance = mobility, sizes, imbalance
        self.boost, self.max_boost = np.ones(sizes.shape), np.full(sizes.shape, 1e6)
        self.drift = 0.0  # How far the predictions have moved since every row was in play.

    def step(self, moved: Floats, damping: Floats | float = 1.0) -> Floats:
        """After a pass that moved the coefficients so."""
        change = quotient(moved, self.mobility)
        before, self.imbalance = self.imbalance, self.imbalance + change
        # While no row answers, as at a tiny C, the steps double. Each overshoot lowers the limit,
        # so that they end as the plain ones, which converge.
        overshot = (before * self.imbalance < 0) & (self.boost > 1)
        self.max_boost[overshot] = self.boost[overshot] / 2
        unanswered = np.abs(change) < 0.5 * damping * np.abs(self.imbalance)
        self.boost = (self.boost * np.where(unanswered, 2, 0.25)).clip(1, self.max_boost)
        step = damping * self.boost * self.mobility * self.imbalance
        self.drift += float(np.vecdot(np.abs(step), self.sizes).max())
        return step

    def cost(self) -> Floats:
        """Roughly what removing the imbalance adds to the gap, per unit of distance from a kink."""
        return (np.abs(self.imbalance) / self.sizes).sum(axis=1)
