"""A model's coefficients, by name and in the units of the file's columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regtune.cli.design import Design
from regtune.cli.terminal import Section, number
from regtune.tables import Dataset
from regtune.tables.names import distinct_names
from regtune.tables.statistics import column_spread
from regtune.tables.wording import quoted

_SHOWN = 10


@dataclass(frozen=True)
class Coefficients:
    """`values` is (outputs, features). `columns` names the table column behind each feature."""

    names: Sequence[str]
    columns: Sequence[str]
    values: np.ndarray
    intercepts: np.ndarray
    #: The standard deviation of each feature, which makes coefficients comparable.
    spread: np.ndarray
    classes: Sequence[Any] = ()

    @property
    def n_used(self) -> int:
        return int(self.values.any(axis=0).sum())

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

    def section(self) -> Section:
        """The largest, by the effect of one standard deviation."""
        effects = self.values * self.spread
        order = np.argsort(-np.abs(effects), axis=None, kind="stable")
        largest = np.unravel_index(order[: min(_SHOWN, np.count_nonzero(effects))], effects.shape)
        labels = [f" ({label})" for label in self.classes] if len(effects) > 1 else [""]
        rows = [
            (self.names[j] + labels[k], number(self.values[k, j]), number(effects[k, j]))
            for k, j in zip(*largest, strict=True)
        ]
        if len(effects) == 1:
            rows.append(("(intercept)", number(self.intercepts[0]), ""))
        toward = f", toward {quoted(self.classes[1])}" if len(self.classes) == 2 else ""
        return Section(f"Largest coefficients{toward}", rows, ("feature", "coefficient", "per SD"))

    def dominant_columns(self) -> list[str]:
        """Return the table columns that move the prediction at least half as much as any."""
        influence: Counter[str] = Counter()
        squares = np.square(self.values * self.spread).sum(axis=0)
        for column, square in zip(self.columns, squares.tolist(), strict=True):
            influence[column] += square
        least = max(influence.values()) / 4
        return [column for column, square in influence.most_common() if square >= least > 0]


def name_coefficients(estimator: Any, design: Design, data: Dataset) -> Coefficients:
    if design.encoder is None:
        assert data.origin.indices is not None
        columns = names = list(map(str, data.origin.indices.tolist()))
        scale = np.ones(len(names))
    else:
        columns, names = map(list, zip(*design.encoder.features(), strict=True))
        scale = design.encoder.scale_
    values = np.atleast_2d(estimator.coef_) / scale
    return Coefficients(
        names=distinct_names(names),
        columns=columns,
        values=values,
        intercepts=np.broadcast_to(estimator.intercept_, len(values)),
        spread=column_spread(design.matrix, data.weights) * scale,
        classes=np.asarray(getattr(estimator, "classes_", [])).tolist(),
    )
