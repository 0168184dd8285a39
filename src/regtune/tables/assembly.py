"""A fitted estimator joined with what reads a file for it."""

from copy import copy
from typing import Any

from sklearn.pipeline import Pipeline

from regtune.tables.encoder import TableEncoder
from regtune.tables.logtarget import LogTarget
from regtune.tables.origin import Origin


def assemble(
    estimator: Any,
    *,
    encoder: TableEncoder | None = None,
    origin: Origin | None = None,
    log_target: bool = False,
) -> Any:
    """Return one model that predicts from a table's columns, in the target's own units."""
    model = LogTarget.around(estimator) if log_target else copy(estimator)
    if encoder is not None:
        model = Pipeline([("table", encoder), ("model", model)])
    if origin is not None:
        model.origin_ = origin
    return model


def encoder_of(model: Any) -> TableEncoder | None:
    """Return the first step of a pipeline that starts with a `TableEncoder`."""
    return model[0] if isinstance(model, Pipeline) and isinstance(model[0], TableEncoder) else None
