"""How X is stored changes neither the result nor X, and memory stays in proportion."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from regtune import RidgeCV, tune
from tests.estimators.catalog import (
    EVERY,
    LEAST_SQUARES,
    PENALIZED,
    any_edge,
    assert_same_model,
    assert_same_tuning,
    each,
)


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def sparse_forms(X):
    csr = sparse.csr_array(X)
    wide = csr.copy()
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    mirrored = sparse.csr_array(X[:, ::-1])
    unsorted = mirrored.data, X.shape[1] - 1 - mirrored.indices, mirrored.indptr
    halves = csr.data.repeat(2) / 2, csr.indices.repeat(2), 2 * csr.indptr
    raw = [sparse.csr_matrix(parts, shape=X.shape) for parts in (unsorted, halves)]
    return [csr, sparse.csc_matrix(X), wide, *raw]


def sparse_problem(kind):
    random = np.random.default_rng(0)
    X = random.uniform(1, 3, (400, 8)) * (random.random((400, 8)) < 0.05)
    return X, kind.target(X) + 100, random.uniform(0.2, 3, 400)


@each(PENALIZED)
def test_every_storage_gives_one_grid_and_one_model(kind):
    X, y, weight = sparse_problem(kind)
    model, options = kind(standardize=True), {"grid": 4, "cv": 2, "sample_weight": weight}
    expected = tune(model, X, y, **options)
    for form in sparse_forms(X):
        before = form.data.copy(), form.indices.copy()
        assert_same_tuning(tune(model, form, y, **options), expected)
        assert_array_equal(form.data, before[0])
        assert_array_equal(form.indices, before[1])


def test_every_storage_gives_one_least_squares_fit():
    X, y, weight = sparse_problem(LEAST_SQUARES)
    expected = LEAST_SQUARES(standardize=True).fit(X, y, weight)
    for form in sparse_forms(X):
        assert_same_model(LEAST_SQUARES(standardize=True).fit(form, y, weight), expected, 1e-11)


@any_edge
@each(EVERY)
def test_sparse_input_is_never_made_dense(kind):
    n_rows, n_features = 400, 60_000
    X = sparse.random_array((n_rows, n_features), density=2e-4, format="csr", rng=0)
    signal = kind.data(n_rows, 3)[0]
    X, y = sparse.hstack([signal, X], format="csr"), kind.target(signal)
    model = kind(standardize=True, tol=1e-3)

    def work():
        if kind is LEAST_SQUARES:
            return model.fit(X, y).predict(X)
        grid = [0.01] if kind.parameter == "C" else [0.2 if kind.l1_ratio else 100.0]
        return tune(model, X, y, grid=grid, cv=2).estimator.predict(X)

    work()  # Compiling takes memory too.
    assert peak_bytes(work)[1] < n_rows * n_features * 8 / 4


@each(EVERY)
def test_float32_with_rare_columns_matches_float64_without_a_float64_copy(kind):
    random = np.random.default_rng(0)
    X = kind.data(20_000, 40)[0].astype(np.float32)
    X[:, 20:] = random.random((20_000, 20)) < 0.002
    y, model = kind.target(X.astype(float)), kind(tol=1e-11)
    expected = clone(model).fit(X.astype(float), y)
    clone(model).fit(X[:200], y[:200])  # Compiling takes memory too.
    _, peak = peak_bytes(lambda: model.fit(X, y).predict(X))
    assert_same_model(model, expected, atol=1e-4)
    # An iterative solver also holds vectors with an entry for each row and output.
    vectors = 0 if kind.loss == "squared" else 16 * 8 * len(y) * len(model.coef_)
    assert peak < 2 * X.nbytes + vectors


def read_only_map(values, file):
    np.save(file, values)
    return np.load(file, mmap_mode="r")


@each(EVERY)
@pytest.mark.parametrize("order", ["C", "F"])
def test_read_only_maps_clones_and_pickles_work(kind, order, tmp_path):
    X, y = kind.data()
    given = np.asarray(X, order=order), y, np.linspace(0.5, 2, 60)
    maps = [read_only_map(each, tmp_path / f"{k}.npy") for k, each in enumerate(given)]
    models = [kind(standardize=True)]
    if kind is not LEAST_SQUARES:
        models.append(kind.twin(standardize=True, grid=5, cv=3))
    for model in models:
        restored = pickle.loads(pickle.dumps(clone(model).fit(*maps)))
        assert_allclose(restored.predict(maps[0]), model.fit(*given).predict(X), atol=1e-12)
    for array, original in zip(given, maps, strict=True):
        assert_array_equal(array, original)


@each(["least_squares", "lasso", "l2_squared_hinge"])
@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_read_only_sparse_input_with_duplicates_works(kind, dtype):
    X, y = kind.data()
    X = 2 * X.round()
    form = sparse_forms(X)[-1]
    form.data = form.data.astype(dtype)
    for array in (form.data, form.indices, form.indptr):
        array.flags.writeable = False
    assert_same_model(kind().fit(form, y), kind().fit(X, y))


def test_ridge_cv_on_many_sparse_rows_needs_little_beyond_its_scores():
    X = sparse.random_array((100_000, 10), density=0.2, format="csr", rng=0)
    y = X @ np.arange(10) + np.random.default_rng(0).normal(size=100_000)
    model, peak = peak_bytes(lambda: RidgeCV().fit(X, y))
    assert peak < 1.6 * (X.data.nbytes + y.nbytes + model.tuning_.scores.nbytes)


@pytest.mark.parametrize(
    ("n_targets", "options"), [(5000, {}), (1000, {"alpha_per_target": True}), (1000, {"cv": 3})]
)
def test_ridge_cv_on_many_targets_needs_little_beyond_its_path(n_targets, options):
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 50))
    y = X @ random.normal(size=(50, n_targets)) + 5 * random.normal(size=(1000, n_targets))
    model, peak = peak_bytes(lambda: RidgeCV(np.logspace(-2, 4, 100), **options).fit(X, y))
    assert peak < 3 * (X.nbytes + y.nbytes + model.tuning_.path.coef.nbytes)
