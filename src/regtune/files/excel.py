"""Excel and OpenDocument workbooks."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from regtune.common.levels import spell
from regtune.common.wording import listed, quoted
from regtune.files.cells import EXACT_INTEGERS, from_values
from regtune.files.frames import Frame
from regtune.files.layout import find_layout
from regtune.files.memory import check_memory
from regtune.files.names import check_width
from regtune.files.records import Row
from regtune.files.table import ReadOptions, Table, in_one_block

_SAMPLE_ROWS = 400


def open_workbook(path: Path, options: ReadOptions) -> Table:
    notes: list[str] = []
    try:
        # Given an open file, calamine tells the format from the content and not from the name.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, options.sheet, notes)
            rows = _read_sheet(workbook, sheet)
    except CalamineError as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"the data is not a readable workbook ({reason})") from None

    if options.skip_footer:
        filled = [k for k, row in enumerate(rows) if any(map(_shown, row))]
        rows = rows[: min(filled[-options.skip_footer :], default=0)]
    top = enumerate(rows[: _SAMPLE_ROWS + (options.header_row or 0)], 1)
    layout = find_layout([Row(n, list(map(_shown, row))) for n, row in top], options, notes)
    body = zip(*rows[layout.first_line - 1 :], strict=True)
    fields = pl.DataFrame([from_values(str(k), map(_value, cells)) for k, cells in enumerate(body)])
    lines = layout.first_line + np.arange(len(fields))
    is_row = layout.find_rows(fields.to_series, lines)
    cells = fields.filter(is_row).get_columns()
    frame = Frame({name: cells[k] for k, name in layout.names.items()}, lines[is_row])

    return Table(
        description=f"workbook, sheet {quoted(sheet)}",
        columns=list(layout.names.values()),
        blocks=in_one_block(frame),
        has_header=layout.has_header,
        is_laid_out=True,
        row_names=layout.row_names,
        blank_lines=layout.blank_lines,
        notes=notes,
    )


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None, notes: list[str]) -> str:
    names = workbook.sheet_names
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        if wanted not in names and wanted not in by_number:
            raise ValueError(f"--sheet: there is no sheet {quoted(wanted)}, only {listed(names)}")
        return wanted if wanted in names else by_number[wanted]
    if not names:
        raise ValueError("the workbook has no sheets")
    if len(names) == 1:
        return names[0]
    visible = {s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible}

    def size(name: str) -> tuple[bool, int]:
        sheet = workbook.get_sheet_by_name(name)
        return name in visible, sheet.width * sheet.height

    largest = max(names, key=size)
    notes.append(
        f"Of the sheets {listed(names)}, the largest, {quoted(largest)}, is read; "
        "--sheet chooses another."
    )
    return largest


def _read_sheet(workbook: CalamineWorkbook, name: str) -> list[list[Any]]:
    """Return the rows from the first. A cell that is merged down applies to all its rows."""
    sheet = workbook.get_sheet_by_name(name)
    if sheet.start is None or sheet.end is None:
        return []
    check_width(sheet.width)
    check_memory((sheet.end[0] + 1) * (sheet.end[1] + 1))
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return [row[sheet.start[1] :] for row in rows]


def _value(cell: Any) -> Any:
    """A workbook stores every number as a float, and an empty cell comes as empty text."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell) if abs(cell) <= EXACT_INTEGERS else cell
    return None if cell == "" else cell


def _shown(cell: Any) -> str:
    return cell.strip() if isinstance(cell, str) else spell(cell)
