"""The multinomial loss, log Σₖ exp(fₖ) − f_y.

A dual point is θ = w (Y − q), where Y marks the true class and q is a probability vector for each
row; a curvature is stored as such probabilities. Working from those of the wrong classes keeps
their digits when the true one nears 1.
"""

from typing import Any

import numpy as np

from regtune.common.arrays import Floats, Mask, as_argument
from regtune.families.family import Family, Loss
from regtune.families.logistic import Logistic
from regtune.kernels.compiler import callee, kernel
from regtune.kernels.elementary import exp_negative, log_sum


class Multinomial(Family):
    default_scoring = "neg_log_loss"
    has_probabilities = has_asymptote = couples_outputs = True

    def loss(self, y: Floats, weight: Floats) -> Loss:
        """Two classes come as one column."""
        return (Logistic().loss if y.shape == weight.shape else _MultinomialLoss)(y, weight)


class _MultinomialLoss(Loss):
    def __init__(self, y: Floats, weight: Floats) -> None:
        super().__init__(y, weight)
        self.is_true = self._by_class(y) > 0
        self.scratch = np.empty((3, weight.shape[1]))

    def best_constant(self) -> Floats:
        logits = np.log(np.vecdot(self.is_true, self.weight[:, None]))
        return logits - logits.mean(axis=1, keepdims=True)

    def derive(self, f: Floats, change: Floats, length: Floats, busy: Mask) -> tuple[Floats, Any]:
        by_class = tuple(map(self._by_class, (f, change, self.residual, self.curvature)))
        _derive(self.is_true, self.weight, self.scratch, length, busy, by_class, self.value)
        return np.vecdot(self.residual, change), lambda: self.bend(change)

    def curve(self, curvature: Floats, vectors: Floats, lanes: slice = slice(None)) -> Floats:
        out = np.empty(vectors.shape)
        by_class = map(self._by_class, (curvature[lanes], as_argument(vectors), out))
        _curve(self.is_true[lanes], self.weight[lanes], self.scratch, *by_class)
        return out

    def diagonal(self, curvature: Floats, lanes: slice = slice(None)) -> Floats:
        probability = self._by_class(curvature[lanes])
        diagonal = (1 - np.eye(probability.shape[1])) @ probability
        diagonal *= probability
        diagonal *= self.weight[lanes, None]
        return diagonal.reshape(len(diagonal), -1)

    def common(self, curvature: Floats, lanes: slice = slice(None)) -> Floats:
        common = self._by_class(curvature[lanes]) * np.sqrt(self.weight[lanes, None])
        return common.reshape(len(common), -1)

    def confine(self, dual: Floats) -> None:
        wrong, weight = self._by_class(dual), self.weight[:, None]
        np.minimum(wrong, 0.0, out=wrong)
        wrong *= ~self.is_true
        missed = -wrong.sum(axis=1, keepdims=True)
        wrong += self.is_true * missed
        if (missed > weight).any():
            wrong *= weight / np.maximum(np.maximum(missed, weight), 1e-300)

    def dual_value(self, dual: Floats, scale: Floats, busy: Mask) -> Floats:
        out = np.zeros(len(dual))
        _entropy(self.is_true, self.weight, self._by_class(dual), scale, busy, out)
        return out

    def room(self, dual: Floats) -> Floats:
        shares = self._by_class(dual) / np.maximum(self.weight, 1e-300)[:, None]
        return np.maximum(self.is_true - shares, 0.0).reshape(dual.shape)

    def reach(self, dual: Floats) -> Floats:
        missed = (self._by_class(dual) * self.is_true).sum(axis=1) / np.maximum(self.weight, 1e-300)
        return 1 / missed.max(axis=1, initial=1.0)

    def _by_class(self, vectors: Floats) -> Floats:
        return vectors.reshape(len(vectors), -1, self.weight.shape[1])


@kernel
def _derive(
    is_true: Mask,
    weight: Floats,
    scratch: Floats,
    length: Floats,
    busy: Mask,
    by_class: tuple[Floats, ...],
    value: Floats,
) -> None:
    f, change, residual, probability = by_class
    top, own, rivals, (n_classes, n_rows) = scratch[0], scratch[1], scratch[2], f.shape[1:]
    for lane in range(len(f)):
        if busy[lane]:
            total, t, p = 0.0, length[lane], probability[lane]
            for i in range(n_rows):
                top[i], own[i], rivals[i] = -np.inf, 0.0, 0.0
            for k in range(n_classes):
                for i in range(n_rows):
                    at = p[k, i] = f[lane, k, i] + t * change[lane, k, i]
                    top[i] = at if at > top[i] else top[i]
                    own[i] += at if is_true[lane, k, i] else 0.0
            for k in range(n_classes):
                for i in range(n_rows):
                    odds = p[k, i] = _odds(top[i] - p[k, i])
                    rivals[i] += 0.0 if is_true[lane, k, i] else odds
            for i in range(n_rows):
                lag = top[i] - own[i]
                odds = _odds(lag)
                total += weight[lane, i] * (log_sum(1.0, rivals[i] + (odds - 1.0)) + lag)
                own[i] = 1.0 / (rivals[i] + odds)
            for k in range(n_classes):
                for i in range(n_rows):
                    pull = rivals[i] if is_true[lane, k, i] else -p[k, i]
                    residual[lane, k, i], p[k, i] = (
                        weight[lane, i] * pull * own[i],
                        p[k, i] * own[i],
                    )
            value[lane] = total


@callee
def _odds(lag: float) -> float:
    return exp_negative(lag if lag < 300.0 else 300.0)


@kernel
def _curve(
    is_true: Mask, weight: Floats, scratch: Floats, probability: Floats, change: Floats, out: Floats
) -> None:
    own, mean, (n_classes, n_rows) = scratch[0], scratch[1], out.shape[1:]
    for m in range(len(out)):
        lane = m % len(weight)
        for i in range(n_rows):
            own[i] = mean[i] = 0.0
        for k in range(n_classes):
            for i in range(n_rows):
                own[i] += change[m, k, i] if is_true[lane, k, i] else 0.0
        for k in range(n_classes):
            for i in range(n_rows):
                lead = out[m, k, i] = change[m, k, i] - own[i]
                mean[i] += probability[lane, k, i] * lead
        for k in range(n_classes):
            for i in range(n_rows):
                out[m, k, i] = (out[m, k, i] - mean[i]) * probability[lane, k, i] * weight[lane, i]


@kernel
def _entropy(
    is_true: Mask, weight: Floats, dual: Floats, scale: Floats, busy: Mask, out: Floats
) -> None:
    """The true class has the probability 1 − θ / w, and each other −θ / w."""
    for lane in range(len(dual)):
        for k in range(dual.shape[1] if busy[lane] else 0):
            total, s = 0.0, scale[lane]
            for i in range(dual.shape[2]):
                base, rest = (
                    1.0 * is_true[lane, k, i],
                    -s * dual[lane, k, i] / (weight[lane, i] + 1e-300),
                )
                rest = rest if rest > -base else -base
                total -= weight[lane, i] * (base + rest) * log_sum(base, rest)
            out[lane] += total
