"""Whatever the problem, a fit ends in a certificate, an honest warning or a clear error."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from regtune import LinearRegression, Ridge
from tests.solvers.oracle import LOSSES, make_estimator


def degenerate_problem(random, loss):
    n_rows, n_features = random.choice([1, 2, 3, 12, 40]), random.choice([1, 2, 5, 30, 330])
    X = random.normal(size=(n_rows, n_features)) * (
        random.random((n_rows, n_features)) < random.choice([0.05, 1])
    )
    if random.random() < 0.3:
        X = X.round()
    if random.random() < 0.3:
        X = X[random.integers(n_rows, size=n_rows)][:, random.integers(n_features, size=n_features)]
    if random.random() < 0.3:
        X[:, random.integers(n_features)] = random.choice([0, 1, 1e8])
    signal = X[:, 0] + random.choice([0, 1]) * random.normal(size=n_rows)
    X *= 10.0 ** random.choice([0, 0, -8, 8], size=random.choice([1, n_features]))
    if loss == "squared":
        y = signal * 10.0 ** random.choice([-8, 0, 8])
    else:
        y = signal.argsort().argsort() * (3 if loss == "multinomial" else 2) // n_rows
    weight = random.choice([0, 0.01, 1, 100], n_rows) if random.random() < 0.3 else np.ones(n_rows)
    return sparse.csr_array(X) if random.random() < 0.5 else X, y, weight


def degenerate_fit(loss, l1_ratio, seed):
    """The estimator, and whether it warned; or None if the data leave nothing to fit."""
    random = np.random.default_rng(seed)
    X, y, weight = degenerate_problem(random, loss)
    options = {name: bool(random.random() < 0.25) for name in ("standardize", "positive")}
    options["fit_intercept"] = bool(random.random() < 0.8)
    strength = 10.0 ** random.choice([-10, -4, 0, 0, 4, 10])
    if l1_ratio is None:
        estimator = Ridge(strength, **options) if seed % 2 else LinearRegression(**options)
    else:
        estimator = make_estimator(loss, l1_ratio, strength, **options)
    if not weight.any() or (loss != "squared" and len(np.unique(y)) == 1):
        with pytest.raises(ValueError, match=r"one class|sample_weight"):
            estimator.fit(X, y, weight)
        return None, False
    if loss != "squared" and len(np.unique(y[weight > 0])) == 1:
        with pytest.warns(UserWarning, match="only one class with any weight"):
            estimator.fit(X, y, weight)
        assert np.isfinite(estimator.decision_function(X)).all()
        return None, False
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        estimator.fit(X, y, weight)
    return estimator, any(warning.category is ConvergenceWarning for warning in caught)


@pytest.mark.parametrize(
    ("loss", "l1_ratio"),
    [("squared", None), ("squared", 0.5), *((loss, r) for loss in LOSSES for r in (0, 1))],
)
def test_degenerate_problems_end_well(loss, l1_ratio):
    for seed in range(30):
        fitted, warned = degenerate_fit(loss, l1_ratio, seed)
        if fitted is not None:
            assert np.isfinite(fitted.coef_).all(), seed
            assert np.isfinite(fitted.intercept_).all(), seed
            assert warned == (not fitted.gap_ <= 1e-6), seed
