"""Starting a cluster on this machine, or joining one."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dask.distributed import Client, KilledWorker, LocalCluster
from joblib import cpu_count

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120


def local_cluster(n_workers: int, memory_limit: int | str = "auto") -> LocalCluster:
    """Single-threaded processes, on loopback only: whoever reaches a Dask port can run code."""
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
        # The scheduler serves its status over HTTP even without a dashboard.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def connected(address: str, n_workers: int | None) -> Iterator[Client]:
    """To the scheduler at `address`, or for "local" to a cluster that ends with the block."""
    with ExitStack() as stack:
        if address == "local":
            count = n_workers or -1  # As in joblib, −1 is one a core and −2 leaves one free.
            count = count if count > 0 else max(cpu_count() + 1 + count, 1)
            client = stack.enter_context(Client(stack.enter_context(local_cluster(count))))
        else:
            client = stack.enter_context(_join(address))
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise ValueError(f"the cluster has no worker after {_WORKER_SECONDS} s") from None
        try:
            yield client
        except KilledWorker:
            raise ValueError(
                "workers keep dying on one partition, probably for want of memory; use fewer "
                "workers with more memory each, or files with smaller row groups"
            ) from None


def _join(address: str) -> Client:
    if ":" not in address:
        raise ValueError(
            f"--cluster must be local, or an address such as tcp://HOST:8786, not {address}"
        )
    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address} ({error})") from None
