"""Settings given per column, by position or by name, as the arrays that a `Model` takes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.data import inputs
from regtune.data.rows import Rows
from regtune.model import Model
from regtune.solvers.control import halting
from regtune.solvers.dispatch import solve_path

#: The strength, per unit of weight, of the ridge fit behind adaptive factors. It steadies dependent
#: columns, and shrinks an independent one by a hundredth.
_PILOT_STRENGTH = 0.01


@dataclass(frozen=True)
class Columns:
    """The columns that reach an estimator."""

    count: int
    names: Any = None
    #: After a pipeline: for each, the table's column that it was made from, or None.
    sources: Any = None
    #: A fold may lack a column that all the rows have, such as a rare level.
    is_fold: bool = False

    def factors(self, given: Any) -> Floats:
        values = self._numbers(given, "penalty_factors", 1.0)
        if (values < 0).any():
            raise ValueError(f"penalty_factors must not be negative; got {values.min():g}.")
        inputs.check_values(values[values < np.inf], "penalty_factors")
        return values

    def bounds(self, given: Any) -> tuple[Floats, Floats]:
        """From (lower, upper), or from such a pair for each name."""
        if isinstance(given, Mapping):
            pairs = {name: _pair(pair, f"bounds[{name!r}]") for name, pair in given.items()}
            given = [{name: pair[side] for name, pair in pairs.items()} for side in (0, 1)]
        sides = zip(_pair(given, "bounds"), (-np.inf, np.inf), strict=True)
        lower, upper = (self._numbers(side, "bounds", default) for side, default in sides)
        for j in np.flatnonzero((lower > 0) | (upper < 0))[:1]:
            name = int(j) if self.names is None else self.names[j]
            raise ValueError(
                f"bounds must include 0, where a path starts; column {name!r} has "
                f"({lower[j]:g}, {upper[j]:g})."
            )
        return lower, upper

    def groups(self, given: Any) -> Indices:
        """Numbered in the order of appearance. A column without a label is a group of its own."""
        labels = self._spread(given, "feature_groups", None)
        numbers = dict[Any, int]()
        with inputs.naming("feature_groups"):
            inputs.check_not_missing(label for label in labels if label is not None)
            keys = (object() if label is None else label for label in labels)
            return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def _numbers(self, given: Any, argument: str, default: float) -> Floats:
        if given is None or isinstance(given, Real):
            given = [given] * self.count
        entries = self._spread(given, argument, default)
        with inputs.naming(argument):
            values = np.array([default if entry is None else float(entry) for entry in entries])
        if np.isnan(values).any():
            raise ValueError(f"{argument} contains NaN.")
        return values

    def _spread(self, given: Any, argument: str, default: Any) -> list[Any]:
        """One entry for each column."""
        if self._is_by_name(given):
            return self._match(given, argument, default)
        if isinstance(given, str) or not hasattr(given, "__len__"):
            raise ValueError(f"{argument} must hold one entry per column; got {given!r}.")
        if len(given) != self.count:
            having = "in one fold the pipeline gives" if self.is_fold else "X has"
            raise ValueError(
                f"{argument} has {len(given)} entries, but {having} {self.count} columns. "
                "A dict gives them by name."
            )
        return list(given)

    def _is_by_name(self, given: Any) -> bool:
        """A Series that was given no index is a plain sequence, unless columns are numbered too."""
        if not hasattr(given, "iloc"):
            return isinstance(given, Mapping)
        is_numbered = self.names is not None and not isinstance(self.names[0], str)
        return is_numbered or list(given.index) != list(range(len(given)))

    def _match(self, given: Any, argument: str, default: Any) -> list[Any]:
        keyed = dict(given.items())
        if len(keyed) < len(given):
            raise ValueError(f"{argument} names a column more than once.")
        names = list(range(self.count) if self.names is None else self.names)
        sources = [None] * self.count if self.sources is None else self.sources
        known = {*names, *sources}
        if not self.is_fold and (unknown := [name for name in keyed if name not in known]):
            advice = (
                "The estimator was given no column names: pass a data frame, or in a Pipeline "
                "call set_output(transform='pandas')"
                if self.names is None
                else f"The columns are {inputs.some_of(names)}"
            )
            raise ValueError(
                f"{argument} names an unknown column: {inputs.some_of(unknown)}. {advice}."
            )
        pairs = zip(names, sources, strict=True)
        return [keyed.get(name, keyed.get(source, default)) for name, source in pairs]


def _pair(given: Any, argument: str) -> tuple[Any, Any]:
    if not isinstance(given, tuple | list | np.ndarray) or len(given) != 2:
        raise ValueError(f"{argument} must be a pair, (lower, upper); got {given!r}.")
    return given[0], given[1]


def adaptive_factors(model: Model, rows: Rows, groups: Indices | None) -> Floats:
    """1 / |β| of a light ridge fit on standardized columns, in the units that `model` penalizes.

    Over several outputs, or the columns of a group, |β| is the root of the mean square.
    """
    pilot = replace(model, l1_ratio=0.0, standardize=True, positive=False, tol=1e-10)
    stiffness = model.family.null_curvature(*rows.typical_targets()) * rows.total_weight
    with halting() as halt:
        fit = solve_path(pilot, rows, np.array([_PILOT_STRENGTH * stiffness]), halt)
    coef = fit.coef_for(np.arange(rows.data.n_features))[0] * rows.scales(model)
    squares = np.square(coef).mean(axis=0)
    if groups is not None:
        squares = (np.bincount(groups, squares) / np.bincount(groups))[groups]
    with np.errstate(divide="ignore"):
        return 1 / np.sqrt(squares)
