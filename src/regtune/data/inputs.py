"""Validation of the data. Nothing unchecked reaches a kernel, and no input is changed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from regtune.common.arrays import Features, Floats, Indices, is_partitioned
from regtune.common.notices import warn

#: Sums of squares of larger values, and their products, would overflow.
_LARGEST = 1e75
_MAX_COLUMNS = 2**31 - 2
_FLOATS = [np.float64, np.float32]
_CATEGORIES = ("categor", "enum")
_ENCODE = "To encode such columns, put regtune.TableEncoder() before the estimator in a Pipeline."


class WrongKindError(ValueError, TypeError):
    """Bad input is always a ValueError, and scikit-learn expects a TypeError for some of it."""


def check_features(X: Any, estimator: Any = None, reset: bool = False) -> Features:
    """X as a float array or canonical CSR. An estimator records, or checks, the columns."""
    given = X
    if not (_is_plain(X, "f", 2) and X.dtype in _FLOATS and _has_columns_of(estimator, X, reset)):
        X = _convert_features(X, estimator, reset)
    try:
        check_values(X.data if sparse.issparse(X) else X, "X")
    except ValueError as error:
        raise ValueError(_blame_columns(given) + str(error)) from None
    return X


def _is_plain(values: Any, kinds: str, *ndims: int) -> bool:
    """Whether it is an array with nothing to convert. On small data, finding so is the cost."""
    is_array = type(values) is np.ndarray
    return is_array and values.dtype.kind in kinds and values.ndim in ndims and values.size > 0


def _has_columns_of(estimator: Any, X: Floats, reset: bool) -> bool:
    if estimator is None:
        return True
    if reset:
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
    is_named = hasattr(estimator, "feature_names_in_")
    return not is_named and getattr(estimator, "n_features_in_", None) == X.shape[1]


def _convert_features(given: Any, estimator: Any, reset: bool) -> Features:
    refuse_partitioned(given)
    options: dict[str, Any] = {"accept_sparse": "csr", "dtype": _FLOATS, "ensure_all_finite": False}
    with naming("X", given):
        X = _as_csr(given) if sparse.issparse(given) else given
        if estimator is None:
            X = check_array(X, input_name="X", **options)
        else:
            X = validate_data(estimator, X, reset=reset, **options)
    if reset and estimator is not None and hasattr(given, "columns"):
        _warn_of_categories(given)
    if not sparse.issparse(X):
        return np.asarray(X)
    # A frame of sparse columns arrives in whatever type they have.
    return X if sparse.issparse(given) else _as_csr(X)


def refuse_partitioned(X: Any) -> None:
    """For work that would otherwise gather all the rows without a word."""
    if is_partitioned(X):
        raise ValueError(
            "X is a Dask collection, which only fit_path, tune and the estimators' own methods "
            "take. Pass X.compute(), or a sample of the rows that fits in memory."
        )


def _warn_of_categories(frame: Any) -> None:
    kinds = {kind for kind in set(frame.dtypes) if str(kind).lower().startswith(_CATEGORIES)}
    if kinds:
        pairs = zip(frame.columns, frame.dtypes, strict=True)
        names = [name for name, kind in pairs if kind in kinds]
        warn(f"X has categories that are read as numbers: {some_of(names)}. {_ENCODE}", UserWarning)


def _blame_columns(X: Any) -> str:
    """A sentence on the columns of a frame that do not hold finite numbers, if there are any."""
    faults: dict[str, list[Any]] = {}
    for j, name in enumerate(getattr(X, "columns", ())):
        column = X.iloc[:, j] if hasattr(X, "iloc") else X[name]
        try:
            values = check_array(column, ensure_2d=False, ensure_all_finite=False, dtype=float)
            fault = "" if np.isfinite(values).all() else "missing or infinite values"
        except (TypeError, ValueError):
            fault = "text or other values that are not numbers" if len(column) else ""
        if fault:
            faults.setdefault(fault, []).append(name)
    found = [f"{fault} in {some_of(names)}" for fault, names in faults.items()]
    return f"X has {', and '.join(found)}. {_ENCODE} " if found else ""


def some_of(names: Sequence[Any]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(map(repr, names[:8])) + more


def library_of(X: Any) -> str:
    """The library of the data frames that go with this X."""
    return "pandas" if hasattr(X, "iloc") else "polars"


def check_weights(values: Any, count: int, name: str = "sample_weight") -> Floats:
    """`count` finite weights, none negative; all 1 by default."""
    if values is None:
        return np.ones(count)
    weight = check_numbers(np.full(count, values) if isinstance(values, Real) else values, name)
    if weight.shape != (count,):
        raise ValueError(f"{name} must have shape ({count},); got {weight.shape}.")
    if (weight < 0).any():
        raise ValueError(f"{name} must not be negative; got {weight.min():g}.")
    return weight.copy()


def check_sample_weight(values: Any, n_rows: int) -> Floats:
    weight = check_weights(values, n_rows)
    if not weight.any():
        raise ValueError("sample_weight must not be zero for every row.")
    return weight


def check_numbers(values: Any, name: str) -> Floats:
    """A vector or a matrix of finite floats."""
    if not _is_plain(values, "biuf", 1, 2):
        with naming(name):
            values = check_array(values, ensure_2d=False, dtype=np.float64, ensure_all_finite=False)
    values = values.astype(np.float64, copy=False)
    for place in map(tuple, np.argwhere(~np.isfinite(values))[:1]):
        fault = "NaN" if np.isnan(values[place]) else "infinity"
        raise ValueError(f"Input {name} contains {fault}, first in row {place[0]}.")
    check_values(values, name)
    return values


def check_targets(y: Any) -> Floats:
    """One or several numeric targets."""
    return check_numbers(y, "y")


def check_offset(offset: Any, n_rows: int, n_outputs: int, by_class: bool = False) -> Floats:
    """(rows, outputs). Targets may share a column; for classes that would say nothing."""
    if isinstance(offset, Real):
        offset = np.full((n_rows, n_outputs), offset)
    offset = check_numbers(offset, "offset")
    check_length(offset, "offset", n_rows)
    offset = offset.reshape(n_rows, -1)
    if offset.shape[1] != n_outputs and (by_class or offset.shape[1] != 1):
        raise ValueError(
            f"offset must have a column for each row of coef_, {n_outputs} here; "
            f"got {offset.shape[1]}."
        )
    return np.broadcast_to(offset, (n_rows, n_outputs)).copy()


def check_successes(y: Any, trials: Any, sample_weight: Any, n_rows: int) -> tuple[Floats, Floats]:
    """Each row's share of successes, and its weight, in which every trial counts."""
    successes = check_weights(y, n_rows, "y")
    trials = check_weights(trials, n_rows, "trials")
    for row in np.flatnonzero(successes > trials)[:1]:
        raise ValueError(
            f"y must not exceed trials; row {row} has {successes[row]:g} of {trials[row]:g}."
        )
    weight = check_sample_weight(sample_weight, n_rows) * trials
    if not weight.any():
        raise ValueError("trials must not be zero for every row.")
    return successes / np.where(trials > 0, trials, 1), weight


def is_indicator_matrix(y: Any) -> bool:
    with naming("y"):
        y = np.asarray(y)
        return y.ndim == 2 and y.shape[1] > 1 and bool(np.isin(y, (0, 1)).all())


def check_labels(y: Any) -> Any:
    is_whole = _is_plain(y, "f", 1) and float(np.abs(y).max()) < 2**53 and (y == y.round()).all()
    if (is_whole or _is_plain(y, "biuU", 1)) and len(np.unique(y)) <= len(y) / 2:
        return y  # With more classes, scikit-learn warns that this looks like a regression.
    with naming("y"):
        if not sparse.issparse(y) and (given := np.asarray(y)).dtype == object:
            _check_sortable(given.ravel())
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(y)
    return y


def check_groups(groups: Any, n_rows: int, name: str = "groups") -> Any:
    if groups is None:
        return None
    with naming(name):
        groups = np.asarray(groups)
        if groups.ndim != 1:
            raise ValueError(f"it must hold one label per row; got shape {groups.shape}.")
        _check_sortable(groups)
    check_length(groups, name, n_rows)
    return groups


def count_steps(y: Floats) -> Indices:
    """How often each column rises from one row to the next, and how often it falls."""
    return np.array([(y[1:] > y[:-1]).sum(axis=0), (y[1:] < y[:-1]).sum(axis=0)])


def count_rows(X: Any) -> int:
    try:
        return int(X.shape[0]) if hasattr(X, "shape") else len(X)
    except (TypeError, IndexError):
        raise ValueError(f"X must hold one row per sample; got {type(X).__name__}.") from None


def take_rows(X: Any, rows: Indices) -> Any:
    """Of an array, a sparse matrix, a data frame or a list."""
    if len(rows) == (X.shape[0] if hasattr(X, "shape") else len(X)):
        return X  # Rows come in rising order, each once.
    if hasattr(X, "iloc") or hasattr(X, "to_batches"):
        return X.take(rows)
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else [X[i] for i in rows]


def check_length(values: Any, name: str, n_rows: int) -> None:
    if len(values) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(values)}."
        )


@contextmanager
def naming(argument: str, frame: Any = None) -> Iterator[None]:
    """Let an error say which argument it is about, and which columns if that is a frame."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = ValueError if isinstance(error, ValueError) else WrongKindError
        raise kind(f"Invalid {argument}: {_blame_columns(frame)}{error}") from error


def check_not_missing(labels: Iterable[Any]) -> None:
    for label in labels:
        # NaN differs from itself, and pandas's NA answers with neither True nor False.
        if label is None or str(label == label) != "True":
            raise ValueError(f"it has a missing label ({label}).")


def _check_sortable(labels: Any) -> None:
    distinct = set(labels.tolist()) if labels.dtype == object else np.unique(labels)
    check_not_missing(distinct)
    if len({isinstance(label, str) for label in distinct}) > 1:
        raise ValueError("it mixes text with labels of another kind.")


def check_values(values: Floats, name: str) -> None:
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
