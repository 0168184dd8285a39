"""Evidence beside the tuning: a constant's, that of outer folds, and a test file's."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import get_scorer

import regtune
from regtune.estimators.base import StandIns
from regtune.estimators.binding import Binding
from regtune.estimators.pipelines import last_step
from regtune.tables import Dataset
from regtune.tables.newdata import load_holdout
from regtune.tables.wording import counted, listed, quoted
from regtune.workflow.display import number
from regtune.workflow.held_out import HeldOut
from regtune.workflow.plan import Plan, path_of, read_options, roles_of
from regtune.workflow.recipe import CONCORDANCE

# Standard errors of the paired gain.
_STEADY = 4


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


def _validate_constant(plan: Plan, scoring: str | None, outer: int | None = None) -> Any:
    """Return the `Tuning` of a model without columns, on the tuning's folds or on `outer` ones.

    Where folds are single rows it is scored on all of them: left out, each row would push the
    constant away from itself.
    """
    cv = outer or plan.options.folds
    keywords = plan.keywords()
    keywords.update(scoring=plan.scorers(scoring), progress=False)
    if isinstance(cv, str) or plan.n_rows < 2 * cv:
        keywords["cv"] = [(np.arange(plan.n_rows),) * 2]
    else:
        keywords |= {"cv": plan.splitter(outer, "--nested")} if outer else plan.splitting()
    rows, is_local = (plan.X.iloc, False) if plan.matrix is None else (plan.matrix, True)
    problem = plan.recipe.constant(scoring), 0 * rows[:, :1], plan.data.targets
    try:
        with warnings.catch_warnings(action="ignore"):
            return regtune.tune(*problem, grid=[1.0], keep_predictions=is_local, **keywords)
    except (ValueError, TypeError):
        if scoring is None:
            raise
    # The score is not defined for a constant, but its predictions still serve.
    found = _validate_constant(plan, None, outer)
    return replace(found, mean=found.mean * np.nan, scores=found.scores * np.nan)


class Evidence(NamedTuple):
    """What one set of folds says of the model."""

    source: str
    score: Score
    by_split: np.ndarray
    #: The mean of each score, by name.
    means: dict[str, float]
    #: For each training row, NaN if it was not held out; None on a cluster.
    f: np.ndarray | None
    #: The `Tuning` of a model without columns, on the same folds.
    constant: Any

    @property
    def baseline(self) -> float:
        return float(self.constant.mean[0])

    @property
    def is_noise(self) -> bool:
        """Whether the model gains at most a standard error on the constant.

        Folds that differ in difficulty inflate that error, so a gain that is steady from fold to
        fold counts too. It must be large, since the strength was chosen to show one.
        """
        steady, count = np.inf, len(self.by_split)
        if count == len(self.constant.scores) > 2:
            gains = self.by_split - self.constant.scores[:, 0]
            steady = _STEADY * np.std(gains, ddof=1) / np.sqrt(count)
        return bool(self.score.mean - self.baseline <= min(np.nan_to_num(self.score.se), steady))

    def held_out(self, plan: Plan, estimator: Any) -> HeldOut | None:
        if self.f is None:
            return None
        f, f0 = (each.reshape(plan.n_rows, -1) for each in (self.f, self.constant.predictions))
        rows = np.flatnonzero(np.isfinite(f[:, 0] + f0[:, 0]))
        lines = np.arange(1, plan.n_rows + 1) if plan.data.lines is None else plan.data.lines
        data = replace(plan.data, lines=lines).take(rows)
        source = f"{counted(len(rows), 'row')} held out in {self.source}"
        return _held_out(plan, source, data, f[rows], f0[rows], estimator, self.means)


def tuning_evidence(plan: Plan, tuning: Any) -> Evidence:
    k = np.argmax(tuning.grid == tuning.chosen)
    score = Score(tuning.scoring, float(tuning.mean[k]), float(tuning.se[k]))
    means = {name: float(curve[k]) for name, curve in tuning.metrics.items()}
    found = tuning.scores[:, k], means, tuning.predictions
    return Evidence("cross-validation", score, *found, _validate_constant(plan, score.name))


def nested_evidence(plan: Plan, count: int) -> Evidence:
    """Repeat the whole procedure on each outer training set, and score it on the rest."""
    outer, keywords = plan.splitter(count, "--nested"), plan.tuning_keywords()
    with warnings.catch_warnings(action="ignore", category=regtune.GridEdgeWarning):
        nested = regtune.assess(plan.estimator, plan.X, plan.data.targets, outer=outer, **keywords)
    score = Score(nested.scoring, nested.mean, nested.se)
    found = nested.scores, nested.metrics, nested.predictions
    constant = _validate_constant(plan, score.name, count)
    return Evidence("nested cross-validation", score, *found, constant)


def _held_out(plan: Plan, *parts: Any) -> HeldOut:
    names = ("classes",) if plan.classes else plan.recipe.kind.measures
    return HeldOut(plan.options.log_target, names, *parts)


def score_test_file(
    plan: Plan, model: Any, tuned: Evidence, notes: list[str]
) -> tuple[dict[str, float], HeldOut]:
    """Score by the tuning's metric, and by one that is easier to read."""
    options, own_notes, estimator = plan.options, list[str](), last_step(model)
    constant, scoring = tuned.constant.estimator, tuned.score.name
    try:
        reading, roles = read_options(options), roles_of(options)
        data = load_holdout(options.test, reading, model, plan.data, roles, own_notes)
        y = plan.recipe.fitted_target(data.y, data.target.name)
        if plan.classes:
            y = _as_known_classes(y, estimator.classes_, own_notes)
        if options.weight and data.weights is None:
            own_notes.append(f"There is no column {quoted(options.weight)}, so rows count equally.")
        X = plan.encoder.transform(data.X) if plan.encoder else data.X
        f, f0 = estimator._decide(X, data.offsets), constant._decide(0 * X[:, :1], data.offsets)
        data = replace(data, X=None, y=y)
        plain = "accuracy" if plan.classes else "r2" if data.events is None else CONCORDANCE
        names = [*(options.scorings or [scoring]), *[plain] * (plain != "r2" or len(y) > 1)]
        scores = {name: _score(name, plan, data, f, estimator) for name in names}
    except ValueError as error:
        raise ValueError(f"--test {path_of(options.test)}".strip() + f": {error}") from None
    notes += [f"Test file: {note}" for note in own_notes]
    source = f"the {counted(len(y), 'row')} of the test data"
    return scores, _held_out(plan, source, data, f, f0, estimator, scores)


def _score(name: str, plan: Plan, data: Dataset, f: np.ndarray, estimator: Any) -> float:
    if not plan.classes:
        binding = Binding.of(plan.recipe.constant(None), f, data.targets, **data.row_keywords)
        scorer, rows = binding.scorer(name), binding.whole
        scores = scorer.of_predictions(scorer.truth(rows), f[rows.rows, None], rows.weight)
        return float(scores[0, 0])
    # The rows may lack a class, or have a new one. Numbered, the second of two is the positive one.
    numbers = {label: k for k, label in enumerate(plan.classes)}
    y = np.array([numbers.get(label, len(numbers)) for label in data.y.tolist()])
    echo = StandIns(estimator).stand_in(np.eye(f.shape[1]), np.zeros(f.shape[1]))
    echo.classes_ = np.arange(len(numbers))
    if name != "neg_log_loss":
        return float(get_scorer(name)(echo, f, y, sample_weight=data.weights))
    likelihood = (echo.predict_proba(f) * (y[:, None] == echo.classes_)).sum(axis=1)
    return float(np.average(np.log(likelihood.clip(np.finfo(float).eps)), weights=data.weights))


def _as_known_classes(y: np.ndarray, classes: np.ndarray, notes: list[str]) -> np.ndarray:
    if classes.dtype.kind != "i":
        y = y.astype(str).astype(object)
    known = set(classes.tolist())
    unseen = [label for label in y.tolist() if label not in known]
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
    return y
