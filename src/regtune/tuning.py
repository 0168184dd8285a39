"""Choosing alpha or C by cross-validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regtune.arrays import Floats
from regtune.choosing import choose
from regtune.choosing.candidate import Candidate
from regtune.choosing.options import Options
from regtune.estimators.arguments import check_choice
from regtune.estimators.binding import Binding
from regtune.estimators.convergence import worst_gap
from regtune.estimators.docstrings import documented
from regtune.path import Path, fit_path
from regtune.results import Result, Summary, Table, spread_rows
from regtune.selection import rules

#: The arguments of `tune` that have an entry for each row, beside X, y and the groups.
BY_ROW = ("sample_weight", "offset", "trials", "strata")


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
    metrics : dict of ndarray of shape (n_values,)
        The mean of each score asked for, by name.
    predictions : ndarray of shape (n_samples,) or (n_samples, n_outputs), or None
        Under `keep_predictions`, each row's held-out Xβ + b + offset at `chosen`: the mean if it
        was held out several times, and NaN if never.
    at_edge : bool
        Whether `best` is an end of the grid.
    max_gap : float
        The worst relative duality gap of any fit made.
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

    @staticmethod
    def _of(winner: Candidate) -> "Tuning":
        binding, grid, curve = winner.binding, winner.grid, winner.curve
        validation, options = winner.validation, winner.options
        best, one_se = curve.index("best"), rules.one_se_index(curve.usable, curve.se)
        chosen, values = curve.index(options.rule), grid.values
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
        )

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
        title += f", blend {self.blend:g}" * (self.blend < 1)
        edge = "; the best is at an edge" if self.at_edge else ""
        extent = f"{len(self.grid)} values, worst gap {self.max_gap:.1e}{edge}"
        return Summary(title, columns, [extent, *self.notes])


@documented(like=fit_path)
def tune(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    grid: int | ArrayLike = 100,
    cv: Any = None,
    repeats: int | None = None,
    scoring: Any = None,
    rule: str | None = None,
    size_exponent: float | str | None = None,
    subsample: float | None = None,
    relax: bool = False,
    stop_early: bool = False,
    keep_predictions: bool = False,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    strata: ArrayLike | None = None,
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
    grid : int or sequence of float, default=100
        Values to try, or how many to make from the data. Such a grid grows by up to six decades
        while the score still improves at an end; a given one is used as it is.
    cv : int, fold numbers, splitter, iterable of splits, "loo", "gcv" or "alo", optional
        A count, by default 5, gives scikit-learn's folds, stratified for classifiers. Fold numbers,
        one for each row, are glmnet's ``foldid``. "loo" is exact leave-one-out, "gcv" its ridge
        approximation, and "alo" an approximation for any smooth loss.
    repeats : int, optional
        How often to repeat a count of folds, shuffled anew each time. By default 1, but see `rule`.
    scoring : str, scorer or a list of them, optional
        By default the squared error, the log loss for logistic regression, accuracy for SVMs, or
        the model's own deviance. The first of a list chooses, and all are in `Tuning.metrics`.
    rule : {"best", "1se", "smooth"}, optional
        The best mean score; the strongest penalty within one standard error of it; or the best
        after smoothing the mean along the logarithm of the strength. By default "best". Without
        `cv` or `rule`, a classifier on up to 1,000 rows gets "smooth" and 3 repeats.
    size_exponent : float or "auto", optional
        γ: a fold with a share s of the weight is fitted with C / s^γ, or the equivalent alpha.
        By default, and under "auto", it is 0 for ridge and logistic regression and 1 for the
        others; with `subsample`, one split of all the rows picks it from 0 to 1.
    subsample : float or int, optional
        Cross-validate on this share, or number, of the rows, and carry the result by γ.
    relax : bool, default=False
        Under an L1 penalty, also tune a blend of each fit with the unpenalized refit on its
        columns: 0, ¼, ½, ¾ or all of the former.
    stop_early : bool, default=False
        End the path once the mean score is clearly past its best. The grid is then shorter.
    keep_predictions : bool, default=False
        Fill `Tuning.predictions`.
    sample_weight : array-like of shape (n_samples,), optional
        It weights the fits and the scores.
    offset, trials, strata : array-like, optional
        As in the estimator's ``fit``. They follow their rows into every fold.
    groups : array-like of shape (n_samples,), optional
        Rows of one group stay on one side of each split.
    random_state : int or generator, optional
        If set, a count of folds is shuffled, as it always is for rows that are sorted by y. It
        also picks the subsample.
    n_jobs : int, optional
        How many threads share the splits, unless joblib is set to another back end.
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
    winner = find_winner(
        estimator,
        X,
        y,
        grid=grid,
        cv=cv,
        repeats=repeats,
        scoring=scoring,
        rule=rule,
        size_exponent=size_exponent,
        subsample=subsample,
        relax=relax,
        stop_early=stop_early,
        keep_predictions=keep_predictions,
        sample_weight=sample_weight,
        offset=offset,
        trials=trials,
        strata=strata,
        groups=groups,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
    )
    return Tuning._of(winner)


def find_winner(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    grid: Any = 100,
    is_fold: bool = False,
    fixes_columns: bool = False,
    **options: Any,
) -> Candidate:
    """`tune`, for callers that need the splits and each one's predictions too.

    With `fixes_columns` a pipeline's steps are fitted just once, and every row must have weight.
    """
    by_row = {name: options.pop(name, None) for name in BY_ROW}
    binding = Binding.of(estimator, X, y, is_fold=is_fold, **by_row)
    if fixes_columns:
        binding, X = binding.with_fixed_columns(), binding.whole.data.X
    return choose(binding, X, binding.check_grid(grid), Options(**options))[1]
