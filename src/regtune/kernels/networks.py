"""Passes over a network whose edges come in order: all that enter a node, before any that leave.

Each addition waits for the one before, so the lanes are the last axis and wait together.
"""

from regtune.common.arrays import Floats, Indices
from regtune.kernels.compiler import kernel
from regtune.kernels.simd import load, store, zeros_for


@kernel
def raise_peaks(sources: Indices, targets: Indices, peaks: Floats, drops: Floats) -> None:
    """Give each node the greatest value upstream, and each edge its source's less its target's."""
    for e in range(len(sources)):
        source, target = peaks[sources[e]], peaks[targets[e]]
        for lane in range(len(source)):
            target[lane] = source[lane] if source[lane] > target[lane] else target[lane]
    for e in range(len(sources)):
        source, target = peaks[sources[e]], peaks[targets[e]]
        for lane in range(len(source)):
            drops[e, lane] = source[lane] - target[lane]


@kernel
def flow(sources: Indices, targets: Indices, gains: Floats, values: Floats, back: bool) -> None:
    """Along each edge, add gain × source to the target. Going `back` is the transpose."""
    for k in range(len(sources)):
        e = len(sources) - 1 - k if back else k
        source = values[(targets if back else sources)[e]]
        target = values[(sources if back else targets)[e]]
        for lane in range(len(source)):
            target[lane] += gains[e, lane] * source[lane]


@kernel
def round_trip(
    sources: Indices, targets: Indices, gains: Floats, own: Floats, turn: Floats, nodes: Floats
) -> None:
    """For packed vectors v in the first nodes, which one network F takes to the last ones: replace
    v by own × v − Fᵀ (turn × F v)."""
    ends = len(nodes) - len(turn)
    for i in range(len(own), len(nodes)):
        store(nodes, i, zeros_for(nodes))
    for e in range(len(sources)):
        store(nodes, targets[e], load(nodes, targets[e]) + gains[e] * load(nodes, sources[e]))
    for i in range(len(nodes)):
        factor = own[i] if i < len(own) else 0.0 if i < ends else -turn[i - ends]
        store(nodes, i, factor * load(nodes, i))
    for e in range(len(sources) - 1, -1, -1):
        store(nodes, sources[e], load(nodes, sources[e]) + gains[e] * load(nodes, targets[e]))
