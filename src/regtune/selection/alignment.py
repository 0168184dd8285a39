"""Estimating how the best strength grows with the sample size: λ ∝ nᵞ."""

import numpy as np
from scipy.interpolate import CubicSpline

from regtune.common.arrays import Floats
from regtune.selection.rules import best_index

_EXPONENTS = np.linspace(-1.0, 2.0, 121)
_N_LATTICE = 3001
_STRIDE = 10
_N_RESAMPLES = 200


def estimate_exponent(
    strengths: Floats, sizes: Floats, tables: list[Floats], seed: int
) -> tuple[float, tuple[float, float]]:
    """γ and a 95% bootstrap interval, from (fractions, grid) strengths and their split scores.

    Curves are aligned when one value of λ / nᵞ is best for all of them, so γ is chosen to maximize
    the peak of their sum. Matching whole shapes would instead follow the underfitting flank, which
    moves with n even where the best λ stays put.
    """
    scores = np.array([table[: min(map(len, tables))] for table in tables])
    usable = (strengths > 0).all(axis=0) & np.isfinite(scores).all(axis=(0, 1))
    usable[1:] &= np.diff(strengths[0]) < 0
    if usable.sum() < 3 or np.ptp(sizes) == 0:
        return np.nan, (np.nan, np.nan)
    levels = -np.log(strengths[:, usable])
    scores = scores[:, :, usable]
    n_splits = scores.shape[1]
    counts = np.random.default_rng(seed).multinomial(
        n_splits, np.full(n_splits, 1 / n_splits), _N_RESAMPLES
    )
    curves = np.vstack([np.ones(n_splits), counts]) @ scores / n_splits

    # Each curve is read once on a fine lattice, so that a shift is only a change of index.
    lattice, spacing = np.linspace(levels.min(), levels.max(), _N_LATTICE, retstep=True)
    readings = [
        CubicSpline(level, np.eye(len(level)))(np.clip(lattice, level[0], level[-1])) @ curve.T
        for level, curve in zip(levels, curves, strict=True)
    ]
    log_sizes = np.log(sizes) - np.log(sizes).mean()
    positions = np.arange(0, _N_LATTICE, _STRIDE)
    peaks = np.empty((len(_EXPONENTS), 1 + _N_RESAMPLES))
    for k, exponent in enumerate(_EXPONENTS):
        shifts = np.round(exponent * log_sizes / spacing).astype(int)
        pairs = zip(readings, shifts, strict=True)
        aligned = [reading.take(positions - shift, 0, mode="clip") for reading, shift in pairs]
        peaks[k] = np.max(sum(aligned), axis=0)

    # Where the curves cannot tell several exponents apart, the interval must cover them all.
    rounding = 1e-9 * np.ptp(curves, axis=(0, 2)) + 1e-13 * np.abs(peaks).max(axis=0)
    tied = peaks >= peaks.max(axis=0) - rounding
    lowest = _EXPONENTS[tied.argmax(axis=0)]
    highest = _EXPONENTS[::-1][tied[::-1].argmax(axis=0)]
    estimate = float(lowest[0] + highest[0]) / 2
    if n_splits == 1:  # Every resample is the same.
        return estimate, (np.nan, np.nan)
    low = np.quantile(lowest[1:], 0.025)
    high = np.quantile(highest[1:], 0.975)
    return estimate, (min(float(low), estimate), max(float(high), estimate))


def is_identified(strengths: Floats, mean: Floats, margins: Floats) -> bool:
    """Whether the values within their margin of the best avoid both ends, within a decade."""
    near = mean >= mean[best_index(mean)] - margins
    if not near.any() or near[0] or near[-1]:
        return False
    return bool(strengths[near].max() < 10 * strengths[near].min())
