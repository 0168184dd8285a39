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

from regtune.common.wording import counted, listed, quoted
from regtune.files.frames import Frame
from regtune.files.libsvm import LibsvmFile, select_indices
from regtune.files.names import NameIndex
from regtune.files.sources import Source, open_data
from regtune.files.table import ReadOptions, Table
from regtune.tables.columns import TARGET, Column
from regtune.tables.dataset import Dataset
from regtune.tables.encoder import TableEncoder
from regtune.tables.features import count_gaps, gap_notes
from regtune.tables.model import SHIFTS, TableModel
from regtune.tables.numbers import NumberReader
from regtune.tables.origin import REMEMBERED, Origin
from regtune.tables.reading import Reader, find_sources
from regtune.tables.schema import Schema
from regtune.tables.special import read_special
from regtune.tables.targets import note_dropped, read_target, rows_with_target, without_target
from regtune.tables.totals import ends_in_totals, subtotal_notes
from regtune.tables.values import Values


class Batch(NamedTuple):
    """Rows as the model takes them, and their cells as the file has them."""

    X: Any
    frame: Frame
    offsets: np.ndarray | None = None
    strata: np.ndarray | None = None


@contextmanager
def open_new_rows(
    source: Source, options: ReadOptions, model: Any, with_strata: bool = False
) -> Iterator["TableRows | LibsvmRows"]:
    """Open data to be read as `model`'s training data was."""
    origin = getattr(model, "origin_", Origin())
    schema = _schema_of(model)
    options = replace(
        options,
        missing=(*schema.missing, *options.missing),
        expected=tuple(column.name for column in schema.features),
        no_header=options.no_header or (bool(origin.fields) and options.header_row is None),
    )
    unset = (name for name in REMEMBERED if getattr(options, name) is None)
    as_trained = replace(
        options, code_page=origin.encoding, **{k: getattr(origin, k) for k in unset}
    )
    with open_data(source, options, as_trained) as opened:
        if isinstance(opened, LibsvmFile):
            if schema.features:
                raise ValueError("the model takes a table with named columns, not a LIBSVM file")
            yield LibsvmRows(opened, origin, model.n_features_in_, options)
        elif origin.indices is not None:
            raise ValueError("the model was fitted on a LIBSVM file, and the data is not one")
        elif not schema.features and len(opened.columns) != model.n_features_in_:
            raise ValueError(
                f"the model has no column names and takes {model.n_features_in_} columns in "
                f"order, but the data has {len(opened.columns)}"
            )
        else:
            roles = (*SHIFTS, "strata") if with_strata else SHIFTS
            special = tuple(column for column in schema.others if column.role in roles)
            is_encoded = _encoder_of(model) is not None
            yield TableRows(opened, origin, schema, special, is_encoded, options)


def _encoder_of(model: Any) -> TableEncoder | None:
    return model[0] if isinstance(model, Pipeline) and isinstance(model[0], TableEncoder) else None


def _schema_of(model: Any) -> Schema:
    """A model from Python may have just an encoder, just names, or neither."""
    if isinstance(model, TableModel):
        return model.schema
    if (encoder := _encoder_of(model)) is not None:
        return Schema(encoder.columns_, missing=tuple(encoder.missing))
    return Schema(tuple(Column(name, "number") for name in getattr(model, "feature_names_in_", ())))


def load_holdout(
    source: Source, options: ReadOptions, model: Any, training: Dataset, notes: list[str]
) -> Dataset:
    """Return a test file's rows that have a target, weighted if it has the column of weights."""
    with open_new_rows(source, options, model) as rows:
        target = training.target
        special = [c for c in training.schema.others if c.role in ("event", "strata")]
        if (weight := training.schema.with_role("weight")) and rows.index.get(weight.name):
            special.append(weight)
        sources = find_sources(rows.index, [target, *special])
        parts = []
        n_rows = 0
        dropped = []
        for X, frame, offsets, _ in rows.batches(list(sources.values())):
            frame = frame.renamed(sources)
            kept = rows_with_target(frame, target, rows.reader)
            n_rows += len(frame)
            dropped += frame.lines[~kept].tolist()
            if len(frame := frame.filter(kept)):
                part = read_special(frame, special, rows.reader)
                part |= {} if offsets is None else {"offsets": offsets[kept]}
                y = read_target(frame, target, rows.reader)
                parts.append(part | {"X": X[kept], "y": y, "lines": frame.lines})
        notes += rows.notes()
    if not n_rows:
        raise ValueError("the data has no rows")
    if dropped:
        note_dropped(len(dropped), n_rows, without_target(target, dropped[0]), notes)
    joined = {name: _concatenate([part[name] for part in parts]) for name in parts[0]}
    return Dataset(schema=training.schema, origin=training.origin, description="", **joined)


def _concatenate(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], Values):
        return Values.concatenate(parts)
    return sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.concatenate(parts)


class LibsvmRows:
    """The rows of a LIBSVM file. Their frame has the one column ``label``."""

    def __init__(
        self, file: LibsvmFile, origin: Origin, n_features: int, options: ReadOptions
    ) -> None:
        self.index = NameIndex(["label"])
        self.reader = Reader(NumberReader(options.missing))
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
            lines = n_rows + 1 + np.arange(len(labels))
            frame = Frame({"label": pl.Series(labels, nan_to_null=True)}, lines)
            n_rows += len(labels)
            if len(labels):
                yield Batch(select_indices(X, self._indices), frame)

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
        schema: Schema,
        special: Sequence[Column],
        is_encoded: bool,
        options: ReadOptions,
    ) -> None:
        """Unless the model `is_encoded`, it takes just numbers, by position if it has no names."""
        self._table = table
        self._is_encoded = is_encoded
        self._header = _header(table, origin, schema)
        self._by_position = not schema.features
        self._features = schema.features or tuple(Column(name, "number") for name in self._header)
        self._special = special
        self.index = NameIndex([*self._header, *table.opaque], table.advice)
        self._sources = find_sources(self.index, [*self._features, *special])
        self.reader = Reader.of_table(table, options)
        self._last_line = 0
        self._ends_in_totals = False
        self._subtotals: list[str] = []
        self._empty_lines: list[int] = []
        self._gaps: Counter[str] = Counter()

    def batches(self, keep: Sequence[str] = ()) -> Iterator[Batch]:
        """Each frame has at least the columns in `keep`, with their own spelling."""
        # In a laid-out table, any column may hold the label of a row of totals.
        wanted = self._header if self._table.is_laid_out else [*self._sources.values(), *keep]
        in_file = dict(zip(self._header, self._table.columns, strict=True))
        names = {name: in_file.get(name, name) for name in wanted}
        plain = {self._sources[column.name] for column in self._features if _is_plain(column)}
        as_text = {names[name] for name in names.keys() - plain.difference(keep)}
        for block in self._table.blocks(list(names.values()), as_text):
            yield self._read(block.renamed(names))

    def _read(self, frame: Frame) -> Batch:
        matched = frame.renamed(self._sources)
        values = self.reader.values(matched, self._features)
        by_row = read_special(matched, self._special, self.reader)
        self._empty_lines.extend(frame.lines[values.are_empty()])
        self._last_line = frame.lines[-1]
        self._ends_in_totals = ends_in_totals(frame)
        if self._table.is_laid_out and not (self._subtotals or self._ends_in_totals):
            self._subtotals = subtotal_notes(frame)
        if self._is_encoded:
            self._gaps.update(count_gaps(values))
            return Batch(values, frame, **by_row)
        for row, position in np.argwhere(np.isnan(values.numbers)):
            raise ValueError(
                f"line {frame.lines[row]} has no value in {quoted(values.columns[position])}, and "
                "this model cannot fill one in"
            )
        return Batch(values.numbers if self._by_position else values.to_frame(), frame, **by_row)

    def notes(self) -> list[str]:
        about_cells = self.reader.notes() + gap_notes(self._gaps)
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


def _is_plain(column: Column) -> bool:
    """Tell whether the file's reader may make floats of it, without knowing the column."""
    return column.kind == "number" and not column.unit and column.decimal != ","


def _header(table: Table, origin: Origin, schema: Schema) -> list[str]:
    """Name the columns. Without a header they stand as in training, with or without the target."""
    if table.has_header or not origin.fields:
        return table.columns
    target = schema.with_role(TARGET)
    others = [name for name in origin.fields if target is None or name != target.name]
    for fields in (list(origin.fields), others):
        if len(fields) == len(table.columns):
            return fields
    raise ValueError(
        f"the data has {counted(len(table.columns), 'column')} and no header; it needs the "
        f"{len(origin.fields)} of the training file, or those without the target"
    )
