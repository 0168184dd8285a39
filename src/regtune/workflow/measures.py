"""How good the held-out predictions are, in the terms of their field, and how sure that is."""

import numpy as np
from scipy import special

from regtune.common.arrays import numbered
from regtune.common.wording import quoted
from regtune.families.cox import concordance
from regtune.selection.metrics import BINARY_METRICS
from regtune.selection.rules import mean_and_se
from regtune.workflow import calibration
from regtune.workflow.calibration import BRIER, GINI, OBSERVED_TO_EXPECTED, SLOPE, Calibration
from regtune.workflow.held_out import HeldOut, Measure
from regtune.workflow.recipe import CONCORDANCE
from regtune.workflow.related import clusters_of
from regtune.workflow.risks import outcomes

COVERED = "rows at or below"
#: Of the target's spread. A quantile of counts lies on one of them, to the solver's precision.
_TIE = 1e-4
_MOST_CLASSES = 20
#: The jackknife leaves out between so many blocks in turn. Each costs a pass over the predictions,
#: so beyond so many of those, where the intervals are short anyway, it takes fewer.
_BLOCKS = (5, 20)
_CHEAP_PREDICTIONS = 5_000
_LEVEL = 0.95
_MAY_BE_NEGATIVE = ("R²", GINI)


def measures_of(held: HeldOut) -> dict[str, Measure]:
    """Those that are defined on these rows, with their intervals."""
    found = _estimates(held)
    replicates = [_estimates(held.weighing(~block)) for block in _blocks(held)]
    for name, measure in found.items():
        values = [each[name].model for each in replicates if name in each]
        found[name] = _with_interval(measure, values, name in _MAY_BE_NEGATIVE)
    if OBSERVED_TO_EXPECTED in found and np.isfinite((slope := calibration.slope(held)).model):
        found[SLOPE] = slope
    return found


@np.errstate(all="ignore")
def _estimates(held: HeldOut) -> dict[str, Measure]:
    found = {k: v for name in held.names for k, v in _MEASURES[name](held).items()}
    return {name: measure for name, measure in found.items() if np.isfinite(measure.model)}


def _blocks(held: HeldOut) -> list[np.ndarray]:
    """Random ones, of whole groups or periods."""
    clusters = clusters_of(held.data)
    rows = np.flatnonzero(held.weights)
    units = np.arange(len(rows)) if clusters is None else numbered(clusters[rows])
    n_units = units.max() + 1
    fewest, most = _BLOCKS
    affordable = most * np.sqrt(_CHEAP_PREDICTIONS / held.f.size)
    count = min(int(np.clip(affordable, fewest, most)), n_units)
    block = np.full(len(held.f), -1)
    block[rows] = np.random.default_rng(0).permutation(n_units)[units] % count
    return [block == k for k in range(count if count > 1 else 0)]


def _with_interval(measure: Measure, replicates: list[float], may_be_negative: bool) -> Measure:
    """Kott's delete-a-group jackknife, on the log of the distance from 0, or a share's from 1.

    A perfect score has no interval, since nothing shows how near it was to a miss.
    """
    count = len(replicates)
    distance = 1 - measure.model if measure.is_share else measure.model
    if count < 2 or distance <= 0 or not np.ptp(replicates):
        return measure
    se = np.sqrt((count - 1) * np.var(replicates))
    with np.errstate(over="ignore"):
        factor = float(np.exp(special.stdtrit(count - 1, (1 + _LEVEL) / 2) * se / distance))
    if not measure.is_share:
        return measure._replace(lower=distance / factor, upper=distance * factor)
    lower = max(1 - distance * factor, -np.inf if may_be_negative else 0.0)
    return measure._replace(lower=lower, upper=1 - distance / factor)


def gain_in_ranking(held: HeldOut) -> tuple[float, float]:
    """Return the gain on the constant in AUC or concordance, and its standard error."""
    scores, weights = _areas(held) if "classes" in held.names else _concordances(held)
    if not len(scores):
        return np.nan, np.nan
    gain, se = mean_and_se(scores[:, 0] - scores[:, 1], weights, 0.0)
    return float(gain), float(se)


def plain_error(held: HeldOut) -> Measure:
    """The mean absolute error, or the share of wrong classes."""
    y = held.actual
    if "classes" in held.names:
        return held.scored(lambda p: held.average(p != y), True)
    return held.scored(lambda p: held.average(np.abs(y - p)))


def _errors(held: HeldOut) -> dict[str, Measure]:
    y = held.actual
    variance = held.average((y - held.average(y)) ** 2) or np.nan
    return {
        "RMSE": held.scored(lambda p: held.average((y - p) ** 2) ** 0.5),
        "MAE": plain_error(held),
        "R²": held.scored(lambda p: 1 - held.average((y - p) ** 2) / variance, True),
    }


def _classes(held: HeldOut) -> dict[str, Measure]:
    y = held.actual
    weights = held.weights
    classes = held.estimator.classes_.tolist()
    by_class = (y == label for label in classes)
    members = {k: rows for k, rows in enumerate(by_class) if weights[rows].any()}
    found = {"accuracy": held.scored(lambda p: held.average(p == y), True)}
    found["AUC"] = _mean_of(*_areas(held))
    for k in sorted(sorted(members, key=lambda k: -weights[members[k]].sum())[:_MOST_CLASSES]):

        def recall(predicted: np.ndarray, rows: np.ndarray = members[k]) -> float:
            return float(np.average(predicted[rows] == y[rows], weights=weights[rows]))

        found[f"recall of {quoted(classes[k])}"] = held.scored(recall, True)
    return found


def _areas(held: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    """Under the ROC curve; beyond two classes, the mean for each against the rest."""
    classes = held.estimator.classes_
    f = np.stack([held.f, held.constant], axis=1)
    # A score then means something only beside the other classes' scores.
    if len(classes) > 2 and hasattr(held.estimator, "predict_proba"):
        f = f - np.logaddexp.reduce(f, axis=2, keepdims=True)

    def mean_area(rows: np.ndarray) -> list[float]:
        y = held.actual[rows]
        own = f[rows]
        weights = held.weights[rows]
        members = (y == label for label in classes[-f.shape[2] :].tolist())
        areas = [
            BINARY_METRICS["roc_auc"].of(is_member, own[:, :, [k]], weights)[:, 0]
            for k, is_member in enumerate(members)
            if weights[is_member].any() and weights[~is_member].any()
        ]
        return np.mean(areas, axis=0).tolist() if areas else [np.nan, np.nan]

    return held.ranked(mean_area)


def _coverage(held: HeldOut) -> dict[str, Measure]:
    y = held.actual
    rounding = _TIE * held.average(np.abs(y - np.median(y)))
    return {COVERED: held.scored(lambda p: held.average(y <= p + rounding), True)}


def _concordance(held: HeldOut) -> dict[str, Measure]:
    return {CONCORDANCE: _mean_of(*_concordances(held))}


def _concordances(held: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    y = outcomes(held.data)

    def index(rows: np.ndarray) -> list[float]:
        scores = held.f[rows, 0], held.constant[rows, 0]
        return [concordance(y[rows], held.weights[rows], f) for f in scores]

    return held.ranked(index)


def _risks(held: HeldOut) -> dict[str, Measure]:
    comparison = Calibration.of(held)
    return {BRIER: comparison.brier_score(), OBSERVED_TO_EXPECTED: comparison.ratio()}


def _amounts(held: HeldOut) -> dict[str, Measure]:
    gini = _mean_of(*calibration.gini_indices(held))
    return {GINI: gini, OBSERVED_TO_EXPECTED: Calibration.of(held).ratio()}


def _mean_of(scores: np.ndarray, weights: np.ndarray) -> Measure:
    model, constant = (weights @ scores / weights.sum()).tolist()
    return Measure(model, constant, True)


_MEASURES = {
    "errors": _errors,
    "classes": _classes,
    "coverage": _coverage,
    "concordance": _concordance,
    "risks": _risks,
    "amounts": _amounts,
}
