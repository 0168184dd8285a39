"""Noticing a row of totals under a table, which would dominate any fit."""

import math
import re

import polars as pl

from regtune.tables.table import LINE

_LABEL = re.compile(
    r"(grand )?totals?|sum|summe|gesamt|average|mean|合計|総計|計|平均|合计|总计", re.IGNORECASE
)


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


def refuse_sums(numbers: list[pl.Series], lines: pl.Series) -> None:
    """Raise an error if the last row is, in most columns, the sum of the rows above it."""
    n_sums = sum(map(_ends_in_its_sum, numbers))
    if n_sums >= 2 and 2 * n_sums >= len(numbers):
        raise _error(lines[-1])


def _ends_in_its_sum(values: pl.Series) -> bool:
    last, above = values[-1], values.head(-1)
    is_sum = bool(last) and math.isclose(last, above.sum(), rel_tol=1e-4)
    return is_sum and (above != 0).sum() >= 4


def _error(line: int) -> ValueError:
    return ValueError(
        f"line {line} looks like a row of totals; pass --skip-footer 1 to leave it out, "
        "or --skip-footer 0 if it is data"
    )
