"""What each column is taken for."""

import numpy as np
import pytest

OTHER = [3, 1, 4, 1, 5, 9, 2, 6]


def table(name, cells, separator=","):
    """The column under test, beside an ordinary feature and a target."""
    rows = [(cell, OTHER[n % 8], n % 5) for n, cell in enumerate(cells)]
    return "".join(separator.join(map(str, row)) + "\n" for row in [(name, "other", "y"), *rows])


@pytest.mark.parametrize(
    "spelling", ["", "?", "NA", "n/a", "NaN", "NULL", "None", "-", ".", "#DIV/0!"]
)
def test_a_missing_value_leaves_a_column_numeric(read, spelling):
    data, notes = read(table("x", [1.5, spelling, 4]))
    assert data.X["x"].to_list() == [1.5, None, 4]
    assert "1 missing number in 'x'" in notes


def test_missing_codes_match_by_value(read):
    data, _ = read(table("x", [1.5, "-999.0", "unknown", 4]), missing=("-999", "unknown"))
    assert data.X["x"].to_list() == [1.5, None, None, 4]


@pytest.mark.parametrize("word", ["twelve", "12 kg", "inf", "1,5"])
def test_a_stray_cell_is_reported_with_its_line(read, small_blocks, word):
    with pytest.raises(ValueError, match=f"line 32: column 'x' .*'{word}'"):
        read(table("x", [*np.arange(30) / 4, word, 2.5], separator="\t"))


def test_a_frequent_word_does_not_turn_numbers_into_categories(read):
    with pytest.raises(ValueError, match="--na='refused'"):
        read(table("income", [*range(100, 120), *["refused"] * 20]))


def test_a_few_numbers_and_a_word_are_categories_with_a_note(read):
    data, notes = read(table("doors", [2, 3, 4, "5more"] * 5))
    assert data.columns[0].kind == "category"
    assert "'5more' on line 5" in notes


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50", "-$3", "40"], [1200.5, -3, 40]),
        (["12 kg", "7.5 kg", "3kg"], [12, 7.5, 3]),
        (["50%", "12.5 %", "0"], [0.5, 0.125, 0]),
        (["1'234.5", "−2", "12,34,567"], [1234.5, -2, 1234567]),
        (["1.234", "2.345", "12.500"], [1.234, 2.345, 12.5]),
        (["1.234", "1.234.567", "12"], [1234, 1234567, 12]),
    ],
)
def test_numbers_as_people_write_them(read, cells, values):
    assert read(table("x", cells, separator="\t"))[0].X["x"].to_list() == values


@pytest.mark.parametrize(
    ("cell", "comma", "point"), [("1.234", 1234, 1.234), ("1,234", 1.234, 1234)]
)
def test_an_ambiguous_mark_needs_the_option(read, cell, comma, point):
    content = table("x", [987, cell, 12], separator=";")
    with pytest.raises(ValueError, match=f"line 3: '{cell}' .*--decimal"):
        read(content)
    assert read(content, decimal=",")[0].X["x"][1] == comma
    assert read(content, decimal=".")[0].X["x"][1] == point


def test_other_columns_settle_the_mark_even_far_down_the_file(read, small_blocks):
    data, notes = read("x;y\n" + "5;2\n7;3\n" * 30 + "1.234;1\n8;2,5\n")
    assert data.X["x"][-2] == 1234
    assert "read as 1234" in notes


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("No.", range(101, 131), "identifiers"),
        ("t", range(1, 31), "row numbers"),
        ("idcode", range(7, 97, 3), "identifiers"),
        ("CustKey", range(1001, 1031), "identifiers"),
        ("customer_id", [n * 37 % 101 for n in range(30)], "identifiers"),
        ("code", [f"K{n}" for n in range(30)], "identifiers"),
        ("remark", [f"this is remark {n}" for n in range(30)], "free text"),
        ("same", [7] * 30, "constant"),
        ("nothing", ["NA"] * 30, "empty"),
        ("day", ["2024-01-31", "2024-02-01"] * 15, "dates"),
        ("day", ["31.01.2024", "1.2.2024"] * 15, "dates"),
        ("day", ["31 Jan 2024 10:30", "1 Feb 2024 11:00"] * 15, "dates"),
        ("day", ["2024年1月31日", "2024年2月1日"] * 15, "dates"),
        ("day", ["20240131T000000", "20240201T000000"] * 15, "dates"),
        ("day", ["2024/1/31(水)", "2024/2/1（木）"] * 15, "dates"),
        ("day", ["令和6年1月31日", "平成元年2月1日"] * 15, "dates"),
        ("day", ["1月31日", "2月1日"] * 15, "dates"),
        ("day", ["2024년 1월 31일", "2024년 2월 1일"] * 15, "dates"),
        ("day", ["31 janvier 2024", "1. März 2024"] * 15, "dates"),
        ("order date", [45322, 45323] * 15, "dates"),
    ],
)
def test_columns_that_are_no_features_are_left_out_with_a_note(read, name, cells, reason):
    data, notes = read(table(name, cells))
    assert data.X.columns == ["other"]
    assert f"Left out as {reason}: '{name}'" in notes


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("year", range(1990, 2020)),
        ("PAID", range(500, 530)),
        ("has_id", [0, 1] * 15),
        ("population", range(1000, 1900, 30)),
        ("idle", [n * 37 % 101 for n in range(30)]),
    ],
)
def test_features_that_resemble_identifiers_stay(read, name, cells):
    assert name in read(table(name, cells))[0].X.columns


def test_the_user_overrules_the_guess(read):
    content = table("n", range(1, 31))
    assert read(content, features=["n"])[0].X.columns == ["n"]
    assert read(content, categorical=["n"])[0].X["n"].to_list()[:2] == ["1", "2"]
    assert read(table("zip", ["007", "7.0", "7"]), categorical=["zip"])[0].X["zip"].n_unique() == 2


def test_too_many_levels_are_refused(read):
    with pytest.raises(ValueError, match="10,001 levels and the limit is 10,000"):
        read(table("n", range(10_001)), categorical=["n"])


def test_only_rows_without_a_target_are_dropped(read):
    data, notes = read("x,y\n1,2\n2,NA\n,5\n4,\n5,7\n")
    assert data.X["x"].to_list() == [1, None, 5]
    assert "Dropped 2 rows without a value of 'y', the first on line 3" in notes


@pytest.mark.parametrize("labels", [["+", "-"], ["None", "Mild"], ["Yes", "No"]])
def test_labels_keep_their_spelling(read, labels):
    data, _ = read("x,y\n" + "".join(f"{n / 2},{label}\n" for n, label in enumerate(labels * 3)))
    assert data.y.tolist() == labels * 3


def test_names_are_matched_loosely_and_mistakes_get_suggestions(read):
    content = 'Floor Area,"a, b",rooms,y\n1,2,3,4\n2,4,1,5\n'
    assert read(content, target="floor area", drop=["a, b"])[0].X.columns == ["rooms", "y"]
    with pytest.raises(ValueError, match="no column 'room' for --drop; closest: 'rooms'"):
        read(content, drop=["y,room"])
    with pytest.raises(ValueError, match="both --target and --weight"):
        read(content, target="y", weight="y")


@pytest.mark.parametrize(
    "days",
    [
        ["2024-10-01", "2023-12-31", "2024-02-13"],
        ["1/10/2024", "31/12/2023", "13/2/2024"],
        ["10/1/24", "12/31/23", "2/13/24"],
        ["01.10.2024 08:00", "31.12.2023 09:30", "13.02.2024"],
        ["1 Oct 2024", "31 Dec 2023", "13 February 2024"],
        ["2024-01-01T01:00:00+00:00", "2024-01-01T08:00:00+09:00", "2024-01-01T00:30:00Z"],
        ["2024年10月1日", "2023年12月31日", "2024年2月13日"],
        ["R6.10.1", "平成31年4月30日", "令和6年2月13日(火)"],
        ["15/01/75", "15/01/65", "15/01/69"],
        ["15/01/05", "15/01/60", "15/01/99"],
        ["11", "02", "09"],
        ["2024-10", "2023-12", "2024-2"],
        ["2024Q4", "2023Q4", "2024Q1"],
        ["10", "2", "9.5"],
    ],
)
def test_time_sorts_by_real_dates_and_is_no_feature(read, days):
    data, _ = read(table("when", days), time="when")
    assert data.y.tolist() == [1, 2, 0]
    assert data.X.columns == ["other"]


def test_dates_whose_order_is_ambiguous_need_a_format(read):
    content = table("when", ["01/02/2024", "02/01/2024", "03/03/2024"])
    with pytest.raises(ValueError, match=r"day or the month first.*--date-format"):
        read(content, time="when")
    assert read(content, time="when", date_format="%d/%m/%Y")[0].y.tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("role", "cells", "message"),
    [
        ("weight", [1, -2, 1], "line 3: the weight .* is negative"),
        ("weight", [1, "", 1], "line 3 has no value in 'x', which --weight needs"),
        ("group", ["a", "b", ""], "line 4 has no value in 'x', which --group needs"),
        ("time", ["2024-01-01", "2024-13-45", "2024-01-03"], "line 3: cannot read '2024-13-45'"),
    ],
)
def test_special_columns_must_be_complete(read, role, cells, message):
    with pytest.raises(ValueError, match=message):
        read(table("x", cells), **{role: "x"})


@pytest.mark.parametrize("negative", ["({})", "{}-"])
def test_negatives_as_accountants_write_them(read, negative):
    cells = [negative.format("1.250,5"), "3,5", negative.format("2"), "7"]
    data, _ = read("change;y\n" + "".join(f"{cell};{k % 3}\n" for k, cell in enumerate(cells)))
    assert data.X["change"].to_list() == [-1250.5, 3.5, -2, 7]


def test_numbers_that_could_be_spreadsheet_days_get_a_note(read):
    data, notes = read("sold,pay,y\n45292,45000,1\n45300,61000,3\n45411,39000,2\n")
    assert data.X.columns == ["sold", "pay"]
    assert "'sold' is read as numbers, but could be a spreadsheet's dates" in notes
    assert "'pay'" not in notes


def test_a_late_cell_in_a_long_column_is_still_read_by_the_rules(read):
    rows = "x;y\n" + "".join(f"{k},5;{k % 7}\n" for k in range(300))
    assert read(rows + "1.234,5;1\n")[0].X["x"][-2:].to_list() == [299.5, 1234.5]
    with pytest.raises(ValueError, match=r"line 302: .*'1\.5' is not one"):
        read(rows + "1.5;1\n")


@pytest.mark.parametrize("share", [20, 2])
def test_one_error_names_every_column_that_mixes_units(read, share):
    rows = (
        f"{n}.5 {'kmpl' if n % share else 'km/kg'},{'null' if n == 7 else 90 + n} bhp,{n % 7}\n"
        for n in range(40)
    )
    with pytest.raises(
        ValueError, match=r"(?s)'economy' mixes the units.*'power' .* 'bhp'"
    ) as error:
        read("economy,power,y\n" + "".join(rows))
    assert "'kmpl'" in str(error.value)
    assert "'km/kg'" in str(error.value)


def test_seats_are_no_amounts(read):
    assert read(table("x", [f"{n}{'AC'[n % 2]}" for n in range(30)] * 3))[0].X["x"][1] == "1C"


def test_common_levels_with_a_long_tail_are_a_category(read):
    tail = [f"town{n}" for n in range(150)]
    assert "city" in read(table("city", ["Oslo", "Rome"] * 20 + tail))[0].X.columns
    assert "city" not in read(table("city", ["unknown"] * 40 + tail))[0].X.columns


def test_levels_that_are_spelled_alike_are_named(read):
    _, notes = read(table("x", ["web", "Web", "WEB", "in store", "in-store", "A-", "A"] * 3))
    assert "'WEB', 'Web', 'web'; 'in store', 'in-store'." in notes
    assert "'Yes', 'yes'" in read("x,y\n1,yes\n5,no\n2,Yes\n7,no\n")[1]


def test_a_decimal_comma_far_down_changes_what_the_first_blocks_meant(read, small_blocks):
    rows = "x\ty\n" + "1.234\t2\n7\t3\n" * 30
    assert read(rows)[0].X["x"][0] == 1.234
    assert read(rows + "8\t2,5\n")[0].X["x"][0] == 1234


def test_a_target_with_the_other_decimal_mark_is_an_error_and_no_gap(read):
    rows = "".join(f"{n * 7 % 11}\t{n}.5\n" for n in range(20))
    with pytest.raises(ValueError, match=r"line 23: .*'2,5' is not one; the column's decimal mark"):
        read(f"x\ty\n{rows}3\t?\n4\t2,5\n")
