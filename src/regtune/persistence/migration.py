"""From format version 1, that of releases 0.1 and 0.2, to today's: saved files and pickles.

A migrated model predicts as it did. So it has no indicators of gaps, an unseen level sets none of
its indicators, and it splits words by the first rule.
"""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import fields, replace
from typing import Any

from sklearn.pipeline import Pipeline

from regtune.persistence.tables import describe_column
from regtune.persistence.values import Record
from regtune.tables import Column, Origin, Schema, TableModel
from regtune.tables.columns import LEFT_OUT, TARGET
from regtune.tables.roles import SPECIAL

State = dict[str, Any]

#: What an absent parameter meant, where the class's own default is another by now.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "CoxRegression": {"alpha": 1.0},
    "LinearSVCCV": {"cv": 5, "rule": "best"},
    "RidgeCV": {"cv": "loo"},
    "RidgeClassifierCV": {"cv": "loo"},
}
_KINDS: dict[str, Any] = {"time": "date"} | dict.fromkeys(["group", "event", "strata"], "category")
_NULL = type(None)


def upgrade_document(document: Record) -> Record:
    """Return what a file of version 1 would hold today. Whatever is damaged stays so."""
    estimator, origin = document.part("estimator"), document.optional_part("origin")
    parameters = _DEFAULTS.get(estimator.get("class", str), {}) | estimator.get("parameters", dict)
    if "steps" in document.fields:
        steps = [step.fields for step in document.parts("steps")]
    else:
        table = document.optional_part("table")
        steps = [] if table is None else [table.fields | {"class": "TableEncoder"}]

    decimal, others = None, None
    if origin is not None and steps:
        decimal = origin.get("decimal", str, _NULL)
        has_classes = "classes_" in estimator.get("fitted", dict)
        columns = _other_columns(origin.fields, has_classes)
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
    name, kind = record.get("name", str), record.get("kind", str)
    levels = record.list_of("levels", str, _NULL) if kind == "category" else []
    record.require(None not in levels[:-1], "levels", "has a null before its end")
    column = _feature(Column(name, kind), levels, decimal)
    return (
        record.fields
        | {"levels": []}
        | describe_column(column)
        | {"indicates_gaps": None in levels}
    )


def _feature(column: Column, levels: list[Any], decimal: str | None) -> Column:
    if column.kind == "number":
        return _with_mark(column, decimal)
    if column.kind == "text":
        return replace(column, word_rule=1)
    named = tuple(level for level in levels if level is not None)
    return replace(column, levels=named, gaps=None if None in levels else 0.0)


def _other_columns(names: Mapping[str, Any], has_classes: bool) -> tuple[Column, ...]:
    """`names` has the column of each role that was given, and the file's decimal mark."""
    kinds: dict[str, Any] = _KINDS | {"target": "category" if has_classes else "number"}
    roles = (role for role in ("target", *SPECIAL) if names.get(role) is not None)
    columns = (Column(names[role], kinds.get(role, "number"), role=role) for role in roles)
    return tuple(_with_mark(column, names.get("decimal")) for column in columns)


def _with_mark(column: Column, decimal: str | None) -> Column:
    return replace(column, decimal=decimal) if column.kind == "number" else column


def upgrade_model(model: Any, roles: Mapping[str, Any] | None = None) -> Any:
    """Return a `TableModel` for a pickled `Pipeline` whose origin names the columns; else `model`.

    Such a pipeline is scikit-learn's own class, so unpickling cannot do this.
    """
    origin = vars(getattr(model, "origin_", Origin()))
    if type(model) is not Pipeline or "target" not in origin:
        return model
    (name, encoder), last = model.steps
    columns = tuple(_with_mark(column, origin["decimal"]) for column in encoder.columns_)
    marked = copy(encoder)
    marked.columns = marked.columns_ = columns
    others = _other_columns({**(roles or {}), **origin}, hasattr(model, "classes_"))
    upgraded = TableModel([(name, marked), last], other_columns=others)
    upgraded.origin_ = Origin(**{f.name: getattr(model.origin_, f.name) for f in fields(Origin)})
    return upgraded


def upgrade_state(stored: object, state: State) -> State:
    """Return the attributes that a pickled object would have today."""
    for kind in type(stored).__mro__:
        if upgrade := _STATES.get(kind.__name__):
            return upgrade(stored, state)
    return state


def _encoder(_: Any, state: State) -> State:
    state = {"categorical": (), "text": (), "sparse": None} | state  # 0.1 had none of these.
    inferred = state.pop("_inferred", None)
    if "scale_" not in state:
        return state
    columns = inferred if state["columns"] is None else state["columns"]
    features = tuple(_feature(c, state["levels_"].get(c.name, []), None) for c in columns)
    return state | {"columns_": features, "gaps_": []}


def _dataset(_: Any, state: State) -> State:
    target = replace(state.pop("target"), role=TARGET)
    reasons = state.pop("left_out", {})
    left_out = (Column(name, "text", role=LEFT_OUT, reason=why) for name, why in reasons.items())
    return state | {"schema": Schema(state.pop("columns"), (target, *left_out))}


def _analysis(_: Any, state: State) -> State:
    from regtune.workflow.scores import Verdict

    evidence, plan = state.pop("_evidence"), state["_plan"]
    is_noise = any("may be noise" in note for note in state["notes"])
    state["_verdict"] = Verdict(evidence.score, evidence.constant.mean[0], is_noise)
    model = state["model"] = upgrade_model(state["model"], vars(plan.options))
    if isinstance(model, TableModel):
        model.other_columns += tuple(c for c in plan.data.schema if c.role == LEFT_OUT)
        state["_plan"] = replace(plan, data=replace(plan.data, schema=model.schema))
    return state


def _path(_: Any, state: State) -> State:
    if template := state.pop("_template", None):  # 0.1 kept these two in one object.
        state |= {"_estimator": template.estimator, "_names": template.feature_names}
    return state


def _hat_matrix(stored: Any, state: State) -> State:
    """The state of SciPy's base class has changed, so it is made anew."""
    return vars(type(stored)(state["_basis"], state["_shrinkage"], state["R"]))


_STATES: dict[str, Callable[[Any, State], State]] = {
    "TableEncoder": _encoder,
    "Dataset": _dataset,
    "Analysis": _analysis,
    "Path": _path,
    "HatMatrix": _hat_matrix,
}
