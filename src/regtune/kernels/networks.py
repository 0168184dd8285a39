"""Passes over a network whose edges come in order: all that enter a node, before any that leave.

Each addition waits for the one before, so the lanes are the last axis and wait together.
"""

from typing import NamedTuple

from regtune.common.arrays import Floats, Indices
from regtune.kernels.compiler import kernel
from regtune.kernels.simd import load, store, zeros_for


class Edges(NamedTuple):
    sources: Indices
    targets: Indices


@kernel
def propagate_maxima(edges: Edges, maxima: Floats, differences: Floats) -> None:
    """Give each node the greatest value upstream, and each edge its source's less its target's."""
    for e in range(len(edges.sources)):
        source = maxima[edges.sources[e]]
        target = maxima[edges.targets[e]]
        for lane in range(len(source)):
            target[lane] = source[lane] if source[lane] > target[lane] else target[lane]
    for e in range(len(edges.sources)):
        source = maxima[edges.sources[e]]
        target = maxima[edges.targets[e]]
        for lane in range(len(source)):
            differences[e, lane] = source[lane] - target[lane]


@kernel
def propagate(edges: Edges, factors: Floats, values: Floats, is_transposed: bool) -> None:
    """Along each edge, add factor × source to the target. The transpose goes backwards."""
    sources, targets = edges
    for k in range(len(sources)):
        e = len(sources) - 1 - k if is_transposed else k
        source = values[(targets if is_transposed else sources)[e]]
        target = values[(sources if is_transposed else targets)[e]]
        for lane in range(len(source)):
            target[lane] += factors[e, lane] * source[lane]


@kernel
def hessian_products(
    edges: Edges, factors: Floats, first: Floats, last: Floats, nodes: Floats
) -> None:
    """For packed vectors v in the first nodes, which one network F takes to the last ones: replace
    v by (diag(first) − Fᵀ diag(last) F) v."""
    sources, targets = edges
    first_end = len(nodes) - len(last)
    for i in range(len(first), len(nodes)):
        store(nodes, i, zeros_for(nodes))
    for e in range(len(sources)):
        store(nodes, targets[e], load(nodes, targets[e]) + factors[e] * load(nodes, sources[e]))
    for i in range(len(nodes)):
        factor = first[i] if i < len(first) else 0.0 if i < first_end else -last[i - first_end]
        store(nodes, i, factor * load(nodes, i))
    for e in range(len(sources) - 1, -1, -1):
        store(nodes, sources[e], load(nodes, sources[e]) + factors[e] * load(nodes, targets[e]))
