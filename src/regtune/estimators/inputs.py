"""Validation of the data. Nothing unchecked reaches a kernel, and no input is changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from regtune.arrays import Features, Floats, Indices
from regtune.dask_hooks import refuse_partitioned

#: Sums of squares of larger values, and their products, would overflow.
_LARGEST = 1e75
_MAX_COLUMNS = 2**31 - 2


class WrongKindError(ValueError, TypeError):
    """Bad input is always a ValueError, and scikit-learn expects a TypeError for some of it."""


def check_features(X: Any, estimator: Any = None, reset: bool = False) -> Features:
    """X as a float array or canonical CSR. An estimator records, or checks, the columns."""
    refuse_partitioned(X)
    options: dict[str, Any] = {
        "accept_sparse": "csr",
        "dtype": [np.float64, np.float32],
        "ensure_all_finite": False,
    }
    with _naming("X"):
        if sparse.issparse(X):
            X = _as_csr(X)
        if estimator is None:
            X = check_array(X, input_name="X", **options)
        else:
            X = validate_data(estimator, X, reset=reset, **options)
    X = X if sparse.issparse(X) else np.asarray(X)
    _check_values(X.data if sparse.issparse(X) else X, "X")
    return X


def check_weights(values: Any, count: int, name: str = "sample_weight") -> Floats:
    """`count` finite weights, none negative; all 1 by default."""
    if values is None or isinstance(values, Real):
        values = np.full(count, 1.0 if values is None else float(values))
    with _naming(name):
        weight = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name, copy=True)
    if weight.shape != (count,):
        raise ValueError(f"{name} must have shape ({count},); got {weight.shape}.")
    if (weight < 0).any():
        raise ValueError(f"{name} must not be negative; got {weight.min():g}.")
    _check_values(weight, name)
    return weight


def check_targets(y: Any) -> Floats:
    """One or several numeric targets."""
    with _naming("y"):
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    _check_values(y, "y")
    return y


def check_labels(y: Any) -> Any:
    with _naming("y"):
        if not sparse.issparse(y) and (given := np.asarray(y)).dtype == object:
            _check_sortable(given.ravel())
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(y)
    return y


def check_groups(groups: Any, n_rows: int) -> Any:
    if groups is None:
        return None
    with _naming("groups"):
        groups = np.asarray(groups)
        if groups.ndim != 1:
            raise ValueError(f"it must hold one label per row; got shape {groups.shape}.")
        _check_sortable(groups)
    check_length(groups, "groups", n_rows)
    return groups


def encode_labels(labels: Any, weight: Floats) -> tuple[Any, Indices]:
    """The classes, and each row's index among them. A row of no weight brings no class."""
    classes = np.unique(labels[weight > 0])
    if len(classes) < 2:
        only = classes.tolist()[0]
        raise ValueError(f"y has only one class with any weight, {only!r}; at least 2 are needed.")
    return classes, np.searchsorted(classes, labels).clip(max=len(classes) - 1)


def count_rows(X: Any) -> int:
    try:
        return int(X.shape[0]) if hasattr(X, "shape") else len(X)
    except (TypeError, IndexError):
        raise ValueError(f"X must hold one row per sample; got {type(X).__name__}.") from None


def check_length(values: Any, name: str, n_rows: int) -> None:
    if len(values) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(values)}."
        )


@contextmanager
def _naming(argument: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Invalid {argument}: {error}") from error
    except TypeError as error:
        raise WrongKindError(f"Invalid {argument}: {error}") from error


def _check_sortable(labels: Any) -> None:
    distinct = set(labels.tolist()) if labels.dtype == object else np.unique(labels)
    for label in distinct:
        # NaN differs from itself, and pandas's NA answers with neither True nor False.
        if label is None or str(label == label) != "True":
            raise ValueError(f"it has a missing label ({label}).")
    if len({isinstance(label, str) for label in distinct}) > 1:
        raise ValueError("it mixes text with labels of another kind.")


def _check_values(values: Floats, name: str) -> None:
    largest = float(np.maximum(values.max(initial=0.0), -values.min(initial=0.0)))
    if not largest <= _LARGEST:
        assert_all_finite(np.array([largest]), input_name=name)
        raise ValueError(f"{name} holds {largest:g}, too large to square safely. Rescale it.")


def _as_csr(X: Any) -> Any:
    """Floats in canonical order, sharing the input's arrays where they already are."""
    if X.ndim != 2:
        return X
    _check_structure(X)
    if X.format != "csr":
        X = X.tocsr()
        _check_structure(X)
    values = X.data.astype(np.float64) if X.dtype.kind in "biu" else X.data
    # A fresh wrapper, because the input's cached flags may be out of date.
    X = sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _check_structure(X: Any) -> None:
    """SciPy lets the index arrays be anything, and its conversions trust them, as kernels do."""
    if X.shape[1] > _MAX_COLUMNS:
        raise ValueError(f"it has {X.shape[1]:,} columns, and the limit is {_MAX_COLUMNS:,}.")
    if X.format == "coo":
        if not len(X.row) == len(X.col) == len(X.data):
            raise ValueError("its sparse coordinates and values differ in length.")
        bounded = [(X.row, X.shape[0]), (X.col, X.shape[1])]
    elif X.format in ("csr", "csc", "bsr"):
        outer, inner = np.array(X.shape)[:: -1 if X.format == "csc" else 1] // (
            X.blocksize if X.format == "bsr" else 1
        )
        pointers = X.indptr
        if pointers.dtype.kind != "i" or X.indices.dtype.kind != "i":
            raise ValueError("its sparse indices and indptr must be signed integers.")
        if len(pointers) != outer + 1 or pointers[0] != 0 or (pointers[1:] < pointers[:-1]).any():
            raise ValueError(f"its sparse indptr must be {outer + 1} offsets that rise from 0.")
        if not pointers[-1] <= len(X.indices) == len(X.data):
            raise ValueError("its sparse indptr, indices and data differ in length.")
        bounded = [(X.indices[: pointers[-1]], inner)]
    else:
        return
    for indices, limit in bounded:
        if len(indices) and not 0 <= indices.min() <= indices.max() < limit:
            raise ValueError(f"it has a sparse index outside its shape, {X.shape}.")
