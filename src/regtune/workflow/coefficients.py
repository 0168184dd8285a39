"""A model's coefficients, by name and in the units of the table's columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from regtune.common.wording import quoted
from regtune.files.names import distinct_names
from regtune.tables.statistics import column_mean, column_spread
from regtune.workflow.display import Section, number, ratio
from regtune.workflow.plan import Plan


@dataclass(frozen=True)
class Coefficients:
    """`values` is (outputs, features). `columns` names the table column behind each feature."""

    names: Sequence[str]
    columns: Sequence[str]
    values: np.ndarray
    intercepts: np.ndarray
    #: The same, but a level's is taken against the commonest level of its column.
    contrasts: np.ndarray
    #: The standard deviation of each feature, which makes coefficients comparable.
    spread: np.ndarray
    classes: Sequence[Any]
    #: What exp(contrast) is called, if it has a meaning.
    ratio: str | None
    #: For each table column in use, the standard deviation of its part of f; largest first.
    importance: dict[str, float]
    #: For each category, the feature that its contrasts are against.
    bases: dict[str, str] | None = None
    #: So many of the last features make up curves and pairs, and mean nothing one by one.
    n_in_terms: int = 0

    @classmethod
    def of(cls, estimator: Any, plan: Plan) -> Self:
        columns, names = map(list, zip(*plan.features(), strict=True))
        scale = plan.scales()
        coef = np.atleast_2d(estimator.coef_)
        ratio_name = "factor" if plan.options.log_target else plan.recipe.kind.ratio
        names = distinct_names(names)
        values = coef / scale
        scale = np.where(np.isinf(scale), 0.0, scale)  # That of a feature that has left.
        contrasts = values.copy()
        bases = {}
        for column, levels, base in _levels(np.array(columns, object), scale, plan):
            contrasts[:, levels] -= values[:, [base]]
            bases[column] = names[base]
        return cls(
            names=names,
            columns=columns,
            values=values,
            contrasts=contrasts,
            intercepts=np.broadcast_to(getattr(estimator, "intercept_", 0.0), len(coef)),
            spread=plan.spread * scale,
            classes=plan.classes,
            ratio=ratio_name if len(coef) == 1 else None,
            importance=_importance(coef, columns, plan),
            bases=bases,
            n_in_terms=plan.basis.width,
        )

    @property
    def n_used(self) -> int:
        return int(self.values.any(axis=0).sum())

    @property
    def are_listed(self) -> np.ndarray:
        """Where the coefficient of a line, level or word is not 0, or its ratio is not 1."""
        is_plain = np.arange(len(self.names)) < len(self.names) - self.n_in_terms
        return is_plain & ((self.values != 0) | ((self.contrasts != 0) & bool(self.ratio)))

    def as_json(self) -> dict[str, Any]:
        coef = [dict(zip(self.names, row, strict=True)) for row in self.values.tolist()]
        intercepts = self.intercepts.tolist()
        labels = {"classes": list(self.classes)} if self.classes else {}
        if len(coef) == 1:
            return labels | {"intercept": intercepts[0], "coef": coef[0]}
        return labels | {
            "intercept": dict(zip(map(str, self.classes), intercepts, strict=True)),
            "coef": dict(zip(map(str, self.classes), coef, strict=True)),
        }

    def table(self) -> dict[str, np.ndarray]:
        """One row for each feature and output, the largest effect first."""
        effects = (self.values * self.spread).ravel()
        order = self._order()
        outputs, features = np.unravel_index(order, self.values.shape)
        # Of two classes, the one output speaks for the second.
        labels = self.classes[-len(self.values) :] or [None]
        table = {
            "feature": np.array(self.names, object)[features],
            "class": np.array(labels, object)[outputs],
            "coefficient": self.values.ravel()[order],
            "effect_per_sd": effects[order],
            "column": np.array(self.columns, object)[features],
        }
        if self.ratio:
            with np.errstate(over="ignore"):
                table[self.ratio.replace(" ", "_")] = np.exp(self.contrasts.ravel()[order])
        return table

    def _order(self) -> np.ndarray:
        return np.argsort(-np.abs(self.values * self.spread), axis=None, kind="stable")

    @property
    def toward(self) -> str:
        """The end of a title, which says what a positive coefficient speaks for."""
        return f", toward {quoted(self.classes[1])}" if len(self.classes) == 2 else ""

    def section(self, title: str, most: int, but: Sequence[str] = ()) -> Section:
        """The largest that are not zero, and the intercept."""
        table = self.table()
        is_shown = self.are_listed & [column not in but for column in self.columns]
        shown = np.flatnonzero(is_shown.ravel()[self._order()])[:most]
        rows = []
        columns = [column[shown] for column in table.values()]
        for name, label, value, effect, _, *ratios in zip(*columns, strict=True):
            feature = f"{name} ({label})" if len(self.values) > 1 else name
            rows.append((feature, number(value), number(effect), *map(ratio, ratios)))
        header = ("feature", "coefficient", "per SD", *filter(None, [self.ratio]))
        if len(self.values) == 1 and self.intercepts[0] and not self.n_in_terms:
            rows.append(("(intercept)", number(self.intercepts[0]), *[""] * (len(header) - 2)))
        return Section(title + self.toward, rows, header)

    def dominant_columns(self) -> list[str]:
        """Return the table columns that move the prediction at least half as much as any."""
        least = max(self.importance.values(), default=0.0) / 2
        return [column for column, size in self.importance.items() if size >= least]


def _levels(columns: np.ndarray, scale: Any, plan: Plan) -> Iterator[tuple[str, np.ndarray, int]]:
    """Yield each category, the positions of its levels, and that of the commonest."""
    if plan.encoder is None or not plan.encoder.levels_:
        return
    shares = column_mean(plan.matrix, plan.data.weights) * scale
    for name in plan.encoder.levels_:
        levels = np.flatnonzero(columns == name)
        if len(levels) and name not in plan.basis.curves:
            yield name, levels, levels[shares[levels].round(12).argmax()]


def _importance(coef: np.ndarray, columns: Sequence[str], plan: Plan) -> dict[str, float]:
    """A column's levels or words count together, each as often as it occurs."""
    members: dict[str, list[int]] = {}
    for feature in np.flatnonzero(coef.any(axis=0)).tolist():
        members.setdefault(columns[feature], []).append(feature)
    sizes = {}
    for column, features in members.items():
        if len(features) == 1:
            spreads = coef[:, features[0]] * plan.spread[features[0]]
        else:
            part = plan.matrix[:, features] @ coef[:, features].T
            spreads = column_spread(part, plan.data.weights)
        if spreads.any():
            sizes[column] = float(np.sqrt(np.mean(spreads**2)))
    return dict(sorted(sizes.items(), key=lambda item: -item[1]))
