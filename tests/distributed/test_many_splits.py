"""Data in memory, with the splits spread over a cluster by joblib."""

import os
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regtune import Lasso, LinearSVC, LogisticRegression, Ridge, scaling_study, tune
from regtune.data.rows import Data
from regtune.families.squared import Squared
from regtune.model import Model
from regtune.selection.runner import Runner
from regtune.solvers.control import halting, stop_if_halted

pytestmark = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")


@pytest.mark.parametrize(
    ("estimator", "kind", "form"),
    [
        (Lasso(), "number", np.asarray),
        (Ridge(), "numbers", sparse.csr_array),
        (LinearSVC(loss="hinge"), "binary", np.asarray),
        (make_pipeline(StandardScaler(), LogisticRegression()), "binary", np.asarray),
    ],
    ids=["lasso", "sparse ridge", "hinge", "pipeline"],
)
def test_tuning_gives_the_local_result(client, problem, estimator, kind, form):
    X, y, weight = problem(kind)
    local = tune(estimator, form(X), y, grid=8, sample_weight=weight)
    with joblib.parallel_config(backend="dask"):
        spread = tune(estimator, form(X), y, grid=8, sample_weight=weight)
    assert_allclose(spread.grid, local.grid, rtol=1e-12)
    assert_allclose(spread.scores, local.scores, rtol=1e-9)
    assert_allclose(spread.path.coef, local.path.coef, rtol=1e-9, atol=1e-12)


def test_the_study_gives_the_local_result(client, problem):
    X, y, _ = problem("binary")
    local = scaling_study(LinearSVC(), X, y, grid=5, n_splits=6)
    with joblib.parallel_config(backend="dask"):
        spread = scaling_study(LinearSVC(), X, y, grid=5, n_splits=6)
    assert_allclose(spread.mean, local.mean, rtol=1e-12)
    assert spread.recommended == pytest.approx(local.recommended, rel=1e-12)


def test_each_worker_receives_X_once_though_the_grid_grows(client, problem, tmp_path):
    class Table(list):
        """Leaves a mark in whichever process unpickles it."""

        def __setstate__(self, folder):
            self.folder = folder
            with open(Path(folder, str(os.getpid())), "a") as marks:
                marks.write("x")

        def __getstate__(self):
            return self.folder

    X, *_ = problem()
    table = Table(X.tolist())
    table.folder = str(tmp_path)
    with joblib.parallel_config(backend="dask"):
        tuning = tune(make_pipeline(StandardScaler(), Lasso()), table, X[:, 0], grid=4, cv=8)
    assert len(tuning.grid) > 4
    marks = {int(path.name): path.read_text() for path in tmp_path.iterdir()}
    assert marks == dict.fromkeys(client.run(os.getpid).values(), "x")


def test_a_worker_builds_one_design_for_all_its_jobs(client, problem):
    def design_of(data, k):
        design = data.design(Model(Squared()))
        return os.getpid(), vars(data).setdefault("first", design) is design, id(design)

    X, y, weight = problem("numbers")
    data, runner = Data(X, y, weight), Runner(None, False)
    jobs = [(data, k) for k in range(10)]
    with joblib.parallel_config(backend="dask"):
        seen = {each for _ in range(2) for each in runner.map(design_of, jobs, shared=data)}
    assert len(seen) == len({process for process, *_ in seen})
    assert {process for process, *_ in seen} <= set(client.run(os.getpid).values())


def test_giving_up_halts_the_running_jobs_and_spares_the_workers(client, tmp_path):
    def wait_for(condition):
        deadline = time.monotonic() + 60  # Only so that a fault cannot hang the suite.
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.01)
        return condition()

    def job(halt):
        (tmp_path / "started").touch()
        if wait_for(lambda: halt[0]):
            (tmp_path / "halted").touch()
        stop_if_halted(halt)

    def give_up():
        # Whichever worker has the first job, the second must be running when the caller leaves.
        with halting() as halt:
            results = Runner(None, False).map(lambda f, *a: f(*a), [(int,), (job, halt)], halt=halt)
            next(results)
            assert wait_for((tmp_path / "started").exists)
            results.throw(KeyboardInterrupt)

    workers = client.run(os.getpid)
    with joblib.parallel_config(backend="dask"), pytest.raises(KeyboardInterrupt):
        give_up()
    assert wait_for((tmp_path / "halted").exists)
    after = [client.submit(os.getpid, workers=[each], pure=False) for each in workers]
    assert client.gather(after) == list(workers.values())
