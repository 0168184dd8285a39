"""Score tests of the terms that a model lacks, from its residuals alone.

A feature x of prior variance τ has the score z = xᵀr, whose variance is v without the term. If the
features are taken as independent, the term's log Bayes factor is

    ½ Σ (z² / v · s / (1 + s) − log(1 + s)),

where s = τ v / φ² is a feature's ratio of signal to noise. A term is judged at its best τ.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.tables.search.working import Working, count_free

#: The ratios of signal to noise that are tried, for a feature of variance 1.
_SIGNALS = np.logspace(-1, 5, 13)
#: So much of the modelled variance is added, or a few small residuals that agree would count.
_MODELLED_SHARE = 0.1
#: The log of the posterior odds that a term needs.
_LEAST_EVIDENCE = 1.5


def discoveries(evidence: Floats, n_before: int) -> Indices:
    """Return the terms to add, the best first, where `n_before` of their kind are in already.

    If k of m terms are real, the prior odds of each are about k / m. So, as in the step-up test of
    Benjamini and Hochberg, the bar falls as more are found.

    >>> discoveries(np.array([0.0, 9.0, 2.0, 0.5]), n_before=0).tolist()
    [1]
    """
    order = np.argsort(-evidence, kind="stable")
    counts = n_before + 1 + np.arange(len(order))
    bars = _LEAST_EVIDENCE + np.log((n_before + len(order)) / counts)
    return order[: np.flatnonzero(evidence[order] > bars).max(initial=-1) + 1]


class Support(NamedTuple):
    """For each term, its log Bayes factor, and the τ / φ at which it has that."""

    evidence: Floats
    ratio: Floats


class Residuals:
    def __init__(self, working: Working, dispersion: float) -> None:
        self._residuals = working.residuals
        self._dispersion = dispersion
        self._n_free = count_free(len(working.residuals))
        # As in a sandwich estimator, which allows for outliers and uneven noise.
        own = np.square(working.residuals).sum(axis=0) / self._n_free
        self._variances = own + _MODELLED_SHARE * dispersion * working.weights

    def support_of(self, features: Floats) -> Support:
        """Of one term, whose features are (features, rows)."""
        squares = np.square(features @ self._residuals.T).sum(axis=1)
        return self._support(squares, np.square(features) @ self._variances, np.zeros(1, np.intp))

    def support_of_pairs(self, blocks: Sequence[Floats]) -> Support:
        """Of the products of each block's features with each other's, as (blocks, blocks)."""
        features = np.concatenate(blocks, dtype=np.float32)
        unit = np.sqrt(self._variances.mean())  # Single precision has a short range.
        scaled = (self._residuals / unit).astype(np.float32)
        squares = sum(np.square((features * each) @ features.T, dtype=float) for each in scaled)
        np.square(features, out=features)
        features *= (np.sqrt(self._variances) / unit).astype(np.float32)
        variances = (features @ features.T).astype(float)
        starts = np.cumsum([0, *map(len, blocks[:-1])])
        return self._support(squares * unit**2, variances * unit**2, starts)

    def _support(self, squares: Floats, variances: Floats, starts: Indices) -> Support:
        statistics = np.divide(squares, variances, np.zeros(squares.shape), where=variances > 0)
        priors = _SIGNALS / self._variances.sum()
        evidence = []
        for prior in priors:
            signal = prior * variances
            factors = (statistics * signal / (1 + signal) - self._n_free * np.log1p(signal)) / 2
            for axis in range(factors.ndim):
                factors = np.add.reduceat(factors, starts, axis)
            evidence.append(factors)
        return Support(np.max(evidence, 0), self._dispersion * priors[np.argmax(evidence, 0)])
