"""A table's columns and their encoder, and what a model knows of its training file."""

from typing import Any, get_args

import numpy as np

from regtune.files.limits import MAX_LIBSVM_INDEX
from regtune.files.names import name_columns
from regtune.persistence.terms import describe_basis, restore_basis
from regtune.persistence.values import Record, encode
from regtune.tables import Column, Origin, TableEncoder
from regtune.tables.columns import FEATURE, LEFT_OUT, TARGET, Kind, LabelType
from regtune.tables.dates import DAY_ORDERS, SERIAL
from regtune.tables.roles import SPECIAL
from regtune.tables.terms.basis import Basis
from regtune.tables.words import WORD_RULES

_TEXTS = ("unit", "reason", "date_format")
_NUMBERS = ("low", "high", "gaps")
_CHOICES = {
    "role": (FEATURE, LEFT_OUT, TARGET, *SPECIAL),
    "decimal": (".", ","),
    "label_type": get_args(LabelType),
    "word_rule": WORD_RULES,
    "day_order": (*DAY_ORDERS, SERIAL),
}
#: The parts of an origin that are written only where they are set.
_READ_OPTIONS = {"encoding": str, "separator": str, "header_row": int, "sheet": str, "quote": str}


def describe_column(column: Column) -> dict[str, Any]:
    return {k: list(v) if isinstance(v, tuple) else v for k, v in column.stated().items()}


def restore_column(record: Record) -> Column:
    kind = record.get("kind", str)
    present = record.fields.keys()
    record.require(kind in get_args(Kind), "kind", "is unknown")
    found: dict[str, Any] = {key: record.get(key, str) for key in present & _TEXTS}
    found |= {key: record.number(key) for key in present & _NUMBERS}
    for key in present & _CHOICES:
        found[key] = record.get(key, str, int)
        record.require(found[key] in _CHOICES[key], key, "is unknown")
    for key in present & {"missing_codes", "shares"}:
        found[key] = tuple(record.list_of(key, float))
        record.require(np.isfinite(found[key]).all(), key, "must hold finite numbers")
    for key in present & {"levels", "order"}:
        found[key] = tuple(_distinct(record, key))
    if "value_labels" in present:
        pairs = record.list_of("value_labels", list)
        are_pairs = all(list(map(type, pair)) == [str, str] for pair in pairs)
        record.require(are_pairs, "value_labels", "must be pairs of a code and a level")
        found["value_labels"] = tuple(map(tuple, pairs))
    return Column(record.get("name", str), kind, **found)


def describe_encoder(encoder: TableEncoder) -> dict[str, Any]:
    with_gaps = {
        *encoder.gaps_,
        *(name for name in encoder.levels_ if None in encoder.levels_[name]),
    }
    columns = [describe_column(column) for column in encoder.columns_]
    for column in columns:
        name = column["name"]
        if column["kind"] == "text":
            column |= {"words": encoder.words_[name], "idf": encode(encoder.idf_[name])}
            continue
        column["indicates_gaps"] = name in with_gaps
        if name in encoder.medians_:
            column["median"] = encoder.medians_[name]
    document = {
        "columns": columns,
        "missing": list(encoder.missing),
        "sparse": encoder.sparse_,
        "scale": encode(encoder.scale_) if encoder.scale else None,
    }
    if encoder.columns is None and not hasattr(encoder, "feature_names_in_"):
        document["width"] = encoder.n_features_in_
    if encoder.basis_.terms or encoder.basis_.sizes:
        document["basis"] = describe_basis(encoder.basis_)
    if encoder.scale == "continuous":
        document["continuous"] = True
    return document


def restore_encoder(table: Record, width: int) -> TableEncoder:
    """`width` is the number of columns that the next step takes."""
    encoder = TableEncoder(missing=tuple(table.list_of("missing", str)))
    encoder.medians_ = {}
    encoder.levels_ = {}
    encoder.words_ = {}
    encoder.idf_ = {}
    encoder.gaps_ = []
    encoder.columns_ = tuple(_restore_feature(part, encoder) for part in table.parts("columns"))
    _check_names(table, "columns", [column.name for column in encoder.columns_])
    encoder.basis_ = Basis()
    if "basis" in table.fields:
        columns = {column.name: column for column in encoder.columns_}
        encoder.basis = encoder.basis_ = restore_basis(table.part("basis"), columns)
    table.require(len(encoder.features()) == width, "columns", "do not fit the coefficients")

    encoder.sparse = encoder.sparse_ = table.get("sparse", bool)
    encoder.scale = table.optional_part("scale") is not None
    encoder.scale_ = np.asarray(table.value("scale")) if encoder.scale else np.ones(width)
    scale = encoder.scale_  # It is infinite for a feature that has left.
    fits = scale.dtype.kind == "f" and scale.shape == (width,) and (scale > 0).all()
    table.require(fits, "scale", "must hold a positive number for each coefficient")
    if "continuous" in table.fields and table.get("continuous", bool):
        encoder.scale = "continuous"
    if "width" in table.fields:
        encoder.n_features_in_ = table.get("width", int)
    else:
        encoder.columns = encoder.columns_
    return encoder


def _restore_feature(record: Record, encoder: TableEncoder) -> Column:
    column = restore_column(record)
    name = column.name
    record.require(column.role == FEATURE, "role", "is not a feature's")
    if column.kind in ("number", "date"):
        encoder.medians_[name] = record.number("median")
        if record.get("indicates_gaps", bool):
            encoder.gaps_.append(name)
    elif column.kind == "category":
        gap = [None] if record.get("indicates_gaps", bool) else []
        encoder.levels_[name] = levels = [*column.levels, *gap]
        record.require(levels, "levels", "is empty")
        record.require(len(column.shares) in (0, len(levels)), "shares", "do not fit the levels")
    else:
        encoder.words_[name] = words = _distinct(record, "words")
        encoder.idf_[name] = idf = record.numbers("idf")
        record.require(idf.shape == (len(words),), "idf", "does not fit the words")
    return column


def _distinct(record: Record, key: str) -> list[str]:
    items = record.list_of(key, str)
    record.require(len(set(items)) == len(items), key, "repeats an entry")
    return items


def _check_names(record: Record, key: str, names: list[str]) -> None:
    are_valid = name_columns(names, []) == names
    record.require(are_valid, key, "has a name that is repeated, or that no table can have")


def describe_origin(origin: Origin) -> dict[str, Any]:
    options = {key: value for key in _READ_OPTIONS if (value := getattr(origin, key)) is not None}
    return {"fields": list(origin.fields), "indices": encode(origin.indices), **options}


def restore_origin(record: Record, width: int) -> Origin:
    names = record.list_of("fields", str)
    _check_names(record, "fields", names)
    indices = None
    if record.optional_part("indices") is not None:
        indices = record.numbers("indices", "i")
        fits = indices.shape == (width,) and (indices[1:] > indices[:-1]).all()
        in_range = fits and indices[0] >= 0 and indices[-1] <= MAX_LIBSVM_INDEX
        record.require(in_range, "indices", "must rise, with one for each coefficient")
    options = {k: record.get(k, kind) for k, kind in _READ_OPTIONS.items() if k in record.fields}
    record.require(options.get("header_row", 1) > 0, "header_row", "must be positive")
    return Origin(tuple(names), indices, **options)
