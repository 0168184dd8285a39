"""At 50,000 rows, a tuning does not depend on how the same data are laid out."""

from functools import cache

import numpy as np
import pytest
from scipy import sparse

import regtune
from tests.routes.models import MODELS

pytestmark = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")

N_ROWS = 50_000
#: A model, its l1_ratio, and whether it standardizes.
SETTINGS = [
    ("ridge", 0, False),
    ("ridge-classes", 0, True),
    ("elastic-net", 1, False),
    ("elastic-net", 0.5, True),
    ("logistic", 0, False),
    ("logistic", 1, True),
    ("multinomial", 1, False),
    ("squared-hinge", 0, True),
    ("squared-hinge", 1, False),
    ("hinge", 0, False),
]


@cache
def table(name):
    """Numbers in several units, and all the levels of three categories; sorted by the signal."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(N_ROWS, 3))
    levels = [np.eye(count)[random.integers(count, size=N_ROWS)] for count in (3, 8, 20)]
    X = np.hstack([numbers * [1, 5, 0.2] + [0, 20, 0], *levels])
    signal = numbers @ [0.3, -0.2, 0.1] + X[:, 3:10] @ random.normal(0, 0.3, 7)
    signal += random.normal(size=N_ROWS)
    order = np.argsort(signal)
    y = MODELS[name].target(signal[order], random)
    return X[order], y, np.ones(N_ROWS), random.integers(3, size=N_ROWS)


def shuffled_rows(*arrays):
    order = np.random.default_rng(1).permutation(len(arrays[0]))
    return [array[order] for array in arrays]


def reversed_columns(X, *by_row):
    return np.asfortranarray(X[:, ::-1]), *by_row


def stored_sparse(X, *by_row):
    return sparse.csr_array(X), *by_row


def with_weightless_rows(X, y, weight, fold):
    """Wild rows with the wrong targets, before all the others."""
    extra = 1000 * X[:5000], y[-5000:], np.zeros(5000), fold[:5000]
    return [np.concatenate(pair) for pair in zip(extra, (X, y, weight, fold), strict=True)]


def tuned(name, l1_ratio, standardize, X, y, weight, fold):
    model = MODELS[name]
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
    estimator = model.estimator(l1_ratio, standardize=standardize)
    cv = "loo" if model.unit == "ridge" else splits
    return regtune.tune(estimator, X, y, grid=8, cv=cv, sample_weight=weight)


@cache
def as_stored(*setting):
    return tuned(*setting, *table(setting[0]))


@pytest.mark.parametrize(
    "layout", [shuffled_rows, reversed_columns, stored_sparse, with_weightless_rows]
)
@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: "-".join(map(str, setting)))
def test_the_grid_the_scores_and_the_choice_stay(setting, layout):
    expected, found = as_stored(*setting), tuned(*setting, *layout(*table(setting[0])))
    # Within the tolerance of a fit, a few rows at the boundary may fall either way.
    noise = 5e-4 if expected.scoring == "accuracy" else 1e-4 * np.abs(expected.mean).min()
    assert max(expected.max_gap, found.max_gap) <= 1e-6
    np.testing.assert_allclose(found.grid, expected.grid, 1e-8)
    np.testing.assert_allclose(found.mean, expected.mean, 0, noise)
    chosen = np.argmin(np.abs(np.log(expected.grid / found.chosen)))
    assert expected.mean[chosen] >= expected.mean.max() - noise / 2
