"""Noticing rows of totals and subtotals, which would dominate any fit."""

import re

import numpy as np
import polars as pl

from regtune.tables.cells import first_where
from regtune.tables.table import LINE
from regtune.tables.wording import counted, quoted

_LABEL = re.compile(
    r"(grand )?totals?|sum|summe|gesamt|average|mean|合計|総計|計|平均|合计|总计", re.IGNORECASE
)
_TOTAL = r"(sub-? ?)?totals?|(zwischen)?summe|gesamt|ergebnis|小計|合計|集計|小计|合计"
_SUBTOTAL_LABEL = rf"(?i)^\W*(({_TOTAL})(\W.{{0,30}})?|.{{0,30}}[\W\p{{Han}}]({_TOTAL})\W*)$"
_CHECKED_COLUMNS = 100


def ends_in_totals(cells: pl.DataFrame) -> bool:
    """Tell whether the last row has a label such as "Total" that no other row has."""
    for column in cells:
        label = column[-1] if column.dtype == pl.String else None
        if label and _LABEL.fullmatch(label.strip(" :")) and (column == label).sum() == 1:
            return True
    return False


def refuse_totals(cells: pl.DataFrame) -> None:
    if ends_in_totals(cells):
        raise _error(cells[LINE][-1])


def subtotal_notes(cells: pl.DataFrame) -> list[str]:
    """Point out rows with a label such as "North Total", unless it is as common as a level."""
    for column in cells:
        if column.dtype == pl.String:
            marked = column.str.contains(_SUBTOTAL_LABEL).fill_null(False)
            if 0 < 3 * marked.sum() <= len(marked):
                line, label = first_where(marked, column, cells[LINE])
                return [
                    f"{counted(int(marked.sum()), 'row')} may hold subtotals, such as "
                    f"{quoted(label)} on line {line}; if so, delete them from the data."
                ]
    return []


def refuse_sums(columns: list[pl.Series], lines: pl.Series) -> None:
    """Raise an error for rows that are, in most columns, the sum of the rows above them."""
    numbers = [values for values in columns if values.dtype == pl.Float64][-_CHECKED_COLUMNS:]
    first = _sums_of_rows_above(numbers)
    if len(first) and first[-1] == len(lines) - 1:
        raise _error(lines[-1])
    # Among small counts one such row may be chance, but not a second that sums the next section.
    for row in first[:3].tolist():
        if len(second := _sums_of_rows_above([values[row + 1 :] for values in numbers])):
            raise ValueError(
                f"lines {lines[row]} and {lines[row + 1 + int(second[0])]} look like subtotals; "
                "delete all such rows, or pass --skip-footer 0 if they are data"
            )


@np.errstate(all="ignore")
def _sums_of_rows_above(numbers: list[pl.Series]) -> np.ndarray:
    n_sums = np.zeros(len(numbers[0]) if numbers else 0, dtype=np.uint8)
    needed = max(2, len(numbers) / 2)
    for position, column in enumerate(numbers):
        if n_sums.max(initial=0) + float(len(numbers) - position) < needed:
            break
        values = column.fill_null(0).to_numpy()
        is_sum = np.abs(values.cumsum() / values - 2) < 1e-4
        if is_sum.any():
            n_sums += is_sum & ((values != 0).cumsum() > 4)
    return np.flatnonzero(n_sums >= needed)


def _error(line: int) -> ValueError:
    return ValueError(
        f"line {line} looks like a row of totals; pass --skip-footer 1 to leave it out, "
        "or --skip-footer 0 if it is data"
    )
