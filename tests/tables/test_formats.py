"""One table, saved in many ways, is always read as the same table."""

import bz2
import datetime
import gzip
import io
import lzma
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
import xlsxwriter

HEADER = ["size", "city", "price"]
ROWS = [
    [1234.5, "Köln", 10.0],
    [2.25, "Oslo", 20.5],
    [None, "Köln", 30.0],
    [7.0, "New York, NY", 45.0],
    [8.5, "Oslo", 12.0],
    [-3.0, "Köln", 19.0],
    [0.5, "Oslo", 11.0],
    [6.0, "Köln", 14.0],
]


def text(separator=",", number=str, missing="", header=HEADER, end="\n"):
    def cell(value):
        value = missing if value is None else value if isinstance(value, str) else number(value)
        return f'"{value}"' if separator.strip() in value else value

    return "".join(separator.join(map(cell, row)) + end for row in [header, *ROWS] if row)


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def workbook(*sheets, top=0, left=0):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(top + number, left, row)
    return buffer.getvalue()


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


FORMS = {
    "plain": text(),
    "tabs": text("\t").replace('"', ""),
    "pipes": text("|"),
    "semicolons and decimal commas": text(";", german),
    "quoted decimal commas": text(",", german),
    "thousands commas": text(number="{:,}".format),
    "thousands spaces": text(";", lambda value: german(value).replace(".", "\u202f")),
    "spaces": text("   ", missing="NA"),
    "space after commas": text(", ", missing="?"),
    "spaces around commas": text(" , ", missing="n/a"),
    "single quotes": text().replace('"', "'").replace("Oslo", "'Oslo'"),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "no last line end": text().rstrip(),
    "blank lines": text(end="\n\n"),
    "blank rows and columns": "".join(f",{line},\n,,,,\n" for line in text().splitlines()),
    "separator after data only": text(end=",\n").replace("price,", "price"),
    "title": "Prices, by city\n\n" + text(),
    "padded title": "Prices,,\n,,\n" + text(),
    "sep line": "sep=;\n" + text(";"),
    "codes above the header": "A1,A2,A3\n" + text(),
    "units below the header": text().replace("price\n", "price\n(m2),,(EUR)\n"),
    "remark below": text() + "Source: the city\n",
    "utf-8 with a mark": text().encode("utf-8-sig"),
    "utf-16": text("\t").encode("utf-16"),
    "utf-16 without a mark": text().encode("utf-16-be"),
    "windows-1252": text().encode("cp1252"),
    "decomposed accents": text().replace("ö", "o\u0308"),
    "full-width digits": text().replace("2.25", "２．２５"),
    "gzip": gzip.compress(text().encode("utf-16")),
    "bzip2": bz2.compress(text().encode()),
    "xz": lzma.compress(text().encode()),
    "workbook": workbook([HEADER, *ROWS]),
    "workbook with margins": workbook([["Prices"], [], HEADER, *ROWS], top=2, left=1),
    "workbook with a cover": workbook([["Read me"]], [HEADER, *ROWS]),
    "parquet": parquet(pl.DataFrame(ROWS, HEADER, orient="row")),
    "gzipped parquet": gzip.compress(parquet(pl.DataFrame(ROWS, HEADER, orient="row"))),
}


def assert_is_the_table(data):
    assert [list(row) for row in data.X.rows()] == [row[:2] for row in ROWS]
    assert data.y.tolist() == [row[2] for row in ROWS]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(read, form):
    data, _ = read(FORMS[form])
    assert data.X.columns == HEADER[:2]
    assert_is_the_table(data)


@pytest.mark.parametrize(
    "form", ["plain", "spaces", "semicolons and decimal commas", "blank lines"]
)
def test_block_size_changes_nothing(read, small_blocks, form):
    assert_is_the_table(read(FORMS[form])[0])


@pytest.mark.parametrize("separator", [",", ";", "  "])
def test_a_file_without_a_header_keeps_its_first_row(read, separator):
    data, notes = read(text(separator, missing="?", header=None))
    assert_is_the_table(data)
    assert "No header" in notes


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,2021", "0,1,target"])
def test_numbers_can_be_names(read, header):
    data, _ = read(f"{header}\n1.5,2,3\n4,5.5,1\n7,1,2\n")
    assert data.X.columns == header.split(",")[:2]


def test_options_override_detection(read):
    assert read("5,7\n1,2\n3,5\n", header_row=1)[0].X.columns == ["5"]
    assert len(read("a,p\nb,q\na,q\n", no_header=True)[0].y) == 3
    assert read("a:b\n1:2\n3:5\n", separator=":")[0].y.tolist() == [2, 5]
    assert read("é,y\n1,2\n3,5\n".encode("mac_roman"), encoding="mac_roman")[0].X.columns == ["é"]


def test_the_row_names_of_r_do_not_shift_the_columns(read):
    data, _ = read('"x" "y"\n"a" 1.5 2\n"b" 2.5 4\n"c" 0.5 7\n')
    assert data.X.to_dict(as_series=False) == {"x": [1.5, 2.5, 0.5]}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("身長", "cp932"),
        ("データ①", "cp932"),
        ("Année", "cp1252"),
        ("Größe", "cp1252"),
        ("men’s", "cp1252"),
        ("wielkość", "cp1250"),
        ("ağırlık", "cp1254"),
        ("Москва", "cp1251"),
    ],
)
def test_one_word_is_enough_to_tell_the_code_page(read, name, encoding):
    data, notes = read(f"{name},y\n1,2\n3,5\n".encode(encoding))
    assert data.X.columns == [name]
    assert encoding in notes


@pytest.mark.parametrize(
    ("cities", "encoding"),
    [
        (["Łódź", "Kraków", "Gdańsk", "Wrocław"], "cp1250"),
        (["İstanbul", "Eskişehir", "Muğla", "Diyarbakır"], "cp1254"),
        (["Köln", "São Paulo"], "cp1252"),
        (["Köln"], "utf-8"),
    ],
)
def test_accents_count_however_late_they_come(read, cities, encoding):
    rows = "city,y\n" + "Oslo,1.0000000000000000000000\n" * 20_000
    data, _ = read((rows + "".join(f"{city},2\n" for city in cities)).encode(encoding))
    assert data.X["city"][20_000:].to_list() == cities


def test_a_wrong_guess_names_the_option_that_corrects_it(read):
    content = "°C,µg,y\n1,2,3\n3,5,4\n".encode("cp1252")
    assert "--encoding changes that" in read(content)[1]
    assert read(content, encoding="cp1252")[0].X.columns == ["°C", "µg"]


def test_a_damaged_byte_is_located_once_the_encoding_is_named(read):
    with pytest.raises(ValueError, match="line 3 is not valid utf-8"):
        read("身長,体重\n1,2\n".encode() + b"\xff,3\n", encoding="utf-8")


def test_awkward_names_become_distinct_columns(read):
    data, notes = read('a,a,^a$,*,"two\nlines",y\n1,2,3,4,5,6\n2,1,5,3,9,7\n')
    assert data.X.columns == ["a", "a_2", "^a$_", "*_", "two lines"]
    assert "'a_2'" in notes


def test_lines_are_counted_through_cells_that_span_them(read, small_blocks):
    rows = "".join(f'"one\ntwo",{n}.5,{n}\n' for n in range(20))
    with pytest.raises(ValueError, match=r"line 42: .*'oops'"):
        read(f"note,x,y\n{rows}three,oops,3\n")


def test_a_quotation_mark_inside_a_cell_is_a_character(read):
    data, _ = read('pipe,y\n5" wide,1\nplain,2\n5" wide,3\n5" wide,4\n')
    assert data.X["pipe"].to_list() == ['5" wide', "plain", '5" wide', '5" wide']


def test_an_apostrophe_is_no_quotation_mark(read):
    names = ["'90s", "O'Neil", "'80s", "girls'"] * 3
    data, _ = read("name,y\n" + "".join(f"{name},{n}\n" for n, name in enumerate(names)))
    assert data.X["name"].to_list() == names


def test_a_workbook_keeps_every_digit(read):
    values = [1.234567890123e-12, 0.123456789012345, 1e22]
    data, _ = read(workbook([["x", "y"], *([value, n] for n, value in enumerate(values))]))
    assert data.X["x"].to_list() == values


def test_a_sheet_is_chosen_by_name_or_number(read):
    book = workbook([HEADER, *ROWS], [["x", "y"], [1, 2], [3, 5]])
    assert read(book, sheet="Sheet2")[0].X.columns == read(book, sheet="2")[0].X.columns == ["x"]
    with pytest.raises(ValueError, match="no sheet 'Data', only 'Sheet1', 'Sheet2'"):
        read(book, sheet="Data")


def test_parquet_types(read):
    frame = pl.DataFrame(
        {
            "flag": [True, False, True],
            "cost": [Decimal("1.5"), Decimal("2.5"), Decimal("4")],
            "wait": [datetime.timedelta(minutes=n) for n in (1, 2, 4)],
            "day": [datetime.date(2024, 1, n) for n in (1, 2, 2)],
            "tags": [[1], [2], []],
            "y": [1, 2, 4],
        }
    )
    data, notes = read(parquet(frame))
    assert data.X.row(1) == ("false", 2.5, 120.0)
    assert "dates: 'day'" in notes
    assert "'tags'" in notes


GOOD = "a,b,y\n" + "1.5,2,3\n4,5.5,6\n" * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        (GOOD + "7,8\n" + "1,1,1\n", "line 8 has 2 fields where the table has 3"),
        (GOOD + "7,8,9,10\n", "line 8 has 4 fields"),
        (GOOD + "7,8\n" + "9,1,1,1\n", "line 8 has 2 fields"),
        (GOOD + "7,8,9,10\n" + "1,1\n", "line 8 has 4 fields"),
        ("a,y\n1,5,2\n3,5,4\n", "line 2 has 3 fields where the table has 2"),
        (GOOD + '1,2,"3\n4,5,6\n', "line 8 opens a quotation mark"),
        (GOOD + "Total,22.5,27\n", "line 8 looks like a row of totals"),
        (GOOD + "16.5,22.5,27\n", "line 8 looks like a row of totals"),
        (gzip.compress(GOOD.encode())[:-9], "cannot decompress"),
        (FORMS["parquet"][:-20], "not a readable Parquet file"),
        (FORMS["workbook"][:-99], "not a readable workbook"),
        (np.arange(99.0).tobytes(), "not in a known format"),
        ('{"a": 1, "b": 2}\n', "JSON"),
        ("," * 100_000 + "x\n", "limit is 100,000"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_damaged_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_footer_is_skipped_or_kept_on_request(read):
    assert len(read(GOOD + "16.5,22.5,27\n\n", skip_footer=1)[0].y) == 6
    assert len(read(GOOD + "16.5,22.5,27\n", skip_footer=0)[0].y) == 7


@pytest.mark.parametrize("decimal", [None, ","])
@pytest.mark.parametrize(("cell", "value"), [(7.125, 7.125), ("n/a", None), ("2,5", 2.5)])
def test_a_typed_cell_is_never_parsed_as_text(read, decimal, cell, value):
    rows = [["x", "z", "y"], [1.234, "1,5", 2.125], [12.345, "2,25", 3.375], [cell, "4", 5.625]]
    data, _ = read(workbook(rows), decimal=decimal)
    assert data.X.rows() == [(1.234, 1.5), (12.345, 2.25), (value, 4)]
    assert data.y.tolist() == [2.125, 3.375, 5.625]
    assert read(workbook(rows), categorical=["x"])[0].X["x"][0] == "1.234"


def test_a_workbook_footer_is_skipped_on_request(read):
    assert_is_the_table(read(workbook([HEADER, *ROWS, [], HEADER, ROWS[0]]), skip_footer=2)[0])


def test_the_target_and_the_weights_do_not_keep_the_table_in_memory(read):
    data, _ = read(GOOD, weight="b")
    for values in (data.y, data.weights):
        assert values.flags.writeable  # A view of the table would be read-only.


def test_a_cell_that_is_merged_down_applies_to_all_its_rows(read):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:D1", "Sales by region")
        sheet.merge_range("B3:B5", "North")
        sheet.merge_range("B6:B7", "South")
        sheet.write("B2", "region")
        for number, row in enumerate([["x", "y"], *([n * 3 % 7, n % 4] for n in range(6))], 1):
            sheet.write_row(number, 2, row)
    assert read(buffer.getvalue())[0].X["region"].to_list() == ["North"] * 3 + ["South"] * 2 + [
        None
    ]


def test_a_name_that_is_not_found_points_to_a_guessed_encoding(read):
    content = "°C,µg,y\n1,2,3\n3,5,4\n"
    with pytest.raises(ValueError, match=r"no column 'größe'.*guessed.*--encoding"):
        read(content.encode("cp1252"), target="größe")
    with pytest.raises(ValueError, match=r"no column 'größe'[^.]*$"):
        read(content, target="größe")


def test_a_line_may_be_longer_than_a_block(read, small_blocks):
    values = np.random.default_rng(0).normal(size=(40, 30)).round(4)
    data, _ = read(pl.DataFrame(values).write_csv())
    np.testing.assert_array_equal(np.c_[data.X.to_numpy(), data.y], values)
