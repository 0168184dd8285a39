"""An encoder's curves and pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regtune.persistence.values import Record, encode
from regtune.tables.calendar import PARTS
from regtune.tables.columns import Column
from regtune.tables.terms.axes import Axis, Knots, Levels
from regtune.tables.terms.basis import Basis
from regtune.tables.terms.term import BandedTerm, FactoredTerm, Term


def describe_basis(basis: Basis) -> dict[str, Any]:
    return {
        "terms": list(map(_describe_term, basis.terms)),
        "sizes": dict(basis.sizes),
        "monotone": list(basis.monotone),
    }


def _describe_term(term: Term) -> dict[str, Any]:
    if isinstance(term, BandedTerm):
        return {"axes": list(map(vars, term.axes)), "scale": term.scale}
    assert isinstance(term, FactoredTerm)
    pairs = zip(term.axes, term.factors, strict=True)
    return {"axes": [vars(axis) | {"factor": encode(factor)} for axis, factor in pairs]}


def restore_basis(record: Record, columns: Mapping[str, Column]) -> Basis:
    sizes = record.part("sizes")
    basis = Basis(
        terms=tuple(_restore_term(part, columns) for part in record.parts("terms")),
        sizes={name: sizes.number(name) for name in sizes.fields},
        monotone=tuple(record.list_of("monotone", str)),
    )
    record.require(min(basis.sizes.values(), default=0) >= 0, "sizes", "must not be negative")
    return basis


def _restore_term(record: Record, columns: Mapping[str, Column]) -> Term:
    axes = tuple(_restore_axis(part, columns) for part in record.parts("axes"))
    record.require(len(axes) in (1, 2), "axes", "must be one or two")
    if "scale" in record.fields:
        return BandedTerm(axes, record.number("scale"))
    factors = tuple(part.numbers("factor") for part in record.parts("axes"))
    shapes = [factor.shape for factor in factors]
    fits = shapes[0] and shapes == [(len(axis), shapes[0][-1]) for axis in axes]
    record.require(fits, "axes", "have a factor of the wrong shape")
    return FactoredTerm(axes, factors)


def _restore_axis(record: Record, columns: Mapping[str, Column]) -> Axis:
    name = record.get("column", str)
    record.require(name in columns, "column", "is no feature")
    kind = columns[name].kind
    if "knots" in record.fields:
        knots = record.list_of("knots", float)
        are_rising = len(knots) > 1 and np.isfinite(knots).all() and (np.diff(knots) > 0).all()
        record.require(are_rising and kind in ("number", "date"), "knots", "must be rising numbers")
        return Knots(name, tuple(knots), record.number("median"), record.number("tail"))
    part = record.get("part", str)
    levels = record.list_of("levels", str, type(None))
    is_known = part in PARTS if kind == "date" else kind == "category" and not part
    record.require(is_known and levels, "levels", "do not fit the column")
    return Levels(name, tuple(levels), record.get("is_ordered", bool), part)
