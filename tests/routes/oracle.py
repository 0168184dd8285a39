"""The documented objective of a case, written out for CVXPY. It shares no code with regtune."""

import warnings
from functools import cache

import cvxpy as cp
import numpy as np


def scales(case, rows):
    """Each column's weighted standard deviation, or 1 if it is constant or not standardized."""
    X, weight = case.X[rows], case.weight[rows]
    variance = np.average((X - np.average(X, 0, weight)) ** 2, 0, weight)
    varies = np.ptp(X[weight > 0], axis=0) > 0
    return np.sqrt(np.where(varies & case.options["standardize"], variance, 1))


def weights(case, rows):
    """The rows' weights, times those of their classes."""
    y, weight, by_class = case.y[rows], case.weight[rows], case.options.get("class_weight")
    if by_class == "balanced":
        totals = np.bincount(y, weight)
        return weight * totals.mean() / totals[y]
    return weight * [by_class.get(label, 1) for label in y] if by_class else weight


def strength(case, rows, value):
    """That of a fit to these rows, for a grid value that refers to all of them."""
    total = case.weight.sum()
    share = case.weight[rows].sum() / total
    return case.model.strength(value, total) * share ** case.options["size_exponent"]


class Objective:
    """The summed loss over the strength, plus the penalty, on some of a case's rows."""

    def __init__(self, case, rows, value):
        rows = rows[case.weight[rows] > 0]
        self.case, n_outputs = case, case.model.n_outputs
        is_excluded = np.isinf(case.factors)
        self.lower = np.where(is_excluded, 0, case.lower)[:, None].repeat(n_outputs, axis=1)
        self.upper = np.where(is_excluded, 0, case.upper)[:, None].repeat(n_outputs, axis=1)
        self.coef = cp.Variable(self.lower.shape, bounds=[self.lower, self.upper])
        self.intercept = cp.Variable((1, n_outputs))
        ones = np.full((len(rows), 1), float(case.options["fit_intercept"]))
        f = case.X[rows] @ self.coef + ones @ self.intercept + case.offset[rows]

        scaled = cp.multiply(scales(case, rows)[:, None], self.coef)
        penalty = self._penalty(scaled, np.where(is_excluded, 0, case.factors), case.groups)
        if case.options.get("penalize_intercept"):
            penalty += self._penalty(self.intercept, np.ones(1))
        loss = case.model.loss(case.y[rows], f, weights(case, rows))
        self.expression = loss / strength(case, rows, value) + penalty
        self.best = self._solve()
        self.optimum = self.at(*self.best)  # The value of a feasible point, so never too low.

    def at(self, coef, intercept):
        """Its value at (outputs, features) coefficients, which must be within their bounds."""
        assert (self.lower - 1e-12 <= coef.T).all(), "a coefficient is below its bound"
        assert (self.upper + 1e-12 >= coef.T).all(), "a coefficient is above its bound"
        self.coef.value = coef.T.clip(self.lower, self.upper)
        self.intercept.value = intercept[None]
        return float(self.expression.value)

    def _penalty(self, coef, factors, groups=None):
        ratio = self.case.l1_ratio
        l1 = ratio * self._norms(coef, factors, groups) if ratio > 0 else 0
        return l1 + ((1 - ratio) / 2 * cp.sum(factors @ cp.square(coef)) if ratio < 1 else 0)

    def _norms(self, coef, factors, groups):
        """A free or excluded column, whose factor is 0 here, does not count in its group's size."""
        if self.case.model.joins_outputs:
            return factors @ cp.norm(coef, axis=1)
        if groups is None:
            return cp.sum(factors @ cp.abs(coef))
        sizes = np.bincount(groups, factors > 0)
        terms = cp.multiply((factors * np.sqrt(sizes[groups]))[:, None], coef)
        norms = sum(cp.sum(cp.norm(terms[groups == g], axis=0)) for g in range(len(sizes)))
        if share := self.case.options.get("within_groups"):
            return (1 - share) * norms + share * self._norms(coef, factors, None)
        return norms

    def _solve(self):
        """Where Clarabel stalls, it often gets through without its own scaling."""
        problem, points = cp.Problem(cp.Minimize(self.expression)), []
        options = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "accept_unknown": True}
        for rescales in (True, False):
            with warnings.catch_warnings(action="ignore"):  # A poor point shows in the checks.
                problem.solve(cp.CLARABEL, warm_start=False, equilibrate_enable=rescales, **options)
            intercept = self.intercept.value[0] * self.case.options["fit_intercept"]
            points.append((self.coef.value.clip(self.lower, self.upper).T, intercept))
            if problem.status == cp.OPTIMAL:
                break
        return min(points, key=lambda point: self.at(*point))


@cache
def objective(case, split, value):
    """That of a split's training rows, or with None of all the rows."""
    return Objective(
        case, np.arange(len(case.X)) if split is None else case.splits[split][0], value
    )


def design(case, rows):
    """X with any constant, and the ridge weight of each of its columns."""
    ones = np.ones((len(case.X), int(case.options["fit_intercept"])))
    used = np.isfinite(case.factors)
    l2 = (1 - case.l1_ratio) * case.factors[used] * scales(case, rows)[used] ** 2
    return np.hstack([case.X[:, used], ones]), np.append(l2, np.zeros(ones.shape[1]))


def smoother(case, rows, value):
    """The matrix that takes the targets of these rows to a ridge fit's predictions for all."""
    (Z, l2), root = design(case, rows), np.sqrt(weights(case, rows))
    stacked = np.vstack(
        [root[:, None] * Z[rows], np.diag(np.sqrt(strength(case, rows, value) * l2))]
    )
    return Z @ np.linalg.lstsq(stacked, np.eye(len(stacked), len(rows)) * root)[0]
