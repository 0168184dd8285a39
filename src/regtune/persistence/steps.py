"""The steps of a pipeline that come before its estimator."""

import re
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from regtune.persistence.estimators import check_labels, restore_parameters
from regtune.persistence.tables import describe_encoder, restore_encoder
from regtune.persistence.values import Record, encode
from regtune.tables import TableEncoder

STEPS = (TableEncoder, StandardScaler, TfidfVectorizer)
_SCALER = ("mean_", "var_", "scale_", "n_samples_seen_", "feature_names_in_")


def describe_step(step: Any) -> dict[str, Any]:
    name = type(step).__name__
    if type(step) not in STEPS:
        raise ValueError(
            f"estimator is a Pipeline with steps that have no form in JSON, such as {name}. "
            "TableEncoder, StandardScaler and TfidfVectorizer have one; others need pickle"
        )
    check_is_fitted(step)
    if isinstance(step, TableEncoder):
        return {"class": name, **describe_encoder(step)}
    parameters = step.get_params()
    if isinstance(step, StandardScaler):
        fitted = {key: getattr(step, key) for key in _SCALER if hasattr(step, key)}
        fitted["n_features_in_"] = step.n_features_in_
    else:
        if step.input != "content":
            raise ValueError("TfidfVectorizer can be saved only with input='content'")
        parameters["dtype"] = "float32" if step.dtype == np.float32 else "float64"
        fitted = {"words": step.get_feature_names_out().tolist()}
        fitted["idf"] = step.idf_ if step.use_idf else None
    try:
        parts = {"parameters": parameters, "fitted": fitted}
        encoded = {k: {key: encode(v) for key, v in part.items()} for k, part in parts.items()}
    except TypeError as error:
        raise ValueError(f"{name} cannot be saved: {error}") from None
    return {"class": name, **encoded}


def restore_step(record: Record, width: int | None) -> Any:
    """`width` is the number of columns that the next step takes."""
    name = record.get("class", str)
    record.require(width is not None, "class", "comes before a step that must be the first")
    assert width is not None
    if name == "TableEncoder":
        return restore_encoder(record, width)
    if name == "StandardScaler":
        return _restore_scaler(record, width)
    record.require(name == "TfidfVectorizer", "class", "is not a known step")
    return _restore_vectorizer(record, width)


def _restore_scaler(record: Record, width: int) -> StandardScaler:
    scaler = restore_parameters(StandardScaler(), record)
    fitted = record.part("fitted")
    scaler.n_features_in_ = fitted.get("n_features_in_", int)
    fitted.require(scaler.n_features_in_ == width, "n_features_in_", "does not fit coef_")
    for key, is_used in {"mean_": scaler.with_mean, "scale_": scaler.with_std}.items():
        fitted.require(not is_used or fitted.numbers(key).shape == (width,), key, "does not fit")
    fitted.require(not scaler.with_std or fitted.numbers("scale_").all(), "scale_", "holds a zero")
    if "feature_names_in_" in fitted.fields:
        check_labels(fitted, "feature_names_in_", width, text=True)
    for key in fitted.fields.keys() & _SCALER:
        setattr(scaler, key, fitted.value(key))
    return scaler


def _restore_vectorizer(record: Record, width: int) -> TfidfVectorizer:
    vectorizer = restore_parameters(TfidfVectorizer(), record)
    fitted = record.part("fitted")
    is_usable = vectorizer.input == "content" and vectorizer.dtype in ("float32", "float64")
    record.require(is_usable, "parameters", "hold an input or a dtype that is not allowed")
    words = fitted.list_of("words", str)
    given = vectorizer.vocabulary
    fitted.require(len(words) == width, "words", "do not fit coef_")
    try:  # With a fixed vocabulary, a fit only sets the vectorizer up.
        vectorizer.set_params(vocabulary=words, dtype=np.dtype(vectorizer.dtype).type).fit([""])
    except (re.error, TypeError) as error:
        record.require(False, "parameters", f"are not valid: {error}")
    if vectorizer.use_idf:
        fitted.require(fitted.numbers("idf").shape == (width,), "idf", "does not fit the words")
        vectorizer.idf_ = fitted.numbers("idf")
    return vectorizer.set_params(vocabulary=given)
