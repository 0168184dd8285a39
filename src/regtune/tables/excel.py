"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path

import fastexcel
import polars as pl

from regtune.tables.columns import infer_column
from regtune.tables.dates import is_whole
from regtune.tables.layout import Row, find_layout
from regtune.tables.names import check_width
from regtune.tables.table import EXACT, LINE, SHOWN, Grid, ReadOptions, Table, line_numbers
from regtune.tables.wording import listed, quoted

_SAMPLE_ROWS = 400


def open_workbook(path: Path, options: ReadOptions) -> Table:
    notes: list[str] = []
    try:
        # Given bytes, fastexcel tells the format from the content and not from the file's name.
        workbook = fastexcel.read_excel(path.read_bytes())
        sheet = _choose_sheet(workbook, options.sheet, notes)
        fields, typed = _read_sheet(workbook, sheet)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"the data is not a readable workbook ({reason})") from None

    top = fields.head(_SAMPLE_ROWS + (options.header_row or 0)).iter_rows()
    rows = [Row(n, [(cell or "").strip() for cell in cells]) for n, cells in enumerate(top, 1)]
    layout = find_layout(rows, options, notes)
    filled = fields.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    if options.skip_footer:
        fields = fields.head(filled.arg_true().tail(options.skip_footer)[0])
    body = fields.slice(layout.first_line - 1)
    grid = layout.arrange(
        Grid.of(dict(enumerate(body)), line_numbers(layout.first_line, len(body)))
    )
    block = grid.frame(list(grid.positions))
    numbers = {name: typed.to_series(k)[grid.lines - 1] for k, name in layout.names.items()}

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        columns = [_with_exact_numbers(block[n], numbers[n], options.missing) for n in names]
        yield pl.DataFrame([*columns, block[LINE]])

    return Table(
        description=f"workbook, sheet {quoted(sheet)}",
        columns=list(layout.names.values()),
        batches=batches,
        has_header=layout.has_header,
        is_text=True,
        decimal=None if all(map(is_whole, numbers.values())) else ".",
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


def _read_sheet(workbook: fastexcel.ExcelReader, name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return every cell as text, for the rules of a CSV file, and those that are typed numbers."""
    sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    check_width(sheet.width)
    floats, flags = (
        workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("float", "boolean")
    )
    texts, numbers = [], []
    for text, exact, flag in zip(sheet.to_polars(), floats, flags, strict=True):
        # fastexcel rounds a number to nine decimals when it writes it as text.
        shown = text.cast(pl.Float64, strict=False)
        texts.append(exact.cast(pl.String).zip_with((shown != exact).fill_null(False), text))
        # It parses text as a float, but never as a boolean.
        numbers.append(exact.set(flag.is_null() | shown.is_null(), None))
    return pl.DataFrame(texts), pl.DataFrame(numbers)


def _with_exact_numbers(shown: pl.Series, typed: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Also spell a number column's typed cells in a way that no decimal mark can change."""
    if is_whole(typed) or infer_column(shown, missing).kind != "number":
        return shown
    exact = typed
    if typed.count() < shown.count():
        spelled = pl.Series([x if x is None else _without_mark(x) for x in typed], dtype=pl.String)
        exact = spelled.zip_with(typed.is_not_null(), shown)
    return pl.DataFrame({SHOWN: shown, EXACT: exact}).to_struct(shown.name)


def _without_mark(number: float) -> str:
    """Write 1.234 as 1234e-3."""
    sign, digits, exponent = Decimal(repr(number)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
