"""The multinomial loss, log Σₖ exp(fₖ) − f_y.

A dual point is θ = w (Y − q), where Y marks the true class and q is a probability vector for each
row; a curvature is stored as such probabilities. Working from those of the wrong classes keeps
their digits when the true one nears 1.
"""

import numpy as np

from regtune.arrays import Floats, Mask
from regtune.families.family import Family, Loss
from regtune.families.logistic import Logistic


class Multinomial(Family):
    default_scoring = "neg_log_loss"
    has_probabilities = has_asymptote = couples_outputs = True

    def loss(self, y: Floats, weight: Floats) -> Loss:
        """Two classes come as one column."""
        return (Logistic().loss if y.shape == weight.shape else _MultinomialLoss)(y, weight)


class _MultinomialLoss(Loss):
    def __init__(self, y: Floats, weight: Floats) -> None:
        super().__init__(y, weight)
        self.is_true = self._by_class(y).clip(0)
        self.is_wrong = 1 - self.is_true

    def best_constant(self) -> Floats:
        logits = np.log(np.vecdot(self.is_true, self.weight[:, None]))
        return logits - logits.mean(axis=1, keepdims=True)

    def evaluate(self, f: Floats) -> None:
        scores = self._by_class(f)
        scores = scores - scores.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(scores, -300.0))
        wrong, own = odds * self.is_wrong, _over_classes(scores, self.is_true)
        rivals, own_odds = wrong.sum(axis=1), np.exp(np.maximum(own, -300.0))
        self.value = np.vecdot(self.weight, np.log1p(rivals + (own_odds - 1)) - own)
        share = 1 / (rivals + own_odds)[:, None]
        np.multiply(odds, share, out=self._by_class(self.curvature))
        self._store_dual(wrong * share, self.residual)

    def curve(self, curvature: Floats, vectors: Floats, lanes: slice = slice(None)) -> Floats:
        probability, change = self._by_class(curvature[lanes]), self._by_class(vectors)
        change = change - _over_classes(change, self.is_true[lanes])[:, None]
        change -= _over_classes(probability, change)[:, None]
        change *= probability
        change *= self.weight[lanes, None]
        return change.reshape(vectors.shape)

    def diagonal(self, curvature: Floats, lanes: slice = slice(None)) -> Floats:
        probability = self._by_class(curvature[lanes])
        others = (1 - np.eye(probability.shape[1])) @ probability
        return (self.weight[lanes, None] * probability * others).reshape(len(others), -1)

    def common(self, curvature: Floats, lanes: slice = slice(None)) -> Floats:
        common = self._by_class(curvature[lanes]) * np.sqrt(self.weight[lanes, None])
        return common.reshape(len(common), -1)

    def confine(self, dual: Floats) -> None:
        wrong = np.maximum(self._wrong(dual), 0.0)
        wrong /= np.maximum(wrong.sum(axis=1, keepdims=True), 1.0)
        self._store_dual(wrong, dual)

    def dual_value(self, dual: Floats, scale: Floats, busy: Mask) -> Floats:
        wrong = scale[:, None, None] * self._wrong(dual)
        missed = np.minimum(wrong.sum(axis=1), 1 - 1e-16)
        entropy = _over_classes(wrong, np.log(np.maximum(wrong, 1e-300)))
        return -np.vecdot(self.weight, entropy + (1 - missed) * np.log1p(-missed))

    def room(self, dual: Floats) -> Floats:
        wrong = self._wrong(dual)
        right = np.maximum(1 - wrong.sum(axis=1, keepdims=True), 0.0)
        return (wrong + self.is_true * right).reshape(dual.shape)

    def reach(self, dual: Floats) -> Floats:
        return 1 / self._wrong(dual).sum(axis=1).max(axis=1, initial=1.0)

    def _by_class(self, vectors: Floats) -> Floats:
        return vectors.reshape(len(vectors), -1, self.weight.shape[1])

    def _wrong(self, dual: Floats) -> Floats:
        wrong = self._by_class(dual) * self.is_wrong
        wrong *= -1 / np.maximum(self.weight, 1e-300)[:, None]
        return wrong

    def _store_dual(self, wrong: Floats, out: Floats) -> None:
        shares = self.is_true * wrong.sum(axis=1, keepdims=True) - wrong
        np.multiply(shares, self.weight[:, None], out=self._by_class(out))


def _over_classes(a: Floats, b: Floats) -> Floats:
    return np.einsum("lki,lki->li", a, b)
