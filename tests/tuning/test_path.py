import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from regtune import ElasticNet, Lasso, LinearSVC, LogisticRegression, Ridge, fit_path
from regtune.solvers import leverage
from tests.estimators.catalog import KINDS, PENALIZED, assert_same_model, each


@each(PENALIZED)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_each_point_is_the_fit_at_its_value(kind, fit_intercept):
    X, y = kind.data()
    estimator = kind(fit_intercept=fit_intercept)
    path = fit_path(estimator, X, y, grid=np.roll(kind.grid, 1))
    assert not hasattr(estimator, "coef_")
    assert path.grid.tolist() == kind.grid
    assert (path.gap <= estimator.tol).all()
    assert (path.df is None) == (kind.loss != "squared")
    for k, value in enumerate(kind.grid):
        alone = kind(fit_intercept=fit_intercept, **{kind.parameter: value}).fit(X, y)
        assert path.estimator(k).get_params() == alone.get_params()
        assert_same_model(path.estimator(k), alone)
        assert_allclose(path.coef[k], alone.coef_, atol=1e-5, strict=True)
        assert_allclose(path.intercept[k], alone.intercept_, atol=1e-5, strict=True)
        assert_allclose(path.predict(X)[k], alone.predict(X), atol=1e-5, strict=True)
        assert path.n_nonzero[k] == np.atleast_2d(alone.coef_).any(axis=0).sum()


@each(["ridge", "lasso"])
def test_several_targets_are_independent_paths(kind):
    X, y = kind.data()
    targets = np.column_stack([y, X[:, 4]])
    joint = fit_path(kind(), X, targets, grid=kind.grid)
    alone = [fit_path(kind(), X, target, grid=kind.grid) for target in targets.T]
    assert_allclose(joint.coef, np.stack([path.coef for path in alone], axis=1), atol=1e-9)
    assert_allclose(joint.predict(X), np.dstack([path.predict(X) for path in alone]), atol=1e-9)
    assert_allclose(joint.df, (alone[0].df + alone[1].df) / 2)


def test_a_grid_may_repeat_values_and_end_without_a_penalty():
    X, y = KINDS["logistic_l2"].data()
    path = fit_path(LogisticRegression(tol=1e-12), X, y, grid=[np.inf, 1, 1])
    assert path.grid.tolist() == [1, 1, np.inf]
    assert np.isnan(path.gap).tolist() == [False, False, True]
    assert_same_model(path.estimator(2), LogisticRegression(np.inf, tol=1e-12).fit(X, y))


def divergence(model, X, y, weight):
    """Σ ∂fᵢ / ∂yᵢ, which defines the degrees of freedom. The fit is piecewise linear in y."""
    step = 1e-4
    fits = model.fit(X, y[:, None] + step * np.eye(len(y), len(y) + 1), weight).predict(X)
    return np.sum(np.diag(fits) - fits[:, -1]) / step - model.fit_intercept


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        Ridge(positive=True),
        Lasso(),
        ElasticNet(l1_ratio=0.02),
        ElasticNet(l1_ratio=0.3, standardize=True, fit_intercept=False),
    ],
    ids=repr,
)
@pytest.mark.parametrize("layout", ["tall", "wide", "wider", "sparse"])
def test_df_is_the_divergence_of_the_fit(model, layout):
    X, y = KINDS["lasso"].data(16, {"tall": 6, "wide": 40}.get(layout, 320))
    X, weight = sparse.csr_array(X * (X > 1)) if layout == "sparse" else X, np.linspace(0.5, 2, 16)
    factors = np.append([0, 0, 2], np.ones(X.shape[1] - 3))
    path = fit_path(
        model.set_params(tol=1e-14, penalty_factors=factors),
        *(X, y),
        grid=[2, 0.2],
        sample_weight=weight,
    )
    expected = [divergence(path.estimator(k), X, y, weight) for k in range(2)]
    assert_allclose(path.df, expected, atol=2e-3)


@pytest.mark.parametrize("model", [Ridge(), ElasticNet(l1_ratio=1e-9)], ids=repr)
def test_df_counts_columns_in_very_different_units(model):
    X, y = KINDS["lasso"].data()
    path = fit_path(model, X * [1e-4, 1, 1e6, 1, 1], y, grid=[1e-13])
    assert_allclose(path.df, 5, atol=1e-3)


def test_the_elastic_nets_df_waits_until_asked_for_and_does_not_depend_on_X_staying(monkeypatch):
    X, y = KINDS["lasso"].data(20, 400)
    expected = fit_path(ElasticNet(l1_ratio=0.05), X, y, grid=5).df
    with monkeypatch.context() as patch:
        patch.delattr(leverage, "_inverse_root")
        patch.delattr(leverage, "WideSpectrum")
        path = fit_path(ElasticNet(l1_ratio=0.05), X, y, grid=5)
    X[:] = 0
    saved = pickle.dumps(path)
    assert_array_equal([path.df, pickle.loads(saved).df], [expected] * 2)
    assert b"regtune.data" not in saved


def test_a_path_is_immutable_prints_and_pickles():
    X, y = KINDS["lasso"].data()
    path = fit_path(Lasso(), X, y)
    for each_path in (path, pickle.loads(pickle.dumps(path))):
        assert_array_equal(each_path.predict(X), path.predict(X))
        for name in ("grid", "coef", "intercept", "gap", "n_nonzero", "df", "deviance_explained"):
            with pytest.raises(dataclasses.FrozenInstanceError):
                setattr(each_path, name, None)
            with pytest.raises(ValueError, match="read-only"):
                getattr(each_path, name)[0] = 0
    path.estimator(-1).coef_[:] = 0
    assert path.coef[-1].all()
    lines = repr(path).splitlines()
    assert lines[0].startswith("Path of Lasso: 100 values")
    assert lines[1].split() == ["k", "alpha", "nonzero", "df", "deviance_explained"]
    assert len(lines) <= 12


def test_a_path_that_misses_tol_warns_once_at_the_callers_line():
    X, y = KINDS["l2_hinge"].data()
    with pytest.warns(ConvergenceWarning, match="gap reached is .* raise max_iter") as caught:
        path = fit_path(LinearSVC(loss="hinge", max_iter=1), X, y, grid=[1, 1e2, 1e4])
    assert [warning.filename for warning in caught] == [__file__]
    assert f"{path.gap.max():.1e}" in str(caught[0].message)
