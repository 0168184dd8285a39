"""A fitted model as look-up tables, one for each term, whose entries add up to f."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from regtune.common.arrays import Floats
from regtune.common.results import Table
from regtune.tables.calendar import as_text
from regtune.tables.columns import Column
from regtune.tables.encoder import TableEncoder
from regtune.tables.matrix import MISSING
from regtune.tables.terms.axes import Axis, Knots, Levels
from regtune.tables.terms.term import Term
from regtune.tables.values import Values
from regtune.tables.words import weigh_words

INTERCEPT = "(intercept)"
GAP_LEVEL = "(missing)"


@dataclass(frozen=True, eq=False)
class LookUp:
    """What one term adds to f. The last axis of each array is that of the outputs."""

    name: str
    axes: tuple[Axis, ...]
    #: At each knot or level of each axis.
    effects: Floats
    #: What a gap in a number adds to the effect of its median.
    gap: Floats | float = 0.0

    def at(self, values: Values) -> Floats:
        hats = reduce(operator.mul, (axis.hats(values) for axis in self.axes))
        effects = hats.matrix() @ self.effects.reshape(hats.size, -1)
        if isinstance(axis := self.axes[0], Knots):
            effects[np.isnan(values.of(axis.column)[1])] += self.gap
        return effects

    @property
    def slope(self) -> Floats | float:
        """For each unit beyond the knots."""
        if not (isinstance(axis := self.axes[0], Knots) and axis.tail):
            return 0.0
        return axis.tail * (self.effects[-1] - self.effects[0]) / np.ptp(axis.knots)

    def with_gaps(self) -> Floats:
        """Return the effects with one more entry along each axis of knots, for a gap."""
        effects = self.effects
        for k, axis in enumerate(self.axes):
            if isinstance(axis, Knots):
                at_median = axis.hats_at(np.array([np.nan])).matrix().toarray()
                of_gap = np.moveaxis(np.tensordot(at_median, effects, (1, k)), 0, k) + self.gap
                effects = np.concatenate([effects, of_gap], axis=k)
        return effects


class _Entry(NamedTuple):
    value: float = np.nan
    level: str | None = None


@dataclass(frozen=True, eq=False)
class LookUps:
    """A line is 0 at its column's median, and any other term about 0 in the average row."""

    encoder: TableEncoder
    intercept: Floats
    #: Those that the model uses, by name.
    terms: dict[str, LookUp]
    #: One for each output, if there are several.
    classes: list[Any]

    @classmethod
    def of(cls, encoder: TableEncoder, estimator: Any) -> Self:
        estimator = getattr(estimator, "regressor_", estimator)
        coef = np.atleast_2d(estimator.coef_).T / encoder.scale_[:, None]
        intercept = np.zeros(coef.shape[1]) + getattr(estimator, "intercept_", 0.0)
        widths = [term.width for term in encoder.basis_.terms]
        features = encoder.layout().plain_features()
        plain, *blocks = np.split(coef, len(features) + np.cumsum([0, *widths])[:-1])
        by_suffix: dict[str, dict[str, Floats]] = {column.name: {} for column in encoder.columns_}
        for (name, suffix), own in zip(features, plain, strict=True):
            by_suffix[name][suffix] = own
        pairs = zip(encoder.basis_.terms, blocks, strict=True)
        terms = {term.name: _of_term(term, own) for term, own in pairs}
        for column in encoder.columns_:
            parts = _Parts(column, by_suffix[column.name], terms.get(column.name), 0 * intercept)
            terms[column.name], at_centre = parts.combined(encoder)
            intercept += at_centre
        used = {
            name: each for name, each in terms.items() if each.effects.any() or np.any(each.gap)
        }
        classes = estimator.classes_.tolist() if len(intercept) > 1 else []
        return cls(encoder, intercept, used, classes)

    def shares(self, values: Values) -> Iterator[tuple[str, Floats]]:
        """Yield what the intercept and each term add to the rows' f, as (rows, outputs)."""
        yield INTERCEPT, np.tile(self.intercept, (len(values), 1))
        encoder = self.encoder
        for name, term in self.terms.items():
            if name in encoder.words_:
                column, texts = values.of(name)
                words = weigh_words(
                    texts, column.word_rule, encoder.words_[name], encoder.idf_[name]
                )
                yield name, words @ term.effects
            else:
                yield name, term.at(values)

    def table(self, names: list[str]) -> Table:
        """A row for each entry of these terms, and for each output."""
        kinds = {column.name: column.kind for column in self.encoder.columns_}
        blank: tuple[Any, ...] = (None, *_Entry())
        rows = [(INTERCEPT, *blank, *blank)]
        effects = [self.intercept[None]]
        slopes = [0 * effects[0]]
        for term in map(self.terms.__getitem__, names):
            first, *others = (_entries(axis, kinds[axis.column]) for axis in term.axes)
            rows += [(term.name, *a, *b) for a in first for b in (others[0] if others else [blank])]
            effects.append(term.with_gaps().reshape(-1, len(self.intercept)))
            slopes.append(np.zeros(effects[-1].shape) + term.slope)
        header = "term", "column", "value", "level", "column_2", "value_2", "level_2"
        n_outputs = len(self.intercept)
        table: dict[str, Any] = {
            name: np.array(cells, float if name.startswith("value") else object).repeat(n_outputs)
            for name, cells in zip(header, zip(*rows, strict=True), strict=True)
        }
        if self.classes:
            table["class"] = np.tile(np.array(self.classes, object), len(rows))
        return table | {"effect": np.vstack(effects).ravel(), "slope": np.vstack(slopes).ravel()}


def _of_term(term: Term, coef: Floats) -> LookUp:
    return LookUp(term.name, term.axes, term.table(coef))


class _Parts(NamedTuple):
    """All that one column adds by itself."""

    column: Column
    #: The coefficients of its plain features, by what follows its name in theirs.
    coef: dict[str, Floats]
    curve: LookUp | None
    zero: Floats

    def combined(self, encoder: TableEncoder) -> tuple[LookUp, Floats]:
        """Return its table, and what was taken out of that to centre it."""
        name = self.column.name
        if name in encoder.medians_:
            return self._of_number(encoder.medians_[name])
        if name in encoder.levels_:
            return self._of_category(encoder.levels_[name])
        words = Levels(name, tuple(encoder.words_[name]))
        effects = np.reshape([*self.coef.values()], (len(words), len(self.zero)))
        return LookUp(name, (words,), effects), self.zero

    def _of_number(self, median: float) -> tuple[LookUp, Floats]:
        column = self.column
        gap = self.coef.get(MISSING, self.zero)
        if self.curve is not None:
            return LookUp(column.name, self.curve.axes, self.curve.effects, gap=gap), self.zero
        ends = sorted({median, *(end for end in (column.low, column.high) if end is not None)})
        knots = (ends[0], ends[-1]) if len(ends) > 1 else (median, median + max(abs(median), 1))
        slope = self.coef[""]
        effects = np.outer(np.subtract(knots, median), slope)
        line = LookUp(column.name, (Knots(column.name, knots, median, tail=1.0),), effects, gap)
        return line, median * slope

    def _of_category(self, levels: list[str | None]) -> tuple[LookUp, Floats]:
        column = self.column
        suffixes = (MISSING if level is None else f"={level}" for level in levels)
        plain = np.array([self.coef.get(suffix, self.zero) for suffix in suffixes])
        average = np.array(column.shares) @ plain if column.shares else self.zero
        effects = dict(zip(levels, plain - average, strict=True))
        if self.curve is not None and isinstance(axis := self.curve.axes[0], Levels):
            for level, effect in zip(axis.levels, self.curve.effects, strict=True):
                effects[level] = effects.get(level, self.zero) + effect
        ordered = [level for level in column.order if level in effects]
        shown = tuple(dict.fromkeys([*ordered, *effects]))
        axis = Levels(column.name, shown, is_ordered=bool(ordered))
        return LookUp(column.name, (axis,), np.array([effects[each] for each in shown])), average


def _entries(axis: Axis, kind: str) -> list[tuple[Any, ...]]:
    if isinstance(axis, Levels):
        entries = [_Entry(level=GAP_LEVEL if each is None else each) for each in axis.levels]
    else:
        labels = as_text(axis.knots) if kind == "date" else [None] * len(axis)
        entries = [*map(_Entry, axis.knots, labels), _Entry(level=GAP_LEVEL)]
    return [(axis.name, *entry) for entry in entries]
