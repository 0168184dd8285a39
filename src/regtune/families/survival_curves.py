"""Survival curves, and the Brier score of a predicted risk where some times are censored.

Every row is at risk from the beginning.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, quotient
from regtune.families.risk_sets import EVENT, START, STOP, STRATUM

#: The integrated Brier score is the mean over the times at these quantiles of the follow-up.
_JUDGED_QUANTILES = np.linspace(0.1, 0.9, 9)


class StepFunction(NamedTuple):
    """It starts at `values[0]`, and takes the next value at each of `times`."""

    times: Floats
    values: Floats

    def at(self, times: Floats) -> Floats:
        return self.values[np.searchsorted(self.times, times, side="right")]

    def just_before(self, times: Floats) -> Floats:
        return self.values[np.searchsorted(self.times, times, side="left")]


def kaplan_meier(y: Floats, weight: Floats, of_censoring: bool = False) -> StepFunction:
    """The share that survives, or that stays uncensored. At a tie, events come before censoring.

    >>> kaplan_meier(np.array([[1, 2.0], [0, 3.0], [1, 4.0], [1, 5.0]]), np.ones(4)).values.tolist()
    [1.0, 0.75, 0.75, 0.375, 0.0]
    """
    times, place = np.unique(y[:, STOP], return_inverse=True)
    events = np.bincount(place, weight * y[:, EVENT])
    ending = np.bincount(place, weight)
    at_risk = np.cumsum(ending[::-1])[::-1]
    if of_censoring:
        at_risk = at_risk - events
        events = ending - events
    hazard = quotient(events, at_risk)
    return StepFunction(times, np.cumprod(np.append(1.0, 1 - hazard.clip(0, 1))))


class Cohort(NamedTuple):
    """Rows whose outcomes are known, with their f as (rows, models)."""

    y: Floats
    weight: Floats
    f: Floats

    def survival(self, f: Floats, strata: Floats, times: Floats) -> Floats:
        """Of other rows, as (rows, models, times), by Breslow's baseline hazard of these.

        It is NaN in a stratum that these lack.
        """
        log_hazard = np.full((*f.shape, len(times)), np.nan)
        for stratum in np.intersect1d(strata, self.y[self.weight > 0, STRATUM]):
            own = (self.y[:, STRATUM] == stratum) & (self.weight > 0)
            baseline = _log_baseline(self.y[own], self.weight[own], self.f[own], times)
            log_hazard[strata == stratum] = f[strata == stratum, :, None] + baseline.T
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(log_hazard))


def _log_baseline(y: Floats, weight: Floats, f: Floats, times: Floats) -> Floats:
    """The logarithm of the cumulative hazard at f = 0, as (times, models).

    Without late entry one running sum gives the risk sets, in half the time of `Cox.log_hazard`.
    """
    order = np.argsort(y[:, STOP])
    stop = y[order, STOP]
    log_weight = np.log(weight[order])[:, None]
    at_risk = np.logaddexp.accumulate((f[order] + log_weight)[::-1])[::-1]
    events = np.flatnonzero(y[order, EVENT])
    steps = log_weight[events] - at_risk[np.searchsorted(stop, stop[events])]
    totals = np.logaddexp.accumulate(np.vstack([np.full(f.shape[1], -np.inf), steps]))
    return StepFunction(stop[events], totals).at(times)


class Status(NamedTuple):
    """Who has had the event by each time, as (rows, times).

    A row that was censored earlier has no weight, and those like it that were not stand in for it:
    the inverse probability of censoring weights of Graf and others (1999).
    """

    has_event: Floats
    weight: Floats

    @staticmethod
    def at(times: Floats, y: Floats, weight: Floats) -> "Status":
        uncensored = kaplan_meier(y, weight, of_censoring=True)
        stop = y[:, [STOP]]
        has_event = y[:, [EVENT]] * (stop <= times)
        chance = uncensored.just_before(np.minimum(stop, times))
        is_known = (has_event > 0) | (stop >= times)
        factor = quotient(is_known, chance)
        return Status(has_event, weight[:, None] * factor)


def added_brier_score(y: Floats, weight: Floats, before: Floats, f: Floats) -> Floats:
    """The integrated Brier score, summed over the rows that `weight` adds to those of `before`.

    Those of `before` give the baseline hazard. `f` is (rows, models).
    """
    if np.isfinite(y[:, START]).any():
        raise ValueError("The Brier score needs rows that are followed from time 0, with no start.")
    times = np.quantile(y[:, STOP], _JUDGED_QUANTILES, weights=weight, method="inverted_cdf")
    is_new = weight > before
    has_event, known = (each[is_new, None] for each in Status.at(times, y, weight))
    risk = 1 - Cohort(y, before, f).survival(f[is_new], y[is_new, STRATUM], times)
    return np.nansum(known * np.square(has_event - risk), axis=0).mean(axis=1)
