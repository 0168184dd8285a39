"""A whole model: an estimator, with whatever prepares its columns."""

from itertools import pairwise
from typing import Any

from sklearn.pipeline import Pipeline

from regtune.persistence.estimators import describe_estimator, restore_estimator
from regtune.persistence.preprocessing import describe_origin, restore_encoder, restore_origin
from regtune.persistence.steps import describe_step, restore_step
from regtune.persistence.values import Record
from regtune.tables import LogTarget


def describe_model(model: Any) -> dict[str, Any]:
    named = model.steps if isinstance(model, Pipeline) else [(None, model)]
    names, parts = zip(
        *(pair for pair in named if pair[1] not in (None, "passthrough")), strict=True
    )
    steps, last = list(map(describe_step, parts[:-1])), parts[-1]
    is_log, origin = isinstance(last, LogTarget), getattr(model, "origin_", None)
    estimator = getattr(last, "regressor_", last.regressor) if is_log else last
    document = {
        "log_target": is_log,
        "estimator": describe_estimator(estimator),
        "origin": None if origin is None else describe_origin(origin),
        "names": list(names) if isinstance(model, Pipeline) else None,
    }
    # A reader that knows no steps then misses `table` and stops, where it would predict wrongly.
    if [step["class"] for step in steps] in ([], ["TableEncoder"]):
        return document | {"table": steps[0] if steps else None}
    return document | {"steps": steps}


def restore_model(document: Record) -> Any:
    estimator = restore_estimator(document.part("estimator"))
    is_log, width = document.get("log_target", bool), estimator.n_features_in_
    is_classifier = hasattr(estimator, "classes_")
    document.require(not (is_log and is_classifier), "log_target", "is set for a classifier")
    parts = [estimator]
    if "steps" in document.fields:
        for step in reversed(document.parts("steps")):
            parts.insert(0, restore_step(step, getattr(parts[0], "n_features_in_", None)))
    elif (table := document.optional_part("table")) is not None:
        parts.insert(0, restore_encoder(table, width))
    for step, following in pairwise(parts):
        if hasattr(following, "feature_names_in_"):
            step.set_output(transform="polars")
    model = parts[-1] = LogTarget.around(estimator) if is_log else estimator

    is_named = document.fields.get("names") is not None
    if is_named or len(parts) > 1:
        names = document.list_of("names", str) if is_named else ["table", "model"]
        document.require(len(set(names)) == len(names) == len(parts), "names", "do not fit")
        model = Pipeline(list(zip(names, parts, strict=True)))
    if (origin := document.optional_part("origin")) is not None:
        model.origin_ = restore_origin(origin, width)
    return model
