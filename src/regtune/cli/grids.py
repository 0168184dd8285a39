"""The strengths to try."""

import math

import numpy as np

from regtune.cli.models import Recipe
from regtune.cli.options import SearchOptions

MAX_GRID = 1_000


def parse_grid(text: str | None) -> np.ndarray | None:
    """Read LOW:HIGH:COUNT.

    >>> parse_grid("0.1:10:3").tolist()
    [0.1, 1.0, 10.0]
    """
    if text is None:
        return None
    try:
        first, last, n_values = text.split(":")
        low, high, count = float(first), float(last), int(n_values)
    except ValueError:
        raise ValueError(f"--grid must be LOW:HIGH:COUNT, as in 0.01:100:30, not {text}") from None
    if not 0 < low < high < math.inf:
        raise ValueError(f"--grid {text} needs finite ends with 0 < LOW < HIGH")
    if not 2 <= count <= MAX_GRID:
        raise ValueError(f"--grid {text} needs a COUNT from 2 to the limit of {MAX_GRID:,}")
    return np.geomspace(low, high, count)


def requested_grid(search: SearchOptions, recipe: Recipe) -> np.ndarray | None:
    """Return the strengths that the user named, or None to make them from the data."""
    for flag, value in search.strengths().items():
        if recipe.name == "ols":
            raise ValueError(f"{flag} does not apply to --model ols, which has no penalty")
        if flag == "--grid":
            return parse_grid(value)
        if flag != f"--{recipe.parameter}":
            raise ValueError(f"{recipe.name} takes --{recipe.parameter}, not {flag}")
        return np.array([value])
    return np.zeros(1) if recipe.name == "ols" else None
