"""Arithmetic on (lanes, size) arrays in one pass, where NumPy would make several."""

import numpy as np

from regtune.common.arrays import Floats, Indices, as_argument
from regtune.kernels.compiler import kernel


@kernel
def move_along(origin: Floats, length: Floats, direction: Floats, out: Floats) -> None:
    """out = origin + length · direction. At a length of 0 the direction may be anything."""
    for lane in range(len(out)):
        factor = length[lane]
        for i in range(out.shape[1]):
            out[lane, i] = origin[lane, i] + (factor * direction[lane, i] if factor != 0.0 else 0.0)


@kernel
def moved_entries(now: Floats, held: Floats, factor: float, rows: Indices, moves: Floats) -> int:
    """List and count the entries of `held` that are off by more than the factor, and renew them."""
    count = 0
    for i in range(len(now)):
        new = now[i]
        old = held[i]
        if (new > factor * old) | (old > factor * new):
            rows[count] = i
            moves[count] = new - old
            held[i] = new
            count += 1
    return count


def relative_distance(now: Floats, held: Floats) -> Floats:
    """Σ |now − held| / Σ now."""
    out = np.empty(len(now))
    _relative_distance(as_argument(now), as_argument(held), out)
    return out


@kernel
def _relative_distance(now: Floats, held: Floats, out: Floats) -> None:
    for lane in range(len(now)):
        distance = total = 0.0
        for i in range(now.shape[1]):
            distance = distance + abs(now[lane, i] - held[lane, i])
            total = total + now[lane, i]
        out[lane] = distance / total
