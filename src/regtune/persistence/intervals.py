"""The held-out errors behind a model's prediction intervals."""

from typing import Any

import numpy as np

from regtune.persistence.values import Record, encode
from regtune.tables.intervals import N_QUANTILES, Errors, Scale


def describe_errors(errors: Errors) -> dict[str, Any]:
    scale = {name: encode(value) for name, value in vars(errors.scale).items()}
    rest = {name: encode(value) for name, value in vars(errors).items() if name != "scale"}
    return {"scale": scale, **rest}


def restore_errors(record: Record, width: int) -> Errors:
    """`width` is the number of features that the table has without any terms."""
    errors = Errors(
        scale=_restore_scale(record.part("scale"), width),
        edges=record.numbers("edges"),
        quantiles=record.numbers("quantiles"),
        tail=record.number("tail"),
        zeros=record.numbers("zeros"),
    )
    n_bins = errors.edges.size + 1
    record.require(errors.edges.ndim == 1 and _rises(errors.edges), "edges", "must rise")
    fits = errors.quantiles.shape == (n_bins, N_QUANTILES) and _rises(errors.quantiles)
    record.require(fits, "quantiles", "do not fit the edges, or fall")
    record.require(errors.zeros.shape == (n_bins,), "zeros", "do not fit the edges")
    record.require(0 < errors.tail <= 0.5, "tail", "must be a probability up to 0.5")
    return errors


def _restore_scale(record: Record, width: int) -> Scale:
    scale = Scale(
        intercept=record.number("intercept"),
        slope=record.number("slope"),
        features=record.numbers("features", "i"),
        coef=record.numbers("coef"),
        predictions=record.numbers("predictions"),
        exponents=record.numbers("exponents"),
        shift=None if record.get("shift", float, type(None)) is None else record.number("shift"),
    )
    fits = scale.features.ndim == 1 and np.isin(scale.features, np.arange(width)).all()
    record.require(fits, "features", "do not fit the table")
    record.require(scale.coef.shape == scale.features.shape, "coef", "does not fit the features")
    for key in ("predictions", "exponents"):
        ends = getattr(scale, key)
        record.require(ends.shape == (2,) and _rises(ends), key, "must be a range")
    if scale.shift is not None:
        is_positive = scale.predictions[0] + scale.shift > 0 and scale.predictions[1] > 0
        record.require(is_positive, "shift", "must make the predictions positive")
    return scale


def _rises(values: np.ndarray) -> bool:
    return bool((np.diff(values) >= 0).all())
