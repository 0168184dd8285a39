"""Straight lines, curves and pairs, each tuned on the same folds, and the model that wins."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from regtune.common.arrays import Indices
from regtune.common.notices import diverting, warn
from regtune.common.wording import listed
from regtune.estimators.binding import Grid
from regtune.estimators.pipelines import last_step
from regtune.evaluation.nesting import Nesting, Task
from regtune.tables import Dataset
from regtune.tables.features import DATES, left_out_notes
from regtune.tables.search.stages import MOST_PAIRS, Request
from regtune.tables.terms.basis import Basis
from regtune.tuning.candidate import BiasCorrected, Candidate
from regtune.tuning.result import Tuning
from regtune.tuning.tune import find_winner
from regtune.workflow.display import working
from regtune.workflow.learner import Learner, TermRows, bind_targets
from regtune.workflow.options import AUTO, LINEAR, OF_TERMS, PAIRS
from regtune.workflow.parsimony import simplest_unbeaten
from regtune.workflow.plan import Plan
from regtune.workflow.prospects import is_worth_searching, promising
from regtune.workflow.recipe import Recipe
from regtune.workflow.request import make_request, read_calendar
from regtune.workflow.scores import Evidence, evidence_of, nested_evidence, within_folds

#: The terms are learned, tuned and scored on at most so many rows, and then fitted to all. A
#: row of k classes counts k − 1 times, up to a limit.
_MOST_ROWS = 30_000
_MOST_COUNTS = 10
#: Entries of the terms. With more, the folds take turns to save memory, and use BLAS's threads.
_MOST_SIDE_BY_SIDE = 10**7
#: Entries of the banded matrix of all the rows (1 GB), within which the number of pairs is kept.
_MOST_ENTRIES = 8 * 10**7
_FEWEST_PAIRS = 4
#: The terms are scaled for a ridge of strength 1. The grid grows if the best lies further away.
_AROUND_THE_PRIOR = np.logspace(1.5, -1, 9)
#: For least squares, more values cost nothing, and growing would take a second decomposition.
_FROM_FAR_ABOVE = np.logspace(4, -1, 17)


class Entry(NamedTuple):
    #: None for plain straight lines, since the stage `LINEAR` has the terms that the user named.
    stage: str | None
    plan: Plan
    winner: Candidate
    corrected: BiasCorrected
    #: They are given only if it wins.
    warnings: list[tuple[str, type[Warning]]]


class Outcome(NamedTuple):
    """The held-out score of each stage that was tried, and the one that won."""

    scores: dict[str | None, float]
    stage: str | None


def hold_contest(plan: Plan, data: Dataset, notes: list[str]) -> "Contest | None":
    """Return None where straight lines are asked for, or nothing else is worth trying."""
    options = plan.options
    wanted = options.wanted_terms
    if wanted == AUTO and not is_worth_searching(plan):
        wanted = LINEAR
    if wanted == LINEAR and not options.given(*OF_TERMS):
        return None

    bind_targets(plan.recipe, plan.data)  # An error must name its row among all, not in a sample.
    table = TermRows(plan, data.X, read_calendar(data, options, notes))
    request = make_request(plan, table.dates)
    sample = table.sample(_MOST_ROWS // int(np.clip(len(plan.classes) - 1, 1, _MOST_COUNTS)))
    sample = sample._replace(plan=_with_folds(sample.plan))
    learner = Learner(sample, request, PAIRS if wanted == AUTO else wanted, _count_pairs(plan))
    eligible: list[str | None] = [wanted]
    if wanted == AUTO:
        with working("Looking for curves", options.progress):
            eligible = [LINEAR if request.names_terms else None, *promising(learner.stages())]
        if eligible[-1] is None:
            return None
        learner.last_stage = eligible[-1]
    entries = [_tuned(learner, stage) for stage in dict.fromkeys([None, *eligible])]
    return Contest(table, learner, entries, entries[-len(eligible) :])


def _with_folds(plan: Plan) -> Plan:
    folds = plan.options.folds
    leaves_one_out = isinstance(folds, str) or 2 * folds > plan.n_rows
    return plan.with_options(replace(plan.options, cv=None)) if leaves_one_out else plan


def _count_pairs(plan: Plan) -> int:
    """A row of the banded matrix has two entries for a curve, and four for a pair."""
    room = (_MOST_ENTRIES // plan.n_rows - 2 * len(plan.data.columns)) // 4
    return int(np.clip(room, _FEWEST_PAIRS, MOST_PAIRS))


def _tuned(learner: Learner, stage: str | None) -> Entry:
    plan = learner.plan_for(stage)
    warnings: list[tuple[str, type[Warning]]] = []

    def keep(message: str, category: type[Warning]) -> bool:
        warnings.append((message, category))
        return True

    with diverting(keep):
        keywords = _keywords(learner, plan, stage) | {"keep_predictions": True}
        winner = find_winner(plan.estimator, plan.X, plan.data.targets, **keywords)
        return Entry(stage, plan, winner, winner.bias_corrected(), warnings)


def _keywords(learner: Learner, plan: Plan, stage: str | None) -> dict[str, Any]:
    keywords = plan.tuning_keywords() | {"repeats": plan.options.repeats or 1}
    if stage is None:
        return keywords
    if plan.n_rows * learner.stages()[stage].basis.width > _MOST_SIDE_BY_SIDE:
        keywords["n_jobs"] = plan.options.jobs or 1
    estimator = last_step(plan.estimator)
    is_prior = not estimator._l1_ratio()
    if is_prior and keywords["grid"] is None:
        strengths = _FROM_FAR_ABOVE if plan.recipe.name == "ridge" else _AROUND_THE_PRIOR
        values = estimator._unit.from_strength(strengths, plan.total_weight)
        keywords["grid"] = Grid(values, strengths, is_from_data=True)
    if is_prior and not plan.options.given("size_exponent", "subsample"):
        keywords["size_exponent"] = 0.0  # A prior is the same for any number of rows.
    return keywords


@dataclass(frozen=True)
class Contest:
    #: All the rows, where the learner may have just a sample.
    table: TermRows
    learner: Learner
    #: From the simplest up. The first is there for comparison, even if it may not win.
    entries: list[Entry]
    eligible: list[Entry]

    @cached_property
    def leader(self) -> Entry:
        return self.eligible[simplest_unbeaten([entry.winner for entry in self.eligible])]

    @property
    def basis(self) -> Basis:
        stage = self.leader.stage
        return Basis() if stage is None else self.learner.stages()[stage].basis

    def outcome(self) -> Outcome:
        scores = {}
        for entry in self.entries:
            splits, by_split, _ = entry.corrected
            scores[entry.stage] = float(splits.summarize(by_split)[0])
        return Outcome(scores, self.leader.stage)

    def evidence(self, recipe: Recipe) -> Evidence:
        """Each fold is scored by the stage, and at the strength, that the other folds choose."""
        plan = replace(self.leader.plan, recipe=recipe)
        if plan.options.nested:
            count = plan.fold_count(plan.options.nested, "--nested")
            return nested_evidence(plan, self._task(), count, plan.tuning_keywords())
        winners = [entry.winner for entry in self.eligible]
        splits = self.leader.corrected.splits
        scores = np.empty(len(splits))
        f: Any = copy(self.leader.corrected.f)
        for fold, test in enumerate(splits.tests):
            chosen = self.eligible[simplest_unbeaten(winners, without=fold)].corrected
            assert chosen.f is not None
            scores[fold] = chosen.scores[fold]
            f[test] = chosen.f[test]
        return evidence_of(plan, winners[0], splits, scores, f)

    def _task(self) -> Task:
        tasks = []
        for stage, plan, winner, *_ in self.eligible:
            options = within_folds(_keywords(self.learner, plan, stage))
            tasks.append(Task(plan.estimator, plan.X, plan.data.targets, options, winner.binding))
        return _WholeContest(**vars(tasks[-1]), rivals=tasks)

    def tuned_plan(self) -> Plan:
        """That of the rows behind the leader's tuning."""
        return self.learner.table.encoded(self.basis, self.leader.plan, self.learner.request)

    def final_fit(self, tuned: Plan, tuning: Tuning) -> Callable[[], tuple[Plan, Any]]:
        """Return what gives the plan of all the rows, and the estimator that is fitted to them.

        It holds nothing of the contest, whose matrices can be freed before it makes its own.
        """
        unit = tuned.estimator._unit
        whole = self.table.plan
        if tuned.n_rows == whole.n_rows:
            # Outside a pipeline the features have no names, so its settings must go by position.
            settings = tuned.estimator.get_params() | {unit.name: tuning.chosen}
            return lambda: (tuned, copy(last_step(tuning.estimator)).set_params(**settings))
        strength = unit.to_strength(tuning.chosen, tuned.total_weight)
        strength *= (whole.total_weight / tuned.total_weight) ** tuning.size_exponent
        value = {unit.name: float(unit.from_strength(strength, whole.total_weight))}
        like = replace(self.leader.plan, recipe=tuned.recipe)
        return partial(_fit_to_all, self.table, self.basis, like, self.learner.request, value)

    def announce(self, tuned: Plan, notes: list[str]) -> None:
        """Give the leader's warnings, and correct the notes that speak of straight lines."""
        for message, category in self.leader.warnings:
            warn(message, category)
        lines = self.table.plan
        before, after = (f"so the model is {plan.recipe.name}" for plan in (lines, tuned))
        stale = _notes_on_dates(lines)
        notes[:] = [note.replace(before, after) for note in notes if note not in stale]
        notes += [*_notes_on_dates(tuned), *self._departures()]

    def _departures(self) -> Iterator[str]:
        asked = self.table.plan
        tuned = self.leader.plan
        if dates := [name for name in self.table.dates.columns if name in self.basis.columns]:
            yield f"The model has calendar terms of {listed(dates)}, so new rows need that too."
        if tuned.n_rows < asked.n_rows:
            yield (
                f"The terms and the strength were chosen and scored on {tuned.n_rows:,} of the "
                "rows, and then fitted to all."
            )
        if tuned.options.cv != asked.options.cv:
            yield f"--cv {asked.options.cv} cannot learn terms for each row, so folds are used."


def _fit_to_all(
    table: TermRows, basis: Basis, like: Plan, request: Request, value: dict[str, float]
) -> tuple[Plan, Any]:
    plan = table.encoded(basis, like, request)
    estimator = plan.estimator.set_params(**value)
    return plan, estimator.fit(plan.matrix, plan.data.targets, **plan.data.row_keywords)


def _notes_on_dates(plan: Plan) -> list[str]:
    return left_out_notes([column for column in plan.data.schema.others if column.reason == DATES])


@dataclass(frozen=True)
class _WholeContest(Task):
    """What nested folds repeat on each outer training set."""

    rivals: Sequence[Task] = ()

    def winner_on(self, train: Indices, nesting: Nesting) -> Candidate:
        winners = [task.winner_on(train, nesting) for task in self.rivals]
        return winners[simplest_unbeaten(winners)]
