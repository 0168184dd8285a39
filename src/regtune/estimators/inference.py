"""Standard errors and t tests for least squares."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import linalg, special

from regtune.common.arrays import Floats
from regtune.common.results import Result, Summary, Table, column_names
from regtune.data.rows import Rows
from regtune.solvers.solution import Solution

#: The squared share of a direction that may lie outside the rows' span, as rounding.
_ESTIMABLE = 1e-12
_SHOWN_TERMS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Result):
    """What `LinearRegression.summary` gives. With several targets, arrays gain a first axis.

    Attributes
    ----------
    terms : tuple of str
        "intercept", if there is one, and then the columns.
    coef, se, t, p : ndarray of shape (n_terms,)
        p is two-sided. All but `coef` are NaN for a term that depends on the others.
    interval : ndarray of shape (n_terms, 2)
    level : float
    df_residual : float
    sigma : float
        The residual standard error.
    r2, adjusted_r2 : float
        About the mean or, without an intercept, about 0.
    """

    terms: tuple[str, ...]
    coef: Floats
    se: Floats
    t: Floats
    p: Floats
    interval: Floats
    level: float
    df_residual: float
    sigma: Any
    r2: Any
    adjusted_r2: Any
    _library: str = field(default="polars", repr=False)

    def _columns(self) -> Table:
        target, term = np.divmod(np.arange(self.coef.size), len(self.terms))
        numbers = {"coefficient": self.coef, "se": self.se, "t": self.t, "p": self.p}
        numbers |= {"lower": self.interval[..., 0], "upper": self.interval[..., 1]}
        table = {"target": target} if self.coef.ndim > 1 else {}
        table["feature"] = np.array(self.terms)[term]
        return table | {name: values.ravel() for name, values in numbers.items()}

    def _summary(self) -> Summary:
        fits = zip(*map(np.ravel, (self.sigma, self.r2, self.adjusted_r2)), strict=True)
        notes = [f"Residual se {s:.4g}, R² {r2:.4g}, adjusted {a:.4g}" for s, r2, a in fits]
        if np.isnan(self.se).any():
            notes.append("A term without a standard error depends on the others.")
        if self.coef.size > _SHOWN_TERMS:
            notes.append(f"to_frame() has all {self.coef.size:,} rows.")
        title = (
            f"Least squares: {self.df_residual:.10g} residual degrees of freedom, "
            f"{100 * self.level:g}% intervals"
        )
        shown = {name: values[:_SHOWN_TERMS] for name, values in self._columns().items()}
        return Summary(title, shown, notes)


@dataclass(frozen=True)
class Uncertainty:
    """The little that a fit must keep for its `Inference`."""

    #: Of the intercept, if any, and the coefficients, for noise of variance 1.
    variances: Floats
    residual_squares: Floats
    total_squares: Floats
    rank: int
    n_rows: int
    total_weight: float

    @staticmethod
    def of(fit: Solution, root: Floats, rows: Rows, fit_intercept: bool) -> "Uncertainty":
        """`root` has full row rank, and the cross-products of the weighted, centred X."""
        residual: Any = 0.0
        x_mean: Any = 0.0
        for X, y, weight in rows.blocks():
            residual += weight @ np.square(y - fit.decide(X)[:, 0])
            x_mean += weight @ X
        total = residual + np.square(root @ fit.coef[0].T).sum(axis=0)
        variances = _variances(root, x_mean / rows.total_weight)
        variances[0] += 1 / rows.total_weight
        sizes = len(root) + fit_intercept, len(rows.rows), rows.total_weight
        return Uncertainty(variances[not fit_intercept :], residual, total, *sizes)

    def infer(self, estimator: Any, level: float, counts_rows: bool, library: str) -> Inference:
        count = self.n_rows if counts_rows else self.total_weight
        if (df := count - self.rank) <= 0:
            advice = " If the weights are not counts, leave out weights='frequency'."
            raise ValueError(
                f"summary needs more observations than independent terms; got {count:g} and "
                f"{self.rank}.{advice if self.n_rows > self.rank else ''}"
            )
        coef = estimator.coef_
        has_intercept = len(self.variances) > estimator.n_features_in_
        terms = tuple(map(str, column_names(estimator._column_names, coef.shape[-1])))
        if has_intercept:
            coef = np.insert(coef, 0, estimator.intercept_, axis=-1)
            terms = ("intercept", *terms)
        targets = 0 if coef.ndim == 1 else slice(None)
        sigma = np.sqrt(self.residual_squares[targets] / df)
        se = np.multiply.outer(sigma, np.sqrt(self.variances))
        with np.errstate(divide="ignore", invalid="ignore"):  # A perfect fit, or a constant y.
            t = coef / se
            missed = (self.residual_squares / self.total_squares)[targets]
        p = 2 * special.stdtr(df, -np.abs(t))
        reach = se * special.stdtrit(df, (1 + level) / 2)
        interval = np.stack([coef - reach, coef + reach], axis=-1)
        r2 = 1 - missed, 1 - missed * (count - has_intercept) / df
        return Inference(terms, coef.copy(), se, t, p, interval, level, df, sigma, *r2, library)


def _variances(root: Floats, x_mean: Floats) -> Floats:
    """Of x_mean · β and of each βⱼ; NaN where the data do not determine it."""
    norms = np.linalg.norm(root, axis=0)
    mean = x_mean / (norms := np.where(norms > 0, norms, 1.0))
    Q, R = linalg.qr((root / norms).T, mode="economic")
    variances = np.square(linalg.solve_triangular(R, np.vstack([mean @ Q, Q]).T)).sum(axis=0)
    is_known = np.square(Q).sum(axis=1) >= 1 - _ESTIMABLE
    doubtful = mean * ~is_known
    is_mean_known = np.square(doubtful @ Q).sum() >= (1 - _ESTIMABLE) * (doubtful @ doubtful)
    return np.where(
        np.append(is_mean_known, is_known), variances / np.append(1.0, norms**2), np.nan
    )
