"""The line search: a length t ≤ 1 that nearly minimizes φ(t), the objective along a step.

It looks for a root of φ′, which unlike φ keeps its digits near the optimum, by Newton's method
safeguarded with bisection. It ends on the curvature condition of Wolfe, |φ′(t)| ≤ c |φ′(0)|.
"""

from typing import NamedTuple, Protocol

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.penalties.penalty import Chord

_MAX_TRIALS = 60
#: A trial that leaves this share of a positive slope is creeping down the side of an exponential,
#: where Newton's method gains only a factor of e a step.
_CREEPING = 0.3


class Line(Protocol):
    """The loss along a step from the current iterate, in each lane."""

    initial_slope: Floats

    def slope(self, length: Floats, lanes: Mask) -> Floats:
        """At a trial length, in these lanes. The others stay at their latest trial."""

    def curvature(self) -> Floats:
        """The second derivative at the latest trial."""

    def accept(self, length: Floats) -> None:
        """Make the latest trial the iterate."""

    def largest_change(self) -> Floats:
        """Of any row's f, over the whole step."""


class Search(NamedTuple):
    length: Floats
    #: −φ′(0), which is what a whole step would gain to first order.
    predicted_gain: Floats


def search_line(
    line: Line, penalty: Chord, lanes: Mask, noise: Floats | float, wolfe: float
) -> Search:
    """A slope within the `noise` counts as 0. Lanes that would go uphill stay where they are."""
    initial = line.initial_slope + penalty.slope
    flat = wolfe * np.abs(initial) + noise
    searching = lanes & (initial < noise)
    length = searching * 1.0
    low = np.zeros(len(length))
    high = np.ones(len(length))
    earlier = np.full(len(length), np.inf)
    for trial in range(1, _MAX_TRIALS + 1):
        slope = line.slope(length, searching) + penalty.slope + length * penalty.curvature
        searching &= ~((slope <= noise) & ((length == 1.0) | (slope >= -flat)))
        if not searching.any():
            break
        curvature = line.curvature() + penalty.curvature
        # A small overshoot is fine only if the minimum is near, not far back across a plateau.
        searching &= ~((slope > 0) & (slope <= np.minimum(flat, wolfe * length * curvature)))
        if trial == _MAX_TRIALS or not searching.any():
            break

        low = np.where(slope < 0, length, low)
        high = np.where(slope < 0, high, length)
        newton = length - slope / curvature
        is_creeping = (earlier > 0) & (slope > _CREEPING * earlier)
        is_trusted = (low < newton) & (newton < high) & ~is_creeping
        # A step may be too long by many orders of magnitude, so the bisection is geometric.
        middle = np.where(low > 0, np.sqrt(low * high), high / 4.0 ** ((trial + 1) // 2))
        length = np.where(searching, np.where(is_trusted, newton, middle), length)
        earlier = slope
    line.accept(length)
    return Search(length, -initial)
