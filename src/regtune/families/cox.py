"""Cox's negative log partial likelihood, less the least value that it could have.

The columns of y are event, stop, start and stratum. A row is at risk in (start, stop]. Each event
has a *term* m log S, where S is the sum of w exp f over the rows at risk. Among d tied events, m is
their mean weight, and under Efron's rule the k-th leaves k / d of their own sum out of S.

The sums are made by a network of additions, in units of the greatest exp f or, where f ranges too
widely for that, of each node's own. Nothing overflows, and a row that stops being at risk is never
subtracted, so no spread of f costs any digits.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats, Indices, Mask, as_argument, numbered
from regtune.families.family import Evaluation, Family, Loss
from regtune.families.hessian import Hessian
from regtune.families.risk_sets import EVENT, RiskSets, event_times
from regtune.kernels import simd
from regtune.kernels.compiler import kernel
from regtune.kernels.networks import hessian_products, propagate, propagate_maxima

#: The f of a row without weight, below any other.
_ABSENT = -1e300
#: A term this far below its node's greatest counts as this far, so that products do not underflow.
_LEAST_EXPONENT = -300.0
#: Rows × values of the grid that are evaluated together, so as to stay near the cache.
_CACHED_ENTRIES = 2**15


@dataclass(frozen=True)
class Cox(Family):
    is_efron: bool = True

    default_scoring = "neg_partial_likelihood_deviance"
    has_asymptote = True
    couples_rows = True
    ratio = "hazard ratio"

    def loss(self, y: Floats, weight: Floats) -> "_CoxLoss":
        """All lanes have the targets of the first."""
        return _CoxLoss(self, y, weight, RiskSets(y[0].reshape(4, -1).T, self.is_efron))

    def null_curvature(self, y: Floats, weight: Floats) -> float:
        return float(weight @ y[:, EVENT] / weight.sum())

    def total_deviance(self, y: Floats, weight: Floats, f: Floats) -> Floats:
        loss = self.loss(y.T.reshape(1, -1), weight[None])
        return self.deviance_per_loss * np.concatenate([loss.sum_up(at).value for at in _few(f)])

    def added_deviance(self, y: Floats, weight: Floats, before: Floats, f: Floats) -> Floats:
        loss = self.loss(y.T.reshape(1, -1), weight[None])
        without = _CoxLoss(self, loss.y, before[None], loss.network)
        added = [loss.sum_up(at).value - without.sum_up(at).value for at in _few(f)]
        return self.deviance_per_loss * np.concatenate(added)

    def rankings(self) -> Mapping[str, Callable[[Floats, Floats, Floats], float]]:
        return {"concordance": concordance}

    def log_hazard(self, y: Floats, weight: Floats, f: Floats) -> Floats:
        """The steps of the cumulative hazard at f = 0, as (grid, `event_times`)."""
        loss = self.loss(y.T.reshape(1, -1), weight[None])
        return np.vstack([loss.log_hazard(at) for at in _few(f)])


def _few(f: Floats) -> Iterator[Floats]:
    """From (rows, grid, 1) to (rows, lanes), in pieces that stay near the cache."""
    count = max(_CACHED_ENTRIES // len(f), 8)
    return (f[:, k : k + count, 0] for k in range(0, f.shape[1], count))


@dataclass(frozen=True, eq=False)
class _CoxHessian(Hessian):
    """diag(expected) − Fᵀ diag(m / S²) F, where the network F takes a vector to the terms' sums.

    Its `entries` are each row's expected events, each term's m / S², and the factors of F's edges.
    """

    is_by_row = False

    network: RiskSets

    @property
    def size(self) -> int:
        return self.network.rows.stop

    @property
    def expected(self) -> Floats:
        return self.entries[:, self.network.rows]

    @property
    def by_term(self) -> Floats:
        return self.entries[:, self.network.rows.stop :][:, : len(self.network.events)]

    @property
    def factors(self) -> Floats:
        return self.entries[:, self.network.rows.stop + len(self.network.events) :]

    def diagonal(self) -> Floats:
        return self.expected

    def times(self, vectors: Floats) -> Floats:
        if len(self.entries) == 1:
            return self._times_many(vectors)
        network = self.network
        factors = as_argument(self.factors.T)
        nodes = _forward(network, vectors.T, factors)
        nodes[network.terms] *= self.by_term.T
        nodes[: network.terms.start] = 0.0
        propagate(network.edges, factors, nodes, True)
        return as_argument(self.expected * vectors - nodes[network.rows].T)

    def quadratic_form(self, vectors: Floats) -> Floats:
        sums = _forward(self.network, vectors.T, self.factors.T)[self.network.terms]
        return np.vecdot(self.expected * vectors, vectors) - _totals(self.by_term.T * sums * sums)

    def _times_many(self, vectors: Floats) -> Floats:
        network = self.network
        factors = as_argument(self.factors[0])
        expected = as_argument(self.expected[0])
        by_term = as_argument(self.by_term[0])
        products = np.empty(vectors.shape)
        for group in simd.lane_groups(len(vectors)):
            nodes = simd.packed(network.size, len(vectors[group]))
            simd.pack(vectors[group], nodes[network.rows])
            hessian_products(network.edges, factors, expected, by_term, nodes)
            simd.unpack(nodes[network.rows], products[group])
        return products


class _Sums(NamedTuple):
    value: Floats
    #: For each term, an f that is no less than any at risk, and S in units of its exponential.
    maxima: Floats
    sums: Floats


class _CoxLoss(Loss):
    """The conjugate has no closed form, so the only dual point is θ = −∇L(f) at an evaluated f.

    There L*(−θ) = −L(f) − θ · f. As L* is convex and L ≥ 0, scaling θ scales a bound on it.
    Within, the lanes are the last axis.
    """

    def __init__(self, family: Family, y: Floats, weight: Floats, network: RiskSets) -> None:
        super().__init__(family, y, weight)
        self.network = network
        n_lanes, n_rows = weight.shape
        self.observed = weight * y[0, :n_rows]
        weight = np.ascontiguousarray(weight.T)
        self.absence = (weight == 0) * _ABSENT

        self.event_weight = weight[network.events]
        counts = self.event_weight > 0
        n_tied = np.maximum(self._over_ties(counts * 1.0), 1)
        tied_weight = self._over_ties(self.event_weight)
        self.mean_weight = counts * tied_weight / n_tied
        before = counts.cumsum(axis=0) - counts
        rank = before - before[network.heads[network.time]]
        left_out = np.zeros(counts.shape)
        left_out[network.tied] = (counts * rank / n_tied)[network.tied]
        #: What S would be if the tied rows were alone at risk. By Jensen, none does better.
        self.least_sum = np.where(counts, (1 - left_out) * tied_weight, 1.0)
        #: Added to S, so that the term of an event without weight is finite.
        self.padding = ~counts * 1.0

        sources = network.edges.sources
        self.edge_weight = np.ones((len(sources), n_lanes))
        self.edge_weight[sources < n_rows] = weight[sources[sources < n_rows]]
        self.edge_weight[len(sources) - len(network.tied) :] = -left_out[network.tied]

    def lanes(self, lanes: Any) -> Loss:
        return _CoxLoss(self.family, self.y[lanes], self.weight[lanes], self.network)

    def best_constant(self) -> Floats:
        return np.zeros((len(self.weight), 1))

    def evaluate(self, point: Evaluation, lanes: Mask) -> None:
        network = self.network
        hessian = point.hessian
        assert isinstance(hessian, _CoxHessian)
        value, _, sums = self.sum_up(point.f.T, hessian.factors.T)
        nodes = np.zeros((network.size, len(point.f)))
        hazards = np.divide(self.mean_weight, sums, out=nodes[network.terms])
        propagate(network.edges, hessian.factors.T, nodes, True)
        hessian.expected.T[:] = nodes[network.rows]
        hessian.by_term.T[:] = hazards / sums
        point.value[:] = value
        np.subtract(hessian.expected, self.observed, out=point.gradient)

    def new_hessian(self) -> Hessian:
        size = self.weight.shape[1] + len(self.network.events) + len(self.edge_weight)
        return _CoxHessian(np.zeros((size, len(self.weight))).T, self.total_weight, self.network)

    def scores(self, point: Evaluation, vectors: Floats) -> Floats:
        """Minus the score residuals of Lin and Wei: a row's martingale, times its distance from
        the mean of those at risk. The Hessian's product is the part of the expected events."""
        network = self.network
        hessian = point.hessian
        assert isinstance(hessian, _CoxHessian)
        factors = np.repeat(hessian.factors.T, len(vectors), axis=1)
        sums = _forward(network, 1.0, factors)[network.terms] + self.padding
        means = _forward(network, vectors.T, factors)[network.terms] / sums
        counts = self.event_weight > 0
        tied_means = self._over_ties(counts * means) / np.maximum(self._over_ties(counts * 1.0), 1)
        scores = hessian.times(vectors)
        scores[:, network.events] -= (
            self.event_weight * (vectors.T[network.events] - tied_means)
        ).T
        return scores

    def predict_dual(self, point: Evaluation, hessian: Hessian, change: Floats) -> Floats:
        return -point.gradient  # `project` would discard a better guess.

    def conjugate(self, dual: Floats, scale: Floats, point: Evaluation, lanes: Mask) -> Floats:
        return -scale * (point.value + np.vecdot(dual, point.f))

    def project(self, dual: Floats, point: Evaluation) -> None:
        np.negative(point.gradient, out=dual)

    def dual_metric(self, dual: Floats) -> Hessian:
        return self.new_hessian()  # θ may not move at all.

    def sum_up(self, f: Floats, factors: Floats | None = None) -> _Sums:
        """At the (rows, lanes) f, leaving the edges' `factors`. A loss of one lane takes any."""
        network = self.network
        if factors is None:
            factors = np.empty((len(self.edge_weight), f.shape[1]))
        nodes = np.empty((network.size, f.shape[1]))
        maxima = f.max()
        if routes.RISK_RANGE.admits(maxima - f.min()):
            np.subtract(f, maxima, out=nodes[network.rows])
            np.exp(nodes[network.rows], out=nodes[network.rows])
            nodes[network.rows.stop :] = 1.0
            nodes.take(network.sources, axis=0, out=factors, mode="clip")
        else:
            np.add(f, self.absence, out=nodes[network.rows])
            nodes[network.rows.stop :] = _ABSENT
            propagate_maxima(network.edges, nodes, factors)
            maxima = nodes[network.terms].copy()
            np.maximum(factors, _LEAST_EXPONENT, out=factors)
            np.exp(factors, out=factors)
        factors *= self.edge_weight
        sums = _forward(network, 1.0, factors, nodes)[network.terms] + self.padding
        logs = np.log(sums / self.least_sum)
        value = _totals(self.mean_weight * logs + self.event_weight * (maxima - f[network.events]))
        return _Sums(value, np.broadcast_to(maxima, sums.shape), sums)

    def log_hazard(self, f: Floats) -> Floats:
        _, maxima, sums = self.sum_up(f)
        heads = self.network.heads
        return (np.log(np.add.reduceat(self.mean_weight / sums, heads)) - maxima[heads]).T

    def _over_ties(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.network.heads)[self.network.time]


def _forward(
    network: RiskSets, rows: Floats | float, factors: Floats, nodes: Floats | None = None
) -> Floats:
    """Every node's sum of a value for each row."""
    if nodes is None:
        nodes = np.empty((network.size, factors.shape[1]))
    nodes[network.rows] = rows
    nodes[network.rows.stop :] = 0.0
    propagate(network.edges, factors, nodes, False)
    return nodes


def _totals(values: Floats) -> Floats:
    """Down the first axis, along which `sum` is slow if the second is short."""
    return np.ones(len(values)) @ values


def concordance(y: Floats, weight: Floats, f: Floats) -> float:
    """Of the pairs of an event and a row that outlasts it, the share where the event has the
    greater f, with half for a tie. A pair weighs the product of its weights. NaN if there is none.
    """
    _, _, first, end = event_times(y)
    events = np.flatnonzero(y[:, EVENT] * weight)
    enter = first + (y[:, EVENT] > 0)
    rivals = np.flatnonzero((enter < end) & (weight > 0))
    entered, left = (np.sort(t[rivals]).searchsorted(first[events], "right") for t in (enter, end))
    if not len(events := events[entered > left]):
        return np.nan
    # Going through the event times, rivals enter and leave before the events are compared.
    order = np.argsort(np.concatenate([enter[rivals], end[rivals], first[events]]), kind="stable")
    rows = np.concatenate([rivals, rivals, events])[order]
    change = np.repeat([1.0, -1.0, 0.0], [len(rivals), len(rivals), len(events)])[order]
    ranks = numbered(f) + 1
    counts = np.zeros((len(rows), 2))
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
