"""Negative binomial regression, and the estimate of its dispersion.

The dispersion belongs to the data and not to a strength, so a training set gets one, from a fit
without a penalty. A path then minimizes one convex loss, and its deviances can be compared.
"""

from dataclasses import replace

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.data.rows import Data, Rows
from regtune.estimators.arguments import check_number
from regtune.estimators.columns import Columns
from regtune.estimators.docstrings import estimator_class
from regtune.estimators.generalized import DevianceModel, DevianceRegressor
from regtune.families.negative_binomial import NegativeBinomial, best_dispersion
from regtune.model import Model
from regtune.selection.grids import data_grid
from regtune.selection.scoring import decide
from regtune.solvers.constant import fit_constant
from regtune.solvers.control import halting
from regtune.solvers.dispatch import solve_path

#: A dispersion up to this keeps the loss far from underflow.
_LARGEST_GIVEN = 1e100
#: The ridge that stands for no penalty, as a share of the loss's curvature. It keeps a level
#: without counts finite.
_LIGHT_RIDGE = 1e-9
_PILOT_TOL = 1e-10
#: The two estimates are nearly orthogonal, so a few rounds reach this relative change.
_SETTLED = 1e-5
_MAX_ROUNDS = 30
#: With fewer rows for each column, a fit without a penalty takes up most of the dispersion. With
#: more columns than the second limit, it is slow.
_ROWS_PER_COLUMN = 3
_MOST_COLUMNS = 1000
#: The lasso path that then picks the columns: its length, and its last strength over its first.
_N_STRENGTHS = 20
_DEPTH = 0.05


class CountRegressor(DevianceRegressor):
    """What the plain model and its twin share.

    Parameters
    ----------
    dispersion : float, optional
        At least 0, which gives Poisson regression. By default it is estimated by maximum
        likelihood from the training rows, without the penalty. With under three rows for each
        column, or over 1,000 columns, that fit has only the columns that a lasso selects.

    Attributes
    ----------
    dispersion_ : float
        The one given or estimated. `gap_` and `score` hold at this value.
    """

    _saved = ("dispersion_",)

    @property
    def _family(self) -> NegativeBinomial:
        return NegativeBinomial(getattr(self, "dispersion_", 0.0))

    def _null_prediction(self, y: Floats, weight: Floats, offset: Floats) -> Floats:
        rows = Data(np.empty((len(y), 0)), y, weight, offset=offset).sample()
        return offset + fit_constant(self._family, rows).intercept


@estimator_class
class NegativeBinomialRegressor(CountRegressor, DevianceModel):
    """Regression of counts: minimizes Σ w deviance / 2W + alpha (ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2).

    It predicts μ = exp(Xβ + b + offset), for a negative binomial y of variance μ + dispersion · μ².
    With r = 1 / dispersion, a row's deviance is 2 (y log(y / μ) − (y + r) log((y + r) / (μ + r))).

    Examples
    --------
    >>> X, y = [[0]] * 4 + [[1]] * 4, [0, 0, 1, 7, 0, 2, 6, 16]
    >>> model = NegativeBinomialRegressor(alpha=0).fit(X, y)
    >>> model.predict([[0], [1]]).round(2), round(model.dispersion_, 2)
    (array([2., 6.]), 1.83)
    """

    alpha: float = 1.0
    l1_ratio: float = 0.0
    dispersion: float | None = None

    @property
    def _estimates_loss(self) -> bool:
        return self.dispersion is None

    def _model(self, rows: Rows | None = None, columns: Columns | None = None) -> Model:
        if self.dispersion is not None:
            self.dispersion_ = check_number(self.dispersion, "dispersion", 0, _LARGEST_GIVEN)
        elif rows is None:
            raise ValueError(
                "On Dask collections, dispersion must be given. Estimate it on a sample of the "
                "rows in memory, as dispersion_."
            )
        else:
            self.dispersion_ = _estimate_dispersion(
                self._pilot_model(columns or self._columns), rows
            )
        return super()._model(rows, columns)

    def _pilot_model(self, columns: Columns) -> Model:
        """It keeps the bounds and the excluded columns, and nothing else of the penalty."""
        factors = np.ones(columns.count)
        if self.penalty_factors is not None and not self._is_adaptive:
            factors[np.isinf(columns.factors(self.penalty_factors))] = np.inf
        return replace(
            Model(**self._settings()),
            standardize=True,
            penalty_factors=factors,
            bounds=None if self.bounds is None else columns.bounds(self.bounds),
            tol=_PILOT_TOL,
            max_iter=Model.max_iter,
        )


def _estimate_dispersion(model: Model, rows: Rows) -> float:
    """By turns with the coefficients, which converges to their joint maximum likelihood."""
    y = rows.data.y[rows.rows]
    if not y.any():
        return 0.0
    constant = fit_constant(NegativeBinomial(1.0), rows)
    dispersion = _dispersion_at(decide(constant, rows).ravel(), rows, guess=1.0)
    # A weight counts as copies of its row, unless the weights are shares.
    n_rows = max(rows.total_weight, len(rows.rows))
    most = min(n_rows / _ROWS_PER_COLUMN, _MOST_COLUMNS)
    if np.count_nonzero(model.is_usable) > most:
        is_used = _select_columns(model, rows, dispersion, n_rows, most)
        model = replace(model, penalty_factors=np.where(is_used, 1.0, np.inf))

    fit = None
    for _ in range(_MAX_ROUNDS):
        family = NegativeBinomial(dispersion)
        curvature = family.null_curvature(*rows.typical_targets()) * rows.total_weight
        ridge = replace(model, family=family, l1_ratio=0.0)
        with halting() as halt:
            fit = solve_path(ridge, rows, np.array([_LIGHT_RIDGE * curvature]), halt, fit)
        dispersion = _dispersion_at(decide(fit, rows).ravel(), rows, guess=dispersion)
        if abs(dispersion - family.dispersion) <= _SETTLED * dispersion:
            break
    return dispersion


def _dispersion_at(f: Floats, rows: Rows, guess: float) -> float:
    mean = NegativeBinomial(guess).mean(f)
    return best_dispersion(rows.data.y[rows.rows, 0], rows.weight, mean, guess)


def _select_columns(
    model: Model, rows: Rows, dispersion: float, n_rows: float, most: float
) -> Mask:
    """Those of the best fit on a lasso path, by Chen and Chen's extended BIC."""
    lasso = replace(model, family=NegativeBinomial(dispersion), l1_ratio=1.0, tol=Model.tol)
    with halting() as halt:
        path = solve_path(lasso, rows, data_grid(lasso, rows, _N_STRENGTHS, _DEPTH), halt)
    n_features = rows.data.n_features
    y = rows.data.y[rows.rows, 0]
    weight = rows.weight * (n_rows / rows.total_weight)
    criteria = np.full(len(path), np.inf)
    sizes = np.count_nonzero(path.coef[:, 0], axis=1)
    for k in np.flatnonzero(sizes <= most).tolist():
        f = decide(path[[k]], rows).ravel()
        family = NegativeBinomial(_dispersion_at(f, rows, dispersion))
        log_likelihood = family.log_likelihood(y, weight, f)
        criteria[k] = sizes[k] * np.log(n_rows * n_features) - 2 * log_likelihood
    best = path[[int(criteria.argmin())]]
    return best.coef_for(np.arange(n_features))[0, 0] != 0
