"""Primal and dual objectives in plain NumPy, sharing no code with regtune.

Every workload is, up to a factor, the minimization of

    P(β, b) = C Σ loss(y, Xβ + b) + R(β),    R = ‖β‖₁ or ‖β‖²/2.

For any u with Σu = 0 (needed only if b is free), weak duality puts the optimum at or above

    D(u) = −C Σ loss*(y, −u) − R*(C Xᵀu),

where R* is ‖·‖²/2 for L2, and for L1 is 0 inside the unit cube and infinite outside. A poor u makes
the bound loose, never wrong.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from benchmarks.job import Loss, Penalty

_MARGIN_BAND = 1e-3
_RESTARTS = 3


@dataclass(frozen=True)
class Objective:
    """One regression or two-class problem; classes are −1 and 1."""

    X: Any
    y: np.ndarray
    loss: Loss
    penalty: Penalty
    penalize_intercept: bool

    def primal(self, C: float, coef: np.ndarray, intercept: float) -> float:
        f = self.X @ coef + intercept
        if self.loss == "squared":
            losses = (self.y - f) ** 2 / 2
        elif self.loss == "logistic":
            losses = np.logaddexp(0, -self.y * f)
        else:
            losses = np.maximum(1 - self.y * f, 0) ** (1 if self.loss == "hinge" else 2)
        penalized = np.append(coef, intercept) if self.penalize_intercept else coef
        size = np.abs(penalized).sum() if self.penalty == "l1" else penalized @ penalized / 2
        return float(C * losses.sum() + size)

    def lower_bound(self, C: float, coef: np.ndarray, intercept: float) -> float:
        """The dual value at a feasible point made from a fit; the better the fit, the closer."""
        u = self._dual_point(C, coef, intercept)
        if not self.penalize_intercept:
            u = self._summing_to_zero(u)
        pull = C * (self.X.T @ u)
        if self.penalize_intercept:
            pull = np.append(pull, C * u.sum())
        if self.penalty == "l2":
            return float(C * self._dual_loss(u) - pull @ pull / 2)
        return float(C * self._dual_loss(u / max(np.abs(pull).max(), 1)))

    def _dual_point(self, C: float, coef: np.ndarray, intercept: float) -> np.ndarray:
        """Minus the slope of the loss at each row."""
        f = self.X @ coef + intercept
        if self.loss == "squared":
            return self.y - f
        if self.loss == "logistic":
            return self.y * special.expit(-self.y * f)
        if self.loss == "squared_hinge":
            return self.y * 2 * np.maximum(1 - self.y * f, 0)
        return self.y * self._hinge_slopes(C, self.y * f, intercept)

    def _hinge_slopes(self, C: float, margin: np.ndarray, intercept: float) -> np.ndarray:
        """At the kink any slope in [0, 1] will do, so maximize the L2 dual over the rows there."""
        on_kink = np.abs(margin - 1) < _MARGIN_BAND
        slopes = np.where(on_kink, 0.0, margin < 1)
        if not on_kink.any():
            return slopes
        X, y = self.X[on_kink], self.y[on_kink]
        fixed_pull, fixed_sum = C * (self.X.T @ (self.y * slopes)), C * (self.y @ slopes)
        # A free intercept is the multiplier of Σu = 0, which enters as an augmented Lagrangian.
        multiplier = 0.0 if self.penalize_intercept else intercept

        def negative_dual(alpha: np.ndarray) -> tuple[float, np.ndarray]:
            pull, total = fixed_pull + X.T @ (y * alpha), fixed_sum + y @ alpha
            value = (pull @ pull + total**2) / 2 + multiplier * total - alpha.sum()
            return value, y * (X @ pull + total + multiplier) - 1

        # L-BFGS-B can stall where more rows are on the kink than there are columns.
        alpha = np.zeros(len(y))
        for _ in range(_RESTARTS):
            alpha = optimize.minimize(
                negative_dual,
                alpha,
                jac=True,
                method="L-BFGS-B",
                bounds=optimize.Bounds(0, C),
                options={"ftol": 1e-14, "gtol": 1e-9, "maxiter": 2000},
            ).x
        slopes[on_kink] = np.clip(alpha / C, 0, 1)
        return slopes

    def _summing_to_zero(self, u: np.ndarray) -> np.ndarray:
        if self.loss == "squared":
            return u - u.mean()
        # Shrinking the heavier class keeps every entry within the domain of loss*.
        up, down = u[u > 0].sum(), -u[u < 0].sum()
        if min(up, down) == 0:
            return np.zeros_like(u)
        return u * min(up, down) / np.where(u > 0, up, down)

    def _dual_loss(self, u: np.ndarray) -> float:
        """−Σ loss*(y, −u)."""
        a = self.y * u
        if self.loss == "squared":
            return a.sum() - u @ u / 2
        if self.loss == "logistic":
            a = np.minimum(a, 1)  # against rounding
            return (special.entr(a) + special.entr(1 - a)).sum()
        return a.sum() - (a @ a / 4 if self.loss == "squared_hinge" else 0)
