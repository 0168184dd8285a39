"""The array types that pass between the layers, and the helpers that all of them share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
#: A validated X: a float32 or float64 ndarray, or a CSR array in canonical form.
Features: TypeAlias = Any

EPSILON = float(np.finfo(np.float64).eps)


def quotient(a: np.ndarray, b: np.ndarray) -> Floats:
    """a / b, or 0 where b is not positive."""
    return np.divide(a, b, out=np.zeros(a.shape), where=b > 0)


def as_argument(array: Floats) -> Floats:
    """Contiguous and writeable float64, so that a kernel need not be compiled for another type."""
    array = np.ascontiguousarray(array, np.float64)
    return array if array.flags.writeable else array.copy()


def is_partitioned(*values: Any) -> bool:
    """Whether any of the values is a Dask collection, without importing Dask."""
    return any(hasattr(type(value), "__dask_graph__") and _has_graph(value) for value in values)


def _has_graph(value: Any) -> bool:
    # Wrappers such as xarray's have the protocol even when their data are in memory.
    return type(value).__module__.startswith("dask") or value.__dask_graph__() is not None


def numbered(labels: Any) -> Indices:
    """Each label's place among the distinct ones, in rising order."""
    return np.unique(labels, return_inverse=True)[1]


def side_by_side(first: Features, second: Features) -> Features:
    """Sparse if either is."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.hstack([first, second])
    return sparse_side_by_side([first, second])


def sparse_side_by_side(blocks: Sequence[Features]) -> sparse.csr_array:
    return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
