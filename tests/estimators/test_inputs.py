"""Data frames, labels of any kind, and other dtypes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from regtune import Ridge, fit_path, scaling_study, tune
from tests.estimators.catalog import KINDS, any_edge, assert_same_model, each

pytestmark = any_edge

NAMES = ["age", "größe", "収入", "a b", "x4"]
ONE_OF_EACH = ["ridge", "lasso", "elastic_net", "ridge_classifier", "multinomial_l2", "l2_hinge"]


@each(ONE_OF_EACH)
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_frames_give_the_same_model_and_their_column_names(kind, library):
    X, y = kind.data()
    X[:, 1], weight, groups = X[:, 1].round(), np.arange(60) % 4, np.arange(60) // 3
    frame = library.DataFrame(dict(zip(NAMES, X.T, strict=True)) | {NAMES[1]: X[:, 1].astype(int)})
    series = [library.Series(each) for each in (y, weight, groups.astype(str))]
    if library is pd:  # Rows are taken by position, whatever the index says.
        for table in (frame, *series):
            table.index = np.arange(60)[::-1]
    twin = kind.twin(grid=kind.grid, cv=3)
    pairs = [
        (kind().fit(frame, *series[:2]), kind().fit(X, y, weight)),
        (clone(twin).fit(frame, *series), twin.fit(X, y, weight, groups.astype(str))),
        tuple(tune(kind(), *data, grid=kind.grid).estimator for data in [(frame, y), (X, y)]),
    ]
    for model, expected in pairs:
        assert_same_model(model, expected, atol=1e-9)
        assert model.feature_names_in_.tolist() == NAMES
        assert_allclose(model.predict(frame), expected.predict(X))
        with pytest.raises(ValueError, match="feature names"):
            model.predict(frame[NAMES[::-1]])
    path = fit_path(kind(), frame, series[0], grid=2)
    assert path.feature_names == tuple(NAMES)
    with pytest.raises(ValueError, match="feature names"):
        path.predict(frame[NAMES[::-1]])


@pytest.mark.parametrize(
    "relabel",
    [
        lambda y: np.array(["ash", "birch", "cedar"])[y],
        lambda y: np.array(["ash", "birch", "cedar"], dtype=object)[y].tolist(),
        lambda y: pd.Series(np.array(["ash", "birch", "cedar"])[y], dtype="category"),
        lambda y: pd.Series(np.array(["ash", "birch", "cedar"])[y], dtype="string"),
        lambda y: pd.Series(y - 5, dtype="Int64"),
        lambda y: pl.Series(np.array(["ash", "birch", "cedar"])[y], dtype=pl.Categorical),
        lambda y: 10.0 * y - 5,
    ],
)
@each(["ridge_classifier_3", "multinomial_l2", "one_vs_rest"])
def test_labels_of_any_kind_come_back_as_given(kind, relabel):
    X, y = kind.data()
    labels = relabel(y)
    classes = np.unique(np.asarray(labels))
    model = kind.twin(grid=kind.grid, class_weight={classes[1]: 2}).fit(X, labels)
    expected = kind.twin(grid=kind.grid, class_weight={1: 2}).fit(X, y)
    assert_array_equal(model.predict(X), classes[expected.predict(X)])
    assert_array_equal(model.tuning_.scores, expected.tuning_.scores)


@each(["multinomial_l2", "one_vs_rest", "ridge_classifier_3"])
@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_without_weight_stays_a_class_and_is_never_predicted(kind, absent):
    X, y = kind.data()
    kept = y != absent
    model, without = kind().fit(X, y, kept), kind().fit(X[kept], y[kept])
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.decision_function(X).shape == (len(X), 3)
    assert (model.predict(X) == without.predict(X)).all()
    if kind.loss == "logistic":
        expected = np.insert(without.predict_proba(X), absent, 0, axis=1)
        np.testing.assert_allclose(model.predict_proba(X), expected, rtol=1e-4, atol=0)


@each(["least_squares", "ridge", "lasso", "logistic_l2"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint64, bool, object, ">f8"])
def test_any_numeric_dtype_gives_the_float64_model(kind, dtype):
    X, y = kind.data()
    X = (np.abs(X).round() if dtype is not bool else X > 0).astype(dtype)
    model = kind().fit(X, y)
    assert model.coef_.dtype == np.float64
    assert_same_model(model, kind().fit(X.astype(float), y))


@pytest.mark.parametrize("form", ["coo", "bsr", "lil", "dok", "dia"])
def test_any_sparse_format_gives_the_dense_model(form):
    X, y = KINDS["ridge"].data(20)
    stored = sparse.coo_array(X).asformat(form)
    assert_allclose(Ridge().fit(stored, y).predict(stored), Ridge().fit(X, y).predict(X))


@each(["least_squares", "ridge", "logistic_l2"])
def test_a_failed_fit_leaves_the_previous_model_whole(kind):
    X, y = kind.data()
    for model in [kind(), *([kind.twin(grid=3)] if hasattr(kind(), "warm_start") else [])]:
        before = model.fit(X, y).predict(X)
        with pytest.raises(ValueError, match="tol"):
            model.set_params(tol=-1).fit(X[:, :2], y + 5)
        assert_array_equal(model.predict(X), before)


def test_the_callers_grid_and_fractions_are_not_made_read_only_or_shared():
    grid, fractions = np.array([10.0, 1.0, 0.1]), np.array([0.3, 0.6])
    study = scaling_study(
        Ridge(), *KINDS["ridge"].data(), grid=grid, fractions=fractions, n_splits=2
    )
    grid[:], fractions[:] = 0, 0
    assert (study.grid.tolist(), study.fractions.tolist()) == ([10, 1, 0.1], [0.3, 0.6])
