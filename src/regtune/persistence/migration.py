"""From format version 1, that of releases 0.1 and 0.2, to today's: saved files and pipelines."""

from collections.abc import Mapping
from copy import copy
from dataclasses import fields
from typing import Any

from sklearn.pipeline import Pipeline

from regtune.common.stored import State
from regtune.persistence.tables import describe_column
from regtune.persistence.values import Record
from regtune.tables import Column, Origin, TableModel
from regtune.tables.version_1 import upgrade_feature, upgrade_other_columns, with_mark

#: What an absent parameter meant, where the class's own default is another by now.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "CoxRegression": {"alpha": 1.0},
    "LinearSVCCV": {"cv": 5, "rule": "best"},
    "RidgeCV": {"cv": "loo"},
    "RidgeClassifierCV": {"cv": "loo"},
}
_NULL = type(None)


def upgrade_document(document: Record) -> Record:
    """Return what a file of version 1 would hold today. Whatever is damaged stays so."""
    estimator = document.part("estimator")
    origin = document.optional_part("origin")
    parameters = _DEFAULTS.get(estimator.get("class", str), {}) | estimator.get("parameters", dict)
    if "steps" in document.fields:
        steps = [step.fields for step in document.parts("steps")]
    else:
        table = document.optional_part("table")
        steps = [] if table is None else [table.fields | {"class": "TableEncoder"}]

    decimal = None
    others = None
    if origin is not None and steps:
        decimal = origin.get("decimal", str, _NULL)
        has_classes = "classes_" in estimator.get("fitted", dict)
        columns = upgrade_other_columns(origin.fields, has_classes)
        others = [describe_column(column) for column in columns]
    for position, step in enumerate(steps):
        if step.get("class") == "TableEncoder":
            parts = Record(step, "table.").parts("columns")
            steps[position] = step | {"columns": [_column_document(c, decimal) for c in parts]}
    names = document.fields.get("names") or (["table", "model"] if steps else None)
    changes = {
        "estimator": estimator.fields | {"parameters": parameters},
        "steps": steps,
        "names": names,
        "other_columns": others,
    }
    return Record(document.fields | changes)


def _column_document(record: Record, decimal: str | None) -> State:
    name = record.get("name", str)
    kind = record.get("kind", str)
    levels = record.list_of("levels", str, _NULL) if kind == "category" else []
    record.require(None not in levels[:-1], "levels", "has a null before its end")
    column = upgrade_feature(Column(name, kind), levels, decimal)
    return (
        record.fields
        | {"levels": []}
        | describe_column(column)
        | {"indicates_gaps": None in levels}
    )


def upgrade_model(model: Any, roles: Mapping[str, Any] | None = None) -> Any:
    """Return a `TableModel` for a pickled `Pipeline` whose origin names the columns; else `model`.

    Such a pipeline is scikit-learn's own class, so unpickling cannot do this.
    """
    origin = vars(getattr(model, "origin_", Origin()))
    if type(model) is not Pipeline or "target" not in origin:
        return model
    (name, encoder), last = model.steps
    columns = tuple(with_mark(column, origin["decimal"]) for column in encoder.columns_)
    marked = copy(encoder)
    marked.columns = marked.columns_ = columns
    others = upgrade_other_columns({**(roles or {}), **origin}, hasattr(model, "classes_"))
    upgraded = TableModel([(name, marked), last], other_columns=others)
    upgraded.origin_ = Origin(**{f.name: getattr(model.origin_, f.name) for f in fields(Origin)})
    return upgraded
