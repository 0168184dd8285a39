"""Excel and OpenDocument workbooks."""

from pathlib import Path

import fastexcel
import polars as pl

from regtune.tables.layout import Row, find_layout
from regtune.tables.names import check_width
from regtune.tables.table import LINE, Grid, ReadOptions, Table
from regtune.tables.wording import listed, quoted

_SAMPLE_ROWS = 400


def open_workbook(path: Path, options: ReadOptions) -> Table:
    notes: list[str] = []
    try:
        # Given bytes, fastexcel tells the format from the content and not from the file's name.
        workbook = fastexcel.read_excel(path.read_bytes())
        sheet = _choose_sheet(workbook, options.sheet, notes)
        fields = _cells_as_text(workbook, sheet)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"the data is not a readable workbook ({reason})") from None

    top = fields.head(_SAMPLE_ROWS + (options.header_row or 0)).iter_rows()
    rows = [Row(n, [(cell or "").strip() for cell in cells]) for n, cells in enumerate(top, 1)]
    layout = find_layout(rows, options, notes)
    filled = fields.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    if options.skip_footer:
        fields = fields.head(
            max(filled.arg_true().tail(options.skip_footer)[0], layout.first_line - 1)
        )
    lines = pl.int_range(layout.first_line, len(fields) + 1, eager=True)
    whole = Grid.of(fields.slice(layout.first_line - 1).get_columns(), lines)
    grid = layout.arrange(whole.cells, list(whole.positions.values()), whole.starts, lines)
    block = grid.frame(list(grid.positions))
    return Table(
        description=f"workbook, sheet {quoted(sheet)}",
        columns=list(layout.names.values()),
        batches=lambda names: iter([block[[*names, LINE]]]),
        has_header=layout.has_header,
        is_text=True,
        row_names=layout.row_names,
        blank_lines=layout.blank_lines,
        notes=notes,
    )


def _choose_sheet(workbook: fastexcel.ExcelReader, wanted: str | None, notes: list[str]) -> str:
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

    def size(name: str) -> tuple[bool, int]:
        sheet = workbook.load_sheet(name, header_row=None, dtypes="string")
        return sheet.visible == "visible", sheet.width * sheet.height

    largest = max(names, key=size)
    notes.append(
        f"Of the sheets {listed(names)}, the largest, {quoted(largest)}, is read; "
        "--sheet chooses another."
    )
    return largest


def _cells_as_text(workbook: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Read every cell as text, so that sheets and CSV files are typed by the same rules."""
    sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    check_width(sheet.width)
    texts = sheet.to_polars()
    floats = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for text, exact in zip(texts, floats, strict=True):
        # fastexcel rounds a number to nine decimals when it writes it as text.
        is_rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(is_rounded, text))
    return pl.DataFrame(columns)
