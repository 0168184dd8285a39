"""Who is at risk at each event time, as a network of additions that sums over those rows.

The columns of y are event, stop, start and stratum. A row is at risk in (start, stop].
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.kernels.networks import Edges

EVENT, STOP, START, STRATUM = range(4)
#: A block of event times has 2⁴, about the logarithm of their number.
_BLOCK_BITS = 4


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
    return EventTimes(
        times=times[::-1][keys % span],
        strata=keys // span,
        first=np.searchsorted(keys, latest),
        end=np.searchsorted(keys, earliest),
    )


class _Placed(NamedTuple):
    """Some places in time, and a node for each."""

    places: Indices
    nodes: Indices


class RiskSets:
    """Edges from the rows, which are the first nodes, to the terms, which are the last.

    Rows at risk from the beginning share one running sum for each stratum. Any other run of times
    is cut where its ends first differ in binary. Both halves then reach the edge of a block of 2ᵏ
    times, so they can share that block's running sums. Each k costs a pass over the times, so k is
    small, and the whole blocks within a long run are covered in the same way, as one time each.
    """

    def __init__(self, y: Floats, is_efron: bool) -> None:
        _, strata, first, end = event_times(y)
        self.size = len(y)
        self.n_times = len(strata)
        self._edges: list[tuple[Indices, Indices]] = []
        events = np.flatnonzero(y[:, EVENT])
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
        self.rows = slice(len(y))
        self.terms = slice(self.size - len(events), None)
        sources, targets = (np.concatenate(ends) for ends in zip(*self._edges, strict=True))
        self.sources = sources
        self.edges = Edges(sources.astype(np.uint32), targets.astype(np.uint32))

    def _nodes(self, wanted: Mask) -> Indices:
        """The numbers of new nodes, where they are wanted."""
        numbers = self.size - 1 + wanted.cumsum()
        self.size += int(wanted.sum())
        return numbers

    def _risk_sets(self, strata: Indices, first: Indices, last: Indices) -> Indices:
        """The node of each event time."""
        times = np.arange(self.n_times)
        rows = np.flatnonzero(first <= last)
        stays = np.diff(strata, append=-1)[last[rows]] != 0
        sums = [self._running_sums(rows[stays], first[rows[stays]], strata)]
        if stays.all():
            return sums[0].nodes
        rows = rows[~stays]
        sums += self._halves(rows, first[rows], last[rows], self.n_times, _BLOCK_BITS)
        after = (first[rows] >> _BLOCK_BITS) + 1
        before = (last[rows] >> _BLOCK_BITS) - 1
        if (is_long := after <= before).any():
            blocks = times >> _BLOCK_BITS
            middles = self._halves(rows[is_long], after[is_long], before[is_long], blocks[-1] + 1)
            sums.append(_Placed(times, self._add_up(middles, blocks[-1] + 1)[blocks]))
        return self._add_up(sums, self.n_times)

    def _halves(
        self, rows: Indices, first: Indices, last: Indices, count: int, most_bits: int = 63
    ) -> list[_Placed]:
        """The two ends of each run among `count` places, as far as the edges of their blocks."""
        levels = np.minimum(np.frexp(first ^ last)[1] - 1, most_bits)
        sums = []
        for level in np.unique(levels):
            some = levels == level
            blocks = np.arange(count) >> max(level, 0)
            sums.append(self._running_sums(rows[some], first[some], blocks))
            if level >= 0:  # The other half, with the order of the places reversed.
                places, nodes = self._running_sums(rows[some], count - 1 - last[some], blocks[::-1])
                sums.append(_Placed(count - 1 - places, nodes))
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
        nodes = self._nodes(is_reached)
        onward = is_reached[:-1] & (blocks[:-1] == blocks[1:])
        self._edges += [(rows, nodes[entry]), (nodes[:-1][onward], nodes[1:][onward])]
        return _Placed(np.flatnonzero(is_reached), nodes[is_reached])
