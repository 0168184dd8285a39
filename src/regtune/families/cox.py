"""Cox's negative log partial likelihood, less the least value that it could have.

The columns of y are event, stop, start and stratum. A row is at risk in (start, stop]. Each event
has a *term* m log S, where S is the sum of w exp f over the rows at risk. Among d tied events, m is
their mean weight, and under Efron's rule the k-th leaves k / d of their own sum out of S.

The sums are made by a network of additions, in units of each node's greatest f. Nothing overflows,
and a row that stops being at risk is never subtracted, so no spread of f costs any digits.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices, Mask
from regtune.families.family import Family, Loss
from regtune.kernels import simd
from regtune.kernels.compiler import kernel
from regtune.kernels.networks import flow, raise_peaks, round_trip

#: The f of a row without weight, below any other.
_ABSENT = -1e300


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
        return self.deviance_per_loss * np.array([loss.value_alone(at)[0] for at in _points(f)])

    def rankings(self) -> Mapping[str, Callable[[Floats, Floats, Floats], float]]:
        return {"concordance": concordance}

    def log_hazard(self, y: Floats, weight: Floats, f: Floats) -> Floats:
        """The steps of the cumulative hazard at f = 0, as (grid, `event_times`)."""
        loss = self.loss(y.T.reshape(1, -1), weight[None])
        return np.array([loss.log_hazard(at)[0] for at in _points(f)])


def _points(f: Floats) -> Floats:
    """From (rows, grid, 1) to a single lane at each value of the grid."""
    return np.ascontiguousarray(f.transpose(1, 2, 0))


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
    times, so they can share that block's running sums.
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
        levels = np.frexp(first[rows] ^ last[rows])[1] - 1
        for level in np.unique(levels):
            some, blocks = rows[levels == level], times >> max(level, 0)
            sums.append(self._running_sums(some, first[some], blocks))
            if level >= 0:  # The other half, with the order of the times reversed.
                reached, nodes = self._running_sums(some, times[-1] - last[some], blocks[::-1])
                sums.append((times[-1] - reached, nodes))
        at_risk = self._nodes(times >= 0)
        self._edges += [(nodes, at_risk[reached]) for reached, nodes in sums]
        return at_risk

    def _running_sums(self, rows: Indices, entry: Indices, blocks: Indices) -> tuple[Indices, ...]:
        """Each row counts from its entry to its block's end. Returns places, and their nodes."""
        latest = np.full(len(blocks), -1)
        latest[entry] = entry
        latest = np.maximum.accumulate(latest)
        is_reached = (latest >= 0) & (blocks[latest] == blocks)
        nodes, onward = self._nodes(is_reached), is_reached[:-1] & (blocks[:-1] == blocks[1:])
        self._edges += [(rows, nodes[entry]), (nodes[:-1][onward], nodes[1:][onward])]
        return np.flatnonzero(is_reached), nodes[is_reached]


class _CoxLoss(Loss):
    """A curvature holds each row's expected events, each term's m / S², and the edges' gains.

    The only dual point is the residual r at the latest f, where −L*(−r) = L(f) + r · f. As L* is
    convex and L ≥ 0, scaling r scales that bound.
    """

    def __init__(self, y: Floats, weight: Floats, network: _Network) -> None:
        super().__init__(y, weight, weight.shape[1])
        self.network, (n_lanes, n_rows), sources = network, weight.shape, network.edges[0]
        self.event_weight = weight.take(network.events, axis=1)
        counts = self.event_weight > 0
        n_tied, tied_weight = self._over_ties(counts * 1.0), self._over_ties(self.event_weight)
        self.mean_weight = counts * tied_weight / np.maximum(n_tied, 1)
        before = counts.cumsum(axis=1) - counts
        rank = before - before[:, network.heads[network.time]]
        left_out = np.zeros(counts.shape)
        left_out[:, network.tied] = (counts * rank / np.maximum(n_tied, 1))[:, network.tied]
        #: What S would be if the tied rows were alone at risk. By Jensen, none does better.
        self.least_sum = np.where(counts, (1 - left_out) * tied_weight, 1.0)
        self.idle = ~counts * 1.0

        self.factors = np.ones((n_lanes, len(sources)))
        self.factors[:, sources < n_rows] = weight[:, sources[sources < n_rows]]
        self.factors[:, len(sources) - len(network.tied) :] = -left_out[:, network.tied]
        self.absence = (weight == 0) * _ABSENT
        self.f: Floats = np.zeros(weight.shape)
        self.nodes, self.gains = np.zeros((n_lanes, network.size)), np.zeros(self.factors.shape)
        self.observed = weight * y[0, :n_rows]
        self.curvature = np.zeros((n_lanes, n_rows + len(network.events) + len(sources)))

    def best_constant(self) -> Floats:
        return np.zeros((len(self.weight), 1))

    def value_alone(self, f: Floats) -> Floats:
        """It also sets the gains, and each term's S and unit."""
        network, nodes, gains = self.network, self.nodes, self.gains
        np.add(f, self.absence, out=nodes[:, network.rows])
        nodes[:, network.rows.stop :] = _ABSENT
        raise_peaks(*network.edges, nodes, gains)
        self.peaks = nodes[:, network.terms].copy()
        np.exp(np.maximum(gains, -300.0, out=gains), out=gains)
        gains *= self.factors
        nodes[:, network.rows], nodes[:, network.rows.stop :] = 1.0, 0.0
        flow(*network.edges, gains, nodes, False)
        self.sums = nodes[:, network.terms] + self.idle
        logs, lag = np.log(self.sums / self.least_sum), self.peaks - f.take(network.events, axis=1)
        return np.vecdot(self.mean_weight, logs) + np.vecdot(self.event_weight, lag)

    def evaluate(self, f: Floats) -> None:
        self.f, self.value = f, self.value_alone(f)
        network, nodes, (expected, bends, gains) = (
            self.network,
            self.nodes,
            self._parts(self.curvature),
        )
        nodes[:, : network.terms.start] = 0.0
        hazards = np.divide(self.mean_weight, self.sums, out=nodes[:, network.terms])
        flow(*network.edges, self.gains, nodes, True)
        expected[:], bends[:], gains[:] = nodes[:, network.rows], hazards / self.sums, self.gains
        np.subtract(self.observed, expected, out=self.residual)

    def log_hazard(self, f: Floats) -> Floats:
        self.value_alone(f)
        steps = np.add.reduceat(self.mean_weight / self.sums, self.network.heads, axis=1)
        return np.log(steps) - self.peaks[:, self.network.heads]

    def curve(self, curvature: Floats, vectors: Floats, lanes: slice = slice(None)) -> Floats:
        network, products = self.network, np.empty(vectors.shape)
        (expected, bends, gains), count = self._parts(curvature[lanes]), len(vectors)
        is_shared = len(gains) < count
        groups = simd.lane_groups(count) if is_shared else [slice(k, k + 1) for k in range(count)]
        for k, group in enumerate(groups):
            lane, nodes = 0 if is_shared else k, self.packed if is_shared else self.nodes[0]
            simd.pack(vectors[group], nodes[network.rows])
            round_trip(*network.edges, gains[lane], expected[lane], bends[lane], nodes)
            simd.unpack(nodes[network.rows], products[group])
        return products

    @cached_property
    def packed(self) -> Floats:
        return simd.packed(self.network.size, n_lanes=8)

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
        return np.add.reduceat(values, self.network.heads, axis=1).take(self.network.time, axis=1)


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
