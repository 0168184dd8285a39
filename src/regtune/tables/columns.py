"""What is known about one column of a table."""

from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from regtune.common.levels import TRUTH, Levels, spell

Kind = Literal["number", "category", "text", "date"]
LabelType = Literal["text", "boolean", "number"]
#: The other roles are those of `roles.SPECIAL`.
TARGET = "target"
FEATURE = "feature"
LEFT_OUT = "left out"
#: In a unit that has both a prefix and a suffix, it stands for the number: "$…/kg".
NUMBER_PLACE = "…"


@dataclass(frozen=True, repr=False)
class Column:
    """A column's role and kind, how its cells are read, and what the training rows held.

    Attributes
    ----------
    name : str
    kind : {"number", "category", "text", "date"}
    unit : str
        What stands beside each number. "%" also divides it by 100.
    role : str
        "feature", "target", an option such as "exposure", or "left out" for a `reason`.
    decimal : str or None
        The decimal mark, for cells that do not settle it themselves.
    missing_codes : tuple of float
        Numbers such as -999 that stand for a gap.
    low, high : float or None
        The range of the numbers, or of the dates in days since 1970.
    levels : tuple of str
    order : tuple of str
        The levels from the lowest to the highest, if they have an order.
    shares : tuple of float
        In a fitted encoder, the weight of each level among the training rows, then that of any
        gaps. An unseen level is encoded as these.
    value_labels : tuple of (code, level)
        For a category that was stored as codes with labels.
    label_type : {"text", "boolean", "number"}
        What the levels are in the source, and so in a prediction.
    date_format : str or None
        As for `strptime`, for dates that are written as text.
    day_order : str or None
        Without a `date_format`, the order in which such text has the day, month and year.
    word_rule : int
        How text is split into words; see `regtune.tables.words`.
    gaps : float or None
        The share of the rows without a value.
    """

    name: str
    kind: Kind
    unit: str = ""
    _: KW_ONLY
    role: str = FEATURE
    reason: str = ""
    decimal: str | None = None
    missing_codes: tuple[float, ...] = ()
    low: float | None = None
    high: float | None = None
    levels: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()
    value_labels: tuple[tuple[str, str], ...] = ()
    label_type: LabelType = "text"
    date_format: str | None = None
    day_order: str | None = None
    word_rule: int = 2
    gaps: float | None = None

    def stated(self) -> dict[str, Any]:
        """Return the attributes that are not at their defaults."""
        values = ((each.name, getattr(self, each.name), each.default) for each in fields(self))
        return {name: value for name, value, default in values if value != default}

    def __repr__(self) -> str:
        return f"Column({', '.join(f'{name}={value!r}' for name, value in self.stated().items())})"

    def find_level(self, value: object) -> int | None:
        """Return the position of the level that a value, or the code of a value label, names."""
        position = self._levels.find(value)
        if position is None and (code := self._codes.find(value)) is not None:
            return self._levels.find(self.value_labels[code][1])
        return position

    def typed(self, labels: np.ndarray) -> np.ndarray:
        """Return names of levels as values of the column's own type, if they all are such."""
        if self.label_type == "text":
            return labels
        names = list(set(labels))
        if label_type_of(names) != self.label_type:
            return labels
        is_boolean = self.label_type == "boolean"
        values = {name: TRUTH[spell(name)] if is_boolean else float(name) for name in names}
        return np.array([values[label] for label in labels])

    def own_classes(self, classes: np.ndarray) -> np.ndarray:
        """Fractions are fitted as text, since scikit-learn's scores take no others for classes."""
        are_numbers = self.kind == "number" or self.label_type == "number"
        return classes.astype(float) if are_numbers and classes.dtype == object else classes

    @cached_property
    def _levels(self) -> Levels:
        return Levels(self.levels)

    @cached_property
    def _codes(self) -> Levels:
        return Levels(code for code, _ in self.value_labels)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __sklearn_clone__(self) -> Self:
        """It is immutable, so the encoders of all the folds can share it."""
        return self


def label_type_of(names: list[str]) -> LabelType:
    """Return the type whose values have just these names.

    >>> label_type_of(["False", "True"]), label_type_of(["1", "2.5"]), label_type_of(["01", "2"])
    ('boolean', 'number', 'text')
    """
    if all(spell(name) in TRUTH for name in names):
        return "boolean"
    try:
        are_numbers = all(spell(float(name)) == name and np.isfinite(float(name)) for name in names)
    except ValueError:
        return "text"
    return "number" if are_numbers else "text"
