"""The survival curves of held-out rows, and their risk of an event by a stated time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.families.risk_sets import STOP, STRATUM
from regtune.families.survival_curves import Cohort, kaplan_meier
from regtune.tables import Dataset
from regtune.workflow.display import number
from regtune.workflow.held_out import HeldOut

_RISK_GROUPS = ("lowest third", "middle third", "highest third")
#: The mean curves are of so many rows, at so many times, up to this quantile of the follow-up.
_DRAWN_ROWS = 6_000
_DRAWN_TIMES = 60
_LAST_DRAWN = 0.95


def outcomes(data: Dataset, labels: np.ndarray | None = None) -> Floats:
    """Return the y of Cox's family. A stratum is its place among `labels`, or else its own."""
    strata: np.ndarray = np.zeros(len(data.y))
    if data.strata is not None:
        strata = np.searchsorted(np.unique(data.strata) if labels is None else labels, data.strata)
    return np.column_stack([np.asarray(data.events), data.y, np.full(len(strata), -np.inf), strata])


def check_horizon(horizon: float | None, data: Dataset, rows: str) -> None:
    if horizon is not None and not 0 < horizon <= data.y.max():
        raise ValueError(
            f"--horizon must be above 0 and within the follow-up, which in {rows} ends at "
            f"{number(data.y.max())}; got {number(horizon)}"
        )


def with_risks(held: HeldOut, horizon: float | None) -> HeldOut:
    """By default at the median follow-up, rounded down, when half the rows are still observed."""
    if horizon is None:
        times = held.data.y
        median = np.median(times[times > 0]) if times.any() else 1.0
        unit = 10.0 ** np.floor(np.log10(median))
        horizon = float(f"{np.floor(median / unit) * unit:.1g}")
    risks = 1 - _survival(held, np.arange(len(held.f)), np.array([horizon]))[:, :, 0]
    return replace(held, horizon=horizon, risks=risks)


def _survival(held: HeldOut, rows: Indices, times: Floats) -> Floats:
    """(rows, the model and the constant, times)

    In cross-validation, the other folds give a fold's baseline hazard. Each has a fit of its own,
    whose f has an arbitrary level, so f is first centred.
    """
    if (training := held.training) is not None:
        labels = None
        if held.data.strata is not None:
            labels = np.union1d(held.data.strata, np.asarray(training.data.strata))
        cohort = Cohort(outcomes(training.data, labels), training.weights, _both(training))
        return cohort.survival(_both(held)[rows], outcomes(held.data, labels)[rows, STRATUM], times)

    y = outcomes(held.data)
    offsets = 0.0 if held.data.offsets is None else held.data.offsets[:, None]
    f = np.column_stack([held.centred_scores(), np.zeros(len(y))]) + offsets
    curves = np.empty((len(rows), 2, len(times)))
    for is_own in held.each_fold():
        own = rows[is_own[rows]]
        others = Cohort(y, held.weights * ~is_own, f)
        curves[is_own[rows]] = others.survival(f[own], y[own, STRATUM], times)
    return curves


def _both(held: HeldOut) -> Floats:
    return np.hstack([held.f, held.constant])


class RiskGroups(NamedTuple):
    """The curves are (groups, times)."""

    times: Floats
    predicted: Floats
    observed: Floats
    labels: list[str]


def risk_groups(held: HeldOut) -> RiskGroups:
    """The mean predicted curve of each third of the risks, and its Kaplan-Meier curve."""
    assert held.risks is not None
    risks = held.risks[:, 0]
    rows = np.flatnonzero(np.isfinite(risks) & (held.weights > 0))
    y = outcomes(held.data)
    end = max(np.quantile(y[rows, STOP], _LAST_DRAWN), held.horizon or 0.0)
    times = np.linspace(0, end, _DRAWN_TIMES)
    thirds = np.searchsorted(np.quantile(risks[rows], [1 / 3, 2 / 3]), risks)
    drawn = rows[:: 1 + len(rows) // _DRAWN_ROWS]
    curves = _survival(held, drawn, times)[:, 0]
    predicted = []
    observed = []
    present = np.unique(thirds[drawn])
    for third in present:
        is_own = thirds[drawn] == third
        predicted.append(np.average(curves[is_own], axis=0, weights=held.weights[drawn[is_own]]))
        own = rows[thirds[rows] == third]
        seen = kaplan_meier(y[own], held.weights[own]).at(times)
        observed.append(np.where(times <= y[own, STOP].max(), seen, np.nan))
    labels = [_RISK_GROUPS[third] for third in present]
    return RiskGroups(times, np.array(predicted), np.array(observed), labels)
