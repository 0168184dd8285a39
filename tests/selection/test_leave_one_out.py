"""Leave-one-out without refitting, against real refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.base import is_classifier
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regtune import Ridge, RidgeClassifier, tune
from regtune.selection import leave_one_out, validation
from tests.estimators.catalog import KINDS, any_edge, each

pytestmark = any_edge

ALPHAS = [100, 1, 1e-2, 1e-5]
WEIGHT = np.linspace(0.2, 4, 25)


def refitted_errors(make_model, X, y, weight):
    """(rows, alphas), from one scikit-learn fit for each."""
    errors = np.empty((len(y), len(ALPHAS)))
    for i, k in np.ndindex(errors.shape):
        rest = np.arange(len(y)) != i
        model = make_model(ALPHAS[k]).fit(X[rest], y[rest], weight[rest])
        errors[i, k] = (model.predict(X[[i]])[0] - y[i]) ** 2
    return errors


@pytest.mark.parametrize("n_features", [5, 24, 60])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_in_closed_form_equals_refits(n_features, fit_intercept, monkeypatch):
    monkeypatch.delattr(validation.CrossValidation, "assess")
    X, y = KINDS["ridge"].data(25, n_features)
    options = {"fit_intercept": fit_intercept}
    errors = refitted_errors(lambda a: linear_model.Ridge(a, solver="svd", **options), X, y, WEIGHT)
    for form in (X, sparse.csr_array(X)):
        tuning = tune(Ridge(**options), form, y, grid=ALPHAS, cv="loo", sample_weight=WEIGHT)
        assert_allclose(-tuning.scores, errors, rtol=1e-6)
        assert_allclose(-tuning.mean, np.average(errors, axis=0, weights=WEIGHT), rtol=1e-6)
        assert_allclose(tuning.se, errors.std(axis=0, ddof=1) / 5, rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (Ridge(penalty_factors=[0, 1, 2, 3, 4]), {}),
        (Ridge(), {"size_exponent": 1}),
        (Ridge(), {"size_exponent": 0.5, "sample_weight": WEIGHT}),
        (Ridge(), {"size_exponent": 1, "subsample": 15}),
        (Ridge(), {"scoring": "neg_median_absolute_error"}),
        (Ridge(standardize=True), {}),
        (Ridge(positive=True), {}),
        (make_pipeline(StandardScaler(), Ridge()), {}),
        (RidgeClassifier(class_weight={0: 3}), {"sample_weight": WEIGHT}),
        (RidgeClassifier(class_weight="balanced"), {"subsample": 15}),
        (RidgeClassifier(class_weight="balanced"), {"sample_weight": WEIGHT}),
        (RidgeClassifier(), {"scoring": "roc_auc"}),
    ],
    ids=lambda value: str(list(value) if isinstance(value, dict) else value)[:40],
)
def test_loo_is_exact_with_every_option(model, options):
    X, y = KINDS["ridge_classifier" if isinstance(model, RidgeClassifier) else "ridge"].data(25)
    quick, slow = (
        tune(model, X, y, grid=ALPHAS, cv=cv, **options) for cv in ("loo", LeaveOneOut())
    )
    assert_allclose(quick.scores, slow.scores, rtol=1e-7)
    assert_allclose(quick.se, slow.se, rtol=1e-7)
    assert_allclose(quick.path.coef, slow.path.coef, atol=1e-9)


@pytest.mark.parametrize("n_features", [5, 60])
@pytest.mark.parametrize("counts", [(18, 7), (15, 6, 4), (15, 9, 1)], ids=str)
def test_balanced_classes_need_no_refits_either(n_features, counts, monkeypatch):
    X, y = KINDS["ridge"].data(25, n_features)[0], np.repeat(np.arange(len(counts)), counts)
    model, options = RidgeClassifier(class_weight="balanced"), {"grid": ALPHAS, "sample_weight": 2}
    slow = tune(model, X, y, cv=LeaveOneOut(), **options)
    monkeypatch.delattr(validation.CrossValidation, "assess")
    assert_allclose(tune(model, X, y, cv="loo", **options).scores, slow.scores, rtol=1e-6)


def test_a_row_with_a_column_to_itself_is_still_exact(monkeypatch):
    monkeypatch.setattr(leave_one_out, "_TILE_ROWS", 7)
    X, y = KINDS["ridge"].data(25)
    X[:, 4] = 1e3 * (np.arange(25) == 20)
    errors = refitted_errors(lambda a: linear_model.Ridge(a, solver="svd"), X, y, np.ones(25))
    assert_allclose(-tune(Ridge(), X, y, grid=ALPHAS, cv="loo").scores, errors, rtol=1e-6)


def test_loo_with_groups_leaves_out_a_group():
    X, y = KINDS["ridge"].data(25)
    tuning = tune(Ridge(), X, y, grid=ALPHAS, cv="loo", groups=np.arange(25) // 5)
    assert_allclose(tuning.scores, tune(Ridge(), X, y, grid=ALPHAS, cv=5).scores)


@pytest.mark.parametrize("n_features", [5, 60])
def test_gcv_follows_its_definition(n_features, monkeypatch):
    monkeypatch.setattr(leave_one_out, "_TILE_ROWS", 7)
    X, y = KINDS["ridge"].data(25, n_features)
    tuning = tune(Ridge(), X, y, grid=ALPHAS[:3], cv="gcv", sample_weight=WEIGHT)
    for alpha, score in zip(tuning.grid, tuning.mean, strict=True):
        smoother = linear_model.Ridge(alpha, solver="svd").fit(X, np.eye(25), WEIGHT).predict(X)
        error = np.average((y - smoother @ y) ** 2, weights=WEIGHT)
        assert_allclose(-score, error / (1 - np.trace(smoother) / 25) ** 2, rtol=1e-6)


def decision_error(model, X, y):
    """A score that, unlike accuracy, shows every change in an SVM's predictions."""
    f = model.decision_function(X).reshape(len(y), -1)
    signs = np.where(y[:, None] == model.classes_[-f.shape[1] :], 1, -1)
    return -np.mean(np.maximum(1 - signs * f, 0) ** 2)


SMOOTH = [kind for kind in KINDS.values() if kind.loss != "hinge" and kind.name != "least_squares"]
L1_CLASSIFIERS = [kind for kind in SMOOTH if kind.l1_ratio and is_classifier(kind())]


@each(L1_CLASSIFIERS)
def test_alo_gives_way_to_folds_for_an_l1_classifier(kind):
    X, y = kind.data()
    with pytest.warns(UserWarning, match="overstates the loss.*5 shuffled folds"):
        tuning = tune(kind(), X, y, grid=kind.grid, cv="alo")
    assert_allclose(tuning.scores, tune(kind(), X, y, grid=kind.grid, cv=5, random_state=0).scores)
    assert "5 shuffled folds" in tuning.notes[0]


@each([kind for kind in SMOOTH if kind not in L1_CLASSIFIERS])
def test_alo_makes_up_most_of_the_training_scores_optimism(kind):
    X, y = kind.data(100, 8)
    weight = np.linspace(0.5, 1.5, 100)
    scoring = decision_error if kind.loss == "squared_hinge" else None
    options = {
        "grid": kind.grid[1:],
        "scoring": scoring,
        "sample_weight": None if scoring else weight,
    }
    approximate, exact, training = (
        tune(kind(tol=1e-9), X, y, cv=cv, **options).mean
        for cv in ("alo", LeaveOneOut(), [(np.arange(100), np.arange(100))])
    )
    # Under L1 the refits change their active sets, which one Newton step cannot follow.
    share = 0.25 if kind.l1_ratio else 0.15
    assert (np.abs(approximate - exact) < share * (training - exact)).all()
    assert_allclose(approximate, exact, rtol=0.03)


@pytest.mark.parametrize(
    ("name", "value"), [("logistic_l2", 0.01), ("l2_squared_hinge", 0.001), ("elastic_net", 0.05)]
)
def test_alo_on_more_active_columns_than_rows(name, value):
    kind = KINDS[name]
    X, y = kind.data(40, 120)
    model = kind(l1_ratio=0.001) if name == "elastic_net" else kind()
    options = {"grid": [value], "scoring": decision_error if "hinge" in name else None}
    exact = tune(model, X, y, cv=LeaveOneOut(), **options)
    assert exact.path.n_nonzero[0] > 40
    for form in (X, sparse.csr_array(X), X + 1e6):
        assert_allclose(tune(model, form, y, cv="alo", **options).mean, exact.mean, rtol=0.05)


def test_alo_refits_a_row_that_has_an_active_column_to_itself():
    X, y = KINDS["lasso"].data()
    X[:, 4], y[7] = 30 * (np.arange(60) == 7), 1 - y[7]
    quick, slow = (tune(KINDS["lasso"](), X, y, cv=cv, grid=[0.01]) for cv in ("alo", "loo"))
    assert quick.estimator.coef_[..., 4] != 0
    assert_allclose(quick.mean, slow.mean, rtol=0.1)


@pytest.mark.parametrize(
    ("name", "cv", "scoring", "grid"),
    [
        ("lasso", "alo", None, [0.5, 1e-5]),
        ("lasso", "alo", "explained_variance", [0.5, 1e-5]),
        ("ridge_classifier", "gcv", "accuracy", [10, 0]),
    ],
)
def test_a_model_that_interpolates_gets_no_approximate_score(name, cv, scoring, grid):
    model, (X, y) = KINDS[name](tol=1e-9), KINDS[name].data(40, 120)
    assert np.isnan(tune(model, X, y, grid=grid, cv=cv, scoring=scoring).mean).tolist() == [0, 1]
    with pytest.raises(ValueError, match="interpolates"):
        tune(model, X, y, grid=grid[1:], cv=cv, scoring=scoring)


def test_alo_is_exact_for_the_lasso_while_no_sign_changes():
    X, y = KINDS["lasso"].data(40, 3)
    quick, slow = (tune(KINDS["lasso"](), X, y, grid=[0.01], cv=cv) for cv in ("alo", "loo"))
    assert_allclose(quick.scores, slow.scores, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "cv", "groups", "cause"),
    [
        ("lasso", "gcv", None, "is for ridge"),
        ("l2_hinge", "alo", None, "needs a smooth loss"),
        ("ridge", "gcv", np.arange(60) // 2, "cannot keep groups together"),
        ("logistic_l2", "alo", np.arange(60) // 2, "cannot keep groups together"),
    ],
)
def test_a_shortcut_that_does_not_apply_is_refused(name, cv, groups, cause):
    with pytest.raises(ValueError, match=f"cv='{cv}' .*{cause}"):
        tune(KINDS[name](), *KINDS[name].data(), cv=cv, groups=groups)
