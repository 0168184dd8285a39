"""Partitioned rows give what the same rows give in memory."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from regtune import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LinearRegression,
    LinearSVC,
    LinearSVCCV,
    LogisticRegression,
    LogisticRegressionCV,
    MultiTaskElasticNet,
    MultiTaskLasso,
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
    RidgeCV,
    fit_path,
    tune,
)

pytestmark = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")

# A gap of 1e-12 puts both sides' coefficients within about 1e-6 of the optimum.
TOL, CLOSE = 1e-12, {"rtol": 1e-5, "atol": 1e-5}
FREE = [0, 1, 2, 1, 0, 0.5]
PAIRS = [0, 0, 1, 1, 2, 2]


def assert_same_tuning(found, expected, X):
    assert_allclose(found.grid, expected.grid, rtol=1e-6)
    assert_allclose(found.scores, expected.scores, **CLOSE)
    assert_allclose(found.mean, expected.mean, **CLOSE)
    assert_allclose(found.se, expected.se, **CLOSE)
    assert_allclose(found.path.coef, expected.path.coef, **CLOSE)
    assert_allclose([found.best, found.one_se], [expected.best, expected.one_se], rtol=1e-6)
    assert_allclose(scores_of(found.estimator, X), scores_of(expected.estimator, X), **CLOSE)
    assert found.max_gap <= found.estimator.tol


def scores_of(estimator, X):
    return getattr(estimator, "decision_function", estimator.predict)(X)


def objective(model, X, y):
    """Of a logistic model, or of an SVM for two classes."""
    if isinstance(model, LinearSVC):
        signs = np.where(y == model.classes_[1], 1, -1)
        losses = np.maximum(1 - signs * model.decision_function(X), 0) ** 2
    else:
        losses = -model.predict_log_proba(X)[y[:, None] == model.classes_]
    is_l1 = getattr(model, "l1_ratio", 0) == 1 or model.penalty == "l1"
    return model.C * losses.sum() + (np.abs(model.coef_) if is_l1 else model.coef_**2 / 2).sum()


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (Ridge(), "number"),
        (Lasso(), "number"),
        (ElasticNet(standardize=True), "numbers"),
        (LogisticRegression(l1_ratio=1, standardize=True), "binary"),
        (LinearSVC(), "binary"),
    ],
    ids=str,
)
def test_a_cluster_tunes_uneven_partitions_with_huge_means(client, cut, problem, estimator, kind):
    X, y, weight = problem(kind, mean=1e6)
    estimator = clone(estimator).set_params(tol=TOL)
    options = {"grid": [0.02, 0.01], "cv": 3, "size_exponent": 0.5}
    found = tune(estimator, cut(X), cut(y), sample_weight=cut(weight), **options)
    assert_same_tuning(found, tune(estimator, X, y, sample_weight=weight, **options), X)


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (Lasso(feature_groups=PAIRS), "number"),
        (ElasticNet(feature_groups=PAIRS, penalty_factors=[0, 0, 1, 1, 2, 2]), "numbers"),
        (MultiTaskLasso(), "numbers"),
        (MultiTaskElasticNet(feature_groups=PAIRS, standardize=True), "numbers"),
        (PoissonRegressor(l1_ratio=1, feature_groups=PAIRS), "number"),
        (LogisticRegression(l1_ratio=1, feature_groups=PAIRS), "binary"),
        (LogisticRegression(l1_ratio=1, group_classes=True, standardize=True), "classes"),
        (LinearSVC("l1", feature_groups=PAIRS), "classes"),
    ],
    ids=lambda each: each if isinstance(each, str) else type(each).__name__,
)
def test_group_penalties_tune_as_in_memory(in_process, cut, problem, estimator, kind):
    X, y, weight = problem(kind, mean=5.0)
    y = np.abs(y) if kind == "number" else y
    estimator, options = clone(estimator).set_params(tol=TOL), {"grid": 5, "cv": 3}
    found = tune(estimator, cut(X), cut(y), sample_weight=cut(weight), **options)
    expected = tune(estimator, X, y, sample_weight=weight, **options)
    assert_same_tuning(found, expected, X)
    assert_array_equal(found.path.n_nonzero, expected.path.n_nonzero)


@pytest.mark.parametrize("shape", [(20, 50), (60, 3)], ids=["wide", "one column"])
@pytest.mark.parametrize("estimator", [PoissonRegressor(0), LogisticRegression(np.inf)], ids=str)
def test_a_fit_without_a_finite_optimum_warns_of_separation(in_process, cut, estimator, shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.integers(0, 2, shape[0])
    X[:, 0] = (y == 0) & (X[:, 1] > 0)
    with pytest.warns(ConvergenceWarning, match="separation"):
        estimator.fit(cut(X), cut(y))


def test_a_cluster_reads_parquet_files_some_of_which_are_filtered_away(client, problem, tmp_path):
    X, y, weight = problem("binary")
    table = pd.DataFrame(X, columns=list("abcdef")).assign(
        y=y, w=weight, part=np.arange(600) // 150
    )
    dd.from_pandas(table, npartitions=4).to_parquet(tmp_path)
    lazy, model = dd.read_parquet(tmp_path), LogisticRegressionCV([0.02, 0.01], cv=3, tol=TOL)
    found, expected = (
        clone(model).fit(rows[list("abcdef")], rows["y"], sample_weight=rows["w"])
        for rows in (lazy[lazy["part"] != 1], table[table["part"] != 1])
    )
    assert_same_tuning(found.tuning_, expected.tuning_, table[list("abcdef")])
    assert_array_equal(found.feature_names_in_, list("abcdef"))
    assert_array_equal(found.classes_, ["no", "yes"])


@pytest.mark.parametrize(
    ("estimator", "kind", "scoring"),
    [
        (Ridge(standardize=True), "numbers", "r2"),
        (Ridge(penalty_factors=FREE, fit_intercept=False), "number", None),
        (Ridge(positive=True), "number", "neg_root_mean_squared_error"),
        (Lasso(penalty_factors=FREE, standardize=True), "number", "neg_mean_absolute_error"),
        (Lasso(positive=True, penalty_factors=FREE), "numbers", None),
        (ElasticNet(fit_intercept=False, standardize=True), "number", "r2"),
        (RidgeClassifier(class_weight="balanced", standardize=True), "classes", None),
        (RidgeClassifier(class_weight={"no": 3}, penalty_factors=FREE), "binary", "accuracy"),
        (LogisticRegression(), "binary", None),
        (LogisticRegression(l1_ratio=1, penalty_factors=FREE), "binary", None),
        (LogisticRegression(l1_ratio=0.5, fit_intercept=False, positive=True), "binary", None),
        (LogisticRegression(class_weight="balanced", standardize=True), "classes", None),
        (LogisticRegression(l1_ratio=1), "classes", None),
        (LinearSVC(class_weight="balanced"), "classes", "balanced_accuracy"),
        (LinearSVC(penalty="l1", standardize=True), "binary", None),
        (LinearSVC(penalty="l1", penalty_factors=FREE), "binary", None),
        (LinearSVC(penalize_intercept=True, intercept_scaling=2), "binary", None),
    ],
    ids=str,
)
def test_every_option_and_the_grid_from_the_data(
    in_process, cut, problem, estimator, kind, scoring
):
    X, y, weight = problem(kind, mean=0.5)
    estimator, options = clone(estimator).set_params(tol=TOL), {"grid": 6, "scoring": scoring}
    found = tune(estimator, cut(X), cut(y), sample_weight=cut(weight), cv=3, **options)
    expected = tune(estimator, X, y, sample_weight=weight, cv=3, **options)
    assert_same_tuning(found, expected, X)
    if expected.path.df is not None:
        assert_allclose(found.path.df[1:], expected.path.df[1:], **CLOSE)


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (LinearRegression(), "numbers"),
        (LinearRegression(fit_intercept=False, positive=True), "number"),
        (Ridge(alpha=[0, 1, 100]), "numbers"),
        (Lasso(0.1), "number"),
        (LogisticRegression(C=np.inf), "binary"),
        (LinearSVC(penalty="l1"), "classes"),
        (ElasticNetCV(alphas=5, l1_ratio=[0.2, 1]), "number"),
        (RidgeCV(alphas=5, cv=4, alpha_per_target=True), "numbers"),
        (LogisticRegressionCV([0.01, 1], l1_ratios=[0, 1], cv=2), "binary"),
        (LinearSVCCV(Cs=[0.01, 1], cv=2), "binary"),
    ],
    ids=str,
)
def test_estimators_gain_the_same_attributes(in_process, cut, problem, estimator, kind):
    X, y, weight = problem(kind)
    estimator = clone(estimator).set_params(tol=TOL)
    found = pickle.loads(pickle.dumps(clone(estimator).fit(cut(X), cut(y), cut(weight))))
    expected = clone(estimator).fit(X, y, weight)
    names = {name for name in vars(expected) if name.endswith("_")}
    assert {name for name in vars(found) if name.endswith("_")} == names
    for name in names - {"tuning_", "solver_", "n_iter_", "classes_"}:
        assert np.shape(getattr(found, name)) == np.shape(getattr(expected, name)), name
        assert_allclose(getattr(found, name), getattr(expected, name), err_msg=name, **CLOSE)


@pytest.mark.parametrize(
    "estimator", [LinearRegression(standardize=True), Ridge(1e-3), LogisticRegression()], ids=str
)
def test_repeated_and_constant_columns(in_process, cut, problem, estimator):
    X, y, _ = problem("binary" if hasattr(estimator, "C") else "number")
    X = np.column_stack([X, 2 * X[:, 0], np.full(len(X), 1e6 + 0.1)])
    found = clone(estimator).set_params(tol=TOL).fit(cut(X), cut(y))
    expected = clone(estimator).set_params(tol=TOL).fit(X, y)
    assert_allclose(found.coef_, expected.coef_, **CLOSE)
    assert not found.coef_[..., -1].any()


@pytest.mark.parametrize("estimator", [Ridge(), Lasso(standardize=True, tol=1e-9)], ids=str)
def test_columns_too_alike_for_cross_products(in_process, cut, estimator):
    rng = np.random.default_rng(1)
    base, detail, noise = rng.normal(size=(3, 400))
    X, y = np.column_stack([base, base + 1e-6 * detail]), detail + 0.01 * noise
    options = {"grid": [1e-9, 1e-12], "cv": 3}
    found = tune(estimator, cut(X), cut(y), **options)
    # Scored by a scorer, because in memory the built-in metric would use the cross-products too.
    error = lambda model, X, y: -np.mean((model.predict(X) - y) ** 2)  # noqa: E731
    expected = tune(estimator, X, y, scoring=error, **options)
    assert_allclose(found.path.coef, expected.path.coef, rtol=1e-5)
    assert_allclose(found.scores, expected.scores, rtol=1e-5)
    assert found.max_gap <= 1e-6


@pytest.mark.parametrize(
    "estimator",
    [LogisticRegression(), LogisticRegression(l1_ratio=1), LinearSVC(), LinearSVC(penalty="l1")],
    ids=str,
)
@pytest.mark.parametrize("max_iter", [1, 2, 3, 5, 1000])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_gap_bounds_the_distance_to_the_optimum(in_process, cut, problem, estimator, max_iter):
    X, y, _ = problem("binary")
    found = clone(estimator).set_params(max_iter=max_iter).fit(cut(X), cut(y))
    best = objective(clone(estimator).set_params(tol=TOL).fit(X, y), X, y)
    assert 1 - best / objective(found, X, y) <= found.gap_ + 1e-13
    assert max_iter < 1000 or found.gap_ <= 1e-6


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("kind", [LinearSVC, LogisticRegression])
def test_separable_unscaled_classes_at_a_large_C(in_process, cut, kind, penalty):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(300, 4))
    X, y = X * [1e3, 1, 1e-2, 10], X[:, 0] + X[:, 1] > 0
    estimator = kind(penalty=penalty, C=1e4, tol=1e-9)
    found, expected = clone(estimator).fit(cut(X), cut(y)), clone(estimator).fit(X, y)
    assert_allclose(found.coef_[0, :2], expected.coef_[0, :2], rtol=1e-3)


def test_a_fit_cut_short_warns_and_a_warm_start_finishes_it(in_process, cut, problem):
    X, y, _ = problem("binary")
    model = LogisticRegression(max_iter=2, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="duality gap reached"):
        model.fit(cut(X), cut(y))
    cold = LogisticRegression().fit(cut(X), cut(y))
    assert model.set_params(max_iter=100).fit(cut(X), cut(y)).n_iter_ < cold.n_iter_
    assert_allclose(model.coef_, cold.coef_, atol=1e-3)


FORMS = {
    "y in memory": lambda X, y, cut: (cut(X), y),
    "y cut elsewhere": lambda X, y, cut: (cut(X), cut(y, [0.2, 0.2, 0.9, 1])),
    "columns in chunks": lambda X, y, cut: (da.from_array(X, (170, 4)), cut(y)),
    "unknown sizes": lambda X, y, cut: (cut(X)[cut(np.ones(600, bool))], cut(y, [0.5])),
    "frame and array": lambda X, y, cut: (dd.from_pandas(pd.DataFrame(X), npartitions=3), cut(y)),
    "array and series": lambda X, y, cut: (cut(X), dd.from_pandas(pd.Series(y), npartitions=4)),
    "float32": lambda X, y, cut: (cut(X.astype(np.float32)), cut(y)),
    "sparse": lambda X, y, cut: (cut(X).map_blocks(sparse.csr_matrix), cut(y)),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_input(in_process, cut, problem, form):
    for estimator, kind in (Lasso(tol=TOL), "number"), (LogisticRegression(tol=TOL), "binary"):
        X, y, _ = problem(kind)
        X = X.astype(np.float32).astype(np.float64)
        found = fit_path(estimator, *FORMS[form](X, y, cut), grid=[1, 0.1])
        expected = fit_path(estimator, X, y, grid=[1, 0.1])
        assert_allclose(found.coef, expected.coef, **CLOSE)
        assert_allclose(found.intercept, expected.intercept, **CLOSE)


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (LogisticRegression(l1_ratio=1), "binary"),
        (LogisticRegression(), "classes"),
        (LinearSVC(), "binary"),
    ],
    ids=str,
)
def test_a_close_grid_is_certified_at_every_value(in_process, cut, problem, estimator, kind):
    X, y, _ = problem(kind)
    found = fit_path(estimator, cut(X), cut(y), grid=100)
    exact = fit_path(clone(estimator).set_params(tol=TOL), X, y, grid=found.grid)
    for k, gap in enumerate(found.gap):
        excess = 1 - objective(exact.estimator(k), X, y) / objective(found.estimator(k), X, y)
        assert excess - 1e-13 <= gap <= 1e-6


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [(Lasso(), "number"), (Ridge(), "numbers"), (LogisticRegression(), "binary")],
    ids=str,
)
def test_an_offset_follows_its_rows(in_process, cut, problem, estimator, kind):
    X, y, weight = problem(kind)
    estimator, offset = clone(estimator).set_params(tol=TOL), np.sin(np.arange(600))
    options = {"grid": 4, "cv": 3, "sample_weight": weight}
    found = tune(estimator, cut(X), cut(y), offset=cut(offset, [0.5]), **options)
    expected = tune(estimator, X, y, offset=offset, **options)
    assert_allclose(found.scores, expected.scores, **CLOSE)
    assert_allclose(found.path.coef, expected.path.coef, **CLOSE)
    assert_allclose(
        getattr(found.estimator, "_null_objective", 0),
        getattr(expected.estimator, "_null_objective", 0),
    )
    method = getattr(found.estimator, "predict_proba", found.estimator.predict)
    for lazy in (cut(X), dd.from_pandas(pd.DataFrame(X), npartitions=3)):
        assert_allclose(method(lazy, offset=cut(offset)).compute(), method(X, offset=offset))
    with pytest.raises(ValueError, match="needs one to predict"):
        method(cut(X))


def test_counts_of_successes(in_process, cut, problem):
    X, _, weight = problem()
    trials = np.arange(600) % 4
    y = np.random.default_rng(0).binomial(trials, 1 / (1 + np.exp(-X[:, 0])))
    estimator, options = LogisticRegression(l1_ratio=1, tol=TOL), {"grid": 4, "cv": 3}
    found = tune(estimator, cut(X), cut(y), trials=cut(trials), sample_weight=weight, **options)
    assert_same_tuning(
        found, tune(estimator, X, y, trials=trials, sample_weight=weight, **options), X
    )


@pytest.mark.parametrize("estimator", [Lasso(), Ridge()], ids=str)
def test_bounds_and_excluded_columns(in_process, cut, problem, estimator):
    X, y, _ = problem()
    settings = {"penalty_factors": [1, np.inf, 0, 1, 1, 1], "bounds": (-0.2, 0.3), "tol": TOL}
    estimator = clone(estimator).set_params(**settings)
    assert_same_tuning(tune(estimator, cut(X), cut(y), grid=4), tune(estimator, X, y, grid=4), X)
