"""Python and NumPy values as plain JSON, and checked access to what is read back."""

import math
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
from scipy.sparse import issparse

_NUMBER_TYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
_ENTRY_TYPES: dict[str, set[type]] = {
    **{name: {int} for name in _NUMBER_TYPES},
    **{name: {float, int} for name in ("float16", "float32", "float64")},
    "bool": {bool},
    "str": {str},
    "object": {str, bool, int, float},
}


def encode(value: Any) -> Any:
    """Return JSON for a value, or raise a TypeError if it has none.

    >>> encode([1, float("inf"), {0: 2.5}])
    [1, {'float': 'inf'}, {'pairs': [[0, 2.5]]}]
    """
    if issparse(value):
        return _encode_array(value.toarray())
    if hasattr(value, "iloc") and list(value.index) != list(range(len(value))):
        return encode(dict(value.items()))  # A Series that is keyed by name.
    if hasattr(value, "__array__") and not isinstance(value, type):
        return _encode_array(np.asarray(value))
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | range | Set):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value))}
    if isinstance(value, Mapping):
        return {"pairs": [encode(list(pair)) for pair in value.items()]}
    raise TypeError(f"a {type(value).__name__} has no form in JSON")


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    dtype = "str" if array.dtype.kind == "U" else array.dtype.name
    values = array.ravel().tolist()
    if dtype == "object":
        values = [item.item() if isinstance(item, np.generic) else item for item in values]
    if not set(map(type, values)) <= _ENTRY_TYPES.get(dtype, set()):
        raise TypeError(f"this array of {dtype} has no form in JSON")
    if array.dtype.kind not in "fiu" or not np.isfinite(array).all():
        values = encode(values)
    return {"dtype": dtype, "shape": list(array.shape), "values": values}


def decode(value: Any) -> Any:
    """Undo `encode`, or raise a ValueError."""
    match value:
        case list():
            return [decode(item) if isinstance(item, list | dict) else item for item in value]
        case {"float": "inf" | "-inf" | "nan" as name}:
            return float(name)
        case {"tuple": list(items)}:
            return tuple(decode(items))
        case {"pairs": list(pairs)} if all(map(_is_pair, pairs)):
            return {_decode_key(key): decode(item) for key, item in pairs}
        case {"dtype": str(dtype), "shape": list(shape), "values": list(values)}:
            return _decode_array(dtype, shape, decode(values))
        case dict():
            raise ValueError("is not a known kind of value")
    return value


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2


def _decode_key(key: Any) -> Any:
    if not np.isscalar(key := decode(key)):
        raise ValueError("has a key that is not a label")
    return key


def _decode_array(dtype: str, shape: list[Any], values: list[Any]) -> Any:
    if dtype not in _ENTRY_TYPES or not set(map(type, values)) <= _ENTRY_TYPES[dtype]:
        raise ValueError("has entries that are not of its dtype")
    if not all(type(n) is int and n >= 0 for n in shape) or math.prod(shape) != len(values):
        raise ValueError("has a shape that does not fit its values")
    try:
        with np.errstate(over="raise"):
            return np.array(values, dtype=dtype).reshape(shape)[()]
    except ArithmeticError:
        raise ValueError("has an entry that is too large") from None


class Record:
    """A JSON object from a file. Whatever is wrong with a field is reported with its path."""

    def __init__(self, fields: dict[str, Any], path: str = "") -> None:
        self.fields = fields
        self._path = path

    def require(self, holds: object, key: str, otherwise: str) -> None:
        if not holds:
            raise ValueError(f"{self._path}{key} {otherwise}")

    def get(self, key: str, *kinds: type) -> Any:
        """Return a field whose JSON type is one of `kinds`."""
        self.require(key in self.fields, key, "is missing")
        self.require(type(self.fields[key]) in kinds, key, "has the wrong type")
        return self.fields[key]

    def list_of(self, key: str, *kinds: type) -> list[Any]:
        items: list[Any] = self.get(key, list)
        self.require(set(map(type, items)) <= set(kinds), key, "has an entry of the wrong type")
        return items

    def value(self, key: str) -> Any:
        """Return a field that `encode` wrote."""
        self.require(key in self.fields, key, "is missing")
        try:
            return decode(self.fields[key])
        except ValueError as error:
            raise ValueError(f"{self._path}{key} {error}") from None

    def numbers(self, key: str, kinds: str = "f") -> np.ndarray:
        """Return a finite number or array, whose dtype is of one of NumPy's `kinds`."""
        value = self.value(key)
        is_numeric = isinstance(value, float | np.ndarray | np.generic)
        array = np.asarray(value if is_numeric else None)
        is_finite = array.dtype.kind in kinds and np.isfinite(array).all()
        self.require(is_finite, key, "must hold finite numbers")
        return array

    def number(self, key: str) -> float:
        self.require(math.isfinite(value := self.get(key, float)), key, "must be a finite number")
        return float(value)

    def part(self, key: str) -> "Record":
        return Record(self.get(key, dict), f"{self._path}{key}.")

    def optional_part(self, key: str) -> "Record | None":
        return None if self.get(key, dict, type(None)) is None else self.part(key)

    def parts(self, key: str) -> list["Record"]:
        items = enumerate(self.list_of(key, dict))
        return [Record(item, f"{self._path}{key}[{k}].") for k, item in items]
