"""The result of a tuning."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regtune.common.arrays import Floats
from regtune.common.results import Result, Summary, Table, spread_rows
from regtune.estimators.arguments import check_choice
from regtune.estimators.convergence import worst_gap
from regtune.selection import rules
from regtune.tuning.candidate import Candidate
from regtune.tuning.path import Path


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """The scores along a grid, the value chosen, and the model fitted there on all the data.

    Attributes
    ----------
    parameter : {"alpha", "C"}
    grid : ndarray of shape (n_values,)
        From the strongest penalty to the weakest. Values refer to the full data.
    scoring : str
    scores : ndarray of shape (n_splits, n_values)
        Higher is better. A metric that is pooled over one-row folds has a single row.
    mean, se : ndarray of shape (n_values,)
        The mean over splits, weighted by their test weight, and its standard error; for Cox's
        deviance, that of its difference from the empty model's. The best mean is optimistic,
        because it was selected: it is a tuning score, not a test score.
    best, one_se, chosen : float
        The value with the best mean, the strongest within one `se` of it (NaN if there is no
        `se`), and the one that `rule` picks.
    rule : {"best", "1se", "smooth"}
    size_exponent : float
        The one used, which under "auto" the data chose.
    blend : float
        Under `relax`, the share of the penalized fit in the chosen model, and else 1. The scores
        and the path are those of this blend.
    settings : dict
        Under `vary`, the combination that won, which everything else here describes.
    metrics : dict of ndarray of shape (n_values,)
        The mean of each score asked for, by name.
    predictions : ndarray of shape (n_samples,) or (n_samples, n_outputs), or None
        Under `keep_predictions`, each row's held-out Xβ + b + offset at `chosen`: the mean if it
        was held out several times, and NaN if never.
    at_edge : bool
        Whether `best` is an end of the grid.
    max_gap : float
        The worst relative duality gap of any fit behind these scores.
    selection_frequency : ndarray of shape (n_features,)
        The share of splits whose model at `chosen` uses each column. It describes these folds and
        is no evidence that a column matters: training sets share most of their rows, so a chance
        correlation is in all of them. For a list with a bound on false selections, use `stability`.
    path : Path
        The fits on all the data.
    estimator : estimator or Pipeline
        The fit on all the data at `chosen`.
    notes : tuple of str
        What makes the choice doubtful, such as a flat curve or separable classes.
    """

    parameter: str
    grid: Floats
    scoring: str
    scores: Floats
    mean: Floats
    se: Floats
    best: float
    one_se: float
    chosen: float
    rule: str
    size_exponent: float
    at_edge: bool
    max_gap: float
    selection_frequency: Floats
    path: Path
    estimator: Any
    notes: tuple[str, ...] = ()
    blend: float = 1.0
    predictions: Floats | None = None
    _means: Any = None
    _scorings: tuple[str, ...] = ()
    _library: str = "polars"
    _settings: tuple[tuple[str, Any], ...] = ()

    @staticmethod
    def _of(winner: Candidate) -> "Tuning":
        binding = winner.binding
        grid = winner.grid
        curve = winner.curve
        validation = winner.validation
        options = winner.options
        best = curve.index("best")
        one_se = rules.one_se_index(curve.usable, curve.se)
        chosen = curve.index(options.rule)
        values = grid.values
        names = [scorer.name for scorer in validation.procedure.scorers]
        path = Path._of(binding, grid, curve.path)
        columns = binding.feature_names, binding.whole.data.n_features
        return Tuning(
            parameter=binding.unit.name,
            grid=values,
            scoring=names[0],
            scores=curve.scores,
            mean=curve.mean,
            se=curve.se,
            best=float(values[best]),
            one_se=np.nan if one_se is None else float(values[one_se]),
            chosen=float(values[chosen]),
            rule=options.rule,
            size_exponent=validation.procedure.size_exponent,
            at_edge=bool(values[best] in (values[0], values[-1])),
            max_gap=worst_gap(curve.gap),
            selection_frequency=curve.selection_frequency(chosen, *columns),
            path=path,
            estimator=path.estimator(chosen),
            notes=winner.notes,
            blend=curve.blend,
            predictions=winner.predictions(chosen) if options.keep_predictions else None,
            _means=curve.means,
            _scorings=tuple(names),
            _library=binding.library,
            _settings=tuple(winner.variant.settings.items()),
        )

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._settings)

    @property
    def metrics(self) -> dict[str, Floats]:
        found = {self.scoring: self.mean}
        for k, name in list(enumerate(self._scorings))[1:]:
            found[f"{name}_{k}" if name in found else name] = self._means[k]
        return found

    def estimator_at(self, value: Any) -> Any:
        """The fit on all the data at "best", "1se", or any ``alpha`` or ``C`` within the grid.

        Between two values of the grid it is interpolated, as by `Path.at`.
        """
        if isinstance(value, str):
            marks = {"best": self.best, "1se": self.one_se, self.rule: self.chosen}
            if np.isnan(value := marks[check_choice(value, "value", marks)]):
                raise ValueError("'1se' needs a standard error, and the scores give none.")
        return self.path.at(value)

    def coefficients(self) -> Any:
        """A data frame of the chosen model's coefficients, as `Path.coefficients` describes it."""
        return self.path._coefficients_of(self.estimator)

    def plot(self, ax: Any = None) -> Any:
        """Draw the mean score in its error band, and return the Matplotlib axes."""
        from regtune.plot import cv_curve

        return cv_curve(self, ax=ax)

    def _columns(self) -> Table:
        others = dict(list(self.metrics.items())[1:])
        main = {self.parameter: self.grid, "mean": self.mean, "se": self.se}
        return main | others | {"nonzero": self.path.n_nonzero}

    def _summary(self) -> Summary:
        marks = {"best": self.best, "1se": self.one_se, self.rule: self.chosen}
        rows = spread_rows(len(self.grid), *np.flatnonzero(np.isin(self.grid, [*marks.values()])))
        columns: dict[str, Any] = {
            self.parameter: self.grid[rows],
            "tuning score": self.mean[rows],
            "se": self.se[rows],
            "nonzero": self.path.n_nonzero[rows],
            "": [", ".join(k for k in marks if marks[k] == value) for value in self.grid[rows]],
        }
        title = f"Tuning by {self.scoring}: {self.parameter} = {self.chosen:.4g} ({self.rule})"
        for name, value in self._settings:
            title += f", {name} = {value!r}"
        if self.blend < 1:
            title += f", blend {self.blend:g}"
        edge = "; the best is at an edge" if self.at_edge else ""
        extent = f"{len(self.grid)} values, worst gap {self.max_gap:.1e}{edge}"
        return Summary(title, columns, [extent, *self.notes])
