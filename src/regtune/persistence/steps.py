"""The steps of a pipeline that come before its estimator, and what it knows of a training file."""

import re
from typing import Any, get_args

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from regtune.persistence.estimators import check_labels, restore_parameters
from regtune.persistence.values import Record, encode
from regtune.tables import Column, Origin, TableEncoder
from regtune.tables.columns import Kind
from regtune.tables.limits import MAX_LIBSVM_INDEX
from regtune.tables.names import name_columns

STEPS = (TableEncoder, StandardScaler, TfidfVectorizer)
_SCALER = ("mean_", "var_", "scale_", "n_samples_seen_", "feature_names_in_")
_NULL = type(None)
# The parts of an origin that the first models did not have, and that are left out when unset.
_OPTIONAL = {
    "offset": str,
    "exposure": str,
    "encoding": str,
    "separator": str,
    "header_row": int,
    "sheet": str,
    "quote": str,
}


def describe_step(step: Any) -> dict[str, Any]:
    name = type(step).__name__
    if type(step) not in STEPS:
        raise ValueError(
            f"estimator is a Pipeline with steps that have no form in JSON, such as {name}. "
            "TableEncoder, StandardScaler and TfidfVectorizer have one; others need pickle"
        )
    check_is_fitted(step)
    if isinstance(step, TableEncoder):
        return {"class": name, **_describe_encoder(step)}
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
    scaler, fitted = restore_parameters(StandardScaler(), record), record.part("fitted")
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
    vectorizer, fitted = restore_parameters(TfidfVectorizer(), record), record.part("fitted")
    is_usable = vectorizer.input == "content" and vectorizer.dtype in ("float32", "float64")
    record.require(is_usable, "parameters", "hold an input or a dtype that is not allowed")
    words, given = fitted.list_of("words", str), vectorizer.vocabulary
    fitted.require(len(words) == width, "words", "do not fit coef_")
    try:  # With a fixed vocabulary, a fit only sets the vectorizer up.
        vectorizer.set_params(vocabulary=words, dtype=np.dtype(vectorizer.dtype).type).fit([""])
    except (re.error, TypeError) as error:
        record.require(False, "parameters", f"are not valid: {error}")
    if vectorizer.use_idf:
        fitted.require(fitted.numbers("idf").shape == (width,), "idf", "does not fit the words")
        vectorizer.idf_ = fitted.numbers("idf")
    return vectorizer.set_params(vocabulary=given)


def _describe_encoder(encoder: TableEncoder) -> dict[str, Any]:
    by_position = encoder.columns is None and not hasattr(encoder, "feature_names_in_")
    document = {
        "columns": [_describe_column(column, encoder) for column in encoder.columns_],
        "missing": list(encoder.missing),
        "sparse": encoder.sparse_,
        "scale": encode(encoder.scale_) if encoder.scale else None,
    }
    if by_position:
        document["width"] = encoder.n_features_in_
    if encoder.scale == "continuous":
        document["continuous"] = True
    return document


def _describe_column(column: Column, encoder: TableEncoder) -> dict[str, Any]:
    name = column.name
    learned: dict[str, Any]
    if column.kind == "number":
        learned = {"unit": column.unit, "median": encoder.medians_[name]}
    elif column.kind == "category":
        learned = {"levels": encoder.levels_[name]}
    else:
        learned = {"words": encoder.words_[name], "idf": encode(encoder.idf_[name])}
    return {"name": name, "kind": column.kind, **learned}


def restore_encoder(table: Record, width: int) -> TableEncoder:
    """`width` is the number of columns that the estimator takes."""
    encoder = TableEncoder((), missing=tuple(table.list_of("missing", str)))
    encoder.medians_, encoder.levels_, encoder.words_, encoder.idf_ = {}, {}, {}, {}
    encoder.columns = tuple(_restore_column(part, encoder) for part in table.parts("columns"))
    _check_names(table, "columns", [column.name for column in encoder.columns])
    table.require(len(encoder.features()) == width, "columns", "do not fit the coefficients")

    encoder.sparse = encoder.sparse_ = table.get("sparse", bool)
    encoder.scale = table.optional_part("scale") is not None
    encoder.scale_ = table.numbers("scale") if encoder.scale else np.ones(width)
    fits = encoder.scale_.shape == (width,) and (encoder.scale_ > 0).all()
    table.require(fits, "scale", "must hold a positive number for each coefficient")
    if "continuous" in table.fields and table.get("continuous", bool):
        encoder.scale = "continuous"
    if "width" in table.fields:
        encoder.n_features_in_ = table.get("width", int)
        encoder._inferred, encoder.columns = encoder.columns_, None
    return encoder


def _restore_column(record: Record, encoder: TableEncoder) -> Column:
    name, kind = record.get("name", str), record.get("kind", str)
    record.require(kind in get_args(Kind), "kind", "is unknown")
    if kind == "number":
        record.get("median", float)
        encoder.medians_[name] = float(record.numbers("median"))
        return Column(name, kind, record.get("unit", str))
    if kind == "category":
        encoder.levels_[name] = levels = _distinct(record, "levels", str, _NULL)
        record.require(levels, "levels", "is empty")
    else:
        encoder.words_[name] = words = _distinct(record, "words", str)
        encoder.idf_[name] = idf = record.numbers("idf")
        record.require(idf.shape == (len(words),), "idf", "does not fit the words")
    return Column(name, kind)


def _distinct(record: Record, key: str, *kinds: type) -> list[Any]:
    items = record.list_of(key, *kinds)
    record.require(len(set(items)) == len(items), key, "repeats an entry")
    return items


def _check_names(record: Record, key: str, names: list[str]) -> None:
    are_valid = name_columns(names, []) == names
    record.require(are_valid, key, "has a name that is repeated, or that no table can have")


def describe_origin(origin: Origin) -> dict[str, Any]:
    return {
        "target": origin.target,
        "decimal": origin.decimal,
        "fields": list(origin.fields),
        "indices": encode(origin.indices),
    } | {key: value for key in _OPTIONAL if (value := getattr(origin, key)) is not None}


def restore_origin(record: Record, width: int) -> Origin:
    decimal, fields = record.get("decimal", str, _NULL), record.list_of("fields", str)
    record.require(decimal in (".", ",", None), "decimal", "is not a decimal mark")
    _check_names(record, "fields", fields)
    indices = None
    if record.optional_part("indices") is not None:
        indices = record.numbers("indices", "i")
        fits = indices.shape == (width,) and (indices[1:] > indices[:-1]).all()
        in_range = fits and indices[0] >= 0 and indices[-1] <= MAX_LIBSVM_INDEX
        record.require(in_range, "indices", "must rise, with one for each coefficient")
    optional = {
        key: record.get(key, kind) for key, kind in _OPTIONAL.items() if key in record.fields
    }
    record.require(optional.get("header_row", 1) > 0, "header_row", "must be positive")
    return Origin(record.get("target", str), decimal, tuple(fields), indices, **optional)
