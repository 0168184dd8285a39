"""The columns that enter the path of each half of the rows first."""

from typing import Any

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.estimators.binding import Binding
from regtune.estimators.convergence import warn_if_unconverged
from regtune.selection.curve import Support
from regtune.selection.runner import Runner
from regtune.selection.splits import Splits
from regtune.selection.validation import CrossValidation, Procedure

#: How many values of the grid are fitted before asking whether the halves have selected enough.
_STRETCH = 10


def first_to_enter(
    binding: Binding, halves: Any, strengths: Floats, units: Indices, limit: int, runner: Runner
) -> list[set[int]]:
    """For each half, the columns of the first `limit` units that its path uses.

    `units` gives each column the number of its group, or −1 if it is not to be counted.
    """
    if binding.source is not None:  # Nothing is scored, so spare the steps the other half.
        halves = ((train, train[:1]) for train, _ in halves)
    folds = binding.folds(Splits(halves, binding.rows.weight), None)
    folds.is_revisited = True
    folds.share_sums(binding.model, runner)
    procedure = Procedure(binding.model, (), 1.0, fits_whole=False, keeps_paths=True)
    loop = CrossValidation(procedure, folds, runner)
    names = () if binding.feature_names is None else binding.feature_names
    known = {name: j for j, name in enumerate(names)}
    # A coefficient grows about as (its strength at entry − the strength) × penalty / variance.
    lead_per_coef = binding.whole.mean_and_variance()[1] / binding.whole.scales(binding.model)
    if binding.model.penalty_factors is not None:
        lead_per_coef /= np.maximum(binding.model.penalty_factors, 1e-100)

    selected: list[set[int]] = [set() for _ in folds.splits.tests]
    growing = set(range(len(selected)))
    curve = None
    fits = []
    for start in range(0, len(strengths), _STRETCH):
        curve = loop.assess(strengths[start : start + _STRETCH], curve)
        for k, (supports, position) in enumerate(curve.supports):
            if growing:
                fits.append((curve.strengths[k], curve.gap[k], curve.converged[k]))
            for half in list(growing):
                columns = _positions(supports[half], position, known, len(units))
                sizes = np.abs(curve.fold_paths[half].coef[k]).max(axis=0)
                is_known = columns >= 0
                columns = columns[is_known]
                leads = sizes[sizes > 0][is_known] * lead_per_coef[columns]
                entering = columns[np.argsort(-leads, stable=True)]
                if _admit(selected[half], entering.tolist(), units, limit):
                    growing.remove(half)
        if not growing:
            break
    if fits:
        reached, gaps, converged = map(np.array, zip(*fits, strict=True))
        values = binding.grid_of(reached).values
        warn_if_unconverged(binding.model, binding.unit, values, gaps, converged)
    return selected


def _admit(selected: set[int], entering: list[int], units: Indices, limit: int) -> bool:
    """Add the columns in turn while their units are within the limit, and say if one was not.

    Equally strong columns enter between the same two values of the grid.
    """
    used = set(units[list(selected)].tolist()) - {-1}
    is_full = False
    for column in entering:
        with_it = used | {units[column]} - {-1}
        if len(with_it) > limit:
            is_full = True
        else:
            used = with_it
            selected.add(column)
    return is_full


def _positions(support: Support, k: int, known: dict[str, int], n_features: int) -> Indices:
    """Of a half's active columns among those of all the rows, or −1 for one that those lack."""
    used = support.at(k)
    if used.dtype == object and known:
        return np.array([known.get(name, -1) for name in used], dtype=np.intp)
    if used.dtype == object or support.n_features != n_features:
        raise ValueError(
            "The pipeline gives each half other columns, and no names to match them by. Give its "
            "steps a get_feature_names_out method."
        )
    return np.asarray(used)
