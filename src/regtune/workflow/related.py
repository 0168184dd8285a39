"""Finding related rows that the user has not named: of one identifier, copies, or close in time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from regtune.common.arrays import Indices, numbered
from regtune.common.wording import counted, quoted
from regtune.selection.dependence import DEFAULT_FOLDS, blocks_of_time
from regtune.tables import Dataset
from regtune.tables.dates import read_dates
from regtune.workflow.copies import find_copies
from regtune.workflow.pilots import errors_depend_on
from regtune.workflow.plan import Plan

OVERRULING = "--independent turns that off"
#: A single group with more of the rows leaves the folds too uneven to compare.
_LARGEST_SHARE = 0.5
#: Fewer equal rows cannot be told from the combinations of a few categories.
_FEWEST_ORIGINALS = 20
#: Two dates leave one fold, and with so few rows no test can show anything.
_FEWEST_DATES = 3
_FEWEST_DATED_ROWS = 20


class _Relation(NamedTuple):
    """Rows with the same number belong together."""

    numbers: Indices
    #: What was seen, and what those rows are called.
    finding: str
    rows: str


def with_related_rows(plan: Plan, data: Dataset, notes: list[str], in_time: bool = True) -> Plan:
    """Return the plan with the groups and the order of time that `data` shows, and say so."""
    options = plan.options
    if options.independent or options.foldid:
        return plan
    is_described = bool(options.group or options.time)
    relations = list(_copies(data))
    if not is_described:
        relations = [*_identified(data), *relations]
    elif not options.group and (identified := _identified(data)):
        notes.append(
            f"{identified[0].finding}, and the scores are for later rows of those already seen; "
            "add --group to score new ones."
        )

    found = plan
    for relation in relations:
        groups = _joined(found.data.groups, relation.numbers)
        if _can_be_split(groups):
            found = replace(found, data=replace(found.data, groups=groups))
            notes.append(f"{relation.finding}, so {relation.rows} stay in one fold; {OVERRULING}.")
        else:
            notes.append(
                f"{relation.finding}, but keeping {relation.rows} together too would leave too "
                "few groups for the folds, so the scores may be optimistic; see --group."
            )
    if in_time and not is_described and (times := _dependent_times(found, data, notes)) is not None:
        found = replace(found, data=replace(found.data, times=times))
    return plan if found is plan else _with_possible_folds(found, notes)


def clusters_of(data: Dataset) -> Indices | None:
    """Number the sets of rows whose errors may be alike: the groups, or else blocks of time."""
    if data.groups is not None:
        return numbered(data.groups)
    return None if data.times is None else blocks_of_time(data.times)


def _identified(data: Dataset) -> list[_Relation]:
    """Those along which the target is most alike come first, as not all may fit together."""
    relations = []
    for labels in () if data.identifiers is None else data.identifiers:
        ranks = labels.rank("dense").to_numpy()
        own = len(ranks) + 1 + np.arange(len(ranks))  # A row without a label stands alone.
        numbers = numbered(np.where(np.isnan(ranks), own, ranks))
        finding = f"The identifier {quoted(labels.name)} repeats"
        relations.append(_Relation(numbers, finding, "the rows that share one"))
    if len(relations) < 2:
        return relations
    target = numbered(data.y)
    return sorted(relations, key=lambda each: _variance_within(each.numbers, target))


def _variance_within(numbers: Indices, target: Indices) -> float:
    sizes = np.bincount(numbers)
    means = np.bincount(numbers, target) / sizes
    return float(np.square(target - means[numbers]).sum() / (len(numbers) - len(sizes)))


def _copies(data: Dataset) -> Iterator[_Relation]:
    numbers = find_copies(data)
    if numbers is not None and (n_originals := numbers.max() + 1) >= _FEWEST_ORIGINALS:
        finding = f"The table has {counted(len(numbers) - n_originals, 'copy', 'copies')} of rows"
        yield _Relation(numbers, finding, "a row and its copies")


def _joined(groups: Indices | None, numbers: Indices) -> Indices:
    """The smallest groups that keep both together."""
    first = numbers if groups is None else groups.astype(np.intp)
    size = first.max() + numbers.max() + 2
    links = (np.ones(len(first)), (first, first.max() + 1 + numbers))
    component = connected_components(sparse.coo_array(links, (size, size)), directed=False)[1]
    return numbered(component[first])


def _can_be_split(groups: Indices) -> bool:
    sizes = np.bincount(groups)
    return len(sizes) >= DEFAULT_FOLDS and sizes.max() <= _LARGEST_SHARE * len(groups)


def _dependent_times(plan: Plan, data: Dataset, notes: list[str]) -> Indices | None:
    """The ranks of the first date along which the errors depend on each other."""
    if data.dates is None or plan.n_rows < _FEWEST_DATED_ROWS:
        return None
    for dates in data.dates:
        # A date that many rows lack is that of some outcome, and not of the rows.
        if 2 * dates.null_count() > len(dates) or dates.drop_nulls().n_unique() < _FEWEST_DATES:
            continue
        try:
            times = _ranks(dates, np.asarray(data.lines))
            is_dependent = errors_depend_on(plan, times)
        except ValueError as error:
            notes.append(
                f"If the rows depend on their order in {quoted(dates.name)}, pass it to --time. "
                f"That could not be checked: {error}"
            )
            continue
        if is_dependent:
            notes.append(
                f"The errors of rows that are close in {quoted(dates.name)} are alike, so the "
                f"folds run forward in time, as under --time; {OVERRULING}."
            )
            return times
    return None


def _ranks(dates: pl.Series, lines: Indices) -> Indices:
    """A row without a date counts as the earliest, so it is never held out."""
    is_known = dates.is_not_null().to_numpy()
    known = dates.drop_nulls()
    if known.dtype == pl.String:
        numbers = known.cast(pl.Float64, strict=False)
        known = read_dates(known, lines[is_known]) if numbers.has_nulls() else numbers
    ranks = np.zeros(len(dates), dtype=np.intp)
    ranks[is_known] = known.rank("dense").to_numpy()
    return ranks


def _with_possible_folds(plan: Plan, notes: list[str]) -> Plan:
    """The options for the folds were chosen for independent rows, and may not apply to these."""
    options = plan.options
    most = plan.dependence.most_folds(plan.n_rows)
    if isinstance(options.folds, str) and not options.given("group", "time"):
        notes.append(f"--cv {options.cv} leaves out single rows, so folds are used instead.")
        options = replace(options, cv=None)
    if isinstance(options.folds, int) and options.folds > most:
        options = replace(options, cv=most)
    if plan.data.times is not None:
        options = replace(options, repeats=None)
    return plan.with_options(options)
