"""The features of a term, chosen so that a ridge on them is a prior that favours smooth functions.

A ridge on *ramps*, each of which rises from one knot to the next, penalizes differences: the prior
is a random walk. Its principal components, the *harmonics*, give the same fit. They fall in size,
so the last may be dropped, and letting them fall faster makes the prior smoother.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats
from regtune.data.spread import INDICATOR_SCALE
from regtune.tables.terms.axes import Axis, Knots
from regtune.tables.terms.term import FactoredTerm

#: The walk runs along the ranks, and for this share along the values, so that it can follow a tail.
_BY_VALUE = 0.15
#: Harmonic k has a size of about 1 / k to this power. 1 is a random walk, and 2 a cubic spline.
_DECAY = 1.3


class Functions(NamedTuple):
    """Functions on an axis with a mean of 0, as columns, and the prior size of each."""

    values: Floats
    sizes: Floats

    def term(self, axis: Axis) -> FactoredTerm:
        return FactoredTerm((axis,), (self.values * self.sizes,))


def line(axis: Knots, shares: Floats) -> Functions:
    centred = np.array(axis.knots) - shares @ axis.knots
    centred /= np.abs(centred).max()  # Its square must not overflow.
    return Functions(centred[:, None] / np.sqrt(shares @ centred**2), np.ones(1))


def ramps(axis: Axis, shares: Floats) -> Functions:
    """With coefficients of one sign, their sum is monotone."""
    steps = np.full(len(axis) - 1, 1 / (len(axis) - 1))
    if isinstance(axis, Knots):
        steps += _BY_VALUE * (np.diff(axis.knots) / np.ptp(axis.knots) - steps)
    rising = np.tri(len(axis), len(axis) - 1, -1)
    return Functions(rising - shares @ rising, np.sqrt(steps))


def indicators(shares: Floats) -> Functions:
    """All have one size, so a level is shrunk by how rare it is."""
    count = len(shares) if len(shares) > 2 else 1
    return Functions((np.eye(len(shares)) - shares)[:, :count] / INDICATOR_SCALE, np.ones(count))


def harmonics(axis: Axis, shares: Floats) -> Functions:
    """Each has a variance of 1, and the largest comes first."""
    walk = ramps(axis, shares).term(axis).factors[0]
    _, sizes, directions = np.linalg.svd(np.sqrt(shares)[:, None] * walk, full_matrices=False)
    return Functions(walk @ directions.T / sizes, (sizes / sizes[0]) ** _DECAY)


def smooth(axis: Axis, shares: Floats) -> Functions:
    """The harmonics, or the indicators of levels that have no order to be smooth along."""
    return harmonics(axis, shares) if axis.is_ordered else indicators(shares)


def product(axes: tuple[Axis, Axis], first: Functions, second: Functions) -> FactoredTerm:
    """Each of the one times each of the other. As both are centred, it adds no main effect."""
    sizes = np.outer(first.sizes, second.sizes)
    i, j = np.unravel_index(np.argsort(-sizes, axis=None, kind="stable"), sizes.shape)
    return FactoredTerm(axes, (first.values[:, i] * sizes[i, j], second.values[:, j]))
