"""Ridge's leave-one-out on every route, against a refit by plain least squares for each row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from regtune.common import routes
from regtune.data.rows import Data
from regtune.families.squared import Squared
from regtune.model import Model
from regtune.selection import leave_one_out
from regtune.selection.leave_one_out import LeftOut, OutOfReach, is_within_reach
from regtune.solvers.control import new_halt

STRENGTHS = np.geomspace(1e4, 1e-2, 25)
CHECKED = slice(None, None, 3)


def table(n_rows, n_features, n_classes=0, weighted=True, offset=False):
    random = np.random.default_rng(n_features)
    X = random.normal(1, 1, (n_rows, n_features)) * random.lognormal(0, 1, n_features)
    X[:, 0], X[:, 1], X[:, 2] = 0.3, np.arange(n_rows) == 4, np.arange(n_rows) != 5
    X[:, 3] = np.arange(n_rows) % 3 == 0
    X[:, 4], X[7, 5] = 1 - X[:, 3], 300
    y = X[:, 3:5] + random.normal(size=(n_rows, 2))
    if n_classes:
        y = np.append(np.arange(n_rows - 1) ** 2 % 5 % (n_classes - 1), n_classes - 1)
    weight = random.choice([0.0, 0.3, 1, 1, 2.5], n_rows) if weighted else np.ones(n_rows)
    weight[[4, 5, 7, -1]] = 1
    return Data(X, y, weight, n_classes, random.normal(size=(n_rows, 2)) if offset else None)


def refit(model, data, weight, strength):
    """f on every row."""
    X, kept = data.X, weight > 0
    variance = np.average((X - np.average(X, 0, weight)) ** 2, 0, weight)
    l2 = np.ones(X.shape[1]) if model.penalty_factors is None else model.penalty_factors
    l2 = l2 * np.where(np.ptp(X[kept], axis=0) > 0, variance, 1) ** model.standardize
    if model.class_weight == "balanced":
        totals = np.bincount(data.y, weight)
        weight = weight * totals.mean(where=totals > 0) / np.where(totals, totals, 1)[data.y]
    offset = 0 if data.offset is None else data.offset
    y, root = data.targets(np.arange(len(X))) - offset, np.sqrt(weight)[:, None]
    if model.fit_intercept:
        X, l2 = np.column_stack([X - X[kept][0], np.ones(len(X))]), np.append(l2, 0)
    X, l2 = X[:, l2 < np.inf], l2[l2 < np.inf]
    A = np.vstack([root * X, np.diag(np.sqrt(strength * l2))])
    norms = np.linalg.norm(A, axis=0) + 1e-300
    coef = np.linalg.lstsq(A / norms, np.vstack([root * y, np.zeros((len(l2), y.shape[1]))]))[0]
    return X / norms @ coef + offset


def assert_exact(model, data, exponent=0.0, storage=np.array, split_rows=True, atol=1e-7):
    stored = Data(storage(data.X), data.y, data.weight, data.n_classes, data.offset).sample()
    task = LeftOut("loo", model, stored, stored, exponent, new_halt())
    path, _, tiles = task.predict(STRENGTHS, None, split_rows)
    f = np.full((len(stored.rows), len(STRENGTHS), data.n_outputs), np.nan)
    for tile in (job() for job in tiles):
        assert split_rows or tile.rows.tolist() == list(range(len(f)))
        f[tile.rows, tile.values] = tile.f
    for i, row in enumerate(stored.rows):
        weight = data.weight * (np.arange(len(data.X)) != row)
        carried = STRENGTHS[CHECKED] * (weight.sum() / data.weight.sum()) ** exponent
        expected = [refit(model, data, weight, strength)[row] for strength in carried]
        assert_allclose(f[i, CHECKED], expected, rtol=atol, atol=atol, err_msg=f"row {row}")
    fitted = path.decide(data.X)[:, -1] + (0 if data.offset is None else data.offset)
    assert_allclose(fitted, refit(model, data, data.weight, STRENGTHS[-1]), rtol=atol, atol=atol)


def factors(n_features):
    return np.append(np.linspace(0.5, 2, n_features - 3), [0, np.inf, 1])


@pytest.mark.parametrize("n_features", [9, 40])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("standardize", "exponent"), [(False, 0), (True, 0), (False, 1), (True, 1)]
)
@pytest.mark.parametrize("has_extras", [False, True])
def test_scales_and_strength_follow_the_row(
    n_features, fit_intercept, standardize, exponent, has_extras
):
    options = {"penalty_factors": factors(n_features)} if has_extras else {}
    model = Model(Squared(), fit_intercept=fit_intercept, standardize=standardize, **options)
    assert_exact(model, table(30, n_features, offset=has_extras), exponent)


@pytest.mark.parametrize("n_features", [9, 40])
@pytest.mark.parametrize(("weighted", "standardize"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("split_rows", [True, False])
def test_classes_are_balanced_anew(n_features, weighted, standardize, split_rows, monkeypatch):
    monkeypatch.setattr(leave_one_out, "_TILE_ROWS", 7)
    model = Model(Squared(), standardize=standardize, class_weight="balanced")
    assert_exact(model, table(30, n_features, 4, weighted), 0.5, split_rows=split_rows)


@pytest.mark.parametrize(("n_features", "storage"), [(9, sparse.csr_array), (40, np.array)])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    "limits",
    [
        {"SQUARED_CONDITION": -np.inf},
        {"SQUARED_CONDITION": -np.inf, "PLAIN_SVD": -np.inf},
        {"DOMINANT_COLUMNS": -np.inf},
        {"LEVERAGE_ODDS": -np.inf},
        {"RESCALED_SHARE": -np.inf},
        {"RESCALED_SHARE": np.inf, "SPARSE_PRODUCT": np.inf},
    ],
    ids=str,
)
def test_every_route_is_exact(n_features, storage, standardize, limits, monkeypatch):
    for name, limit in limits.items():
        monkeypatch.setattr(getattr(routes, name), "limit", limit)
    weights = np.where(factors(n_features) == 0, 1, factors(n_features))
    model = Model(Squared(), standardize=standardize, penalty_factors=weights)
    assert_exact(model, table(30, n_features, offset=True), storage=storage)


@pytest.mark.parametrize("n_features", [9, 40])
@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
def test_timestamps_need_no_factorization_of_x(n_features, storage, monkeypatch):
    monkeypatch.setattr("regtune.solvers.direct.ridge.triangularize", None)
    data = table(30, n_features)
    data.X[:, 6] = 1.7e12 + 3e10 * np.sin(np.arange(30))
    data.X[:, 7] = data.X[:, 6] + 1e9 * np.cos(np.arange(30) ** 2)
    assert_exact(Model(Squared()), data, storage=storage)


def test_ordinary_rows_are_not_refitted(monkeypatch):
    monkeypatch.delattr(LeftOut, "refit_without")
    data = table(60, 12, 3)
    data.X = np.delete(data.X, [2, 5], axis=1)
    assert_exact(Model(Squared(), standardize=True, class_weight="balanced"), data, 1.0)


def test_what_is_out_of_reach_is_known_beforehand(monkeypatch):
    sample, plain = table(30, 9, 3).sample(), Model(Squared())
    costly = [Model(Squared(), standardize=True), Model(Squared(), class_weight="balanced")]
    assert all(is_within_reach(model, sample) for model in [plain, *costly])
    monkeypatch.setattr(routes.RESCALING_WORK, "limit", 10)
    assert [is_within_reach(model, sample) for model in [plain, *costly]] == [True, False, False]
    for route in (routes.SMALL_FACTOR, routes.LARGE_FACTOR, routes.REQUIRED_FACTOR):
        monkeypatch.setattr(route, "limit", 8)
    assert not is_within_reach(plain, sample)
    with pytest.raises(OutOfReach, match="Use a number of folds"):
        LeftOut("loo", plain, sample, sample, 0.0, new_halt()).predict(STRENGTHS, None, True)
