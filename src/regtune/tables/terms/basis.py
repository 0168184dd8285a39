"""The terms of one model, and those that named columns get where no target is seen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np

from regtune.common.arrays import Floats
from regtune.tables.terms import priors
from regtune.tables.terms.axes import Axis, make_axes
from regtune.tables.terms.term import FactoredTerm, Term
from regtune.tables.values import Values

_CURVE_KNOTS = 25
_PAIR_KNOTS = 8


@dataclass(frozen=True, eq=False)
class Basis:
    """A column's curve takes the place of its straight line, or of the indicators of its levels."""

    terms: tuple[Term, ...] = ()
    #: By column, and by indicator of gaps: a factor on its plain features. With 0 they have left.
    sizes: Mapping[str, float] = field(default_factory=dict)
    #: The curves made of ramps, whose coefficients will be bounded.
    monotone: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return sum(term.width for term in self.terms)

    @property
    def n_stored(self) -> int:
        """The most entries that a row has."""
        return sum(term.n_stored for term in self.terms)

    @property
    def curves(self) -> list[str]:
        return [term.name for term in self.terms if len(term.axes) == 1]

    @property
    def pairs(self) -> list[str]:
        return [term.name for term in self.terms if len(term.axes) == 2]

    @property
    def columns(self) -> set[str]:
        return {axis.column for term in self.terms for axis in term.axes}

    def by_size(self) -> list[str]:
        """Return the terms' names, from the largest prior variance down."""
        sizes = {t.name: t.banded().scale for t in self.terms if isinstance(t, FactoredTerm)}
        return sorted(sizes, key=sizes.__getitem__, reverse=True)

    def features(self, values: Values) -> list[Any]:
        """Return a dense or sparse block for each term."""
        hats_of = cache(lambda axis: axis.hats(values))
        return [term.features(hats_of) for term in self.terms]

    def banded(self) -> Self:
        terms = (
            term.banded()
            if isinstance(term, FactoredTerm) and term.name not in self.monotone
            else term
            for term in self.terms
        )
        return replace(self, terms=tuple(terms))

    def __sklearn_clone__(self) -> Self:
        return self


def fixed_basis(
    values: Values, weights: Floats | None, curves: Iterable[str], pairs: Iterable[tuple[str, str]]
) -> Basis:
    """Ramps and their products, which stay smooth even if a later step standardizes each."""

    def functions(name: str, most: int) -> list[tuple[Axis, priors.Functions]]:
        found = []
        for axis in make_axes(values, name, weights, most):
            shares = axis.hats(values).shares(weights)
            made = priors.ramps(axis, shares) if axis.is_ordered else priors.indicators(shares)
            found.append((axis, made._replace(sizes=np.ones(len(made.sizes)))))
        return found

    terms = [made.term(axis) for name in curves for axis, made in functions(name, _CURVE_KNOTS)]
    for first, second in pairs:
        for axis, own in functions(first, _PAIR_KNOTS):
            others = functions(second, _PAIR_KNOTS)
            terms += [priors.product((axis, other), own, made) for other, made in others]
    return Basis(tuple(terms))
