"""Reading new rows for a fitted model, block by block."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.pipeline import Pipeline

from regtune.tables.columns import Column, read_columns
from regtune.tables.dataset import Dataset, read_target, rows_with_target
from regtune.tables.encoder import TableEncoder
from regtune.tables.features import missing_notes
from regtune.tables.libsvm import LibsvmFile, select_indices
from regtune.tables.loading import PlainNumbers, typed_cells
from regtune.tables.names import NameIndex
from regtune.tables.numbers import NumberReader
from regtune.tables.origin import REMEMBERED, Origin
from regtune.tables.roles import Roles
from regtune.tables.sources import Source, open_data
from regtune.tables.special import read_offsets, read_special
from regtune.tables.table import LINE, ReadOptions, Table
from regtune.tables.totals import ends_in_totals, subtotal_notes
from regtune.tables.wording import counted, listed, quoted


class Batch(NamedTuple):
    """Rows as the model takes them, and the columns that were asked for as the file has them."""

    X: Any
    cells: pl.DataFrame
    offsets: np.ndarray | None = None


@contextmanager
def open_new_rows(
    source: Source, options: ReadOptions, model: Any
) -> Iterator["TableRows | LibsvmRows"]:
    """Open data to be read as `model`'s training data was."""
    origin, first = getattr(model, "origin_", Origin()), isinstance(model, Pipeline) and model[0]
    encoder = first if isinstance(first, TableEncoder) else None
    if encoder is None:
        columns = [Column(name, "number") for name in getattr(model, "feature_names_in_", ())]
    else:
        columns = list(encoder.columns_)
        options = replace(options, missing=(*encoder.missing, *options.missing))
    options = replace(
        options,
        expected=tuple(column.name for column in columns),
        no_header=options.no_header or (bool(origin.fields) and options.header_row is None),
    )
    unset = (name for name in REMEMBERED if getattr(options, name) is None)
    as_trained = replace(
        options, code_page=origin.encoding, **{k: getattr(origin, k) for k in unset}
    )
    with open_data(source, options, as_trained) as opened:
        if isinstance(opened, LibsvmFile):
            if columns:
                raise ValueError("the model takes a table with named columns, not a LIBSVM file")
            yield LibsvmRows(opened, origin, model.n_features_in_, options)
        elif origin.indices is not None:
            raise ValueError("the model was fitted on a LIBSVM file, and the data is not one")
        elif not columns and len(opened.columns) != model.n_features_in_:
            raise ValueError(
                f"the model has no column names and takes {model.n_features_in_} columns in "
                f"order, but the data has {len(opened.columns)}"
            )
        else:
            yield TableRows(opened, origin, encoder, columns, options)


def load_holdout(
    source: Source,
    options: ReadOptions,
    model: Any,
    training: Dataset,
    roles: Roles,
    notes: list[str],
) -> Dataset:
    """Return a test file's rows that have a target, weighted if it has the column of weights."""
    with open_new_rows(source, options, model) as rows:
        target = replace(training.target, name=rows.names.find(training.target.name, "the target"))
        roles = Roles(
            target.name,
            weight=roles.weight and rows.names.get(roles.weight),
            event=roles.event and rows.names.find(roles.event, "--event"),
            strata=roles.strata and rows.names.find(roles.strata, "--strata"),
        )
        batches = list(rows.batches(roles.special()))
        notes += rows.notes()
    if not batches:
        raise ValueError("the data has no rows")
    parts, blocks, offsets = zip(*batches, strict=True)
    X = pl.concat(parts) if training.columns else sp.vstack(parts, format="csr")
    cells = typed_cells(pl.concat(blocks), roles.labels())
    kept = rows_with_target(cells, target, rows.reader, notes).arg_true().to_numpy()
    special = read_special(cells[kept], roles, rows.reader)
    special["offsets"] = None if offsets[0] is None else np.concatenate(offsets)[kept]
    y = read_target(cells[kept], target, rows.reader).to_numpy()
    return replace(training, X=X[kept], y=y, **special)


class LibsvmRows:
    """The rows of a LIBSVM file. Their `cells` are the one column ``label``."""

    def __init__(
        self, file: LibsvmFile, origin: Origin, n_features: int, options: ReadOptions
    ) -> None:
        self.names = NameIndex(["label"])
        self.reader = NumberReader(missing=options.missing)
        self._file = file
        self._first = options.first_index
        if origin.indices is None:
            first = file.first_index(n_features) if self._first is None else self._first
            self._indices = np.arange(n_features) + first
        elif self._first is None:
            self._indices = origin.indices
        else:
            self._indices = origin.indices - min(origin.indices[0], 1) + self._first
        self._unseen: set[int] = set()

    def batches(self, keep: Sequence[str] = ()) -> Iterator[Batch]:
        n_rows = 0
        for X, labels in self._file.batches():
            self._unseen.update(np.setdiff1d(X.indices, self._indices).tolist())
            if 0 in self._unseen and self._first is None:
                raise ValueError(
                    "the LIBSVM file has an index 0, which the training file had not; pass "
                    "--first-index 0 if its columns are shifted by one, or else --first-index 1"
                )
            cells = pl.DataFrame({"label": labels}).fill_nan(None).with_row_index(LINE, n_rows + 1)
            n_rows += len(labels)
            if len(labels):
                yield Batch(select_indices(X, self._indices), cells)

    def notes(self) -> list[str]:
        if not self._unseen:
            return self._file.notes
        unseen = listed(sorted(self._unseen))
        return [*self._file.notes, f"Indices not seen in training count as zero: {unseen}."]


class TableRows:
    """The rows of a table, whose columns are matched to the model's by name."""

    def __init__(
        self,
        table: Table,
        origin: Origin,
        encoder: TableEncoder | None,
        columns: Sequence[Column],
        options: ReadOptions,
    ) -> None:
        self._table, self._encoder = table, encoder
        self._header = _header(table, origin)
        self._by_position = not columns
        self._columns = columns or [Column(name, "number") for name in self._header]
        self.names = NameIndex([*self._header, *table.opaque])
        self._sources = [self.names.find(column.name, "the model") for column in self._columns]
        self._shifts = {
            role: self.names.find(name, f"the model's {role}")
            for role in ("offset", "exposure")
            if (name := getattr(origin, role))
        }
        self.reader = NumberReader(
            options.decimal, options.missing, table.separator, table.decimal or origin.decimal
        )
        self._last_line, self._ends_in_totals = 0, False
        self._subtotals: list[str] = []
        self._empty_lines: list[int] = []
        self._missing: Counter[str] = Counter()
        self._unseen: dict[str, tuple[int, str | None]] = {}

    def batches(self, keep: Sequence[str] = ()) -> Iterator[Batch]:
        bare = [c.name for c in self._columns if c.kind == "number" and not c.unit]
        labels = {c.name for c in self._columns if c.kind != "number"}
        plain = PlainNumbers(bare, self.reader)
        shifts = list(self._shifts.values())
        wanted = list(dict.fromkeys([*self._sources, *shifts, *keep]))
        if self._table.is_text:
            wanted = self._header  # Any column may hold the label of a row of totals.
        in_file = dict(zip(self._header, self._table.columns, strict=True))
        for cells in self._table.batches([in_file.get(name, name) for name in wanted]):
            if cells.is_empty():
                continue
            cells.columns = [*wanted, LINE]
            pairs = zip(self._sources, self._columns, strict=True)
            matched = pl.DataFrame([*(cells[s].alias(c.name) for s, c in pairs), cells[LINE]])
            matched = plain.convert(typed_cells(matched, labels))
            X = pl.DataFrame(read_columns(matched, self._columns, self.reader))
            self._tally(X, cells[LINE])
            self._last_line, self._ends_in_totals = cells[LINE][-1], ends_in_totals(cells)
            if self._table.is_text and not (self._subtotals or self._ends_in_totals):
                self._subtotals = subtotal_notes(cells)
            offsets = read_offsets(typed_cells(cells[[*shifts, LINE]]), self.reader, **self._shifts)
            yield Batch(X.to_numpy() if self._by_position else X, cells[[*keep, LINE]], offsets)

    def _tally(self, X: pl.DataFrame, lines: pl.Series) -> None:
        if all(values.has_nulls() for values in X):
            is_empty = X.select(pl.all_horizontal(pl.all().is_null())).to_series()
            self._empty_lines.extend(lines.filter(is_empty))
        for column, values in zip(self._columns, X, strict=True):
            if self._encoder is None:
                if values.has_nulls():
                    raise ValueError(
                        f"line {lines.filter(values.is_null())[0]} has no value in "
                        f"{quoted(column.name)}, and this model cannot fill one in"
                    )
            elif column.kind == "number":
                self._missing[column.name] += values.null_count()
            elif column.kind == "category":
                levels = pl.Series(self._encoder.levels_[column.name], dtype=pl.String)
                unseen = values.filter(~values.is_in(levels.implode(), nulls_equal=True))
                if len(unseen):
                    count, example = self._unseen.get(column.name, (0, unseen[0]))
                    self._unseen[column.name] = count + len(unseen), example

    def notes(self) -> list[str]:
        unseen = [
            f"Column {quoted(name)} has a level not seen in training in {counted(count, 'row')}, "
            f"such as {'a missing value' if level is None else quoted(level)}; it counts as none."
            for name, (count, level) in self._unseen.items()
        ]
        about_cells = self.reader.notes() + missing_notes(self._missing) + unseen
        return self._table.notes + about_cells + self._row_notes()

    def _row_notes(self) -> list[str]:
        notes = self._subtotals.copy()
        if self._ends_in_totals:
            notes.append(
                f"Line {self._last_line} looks like a row of totals; --skip-footer 1 leaves it out."
            )
        if self._empty_lines:
            notes.append(
                f"Every feature is missing in {counted(len(self._empty_lines), 'row')}, from line "
                f"{self._empty_lines[0]}; --skip-footer leaves out remarks under a table."
            )
        # These shift the predictions against the file's lines; blank lines at the end do not.
        if gaps := [line for line in self._table.blank_lines if line < self._last_line]:
            notes.append(
                f"Skipped {counted(len(gaps), 'blank line')} among the rows, from line "
                f"{min(gaps)}; NA in any cell would make one a row."
            )
        return notes


def _header(table: Table, origin: Origin) -> list[str]:
    """Name the columns. Without a header they stand as in training, with or without the target."""
    if table.has_header or not origin.fields:
        return table.columns
    without_target = [name for name in origin.fields if name != origin.target]
    for fields in (list(origin.fields), without_target):
        if len(fields) == len(table.columns):
            return fields
    raise ValueError(
        f"the data has {counted(len(table.columns), 'column')} and no header; it needs the "
        f"{len(origin.fields)} of the training file, or those without the target"
    )
