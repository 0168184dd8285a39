"""Whether the predictions mean what they say: in total, in their spread, and by decile."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from regtune.common.arrays import Floats, numbered
from regtune.data.rows import Data
from regtune.estimators.estimates import Estimates, Labelling
from regtune.evaluation.controls import fit_columns
from regtune.families.family import Family
from regtune.families.logistic import Logistic
from regtune.families.survival_curves import Status
from regtune.model import Model
from regtune.workflow.held_out import HeldOut, Measure
from regtune.workflow.related import clusters_of
from regtune.workflow.risks import outcomes

OBSERVED_TO_EXPECTED = "observed / expected"
SLOPE = "calibration slope"
BRIER = "Brier score"
GINI = "Gini index"
_N_GROUPS = 10
#: Of f's size. Scores that differ by less are equal, but for the rounding of an offset.
_ROUNDING = 1e-10


class Calibration(NamedTuple):
    """Each row's outcome, and what the model and the constant expected, as (rows, 2)."""

    observed: Floats
    expected: Floats
    weight: Floats
    #: The same, unless censoring hides some outcomes.
    weight_of_observed: Floats

    @staticmethod
    def of(held: HeldOut) -> "Calibration":
        weight = held.weights
        if held.risks is not None:
            weight = weight * np.isfinite(held.risks[:, 0])
            status = Status.at(np.array([held.horizon]), outcomes(held.data), weight)
            risks = np.nan_to_num(held.risks)
            return Calibration(status.has_event[:, 0], risks, weight, status.weight[:, 0])
        if "classes" in held.names:
            is_second = 1.0 * (held.actual == held.estimator.classes_[1])
            return Calibration(is_second, expit(np.hstack([held.f, held.constant])), weight, weight)
        expected = np.column_stack([held.predicted(), held.predicted(by_constant=True)])
        return Calibration(held.actual, expected, weight, weight)

    @property
    def observed_total(self) -> float:
        """Under censoring, this is Kaplan and Meier's estimate."""
        return float(self.weight_of_observed @ self.observed)

    def ratio(self) -> Measure:
        return Measure(*(self.observed_total / (self.weight @ self.expected)).tolist())

    def brier_score(self) -> Measure:
        squares = np.square(self.observed[:, None] - self.expected)
        return Measure(*(self.weight_of_observed @ squares / self.weight.sum()).tolist())


def of_the_rarer_class(held: HeldOut, ratio: Measure) -> tuple[int, Measure]:
    """From observed / expected for the second class. Twice as many rare events hardly move that."""
    comparison = Calibration.of(held)
    expected = held.average(comparison.expected[:, 0])
    if held.average(comparison.observed) <= 0.5 or expected == 1:
        return 1, ratio
    ends = np.array([ratio.model, ratio.upper, ratio.lower])
    model, lower, upper = ((1 - ends * expected) / (1 - expected)).clip(0).tolist()
    return 0, Measure(model, np.nan, lower=lower, upper=upper)


def slope(held: HeldOut) -> Measure:
    """Of the outcomes on the model's scores, in the model's own family; Cox's (1958) measure.

    Below 1 the predictions are too far apart, and above 1 too close together.
    """
    scores = held.centred_scores()
    if not np.ptp(scores) > _ROUNDING * np.abs(held.f).max():
        return Measure(np.nan, np.nan)
    family, y = _family_and_targets(held)
    offset = None if held.data.offsets is None else held.data.offsets[:, None]
    data = Data(scores[:, None], y, held.weights, offset=offset, is_one_outcome=family.couples_rows)
    model = Model(family, fit_intercept=not family.couples_rows)
    only = np.array([0])
    try:
        estimates = Estimates(model, *fit_columns(model, data.sample(), only), Labelling([SLOPE]))
        found = estimates.robust(only, clusters_of(held.data))
    except ValueError:  # The scores separate the classes, or the rows are too few.
        return Measure(np.nan, np.nan)
    lower, upper = found.interval[0].tolist()
    estimate = np.nan if np.isnan(lower) else float(found.coef[0])
    return Measure(estimate, np.nan, lower=lower, upper=upper)


def _family_and_targets(held: HeldOut) -> tuple[Family, Floats]:
    if held.data.events is not None:
        return held.estimator._family, outcomes(held.data)
    if "classes" in held.names:
        return Logistic(), 2 * Calibration.of(held).observed[:, None] - 1
    return held.estimator._family, held.data.y[:, None]


def exposures(held: HeldOut) -> Floats:
    """What a count or an amount is in proportion to; 1 where there is no such thing."""
    multiplies = "amounts" in held.names and (held.is_logarithm or held.estimator._family.ratio)
    offsets = held.data.offsets
    return np.exp(offsets) if multiplies and offsets is not None else np.ones(len(held.f))


def gini_indices(held: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    """Twice the area between the diagonal and the ordered Lorenz curve, as `ranked` gives it.

    That curve is the share of the outcomes against that of the exposure, from the lowest
    predicted rate up (Frees, Meyers and Cummings, 2011).
    """
    exposure = held.weights * exposures(held)
    amount = held.weights * held.actual
    scores = np.round(held.centred_scores() / (_ROUNDING * np.abs(held.f).max() or 1.0))

    def index(rows: np.ndarray) -> list[float]:
        ties = numbered(scores[rows])
        widths, rises = (
            np.bincount(ties, each[rows]) / each[rows].sum() for each in (exposure, amount)
        )
        gini = 1 - widths @ (2 * np.cumsum(rises) - rises)
        return [gini, 0.0]

    return held.ranked(index)


def deciles(held: HeldOut) -> dict[str, Any]:
    """The totals of ten groups of about equal weight or exposure, from the lowest rate up."""
    exposure = exposures(held)
    whole = Calibration.of(held)
    if not whole.weight.any():
        raise ValueError("no held-out row has a risk, since each stratum lies within one fold")
    rows = []
    for is_own in _groups(whole.expected[:, 0] / exposure, whole.weight * exposure):
        own = Calibration.of(held.weighing(is_own))
        expected = own.weight @ own.expected[:, 0]
        rows.append((is_own.sum(), own.weight @ exposure, own.observed_total, expected))
    counts, sizes, actual, expected = map(np.array, zip(*rows, strict=True))
    return {
        "decile": np.arange(1, len(rows) + 1),
        "rows": counts,
        "exposure": sizes,
        "actual": actual,
        "expected": expected,
        "ratio": np.divide(actual, expected, out=np.full(len(rows), np.nan), where=expected > 0),
    }


def _groups(rates: Floats, weight: Floats) -> Iterator[np.ndarray]:
    shares = np.arange(1, _N_GROUPS) / _N_GROUPS
    edges = np.quantile(rates, shares, weights=weight, method="inverted_cdf")
    groups = np.where(weight > 0, np.searchsorted(edges, rates), -1)
    return (groups == group for group in np.unique(groups[groups >= 0]))
