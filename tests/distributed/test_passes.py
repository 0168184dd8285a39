"""How often the rows are read, where they go, and what happens when a worker dies."""

import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose

from regtune import Lasso, LinearRegression, LogisticRegression, Ridge, tune
from regtune.distributed.connection import connected

pytestmark = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")


@pytest.fixture
def count_reads(in_process, cut, problem):
    """How many times a call computes the whole of X."""

    def count(call, kind):
        X, y, _ = problem(kind)
        sizes = []
        watched = cut(X).map_blocks(lambda block: sizes.append(len(block)) or block, meta=X[:0])
        call(watched, cut(y))
        return sum(sizes) / len(X)

    return count


@pytest.mark.parametrize("estimator", [Ridge(), Lasso(standardize=True)], ids=str)
@pytest.mark.parametrize(("grid", "cv"), [(3, 2), (100, 10)])
def test_the_squared_loss_reads_X_once(count_reads, estimator, grid, cv):
    assert count_reads(lambda X, y: tune(estimator, X, y, grid=grid, cv=cv), "number") == 1


def test_least_squares_reads_X_once(count_reads):
    assert count_reads(LinearRegression().fit, "number") == 1


def test_folds_and_neighbouring_values_share_the_newton_passes(count_reads):
    grid = np.geomspace(1e-3, 1e3, 100)
    assert count_reads(lambda X, y: tune(LogisticRegression(), X, y, grid=grid), "binary") < 100


def test_a_worker_killed_in_mid_run(cut, problem, tmp_path):
    X, y, _ = problem("binary")
    estimator, options = LogisticRegression(tol=1e-12), {"grid": [0.01], "cv": 2}
    reads, caller = tmp_path / "reads", os.getpid()

    def read(block, block_id=None):
        assert os.getpid() != caller, "the rows were computed outside the cluster"
        if block_id[0] == 4:
            with open(reads, "a") as readers:
                print(os.getpid(), file=readers)
            if len(reads.read_text().split()) == 3:
                os._exit(1)
        return block

    with connected("local", 2):  # Its own cluster, which may be left a worker short.
        found = tune(estimator, cut(X).map_blocks(read, meta=X[:0]), cut(y), **options)
    _, _, victim, *later = reads.read_text().split()
    assert later
    assert victim not in later
    expected = tune(estimator, X, y, **options)
    assert_allclose(found.scores, expected.scores, rtol=1e-6)
    assert_allclose(found.path.coef, expected.path.coef, atol=1e-6)


def test_a_local_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_work_in_memory_does_not_import_dask():
    script = (
        "import sys, regtune, regtune.workflow.fitting\n"
        "X, y = [[k, k % 3] for k in range(9)], [k % 4 for k in range(9)]\n"
        "regtune.RidgeCV(cv=3, n_jobs=2).fit(X, y).predict(X)\n"
        "print(sorted({'dask', 'distributed', 'regtune.distributed'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "[]"
