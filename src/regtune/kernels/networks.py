"""Passes over a network whose edges come in order: all that enter a node, before any that leave."""

from regtune.arrays import Floats, Indices
from regtune.kernels.compiler import kernel


@kernel
def raise_peaks(sources: Indices, targets: Indices, peaks: Floats, drops: Floats) -> None:
    """Give each node the greatest value upstream, and each edge its source's less its target's."""
    for lane in range(len(peaks)):
        for e in range(len(sources)):
            new, old = peaks[lane, sources[e]], peaks[lane, targets[e]]
            peaks[lane, targets[e]] = new if new > old else old
        for e in range(len(sources)):
            drops[lane, e] = peaks[lane, sources[e]] - peaks[lane, targets[e]]


@kernel
def flow(sources: Indices, targets: Indices, gains: Floats, values: Floats, back: bool) -> None:
    """Along each edge, add gain × source to the target. Going `back` is the transpose.

    `gains` has a row for each row of `values`, or one for all.
    """
    for lane in range(len(values)):
        own = lane * len(gains) // len(values)
        if back:
            for e in range(len(sources) - 1, -1, -1):
                values[lane, sources[e]] += gains[own, e] * values[lane, targets[e]]
        else:
            for e in range(len(sources)):
                values[lane, targets[e]] += gains[own, e] * values[lane, sources[e]]
