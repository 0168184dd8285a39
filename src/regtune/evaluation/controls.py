"""Choosing the controls that the estimate of a treatment's effect must adjust for.

Leaving out a control biases the estimate by the product of its ties to the outcome and to the
treatment, so both regressions choose: the double selection of Belloni, Chernozhukov and Hansen
(2014). They choose by forward steps and score tests, as in Kozbur (2020), since a lasso at the
usual plug-in strength misses moderate confounders and takes in the neighbours of strong ones.

A control enters on the sum of its two χ² statistics. That finds a confounder that is too weak for
either regression alone, which is just the kind that would bias the estimate unseen.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from regtune.common.arrays import Features, Floats, Indices, Mask, quotient
from regtune.data.matrices import Matrix
from regtune.data.rows import Rows
from regtune.families.hessian import Hessian
from regtune.model import Model
from regtune.solvers.control import halting
from regtune.solvers.dispatch import solve_path
from regtune.solvers.information import evaluate, fitted_outcomes, membership
from regtune.solvers.inner.hessians import build_columns
from regtune.solvers.solution import Solution

#: A round adds one control, and one more for so many that it has. Rounds then grow as a logarithm.
_CHOSEN_PER_STEP = 8
#: Further candidates of a round, in case the leading ones fail the robust test.
_SPARE_CANDIDATES = 15
#: The share of a column's sum of squares that the chosen ones must leave, beyond rounding.
_COLLINEARITY_TOL = 1e-9
_TOL = 1e-10


def fit_columns(model: Model, rows: Rows, columns: Indices) -> tuple[Rows, Solution]:
    """Return the rows with just these columns, and their fit without a penalty."""
    X: Features = rows.data.X[:, columns] if len(columns) else np.zeros((len(rows.data.weight), 1))
    if sparse.issparse(X):  # The kernels need that, and the columns come in any order.
        X.sort_indices()
    narrow = Rows(replace(rows.data, X=X), rows.rows, rows.weight)
    plain = Model(
        family=model.family,
        fit_intercept=model.fit_intercept,
        class_weight=model.class_weight,
        tol=_TOL,
    )
    with halting() as halt:
        return narrow, solve_path(plain, narrow, np.zeros(1), halt)


@dataclass(frozen=True)
class ForwardSelection:
    model: Model
    rows: Rows
    #: Columns whose own regressions on the others also choose. Without any, only the outcome does.
    treatments: Indices
    candidates: Mask
    #: Numbered, for each row of the data.
    clusters: Indices | None = None

    def run(self, kept: Indices, n_false: float, most: int) -> Indices:
        """Return `kept` and up to `most` candidates, of which about `n_false` enter by chance."""
        n_tests = self.candidates.sum() * self.rows.data.n_outputs * max(len(self.treatments), 1)
        df = 2 if len(self.treatments) else 1
        threshold = special.chdtri(df, min(n_false / max(n_tests, 1), 1.0))
        chosen = np.array([], dtype=np.intp)
        while len(chosen) < most:
            count = min(1 + len(chosen) // _CHOSEN_PER_STEP, most - len(chosen))
            entering = self._entering(np.append(kept, chosen), threshold, count)
            if not len(entering):
                break
            chosen = np.append(chosen, entering)
        return np.append(kept, chosen)

    def p_of_residual_confounding(self, controls: Indices) -> float:
        """Whether the candidates that were left out matter together, though none does alone.

        It tests their sum, each weighted by its slope for a treatment, as a further control. That
        sum has not seen the outcome.
        """
        is_left = self.candidates.copy()
        is_left[controls] = False
        slopes = [each.slopes() * is_left for each in self._treatment_regressions(controls)]
        sums = np.pad(slopes, ((0, 0), (0, 1)))
        outcomes = self._outcome_regressions(controls)
        statistics = np.array([each.robust_statistics(sums, self.clusters) for each in outcomes])
        return float(statistics.size * special.chdtrc(1, statistics.max()))

    def _entering(self, controls: Indices, threshold: float, count: int) -> Indices:
        outcomes = [*self._outcome_regressions(controls)]
        treatments = [*self._treatment_regressions(controls)]

        def joint(test: Callable[[_Regression], Floats]) -> Floats:
            sides = (list(map(test, side)) for side in (outcomes, treatments))
            return np.add(*(np.max(side, axis=0, initial=0.0) for side in sides))

        statistics = joint(_Regression.statistics) * self.candidates
        statistics[controls] = 0.0
        # The robust statistic is never the larger one, and costs a pass over the rows.
        leading = np.argsort(-statistics)[: count + _SPARE_CANDIDATES]
        leading = leading[statistics[leading] > threshold]
        if not len(leading):
            return leading
        robust = joint(
            lambda each: each.robust_statistics(self._unit_vectors(leading), self.clusters)
        )
        best = np.argsort(-robust)[:count]
        return leading[best[robust[best] > threshold]]

    def _outcome_regressions(self, controls: Indices) -> Iterator["_Regression"]:
        """For each output, the weighted least squares that Newton's method would solve next."""
        columns = np.append(self.treatments, controls)
        narrow, fit = fit_columns(self.model, self.rows, columns)
        for outcome, f in fitted_outcomes(self.model, narrow, fit):
            loss, point = evaluate(self.model, outcome, f)
            weights = loss.information(point).diagonal().reshape(f.T.shape)
            for gradient, weight in zip(point.gradient.reshape(f.T.shape), weights, strict=True):
                yield _Regression(_Projection.on(self._matrix, weight, columns), gradient)

    def _treatment_regressions(self, controls: Indices) -> Iterator["_Regression"]:
        if not len(self.treatments):
            return
        weight = self.rows.data.weight
        projection = _Projection.on(self._matrix, weight, controls)
        for residual in projection.residuals(self._unit_vectors(self.treatments)):
            yield _Regression(projection, weight * residual)

    def _unit_vectors(self, columns: Indices) -> Floats:
        """Each column as a combination of them all, and the constant."""
        return np.equal.outer(columns, np.arange(len(self.candidates) + 1)) * 1.0

    @property
    def _matrix(self) -> Matrix:
        """A model that only compares rows has no intercept, but acts as if it had."""
        has_constant = self.model.free_intercept
        return self.rows.data.design(replace(self.model, fit_intercept=has_constant)).matrix


class _Projection(NamedTuple):
    """Of every column on some of them and the constant, by weighted least squares."""

    X: Matrix
    weight: Floats
    columns: Indices
    #: (those columns, all columns)
    coef: Floats
    #: What is left of each column's sum of squares; infinite if it is nothing.
    squares: Floats

    @staticmethod
    def on(X: Matrix, weight: Floats, columns: Indices) -> "_Projection":
        columns = np.append(columns, X.shape[1] - 1)
        hessian = Hessian(weight[None], weight.sum(keepdims=True))
        products = build_columns(X, hessian, columns, np.arange(X.shape[1]))
        squares = X.correlate(weight[None], squared=True)[0]
        scale = np.sqrt(np.where(squares > 0, squares, 1.0))[columns, None]
        inverse = linalg.pinvh(products[:, columns] / scale / scale.T, atol=_COLLINEARITY_TOL)
        coef = inverse @ (products / scale) / scale
        left = squares - np.vecdot(coef.T, products.T)
        return _Projection(
            X, weight, columns, coef, np.where(left > _COLLINEARITY_TOL * squares, left, np.inf)
        )

    def residuals(self, combinations: Floats) -> Floats:
        """From (combinations, columns) to (combinations, rows)."""
        coef = combinations.copy()
        coef[:, self.columns] -= combinations @ self.coef.T
        return self.X.multiply(coef)


class _Regression(NamedTuple):
    """Rao's score tests of adding each further column to a fit."""

    projection: _Projection
    #: The weighted residuals.
    gradient: Floats

    def slopes(self) -> Floats:
        return (self.projection.X.correlate(self.gradient[None])[0] / self.projection.squares)[:-1]

    def statistics(self) -> Floats:
        squares = self.projection.squares[:-1]
        return (
            np.square(self.slopes()) * np.where(squares < np.inf, squares, 0.0) / self._dispersion
        )

    def robust_statistics(self, combinations: Floats, clusters: Indices | None) -> Floats:
        """A sandwich alone would let in any column that few rows have, since it fits them."""
        weight = self.projection.weight
        residuals = self.projection.residuals(combinations)
        squares = np.square(residuals) @ weight
        scores = residuals @ self.gradient
        shares = residuals * (
            self.gradient - quotient(scores, squares)[:, None] * weight * residuals
        )
        if clusters is not None:
            shares = shares @ membership(clusters)
        variances = np.maximum(np.square(shares).sum(axis=1), self._dispersion * squares)
        return quotient(np.square(scores), variances)

    @property
    def _dispersion(self) -> float:
        """The variance of a residual for each unit of its weight."""
        squares = float(self.gradient @ self.gradient)
        return max(squares / max(float(self.projection.weight.sum()), 1e-300), 1e-300)
