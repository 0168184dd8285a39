"""Scores beside the tuning score: a constant's, the nested one, and a test file's."""

import warnings
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import get_scorer

import regtune
from regtune.estimators.pipelines import last_step
from regtune.tables.holdout import load_holdout
from regtune.tables.wording import counted, listed, quoted
from regtune.workflow.display import number
from regtune.workflow.plan import Plan, path_of, read_options


class Score(NamedTuple):
    name: str
    mean: float
    se: float = np.nan

    def describe(self) -> str:
        return number(self.mean) + ("" if np.isnan(self.se) else f" ± {number(self.se)}")

    def error_left(self, baseline: float) -> float:
        """Return the distance from a perfect score, as a share of the constant's.

        >>> Score("neg_log_loss", -0.1).error_left(-0.4), Score("accuracy", 0.75).error_left(0.5)
        (0.25, 0.5)
        """
        perfect = 0.0 if self.name.startswith("neg_") else 1.0
        return (perfect - self.mean) / (perfect - baseline) if baseline < perfect else np.nan


def baseline_score(plan: Plan, scoring: str) -> float:
    """Score the best constant on the same folds, or on all the rows where folds are single rows.

    NaN means that the score is not defined for a constant.
    """
    folds = plan.options.folds
    if isinstance(folds, str) or plan.n_rows < 2 * folds:
        cv = [(np.arange(plan.n_rows),) * 2]
    else:
        cv = plan.splitting(folds, "--cv")
    rows = plan.data.X.iloc if plan.matrix is None else plan.matrix
    keywords: dict[str, Any] = plan.keywords() | {
        "grid": [1.0],
        "cv": cv,
        "scoring": plan.scorer() or scoring,
        "progress": False,
    }
    try:
        with warnings.catch_warnings(action="ignore"):
            tuning = regtune.tune(plan.recipe.constant(), 0 * rows[:, :1], plan.data.y, **keywords)
    except (ValueError, TypeError):
        return np.nan
    return float(tuning.mean[0])


def nested_score(plan: Plan, count: int, scoring: str) -> Score:
    """Repeat the whole procedure on each outer training set, and score it on the rest."""
    outer = plan.splitting(count, "--nested")
    with warnings.catch_warnings(action="ignore", category=regtune.GridEdgeWarning):
        found = regtune.assess(
            plan.estimator, plan.X, plan.data.y, outer=outer, **plan.tuning_keywords()
        )
    return Score(scoring, found.mean, found.se)


def score_test_file(plan: Plan, model: Any, scoring: str, notes: list[str]) -> dict[str, float]:
    """Score by the tuning's metric, and by one that is easier to read."""
    options, own_notes = plan.options, list[str]()
    try:
        data = load_holdout(
            options.test, read_options(options), model, plan.data, options.weight, own_notes
        )
        y = plan.recipe.fitted_target(data.y, data.target.name)
        X, estimator = plan.encoder.transform(data.X) if plan.encoder else data.X, last_step(model)
        if plan.classes:  # Numbered, so that the second of two is the positive one.
            y, estimator = _class_numbers(y, estimator.classes_, own_notes), copy(estimator)
            estimator.classes_ = np.arange(len(plan.classes))
        if options.weight and data.weights is None:
            own_notes.append(f"There is no column {quoted(options.weight)}, so rows count equally.")
        names = [scoring, "accuracy" if plan.classes else "r2"][: len(y)]
        scores = {name: _score(name, estimator, X, y, data.weights) for name in names}
    except ValueError as error:
        raise ValueError(f"--test {path_of(options.test)}".strip() + f": {error}") from None
    notes += [f"Test file: {note}" for note in own_notes]
    return scores


def _score(name: str, estimator: Any, X: Any, y: np.ndarray, weights: Any) -> float:
    if name != "neg_log_loss":
        return float(get_scorer(name)(estimator, X, y, sample_weight=weights))
    # scikit-learn's scorer insists that the rows hold exactly the model's classes.
    likelihood = (estimator.predict_proba(X) * (y[:, None] == estimator.classes_)).sum(axis=1)
    return float(np.average(np.log(likelihood.clip(np.finfo(float).eps)), weights=weights))


def _class_numbers(y: np.ndarray, classes: np.ndarray, notes: list[str]) -> np.ndarray:
    labels = (y if classes.dtype.kind == "i" else y.astype(str)).tolist()
    known = {label: k for k, label in enumerate(classes.tolist())}
    unseen = [label for label in labels if label not in known]
    if len(unseen) == len(y):
        raise ValueError(
            f"its labels, {listed(sorted(set(unseen)))}, are not the training file's "
            f"{listed(classes)}"
        )
    if unseen:
        notes.append(
            f"Classes not seen in training count as wrong in {counted(len(unseen), 'row')}: "
            f"{listed(sorted(set(unseen)))}."
        )
    return np.array([known.get(label, len(known)) for label in labels])
