"""The one place where Python functions become compiled code.

``@kernel`` compiles a function, whether Python or another kernel calls it. ``@portable`` leaves
it plain Python for Python callers, so an algorithm can run over compiled and ordinary objects
alike. ``@record`` lets compiled code call a ``NamedTuple``'s kernels as methods: that gives
static polymorphism that Numba can cache, which ``jitclass`` and closures do not.
"""

import functools
import hashlib
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import models, overload, overload_method, register_model, typeof_impl

from regtune.kernels.interrupts import interruptibly

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record", bound=type)

# Kernels allocate nothing, so Numba's reference counting is switched off, as its documentation of
# `register_jitable` shows. On small problems the counting would take more time than the arithmetic.
_EXACT: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
# Sums may be reordered, which vectorizes them; NaN and infinity keep their meaning.
_FAST = _EXACT | {"fastmath": {"contract", "reassoc", "nsz", "arcp"}}
_CALLEE = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_methods: dict[str, dict[type, Callable[..., Any]]] = {}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and cache it on disk."""
    return _compiled(function, _FAST)


def exact_kernel(function: Function) -> Function:
    """Like `kernel`, but round exactly as written, as compensated arithmetic needs."""
    return _compiled(function, _EXACT)


def allocating_kernel(function: Function) -> Function:
    """Like `kernel`, for a function that makes temporary arrays."""
    return _compiled(function, _FAST | {"_nrt": True})


def bound(compiled: Callable[..., Any], *args: Any) -> Callable[[], Any]:
    """A kernel with fixed arguments, for repeated calls that skip the choice of a variant."""
    return functools.partial(vars(compiled)["variant_for"](args), *args)


def portable(function: Function) -> Function:
    """Compile `function` where a kernel calls it, and leave it as Python elsewhere."""
    _offer_to_kernels(function, function, _FAST)
    return function


class RecordType(numba.types.NamedTuple):
    """A type of our own, so that our methods never shadow the fields of other named tuples."""


register_model(RecordType)(models.TupleModel)


def record(cls: Record) -> Record:
    """Make the kernels of a ``NamedTuple`` callable as methods in compiled code."""
    typeof_impl.register(cls, lambda value, _: RecordType(list(map(numba.typeof, value)), cls))
    for name, member in inspect.getmembers(cls):
        if hasattr(member, "kernel_source"):
            if name not in _methods:
                _declare_method(name, inspect.signature(member))
            _methods[name][cls] = member.kernel_source
    return cls


def _declare_method(name: str, signature: inspect.Signature) -> None:
    implementations = _methods[name] = {}

    def resolve(*types: Any) -> Callable[..., Any] | None:
        return implementations.get(types[0].instance_class)

    vars(resolve)["__signature__"] = signature
    options: Any = {"strict": False, "jit_options": _FAST | _CALLEE}
    overload_method(RecordType, name, **options)(resolve)


def _offer_to_kernels(
    public: Callable[..., Any], source: Callable[..., Any], options: dict[str, Any]
) -> None:
    overload(public, strict=False, jit_options=cast(Any, options | _CALLEE))(lambda *types: source)


def _compiled(function: Function, options: dict[str, Any]) -> Function:
    variants: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def variant_for(args: tuple[Any, ...]) -> Callable[..., Any]:
        signature = _signature(args)
        if signature not in variants:
            variant = _dispatcher(function, signature, options)
            with event.install_listener("numba:compile", _Notice()):
                interruptibly(lambda: variant.compile(tuple(map(numba.typeof, args))))
            variants.setdefault(signature, variant)
        return variants[signature]

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return variant_for(args)(*args)

    vars(call).update(kernel_source=function, variant_for=variant_for)
    _offer_to_kernels(call, function, options)
    return cast(Function, call)


def _signature(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """What decides the compiled variant; far cheaper than ``numba.typeof``."""
    return (
        type(values),
        *[
            (value.dtype, value.ndim, value.flags.carray)
            if isinstance(value, np.ndarray)
            else (_signature(value) if isinstance(value, tuple) else type(value))
            for value in values
        ],
    )


def _dispatcher(function: Any, signature: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """A dispatcher whose cache file is named after the signature and all compiled sources.

    Numba checks only the function's own file, so it would run stale code after an edit to a
    callee. It also numbers the variants within a file without a lock, so two processes that
    compile different variants at once could swap them.
    """
    key = f"{_sources_digest()}{signature}{os.environ.get('NUMBA_BOUNDSCHECK')}"
    clone = FunctionType(function.__code__, function.__globals__, function.__name__)
    clone.__qualname__ = f"{function.__qualname__}_{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    try:
        return numba.njit(clone, cache=True, **options)
    except RuntimeError:  # No writable cache folder: compile in memory.
        return numba.njit(clone, **options)


@functools.cache
def _sources_digest() -> str:
    package = Path(__file__).parents[1]
    sources = [
        package / "arrays.py",
        *package.glob("kernels/**/*.py"),
        *package.glob("solvers/*.py"),
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()


class _Notice(event.Listener):
    """Explains the wait, once per process, when a person is watching."""

    shown = False

    def on_start(self, event: Any) -> None:
        if not _Notice.shown and sys.stderr is not None and sys.stderr.isatty():
            _Notice.shown = True
            print("regtune: compiling solvers for this machine (first use only)", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass
