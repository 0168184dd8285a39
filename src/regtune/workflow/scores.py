"""What the model and a constant score on the same held-out rows, free of the tuning's optimism."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from regtune.common.arrays import Floats
from regtune.common.notices import diverting, silenced
from regtune.common.score_names import perfect_score
from regtune.common.wording import counted
from regtune.evaluation.assessment import assess_on
from regtune.evaluation.nesting import Nesting, Task
from regtune.selection import rules
from regtune.selection.dependence import DEFAULT_FOLDS
from regtune.selection.splits import Splits
from regtune.selection.validation import CrossValidation
from regtune.tuning.candidate import Candidate
from regtune.tuning.options import as_list
from regtune.tuning.tune import find_winner, tune
from regtune.workflow.display import number
from regtune.workflow.held_out import HeldOut
from regtune.workflow.measures import gain_in_ranking
from regtune.workflow.plan import Plan
from regtune.workflow.risks import with_risks

#: Up to so many rows, the choice of a strength flatters enough to be worth nested folds, and those
#: cost little. With more, each fold is scored at the other folds' choice.
_NESTED_ROWS = 1_000
#: What the nested folds that nobody asked for may cost.
_MOST_OUTER_FOLDS = 10
_MOST_VALUES = 25
#: Standard errors. A ranking shows a weak signal sooner than a loss does, but fitting noise costs
#: it nothing, so it must gain more.
_CLEAR_RANKING = 2.5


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
        perfect = perfect_score(self.name)
        return (perfect - self.mean) / (perfect - baseline) if baseline < perfect else np.nan


class Verdict(NamedTuple):
    """The held-out score, the constant's, and whether their difference is within its noise."""

    score: Score
    baseline: float
    is_noise: bool


class Evidence(NamedTuple):
    """What one set of folds says of the model. Pickles of 0.2.0 hold a tuple of this name."""

    source: str
    score: Score
    by_split: np.ndarray
    splits: Splits
    #: For each training row, NaN if it was not held out; None on a cluster.
    f: np.ndarray | None
    #: The `Tuning` of a model without columns, on the same splits.
    constant: Any

    def held_out(self, plan: Plan, estimator: Any) -> HeldOut | None:
        if self.f is None:
            return None
        f, f0 = (each.reshape(plan.n_rows, -1) for each in (self.f, self.constant.predictions))
        rows = np.flatnonzero(np.isfinite(f + f0).all(axis=1))
        folds = np.zeros(plan.n_rows, dtype=np.intp)
        for fold, test in enumerate(self.splits.tests):
            folds[test] = fold
        lines = np.arange(1, plan.n_rows + 1) if plan.data.lines is None else plan.data.lines
        data = replace(plan.data, lines=lines).take(rows)
        source = f"{counted(len(rows), 'row')} held out in {self.source}"
        held_out = HeldOut.of(plan, source, data, f[rows], f0[rows], estimator, folds[rows])
        if plan.recipe.kind.has_events:
            return with_risks(held_out, plan.options.horizon)
        return held_out.aimed_at_the_mean() if plan.recipe.predicts_mean_of_log else held_out

    def verdict(self, plan: Plan, held_out: HeldOut | None) -> Verdict:
        """Folds differ far more than models do, so each is compared with its own constant."""
        baseline = float(self.constant.mean[0])
        gain = self.score.mean - baseline
        se = np.nan
        if len(self.by_split) == len(self.constant.scores):
            se = float(self.splits.summarize(self.by_split - self.constant.scores[:, 0])[1])
        is_clear = np.isnan(gain) or rules.is_clear(gain, se)
        if held_out is not None and (plan.classes or plan.recipe.kind.has_events):
            rank_gain, rank_se = gain_in_ranking(held_out)
            ranks_well = rank_gain > _CLEAR_RANKING * rank_se
            if plan.options.class_weight:  # It gives up on the plain score, but not on the order.
                is_clear = ranks_well
            else:
                is_clear = is_clear or (ranks_well and gain > 0)
        return Verdict(self.score, baseline, is_noise=not is_clear)


def tuning_baseline(plan: Plan, winner: Candidate, evidence: Evidence) -> float:
    """Return the constant's score, validated just as the model was."""
    validation = winner.validation
    scoring = winner.validation.procedure.scorers[0].name
    if not isinstance(validation, CrossValidation):
        sample = plan.tuning_keywords()["subsample"]
        constant = _validate_constant(plan, scoring, validation.method, subsample=sample)
    elif validation.folds.splits is evidence.splits:
        constant = evidence.constant
    else:
        constant = _validate_constant(plan, scoring, validation.folds.splits)
    return float(constant.mean[0])


def honest_evidence(plan: Plan, winner: Candidate) -> Evidence:
    """Return held-out predictions, none of whose rows had a say in the strength behind it."""
    keywords = plan.tuning_keywords()
    if plan.options.nested:
        return _nested(plan, plan.fold_count(plan.options.nested, "--nested"), keywords)
    if plan.matrix is None:
        return _bias_corrected(plan, winner)

    n_folds = _count_folds(winner)
    is_searched = keywords["grid"] is None
    if is_searched:
        keywords["stop_early"] = True
    keywords["grid"] = values = _coarse_values(winner, is_searched=is_searched)
    keywords |= {"cv": None, "repeats": 1, "rule": winner.options.rule}
    rows = np.arange(plan.n_rows) if winner.options.sample is None else winner.options.sample
    possible = plan.dependence.take(rows).most_folds(len(rows))
    count = min(n_folds or DEFAULT_FOLDS, _MOST_OUTER_FOLDS, possible)
    if len(values) > 1 and plan.n_rows <= _NESTED_ROWS:
        with suppress(ValueError):  # The rows may be too few to be split twice.
            return _nested(plan, count, keywords)
    if n_folds is None:
        keywords |= {"cv": count, "keep_predictions": True}
        with diverting(_is_said_already):
            winner = find_winner(plan.estimator, plan.X, plan.data.targets, **keywords)
    return _bias_corrected(plan, winner)


def _coarse_values(winner: Candidate, is_searched: bool) -> Floats:
    """Evenly over the whole range, since the search has placed its own by every row's score."""
    values = winner.grid.values
    if is_searched:
        fine = winner.binding.make_grid(None, may_add=winner.binding.model.family.is_quadratic)
        values = np.append(fine.values, values[winner.grid.strengths < fine.strengths[-1]])
    count = min(len(values), _MOST_VALUES)
    return values[np.linspace(0, len(values) - 1, count).round().astype(int)]


def _bias_corrected(plan: Plan, winner: Candidate) -> Evidence:
    return evidence_of(plan, winner, *winner.bias_corrected())


def evidence_of(
    plan: Plan, winner: Candidate, splits: Splits, by_split: Floats, f: Floats | None
) -> Evidence:
    scoring = winner.validation.procedure.scorers[0].name
    score = Score(scoring, *map(float, splits.summarize(by_split)))
    constant = _validate_constant(plan, scoring, splits)
    return Evidence("cross-validation", score, by_split, splits, f, constant)


def _count_folds(winner: Candidate) -> int | None:
    """Return None for a leave-one-out, whose predictions do not serve the measures.

    A single row cannot be ranked within its fold, and pushes the constant away from itself.
    """
    validation = winner.validation
    if not isinstance(validation, CrossValidation) or isinstance(winner.options.cv, str):
        return None
    splits = validation.folds.splits
    return len(splits.first_round()) if splits.smallest_test > 1 else None


def _nested(plan: Plan, count: int, keywords: dict[str, Any]) -> Evidence:
    """Repeat the tuning on each outer training set, and score it on the rest."""
    task = Task.of(plan.estimator, plan.X, plan.data.targets, within_folds(keywords))
    task = replace(task, fixes_columns=not plan.options.nested)
    return nested_evidence(plan, task, count, keywords)


def within_folds(keywords: dict[str, Any]) -> dict[str, Any]:
    """Return those that do not make the splits."""
    return {name: value for name, value in keywords.items() if name not in ("cv", "groups")}


def nested_evidence(plan: Plan, task: Task, count: int, keywords: dict[str, Any]) -> Evidence:
    scoring = as_list(keywords["scoring"])[0]  # The others only describe the tuning.
    with diverting(_is_said_already):
        nesting = Nesting.of(task.binding, plan.X, count, keywords["cv"], keywords["groups"])
        found = assess_on(nesting, task, scoring, "Outer splits")
    score = Score(found.scoring, found.mean, found.se)
    splits = nesting.outer
    constant = _validate_constant(plan, found.scoring, splits)
    # As a tuning's, with an output for a class that has no weight.
    f = task.binding.final._widen(found.predictions.reshape(plan.n_rows, -1))
    return Evidence("nested cross-validation", score, found.scores, splits, f, constant)


def _is_said_already(message: str, category: type[Warning]) -> bool:
    """The tuning of all the rows has made its remarks. Only a failed fit is news."""
    return not issubclass(category, ConvergenceWarning)


def _validate_constant(plan: Plan, scoring: str | None, cv: Splits | str, **more: Any) -> Any:
    """Return the `Tuning` of a model without columns."""
    keywords = plan.keywords() | more
    keywords.update(scoring=plan.scorers(scoring), progress=False)
    if plan.matrix is None:  # The same count, groups and seed deal the same folds again.
        blank = 0 * plan.X.iloc[:, :1]
        keywords["cv"] = plan.tuning_keywords()["cv"]
    else:
        blank = np.zeros((plan.n_rows, 1))
        keywords |= {"cv": cv, "keep_predictions": True}
    # A leave-one-out from one fit works only for the model's own loss.
    estimator = plan.recipe.constant(None if isinstance(cv, str) else scoring)
    try:
        with silenced():
            return tune(estimator, blank, plan.data.targets, grid=[1.0], **keywords)
    except (ValueError, TypeError):
        if scoring is None:
            raise
    # The score is not defined for a constant, but its predictions still serve.
    found = _validate_constant(plan, None, cv, **more)
    return replace(found, mean=found.mean * np.nan, scores=found.scores * np.nan)
