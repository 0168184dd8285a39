"""The one door from the in-memory layers to `regtune.distributed`.

Dask is optional, so its collections are recognized by their protocol, and nothing imports it
until one turns up.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def is_partitioned(*values: Any) -> bool:
    """Whether any of the values is a Dask collection."""
    return any(hasattr(type(value), "__dask_graph__") and _has_graph(value) for value in values)


def _has_graph(value: Any) -> bool:
    # Wrappers such as xarray's have the protocol even when their data are in memory.
    return type(value).__module__.startswith("dask") or value.__dask_graph__() is not None


def on_dask() -> Any:
    from regtune import distributed

    return distributed


def lazy_on_dask(method: Method) -> Method:
    """Let a method that maps rows to rows take a Dask collection, and return one."""

    @functools.wraps(method)
    def call(self: Any, X: Any) -> Any:
        return (
            on_dask().map_rows(self, method.__name__, X) if is_partitioned(X) else method(self, X)
        )

    return cast(Method, call)


def refuse_partitioned(X: Any) -> None:
    """For work that would otherwise gather all the rows without a word."""
    if is_partitioned(X):
        raise ValueError(
            "X is a Dask collection, which only fit_path, tune and the estimators' own methods "
            "take. Pass X.compute(), or a sample of the rows that fits in memory."
        )
