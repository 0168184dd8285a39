"""Nested cross-validation: tune on each outer training set, and score on rows kept out of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from regtune.arrays import Floats, Indices, Mask
from regtune.estimators.arguments import check_flag
from regtune.estimators.predictors import logits
from regtune.evaluation.held_out import HeldOut, baseline_of
from regtune.evaluation.nesting import Nesting
from regtune.evaluation.procedure import Procedure
from regtune.results import Result, Summary, Table, spread_rows
from regtune.score_names import readable
from regtune.selection.runner import Runner
from regtune.selection.splits import as_seed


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
    metrics, baselines : dict of str to float
        `mean` and `baseline` for each name in ``scoring``.
    parameter : {"alpha", "C"}
    chosen, n_nonzero : ndarray of shape (n_splits,)
        The value chosen on each outer training set, and the number of columns in use there.
    max_gap : float
        The worst relative duality gap of any fit made.
    predictions : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        Each row's held-out Xβ + b + offset: the mean if it was held out several times, and NaN
        if never.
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
        return np.asarray(special.softmax(logits(self._held_out_f()), axis=1))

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
        (name, sign), count = readable(self.scoring), len(self.scores)
        rows = spread_rows(count)
        columns = {
            "split": rows,
            name: sign * self.scores[rows],
            "baseline": sign * self.baseline_scores[rows],
            self.parameter: self.chosen[rows],
            "nonzero": self.n_nonzero[rows],
        }
        lines = [self._describe(scoring) for scoring in self.metrics]
        if self.mean - self.baseline <= np.nan_to_num(self.se):
            lines.append("The model is not a standard error better than one without columns.")
        return Summary(f"Nested cross-validation on {count:,} outer splits", columns, lines)

    def _describe(self, scoring: str) -> str:
        name, sign = readable(scoring)
        error = f" ± {self.se:.3g}" if scoring == self.scoring and np.isfinite(self.se) else ""
        mean, baseline = sign * self.metrics[scoring], sign * self.baselines[scoring]
        return f"{name}: {mean:.4g}{error}; without columns, {baseline:.4g}"


def assess(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    outer: Any = 5,
    cv: Any = 5,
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
    cv : as in `tune`, default=5
        The splits that choose, within each outer training set. Given splits and fold numbers
        refer to all the rows. If one of `outer` and `cv` runs forward in time, as
        ``TimeSeriesSplit`` does, a count for the other runs forward too.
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
    procedure = Procedure.of(estimator, X, y, options)
    nesting = Nesting.of(procedure.binding, X, outer, cv, groups, as_seed(random_state))
    return assess_on(nesting, procedure)


def assess_on(nesting: Nesting, procedure: Procedure, label: str = "Outer splits") -> Assessment:
    binding, splits, options = procedure.binding, nesting.outer, procedure.options
    held_out = HeldOut(binding, splits, options.get("scoring"))
    runner = Runner(1, check_flag(options.get("progress", False), "progress"), label)
    chosen, n_nonzero, gaps = [], [], []
    for number, split in enumerate(runner.track(splits, len(splits))):
        try:
            tuning = procedure.tune_on(split.train, nesting)
        except ValueError as error:
            raise ValueError(f"In the training rows of outer split {number}: {error}") from error
        fit, data = procedure.on_all_rows(tuning.estimator)
        held_out.add(fit, data, split)
        chosen.append(tuning.chosen)
        n_nonzero.append(fit.coef.any(axis=1).sum())
        gaps.append(tuning.max_gap)
    scores, baselines = held_out.scores(), baseline_of(binding, splits, options.get("scoring"))
    scoring = next(iter(scores))
    f = held_out.predictions()
    final = binding.stand_ins.stand_in(fit.coef[0, :, :1], fit.intercept[0])
    return Assessment(
        scoring=scoring,
        scores=scores[scoring].by_split,
        mean=scores[scoring].mean,
        se=scores[scoring].se,
        baseline=baselines[scoring].mean,
        baseline_scores=baselines[scoring].by_split,
        metrics=_means(scores),
        baselines=_means(baselines),
        parameter=binding.unit.name,
        chosen=np.array(chosen),
        n_nonzero=np.array(n_nonzero),
        max_gap=float(np.fmax.reduce(gaps)),
        predictions=f[:, 0] if f.shape[1] == 1 else f,
        _final=final,
        _library=binding.library,
    )


def _means(scores: Mapping[str, Any]) -> dict[str, float]:
    return {name: score.mean for name, score in scores.items()}
