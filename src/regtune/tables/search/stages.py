"""Straight lines first, then the curves that their residuals call for, and then the pairs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations, product
from operator import methodcaller

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.tables.matrix import MISSING
from regtune.tables.search.plain import PlainFeatures
from regtune.tables.search.screening import Residuals, discoveries
from regtune.tables.search.variances import Block, Criterion, Estimate, MixedModel
from regtune.tables.search.working import WorkingModel
from regtune.tables.terms import priors
from regtune.tables.terms.axes import Axis, Knots, Levels, make_axes
from regtune.tables.terms.basis import Basis
from regtune.tables.terms.term import FactoredTerm, Term
from regtune.tables.values import Values

MOST_PAIRS = 30
_PAIRS_A_ROUND = 10
#: For all outputs together. No pair is added beyond it, as a fit costs their square for each row.
_MOST_COEFFICIENTS = 2_500
#: A strong curve hides the weak ones, so they are screened twice.
_ROUNDS_OF_CURVES = 2
_CURVE_KNOTS = 40
#: Ramps cannot be banded, so there are fewer.
_MONOTONE_KNOTS = 25
#: Also the number of levels that a pair tells apart, unless they have an order.
_PAIR_KNOTS = 14
#: Of a term's features, the largest so many may enter.
_WIDEST_TERM = 64
#: A pair is screened by the products of so many harmonics of its columns.
_SCREENED_HARMONICS = 8
#: A date's first term needs so much more evidence, since new rows must then have that date.
_EVIDENCE_FOR_A_DATE = 4.0
#: A feature whose signal is less than this share of its noise is not worth its cost.
_LEAST_SIGNAL = 0.05
#: A curve's tails stay this far below the line's slope, since the final fit is not quite this one.
_TAIL_MARGIN = 0.8


@dataclass(frozen=True)
class Request:
    """The columns of which the user has said something."""

    curves: tuple[str, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()
    #: 1 for a column whose curve must rise, and −1 for one whose curve must fall.
    directions: Mapping[str, int] = field(default_factory=dict)
    #: They keep their plain features, and get no term but those named.
    unpenalized: tuple[str, ...] = ()

    @property
    def names_terms(self) -> bool:
        return bool(self.curves or self.pairs or self.directions)

    @property
    def columns(self) -> set[str]:
        paired = (name for pair in self.pairs for name in pair)
        return {*self.curves, *paired, *self.directions, *self.unpenalized}


class Search:
    """It starts with the plain features and the named terms. `basis` holds what it has so far.

    The `dates` have no plain features, and so are used only if they get a term.
    """

    def __init__(
        self,
        values: Values,
        dates: Values,
        weights: Floats | None,
        working: WorkingModel,
        request: Request,
    ) -> None:
        self._values = values.with_dates(dates, dates.columns)
        self._names = set(values.columns)
        self._dates = dates.columns
        self._weights = weights
        self._request = request
        self._hats = cache(methodcaller("hats", self._values))
        self._tried: set[frozenset[Axis]] = set()
        model = MixedModel(working)
        self._model = model
        self._plain = PlainFeatures(values, weights, model.working.residuals, request.columns)
        model.add(list(self._plain.blocks(model.first_ratio, staying=request.unpenalized)))
        self._lines = model.estimates()
        if request.names_terms:
            model.remove(request.directions)  # Their ramps are all that they have.
            model.add([self._named(term) for term in self._named_terms()])
            model.fit()  # Their first variances were only guesses.

    def add_curves(self) -> None:
        axes = [axis for axis in self._open_axes(_CURVE_KNOTS) if self._can_bend(axis)]
        terms = [self._smooth(axis).term(axis) for axis in axes]
        # The indicators of ordered levels leave nothing in the residuals to screen.
        of_levels = [t for t in terms if isinstance(t.axes[0], Levels) and t.name in self._lines]
        self._add(
            [(term, self._model.first_ratio) for term in of_levels if self._is_new(term.axes)]
        )
        for _ in range(_ROUNDS_OF_CURVES):
            residuals = self._residuals()
            new = [term for term in terms if self._is_new(term.axes)]
            support = [residuals.support_of(term.features(self._hats).T) for term in new]
            evidence = np.array([each.evidence[0] for each in support])
            found = self._discoveries(evidence, [term.axes for term in new], n_axes=1)
            if not self._add([(new[k], support[k].ratio[0]) for k in found]):
                return

    def add_pairs(self, most: int) -> None:
        axes = self._open_axes(_PAIR_KNOTS)
        if len(axes) < 2:
            return
        functions = list(map(self._smooth, axes))
        screened = list(map(self._screened, axes, functions))
        pairs = {(i, j): (axes[i], axes[j]) for i, j in combinations(range(len(axes)), 2)}
        for n_added in range(0, most, _PAIRS_A_ROUND):
            support = self._residuals().support_of_pairs(screened)
            new = [place for place in pairs if self._is_new(pairs[place])]
            evidence = np.array([support.evidence[place] for place in new])
            found = self._discoveries(evidence, [pairs[place] for place in new], n_axes=2)
            room = (_MOST_COEFFICIENTS - self._model.n_coefficients) // self._model.n_outputs
            count = min(_PAIRS_A_ROUND, most - n_added, max(math.ceil(room / _WIDEST_TERM), 0))
            terms = [
                (priors.product(pairs[i, j], functions[i], functions[j]), support.ratio[i, j])
                for i, j in (new[k] for k in found[:count])
            ]
            if not self._add(terms):
                return

    def _discoveries(
        self, evidence: Floats, candidates: Sequence[tuple[Axis, ...]], n_axes: int
    ) -> Indices:
        terms = [key for key in self._model.estimates() if isinstance(key, FactoredTerm)]
        unused = {*self._dates} - {axis.column for term in terms for axis in term.axes}
        if unused:
            brings_date = [any(axis.column in unused for axis in axes) for axes in candidates]
            evidence = evidence - _EVIDENCE_FOR_A_DATE * np.array(brings_date)
        return discoveries(evidence, n_before=sum(len(term.axes) == n_axes for term in terms))

    def criterion(self) -> Criterion:
        return self._model.criterion()

    def basis(self) -> Basis:
        estimates = self._model.estimates()
        sizes = self._plain.sizes(estimates)
        sizes |= {name + suffix: 0.0 for name in self._dates for suffix in ("", MISSING)}
        for name in self._request.directions:  # The gap of an ordered category keeps its indicator.
            sizes[name] = self._model.first_ratio**0.5
        curves = []
        pairs = []
        for key, estimate in estimates.items():
            if isinstance(key, FactoredTerm) and len(key.axes) == 1:
                curves.append(self._whole_curve(key, estimate, estimates.get(key.name)))
            elif isinstance(key, FactoredTerm):
                pairs.append(key.take(estimate.features).times(estimate.sizes))
        return Basis((*curves, *pairs), sizes, tuple(self._request.directions))

    def _whole_curve(
        self, key: FactoredTerm, own: Estimate, plain: Estimate | None
    ) -> FactoredTerm:
        """A curve takes over its column's line or indicators, and gets its tails."""
        (axis,) = key.axes
        shares = self._shares(axis)
        straight = (
            priors.line(axis, shares) if isinstance(axis, Knots) else priors.indicators(shares)
        )
        term = key.take(own.features).times(own.sizes)
        if plain is not None:
            term = FactoredTerm.joined([straight.term(axis).times(plain.common_size), term])
        if isinstance(axis, Levels) or key.name not in self._lines:
            return term
        span = np.ptp(straight.values)
        curve = key.take(own.features).table(own.coef)
        rise = curve[-1] - curve[0] + (0.0 if plain is None else span * plain.coef[0])
        tail = _tail(rise, span * self._lines[key.name].coef[0])
        return replace(term, axes=(replace(axis, tail=tail),))

    # The blocks

    def _named_terms(self) -> Iterator[FactoredTerm]:
        request = self._request
        for name in request.directions:
            for axis in self._axes_of(name, _MONOTONE_KNOTS):
                if axis.name == name:  # Not a weekday, along which a date does not rise.
                    yield priors.ramps(axis, self._shares(axis)).term(axis)
        for name in (name for name in request.curves if name not in request.directions):
            yield from (self._smooth(axis).term(axis) for axis in self._axes_of(name, _CURVE_KNOTS))
        for names in request.pairs:
            for first, second in product(*(self._axes_of(name, _PAIR_KNOTS) for name in names)):
                pair = priors.product((first, second), self._smooth(first), self._smooth(second))
                yield pair.take(slice(_WIDEST_TERM))

    def _named(self, term: FactoredTerm) -> Block:
        self._tried.add(frozenset(term.axes))
        return Block(term, term.features(self._hats).T, self._model.first_ratio, least_edf=0.0)

    def _is_new(self, axes: tuple[Axis, ...]) -> bool:
        """A column may have the very name of a pair, and then holds their product already."""
        is_taken = len(axes) == 2 and Term(axes).name in self._names
        return frozenset(axes) not in self._tried and not is_taken

    def _add(self, terms: Sequence[tuple[FactoredTerm, float]]) -> bool:
        """Add terms, each with a first guess at its τ / φ, and tell whether there were any."""
        if terms:
            self._model.add([self._found(term, ratio) for term, ratio in terms])
        return bool(terms)

    def _found(self, term: FactoredTerm, ratio: float) -> Block:
        """With the features that are large enough to matter at that variance."""
        self._tried.add(frozenset(term.axes))
        factors = zip(term.axes, term.factors, strict=True)
        variances = np.prod([self._shares(axis) @ factor**2 for axis, factor in factors], axis=0)
        signals = ratio * self._model.working.weights.sum() * variances
        count = np.clip(np.count_nonzero(signals > _LEAST_SIGNAL), 1, _WIDEST_TERM)
        term = term.take(np.argsort(-signals, kind="stable")[:count])
        return Block(term, term.features(self._hats).T, ratio, can_narrow=True)

    def _screened(self, axis: Axis, functions: priors.Functions) -> Floats:
        count = _SCREENED_HARMONICS if axis.is_ordered else None
        return functions.term(axis).take(slice(count)).features(self._hats).T

    def _residuals(self) -> Residuals:
        return Residuals(self._model.working, self._model.dispersion)

    # The axes

    def _open_axes(self, most: int) -> list[Axis]:
        """Those that may get a term that nobody named."""
        allowed = {*self._plain.leading, *self._dates}
        allowed -= {*self._request.directions, *self._request.unpenalized}
        names = (name for name in self._values.columns if name in allowed)
        return [axis for name in names for axis in self._axes_of(name, most)]

    def _axes_of(self, name: str, most: int) -> list[Axis]:
        return make_axes(self._values, name, self._weights, most)

    def _can_bend(self, axis: Axis) -> bool:
        """Whether a curve could do more than the column's plain features."""
        is_plain = axis.name in self._plain.leading
        return axis.is_ordered and (len(axis) > 2 or not is_plain)

    def _shares(self, axis: Axis) -> Floats:
        return self._hats(axis).shares(self._weights)

    def _smooth(self, axis: Axis) -> priors.Functions:
        return priors.smooth(axis, self._shares(axis))


def _tail(curve: Floats, line: Floats) -> float:
    """From the rise of each across the range, the share of the curve's that the line allows."""
    if not curve.any():
        return 0.0
    return float(np.clip(_TAIL_MARGIN * (line @ curve) / (curve @ curve), 0, 1))
