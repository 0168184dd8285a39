"""Warm starts resume, and fits share no hidden state."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from regtune import scaling_study, tune
from tests.estimators.catalog import EVERY, PENALIZED, any_edge, assert_same_model, each, objective

pytestmark = any_edge


@each(PENALIZED)
@pytest.mark.parametrize("shape", ["tall", "wide", "wide and sparse"])
def test_a_warm_restart_from_the_solution_takes_one_iteration(kind, shape):
    X, y = kind.data(60, 5 if shape == "tall" else 400)
    X = sparse.csr_array(X * (X > 1.5)) if "sparse" in shape else X
    model = kind(warm_start=True, tol=1e-6).fit(X, y)
    before = objective(kind, model, X, y)
    assert np.all(model.fit(X, y).n_iter_ == 1)
    assert_allclose(objective(kind, model, X, y), before, rtol=1e-6)


@each(PENALIZED)
def test_a_warm_start_from_other_data_reaches_the_same_model(kind):
    X, y = kind.data()
    for other in (kind.data(seed=1), kind.data(40), kind.data(60, 3)):
        assert_same_model(kind(warm_start=True).fit(*other).fit(X, y), kind().fit(X, y))


@each(EVERY)
def test_eight_fits_in_threads_equal_eight_in_turn(kind):
    def fit(seed):
        return kind().fit(*kind.data(200, 10, seed)).coef_

    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(fit, range(8))), list(map(fit, range(8))))


@each(PENALIZED)
def test_one_job_equals_four_and_the_global_generator_is_untouched(kind):
    X, y = kind.data()
    before = np.random.get_state()  # noqa: NPY002
    one, four = (
        (
            tune(kind(), X, y, grid=kind.grid, subsample=0.8, n_jobs=n_jobs),
            scaling_study(kind(), X, y, grid=kind.grid, n_splits=3, n_jobs=n_jobs),
        )
        for n_jobs in (1, 4)
    )
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
    for first, second in zip(one, four, strict=True):
        assert_array_equal(first.mean, second.mean)
        assert_array_equal(first.estimator.coef_, second.estimator.coef_)


def tune_every_kind():
    return [tune(kind(), *kind.data(), grid=kind.grid, n_jobs=2).scores for kind in PENALIZED]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_gets_the_same_results():
    expected, context = tune_every_kind(), multiprocessing.get_context("fork")
    results = context.Queue()
    worker = context.Process(target=lambda: results.put(tune_every_kind()))
    worker.start()
    try:
        np.testing.assert_equal(results.get(timeout=120), expected)
    finally:
        worker.kill()
        worker.join()
