"""What the result objects share: they cannot be changed, and they show themselves as tables."""

from collections.abc import Mapping, Sequence
from html import escape
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from regtune.common.arrays import Indices
from regtune.common.stored import Stored

Table = Mapping[str, Sequence[Any] | np.ndarray]

_SHOWN_ROWS = 8


class Summary(NamedTuple):
    """A table short enough to print, between a title and some notes."""

    title: str
    columns: Table
    notes: Sequence[str] = ()
    #: Text is aligned left, and numbers right.
    is_text: bool = False

    def text(self) -> str:
        cells = [[name, *map(_format_cell, values)] for name, values in self.columns.items()]
        pad = str.ljust if self.is_text else str.rjust
        aligned = [[pad(cell, max(map(len, column))) for cell in column] for column in cells]
        rows = ("  ".join(row).rstrip() for row in zip(*aligned, strict=True))
        return "\n".join([self.title, *rows, *self.notes])

    def html(self) -> str:
        def row(tag: str, cells: Any) -> str:
            inner = (f"<{tag}>{escape(_format_cell(cell))}</{tag}>" for cell in cells)
            return f"<tr>{''.join(inner)}</tr>"

        body = "".join(row("td", cells) for cells in zip(*self.columns.values(), strict=True))
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        # The classes keep notebooks from typesetting what lies between two dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.title)}</b></p>'
            f"<table><thead>{row('th', self.columns)}</thead><tbody>{body}</tbody></table>"
            f"{notes}</div>"
        )


class Result(Stored):
    """The base of frozen dataclasses whose arrays are read-only too, also after unpickling."""

    #: The library that the data came in.
    _library = "polars"

    def _columns(self) -> Table:
        """The main table, whole."""
        raise NotImplementedError

    def _summary(self) -> Summary:
        raise NotImplementedError

    def to_frame(self) -> Any:
        """The main table: a pandas data frame if X was one, and else a Polars data frame."""
        return make_frame(self._columns(), self._library)

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    def __post_init__(self) -> None:
        vars(self).update({name: read_only(value) for name, value in vars(self).items()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        Result.__post_init__(self)


def make_frame(columns: Table, library: str) -> Any:
    """A "pandas" or "polars" data frame that owns its values."""
    arrays = {name: np.array(values) for name, values in columns.items()}
    # Polars would keep an array of objects opaque, where it reads a list as text or numbers.
    plain = {name: each.tolist() if each.dtype == object else each for name, each in arrays.items()}
    return import_module(library).DataFrame(plain)


def column_names(names: Any, count: int) -> np.ndarray:
    """Unnamed columns are x0, x1 and so on, as in scikit-learn."""
    return np.array([f"x{j}" for j in range(count)] if names is None else names, dtype=object)


def read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def spread_rows(count: int, *required: int) -> Indices:
    """A few evenly spaced positions, and the required ones."""
    even = np.linspace(0, count - 1, _SHOWN_ROWS).round().astype(int)
    return np.unique([*even, *required])


def _format_cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
