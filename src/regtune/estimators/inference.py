"""Coefficients with their standard errors, and those of least squares from its QR factor."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import linalg, special

from regtune.common.arrays import Floats
from regtune.common.results import Result, Summary, Table, column_names
from regtune.common.stored import State
from regtune.data.rows import Rows
from regtune.solvers.solution import Solution

INTERCEPT = "intercept"
WEIGHT_READINGS = ("frequency", "precision")
DEPENDENT_TERM = "A term without a standard error depends on the others."
#: The squared share of a direction that may lie outside the rows' span, as rounding.
_ESTIMABLE = 1e-12
_SHOWN_TERMS = 60


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Inference(Result):
    """Estimates with Wald tests and intervals, from ``summary()`` or `infer`.

    With several targets, or more than two classes, the arrays gain a first axis.

    Attributes
    ----------
    terms : tuple of str
        "intercept", if it is reported, and then the columns.
    coef, se, t, p : ndarray of shape (n_terms,)
        p is two-sided. All but `coef` are NaN for a term that the rows do not determine.
    interval : ndarray of shape (n_terms, 2)
    level : float
    df : float
        Of the distribution of `t`. Where it is infinite, `t` is a z statistic.
    df_residual : float
    sigma : float
        The root of the dispersion, which for least squares is the residual standard error. NaN if
        the errors are robust.
    r2, adjusted_r2 : float
        For the ``summary()`` of least squares: about the mean or, without an intercept, about 0.
    ratio : str or None
        What exp(`coef`) is called, such as "hazard ratio". ``to_frame()`` then has it too.
    classes : tuple
        Along the first axis, if that runs over classes.
    controls : tuple of str
        The further columns that `infer` has adjusted for.
    method : str
    notes : tuple of str
    """

    terms: tuple[str, ...]
    coef: Floats
    se: Floats
    t: Floats = field(init=False)
    p: Floats = field(init=False)
    interval: Floats = field(init=False)
    level: float = 0.95
    df: float
    df_residual: float
    method: str
    sigma: Any = np.nan
    r2: Any = np.nan
    adjusted_r2: Any = np.nan
    ratio: str | None = None
    classes: tuple[Any, ...] = ()
    controls: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    _library: str = field(default="polars", repr=False)

    def __post_init__(self) -> None:
        with np.errstate(divide="ignore", invalid="ignore"):  # A perfect fit.
            t = self.coef / self.se
        margin = self.se * special.stdtrit(self.df, (1 + self.level) / 2)
        interval = np.stack([self.coef - margin, self.coef + margin], axis=-1)
        vars(self).update(t=t, p=2 * special.stdtr(self.df, -np.abs(t)), interval=interval)
        super().__post_init__()

    def _columns(self) -> Table:
        output, term = np.divmod(np.arange(self.coef.size), len(self.terms))
        lower, upper = np.moveaxis(self.interval, -1, 0)
        numbers = {"coefficient": self.coef, "se": self.se, "t": self.t, "p": self.p}
        numbers |= {"lower": lower, "upper": upper}
        if self.ratio:
            logs = {self.ratio.replace(" ", "_"): self.coef}
            logs |= {"ratio_lower": lower, "ratio_upper": upper}
            with np.errstate(over="ignore"):
                numbers |= {name: np.exp(values) for name, values in logs.items()}
        table = {}
        if self.classes:
            table["class"] = np.array(self.classes)[output]
        elif self.coef.ndim > 1:
            table["target"] = output
        table["feature"] = np.array(self.terms)[term]
        return table | {name: values.ravel() for name, values in numbers.items()}

    def _summary(self) -> Summary:
        notes = []
        if np.isfinite(self.r2).any():
            fits = zip(*map(np.ravel, (self.sigma, self.r2, self.adjusted_r2)), strict=True)
            notes += [f"Residual se {s:.4g}, R² {r2:.4g}, adjusted {a:.4g}" for s, r2, a in fits]
        notes += self.notes
        if self.coef.size > _SHOWN_TERMS:
            notes.append(f"to_frame() has all {self.coef.size:,} rows.")
        shown = {name: values[:_SHOWN_TERMS] for name, values in self._columns().items()}
        return Summary(f"{self.method}, {100 * self.level:g}% intervals", shown, notes)

    def _from_version_1(self, state: State) -> State:
        return state | of_least_squares(state["df_residual"]) | {"notes": _notes(state["se"])}


def of_least_squares(df: float) -> State:
    """Return the fields of an `Inference` that its residual degrees of freedom settle."""
    return {
        "df": df,
        "df_residual": df,
        "method": f"Least squares: {df:.10g} residual degrees of freedom",
    }


def _notes(se: Floats) -> tuple[str, ...]:
    return (DEPENDENT_TERM,) if np.isnan(se).any() else ()


def check_observations(count: float, rank: int, n_rows: int) -> None:
    """`count` is that of the rows, or the sum of weights that stand for copies."""
    if count <= rank:
        advice = " If the weights are not counts, leave out weights='frequency'."
        raise ValueError(
            f"Standard errors need more observations than independent terms; got {count:g} and "
            f"{rank}.{advice if n_rows > rank else ''}"
        )


@dataclass(frozen=True)
class Uncertainty:
    """The little that `LinearRegression` must keep for its `Inference`."""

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

    def infer(self, estimator: Any, weights: str) -> Inference:
        count = self.n_rows if weights == "precision" else self.total_weight
        check_observations(count, self.rank, self.n_rows)
        df = count - self.rank
        coef = estimator.coef_.copy()
        has_intercept = len(self.variances) > estimator.n_features_in_
        terms = tuple(map(str, column_names(estimator._column_names, coef.shape[-1])))
        if has_intercept:
            coef = np.insert(coef, 0, estimator.intercept_, axis=-1)
            terms = (INTERCEPT, *terms)
        targets = 0 if coef.ndim == 1 else slice(None)
        sigma = np.sqrt(self.residual_squares[targets] / df)
        se = np.multiply.outer(sigma, np.sqrt(self.variances))
        with np.errstate(divide="ignore", invalid="ignore"):  # A constant y.
            missed = (self.residual_squares / self.total_squares)[targets]
        return Inference(
            terms=terms,
            coef=coef,
            se=se,
            sigma=sigma,
            r2=1 - missed,
            adjusted_r2=1 - missed * (count - has_intercept) / df,
            _library=estimator._library,
            notes=_notes(se),
            **of_least_squares(df),
        )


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
