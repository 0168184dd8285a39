"""The columns of a model of format version 1, that of releases 0.1 and 0.2, as a schema has them.

A migrated model predicts as it did. So it has no indicators of gaps, an unseen level sets none of
its indicators, and it splits words by the first rule.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from regtune.tables.columns import Column
from regtune.tables.roles import SPECIAL

_KINDS: dict[str, Any] = {"time": "date"} | dict.fromkeys(["group", "event", "strata"], "category")


def upgrade_feature(column: Column, levels: list[Any], decimal: str | None) -> Column:
    if column.kind == "number":
        return with_mark(column, decimal)
    if column.kind == "text":
        return replace(column, word_rule=1)
    named = tuple(level for level in levels if level is not None)
    return replace(column, levels=named, gaps=None if None in levels else 0.0)


def upgrade_other_columns(names: Mapping[str, Any], has_classes: bool) -> tuple[Column, ...]:
    """`names` has the column of each role that was given, and the file's decimal mark."""
    kinds: dict[str, Any] = _KINDS | {"target": "category" if has_classes else "number"}
    roles = (role for role in ("target", *SPECIAL) if names.get(role) is not None)
    columns = (Column(names[role], kinds.get(role, "number"), role=role) for role in roles)
    return tuple(with_mark(column, names.get("decimal")) for column in columns)


def with_mark(column: Column, decimal: str | None) -> Column:
    return replace(column, decimal=decimal) if column.kind == "number" else column
