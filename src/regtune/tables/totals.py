"""Noticing rows of totals and subtotals, which would dominate any fit."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from regtune.common.arrays import Floats, Indices
from regtune.common.wording import counted, quoted
from regtune.files.cells import MIXED, as_text
from regtune.files.frames import Frame
from regtune.tables.columns import Column
from regtune.tables.numbers import NumberReader

_LABEL = re.compile(
    r"(grand )?totals?|sum|summe|gesamt|average|mean|合計|総計|計|平均|合计|总计", re.IGNORECASE
)
_TOTAL = r"(?:sub-? ?|grand )?totals?|(?:zwischen)?summe|gesamt|ergebnis|小計|合計|集計|小计|合计"
# It captures what the total is of, which stands after the word or before it.
_SUBTOTAL_LABEL = (
    rf"(?i)^\W*(?:(?:{_TOTAL})(?:\W+(?:(?:for|of) )?(.{{0,30}}?))?|(.{{0,30}}?)\W*(?:{_TOTAL}))\W*$"
)
#: Sums are sought in the last so many columns of numbers.
_CHECKED_COLUMNS = 100


def _text_columns(frame: Frame) -> Iterator[pl.Series]:
    stored = (frame.stored(name) for name in frame.names if not frame.is_numeric(name))
    return (as_text(cells) for cells in stored if cells.dtype in (pl.String, MIXED))


def ends_in_totals(frame: Frame) -> bool:
    """Tell whether the last row has a label such as "Total" that no other row has."""
    for column in _text_columns(frame):
        label = column[-1]
        if label and _LABEL.fullmatch(label.strip(" :")) and (column == label).sum() == 1:
            return True
    return False


def refuse_totals(frame: Frame) -> None:
    if ends_in_totals(frame):
        raise _error(frame.lines[-1])


def subtotal_notes(frame: Frame) -> list[str]:
    """Point out rows with a label such as "North Total", where the table also has "North"."""
    for column in _text_columns(frame):
        if not column.str.contains(f"(?i){_TOTAL}").any():
            continue
        after, before = column.str.extract_groups(_SUBTOTAL_LABEL).struct.unnest()
        subjects = after.fill_null(before).fill_null("")
        is_known = subjects == ""
        for other in _text_columns(frame):
            is_known |= subjects.is_in(other.str.strip_chars().drop_nulls().implode())
        marked = column.str.contains(_SUBTOTAL_LABEL).fill_null(False) & is_known
        if 0 < 3 * marked.sum() <= len(marked):  # Any more, and it is as common as a level.
            line, label = frame.first_where(marked, column.name)
            return [
                f"{counted(int(marked.sum()), 'row')} may hold subtotals, such as "
                f"{quoted(label)} on line {line}; if so, delete them from the data."
            ]
    return []


def refuse_sums(
    frame: Frame, columns: Sequence[Column], reader: NumberReader, is_fitted: np.ndarray
) -> None:
    """Raise an error for rows that are, in most columns, the sum of the rows above them.

    A row that is not fitted counts toward a sum, but is harmless if it is one.
    """
    lines = frame.lines
    checked = [column for column in columns if column.kind == "number"][-_CHECKED_COLUMNS:]

    def numbers(position: int) -> Floats:
        values = reader.read(frame, [checked[position]], lenient=True)[:, 0]
        values[np.isnan(values)] = 0
        return values

    def sums_from(start: int) -> Indices:
        columns = (numbers(position)[start:] for position in range(len(checked)))
        return start + _sums_of_rows_above(columns, len(checked), len(lines) - start)

    first = sums_from(0)
    if len(first) and first[-1] == len(lines) - 1 and is_fitted[-1]:
        raise _error(lines[-1])
    # Among small counts one such row may be chance, but not a second that sums the next section.
    for row in first[:3].tolist():
        second = sums_from(row + 1)
        if len(second) and is_fitted[[row, second[0]]].any():
            raise ValueError(
                f"lines {lines[row]} and {lines[second[0]]} look like subtotals; "
                "delete all such rows, or pass --skip-footer 0 if they are data"
            )


@np.errstate(all="ignore")
def _sums_of_rows_above(columns: Iterable[Floats], n_columns: int, n_rows: int) -> Indices:
    n_sums = np.zeros(n_rows, dtype=np.uint8)
    needed = max(2, n_columns / 2)
    for position, values in enumerate(columns):
        if n_sums.max(initial=0) + float(n_columns - position) < needed:
            break
        is_sum = np.abs(values.cumsum() / values - 2) < 1e-4
        if is_sum.any():
            n_sums += is_sum & ((values != 0).cumsum() > 4)
    return np.flatnonzero(n_sums >= needed)


def _error(line: int) -> ValueError:
    return ValueError(
        f"line {line} looks like a row of totals; pass --skip-footer 1 to leave it out, "
        "or --skip-footer 0 if it is data"
    )
