"""From a file to the features, target, weights and groups that a fit needs."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from regtune.tables.cells import as_labels
from regtune.tables.columns import Column
from regtune.tables.dates import holds_dates
from regtune.tables.features import declare_column, missing_notes, read_features, spelling_notes
from regtune.tables.keys import dates_among, identifiers_among, keys_by_name
from regtune.tables.libsvm import LibsvmFile, select_indices
from regtune.tables.loading import load_columns
from regtune.tables.numbers import NumberReader
from regtune.tables.origin import REMEMBERED, Origin
from regtune.tables.roles import Roles
from regtune.tables.sources import Source, open_data
from regtune.tables.special import read_special
from regtune.tables.table import LINE, ReadOptions, Table
from regtune.tables.totals import refuse_sums, refuse_totals, subtotal_notes
from regtune.tables.wording import counted, quoted

# A LIBSVM file wider than this keeps only the indices that occur, if those are under half.
_COMPACTED_FROM = 10_000
_PER_ROW = (
    *("X", "y", "weights", "groups", "times", "offsets", "events", "strata", "lines"),
    *("identifiers", "dates"),
)


@dataclass(frozen=True)
class Dataset:
    """Rows ready for fitting.

    Attributes
    ----------
    X : polars.DataFrame or sparse array
        A table's features, with nulls and text still in them, or a LIBSVM file's matrix.
    y : ndarray
        Floats, or strings for a text target.
    columns : tuple of Column
        The kind of each of a table's features; empty for a LIBSVM file.
    weights, groups, times, offsets, events, strata : ndarray or None
        One entry a row. Groups are numbered, strata are text, and times are ranks in rising order.
        Offsets include the logarithm of any exposure. An event is 1, and a censored time 0.
    lines : ndarray or None
        Where each row of a table stands in its file, or from 1 in its frame.
    identifiers, dates : polars.DataFrame or None
        The columns without a role that may show which rows are related, as text.
    left_out : dict
        For each column that was not taken as a feature, the reason, such as "identifiers".
    """

    X: Any
    y: np.ndarray
    columns: tuple[Column, ...]
    target: Column
    origin: Origin
    description: str
    left_out: dict[str, str] = field(default_factory=dict)
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    offsets: np.ndarray | None = None
    events: np.ndarray | None = None
    strata: np.ndarray | None = None
    lines: np.ndarray | None = None
    identifiers: pl.DataFrame | None = None
    dates: pl.DataFrame | None = None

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
        _note_dropped(int(unlabelled.sum()), len(y), "a label", notes)
        X, y = X[~unlabelled], y[~unlabelled]
    indices = np.unique(X.indices)
    if len(indices) == 0:
        raise ValueError("the LIBSVM file has no features")
    if indices[-1] <= max(_COMPACTED_FROM, 2 * len(indices)):
        indices = np.arange(min(indices[0], 0 if options.first_index == 0 else 1), indices[-1] + 1)
    target, origin = Column("label", "number"), Origin("label", indices=indices)
    return Dataset(select_indices(X, indices), y, (), target, origin, file.description)


def read_table(
    table: Table, options: ReadOptions, roles: Roles, notes: list[str], *, is_sample: bool = False
) -> Dataset:
    """Read by roles that are resolved. A sample only settles what each column is."""
    reader = NumberReader(options.decimal, options.missing, table.separator, table.decimal)
    names = roles.candidates(table.columns)
    wanted = dict.fromkeys(names + roles.special())
    unused = keys_by_name(name for name in table.columns if name not in wanted)
    cells = load_columns(table, [*wanted, *unused], {*roles.labels(), *unused}, reader)

    target = declare_column(cells[str(roles.target)], roles, options.missing)
    # Rows without a target go first, so that their other cells cannot sway the columns' types.
    if not (present := rows_with_target(cells, target, reader, [] if is_sample else notes)).all():
        cells = cells.filter(present)
    keys, cells = cells.select(unused).get_columns(), cells.drop(unused)
    if options.skip_footer is None:
        refuse_totals(cells)
        notes += subtotal_notes(cells)
    candidates = [declare_column(cells[name], roles, options.missing) for name in names]
    reader.observe(cells[target.name], target.unit)
    columns, X, left_out = read_features(
        cells, candidates, roles, reader, notes, table.row_names, is_sample
    )
    y = read_target(cells, target, reader)
    if target.kind == "category":
        notes += spelling_notes(y)
    numbers = [values for values in X if values.dtype == pl.Float64]
    if options.skip_footer is None:
        refuse_sums([*numbers, y], cells[LINE])

    special = {} if is_sample else read_special(cells, roles, reader, options.date_format)
    # A column that the user has declared is meant as a feature, and is no clue to anything.
    declared = {*roles.features, *roles.categorical, *roles.text}
    clues = {*left_out, *keys_by_name(names)} - declared
    keys += [cells[name] for name in names if name in clues]
    special["identifiers"] = identifiers_among(keys, left_out, options.missing)
    special["dates"] = dates_among(keys, left_out, options.missing)
    notes += reader.notes()
    if not is_sample:
        notes += missing_notes({values.name: values.null_count() for values in numbers})
    origin = Origin(
        target.name,
        reader.file_mark,
        () if table.has_header else (*table.columns,),
        offset=roles.offset,
        exposure=roles.exposure,
        encoding=table.encoding,
        **{name: getattr(options, name) for name in REMEMBERED},
    )
    values = y.to_numpy(writable=True)  # A view would keep every column of the file in memory.
    data = Dataset(X, values, columns, target, origin, table.description, left_out, **special)
    return data if data.times is None else data.take(np.argsort(data.times, kind="stable"))


def rows_with_target(
    cells: pl.DataFrame, target: Column, reader: NumberReader, notes: list[str] | None = None
) -> pl.Series:
    """Tell which rows have a target, and count the others in a note if notes are kept."""
    if target.kind == "number":
        absent = reader.is_missing(cells[target.name])
    else:
        absent = as_labels(cells[target.name], reader.missing).is_null()
    if notes is not None and absent.any():
        line = cells[LINE].filter(absent)[0]
        where = f"a value of {quoted(target.name)}, the first on line {line}"
        _note_dropped(int(absent.sum()), len(cells), where, notes)
    return ~absent


def _note_dropped(n_dropped: int, n_rows: int, what: str, notes: list[str]) -> None:
    if n_dropped == n_rows:
        raise ValueError("the target is missing in every row")
    notes.append(f"Dropped {counted(n_dropped, 'row')} without {what}.")


def read_target(cells: pl.DataFrame, target: Column, reader: NumberReader) -> pl.Series:
    """Return floats or labels, with nulls where the target is missing."""
    if target.kind == "number":
        return reader.read(cells[target.name], cells[LINE], target.unit)
    labels = as_labels(cells[target.name], reader.missing)
    if holds_dates(labels):
        raise ValueError(
            f"the target {quoted(target.name)} holds dates; name another with --target"
        )
    return labels
