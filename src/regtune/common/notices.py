"""The package's warnings, which point at the caller's own line or become the notes of a result.

Python's filters belong to the whole process, and `catch_warnings` in two threads at once leaves
them changed. So the package diverts its own warnings before they reach those filters.
"""

import inspect
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path

#: It takes a warning's message and category, and says whether it has dealt with it.
Handler = Callable[[str, type[Warning]], bool]

_PACKAGE = str(Path(__file__).parents[1])
_HANDLERS: ContextVar[tuple[Handler, ...]] = ContextVar("handlers", default=())
_FILTERS_LOCK = threading.RLock()


def warn(message: str, category: type[Warning]) -> None:
    if any(handler(message, category) for handler in _HANDLERS.get()):
        return
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def diverting(handler: Handler) -> Iterator[None]:
    """Offer this thread's warnings to the handler, before those of enclosing blocks."""
    token = _HANDLERS.set((handler, *_HANDLERS.get()))
    try:
        yield
    finally:
        _HANDLERS.reset(token)


def silenced() -> AbstractContextManager[None]:
    """For a fit that nobody sees, whose warnings would only confuse."""
    return diverting(lambda message, category: True)


@contextmanager
def once_each() -> Iterator[None]:
    """Of the warnings that differ only in their numbers, let just the first through."""
    seen: set[str] = set()

    def is_repeated(message: str, category: type[Warning]) -> bool:
        wording = re.sub(r"\d[\d.e+-]*", "", message)
        is_known = wording in seen
        seen.add(wording)
        return is_known

    with diverting(is_repeated):
        yield


@contextmanager
def catching_foreign() -> Iterator[list[warnings.WarningMessage]]:
    """Record another library's warnings. The lock makes our threads restore the filters in turn."""
    with _FILTERS_LOCK, warnings.catch_warnings(record=True, action="always") as caught:
        yield caught
