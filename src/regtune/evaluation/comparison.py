"""Which of several models is better, and whether the rows can tell."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer_names

from regtune.common.arrays import Floats, Mask
from regtune.common.notices import once_each
from regtune.common.results import Result, Summary, Table
from regtune.common.score_names import readable
from regtune.estimators.binding import Binding
from regtune.evaluation.assessment import Assessment, assess_on
from regtune.evaluation.nesting import Nesting, Task
from regtune.selection import rules
from regtune.selection.splits import Splits


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Nested scores of several models on the same outer splits, and their paired differences.

    Attributes
    ----------
    names : tuple of str
        In the order given, as are the arrays.
    scoring : str
    mean, se : ndarray of shape (n_models,)
        As in `Assessment`; higher is better.
    best : str
        The name with the best mean; of equals, the first.
    difference : ndarray of shape (n_models,)
        Each mean minus the best, so 0 or less.
    interval : ndarray of shape (n_models, 2)
        A 95% interval for each difference. It is NaN where there is one score a model, not one
        for each of several splits.
    within_noise : ndarray of bool, of shape (n_models,)
        Whether the interval fails to exclude 0.
    assessments : dict of str to Assessment
    """

    names: tuple[str, ...]
    scoring: str
    mean: Floats
    se: Floats
    best: str
    difference: Floats
    interval: Floats
    assessments: dict[str, Assessment]
    _library: str = "polars"

    @property
    def within_noise(self) -> Mask:
        return ~(self.interval[:, 1] < 0)

    def plot(self, ax: Any = None) -> Any:
        """Draw each difference in its interval, and return the Matplotlib axes."""
        from regtune.plot import differences

        return differences(self, ax=ax)

    def _columns(self) -> Table:
        return {
            "model": self.names,
            "mean": self.mean,
            "se": self.se,
            "difference": self.difference,
            "low": self.interval[:, 0],
            "high": self.interval[:, 1],
            "within_noise": self.within_noise,
        }

    def _summary(self) -> Summary:
        (name, sign) = readable(self.scoring)
        best = self.assessments[self.best]
        order = np.argsort(-self.mean, kind="stable")
        cells = [
            ("", "", "best") if self.names[k] == self.best else self._verdict(k) for k in order
        ]
        columns: Table = {
            "model": [self.names[k] for k in order],
            name: sign * self.mean[order],
            "se": self.se[order],
            **dict(zip(["worse by", "95% interval", ""], zip(*cells, strict=True), strict=True)),
        }
        title = f"Comparison by nested cross-validation, on the same {len(best.scores):,} splits"
        return Summary(title, columns, [f"Without columns: {sign * best.baseline:.4g}"])

    def _verdict(self, k: int) -> tuple[Any, str, str]:
        high, low = -self.interval[k]
        if np.isnan(low):
            return abs(self.difference[k]), "", "too few splits to tell"
        verdict = "within noise" if self.within_noise[k] else "worse"
        return abs(self.difference[k]), f"{low:z.4g} to {high:z.4g}", verdict


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: ArrayLike,
    *,
    outer: Any = 5,
    cv: Any = None,
    scoring: Any = None,
    grid: Any = None,
    groups: ArrayLike | None = None,
    random_state: Any = None,
    **options: Any,
) -> Comparison:
    """Assess several models on the same outer splits, and say which differences are noise.

    Parameters
    ----------
    estimators : dict of str to estimator or Pipeline
        All classifiers or all regressions, and not yet tuned.
    X, y, outer, cv, groups, random_state, **options
        As in `assess`.
    scoring : str, scorer or list, optional
        It tunes and scores every model. By default it is their own score if they share a loss,
        and else accuracy or the squared error.
    grid : int, sequence of float, or a dict of them by name, optional

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from regtune import Lasso, Ridge
    >>> found = compare({"ridge": Ridge(), "lasso": Lasso()}, *load_diabetes(return_X_y=True))
    >>> found.interval.shape, found.within_noise
    ((2, 2), array([ True,  True]))
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError(
            "estimators must be a dict of names and models, such as "
            f"{{'ridge': Ridge(), 'lasso': Lasso()}}; got {estimators!r}."
        )
    grids = grid if isinstance(grid, Mapping) else dict.fromkeys(estimators, grid)
    if unknown := [name for name in grids if name not in estimators]:
        raise ValueError(f"grid names {unknown}, but the models are {list(estimators)}.")
    tasks = {
        name: Task.of(estimator, X, y, options | {"grid": grids.get(name)})
        for name, estimator in estimators.items()
    }
    bindings = [task.binding for task in tasks.values()]
    scoring = _common_scoring(bindings, scoring)
    nesting = Nesting.of(bindings[0], X, outer, cv, bindings[0].dependence(groups, random_state))
    with once_each():
        found = {
            k: assess_on(nesting, task, scoring, f"Assessing {k}") for k, task in tasks.items()
        }
    names = tuple(found)
    each = list(found.values())
    mean = np.array([one.mean for one in each])
    if np.isnan(mean).all():
        raise ValueError(f"scoring={each[0].scoring!r} is undefined (NaN) on some outer split.")
    best = rules.best_index(mean)
    difference = np.minimum(mean - mean[best], 0.0)
    margin = _margin(np.transpose([one.scores - each[best].scores for one in each]), nesting.outer)
    return Comparison(
        names=names,
        scoring=each[0].scoring,
        mean=mean,
        se=np.array([one.se for one in each]),
        best=names[best],
        difference=difference,
        interval=np.column_stack([difference - margin, difference + margin]),
        assessments=found,
        _library=bindings[0].library,
    )


def _margin(differences: Floats, splits: Splits) -> Floats:
    """Half of Nadeau and Bengio's corrected t interval, from (splits, models) differences.

    Training sets share rows even where test sets do not, so the correction always applies.
    """
    overlap = splits.test_weight.sum() / splits.train_weight.sum()
    se = rules.mean_and_se(differences, splits.test_weight, overlap)[1]
    return np.asarray(special.stdtrit(len(splits) - 1, 0.975) * se)


def _common_scoring(bindings: list[Binding], scoring: Any) -> Any:
    kinds = {is_classifier(binding.final) for binding in bindings}
    if len(kinds) > 1:
        raise ValueError("estimators must be all classifiers or all regressions.")
    if all(binding.model.family == bindings[0].model.family for binding in bindings):
        return scoring
    if scoring is None:
        return "accuracy" if kinds == {True} else "neg_mean_squared_error"
    for name in scoring if isinstance(scoring, list | tuple) else [scoring]:
        if isinstance(name, str) and name not in get_scorer_names():
            bindings[0].scorer(name)  # Refuses a name that is simply unknown.
            raise ValueError(
                f"scoring={name!r} is each model's own loss, and these differ in it. Choose a "
                "score that they share."
            )
    return scoring
