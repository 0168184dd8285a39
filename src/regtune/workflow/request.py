"""From the options to the terms that are asked for, and the dates that may become terms."""

import numpy as np

from regtune.common.wording import quoted
from regtune.files.frames import Frame
from regtune.files.names import NameIndex
from regtune.tables import Dataset
from regtune.tables.columns import LEFT_OUT, Column
from regtune.tables.keys import BIRTH_NAME
from regtune.tables.learning import learn_dates
from regtune.tables.reading import Reader
from regtune.tables.search.stages import Request
from regtune.tables.terms.names import find_curves, find_pairs, names_in
from regtune.tables.values import Values
from regtune.workflow.options import Options
from regtune.workflow.plan import Plan

#: The share of the rows in which a date may be missing or late, and still be used unasked.
_MOST_STRAYS = 0.1


def read_calendar(data: Dataset, options: Options, notes: list[str]) -> Values:
    """Return the dates that may become terms. One that cannot be read is an error only if named."""
    frame = Frame({} if data.calendar is None else data.calendar.to_dict(), np.asarray(data.lines))
    reader = Reader.of_frame(data.schema.missing)
    named = _named(options, frame.index)
    empty = learn_dates(frame, [], reader)
    dates = empty
    for name in frame.names:
        try:
            own = learn_dates(frame, [name], reader, options.date_format)
        except ValueError as error:
            if name in named:
                raise
            notes.append(f"Column {quoted(name)} gets no calendar terms: {error}.")
        else:
            dates = dates.with_dates(own, [name])
    return empty.with_dates(dates, {*named, *_known_in_advance(dates, data)})


def _known_in_advance(dates: Values, data: Dataset) -> list[str]:
    """A date that many rows lack, or that follows the rows' own, may be that of the outcome."""
    days = {c.name: cells for c, cells in dates.each("number") if (c.gaps or 0) <= _MOST_STRAYS}
    births = [name for name in days if BIRTH_NAME.search(name)]
    time = data.schema.with_role("time")
    if time is not None and time.name in days:
        own = time.name
    elif data.events is None and (others := [name for name in days if name not in births]):
        own = min(others, key=lambda name: np.nanmean(days[name]))
    else:  # The one date of a survival table may well be that of its last contact.
        return births
    return [name for name in days if np.mean(days[name] > days[own]) <= _MOST_STRAYS]


def make_request(plan: Plan, dates: Values) -> Request:
    """Find the columns that the options name, and refuse what cannot be."""
    options = plan.options
    columns = (*plan.data.columns, *dates.features)
    _refuse_non_features(plan, columns)
    rising = find_curves(options.increasing or (), columns, "--increasing")
    falling = find_curves(options.decreasing or (), columns, "--decreasing")
    for name in {*rising} & {*falling}:
        raise ValueError(f"column {quoted(name)} cannot be both --increasing and --decreasing")
    index = NameIndex([column.name for column in plan.data.columns])
    request = Request(
        curves=tuple(find_curves(options.curves or (), columns, "--curves")),
        pairs=tuple(find_pairs(options.pair_list, columns, "--pairs")),
        directions=dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1),
        unpenalized=tuple(index.find_all(options.unpenalized or (), "--unpenalized")),
    )
    for name, sign in request.directions.items():
        _check_monotone(name, "--increasing" if sign > 0 else "--decreasing", request, plan)
    return request


def _check_monotone(name: str, option: str, request: Request, plan: Plan) -> None:
    if any(name in pair for pair in request.pairs):
        raise ValueError(f"{quoted(name)} is in --pairs, which could turn it against {option}")
    if (n_classes := len(plan.classes)) > 2:
        raise ValueError(f"{option} needs a number or two classes, and there are {n_classes:,}")
    if plan.options.group_levels:
        raise ValueError(f"{option} bounds the coefficients, which --group-levels rules out")


def _refuse_non_features(plan: Plan, features: tuple[Column, ...]) -> None:
    schema = plan.data.schema
    named = _named(plan.options, NameIndex([column.name for column in schema]))
    named -= {column.name for column in features}
    for column in (column for column in schema.others if column.name in named):
        role = f"left out as {column.reason}" if column.role == LEFT_OUT else f"the {column.role}"
        raise ValueError(f"column {quoted(column.name)} can have no term, since it is {role}")


def _named(options: Options, index: NameIndex) -> set[str]:
    curves = [*(options.curves or ()), *(options.increasing or ()), *(options.decreasing or ())]
    return names_in(curves, options.pair_list, index)
