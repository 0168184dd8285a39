"""Shah and Samworth's bound on the false selections of complementary halves.

Each half selects q of p columns on average. A column that is selected no more often than q / p
passes a threshold with a probability of at most C (q / p)², so at most C q² / p of them are
expected to. C assumes that the share of pairs in which both halves select it has one mode.
"""

import numpy as np

from regtune.arrays import Floats

#: Halves select as many columns as this threshold allows. In simulations, aiming at 0.6 or 0.85
#: found fewer of the true ones.
_AIMED_THRESHOLD = 0.75


def tail_factors(n_pairs: int, share: float) -> tuple[Floats, Floats]:
    """The frequencies above ½ that the halves can give, and C at each. `share` is q / p."""
    step, thresholds = 1 / (2 * n_pairs), np.arange(n_pairs + 1, 2 * n_pairs + 1) / (2 * n_pairs)
    # Markov's inequality gives Meinshausen and Bühlmann's factor, which assumes no shape.
    factors = 1 / (2 * thresholds - 1)
    if share <= 3**-0.5:
        applies = thresholds > 0.5 + min(share**2, step + 0.75 * share**2)
        applies[0] = False
        high = thresholds[applies]
        factors[applies] = np.where(
            high <= 0.75, 0.5 / (2 * high - 1 - step), 4 * (1 - high + step) / (1 + 2 * step)
        )
    return thresholds, factors


def lowest_threshold(q: float, p: int, n_pairs: int, allowed: float) -> float:
    """The lowest that keeps the bound within `allowed`, or infinity."""
    thresholds, factors = tail_factors(n_pairs, q / p)
    return float(thresholds[factors * q**2 / p <= allowed].min(initial=np.inf))


def columns_per_half(p: int, n_pairs: int, allowed: float) -> int:
    thresholds, factors = tail_factors(n_pairs, 0.0)
    factor = factors[np.searchsorted(thresholds, _AIMED_THRESHOLD)]
    return max(int(min(np.sqrt(allowed * p / factor), p / 2)), 1)
