"""Finding the columns that a user has named for curves and pairs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from regtune.common.wording import listed, quoted
from regtune.files.names import NameIndex
from regtune.tables.columns import Column


def find_curves(names: Iterable[str], columns: Sequence[Column], wanted_by: str) -> list[str]:
    """Return the columns of these names, if each can have a curve."""
    by_name = {column.name: column for column in columns}
    found = NameIndex([*by_name]).find_all(names, wanted_by)
    for column in map(by_name.__getitem__, found):
        if column.kind == "text" or (column.kind == "category" and not column.order):
            held = "text" if column.kind == "text" else "levels without an order"
            raise ValueError(
                f"{wanted_by} needs numbers, dates or ordered levels, and {quoted(column.name)} "
                f"holds {held}; an ordered categorical, or --ordered, gives levels an order"
            )
    return found


def find_pairs(
    pairs: Iterable[Any], columns: Sequence[Column], wanted_by: str
) -> list[tuple[str, str]]:
    """Return the columns of each pair, which is two names or, as a flag has it, ``a:b``."""
    kinds = {column.name: column.kind for column in columns}
    index = NameIndex([*kinds])
    found: dict[frozenset[str], tuple[str, str]] = {}
    for names in (each for item in pairs for each in _split_pairs(item, index)):
        if len(names) != 2:
            raise ValueError(
                f"{wanted_by} takes two columns for each pair, as in age:sex or [('age', 'sex')], "
                f"not {quoted(':'.join(names))}"
            )
        first, second = (index.find(name, wanted_by) for name in names)
        if first == second:
            raise ValueError(f"{wanted_by} pairs {quoted(first)} with itself; give it a curve")
        if worded := [name for name in (first, second) if kinds[name] == "text"]:
            raise ValueError(f"{wanted_by} cannot pair words, and {listed(worded)} holds text")
        found.setdefault(frozenset((first, second)), (first, second))
    return list(found.values())


def names_in(curves: Iterable[str], pairs: Iterable[Any], index: NameIndex) -> set[str]:
    """Return the columns that are named. A name that is not found is reported elsewhere."""
    curved = (name for item in curves for name in (item, *item.split(",")))
    paired = (name for item in pairs for names in _split_pairs(item, index) for name in names)
    return set(filter(None, map(index.get, (*curved, *paired))))


def _split_pairs(item: Any, index: NameIndex) -> list[list[str]]:
    if not isinstance(item, str):
        return [[str(name) for name in np.atleast_1d(np.array(item, object))]]
    for cut in (k for k, character in enumerate(item) if character == ":"):
        names = [item[:cut], item[cut + 1 :]]  # A name may itself hold a colon or a comma.
        if all(map(index.get, names)):
            return [names]
    return [pair.split(":") for pair in item.split(",") if pair.strip()]
