"""Checks of single arguments. Each error names the argument, what it takes and what it got."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_number(value: Any, name: str, low: float = -np.inf, high: float = np.inf) -> float:
    if not isinstance(value, Real) or not (
        np.isfinite(float(value)) and low <= float(value) <= high
    ):
        limits = "" if low == -np.inf else f" of at least {low:g}"
        limits = limits if high == np.inf else f" from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number{limits}; got {value!r}.")
    return float(value)


def check_count(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def as_array(values: Any) -> Any:
    """For the caller to check. Ragged input becomes an array of objects instead of an error."""
    try:
        return np.array(values)
    except ValueError:
        return np.array([None])


def check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_scaling(value: Any, name: str) -> bool | str:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if not isinstance(value, str) or value != "continuous":
        raise ValueError(f"{name} must be True or False, or 'continuous'; got {value!r}.")
    return value


def check_choice(value: Any, name: str, choices: Collection[str | None]) -> Any:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value
