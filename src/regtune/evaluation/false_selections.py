"""Shah and Samworth's bound on the false selections of complementary halves.

A useless column that a half selects with probability θ passes a threshold with a probability of at
most C θ². If each half selects q of p like columns, θ is q / p, and the sum is the usual C q² / p.
Columns in larger units enter sooner, so here each has a θ of its own.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from regtune.common.arrays import Floats

#: Halves select as many columns as this threshold allows. In simulations, aiming at 0.6 or 0.85
#: found fewer of the true ones.
_AIMED_THRESHOLD = 0.75


@dataclass(frozen=True)
class Bound:
    #: The standard deviation of each competing column, over its penalty's weight.
    scales: Floats
    n_pairs: int
    allowed: float

    def threshold(self, q: float) -> float:
        """The lowest that keeps the bound, if halves select q columns; or infinity."""
        chances = self.chances(q)
        for count in range(self.n_pairs + 1, 2 * self.n_pairs + 1):
            if chance_of_passing(chances, count, self.n_pairs).sum() <= self.allowed:
                return count / (2 * self.n_pairs)
        return np.inf

    def best_size(self, most: int) -> int:
        """How many columns a half should select: from 1 to `most`."""
        count = int(np.ceil(_AIMED_THRESHOLD * 2 * self.n_pairs))

        def is_too_many(q: int) -> bool:
            passing = chance_of_passing(self.chances(q), count, self.n_pairs)
            return bool(passing.sum() > self.allowed)

        return max(bisect_left(range(1, most + 1), True, key=is_too_many), 1)

    def chances(self, q: float) -> Floats:
        """Each θ if y is noise: that of a normal correlation beyond the level that q exceed."""
        levels = np.log(self.scales)
        if np.ptp(levels) == 0 or not 0 < q < len(levels):
            return np.full(len(levels), q / len(levels))

        def beyond(level: float) -> Floats:
            return np.asarray(special.erfc(np.exp(np.minimum(level - levels, 4))))

        ends = levels.min() - 30, levels.max() + 4
        return beyond(optimize.brentq(lambda level: beyond(level).sum() - q, *ends))


def chance_of_passing(chances: Floats, count: int, n_pairs: int) -> Floats:
    """At most, that `count` or more halves select a column; `count` exceeds `n_pairs`."""
    threshold = count / (2 * n_pairs)
    step = 1 / (2 * n_pairs)
    squares = chances**2
    # Markov's inequality, on the share of pairs in which both halves select the column.
    factors = np.full(len(chances), 1 / (2 * threshold - 1))
    if count > n_pairs + 1:  # A sharper one, if that share has one mode.
        least = 0.5 + np.minimum(squares, step + 0.75 * squares)
        factors[(squares <= 1 / 3) & (threshold > least)] = (
            0.5 / (2 * threshold - 1 - step)
            if threshold <= 0.75
            else 4 * (1 - threshold + step) / (1 + 2 * step)
        )
    return np.minimum(factors * squares, 1.0)
