"""A whole model: an estimator, with whatever the command line put around it."""

from typing import Any

from sklearn.pipeline import Pipeline

from regtune.persistence.estimators import describe_estimator, restore_estimator
from regtune.persistence.preprocessing import (
    describe_encoder,
    describe_origin,
    restore_encoder,
    restore_origin,
)
from regtune.persistence.values import Record
from regtune.tables import LogTarget
from regtune.tables.assembly import assemble, encoder_of


def describe_model(model: Any) -> dict[str, Any]:
    encoder, origin = encoder_of(model), getattr(model, "origin_", None)
    if isinstance(model, Pipeline) and (encoder is None or len(model) != 2):
        raise ValueError(
            "estimator is a Pipeline with steps that have no form in JSON; save its last step "
            "alone, use standardize=True in place of a scaler, or pickle the pipeline"
        )
    last = model if encoder is None else model[-1]
    is_log = isinstance(last, LogTarget)
    estimator = getattr(last, "regressor_", last.regressor) if is_log else last
    return {
        "log_target": is_log,
        "estimator": describe_estimator(estimator),
        "origin": None if origin is None else describe_origin(origin),
        "table": None if encoder is None else describe_encoder(encoder),
    }


def restore_model(document: Record) -> Any:
    estimator = restore_estimator(document.part("estimator"))
    is_log = document.get("log_target", bool)
    is_classifier = hasattr(estimator, "classes_")
    document.require(not (is_log and is_classifier), "log_target", "is set for a classifier")
    width, table = estimator.n_features_in_, document.optional_part("table")
    origin = document.optional_part("origin")
    return assemble(
        estimator,
        encoder=None if table is None else restore_encoder(table, width),
        origin=None if origin is None else restore_origin(origin, width),
        log_target=is_log,
    )
