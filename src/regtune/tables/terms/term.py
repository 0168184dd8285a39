"""One curve or pair, as a block of features."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from regtune.common.arrays import Floats
from regtune.tables.terms.axes import Axis, Hats, Knots

#: Between the names of a pair's columns.
TIMES = " × "
HatsOf = Callable[[Axis], Hats]


@dataclass(frozen=True, eq=False)
class Term:
    axes: tuple[Axis, ...]

    @property
    def name(self) -> str:
        return TIMES.join(axis.name for axis in self.axes)

    @property
    def width(self) -> int:
        """The number of its features."""
        raise NotImplementedError

    @property
    def n_stored(self) -> int:
        """The most of them that are not 0 in one row."""
        return self.width

    def features(self, hats_of: HatsOf) -> Any:
        raise NotImplementedError

    def table(self, coef: Floats) -> Floats:
        """From (features, outputs) coefficients, its value at each knot or level of each axis."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class FactoredTerm(Term):
    """Feature k is the product, over the axes, of the functions in column k of their `factors`."""

    #: For each axis, the values of some functions at its knots or levels.
    factors: tuple[Floats, ...]

    @property
    def width(self) -> int:
        return self.factors[0].shape[1]

    def features(self, hats_of: HatsOf) -> Floats:
        pairs = zip(self.axes, self.factors, strict=True)
        return reduce(operator.imul, (hats_of(axis).matrix() @ factor for axis, factor in pairs))

    def table(self, coef: Floats) -> Floats:
        if len(self.factors) == 1:
            return self.factors[0] @ coef
        return np.einsum("ik,jk,ko->ijo", *self.factors, coef)

    def times(self, scale: Floats | float) -> Self:
        """Under a penalty, a feature that is k times as large is shrunk k times less."""
        first, *others = self.factors
        return replace(self, factors=(first * scale, *others))

    def take(self, features: Any) -> Self:
        return replace(self, factors=tuple(factor[:, features] for factor in self.factors))

    @classmethod
    def joined(cls, terms: Sequence[Self]) -> Self:
        """Of terms on the same axes."""
        factors = zip(*(term.factors for term in terms), strict=True)
        return cls(terms[0].axes, tuple(map(np.hstack, factors)))

    def banded(self) -> "BandedTerm":
        """With the same prior variance in the mean over its cells, but none of the smoothing."""
        variances = np.prod([np.square(factor).mean(axis=0) for factor in self.factors], axis=0)
        return BandedTerm(self.axes, float(np.sqrt(variances.sum())))


@dataclass(frozen=True, eq=False)
class BandedTerm(Term):
    """A feature for each cell, of which a row has up to two for a curve and four for a pair.

    It serves so many rows that each cell is settled by its own, without help from its neighbours.
    """

    scale: float

    @property
    def width(self) -> int:
        return int(np.prod([len(axis) for axis in self.axes]))

    @property
    def n_stored(self) -> int:
        return 2 ** sum(isinstance(axis, Knots) for axis in self.axes)

    def features(self, hats_of: HatsOf) -> sp.csr_array:
        return self.scale * reduce(operator.mul, map(hats_of, self.axes)).matrix()

    def table(self, coef: Floats) -> Floats:
        return self.scale * coef.reshape(*map(len, self.axes), -1)
