"""Independent solvers for real sizes: L-BFGS-B for the smooth losses, and CVXPY for the others.

Each minimizes Σ loss + strength × (ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2), with a free intercept. A smooth loss
takes y and f, (rows, outputs), and gives its sum and its gradient.
"""

import warnings

import cvxpy as cp
import numpy as np
from scipy import optimize, sparse, special
from sklearn.metrics.pairwise import linear_kernel
from sklearn.svm import SVC

from tests.routes.models import signs


def squared(y, f):
    residual = f - y.reshape(f.shape)
    return np.sum(residual**2) / 2, residual


def squared_on_signs(y, f):
    return squared(signs(y, f.shape[1]), f)


def logistic(y, f):
    if f.shape[1] == 1:
        return np.sum(np.logaddexp(0, f) - y[:, None] * f), special.expit(f) - y[:, None]
    log_p, is_member = special.log_softmax(f, axis=1), signs(y, f.shape[1]) > 0
    return -log_p[is_member].sum(), np.exp(log_p) - is_member


def squared_hinge(y, f):
    sign = signs(y, f.shape[1])
    slack = np.maximum(1 - sign * f, 0)
    return np.sum(slack**2), -2 * sign * slack


def poisson(y, f):
    return special.kl_div(y[:, None], np.exp(f)).sum(), np.exp(f) - y[:, None]


def cox(y, f):
    """With Efron's ties, for columns of time and event, and counted from the saturated loss."""
    order = np.argsort(y[:, 0])
    (time, event), f = y[order].T, f[order, 0] - f.max()
    times, risk = time[event > 0], np.exp(f)
    first, end = (np.searchsorted(times, times, side) for side in ("left", "right"))
    share = (np.arange(len(times)) - first) / (end - first)
    sums = np.cumsum(risk[::-1])[::-1][np.searchsorted(time, times)]
    sums -= share * np.bincount(first, risk[event > 0])[first]
    hazard = np.append(0, np.cumsum(1 / sums))[np.searchsorted(times, time, "right")]
    hazard[event > 0] -= np.bincount(first, share / sums)[first]
    value = np.log(sums / (end - np.arange(len(times)))).sum() - event @ f
    return value, (risk * hazard - event)[np.argsort(order), None]


def penalty(coef, ratio):
    return ratio * np.abs(coef).sum() + (1 - ratio) * np.sum(coef**2) / 2


def solve(method, X, y, n_outputs, strength, ratio):
    """The coefficients, (columns, outputs), and the intercepts. Wide data are made narrow first."""
    n_rows, n_columns = X.shape
    if ratio == 0 and n_columns > n_rows and not sparse.issparse(X):
        basis = np.linalg.qr(X.T)[0]  # An L2 optimum lies in the span of the rows.
        coef, intercept = method.solve(X @ basis, y, n_outputs, strength, ratio)
        return basis @ coef, intercept
    if ratio == 0 or n_columns < 500 or isinstance(method, Kinked):
        return method.solve(X, y, n_outputs, strength, ratio)
    used, coef = np.arange(n_columns) == 0, np.zeros((n_columns, n_outputs))
    while True:  # Take in the columns that most want to enter, until none does.
        coef[used], intercept = method.solve(X[:, used], y, n_outputs, strength, ratio)
        correlation = np.abs(X.T @ method.loss(y, X @ coef + intercept)[1]).max(axis=1) * ~used
        wanting = np.count_nonzero(correlation > strength * ratio)
        if not wanting:
            return coef, intercept
        used[np.argsort(-correlation)[: min(wanting, max(used.sum(), 100))]] = True


class Smooth:
    def __init__(self, loss):
        self.loss = loss

    def value(self, y, f):
        return self.loss(y, f)[0]

    def solve(self, X, y, n_outputs, strength, ratio):
        """Columns are centred and scaled, and under L1 β is a difference of two positive parts."""
        n_rows, n_columns = X.shape
        mean = np.ravel(X.mean(axis=0))
        squares = np.ravel((X.power(2) if sparse.issparse(X) else X**2).mean(axis=0))
        unit = np.sqrt(np.maximum(squares - mean**2, 1e-12 * squares) + strength / n_rows)[:, None]
        sides = np.array([1.0, -1.0] if ratio else [1.0])[:, None, None]

        def unpack(x):
            parts = x[n_outputs:].reshape(len(sides), n_columns, n_outputs) / unit
            coef = (sides * parts).sum(axis=0)
            return parts, coef, x[:n_outputs] - mean @ coef

        def objective(x):
            parts, coef, intercept = unpack(x)
            value, slope = self.loss(y, X @ coef + intercept)
            value += strength * (ratio * parts.sum() + (1 - ratio) * np.sum(coef**2) / 2)
            correlation = (
                X.T @ slope - np.outer(mean, slope.sum(axis=0)) + strength * (1 - ratio) * coef
            )
            gradient = np.append(slope.sum(axis=0), (sides * correlation + strength * ratio) / unit)
            return value / n_rows, gradient / n_rows

        x = np.zeros(n_outputs * (1 + len(sides) * n_columns))
        lower = np.where(np.arange(len(x)) < n_outputs, -np.inf, 0 if ratio else -np.inf)
        options = {"ftol": 1e-15, "gtol": 1e-12, "maxiter": 20_000, "maxfun": 50_000, "maxcor": 20}
        bounds, before, reached = optimize.Bounds(lower, np.inf), np.inf, objective(x)[0]
        while reached < before * (1 - 1e-11):  # It can stall, and gets on again after a restart.
            with np.errstate(over="ignore", invalid="ignore"):
                found = optimize.minimize(objective, x, jac=True, bounds=bounds, options=options)
            x, before, reached = found.x, reached, found.fun
        return unpack(x)[1:]


class Kinked:
    """For a loss of `tests.routes.models`."""

    def __init__(self, loss):
        self.loss = lambda y, f: loss(y, f, np.ones(len(y)))

    def value(self, y, f):
        return self.loss(y, cp.Constant(f)).value

    def solve(self, X, y, n_outputs, strength, ratio):
        coef, intercept = cp.Variable((X.shape[1], n_outputs)), cp.Variable((1, n_outputs))
        f = sparse.csr_array(X) @ coef + np.ones((len(y), 1)) @ intercept
        size = cp.sum(cp.abs(coef)) if ratio else cp.sum_squares(coef) / 2
        problem = cp.Problem(cp.Minimize((self.loss(y, f) + strength * size) / len(y)))
        with warnings.catch_warnings(action="ignore"):  # An inaccurate point shows in the checks.
            problem.solve(cp.CLARABEL)
        return coef.value, intercept.value[0]


class Hinge(Kinked):
    """Under L2. With many columns, LIBSVM's dual method is far quicker than Clarabel."""

    def solve(self, X, y, n_outputs, strength, ratio):
        if X.shape[1] < 500:
            return super().solve(X, y, n_outputs, strength, ratio)
        kernel, classes = linear_kernel(X), range(y.max() + 1)[-n_outputs:]
        svms = [
            SVC(C=1 / strength, kernel="precomputed", tol=1e-7).fit(kernel, y == k) for k in classes
        ]
        coef = np.column_stack([svm.dual_coef_[0] @ X[svm.support_] for svm in svms])
        return coef, np.concatenate([svm.intercept_ for svm in svms])
