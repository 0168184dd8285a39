"""Telling what a column holds. A source's types are believed, and text is read by what it shows."""

import re

import polars as pl

from regtune.files.cells import MIXED, as_text
from regtune.files.frames import Frame
from regtune.tables.amounts import is_number, number_text, parse, split_amounts, without_unit
from regtune.tables.columns import Column
from regtune.tables.dates import holds_dates
from regtune.tables.reading import Reader

#: So many distinct values may as well be the levels of a category.
FEW_VALUES = 10
FEW_LEVELS = 20
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid))$|[a-z]I[dD]$|(?i:^id_)|[^\x00-\x7f]ID$")
_POSTAL_NAME = re.compile(
    r"(?i)(^|[\W_])(zip|plz|cep|fips|(zip|post|postal|pin)[\W_]?code|postleitzahl)\d?$|郵便番号"
)
_MOST_UNITS = 5
#: The commonest cells are enough to tell the unit.
_SAMPLE = 10_000
# A currency in letters is short and set off by a space. One in a wrong code page may be any sign.
_CURRENCY = re.compile(r"\w{1,3}\.? |\w{1,3}\.|[^\x00-\x7f]{1,2} ?")
_ORDINAL = "^(st|nd|rd|th)$"
#: These say that a value was not measured exactly, and are no unit.
_BOUNDS = ("<", ">", "≤", "≥", "~")
DIGITS = "^[0-9]+$"
#: Such as V27 and 1A.
_CODE = "^([0-9A-Z]*[A-Z][0-9]+[0-9A-Z]*|[0-9]+[A-Za-z])$"


def guess_column(frame: Frame, name: str, reader: Reader, has_types: bool) -> Column:
    """Return a column with its kind and its unit.

    `has_types` says that the source could have stored numbers as such. A few words among numbers
    leave the column a number, so that reading it reports them.

    >>> frame = Frame.of({"price": ["$1,200", "?", "$950"]})
    >>> column = guess_column(frame, "price", Reader.of_frame(()), has_types=True)
    >>> column.kind, column.unit
    ('number', '$')
    """
    # A wide table has so many of these that even making series of them would take seconds.
    if frame.is_numeric(name) and not _POSTAL_NAME.search(name):
        return Column(name, "number")
    cells = frame[name]
    dtype = cells.dtype
    if dtype.is_numeric():
        are_codes = _POSTAL_NAME.search(name) and as_text(cells).str.contains(DIGITS).all()
        return Column(name, "category" if are_codes else "number")
    if dtype.is_temporal():
        return Column(name, "date")
    if dtype == MIXED:
        numbers, texts = cells.struct.unnest()
        if (numbers.is_not_null() & texts.is_not_null()).any():  # codes with value labels
            return Column(name, "category" if texts.count() >= numbers.count() else "number")
        return _guess_from_text(as_text(cells), reader, has_types=False)
    if dtype == pl.String:
        return _guess_from_text(cells, reader, has_types)
    return Column(name, "category")


def uses_types(frame: Frame) -> bool:
    """Tell whether text is a choice. It is none if even fractions are text, and no number typed."""
    if any(frame.is_numeric(name) for name in frame.names):
        return True
    stored = (frame.stored(name).head(_SAMPLE) for name in frame.names)
    texts = (cells for cells in stored if cells.dtype == pl.String)
    return not any(text.str.contains(r"^-?[0-9]+[.,][0-9]+$").any() for text in texts)


def _guess_from_text(cells: pl.Series, reader: Reader, has_types: bool) -> Column:
    category = Column(cells.name, "category")
    counts = cells.alias("text").value_counts().sort(["count", "text"], descending=[True, False])
    if not counts["text"].str.contains(r"\d").any():
        return category
    written = counts["text"]
    counts = counts.with_columns(number_text(written, reader.numbers.missing))
    # A "?" among digits is why a parser left them as text, and nobody's choice.
    has_types &= not (counts["text"].is_null() & (written != "")).any()
    text, sizes = counts.drop_nulls()
    if holds_dates(text, sizes):
        return Column(cells.name, "date")
    if text.is_empty() or _are_codes(cells.name, text, sizes, has_types):
        return category
    amounts = split_amounts(text.head(_SAMPLE)).with_columns(sizes.head(_SAMPLE))
    unit = _unit_of(cells.name, amounts)
    is_numeric = _are_numbers(text, unit, sizes) or _are_mixed_amounts(amounts)
    return Column(cells.name, "number", unit) if is_numeric else category


def _are_codes(name: str, text: pl.Series, sizes: pl.Series, has_types: bool) -> bool:
    """Digits are a code if they keep a leading zero, or if someone chose to store them as text."""
    if _POSTAL_NAME.search(name):
        return True
    if not text.str.contains(DIGITS).all():
        # Whole numbers that repeat, among which a few have a letter, as tax classes 1, 2 and 2A.
        is_code = text.str.contains(_CODE)
        are_rest_whole = text.filter(~is_code).str.contains(DIGITS).all()
        repeats = 2 * len(text) <= sizes.sum()
        return are_rest_whole and repeats and not is_code.all() and sizes.filter(is_code).sum() > 2
    is_quantity = 2 * len(text) > sizes.sum() > FEW_LEVELS and text.str.len_bytes().n_unique() > 1
    return text.str.contains("^0.").any() or (has_types and not is_quantity)


def _unit_of(name: str, amounts: pl.DataFrame) -> str:
    """Return the commonest prefix or suffix, or nothing if it makes no amounts of the cells."""
    marked = amounts.filter(pl.col("unit") != "")
    if marked.is_empty() or IDENTIFIER_NAME.search(name):
        return ""
    totals = marked.group_by("unit").agg(pl.sum("count"))
    unit, count = totals.sort(["count", "unit"], descending=[True, False]).row(0)
    own = marked.filter(unit=unit)
    if 2 * count < marked["count"].sum() and len(totals) > _MOST_UNITS:
        return ""
    bare = amounts.filter(unit="")
    # Beside "5k" or "5%" a bare 800 is on another scale; beside "$5" it is not.
    is_currency = own["suffix"].str.contains(r"^\p{Sc}?$").all() and unit not in _BOUNDS
    may_be_bare = is_currency and count > bare["count"].sum()
    if bare["digits"].str.contains("[1-9]").any() and not may_be_bare:
        return ""
    return "" if _are_labels(own) else unit


def _are_labels(amounts: pl.DataFrame) -> bool:
    """Tell whole numbers that name something, as in 21st, P001 and "store 12", from Rs 500."""
    digits = amounts["digits"]
    prefixes = amounts["prefix"]
    if digits.str.contains("[.,' ]").any():
        return False
    has_word = prefixes.str.contains(r"[\pL#]") & ~prefixes.str.contains(r"\p{Sc}")
    if not has_word.any():
        return amounts["suffix"].str.contains(_ORDINAL).any()
    numbers = parse(digits, ".").to_numpy()
    counts_up = numbers.min() <= 1 and 2 * len(numbers) > numbers.max()
    is_numbering = counts_up or len(numbers) <= FEW_LEVELS or digits.str.contains("^0.").any()
    return bool(is_numbering or not _CURRENCY.fullmatch(prefixes[0]))


def _are_numbers(text: pl.Series, unit: str, sizes: pl.Series) -> bool:
    numeric = is_number(without_unit(text, unit))
    numbers = sizes.filter(numeric)
    words = sizes.filter(~numeric)
    # A slip among a few numbers is a fault to report, but "other" beside "4 doors" is a level.
    if words.sum() <= (0 if unit and len(numbers) <= FEW_VALUES else 2):
        return numbers.sum() > words.sum()
    return len(numbers) > FEW_VALUES and (numbers.sum() >= 9 * words.sum() or len(words) <= 3)


def _are_mixed_amounts(amounts: pl.DataFrame) -> bool:
    """Many different amounts in a few units are no labels, though seats such as 12A are."""
    found = amounts.filter(is_number(amounts["digits"]))
    is_lettered = found["unit"].str.contains(r"^\pL?$") & found["digits"].str.contains(DIGITS)
    marked = found.filter(pl.col("unit") != "")
    return (
        10 * found["count"].sum() >= 9 * amounts["count"].sum()
        and len(found) > FEW_LEVELS
        and 1 < found["unit"].n_unique() <= _MOST_UNITS
        and not is_lettered.all()
        and not _are_labels(marked)
    )
