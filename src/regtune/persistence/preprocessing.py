"""What the command line learned from a training file."""

from typing import Any, get_args

import numpy as np

from regtune.persistence.values import Record, encode
from regtune.tables import Column, Origin, TableEncoder
from regtune.tables.columns import Kind
from regtune.tables.limits import MAX_LIBSVM_INDEX
from regtune.tables.names import name_columns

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


def describe_encoder(encoder: TableEncoder) -> dict[str, Any]:
    by_position = encoder.columns is None and not hasattr(encoder, "feature_names_in_")
    return {
        "columns": [_describe_column(column, encoder) for column in encoder.columns_],
        "missing": list(encoder.missing),
        "sparse": encoder.sparse_,
        "scale": encode(encoder.scale_) if encoder.scale else None,
    } | ({"width": encoder.n_features_in_} if by_position else {})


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
