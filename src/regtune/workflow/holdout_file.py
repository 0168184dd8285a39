"""Scoring the final model, and the constant, on the rows of ``--test``."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from regtune.common.levels import Levels, spell
from regtune.common.wording import counted, listed, quoted
from regtune.estimators.base import StandIns
from regtune.estimators.binding import Binding
from regtune.estimators.pipelines import last_step
from regtune.selection.splits import Fold
from regtune.solvers.solution import Solution
from regtune.tables import Dataset
from regtune.tables.newdata import load_holdout
from regtune.workflow.held_out import HeldOut
from regtune.workflow.plan import Plan, path_of, read_options
from regtune.workflow.recipe import CONCORDANCE
from regtune.workflow.risks import check_horizon, with_risks
from regtune.workflow.scores import Evidence


def score_test_file(
    plan: Plan, model: Any, evidence: Evidence, notes: list[str]
) -> tuple[dict[str, float], HeldOut]:
    """Score by the tuning's metric, and by one that is easier to read."""
    options = plan.options
    own_notes = list[str]()
    estimator = last_step(model)
    constant = evidence.constant.estimator
    scoring = evidence.score.name
    try:
        data = load_holdout(options.test, read_options(options), model, plan.data, own_notes)
        y = plan.recipe.fitted_target(data.y, data.target.name)
        check_horizon(options.horizon, data, "these rows")
        if plan.classes:
            y = _as_known_classes(y, estimator.classes_, own_notes)
        if options.weight and data.weights is None:
            own_notes.append(f"There is no column {quoted(options.weight)}, so rows count equally.")
        if plan.encoder is None:
            f = estimator._decide(data.X, data.offsets)
        else:
            f = model._apply(estimator._decide, data.X, {"offset": data.offsets})
        f0 = constant._decide(np.zeros((len(y), 1)), data.offsets)
        data = replace(data, X=None, y=y)
        plain = "accuracy" if plan.classes else "r2" if data.events is None else CONCORDANCE
        names = [*(options.scorings or [scoring])]
        if plain != "r2" or len(y) > 1:
            names.append(plain)
        scores = {name: _score(name, plan, data, f, estimator) for name in names}
    except ValueError as error:
        raise ValueError(f"--test {path_of(options.test)}".strip() + f": {error}") from None
    notes += [f"Test file: {note}" for note in own_notes]
    source = f"the {counted(len(y), 'row')} of the test data"
    held_out = HeldOut.of(plan, source, data, f, f0, estimator)
    if plan.recipe.kind.has_events:
        own = estimator._decide(plan.matrix, plan.data.offsets)
        own_constant = constant._decide(np.zeros((plan.n_rows, 1)), plan.data.offsets)
        training = HeldOut.of(plan, "", plan.data, own, own_constant, estimator)
        held_out = with_risks(replace(held_out, training=training), options.horizon)
    return scores, held_out


def _score(name: str, plan: Plan, data: Dataset, f: np.ndarray, estimator: Any) -> float:
    if plan.recipe.kind.has_events:
        return _score_beside_training(name, plan, data, f, estimator)
    if not plan.classes:
        binding = Binding.of(plan.recipe.constant(None), f, data.targets, **data.row_keywords)
        scorer = binding.scorer(name)
        rows = binding.whole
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


def _score_beside_training(
    name: str, plan: Plan, data: Dataset, f: np.ndarray, estimator: Any
) -> float:
    """As a fold is scored: its deviance is what it adds to that of the training rows."""
    train = plan.data
    n_rows = plan.n_rows + len(f)
    f = np.vstack([estimator._decide(plan.matrix, train.offsets), f])
    weights = [np.ones(len(d.y)) if d.weights is None else d.weights for d in (train, data)]
    strata = None if train.strata is None else np.concatenate([train.strata, data.strata])
    y = np.vstack([train.targets, data.targets])
    binding = Binding.of(plan.recipe.constant(None), f, y, np.concatenate(weights), strata=strata)
    trained, tested = np.split(np.arange(n_rows), [plan.n_rows])
    identity = Solution.exact(np.ones((1, 1, 1)), np.zeros((1, 1)))
    fold = Fold(binding.rows.sample(trained), binding.rows.sample(tested))
    return float(binding.scorer(name).of_fit(identity, fold)[0, 0])


def _as_known_classes(y: np.ndarray, classes: np.ndarray, notes: list[str]) -> np.ndarray:
    if y.dtype != classes.dtype:  # The rows have a class of another type, or only some classes.
        levels = Levels(classes.tolist())
        found = [(label, levels.find(label)) for label in y.tolist()]
        y = np.array([label if k is None else classes[k] for label, k in found], dtype=object)
    known = set(classes.tolist())
    unseen = [label for label in y.tolist() if label not in known]
    distinct = sorted(set(map(spell, unseen)))
    if len(unseen) == len(y):
        raise ValueError(
            f"its labels, {listed(distinct)}, are not the training file's {listed(classes)}"
        )
    if unseen:
        notes.append(
            f"Classes not seen in training count as wrong in {counted(len(unseen), 'row')}: "
            f"{listed(distinct)}."
        )
    return y
