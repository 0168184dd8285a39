"""What people put in and around a table, that is not its data."""

import numpy as np
import pytest

ROWS = [f"{3 + n * 7 % 11}.5,{2 + n * 5 % 13}" for n in range(24)]


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


@pytest.mark.parametrize(
    "header", ['"",x,y', ",x,y", "rownames,x,y", "Respondent,x,y", "Case No.,x,y"]
)
@pytest.mark.parametrize("step", [3, 37])
def test_row_names_are_left_out_whatever_their_gaps_and_order(read, header, step):
    data, notes = read(lines(header, *(f"{5 + n * step % 101},{r}" for n, r in enumerate(ROWS))))
    assert data.X.columns == ["x"]
    assert "Left out as identifiers" in notes


@pytest.mark.parametrize(("name", "cell"), [("column_1", "{}"), ("", "{}.25")])
def test_a_first_column_that_is_named_or_measured_stays(read, name, cell):
    rows = (f"{cell.format(5 + 3 * n)},{row}" for n, row in enumerate(ROWS))
    assert read(lines(f"{name},x,y", *rows))[0].X.columns == ["column_1", "x"]


def sections(label, total):
    rows = ["area,staff,sales"]
    for area, values in zip(
        "NSE", np.random.default_rng(0).integers(5, 99, (3, 6, 2)), strict=True
    ):
        rows += [f"{area},{a},{b}" for a, b in values]
        rows.append("{},{},{}".format(label.format(area), *total(values, axis=0)))
    return lines(*rows, "W,7,9")


@pytest.mark.parametrize("label", ["{} Total", "", "{}"])
def test_subtotals_are_refused_with_or_without_a_label(read, label):
    with pytest.raises(ValueError, match="lines 8 and 15 look like subtotals"):
        read(sections(label, np.sum))
    assert len(read(sections(label, np.sum), skip_footer=0)[0].y) == 22


@pytest.mark.parametrize("label", ["{} Total", "Subtotal", "Total for {}"])
def test_a_label_of_subtotals_gets_a_note_where_they_do_not_add_up(read, label):
    assert "3 rows may hold subtotals" in read(sections(label, np.mean))[1]


@pytest.mark.parametrize("between", [[], [",", "Second site,"]])
def test_a_second_header_is_named_and_either_table_can_be_chosen(read, between):
    content = lines("x,y", *ROWS[:9], *between, "x,y", *ROWS[9:])
    line = 11 + len(between)
    with pytest.raises(ValueError, match=f"header repeats on line {line}"):
        read(content)
    assert len(read(content, header_row=line)[0].y) == 15
    assert len(read(content, skip_footer=16 + bool(between))[0].y) == 9


def test_a_header_may_name_only_the_first_column_of_each_question(read):
    rows = [f"{n * 7 % 5},a,{'bc'[n % 2]},d,{'ef'[n % 3 > 0]},g,h,{'ny'[n % 2]}" for n in range(20)]
    data, notes = read(lines("age,Rate us,,,,,,renews", *rows))
    assert (data.target.name, len(data.y)) == ("renews", 20)
    assert "Skipped" not in notes


@pytest.mark.parametrize(
    ("header", "note", "padding", "n_notes"),
    [
        (",,,", ",,name {0},meaning {0}", ",,,", 3),
        (",,,", ",,name {0},meaning {0}", ",,,", 20),
        (",,Variable,Meaning", ",,name {0},meaning {0}", ",,,", 3),
        (",", ",see note {}", ",", 3),
        ("", ",,mean,{}", "", 3),
    ],
)
def test_notes_beside_the_table_are_left_out(read, header, note, padding, n_notes):
    rows = [row + (note.format(n) if n < n_notes else padding) for n, row in enumerate(ROWS)]
    data, notes = read(lines(f"x,y{header}", *rows))
    assert (data.X.columns, data.target.name, len(data.y)) == (["x"], "y", 24)
    assert "beside the table" in notes


def test_a_sparse_column_after_an_empty_one_is_still_a_column(read):
    rows = [f"{row},,{n if n % 4 == 0 else ''}" for n, row in enumerate(ROWS)]
    assert read(lines("x,y,,dose", *rows), target="y")[0].X.columns == ["x", "dose"]


def test_subtotals_are_found_though_some_of_their_rows_have_no_target(read):
    header, *rows = sections("KOKKU", np.sum).splitlines()
    rows = [f"{row},{'' if n % 7 == 1 else n % 5}" for n, row in enumerate(rows)]
    with pytest.raises(ValueError, match="lines 8 and 15 look like subtotals"):
        read(lines(f"{header},y", *rows))


def test_a_row_of_totals_without_a_target_is_just_dropped(read):
    data, _ = read(lines("area,a,b,y", *["N,1,2,3", "S,3,5,4"] * 4, "Total,16,28,"))
    assert len(data.y) == 8


def test_a_name_that_begins_with_total_is_no_subtotal(read):
    films = ["Alien", "Heat", "Up"] * 7 + ["Total Recall", "Teetotal", "Heat"]
    _, notes = read(lines("film,x,y", *map(",".join, zip(films, ROWS, strict=True))))
    assert "subtotals" not in notes
