"""The one door from the in-memory layers to `regtune.distributed`.

Dask is optional, so its collections are recognized by their protocol, and nothing imports it
until one turns up.
"""

from typing import Any


def is_partitioned(*values: Any) -> bool:
    """Whether any of the values is a Dask collection."""
    return any(hasattr(type(value), "__dask_graph__") and _has_graph(value) for value in values)


def _has_graph(value: Any) -> bool:
    # Wrappers such as xarray's have the protocol even when their data are in memory.
    return type(value).__module__.startswith("dask") or value.__dask_graph__() is not None


def on_dask() -> Any:
    from regtune import distributed

    return distributed


def refuse_partitioned(X: Any) -> None:
    """For work that would otherwise gather all the rows without a word."""
    if is_partitioned(X):
        raise ValueError(
            "X is a Dask collection, which only fit_path, tune and the estimators' own methods "
            "take. Pass X.compute(), or a sample of the rows that fits in memory."
        )
