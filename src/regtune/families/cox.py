"""Cox's negative log partial likelihood, less the least value that it could have.

The columns of y are event, stop, start and stratum. A row is at risk in (start, stop]. Each event
has a *term* m log S, where S is the sum of w exp f over the rows at risk. Among d tied events, m is
their mean weight, and under Efron's rule the k-th leaves k / d of their own sum out of S.

The sums are made by a network of additions, in units of each node's greatest f. Nothing overflows,
and a row that stops being at risk is never subtracted, so no spread of f costs any digits.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask, as_argument
from regtune.families.family import Family, Loss
from regtune.kernels import simd
from regtune.kernels.compiler import kernel
from regtune.kernels.networks import flow, raise_peaks, round_trip

#: The f of a row without weight, below any other.
_ABSENT = -1e300
#: A block of event times has 2⁴, about the logarithm of their number.
_BLOCK_BITS = 4
#: Some places in time, and a node for each.
_Placed: TypeAlias = tuple[Indices, Indices]


@dataclass(frozen=True)
class Cox(Family):
    is_efron: bool = True

    default_scoring = "neg_partial_likelihood_deviance"
    has_asymptote = couples_rows = True

    def loss(self, y: Floats, weight: Floats) -> "_CoxLoss":
        """All lanes have the targets of the first."""
        return _CoxLoss(y, weight, _Network(y[0].reshape(4, -1).T, self.is_efron))

    def stiffness(self, y: Floats, weight: Floats) -> float:
        return float(weight @ y[:, 0] / weight.sum())

    def total_deviance(self, y: Floats, weight: Floats, f: Floats) -> Floats:
        loss = self.loss(y.T.reshape(1, -1), weight[None])
        return self.deviance_per_loss * np.concatenate([loss.sum_up(at).value for at in _few(f)])

    def rankings(self) -> Mapping[str, Callable[[Floats, Floats, Floats], float]]:
        return {"concordance": concordance}

    def log_hazard(self, y: Floats, weight: Floats, f: Floats) -> Floats:
        """The steps of the cumulative hazard at f = 0, as (grid, `event_times`)."""
        loss = self.loss(y.T.reshape(1, -1), weight[None])
        return np.vstack([loss.log_hazard(at) for at in _few(f)])


def _few(f: Floats) -> Iterator[Floats]:
    """From (rows, grid, 1) to (rows, lanes), in pieces that stay near the cache."""
    count = max(2**15 // len(f), 8)
    return (f[:, k : k + count, 0] for k in range(0, f.shape[1], count))


class EventTimes(NamedTuple):
    """The distinct times of events, by stratum and then latest first."""

    times: Floats
    strata: Indices
    #: For each row, the run of them at which it is at risk. An event is at the `first`.
    first: Indices
    end: Indices


def event_times(y: Floats) -> EventTimes:
    event, stop, start, stratum = y.T
    times = np.unique(stop[event > 0])
    span = len(times) + 1
    latest, earliest = (
        stratum.astype(np.int64) * span + len(times) - np.searchsorted(times, t, side="right")
        for t in (stop, start)
    )
    keys = np.sort(latest[event > 0])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    runs = np.searchsorted(keys, latest), np.searchsorted(keys, earliest)
    return EventTimes(times[::-1][keys % span], keys // span, *runs)


class _Network:
    """Edges from the rows, which are the first nodes, to the terms, which are the last.

    Rows at risk from the beginning share one running sum for each stratum. Any other run of times
    is cut where its ends first differ in binary. Both halves then reach the edge of a block of 2ᵏ
    times, so they can share that block's running sums. Each k costs a pass over the times, so k is
    small, and the whole blocks within a long run are covered in the same way, as one time each.
    """

    def __init__(self, y: Floats, is_efron: bool) -> None:
        _, strata, first, end = event_times(y)
        self.size, self.n_times = len(y), len(strata)
        self._edges: list[tuple[Indices, Indices]] = []
        events = np.flatnonzero(y[:, 0])
        #: The row of each term, its event time, and the first term of each time.
        self.events = events[np.argsort(first[events], kind="stable")]
        self.time = first[self.events]
        self.heads = np.flatnonzero(np.diff(self.time, prepend=-1))

        at_risk = self._risk_sets(strata, first, end - 1)
        is_tied = is_efron & (np.bincount(self.time) > 1)
        self.tied = np.flatnonzero(is_tied[self.time])
        own = self._nodes(is_tied)[self.time[self.tied]]
        terms = self._nodes(np.ones(len(events), dtype=bool))
        self._edges += [(self.events[self.tied], own), (at_risk[self.time], terms)]
        self._edges.append((own, terms[self.tied]))
        self.rows, self.terms = slice(len(y)), slice(self.size - len(events), None)
        sources, targets = (np.concatenate(ends) for ends in zip(*self._edges, strict=True))
        self.edges: tuple[Indices, Indices] = sources.astype(np.uint32), targets.astype(np.uint32)

    def _nodes(self, wanted: Mask) -> Indices:
        """The numbers of new nodes, where they are wanted."""
        numbers = self.size - 1 + wanted.cumsum()
        self.size += int(wanted.sum())
        return numbers

    def _risk_sets(self, strata: Indices, first: Indices, last: Indices) -> Indices:
        """The node of each event time."""
        times, rows = np.arange(self.n_times), np.flatnonzero(first <= last)
        stays = np.diff(strata, append=-1)[last[rows]] != 0
        sums = [self._running_sums(rows[stays], first[rows[stays]], strata)]
        if stays.all():
            return sums[0][1]
        rows = rows[~stays]
        sums += self._halves(rows, first[rows], last[rows], self.n_times, _BLOCK_BITS)
        after, before = (first[rows] >> _BLOCK_BITS) + 1, (last[rows] >> _BLOCK_BITS) - 1
        if (is_long := after <= before).any():
            blocks = times >> _BLOCK_BITS
            middles = self._halves(rows[is_long], after[is_long], before[is_long], blocks[-1] + 1)
            sums.append((times, self._add_up(middles, blocks[-1] + 1)[blocks]))
        return self._add_up(sums, self.n_times)

    def _halves(
        self, rows: Indices, first: Indices, last: Indices, count: int, most_bits: int = 63
    ) -> list[_Placed]:
        """The two ends of each run among `count` places, as far as the edges of their blocks."""
        levels, sums = np.minimum(np.frexp(first ^ last)[1] - 1, most_bits), []
        for level in np.unique(levels):
            some, blocks = levels == level, np.arange(count) >> max(level, 0)
            sums.append(self._running_sums(rows[some], first[some], blocks))
            if level >= 0:  # The other half, with the order of the places reversed.
                places, nodes = self._running_sums(rows[some], count - 1 - last[some], blocks[::-1])
                sums.append((count - 1 - places, nodes))
        return sums

    def _add_up(self, sums: list[_Placed], count: int) -> Indices:
        totals = self._nodes(np.ones(count, dtype=bool))
        self._edges += [(nodes, totals[places]) for places, nodes in sums]
        return totals

    def _running_sums(self, rows: Indices, entry: Indices, blocks: Indices) -> _Placed:
        """Each row counts from its entry to its block's end."""
        latest = np.full(len(blocks), -1)
        latest[entry] = entry
        latest = np.maximum.accumulate(latest)
        is_reached = (latest >= 0) & (blocks[latest] == blocks)
        nodes, onward = self._nodes(is_reached), is_reached[:-1] & (blocks[:-1] == blocks[1:])
        self._edges += [(rows, nodes[entry]), (nodes[:-1][onward], nodes[1:][onward])]
        return np.flatnonzero(is_reached), nodes[is_reached]


class _Sums(NamedTuple):
    value: Floats
    #: For each term, its unit and its S.
    peaks: Floats
    sums: Floats


class _CoxLoss(Loss):
    """A curvature holds each row's expected events, each term's m / S², and the edges' gains.

    The only dual point is the residual r at the latest f, where −L*(−r) = L(f) + r · f. As L* is
    convex and L ≥ 0, scaling r scales that bound. Within, the lanes are the last axis.
    """

    def __init__(self, y: Floats, weight: Floats, network: _Network) -> None:
        super().__init__(y, weight, weight.shape[1])
        self.network, (n_lanes, n_rows), sources = network, weight.shape, network.edges[0]
        self.f: Floats = np.zeros(weight.shape)
        self.observed, weight = weight * y[0, :n_rows], np.ascontiguousarray(weight.T)
        self.event_weight = weight[network.events]
        counts = self.event_weight > 0
        n_tied, tied_weight = self._over_ties(counts * 1.0), self._over_ties(self.event_weight)
        self.mean_weight = counts * tied_weight / np.maximum(n_tied, 1)
        before = counts.cumsum(axis=0) - counts
        rank = before - before[network.heads[network.time]]
        left_out = np.zeros(counts.shape)
        left_out[network.tied] = (counts * rank / np.maximum(n_tied, 1))[network.tied]
        #: What S would be if the tied rows were alone at risk. By Jensen, none does better.
        self.least_sum = np.where(counts, (1 - left_out) * tied_weight, 1.0)
        self.idle, self.absence = ~counts * 1.0, (weight == 0) * _ABSENT

        self.factors = np.ones((len(sources), n_lanes))
        self.factors[sources < n_rows] = weight[sources[sources < n_rows]]
        self.factors[len(sources) - len(network.tied) :] = -left_out[network.tied]
        self.curvature = np.zeros((n_rows + len(network.events) + len(sources), n_lanes)).T

    def best_constant(self) -> Floats:
        return np.zeros((len(self.weight), 1))

    def sum_up(self, f: Floats, gains: Floats | None = None) -> _Sums:
        """At the (rows, lanes) f. A loss of one lane takes any number."""
        network, nodes = self.network, np.empty((self.network.size, f.shape[1]))
        gains = np.empty((len(self.factors), f.shape[1])) if gains is None else gains
        np.add(f, self.absence, out=nodes[network.rows])
        nodes[network.rows.stop :] = _ABSENT
        raise_peaks(*network.edges, nodes, gains)
        peaks = nodes[network.terms].copy()
        np.exp(np.maximum(gains, -300.0, out=gains), out=gains)
        gains *= self.factors
        sums = self._forward(1.0, gains, nodes) + self.idle
        logs, lag = np.log(sums / self.least_sum), peaks - f[network.events]
        value = _totals(self.mean_weight * logs + self.event_weight * lag)
        return _Sums(value, peaks, sums)

    def evaluate(self, f: Floats) -> None:
        network, (expected, bends, gains) = self.network, self._parts(self.curvature)
        self.f, (self.value, _, sums) = f, self.sum_up(f.T, gains.T)
        nodes = np.zeros((network.size, len(f)))
        hazards = np.divide(self.mean_weight, sums, out=nodes[network.terms])
        flow(*network.edges, gains.T, nodes, True)
        expected.T[:], bends.T[:] = nodes[network.rows], hazards / sums
        np.subtract(self.observed, expected, out=self.residual)

    def log_hazard(self, f: Floats) -> Floats:
        (_, peaks, sums), heads = self.sum_up(f), self.network.heads
        return (np.log(np.add.reduceat(self.mean_weight / sums, heads)) - peaks[heads]).T

    def curve(self, curvature: Floats, vectors: Floats, lanes: slice = slice(None)) -> Floats:
        network, curvature = self.network, curvature[lanes]
        if len(curvature) > 1:
            expected, bends, gains = self._parts(curvature)
            nodes: Floats = np.empty((network.size, len(vectors)))
            gains = as_argument(gains.T)
            self._forward(vectors.T, gains, nodes)[:] *= bends.T
            nodes[: network.terms.start] = 0.0
            flow(*network.edges, gains, nodes, True)
            return as_argument(expected * vectors - nodes[network.rows].T)
        expected, bends, gains = self._parts(as_argument(curvature))
        products = np.empty(vectors.shape)
        for group in simd.lane_groups(len(vectors)):
            nodes = simd.packed(network.size, len(vectors[group]))
            simd.pack(vectors[group], nodes[network.rows])
            round_trip(*network.edges, gains[0], expected[0], bends[0], nodes)
            simd.unpack(nodes[network.rows], products[group])
        return products

    def bend(self, change: Floats) -> Floats:
        expected, bends, gains = self._parts(self.curvature)
        sums = self._forward(change.T, gains.T, np.empty((self.network.size, len(change))))
        return np.vecdot(expected * change, change) - _totals(bends.T * sums * sums)

    def _forward(self, rows: Floats | float, gains: Floats, nodes: Floats) -> Floats:
        nodes[self.network.rows], nodes[self.network.rows.stop :] = rows, 0.0
        flow(*self.network.edges, gains, nodes, False)
        return nodes[self.network.terms]

    def diagonal(self, curvature: Floats, lanes: slice = slice(None)) -> Floats:
        return self._parts(curvature[lanes])[0]

    def foresee(self, curvature: Floats, change: Floats) -> Floats:
        return self.residual.copy()  # `confine` would discard a better guess.

    def confine(self, dual: Floats) -> None:
        dual[:] = self.residual

    def dual_value(self, dual: Floats, scale: Floats, busy: Mask) -> Floats:
        return scale * (self.value + np.vecdot(dual, self.f))

    def room(self, dual: Floats) -> Floats:
        return np.zeros(self.curvature.shape)

    def _parts(self, curvature: Floats) -> tuple[Floats, Floats, Floats]:
        a, b = self.weight.shape[1], self.weight.shape[1] + len(self.network.events)
        return curvature[:, :a], curvature[:, a:b], curvature[:, b:]

    def _over_ties(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.network.heads)[self.network.time]


def _totals(values: Floats) -> Floats:
    """Down the first axis, along which `sum` is slow if the second is short."""
    return np.ones(len(values)) @ values


def concordance(y: Floats, weight: Floats, f: Floats) -> float:
    """Of the pairs of an event and a row that outlasts it, the share where the event has the
    greater f, with half for a tie. A pair weighs the product of its weights. NaN if there is none.
    """
    _, _, first, end = event_times(y)
    events, enter = np.flatnonzero(y[:, 0] * weight), first + (y[:, 0] > 0)
    rivals = np.flatnonzero((enter < end) & (weight > 0))
    entered, left = (np.sort(t[rivals]).searchsorted(first[events], "right") for t in (enter, end))
    if not len(events := events[entered > left]):
        return np.nan
    # Going through the event times, rivals enter and leave before the events are compared.
    order = np.argsort(np.concatenate([enter[rivals], end[rivals], first[events]]), kind="stable")
    rows = np.concatenate([rivals, rivals, events])[order]
    change = np.repeat([1.0, -1.0, 0.0], [len(rivals), len(rivals), len(events)])[order]
    ranks, counts = np.unique(f, return_inverse=True)[1] + 1, np.zeros((len(rows), 2))
    _count_lower(ranks[rows], change * weight[rows], np.zeros(len(f) + 1), counts)
    compared = (change == 0) * weight[rows]
    pairs = compared @ np.cumsum(change * weight[rows])
    return float(np.clip(compared @ counts.mean(axis=1) / pairs, 0, 1))


@kernel
def _count_lower(ranks: Indices, change: Floats, tree: Floats, counts: Floats) -> None:
    """Add each change to a Fenwick tree. At a 0, read the weight up to that rank, and below it."""
    for k in range(len(ranks)):
        at = ranks[k]
        while change[k] != 0.0 and at < len(tree):
            tree[at] += change[k]
            at += at & -at
        for side in range(2 * (change[k] == 0.0)):
            at = ranks[k] - side
            while at > 0:
                counts[k, side] += tree[at]
                at -= at & -at
