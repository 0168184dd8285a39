"""One pass: a function of each partition, whose results are added up in a tree."""

import functools
import logging
import operator
from collections.abc import Callable, Sequence
from typing import Any

from dask.delayed import delayed

#: A merge holds this many sets of square matrices at once.
_FAN_IN = 4
_LOG = logging.getLogger("regtune.distributed")


class Sums(dict[Any, Any]):
    """Values that add up key by key. A missing key counts as nothing, so no rows need no zero."""

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self | {k: self[k] + v if k in self else v for k, v in other.items()})


def add_up(parts: Any) -> Any:
    return functools.reduce(operator.add, parts)


def run_pass(purpose: str, function: Callable[..., Any], partitions: Sequence[Any]) -> Any:
    """The sum of ``function(*partition)``, in an order that does not depend on the scheduling."""
    _LOG.info("pass over %d partitions: %s", len(partitions), purpose)
    shared = opaque(function)  # One node, so that each worker fetches what it holds just once.
    level = [delayed(_measure)(shared, *partition) for partition in partitions]
    while len(level) > 1:
        starts = range(0, len(level), _FAN_IN)
        level = [delayed(_merge)(*level[start : start + _FAN_IN]) for start in starts]
    return level[0].compute()


def opaque(value: Any) -> Any:
    """A node of a graph that yields `value` as it is, whatever containers it holds."""
    return delayed(functools.partial(_measure, _identity, value), name="regtune-input")()


def _identity(value: Any) -> Any:
    return value


def _measure(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _merge(*parts: Any) -> Any:
    return add_up(parts)
