"""The multinomial loss, log Σₖ exp(fₖ) − f_y.

Vectors hold one class after another. A dual point is θ = w (Y − q), where Y marks the true class
and q is a probability vector for each row; a curvature is stored as those probabilities.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax, xlog1py, xlogy

from regtune.arrays import Floats


class Multinomial(NamedTuple):
    """See `regtune.kernels.losses.protocol.Loss`. `y` is (classes, rows), 1 or 0."""

    y: Floats
    weight: Floats

    def best_constant(self) -> Floats:
        logits = np.log(self.y @ self.weight)
        return logits - logits.mean()

    def value(self, f: Floats) -> float:
        scores = f.reshape(self.y.shape)
        leads = np.where(self.y > 0, -np.inf, scores - (self.y * scores).sum(axis=0))
        top = leads.max(axis=0)
        rivals = top + np.log(np.exp(leads - top).sum(axis=0))
        return float(self.weight @ np.logaddexp(0.0, rivals))

    def derive(self, f: Floats, residual: Floats, curvature: Floats) -> None:
        probability = softmax(f.reshape(self.y.shape), axis=0)
        curvature[:] = probability.ravel()
        self._store_dual(probability * (1 - self.y), residual)

    def curve(self, curvature: Floats, vector: Floats, out: Floats) -> None:
        probability, change = curvature.reshape(self.y.shape), vector.reshape(self.y.shape)
        mean = np.einsum("ki,ki->i", probability, change)
        out[:] = (self.weight * probability * (change - mean)).ravel()

    def dual_value(self, dual: Floats, scale: float) -> float:
        wrong = scale * self._wrong(dual)
        missed = np.minimum(wrong.sum(axis=0), 1.0)
        entropy = xlogy(wrong, wrong).sum(axis=0) + xlog1py(1 - missed, -missed)
        return -float(self.weight @ entropy)

    def confine(self, dual: Floats) -> None:
        wrong = np.maximum(self._wrong(dual), 0.0)
        self._store_dual(wrong / np.maximum(wrong.sum(axis=0), 1.0), dual)

    def room(self, dual: Floats, out: Floats) -> None:
        wrong = self._wrong(dual)
        out[:] = (wrong + self.y * np.maximum(1 - wrong.sum(axis=0), 0.0)).ravel()

    def reach(self, dual: Floats) -> float:
        wrong = self._wrong(dual)
        return 0.0 if wrong.min() < 0 else 1 / max(float(wrong.sum(axis=0).max()), 1.0)

    def relax(self, dual: Floats) -> None:
        pass

    def tighten(self, dual: Floats) -> bool:
        return False

    # Working from the wrong classes' probabilities keeps their digits when the true one nears 1.

    def _wrong(self, dual: Floats) -> Floats:
        weight = np.where(self.weight > 0, self.weight, np.inf)
        return (self.y - 1) * dual.reshape(self.y.shape) / weight

    def _store_dual(self, wrong: Floats, out: Floats) -> None:
        out[:] = (self.weight * (self.y * wrong.sum(axis=0) - wrong)).ravel()
