"""Arithmetic on many lanes at once, for the sparse loops.

Those wait on memory, so with the lanes of a row side by side in one cache line, eight cost little
more than one. A *packed* array is (size, 16), or (size,) for a single lane, of float64 or float32:
the same source serves all. Eight lanes come as (size, 1, 8), because the compiler sees a type's
axes but not their lengths. LLVM splits the vectors to fit the processor. Without the compiler, they
are NumPy's.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from regtune.common import routes
from regtune.common.arrays import Floats, as_argument
from regtune.kernels.compiler import kernel

_LINE_BYTES = 64
#: The most lanes in a vector.
_WIDEST = 16
_PLACE = ir.IntType(32)
#: A number for each lane.
Vector: TypeAlias = Any


def lane_groups(count: int) -> list[slice]:
    """The lanes that are packed together."""
    width = 1 if routes.SCALAR_LANES.admits(count) else _WIDEST
    n_groups = -(-count // width)
    return [slice(count * k // n_groups, count * (k + 1) // n_groups) for k in range(n_groups)]


def packed(size: int, n_lanes: int, dtype: Any = np.float64) -> Floats:
    vector = () if n_lanes == 1 else (1, 8) if n_lanes <= 8 else (_WIDEST,)
    return aligned((size, *vector), dtype)


def aligned(shape: tuple[int, ...], dtype: Any = np.float64) -> Floats:
    """Uninitialized, and starting on a cache line, so that no vector straddles two."""
    space = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _LINE_BYTES, np.uint8)
    start = -space.ctypes.data % _LINE_BYTES
    return space[start : start - _LINE_BYTES].view(dtype).reshape(shape)


def pack(lanes: Floats, out: Floats | None = None) -> Floats:
    """From (lanes, size)."""
    out = packed(lanes.shape[1], len(lanes)) if out is None else out
    _transpose(as_argument(lanes), out, True)
    return out


def unpack(vectors: Floats, out: Floats) -> None:
    _transpose(out, vectors, False)


def lanes_of(vectors: Floats, n_lanes: int) -> Floats:
    """A view, as (lanes, size)."""
    return vectors.reshape(len(vectors), -1)[:, :n_lanes].T


@kernel
def _transpose(lanes: Floats, vectors: Floats, packs: bool) -> None:
    for i in range(len(vectors)):
        if packs:
            store(vectors, i, gather(vectors, i, lanes))
        else:
            scatter(lanes, i, load(vectors, i))


def gather(like: Floats, i: Any, lanes: Floats) -> Vector:
    """Entry i of (lanes, size), as a vector of `like`. The last lane fills what places are left."""
    places = np.arange(math.prod(like.shape[1:])).reshape(like.shape[1:])
    return lanes[:, i].take(places, mode="clip").astype(like.dtype)


def scatter(lanes: Floats, i: Any, vector: Vector) -> None:
    lanes[:, i] = np.ravel(vector)[: len(lanes)]


def load(array: Floats, i: Any) -> Vector:
    return array[i].copy()


def store(array: Floats, i: Any, vector: Vector) -> None:
    array[i] = vector


def prefetch(array: Any, i: Any) -> None:
    """Start to bring entry i into the cache. It is only a hint, so i may lie beyond the end."""


def zeros_for(array: Floats) -> Vector:
    return np.zeros(array.shape[1:], array.dtype)


def greater(a: Vector, b: Vector) -> Vector:
    return np.maximum(a, b)


def lesser(a: Vector, b: Vector) -> Vector:
    return np.minimum(a, b)


def clip(value: Vector, low: Vector, high: Vector) -> Vector:
    return np.minimum(np.maximum(value, low), high)


def soft_threshold(value: Vector, threshold: Vector) -> Vector:
    return value - clip(value, -threshold, threshold)


def if_positive(test: Vector, a: Vector, b: Vector) -> Vector:
    return np.where(test > 0, a, b)


def any_positive(test: Vector) -> bool:
    return bool(np.any(test > 0))


def summed(vector: Vector) -> float:
    return float(np.sum(vector))


class _VectorType(types.Type):
    def __init__(self, element: Any, width: int) -> None:
        self.element = element
        self.width = width
        scalar = ir.DoubleType() if element.bitwidth == 64 else ir.FloatType()
        self.native = ir.VectorType(scalar, self.width) if width > 1 else scalar
        super().__init__(name=f"Vector({element}, {self.width})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, kind.native)


def _kind_of(*given: Any) -> _VectorType | None:
    """That of the first vector or packed array, if there is one."""
    for kind in given:
        if isinstance(kind, types.Array):
            return _VectorType(kind.dtype, (1, _WIDEST, 8)[kind.ndim - 1])
        if isinstance(kind, _VectorType):
            return kind
    return None


def _spread(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    """A number, repeated in every lane."""
    if isinstance(kind, _VectorType):
        return value
    value = context.cast(builder, value, kind, wanted.element)
    vector = ir.Constant(wanted.native, None)
    for lane in range(wanted.width if wanted.width > 1 else 0):
        vector = builder.insert_element(vector, value, _PLACE(lane))
    return vector if wanted.width > 1 else value


def _define(function: Any, arity: int, emit: Callable[..., Any], result: Any = None) -> None:
    """Teach the compiler a function of vectors and numbers."""

    def infer(*given: Any) -> Any:
        has_vector = any(isinstance(kind, _VectorType) for kind in given)
        return (result or _kind_of(*given)) if has_vector else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        kind = _kind_of(*signature.args)
        return emit(builder, *(_spread(context, builder, *pair, kind) for pair in pairs))

    typers = lambda a: infer(a), lambda a, b: infer(a, b), lambda a, b, c: infer(a, b, c)
    type_callable(function)(lambda context: typers[arity - 1])
    for kinds in np.ndindex((2,) * arity):
        if any(kinds):
            lower_builtin(function, *((types.Float, _VectorType)[k] for k in kinds))(lower)


def _is_positive(builder: Any, test: Any) -> Any:
    return builder.fcmp_ordered(">", test, ir.Constant(test.type, None))


def _any_positive(builder: Any, test: Any) -> Any:
    bits = builder.bitcast(_is_positive(builder, test), ir.IntType(getattr(test.type, "count", 1)))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _summed(builder: Any, vector: Any) -> Any:
    if isinstance(vector.type, ir.VectorType):
        while half := vector.type.count // 2:
            kind = ir.VectorType(_PLACE, half)
            places = (kind(list(range(first, first + half))) for first in (0, half))
            vector = builder.fadd(*[builder.shuffle_vector(vector, vector, at) for at in places])
        vector = builder.extract_element(vector, _PLACE(0))
    return builder.fpext(vector, ir.DoubleType())


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, *operands: getattr(builder, name)(*operands, flags=["contract"])


def _extreme(order: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(order, a, b), a, b)


def _clip(builder: Any, value: Any, low: Any, high: Any) -> Any:
    return _extreme("<")(builder, _extreme(">")(builder, value, low), high)


def _soft_threshold(builder: Any, value: Any, threshold: Any) -> Any:
    return builder.fsub(value, _clip(builder, value, builder.fneg(threshold), threshold))


_define(operator.add, 2, _arithmetic("fadd"))
_define(operator.sub, 2, _arithmetic("fsub"))
_define(operator.mul, 2, _arithmetic("fmul"))
_define(operator.truediv, 2, _arithmetic("fdiv"))
_define(operator.neg, 1, _arithmetic("fneg"))
_define(abs, 1, lambda builder, a: _extreme(">")(builder, a, builder.fneg(a)))
_define(greater, 2, _extreme(">"))
_define(lesser, 2, _extreme("<"))
_define(if_positive, 3, lambda builder, t, a, b: builder.select(_is_positive(builder, t), a, b))
_define(clip, 3, _clip)
_define(soft_threshold, 2, _soft_threshold)
_define(any_positive, 1, _any_positive, types.boolean)
_define(summed, 1, _summed, types.float64)
type_callable(load)(lambda context: lambda array, i: _kind_of(array))
type_callable(store)(lambda context: lambda array, i, vector: types.none)
type_callable(gather)(lambda context: lambda like, i, lanes: _kind_of(like))
type_callable(scatter)(lambda context: lambda lanes, i, vector: types.none)
type_callable(prefetch)(lambda context: lambda array, i: types.none)
type_callable(zeros_for)(lambda context: lambda array: _kind_of(array))


def _entry(context: Any, builder: Any, kind: Any, array: Any, index: list[Any]) -> Any:
    view = context.make_array(kind)(context, builder, array)
    checks = context.enable_boundscheck
    return cgutils.get_item_pointer(context, builder, kind, view, index, boundscheck=checks)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    pointer = _entry(context, builder, kind, values[0], [row] + [row.type(0)] * (kind.ndim - 1))
    return builder.bitcast(pointer, context.get_value_type(_kind_of(kind)).as_pointer())


def _by_lane(
    context: Any, builder: Any, signature: Any, values: Any, lanes: int, vector: Any
) -> list[Any]:
    """Where argument `lanes` has its entry for each place in a vector."""
    kind = signature.args[lanes]
    array = values[lanes]
    column = context.cast(builder, values[1], signature.args[1], types.intp)
    count = builder.extract_value(context.make_array(kind)(context, builder, array).shape, 0)
    last = builder.sub(count, count.type(1))
    width = vector.width
    rows = (
        builder.select(builder.icmp_signed("<", k, count), k, last)
        for k in map(count.type, range(width))
    )
    return [_entry(context, builder, kind, array, [row, column]) for row in rows]


@lower_builtin(load, types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=4)


@lower_builtin(store, types.Array, types.Integer, _VectorType)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=4)
    return context.get_dummy_value()


@lower_builtin(gather, types.Array, types.Integer, types.Array)
def _gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.return_type
    vector = ir.Constant(kind.native, None)
    for k, pointer in enumerate(_by_lane(context, builder, signature, values, 2, kind)):
        value = context.cast(builder, builder.load(pointer), types.float64, kind.element)
        vector = builder.insert_element(vector, value, _PLACE(k)) if kind.width > 1 else value
    return vector


@lower_builtin(scatter, types.Array, types.Integer, _VectorType)
def _scatter(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[2]
    pointers = _by_lane(context, builder, signature, values, 0, kind)
    for k in reversed(range(kind.width)):  # The last lane is written over the spare places.
        value = builder.extract_element(values[2], _PLACE(k)) if kind.width > 1 else values[2]
        builder.store(context.cast(builder, value, kind.element, types.float64), pointers[k])
    return context.get_dummy_value()


@lower_builtin(prefetch, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    view = context.make_array(kind)(context, builder, values[0])
    index = [row] + [row.type(0)] * (kind.ndim - 1)
    pointer = cgutils.get_item_pointer(context, builder, kind, view, index)
    reads_data_into_l2 = [_PLACE(0), _PLACE(2), _PLACE(1)]
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[_PLACE] * 3])
    hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], shape)
    builder.call(hint, [builder.bitcast(pointer, cgutils.voidptr_t), *reads_data_into_l2])
    return context.get_dummy_value()


@lower_builtin(zeros_for, types.Array)
def _zeros_for(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return ir.Constant(signature.return_type.native, None)
