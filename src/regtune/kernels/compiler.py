"""The one place where Python functions become compiled code.

Python calls a ``@kernel``, and kernels call a ``@callee``. Neither allocates, so scratch space
comes as an argument, and neither holds array expressions, which are slow to compile.
"""

import functools
import hashlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

from regtune.common.garbage import collector_paused
from regtune.kernels.interrupts import interruptibly

Function = TypeVar("Function", bound=Callable[..., Any])

# Reference counting is switched off as Numba's documentation of `register_jitable` shows.
_EXACT: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# Sums may be reordered, which vectorizes them; NaN and infinity keep their meaning.
_FAST = _EXACT | {"fastmath": {"contract", "reassoc", "nsz", "arcp"}}
_INLINED = {"no_cpython_wrapper": True, "forceinline": True}
#: The packages whose functions and constants a kernel may compile in, beside its own file's.
_SHARED_SOURCES = ("kernels", "families", "penalties")
_SECONDS_BEFORE_NOTICE = 2
_COMPILING = threading.Lock()


def kernel(function: Function, exact: bool = False) -> Function:
    """Compile `function` on first use, for the types it is given, and cache it on disk."""
    options = _EXACT if exact else _FAST
    variants = numba.njit(function, nogil=True, **options)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        if variants.overloads:
            try:
                return variants(*args)
            except TypeError:  # It is compiled only for other types.
                pass
        types = tuple(map(numba.typeof, args))
        compiled = interruptibly(lambda: _compiled(function, types, options))
        with _COMPILING:
            if types not in variants.overloads:
                variants.add_overload(compiled.overloads[types])
                variants.disable_compile()
        return compiled(*args)

    return function if vars(numba.config)["DISABLE_JIT"] else cast(Function, call)


def callee(function: Function, exact: bool = False) -> Function:
    """Compile `function` into each kernel that calls it."""
    return register_jitable(**(_EXACT if exact else _FAST), **_INLINED)(function)


def polymorphic(function: Function) -> Function:
    """For a function that only calls its first argument's method of the same name.

    That argument is a named tuple. A kernel is compiled for its class, with the method inlined.
    """

    @overload(function, jit_options=cast(Any, _EXACT | _INLINED), strict=False)
    @functools.wraps(function)
    def resolve(record: Any, *arguments: Any) -> Any:
        return getattr(record.instance_class, function.__name__)

    return function


#: These round exactly as written, as compensated arithmetic needs.
exact_kernel = functools.partial(kernel, exact=True)
exact_callee = functools.partial(callee, exact=True)


def _compiled(function: Any, types: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """The variant's cache files are named after its types and all the compiled sources.

    Numba checks only the function's own file, so it would run stale code after an edit to a
    callee. It also numbers the variants within a file without a lock, so two processes that
    compile different variants at once could swap them.
    """
    sources = f"{function.__name__}_{_sources_digest(function.__code__.co_filename)}"
    variant = _digest(f"{types}{vars(numba.config)['BOUNDSCHECK']}".encode())
    clone = FunctionType(function.__code__, function.__globals__, function.__name__)
    clone.__qualname__ = f"{sources}_{variant}"
    folder = None
    with _COMPILING, _notice_if_slow(), collector_paused():
        try:
            dispatcher = numba.njit(clone, cache=True, nogil=True, **options)
            folder = Path(str(dispatcher.stats.cache_path))
            dispatcher.compile(types)
        except Exception:  # Unwritable, full or damaged, the cache can fail in any way.
            _discard(folder, f"*.{clone.__qualname__}-*")
            dispatcher = numba.njit(clone, nogil=True, **options)
            dispatcher.compile(types)
    if dispatcher.stats.cache_misses:
        stem = Path(function.__code__.co_filename).stem
        _discard(folder, f"{stem}.*.nb[ci]", but=sources.rpartition("_")[2])
    return dispatcher


def _discard(folder: Path | None, pattern: str, but: str | None = None) -> None:
    with suppress(OSError):
        for path in folder.glob(pattern) if folder else ():
            if but is None or but not in path.name:
                path.unlink()


@functools.cache
def _sources_digest(own_file: str) -> str:
    return _digest(Path(own_file).read_bytes() + _shared_sources())


@functools.cache
def _shared_sources() -> bytes:
    package = Path(__file__).parents[1]
    paths = sorted(path for name in _SHARED_SOURCES for path in (package / name).glob("*.py"))
    return b"".join(path.read_bytes() for path in paths)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


@contextmanager
def _notice_if_slow() -> Iterator[None]:
    timer = threading.Timer(_SECONDS_BEFORE_NOTICE, _explain_the_wait)
    if sys.stderr is not None and sys.stderr.isatty():
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


@functools.cache
def _explain_the_wait() -> None:
    print("regtune: compiling solvers for this machine (first use only)", file=sys.stderr)
