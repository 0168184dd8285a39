"""Group penalties against Clarabel and scikit-learn, with stored Hessians and without."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import regtune
from regtune.common import routes
from tests.solvers.oracle import LOSSES, Oracle, make_data, make_estimator

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@pytest.fixture(params=["factored", "stored", "matrix-free"])
def route(request, monkeypatch):
    monkeypatch.setattr(routes.FACTORING_COST, "limit", np.inf)
    if request.param == "factored":
        monkeypatch.setattr(routes.GROUP_SWEEPS, "limit", -np.inf)
    if request.param == "matrix-free":
        monkeypatch.setattr(routes.LARGE_FACTOR, "limit", -np.inf)
        monkeypatch.setattr(routes.SMALL_FACTOR, "limit", -np.inf)
        monkeypatch.setattr(routes.DENSE_COPY, "limit", -np.inf)


def check(estimator, X, y, weight=None):
    oracle, fitted = Oracle(estimator, X, y, weight), clone(estimator).fit(X, y, weight)
    assert -1e-6 <= oracle.excess(fitted) <= fitted.gap_ + 1e-12 <= 1e-6
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        rough = clone(estimator).set_params(max_iter=1, tol=0.05).fit(X, y, weight)
    assert oracle.excess(rough) <= rough.gap_ + 1e-12
    return np.atleast_2d(fitted.coef_)


def check_in_groups(loss, l1_ratio, shape, storage, group_size, **options):
    """With scattered groups, a free column, and uneven factors and weights."""
    X, y = make_data(loss, shape, storage)
    random = np.random.default_rng(0)
    groups = random.permutation(X.shape[1]) // group_size
    factors = random.uniform(0.5, 2, X.shape[1]) * (np.arange(X.shape[1]) > 0)
    options |= {"feature_groups": groups, "penalty_factors": factors, "standardize": True}
    estimator = make_estimator(loss, l1_ratio, 2, **options)
    return X, groups, check(estimator, X, y, random.integers(1, 4, len(y)) * 0.5)


every_loss = pytest.mark.parametrize(
    ("loss", "l1_ratio"), [(loss, 1) for loss in LOSSES] + [("squared", 0.5), ("logistic", 0.5)]
)
both_shapes = pytest.mark.parametrize(("shape", "storage"), [("tall", "dense"), ("wide", "sparse")])


@every_loss
@both_shapes
def test_groups_enter_whole_at_the_optimum(loss, l1_ratio, shape, storage, route):
    X, groups, coef = check_in_groups(loss, l1_ratio, shape, storage, group_size=3)
    assert coef[:, 1:].any()
    # Under a hinge a column can lie wholly in rows without a gradient, and stay 0 within its group.
    for group in set(groups) - {groups[0]} if "hinge" not in loss else ():
        used = coef[:, (groups == group) & (abs(X).sum(axis=0) > 0)] != 0
        assert (used.all(axis=1) | ~used.any(axis=1)).all()


@every_loss
@both_shapes
def test_the_sparse_group_lasso_is_optimal(loss, l1_ratio, shape, storage, route):
    X, groups, (coef, *_) = check_in_groups(loss, l1_ratio, shape, storage, 4, within_groups=0.6)
    if shape == "wide":  # Some group has entered in part.
        is_in_used_group = np.isin(groups, groups[1:][coef[1:] != 0])
        assert (coef[is_in_used_group & (abs(X).sum(axis=0) > 0)] == 0).any()


@pytest.mark.parametrize("share", [0.5, 1])
@pytest.mark.parametrize("groups", [None, np.arange(6) // 2])
def test_within_groups_may_leave_a_column_out_for_some_classes(share, groups, route):
    X, y = make_data("multinomial", "tall", "dense")
    options = {"group_classes": True, "feature_groups": groups, "within_groups": share}
    is_used = check(make_estimator("multinomial", 1, 2, **options), X, y) != 0
    assert (is_used.any(axis=0) & ~is_used.all(axis=0)).any()


@pytest.mark.parametrize("name", ["Lasso", "MultiTaskLasso"])
def test_all_of_the_norm_within_groups_is_the_lasso(name):
    X, y = make_data("squared", "tall", "dense")
    Y = np.column_stack([y, y**2])
    options = {"feature_groups": np.arange(6) // 3, "within_groups": 1, "tol": 1e-12}
    expected = linear_model.Lasso(0.1, tol=1e-12).fit(X, Y).coef_
    coef = getattr(regtune, name)(0.1, **options).fit(X, Y).coef_
    np.testing.assert_allclose(coef, expected, atol=1e-6)


def test_a_sparse_group_twin_starts_at_the_empty_model_and_survives_saving(tmp_path):
    X, y = make_data("squared", "wide", "dense")
    options = {"feature_groups": np.arange(320) // 5, "within_groups": 0.5}
    twin = regtune.ElasticNetCV(l1_ratio=1, **options).fit(X, y)
    path = twin.tuning_.path
    assert path.n_nonzero[0] == 0
    plain = clone(twin.tuning_.estimator)
    assert plain.set_params(alpha=0.999 * path.grid[0]).fit(X, y).coef_.any()
    assert twin.tuning_.max_gap <= 1e-6
    assert Oracle(twin.tuning_.estimator, X, y).excess(twin) <= 1e-6
    regtune.save(twin, tmp_path / "model.json")
    loaded = regtune.load(tmp_path / "model.json")
    assert loaded.within_groups == 0.5
    assert (loaded.predict(X) == twin.predict(X)).all()
    with pytest.raises(ValueError, match="within_groups must"):
        plain.set_params(within_groups=1.5).fit(X, y)


@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize("groups", [None, np.arange(320) // 2])
def test_a_column_enters_for_all_classes(l1_ratio, groups, route):
    options = {"group_classes": True, "feature_groups": groups}
    estimator = make_estimator("multinomial", l1_ratio, 1, **options)
    used = check(estimator, *make_data("multinomial", "wide", "dense")) != 0
    assert 0 < used.any(axis=0).sum() == used.all(axis=0).sum() < 320


def several_targets(shape):
    X, y = make_data("squared", shape, "dense")
    return X, np.column_stack([y, X[:, 2] - y[::-1], 100 + X[:, 1]])


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("name", ["MultiTaskLasso", "MultiTaskElasticNet"])
def test_multi_task_models_match_scikit_learn(name, shape, route):
    X, Y = several_targets(shape)
    ours = getattr(regtune, name)(alpha=0.2, tol=1e-12).fit(X, Y)
    theirs = getattr(linear_model, name)(alpha=0.2, tol=1e-13, max_iter=100_000).fit(X, Y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


def test_the_tuned_multi_task_lasso_matches_scikit_learn():
    X, Y = several_targets("tall")
    ours = regtune.MultiTaskLassoCV(alphas=20).fit(X, Y)
    theirs = linear_model.MultiTaskLassoCV(alphas=ours.alphas_, tol=1e-10).fit(X, Y)
    assert ours.alphas_[0] == pytest.approx(linear_model.MultiTaskLassoCV().fit(X, Y).alphas_[0])
    np.testing.assert_allclose(ours.mse_path_, theirs.mse_path_, rtol=1e-4)


@pytest.mark.parametrize("loss", ["squared", "logistic", "multinomial"])
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_the_grid_starts_where_the_first_group_is_about_to_enter(loss, shape):
    X, y = make_data(loss, shape, "dense", seed=1)
    options = {"feature_groups": np.arange(X.shape[1]) // 2, "standardize": True}
    tuning = regtune.tune(make_estimator(loss, 1, 1, **options), X, y, grid=30, cv=3)
    path = tuning.path
    assert tuning.max_gap <= 1e-6
    assert not path.coef[0].any()
    assert path.coef[1].any()
    assert Oracle(path.estimator(15), X, y).excess(path.estimator(15)) <= path.gap[15] + 1e-12


def test_swept_targets_each_keep_their_own_intercept(monkeypatch):
    """Were the intercepts to move as one, most of these fits would not converge."""
    monkeypatch.setattr(routes.LARGE_FACTOR, "limit", -np.inf)
    random = np.random.default_rng(0)
    X = random.normal(0.5, 1, size=(80, 400))
    Y = X[:, :100:10] @ random.normal(size=(10, 3)) + random.normal(size=(80, 3))
    path = regtune.fit_path(regtune.MultiTaskLasso(feature_groups=np.arange(400) // 4), X, Y)
    assert path.gap.max() <= 1e-6


def test_an_excluded_column_is_as_good_as_dropped(route):
    X, y = make_data("squared", "tall", "dense")
    groups, factors = np.array([0, 0, 0, 1, 1, 2]), [1, np.inf, 1, 1, 1, 1]
    fitted = regtune.Lasso(0.1, feature_groups=groups, penalty_factors=factors).fit(X, y)
    coef, intercept = cp.Variable(5), cp.Variable()
    loss = cp.sum_squares(y - np.delete(X, 1, 1) @ coef - intercept) / (2 * len(y))
    norms = np.sqrt(2) * (cp.norm(coef[:2]) + cp.norm(coef[2:4])) + cp.abs(coef[4])
    cp.Problem(cp.Minimize(loss + 0.1 * norms)).solve(cp.CLARABEL)
    np.testing.assert_allclose(fitted.coef_, np.insert(coef.value, 1, 0), atol=1e-4)


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_units_beyond_single_precision_change_nothing(unit, route):
    X, y = make_data("squared", "wide", "dense")
    X[:, 4] = 0.0
    lasso = regtune.Lasso(0.1, feature_groups=np.arange(X.shape[1]) // 4, tol=1e-10)
    scaled = clone(lasso).set_params(alpha=0.1 * unit**2).fit(X * unit, y * unit)
    np.testing.assert_allclose(scaled.coef_, lasso.fit(X, y).coef_, atol=1e-6)


def test_a_group_of_nearly_equal_columns_of_very_different_sizes(route):
    X, y = make_data("logistic", "tall", "dense")
    copies = X[:, :1] + 0.01 * np.random.default_rng(0).normal(size=(len(X), 30))
    X = np.column_stack([copies * np.geomspace(0.01, 100, 30), X[:, 1:]])
    groups = np.maximum(np.arange(X.shape[1]), 29)
    assert check(make_estimator("logistic", 1, 2, feature_groups=groups), X, y)[0, :30].all()


def test_cox_regression_is_optimal_under_groups(route):
    """By the conditions for an optimum, with the gradient of Breslow's likelihood written out."""
    random = np.random.default_rng(0)
    X, groups, event = random.normal(size=(60, 90)), np.arange(90) // 3, random.random(60) < 0.7
    time = random.exponential(np.exp(X[:, 0] - X[:, 7]))
    cox = regtune.CoxRegression(0.03, l1_ratio=1, feature_groups=groups, tol=1e-9)
    coef = cox.fit(X, np.column_stack([time, event])).coef_.reshape(-1, 3)
    risk = (time >= time[event, None]) * np.exp(X @ coef.ravel())
    score = (X[event] - risk @ X / risk.sum(axis=1, keepdims=True)).sum(axis=0).reshape(-1, 3)
    score /= 60 * 0.03 * np.sqrt(3)
    used = coef.any(axis=1)
    heading = coef[used] / np.linalg.norm(coef[used], axis=1, keepdims=True)
    np.testing.assert_allclose(score[used], heading, atol=1e-4)
    assert np.linalg.norm(score[~used], axis=1).max() <= 1


def test_what_is_refused():
    X, y = make_data("squared", "tall", "dense")
    with pytest.raises(ValueError, match="positive are not supported with a group penalty"):
        regtune.Lasso(feature_groups=[0, 0, 1, 1, 2, 2], positive=True).fit(X, y)
    with pytest.raises(ValueError, match="For one target, use Lasso"):
        regtune.MultiTaskLasso().fit(X, y)
