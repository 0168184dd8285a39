"""The documented objectives, written out for CVXPY, and data to try them on."""

import cvxpy as cp
import numpy as np
from scipy import sparse

import regtune

LOSSES = ["squared", "logistic", "multinomial", "squared_hinge", "hinge"]


def make_estimator(loss, l1_ratio, strength, **options):
    """One that minimizes Σ w loss + strength × penalty, on rows of mean weight 1."""
    if loss == "squared":
        return regtune.ElasticNet(alpha=strength / 50, l1_ratio=l1_ratio, **options)
    if loss in ("logistic", "multinomial"):
        return regtune.LogisticRegression(C=1 / strength, l1_ratio=l1_ratio, **options)
    return regtune.LinearSVC("l1" if l1_ratio else "l2", loss, 1 / strength, **options)


def make_data(loss, shape, storage, seed=0):
    random = np.random.default_rng(seed)
    n_rows, n_features, density = {
        "tall": (70, 6, 0.7),
        "wide": (30, 320, 0.2),
        "words": (30, 900, 0.012),
    }[shape]
    X = random.normal(0.5, 1, (n_rows, n_features)) * (
        random.random((n_rows, n_features)) < density
    )
    X[:, :2] = random.normal(size=(n_rows, 2)) * [1, 4] + [0, 3]
    signal = X[:, :4] @ [1, -0.3, 1, 1] + random.normal(size=n_rows)
    cuts = [0.3, 0.7] if loss == "multinomial" else [0.4]
    y = signal if loss == "squared" else np.digitize(signal, np.quantile(signal, cuts))
    return sparse.csr_array(X) if storage == "sparse" else X, y


class Oracle:
    """The problem of a regression, a binary classifier or a multinomial model."""

    def __init__(self, estimator, X, y, weight=None):
        settings = estimator.get_params()
        X = X.toarray() if sparse.issparse(X) else X
        weight = np.ones(len(y)) if weight is None else weight
        is_joint = "C" in settings and len(np.unique(y)) > 2
        self.coef = cp.Variable((X.shape[1], 3 if is_joint else 1), nonneg=settings["positive"])
        self.intercept = cp.Variable((1, self.coef.shape[1]))
        f = X @ self.coef + np.full((len(y), 1), float(settings["fit_intercept"])) @ self.intercept
        margin = cp.multiply(np.where(y > 0, 1, -1), f[:, 0])

        if "C" not in settings:
            losses = cp.square(y - f[:, 0]) / (2 * weight.sum() * settings["alpha"])
        elif is_joint:
            losses = cp.log_sum_exp(f, axis=1) - cp.sum(cp.multiply(np.eye(3)[y], f), axis=1)
        elif "loss" not in settings:
            losses = cp.logistic(-margin)
        else:
            slack = cp.pos(1 - margin)
            losses = slack if settings["loss"] == "hinge" else cp.square(slack)

        ratio = settings.get("l1_ratio", settings.get("penalty") == "l1") * 1.0
        scales = np.ones(X.shape[1])
        if settings["standardize"]:
            scales = np.sqrt(weight @ (X - weight @ X / weight.sum()) ** 2 / weight.sum())
        factors = settings["penalty_factors"]
        factors = np.ones(X.shape[1]) if factors is None else factors
        scaled = cp.multiply(scales[:, None], self.coef)
        penalty = _penalty(scaled, ratio, factors)
        if settings["feature_groups"] is not None or settings.get("group_classes"):
            norms = _group_norms(cp.multiply(factors[:, None], scaled), factors > 0, settings)
            if share := settings["within_groups"]:
                norms = (1 - share) * norms + share * _penalty(scaled, 1, factors)
            penalty = ratio * norms + (1 - ratio) * _penalty(scaled, 0, factors)
        if settings.get("penalize_intercept"):
            penalty += _penalty(self.intercept / settings["intercept_scaling"], ratio, np.ones(1))
        self.objective = settings.get("C", 1.0) * (weight @ losses) + penalty

        problem = cp.Problem(cp.Minimize(self.objective))
        problem.solve(cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9)
        self.optimum = float(self.objective.value)  # The value of a point, so never too low.

    def excess(self, fitted):
        """The share of a fit's objective by which it exceeds the optimum."""
        self.coef.value = np.atleast_2d(fitted.coef_).T
        self.intercept.value = np.resize(fitted.intercept_, self.intercept.shape)
        return 1 - self.optimum / float(self.objective.value)


def _group_norms(coef, is_penalized, settings):
    groups = settings["feature_groups"]
    groups = np.arange(len(is_penalized)) if groups is None else np.asarray(groups)
    members = [np.flatnonzero((groups == g) & is_penalized) for g in set(groups[is_penalized])]
    axis = None if settings.get("group_classes") else 0
    return sum(np.sqrt(len(each)) * cp.sum(cp.pnorm(coef[each], 2, axis)) for each in members)


def _penalty(coef, ratio, factors):
    terms = [ratio * cp.abs(coef)] * (ratio > 0) + [(1 - ratio) / 2 * cp.square(coef)] * (ratio < 1)
    return cp.sum(factors @ sum(terms))
