"""The one way from cells to values, for training rows and new rows alike."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from regtune.common.arrays import Floats, Indices
from regtune.common.levels import spell
from regtune.common.notices import warn
from regtune.common.wording import counted, quoted
from regtune.files.cells import as_text
from regtune.files.frames import Frame
from regtune.files.missing import MISSING_TEXT
from regtune.files.names import NameIndex
from regtune.files.table import ReadOptions, Table
from regtune.tables.columns import FEATURE, Column
from regtune.tables.dates import as_days, has_typed_dates, read_days
from regtune.tables.numbers import NumberReader
from regtune.tables.values import GAP, UNSEEN, Values, of_kind

_MOST_NAMED = 6
#: Text without any of these is tidy already, which is quick to see.
_UNTIDY = "[^ -~]|^ | $|  "


class _Unseen(NamedTuple):
    column: Column
    n_rows: int
    #: None for a gap.
    example: str | None


class Reader:
    """Reads the rows of one file or frame, and keeps notes on what it met.

    Parameters
    ----------
    numbers : NumberReader
    is_laid_out : bool
        Whether the source writes "NA" and the like for a gap. In a frame such text is a level
        in training, and so also in new rows if it was one then.
    """

    def __init__(self, numbers: NumberReader, is_laid_out: bool = False) -> None:
        self.numbers = numbers
        self.is_laid_out = is_laid_out
        self._declared = {"", *map(spell, numbers.missing)}
        #: The spellings that can be no level of the training rows.
        self.gaps = self._declared | set(MISSING_TEXT if is_laid_out else ())
        self._unseen: dict[str, _Unseen] = {}

    @classmethod
    def of_table(cls, table: Table, options: ReadOptions) -> Self:
        numbers = NumberReader(options.missing, options.decimal, table.separator)
        return cls(numbers, table.is_laid_out)

    @classmethod
    def of_frame(cls, missing: Sequence[str]) -> Self:
        """For a call from Python that takes no options, where 1,234 can only be thousands."""
        return cls(NumberReader(missing, usual_mark="."))

    @property
    def has_types(self) -> bool:
        """Every source has them but a text file."""
        return self.numbers.separator is None

    def values(self, frame: Frame, features: tuple[Column, ...]) -> Values:
        categories = of_kind(features, "category")
        worded = of_kind(features, "text")
        codes = np.empty((len(frame), len(categories)), np.int32, order="F")
        for position, column in enumerate(categories):
            codes[:, position] = self._codes(frame, column)
        texts = np.empty((len(frame), len(worded)), object)
        for position, column in enumerate(worded):
            texts[:, position] = self.text(frame[column.name], MISSING_TEXT).to_numpy()
        return Values(features, self._numbers(frame, of_kind(features, "number")), codes, texts)

    def _numbers(self, frame: Frame, columns: Sequence[Column]) -> Floats:
        numbers = self.numbers.read(frame, [column for column in columns if column.kind != "date"])
        for position, column in enumerate(columns):
            if column.kind == "date":
                numbers = np.insert(numbers, position, self._days(frame, column), axis=1)
        return numbers

    def _days(self, frame: Frame, column: Column) -> Floats:
        cells = frame[column.name]
        if has_typed_dates(cells):
            return as_days(cells)
        days = np.full(len(frame), np.nan)
        text = self.keys(cells, MISSING_TEXT)
        if (is_known := text.is_not_null().to_numpy()).any():
            days[is_known] = read_days(text.drop_nulls(), frame.lines[is_known], column)
        return days

    def text(self, cells: pl.Series, more_gaps: Iterable[str] = ()) -> pl.Series:
        """Return cells as tidy text, with nulls for gaps."""
        text = as_text(cells)
        if text.str.contains(_UNTIDY).any():
            text = text.str.normalize("NFC").str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars()
        return text.set(text.is_in([*self.gaps, *more_gaps]).fill_null(False), None)

    def keys(self, cells: pl.Series, more_gaps: Iterable[str] = ()) -> pl.Series:
        """Like `text`, with 3.0 as 3. There may be as many keys as rows, too many for `labels`."""
        return self.text(cells, more_gaps).str.replace(r"^(-?[0-9]+)\.0+$", "${1}")

    def name_of(self, cell: Any) -> str | None:
        """Return what a cell of the training rows is called as a level, or None for a gap."""
        names = list(map(spell, _parts(cell)))
        return None if not names or self.gaps.intersection(names) else names[0]

    def labels(self, frame: Frame, column: Column) -> np.ndarray:
        """Return each row's level, its own name if the column has no such level, or None."""
        cells, positions = frame.distinct(column.name)
        found = ((cell, self._code(cell, column)) for cell in cells)
        names = [column.levels[code] if code >= 0 else self.name_of(cell) for cell, code in found]
        return np.array(names, dtype=object)[positions]

    def _codes(self, frame: Frame, column: Column) -> Indices:
        cells, positions = frame.distinct(column.name)
        found = [self._code(cell, column) for cell in cells]
        codes = np.array(found, np.int32)[positions]
        new = {UNSEEN, GAP} if column.gaps == 0 else {UNSEEN}
        if not new.isdisjoint(found):
            first = next(cell for cell, code in zip(cells, found, strict=True) if code in new)
            before = self._unseen.get(column.name, _Unseen(column, 0, self.name_of(first)))
            n_rows = before.n_rows + int(np.isin(codes, [*new]).sum())
            self._unseen[column.name] = before._replace(n_rows=n_rows)
        return codes

    def _code(self, cell: Any, column: Column) -> int:
        parts = _parts(cell)
        if self.numbers.missing and self._declared.intersection(map(spell, parts)):
            return GAP
        for part in parts:
            if (position := column.find_level(part)) is not None:
                return position
        return UNSEEN if parts and spell(parts[0]) not in MISSING_TEXT else GAP

    def notes(self) -> list[str]:
        notes = list(self.numbers.notes.values())
        for column, n_rows, example in list(self._unseen.values())[:_MOST_NAMED]:
            notes.append(
                f"Column {quoted(column.name)} has a level not seen in training in "
                f"{counted(n_rows, 'row')}, such as "
                f"{'a missing value' if example is None else quoted(example)}; it counts as "
                f"{'the average training row' if column.shares else 'none'}."
            )
        if (n_more := len(self._unseen) - _MOST_NAMED) > 0:
            notes.append(f"So it is in {counted(n_more, 'more column')}.")
        return notes

    def warn(self) -> None:
        """Give the notes as one warning."""
        if notes := self.notes():
            warn(" ".join(notes), UserWarning)


def find_sources(index: NameIndex, columns: Iterable[Column]) -> dict[str, str]:
    """Return what new rows call each of a model's columns."""
    return {
        column.name: index.find(
            column.name, "the model" if column.role == FEATURE else f"the model's {column.role}"
        )
        for column in columns
    }


def matched(frame: Frame, columns: Iterable[Column]) -> Frame:
    """Return those columns of the frame, under the names that the model has for them."""
    return frame.renamed(find_sources(frame.index, columns))


def _parts(cell: Any) -> list[Any]:
    """What a cell may be known by: its label before its code."""
    if isinstance(cell, dict):
        return [cell[part] for part in ("text", "number") if cell[part] is not None]
    return [] if cell is None else [cell]
