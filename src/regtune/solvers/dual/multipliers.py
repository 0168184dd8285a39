"""The method of multipliers, for the dual constraint xᵀθ = 0 of an unpenalized column.

The column gets a ridge about a *centre*, so that β = centre + Xᵀθ / ridge. The centre is the
constraint's multiplier, and moves until the column's correlation with θ vanishes.
"""

import numpy as np

from regtune.common.arrays import Floats, quotient

_MAX_ACCELERATION = 1e6


class Multipliers:
    def __init__(self, inverse_ridge: Floats, column_sizes: Floats, correlation: Floats) -> None:
        self.inverse_ridge = inverse_ridge
        self.column_sizes = column_sizes
        self.correlation = correlation
        self.acceleration = np.ones(column_sizes.shape)
        self.max_acceleration = np.full(column_sizes.shape, _MAX_ACCELERATION)
        #: How far the centres have moved the predictions, since the caller last set it to 0.
        self.drift = 0.0

    def step(self, moved: Floats, damping: Floats | float = 1.0) -> Floats:
        """Of the centres, after a change of θ that moved the coefficients so."""
        change = quotient(moved, self.inverse_ridge)
        before = self.correlation
        self.correlation = before + change
        # While θ does not respond, as at a tiny C, the steps double. Each overshoot lowers the
        # limit, so that they end as the plain ones, which converge.
        has_overshot = (before * self.correlation < 0) & (self.acceleration > 1)
        self.max_acceleration[has_overshot] = self.acceleration[has_overshot] / 2
        is_sluggish = np.abs(change) < 0.5 * damping * np.abs(self.correlation)
        self.acceleration *= np.where(is_sluggish, 2, 0.25)
        self.acceleration = self.acceleration.clip(1, self.max_acceleration)
        step = damping * self.acceleration * self.inverse_ridge * self.correlation
        self.drift += float(np.vecdot(np.abs(step), self.column_sizes).max())
        return step

    def infeasibility(self) -> Floats:
        """About what removing the correlations adds to the gap, per unit of distance to a kink."""
        return (np.abs(self.correlation) / self.column_sizes).sum(axis=1)
