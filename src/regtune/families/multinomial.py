"""The multinomial loss, log Σₖ exp(fₖ) − f_y.

A row's Hessian is w (diag(p) − p pᵀ) for its probabilities p. A dual point is θ = w (Y − q), where
Y marks the true class and q is a probability vector for each row. Working from the wrong classes
keeps the digits when the true one's probability nears 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Mask, as_argument
from regtune.families.family import Derivatives, Evaluation, Family, Loss
from regtune.families.hessian import Hessian
from regtune.families.logistic import Logistic
from regtune.kernels.compiler import callee, kernel
from regtune.kernels.elementary import exp_negative, log_sum

#: A logit counts as at most this far below the row's largest, so that products do not underflow.
_LONGEST_LAG = 300.0


class Multinomial(Family):
    default_scoring = "neg_log_loss"
    has_probabilities = True
    has_asymptote = True
    couples_outputs = True
    ratio = "odds ratio"

    def loss(self, y: Floats, weight: Floats) -> Loss:
        if y.shape == weight.shape:  # Two classes come as one column.
            return Logistic().loss(y, weight)
        return _MultinomialLoss(self, y, weight)


@dataclass(frozen=True, eq=False)
class _SoftmaxHessian(Hessian):
    """Its `entries` are the probabilities."""

    is_true: Mask  # (lanes, classes, rows)
    weight: Floats

    def times(self, vectors: Floats) -> Floats:
        out = np.empty(vectors.shape)
        n_rows = self.weight.shape[1]
        _multiply(
            self.is_true,
            self.weight,
            _by_class(self.entries, n_rows),
            _by_class(as_argument(vectors), n_rows),
            np.empty(n_rows),
            np.empty(n_rows),
            _by_class(out, n_rows),
        )
        return out

    def diagonal(self) -> Floats:
        probability = _by_class(self.entries, self.weight.shape[1])
        diagonal = (1 - np.eye(probability.shape[1])) @ probability
        diagonal *= probability
        diagonal *= self.weight[:, None]
        return diagonal.reshape(self.entries.shape)

    def coupling(self) -> Floats:
        probability = _by_class(self.entries, self.weight.shape[1])
        return (probability * np.sqrt(self.weight[:, None])).reshape(self.entries.shape)


class _Scratch(NamedTuple):
    """For each row."""

    largest_logit: Floats
    true_logit: Floats
    wrong_odds: Floats
    normalizer: Floats


class _MultinomialLoss(Loss):
    def __init__(self, family: Family, y: Floats, weight: Floats) -> None:
        super().__init__(family, y, weight)
        self.n_rows = weight.shape[1]
        self.is_true = _by_class(y, self.n_rows) > 0

    def best_constant(self) -> Floats:
        logits = np.log(np.vecdot(self.is_true, self.weight[:, None]))
        return logits - logits.mean(axis=1, keepdims=True)

    def evaluate(self, point: Evaluation, lanes: Mask) -> None:
        gradient = _by_class(point.gradient, self.n_rows)
        probability = _by_class(point.hessian.entries, self.n_rows)
        out = Derivatives(point.value, gradient, probability)
        scratch = _Scratch(*np.empty((len(_Scratch._fields), self.n_rows)))
        _evaluate(self.is_true, self.weight, _by_class(point.f, self.n_rows), lanes, scratch, out)

    def new_hessian(self) -> Hessian:
        return self._hessian_at(np.empty(self.y.shape))

    def conjugate(self, dual: Floats, scale: Floats, point: Evaluation, lanes: Mask) -> Floats:
        out = np.zeros(len(dual))
        theta = _by_class(dual, self.n_rows)
        _negative_entropy(self.is_true, self.weight, theta, scale, lanes, out)
        return out

    def project(self, dual: Floats, point: Evaluation) -> None:
        theta = _by_class(dual, self.n_rows)
        weight = self.weight[:, None]
        np.minimum(theta, 0.0, out=theta)
        theta *= ~self.is_true
        wrong = -theta.sum(axis=1, keepdims=True)
        theta += self.is_true * wrong
        if (wrong > weight).any():
            theta *= weight / np.maximum(np.maximum(wrong, weight), 1e-300)

    def feasible_scale(self, dual: Floats) -> Floats:
        wrong = (_by_class(dual, self.n_rows) * self.is_true).sum(axis=1)
        return 1 / (wrong / np.maximum(self.weight, 1e-300)).max(axis=1, initial=1.0)

    def dual_metric(self, dual: Floats) -> Hessian:
        shares = _by_class(dual, self.n_rows) / np.maximum(self.weight, 1e-300)[:, None]
        return self._hessian_at(np.maximum(self.is_true - shares, 0.0).reshape(dual.shape))

    def _hessian_at(self, probability: Floats) -> Hessian:
        return _SoftmaxHessian(probability, self.total_weight, self.is_true, self.weight)


def _by_class(vectors: Floats, n_rows: int) -> Floats:
    """A view, as (lanes, classes, rows)."""
    return vectors.reshape(len(vectors), -1, n_rows)


@kernel
def _evaluate(
    is_true: Mask, weight: Floats, f: Floats, lanes: Mask, scratch: _Scratch, out: Derivatives
) -> None:
    n_lanes, n_classes, n_rows = f.shape
    largest_logit, true_logit, wrong_odds, normalizer = scratch
    for lane in range(n_lanes):
        if not lanes[lane]:
            continue
        for i in range(n_rows):
            largest_logit[i] = -np.inf
            true_logit[i] = wrong_odds[i] = 0.0
        for k in range(n_classes):
            for i in range(n_rows):
                logit = f[lane, k, i]
                largest_logit[i] = logit if logit > largest_logit[i] else largest_logit[i]
                true_logit[i] += logit if is_true[lane, k, i] else 0.0
        for k in range(n_classes):
            for i in range(n_rows):
                odds = _odds(largest_logit[i] - f[lane, k, i])
                out.hessian[lane, k, i] = odds
                wrong_odds[i] += 0.0 if is_true[lane, k, i] else odds

        total = 0.0
        for i in range(n_rows):
            lag = largest_logit[i] - true_logit[i]
            odds = _odds(lag)
            total += weight[lane, i] * (log_sum(1.0, wrong_odds[i] + (odds - 1.0)) + lag)
            normalizer[i] = 1.0 / (wrong_odds[i] + odds)
        out.value[lane] = total
        for k in range(n_classes):
            for i in range(n_rows):
                odds = out.hessian[lane, k, i]
                excess = -wrong_odds[i] if is_true[lane, k, i] else odds
                out.gradient[lane, k, i] = weight[lane, i] * excess * normalizer[i]
                out.hessian[lane, k, i] = odds * normalizer[i]


@callee
def _odds(lag: float) -> float:
    return exp_negative(lag if lag < _LONGEST_LAG else _LONGEST_LAG)


@kernel
def _multiply(
    is_true: Mask,
    weight: Floats,
    probability: Floats,
    vectors: Floats,
    true_entry: Floats,
    mean: Floats,
    out: Floats,
) -> None:
    """H v = w p (v − p · v), with v measured from its entry for the true class."""
    n_vectors, n_classes, n_rows = out.shape
    for m in range(n_vectors):
        lane = m % len(weight)
        for i in range(n_rows):
            true_entry[i] = mean[i] = 0.0
        for k in range(n_classes):
            for i in range(n_rows):
                true_entry[i] += vectors[m, k, i] if is_true[lane, k, i] else 0.0
        for k in range(n_classes):
            for i in range(n_rows):
                out[m, k, i] = vectors[m, k, i] - true_entry[i]
                mean[i] += probability[lane, k, i] * out[m, k, i]
        for k in range(n_classes):
            for i in range(n_rows):
                out[m, k, i] = (out[m, k, i] - mean[i]) * probability[lane, k, i] * weight[lane, i]


@kernel
def _negative_entropy(
    is_true: Mask, weight: Floats, dual: Floats, scale: Floats, lanes: Mask, out: Floats
) -> None:
    """The true class has the probability 1 − θ / w, and each other −θ / w."""
    n_lanes, n_classes, n_rows = dual.shape
    for lane in range(n_lanes):
        if not lanes[lane]:
            continue
        factor = scale[lane]
        for k in range(n_classes):
            total = 0.0
            for i in range(n_rows):
                base = 1.0 * is_true[lane, k, i]
                rest = -factor * dual[lane, k, i] / (weight[lane, i] + 1e-300)
                rest = rest if rest > -base else -base
                total += weight[lane, i] * (base + rest) * log_sum(base, rest)
            out[lane] += total
