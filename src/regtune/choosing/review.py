"""What the user should know of a choice."""

import numpy as np

from regtune.estimators.binding import Grid
from regtune.notices import warn
from regtune.selection import rules
from regtune.selection.curve import Curve
from regtune.selection.grids import GridEdgeWarning
from regtune.selection.search import is_separated, open_end
from regtune.selection.validation import Validation

#: A score that still rises by this share of its range per decade deserves a warning.
_WORTH_A_WARNING = 1e-4


def review(name: str, grid: Grid, curve: Curve, validation: Validation) -> tuple[str, ...]:
    """Warn of whatever makes the choice of `name` doubtful, and return the notes to keep."""
    values, scorer, notes = grid.values, validation.procedure.scorers[0], []
    if count := np.isnan(curve.usable).sum() - np.isnan(curve.mean).sum():
        notes.append(f"Values of {name} passed over because a fit did not converge: {count}.")

    end = open_end(curve, _WORTH_A_WARNING)
    if end == "weak" and is_separated(validation, curve):
        notes.append(
            f"The classes are separable: at {name} = {values[-1]:.4g} the training loss is gone, "
            "and a weaker penalty would only scale the coefficients up. Their size, and the "
            "probabilities, are not settled by the data. Check that no column gives y away."
        )
        # With few columns it shows that y is free of noise; with many, any labels can be separated.
        if validation.whole.data.n_features >= len(validation.whole.rows) / 2:
            warn(notes[-1], UserWarning)
    elif end:
        edge = values[0 if end == "strong" else -1]
        beyond = "larger" if edge == values.max() else "smaller"
        warn(
            f"The best {name}, {edge:.4g}, is at the edge of the grid, where the score is still "
            f"improving. Pass a grid with {beyond} values.",
            GridEdgeWarning,
        )
    elif len(values) > 1 and curve.path.coef.any() and rules.ties_with_best(curve.mean).all():
        notes.append("The curve is flat: all values tie, and the strongest penalty wins.")
    if scorer.is_ranking and grid.is_from_data and _is_shrunk_for_nothing(curve):
        notes.append(
            f"{scorer.name} sees only the order of the rows, and it is best, or ties, where the "
            "model is nearly empty and may predict one class for every row. For labels or "
            "probabilities, tune by another score."
        )
        warn(notes[-1], UserWarning)
    return tuple(notes)


def _is_shrunk_for_nothing(curve: Curve) -> bool:
    tied = np.flatnonzero(rules.ties_with_best(curve.usable))[[0, -1]]
    first, last = np.abs(curve.path.coef[tied]).sum(axis=(1, 2))
    return bool(first > 0 and (tied[0] == 0 or first < last / 5))
