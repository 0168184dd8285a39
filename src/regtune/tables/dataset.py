"""From a file to the features, target, weights and groups that a fit needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from regtune.common.stored import State, Stored
from regtune.common.wording import listed, quoted
from regtune.files.frames import Frame
from regtune.files.libsvm import LibsvmFile, select_indices
from regtune.files.sources import Source, open_data
from regtune.files.table import ReadOptions, Table
from regtune.tables.columns import LEFT_OUT, TARGET, Column
from regtune.tables.features import (
    DATES,
    Training,
    count_gaps,
    gap_notes,
    learn_features,
    spelling_notes,
)
from regtune.tables.keys import dates_among, identifiers_among, keys_by_name
from regtune.tables.kinds import uses_types
from regtune.tables.origin import REMEMBERED, Origin
from regtune.tables.reading import Reader
from regtune.tables.roles import Roles
from regtune.tables.schema import Schema
from regtune.tables.special import learn_special, read_special
from regtune.tables.targets import (
    learn_target,
    note_dropped,
    refuse_amounts,
    rows_with_target,
)
from regtune.tables.totals import refuse_sums, refuse_totals, subtotal_notes

# A LIBSVM file wider than this keeps only the indices that occur, if those are under half.
_COMPACTED_FROM = 10_000
_PER_ROW = (
    *("X", "y", "weights", "groups", "times", "offsets", "events", "strata", "lines"),
    *("identifiers", "dates", "calendar", "last_known"),
)


@dataclass(frozen=True)
class Dataset(Stored):
    """Rows ready for fitting.

    Attributes
    ----------
    X : Values or sparse array
        A table's features, or a LIBSVM file's matrix.
    y : ndarray
        Floats, booleans or strings.
    schema : Schema
        It has no features for a LIBSVM file.
    weights, groups, times, offsets, events, strata : ndarray or None
        One entry a row. Groups are numbered, strata are text, and times are ranks in rising order.
        Offsets include the logarithm of any exposure. An event is 1, and a censored time 0.
    lines : ndarray or None
        Where each row of a table stands in its file, or from 1 in its frame.
    identifiers, dates : polars.DataFrame or None
        The columns without a role that may show which rows are related.
    calendar : polars.DataFrame or None
        The cells of the dates that are no features, but may become terms.
    last_known : ndarray or None
        With `times`: what y would be if it had not changed since the time before.
    roles : Roles or None
        Those that a table was read by, in its own names.
    """

    X: Any
    y: np.ndarray
    schema: Schema
    origin: Origin
    description: str
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    offsets: np.ndarray | None = None
    events: np.ndarray | None = None
    strata: np.ndarray | None = None
    lines: np.ndarray | None = None
    identifiers: pl.DataFrame | None = None
    dates: pl.DataFrame | None = None
    calendar: pl.DataFrame | None = None
    last_known: np.ndarray | None = None
    roles: Roles | None = None

    def _from_version_1(self, state: State) -> State:
        target = replace(state.pop("target"), role=TARGET)
        reasons = state.pop("left_out", {}).items()
        left_out = (Column(name, "text", role=LEFT_OUT, reason=why) for name, why in reasons)
        return state | {"schema": Schema(state.pop("columns"), (target, *left_out))}

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.schema.features

    @property
    def target(self) -> Column:
        return self.schema.target

    @property
    def targets(self) -> Any:
        """What a fit takes as y."""
        return self.y if self.events is None else np.column_stack([self.y, self.events])

    @property
    def row_keywords(self) -> dict[str, Any]:
        """What a fit takes for each row, beside X and y."""
        given = {"offset": self.offsets, "strata": self.strata}
        return {"sample_weight": self.weights} | {k: v for k, v in given.items() if v is not None}

    def take(self, rows: np.ndarray) -> Self:
        """Return the rows at the given positions."""
        per_row = {name: getattr(self, name) for name in _PER_ROW}
        return replace(self, **{k: v[rows] for k, v in per_row.items() if v is not None})


def load_dataset(source: Source, options: ReadOptions, roles: Roles, notes: list[str]) -> Dataset:
    """Read training data, and add to `notes` whatever was assumed or left out.

    Parameters
    ----------
    source : str, path or DataFrame
        A path, ``-`` for standard input, ``sample:NAME``, or a pandas or Polars frame.
    options : ReadOptions
    roles : Roles
    notes : list of str

    Examples
    --------
    >>> data = load_dataset("sample:iris", ReadOptions(), Roles(target="petal_width"), [])
    >>> [column.kind for column in data.columns]
    ['number', 'number', 'number', 'category']
    """
    with open_data(source, replace(options, expected=roles.names())) as opened:
        if isinstance(opened, LibsvmFile):
            return _from_libsvm(opened, options, roles, notes)
        notes += opened.notes
        return read_table(opened, options, roles.resolve(opened, notes), notes)


def _from_libsvm(file: LibsvmFile, options: ReadOptions, roles: Roles, notes: list[str]) -> Dataset:
    if given := roles.given():
        raise ValueError(
            f"{given[0]} names a column, but a LIBSVM file has only a label and indices"
        )
    X, y = file.read()
    notes += file.notes
    if (unlabelled := np.isnan(y)).any():
        note_dropped(int(unlabelled.sum()), len(y), "a label", notes)
        X = X[~unlabelled]
        y = y[~unlabelled]
    indices = np.unique(X.indices)
    if len(indices) == 0:
        raise ValueError("the LIBSVM file has no features")
    if indices[-1] <= max(_COMPACTED_FROM, 2 * len(indices)):
        indices = np.arange(min(indices[0], 0 if options.first_index == 0 else 1), indices[-1] + 1)
    schema = Schema((), (Column("label", "number", role=TARGET),))
    return Dataset(select_indices(X, indices), y, schema, Origin(indices=indices), file.description)


def read_table(
    table: Table, options: ReadOptions, roles: Roles, notes: list[str], *, is_sample: bool = False
) -> Dataset:
    """Learn the schema by roles that are resolved. A sample only settles what each column is."""
    names = roles.candidates(table.columns)
    wanted = dict.fromkeys(names + roles.special())
    unused = keys_by_name(name for name in table.columns if name not in wanted)
    whole = table.read([*wanted, *unused], {*roles.labels(), *unused})
    reader = Reader.of_table(table, options)
    training = _training(table, whole, reader, roles, is_sample)
    training = replace(training, date_format=options.date_format)

    target = replace(training.column(str(roles.target)), role=TARGET)
    # Rows without a target go first, so that their other cells cannot sway the columns' kinds.
    is_fitted = rows_with_target(whole, target, reader, [] if is_sample else notes)
    frame = whole.filter(is_fitted)
    training = replace(training, frame=frame)
    if options.skip_footer is None:
        in_use = frame.select(wanted)
        refuse_totals(in_use)
        notes += subtotal_notes(in_use)
    X, left_out = learn_features(training, names, notes)
    _refuse_unplaced(X.features, roles)
    target, y = learn_target(frame, target, reader, gaps=float(np.mean(~is_fitted)))
    if target.name not in roles.categorical and whole[target.name].dtype == pl.String:
        refuse_amounts(target)
    notes += spelling_notes(target)
    if options.skip_footer is None:
        refuse_sums(whole, [*X.features, target], reader.numbers, is_fitted)

    special = [] if is_sample else learn_special(training, options.date_format)
    by_row = read_special(frame, special, reader)
    by_row |= _clues(training, [*unused, *names], left_out)
    dated = [c.name for c in left_out if c.reason == DATES]
    if not roles.features:
        dated += [c.name for c in special if c.kind == "date" and c.name not in roles.drop]
    by_row["calendar"] = pl.DataFrame([frame[name] for name in dated]) if dated else None
    notes += reader.notes()
    if not is_sample:
        notes += gap_notes(count_gaps(X))
    schema = Schema(X.features, (target, *special, *left_out), options.missing)
    origin = Origin(
        fields=() if table.has_header else tuple(table.columns),
        encoding=table.code_page,
        **{name: getattr(options, name) for name in REMEMBERED},
    )
    data = Dataset(
        X, y, schema, origin, table.description, lines=frame.lines, roles=roles, **by_row
    )
    return data if data.times is None else data.take(np.argsort(data.times, kind="stable"))


def _refuse_unplaced(features: Sequence[Column], roles: Roles) -> None:
    for column in (c for c in features if c.name in roles.ordered and not c.order):
        placed = set(map(column.find_level, roles.ordered[column.name]))
        unplaced = [level for k, level in enumerate(column.levels) if k not in placed]
        raise ValueError(f"--ordered gives no place to {listed(unplaced)} in {quoted(column.name)}")


def _training(
    table: Table, frame: Frame, reader: Reader, roles: Roles, is_sample: bool
) -> Training:
    typed = (frame.typed_numbers(name) for name in frame.names if frame.is_numeric(name))
    # Where people typed, fractions that a program could read show how they write the others.
    if table.is_laid_out and any((np.floor(numbers) < numbers).any() for numbers in typed):
        reader.numbers.usual_mark = "."
    has_types = reader.has_types and uses_types(frame)
    orders = table.orders | roles.ordered
    return Training(frame, reader, roles, has_types, table.row_names, is_sample, orders)


def _clues(training: Training, names: Sequence[str], left_out: Sequence[Column]) -> dict[str, Any]:
    """Return the columns that may show which rows are related."""
    roles = training.roles
    reasons = {column.name: column.reason for column in left_out}
    # A column that the user has declared is meant as a feature, and is no clue to anything.
    clues = {*reasons, *keys_by_name(names)} - set(roles.chosen())
    keys = [training.frame[name] for name in names if name in clues]
    return {
        "identifiers": identifiers_among(keys, reasons, training.reader),
        "dates": dates_among(keys, reasons, training.reader),
    }
