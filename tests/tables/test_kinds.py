"""Amounts, codes and codes for gaps, and the types that a source gives its columns."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from regtune.tables import ReadOptions, Roles, load_dataset

NUMBERS = [101 + n * 37 % 800 for n in range(60)]
OTHER = [n * 7 % 11 + 0.5 for n in range(60)]


def as_csv(name, cells):
    return pl.DataFrame({name: cells, "other": OTHER, "y": OTHER[::-1]}).write_csv()


@pytest.mark.parametrize(
    ("form", "unit"),
    [
        ("R$ {},00", "R$"),
        ("{}m2", "m2"),
        ("\\{}", "\\"),
        ("Ł{}", "Ł"),
        ("USD {}", "USD"),
        ("Rs.{}", "Rs."),
        ("CHF{}.00", "CHF"),
        ("{} руб.", "руб."),
        ("{}円", "円"),
        ("{} l/100km", "l/100km"),
        ("${}/mo", "$…/mo"),
    ],
)
def test_any_shared_prefix_or_suffix_makes_an_amount(read, form, unit):
    data, notes = read(as_csv("x", [form.format(n) for n in NUMBERS]))
    assert (data.X["x"].to_list(), data.schema["x"].unit) == (NUMBERS, unit)
    assert f"read as numbers, in '{unit}'" in notes


def test_pounds_are_read_whatever_code_page_is_guessed(read):
    data, _ = read(as_csv("x", [f"£{n}.25" for n in NUMBERS]).encode("cp1252"))
    assert data.X["x"].to_list() == [n + 0.25 for n in NUMBERS]


@pytest.mark.parametrize("form", ["▲{}", "△{}", "({})", "-${}", "$-{}", "(${})"])
def test_negative_amounts(read, form):
    plain = "${}" if "$" in form else "{}"
    data, _ = read(as_csv("x", [(form if n % 2 else plain).format(n) for n in NUMBERS]))
    assert data.X["x"].to_list() == [-n if n % 2 else n for n in NUMBERS]


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("x", ["1"] * 54 + ["2", "4", "1A", "2A", "2B", "2B"]),
        ("x", [str(n) for n in range(19)] * 3 + ["7a"] * 3),
        ("x", ["01002", "10009", "98004"] * 20),
        ("zipcode", ["98004", "10009", "98178"] * 20),
        ("x", [f"store {n}" for n in range(1, 31)] * 2),
        ("x", [f"SKU{n}" for n in NUMBERS[:30]] * 2),
        ("x", [f"{n}th" for n in range(4, 19)] * 4),
        ("x", ["E3E3", "E3E4", "E2E3"] * 20),
        ("x", [f"{month}/{year}" for month in range(1, 7) for year in range(86, 91)] * 2),
    ],
)
def test_codes_are_a_category(read, name, levels):
    assert read(as_csv(name, levels))[0].X[name].to_list() == levels


def test_a_leading_zero_far_down_makes_codes_of_the_first_blocks(read, small_blocks):
    codes = ["10", "20"] * 29 + ["07"] * 2
    assert read(as_csv("x", codes))[0].X["x"].to_list() == codes


def test_amounts_on_two_scales_are_refused_and_not_called_identifiers(read):
    with pytest.raises(ValueError, match="mixes the units 'K', 'M'"):
        read(as_csv("x", [f"{n}.5{'M' if n % 3 == 0 else 'K'}" for n in NUMBERS]))
    with pytest.raises(ValueError, match=r"'101\.5k' is not one"):
        read(as_csv("x", [f"{n}.5{'k' * (n % 3 > 0)}" for n in NUMBERS]))


def test_a_target_of_unread_amounts_is_not_one_class_for_each(read):
    content = as_csv("x", [f"{n} EUR or best offer" for n in NUMBERS[:30]] * 2)
    with pytest.raises(ValueError, match="30 different values such as '101 EUR or best offer'"):
        read(content, target="x")
    assert len(read(content, target="x", categorical=["x"])[0].target.levels) == 30


@pytest.mark.parametrize(
    ("values", "code", "is_gap"),
    [
        (NUMBERS, -999, True),
        ([1000 * n for n in NUMBERS], -99, True),
        ([1, 2, 3] * 20, 99, True),
        (NUMBERS, 999, False),
        ([92, 95] * 30, 99, False),
        ([n - 1000 for n in NUMBERS], -999, False),
    ],
)
def test_nines_that_stand_apart_are_gaps(read, values, code, is_gap):
    data, notes = read(as_csv("x", [code, code, *values[2:]]))
    assert data.X["x"][0] == (None if is_gap else code)
    assert (f"{code} stands apart" in notes) == is_gap


def saved(table, form):
    if form == "frame":
        return table
    buffer = io.BytesIO()
    getattr(table, f"write_{form}")(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("form", ["frame", "parquet", "excel"])
def test_text_in_a_typed_source_is_a_code_unless_it_can_only_be_a_quantity(read, form):
    cells = {
        "store": ["7", "12", "305"] * 20,
        "income": [str(n * n) for n in NUMBERS],
        "power": ["?", "90", "130"] * 20,
        "flag": [True, False] * 30,
        "y": OTHER,
    }
    source = saved(pl.DataFrame(cells), form)
    data = load_dataset(source, ReadOptions(), Roles(), []) if form == "frame" else read(source)[0]
    assert [column.kind for column in data.columns] == ["category", "number", "number", "category"]


@pytest.mark.parametrize(("y", "kind"), [(map(str, OTHER), "number"), ("ab" * 30, "category")])
def test_text_is_no_choice_where_even_fractions_are_stored_so(y, kind):
    table = pl.DataFrame({"age": ["31", "45"] * 30, "flag": [True, False] * 30, "y": list(y)})
    assert load_dataset(table, ReadOptions(), Roles(), []).columns[0].kind == kind


def test_na_is_a_level_only_where_gaps_are_nulls(read):
    table = pl.DataFrame({"region": ["NA", "EU", None] * 20, "y": OTHER})
    assert read(saved(table, "parquet"))[0].schema["region"].levels == ("EU", "NA")
    assert read(table.write_csv())[0].schema["region"].levels == ("EU",)


@pytest.mark.parametrize("index", [None, "region"])
def test_the_index_of_pandas_is_not_the_target(read, index):
    table = pd.DataFrame({"x": OTHER, "grade": pd.Categorical([3, 1] * 30), "y": NUMBERS})
    table.index = pd.Index(np.where(np.array(NUMBERS) % 3, 5, 8), name=index)
    data, _ = read(table.to_parquet())
    assert data.target.name == "y"
    assert data.X.columns == [*filter(None, [index]), "x", "grade"]
    assert data.schema["grade"].levels == ("1", "3")
