import itertools

import dask
import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client

from regtune.distributed.connection import local_cluster


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes on loopback, started once."""
    # The memory manager drops and refetches idle copies at moments that no test controls.
    with (
        dask.config.set({"distributed.scheduler.active-memory-manager.start": False}),
        local_cluster(2) as started,
    ):
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        yield connected


@pytest.fixture
def in_process():
    """The same graphs without a cluster, which is far quicker for sweeps over options."""
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def cut():
    """Make a Dask array whose partitions are uneven, and two of them empty."""

    def partition(values, shares=(0, 0.004, 0.3, 0.3, 0.45)):
        edges = [0, *(round(share * values.shape[0]) for share in shares), values.shape[0]]
        rows = tuple(high - low for low, high in itertools.pairwise(edges))
        return da.from_array(values, chunks=(rows, *values.shape[1:]))

    return partition


@pytest.fixture
def problem():
    """Correlated columns in different units, a target of the given kind, and weights."""

    def make(kind="number", n_rows=600, mean=0.0):
        rng = np.random.default_rng(0)
        Z = rng.normal(size=(n_rows, 6)) + 0.5 * rng.normal(size=(n_rows, 1))
        signal = Z[:, :3] @ rng.normal(size=(3, 3)) + rng.normal(size=(n_rows, 3))
        y = {
            "number": signal[:, 0] + 5,
            "numbers": signal + 5,
            "binary": np.where(signal[:, 0] > 0.4, "yes", "no"),
            "classes": np.array([7, 3, 5])[signal.argmax(axis=1)],
        }[kind]
        return Z * [1, 3, 0.5, 1, 2, 1] + mean, y, rng.integers(0, 4, n_rows) / 2

    return make
