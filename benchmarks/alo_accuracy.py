"""How far approximate leave-one-out is from real refits: `python -m benchmarks.alo_accuracy`."""

import warnings

import numpy as np
from sklearn import datasets

from regtune import (
    ElasticNet,
    GridEdgeWarning,
    Lasso,
    LinearSVC,
    LogisticRegression,
    fit_path,
    tune,
)


def gaussian(n_rows, n_features, classes=False):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_features))
    y = X[:, :5].sum(axis=1) + random.normal(size=n_rows)
    return X, y > 0 if classes else y


def problems():
    diabetes = datasets.load_diabetes(return_X_y=True)
    cancer = datasets.load_breast_cancer(return_X_y=True)
    iris, wine = datasets.load_iris(return_X_y=True), datasets.load_wine(return_X_y=True)
    wide, wide_classes = gaussian(80, 300), gaussian(80, 300, classes=True)
    yield "Lasso", "diabetes", Lasso(), diabetes
    yield "Lasso", "Gaussian", Lasso(), wide
    yield "Elastic net", "Gaussian", ElasticNet(), wide
    yield "Logistic, L2", "breast cancer", LogisticRegression(), cancer
    yield "Logistic, L2", "Gaussian", LogisticRegression(), wide_classes
    yield "Multinomial, L2", "iris", LogisticRegression(), iris
    yield "Multinomial, L2", "wine", LogisticRegression(), wine
    yield "Squared hinge, L2", "breast cancer", LinearSVC(), cancer
    yield "Squared hinge, L2", "Gaussian", LinearSVC(), wide_classes


def compare(estimator, X, y):
    """Losses: by refits and by ALO at the best value and at the weakest, and at ALO's choice."""
    estimator.set_params(standardize=True)
    grid = fit_path(estimator, X, y, grid=30).grid
    exact, approximate = (tune(estimator, X, y, grid=grid, cv=cv) for cv in ("loo", "alo"))
    true, estimate = ((exact.scoring == "accuracy") - t.mean for t in (exact, approximate))
    best = np.argmin(true)
    return true[best], estimate[best], true[np.nanargmin(estimate)], true[-1], estimate[-1]


def main():
    warnings.simplefilter("ignore", GridEdgeWarning)
    print("| Model | Data | Best: refits | ALO | Refits at ALO's choice | Weakest: refits | ALO |")
    print("|---" * 7 + "|")
    for model, name, estimator, (X, y) in problems():
        losses = " | ".join(f"{loss:.4g}" for loss in compare(estimator, X, y))
        print(f"| {model} | {name}, {len(X)} × {X.shape[1]} | {losses} |", flush=True)


if __name__ == "__main__":
    main()
