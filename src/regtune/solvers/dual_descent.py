"""Dual coordinate descent for the L2-penalized SVMs, on many sparse columns.

β = Xᵀθ / (λ l2), and each θᵢ in turn is set to its best value. Rows that rest at a bound sit out
until the next check of the gap. An unpenalized column adds the constraint xᵀθ = 0, which is met by
the method of multipliers: its coefficient is held near a centre that moves after every pass.

It gives up where it crawls, as on badly scaled columns, and leaves the rest to Newton's method.
"""

from typing import Any

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.kernels.compiler import kernel
from regtune.kernels.gap import certify
from regtune.kernels.sparse import Sparse
from regtune.solvers.problem import Problem, State, Trace

#: A pass costs far less than a Newton step, which is what `max_iter` counts.
_PASSES_PER_STEP = 10
#: A row at a bound stays in play while its prediction is this close to the margin.
_NEAR_MARGIN = 0.05
#: Over-relaxation: any factor below 2 converges, and a modest one saves passes.
_OVERSHOOT = 1.25


def dual_descent_path(problem: Problem, strengths: Floats, start: State, keep_duals: bool) -> Trace:
    """Gaps stay infinite after the first strength at which it gives up."""
    trace = Trace.blank(len(strengths), start, keep_duals)
    solver = _Descent(problem, start)
    for k, strength in enumerate(strengths.tolist()):
        if strength == 0:
            trace.coefs[k] = solver.coef
            break
        if k >= 2:
            solver.extrapolate(strengths[k - 2 : k + 1])
        trace.gaps[k], trace.n_iter[k] = solver.run(strength)
        trace.coefs[k], trace.duals[k * keep_duals] = solver.coef, solver.certificate
        if not trace.gaps[k] <= problem.control.tol:
            break
    return trace


class _Descent:
    def __init__(self, problem: Problem, start: State) -> None:
        self.problem, self.objective = problem, problem.objective()
        self.coef, self.dual = start.coef.copy(), start.dual.copy()
        self.earlier, self.certificate = self.dual.copy(), self.dual.copy()
        self.stiffness = np.empty(len(self.dual))
        self.free = np.flatnonzero(problem.penalty.unpenalized)

        # Each coefficient moves by give / λ per unit of correlation.
        l2, norms, weight = problem.penalty.l2, problem.norms(), problem.loss.weight
        self.give = np.divide(1.0, l2, out=np.zeros(len(l2)), where=l2 > 0)
        typical = 0.02 * (norms @ self.give) / max(len(self.free), 1)
        self.give[self.free] = typical / np.where(norms > 0, norms, np.inf)[self.free]
        self.free_sizes = np.sqrt(norms[self.free] / weight.sum())
        _row_stiffness(self.objective.X, self.give, self.stiffness)
        self.rows = np.flatnonzero(weight).astype(np.uint32)

    def extrapolate(self, strengths: Floats) -> None:
        behind, ahead = np.diff(np.log(strengths))
        if behind < 0:
            # Geometrically, since θ is constant at a strong penalty and follows λ at a weak one.
            ratio = np.divide(
                self.dual, self.earlier, out=np.ones(len(self.dual)), where=self.earlier != 0
            )
            self.dual *= ratio.clip(np.exp(behind), 1.0) ** min(ahead / behind, 2.0)
            self.problem.loss.confine(self.dual)

    def run(self, strength: float) -> tuple[float, int]:
        objective, control = self.objective, self.problem.control
        self.earlier = self.certificate.copy()
        give, stiffness = self.give / strength, self.stiffness / (_OVERSHOOT * strength)
        centre = self.coef[self.free]
        objective.X.correlate(self.dual, self.coef)
        imbalance = self.coef[self.free]
        self.coef *= give
        self.coef[self.free] = centre

        size = objective.loss.dual_value(self.dual, 1.0) or objective.loss.weight.sum()
        goal, rows = control.tol * size, self.rows.copy()
        multiplier = _Multiplier(give[self.free], self.free_sizes, imbalance)
        for n_passes in range(1, _PASSES_PER_STEP * control.max_iter + 1):
            _shuffle(rows, n_passes)
            before = self.coef[self.free]
            count, estimate = _sweep(
                objective.X, objective.loss, rows, give, stiffness, self.coef, self.dual
            )
            rows = rows[:count]
            self.coef[self.free] += multiplier.step(self.coef[self.free] - before)
            estimate += multiplier.cost()
            if estimate <= goal or control.halt[0]:
                gap, size = self.certify(strength)
                if gap <= control.tol or control.halt[0]:
                    return gap, n_passes
                goal = np.clip(estimate / 2, 0.01 * control.tol * size, control.tol * size)
                rows, multiplier.drift = self.rows.copy(), 0.0
            elif multiplier.drift > _NEAR_MARGIN or count == 0:
                rows, multiplier.drift = self.rows.copy(), 0.0
        return self.certify(strength)[0], n_passes

    def certify(self, strength: float) -> tuple[float, float]:
        """The gap and the objective."""
        self.certificate[:] = self.dual
        return certify(self.objective, strength, self.coef, self.certificate)


class _Multiplier:
    """Moves the centres of the unpenalized coefficients until their columns' Xᵀθ vanishes."""

    def __init__(self, give: Floats, sizes: Floats, imbalance: Floats) -> None:
        self.give, self.sizes, self.imbalance = give, sizes, imbalance
        self.boost, self.max_boost = np.ones(len(give)), np.full(len(give), 1e6)
        self.drift = 0.0  # How far the predictions have moved since every row was in play.

    def step(self, moved: Floats) -> Floats:
        """After a pass that moved the coefficients so."""
        change = np.divide(moved, self.give, out=moved, where=moved != 0)
        before, self.imbalance = self.imbalance, self.imbalance + change
        # While no row answers, as at a tiny C, the steps double. Each overshoot lowers the limit,
        # so that they end as the plain ones, which converge.
        overshot = (before * self.imbalance < 0) & (self.boost > 1)
        self.max_boost[overshot] = self.boost[overshot] / 2
        unanswered = np.abs(change) < 0.5 * np.abs(self.imbalance)
        self.boost = (self.boost * np.where(unanswered, 2, 0.25)).clip(1, self.max_boost)
        step = self.boost * self.give * self.imbalance
        self.drift += float(np.abs(step) @ self.sizes)
        return step

    def cost(self) -> float:
        """Roughly what removing the imbalance adds to the gap."""
        return _NEAR_MARGIN * float((np.abs(self.imbalance) / self.sizes.clip(1e-300)).sum())


@kernel
def _row_stiffness(X: Sparse, give: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = X.constant * give[X.n_features]
        for k in range(X.starts[i], X.stops[i]):
            out[i] += X.values[k] * X.values[k] * give[X.indices[k]]


@kernel
def _shuffle(rows: Indices, seed: int) -> None:
    """Fisher and Yates, on a linear congruential generator: any disorder serves here."""
    state = np.uint64(seed)
    for i in range(len(rows) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        rows[i], rows[other] = rows[other], rows[i]


@kernel
def _sweep(
    X: Sparse, loss: Any, rows: Indices, give: Floats, stiffness: Floats, coef: Floats, dual: Floats
) -> tuple[int, float]:
    """One pass. Moves the rows still in play to the front; returns their count and their gap."""
    count, gap = 0, 0.0
    for i in rows:
        f = X.row_dot(i, coef)
        best = loss.best_dual(i, dual[i], f, stiffness[i])
        move = best - dual[i]
        if move != 0.0:
            gap += loss.row_gap(i, dual[i], f)
            dual[i] = best
            coef[X.n_features] += move * X.constant * give[X.n_features]
            for k in range(X.starts[i], X.stops[i]):
                coef[X.indices[k]] += move * X.values[k] * give[X.indices[k]]
        if move != 0.0 or abs(f - loss.y[i]) < _NEAR_MARGIN:
            rows[count] = i
            count += 1
    return count, gap
