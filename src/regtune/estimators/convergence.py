"""The warnings that a call gives when some of its fits miss `tol`, or have no optimum."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from regtune.common.arrays import Floats, Mask
from regtune.common.notices import warn
from regtune.estimators.units import Unit
from regtune.model import Model
from regtune.selection.folds import solvers_for
from regtune.solvers.control import halting


def warn_if_unconverged(
    model: Model, unit: Unit, values: Floats, gap: Floats, converged: Mask
) -> None:
    """`gap` and `converged` hold the worst case at each of the grid's `values`."""
    if converged.all():
        return
    missed = values[~converged]
    where = f"{unit.name} = {missed[0]:.4g}"
    if len(missed) > 1:
        where = f"{len(missed)} values of {unit.name} from {missed[0]:.4g} to {missed[-1]:.4g}"
    worst = worst_gap(gap[~converged])
    stronger = f"{'lower' if unit.is_inverse else 'raise'} {unit.name}"
    advice = f"Add a penalty ({stronger})"
    if not np.isnan(worst):
        problem = f"The duality gap reached is {worst:.1e}, and tol is {model.tol:g}."
        advice = ("Try" if model.standardize else "Try standardize=True, or") + f" {stronger}"
    elif model.family.is_quadratic:
        problem = "It stopped short of the least squared error: columns may be nearly dependent."
    else:
        problem = (
            "The likely cause is separation: where some outcomes are perfectly separable by the "
            "columns, an unpenalized fit has no finite optimum, and its coefficients are arbitrary."
        )
    warn(
        f"The fit did not converge at {where}. {problem} {advice}; "
        f"or raise max_iter (now {model.max_iter}) or tol.",
        ConvergenceWarning,
    )


def warn_if_separated(model: Model, rows: Any) -> None:
    """No strength helps where the unpenalized columns alone leave the loss without a minimum.

    The gap does not show it, since the objective does come close to its infimum.
    """
    factors = model.penalty_factors
    if factors is None or factors.all() or not model.family.has_asymptote:
        return
    only_free = replace(model, penalty_factors=np.where(factors == 0, 0.0, np.inf), groups=None)
    with halting() as halt:
        fit = solvers_for(rows).solve_path(only_free, rows, np.zeros(1), halt)
    if not fit.converged.all():
        warn(
            "The unpenalized columns separate the outcomes, as one does whose rows have no event. "
            "The fit then has no finite optimum, and their coefficients are arbitrary. Penalize "
            "them, or merge their rare levels.",
            ConvergenceWarning,
        )


def worst_gap(gaps: Floats) -> float:
    """NaN only if no fit has a gap."""
    return float(np.fmax.reduce(gaps, axis=None))
