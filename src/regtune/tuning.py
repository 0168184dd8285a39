"""Choosing alpha or C by cross-validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regtune.arrays import Floats
from regtune.choosing import Candidate, Options, choose
from regtune.estimators.binding import Binding
from regtune.estimators.convergence import worst_gap
from regtune.path import Path
from regtune.results import Result, Summary, Table, spread_rows
from regtune.selection import rules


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
        The mean over splits, weighted by their test weight, and its standard error. The best
        mean is optimistic, because it was selected: it is a tuning score, not a test score.
    best, one_se, chosen : float
        The value with the best mean, the strongest within one `se` of it (NaN if there is no
        `se`), and the one that `rule` picks.
    rule : {"best", "1se"}
    size_exponent : float
    at_edge : bool
        Whether `best` is an end of the grid.
    max_gap : float
        The worst relative duality gap of any fit made.
    selection_frequency : ndarray of shape (n_features,)
        The share of splits whose model at `chosen` uses each column.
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
    _library: str = "polars"

    @staticmethod
    def _of(winner: Candidate, rule: str) -> "Tuning":
        binding, grid, curve, validation, notes = winner
        best, one_se = curve.index("best"), rules.one_se_index(curve.usable, curve.se)
        chosen, values = curve.index(rule), grid.values
        path = Path._of(binding, grid, curve.path)
        columns = binding.feature_names, binding.whole.data.n_features
        return Tuning(
            parameter=binding.unit.name,
            grid=values,
            scoring=validation.procedure.scorers[0].name,
            scores=curve.scores,
            mean=curve.mean,
            se=curve.se,
            best=float(values[best]),
            one_se=np.nan if one_se is None else float(values[one_se]),
            chosen=float(values[chosen]),
            rule=rule,
            size_exponent=validation.procedure.size_exponent,
            at_edge=bool(values[best] in (values[0], values[-1])),
            max_gap=worst_gap(curve.gap),
            selection_frequency=curve.selection_frequency(chosen, *columns),
            path=path,
            estimator=path.estimator(chosen),
            notes=notes,
            _library=binding.library,
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the mean score in its error band, and return the Matplotlib axes."""
        from regtune.plot import cv_curve

        return cv_curve(self, ax=ax)

    def _columns(self) -> Table:
        return {
            self.parameter: self.grid,
            "mean": self.mean,
            "se": self.se,
            "nonzero": self.path.n_nonzero,
        }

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
        edge = "; the best is at an edge" if self.at_edge else ""
        extent = f"{len(self.grid)} values, worst gap {self.max_gap:.1e}{edge}"
        return Summary(title, columns, [extent, *self.notes])


def tune(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    grid: int | ArrayLike = 100,
    cv: Any = 5,
    scoring: Any = None,
    rule: str = "best",
    size_exponent: float | None = None,
    subsample: float | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Tuning:
    """Choose ``alpha`` or ``C`` by cross-validation, and fit all the data with it.

    Parameters
    ----------
    estimator : estimator, or a Pipeline that ends in one
        It is left unchanged. A pipeline's earlier steps are fitted once per training fold.
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        Or whatever the pipeline accepts.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
    grid : int or sequence of float, default=100
        Values to try, or how many to make from the data. Such a grid grows by up to six decades
        while the score still improves at an end; a given one is used as it is.
    cv : int, splitter, iterable of splits, "loo", "gcv" or "alo", default=5
        A count gives scikit-learn's folds, stratified for classifiers. "loo" is exact
        leave-one-out, "gcv" its ridge approximation, and "alo" an approximation for any smooth
        loss.
    scoring : str or scorer, optional
        By default the squared error, the log loss for logistic regression, or accuracy for SVMs.
    rule : {"best", "1se"}, default="best"
        The best mean score, or the strongest penalty within one standard error of it.
    size_exponent : float, optional
        γ: a fold with a share s of the weight is fitted with C / s^γ, or the equivalent alpha.
        By default 0 for ridge and logistic regression, and 1 for the others.
    subsample : float or int, optional
        Cross-validate on this share, or number, of the rows, and carry the result by γ.
    sample_weight : array-like of shape (n_samples,), optional
        It weights the fits and the scores.
    groups : array-like of shape (n_samples,), optional
        Rows of one group stay on one side of each split.
    random_state : int or generator, optional
        If set, a count of folds is shuffled. It also picks the subsample.
    n_jobs : int, optional
        How many splits to fit at once: in threads, unless joblib is set to another back end.
    progress : bool, default=False
        Show a bar on standard error.

    Returns
    -------
    Tuning

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from regtune import Lasso
    >>> tuning = tune(Lasso(), *load_diabetes(return_X_y=True), rule="1se")
    >>> round(tuning.best, 4), round(tuning.chosen, 4), tuning.max_gap <= 1e-6
    (0.0038, 0.1868, True)
    """
    binding = Binding.of(estimator, X, y, sample_weight)
    options = Options(
        cv=cv,
        scoring=scoring,
        rule=rule,
        size_exponent=size_exponent,
        subsample=subsample,
        groups=groups,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
    )
    return Tuning._of(choose(binding, X, binding.check_grid(grid), options)[1], rule)
