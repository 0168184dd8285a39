"""Arithmetic on (lanes, size) arrays in one pass, where NumPy would make several."""

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask, as_argument
from regtune.kernels.compiler import kernel


@kernel
def add_scaled(out: Floats, factors: Floats, vectors: Floats) -> None:
    """A lane whose factor is 0 is left alone."""
    for lane in range(len(out)):
        factor = factors[lane]
        for i in range(out.shape[1] if factor != 0.0 else 0):
            out[lane, i] += factor * vectors[lane, i]


@kernel
def advance(
    lanes: Mask,
    new: Floats,
    distance: Floats,
    latest: Floats,
    trend: Floats,
    path: Floats,
    at: Indices,
) -> None:
    """Copy `new` to `latest`, and to its place `at` in the path. `trend` is the change over the
    distance, where there is any."""
    for lane in range(len(new)):
        rate, point = 1.0 / distance[lane], at[lane]
        for j in range(new.shape[1] if lanes[lane] & (distance[lane] > 0.0) else 0):
            trend[lane, j] = rate * (new[lane, j] - latest[lane, j])
        for j in range(new.shape[1] if lanes[lane] else 0):
            path[lane, point, j] = latest[lane, j] = new[lane, j]


@kernel
def moved_entries(now: Floats, held: Floats, factor: float, rows: Indices, moves: Floats) -> int:
    """List and count the entries of `held` that are off by more than the factor, and renew them."""
    count = 0
    for i in range(len(now)):
        new, old = now[i], held[i]
        if (new > factor * old) | (old > factor * new):
            rows[count], moves[count], held[i] = i, new - old, new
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
            distance, total = distance + abs(now[lane, i] - held[lane, i]), total + now[lane, i]
        out[lane] = distance / total
