"""What weaker fits may still find, to judge by the residuals of the weakest so far."""

from enum import Enum, auto

import numpy as np

from regtune.common.arrays import Floats, as_argument, quotient
from regtune.data.rows import Rows
from regtune.families.family import Evaluation, Loss
from regtune.model import Model
from regtune.selection.scoring import decide
from regtune.solvers.solution import Solution

# Shares of the constant's training loss that are left.
_INTERPOLATING = 0.25
_NEARLY_EMPTY = 0.9


class Outlook(Enum):
    NOTHING = auto()
    #: The score may rise again after a plateau, as it does where the signal lies in the small
    #: difference of two columns.
    PLATEAU = auto()
    #: Some column has yet to come in.
    PEAK = auto()


@np.errstate(all="ignore")
def outlook(model: Model, rows: Rows, path: Solution, is_worse: bool, is_stepped: bool) -> Outlook:
    """Beyond the path's last fit, whose score `is_worse` than the best or else level with it."""
    if _has_signal_left(model, rows, path):
        return Outlook.PEAK
    if is_worse:
        # The labels of a nearly empty model come from its intercept, and are right by chance.
        is_spent = not (is_stepped and _share_unexplained(model, rows, path) > _NEARLY_EMPTY)
    else:
        is_wide = rows.data.n_features >= len(rows.rows)
        is_spent = is_wide and _share_unexplained(model, rows, path) < _INTERPOLATING
    return Outlook.NOTHING if is_spent else Outlook.PLATEAU


def _has_signal_left(model: Model, rows: Rows, path: Solution) -> bool:
    """Whether a column that is still mostly shrunk is correlated with the residuals beyond chance.

    This is Rao's score test with a robust variance, at the universal threshold √(2 log 2p). It does
    not depend on a column's units, as the strength at which the column enters does. So it tells of
    a second peak while the columns in larger units are overfitting already.
    """
    rows = rows.with_class_weights(model)
    dual = _residuals(model, rows, path)
    squares = dual**2
    mean, variance = (each[:, None] for each in rows.mean_and_variance())
    if not model.free_intercept:
        variance = variance + mean**2
        mean = np.zeros(mean.shape)
    score = -mean * dual.sum(axis=0)
    information = mean**2 * squares.sum(axis=0)
    for part in [slice(None)] if rows.data.is_sparse else rows.slices():
        X = rows.data.X[rows.rows[part]].astype(np.float64, copy=False)
        score += X.T @ dual[part]
        information += (X * X).T @ squares[part] - 2 * mean * (X.T @ squares[part])
    is_significant = quotient(score**2, information) > 2 * np.log(2 * score.size)

    # Set free, such a column's coefficient would at least double.
    curvature = model.family.null_curvature(*rows.typical_targets()) * rows.total_weight * variance
    coef = path[-1:].coef_for(np.arange(len(mean)))[0].T
    is_shrunk = np.abs(score) > curvature * np.abs(coef)
    return bool(((is_significant & is_shrunk).any(axis=1) & model.is_usable).any())


def _share_unexplained(model: Model, rows: Rows, path: Solution) -> float:
    """The last fit's loss on its own rows, over that of the best constant."""
    loss, point = _training_loss(model, rows, path)
    constant = loss.best_constant().repeat(len(rows.rows), axis=1)
    return float(point.value.sum() / max(loss.at(constant).value.sum(), 1e-300))


def _residuals(model: Model, rows: Rows, path: Solution) -> Floats:
    """θ as (rows, outputs). A direct solver leaves none, and has a smooth loss."""
    if path.dual is not None and path.dual.shape == (rows.data.n_outputs, len(rows.rows)):
        return path.dual.T
    return -_training_loss(model, rows, path)[1].gradient.reshape(-1, len(rows.rows)).T


def _training_loss(model: Model, rows: Rows, path: Solution) -> tuple[Loss, Evaluation]:
    n_lanes = 1 if model.family.couples_outputs else rows.data.n_outputs
    y = rows.data.targets(rows.rows).T.reshape(n_lanes, -1)
    f = decide(path[-1:], rows)[:, 0].T.reshape(n_lanes, -1)
    loss = model.family.loss(as_argument(y), np.tile(rows.weight, (n_lanes, 1)))
    return loss, loss.at(as_argument(f))
