"""Lasso and elastic net from the cross-products XᵀX and Xᵀy.

The objective is exactly the quadratic that `active_set` minimizes, so after one pass over the rows
the whole path, and its gaps, cost nothing that grows with their number. Chosen for the squared
loss when the columns are few. Where forming XᵀX has lost too many digits, the gap says so.
"""

import numpy as np

from regtune.arrays import EPSILON, Floats
from regtune.data.moments import Moments
from regtune.kernels.gap import NULL_SHARE, relative_gap
from regtune.kernels.penalty import Penalty
from regtune.solvers.active_set import DAMPING, ActiveSet, factor_support, minimize_quadratic
from regtune.solvers.control import Control, stop_if_halted
from regtune.solvers.hessians import StoredHessian
from regtune.solvers.solution import Solution, join_outputs

#: Each repeat refines away more of the damping; beyond a few, the rounding of XᵀX is the limit.
_MAX_REPEATS = 6


def covariance_path(
    moments: Moments,
    penalty: Penalty,
    strengths: Floats,
    control: Control,
    start: Floats | None = None,
) -> Solution:
    """`penalty` covers the features alone; `start` is (targets, features)."""
    starts = np.zeros(moments.xy.T.shape) if start is None else start
    return join_outputs(
        [
            _Target(moments, target, penalty).follow(strengths, coef.copy(), control)
            for target, coef in enumerate(starts)
        ]
    )


class _Target:
    def __init__(self, moments: Moments, target: int, penalty: Penalty) -> None:
        self.xx, self.xy, self.yy = moments.xx, moments.xy[:, target], float(moments.yy[target])
        self.x_mean, self.y_mean = moments.x_mean, moments.y_mean[target]
        self.penalty, self.norms = penalty, np.sqrt(np.diag(moments.xx))
        self.free = np.flatnonzero(penalty.unpenalized & (self.norms > 0))

    def follow(self, strengths: Floats, coef: Floats, control: Control) -> Solution:
        hessian, active = StoredHessian.of(self.xx), ActiveSet.empty(len(coef))
        active.damping[:] = DAMPING * self.norms**2
        coefs, step = np.empty((len(strengths), 1, len(coef))), np.empty(len(coef))
        gaps, n_iter = np.full(len(strengths), np.inf), np.zeros(len(strengths), dtype=np.int64)
        coef[self.norms == 0] = 0.0
        correlation = self.xy - self.xx @ coef
        for k, strength in enumerate(strengths.tolist()):
            while gaps[k] > control.tol and n_iter[k] < min(control.max_iter, _MAX_REPEATS):
                stop_if_halted(control.halt)
                factor_support(self.xx, active, self.penalty, strength, coef)
                arguments = strength, coef, correlation, step, control
                minimize_quadratic(hessian, active, self.penalty, *arguments)
                coef += step
                correlation = self.xy - self.xx @ coef
                gaps[k] = self._gap(strength, coef, correlation)
                n_iter[k] += 1
            coefs[k] = coef
        intercept = self.y_mean - coefs @ self.x_mean
        return Solution(np.arange(len(coef)), coefs, intercept, gaps, gaps <= control.tol, n_iter)

    def _gap(self, strength: float, coef: Floats, correlation: Floats) -> float:
        """For θ = scale · r′, where r′ is the residual after refitting the unpenalized columns.

        P − D = ‖r − θ‖² / 2 + λ Ω(β) + (λ Ω)*(Xᵀθ) − βᵀXᵀθ, in which no large terms cancel.
        """
        squares = max(self.yy - float(coef @ (self.xy + correlation)), 0.0)
        refitted, correlation, feasible = self._refit_free(coef, correlation)
        scale, conjugate = self.penalty.conjugate(correlation, strength, float(feasible))
        penalty = strength * self.penalty.value(coef)
        distance = refitted + (1 - scale) ** 2 * max(squares - refitted, 0.0)
        rounding = EPSILON * (self.norms @ np.abs(coef)) ** 2
        excess = distance / 2 + penalty + conjugate - scale * (correlation @ coef) + rounding
        primal = squares / 2 + penalty
        return relative_gap(primal, primal - excess, NULL_SHARE * self.yy / 2)

    def _refit_free(self, coef: Floats, correlation: Floats) -> tuple[float, Floats, bool]:
        """‖r − r′‖², Xᵀr′, and whether r′ leaves no unpenalized column anything to gain."""
        if not len(self.free):
            return 0.0, correlation, True
        held = self.penalty.positive[self.free] & (coef[self.free] == 0)
        free = self.free[~held | (correlation[self.free] > 0)]
        norms = self.norms[free]
        cosines = self.xx[np.ix_(free, free)] / np.outer(norms, norms)
        shift = np.linalg.lstsq(cosines, correlation[free] / norms)[0] / norms
        remaining = correlation - self.xx[:, free] @ shift
        negligible = 1e-13 * self.norms * np.sqrt(self.yy)
        feasible = (self.penalty.pull(remaining) <= negligible)[self.free].all()
        return float(shift @ correlation[free]), remaining, bool(feasible)
