"""Nested cross-validation: tune on each outer training set, and score on rows kept out of it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regtune.common.arrays import Floats, Indices, Mask
from regtune.common.notices import once_each
from regtune.common.results import Result, Summary, Table, spread_rows
from regtune.common.score_names import readable
from regtune.estimators.arguments import check_flag
from regtune.estimators.convergence import worst_gap
from regtune.evaluation.nesting import BASELINE, TUNED, Nesting, OuterFolds, Task
from regtune.selection import rules
from regtune.selection.runner import Runner
from regtune.selection.validation import CrossValidation, Procedure
from regtune.tuning.candidate import mean_by_row


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Result):
    """How well tuning and then fitting predicts rows that took no part in either.

    Attributes
    ----------
    scoring : str
    scores : ndarray of shape (n_splits,)
        On each outer test set; higher is better. They are NaN if the sets are single rows and the
        score needs more, as AUC does: `mean` is then the score of all their predictions.
    mean, se : float
        The mean over splits, weighted by their test weight, and its standard error.
    baseline : float
        The same mean for a model without columns: an intercept, and the offset if there is one.
    baseline_scores : ndarray of shape (n_splits,)
    gain_se : float
        The standard error of `mean` − `baseline`, from each split's own difference.
    beats_baseline : bool
        Whether that gain is beyond its noise.
    metrics, baselines : dict of str to float
        `mean` and `baseline` for each name in ``scoring``.
    parameter : {"alpha", "C"}
    chosen, n_nonzero : ndarray of shape (n_splits,)
        The value chosen on each outer training set, and the number of columns in use there.
    max_gap : float
        The worst relative duality gap of any fit made.
    predictions : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        Each row's held-out Xβ + b + offset: the mean if it was held out several times, and NaN
        if it never was, or has no weight.
    held_out : ndarray of bool, of shape (n_samples,)
    predicted, probabilities : ndarray
        What ``predict`` and ``predict_proba`` make of ``predictions[held_out]``. `probabilities`
        is None for a model without them.
    classes : ndarray of shape (n_classes,), or None
    """

    scoring: str
    scores: Floats
    mean: float
    se: float
    baseline: float
    baseline_scores: Floats
    metrics: dict[str, float]
    baselines: dict[str, float]
    parameter: str
    chosen: Floats
    n_nonzero: Indices
    max_gap: float
    predictions: Floats
    #: The last step of one of the fits, which knows what to make of f.
    _final: Any = field(repr=False)
    _library: str = "polars"
    gain_se: float = np.nan

    @property
    def beats_baseline(self) -> bool:
        return rules.is_clear(self.mean - self.baseline, self.gain_se)

    @property
    def held_out(self) -> Mask:
        return ~np.isnan(self.predictions.reshape(len(self.predictions), -1)[:, 0])

    @property
    def classes(self) -> Any:
        return getattr(self._final, "classes_", None)

    @property
    def predicted(self) -> Any:
        return self._final._predict_from(self._held_out_f())

    @property
    def probabilities(self) -> Floats | None:
        if not hasattr(self._final, "predict_proba"):
            return None
        return self._final._proba_from(self._held_out_f())

    def _held_out_f(self) -> Floats:
        return self.predictions.reshape(len(self.predictions), -1)[self.held_out]

    def plot(self, ax: Any = None) -> Any:
        """Draw each split's score beside the baseline's, and return the Matplotlib axes."""
        from regtune.plot import outer_scores

        return outer_scores(self, ax=ax)

    def _columns(self) -> Table:
        return {
            "split": np.arange(len(self.scores)),
            "score": self.scores,
            "baseline": self.baseline_scores,
            self.parameter: self.chosen,
            "nonzero": self.n_nonzero,
        }

    def _summary(self) -> Summary:
        (name, sign) = readable(self.scoring)
        count = len(self.scores)
        rows = spread_rows(count)
        columns = {
            "split": rows,
            name: sign * self.scores[rows],
            "baseline": sign * self.baseline_scores[rows],
            self.parameter: self.chosen[rows],
            "nonzero": self.n_nonzero[rows],
        }
        lines = [self._describe(scoring) for scoring in self.metrics]
        if not self.beats_baseline:
            lines.append("The model is not clearly better than one without columns.")
        return Summary(f"Nested cross-validation on {count:,} outer splits", columns, lines)

    def _describe(self, scoring: str) -> str:
        name, sign = readable(scoring)
        error = f" ± {self.se:.3g}" if scoring == self.scoring and np.isfinite(self.se) else ""
        mean = sign * self.metrics[scoring]
        baseline = sign * self.baselines[scoring]
        return f"{name}: {mean:.4g}{error}; without columns, {baseline:.4g}"


def assess(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    outer: Any = 5,
    cv: Any = None,
    groups: ArrayLike | None = None,
    random_state: Any = None,
    **options: Any,
) -> Assessment:
    """Estimate the error of a tuned model, by nested cross-validation.

    `tune` runs on each outer training set, and its model is scored on the outer test set. Unlike
    the best score of a `Tuning`, the result is not flattered by the choice.

    Parameters
    ----------
    estimator : estimator, or a Pipeline that ends in one
        Not a tuned twin: the tuning is done here. It is left unchanged.
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        Or whatever the pipeline accepts.
    y : array-like with n_samples rows
    outer : int, splitter, iterable of splits, fold numbers or "loo", default=5
        The splits that score.
    cv : as in `tune`, optional
        The splits that choose, within each outer training set. Given splits and fold numbers
        refer to all the rows. If one of `outer` and `cv` runs forward in time, as
        ``TimeSeriesSplit`` does, or numbers the folds, a count for the other respects that.
    groups : array-like of shape (n_samples,), optional
        Rows of one group stay on one side of each split, in both loops.
    random_state : int or generator, optional
        If set, counts of folds are shuffled.
    **options
        Any other argument of `tune`. ``sample_weight``, ``offset``, ``trials`` and ``strata``
        follow their rows. ``repeats`` is for the inner loop.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from regtune import Lasso
    >>> found = assess(Lasso(), *load_diabetes(return_X_y=True), scoring="r2")
    >>> round(found.mean, 2), round(found.baseline, 2), found.chosen.shape
    (0.48, -0.03, (5,))
    """
    task = Task.of(estimator, X, y, options)
    nesting = Nesting.of(task.binding, X, outer, cv, task.binding.dependence(groups, random_state))
    return assess_on(nesting, task, options.get("scoring"), "Outer splits")


def assess_on(nesting: Nesting, task: Task, scoring: Any, label: str) -> Assessment:
    task = replace(task, options=task.options | {"scoring": scoring})
    binding = task.binding
    splits = nesting.outer
    scorers = [
        binding.scorer(each).for_test_sets_of(splits.smallest_test)
        for each in (scoring if isinstance(scoring, list | tuple) and scoring else [scoring])
    ]
    for scorer in scorers:
        scorer.check_test_sets(splits, binding.rows, "Use fewer outer folds, or stratified ones")
    pools_steps = any(scorer.is_pooled and scorer.is_stepped for scorer in scorers)
    folds = OuterFolds(
        binding.whole, binding.rows, splits, task=task, nesting=nesting, pools_steps=pools_steps
    )
    procedure = Procedure(binding.model, scorers, 0.0, fits_whole=False, keeps_predictions=True)
    # One fold at a time: the workers are for the tuning within it.
    runner = Runner(1, check_flag(task.options.get("progress", False), "progress"), label)
    with once_each():
        curve = CrossValidation(procedure, folds, runner).assess(np.ones(2))

    scores = np.full((len(splits), 2), np.nan) if scorers[0].is_pooled else curve.scores
    names = [scorer.name for scorer in scorers]
    fit = curve.fold_paths[0]
    chosen, n_nonzero, gaps = map(np.array, zip(*folds.choices, strict=True))
    assert curve.predictions is not None
    f = mean_by_row(curve.predictions[:, TUNED], folds.held_out().rows, splits.n_rows)
    return Assessment(
        scoring=names[0],
        scores=scores[:, TUNED],
        mean=float(curve.mean[TUNED]),
        se=float(curve.se[TUNED]),
        baseline=float(curve.mean[BASELINE]),
        baseline_scores=scores[:, BASELINE],
        metrics=dict(zip(names, curve.means[:, TUNED].tolist(), strict=True)),
        baselines=dict(zip(names, curve.means[:, BASELINE].tolist(), strict=True)),
        parameter=binding.unit.name,
        chosen=chosen,
        n_nonzero=n_nonzero,
        max_gap=worst_gap(gaps),
        predictions=f[:, 0] if f.shape[1] == 1 else f,
        _final=binding.stand_ins.stand_in(fit.coef[0, :, :1], fit.intercept[0]),
        _library=binding.library,
        gain_se=float(splits.summarize(scores[:, TUNED] - scores[:, BASELINE])[1]),
    )
