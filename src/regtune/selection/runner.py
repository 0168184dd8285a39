"""Running independent jobs on joblib's back end: threads, unless the caller chose another."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits

from regtune.arrays import Mask
from regtune.dask_hooks import on_dask


@dataclass(frozen=True)
class Runner:
    n_jobs: int | None
    progress: bool

    def __post_init__(self) -> None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(
                f"n_jobs must be None or a whole number other than 0; got {self.n_jobs!r}."
            )

    def map(
        self,
        function: Callable[..., Any],
        jobs: Any,
        total: int = 0,
        label: str | None = None,
        halt: Mask | None = None,
    ) -> Iterator[Any]:
        """Results in order. Jobs with a label show in the progress bar.

        `halt` is the flag that the jobs hold, which on a cluster needs a stand-in on each worker.
        """
        with ExitStack() as stack:
            workers = effective_n_jobs(self.n_jobs)
            results: Any
            if workers == 1:
                results = itertools.starmap(function, jobs)
            else:
                if self._shipper is not None:
                    function, jobs = stack.enter_context(self._shipper.batch(function, jobs, halt))
                stack.enter_context(threadpool_limits(max(cpu_count() // workers, 1), "blas"))
                parallel = Parallel(self.n_jobs, prefer="threads", return_as="generator")
                results = parallel(delayed(function)(*job) for job in jobs)
            yield from self.track(results, total, label)

    def track(self, items: Iterable[Any], total: int, label: str | None) -> Iterable[Any]:
        if not (self.progress and label):
            return items
        from rich.console import Console
        from rich.progress import track

        return track(items, label, total, console=Console(stderr=True))

    @cached_property
    def _shipper(self) -> Any:
        """On the Dask back end, what sends the data to each worker once for all of our jobs."""
        backend, _ = get_active_backend()
        is_dask = type(backend).__name__ == "DaskDistributedBackend"
        return on_dask().Shipper(backend.client) if is_dask else None


def run_now(function: Callable[..., Any], *arguments: Any) -> Any:
    """For a list of jobs that call different functions."""
    return function(*arguments)
