"""Whether terms are worth a look, judged before any fold is spent on them."""

from regtune.tables import Dataset
from regtune.tables.search.plain import MOST_COLUMNS
from regtune.tables.search.stages import Request
from regtune.workflow.learner import Learner, Stage, TermRows
from regtune.workflow.options import CURVES, LINEAR, OF_TERMS, PAIRS
from regtune.workflow.parsimony import LEAST_SHARE
from regtune.workflow.plan import Plan
from regtune.workflow.request import read_calendar

#: With fewer rows in all, or for each column, or with more classes, "auto" does not search.
_FEWEST_ROWS = 100
_FEWEST_ROWS_A_COLUMN = 10
_MOST_CLASSES = 10
#: A stage is worth its folds if it gains so much scaled deviance on its training rows.
_LEAST_GAIN = 10
#: A model of straight lines is checked for bends on so many rows, with so many pairs.
_CHECKED_ROWS = 2_000
_CHECKED_PAIRS = 3
#: No folds follow that check, so the bends must gain more.
_LEAST_BEND = 30
_LEAST_BEND_SHARE = 0.05


def is_worth_searching(plan: Plan) -> bool:
    columns = plan.data.columns
    return (
        plan.n_rows >= max(_FEWEST_ROWS, _FEWEST_ROWS_A_COLUMN * len(columns))
        and 0 < len(columns) <= MOST_COLUMNS
        and len(plan.classes) <= _MOST_CLASSES
        and all(column.kind != "text" for column in columns)
    )


def promising(stages: dict[str, Stage]) -> list[str]:
    """A gain in training proves nothing, but without one the folds would find none either."""
    found = [LINEAR]
    for stage in CURVES, PAIRS:
        if stages[stage].gains_on(stages[found[-1]], _LEAST_GAIN, LEAST_SHARE):
            found.append(stage)
    return found[1:]


def find_bends(plan: Plan, data: Dataset) -> list[str]:
    """Return the terms that straight lines clearly lack, where other options implied those."""
    options = plan.options
    is_implied = options.sets_the_penalty and not options.given("terms", *OF_TERMS)
    if not (is_implied and is_worth_searching(plan)):
        return []
    table = TermRows(plan, data.X, read_calendar(data, options, [])).sample(_CHECKED_ROWS)
    try:
        stages = Learner(table, Request(), PAIRS, _CHECKED_PAIRS).stages()
    except ValueError:  # The sample may have missed every event, or every count above 0.
        return []
    bends = stages[PAIRS].gains_on(stages[LINEAR], _LEAST_BEND, _LEAST_BEND_SHARE)
    return stages[PAIRS].basis.by_size() if bends else []
