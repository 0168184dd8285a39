"""What the result objects share: they cannot be changed, and they print as short tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regtune.arrays import Indices

_SHOWN_ROWS = 8


class Result:
    """The base of frozen dataclasses whose arrays are read-only too, also after unpickling."""

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update({name: read_only(value) for name, value in state.items()})


def read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def spread_rows(count: int, *required: int) -> Indices:
    """A few evenly spaced positions, and the required ones."""
    even = np.linspace(0, count - 1, _SHOWN_ROWS).round().astype(int)
    return np.unique([*even, *required])


def format_table(title: str, columns: Mapping[str, Sequence[Any] | np.ndarray], *notes: str) -> str:
    cells = [[name, *map(_format_cell, values)] for name, values in columns.items()]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    rows = ("  ".join(row).rstrip() for row in zip(*aligned, strict=True))
    return "\n".join([title, *rows, *notes])


def _format_cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
